//! From the bytes of a file to its text.

use std::borrow::Cow;

use bstr::ByteSlice;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span, portable_hash};

/// UTF-8 or, after its byte order mark, UTF-16, which Windows PowerShell's `>` writes. The text has no mark, and
/// no NUL bytes at its end, where a C string has one.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = units.as_chunks().0.iter().copied().map(unit).collect();
        Cow::Owned(String::from_utf16_lossy(&units).trim_end_matches('\0').into())
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            let length = rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            rest[..length].to_str_lossy()
        }
    }
}

/// The text by which IR remembers a source that has none, so that a later stage knows the file.
pub fn describe_binary(bytes: &[u8]) -> String {
    format!("// {} bytes of SPIR-V, with the hash {:016x}\n", bytes.len(), portable_hash(bytes))
}

/// Refuses a NUL byte, at which parsers stop as if the text had ended. `whole` is a span in the text's file.
pub fn refuse_nul(text: &str, whole: Span) -> Result<(), Diagnostic> {
    let Some(offset) = text.find('\0') else { return Ok(()) };
    let span = Span { start: offset as u32, end: offset as u32 + 1, ..whole };
    let error = Diagnostic::error(E0009, "the text has a NUL byte").at(span);
    // In UTF-16 and UTF-32, the first character has one.
    Err(if offset < 2 {
        error.help("if the file is UTF-16 without a byte order mark, or UTF-32, save it as UTF-8")
    } else {
        error
    })
}

/// Whether `bytes` start as SPIR-V, binary IR and other files that hold no text do.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => false,
        [0x89, ..] | [0, 0, 0, 0, ..] => true,
        _ => bytes
            .iter()
            .take(4)
            .any(|&byte| byte != 0 && byte.is_ascii_control() && !byte.is_ascii_whitespace()),
    }
}
