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
            (Op::Div | Op::Rem, &[x, y]) => self.divide(op, scalar, x, y),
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

    /// `ptxas` divides by a constant as slowly as by a variable, so that is done here by multiplying.
    fn divide(&mut self, op: Op, scalar: Scalar, x: Operand, y: Operand) -> Operand {
        let (class, ty) = (Class::of(scalar), type_name(scalar));
        let divisor = match y {
            Operand::I32(bits) if bits != 0 => scalar.integer(u64::from(bits as u32)),
            Operand::I64(bits) if bits != 0 => scalar.integer(bits as u64),
            _ => return compute!(self, class, "{}.{ty} {x}, {y}", if op == Op::Div { "div" } else { "rem" }),
        };
        let magnitude = divisor.unsigned_abs() as u64;
        if op == Op::Rem && scalar.is_unsigned() && magnitude.is_power_of_two() {
            return compute!(self, class, "and.{class} {x}, {:#x}", magnitude - 1);
        }
        let quotient = if scalar.is_unsigned() {
            self.divide_by_constant(x, magnitude)
        } else {
            let quotient = self.divide_signed_by_constant(x, magnitude);
            if divisor < 0 { compute!(self, class, "neg.{ty} {quotient}") } else { quotient }
        };
        if op == Op::Div {
            return quotient;
        }
        let whole = compute!(self, class, "mul.lo.{ty} {quotient}, {y}");
        compute!(self, class, "sub.{ty} {x}, {whole}")
    }

    /// Rounds towards zero. This and the next follow Granlund and Montgomery's "Division by invariant integers
    /// using multiplication".
    fn divide_signed_by_constant(&mut self, x: Operand, divisor: u64) -> Operand {
        if divisor == 1 {
            return x;
        }
        let (class, bits) = if x.class() == B64 { (B64, 64) } else { (B32, 32) };
        let shift = divisor.ilog2();
        let sign = compute!(self, class, "shr.s{bits} {x}, {}", bits - 1);
        if divisor.is_power_of_two() {
            let bias = compute!(self, class, "and.{class} {sign}, {:#x}", divisor - 1);
            let biased = compute!(self, class, "add.s{bits} {x}, {bias}");
            return compute!(self, class, "shr.s{bits} {biased}, {shift}");
        }
        // The reciprocal has its top bit set, so it counts as negative; adding `x` makes up for that.
        let reciprocal = (1u128 << (bits + shift)).div_ceil(divisor.into());
        let product = compute!(self, class, "mul.hi.s{bits} {x}, {reciprocal:#x}");
        let scaled = compute!(self, class, "add.s{bits} {product}, {x}");
        let floor = compute!(self, class, "shr.s{bits} {scaled}, {shift}");
        compute!(self, class, "sub.s{bits} {floor}, {sign}")
    }

    /// Of unsigned numbers.
    pub(super) fn divide_by_constant(&mut self, x: Operand, divisor: u64) -> Operand {
        let (class, bits) = if x.class() == B64 { (B64, 64) } else { (B32, 32) };
        let shift = divisor.ilog2();
        if divisor.is_power_of_two() {
            return compute!(self, class, "shr.u{bits} {x}, {shift}");
        }
        let (divisor, scale) = (u128::from(divisor), 1u128 << (bits + shift));
        let reciprocal = scale.div_ceil(divisor);
        let scaled = if reciprocal * divisor - scale <= 1 << shift {
            compute!(self, class, "mul.hi.u{bits} {x}, {reciprocal:#x}")
        } else {
            // The reciprocal needs one more bit than a register has; adding `x` stands for that bit.
            let low_bits = (((2 << shift) - divisor) << bits) / divisor + 1;
            let product = compute!(self, class, "mul.hi.u{bits} {x}, {low_bits:#x}");
            let rest = compute!(self, class, "sub.u{bits} {x}, {product}");
            let half = compute!(self, class, "shr.u{bits} {rest}, 1");
            compute!(self, class, "add.u{bits} {half}, {product}")
        };
        compute!(self, class, "shr.u{bits} {scaled}, {shift}")
    }
}
