//! Diagnostics as text, for people and for editors.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Note, Report, Severity, Sources, Span};

use crate::message;

/// Each diagnostic costs a pass over its file, and nobody reads more.
const MOST_SHOWN: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MessageFormat {
    /// With source lines
    #[default]
    Human,
    /// `file:line:column: error[code]: message`
    Short,
    /// One JSON object a line
    Json,
}

static CHOSEN_FORMAT: OnceLock<MessageFormat> = OnceLock::new();

pub(crate) fn choose_format(format: MessageFormat) {
    CHOSEN_FORMAT.get_or_init(|| format);
}

/// Writes `report` to stderr, as `--message-format` asks.
pub fn show(report: &Report) {
    let colored = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let text = render(report, CHOSEN_FORMAT.get().copied().unwrap_or_default(), colored);
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn render(report: &Report, format: MessageFormat, colored: bool) -> String {
    let lines = each_shown(report, |diagnostic, sources| match format {
        MessageFormat::Human => human(diagnostic, sources, colored),
        MessageFormat::Short => message::Diagnostic::new(diagnostic, sources).to_string(),
        MessageFormat::Json => serde_json::to_string(&message::Diagnostic::new(diagnostic, sources))
            .expect("a diagnostic is JSON"),
    });
    lines.into_iter().map(|line| line + "\n").collect()
}

/// What [`render`] shows, as data.
pub fn diagnostics_of(report: &Report) -> Vec<message::Diagnostic> {
    each_shown(report, message::Diagnostic::new)
}

fn each_shown<T>(report: &Report, convert: impl Fn(&Diagnostic, &Sources) -> T) -> Vec<T> {
    // Remarks were asked for, so none is left out.
    let (remarks, mut entries): (Vec<_>, Vec<_>) =
        report.iter().partition(|(diagnostic, _)| diagnostic.severity == Severity::Remark);
    let left_out = entries.len().saturating_sub(MOST_SHOWN);
    let summary = (left_out > 0).then(|| {
        entries.sort_by_key(|(diagnostic, _)| diagnostic.severity == Severity::Warning);
        (Diagnostic::warning(W0001, format!("{left_out} more are not shown")), Sources::default())
    });
    let shown = entries.into_iter().take(MOST_SHOWN).chain(&summary).chain(remarks);
    shown.map(|(diagnostic, sources)| convert(diagnostic, sources)).collect()
}

fn human(diagnostic: &Diagnostic, sources: &Sources, colored: bool) -> String {
    let snippet = |span: Span| -> Option<Snippet<Annotation>> {
        let (source, range) = sources.find(span)?;
        // The renderer would index every line that it is given.
        let start = source.text[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
        let end = source.text[range.end..].find('\n').map_or(source.text.len(), |rest| range.end + rest + 1);
        let lines = &source.text[start..end];
        // Past a last newline there is no line to point at, unless one is added.
        let text = if range.start == end { Cow::from(format!("{lines} ")) } else { Cow::from(lines) };
        let marked = AnnotationKind::Primary.span(range.start - start..range.end - start);
        let first_line = sources.position(span)?.line as usize;
        Some(Snippet::source(text).line_start(first_line).path(&*source.path).annotation(marked))
    };
    let level_of = |note: &Note| if note.is_help { Level::HELP } else { Level::NOTE };
    let level = match diagnostic.severity {
        Severity::Remark => Level::NOTE,
        Severity::Warning => Level::WARNING,
        Severity::Error | Severity::Bug => Level::ERROR,
    };
    let title = level.with_name(message::Severity::of(diagnostic).name()).primary_title(&diagnostic.message);
    let (placed, unplaced): (Vec<_>, Vec<_>) =
        diagnostic.notes.iter().partition(|note| sources.find(note.span).is_some());
    let mut groups = vec![
        Group::with_title(title.id(diagnostic.code.as_str()))
            .elements(snippet(diagnostic.span))
            .elements(unplaced.into_iter().map(|note| level_of(note).message(&note.message)))
            .elements(
                (diagnostic.severity == Severity::Bug).then(|| Level::NOTE.message("this is a bug in Kiln")),
            ),
    ];
    groups.extend(
        placed
            .into_iter()
            .map(|note| level_of(note).secondary_title(&note.message).elements(snippet(note.span))),
    );
    if colored { Renderer::styled() } else { Renderer::plain() }.render(&groups)
}
