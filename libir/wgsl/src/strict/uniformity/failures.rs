//! The messages of uniformity failures.
//!
//! A message stands at the call of the built-in function. Its notes lead from there through the callers to the
//! condition, and on to the value that may be non-uniform. A condition gets one message, however many calls it governs.

use kiln_ir::{Arena, Diagnostic, Space, Span};
use kiln_syntax::counted;
use rustc_hash::FxHashSet;

use super::Scope;
use super::graph::{Node, Visited};
use crate::errors::{MOST_ERRORS, Messages, NON_UNIFORM, NON_UNIFORM_WARNING};
use crate::filters::{DERIVATIVE_UNIFORMITY, Level, SUBGROUP_UNIFORMITY};
use crate::types::space_name;

/// Of a longer run of notes, only this many at each end are shown.
const NOTES_AT_EACH_END: usize = 3;

kiln_ir::id!(
    /// A note on the way from a built-in function to its callers.
    StepId
);

/// Why something is required to be uniform.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    builtin: &'a str,
    /// The parameter that must be uniform, or `None` for control flow.
    parameter: Option<&'static str>,
    span: Span,
    scope: Scope,
    pub level: Level,
    is_filterable: bool,
    /// The last step of the way from `span` to the function at hand.
    way: Option<StepId>,
}

#[derive(Clone, Copy)]
pub struct Note<'a> {
    span: Span,
    pub reason: Reason<'a>,
}

/// Each name is that of a variable, a parameter or a callee.
#[derive(Clone, Copy)]
pub enum Reason<'a> {
    Call(&'a str),
    Argument(&'a str),
    Contents(&'a str),
    Condition,
    Assignment(&'a str),
    Result(&'a str),
    Load(&'a str, Space),
    Input(&'a str),
}

pub struct Failures<'a, 'm> {
    messages: &'m mut Messages,
    /// Each with the one before it. Callers share the steps of their callees.
    steps: Arena<StepId, (Note<'a>, Option<StepId>)>,
    /// The places that have been blamed, and whether for an error. A warning must not hide an error.
    blamed: FxHashSet<(Span, bool)>,
    warnings: usize,
}

impl<'a, 'm> Failures<'a, 'm> {
    pub fn new(messages: &'m mut Messages) -> Self {
        Failures { messages, steps: Arena::default(), blamed: FxHashSet::default(), warnings: 0 }
    }

    /// `need` as the callers of the function at hand see it, `notes` further on.
    pub fn pass_on(&mut self, mut need: Need<'a>, notes: impl Iterator<Item = Note<'a>>) -> Need<'a> {
        for note in notes {
            need.way = Some(self.steps.push((note, need.way)));
        }
        need
    }

    /// `path` leads to a non-uniform value. `visited` has the nodes that earlier messages explain.
    pub fn report(
        &mut self,
        need: Need<'a>,
        call: Option<Note<'a>>,
        mut path: impl Iterator<Item = (Node, Option<Note<'a>>)>,
        visited: &mut Visited,
    ) {
        let is_error = need.level == Level::Error;
        if self.messages.is_full() || !is_error && self.warnings >= MOST_ERRORS {
            return;
        }
        // The first condition is to blame, or without one the value itself.
        let mut causes = Vec::new();
        for (node, note) in path.by_ref() {
            if !visited.insert(node) {
                return;
            }
            causes.extend(note);
            if note.is_some_and(|note| matches!(note.reason, Reason::Condition)) {
                break;
            }
        }
        // Both scopes may find the same cause.
        if !self.blamed.insert((causes.last().expect("a non-uniform value has a note").span, is_error)) {
            return;
        }
        causes.extend(path.filter_map(|(_, note)| note));

        let steps = std::iter::successors(need.way, |&step| self.steps[step].1);
        let mut calls: Vec<_> = call.into_iter().chain(steps.map(|step| self.steps[step].0)).collect();
        calls.reverse();
        let message = add_notes(add_notes(need.message(), &calls), &causes);
        self.warnings += usize::from(!is_error);
        self.messages.add(match need.rule() {
            Some(rule) if is_error => {
                message.help(format!("to allow this, write `diagnostic(off, {rule});`"))
            }
            _ => message,
        });
    }
}

fn add_notes(mut message: Diagnostic, notes: &[Note]) -> Diagnostic {
    let (first, rest) = notes.split_at(notes.len().min(NOTES_AT_EACH_END));
    let (hidden, last) = rest.split_at(rest.len().saturating_sub(NOTES_AT_EACH_END));
    for note in first.iter().chain(last) {
        message = message.note_at(note.span, note.reason.describe());
    }
    if hidden.is_empty() {
        return message;
    }
    message.note(format!("the notes skip {} on the way", counted(hidden.len(), "step")))
}

impl<'a> Need<'a> {
    /// The need of a call of `builtin` for uniform control flow.
    pub(super) fn new(builtin: &'a str, span: Span, scope: Scope, level: Level, is_filterable: bool) -> Self {
        Need { builtin, parameter: None, span, scope, level, is_filterable, way: None }
    }

    /// The same call's need for a uniform argument.
    pub fn of_parameter(self, parameter: &'static str, span: Span) -> Self {
        Need { parameter: Some(parameter), span, ..self }
    }

    /// The triggering rule, if it has a name.
    fn rule(self) -> Option<&'static str> {
        let rule = if self.scope == Scope::Subgroup { SUBGROUP_UNIFORMITY } else { DERIVATIVE_UNIFORMITY };
        self.is_filterable.then_some(rule)
    }

    fn message(self) -> Diagnostic {
        let builtin = self.builtin;
        let uniform = if self.scope == Scope::Subgroup { "subgroup-uniform" } else { "uniform" };
        let text = match self.parameter {
            Some(parameter) => format!("the {parameter} of `{builtin}` must be {uniform}"),
            None => format!("`{builtin}` must be called in {uniform} control flow"),
        };
        match self.level {
            Level::Error => Diagnostic::error(NON_UNIFORM, text),
            _ => Diagnostic::warning(NON_UNIFORM_WARNING, text),
        }
        .at(self.span)
    }
}

impl<'a> Note<'a> {
    pub fn new(span: Span, reason: Reason<'a>) -> Self {
        Note { span, reason }
    }
}

impl Reason<'_> {
    fn describe(self) -> String {
        match self {
            Reason::Call(callee) => format!("it is reached through this call of `{callee}`"),
            Reason::Argument(callee) => format!("that depends on this argument of `{callee}`"),
            Reason::Contents(callee) => format!("that depends on what this argument of `{callee}` points at"),
            Reason::Condition => "control flow depends on this value".into(),
            Reason::Assignment(variable) => format!("`{variable}` may become non-uniform here"),
            Reason::Result(callee) => format!("the result of `{callee}` may be non-uniform"),
            Reason::Load(root, space) => {
                format!(
                    "a load from `{root}` may be non-uniform, since that is writable `{}` memory",
                    space_name(space)
                )
            }
            Reason::Input(parameter) => format!("the input `{parameter}` may be non-uniform"),
        }
    }
}
