//! Identities on scalars and vectors. Each keeps the exact result, and each leads to simpler code.
//!
//! None removes an op for what the IR promises at an edge, such as the mask of a shift count, so the
//! guards that a back end has added survive.

use kiln_ir::{Builder, Op, Scalar, Type, Value};

use super::Simplifier;
use crate::analysis::negated;

/// How deep a term is searched for factors of two.
const MOST_FACTORS: u32 = 3;

impl Simplifier<'_> {
    pub(super) fn algebra(&mut self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match *args {
            [x] => self.unary(b, op, ty, x),
            [x, y] => match b.type_of(x).as_lanes()?.0 {
                scalar if scalar.is_float() => self.on_floats(b, op, scalar, x, y),
                _ => self.on_integers(b, op, ty, x, y),
            },
            [condition, x, y] if op == Op::Select => self.on_select(b, ty, condition, x, y),
            _ => None,
        }
    }

    fn unary(&mut self, b: &mut Builder, op: Op, ty: Type, x: Value) -> Option<Value> {
        use Op::*;
        let from = b.type_of(x);
        let is_integer = |ty: Type| ty.scalar().is_some_and(Scalar::is_integer);
        let bits = |ty: Type| ty.scalar().map_or(0, Scalar::bits);
        if matches!(op, Convert | Bitcast) && from == ty || op == Abs && ty.scalar()?.is_unsigned() {
            return Some(x);
        }
        Some(match (op, b.body.def_op(x)?) {
            (Neg, (Neg, &[inner])) | (Not, (Not, &[inner])) | (Transpose, (Transpose, &[inner])) => inner,
            (Abs, (Abs, _)) | (Saturate, (Saturate, _)) => x,
            (Floor | Ceil | Trunc | Round, (Floor | Ceil | Trunc | Round, _)) => x,
            (Bitcast, (Bitcast, &[inner])) => self.emit(b, Bitcast, ty, &[inner]),
            // The middle type loses no bit that the last one keeps.
            (Convert | Bitcast, (Convert | Bitcast, &[inner]))
                if b.type_of(inner) == ty
                    && is_integer(ty)
                    && is_integer(from)
                    && from.lanes() == ty.lanes()
                    && bits(from) >= bits(ty) =>
            {
                inner
            }
            (Not, (comparison, &[left, right]))
                if matches!(comparison, Eq | Ne) || is_integer(b.type_of(left)) =>
            {
                self.emit(b, negated(comparison)?, ty, &[left, right])
            }
            (All | Any, (Splat, &[each])) => each,
            _ => return None,
        })
    }

    fn on_floats(&mut self, b: &mut Builder, op: Op, scalar: Scalar, x: Value, y: Value) -> Option<Value> {
        let (x, y) = if op.is_commutative() && x.as_const().is_some() { (y, x) } else { (x, y) };
        let ty = b.type_of(x);
        if matches!(op, Op::Min | Op::Max) && x == y {
            return Some(x);
        }
        let number = scalar.decode(b.module.as_splat_bits(y).filter(|_| b.type_of(y) == ty)?);
        Some(match op {
            // Adding +0 would turn -0 into +0.
            Op::Add | Op::Sub if number == 0.0 && number.is_sign_negative() == (op == Op::Add) => x,
            Op::Mul | Op::Div if number == 1.0 => x,
            Op::Pow if number == 2.0 => self.emit(b, Op::Mul, ty, &[x, x]),
            Op::Div if has_exact_reciprocal(number) => {
                let reciprocal = b.number(ty, number.recip());
                self.emit(b, Op::Mul, ty, &[x, reciprocal])
            }
            _ => return None,
        })
    }

    /// On bools too.
    fn on_integers(&mut self, b: &mut Builder, op: Op, ty: Type, x: Value, y: Value) -> Option<Value> {
        use Op::*;
        if let Some(bits) = b.module.as_splat_bits(y) {
            return self.with_constant(b, op, ty, x, bits);
        }
        Some(match (op, b.body.def_op(x)) {
            (And | Or | Min | Max, _) if x == y => x,
            (Sub | Xor | Ne | Lt | Gt, _) if x == y => b.bits(ty, 0),
            (Eq | Le | Ge, _) if x == y => b.bits(ty, 1),
            (Shl | Shr | Div | Rem | Mod, _) if b.module.is_zero(x) => x,
            (Sub, _)
                if let Some((And, &[whole, mask])) = b.body.def_op(y)
                    && whole == x
                    && mask.as_const().is_some() =>
            {
                let rest = self.emit(b, Not, ty, &[mask]);
                self.emit(b, And, ty, &[x, rest])
            }
            (Sub, Some((Add, &[left, right]))) if left == y => right,
            (Sub, Some((Add, &[left, right]))) | (Add, Some((Sub, &[left, right]))) if right == y => left,
            _ => return None,
        })
    }

    fn with_constant(&mut self, b: &mut Builder, op: Op, ty: Type, x: Value, bits: u64) -> Option<Value> {
        use Op::*;
        let scalar = b.type_of(x).scalar()?;
        let (ones, is_bool) = (scalar.mask(), scalar == Scalar::Bool);
        let is_power_of_two = bits.is_power_of_two() && scalar.integer(bits) > 0;
        let inner = b.body.def_op(x).and_then(|(op, args)| match *args {
            [operand, constant] => Some((op, operand, b.module.as_splat_bits(constant)?)),
            _ => None,
        });
        let (op, x, bits) = match (op, bits, inner) {
            (Add | Sub | Or | Xor | Shl | Shr, 0, _) | (Mul | Div, 1, _) => return Some(x),
            (Mul | MulHigh | And, 0, _) | (Rem | Mod, 1, _) => return Some(b.bits(ty, 0)),
            (And, ..) if bits == ones => return Some(x),
            (Or, ..) if bits == ones => return Some(b.bits(ty, ones)),
            (Eq | Ne, ..) if is_bool && (bits == 1) == (op == Eq) => return Some(x),
            (Eq | Ne | Xor, ..) if is_bool => return Some(self.emit(b, Not, ty, &[x])),
            (Div, ..) if is_power_of_two && scalar.is_unsigned() => (Shr, x, bits.trailing_zeros().into()),
            (Mod | Rem, ..) if is_power_of_two && (op == Mod || scalar.is_unsigned()) => (And, x, bits - 1),
            (Add | Sub, _, Some((first @ (Add | Sub), operand, earlier))) => {
                let signed = |op, bits: u64| if op == Add { bits } else { bits.wrapping_neg() };
                let sum = signed(op, bits).wrapping_add(signed(first, earlier)) & ones;
                if sum > ones / 2 { (Sub, operand, sum.wrapping_neg()) } else { (Add, operand, sum) }
            }
            (Mul, _, Some((Mul, operand, earlier))) => (Mul, operand, bits.wrapping_mul(earlier)),
            (And, ..) if let Some(rest) = without_high_addend(b, x, bits) => (And, rest, bits),
            (And, _, Some((And, operand, earlier))) => (And, operand, bits & earlier),
            (Or, _, Some((Or, operand, earlier))) => (Or, operand, bits | earlier),
            (Xor, _, Some((Xor, operand, earlier))) => (Xor, operand, bits ^ earlier),
            (Shl | Shr, _, Some((first, operand, earlier)))
                if first == op && bits + earlier < scalar.bits().into() =>
            {
                (op, operand, bits + earlier)
            }
            (Eq | Ne, 0, _) => {
                let (Convert, &[flag]) = b.body.def_op(x)? else { return None };
                let flag = Some(flag).filter(|&flag| b.type_of(flag) == ty)?;
                return Some(if op == Ne { flag } else { self.emit(b, Not, ty, &[flag]) });
            }
            _ => return None,
        };
        let constant = b.bits(if matches!(op, Shl | Shr) { ty.with_scalar(Scalar::U32) } else { ty }, bits);
        Some(self.emit(b, op, ty, &[x, constant]))
    }

    fn on_select(
        &mut self,
        b: &mut Builder,
        ty: Type,
        condition: Value,
        x: Value,
        y: Value,
    ) -> Option<Value> {
        if let Some(holds) = self.truth(b, condition).or((x == y).then_some(true)) {
            return Some(if holds { x } else { y });
        }
        if let Some((Op::Not, &[inner])) = b.body.def_op(condition) {
            return Some(self.emit(b, Op::Select, ty, &[inner, y, x]));
        }
        if b.type_of(condition) != ty {
            return None;
        }
        let (op, inverts, other) = match [x, y].map(|value| b.module.as_splat_bits(value)) {
            [_, Some(0)] => (Op::And, false, x),
            [Some(1), _] => (Op::Or, false, y),
            [Some(0), _] => (Op::And, true, y),
            [_, Some(1)] => (Op::Or, true, x),
            _ if y == condition => (Op::And, false, x),
            _ if x == condition => (Op::Or, false, y),
            // GLSL's `a || b` is `if !a { b } else { a }`.
            _ if are_opposites(b, y, condition) => return Some(self.emit(b, Op::Or, ty, &[y, x])),
            _ if are_opposites(b, x, condition) => return Some(self.emit(b, Op::And, ty, &[x, y])),
            _ => return None,
        };
        let condition = if inverts { self.emit(b, Op::Not, ty, &[condition]) } else { condition };
        Some(self.emit(b, op, ty, &[condition, other]))
    }
}

/// The sum `x` without a term that has no bit as low as those of `mask`: `(i * 256 + t) & 31` is `t & 31`.
fn without_high_addend(b: &Builder, x: Value, mask: u64) -> Option<Value> {
    let (Op::Add, &[left, right]) = b.body.def_op(x)? else { return None };
    let is_high = |term| zeros_below(b, term, MOST_FACTORS) > mask.ilog2();
    if is_high(right) { Some(left) } else { is_high(left).then_some(right) }
}

/// How many of the lowest bits of `x` are sure to be zero.
fn zeros_below(b: &Builder, x: Value, depth: u32) -> u32 {
    let of = |operand| depth.checked_sub(1).map_or(0, |depth| zeros_below(b, operand, depth));
    match (b.module.as_splat_bits(x), b.body.def_op(x)) {
        (Some(bits), _) => bits.trailing_zeros(),
        (_, Some((Op::Mul, &[left, right]))) => of(left) + of(right),
        (_, Some((Op::Add | Op::Sub, &[left, right]))) => of(left).min(of(right)),
        (_, Some((Op::Shl, &[shifted, count]))) => {
            let width = b.type_of(x).scalar().map_or(1, Scalar::bits);
            of(shifted) + b.module.as_splat_bits(count).map_or(0, |count| count as u32 % width)
        }
        _ => 0,
    }
}

/// Whether two comparisons of integers always disagree.
fn are_opposites(b: &Builder, first: Value, second: Value) -> bool {
    let (Some((op, operands)), Some((other, same))) = (b.body.def_op(first), b.body.def_op(second)) else {
        return false;
    };
    negated(op) == Some(other)
        && operands == same
        && b.type_of(operands[0]).scalar().is_some_and(Scalar::is_integer)
}

/// A power of two whose reciprocal is a normal number of every float type.
fn has_exact_reciprocal(number: f64) -> bool {
    const FRACTION: u64 = (1 << 52) - 1;
    number.to_bits() & FRACTION == 0 && (1.0 / 16384.0..=16384.0).contains(&number.abs())
}
