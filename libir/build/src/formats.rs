//! The formats of `print` and `assert`, checked against their arguments.

use kiln_ir::codes::*;
use kiln_ir::format::Notation;
use kiln_ir::{Diagnostic, Format, FormatId, Module, Scalar, Span, Type};
use kiln_syntax::counted;

use super::Result;

/// An argument of a format.
pub struct Printed {
    pub ty: Type,
    /// The type, as a message in the source's language shows it.
    pub spelling: String,
    pub span: Span,
}

/// Adds the format that the string `text` at `span` gives.
pub fn checked_format(module: &mut Module, text: &str, span: Span, args: &[Printed]) -> Result<FormatId> {
    let format = Format::parse(text).map_err(|flaw| Diagnostic::error(E0370, flaw).at(span))?;
    let mut is_shown = vec![false; args.len()];
    for (position, style) in format.placeholders() {
        let position = position as usize;
        let Some(Printed { ty, spelling, span }) = args.get(position) else {
            let (needed, given) = (counted(position + 1, "argument"), args.len());
            return Err(Diagnostic::error(
                E0371,
                format!("this format needs {needed}, but is given {given}"),
            )
            .at(span));
        };
        is_shown[position] = true;
        let contents = module.types.contents(*ty);
        let is_all = |admits: fn(Scalar) -> bool| contents.scalars().all(admits);
        let flaw = match style.notation {
            _ if contents.handles || contents.coop_matrices => format!("{spelling} cannot be printed"),
            Notation::Plain => continue,
            Notation::Exponent if is_all(Scalar::is_float) => continue,
            Notation::Exponent => format!("`{{{style}}}` shows floats, not {spelling}"),
            _ if is_all(Scalar::is_integer) => continue,
            _ => format!("`{{{style}}}` shows integers, not {spelling}"),
        };
        return Err(Diagnostic::error(E0372, flaw).at(*span));
    }
    if let Some(unused) = is_shown.iter().position(|is_shown| !is_shown) {
        let error = Diagnostic::error(E0371, "the format has no placeholder for this argument");
        return Err(error.at(args[unused].span).help("a placeholder is written `{}`"));
    }
    Ok(module.formats.push(format))
}

/// Adds a format that shows the source at `span`, on one line.
pub fn quotation(module: &mut Module, span: Span) -> FormatId {
    let mut format = Format::default();
    if let Some((source, range)) = module.sources.find(span) {
        format.push_text(&source.text[range].split_whitespace().collect::<Vec<_>>().join(" "));
    }
    module.formats.push(format)
}
