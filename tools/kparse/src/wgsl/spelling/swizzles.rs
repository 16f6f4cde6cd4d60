//! Assignment to a swizzle, which naga lacks:
//!
//! ```text
//! v.zx += e;      { let p = &v; var s = (*p).zx; s += e; (*p).z = s[0]; (*p).x = s[1]; }
//! ```

use rustc_hash::FxHashSet;

use super::edits::Edit;
use super::{Fault, Spelling};
use crate::tokens::Tokens;

pub fn assign_lanes(fault: &Fault, _: &mut Spelling) -> Option<Vec<Edit>> {
    fault.message.strip_prefix("invalid left-hand side of assignment")?;
    let tokens: Vec<_> = Tokens::nesting_comments(fault.text).collect();
    let mut members = FxHashSet::default();
    for declaration in tokens.split(|&(_, token)| token == "struct").skip(1) {
        let inside = declaration.split(|&(_, token)| token == "}").next().unwrap_or_default();
        members.extend(inside.windows(2).filter(|pair| pair[1].1 == ":").map(|pair| pair[0].1));
    }
    let mut edits = Vec::new();
    for statement in tokens.split_inclusive(|&(_, token)| matches!(token, ";" | "{" | "}")) {
        let [(start, first), .., (end, ";")] = *statement else { continue };
        let Some(target) = assignment_target(statement).filter(|_| first != "for") else { continue };
        let [.., (dot, "."), (after, lanes)] = *target else { continue };
        if !is_writable_swizzle(lanes) || members.contains(lanes) {
            continue;
        }
        let stores = lanes
            .chars()
            .enumerate()
            .map(|(index, lane)| format!("(*kiln_place).{lane} = kiln_lanes[{index}]; "));
        edits.extend([
            Edit::insert(start, "{ let kiln_place = &"),
            Edit::replace(
                dot..after + lanes.len(),
                format!("; var kiln_lanes = (*kiln_place).{lanes}; kiln_lanes"),
            ),
            Edit::replace(end..end + 1, format!("; {}}}", stores.collect::<String>())),
        ]);
    }
    Some(edits).filter(|edits| !edits.is_empty())
}

/// What stands before the first `=`, or compound assignment, that is outside any brackets.
fn assignment_target<'s, 't>(statement: &'s [(usize, &'t str)]) -> Option<&'s [(usize, &'t str)]> {
    let mut depth = 0;
    let equals = statement.iter().position(|&(_, token)| {
        depth += i32::from(matches!(token, "(" | "[")) - i32::from(matches!(token, ")" | "]"));
        depth == 0 && token == "="
    })?;
    let is_operator = |&(_, token): &(usize, &str)| token.len() == 1 && "+-*/%&|^<>".contains(token);
    let last = statement[..equals].iter().rposition(|token| !is_operator(token))?;
    let is_comparison =
        statement[equals + 1].1 == "=" || equals - last == 2 && matches!(statement[last + 1].1, "<" | ">");
    (!is_comparison).then(|| &statement[..=last])
}

fn is_writable_swizzle(name: &str) -> bool {
    let is_from =
        |letters: &str| letters.chars().filter(|&letter| name.contains(letter)).count() == name.len();
    name.len() > 1 && (is_from("xyzw") || is_from("rgba"))
}
