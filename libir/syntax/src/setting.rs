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
        scalar.fit_float(text.parse().ok()?)
    } else {
        scalar.fit_integer(text.parse().ok()?)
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
        Expr::Float(number, _) if scalar.is_float() => scalar.fit_float(f64::from(sign) * number),
        Expr::Int(number, _) if scalar.is_float() => scalar.fit_float(f64::from(sign) * number as f64),
        Expr::Int(number, _) => scalar.fit_integer(i128::from(sign) * i128::from(number)),
        _ => None,
    }
}
