//! What `--remarks` says: by source line, what was made fast, and what stood in the way.

use indexmap::{IndexMap, IndexSet};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, GlobalId, Report, Sources, Span};

/// What a remark is about. Each has two codes: what was done ends in 0, and what was not in 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Merging,
    Bounds,
    Unrolling,
    Widening,
    Prefetching,
    Atomics,
    Matrices,
    Staging,
}

impl Topic {
    /// The two codes, and how a remark starts if nothing was done.
    fn row(self) -> ([DiagnosticCode; 2], &'static str) {
        match self {
            Topic::Merging => ([R0010, R0011], "invocations are not merged"),
            Topic::Bounds => ([R0020, R0021], "this index is checked each time"),
            Topic::Unrolling => ([R0030, R0031], "this loop runs a trip at a time"),
            Topic::Widening => ([R0040, R0041], "these accesses are not widened"),
            Topic::Prefetching => ([R0050, R0051], "this loop does not load ahead"),
            Topic::Atomics => ([R0060, R0061], "these atomics are not combined"),
            Topic::Matrices => ([R0070, R0071], "this product does not use the tensor cores"),
            Topic::Staging => ([R0080, R0081], "this factor is not loaded ahead"),
        }
    }
}

/// One remark for each place and topic, and for some topics each variable. The versions of a kernel share their places, so what was done for any of
/// them hides what was not.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(super) is_on: bool,
    entries: IndexMap<(Span, Topic, Option<GlobalId>), (bool, String)>,
}

impl Remarks {
    pub fn new(is_on: bool) -> Remarks {
        Remarks { is_on, entries: IndexMap::default() }
    }

    pub(crate) fn done(&mut self, topic: Topic, span: Span, what: impl FnOnce() -> String) {
        self.done_for(None, topic, span, what);
    }

    pub(crate) fn not_done(&mut self, topic: Topic, span: Span, reason: impl FnOnce() -> String) {
        self.not_done_for(None, topic, span, reason);
    }

    pub(crate) fn done_for(
        &mut self,
        variable: Option<GlobalId>,
        topic: Topic,
        span: Span,
        what: impl FnOnce() -> String,
    ) {
        if self.is_on && !self.entries.get(&(span, topic, variable)).is_some_and(|&(is_done, _)| is_done) {
            self.entries.insert((span, topic, variable), (true, what()));
        }
    }

    pub(crate) fn not_done_for(
        &mut self,
        variable: Option<GlobalId>,
        topic: Topic,
        span: Span,
        reason: impl FnOnce() -> String,
    ) {
        if self.is_on {
            self.entries
                .entry((span, topic, variable))
                .or_insert_with(|| (false, format!("{}: {}", topic.row().1, reason())));
        }
    }

    /// In the order of the source.
    pub fn report(mut self, sources: &Sources, report: &mut Report) {
        // Code that the compiler adds has no place, and is of no interest beside the user's.
        if self.entries.keys().any(|key| key.0 != Span::NONE) {
            self.entries.retain(|key, _| key.0 != Span::NONE);
        }
        self.entries.sort_by(|one, _, other, _| one.0.cmp(&other.0));
        let remarks = self
            .entries
            .into_iter()
            .map(|((span, topic, _), (is_done, message))| (span, topic, is_done, message));
        for (span, topic, is_done, message) in remarks.collect::<IndexSet<_>>() {
            report.add(sources, Diagnostic::remark(topic.row().0[usize::from(!is_done)], message).at(span));
        }
    }
}
