//! Diagnostics as data, with places in lines and columns. `--message-format json` writes these, and the `kiln`
//! crate gives them to its hosts, so they are kept stable.

use std::fmt;

use kiln_ir::{Sources, Span};
use serde::{Serialize, Serializer};

/// An error, a warning or a remark. It serialises as a line of `--message-format json`, and displays as
/// `file:line:column: error[code]: message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Never [`Severity::Note`] or [`Severity::Help`].
    pub severity: Severity,
    /// Such as `E0412`. A code keeps its meaning in every release.
    pub code: &'static str,
    /// One lower-case clause, whose wording may change.
    pub message: String,
    /// `None` if it is about no place in a source.
    pub place: Option<Place>,
    /// Further facts, and advice.
    pub notes: Vec<Note>,
}

/// What a [`Diagnostic`] adds to its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// [`Severity::Note`] or [`Severity::Help`].
    pub severity: Severity,
    /// One lower-case clause.
    pub message: String,
    /// `None` if it is about no place of its own.
    pub place: Option<Place>,
}

/// A range of a source file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The path, or the name that a source in memory was given.
    pub file: String,
    /// Of the first character.
    pub line: u32,
    /// Of the first character.
    pub column: u32,
    /// Just past the last character.
    pub end_line: u32,
    /// Just past the last character.
    pub end_column: u32,
}

/// How much a [`Diagnostic`] or a [`Note`] matters, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// A note that gives advice.
    Help,
    /// A note that gives a further fact.
    Note,
    /// What was done for speed, or why it was not.
    Remark,
    /// The input compiles, but may not mean what its author thinks.
    Warning,
    /// The input is wrong, or the target cannot express it.
    Error,
    /// A bug in Kiln.
    InternalError,
}

impl Severity {
    /// As messages and JSON spell it.
    pub fn name(self) -> &'static str {
        match self {
            Severity::Help => "help",
            Severity::Note => "note",
            Severity::Remark => "remark",
            Severity::Warning => "warning",
            Severity::Error => "error",
            Severity::InternalError => "internal error",
        }
    }

    pub(crate) fn of(diagnostic: &kiln_ir::Diagnostic) -> Severity {
        match diagnostic.severity {
            kiln_ir::Severity::Remark => Severity::Remark,
            kiln_ir::Severity::Warning => Severity::Warning,
            kiln_ir::Severity::Error => Severity::Error,
            kiln_ir::Severity::Bug => Severity::InternalError,
        }
    }
}

impl Serialize for Severity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Diagnostic {
    pub(crate) fn new(diagnostic: &kiln_ir::Diagnostic, sources: &Sources) -> Diagnostic {
        let note = |note: &kiln_ir::Note| Note {
            severity: if note.is_help { Severity::Help } else { Severity::Note },
            message: note.message.clone(),
            place: Place::new(note.span, sources),
        };
        Diagnostic {
            severity: Severity::of(diagnostic),
            code: diagnostic.code.as_str(),
            message: diagnostic.message.clone(),
            place: Place::new(diagnostic.span, sources),
            notes: diagnostic.notes.iter().map(note).collect(),
        }
    }
}

impl Place {
    fn new(span: Span, sources: &Sources) -> Option<Place> {
        let start = sources.position(span)?;
        let end = sources.position(Span { start: span.end, ..span })?;
        Some(Place {
            file: start.file,
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        })
    }
}

/// As `--message-format short`: a line, and one more for each note.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |place: Option<&Place>, label: &str, message: &str| {
            let place =
                place.map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column)).unwrap_or_default();
            format!("{place}{label}: {message}").replace('\n', " ")
        };
        let label = format!("{}[{}]", self.severity.name(), self.code);
        f.write_str(&line(self.place.as_ref(), &label, &self.message))?;
        for note in &self.notes {
            let place = note.place.as_ref().or(self.place.as_ref());
            write!(f, "\n{}", line(place, note.severity.name(), &note.message))?;
        }
        Ok(())
    }
}
