//! Structs, with the offsets and strides that their decorations give.
//!
//! The IR lists members by offset and holds a row-major matrix as its transpose, so each SPIR-V member has a
//! [`Field`] that says where it went.

use kiln_ir::{Layout, Matrix, Member, Name, Struct, Type, TypeKind, Types};
use rspirv::spirv::{Decoration, Op as Opcode};
use rustc_hash::FxHashMap;

use super::binary::{Id, Inst};
use super::outline::{Outline, Target};
use super::{Code, Reader, damaged};
use kiln_build::Result;

/// One part of a composite type.
#[derive(Clone, Copy)]
pub struct Field {
    /// Its index in the IR's type.
    pub index: u32,
    pub ty: Id,
    /// Whether it is a matrix, or an array of them, that the IR holds transposed.
    pub is_transposed: bool,
}

impl Reader<'_> {
    /// False for a struct whose layout is ours to choose.
    pub(super) fn has_offsets(&self, ty: &Inst) -> bool {
        let is_placed = |member| self.outline.has(Target(ty.id, Some(member)), Decoration::Offset);
        ty.op != Opcode::TypeStruct || !ty.operands.is_empty() && (0..ty.operands.len() as u32).all(is_placed)
    }

    pub(super) fn field(&self, ty: Id, index: u32) -> Result<Field> {
        if let Some(fields) = self.fields.get(&ty) {
            let field = fields.get(index as usize);
            return field.copied().ok_or_else(|| damaged(format!("struct %{ty} has no member {index}")));
        }
        use Opcode::{TypeArray, TypeCooperativeMatrixKHR, TypeMatrix, TypeRuntimeArray, TypeVector};
        self.stored_type(ty)?;
        match self.outline.definition(ty)? {
            whole
                if matches!(
                    whole.op,
                    TypeVector | TypeMatrix | TypeArray | TypeRuntimeArray | TypeCooperativeMatrixKHR
                ) =>
            {
                Ok(Field { index, ty: whole.word(0)?, is_transposed: false })
            }

            _ => Err(damaged(format!("type %{ty} has no parts"))),
        }
    }
}

impl Code<'_, '_, '_> {
    pub(super) fn struct_type(&mut self, inst: &Inst) -> Result<Type> {
        let (outline, types) = (self.reader.outline, &mut self.b.module.types);
        let (mut members, mut fields, has_offsets) = (Vec::new(), Vec::new(), self.reader.has_offsets(inst));
        for (index, &id) in (0..).zip(inst.operands) {
            let target = Target(inst.id, Some(index));
            let declared = self.reader.stored_type(id)?;
            let stride = outline.number(target, Decoration::MatrixStride);
            let is_row_major = outline.has(target, Decoration::RowMajor);
            let laid_out =
                stride.and_then(|stride| with_matrix_layout(types, declared, stride, is_row_major));
            let name = outline.name(target).map_or_else(|| format!("member{index}").into(), Name::from);
            let offset = outline.number(target, Decoration::Offset).filter(|_| has_offsets);
            members.push((
                index,
                Member { offset: offset.unwrap_or(0), ..Member::new(name, laid_out.unwrap_or(declared)) },
            ));
            fields.push(Field { index, ty: id, is_transposed: is_row_major && laid_out.is_some() });
        }
        members.sort_by_key(|(_, member)| member.offset);
        for (position, &(index, _)) in (0..).zip(&members) {
            fields[index as usize].index = position;
        }
        self.reader.fields.insert(inst.id, fields);
        let name = outline.name(inst.id).unwrap_or("Struct").into();
        let members = members.into_iter().map(|(_, member)| member).collect();
        Ok(match has_offsets {
            true => placed_struct(types, name, members, self.reader.usage.room.get(&inst.id).copied()),
            false if self.reader.context.is_loose(inst.id) => {
                types.lay_out_struct(name, members, Layout::Std140, None)
            }
            false => types.lay_out_struct(name, members, Layout::Std430, None),
        })
    }
}

/// `ty` with the matrices in it stored this way. `None` if it is no matrix, nor an array of them.
fn with_matrix_layout(types: &mut Types, ty: Type, stride: u32, is_row_major: bool) -> Option<Type> {
    let kind = match types.kind(ty) {
        TypeKind::Matrix(m) if is_row_major => {
            TypeKind::Matrix(Matrix { columns: m.rows, rows: m.columns, stride, ..m })
        }
        TypeKind::Matrix(m) => TypeKind::Matrix(Matrix { stride, ..m }),
        TypeKind::Array { element, length, stride: spacing } => {
            let element = with_matrix_layout(types, element, stride, is_row_major)?;
            TypeKind::Array { element, length, stride: spacing }
        }
        _ => return None,
    };
    Some(types.intern(kind))
}

/// SPIR-V gives a struct no size. It gets its natural padding, as far as its `room` allows.
fn placed_struct(types: &mut Types, name: Name, members: Vec<Member>, room: Option<u32>) -> Type {
    let end_by = |size: fn(&Types, Type) -> u64| {
        members.last().map_or(0, |last| u64::from(last.offset) + size(types, last.ty))
    };
    // HLSL packs what follows into the padding that ends an array or a matrix.
    let end = Some(end_by(Types::size))
        .filter(|&end| room.is_none_or(|room| end <= room.into()))
        .unwrap_or(end_by(Types::unpadded_size));
    let is_natural =
        members.iter().all(|member| member.offset.is_multiple_of(types.align(member.ty, Layout::Std430)));
    let layout = if is_natural { Layout::Std430 } else { Layout::Scalar };
    let mut align = members.iter().map(|member| types.align(member.ty, layout)).max().unwrap_or(1);
    // Where an override gives a length, the members may come to fill all the room.
    let may_grow = members.iter().any(|member| types.contents(member.ty).override_array);
    let overflows = |room: u32, align: u32| {
        let end = if may_grow { end.max(room.into()) } else { end };
        end.next_multiple_of(align.into()) > room.into()
    };
    while align > 1 && room.is_some_and(|room| overflows(room, align)) {
        align /= 2;
    }
    let is_open = members.last().is_some_and(|last| types.contents(last.ty).runtime_array);
    let size = if is_open { end } else { end.next_multiple_of(align.into()) };
    types.intern_struct(Struct { name, members, size: size.try_into().unwrap_or(u32::MAX), align, tag: None })
}

/// For each type that something follows, the fewest bytes that it is given.
pub fn rooms(outline: &Outline) -> FxHashMap<Id, u32> {
    let mut rooms = FxHashMap::<Id, u32>::default();
    for inst in outline.declarations.iter().rev() {
        let mut limits = Vec::new();
        match inst.op {
            Opcode::TypeArray | Opcode::TypeRuntimeArray => {
                limits.extend(inst.word(0).ok().zip(outline.number(inst.id, Decoration::ArrayStride)));
            }
            Opcode::TypeStruct => {
                let offset = |index| outline.number(Target(inst.id, Some(index)), Decoration::Offset);
                let mut placed: Vec<_> =
                    (0..).zip(inst.operands).filter_map(|(at, &ty)| Some((offset(at)?, ty))).collect();
                placed.sort_unstable();
                let ends =
                    placed.iter().skip(1).map(|&(offset, _)| offset).chain(rooms.get(&inst.id).copied());
                limits.extend(
                    placed.iter().zip(ends).map(|(&(offset, ty), end)| (ty, end.saturating_sub(offset))),
                );
            }
            _ => {}
        }
        for (ty, limit) in limits {
            rooms.entry(ty).and_modify(|room| *room = limit.min(*room)).or_insert(limit);
        }
    }
    rooms
}
