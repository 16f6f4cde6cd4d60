//! NZSL's lexer, parser and tree. Internal to Kiln.
//!
//! The parser knows the grammar, where each attribute may stand, and which forms a module's header enables.
//! It knows no name and no type: in NZSL a type is an expression, and `kresolve` tells the two apart.

mod attributes;
mod language;
mod lexer;
mod literal;
mod parser;
mod setting;
mod spans;
mod tree;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report, Sources, Span, limits};

pub use attributes::{Site, check_attributes};
pub use language::{Dialect, Feature, Language};
pub use lexer::scan_module_name;
pub use literal::unescape;
pub use setting::parse_setting;
pub use tree::*;

/// Parses one file, and reports all the errors that it can find.
pub fn parse(path: &str, text: &str, report: &mut Report) -> Result<SyntaxTree, Failed> {
    let mut sources = Sources::default();
    let id = sources.add(path, text);
    match parse_module(path, &sources[id].text, Span::new(id, 0..0).source) {
        Ok(module) => Ok(SyntaxTree { module, sources }),
        Err(errors) => {
            errors.into_iter().for_each(|error| report.add(&sources, error));
            Err(Failed)
        }
    }
}

/// Parses text that [`Sources::add`] has cleaned. Every span gets `source` as its file.
pub fn parse_module(path: &str, text: &str, source: u32) -> Result<ModuleDecl, Vec<Diagnostic>> {
    if text.len() > limits::SOURCE_BYTES {
        return Err(vec![too_large(path)]);
    }
    parser::Parser::new(text, source).run(parser::Parser::file)
}

/// Parses one expression that has no place in a file, with every extension allowed.
pub fn parse_expression(text: &str) -> Result<Expr, Vec<Diagnostic>> {
    parser::Parser::new(text, Span::NONE.source).run(parser::Parser::lone_expression)
}

/// The error for a source file past the limit on its size.
pub fn too_large(path: &str) -> Diagnostic {
    Diagnostic::error(
        E0910,
        format!("`{path}` is past the source size limit of {} MiB", limits::SOURCE_BYTES >> 20),
    )
}

/// The error for a construct that nests too deeply.
pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(E0901, format!("this is past the nesting depth limit of {}", limits::NESTING))
        .at(span)
        .help("each operator of a chain counts as a level; name some of the parts with `let`")
}

/// Adds "did you mean" to `error`, if one of `known` is close to `name`.
pub fn suggest<'a>(error: Diagnostic, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    const LONGEST_COMPARED: usize = 128;
    let (folded, reach) = (name.to_lowercase(), name.len() / 3);
    let nearest = known
        .into_iter()
        .filter(|known| *known != name && name.len() <= LONGEST_COMPARED)
        .filter(|known| known.len().abs_diff(name.len()) <= reach)
        .map(|known| (strsim::osa_distance(&folded, &known.to_lowercase()), known))
        .filter(|&(distance, _)| distance <= reach)
        .min();
    match nearest {
        Some((_, known)) => error.help(format!("did you mean `{known}`?")),
        None => error,
    }
}

/// "`a`, `b` or `c`", with `or` as the conjunction.
pub fn quoted_list<'a>(words: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    let words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match words.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
        None => String::new(),
    }
}

/// "1 argument", "2 arguments".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
