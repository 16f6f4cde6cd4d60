//! The RON form, for people and for `sed`: named values, nested bodies, an instruction a line.

mod operation;
mod print;
mod statement;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Id, Report, Sources, Span};
pub use operation::{Operation, Payload};
pub use print::write;
use ron::extensions::Extensions;

use super::reader::{Places, Reader};
use super::{Document, wire};

pub fn options() -> ron::Options {
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(super::DECODER_DEPTH)
}

/// Whether `Kiln(` is the first thing after comments and RON's own directives.
pub fn has_header(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !(line.is_empty() || line.starts_with(b"//") || line.starts_with(b"#![")));
    first.is_some_and(|line| line.starts_with(b"Kiln("))
}

pub fn read(name: &str, bytes: &[u8], report: &mut Report) -> Result<Document, Failed> {
    let text = str::from_utf8(bytes).map_err(|cause| {
        report.fail_with(Diagnostic::error(E0500, format!("`{name}` is not UTF-8: {cause}")))
    })?;
    let mut input = Sources::default();
    let id = input.add(name, text);
    let places = Places(&input[id].text);
    let mut fail = |error| report.fail(&input, error);

    let file: wire::File<Vec<statement::Statement>> =
        options().from_str(places.0).map_err(|error| fail(syntax_error(places.0, &error)))?;
    let module = match (file.tree, file.wesl, file.module) {
        (Some(tree), None, None) => return Ok(Document::Tree(tree.into_owned())),
        (None, Some(wesl), None) => return Ok(Document::Wesl(wesl.into_owned())),
        (None, None, Some(module)) => module,
        _ => return Err(fail(Diagnostic::error(E0500, super::ONE_DOCUMENT))),
    };
    let build = |locates| Reader::build(&module, places, locates, statement::read_body);
    let mut built = build(false).map_err(&mut fail)?;
    if built.verify().is_err() {
        // The fault is in the RON, so find it again with spans that point there.
        build(true).and_then(|located| located.verify()).map_err(fail)?;
    }
    built.compact();
    Ok(Document::Module(built))
}

fn syntax_error(text: &str, error: &ron::error::SpannedError) -> Diagnostic {
    let offset = |position: ron::error::Position| {
        let line_start: usize = text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        line_start + text[line_start..].chars().take(position.col - 1).map(char::len_utf8).sum::<usize>()
    };
    let span = Span::new(Id::from_index(0), offset(error.span.start)..offset(error.span.end));
    Diagnostic::error(E0500, format!("cannot read the IR: {}", error.code)).at(span)
}
