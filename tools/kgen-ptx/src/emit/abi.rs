//! CUDA's ABI for device functions: how a value lies in a `.param`. Kiln's own calls use it too.

use std::fmt;

use kiln_ir::{Scalar, Type, TypeKind, Types};

use super::values::{Leaf, Leaves, Shapes};
use crate::code::Class;

/// An argument or a result.
#[derive(Clone)]
pub struct Slot {
    /// In the order of the value's scalars. A bool takes one byte, unless the slot is a word.
    pub leaves: Leaves,
    /// The size and the alignment of a slot that is declared as bytes; others are one word.
    bytes: Option<(u32, u32)>,
    /// The slot holds only the address of the value, which the caller provides; for a result it is the first
    /// parameter. C++ passes `__half2` so, and all that holds one, since it has a copy constructor.
    pub is_indirect: bool,
}

impl Slot {
    pub fn word(class: Class) -> Slot {
        Slot::of_scalar(if class == Class::B64 { Scalar::U64 } else { Scalar::U32 })
    }

    /// A pointer is a generic address. `__half` is a struct to CUDA.
    pub fn new(types: &Types, shapes: &Shapes, ty: Type) -> Slot {
        match ty.as_scalar() {
            _ if ty.is_pointer() => Slot::word(Class::B64),
            // CUDA passes a narrow integer as a word.
            Some(scalar) if scalar.is_integer() => Slot::of_scalar(scalar.widened()),
            Some(scalar) if scalar.bytes() >= 4 => Slot::of_scalar(scalar),
            _ => {
                let mut leaves = Leaves::new();
                let (size, align) = lay_out(types, shapes, ty, &mut leaves);
                Slot { leaves, bytes: Some((size, align)), is_indirect: holds_half2(types, ty) }
            }
        }
    }

    fn of_scalar(scalar: Scalar) -> Slot {
        Slot { leaves: Leaves::from_elem(Leaf { offset: 0, scalar }, 1), bytes: None, is_indirect: false }
    }

    pub fn size(&self) -> u32 {
        self.bytes.map_or(8, |(size, _)| size)
    }

    /// The type of the instruction that moves a leaf.
    pub fn access_type(&self, leaf: Leaf) -> &'static str {
        match leaf.scalar.bytes() {
            _ if leaf.scalar == Scalar::Bool && self.bytes.is_some() => "u8",
            _ if leaf.scalar.is_narrow() && leaf.scalar.is_integer() => super::ops::type_name(leaf.scalar),
            1 => "u8",
            2 => "b16",
            4 => "b32",
            _ => "b64",
        }
    }

    /// `nvlink` tells `.f32` from `.b32`, and `nvcc` writes the second.
    pub fn declaration(&self, name: impl fmt::Display) -> String {
        match self.bytes {
            _ if self.is_indirect => format!(".param .b64 {name}"),
            Some((size, align)) => format!(".param .align {align} .b8 {name}[{size}]"),
            None => format!(".param .{} {name}", self.access_type(self.leaves[0])),
        }
    }
}

fn holds_half2(types: &Types, ty: Type) -> bool {
    match types.kind(ty) {
        _ if !types.contents(ty).has(Scalar::F16) && !types.contents(ty).has(Scalar::BF16) => false,
        TypeKind::Struct(id) => types[id].members.iter().any(|member| holds_half2(types, member.ty)),
        TypeKind::Vector(_, lanes) => lanes == 2,
        _ => types.element(ty).is_some_and(|(element, _)| holds_half2(types, element)),
    }
}

/// Appends the leaves of `ty` as CUDA C++ lays it out from offset 0, and gives its size and alignment.
fn lay_out(types: &Types, shapes: &Shapes, ty: Type, leaves: &mut Leaves) -> (u32, u32) {
    if let Some((scalar, lanes)) = ty.as_lanes() {
        let (bytes, lanes) = (if scalar == Scalar::Bool { 1 } else { scalar.bytes() }, u32::from(lanes));
        leaves.extend((0..lanes).map(|lane| Leaf { offset: lane * bytes, scalar }));
        return (lanes * bytes, if lanes == 3 { bytes } else { (lanes * bytes).min(16) });
    }
    if shapes.count(types, ty) == 0 {
        return (1, 1);
    }
    if let TypeKind::CoopMatrix(_) = types.kind(ty) {
        let before = leaves.len();
        shapes.add_leaves(types, ty, 0, leaves);
        return (4 * (leaves.len() - before) as u32, 4);
    }
    let (mut end, mut align) = (0u32, 1);
    for (part, _) in (0..).map_while(|index| types.part(ty, index)) {
        let before = leaves.len();
        let (size, part_align) = lay_out(types, shapes, part, leaves);
        let start = end.next_multiple_of(part_align);
        leaves[before..].iter_mut().for_each(|leaf| leaf.offset += start);
        (end, align) = (start + size, align.max(part_align));
    }
    (end.next_multiple_of(align), align)
}
