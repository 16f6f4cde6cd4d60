//! Questions about where a reflected type keeps its scalars.

use kiln_ir::reflect::DataType;
use kiln_ir::{Scalar, Texture, TextureClass};

/// The run-time array that ends a buffer.
pub struct RuntimeArray<'a> {
    pub offset: u64,
    pub element: &'a DataType,
    pub stride: u64,
}

pub fn runtime_array(ty: &DataType) -> Option<RuntimeArray<'_>> {
    let (offset, last) = match ty {
        DataType::Struct { members, .. } => members.last().map(|last| (last.offset, &last.ty))?,
        _ => (0, ty),
    };
    let DataType::Array { element, length: None, stride } = last else { return None };
    Some(RuntimeArray { offset: offset.into(), element, stride: (*stride).max(1).into() })
}

/// A run-time array of `element`, `stride` bytes apart.
pub fn array_of(element: &DataType, stride: u32) -> DataType {
    DataType::Array { element: Box::new(element.clone()), length: None, stride }
}

/// Bytes in a `ty` whose run-time array, if it has one, has `length` elements.
pub fn size_with(ty: &DataType, length: u64) -> u64 {
    runtime_array(ty)
        .map_or(ty.size(), |array| array.offset.saturating_add(length.saturating_mul(array.stride)))
}

/// The length of the run-time array of a `ty` that is given as `size` raw bytes.
pub fn length_of_bytes(ty: &DataType, size: u64) -> Result<u64, String> {
    let Some(RuntimeArray { offset, element, stride }) = runtime_array(ty) else {
        // Hosts disagree on whether a block ends with its padding.
        let fits = (end_of_data(ty)..=ty.size().next_multiple_of(16)).contains(&size);
        let error = || format!("expected {} bytes for {}, found {size}", ty.size(), display(ty));
        return fits.then_some(0).ok_or_else(error);
    };
    size.checked_sub(offset).filter(|rest| rest % stride == 0).map(|rest| rest / stride).ok_or_else(|| {
        let header = if offset == 0 { String::new() } else { format!("{offset} bytes and then ") };
        format!("expected {header}{stride} bytes for each {}, found {size} bytes", display(element))
    })
}

/// Without the padding that ends it. A run-time array counts as empty.
pub fn unpadded_size(ty: &DataType) -> u64 {
    match (ty, Run::of(ty)) {
        (DataType::Struct { members, .. }, _) => {
            members.last().map_or(0, |last| u64::from(last.offset) + unpadded_size(&last.ty))
        }
        (_, Some(Run { part, length: Some(length @ 1..), stride })) => {
            u64::from(length - 1) * stride as u64 + unpadded_size(&part)
        }
        (_, Some(_)) => 0,
        (_, None) => ty.size(),
    }
}

fn end_of_data(ty: &DataType) -> u64 {
    match ty {
        DataType::Struct { members, .. } => {
            members.last().map_or(0, |last| u64::from(last.offset) + last.ty.size())
        }
        _ => ty.size(),
    }
}

/// Whether `zeros:count` describes a `ty`. A type of fixed size is one value, or its elements, or its scalars.
pub fn is_count_of(count: u64, ty: &DataType) -> bool {
    runtime_array(ty).is_some()
        || count == 1
        || count == scalar_count(ty)
        || matches!(unwrapped(ty), DataType::Array { length: Some(length), .. } if count == u64::from(*length))
}

/// `ty` without the structs of one member around it, which plain NZSL and GLSL put around every buffer.
pub fn unwrapped(ty: &DataType) -> &DataType {
    match ty {
        DataType::Struct { members, .. } if members.len() == 1 => unwrapped(&members[0].ty),
        _ => ty,
    }
}

/// A vector, matrix or array as a run of equal parts.
pub struct Run<'a> {
    pub part: std::borrow::Cow<'a, DataType>,
    /// `None` for as many as the bytes hold.
    pub length: Option<u32>,
    pub stride: usize,
}

impl Run<'_> {
    pub fn of(ty: &DataType) -> Option<Run<'_>> {
        use std::borrow::Cow::{Borrowed, Owned};
        let (part, length, stride) = match *ty {
            DataType::Vector { scalar, lanes } => {
                (Owned(DataType::Scalar { scalar }), Some(lanes.into()), scalar.bytes())
            }
            DataType::Matrix { scalar, columns, rows, stride } => {
                (Owned(DataType::Vector { scalar, lanes: rows }), Some(columns.into()), stride)
            }
            DataType::Array { ref element, length, stride } => (Borrowed(&**element), length, stride),
            _ => return None,
        };
        Some(Run { part, length, stride: stride as usize })
    }

    /// How many parts there are, with `room` bytes from the run's start to the buffer's end.
    pub fn length_in(&self, room: usize) -> usize {
        self.length.map_or(room / self.stride.max(1), |length| length as usize)
    }
}

/// Visits, in order, each scalar of a `ty` that starts at `offset` in a buffer of `size` bytes.
pub fn visit_scalars(ty: &DataType, offset: usize, size: usize, visit: &mut dyn FnMut(Scalar, usize)) {
    if let DataType::Scalar { scalar } = ty {
        visit(*scalar, offset);
    } else if let DataType::Struct { members, .. } = ty {
        for member in members.iter() {
            visit_scalars(&member.ty, offset + member.offset as usize, size, visit);
        }
    } else if let Some(run) = Run::of(ty) {
        for index in 0..run.length_in(size - offset) {
            visit_scalars(&run.part, offset + index * run.stride, size, visit);
        }
    }
}

/// How a path names a lane of a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaneSpelling {
    /// `[1]`, as `--bind` and `--show` take it.
    Index,
    /// `.y`, as the source has it.
    Letter,
}

/// The members and indices that lead to the scalar at `offset` in a `ty`, as in `[2].color[0]`.
pub fn path_to(ty: &DataType, offset: usize, lanes: LaneSpelling) -> String {
    if let DataType::Struct { members, .. } = ty {
        let started = members.iter().filter(|member| member.offset as usize <= offset);
        let Some(member) = started.max_by_key(|member| member.offset) else { return String::new() };
        return format!(".{}{}", member.name, path_to(&member.ty, offset - member.offset as usize, lanes));
    }
    let Some(run) = Run::of(ty) else { return String::new() };
    let stride = run.stride.max(1);
    match (ty, ["x", "y", "z", "w"].get(offset / stride)) {
        (DataType::Vector { .. }, Some(letter)) if lanes == LaneSpelling::Letter => format!(".{letter}"),
        _ => format!("[{}]{}", offset / stride, path_to(&run.part, offset % stride, lanes)),
    }
}

/// A run-time array counts as empty.
pub fn scalar_count(ty: &DataType) -> u64 {
    match ty {
        DataType::Struct { members, .. } => members.iter().map(|member| scalar_count(&member.ty)).sum(),
        _ => Run::of(ty).map_or(1, |run| u64::from(run.length.unwrap_or(0)) * scalar_count(&run.part)),
    }
}

/// The one scalar that fills `ty` without padding, so that it can be copied whole.
pub fn dense_scalar(ty: &DataType) -> Option<Scalar> {
    match ty {
        DataType::Scalar { scalar } => Some(*scalar),
        DataType::Struct { members, .. } => match &members[..] {
            [only] if only.offset == 0 && only.ty.size() == ty.size() => dense_scalar(&only.ty),
            _ => None,
        },
        _ => Run::of(ty)
            .filter(|run| run.part.size() == run.stride as u64)
            .and_then(|run| dense_scalar(&run.part)),
    }
}

/// The type in NZSL's spelling.
pub fn display(ty: &DataType) -> String {
    let mut types = kiln_ir::Types::default();
    let kind = match *ty {
        DataType::Array { ref element, length: None, .. } => {
            return format!("dyn_array[{}]", display(element));
        }
        DataType::Array { ref element, length: Some(length), .. } => {
            return format!("array[{}, {length}]", display(element));
        }
        DataType::Struct { ref name, .. } => return format!("struct {name}"),
        DataType::Scalar { scalar } => kiln_ir::TypeKind::Scalar(scalar),
        DataType::Vector { scalar, lanes } => kiln_ir::TypeKind::Vector(scalar, lanes),
        DataType::Matrix { scalar, columns, rows, stride } => {
            kiln_ir::TypeKind::Matrix(kiln_ir::Matrix { scalar, columns, rows, stride })
        }
        DataType::Texture { texture } => kiln_ir::TypeKind::Texture(texture),
        DataType::Sampler { comparison } => kiln_ir::TypeKind::Sampler { comparison },
        DataType::CombinedSampler { texture } => kiln_ir::TypeKind::CombinedSampler(texture),
    };
    let ty = types.intern(kind);
    types.display(ty)
}

/// One element of `ty`, if that is an array of handles.
pub fn handle_type(ty: &DataType) -> &DataType {
    match ty {
        DataType::Array { element, .. } => handle_type(element),
        _ => ty,
    }
}

pub fn handle_count(ty: &DataType) -> usize {
    match ty {
        DataType::Array { element, length, .. } => length.unwrap_or(1) as usize * handle_count(element),
        _ => 1,
    }
}

pub fn texture_of(ty: &DataType) -> Option<Texture> {
    match *handle_type(ty) {
        DataType::Texture { texture } | DataType::CombinedSampler { texture } => Some(texture),
        _ => None,
    }
}

/// Whether `ty` has a sampler that compares depths.
pub fn compares(ty: &DataType) -> bool {
    match handle_type(ty) {
        DataType::Sampler { comparison } => *comparison,
        DataType::CombinedSampler { texture } => texture.class == TextureClass::Depth,
        _ => false,
    }
}

pub fn is_handle(ty: &DataType) -> bool {
    texture_of(ty).is_some() || matches!(handle_type(ty), DataType::Sampler { .. })
}

/// Whether a value of either type is one of the other, whatever their names and access.
pub fn hold_alike(a: &DataType, b: &DataType) -> bool {
    match (unwrapped(a), unwrapped(b)) {
        (DataType::Struct { members: a, size, .. }, DataType::Struct { members: b, size: other, .. }) => {
            (a.len(), size) == (b.len(), other)
                && a.iter().zip(b.iter()).all(|(a, b)| a.offset == b.offset && hold_alike(&a.ty, &b.ty))
        }
        (DataType::Texture { texture: a }, DataType::Texture { texture: b }) => {
            let without_access = |texture: &Texture| match texture.class {
                TextureClass::Storage(scalar, _, format) => {
                    let class = TextureClass::Storage(scalar, Default::default(), format);
                    Texture { class, atomic: false, ..*texture }
                }
                _ => *texture,
            };
            without_access(a) == without_access(b)
        }
        (x, y) => x == y && size_with(a, 1) == size_with(b, 1),
    }
}

/// As NumPy writes it.
pub fn display_shape(shape: &[impl ToString]) -> String {
    let extents: Vec<String> = shape.iter().map(ToString::to_string).collect();
    format!("({}{})", extents.join(", "), if extents.len() == 1 { "," } else { "" })
}
