//! Calls on constants to the built-in functions that naga cannot evaluate.
//!
//! naga leaves alone what depends on an override, so such a call is made to, and the IR folds it instead. A
//! constant that holds one, and each that uses it, becomes an override, or in a function a `let`:
//!
//! ```text
//! const half = mix(a, b, 0.5);      override half = mix(array(a)[kiln_zero], b, 0.5);
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::Edit;
use super::{Fault, Spelling};
use crate::tokens::Tokens;

/// An override that is zero.
const ZERO: &str = "kiln_zero";

const FUNCTIONS: [&str; 9] =
    ["bitcast", "determinant", "frexp", "ldexp", "mix", "modf", "quantizeToF16", "smoothstep", "transpose"];
const FUNCTION_STEMS: [&str; 4] = ["pack2x16", "pack4x", "unpack2x16", "unpack4x"];

type Token<'t> = (usize, &'t str);

struct Statement<'t> {
    tokens: &'t [Token<'t>],
    is_local: bool,
    /// The name that it declares as a constant.
    constant: Option<&'t str>,
}

pub fn defer_constants(fault: &Fault, spelling: &mut Spelling) -> Option<Vec<Edit>> {
    let known = ["Not implemented as constant expression", "failed to convert expression to a concrete type"];
    known.iter().find(|message| fault.message.starts_with(**message))?;
    let tokens: Vec<_> = Tokens::nesting_comments(fault.text).collect();
    let statements = statements(&tokens);
    let constants: FxHashSet<_> = statements.iter().filter_map(|statement| statement.constant).collect();
    let mut edits = vec![Edit::insert(fault.text.len(), format!("\noverride {ZERO} = 0;"))];
    for statement in &statements {
        let may_be_abstract = |word: &str| {
            !word.starts_with(|first: char| first.is_alphabetic() || first == '_')
                || constants.contains(word)
                || word.starts_with("vec")
                || word.starts_with("mat")
                || FUNCTIONS.contains(&word)
        };
        // In a function naga gets by, unless it has to make the result concrete.
        let is_run = statement.is_local && statement.constant.is_none();
        for (arguments, first_end) in late_calls(statement.tokens) {
            if !is_run || arguments.iter().all(|&(_, word)| may_be_abstract(word)) {
                edits.extend([
                    Edit::insert(arguments[0].0, "array("),
                    Edit::insert(first_end, format!(")[{ZERO}]")),
                ]);
            }
        }
    }
    for statement in late_constants(&statements) {
        let (start, keyword) = statement.tokens[0];
        edits.push(Edit::replace(
            start..start + keyword.len(),
            if statement.is_local { "let" } else { "override" },
        ));
        spelling.late_constants.extend(statement.constant.filter(|_| !statement.is_local).map(String::from));
    }
    spelling.late_constants.insert(ZERO.into());
    Some(edits)
}

fn statements<'t>(tokens: &'t [Token<'t>]) -> Vec<Statement<'t>> {
    let mut depth = 0;
    let statement = |tokens: &'t [Token<'t>]| {
        let is_local = depth > 0;
        let last = tokens[tokens.len() - 1].1;
        depth += i32::from(last == "{") - i32::from(last == "}");
        let constant = if let [(_, "const"), (_, name), ..] = *tokens { Some(name) } else { None };
        Statement { tokens, is_local, constant }
    };
    tokens.split_inclusive(|&(_, token)| matches!(token, ";" | "{" | "}")).map(statement).collect()
}

/// The constants that hold such a call, and those that name one of them.
fn late_constants<'s, 't>(statements: &'s [Statement<'t>]) -> Vec<&'s Statement<'t>> {
    let (mut users, mut pending) = (FxHashMap::<&str, Vec<usize>>::default(), Vec::new());
    for (position, statement) in statements.iter().enumerate().filter(|(_, it)| it.constant.is_some()) {
        statement.tokens[2..].iter().for_each(|&(_, name)| users.entry(name).or_default().push(position));
        pending.extend(late_calls(statement.tokens).next().map(|_| position));
    }
    let mut found = FxHashSet::default();
    while let Some(position) = pending.pop() {
        let Statement { is_local, constant, .. } = statements[position];
        if found.insert(position) {
            let users = constant.and_then(|name| users.get(name)).into_iter().flatten();
            pending.extend(users.filter(|&&user| !is_local || user > position && statements[user].is_local));
        }
    }
    found.into_iter().map(|position| &statements[position]).collect()
}

/// The arguments of each such call, and where the first ends.
fn late_calls<'t>(tokens: &'t [Token<'t>]) -> impl Iterator<Item = (&'t [Token<'t>], usize)> {
    let is_late =
        |name: &str| FUNCTIONS.contains(&name) || FUNCTION_STEMS.iter().any(|stem| name.starts_with(stem));
    (0..tokens.len()).filter_map(move |index| match tokens[index..] {
        [(_, "bitcast"), (_, "<"), ref rest @ ..] => {
            arguments(&rest[rest.iter().position(|it| it.1 == "(")? + 1..])
        }
        [(_, name), (_, "("), ref rest @ ..] if is_late(name) => arguments(rest),
        _ => None,
    })
}

/// `tokens` start after an opening parenthesis.
fn arguments<'t>(tokens: &'t [Token<'t>]) -> Option<(&'t [Token<'t>], usize)> {
    let (mut depth, mut templates, mut first_end, mut previous) = (0, 0, None, "");
    for (index, &(offset, token)) in tokens.iter().enumerate() {
        match token {
            "<" if templates > 0 || previous == "array" => templates += 1,
            ">" if templates > 0 => templates -= 1,
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            ")" => return (index > 0).then(|| (&tokens[..index], first_end.unwrap_or(offset))),
            "," if depth == 0 && templates == 0 => first_end = first_end.or(Some(offset)),
            _ => {}
        }
        previous = token;
    }
    None
}
