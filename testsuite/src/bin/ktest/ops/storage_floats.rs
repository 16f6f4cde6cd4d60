//! `bf16` and the 8-bit floats, whose numbers are listed here from their definitions.

use kiln_ir::{Op, Scalar, Type};

use super::check::{Check, Expected, ROWS, Row};

/// The number that `bits` stand for, without their sign. Past the greatest, the next that the format would have.
fn magnitude(scalar: Scalar, bits: u64) -> f64 {
    let (bias, fraction_bits) = match scalar {
        Scalar::BF16 => (127, 7),
        Scalar::F8E4M3 => (7, 3),
        _ => (15, 2),
    };
    let (exponent, fraction) = (
        (bits >> fraction_bits) as i32,
        (bits % (1 << fraction_bits)) as f64 / f64::from(1 << fraction_bits),
    );
    if exponent == 0 { fraction * 2f64.powi(1 - bias) } else { (1.0 + fraction) * 2f64.powi(exponent - bias) }
}

/// The bits of what is too great: infinity, or NaN in the format that has none.
fn overflow(scalar: Scalar) -> u64 {
    match scalar {
        Scalar::BF16 => 0x7f80,
        Scalar::F8E4M3 => 0x7f,
        _ => 0x7c,
    }
}

fn sign(scalar: Scalar) -> u64 {
    1 << (scalar.bits() - 1)
}

/// The nearest, and of two the even one.
fn nearest(scalar: Scalar, number: f32) -> Expected {
    let size = f64::from(number.abs());
    let above =
        (0..overflow(scalar)).find(|&bits| magnitude(scalar, bits) >= size).unwrap_or(overflow(scalar));
    let below = above.saturating_sub(1);
    let middle = (magnitude(scalar, below) + magnitude(scalar, above)) / 2.0;
    let bits = if size < middle || size == middle && below % 2 == 0 { below } else { above };
    if number.is_nan() || scalar == Scalar::F8E4M3 && bits == overflow(scalar) {
        return Expected::Nan;
    }
    Expected::Bits(bits | if number.is_sign_negative() { sign(scalar) } else { 0 })
}

/// Every finite number of 8 bits. Of `bf16`, some that are no subnormals of `f32`, which a device may flush.
fn samples(scalar: Scalar) -> Vec<u64> {
    let magnitudes: Vec<u64> = match scalar {
        Scalar::BF16 => [0, 0x80, 0x81, 0x3f7f, 0x3f80, 0x3f81, 0x7f7e, 0x7f7f]
            .into_iter()
            .chain((0x123..0x7f80).step_by(0x2f5))
            .collect(),
        _ => (0..overflow(scalar)).collect(),
    };
    magnitudes.into_iter().flat_map(|bits| [bits, bits | sign(scalar)]).collect()
}

fn value(scalar: Scalar, bits: u64) -> f32 {
    magnitude(scalar, bits & !sign(scalar)) as f32 * if bits & sign(scalar) == 0 { 1.0 } else { -1.0 }
}

pub fn checks(scalar: Scalar) -> Vec<Check> {
    let row = |input: u64, output| Row { inputs: vec![input], outputs: vec![output] };
    let single = |number: f32| u64::from(number.to_bits());
    let samples = samples(scalar);

    let mut widened: Vec<Row> =
        samples.iter().map(|&bits| row(bits, Expected::Bits(single(value(scalar, bits))))).collect();
    widened.push(row(sign(scalar) - 1, Expected::Nan));
    widened.extend(
        (scalar != Scalar::F8E4M3).then(|| row(overflow(scalar), Expected::Bits(single(f32::INFINITY)))),
    );

    // Each number, the middle on the way to the next, and both neighbours of that.
    let around = |&bits: &u64| {
        let (own, next) = (bits & !sign(scalar), (bits & !sign(scalar)) + 1);
        let middle = ((magnitude(scalar, own) + magnitude(scalar, next)) / 2.0) as f32;
        [value(scalar, own), middle.next_down(), middle, middle.next_up()]
            .map(|size| size.copysign(value(scalar, bits)))
    };
    let specials = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN_POSITIVE];
    let numbers = samples.iter().flat_map(around).filter(|number| !number.is_subnormal()).chain(specials);
    let narrowed: Vec<Row> = numbers.map(|number| row(single(number), nearest(scalar, number))).collect();

    let integers = [0, 1, -1, 17, 255, 257, 448, 465, -57_344, i32::MAX];
    let from_integers =
        integers.map(|number| row((number as u32).into(), nearest(scalar, number as f32))).into();
    let small = samples.iter().filter(|&&bits| value(scalar, bits).abs() < 1e9);
    let to_integers =
        small.map(|&bits| row(bits, Expected::Bits((value(scalar, bits) as i32 as u32).into()))).collect();

    let ways: [(Type, Type, Vec<Row>); 4] = [
        (scalar.ty(), Type::F32, widened),
        (Type::F32, scalar.ty(), narrowed),
        (Type::I32, scalar.ty(), from_integers),
        (scalar.ty(), Type::I32, to_integers),
    ];
    let mut checks = Vec::new();
    for (from, to, rows) in ways {
        checks.extend(Check::new(Op::Convert, &[from], to, rows.clone()).and_on_vectors(0));
        if rows.len() > ROWS {
            checks.extend(rows.chunks(ROWS).map(|rows| Check::new(Op::Convert, &[from], to, rows.into())));
        }
    }
    checks
}
