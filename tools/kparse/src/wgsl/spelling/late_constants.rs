//! Constants that call a built-in function that naga cannot evaluate.
//!
//! naga leaves alone what depends on an override, so such a call is made to, and the IR folds it instead. The
//! constant, and each that uses it, becomes an override, or in a function a `let`:
//!
//! ```text
//! const half = mix(a, b, 0.5);      override half = mix(array(a)[kiln_zero], b, 0.5);
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Spelling, blank};
use crate::tokens::Tokens;

/// An override that is zero.
const ZERO: &str = "kiln_zero";

type Token<'t> = (usize, &'t str);

/// From its keyword to its semicolon.
struct Declaration<'t> {
    tokens: &'t [Token<'t>],
    is_local: bool,
}

pub fn defer_constants(fault: &Fault, text: &mut String, spelling: &mut Spelling) -> bool {
    if !fault.message.starts_with("Not implemented as constant expression") {
        return false;
    }
    let original = text[..spelling.length].to_string();
    let tokens: Vec<_> = Tokens::nesting_comments(&original).collect();
    let declarations = declarations(&tokens);
    for declaration in late(&declarations) {
        let [(start, keyword), (after, name), .., (end, _)] = *declaration.tokens else { continue };
        if declaration.is_local {
            text.replace_range(start..start + keyword.len(), "let  ");
            continue;
        }
        text.push('\n');
        let mut copied = start;
        if keyword == "const" {
            text.push_str("override ");
            spelling.late_constants.insert(name.into());
            copied = after;
        }
        for (offset, insertion) in insertions(declaration.tokens) {
            spelling.copy_to_end(text, copied..offset);
            text.push_str(&insertion);
            copied = offset;
        }
        spelling.copy_to_end(text, copied..end + 1);
        blank(text, start..end + 1);
    }
    *text += &format!("\noverride {ZERO} = 0;");
    spelling.late_constants.insert(ZERO.into());
    true
}

/// The constants, and at module scope all other declarations too.
fn declarations<'t>(tokens: &'t [Token<'t>]) -> Vec<Declaration<'t>> {
    let (mut declarations, mut depth) = (Vec::new(), 0);
    for statement in tokens.split_inclusive(|&(_, token)| matches!(token, ";" | "{" | "}")) {
        match statement {
            [.., (_, "{")] => depth += 1,
            [.., (_, "}")] => depth -= 1,
            [(_, first), .., (_, ";")] if depth == 0 || *first == "const" => {
                declarations.push(Declaration { tokens: statement, is_local: depth > 0 });
            }
            _ => {}
        }
    }
    declarations
}

/// Those that hold such a call, and the constants that name those, in the order of the text.
fn late<'d, 't>(declarations: &'d [Declaration<'t>]) -> impl Iterator<Item = &'d Declaration<'t>> {
    let mut users = FxHashMap::<&str, Vec<usize>>::default();
    for (position, declaration) in declarations.iter().enumerate().filter(|(_, it)| it.tokens[0].1 == "const")
    {
        declaration
            .tokens
            .iter()
            .skip(2)
            .for_each(|&(_, name)| users.entry(name).or_default().push(position));
    }
    let has_call = |&position: &usize| declarations[position].tokens.windows(2).any(is_late_call);
    let (mut pending, mut found): (Vec<_>, FxHashSet<_>) =
        ((0..declarations.len()).filter(has_call).collect(), FxHashSet::default());
    while let Some(position) = pending.pop() {
        let Declaration { tokens, is_local } = declarations[position];
        if let (true, [(_, "const"), (_, name), ..]) = (found.insert(position), tokens) {
            let users = users.get(name).into_iter().flatten();
            pending
                .extend(users.filter(|&&user| !is_local || user > position && declarations[user].is_local));
        }
    }
    declarations.iter().enumerate().filter(move |(position, _)| found.contains(position)).map(|(_, it)| it)
}

/// What to put where, so that the first argument of each such call depends on an override.
fn insertions(tokens: &[Token]) -> Vec<(usize, String)> {
    // For each open parenthesis, whether the argument at hand is being wrapped.
    let (mut insertions, mut open, mut is_late) = (Vec::new(), Vec::new(), false);
    let mut template_depth = 0;
    for (index, &(offset, token)) in tokens.iter().enumerate() {
        is_late |= is_late_call(&tokens[index..]);
        match token {
            "<" if template_depth > 0 || tokens[index.saturating_sub(1)].1 == "array" => template_depth += 1,
            ">" if template_depth > 0 => template_depth -= 1,
            "(" => {
                insertions.extend(is_late.then(|| (offset + 1, "array(".into())));
                open.push(std::mem::take(&mut is_late));
            }
            "," | ")" if template_depth == 0 || token == ")" => {
                if open.last_mut().is_some_and(std::mem::take) {
                    insertions.push((offset, format!(")[{ZERO}]")));
                }
                open.pop_if(|_| token == ")");
            }
            _ => {}
        }
    }
    insertions
}

fn is_late_call(tokens: &[Token]) -> bool {
    const FUNCTIONS: [&str; 9] = [
        "bitcast",
        "determinant",
        "frexp",
        "ldexp",
        "mix",
        "modf",
        "quantizeToF16",
        "smoothstep",
        "transpose",
    ];
    let is_packing = |name: &str| {
        ["pack2x16", "pack4x"].iter().any(|stem| name.trim_start_matches("un").starts_with(stem))
    };
    matches!(*tokens, [(_, name), (_, "(" | "<"), ..] if FUNCTIONS.contains(&name) || is_packing(name))
}
