//! Array constructors with more arguments than naga takes.

use std::ops::Range;

use super::edits::{Edit, With};
use super::{Fault, Spelling};
use crate::tokens::Tokens;

/// The most arguments that naga takes in an array constructor.
pub const MOST_ELEMENTS: usize = 2047;

/// Moves what follows the first elements of each long array constructor into constants of the same type.
pub fn cut_long_arrays(fault: &Fault, spelling: &mut Spelling) -> Option<Vec<Edit>> {
    if !is_long_array(fault.message) {
        return None;
    }
    let (end, mut edits) = (fault.text.len(), Vec::new());
    for Call { callee, separators } in long_calls(fault.text).into_iter().take(MOST_ELEMENTS / 2) {
        let (table, mut tail) = (spelling.tails.len(), Vec::new());
        let cut = &separators[MOST_ELEMENTS - table - 1..];
        for first in (0..cut.len() - 1).step_by(MOST_ELEMENTS) {
            let elements = cut[first] + 1..cut[(first + MOST_ELEMENTS).min(cut.len() - 1)];
            let name = format!("kiln_array_{table}_from_{first}");
            edits.push(Edit::insert(end, format!("\nconst {name} = {}(", &fault.text[callee.clone()])));
            edits.extend([Edit(end..end, With::Copy(elements)), Edit::insert(end, ");")]);
            tail.push(name);
        }
        edits.push(Edit::replace(cut[0]..cut[cut.len() - 1], ""));
        spelling.tails.push(tail);
    }
    Some(edits)
}

pub fn is_long_array(message: &str) -> bool {
    message.starts_with("array constructor exceeds")
}

struct Call {
    callee: Range<usize>,
    /// Where each argument ends: at a comma, or at the closing parenthesis.
    separators: Vec<usize>,
}

/// The calls that have too many arguments, and whose callee says how many: it is not a bare `array`.
fn long_calls(text: &str) -> Vec<Call> {
    let (mut long, mut open) = (Vec::new(), Vec::<Call>::new());
    let (mut callee, mut previous) = (0, "");
    let mut tokens = Tokens::nesting_comments(text);
    while let Some((start, token)) = tokens.next() {
        match token {
            // The commas of a template list separate no arguments.
            "<" if previous == "array" => {
                let (mut angles, mut parentheses) = (1, 0);
                while let Some((_, token)) = (angles > 0).then(|| tokens.next()).flatten() {
                    parentheses += i32::from(token == "(") - i32::from(token == ")");
                    if parentheses == 0 {
                        angles += i32::from(token == "<") - i32::from(token == ">");
                    }
                }
            }
            "(" => open.push(Call { callee: callee..start, separators: Vec::new() }),
            "," => open.last_mut().into_iter().for_each(|call| call.separators.push(start)),
            ")" => long.extend(open.pop().and_then(|mut call| {
                if previous != "," {
                    call.separators.push(start);
                }
                (call.separators.len() > MOST_ELEMENTS && text[call.callee.clone()].trim() != "array")
                    .then_some(call)
            })),
            _ => callee = start,
        }
        previous = token;
    }
    long
}
