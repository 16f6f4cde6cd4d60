//! The type errors that naga gives without a place, and in the words of its own IR.
//!
//! The statement at fault is found by bisection: the functions' bodies are cut short until the error goes away.

use std::ops::Range;

use naga::front::wgsl::ParseError;

use super::edits::{self, Edit};
use crate::tokens::Tokens;

/// A simple statement, or the head of a compound one.
struct Step {
    range: Range<usize>,
    /// How many blocks are open after it, besides the function's own.
    open: usize,
}

pub fn is_unplaced(error: &ParseError) -> bool {
    error.labels().all(|(span, _)| !span.is_defined())
}

pub fn explain(message: &str) -> &str {
    const MEANINGS: [(&str, &str); 4] = [
        ("Invalid sub-access", "this indexes something that has no elements"),
        ("Invalid access", "this indexes something that has no elements"),
        ("Incompatible operands", "an operator here cannot take its operands"),
        ("Invalid image", "a texture function here is given no texture"),
    ];
    MEANINGS.into_iter().find(|(start, _)| message.starts_with(start)).map_or(message, |(_, meaning)| meaning)
}

/// The first statement with such an error; `None` if it is outside all functions.
pub fn locate(text: &str) -> Option<Range<usize>> {
    let (bodies, steps) = outline(text);
    let fails_up_to = |cut: usize, open: usize| {
        let shorten = |body: &Range<usize>| match body.contains(&cut) {
            true => Edit::replace(cut..body.end, "}".repeat(open)),
            false => Edit::replace(body.clone(), ""),
        };
        let edits = bodies.iter().filter(|body| body.end > cut).map(shorten).collect();
        naga::front::wgsl::parse_str(&edits::apply(text, edits).0).is_err_and(|error| is_unplaced(&error))
    };
    if fails_up_to(0, 0) {
        return None;
    }
    let first = steps.partition_point(|step| !fails_up_to(step.range.end, step.open));
    steps.get(first).map(|step| step.range.clone())
}

/// What lies within the braces of each function, and the steps of them all.
fn outline(text: &str) -> (Vec<Range<usize>>, Vec<Step>) {
    let (mut bodies, mut steps) = (Vec::new(), Vec::new());
    let mut tokens = Tokens::nesting_comments(text);
    while let Some((brace, _)) = tokens.find(|it| it.1 == "fn").and_then(|_| tokens.find(|it| it.1 == "{")) {
        let (mut start, mut open, mut parentheses) = (None, 0, 0);
        for (offset, token) in tokens.by_ref() {
            let first = *start.get_or_insert(offset);
            match token {
                "(" => parentheses += 1,
                ")" => parentheses -= 1,
                "}" if open == 0 => {
                    bodies.push(brace + 1..offset);
                    break;
                }
                "}" => (start, open) = (None, open - 1),
                "{" | ";" if parentheses == 0 => {
                    (start, open) = (None, open + usize::from(token == "{"));
                    steps.push(Step { range: first..offset + 1, open });
                }
                _ => {}
            }
        }
    }
    (bodies, steps)
}
