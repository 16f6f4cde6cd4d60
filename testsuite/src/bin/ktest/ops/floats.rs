//! The lane-by-lane ops on floats, worked out in `f64`.

use std::f64::consts::PI;

use kiln_ir::{Op, Scalar, Signature, Type};

use super::check::{Check, Expected, Row, combinations};

/// The error that is allowed: so many times the type's epsilon, relative to the result or to `floor` if that
/// is greater.
#[derive(Clone, Copy)]
pub struct Accuracy {
    pub ulps: f64,
    pub floor: f64,
}

const fn ulps(ulps: f64) -> Accuracy {
    Accuracy { ulps, floor: 0.0 }
}

pub const fn absolute(ulps: f64, floor: f64) -> Accuracy {
    Accuracy { ulps, floor }
}

pub const EXACT: Accuracy = ulps(0.0);
/// 2^-11 in `f32`: WGSL's bound for `sin` and `atan`, and for what derives from them.
const LOOSE: Accuracy = absolute(4096.0, 1.0);

/// Values that a type cannot hold as normal numbers are left out.
const WIDE: &[f64] = &[0.0, -0.0, 1.0, -1.0, 0.1, -2.5, 3.0, 1e-4, 1000.0, -60000.0, 1e-18, 1e18, 1e150];
const TIES: &[f64] = &[0.0, 0.25, 0.5, -0.5, 1.5, -1.5, 2.5, -2.75, 0.499, 1023.5, 8_388_607.5, -1e10, 1e30];
/// Their sums and products are exact.
pub const TAME: &[f64] = &[0.0, 1.0, -1.0, 0.5, -2.25, 3.0, 5.5];
const DIVISORS: &[f64] = &[1.0, -1.0, 0.5, -4.0, 1.75, -1.625];
const POSITIVE: &[f64] = &[1.0, 0.001, 0.5, 0.999, 1.001, 2.0, 10.0, 5000.0, 1e-30, 1e30];
const POWERS: &[f64] = &[0.0, 1.0, -1.0, 0.001, 0.24, -0.26, 0.5, -3.0, 9.0, -9.0, 80.0, -80.0];
const ANGLES: &[f64] = &[0.0, 0.001, -0.5, 1.0, PI / 4.0, -2.0, 3.0, PI, -PI];
const UNIT: &[f64] = &[0.0, 1.0, -1.0, 0.001, 0.24, -0.26, 0.5, -0.75, 0.99];
const SPECIAL: &[f64] = &[0.0, -1.5, 65504.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];

type Rule = (Op, &'static [&'static [f64]], Accuracy, fn(&[f64]) -> f64);

/// A row whose result is not finite is left out, as WGSL leaves it open.
const RULES: &[Rule] = &[
    (Op::Add, &[WIDE, WIDE], ulps(1.0), |x| x[0] + x[1]),
    (Op::Sub, &[WIDE, WIDE], ulps(1.0), |x| x[0] - x[1]),
    (Op::Mul, &[WIDE, WIDE], ulps(1.0), |x| x[0] * x[1]),
    (Op::Div, &[WIDE, DIVISORS], ulps(2.5), |x| x[0] / x[1]),
    (Op::Rem, &[TAME, DIVISORS], absolute(2.0, 8.0), |x| x[0] % x[1]),
    (Op::Mod, &[TAME, DIVISORS], absolute(2.0, 8.0), |x| (x[0] % x[1] + x[1]) % x[1]),
    (Op::Neg, &[WIDE], EXACT, |x| -x[0]),
    (Op::Abs, &[WIDE], EXACT, |x| x[0].abs()),
    (Op::Sign, &[WIDE], EXACT, |x| if x[0] == 0.0 { 0.0 } else { x[0].signum() }),
    (Op::Min, &[WIDE, WIDE], EXACT, |x| x[0].min(x[1])),
    (Op::Max, &[WIDE, WIDE], EXACT, |x| x[0].max(x[1])),
    (Op::Clamp, &[TAME, TAME, TAME], EXACT, |x| x[0].max(x[1]).min(x[2])),
    (Op::Eq, &[WIDE, WIDE], EXACT, |x| (x[0] == x[1]).into()),
    (Op::Ne, &[SPECIAL, SPECIAL], EXACT, |x| (x[0] != x[1]).into()),
    (Op::Lt, &[WIDE, WIDE], EXACT, |x| (x[0] < x[1]).into()),
    (Op::Le, &[WIDE, WIDE], EXACT, |x| (x[0] <= x[1]).into()),
    (Op::Gt, &[WIDE, WIDE], EXACT, |x| (x[0] > x[1]).into()),
    (Op::Ge, &[WIDE, WIDE], EXACT, |x| (x[0] >= x[1]).into()),
    (Op::IsNan, &[SPECIAL], EXACT, |x| x[0].is_nan().into()),
    (Op::IsInf, &[SPECIAL], EXACT, |x| x[0].is_infinite().into()),
    (Op::Select, &[&[0.0, 1.0], TAME, TAME], EXACT, |x| if x[0] == 1.0 { x[1] } else { x[2] }),
    (Op::Fma, &[TAME, TAME, TAME], EXACT, |x| x[0] * x[1] + x[2]),
    (Op::Floor, &[TIES], EXACT, |x| x[0].floor()),
    (Op::Ceil, &[TIES], EXACT, |x| x[0].ceil()),
    (Op::Trunc, &[TIES], EXACT, |x| x[0].trunc()),
    (Op::Round, &[TIES], EXACT, |x| x[0].round_ties_even()),
    (Op::Fract, &[TIES], EXACT, |x| x[0] - x[0].floor()),
    (Op::Saturate, &[WIDE], EXACT, |x| x[0].clamp(0.0, 1.0)),
    (Op::Sqrt, &[WIDE], ulps(4.5), |x| x[0].sqrt()),
    (Op::Rsqrt, &[POSITIVE], ulps(2.0), |x| x[0].sqrt().recip()),
    (Op::Exp, &[POWERS], ulps(3.0), |x| x[0].exp()),
    (Op::Exp2, &[POWERS], ulps(3.0), |x| x[0].exp2()),
    (Op::Log, &[POSITIVE], absolute(4.0, 1.0), |x| x[0].ln()),
    (Op::Log2, &[POSITIVE], absolute(4.0, 1.0), |x| x[0].log2()),
    (Op::Pow, &[&[0.01, 0.5, 1.0, 2.0, 7.5], TAME], ulps(128.0), |x| x[0].powf(x[1])),
    (Op::Sin, &[ANGLES], LOOSE, |x| x[0].sin()),
    (Op::Cos, &[ANGLES], LOOSE, |x| x[0].cos()),
    (Op::Tan, &[ANGLES], LOOSE, |x| x[0].tan()),
    (Op::Asin, &[UNIT], LOOSE, |x| x[0].asin()),
    (Op::Acos, &[UNIT], LOOSE, |x| x[0].acos()),
    (Op::Atan, &[WIDE], LOOSE, |x| x[0].atan()),
    (Op::Atan2, &[TAME, DIVISORS], LOOSE, |x| x[0].atan2(x[1])),
    (Op::Sinh, &[POWERS], absolute(4.0, 1.0), |x| x[0].sinh()),
    (Op::Cosh, &[POWERS], absolute(4.0, 1.0), |x| x[0].cosh()),
    (Op::Tanh, &[POWERS], absolute(84.0, 1.0), |x| x[0].tanh()),
    (Op::Asinh, &[&[0.0, 0.001, -0.24, 0.26, -1.0, 3.0, 100.0]], absolute(16.0, 1.0), |x| x[0].asinh()),
    (Op::Acosh, &[&[1.0, 1.25, 2.0, 10.0, 200.0]], absolute(16.0, 1.0), |x| x[0].acosh()),
    (Op::Atanh, &[UNIT], absolute(16.0, 1.0), |x| x[0].atanh()),
    (Op::Radians, &[TAME], ulps(2.0), |x| x[0].to_radians()),
    (Op::Degrees, &[TAME], ulps(2.0), |x| x[0].to_degrees()),
    (Op::Mix, &[TAME, TAME, TAME], absolute(2.0, 32.0), |x| x[0] + (x[1] - x[0]) * x[2]),
    (Op::Step, &[TAME, TAME], EXACT, |x| (x[0] <= x[1]).into()),
    (Op::SmoothStep, &[TAME, &[-3.0, 2.0, 6.0], TAME], absolute(16.0, 1.0), |x| {
        let t = ((x[2] - x[0]) / (x[1] - x[0])).clamp(0.0, 1.0);
        t * t * (3.0 - 2.0 * t)
    }),
    (Op::Ldexp, &[WIDE, &[0.0, 1.0, -1.0, 10.0, -13.0, 15.0]], EXACT, |x| x[0] * x[1].exp2()),
    (Op::FrexpFraction, &[WIDE], EXACT, |x| x[0] / exponent(x[0]).exp2()),
    (Op::FrexpExponent, &[WIDE], EXACT, |x| exponent(x[0])),
    (Op::QuantizeToF16, &[&[0.0, 0.1, -1.0001, 1000.3, 65504.0]], ulps(8192.0), |x| x[0]),
];

/// What holds where the target promises what NaN does.
const WITH_NAN: &[(Op, f64)] = &[
    (Op::Min, 2.0),
    (Op::Max, 2.0),
    (Op::Eq, 0.0),
    (Op::Lt, 0.0),
    (Op::Le, 0.0),
    (Op::Gt, 0.0),
    (Op::Ge, 0.0),
];

fn exponent(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.abs().log2().floor() + 1.0 }
}

/// A float type's epsilon, least normal number and greatest number.
fn limits(scalar: Scalar) -> (f64, f64, f64) {
    match scalar {
        Scalar::F16 => (2f64.powi(-10), 2f64.powi(-14), 65504.0),
        Scalar::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
    }
}

/// `value` as a result of this type, unless the type cannot hold it.
pub fn expect(scalar: Scalar, value: f64, accuracy: Accuracy) -> Option<Expected> {
    if !scalar.is_float() {
        return Some(Expected::Bits(scalar.encode(value)));
    }
    let (epsilon, least, greatest) = limits(scalar);
    // The bounds that are wide in `f32` come to a few steps of `f16`.
    let ulps = if scalar == Scalar::F16 && accuracy.ulps > 64.0 { 32.0 } else { accuracy.ulps };
    let flushed = if value.abs() < least { least } else { 0.0 };
    let slack = (ulps * epsilon * value.abs().max(accuracy.floor)).max(flushed);
    (value.abs() <= greatest).then_some(Expected::Near { value, slack })
}

/// The bits of `value`, unless it is subnormal or too great in this type.
pub fn operand(scalar: Scalar, value: f64) -> Option<u64> {
    let (_, least, greatest) = limits(scalar);
    let fits = value == 0.0 || !value.is_finite() || (least..=greatest).contains(&value.abs());
    fits.then(|| scalar.encode(value))
}

pub fn checks(scalar: Scalar) -> Vec<Check> {
    let applies = |rule: &&Rule| match rule.0 {
        Op::QuantizeToF16 => scalar == Scalar::F32,
        op => !(op.is_transcendental() && scalar == Scalar::F64),
    };
    RULES.iter().filter(applies).flat_map(|rule| on_scalars(scalar, rule).and_on_vectors(0)).collect()
}

fn on_scalars(scalar: Scalar, &(op, domains, accuracy, reference): &Rule) -> Check {
    let (kinds, result) = match (op, op.signature()) {
        (Op::Select, _) => (vec![Scalar::Bool, scalar, scalar], scalar),
        (Op::Ldexp, _) => (vec![scalar, Scalar::I32], scalar),
        (Op::FrexpExponent, _) => (vec![scalar], Scalar::I32),
        (_, Signature::Test(..)) => (vec![scalar; domains.len()], Scalar::Bool),
        _ => (vec![scalar; domains.len()], scalar),
    };
    let row = |numbers: Vec<f64>| {
        let inputs: Vec<u64> =
            kinds.iter().zip(numbers).map(|(&kind, x)| operand(kind, x)).collect::<Option<_>>()?;
        let numbers: Vec<f64> = kinds.iter().zip(&inputs).map(|(kind, &bits)| kind.decode(bits)).collect();
        // An exponential's error grows with its operand.
        let growth =
            if matches!(op, Op::Exp | Op::Exp2 | Op::Sinh | Op::Cosh) { 2.0 * numbers[0].abs() } else { 0.0 };
        let accuracy = Accuracy { ulps: accuracy.ulps + growth, ..accuracy };
        Some(Row { inputs, outputs: vec![expect(result, reference(&numbers), accuracy)?] })
    };
    let mut rows: Vec<Row> = combinations(domains).into_iter().filter_map(row).collect();
    for &(_, expected) in WITH_NAN.iter().filter(|(with_nan, _)| *with_nan == op) {
        rows.extend([[f64::NAN, 2.0], [2.0, f64::NAN]].map(|numbers| Row {
            inputs: numbers.map(|x| scalar.encode(x)).into(),
            outputs: vec![Expected::IfNanIsPromised(result.encode(expected))],
        }));
    }
    let types: Vec<Type> = kinds.iter().map(|kind| kind.ty()).collect();
    Check::new(op, &types, result.ty(), rows)
}
