//! Inputs, and how two results are compared.

use kiln_ir::Scalar;

use crate::kernels::Kernel;

/// Longer data repeats, since making it would take longer than running on it. A prime, so that no rows are alike.
const PERIOD: usize = 65_521;
/// Of the floats that a timed run gives, about this many are compared, evenly spaced.
const MOST_COMPARED: usize = 200_000;

/// What a buffer starts with. Each has a count of scalars, or of blocks.
#[derive(Clone, Copy)]
pub enum Fill {
    /// 32-bit words.
    Zeros(u32),
    /// Floats between two bounds.
    Floats(Scalar, f64, f64, u32),
    /// 32-bit integers up to a bound.
    Integers(u32, u32),
    /// Words that are each one of these.
    Choices(&'static [u32], u32),
    /// ggml's `q4_0` blocks: an `f16` scale and 32 weights of four bits.
    Quantized(u32),
}

impl Fill {
    pub fn bytes(self, seed: u64) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(seed);
        let float = |random: &mut fastrand::Rng, scalar: Scalar, low: f64, high: f64| {
            scalar.encode(low + (high - low) * random.f64()).to_le_bytes()[..scalar.bytes() as usize].to_vec()
        };
        let (Fill::Zeros(count)
        | Fill::Floats(.., count)
        | Fill::Integers(_, count)
        | Fill::Choices(_, count)
        | Fill::Quantized(count)) = self;
        let elements = (0..PERIOD.min(count as usize)).map(|_| match self {
            Fill::Zeros(_) => vec![0; 4],
            Fill::Floats(scalar, low, high, _) => float(&mut random, scalar, low, high),
            Fill::Integers(bound, _) => random.u32(..=bound).to_le_bytes().into(),
            Fill::Choices(words, _) => words[random.usize(..words.len())].to_le_bytes().into(),
            Fill::Quantized(_) => {
                [float(&mut random, Scalar::F16, 0.01, 0.1), random.u128(..).to_le_bytes().into()].concat()
            }
        });
        let elements: Vec<Vec<u8>> = elements.collect();
        let mut bytes = elements.concat().repeat((count as usize).div_ceil(PERIOD));
        bytes.truncate(count as usize * elements[0].len());
        bytes
    }
}

/// The greatest error, as a fraction of the greatest expected number. Integers must be equal.
pub fn compare(kernel: &Kernel, expected: &[u8], found: &[u8]) -> Result<f64, String> {
    let seed =
        kernel.buffers.iter().position(|(name, _)| *name == kernel.result).expect("the result is a buffer");
    if expected == kernel.buffers[seed].1.bytes(seed as u64) {
        return Err("the original left its result as it was, so the inputs test nothing".into());
    }
    if expected == found {
        return Ok(0.0);
    }
    if expected.len() != found.len() {
        return Err(format!("{} bytes, not {}", found.len(), expected.len()));
    }
    let width = kernel.scalar.bytes() as usize;
    let number = |bytes: &[u8]| {
        kernel.scalar.decode(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    };
    let step = if kernel.tolerance > 0.0 { (expected.len() / width / MOST_COMPARED) | 1 } else { 1 };
    let pairs = || expected.chunks(width).zip(found.chunks(width)).enumerate().step_by(step);
    let scale = pairs().map(|(_, (expected, _))| number(expected).abs()).fold(0.0, f64::max);
    let mut greatest = 0.0;
    for (index, (expected, found)) in pairs() {
        let (expected, found) = (number(expected), number(found));
        let error = (expected - found).abs() / scale;
        if error.is_nan() || error > kernel.tolerance {
            return Err(format!("`{}` has {found} at {index}, not {expected}", kernel.result));
        }
        greatest = error.max(greatest);
    }
    Ok(greatest)
}
