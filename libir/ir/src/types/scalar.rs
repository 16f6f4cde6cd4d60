//! The table of scalars. All that the IR knows of a scalar follows from its row.

use serde::{Deserialize, Serialize};

use super::Type;

/// What a scalar's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarKind {
    Bool,
    Signed,
    Unsigned,
    Float(FloatFormat),
    Address,
}

/// A sign, then an exponent, then a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    /// Without infinities, the greatest exponent holds numbers too, and NaN alone has all bits set.
    pub has_infinity: bool,
    /// Without arithmetic it is a *storage float*, which is only moved, converted, and multiplied in cooperative matrices.
    pub has_arithmetic: bool,
}

const fn float(exponent_bits: u32, fraction_bits: u32) -> ScalarKind {
    ScalarKind::Float(FloatFormat { exponent_bits, fraction_bits, has_infinity: true, has_arithmetic: true })
}

const fn storage_float(exponent_bits: u32, fraction_bits: u32, has_infinity: bool) -> ScalarKind {
    ScalarKind::Float(FloatFormat { exponent_bits, fraction_bits, has_infinity, has_arithmetic: false })
}

/// Hands the names of the scalars to a macro, after any tokens of its own.
#[macro_export]
macro_rules! with_scalar_names {
    ($callback:ident!($($own:tt)*)) => {
        $callback! { $($own)* [Bool I32 U32 I64 U64 F16 F32 F64 I8 U8 I16 U16 BF16 F8E4M3 F8E5M2 Address] }
    };
}

/// A row is `Variant "name" bytes kind;`.
macro_rules! scalars {
    ($($(#[$doc:meta])* $variant:ident $name:literal $bytes:literal $kind:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Scalar {
            $($(#[$doc])* $variant,)*
        }

        impl Scalar {
            pub const ALL: [Scalar; [$($name),*].len()] = [$(Scalar::$variant),*];

            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            #[inline]
            pub const fn bytes(self) -> u32 {
                match self {
                    $(Scalar::$variant => $bytes,)*
                }
            }

            #[inline]
            pub const fn kind(self) -> ScalarKind {
                use ScalarKind::*;
                match self {
                    $(Scalar::$variant => const { $kind },)*
                }
            }
        }
    };
}

scalars! {
    /// In memory it is a `u32`, true unless zero.
    Bool "bool" 4 Bool;
    I32 "i32" 4 Signed;
    U32 "u32" 4 Unsigned;
    I64 "i64" 8 Signed;
    U64 "u64" 8 Unsigned;
    F16 "f16" 2 float(5, 10);
    F32 "f32" 4 float(8, 23);
    F64 "f64" 8 float(11, 52);
    I8 "i8" 1 Signed;
    U8 "u8" 1 Unsigned;
    I16 "i16" 2 Signed;
    U16 "u16" 2 Unsigned;
    BF16 "bf16" 2 storage_float(8, 7, true);
    F8E4M3 "f8e4m3" 1 storage_float(4, 3, false);
    F8E5M2 "f8e5m2" 1 storage_float(5, 2, true);
    /// Where a byte of a buffer is on the device. Zero is no place. It is moved, and cast to and from 64 other bits.
    Address "address" 8 Address;
}

impl Scalar {
    #[inline]
    pub const fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// The bits that a value of this type may set in a `u64`.
    #[inline]
    pub const fn mask(self) -> u64 {
        if matches!(self, Self::Bool) { 1 } else { u64::MAX >> (64 - self.bits()) }
    }

    #[inline]
    pub const fn float_format(self) -> Option<FloatFormat> {
        if let ScalarKind::Float(format) = self.kind() { Some(format) } else { None }
    }

    /// Storage floats too.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), ScalarKind::Float(_))
    }

    #[inline]
    pub const fn is_storage_float(self) -> bool {
        matches!(self.kind(), ScalarKind::Float(FloatFormat { has_arithmetic: false, .. }))
    }

    #[inline]
    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a signed integer.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self.kind(), ScalarKind::Signed)
    }

    #[inline]
    pub const fn is_unsigned(self) -> bool {
        matches!(self.kind(), ScalarKind::Unsigned)
    }

    /// An integer of fewer than 32 bits, or a storage float.
    #[inline]
    pub const fn is_narrow(self) -> bool {
        self.is_storage_float() || self.is_integer() && self.bytes() < 4
    }

    /// The integer with so many bits and this sign.
    pub fn integer_of(bits: u32, is_signed: bool) -> Option<Scalar> {
        Self::ALL.into_iter().find(|it| it.is_integer() && it.bits() == bits && it.is_signed() == is_signed)
    }

    /// The integer that is as wide, with this sign.
    pub fn with_sign(self, is_signed: bool) -> Scalar {
        Self::integer_of(self.bits(), is_signed).expect("every width has its integers")
    }

    /// The unsigned integer that is as wide.
    pub fn unsigned(self) -> Scalar {
        self.with_sign(false)
    }

    /// For a narrow scalar, the one of 32 bits that has all its values. Any other stays.
    pub fn widened(self) -> Scalar {
        match self.kind() {
            _ if !self.is_narrow() => self,
            ScalarKind::Signed => Scalar::I32,
            ScalarKind::Unsigned => Scalar::U32,
            _ => Scalar::F32,
        }
    }

    #[inline]
    pub const fn ty(self) -> Type {
        Type::vector(self, 1)
    }
}

impl FloatFormat {
    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The mask of the sign.
    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The bits of the greatest number. Those of what is too great for the format are one more.
    pub const fn greatest(self) -> u64 {
        if self.has_infinity { self.sign() - (1 << self.fraction_bits) - 1 } else { self.sign() - 2 }
    }

    /// The NaN that every op gives.
    pub const fn nan(self) -> u64 {
        (self.greatest() + 1) | 1 << (self.fraction_bits - 1)
    }

    /// The bits of the nearest number, with ties to even. The format must be narrower than `f64`.
    pub(crate) fn encode(self, number: f64) -> u64 {
        let sign = if number.is_sign_negative() { self.sign() } else { 0 };
        if !number.is_finite() {
            return sign | if number.is_nan() { self.nan() } else { self.greatest() + 1 };
        }
        // Subnormals have the spacing of the least exponent. A fraction that rounds up carries into the exponent.
        let least = 1 - self.bias();
        let exponent = libm::ilogb(number).max(least);
        let steps = libm::roundeven(libm::scalbn(number.abs(), self.fraction_bits as i32 - exponent));
        sign | ((((exponent - least) as u64) << self.fraction_bits) + steps as u64).min(self.greatest() + 1)
    }

    pub(crate) fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign() - 1);
        let number = match magnitude.checked_sub(self.greatest()) {
            Some(1) if self.has_infinity => f64::INFINITY,
            Some(1..) => f64::NAN,
            _ => {
                let exponent = (magnitude >> self.fraction_bits).max(1);
                let steps = magnitude - ((exponent - 1) << self.fraction_bits);
                libm::scalbn(steps as f64, exponent as i32 - self.bias() - self.fraction_bits as i32)
            }
        };
        if bits & self.sign() == 0 { number } else { -number }
    }
}
