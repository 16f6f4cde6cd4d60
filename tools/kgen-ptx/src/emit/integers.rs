//! Integer arithmetic. Divisors and shift counts have been guarded.

use kiln_ir::{Op, Scalar, Type, Value};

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

    /// `x & mask ^ bits` with two constants. If `ptxas` joins the two itself, it loads a constant anew for each.
    pub(super) fn masked_xor(&mut self, args: &[Value]) -> Option<Operand> {
        /// The truth table of `a & b ^ c`.
        const TABLE: u8 = 0xf0 & 0xcc ^ 0xaa;
        let (Op::And, &[x, mask]) =
            self.body.def_op(args[0]).filter(|_| self.type_of(args[0]) == Type::U32)?
        else {
            return None;
        };
        let (mask, bits, x) = (self.module.as_bits(mask)?, self.module.as_bits(args[1])?, self.operand(x));
        Some(compute!(self, B32, "lop3.b32 {x}, {mask:#x}, {bits:#x}, {TABLE:#x}"))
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
