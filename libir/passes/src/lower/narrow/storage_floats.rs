//! Converts between `f32` and a storage float with integer arithmetic, so that every target rounds alike.

use kiln_ir::{Builder, FloatFormat, Op, Scalar, Value};

use crate::lower::scalar_of;

const SINGLE: FloatFormat = Scalar::F32.float_format().expect("a float");
const INFINITY: u64 = SINGLE.greatest() + 1;

/// The `f32` lanes that equal those of `x`.
pub fn decode(b: &mut Builder, x: Value) -> Value {
    let (ty, scalar) = (b.type_of(x), scalar_of(b.type_of(x)));
    let (format, words, floats) =
        (format_of(scalar), ty.with_scalar(Scalar::U32), ty.with_scalar(Scalar::F32));
    let dropped = u64::from(SINGLE.fraction_bits - format.fraction_bits);
    let bits = b.bitcast(x, ty.with_scalar(scalar.unsigned()));
    let bits = b.convert(bits, words);
    if format.bias() == SINGLE.bias() {
        let raised = with(b, Op::Shl, bits, dropped);
        return b.bitcast(raised, floats);
    }
    let magnitude = with(b, Op::And, bits, format.sign() - 1);
    let raised = with(b, Op::Shl, magnitude, dropped);
    let normal = with(b, Op::Add, raised, exponent_gap(format));

    let steps = b.convert(magnitude, floats);
    let subnormal = b.with_number(Op::Mul, steps, scalar.decode(1));
    let subnormal = b.bitcast(subnormal, words);
    let is_subnormal = with(b, Op::Lt, magnitude, 1 << format.fraction_bits);
    let number = b.op(Op::Select, &[is_subnormal, subnormal, normal]);

    // What is left of the fraction tells NaN from infinity.
    let (special, is_special) =
        (with(b, Op::Or, raised, INFINITY), with(b, Op::Gt, magnitude, format.greatest()));
    let unsigned = b.op(Op::Select, &[is_special, special, number]);
    let sign = with(b, Op::And, bits, format.sign());
    let sign = with(b, Op::Shl, sign, (32 - scalar.bits()).into());
    let signed = b.op(Op::Or, &[unsigned, sign]);
    b.bitcast(signed, floats)
}

/// The lanes of `scalar` that are nearest to the `f32` lanes of `x`.
pub fn encode(b: &mut Builder, x: Value, scalar: Scalar) -> Value {
    let (ty, format) = (b.type_of(x), format_of(scalar));
    let words = ty.with_scalar(Scalar::U32);
    let dropped = u64::from(SINGLE.fraction_bits - format.fraction_bits);
    let bits = b.bitcast(x, words);
    let magnitude = with(b, Op::And, bits, SINGLE.sign() - 1);

    // Just under half a step, and the lowest bit that stays, round to the nearest with ties to even.
    let kept = with(b, Op::Shr, magnitude, dropped);
    let is_odd = with(b, Op::And, kept, 1);
    let biased =
        with(b, Op::Add, magnitude, ((1u64 << (dropped - 1)) - 1).wrapping_sub(exponent_gap(format)));
    let biased = b.op(Op::Add, &[biased, is_odd]);
    let mut rounded = with(b, Op::Shr, biased, dropped);
    if format.bias() != SINGLE.bias() {
        let least_normal = exponent_gap(format) + (1 << SINGLE.fraction_bits);
        let small = with(b, Op::Min, magnitude, least_normal);
        let small = b.bitcast(small, ty);
        let steps = b.with_number(Op::Mul, small, scalar.decode(1).recip());
        let steps = b.op(Op::Round, &[steps]);
        let operands = [
            with(b, Op::Lt, magnitude, least_normal),
            b.convert(steps, words),
            with(b, Op::Min, rounded, format.greatest() + 1),
        ];
        rounded = b.op(Op::Select, &operands);
    }

    let sign = with(b, Op::Shr, bits, (32 - scalar.bits()).into());
    let sign = with(b, Op::And, sign, format.sign());
    let is_nan = match format.has_infinity {
        true => with(b, Op::Gt, magnitude, INFINITY),
        false => with(b, Op::Gt, rounded, format.greatest()),
    };
    let operands = [is_nan, b.bits(words, format.nan()), b.op(Op::Or, &[rounded, sign])];
    let encoded = b.op(Op::Select, &operands);
    let encoded = b.convert(encoded, ty.with_scalar(scalar.unsigned()));
    b.bitcast(encoded, ty.with_scalar(scalar))
}

fn format_of(scalar: Scalar) -> FloatFormat {
    scalar.float_format().expect("a storage float")
}

/// How much more an `f32` has in its exponent than this format has for the same number, in the exponent's place.
fn exponent_gap(format: FloatFormat) -> u64 {
    ((SINGLE.bias() - format.bias()) as u64) << SINGLE.fraction_bits
}

fn with(b: &mut Builder, op: Op, x: Value, bits: u64) -> Value {
    let constant = b.bits(b.type_of(x), bits);
    b.op(op, &[x, constant])
}
