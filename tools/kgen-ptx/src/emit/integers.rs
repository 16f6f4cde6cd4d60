//! Integer arithmetic. Divisors and shift counts have been guarded.

use kiln_ir::{Op, Scalar};

use super::Emitter;
use super::ops::type_name;
use crate::code::Class::{B32, B64};
use crate::code::{Class, Operand, compute};

impl Emitter<'_, '_> {
    pub(super) fn integer_op(&mut self, op: Op, scalar: Scalar, args: &[Operand]) -> Operand {
        let (class, ty, bits) = (Class::of(scalar), type_name(scalar), scalar.bits());
        match (op, args) {
            (Op::Add, [x, y]) => compute!(self, class, "add.{ty} {x}, {y}"),
            (Op::Sub, [x, y]) => compute!(self, class, "sub.{ty} {x}, {y}"),
            (Op::Mul, [x, y]) => compute!(self, class, "mul.lo.{ty} {x}, {y}"),
            (Op::MulHigh, [x, y]) => compute!(self, class, "mul.hi.{ty} {x}, {y}"),
            (Op::Div, [x, y]) => compute!(self, class, "div.{ty} {x}, {y}"),
            (Op::Rem, [x, y]) => compute!(self, class, "rem.{ty} {x}, {y}"),
            (Op::Neg, [x]) => compute!(self, class, "neg.s{bits} {x}"),
            (Op::Min, [x, y]) => compute!(self, class, "min.{ty} {x}, {y}"),
            (Op::Max, [x, y]) => compute!(self, class, "max.{ty} {x}, {y}"),
            (Op::And, [x, y]) => compute!(self, class, "and.{class} {x}, {y}"),
            (Op::Or, [x, y]) => compute!(self, class, "or.{class} {x}, {y}"),
            (Op::Xor, [x, y]) => compute!(self, class, "xor.{class} {x}, {y}"),
            (Op::Not, [x]) => compute!(self, class, "not.{class} {x}"),
            (Op::Shl, [x, count]) => compute!(self, class, "shl.{class} {x}, {count}"),
            (Op::Shr, [x, count]) => compute!(self, class, "shr.{ty} {x}, {count}"),
            (Op::ReverseBits, [x]) => compute!(self, class, "brev.{class} {x}"),
            (Op::Dot4I8Packed, [x, y]) => compute!(self, B32, "dp4a.s32.s32 {x}, {y}, 0"),
            (Op::Dot4I8U8Packed, [x, y]) => compute!(self, B32, "dp4a.s32.u32 {x}, {y}, 0"),
            (Op::Dot4U8Packed, [x, y]) => compute!(self, B32, "dp4a.u32.u32 {x}, {y}, 0"),
            (_, &[x]) => {
                let count = self.count_bits(op, scalar, x);
                if class == B64 { compute!(self, B64, "cvt.s64.s32 {count}") } else { count }
            }
            _ => self.unspellable(op, scalar),
        }
    }

    /// These give 32 bits for an operand of any width.
    fn count_bits(&mut self, op: Op, scalar: Scalar, x: Operand) -> Operand {
        let class = Class::of(scalar);
        match op {
            Op::CountOnes => compute!(self, B32, "popc.{class} {x}"),
            Op::CountLeadingZeros => compute!(self, B32, "clz.{class} {x}"),
            Op::FirstLeadingBit => compute!(self, B32, "bfind.{} {x}", type_name(scalar)),
            Op::CountTrailingZeros | Op::FirstTrailingBit => {
                let reversed = compute!(self, class, "brev.{class} {x}");
                match op {
                    Op::CountTrailingZeros => compute!(self, B32, "clz.{class} {reversed}"),
                    _ => compute!(self, B32, "bfind.shiftamt.u{} {reversed}", scalar.bits()),
                }
            }
            _ => self.unspellable(op, scalar),
        }
    }
}
