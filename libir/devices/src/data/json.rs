//! JSON by a declared type and layout.

use std::fmt::Write;

use kiln_ir::Scalar;
use kiln_ir::reflect::{DataType, Member};
use serde_json::Value;

use super::layout::{self, Run};
use super::unique_keys::UniqueKeys;
use crate::error::list;

type Fields = serde_json::Map<String, Value>;

/// Starts a string that stands for an address: before a name, or once that is located, before a number.
pub const ADDRESS_OF: char = '&';

/// Also takes the floats that JSON lacks without their quotes: a shell strips those, and Python writes none.
pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
    let parse = |text: &[u8]| {
        if text.contains(&b'{') {
            serde_json::from_slice::<UniqueKeys>(text)?;
        }
        serde_json::from_slice(text)
    };
    parse(text).or_else(|_| parse(&with_quoted_floats(text)))
}

fn with_quoted_floats(text: &[u8]) -> Vec<u8> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let (mut quoted, mut is_in_string, mut is_escaped) = (Vec::new(), false, false);
    for token in text.chunk_by(|a, b| is_in_word(a) && is_in_word(b)) {
        let magnitude = token.strip_prefix(b"-").unwrap_or(token);
        if !is_in_string
            && ["nan", "inf", "infinity"].iter().any(|word| magnitude.eq_ignore_ascii_case(word.as_bytes()))
        {
            quoted.extend([b"\"", token, b"\""].concat());
        } else {
            quoted.extend(token);
        }
        is_in_string ^= token == b"\"" && !is_escaped;
        is_escaped = token == b"\\" && !is_escaped;
    }
    quoted
}

pub fn has_addresses(value: &Value) -> bool {
    match value {
        Value::String(text) => text.starts_with(ADDRESS_OF),
        Value::Array(parts) => parts.iter().any(has_addresses),
        Value::Object(fields) => fields.values().any(has_addresses),
        _ => false,
    }
}

pub fn locate_addresses<E>(
    value: &mut Value,
    locate: &mut dyn FnMut(&str) -> Result<u64, E>,
) -> Result<(), E> {
    match value {
        Value::String(text) if let Some(name) = text.strip_prefix(ADDRESS_OF) => {
            *text = format!("{ADDRESS_OF}{}", locate(name)?)
        }
        Value::Array(parts) => parts.iter_mut().try_for_each(|part| locate_addresses(part, locate))?,
        Value::Object(fields) => fields.values_mut().try_for_each(|part| locate_addresses(part, locate))?,
        _ => {}
    }
    Ok(())
}

fn located_address(value: &Value) -> Option<u64> {
    value.as_str()?.strip_prefix(ADDRESS_OF)?.parse().ok()
}

/// How many elements `value` has for the run-time array of `ty`.
pub fn runtime_length(value: &Value, ty: &DataType) -> u64 {
    let last = match (value, ty) {
        (Value::Object(fields), DataType::Struct { members, .. }) => {
            members.last().and_then(|last| fields.get(last.name.as_str()))
        }
        _ => Some(value),
    };
    last.and_then(Value::as_array).map_or(0, |elements| elements.len() as u64)
}

/// Stores `value` as a `ty` at the start of `bytes`, which has room for it.
pub fn encode(value: &Value, ty: &DataType, bytes: &mut [u8]) -> Result<(), String> {
    store(value, ty, bytes).map_err(
        |Mismatch { path, problem }| {
            if path.is_empty() { problem } else { format!("at `{path}`, {problem}") }
        },
    )
}

struct Mismatch {
    path: String,
    problem: String,
}

impl Mismatch {
    fn new(problem: String) -> Mismatch {
        Mismatch { path: String::new(), problem }
    }

    fn within(mut self, step: String) -> Mismatch {
        self.path.insert_str(0, &step);
        self
    }
}

fn store(value: &Value, ty: &DataType, bytes: &mut [u8]) -> Result<(), Mismatch> {
    let mismatch = || Mismatch::new(format!("expected {}, found {}", expectation(ty), describe(value)));
    match (ty, value) {
        // GLSL also passes addresses as integers, and as two words.
        (
            DataType::Scalar { scalar: Scalar::Address | Scalar::U64 | Scalar::I64 }
            | DataType::Vector { scalar: Scalar::U32, lanes: 2 },
            _,
        ) if let Some(address) = located_address(value) => {
            bytes[..8].copy_from_slice(&address.to_le_bytes());
            Ok(())
        }
        (DataType::Scalar { scalar }, _) => {
            let size = scalar.bytes() as usize;
            let bits = scalar_bits(value, *scalar).ok_or_else(mismatch)?;
            bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            Ok(())
        }
        (DataType::Struct { members, .. }, Value::Object(fields))
            if !is_for_inner_struct(fields, members) =>
        {
            store_members(fields, members, bytes)
        }
        (DataType::Struct { members, .. }, _) => match &members[..] {
            [only] => store(value, &only.ty, &mut bytes[only.offset as usize..]),
            _ => Err(mismatch()),
        },
        (&DataType::Matrix { columns, rows, .. }, Value::Array(flat))
            if flat.len() == usize::from(columns * rows) =>
        {
            store(&flat.chunks(rows.into()).collect(), ty, bytes)
        }
        (_, Value::Array(parts)) => {
            let fits = |run: &Run| run.length.is_none_or(|length| length as usize == parts.len());
            let run = Run::of(ty).filter(fits).ok_or_else(mismatch)?;
            parts.iter().enumerate().try_for_each(|(index, part)| {
                store(part, &run.part, &mut bytes[index * run.stride..])
                    .map_err(|error| error.within(format!("[{index}]")))
            })
        }
        _ => Err(mismatch()),
    }
}

/// Whether `fields` are those of a struct that is the only member of another.
fn is_for_inner_struct(fields: &Fields, members: &[Member]) -> bool {
    matches!(members, [Member { name, ty: DataType::Struct { .. }, .. }] if !fields.contains_key(name.as_str()))
}

fn store_members(fields: &Fields, members: &[Member], bytes: &mut [u8]) -> Result<(), Mismatch> {
    if let Some(stray) = fields.keys().find(|key| members.iter().all(|member| member.name != **key)) {
        let names = list(members.iter().map(|member| &member.name));
        return Err(Mismatch::new(format!("expected the members {names}, found `{stray}`")));
    }
    members.iter().try_for_each(|Member { name, offset, ty, .. }| {
        let missing =
            || Mismatch::new(format!("the member `{name}`, of type {}, is missing", layout::display(ty)));
        let field = fields.get(name.as_str()).ok_or_else(missing)?;
        store(field, ty, &mut bytes[*offset as usize..]).map_err(|error| error.within(format!(".{name}")))
    })
}

/// `value` as a `scalar`, if it is one and in range.
fn scalar_bits(value: &Value, scalar: Scalar) -> Option<u64> {
    if scalar.is_float() {
        let number = match value {
            Value::String(word) => word.parse().ok().filter(|number: &f64| !number.is_finite())?,
            _ => value.as_f64()?,
        };
        return scalar.fit_float(number);
    }
    if scalar == Scalar::Address {
        // Any other number would point at memory that is not the job's.
        return (value.is_null() || value.as_u64() == Some(0)).then_some(0);
    }
    if scalar == Scalar::Bool {
        return value.as_bool().map(u64::from).or(value.as_u64().filter(|&number| number <= 1));
    }
    let number = value.as_number()?;
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
    scalar.fit_integer(number.as_i128().or(number.as_f64().filter(exact).map(|float| float as i128))?)
}

/// The `scalar` at the start of `bytes`.
pub fn load_bits(scalar: Scalar, bytes: &[u8]) -> u64 {
    bytes[..scalar.bytes() as usize].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn expectation(ty: &DataType) -> String {
    let name = layout::display(ty);
    match ty {
        DataType::Struct { members, .. } => {
            format!("{name}, an object with {}", list(members.iter().map(|member| &member.name)))
        }
        DataType::Scalar { scalar: Scalar::Address } => "an address, as `&NAME` or `null`".into(),
        DataType::Matrix { columns, .. } => format!("{name}, an array of {columns} columns"),
        _ => name,
    }
}

pub fn describe(value: &Value) -> String {
    match value {
        Value::Array(parts) => format!("an array of {}", parts.len()),
        Value::Object(_) => "an object".into(),
        _ if located_address(value).is_some() => "an address".into(),
        _ => value.to_string(),
    }
}

/// The `ty` at the start of `bytes`, on one line.
pub fn decode(ty: &DataType, bytes: &[u8]) -> String {
    let mut text = String::new();
    write_value(&mut text, ty, bytes);
    text
}

fn write_value(text: &mut String, ty: &DataType, bytes: &[u8]) {
    if let DataType::Scalar { scalar } = *ty {
        write_scalar(text, scalar, load_bits(scalar, bytes));
    } else if let DataType::Struct { members, .. } = ty {
        text.push('{');
        for (index, member) in members.iter().enumerate() {
            let _ =
                write!(text, "{}{}:", if index == 0 { "" } else { "," }, Value::from(member.name.as_str()));
            write_value(text, &member.ty, &bytes[member.offset as usize..]);
        }
        text.push('}');
    } else if let Some(run) = Run::of(ty) {
        text.push('[');
        for index in 0..run.length_in(bytes.len()) {
            text.push_str(if index == 0 { "" } else { "," });
            write_value(text, &run.part, &bytes[index * run.stride..]);
        }
        text.push(']');
    }
}

/// JSON has no numbers that are not finite, so those are the strings `"NaN"`, `"inf"` and `"-inf"`.
fn write_scalar(text: &mut String, scalar: Scalar, bits: u64) {
    let _ = match scalar {
        Scalar::Bool => write!(text, "{}", bits != 0),
        _ if !scalar.is_float() => write!(text, "{}", scalar.integer(bits)),
        _ => match scalar.decode(bits) {
            number if !number.is_finite() => write!(text, "\"{number}\""),
            number if scalar == Scalar::F64 => write!(text, "{number:?}"),
            number => write!(text, "{:?}", number as f32),
        },
    };
}
