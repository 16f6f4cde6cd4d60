//! Expansions of integer ops.

use kiln_ir::{Op, Scalar, Type, Value};

use super::Expander;
use crate::lower::guard_arithmetic::fit_field;
use crate::lower::{scalar_of, unsigned};

impl Expander<'_, '_> {
    pub(super) fn on_integers(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        let scalar = scalar_of(ty);
        Some(match (op, args) {
            (Op::Neg, &[x]) => self.onto(Op::Sub, 0.0, x),
            (Op::Abs, &[x]) if scalar.is_unsigned() => x,
            (Op::Abs, &[x]) => {
                let negated = self.op(Op::Neg, &[x]);
                self.op(Op::Max, &[x, negated])
            }
            (Op::Sign, &[x]) => self.with(Op::Min, x, 1.0),
            (Op::Min | Op::Max, &[x, y]) => {
                let is_first = self.op(if op == Op::Min { Op::Lt } else { Op::Gt }, args);
                self.select(is_first, x, y)
            }
            (Op::Lt | Op::Le | Op::Gt | Op::Ge, &[x, y]) if scalar == Scalar::I64 => {
                self.order_by_halves(op, x, y)
            }
            (Op::Rem, &[x, y]) => {
                let quotient = self.op(Op::Div, args);
                let whole = self.mul(quotient, y);
                let (remainder, by_zero) = (self.sub(x, whole), self.with(Op::Eq, y, 0.0));
                self.select(by_zero, y, remainder)
            }
            (Op::Mod, _) if scalar.is_unsigned() => self.op(Op::Rem, args),
            (Op::Mod, &[x, y]) => self.floored_remainder(x, y, scalar),
            (Op::MulHigh, &[x, y]) => self.multiply_high(x, y, ty),
            (Op::FirstLeadingBit, &[x]) => {
                let sign = scalar.is_signed().then(|| self.shift(Op::Shr, x, scalar.bits() - 1));
                let differing = sign.map_or(x, |sign| self.op(Op::Xor, &[x, sign]));
                let zeros = self.op(Op::CountLeadingZeros, &[differing]);
                self.onto(Op::Sub, (scalar.bits() - 1).into(), zeros)
            }
            (Op::FirstTrailingBit, &[x]) => {
                let (is_zero, none) = (self.with(Op::Eq, x, 0.0), self.b.bits(ty, u64::MAX));
                let zeros = self.op(Op::CountTrailingZeros, args);
                self.select(is_zero, none, zeros)
            }
            (Op::CountOnes | Op::CountLeadingZeros | Op::CountTrailingZeros | Op::ReverseBits, &[x]) => {
                let bits = self.b.bitcast(x, unsigned(ty));
                let result =
                    if scalar.bits() == 64 { self.by_halves(op, bits) } else { self.on_word(op, bits) };
                self.b.bitcast(result, ty)
            }
            (Op::ExtractBits, &[x, offset, count]) => self.extract_bits(x, offset, count),
            (Op::InsertBits, &[x, field, offset, count]) => self.insert_bits(x, field, offset, count),
            _ => return None,
        })
    }

    fn order_by_halves(&mut self, op: Op, x: Value, y: Value) -> Value {
        let lows = [x, y].map(|wide| self.convert(wide, Scalar::U32));
        let highs = [x, y].map(|wide| {
            let high = self.shift(Op::Shr, wide, 32);
            self.convert(high, Scalar::I32)
        });
        let operands = [self.op(Op::Eq, &highs), self.op(op, &lows), self.op(op, &highs)];
        self.op(Op::Select, &operands)
    }

    fn floored_remainder(&mut self, x: Value, y: Value, scalar: Scalar) -> Value {
        let positive = self.b.module.as_splat_bits(y).filter(|&bits| scalar.integer(bits) > 0);
        if let Some(power) = positive.filter(|bits| bits.is_power_of_two()) {
            return self.with_bits(Op::And, x, power - 1);
        }
        let remainder = self.op(Op::Rem, &[x, y]);
        let has_wrong_sign = if positive.is_some() {
            self.with(Op::Lt, remainder, 0.0)
        } else {
            let signs = self.op(Op::Xor, &[remainder, y]);
            let both = [self.with(Op::Lt, signs, 0.0), self.with(Op::Ne, remainder, 0.0)];
            self.op(Op::And, &both)
        };
        let moved = self.add(remainder, y);
        self.select(has_wrong_sign, moved, remainder)
    }

    /// Long multiplication in two digits.
    fn multiply_high(&mut self, x: Value, y: Value, ty: Type) -> Value {
        let width = scalar_of(ty).bits();
        let digits = |this: &mut Self, value: Value| {
            (this.with_bits(Op::And, value, (1 << (width / 2)) - 1), this.shift(Op::Shr, value, width / 2))
        };
        // The high digits carry the signs, and the low ones have none.
        let ((x_low, x_high), (y_low, y_high)) = (digits(self, x), digits(self, y));
        let lowest = self.mul(x_low, y_low);
        let lowest = self.b.bitcast(lowest, unsigned(ty));
        let carry = self.shift(Op::Shr, lowest, width / 2);
        let (carry, cross) = (self.b.bitcast(carry, ty), self.mul(x_high, y_low));
        let middle = self.add(cross, carry);
        let (middle_low, middle_high) = digits(self, middle);
        let cross = self.mul(x_low, y_high);
        let middle = self.add(cross, middle_low);
        let terms = [self.mul(x_high, y_high), middle_high, self.shift(Op::Shr, middle, width / 2)];
        self.fold(Op::Add, &terms)
    }

    /// A count or a reversal of `u64` lanes, from those of their halves.
    fn by_halves(&mut self, op: Op, x: Value) -> Value {
        let high = self.shift(Op::Shr, x, 32);
        let [low, high] = [x, high].map(|half| {
            let half = self.convert(half, Scalar::U32);
            self.op(op, &[half])
        });
        let count = match op {
            Op::ReverseBits => {
                let (low, high) = (self.convert(low, Scalar::U64), self.convert(high, Scalar::U64));
                let raised = self.shift(Op::Shl, low, 32);
                return self.op(Op::Or, &[raised, high]);
            }
            Op::CountOnes => self.add(low, high),
            _ => {
                let first = if op == Op::CountLeadingZeros { high } else { low };
                let (is_all_zeros, both) = (self.with(Op::Eq, first, 32.0), self.add(low, high));
                self.select(is_all_zeros, both, first)
            }
        };
        self.convert(count, Scalar::U64)
    }

    /// A count or a reversal of `u32` lanes.
    fn on_word(&mut self, op: Op, x: Value) -> Value {
        const GROUPS: [(u32, u64); 5] =
            [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff), (16, 0xffff)];
        let has = |op| !(self.lacks)(op, self.ty(x));
        match op {
            Op::CountLeadingZeros if has(Op::FirstLeadingBit) => {
                let position = self.op(Op::FirstLeadingBit, &[x]);
                self.onto(Op::Sub, 31.0, position)
            }
            Op::CountLeadingZeros => {
                let smeared = GROUPS.iter().fold(x, |x, &(width, _)| {
                    let shifted = self.shift(Op::Shr, x, width);
                    self.op(Op::Or, &[x, shifted])
                });
                let zeros = self.op(Op::Not, &[smeared]);
                self.op(Op::CountOnes, &[zeros])
            }
            Op::CountTrailingZeros if has(Op::FirstTrailingBit) => {
                let position = self.op(Op::FirstTrailingBit, &[x]);
                self.with(Op::Min, position, 32.0)
            }
            Op::CountTrailingZeros => {
                let operands = [self.op(Op::Not, &[x]), self.with(Op::Sub, x, 1.0)];
                let zeros = self.op(Op::And, &operands);
                self.op(Op::CountOnes, &[zeros])
            }
            // Adds, or swaps, neighbouring groups of bits, doubling their width each time.
            _ => GROUPS.iter().fold(x, |x, &(width, mask)| {
                let high = self.shift(Op::Shr, x, width);
                let (low, high) = (self.with_bits(Op::And, x, mask), self.with_bits(Op::And, high, mask));
                let low = if op == Op::ReverseBits { self.shift(Op::Shl, low, width) } else { low };
                self.add(low, high)
            }),
        }
    }

    /// Moves the field to the top, and then down with its sign.
    fn extract_bits(&mut self, x: Value, offset: Value, count: Value) -> Value {
        let width = scalar_of(self.ty(x)).bits();
        let [offset, count] = fit_field(self.b, offset, count, width.into());
        let spare = self.onto(Op::Sub, width.into(), count);
        let above = self.sub(spare, offset);
        let raised = self.shift_by(Op::Shl, x, above);
        let field = self.shift_by(Op::Shr, raised, spare);
        let (is_empty, zero) = (self.with(Op::Eq, count, 0.0), self.like(x, 0.0));
        self.select(is_empty, zero, field)
    }

    fn insert_bits(&mut self, x: Value, field: Value, offset: Value, count: Value) -> Value {
        let ty = self.ty(x);
        let width = scalar_of(ty).bits();
        let [offset, count] = fit_field(self.b, offset, count, width.into());
        let (ones, spare) = (self.b.bits(unsigned(ty), u64::MAX), self.onto(Op::Sub, width.into(), count));
        let mask = self.shift_by(Op::Shr, ones, spare);
        let mask = self.shift_by(Op::Shl, mask, offset);
        let (mask, field) = (self.b.bitcast(mask, ty), self.shift_by(Op::Shl, field, offset));
        let differing = self.op(Op::Xor, &[x, field]);
        let flips = self.op(Op::And, &[differing, mask]);
        let (is_empty, changed) = (self.with(Op::Eq, count, 0.0), self.op(Op::Xor, &[x, flips]));
        self.select(is_empty, x, changed)
    }

    /// Shifts every lane by one count.
    fn shift_by(&mut self, op: Op, x: Value, count: Value) -> Value {
        let counts = self.b.splat(count, self.ty(x).with_scalar(Scalar::U32));
        self.op(op, &[x, counts])
    }
}
