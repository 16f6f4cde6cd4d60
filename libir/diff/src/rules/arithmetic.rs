//! The derivatives of arithmetic, and what they are at each kink.

use std::f64::consts::{LN_2, PI};

use kiln_ir::{Builder, Op, Value};

use super::{Linear, Site, Term, one_term, onto, zero_where};

pub(super) fn terms(site: &mut Site, b: &mut Builder, op: Op, operand: usize) -> Vec<Term> {
    use Op::*;
    if matches!(op, Mul | Dot) && site.inst.args[0] == site.inst.args[1] {
        return if operand == 0 { square(site, b, op) } else { Vec::new() };
    }
    match (op, operand) {
        (Add | Fract | QuantizeToF16 | Bitcast, _) | (Sub | Rem | Mod, 0) | (Fma, 2) => one_term([]),
        (Sub | Neg, _) => one_term([Linear::Negate]),
        (Mul | Fma, _) => one_term([Linear::Times(site.arg(b, 1 - operand))]),
        (Convert, _) => one_term([Linear::Convert(site.arg_type(b, 0), site.result_type(b))]),
        (Splat, _) => one_term([Linear::Spread(site.result_type(b))]),
        (Select, 1) => one_term([Linear::Keep(site.raw(b, 0))]),
        (Select, _) => one_term([Linear::Drop(site.raw(b, 0))]),
        // The first operand that equals the result takes it all.
        (Min | Max | Clamp | Saturate, _) => {
            let result = site.result(b);
            let is_last = operand + 1 == site.inst.args.len() && op != Saturate;
            one_term((0..operand + usize::from(!is_last)).map(|position| {
                let candidate = site.arg(b, position);
                let is_result = b.op(Eq, &[candidate, result]);
                if position == operand { Linear::Keep(is_result) } else { Linear::Drop(is_result) }
            }))
        }
        (Div | Rem | Mod | Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Tan | Asin | Acos, _)
        | (Sinh | Cosh | Acosh | Atanh | Atan2 | Ldexp | FrexpFraction, _) => {
            vec![Term::steep(steep_slope(site, b, op, operand))]
        }
        (Abs | Sin | Cos | Atan | Tanh | Asinh | Radians | Degrees | Mix, _) => {
            one_term([Linear::Times(gentle_slope(site, b, op, operand))])
        }
        _ => geometry(site, b, op, operand),
    }
}

/// One term in place of two that are equal.
fn square(site: &mut Site, b: &mut Builder, op: Op) -> Vec<Term> {
    let (x, ty) = (site.arg(b, 0), site.result_type(b));
    let sum = (op == Op::Dot).then_some(Linear::Sum(b.type_of(x)));
    one_term([Linear::Times(x)].into_iter().chain(sum).chain([Linear::Times(b.number(ty, 2.0))]))
}

/// Of the functions that can be infinitely steep, or overflow.
fn steep_slope(site: &mut Site, b: &mut Builder, op: Op, operand: usize) -> Value {
    use Op::*;
    match (op, operand) {
        (Div, _) => {
            let divisor = site.arg(b, 1);
            let reciprocal = onto(b, Div, 1.0, divisor);
            if operand == 0 {
                return reciprocal;
            }
            let quotient = site.result(b);
            let slope = b.op(Mul, &[quotient, reciprocal]);
            b.op(Neg, &[slope])
        }
        (Rem | Mod, _) => {
            let operands = [site.arg(b, 0), site.arg(b, 1)];
            let quotient = b.op(Div, &operands);
            let whole = b.op(if op == Rem { Trunc } else { Floor }, &[quotient]);
            b.op(Neg, &[whole])
        }
        (Sqrt, _) => {
            let root = site.result(b);
            let slope = onto(b, Div, 0.5, root);
            unless_zero(b, root, slope)
        }
        (Rsqrt, _) => {
            let result = site.result(b);
            let (square, half) = (b.op(Mul, &[result, result]), b.with_number(Mul, result, -0.5));
            b.op(Mul, &[square, half])
        }
        (Exp, _) => site.result(b),
        (Exp2, _) => {
            let power = site.result(b);
            b.with_number(Mul, power, LN_2)
        }
        (Log | Log2, _) => {
            let x = site.arg(b, 0);
            onto(b, Div, if op == Log { 1.0 } else { 1.0 / LN_2 }, x)
        }
        (Pow, 0) => {
            let (base, exponent, power) = (site.arg(b, 0), site.arg(b, 1), site.result(b));
            let lower_power = b.op(Div, &[power, base]);
            let slope = b.op(Mul, &[exponent, lower_power]);
            let (is_zero, is_linear) = (b.with_number(Eq, base, 0.0), b.with_number(Eq, exponent, 1.0));
            let at_zero = b.convert(is_linear, b.type_of(base));
            b.op(Select, &[is_zero, at_zero, slope])
        }
        (Pow, _) => {
            let (base, power) = (site.arg(b, 0), site.result(b));
            let logarithm = b.op(Log, &[base]);
            let slope = b.op(Mul, &[power, logarithm]);
            unless_zero(b, base, slope)
        }
        (Tan, _) => {
            let tangent = site.result(b);
            one_plus_square(b, tangent)
        }
        (Asin | Acos | Acosh | Atanh, _) => {
            let x = site.arg(b, 0);
            // As a product, it keeps its digits near 1.
            let below = if op == Acosh { b.with_number(Sub, x, 1.0) } else { onto(b, Sub, 1.0, x) };
            let above = b.with_number(Add, x, 1.0);
            let gap = b.op(Mul, &[below, above]);
            if op == Atanh {
                return onto(b, Div, 1.0, gap);
            }
            let slope = b.op(Rsqrt, &[gap]);
            let slope = if op == Acos { b.op(Neg, &[slope]) } else { slope };
            unless_zero(b, gap, slope)
        }
        (Sinh | Cosh, _) => {
            let x = site.arg(b, 0);
            b.op(if op == Sinh { Cosh } else { Sinh }, &[x])
        }
        (Atan2, _) => {
            let (y, x) = (site.arg(b, 0), site.arg(b, 1));
            let square = b.op(Mul, &[x, x]);
            let radius_squared = b.op(Fma, &[y, y, square]);
            let across = if operand == 0 { x } else { b.op(Neg, &[y]) };
            let slope = b.op(Div, &[across, radius_squared]);
            unless_zero(b, radius_squared, slope)
        }
        (Ldexp | FrexpFraction, _) => {
            let exponent = if op == Ldexp {
                site.raw(b, 1)
            } else {
                let x = site.arg(b, 0);
                let own = b.op(FrexpExponent, &[x]);
                b.op(Neg, &[own])
            };
            let ty = site.result_type(b);
            let one = b.number(ty, 1.0);
            b.op(Ldexp, &[one, exponent])
        }
        _ => unreachable!("`{}` is not steep", op.name()),
    }
}

fn gentle_slope(site: &mut Site, b: &mut Builder, op: Op, operand: usize) -> Value {
    use Op::*;
    match (op, operand) {
        (Radians | Degrees, _) => {
            let ty = site.result_type(b);
            b.number(ty, if op == Radians { PI / 180.0 } else { 180.0 / PI })
        }
        (Tanh, _) => {
            let result = site.result(b);
            let square = b.op(Mul, &[result, result]);
            onto(b, Sub, 1.0, square)
        }
        (Mix, 0) => {
            let share = site.arg(b, 2);
            onto(b, Sub, 1.0, share)
        }
        (Mix, 1) => site.arg(b, 2),
        (Mix, _) => {
            let ends = [site.arg(b, 1), site.arg(b, 0)];
            b.op(Sub, &ends)
        }
        (Abs | Sin, _) => {
            let x = site.arg(b, 0);
            b.op(if op == Abs { Sign } else { Cos }, &[x])
        }
        (Cos, _) => {
            let x = site.arg(b, 0);
            let sine = b.op(Sin, &[x]);
            b.op(Neg, &[sine])
        }
        (Atan | Asinh, _) => {
            let x = site.arg(b, 0);
            let sum = one_plus_square(b, x);
            if op == Atan { onto(b, Div, 1.0, sum) } else { b.op(Rsqrt, &[sum]) }
        }
        _ => unreachable!("`{}` has no gentle slope", op.name()),
    }
}

fn geometry(site: &mut Site, b: &mut Builder, op: Op, operand: usize) -> Vec<Term> {
    use Op::*;
    let ty = site.arg_type(b, operand);
    match (op, operand) {
        (Dot, _) => one_term([Linear::Times(site.arg(b, 1 - operand)), Linear::Sum(ty)]),
        (Length | Distance, _) => {
            let (mut vector, length) = (site.arg(b, operand), site.result(b));
            if op == Distance {
                let other = site.arg(b, 1 - operand);
                vector = b.op(Sub, &[vector, other]);
            }
            let reciprocal = onto(b, Div, 1.0, length);
            let reciprocal = unless_zero(b, length, reciprocal);
            let reciprocal = b.splat(reciprocal, ty);
            one_term([Linear::Times(b.op(Mul, &[vector, reciprocal])), Linear::Sum(ty)])
        }
        (Normalize, _) => {
            let vector = site.arg(b, 0);
            let square = b.op(Dot, &[vector, vector]);
            let reciprocal = b.op(Rsqrt, &[square]);
            let reciprocal = unless_zero(b, square, reciprocal);
            let spread = b.splat(reciprocal, ty);
            let unit = b.op(Mul, &[vector, spread]);
            let shrink = b.op(Neg, &[reciprocal]);
            let along = [
                Linear::Times(unit),
                Linear::Sum(ty),
                Linear::Times(shrink),
                Linear::Spread(ty),
                Linear::Times(unit),
            ];
            vec![Term::new([Linear::Times(spread)]), Term::new(along)]
        }
        (Cross, 0) => one_term([Linear::Cross(site.arg(b, 1))]),
        (Cross, _) => one_term([Linear::Cross(site.arg(b, 0)), Linear::Negate]),
        (MatMul, 0) => one_term([Linear::RightProduct(site.arg(b, 1))]),
        (MatMul, _) => one_term([Linear::LeftProduct(site.arg(b, 0))]),
        (MatScale, 0) => one_term([Linear::ScaleBy(site.arg(b, 1))]),
        (MatScale, _) => one_term([Linear::Scale(site.arg(b, 0))]),
        (Transpose, _) => one_term([Linear::Transpose]),
        (Inverse, _) => {
            let inverse = site.result(b);
            one_term([Linear::LeftProduct(inverse), Linear::RightProduct(inverse), Linear::Negate])
        }
        _ => unreachable!("`{}` is expanded before it is differentiated", op.name()),
    }
}

/// `slope`, but zero where `x` is.
fn unless_zero(b: &mut Builder, x: Value, slope: Value) -> Value {
    let is_zero = b.with_number(Op::Eq, x, 0.0);
    zero_where(b, is_zero, slope)
}

fn one_plus_square(b: &mut Builder, x: Value) -> Value {
    let one = b.number(b.type_of(x), 1.0);
    b.op(Op::Fma, &[x, x, one])
}
