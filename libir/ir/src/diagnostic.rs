//! What a stage tells the user. Rendering belongs to `kiln-filter`.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::codes::*;
use crate::{Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// What was done for speed, or why it was not.
    Remark,
    Warning,
    /// The input is wrong, or the target cannot express it.
    Error,
    /// A fault of Kiln's own.
    Bug,
}

/// What kind of diagnostic this is: one of [`codes`](crate::codes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiagnosticCode(pub(crate) &'static str);

impl DiagnosticCode {
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for DiagnosticCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// One error or warning. A single pointer, so that a `Result` that may hold one stays small.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    pub severity: Severity,
    pub code: DiagnosticCode,
    /// One lower-case clause.
    pub message: String,
    pub span: Span,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    /// Advice, as opposed to a further fact.
    pub is_help: bool,
    pub message: String,
    pub span: Span,
}

impl Diagnostic {
    pub fn error(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    pub fn warning(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    pub fn remark(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Remark, code, message.into())
    }

    pub fn bug(message: impl Into<String>) -> Self {
        Self::new(Severity::Bug, E0000, message.into())
    }

    fn new(severity: Severity, code: DiagnosticCode, message: String) -> Self {
        Self(Box::new(Details { severity, code, message, span: Span::NONE, notes: Vec::new() }))
    }

    pub fn at(mut self, span: Span) -> Self {
        self.span = span;
        self
    }

    pub fn note(self, message: impl Into<String>) -> Self {
        self.note_at(Span::NONE, message)
    }

    pub fn note_at(mut self, span: Span, message: impl Into<String>) -> Self {
        self.notes.push(Note { is_help: false, message: message.into(), span });
        self
    }

    pub fn help(mut self, message: impl Into<String>) -> Self {
        self.notes.push(Note { is_help: true, message: message.into(), span: Span::NONE });
        self
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

thread_local!(static RUNNING_PASS: Cell<Option<&'static str>> = const { Cell::new(None) });

/// Runs `work` as the pass `name`, so that a panic in it can be put down to that pass.
pub fn as_pass<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let outer = RUNNING_PASS.replace(Some(name));
    let result = work();
    // A panic skips this, and so leaves the name for whoever catches it.
    RUNNING_PASS.set(outer);
    result
}

/// The bug that a panic on this thread stands for, which names the innermost pass that it was in. `place` is in
/// Kiln's own source.
pub fn panic_as_bug(payload: &dyn Any, place: Option<impl fmt::Display>) -> Diagnostic {
    let cause = panic_message(payload);
    let bug = Diagnostic::bug(match RUNNING_PASS.take() {
        Some(pass) => format!("the pass `{pass}` failed: {cause}"),
        None => cause.into(),
    });
    match place {
        Some(place) => bug.note(format!("at {place}")),
        None => bug,
    }
}

/// What was given to `panic!`.
pub fn panic_message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or(formatted).unwrap_or("a panic")
}

/// A stage has stopped, and its [`Report`] says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

/// The diagnostics of one run, each with the sources that its spans point into.
#[derive(Clone, Debug, Default)]
pub struct Report {
    entries: Vec<(Diagnostic, Sources)>,
    errors: usize,
}

impl Report {
    pub fn add(&mut self, sources: &Sources, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.severity >= Severity::Error);
        self.entries.push((diagnostic, sources.clone()));
    }

    /// Adds an error that ends the stage: `step().map_err(|error| report.fail(&sources, error))?`.
    pub fn fail(&mut self, sources: &Sources, diagnostic: Diagnostic) -> Failed {
        self.add(sources, diagnostic);
        Failed
    }

    /// Adds an error that ends the stage and has no place in a source.
    pub fn fail_with(&mut self, diagnostic: Diagnostic) -> Failed {
        self.fail(&Sources::default(), diagnostic)
    }

    pub fn append(&mut self, other: Report) {
        self.errors += other.errors;
        self.entries.extend(other.entries);
    }

    pub fn error_count(&self) -> usize {
        self.errors
    }

    pub fn has_bug(&self) -> bool {
        self.iter().any(|(diagnostic, _)| diagnostic.severity == Severity::Bug)
    }

    /// Fails if any error has been added.
    pub fn check(&self) -> Result<(), Failed> {
        if self.errors == 0 { Ok(()) } else { Err(Failed) }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Diagnostic, Sources)> {
        self.entries.iter()
    }
}
