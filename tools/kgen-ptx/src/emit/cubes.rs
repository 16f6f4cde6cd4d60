//! The geometry of a cube map, for the filtering that the code does itself.
//!
//! | Face | u | v |
//! |---|---|---|
//! | ±x | ∓z | −y |
//! | ±y | x | ±z |
//! | ±z | ±x | −y |

use kiln_ir::Op;
use smallvec::smallvec;

use super::{Emitter, Operands};
use crate::code::Class::{B32, Pred};
use crate::code::{Operand, compute};

/// One of the six, chosen at run time.
#[derive(Clone, Copy)]
pub struct Face {
    is_y: Operand,
    is_z: Operand,
    /// 1.0 or -1.0.
    sign: Operand,
}

impl Emitter<'_, '_> {
    /// The face that `direction` points at. In a tie, z comes before y, and y before x.
    pub(super) fn face_of(&mut self, direction: &[Operand]) -> Face {
        let [x, y, z] = [0, 1, 2].map(|axis| self.f32_op(Op::Abs, &[direction[axis]]));
        let wider = self.f32_op(Op::Max, &[x, y]);
        let is_z = compute!(self, Pred, "setp.ge.f32 {z}, {wider}");
        let is_y = compute!(self, Pred, "setp.ge.and.f32 {y}, {x}, !{is_z}");
        let face = Face { is_y, is_z, sign: Operand::f32(1.0) };
        let major = self.by_axis(face, [direction[0], direction[1], direction[2]]);
        let is_negative = compute!(self, Pred, "setp.lt.f32 {major}, {}", Operand::f32(0.0));
        Face { sign: self.select(is_negative, Operand::f32(-1.0), Operand::f32(1.0)), ..face }
    }

    /// Where `direction` meets `face`, from 0 to 1.
    pub(super) fn position_on(&mut self, face: Face, direction: &[Operand]) -> Operands {
        let [normal, u, v] = self.in_axes_of(face, direction);
        let half = Operand::f32(0.5);
        let along = |side: Operand| {
            // An error in the last bit could pick another texel.
            let ratio = compute!(self, B32, "div.rn.f32 {side}, {normal}");
            self.f32_op(Op::Fma, &[ratio, half, half])
        };
        [u, v].into_iter().map(along).collect()
    }

    /// How the position on `face` changes, if `direction` changes by `change`.
    pub(super) fn gradient_on(&mut self, face: Face, direction: &[Operand], change: &[Operand]) -> Operands {
        let [normal, u, v] = self.in_axes_of(face, direction);
        let [normal_change, u_change, v_change] = self.in_axes_of(face, change);
        let stretch = self.divide_f32(normal_change, normal);
        let width = self.f32_op(Op::Add, &[normal, normal]);
        let along = |(side, side_change): (Operand, Operand)| {
            let from_stretch = self.f32_op(Op::Mul, &[side, stretch]);
            let rest = self.f32_op(Op::Sub, &[side_change, from_stretch]);
            self.divide_f32(rest, width)
        };
        [(u, u_change), (v, v_change)].into_iter().map(along).collect()
    }

    /// The direction of a texel's centre. A texel past the edge of `face` is the neighbour's that lies that way.
    pub(super) fn direction_of_texel(
        &mut self,
        face: Face,
        texel: [Operand; 2],
        extent: Operand,
    ) -> Operands {
        let rough = self.direction_in_plane(face, texel, extent);
        let face = self.face_of(&rough);
        let position = self.position_on(face, &rough);
        let last = self.f32_op(Op::Sub, &[extent, Operand::f32(1.0)]);
        let texel = [0, 1].map(|axis| {
            let texels = self.f32_op(Op::Mul, &[position[axis], extent]);
            let whole = self.f32_op(Op::Floor, &[texels]);
            self.f32_op(Op::Min, &[whole, last])
        });
        self.direction_in_plane(face, texel, extent)
    }

    fn direction_in_plane(&mut self, face: Face, texel: [Operand; 2], extent: Operand) -> Operands {
        let [u, v] = texel.map(|index| {
            let halves = self.f32_op(Op::Fma, &[index, Operand::f32(2.0), Operand::f32(1.0)]);
            let ratio = compute!(self, B32, "div.rn.f32 {halves}, {extent}");
            self.f32_op(Op::Sub, &[ratio, Operand::f32(1.0)])
        });
        let [signed_u, signed_v] = [u, v].map(|side| self.f32_op(Op::Mul, &[side, face.sign]));
        let [opposite_u, down] = [signed_u, v].map(|side| self.f32_op(Op::Neg, &[side]));
        smallvec![
            self.by_axis(face, [face.sign, u, signed_u]),
            self.by_axis(face, [down, face.sign, down]),
            self.by_axis(face, [opposite_u, signed_v, face.sign]),
        ]
    }

    /// The parts of `vector` along the face's normal, its u and its v.
    fn in_axes_of(&mut self, face: Face, vector: &[Operand]) -> [Operand; 3] {
        let signed = [0, 1, 2].map(|axis| self.f32_op(Op::Mul, &[vector[axis], face.sign]));
        let [down, opposite_z] = [vector[1], signed[2]].map(|part| self.f32_op(Op::Neg, &[part]));
        [signed, [opposite_z, vector[0], signed[0]], [down, signed[2], down]]
            .map(|parts| self.by_axis(face, parts))
    }

    fn by_axis(&mut self, face: Face, [if_x, if_y, if_z]: [Operand; 3]) -> Operand {
        let otherwise = self.select(face.is_y, if_y, if_x);
        self.select(face.is_z, if_z, otherwise)
    }
}
