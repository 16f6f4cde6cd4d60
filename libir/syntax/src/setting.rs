//! The value of `-D NAME=VALUE`, where `NAME` is an override or a specialisation constant.

use kiln_ir::Scalar;

use crate::{Expr, UnaryOp, parse_expression};

/// The bits of the `scalar` that `text` spells: a literal, with a sign or without. A bool may also be 0 or 1.
pub fn parse_setting(text: &str, scalar: Scalar) -> Option<u64> {
    if let Some(bits) = parse_expression(text).ok().and_then(|expr| literal_bits(&expr, scalar, false)) {
        return Some(bits);
    }
    // What a shell script or C would write, and NZSL does not: `+1`, `.5`, `inf`.
    if scalar.is_float() {
        float_bits(text.parse().ok()?, scalar)
    } else {
        integer_bits(text.parse().ok()?, scalar)
    }
}

fn literal_bits(expr: &Expr, scalar: Scalar, is_negated: bool) -> Option<u64> {
    let sign: i8 = if is_negated { -1 } else { 1 };
    match *expr {
        Expr::Unary(UnaryOp::Minus, ref operand, _) if scalar != Scalar::Bool => {
            literal_bits(operand, scalar, !is_negated)
        }
        Expr::Suffixed(ref number, suffix, _) if suffix == scalar => literal_bits(number, scalar, is_negated),
        Expr::Bool(value, _) if scalar == Scalar::Bool => Some(value.into()),
        Expr::Float(number, _) if scalar.is_float() => float_bits(f64::from(sign) * number, scalar),
        Expr::Int(number, _) if scalar.is_float() => float_bits(f64::from(sign) * number as f64, scalar),
        Expr::Int(number, _) => integer_bits(i128::from(sign) * i128::from(number), scalar),
        _ => None,
    }
}

fn float_bits(number: f64, scalar: Scalar) -> Option<u64> {
    let bits = scalar.encode(number);
    let overflows = number.is_finite() && scalar.decode(bits).is_infinite();
    (!overflows).then_some(bits)
}

fn integer_bits(number: i128, scalar: Scalar) -> Option<u64> {
    let bits = number as u64 & scalar.mask();
    (scalar.integer(bits) == number).then_some(bits)
}
