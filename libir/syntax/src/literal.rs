//! Reads the text of number and string tokens.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Scalar, Span};

use crate::{Dialect, Expr, Language};

pub fn number(text: &str, span: Span, language: Language) -> Result<Expr, Diagnostic> {
    let cleaned = if text.contains('_') { &text.replace('_', "") } else { text };
    let (radix, body) = match cleaned.split_at_checked(2) {
        Some(("0x" | "0X", body)) => (16, body),
        Some(("0b" | "0B", body)) => (2, body),
        _ => (10, cleaned),
    };
    let suffix = match body.chars().last() {
        Some('u') => Some(Scalar::U32),
        Some('i') => Some(Scalar::I32),
        Some('f') if radix == 10 => Some(Scalar::F32),
        Some('h') if radix == 10 => Some(Scalar::F16),
        _ => None,
    };
    let digits = &body[..body.len() - usize::from(suffix.is_some())];
    let has_exponent = radix == 10 && digits.contains(['e', 'E']);
    let is_float = has_exponent || digits.contains('.') || suffix.is_some_and(Scalar::is_float);
    let malformed = || Diagnostic::error(E0103, format!("`{text}` is not a number"));
    let too_large = || Diagnostic::error(E0104, format!("`{text}` does not fit in 64 bits"));

    let number = if !is_float {
        if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
            return Err(malformed());
        }
        let value = u64::from_str_radix(digits, radix).map_err(|_| too_large())?;
        if i64::try_from(value).is_err() {
            language.require(Dialect::Kiln, "an integer of 2^63 or more")?;
        }
        Expr::Int(value, span)
    } else if radix != 10 {
        return Err(malformed().note("a float is written in base 10"));
    } else if suffix.is_some_and(Scalar::is_integer) {
        return Err(malformed().note("the suffixes of a float are `f` and `h`"));
    } else {
        let value: f64 = digits.parse().map_err(|_| match digits.split_once('.') {
            Some((whole, letters)) if letters.chars().all(|letter| "xrs".contains(letter)) => malformed()
                .help(format!("to swizzle a number, write `{whole}.0.{letters}` or `({whole}).{letters}`")),
            _ => malformed(),
        })?;
        if value.is_infinite() {
            return Err(too_large());
        }
        Expr::Float(value, span)
    };
    if has_exponent {
        language.require(Dialect::Kiln, "an exponent in a number")?;
    }
    let Some(suffix) = suffix else { return Ok(number) };
    language.require(Dialect::Kiln, "a suffix on a number")?;
    Ok(Expr::Suffixed(Box::new(number), suffix, span))
}

/// The text of a string literal, which is given with its quotes.
pub fn unescape(quoted: &str) -> Result<String, Diagnostic> {
    let mut characters = quoted[1..quoted.len() - 1].chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => match characters.next().unwrap_or('\\') {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                same @ ('"' | '\\') => same,
                other => {
                    return Err(Diagnostic::error(
                        E0105,
                        format!("unknown escape `\\{}`", other.escape_debug()),
                    )
                    .note(r#"the escapes are `\n`, `\r`, `\t`, `\"` and `\\`"#));
                }
            },
            _ => character,
        });
    }
    Ok(text)
}
