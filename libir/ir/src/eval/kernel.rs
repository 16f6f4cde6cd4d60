//! Ops on single scalars.
//!
//! Integers are worked out in `i128` and floats in `f64`, then cut or rounded to their type. That is exact for
//! the basic float operations, since `f64` has more than twice the digits of `f32`.

use crate::{Op, Scalar};

/// One op on one type, as a function from its operands' bits to its result's.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Unary(fn(u64) -> u64),
    Binary(fn(u64, u64) -> u64),
    Ternary(fn(u64, u64, u64) -> u64),
    Quaternary(fn(u64, u64, u64, u64) -> u64),
}

use Kernel::*;

/// Evaluates `$body` with `$name` as the [`Of`] that stands for `$scalar`.
macro_rules! with_type {
    ($scalar:expr, [$($variant:ident)*], $name:ident => $body:expr) => {
        match $scalar {
            $(Scalar::$variant => {
                const $name: usize = Scalar::$variant as usize;
                Some($body)
            })*
            #[allow(unreachable_patterns)]
            _ => None,
        }
    };
}

impl Kernel {
    pub(super) const SELECT: Self = Ternary(|condition, a, b| if condition != 0 { a } else { b });

    /// The kernel of an op whose first operand is a `scalar`, if one kernel does it all.
    pub fn of(op: Op, scalar: Scalar) -> Option<Kernel> {
        match op {
            Op::Select => Some(Self::SELECT),
            Op::And => Some(Binary(|a, b| a & b)),
            Op::Or => Some(Binary(|a, b| a | b)),
            Op::Xor => Some(Binary(|a, b| a ^ b)),
            _ if scalar.is_float() => with_type!(scalar, [F16 F32 F64], S => Of::<S>::float_op(op))?,
            Op::Eq => Some(Binary(|a, b| (a == b).into())),
            Op::Ne => Some(Binary(|a, b| (a != b).into())),
            Op::Not if scalar == Scalar::Bool => Some(Unary(|a| a ^ 1)),
            _ => with_type!(scalar, [I8 U8 I16 U16 I32 U32 I64 U64], S => Of::<S>::integer_op(op))?,
        }
    }

    /// The kernel of [`Op::Convert`].
    pub fn convert(from: Scalar, to: Scalar) -> Kernel {
        macro_rules! between {
            ($scalars:tt) => {
                with_type!(from, $scalars, FROM => with_type!(to, $scalars, TO => Unary(Of::<TO>::convert_from::<FROM>)))
            };
        }
        crate::with_scalar_names!(between!()).flatten().expect("every scalar is listed")
    }

    #[inline]
    pub fn call(self, args: &[u64]) -> u64 {
        match self {
            Unary(kernel) => kernel(args[0]),
            Binary(kernel) => kernel(args[0], args[1]),
            Ternary(kernel) => kernel(args[0], args[1], args[2]),
            Quaternary(kernel) => kernel(args[0], args[1], args[2], args[3]),
        }
    }
}

/// A [`Scalar`] as a Rust type, so that each kernel is compiled for its own.
struct Of<const S: usize>;

type Single = Of<{ Scalar::F32 as usize }>;

impl<const S: usize> Of<S> {
    const TYPE: Scalar = Scalar::ALL[S];
    const WIDTH: u64 = Self::TYPE.bits() as u64;
    const MASK: u64 = Self::TYPE.mask();
    const SIGN: u64 = 1 << (Self::WIDTH - 1);

    fn integer_op(op: Op) -> Option<Kernel> {
        Some(match op {
            Op::Add => Binary(|a, b| a.wrapping_add(b) & Self::MASK),
            Op::Sub => Binary(|a, b| a.wrapping_sub(b) & Self::MASK),
            Op::Mul => Binary(|a, b| a.wrapping_mul(b) & Self::MASK),
            Op::MulHigh => Binary(|a, b| Self::cut(Self::int(a).wrapping_mul(Self::int(b)) >> Self::WIDTH)),
            Op::Div => Binary(|a, b| Self::int(a).checked_div(Self::int(b)).map_or(a, Self::cut)),
            Op::Rem => Binary(|a, b| Self::int(a).checked_rem(Self::int(b)).map_or(0, Self::cut)),
            Op::Mod => Binary(|a, b| {
                let (rest, divisor) = (Self::int(a).checked_rem(Self::int(b)).unwrap_or(0), Self::int(b));
                Self::cut(if rest != 0 && (rest < 0) != (divisor < 0) { rest + divisor } else { rest })
            }),
            Op::Neg => Unary(|a| a.wrapping_neg() & Self::MASK),
            Op::Abs => Unary(|a| Self::cut(Self::int(a).abs())),
            Op::Sign => Unary(|a| Self::cut(Self::int(a).signum())),
            Op::Min => Binary(|a, b| if Self::int(a) < Self::int(b) { a } else { b }),
            Op::Max => Binary(|a, b| if Self::int(a) > Self::int(b) { a } else { b }),
            Op::Lt => Binary(|a, b| (Self::int(a) < Self::int(b)).into()),
            Op::Le => Binary(|a, b| (Self::int(a) <= Self::int(b)).into()),
            Op::Gt => Binary(|a, b| (Self::int(a) > Self::int(b)).into()),
            Op::Ge => Binary(|a, b| (Self::int(a) >= Self::int(b)).into()),
            Op::Not => Unary(|a| a ^ Self::MASK),
            Op::Shl => Binary(|a, count| (a << (count % Self::WIDTH)) & Self::MASK),
            Op::Shr => Binary(|a, count| Self::cut(Self::int(a) >> (count % Self::WIDTH))),
            Op::CountOnes => Unary(|a| a.count_ones().into()),
            Op::CountLeadingZeros => Unary(|a| u64::from(a.leading_zeros()) - (64 - Self::WIDTH)),
            Op::CountTrailingZeros => Unary(|a| u64::from(a.trailing_zeros()).min(Self::WIDTH)),
            Op::FirstLeadingBit => Unary(|a| {
                let differing = if Self::int(a) < 0 { a ^ Self::MASK } else { a };
                differing.checked_ilog2().map_or(Self::MASK, u64::from)
            }),
            Op::FirstTrailingBit => Unary(|a| if a == 0 { Self::MASK } else { a.trailing_zeros().into() }),
            Op::ReverseBits => Unary(|a| a.reverse_bits() >> (64 - Self::WIDTH)),
            Op::ExtractBits => Ternary(|a, offset, count| {
                let (offset, ones) = Self::field(offset, count);
                let field = (Self::int(a) >> offset) & ones;
                Self::cut(if Self::TYPE.is_signed() && field > ones / 2 { field | !ones } else { field })
            }),
            Op::InsertBits => Quaternary(|a, field, offset, count| {
                let (offset, ones) = Self::field(offset, count);
                let place = Self::cut(ones << offset);
                (a & !place) | (Self::cut(Self::int(field) << offset) & place)
            }),
            _ => return None,
        })
    }

    fn float_op(op: Op) -> Option<Kernel> {
        macro_rules! unary {
            ($function:expr) => {
                Unary(|a| Self::round($function(Self::float(a))))
            };
        }
        macro_rules! binary {
            ($function:expr) => {
                Binary(|a, b| Self::round($function(Self::float(a), Self::float(b))))
            };
        }
        Some(match op {
            Op::Add => binary!(|a: f64, b: f64| a + b),
            Op::Sub => binary!(|a: f64, b: f64| a - b),
            Op::Mul => binary!(|a: f64, b: f64| a * b),
            Op::Div => binary!(|a: f64, b: f64| a / b),
            Op::Neg => Unary(|a| a ^ Self::SIGN),
            Op::Abs => Unary(|a| a & !Self::SIGN),
            Op::Sign => unary!(|a: f64| f64::from(i8::from(a > 0.0) - i8::from(a < 0.0))),
            Op::Min => binary!(minimum),
            Op::Max => binary!(|a: f64, b: f64| -minimum(-a, -b)),
            Op::Eq => Binary(|a, b| (Self::float(a) == Self::float(b)).into()),
            Op::Ne => Binary(|a, b| (Self::float(a) != Self::float(b)).into()),
            Op::Lt => Binary(|a, b| (Self::float(a) < Self::float(b)).into()),
            Op::Le => Binary(|a, b| (Self::float(a) <= Self::float(b)).into()),
            Op::Gt => Binary(|a, b| (Self::float(a) > Self::float(b)).into()),
            Op::Ge => Binary(|a, b| (Self::float(a) >= Self::float(b)).into()),
            Op::IsNan => Unary(|a| Self::float(a).is_nan().into()),
            Op::IsInf => Unary(|a| Self::float(a).is_infinite().into()),
            Op::Fma => Ternary(|a, b, c| {
                let (a, b, c) = (Self::float(a), Self::float(b), Self::float(c));
                Self::round(match Self::TYPE {
                    Scalar::F32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
                    _ => libm::fma(a, b, c),
                })
            }),
            Op::Floor => unary!(libm::floor),
            Op::Ceil => unary!(libm::ceil),
            Op::Trunc => unary!(libm::trunc),
            Op::Round => unary!(libm::roundeven),
            Op::Fract => unary!(|a| a - libm::floor(a)),
            Op::Sqrt => unary!(libm::sqrt),
            Op::Rsqrt => unary!(|a| 1.0 / libm::sqrt(a)),
            Op::Exp => unary!(libm::exp),
            Op::Exp2 => unary!(libm::exp2),
            Op::Log => unary!(libm::log),
            Op::Log2 => unary!(libm::log2),
            Op::Pow => binary!(libm::pow),
            Op::Sin => unary!(libm::sin),
            Op::Cos => unary!(libm::cos),
            Op::Tan => unary!(libm::tan),
            Op::Asin => unary!(libm::asin),
            Op::Acos => unary!(libm::acos),
            Op::Atan => unary!(libm::atan),
            Op::Atan2 => binary!(libm::atan2),
            Op::Sinh => unary!(libm::sinh),
            Op::Cosh => unary!(libm::cosh),
            Op::Tanh => unary!(libm::tanh),
            Op::Asinh => unary!(libm::asinh),
            // libm gives numbers for some negative operands.
            Op::Acosh => unary!(|a: f64| if a < 1.0 { f64::NAN } else { libm::acosh(a) }),
            Op::Atanh => unary!(libm::atanh),
            Op::Radians => unary!(f64::to_radians),
            Op::Degrees => unary!(f64::to_degrees),
            Op::Step => binary!(|edge: f64, x: f64| f64::from(edge <= x)),
            Op::Ldexp => Binary(|a, power| Self::round(libm::scalbn(Self::float(a), power as i32))),
            Op::FrexpFraction => unary!(|a| libm::frexp(a).0),
            Op::FrexpExponent => Unary(|a| (libm::frexp(Self::float(a)).1 as u32).into()),
            Op::QuantizeToF16 => unary!(|a| Scalar::F16.decode(Scalar::F16.encode(a))),
            _ => return None,
        })
    }

    fn convert_from<const FROM: usize>(bits: u64) -> u64 {
        let from = Of::<FROM>::TYPE;
        match Self::TYPE {
            Scalar::Bool => (from.decode(bits) != 0.0).into(),
            to if to.is_storage_float() => {
                Self::round(Scalar::F32.decode(Single::convert_from::<FROM>(bits)))
            }
            // Straight from the integer: by way of `f64`, a 64-bit one would be rounded twice.
            Scalar::F32 if from.bytes() == 8 && !from.is_float() => {
                (from.integer(bits) as f32).to_bits().into()
            }
            to if to.is_float() => Self::round(from.decode(bits)),
            to if from.is_float() => {
                let (low, high) = const { shared_range(Of::<FROM>::TYPE, Self::TYPE) };
                to.encode(from.decode(bits).clamp(low, high))
            }
            _ => Self::cut(from.integer(bits)),
        }
    }

    /// A bit field's offset, and as many ones as it is wide, once both are clamped to fit.
    fn field(offset: u64, count: u64) -> (u64, i128) {
        let offset = offset.min(Self::WIDTH);
        (offset, (1 << count.min(Self::WIDTH - offset)) - 1)
    }

    fn int(bits: u64) -> i128 {
        Self::TYPE.integer(bits)
    }

    fn cut(integer: i128) -> u64 {
        integer as u64 & Self::MASK
    }

    fn float(bits: u64) -> f64 {
        Self::TYPE.decode(bits)
    }

    /// Processors differ in the sign and payload of the NaNs that they make, so all become one.
    fn round(number: f64) -> u64 {
        match Self::TYPE.float_format() {
            Some(format) if number.is_nan() => format.nan(),
            Some(format) if !format.has_infinity => {
                let bits = Self::TYPE.encode(number);
                if Self::float(bits).is_nan() { format.nan() } else { bits }
            }
            _ => Self::TYPE.encode(number),
        }
    }
}

/// The lowest and the highest integer that both a float type and an integer type hold.
const fn shared_range(float: Scalar, integer: Scalar) -> (f64, f64) {
    let (digits, largest) = match float {
        Scalar::F16 => (11, 65504.0),
        Scalar::F64 => (53, f64::MAX),
        // A storage float converts by way of `f32`.
        _ => (24, f64::MAX),
    };
    let magnitude = integer.bits() - integer.is_signed() as u32;
    let high = ((1u128 << magnitude) - (1 << magnitude.saturating_sub(digits))) as f64;
    let low = if integer.is_signed() { -((1u128 << magnitude) as f64) } else { 0.0 };
    (low.max(-largest), high.min(largest))
}

/// `f64::min` leaves the order of the zeros to the processor; here -0 is the lower.
fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}
