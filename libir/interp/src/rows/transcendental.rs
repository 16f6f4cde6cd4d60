//! The common transcendental functions on rows of `f32`, by Ziv's method.
//!
//! A polynomial without branches estimates each lane in `f64`, to within 2^-42 of its size. Nearly always that decides
//! how the result rounds. The few other lanes, and those outside the estimate's domain, go to the evaluator.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E};

use kiln_ir::eval::Kernel;
use kiln_ir::{Op, Scalar};

use super::{NAN, RowKernel};

/// An estimate that decides nothing.
const UNKNOWN: f64 = f64::NAN;
/// Adding this rounds a small number to an integer, which is then in the lowest bits of the sum.
const SHIFTER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

pub fn of(op: Op) -> Option<RowKernel> {
    Some(match op {
        Op::Sin => |out, rows| run::<1>(Op::Sin, out, rows, |[x]| sin(x)),
        Op::Cos => |out, rows| run::<1>(Op::Cos, out, rows, |[x]| cos(x)),
        Op::Tan => |out, rows| run::<1>(Op::Tan, out, rows, |[x]| sin(x) / cos(x)),
        Op::Exp => |out, rows| run::<1>(Op::Exp, out, rows, |[x]| exp2(x * LOG2_E)),
        Op::Exp2 => |out, rows| run::<1>(Op::Exp2, out, rows, |[x]| exp2(x)),
        Op::Log => |out, rows| run::<1>(Op::Log, out, rows, |[x]| log2(x) * LN_2),
        Op::Log2 => |out, rows| run::<1>(Op::Log2, out, rows, |[x]| log2(x)),
        Op::Pow => |out, rows| run::<2>(Op::Pow, out, rows, |[x, y]| exp2(y * log2(x))),
        Op::Fma => |out, rows| run::<3>(Op::Fma, out, rows, |[a, b, c]| a * b + c),
        _ => return None,
    })
}

#[inline(always)]
fn run<const N: usize>(op: Op, out: &mut [u32], rows: [&[u32]; 3], estimate: impl Fn([f64; N]) -> f64) {
    let rows: [&[u32]; N] = std::array::from_fn(|operand| &rows[operand][..out.len()]);
    let exact = |lane: usize| {
        let kernel = Kernel::of(op, Scalar::F32).expect("an op on floats");
        kernel.call(&rows.map(|row| u64::from(row[lane]))) as u32
    };
    // All lanes often share the operands, such as the time.
    let is_uniform = |row: &&[u32]| row[0] == row[row.len() - 1] && row.iter().all(|&word| word == row[0]);
    if !out.is_empty() && rows.iter().all(is_uniform) {
        return out.fill(exact(0));
    }
    for lane in 0..out.len() {
        out[lane] =
            round(estimate(std::array::from_fn(|operand| f32::from_bits(rows[operand][lane]).into())));
    }
    if out.iter().fold(false, |is_open, &word| is_open | (word == NAN)) {
        for (lane, word) in out.iter_mut().enumerate().filter(|(_, word)| **word == NAN) {
            *word = exact(lane);
        }
    }
}

/// The `f32` that all numbers near `estimate` round to, or a NaN if they may differ.
#[inline(always)]
fn round(estimate: f64) -> u32 {
    const DROPPED: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    /// In units of an `f64`'s last place: at least 2^-40 of the estimate.
    const MARGIN: u32 = 1 << 13;
    let rounded = estimate as f32;
    let from_tie = (estimate.to_bits() as u32).wrapping_add(MARGIN + (1 << (DROPPED - 1))) % (1 << DROPPED);
    // Subnormals round at another place. Four times what is far below them is still zero.
    let is_subnormal = (rounded.abs() <= f32::MIN_POSITIVE) & ((4.0 * estimate) as f32 != 0.0);
    if (from_tie < 2 * MARGIN) | is_subnormal | estimate.is_nan() { NAN } else { rounded.to_bits() }
}

#[inline(always)]
fn sin(x: f64) -> f64 {
    let shifted = x * FRAC_1_PI + SHIFTER;
    sin_past(x, shifted - SHIFTER, shifted.to_bits())
}

#[inline(always)]
fn cos(x: f64) -> f64 {
    let shifted = x * FRAC_1_PI + 0.5 + SHIFTER;
    sin_past(x, shifted - SHIFTER - 0.5, shifted.to_bits())
}

/// The sine of what is left of `x` after so many `half_turns`, negated if `parity` is odd.
#[inline(always)]
fn sin_past(x: f64, half_turns: f64, parity: u64) -> f64 {
    /// The first 33 bits of pi, whose products with the half turns are exact, and the next 53.
    const PI: [f64; 2] = [f64::from_bits(0x4009_21fb_5440_0000), f64::from_bits(0x3de0_b461_1a62_6331)];
    const SERIES: [f64; 9] = taylor(1, 2, -1.0);
    let rest = x - half_turns * PI[0] - half_turns * PI[1];
    let sine = f64::from_bits((rest * polynomial(rest * rest, SERIES)).to_bits() ^ parity << 63);
    // Next to a root, too few digits of the rest are right.
    if (x.abs() < 1e6) & (rest.abs() >= x.abs() * 1e-11) { sine } else { UNKNOWN }
}

#[inline(always)]
fn exp2(x: f64) -> f64 {
    const SERIES: [f64; 12] = taylor(0, 1, 1.0);
    // Past these every `f32` result is the same. A NaN stays.
    let x = if x < -160.0 { -160.0 } else { x };
    let x = if x > 130.0 { 130.0 } else { x };
    let shifted = x + SHIFTER;
    let scale = f64::from_bits((shifted.to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits()));
    polynomial((x - (shifted - SHIFTER)) * LN_2, SERIES) * scale
}

/// `x` is an `f32`.
#[inline(always)]
fn log2(x: f64) -> f64 {
    /// Of `atanh(s) / s`, in the square of s.
    const SERIES: [f64; 9] =
        [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0, 1.0 / 17.0];
    const BIAS: f64 = 1023.0;
    // This makes `x` a power of two times a fraction within a factor of sqrt(2) of 1.
    let moved = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let power = f64::from_bits(SHIFTER.to_bits() | moved >> FRACTION_BITS) - (SHIFTER + BIAS);
    let fraction = f64::from_bits((moved % (1 << FRACTION_BITS)).wrapping_add(FRAC_1_SQRT_2.to_bits()));
    let s = (fraction - 1.0) / (fraction + 1.0);
    let logarithm = power + 2.0 * LOG2_E * s * polynomial(s * s, SERIES);
    // The sign of a zero bears on its powers.
    let at_edge = if x.to_bits() == 0 { f64::NEG_INFINITY } else { UNKNOWN };
    if (x > 0.0) & (x < f64::INFINITY) { logarithm } else { at_edge }
}

/// From the constant term on. The even and the odd terms are summed apart, so that neither waits for the other.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sums = [coefficients[(N - 1) & !1], coefficients[(N - 2) | 1]];
    for at in (0..N - 2).rev() {
        sums[at % 2] = sums[at % 2] * (x * x) + coefficients[at];
    }
    sums[0] + x * sums[1]
}

/// The reciprocals of the factorials of `first`, `first + step` and so on, each with one more factor of `sign`.
const fn taylor<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut term, mut power) = ([0.0; N], 1.0, 0);
    while power < first + N * step {
        if power >= first && (power - first).is_multiple_of(step) {
            terms[(power - first) / step] = term;
            term *= sign;
        }
        power += 1;
        term /= power as f64;
    }
    terms
}
