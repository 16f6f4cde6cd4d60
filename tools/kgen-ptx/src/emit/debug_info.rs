//! `-g`: the `.file` and `.loc` directives, from which profilers and `compute-sanitizer` name source lines.

use std::fmt::Write;

use kiln_ir::{Sources, Span};

use super::Emitter;

/// Where each line of each source starts.
pub struct Lines(Vec<Vec<u32>>);

impl Lines {
    pub fn new(sources: &Sources) -> Lines {
        let starts = |text: &str| {
            [0].into_iter().chain(text.match_indices('\n').map(|(newline, _)| newline as u32 + 1)).collect()
        };
        Lines(sources.iter().map(|source| starts(&source.text)).collect())
    }

    pub fn write_files(&self, sources: &Sources, out: &mut String) {
        for (source, number) in sources.iter().zip(1..) {
            let _ = write!(out, ".file {number} \"");
            for byte in source.path.bytes() {
                let _ = match byte {
                    b' '..=b'~' if !matches!(byte, b'"' | b'\\') => out.write_char(byte.into()),
                    _ => write!(out, "\\{byte:03o}"),
                };
            }
            out.push_str("\"\n");
        }
    }
}

impl Emitter<'_, '_> {
    /// Says where the following instructions come from.
    pub(super) fn locate(&mut self, span: Span) {
        let Some(lines) = self.unit.lines.as_ref().filter(|_| self.module.sources.find(span).is_some())
        else {
            return;
        };
        let starts = &lines.0[span.source as usize - 1];
        let line = starts.partition_point(|&start| start <= span.start);
        if self.line.replace((span.source, line)) != Some((span.source, line)) {
            let column = span.start - starts[line - 1] + 1;
            self.code.verbatim(format_args!("\t.loc {} {line} {column}", span.source));
        }
    }
}
