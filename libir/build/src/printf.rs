//! Turns a `debugPrintf` into a `Print`.

use kiln_ir::codes::*;
use kiln_ir::format::{Notation, Piece, Style};
use kiln_ir::{Builder, Diagnostic, Format, Op, Scalar, Type, Value};

use super::{Checked, Result};

/// C's, for `%f` and `%e`.
const DEFAULT_PRECISION: u8 = 6;

pub fn printf(b: &mut Builder, text: &str, arguments: &[Value]) -> Result<()> {
    let span = b.span;
    let wrong = |message: String| Diagnostic::error(E0402, message).at(span);
    let (mut format, mut printed, mut arguments) = (Format::default(), Vec::new(), arguments.iter());
    // A print is a line already.
    let mut text = text.strip_suffix('\n').unwrap_or(text);
    while let Some((before, rest)) = text.split_once('%') {
        format.push_text(before);
        if let Some(rest) = rest.strip_prefix('%') {
            format.push_text("%");
            text = rest;
            continue;
        }
        let (conversion, after) = Conversion::parse(rest).ok_or_else(|| {
            let spelling = rest.split_inclusive(char::is_alphabetic).next().unwrap_or("");
            wrong(format!("`%{spelling}` is no conversion that `debugPrintf` knows"))
        })?;
        let &argument = arguments
            .next()
            .ok_or_else(|| wrong("the format has more conversions than there are arguments".into()))?;
        let argument = conversion.retype(b, argument)?;
        // Kiln would put a whole vector in parentheses.
        for (index, lane) in b.parts(argument).into_iter().enumerate() {
            format.push_text(if index > 0 { ", " } else { "" });
            format.pieces.push(Piece::Argument(printed.len() as u32, conversion.style));
            printed.push(lane);
        }
        text = after;
    }
    format.push_text(text);
    let format = b.module.formats.push(format);
    b.run(Op::Print(format), &printed, None).map(drop)
}

struct Conversion {
    letter: char,
    style: Style,
}

impl Conversion {
    /// Reads what follows a `%`: `[0][width][.precision][v2|v3|v4][l]letter`.
    fn parse(text: &str) -> Option<(Conversion, &str)> {
        let (numbers, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (width, precision) = match numbers.split_once('.') {
            Some((width, precision)) => (width, Some(precision.parse().ok()?)),
            None => (numbers, None),
        };
        let rest = ["v2", "v3", "v4"].iter().find_map(|lanes| rest.strip_prefix(lanes)).unwrap_or(rest);
        let mut rest = rest.trim_start_matches('l').chars();
        let letter = rest.next()?;
        let (notation, precision) = match letter {
            'd' | 'i' | 'u' => (Notation::Plain, None),
            'x' | 'p' => (Notation::Hex, None),
            'X' => (Notation::UpperHex, None),
            'o' => (Notation::Octal, None),
            'f' | 'F' => (Notation::Plain, precision.or(Some(DEFAULT_PRECISION))),
            'e' | 'E' => (Notation::Exponent, precision.or(Some(DEFAULT_PRECISION))),
            'g' | 'G' | 'a' | 'A' => (Notation::Plain, None),
            _ => return None,
        };
        let zero_fill = width.len() > 1 && width.starts_with('0');
        let width = if width.is_empty() { 0 } else { width.parse().ok()? };
        let rest =
            if letter == 'u' { rest.as_str().strip_prefix('l') } else { None }.unwrap_or(rest.as_str());
        Some((Conversion { letter, style: Style { width, zero_fill, precision, notation } }, rest))
    }

    /// In C the conversion, not the argument, says what the bits mean.
    fn retype(&self, b: &mut Builder, argument: Value) -> Result<Value> {
        let (scalar, lanes) = b.lanes_of(argument)?;
        let (narrow, wide) = match self.letter {
            'd' | 'i' => (Scalar::I32, Scalar::I64),
            'u' | 'x' | 'X' | 'o' | 'p' => (Scalar::U32, Scalar::U64),
            _ => (Scalar::F32, Scalar::F64),
        };
        match scalar {
            _ if scalar == Scalar::Bool || scalar.bytes() < 4 => b.cast(argument, narrow),
            _ => {
                b.reinterpret(argument, Type::vector(if scalar.bytes() == 8 { wide } else { narrow }, lanes))
            }
        }
    }
}
