//! The numbers in one item of a NumPy array, which may be a record, and the order in which a type takes them.

use std::iter::successors;

use kiln_ir::reflect::{DataType, Member};
use npyz::{DType, Endianness, Field, TypeChar, TypeStr};

use super::layout::{self, Run};
use super::number::Number;
use crate::error::list;

/// One number of an item.
pub struct Leaf {
    pub number: Number,
    pub offset: usize,
    pub is_big_endian: bool,
}

/// The numbers of an item, in the order of the scalars of `ty` or, without a type, in their own. Fields go to the
/// members of the same names.
pub fn leaves(dtype: &DType, ty: Option<&DataType>) -> Result<Vec<Leaf>, String> {
    let mut leaves = Vec::new();
    collect(dtype, ty, 0, &mut leaves)?;
    Ok(leaves)
}

/// Fails if `shape` ends with the axes of `ty` in another order, as that of a transposed matrix does.
pub fn check_axes(shape: &[u64], ty: &DataType) -> Result<(), String> {
    let (mut own, mut part) = (Vec::new(), layout::unwrapped(ty).clone());
    while let Some(Run { part: inner, length, .. }) = Run::of(&part) {
        own.extend(length.map(u64::from));
        part = inner.into_owned();
    }
    let sorted = |axes: &[u64]| {
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        axes
    };
    // An axis of 1 can stand anywhere.
    let [own, given] =
        [&own[..], shape].map(|axes| axes.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>());
    let last = &given[given.len().saturating_sub(own.len())..];
    if last != own && sorted(last) == sorted(&own) {
        return Err(format!(
            "expected the last axes {own:?} for {}, found {last:?}; transpose them",
            layout::display(ty)
        ));
    }
    Ok(())
}

/// A field that is no padding, and its offset.
type Placed<'a> = (&'a Field, usize);

fn collect(
    dtype: &DType,
    ty: Option<&DataType>,
    offset: usize,
    leaves: &mut Vec<Leaf>,
) -> Result<(), String> {
    match dtype {
        DType::Plain(plain) => {
            leaves.push(Leaf {
                number: number_of(plain)?,
                offset,
                is_big_endian: plain.endianness() == Endianness::Big,
            });
            Ok(())
        }
        DType::Array(..) if size_of(dtype) == 0 => Ok(()),
        DType::Array(length, inner) => (0..*length as usize)
            .try_for_each(|index| collect(inner, ty, offset + index * size_of(inner), leaves)),
        DType::Record(fields) => {
            let (mut placed, mut end) = (Vec::new(), offset);
            for field in fields {
                placed.extend((!is_padding(field)).then_some((field, end)));
                end += size_of(&field.dtype);
            }
            match ty.map(|ty| counterpart(ty, &placed)) {
                Some(ty @ DataType::Struct { members, .. }) if !is_unnamed(&placed) => {
                    collect_members(&placed, ty, members, leaves)
                }
                ty => {
                    if let Some(DataType::Vector { .. }) = ty {
                        sort_lanes(&mut placed);
                    }
                    placed.iter().try_for_each(|&(field, offset)| collect(&field.dtype, None, offset, leaves))
                }
            }
        }
    }
}

fn collect_members(
    fields: &[Placed],
    ty: &DataType,
    members: &[Member],
    leaves: &mut Vec<Leaf>,
) -> Result<(), String> {
    let mismatch = || {
        let expected = list(members.iter().map(|member| &member.name));
        let found = list(fields.iter().map(|(field, _)| &field.name));
        format!("expected the fields {expected} for {}, found {found}", layout::display(ty))
    };
    if fields.len() != members.len() {
        return Err(mismatch());
    }
    for member in members {
        let &(field, offset) =
            fields.iter().find(|(field, _)| member.name == field.name).ok_or_else(mismatch)?;
        let arrays = successors(Some(&field.dtype), |dtype| {
            if let DType::Array(_, inner) = dtype { Some(inner) } else { None }
        });
        let shape: Vec<u64> = arrays
            .filter_map(|dtype| if let &DType::Array(extent, _) = dtype { Some(extent) } else { None })
            .collect();
        check_axes(&shape, &member.ty)
            .map_err(|problem| format!("in the field `{}`, {problem}", member.name))?;
        let before = leaves.len();
        collect(&field.dtype, Some(&member.ty), offset, leaves)?;
        let (found, expected) = ((leaves.len() - before) as u64, layout::scalar_count(&member.ty));
        if found != expected && layout::runtime_array(&member.ty).is_none() {
            return Err(format!("expected {expected} numbers in the field `{}`, found {found}", member.name));
        }
    }
    Ok(())
}

/// The part of `ty` that one record stands for: inside its arrays, and the blocks that only wrap it.
fn counterpart<'t>(ty: &'t DataType, fields: &[Placed]) -> &'t DataType {
    match ty {
        DataType::Array { element, .. } => counterpart(element, fields),
        DataType::Struct { members, .. } => match (&members[..], fields) {
            ([only], [(field, _)]) if only.name == field.name => ty,
            ([only], _) if Run::of(&only.ty).is_some() || matches!(only.ty, DataType::Struct { .. }) => {
                counterpart(&only.ty, fields)
            }
            _ => ty,
        },
        _ => ty,
    }
}

/// Whether the fields have the names that NumPy makes up, and so go by position.
fn is_unnamed(fields: &[Placed]) -> bool {
    fields.iter().enumerate().all(|(index, (field, _))| field.name == format!("f{index}"))
}

/// Puts fields that are named as a vector's lanes in the order of those.
fn sort_lanes(fields: &mut [Placed]) {
    for names in [["x", "y", "z", "w"], ["r", "g", "b", "a"]] {
        let lane = |(field, _): &Placed| names.iter().position(|name| field.name.eq_ignore_ascii_case(name));
        if fields.iter().all(|field| lane(field).is_some()) {
            fields.sort_by_key(lane);
        }
    }
}

fn number_of(plain: &TypeStr) -> Result<Number, String> {
    let number = Number { kind: plain.type_char(), bytes: plain.size_field() as usize };
    match (number.kind, number.bytes) {
        (TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float, 1..=8) => Ok(number),
        (TypeChar::Float, _) => Err(format!("its elements, of type `{plain}`, are wider than any scalar")),
        (TypeChar::RawData, _) => Err(format!(
            "its elements, of type `{plain}`, are raw bytes, as NumPy saves bfloat16 and other types that it lacks; \
             save `array.astype('float32')` for the values, or `array.tofile('NAME.bin')` for the bits"
        )),
        _ => Err(format!("its elements, of type `{plain}`, are not real numbers")),
    }
}

/// The gaps in an aligned record are raw bytes without a name.
fn is_padding(field: &Field) -> bool {
    field.name.is_empty()
        && matches!(&field.dtype, DType::Plain(plain) if plain.type_char() == TypeChar::RawData)
}

fn size_of(dtype: &DType) -> usize {
    dtype.num_bytes().unwrap_or(0)
}
