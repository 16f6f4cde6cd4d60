//! Source text, and places in it. Both travel with the IR, so that the last stage can still point at a line.

use std::borrow::Cow;
use std::ops::{Index, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Id;

crate::id!(
    /// A file in [`Sources`].
    SourceId
);

/// One source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub path: Arc<str>,
    pub text: Arc<str>,
}

/// The files that spans point into. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sources(Arc<Vec<Source>>);

/// A range of bytes in a source file, or nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(u32, u32, u32)", into = "(u32, u32, u32)")]
pub struct Span {
    /// One more than the file's index; 0 is nowhere.
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

/// Where a span starts, as people count: from 1, and in characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Sources {
    /// Adds a file, without its byte order mark and with LF line ends. Spans count in that text.
    pub fn add(&mut self, path: &str, text: &str) -> SourceId {
        self.push(Source { path: path.into(), text: Sources::normalize(text).into() })
    }

    /// `text` as [`Sources::add`] keeps it.
    pub fn normalize(text: &str) -> Cow<'_, str> {
        match text.strip_prefix('\u{feff}').unwrap_or(text) {
            text if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n").into(),
            text => text.into(),
        }
    }

    /// Adds a file as it is.
    pub fn push(&mut self, source: Source) -> SourceId {
        Arc::make_mut(&mut self.0).push(source);
        SourceId::from_index(self.0.len() - 1)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Source> {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The file and the bytes that `span` covers. `None` for nowhere, and for a span that an edit has spoilt.
    pub fn find(&self, span: Span) -> Option<(&Source, Range<usize>)> {
        let source = self.0.get(span.source.checked_sub(1)? as usize)?;
        source.text.get(span.range()).map(|_| (source, span.range()))
    }

    /// Takes time in proportion to the span's offset.
    pub fn position(&self, span: Span) -> Option<Position> {
        let (source, range) = self.find(span)?;
        let before = &source.text[..range.start];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Some(Position {
            file: source.path.to_string(),
            line: before.bytes().filter(|&byte| byte == b'\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
        })
    }
}

impl Index<SourceId> for Sources {
    type Output = Source;

    fn index(&self, id: SourceId) -> &Source {
        &self.0[id.index()]
    }
}

impl Span {
    pub const NONE: Span = Span { source: 0, start: 0, end: 0 };

    pub fn new(source: SourceId, range: Range<usize>) -> Span {
        Span { source: source.index() as u32 + 1, start: range.start as u32, end: range.end as u32 }
    }

    pub fn is_none(&self) -> bool {
        self.source == 0
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// This span, or `fallback` if it is nowhere.
    pub fn or(self, fallback: Span) -> Span {
        if self.is_none() { fallback } else { self }
    }

    /// The span that covers both.
    pub fn to(self, other: Span) -> Span {
        if self.source != other.source {
            return self.or(other);
        }
        Span { source: self.source, start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

impl From<(u32, u32, u32)> for Span {
    fn from((source, start, end): (u32, u32, u32)) -> Span {
        Span { source, start, end }
    }
}

impl From<Span> for (u32, u32, u32) {
    fn from(span: Span) -> Self {
        (span.source, span.start, span.end)
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
