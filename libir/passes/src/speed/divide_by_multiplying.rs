//! Divides integers by multiplying: by a constant always, and by a value where one reciprocal serves several
//! divisions or the trips of a loop.
//!
//! ```text
//! x / 10    becomes    mulHigh(x, 0xCCCCCCCD) >> 3
//! x / d     becomes    q = mulHigh(x, m); q + (x - q * d >= d),    where m = 0xFFFFFFFF / d is computed once
//! ```
//!
//! Constants follow Granlund and Montgomery's "Division by invariant integers using multiplication".

use kiln_ir::{
    Body, Builder, FuncId, Inst, InstId, InstKind, Local, Locals, Module, Op, RegionId, Rewrite, Scalar,
    SideTable, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::analysis::{Ranges, is_index};

/// A reciprocal costs one division, and saves about half of each.
const FEWEST_DIVISIONS: u32 = 3;

/// Gives whether anything has changed.
pub(super) fn divide_by_multiplying(module: &mut Module, func: FuncId) -> bool {
    let Some(body) = &module.functions[func].body else { return false };
    if !body.any(Body::ROOT, &mut |inst| is_division(body, inst)) {
        return false;
    }
    let ranges = Ranges::new(module, func, body);
    let mut survey = Survey::default();
    survey.region(body, Body::ROOT, 0);
    let reciprocals = module.edit(func, |b| add_reciprocals(b, &survey)).unwrap_or_default();
    let mut has_changed = false;
    module.rewrite(func, |b, id| {
        let Some(&divisor) = survey.divisors.get(&id) else { return Rewrite::Keep };
        let is_natural =
            [0, 1].map(|operand| ranges.of_operand(b.module, &b.body, id, operand).is_non_negative());
        let result = divide(b, id, is_natural, reciprocals.get(&divisor));
        has_changed |= result.is_some();
        result.map_or(Rewrite::Keep, Rewrite::Replace)
    });
    has_changed
}

/// Computes each reciprocal where its divisor is.
fn add_reciprocals(b: &mut Builder, survey: &Survey) -> FxHashMap<Value, Reciprocal> {
    let (mut regions, mut reciprocals) = (Vec::new(), FxHashMap::default());
    b.body.walk_regions(Body::ROOT, &mut |region, _| regions.push(region));
    let mut add = |b: &mut Builder, locals: Locals| {
        for divisor in locals.into_iter().filter(|&local| survey.divisions[local] >= FEWEST_DIVISIONS) {
            reciprocals.insert(divisor.into(), Reciprocal::new(b, divisor));
        }
    };
    for region in regions {
        b.refill(region, |b, insts, exit| {
            add(b, b.body[region].params.clone());
            for id in insts {
                b.append(id);
                b.stand_in_for(id);
                add(b, b.body[id].results.clone());
            }
            exit
        });
    }
    reciprocals
}

fn is_division(body: &Body, inst: &Inst) -> bool {
    matches!(inst.op(), Some(Op::Div | Op::Rem))
        && body[inst.results[0]].ty.scalar().is_some_and(Scalar::is_integer)
}

/// How often each local is a divisor.
#[derive(Default)]
struct Survey {
    loop_depths: SideTable<Local, u32>,
    /// A division in a loop that its divisor is outside of counts as enough.
    divisions: SideTable<Local, u32>,
    latest_dividend: SideTable<Local, Option<Value>>,
    /// Of each division.
    divisors: FxHashMap<InstId, Value>,
}

impl Survey {
    fn region(&mut self, body: &Body, region: RegionId, depth: u32) {
        for &param in &body[region].params {
            self.loop_depths[param] = depth;
        }
        for &id in &body[region].insts {
            let inst = &body[id];
            for &result in &inst.results {
                self.loop_depths[result] = depth;
            }
            for inner in inst.regions() {
                self.region(body, inner, depth + u32::from(matches!(inst.kind, InstKind::Loop { .. })));
            }
            if !is_division(body, inst) {
                continue;
            }
            self.divisors.insert(id, inst.args[1]);
            let [dividend, Value::Local(divisor)] = inst.args[..] else { continue };
            // A quotient and its remainder are one division.
            if is_index(body[divisor].ty) && self.latest_dividend[divisor].replace(dividend) != Some(dividend)
            {
                self.divisions[divisor] +=
                    if depth > self.loop_depths[divisor] { FEWEST_DIVISIONS } else { 1 };
            }
        }
    }
}

/// Of a 32-bit divisor.
#[derive(Clone, Copy)]
struct Reciprocal {
    /// Without its sign, and 1 for 0, which gives the same quotient and remainder.
    magnitude: Value,
    /// `0xFFFFFFFF / magnitude`, which makes a quotient that is right or one too small.
    scaled: Value,
}

impl Reciprocal {
    fn new(b: &mut Builder, divisor: Local) -> Reciprocal {
        let magnitude = magnitude_of(b, divisor.into());
        let magnitude = b.with_number(Op::Max, magnitude, 1.0);
        let all_ones = b.u32(u32::MAX);
        Reciprocal { magnitude, scaled: b.op(Op::Div, &[all_ones, magnitude]) }
    }

    /// Of a `u32`.
    fn divide(self, b: &mut Builder, op: Op, dividend: Value) -> Value {
        let estimate = b.op(Op::MulHigh, &[dividend, self.scaled]);
        let whole = b.op(Op::Mul, &[estimate, self.magnitude]);
        let rest = b.op(Op::Sub, &[dividend, whole]);
        if op == Op::Rem {
            // The difference wraps to a larger number unless it is the remainder.
            let less = b.op(Op::Sub, &[rest, self.magnitude]);
            return b.op(Op::Min, &[rest, less]);
        }
        let is_short = b.op(Op::Ge, &[rest, self.magnitude]);
        let more = b.with_number(Op::Add, estimate, 1.0);
        b.op(Op::Select, &[is_short, more, estimate])
    }
}

fn magnitude_of(b: &mut Builder, value: Value) -> Value {
    if b.type_of(value) == Type::U32 {
        return value;
    }
    // Not every target has `Abs`.
    let negated = b.op(Op::Neg, &[value]);
    let natural = b.op(Op::Max, &[value, negated]);
    b.bitcast(natural, Type::U32)
}

/// `is_natural` says of each operand whether it is never negative.
fn divide(
    b: &mut Builder,
    id: InstId,
    is_natural: [bool; 2],
    reciprocal: Option<&Reciprocal>,
) -> Option<Value> {
    let (op, dividend, divisor) = (b.body[id].op()?, b.body[id].args[0], b.body[id].args[1]);
    let ty = b.type_of(dividend);
    let scalar = ty.scalar()?;
    let unsigned = ty.with_scalar(scalar.unsigned());
    if let Some(number) =
        b.module.as_splat_bits(divisor).filter(|&bits| bits != 0).map(|bits| scalar.integer(bits))
    {
        let magnitude = number.unsigned_abs() as u64;
        let mut quotient = if is_natural[0] {
            let natural = b.bitcast(dividend, unsigned);
            let quotient = by_constant(b, natural, magnitude);
            b.bitcast(quotient, ty)
        } else {
            signed_by_constant(b, dividend, magnitude)
        };
        if number < 0 {
            quotient = b.op(Op::Neg, &[quotient]);
        }
        if op == Op::Div {
            return Some(quotient);
        }
        let whole = b.op(Op::Mul, &[quotient, divisor]);
        return Some(b.op(Op::Sub, &[dividend, whole]));
    }
    if let Some(reciprocal) = reciprocal {
        let natural = if is_natural[0] { b.bitcast(dividend, unsigned) } else { magnitude_of(b, dividend) };
        let result = reciprocal.divide(b, op, natural);
        let result = b.bitcast(result, ty);
        if is_natural == [true; 2] {
            return Some(result);
        }
        let sign = if op == Op::Div { b.op(Op::Xor, &[dividend, divisor]) } else { dividend };
        let (is_negative, negated) = (b.with_number(Op::Lt, sign, 0.0), b.op(Op::Neg, &[result]));
        return Some(b.op(Op::Select, &[is_negative, negated, result]));
    }
    // The unsigned division is the cheaper.
    (scalar.is_signed() && is_natural == [true; 2]).then(|| {
        let operands = [dividend, divisor].map(|operand| b.bitcast(operand, unsigned));
        let result = b.op(op, &operands);
        b.bitcast(result, ty)
    })
}

fn shift_right(b: &mut Builder, value: Value, count: u32) -> Value {
    let count = b.bits(b.type_of(value).with_scalar(Scalar::U32), count.into());
    b.op(Op::Shr, &[value, count])
}

fn with_bits(b: &mut Builder, op: Op, value: Value, bits: u64) -> Value {
    let constant = b.bits(b.type_of(value), bits);
    b.op(op, &[value, constant])
}

/// How to divide an unsigned integer by a constant that is no power of two: take the upper half of its product
/// with `factor`, and shift that right.
pub struct Magic {
    pub factor: u64,
    /// The factor needs one more bit than there is. For it, half of what the dividend has over the product is added
    /// before the shift.
    pub is_short: bool,
    pub shift: u32,
}

impl Magic {
    pub fn new(divisor: u64, bits: u32) -> Magic {
        let shift = divisor.ilog2();
        let (divisor, scale) = (u128::from(divisor), 1u128 << (bits + shift));
        let reciprocal = scale.div_ceil(divisor);
        let is_short = reciprocal * divisor - scale > 1 << shift;
        let factor = if is_short { (((2 << shift) - divisor) << bits) / divisor + 1 } else { reciprocal };
        Magic { factor: factor as u64, is_short, shift }
    }
}

fn by_constant(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    if divisor.is_power_of_two() {
        return shift_right(b, dividend, divisor.ilog2());
    }
    let magic = Magic::new(divisor, b.type_of(dividend).scalar().map_or(32, Scalar::bits));
    let mut scaled = with_bits(b, Op::MulHigh, dividend, magic.factor);
    if magic.is_short {
        let rest = b.op(Op::Sub, &[dividend, scaled]);
        let half = shift_right(b, rest, 1);
        scaled = b.op(Op::Add, &[half, scaled]);
    }
    shift_right(b, scaled, magic.shift)
}

/// Rounds towards zero.
fn signed_by_constant(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    if divisor == 1 {
        return dividend;
    }
    let (bits, shift) = (b.type_of(dividend).scalar().map_or(32, Scalar::bits), divisor.ilog2());
    let sign = shift_right(b, dividend, bits - 1);
    if divisor.is_power_of_two() {
        let bias = with_bits(b, Op::And, sign, divisor - 1);
        let biased = b.op(Op::Add, &[dividend, bias]);
        return shift_right(b, biased, shift);
    }
    // The reciprocal has its top bit set, so it counts as negative; adding the dividend makes up for that.
    let reciprocal = (1u128 << (bits + shift)).div_ceil(divisor.into());
    let product = with_bits(b, Op::MulHigh, dividend, reciprocal as u64);
    let scaled = b.op(Op::Add, &[product, dividend]);
    let floor = shift_right(b, scaled, shift);
    b.op(Op::Sub, &[floor, sign])
}
