//! Builds from plain arithmetic what HLSL lacks on `double`: rounding to a whole number and the square root, which
//! it would do in `float`, and a cast to or from bits, which naga cannot write.
//!
//! ```text
//! floor(x)     becomes     floor_f64(x)
//! ```
//!
//! All are exact but the square root, which may be off in its last place. A NaN loses its payload.

use kiln_ir::{Builder, Module, Op, Rewrite, Scalar, Type, Value};
use kiln_text::lower::helpers::Helpers;

const FRACTION_BITS: i32 = 52;
const BIAS: u32 = 1023;
/// The exponent field of infinity and NaN.
const SPECIAL: u32 = 2047;
/// Powers of two whose sums reach every exponent.
const STEPS: [i32; 10] = [512, 256, 128, 64, 32, 16, 8, 4, 2, 1];
const F32_INFINITY: u32 = 0x7f80_0000;
const F32_NAN: u32 = 0x7fc0_0000;

type Expansion = fn(&mut Builder, Value) -> Value;

/// Needs: a `Bitcast` keeps its number of lanes.
pub fn lower_doubles(module: &mut Module) {
    let mut helpers = Helpers::default();
    module.rewrite_ops(|b, op, args, result| {
        let (&[x], Some(ty)) = (args, result) else { return Rewrite::Keep };
        let (from, to) = (b.type_of(x).scalar(), ty.scalar());
        let (name, input, output, expand): (_, _, _, Expansion) = match (op, from, to) {
            (Op::Trunc, Some(Scalar::F64), _) => ("trunc_f64", Type::F64, Type::F64, trunc),
            (Op::Floor, Some(Scalar::F64), _) => ("floor_f64", Type::F64, Type::F64, floor),
            (Op::Ceil, Some(Scalar::F64), _) => ("ceil_f64", Type::F64, Type::F64, ceil),
            (Op::Sqrt, Some(Scalar::F64), _) => ("sqrt_f64", Type::F64, Type::F64, sqrt),
            (Op::Bitcast, Some(Scalar::F64), _) if from != to => {
                ("f64_to_bits", Type::F64, Type::U64, to_bits)
            }
            (Op::Bitcast, _, Some(Scalar::F64)) if from != to => {
                ("bits_to_f64", Type::U64, Type::F64, from_bits)
            }
            _ => return Rewrite::Keep,
        };
        let mut lanes = if ty.is_vector() { b.parts(x) } else { vec![x] };
        for lane in &mut lanes {
            let operand = b.bitcast(*lane, input);
            let value =
                helpers.call(b, name.into(), &[("x", operand)], output, |_, b, params| expand(b, params[0]));
            *lane = b.bitcast(value, to.expect("a scalar or vector").ty());
        }
        Rewrite::Replace(if ty.is_vector() { b.construct(ty, &lanes) } else { lanes[0] })
    });
}

fn trunc(b: &mut Builder, x: Value) -> Value {
    let size = b.op(Op::Abs, &[x]);
    let integer = b.convert(size, Type::U64);
    let whole = b.convert(integer, Type::F64);
    let is_negative = b.with_number(Op::Lt, x, 0.0);
    let signed = negate_if(b, is_negative, whole);
    // From 2^52 on every number is whole, and a zero keeps its sign.
    let tests = [b.with_number(Op::Lt, size, power(FRACTION_BITS)), b.with_number(Op::Gt, size, 0.0)];
    let may_have_fraction = b.op(Op::And, &tests);
    b.op(Op::Select, &[may_have_fraction, signed, x])
}

fn floor(b: &mut Builder, x: Value) -> Value {
    let whole = trunc(b, x);
    let is_above = b.op(Op::Gt, &[whole, x]);
    apply_if(b, is_above, Op::Sub, whole, 1.0)
}

fn ceil(b: &mut Builder, x: Value) -> Value {
    let whole = trunc(b, x);
    let is_below = b.op(Op::Lt, &[whole, x]);
    apply_if(b, is_below, Op::Add, whole, 1.0)
}

/// Scales `x` into the range of `f32`, and refines that type's root by Newton's method.
fn sqrt(b: &mut Builder, x: Value) -> Value {
    let (mut scaled, mut factor) = (x, b.number(Type::F64, 1.0));
    for &step in &STEPS[..4] {
        for (test, step) in [(Op::Gt, step), (Op::Lt, -step)] {
            let is_far = b.with_number(test, scaled, power(step));
            scaled = apply_if(b, is_far, Op::Mul, scaled, power(-step));
            factor = apply_if(b, is_far, Op::Mul, factor, power(step / 2));
        }
    }
    let narrow = b.convert(scaled, Type::F32);
    let narrow_root = b.op(Op::Sqrt, &[narrow]);
    let seed = b.convert(narrow_root, Type::F64);
    let mut root = seed;
    for _ in 0..2 {
        let quotient = b.op(Op::Div, &[scaled, root]);
        let sum = b.op(Op::Add, &[root, quotient]);
        root = b.with_number(Op::Mul, sum, 0.5);
    }
    let root = b.op(Op::Mul, &[root, factor]);
    // The seed is already the answer for zero, infinity, NaN and negative numbers.
    let tests = [b.with_number(Op::Gt, seed, 0.0), b.with_number(Op::Lt, seed, power(64))];
    let is_ordinary = b.op(Op::And, &tests);
    b.op(Op::Select, &[is_ordinary, root, seed])
}

/// Finds the exponent by a binary search, which leaves the significand.
fn to_bits(b: &mut Builder, x: Value) -> Value {
    let mut significand = b.op(Op::Abs, &[x]);
    let mut exponent = b.u32(BIAS);
    for step in STEPS {
        let is_large = b.with_number(Op::Ge, significand, power(step));
        significand = apply_if(b, is_large, Op::Mul, significand, power(-step));
        exponent = apply_if(b, is_large, Op::Add, exponent, step.into());
    }
    for step in STEPS {
        // A subnormal stops at the least exponent, and stays below 1.
        let tests = [
            b.with_number(Op::Lt, significand, power(1 - step)),
            b.with_number(Op::Gt, exponent, step.into()),
        ];
        let is_small = b.op(Op::And, &tests);
        significand = apply_if(b, is_small, Op::Mul, significand, power(step));
        exponent = apply_if(b, is_small, Op::Sub, exponent, step.into());
    }
    // The leading 1 of a normal number carries into the exponent.
    let exponent = b.with_number(Op::Sub, exponent, 1.0);
    let integer = b.with_number(Op::Mul, significand, power(FRACTION_BITS));
    let fields = [field(b, exponent, FRACTION_BITS), b.convert(integer, Type::U64)];
    let finite = b.op(Op::Add, &fields);

    // Narrowing keeps the sign, and keeps a NaN one.
    let narrow = b.convert(x, Type::F32);
    let narrow = b.bitcast(narrow, Type::U32);
    let magnitude = b.with_number(Op::And, narrow, i32::MAX.into());
    let is_nan = b.with_number(Op::Gt, magnitude, F32_INFINITY.into());
    let is_infinite = b.with_number(Op::Gt, significand, 2.0);
    let [nan, infinity] = [f64::NAN, f64::INFINITY].map(|special| b.bits(Type::U64, special.to_bits()));
    let unsigned = b.op(Op::Select, &[is_infinite, infinity, finite]);
    let unsigned = b.op(Op::Select, &[is_nan, nan, unsigned]);
    let sign = b.with_number(Op::Shr, narrow, 31.0);
    let sign = field(b, sign, 63);
    b.op(Op::Or, &[sign, unsigned])
}

fn from_bits(b: &mut Builder, bits: Value) -> Value {
    let operands = [bits, b.u32(FRACTION_BITS as u32)];
    let top = b.op(Op::Shr, &operands);
    let top = b.convert(top, Type::U32);
    let exponent = b.with_number(Op::And, top, SPECIAL.into());
    let fraction = b.with_number(Op::And, bits, power(FRACTION_BITS) - 1.0);
    let leading = b.with_number(Op::Min, exponent, 1.0);
    let fields = [field(b, leading, FRACTION_BITS), fraction];
    let integer = b.op(Op::Or, &fields);
    let integer = b.convert(integer, Type::F64);
    let mut value = b.with_number(Op::Mul, integer, power(-FRACTION_BITS));

    let mut rest = b.with_number(Op::Max, exponent, 1.0);
    for step in STEPS {
        for (test, op, step) in [(Op::Ge, Op::Sub, step), (Op::Le, Op::Add, -step)] {
            let is_far = b.with_number(test, rest, f64::from(BIAS) + f64::from(step));
            value = apply_if(b, is_far, Op::Mul, value, power(step));
            rest = apply_if(b, is_far, op, rest, step.abs().into());
        }
    }
    let operands = [b.with_number(Op::Eq, fraction, 0.0), b.u32(F32_INFINITY), b.u32(F32_NAN)];
    let special = b.op(Op::Select, &operands);
    let special = b.bitcast(special, Type::F32);
    let operands = [b.with_number(Op::Eq, exponent, SPECIAL.into()), b.convert(special, Type::F64), value];
    let unsigned = b.op(Op::Select, &operands);
    let is_negative = b.with_number(Op::Gt, top, SPECIAL.into());
    negate_if(b, is_negative, unsigned)
}

fn power(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

/// `op(x, number)` if `condition` holds, and otherwise `x`.
fn apply_if(b: &mut Builder, condition: Value, op: Op, x: Value, number: f64) -> Value {
    let changed = b.with_number(op, x, number);
    b.op(Op::Select, &[condition, changed, x])
}

fn negate_if(b: &mut Builder, condition: Value, x: Value) -> Value {
    let negation = b.op(Op::Neg, &[x]);
    b.op(Op::Select, &[condition, negation, x])
}

/// A `u32` as the bits of a `u64` from `first` on.
fn field(b: &mut Builder, value: Value, first: i32) -> Value {
    let operands = [b.convert(value, Type::U64), b.u32(first as u32)];
    b.op(Op::Shl, &operands)
}
