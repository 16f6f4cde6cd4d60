//! Finds the constants that GLSL allows but glslang cannot compute, so that they can become plain variables.
//!
//! ```text
//! const mat3 back = transpose(turn);      mat3 back = transpose(turn);
//! const vec3 up = back[1];                vec3 up = back[1];
//! ```

use rustc_hash::FxHashSet;

/// The built-in functions that glslang does not fold.
const UNFOLDED: &str = "transpose determinant inverse fma ldexp bitCount findMSB findLSB bitfieldReverse \
    bitfieldExtract bitfieldInsert packSnorm2x16 packUnorm2x16 packHalf2x16 packSnorm4x8 packUnorm4x8 \
    unpackSnorm2x16 unpackUnorm2x16 unpackHalf2x16 unpackSnorm4x8 unpackUnorm4x8";

/// The position among `words` of each `const` to drop. `starts` has their offsets in `text`.
pub fn unfolded_constants(text: &str, starts: &[usize], words: &[&str]) -> FxHashSet<usize> {
    // The functions, and the constants and macros that depend on one.
    let mut unfolded: FxHashSet<&str> = UNFOLDED.split(' ').collect();
    let mut dropped = FxHashSet::default();
    for at in 0..words.len() {
        match words[at..] {
            ["#", "define", name, ..] => {
                let is_in_line = |&next: &usize| {
                    let gap = &text[starts[next - 1]..starts[next]];
                    !gap.contains('\n') || gap.starts_with('\\')
                };
                if (at + 3..words.len()).take_while(is_in_line).any(|next| unfolded.contains(words[next])) {
                    unfolded.insert(name);
                }
            }
            ["const", ..] => {
                let declaration = declaration(&words[at..]);
                if declaration.iter().any(|word| unfolded.contains(word)) {
                    dropped.insert(at);
                    unfolded.extend(declared_names(declaration));
                }
            }
            _ => {}
        }
    }
    dropped
}

/// The words up to the `;`. Nothing for a parameter, which a `)` ends.
fn declaration<'w, 't>(words: &'w [&'t str]) -> &'w [&'t str] {
    let mut depth = 0usize;
    for (at, &word) in words.iter().enumerate() {
        match word {
            ";" => return &words[..at],
            "(" => depth += 1,
            ")" if depth == 0 => break,
            ")" => depth -= 1,
            _ => {}
        }
    }
    &[]
}

/// Each name that gets a value, as in `name = ..` and `name[2] = ..`.
fn declared_names<'t>(declaration: &[&'t str]) -> impl Iterator<Item = &'t str> {
    let name = |at: usize| match declaration[..at] {
        [.., name, "[", "]"] | [.., name, "[", _, "]"] => Some(name),
        [.., "=" | "!" | "<" | ">"] => None,
        [.., name] => Some(name),
        [] => None,
    };
    let is_assignment = |&at: &usize| declaration[at] == "=" && declaration.get(at + 1) != Some(&"=");
    (0..declaration.len()).filter(is_assignment).filter_map(name)
}
