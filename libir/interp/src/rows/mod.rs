//! The common ops on 32 bits, for many lanes at a time and without branches, so that they become vector code.
//!
//! Each gives the very bits of the evaluator's [`Kernel`](kiln_ir::eval::Kernel), which stays the definition.

mod transcendental;

use kiln_ir::{Op, Scalar};

/// From the rows of the operands to the row of the result. An op with fewer operands ignores the rest.
pub type RowKernel = fn(&mut [u32], [&[u32]; 3]);

/// From here on every `f32` is whole, so adding it rounds to an integer.
const WHOLE: f32 = (1 << 23) as f32;
const SIGN: u32 = 1 << 31;
const NAN: u32 = 0x7fc0_0000;

/// The kernel that applies a closure on `$ty` to each lane.
macro_rules! rows {
    ($ty:ty, |$($arg:ident),*| $result:expr) => {
        |out, [a, b, c]| {
            let [a, b, c] = [&a[..out.len()], &b[..out.len()], &c[..out.len()]];
            for lane in 0..out.len() {
                let [$($arg,)* ..] = [<$ty>::from_word(a[lane]), <$ty>::from_word(b[lane]), <$ty>::from_word(c[lane])];
                out[lane] = Word::to_word($result);
            }
        }
    };
}

/// The kernel of an op whose first operand is a `scalar`, if it has one. That of `Select` moves 32 bits.
pub fn of(op: Op, scalar: Scalar) -> Option<RowKernel> {
    Some(match (op, scalar) {
        (Op::Select, _) => rows!(u32, |condition, a, b| if condition != 0 { a } else { b }),
        (_, Scalar::F32) => return of_float(op),
        _ if scalar.bytes() != 4 => return None,
        (Op::And, _) => rows!(u32, |a, b| a & b),
        (Op::Or, _) => rows!(u32, |a, b| a | b),
        (Op::Xor, _) => rows!(u32, |a, b| a ^ b),
        (Op::Eq, _) => rows!(u32, |a, b| a == b),
        (Op::Ne, _) => rows!(u32, |a, b| a != b),
        (Op::Not, Scalar::Bool) => rows!(u32, |a| a ^ 1),
        (_, Scalar::Bool) => return None,
        (Op::Not, _) => rows!(u32, |a| !a),
        (Op::Add, _) => rows!(u32, |a, b| a.wrapping_add(b)),
        (Op::Sub, _) => rows!(u32, |a, b| a.wrapping_sub(b)),
        (Op::Mul, _) => rows!(u32, |a, b| a.wrapping_mul(b)),
        (Op::Neg, _) => rows!(u32, |a| a.wrapping_neg()),
        (Op::Shl, _) => rows!(u32, |a, count| a.wrapping_shl(count)),
        (Op::Shr, Scalar::U32) => rows!(u32, |a, count| a.wrapping_shr(count)),
        (Op::Shr, _) => rows!(i32, |a, count| a.wrapping_shr(count as u32)),
        (Op::Min, Scalar::U32) => rows!(u32, |a, b| a.min(b)),
        (Op::Min, _) => rows!(i32, |a, b| a.min(b)),
        (Op::Max, Scalar::U32) => rows!(u32, |a, b| a.max(b)),
        (Op::Max, _) => rows!(i32, |a, b| a.max(b)),
        (Op::Lt, Scalar::U32) => rows!(u32, |a, b| a < b),
        (Op::Lt, _) => rows!(i32, |a, b| a < b),
        (Op::Le, Scalar::U32) => rows!(u32, |a, b| a <= b),
        (Op::Le, _) => rows!(i32, |a, b| a <= b),
        (Op::Gt, Scalar::U32) => rows!(u32, |a, b| a > b),
        (Op::Gt, _) => rows!(i32, |a, b| a > b),
        (Op::Ge, Scalar::U32) => rows!(u32, |a, b| a >= b),
        (Op::Ge, _) => rows!(i32, |a, b| a >= b),
        _ => return None,
    })
}

fn of_float(op: Op) -> Option<RowKernel> {
    Some(match op {
        Op::Add => rows!(f32, |a, b| a + b),
        Op::Sub => rows!(f32, |a, b| a - b),
        Op::Mul => rows!(f32, |a, b| a * b),
        Op::Div => rows!(f32, |a, b| a / b),
        Op::Neg => rows!(u32, |a| a ^ SIGN),
        Op::Abs => rows!(u32, |a| a & !SIGN),
        Op::Sign => rows!(f32, |a| f32::from(a > 0.0) - f32::from(a < 0.0)),
        Op::Min => rows!(f32, |a, b| minimum(a, b)),
        Op::Max => rows!(f32, |a, b| -minimum(-a, -b)),
        Op::Eq => rows!(f32, |a, b| a == b),
        Op::Ne => rows!(f32, |a, b| a != b),
        Op::Lt => rows!(f32, |a, b| a < b),
        Op::Le => rows!(f32, |a, b| a <= b),
        Op::Gt => rows!(f32, |a, b| a > b),
        Op::Ge => rows!(f32, |a, b| a >= b),
        Op::Floor => rows!(f32, |a| floor(a)),
        Op::Ceil => rows!(f32, |a| -floor(-a)),
        Op::Trunc => rows!(f32, |a| floor(a.abs()).copysign(a)),
        Op::Round => rows!(f32, |a| round(a)),
        Op::Fract => rows!(f32, |a| a - floor(a)),
        Op::Sqrt => rows!(f32, |a| a.sqrt()),
        Op::Rsqrt => rows!(f32, |a| (1.0 / f64::from(a).sqrt()) as f32),
        Op::Step => rows!(f32, |edge, x| f32::from(edge <= x)),
        _ => return transcendental::of(op),
    })
}

/// The kernel of [`Op::Convert`], if it has one.
pub fn convert(from: Scalar, to: Scalar) -> Option<RowKernel> {
    Some(match (from, to) {
        (Scalar::Bool | Scalar::I32 | Scalar::U32, Scalar::I32 | Scalar::U32) => rows!(u32, |a| a),
        (Scalar::Bool | Scalar::I32, Scalar::F32) => rows!(i32, |a| a as f32),
        (Scalar::U32, Scalar::F32) => rows!(u32, |a| a as f32),
        (Scalar::F32, Scalar::I32) => rows!(f32, |a| (a as i32).min(2_147_483_520)),
        (Scalar::F32, Scalar::U32) => rows!(f32, |a| (a as u32).min(4_294_967_040)),
        _ => return None,
    })
}

#[inline(always)]
fn minimum(a: f32, b: f32) -> f32 {
    if b.is_nan() | (a < b) | ((a == b) & a.is_sign_negative()) { a } else { b }
}

/// Not every host has an instruction for this, and a call would end the vector code.
#[inline(always)]
fn round(number: f32) -> f32 {
    let shift = if number.abs() < WHOLE { WHOLE } else { 0.0 };
    (number.abs() + shift - shift).copysign(number)
}

#[inline(always)]
pub fn floor(number: f32) -> f32 {
    let nearest = round(number);
    nearest - if nearest > number { 1.0 } else { 0.0 }
}

/// What a lane's word may stand for.
trait Word {
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! words {
    ($($ty:ty: |$word:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn from_word($word: u32) -> $ty {
                $from
            }

            #[inline(always)]
            fn to_word(self) -> u32 {
                let $value = self;
                $to
            }
        }
    )*};
}

words! {
    u32: |word| word, |value| value;
    i32: |word| word as i32, |value| value as u32;
    bool: |word| word != 0, |value| value.into();
    // The choice is made on the bits: one NaN for another, as floats, is a choice that a compiler may drop.
    f32: |word| f32::from_bits(word), |value| if value.to_bits() & !SIGN > 0x7f80_0000 { NAN } else { value.to_bits() };
}

#[cfg(test)]
mod tests {
    use kiln_ir::eval::Kernel;

    use super::*;

    const SCALARS: [Scalar; 4] = [Scalar::Bool, Scalar::I32, Scalar::U32, Scalar::F32];

    /// Edge values and random ones.
    fn words(scalar: Scalar) -> Vec<u32> {
        if scalar == Scalar::Bool {
            return vec![0, 1];
        }
        let edges = [0.0, 1e-45, 1e-10, 0.499_999_97, 0.5, 1.0, 1.5, 2.5, WHOLE - 0.5, WHOLE, WHOLE + 1.0];
        let large = [2_147_483_520.0, 2_147_483_648.0, 4_294_967_296.0, f32::MAX, f32::INFINITY, f32::NAN];
        let floats = edges.into_iter().chain(large).map(f32::to_bits);
        let mut random = fastrand::Rng::with_seed(1);
        let others = (0..60).flat_map(|_| [random.u32(..), (random.f32() * 40.0).to_bits()]);
        floats.chain([31, 32, 33, !SIGN]).chain(others).flat_map(|word| [word, word ^ SIGN]).collect()
    }

    fn compare(name: &str, rows: RowKernel, kernel: Kernel, scalar: Scalar) {
        let first = words(scalar);
        for &other in &first {
            let (second, mut out) = (vec![other; first.len()], vec![0; first.len()]);
            rows(&mut out, [&first, &second, &first]);
            for (&a, found) in first.iter().zip(out) {
                let expected = kernel.call(&[a, other, a].map(u64::from));
                assert_eq!(u64::from(found), expected, "{name} on {scalar:?} {a:#x} and {other:#x}");
            }
        }
    }

    #[test]
    fn rows_give_the_bits_of_the_evaluator() {
        use Op::*;
        let ops = [
            Select, And, Or, Xor, Not, Add, Sub, Mul, Div, Neg, Abs, Sign, Shl, Shr, Min, Max, Eq, Ne, Lt,
            Le, Gt, Ge, Floor, Ceil, Trunc, Round, Fract, Sqrt, Rsqrt, Step, Sin, Cos, Tan, Exp, Exp2, Log,
            Log2, Pow, Fma,
        ];
        for scalar in SCALARS {
            for (op, rows) in ops.into_iter().filter_map(|op| Some((op, of(op, scalar)?))) {
                compare(op.name(), rows, Kernel::of(op, scalar).unwrap(), scalar);
            }
            for (to, rows) in SCALARS.into_iter().filter_map(|to| Some((to, convert(scalar, to)?))) {
                compare(to.name(), rows, Kernel::convert(scalar, to), scalar);
            }
        }
    }

    /// An estimate that is too rough shows only in the rare lane that it rounds the wrong way.
    #[test]
    fn estimates_round_as_the_evaluator_does() {
        const STEP: usize = 8191;
        let first: Vec<u32> = (0..=u32::MAX).step_by(STEP).collect();
        let mut random = fastrand::Rng::with_seed(2);
        let second: Vec<u32> = first.iter().map(|_| (random.f32() * 8.0 - 4.0).to_bits()).collect();
        let mut out = vec![0; first.len()];
        for op in [Op::Sin, Op::Cos, Op::Tan, Op::Exp, Op::Exp2, Op::Log, Op::Log2, Op::Pow, Op::Fma] {
            let (rows, kernel) = (of(op, Scalar::F32).unwrap(), Kernel::of(op, Scalar::F32).unwrap());
            rows(&mut out, [&first, &second, &second]);
            for ((&a, &b), &found) in first.iter().zip(&second).zip(&out) {
                assert_eq!(
                    u64::from(found),
                    kernel.call(&[a, b, b].map(u64::from)),
                    "{op:?} of {a:#x} and {b:#x}"
                );
            }
        }
    }
}
