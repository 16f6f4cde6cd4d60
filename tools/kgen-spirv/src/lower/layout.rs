//! Which of Vulkan's layout rules a buffer's offsets and strides obey.

use kiln_ir::{Layout, Member, Space, Type, TypeKind, Types};
use rustc_hash::FxHashMap;

/// Whether a buffer of this type needs no device feature in `space`.
pub fn is_standard(types: &Types, space: Space, ty: Type) -> bool {
    obeys(types, ty, if space == Space::Uniform { Layout::Std140 } else { Layout::Std430 })
}

pub fn obeys(types: &Types, ty: Type, layout: Layout) -> bool {
    Rule { types, layout, known: FxHashMap::default() }.align(ty).is_some()
}

/// Whether a member lies in the padding of a matrix's last column. Vulkan allows that only after a row, and Kiln
/// declares a row-major matrix as its transpose.
pub fn packs_into_a_matrix(types: &Types, ty: Type) -> bool {
    fn ends_in_matrix(types: &Types, ty: Type) -> bool {
        let ty = types.innermost_element(ty);
        types
            .as_struct(ty)
            .and_then(|it| it.members.last())
            .map_or(matches!(types.kind(ty), TypeKind::Matrix(_)), |last| ends_in_matrix(types, last.ty))
    }
    let Some(definition) =
        types.as_struct(types.innermost_element(ty)).filter(|_| types.contents(ty).packed_tail)
    else {
        return false;
    };
    let overlaps = |pair: &[Member]| {
        u64::from(pair[1].offset) < u64::from(pair[0].offset) + types.size(pair[0].ty)
            && ends_in_matrix(types, pair[0].ty)
    };
    definition.members.windows(2).any(overlaps)
        || definition.members.iter().any(|member| packs_into_a_matrix(types, member.ty))
}

struct Rule<'a> {
    types: &'a Types,
    layout: Layout,
    known: FxHashMap<Type, Option<u32>>,
}

impl Rule<'_> {
    /// The alignment of `ty`, if all in it is aligned. Unlike [`Types::align`] it takes a struct's from the
    /// members, as a driver does.
    fn align(&mut self, ty: Type) -> Option<u32> {
        if let Some(&known) = self.known.get(&ty) {
            return known;
        }
        let align = self.work_out(ty);
        self.known.insert(ty, align);
        align
    }

    fn work_out(&mut self, ty: Type) -> Option<u32> {
        let least = if self.layout == Layout::Std140 { 16 } else { 1 };
        match self.types.kind(ty) {
            TypeKind::Array { .. } | TypeKind::Matrix(_) => {
                let (element, stride) = self.types.element(ty)?;
                Some(self.align(element)?.max(least)).filter(|&align| stride.is_multiple_of(align))
            }
            TypeKind::Struct(id) => {
                let (mut widest, mut free) = (least, 0);
                for member in &self.types[id].members {
                    let align = self.align(member.ty)?;
                    if !member.offset.is_multiple_of(align) || u64::from(member.offset) < free {
                        return None;
                    }
                    // Nothing may lie in the padding that rounds up an aggregate.
                    let rounding = if member.ty.as_lanes().is_some() { 1 } else { align.into() };
                    free = u64::from(member.offset) + self.types.size(member.ty).next_multiple_of(rounding);
                    widest = widest.max(align);
                }
                Some(widest)
            }
            _ => Some(self.types.align(ty, self.layout)),
        }
    }
}
