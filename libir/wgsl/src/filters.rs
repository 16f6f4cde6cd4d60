//! Diagnostic filters: `diagnostic(severity, rule);` and `@diagnostic(severity, rule)`.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span};
use kiln_syntax::suggest;

use crate::errors::{Messages, Result};
use crate::syntax::{Attribute, ExprId, ExprKind, ItemKind, Tree};

pub const DERIVATIVE_UNIFORMITY: &str = "derivative_uniformity";
pub const SUBGROUP_UNIFORMITY: &str = "subgroup_uniformity";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    Info,
    Warning,
    Error,
}

const LEVELS: [(&str, Level); 4] =
    [("off", Level::Off), ("info", Level::Info), ("warning", Level::Warning), ("error", Level::Error)];

pub struct Filter {
    pub level: Level,
    /// One word, or two with a dot between them.
    pub rule: String,
    pub span: Span,
}

/// The filters of a file's directives.
pub fn of_file(tree: &Tree) -> impl Iterator<Item = Result<Filter>> {
    tree.items.iter().filter_map(|item| match &item.kind {
        ItemKind::Diagnostic(args) => Some(read(tree, args, item.span)),
        _ => None,
    })
}

/// The filters among `attributes`.
pub fn of_attributes(tree: &Tree, attributes: &[Attribute]) -> impl Iterator<Item = Result<Filter>> {
    let own = attributes.iter().filter(|attribute| tree[attribute.name.symbol] == "diagnostic");
    own.map(|attribute| read(tree, attribute.args(), attribute.span))
}

/// Checks the filters of one place. Directives `may_repeat` a filter, and attributes may not.
pub fn check(filters: impl Iterator<Item = Result<Filter>>, may_repeat: bool, messages: &mut Messages) {
    let mut seen = rustc_hash::FxHashMap::default();
    for filter in filters {
        let Some(Filter { level, rule, span }) = messages.recover(filter) else { continue };
        let known = [DERIVATIVE_UNIFORMITY, SUBGROUP_UNIFORMITY];
        // A rule with a dot belongs to some other tool.
        if !known.contains(&rule.as_str()) && !rule.contains('.') {
            let warning =
                Diagnostic::warning(W0410, format!("there is no diagnostic rule `{rule}`")).at(span);
            messages.add(suggest(warning, &rule, known));
        }
        let Some((other, first)) = seen.insert(rule.clone(), (level, span)) else { continue };
        if other != level || !may_repeat {
            let how = if other == level { "twice" } else { "two severities" };
            let error = error!(INVALID, span, "`{rule}` is given {how}");
            messages.add(error.note_at(first, "this is the first"));
        }
    }
}

fn read(tree: &Tree, args: &[ExprId], span: Span) -> Result<Filter> {
    let &[level, rule] = args else { fail!(SYNTAX, span, "`diagnostic` takes a severity and a rule") };
    let Some(&(_, known)) = LEVELS.iter().find(|(name, _)| Some(*name) == tree.as_word(level)) else {
        fail!(INVALID, tree[level].span, "a severity is `error`, `warning`, `info` or `off`");
    };
    let name = match tree[rule].kind {
        ExprKind::Name(symbol) => tree[symbol].to_string(),
        ExprKind::Member(base, last) if let Some(first) = tree.as_word(base) => {
            format!("{first}.{}", tree[last.symbol])
        }
        _ => fail!(SYNTAX, tree[rule].span, "expected the name of a rule"),
    };
    Ok(Filter { level: known, rule: name, span })
}
