//! NumPy's types of numbers, and their conversion to a shader's scalars.

use std::fmt;

use kiln_ir::{Class, Scalar};
use npyz::{DType, TypeChar};

/// The type of one number in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub kind: TypeChar,
    pub bytes: usize,
}

/// A number of any type, exactly.
#[derive(Clone, Copy)]
enum Exact {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// NumPy has no storage floats, so those are their bits.
    pub fn of(scalar: Scalar) -> Number {
        let kind = match scalar {
            Scalar::Bool => return Number { kind: TypeChar::Bool, bytes: 1 },
            _ if scalar.is_signed() => TypeChar::Int,
            _ if Class::Float.admits(scalar) => TypeChar::Float,
            _ => TypeChar::Uint,
        };
        Number { kind, bytes: scalar.bytes() as usize }
    }

    pub fn dtype(self) -> DType {
        let order = if self.bytes == 1 { '|' } else { '<' };
        DType::Plain(
            format!("{order}{}{}", self.kind.to_str(), self.bytes).parse().expect("a type of NumPy's"),
        )
    }

    /// Stores the number at the start of `source` as the `scalar` at the start of `target`, if it fits. A float
    /// may round to a narrower one; any other value must stay what it is.
    pub fn store(self, source: &[u8], scalar: Scalar, target: &mut [u8]) -> Result<(), String> {
        if self == Number::of(scalar) {
            target[..self.bytes].copy_from_slice(&source[..self.bytes]);
            return Ok(());
        }
        let value = self.load(source);
        let bits =
            value.bits(scalar).ok_or_else(|| format!("the {self} {value} does not fit {}", scalar.name()))?;
        let size = scalar.bytes() as usize;
        target[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    fn load(self, source: &[u8]) -> Exact {
        let bits = source[..self.bytes].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (TypeChar::Float, 2) => Exact::Float(Scalar::F16.decode(bits)),
            (TypeChar::Float, 4) => Exact::Float(Scalar::F32.decode(bits)),
            (TypeChar::Float, _) => Exact::Float(Scalar::F64.decode(bits)),
            (TypeChar::Int, _) => Exact::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Exact::Integer(bits.into()),
        }
    }
}

impl Exact {
    fn bits(self, scalar: Scalar) -> Option<u64> {
        match self {
            Exact::Float(float) if scalar.is_float() => scalar.fit_float(float),
            Exact::Float(float) if float.fract() == 0.0 => Exact::Integer(float as i128).bits(scalar),
            Exact::Float(_) => None,
            Exact::Integer(integer) if scalar.is_float() => {
                let bits = scalar.encode(integer as f64);
                (scalar.decode(bits) as i128 == integer).then_some(bits)
            }
            Exact::Integer(integer) => scalar.fit_integer(integer),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            TypeChar::Bool => f.write_str("bool"),
            TypeChar::Int => write!(f, "int{}", self.bytes * 8),
            TypeChar::Uint => write!(f, "uint{}", self.bytes * 8),
            _ => write!(f, "float{}", self.bytes * 8),
        }
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exact::Integer(integer) => write!(f, "{integer}"),
            Exact::Float(float) => write!(f, "{float:?}"),
        }
    }
}
