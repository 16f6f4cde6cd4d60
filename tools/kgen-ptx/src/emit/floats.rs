//! Float arithmetic, and the maths that the special function unit does within WGSL's bounds.
//!
//! Only the approximate instructions flush subnormals, and only where the entry point does not ask to preserve
//! them: without `.ftz` each needs code to scale them.

use std::f32::consts::TAU;

use kiln_ir::{Flags, Op, Scalar};

use super::Emitter;
use crate::code::Class::{B32, B64, Pred};
use crate::code::{Operand, compute, emit};

/// What `TAU` lacks of a true turn.
const TAU_REST: f32 = -1.748_455_5e-7;
/// Adding this, and taking it away again, rounds to an integer.
const ROUNDER: f32 = 12_582_912.0;
/// Below this, two `f32` terms of a turn leave an angle right to its last bit or two.
const LARGE_ANGLE: f32 = 4_194_304.0;

/// 2^64. A divisor beyond this, or below its reciprocal, is scaled by it.
const EXTREME_DIVISOR: f32 = 18_446_744_073_709_551_616.0;

/// 1 / (2 pi) in pieces of 29 bits, so that the product of each with an `f32` is exact in `f64`.
const TURNS_PER_RADIAN: [u64; 6] = [
    0x3FC4_5F30_6D00_0000,
    0x3DF9_3910_5400_0000,
    0x3C24_FE13_AB00_0000,
    0x3A5D_1F53_4D00_0000,
    0x388B_81B6_C500_0000,
    0x3695_993C_4000_0000,
];

impl Emitter<'_, '_> {
    /// A word of `f16` is two of them.
    pub(super) fn float_op(&mut self, op: Op, scalar: Scalar, args: &[Operand]) -> Operand {
        let class = args[0].class();
        let ty = if (scalar, class) == (Scalar::F16, B32) { "f16x2" } else { scalar.name() };
        // Without a rounding mode, `ptxas` may fuse sums and products.
        let rounding = if self.is_precise() { ".rn" } else { "" };
        let approximate = if self.keeps_subnormals() { "approx" } else { "approx.ftz" };
        let may_approximate = scalar == Scalar::F32 && !self.is_precise();
        match (op, args) {
            (Op::Add, [x, y]) => compute!(self, class, "add{rounding}.{ty} {x}, {y}"),
            (Op::Sub, [x, y]) => compute!(self, class, "sub{rounding}.{ty} {x}, {y}"),
            (Op::Mul, [x, y]) => compute!(self, class, "mul{rounding}.{ty} {x}, {y}"),
            (Op::Fma, [x, y, addend]) => compute!(self, class, "fma.rn.{ty} {x}, {y}, {addend}"),
            (Op::Div, &[x, y]) if may_approximate && !self.keeps_subnormals() => self.divide_f32(x, y),
            (Op::Div, [x, y]) => compute!(self, class, "div.rn.{ty} {x}, {y}"),
            (Op::Neg, [x]) => compute!(self, class, "neg.{ty} {x}"),
            (Op::Abs, [x]) if scalar == Scalar::F16 => compute!(self, class, "and.b16 {x}, 0x7fff"),
            (Op::Abs, [x]) => compute!(self, class, "abs.{ty} {x}"),
            // These give the other operand for a NaN, so `Flags::AVOIDS_NAN` always holds.
            (Op::Min, [x, y]) => compute!(self, class, "min.{ty} {x}, {y}"),
            (Op::Max, [x, y]) => compute!(self, class, "max.{ty} {x}, {y}"),
            (Op::IsNan, [x]) => compute!(self, Pred, "setp.nan.{ty} {x}, {x}"),
            (Op::IsInf, [x]) => compute!(self, Pred, "testp.infinite.{ty} {x}"),
            (Op::Floor, [x]) => compute!(self, class, "cvt.rmi.{ty}.{ty} {x}"),
            (Op::Ceil, [x]) => compute!(self, class, "cvt.rpi.{ty}.{ty} {x}"),
            (Op::Trunc, [x]) => compute!(self, class, "cvt.rzi.{ty}.{ty} {x}"),
            (Op::Round, [x]) => compute!(self, class, "cvt.rni.{ty}.{ty} {x}"),
            (Op::Saturate, [x]) => compute!(self, class, "cvt.sat.{ty}.{ty} {x}"),
            (Op::Sqrt, [x]) if may_approximate => compute!(self, B32, "sqrt.{approximate}.f32 {x}"),
            (Op::Sqrt, [x]) => compute!(self, class, "sqrt.rn.{ty} {x}"),
            (Op::Rsqrt, [x]) => compute!(self, B32, "rsqrt.{approximate}.f32 {x}"),
            (Op::Exp2, [x]) => compute!(self, B32, "ex2.{approximate}.f32 {x}"),
            (Op::Log2, [x]) => compute!(self, B32, "lg2.{approximate}.f32 {x}"),
            (Op::Sin | Op::Cos, &[x]) => {
                let angle = self.within_half_a_turn(x);
                compute!(self, B32, "{}.{approximate}.f32 {angle}", if op == Op::Sin { "sin" } else { "cos" })
            }
            _ => self.unspellable(op, scalar),
        }
    }

    pub(super) fn f32_op(&mut self, op: Op, args: &[Operand]) -> Operand {
        self.float_op(op, Scalar::F32, args)
    }

    fn is_precise(&self) -> bool {
        self.flags.contains(Flags::PRECISE)
    }

    /// Those of `f32`. No instruction that Kiln writes flushes any others.
    pub(super) fn keeps_subnormals(&self) -> bool {
        self.unit.keeps_subnormals[self.func]
    }

    /// The reciprocal of a huge divisor would flush to zero, and that of a tiny one overflow, so both operands are
    /// first scaled by a power of two. The dividend then leaves the range only if the quotient does.
    pub(super) fn divide_f32(&mut self, x: Operand, y: Operand) -> Operand {
        // A reciprocal is only ever wrong by a flushed subnormal.
        if x == Operand::f32(1.0) || matches!(y, Operand::F32(_)) {
            return self.divide_by_moderate(x, y);
        }
        let [huge, tiny] = [EXTREME_DIVISOR, 1.0 / EXTREME_DIVISOR].map(Operand::f32);
        let size = compute!(self, B32, "abs.f32 {y}");
        let is_huge = compute!(self, Pred, "setp.gt.f32 {size}, {huge}");
        let is_tiny = compute!(self, Pred, "setp.lt.f32 {size}, {tiny}");
        let scale = self.select(is_huge, tiny, Operand::f32(1.0));
        let scale = self.select(is_tiny, huge, scale);
        let [x, y] = [x, y].map(|operand| compute!(self, B32, "mul.rn.f32 {operand}, {scale}"));
        self.divide_by_moderate(x, y)
    }

    /// A product with the reciprocal, and one step of Newton's method. That makes exact quotients come out
    /// exact, which `floor(x / y)` and the remainders depend on, and costs far less than `div.rn`.
    pub(super) fn divide_by_moderate(&mut self, x: Operand, y: Operand) -> Operand {
        let reciprocal = match y {
            Operand::F32(bits) if (1.0 / f32::from_bits(bits)).is_normal() => {
                Operand::f32(1.0 / f32::from_bits(bits))
            }
            Operand::F32(_) => return compute!(self, B32, "div.rn.f32 {x}, {y}"),
            _ => compute!(self, B32, "rcp.approx.ftz.f32 {y}"),
        };
        if x == Operand::f32(1.0) {
            return reciprocal;
        }
        let estimate = compute!(self, B32, "mul.rn.f32 {x}, {reciprocal}");
        if matches!(y, Operand::F32(bits) if bits << 9 == 0) {
            return estimate;
        }
        let negated = compute!(self, B32, "neg.f32 {y}");
        let residue = compute!(self, B32, "fma.rn.f32 {negated}, {estimate}, {x}");
        let refined = compute!(self, B32, "fma.rn.f32 {residue}, {reciprocal}, {estimate}");
        // The step would make NaN of an infinity, and lose the sign of a zero.
        let is_better = compute!(self, Pred, "setp.ne.f32 {refined}, {estimate}");
        self.select(is_better, refined, estimate)
    }

    /// `sin.approx` loses as many bits as its argument has before the point.
    fn within_half_a_turn(&mut self, x: Operand) -> Operand {
        let [per_turn, rounder, turn, rest, large] =
            [1.0 / TAU, ROUNDER, -TAU, -TAU_REST, LARGE_ANGLE].map(Operand::f32);
        let shifted = compute!(self, B32, "fma.rn.f32 {x}, {per_turn}, {rounder}");
        let turns = compute!(self, B32, "sub.rn.f32 {shifted}, {rounder}");
        let coarse = compute!(self, B32, "fma.rn.f32 {turns}, {turn}, {x}");
        let angle = compute!(self, B32, "fma.rn.f32 {turns}, {rest}, {coarse}");
        let size = compute!(self, B32, "abs.f32 {x}");
        let is_large = compute!(self, Pred, "setp.gt.f32 {size}, {large}");
        self.when(Some(is_large), |this| {
            let reduced = this.reduce_large_angle(x);
            emit!(this, "cvt.rn.f32.f64 {angle}, {reduced}");
        });
        angle
    }

    /// Drops the whole turns of each piece of the product, before any can be rounded away.
    fn reduce_large_angle(&mut self, x: Operand) -> Operand {
        let fraction = |this: &mut Self, turns: Operand| {
            let whole = compute!(this, B64, "cvt.rni.f64.f64 {turns}");
            compute!(this, B64, "sub.rn.f64 {turns}, {whole}")
        };
        let wide = compute!(self, B64, "cvt.f64.f32 {x}");
        let turns = TURNS_PER_RADIAN.into_iter().fold(Operand::F64(0), |sum, piece| {
            let part = compute!(self, B64, "mul.rn.f64 {wide}, {}", Operand::F64(piece));
            let part = fraction(self, part);
            compute!(self, B64, "add.rn.f64 {sum}, {part}")
        });
        let turns = fraction(self, turns);
        compute!(self, B64, "mul.rn.f64 {turns}, {}", Operand::F64(std::f64::consts::TAU.to_bits()))
    }
}
