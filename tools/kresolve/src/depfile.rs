//! Dependency rules for make, Ninja and CMake.

use std::path::{Path, PathBuf};

use kiln_filter::DepfileFormat;

/// A rule that makes `target` depend on `files`. Each file after the first also gets an empty rule, so that
/// make goes on when an import has been deleted.
pub fn depfile(target: &Path, files: &[PathBuf], format: DepfileFormat) -> Vec<u8> {
    let mut rule = escape(target, Side::Target, format);
    rule.push(b':');
    for file in files {
        rule.push(b' ');
        rule.extend(escape(file, Side::Prerequisite, format));
    }
    rule.push(b'\n');
    for file in files.iter().skip(1) {
        rule.extend(escape(file, Side::Target, format));
        rule.extend(b":\n");
    }
    rule
}

/// Of a rule's colon.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Target,
    Prerequisite,
}

fn escape(path: &Path, side: Side, format: DepfileFormat) -> Vec<u8> {
    let path = path.as_os_str().as_encoded_bytes();
    let is_for_make = format == DepfileFormat::Make;
    // Expanding a wildcard would take the backslash off a `%`, and make the rule a pattern.
    let escapes_wildcards = is_for_make && !path.contains(&b'%');
    let mut escaped = Vec::new();
    let mut backslashes = 0;
    for &byte in path {
        // Each time that a reader looks for a special character, it halves the backslashes before it.
        let readings = match byte {
            b' ' | b'\t' | b'#' => 1,
            b':' => usize::from(format != DepfileFormat::Cmake),
            b'*' | b'?' | b'[' => usize::from(escapes_wildcards),
            b'%' => usize::from(is_for_make && side == Side::Target),
            b'|' => usize::from(is_for_make && side == Side::Prerequisite),
            // Make looks for a recipe both before and after it expands the line.
            b';' if is_for_make => 2,
            _ => 0,
        };
        escaped.extend(std::iter::repeat_n(b'\\', (backslashes + 1) * ((1 << readings) - 1)));
        match byte {
            b'$' => escaped.extend(b"$$"),
            // A bare one would make the line an assignment.
            b'=' if is_for_make => escaped.extend(b"$(strip =)"),
            // No escape keeps a line break, but a wildcard matches one.
            b'\n' | b'\r' => escaped.push(b'?'),
            _ => escaped.push(byte),
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    escaped
}
