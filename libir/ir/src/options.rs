//! NZSL's options. The reader has built their values into the code, so a module only remembers them for its
//! reflection.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Name, Scalar};

/// An `option` of the program or of a module that it imports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceOption {
    pub name: Name,
    /// As the source spells it.
    #[serde(rename = "type")]
    pub ty: Name,
    /// The names of the variants, if the type is an enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Name>,
    #[serde(default)]
    pub default: Option<OptionValue>,
    /// What the code was made with. `None` only in a listing, for an option that still needs a value.
    #[serde(default)]
    pub value: Option<OptionValue>,
}

/// The value of an option. It displays as a define spells it, and serialises as a bare bool, number or string.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum OptionValue {
    /// A `bool`.
    Bool(bool),
    /// An integer of any type, if it fits.
    Integer(i64),
    /// A `u64` that is too large for [`OptionValue::Integer`].
    Unsigned(u64),
    /// A finite float of any type.
    Float(f64),
    /// Anything else, as an expression: an enum's variant, `vec2[f32](0.0, 1.0)`, `f32.Infinity`.
    Expression(String),
}

impl OptionValue {
    /// The `scalar` that has these bits.
    #[doc(hidden)]
    pub fn of_scalar(scalar: Scalar, bits: u64) -> OptionValue {
        let number = scalar.decode(bits);
        match scalar {
            Scalar::Bool => OptionValue::Bool(bits != 0),
            _ if !scalar.is_float() => {
                i64::try_from(scalar.integer(bits)).map_or(OptionValue::Unsigned(bits), OptionValue::Integer)
            }
            _ if number.is_nan() => OptionValue::Expression(format!("{}.NaN", scalar.name())),
            _ if number.is_infinite() => {
                let sign = if number < 0.0 { "-" } else { "" };
                OptionValue::Expression(format!("{sign}{}.Infinity", scalar.name()))
            }
            Scalar::F64 => OptionValue::Float(number),
            // The shortest decimal that gives these bits: 0.1, and not 0.10000000149011612.
            _ => OptionValue::Float((number as f32).to_string().parse().unwrap_or(number)),
        }
    }
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OptionValue::Bool(value) => value.fmt(f),
            OptionValue::Integer(value) => value.fmt(f),
            OptionValue::Unsigned(value) => value.fmt(f),
            // This keeps the point of `1.0`.
            OptionValue::Float(value) => write!(f, "{value:?}"),
            OptionValue::Expression(text) => text.fmt(f),
        }
    }
}
