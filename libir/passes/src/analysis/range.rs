//! What is known of one integer, and what each op makes of that.

use kiln_ir::{Op, Scalar};

/// Bounds on an integer, as its own type reads it, and its lowest bits. A bool is 0 or 1. Of any other
/// type nothing is known: its range is [`Range::UNKNOWN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
    /// How many of the lowest bits are known.
    pub known_bits: u32,
    /// Those bits; the rest are zero.
    pub low_bits: u64,
}

fn low_mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

impl Range {
    pub const UNKNOWN: Range = Range::between(i64::MIN as i128, u64::MAX as i128);

    pub const fn between(min: i128, max: i128) -> Range {
        Range { min, max, known_bits: 0, low_bits: 0 }
    }

    pub const fn exactly(number: i128) -> Range {
        Range { min: number, max: number, known_bits: 64, low_bits: number as u64 }
    }

    /// Every value of the type.
    pub const fn full(scalar: Scalar) -> Range {
        let mask = scalar.mask() as i128;
        if scalar.is_float() {
            Range::UNKNOWN
        } else if scalar.is_signed() {
            Range::between(-mask / 2 - 1, mask / 2)
        } else {
            Range::between(0, mask)
        }
    }

    pub fn as_constant(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_within(self, min: i128, max: i128) -> bool {
        min <= self.min && self.max <= max
    }

    /// Whether the value is a valid index into `count` elements.
    pub fn is_below(self, count: u64) -> bool {
        self.is_within(0, i128::from(count) - 1)
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// Whether the value may be `number`.
    pub fn contains(self, number: i128) -> bool {
        (self.min..=self.max).contains(&number) && number as u64 & low_mask(self.known_bits) == self.low_bits
    }

    /// The value is a multiple of two to this power.
    pub fn trailing_zeros(self) -> u32 {
        self.low_bits.trailing_zeros().min(self.known_bits)
    }

    /// The value modulo `power_of_two`, where its low bits decide that.
    pub fn remainder(self, power_of_two: u64) -> Option<u64> {
        (power_of_two.trailing_zeros() <= self.known_bits).then_some(self.low_bits & (power_of_two - 1))
    }

    /// What holds of a value that is either.
    pub fn union(self, other: Range) -> Range {
        let agreeing = (self.low_bits ^ other.low_bits).trailing_zeros();
        Range::between(self.min.min(other.min), self.max.max(other.max))
            .with_low_bits(self.known_bits.min(other.known_bits).min(agreeing), self.low_bits)
    }

    pub(super) fn with_low_bits(self, known_bits: u32, bits: u64) -> Range {
        let known_bits = known_bits.min(64);
        Range { known_bits, low_bits: bits & low_mask(known_bits), ..self }
    }

    /// The same value, also known to lie between these. Where nothing can, the code never runs, and
    /// nothing is learnt.
    pub(super) fn narrowed(self, min: i128, max: i128) -> Range {
        let (mut min, mut max) = (self.min.max(min), self.max.min(max));
        let (period, offset) = (1i128 << self.known_bits, i128::from(self.low_bits));
        min += (offset - min) & (period - 1);
        max -= (max - offset) & (period - 1);
        match min.cmp(&max) {
            std::cmp::Ordering::Less => Range { min, max, ..self },
            std::cmp::Ordering::Equal => Range::exactly(min),
            std::cmp::Ordering::Greater => self,
        }
    }

    /// The same value, where `comparison(self, other)` holds.
    pub(super) fn assuming(self, comparison: Op, other: Range) -> Range {
        match (comparison, other.as_constant()) {
            (Op::Lt, _) => self.narrowed(self.min, other.max - 1),
            (Op::Le, _) => self.narrowed(self.min, other.max),
            (Op::Gt, _) => self.narrowed(other.min + 1, self.max),
            (Op::Ge, _) => self.narrowed(other.min, self.max),
            (Op::Eq, _) => self.narrowed(other.min, other.max),
            (Op::Ne, Some(not)) if not == self.min => self.narrowed(not + 1, self.max),
            (Op::Ne, Some(not)) if not == self.max => self.narrowed(self.min, not - 1),
            _ => self,
        }
    }

    /// The exact result `self`, cut to `scalar`. Wrapping loses the bounds, but not the low bits.
    pub(super) fn wrapped(self, scalar: Scalar) -> Range {
        let full = Range::full(scalar);
        if self.known_bits >= scalar.bits() {
            Range::exactly(scalar.integer(self.low_bits & scalar.mask()))
        } else if self.is_within(full.min, full.max) {
            self.narrowed(self.min, self.max)
        } else {
            full.with_low_bits(self.known_bits, self.low_bits).narrowed(full.min, full.max)
        }
    }

    /// The range of a lane-wise op on integers or bools, whose result is a `scalar`.
    pub(super) fn apply(op: Op, scalar: Scalar, operands: &[Range]) -> Range {
        let exact = match (op, operands) {
            (Op::Convert, &[a]) if scalar == Scalar::Bool => Some(a.compare(Op::Ne, Range::exactly(0))),
            (Op::Convert | Op::Bitcast, &[a]) => Some(a),
            (Op::Not, &[a]) if scalar == Scalar::Bool => Some(Range::exactly(1).add(a.neg())),
            (Op::Not, &[a]) => {
                Some(Range::exactly(Range::full(scalar).min + Range::full(scalar).max).add(a.neg()))
            }
            (Op::Neg, &[a]) => Some(a.neg()),
            (Op::Abs, &[a]) => Some(if a.min >= 0 { a } else { Range::between(0, a.magnitude()) }),
            (Op::Sign, _) => Some(Range::between(if scalar.is_signed() { -1 } else { 0 }, 1)),
            (Op::CountOnes | Op::CountLeadingZeros | Op::CountTrailingZeros, _) => {
                Some(Range::between(0, scalar.bits().into()))
            }
            (Op::FirstLeadingBit | Op::FirstTrailingBit, &[a]) if a.min > 0 || scalar.is_signed() => {
                Some(Range::between(if a.min > 0 { 0 } else { -1 }, i128::from(scalar.bits()) - 1))
            }
            (Op::ExtractBits, &[_, _, count]) if scalar.is_unsigned() => {
                Some(Range::between(0, low_mask(count.max.min(64) as u32).into()))
            }
            (Op::Clamp, &[x, low, high]) => Some(x.maximum(low).minimum(high)),
            (Op::Select, &[condition, a, b]) => {
                Some(condition.as_constant().map_or(a.union(b), |bit| if bit == 1 { a } else { b }))
            }
            (_, &[a, b]) => a.binary(op, b, scalar),
            _ => None,
        };
        exact.map_or(Range::full(scalar), |exact| exact.wrapped(scalar))
    }

    fn binary(self, op: Op, other: Range, scalar: Scalar) -> Option<Range> {
        let (a, b) = (self, other);
        let count = b.remainder(scalar.bits().into()).map(|count| count as u32);
        let known = a.known_bits.min(b.known_bits);
        Some(match op {
            Op::Add => a.add(b),
            Op::Sub => a.add(b.neg()),
            Op::Mul => a.mul(b),
            Op::Min => a.minimum(b),
            Op::Max => a.maximum(b),
            Op::Div => match b.as_constant() {
                Some(divisor) if a.min >= 0 && divisor > 0 && divisor.count_ones() == 1 => {
                    a.shift_right(divisor.trailing_zeros())
                }
                _ if b.min > 0 => {
                    Range::between((a.min / b.min).min(a.min / b.max), (a.max / b.min).max(a.max / b.max))
                }
                _ if b.min == 0 => Range::between(a.min.min(0), a.max.max(0)),
                _ => Range::between(-a.magnitude(), a.magnitude()),
            },
            Op::Rem | Op::Mod => a.remainder_by(b, op),
            Op::Shl => match count {
                Some(count) => a.mul(Range::exactly(1 << count)),
                None if b.is_below(scalar.bits().into()) => {
                    a.mul(Range::between(1 << b.min, 1 << b.max).with_low_bits(b.min as u32, 0))
                }
                None => Range::full(scalar).with_low_bits(a.trailing_zeros(), 0),
            },
            Op::Shr => count.map_or(Range::between(a.min.min(0), a.max.max(0)), |count| a.shift_right(count)),
            Op::And => {
                let max = [a, b].iter().filter(|range| range.min >= 0).map(|range| range.max).min();
                let known = known.max(a.trailing_zeros()).max(b.trailing_zeros());
                max.map_or(Range::full(scalar), |max| Range::between(0, max))
                    .with_low_bits(known, a.low_bits & b.low_bits)
            }
            Op::Or | Op::Xor => {
                let (least, bits) = match op {
                    Op::Or => (a.min.max(b.min), a.low_bits | b.low_bits),
                    _ => (0, a.low_bits ^ b.low_bits),
                };
                let all_ones = ((a.max | b.max) as u128).wrapping_add(1).checked_next_power_of_two();
                match all_ones.filter(|_| a.min >= 0 && b.min >= 0) {
                    Some(above) => Range::between(least, (above as i128 - 1).min(a.max + b.max)),
                    None => Range::full(scalar),
                }
                .with_low_bits(known, bits)
            }
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => a.compare(op, b),
            _ => return None,
        })
    }

    fn compare(self, comparison: Op, other: Range) -> Range {
        let (always, never) = match comparison {
            Op::Lt => (self.max < other.min, self.min >= other.max),
            Op::Le => (self.max <= other.min, self.min > other.max),
            Op::Gt => return other.compare(Op::Lt, self),
            Op::Ge => return other.compare(Op::Le, self),
            _ => {
                let known = low_mask(self.known_bits.min(other.known_bits));
                let equal = self.as_constant().is_some() && self == other;
                let apart = self.max < other.min
                    || other.max < self.min
                    || (self.low_bits ^ other.low_bits) & known != 0;
                if comparison == Op::Eq { (equal, apart) } else { (apart, equal) }
            }
        };
        if always || never { Range::exactly(always.into()) } else { Range::between(0, 1) }
    }

    fn magnitude(self) -> i128 {
        self.min.abs().max(self.max.abs())
    }

    fn neg(self) -> Range {
        Range::between(-self.max, -self.min).with_low_bits(self.known_bits, self.low_bits.wrapping_neg())
    }

    fn add(self, other: Range) -> Range {
        Range::between(self.min + other.min, self.max + other.max)
            .with_low_bits(self.known_bits.min(other.known_bits), self.low_bits.wrapping_add(other.low_bits))
    }

    fn mul(self, other: Range) -> Range {
        let corners =
            [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)]
                .map(|(left, right)| left.saturating_mul(right));
        let known = (self.known_bits + other.trailing_zeros()).min(other.known_bits + self.trailing_zeros());
        Range::between(
            corners.into_iter().fold(i128::MAX, i128::min),
            corners.into_iter().fold(i128::MIN, i128::max),
        )
        .with_low_bits(known, self.low_bits.wrapping_mul(other.low_bits))
    }

    fn minimum(self, other: Range) -> Range {
        Range { max: self.max.min(other.max), ..self.union(other) }
    }

    fn maximum(self, other: Range) -> Range {
        Range { min: self.min.max(other.min), ..self.union(other) }
    }

    fn shift_right(self, count: u32) -> Range {
        Range::between(self.min >> count, self.max >> count)
            .with_low_bits(self.known_bits.saturating_sub(count), self.low_bits >> count)
    }

    fn remainder_by(self, divisor: Range, op: Op) -> Range {
        let most = (divisor.magnitude() - 1).max(0);
        let bounds = match op {
            Op::Rem => Range::between(self.min.clamp(-most, 0), self.max.clamp(0, most)),
            _ if divisor.min >= 0 && self.min >= 0 => Range::between(0, self.max.min(most)),
            _ => Range::between(if divisor.min >= 0 { 0 } else { -most }, most),
        };
        // What is taken away is a multiple of the divisor, unless that is zero.
        let known = if divisor.contains(0) { 0 } else { self.known_bits.min(divisor.trailing_zeros()) };
        bounds.with_low_bits(known, self.low_bits)
    }
}
