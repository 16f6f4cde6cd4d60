//! Where the structs that naga writes in HLSL and MSL would not have WGSL's offsets.
//! [`layout`](super::layout) then picks another form.
//!
//! naga fills each gap with members of its own, from where it takes the last member to end. In a `cbuffer`, compilers
//! differ on whether the next member may use the rest of a matrix's, an array's or a struct's last row of 16 bytes.
//! So there each of those fills its rows.

use kiln_ir::{Scalar, Type, Types};

use super::layout::Rules;

/// The bytes in a row of a `cbuffer`.
const ROW: u32 = 16;

impl Rules {
    /// Whether only an array of words can hold a buffer of this type: naga has no padding of two bytes for HLSL.
    pub(super) fn needs_words(self, types: &Types, ty: Type) -> bool {
        self == Rules::ConstantBuffer && types.contents(ty).has(Scalar::F16)
    }

    /// Whether `ty` is a matrix that must be held as its columns.
    pub(super) fn splits_matrix(self, ty: Type) -> bool {
        self == Rules::ConstantBuffer && ty.as_matrix().is_some_and(|matrix| matrix.rows < 4)
    }

    /// The bytes that a struct, or an element of an array, must take up if it has this size.
    pub(super) fn filled(self, size: u32) -> u32 {
        if self == Rules::ConstantBuffer { size.next_multiple_of(ROW) } else { size }
    }

    /// Whether `ty` is a vector of three that would push back a member `room` bytes after it. In Metal it is as long
    /// as one of four, unless it is packed; naga packs one of 16 or 32 bits that the next member touches.
    pub(super) fn splits_vector(self, ty: Type, room: u32) -> bool {
        let Some((scalar, 3)) = ty.as_lanes().filter(|_| self == Rules::Metal) else { return false };
        let is_packed = scalar.bits() < 64 && room == 3 * scalar.bytes();
        room < 4 * scalar.bytes() && !is_packed
    }
}
