//! A kernel's counts by source line, and as a table with a row for each line that reaches memory or diverges.

use std::collections::BTreeMap;
use std::fmt;

use kiln_interp::Counts;
use kiln_ir::{Sources, Span};

use super::KernelProfile;
use crate::columns;

const HEADINGS: [&str; 10] =
    ["line", "loaded", "ideal", "stored", "ideal", "wavefronts", "conflicts", "divergent", "lanes", "source"];
/// Of the source that a row quotes.
const MOST_CHARACTERS: usize = 72;

/// All the launches of one version of a kernel. It displays as its table.
#[derive(Clone, Debug)]
pub struct KernelCounts {
    pub name: String,
    pub blocks: u64,
    pub threads_per_block: u32,
    /// The invocations that each thread runs.
    pub merged_invocations: u32,
    pub lines: Vec<LineCounts>,
    pub total: Counts,
}

#[derive(Clone, Debug)]
pub struct LineCounts {
    /// The file's name without its folder, and the line's number. `None` for code that has no source.
    pub place: Option<(String, u32)>,
    pub source: String,
    pub counts: Counts,
}

pub(super) fn by_line(kernel: &KernelProfile, sources: &Sources) -> KernelCounts {
    let (mut lines, mut total) = (BTreeMap::<_, Counts>::new(), Counts::default());
    for (&span, &counts) in &kernel.counts {
        *lines.entry(line_of(span, sources)).or_default() += counts;
        total += counts;
    }
    let line = |(line, counts): (Option<(&str, u32, &str)>, Counts)| LineCounts {
        place: line.map(|(file, number, _)| (file.into(), number)),
        source: line.map_or("", |(.., text)| text).into(),
        counts,
    };
    KernelCounts {
        name: kernel.name.to_string(),
        blocks: kernel.blocks,
        threads_per_block: kernel.threads_per_block,
        merged_invocations: kernel.merged_invocations,
        lines: lines.into_iter().map(line).collect(),
        total,
    }
}

/// The file, the number and the text of the line on which `span` starts.
fn line_of(span: Span, sources: &Sources) -> Option<(&str, u32, &str)> {
    let ((source, range), position) = (sources.find(span)?, sources.position(span)?);
    let start = source.text[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
    let text = source.text[start..].lines().next().unwrap_or_default().trim();
    Some((source.path.rsplit('/').next().unwrap_or_default(), position.line, text))
}

impl LineCounts {
    /// Whether the line reaches memory or diverges.
    pub fn has_costs(&self) -> bool {
        let Counts { loads, stores, wavefronts, divergent_branches, .. } = self.counts;
        loads.actual + stores.actual + wavefronts.actual + divergent_branches > 0
    }

    fn shown_place(&self) -> String {
        self.place.as_ref().map_or("?".into(), |(file, number)| format!("{file}:{number}"))
    }
}

impl fmt::Display for KernelCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let (blocks, threads) =
            (counted(self.blocks, "block"), counted(self.threads_per_block.into(), "thread"));
        match self.merged_invocations {
            copies @ 2.. => {
                writeln!(f, "{}: {blocks} of {threads}, {copies} invocations a thread", self.name)?
            }
            _ => writeln!(f, "{}: {blocks} of {threads}", self.name)?,
        }

        let mut rows = vec![HEADINGS.map(String::from).to_vec()];
        let costly = self.lines.iter().filter(|line| line.has_costs());
        rows.extend(costly.map(|line| row(line.shown_place(), &line.counts, &line.source)));
        rows.push(row("total".into(), &self.total, ""));
        f.write_str(&columns::align(&rows, &[0, HEADINGS.len() - 1]))?;

        let uncounted = self.lines.iter().filter(|line| line.counts.uncounted_accesses > 0);
        let uncounted: Vec<String> = uncounted.map(LineCounts::shown_place).collect();
        if !uncounted.is_empty() {
            writeln!(f, "not counted: accesses at {}", uncounted.join(", "))?;
        }
        Ok(())
    }
}

fn row(place: String, counts: &Counts, source: &str) -> Vec<String> {
    let Counts { loads, stores, wavefronts, divergent_branches, .. } = *counts;
    let numbers = [
        loads.actual,
        loads.ideal,
        stores.actual,
        stores.ideal,
        wavefronts.actual,
        counts.conflicts(),
        divergent_branches,
    ];
    let mut cells = vec![place];
    cells.extend(numbers.map(|number| number.to_string()));
    cells.push(format!("{:.1}", counts.mean_lanes()));
    cells.push(match source.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}..", &source[..end]),
        None => source.into(),
    });
    cells
}
