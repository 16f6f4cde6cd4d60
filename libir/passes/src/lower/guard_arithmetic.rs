//! Keeps operands away from the edges at which a target's instruction differs from the IR's op.
//!
//! ```text
//! x / y    becomes   x / select(y == 0, 1, y)
//! x << n   becomes   x << (n & 31)
//! ```
//!
//! A guard is left out where a constant or a known range makes it needless.
//! Needs: integer `Mod` is expanded, if the target is to guard it.

use kiln_ir::{Body, Builder, Edge, Inst, InstId, Module, Op, Rewrite, Scalar, Type, Value};

use super::expand_ops::is_nan_by_bits;
use super::{scalar_of, unsigned};
use crate::analysis::{Range, Ranges};

/// What the target's instructions leave undefined, or define otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArithmeticGuards {
    /// Integer `Div` and `Rem` by zero, and of the least integer by -1.
    pub division: bool,
    /// `Rem` of negative integers. With this guard no signed `Rem` is left.
    pub signed_remainder: bool,
    /// Shifts by the width or more.
    pub shifts: bool,
    /// `ExtractBits` and `InsertBits` past the width.
    pub bit_fields: bool,
    /// `Convert` of a float beyond the integers that both types hold.
    pub float_range: bool,
    /// `Convert` of NaN to an integer.
    pub float_nan: bool,
}

impl ArithmeticGuards {
    pub const ALL: ArithmeticGuards = ArithmeticGuards {
        division: true,
        signed_remainder: true,
        shifts: true,
        bit_fields: true,
        float_range: true,
        float_nan: true,
    };
}

pub fn guard_arithmetic(module: &mut Module, guards: ArithmeticGuards) {
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        if body.any(Body::ROOT, &mut |inst| edge_of(module, body, inst).is_some()) {
            let ranges = Ranges::new(module, func, body);
            module.rewrite(func, |b, id| guard_op(b, id, guards, &ranges));
        }
    }
}

/// The edge that `inst` may reach, as far as its types and constants tell. Most functions have none, and so are
/// spared their ranges.
pub(super) fn edge_of(module: &Module, body: &Body, inst: &Inst) -> Option<Edge> {
    let edge = inst.op()?.row().edge?;
    let (scalar, _) = body[inst.result()?].ty.as_lanes().filter(|(scalar, _)| scalar.is_integer())?;
    let constant = || module.as_splat_bits(inst.args[1]);
    let is_reachable = match edge {
        Edge::Divisor => scalar.is_signed() || constant().is_none_or(|divisor| divisor == 0),
        Edge::ShiftCount => constant().is_none_or(|count| count >= scalar.bits().into()),
        Edge::FieldExtent => true,
        Edge::FloatRange => scalar_of(module.type_of(body, inst.args[0])).is_float(),
    };
    is_reachable.then_some(edge)
}

pub(super) fn guard_op(b: &mut Builder, id: InstId, guards: ArithmeticGuards, ranges: &Ranges) -> Rewrite {
    Guard { guards, ranges }.visit(b, id).map_or(Rewrite::Keep, Rewrite::Replace)
}

struct Guard<'r> {
    guards: ArithmeticGuards,
    ranges: &'r Ranges,
}

impl Guard<'_> {
    /// Changes the operands of an instruction in place, or gives what replaces it.
    fn visit(&self, b: &mut Builder, id: InstId) -> Option<Value> {
        let inst = &b.body[id];
        let edge = edge_of(b.module, &b.body, inst)?;
        let (op, ty) = (inst.op()?, b.body[inst.result()?].ty);
        let scalar = scalar_of(ty);
        let range = |operand| self.ranges.of_operand(b.module, &b.body, id, operand);
        match edge {
            Edge::Divisor => {
                let (x, y) = (inst.args[0], inst.args[1]);
                let ranges = [range(0), range(1)];
                let is_natural = ranges.iter().all(|range| range.is_non_negative());
                let y = if self.guards.division { Self::safe_divisor(b, [x, y], ranges) } else { y };
                b.body[id].args[1] = y;
                let avoids_remainder = op == Op::Rem && scalar.is_signed() && self.guards.signed_remainder;
                avoids_remainder.then(|| signed_remainder(b, x, y, is_natural))
            }
            Edge::ShiftCount => {
                let count = inst.args[1];
                if self.guards.shifts && !range(1).is_below(scalar.bits().into()) {
                    let mask = u64::from(scalar.bits() - 1);
                    b.body[id].args[1] = with_constant(b, Op::And, count, mask, |bits| bits & mask);
                }
                None
            }
            Edge::FieldExtent => {
                let first = inst.args.len() - 2;
                let (offset, count) = (inst.args[first], inst.args[first + 1]);
                if self.guards.bit_fields && range(first).max + range(first + 1).max > scalar.bits().into() {
                    let field = fit_field(b, offset, count, scalar.bits().into());
                    b.body[id].args[first..].copy_from_slice(&field);
                }
                None
            }
            Edge::FloatRange => {
                let x = inst.args[0];
                self.float_to_integer(b, x, ty)
            }
        }
    }

    /// Dividing by 1 gives what the IR wants at both edges.
    fn safe_divisor(b: &mut Builder, [x, y]: [Value; 2], [dividend, divisor]: [Range; 2]) -> Value {
        let ty = b.type_of(y);
        let scalar = scalar_of(ty);
        let least = 1 << (scalar.bits() - 1);
        let may_be_zero = divisor.contains(0);
        let may_overflow =
            scalar.is_signed() && divisor.contains(-1) && dividend.contains(scalar.integer(least));
        if !may_be_zero && !may_overflow {
            return y;
        }
        let one = b.bits(ty, 1);
        if b.module.is_zero(y) {
            return one;
        }
        if !scalar.is_signed() {
            return b.op(Op::Max, &[y, one]);
        }
        let equals = |b: &mut Builder, value, bits| {
            let constant = b.bits(ty, bits);
            b.op(Op::Eq, &[value, constant])
        };
        let mut is_edge = equals(b, y, 0);
        if may_overflow {
            let both = [equals(b, x, least), equals(b, y, u64::MAX)];
            let overflows = b.op(Op::And, &both);
            is_edge = b.op(Op::Or, &[is_edge, overflows]);
        }
        b.op(Op::Select, &[is_edge, one, y])
    }

    fn float_to_integer(&self, b: &mut Builder, x: Value, ty: Type) -> Option<Value> {
        if !self.guards.float_range && !self.guards.float_nan {
            return None;
        }
        let from = b.type_of(x);
        let mut safe = x;
        if self.guards.float_range {
            let (low, high) = common_integers(scalar_of(from), scalar_of(ty));
            let (low, high) = (b.number(from, low), b.number(from, high));
            safe = b.op(Op::Max, &[safe, low]);
            safe = b.op(Op::Min, &[safe, high]);
        }
        if !self.guards.float_nan {
            return Some(b.convert(safe, ty));
        }
        let (is_nan, zero) = (is_nan_by_bits(b, x), b.zero(from));
        let safe = b.op(Op::Select, &[is_nan, zero, safe]);
        let integer = b.convert(safe, ty);
        if !self.guards.float_range || !scalar_of(ty).is_signed() {
            return Some(integer);
        }
        // Mesa (26.2) takes a conversion there and back for a truncation, which makes -0 of -0.4. This parts the two.
        let zero = b.zero(ty);
        Some(b.op(Op::Select, &[is_nan, zero, integer]))
    }
}

fn signed_remainder(b: &mut Builder, x: Value, y: Value, is_natural: bool) -> Value {
    let ty = b.type_of(x);
    if is_natural {
        let operands = [x, y].map(|value| match b.module.as_splat_bits(value) {
            Some(bits) => b.bits(unsigned(ty), bits),
            None => b.bitcast(value, unsigned(ty)),
        });
        let remainder = b.op(Op::Rem, &operands);
        return b.bitcast(remainder, ty);
    }
    let quotient = b.op(Op::Div, &[x, y]);
    let whole = b.op(Op::Mul, &[quotient, y]);
    b.op(Op::Sub, &[x, whole])
}

/// The offset and count of the part of a bit field that lies within `width` bits.
pub(super) fn fit_field(b: &mut Builder, offset: Value, count: Value, width: u64) -> [Value; 2] {
    let offset = with_constant(b, Op::Min, offset, width, |bits| bits.min(width));
    let count = match b.module.as_bits(offset) {
        Some(offset) => with_constant(b, Op::Min, count, width - offset, |bits| bits.min(width - offset)),
        None => {
            let width = b.bits(Type::U32, width);
            let room = b.op(Op::Sub, &[width, offset]);
            b.op(Op::Min, &[count, room])
        }
    };
    [offset, count]
}

/// `op(value, constant)`, which `fold` works out for a constant value.
fn with_constant(b: &mut Builder, op: Op, value: Value, constant: u64, fold: impl Fn(u64) -> u64) -> Value {
    let ty = b.type_of(value);
    if let Some(bits) = b.module.as_splat_bits(value) {
        return b.bits(ty, fold(bits));
    }
    let constant = b.bits(ty, constant);
    b.op(op, &[value, constant])
}

/// The least and the greatest integer that both types hold.
fn common_integers(float: Scalar, integer: Scalar) -> (f64, f64) {
    let magnitude_bits = (integer.bits() - u32::from(integer.is_signed())) as i32;
    let limit = 2f64.powi(magnitude_bits);
    let below_limit = |precision: i32| limit - 2f64.powi((magnitude_bits - precision).max(0));
    let (low, high) = match float {
        Scalar::F16 => (-65504.0, 65504.0),
        Scalar::F32 => (-limit, below_limit(24)),
        _ => (-limit, below_limit(53)),
    };
    (if integer.is_signed() { low } else { 0.0 }, high)
}
