//! Runs naga's parser, and respells the valid WGSL that it refuses.
//!
//! Text is only ever overwritten in place or added at the end, so spans stay those of the user's file.

mod late_constants;
mod long_arrays;

use std::borrow::Cow;
use std::ops::Range;

use kiln_ir::{Diagnostic, SourceId, Span};
use naga::front::wgsl::ParseError;
use rustc_hash::FxHashSet;

use crate::build::Result;
use crate::tokens::Tokens;
use late_constants::defer_constants;
use long_arrays::{MOST_ELEMENTS, cut_long_arrays, is_long_array};

/// Extensions whose features naga has, or passes on to us, without knowing the name.
const ALWAYS_ON: [&str; 5] = [
    "subgroups",
    "subgroup_id",
    "subgroup_uniformity",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// How the text that naga saw differs from the user's.
pub struct Spelling {
    pub source: SourceId,
    length: usize,
    /// For each piece of text added at the end: where it starts, and where in the user's text it stood.
    moved: Vec<(usize, usize)>,
    /// Array constructors that were cut short. The one at index `i` keeps `MOST_ELEMENTS - i` elements, which
    /// identifies it however naga copies it; these constants hold the rest.
    tails: Vec<Vec<String>>,
    /// The constants that naga was given as overrides.
    late_constants: FxHashSet<String>,
}

pub fn parse(source: SourceId, original: &str) -> Result<(naga::Module, Spelling)> {
    let mut spelling = Spelling {
        source,
        length: original.len(),
        moved: Vec::new(),
        tails: Vec::new(),
        late_constants: FxHashSet::default(),
    };
    let mut text = Cow::Borrowed(original);
    // Each remedy is tried once, and only for a module that fails without it.
    let mut remedies: Vec<Remedy> =
        vec![drop_directives, rename_push_constants, add_elect, cut_long_arrays, defer_constants];
    loop {
        let error = match naga::front::wgsl::parse_str(&text) {
            Ok(module) => return Ok((module, spelling)),
            Err(error) => error,
        };
        let place = error.labels().next().and_then(|(span, _)| span.to_range());
        let culprit = place.and_then(|place| text.get(place)).unwrap_or("").to_string();
        let fault = Fault { message: error.message(), culprit: &culprit };
        match remedies.iter().position(|remedy| remedy(&fault, text.to_mut(), &mut spelling)) {
            Some(used) => drop(remedies.remove(used)),
            None => return Err(spelling.diagnose(&error)),
        }
    }
}

impl Spelling {
    #[inline]
    pub fn span(&self, span: naga::Span) -> Span {
        match span.to_range() {
            Some(range) if range.end <= self.length => Span::new(self.source, range),
            Some(range) => match self.moved.iter().rfind(|&&(start, _)| start <= range.start) {
                Some(&(start, origin)) => {
                    Span::new(self.source, range.start - start + origin..range.end - start + origin)
                }
                None => Span::NONE,
            },
            None => Span::NONE,
        }
    }

    /// Whether this is a declaration that the user did not write.
    pub fn is_added(&self, span: naga::Span) -> bool {
        span.to_range().is_some_and(|range| range.start >= self.length)
    }

    pub fn is_constant(&self, declared: &naga::Override) -> bool {
        declared.name.as_ref().is_some_and(|name| self.late_constants.contains(name))
    }

    /// The names of the constants that go on from an array constructor of `count` arguments.
    pub fn tail(&self, count: usize) -> &[String] {
        MOST_ELEMENTS.checked_sub(count).and_then(|index| self.tails.get(index)).map_or(&[], Vec::as_slice)
    }

    /// Adds a copy of some of the user's text, whose spans lead back to it.
    fn copy_to_end(&mut self, text: &mut String, range: Range<usize>) {
        self.moved.push((text.len(), range.start));
        text.extend_from_within(range);
    }

    fn diagnose(&self, error: &ParseError) -> Diagnostic {
        let mut diagnostic = Diagnostic::error("E0410", error.message());
        for (index, (span, label)) in error.labels().enumerate() {
            if index == 0 {
                diagnostic.span = self.span(span);
            }
            if !label.is_empty() && !error.message().contains(label) {
                diagnostic = diagnostic.note_at(if index == 0 { Span::NONE } else { self.span(span) }, label);
            }
        }
        if is_long_array(error.message()) {
            diagnostic = diagnostic.help("a longer one must spell its type: `array<f32, 4096>(..)`");
        } else if !self.tails.is_empty() && error.message().contains("at the index") {
            diagnostic =
                diagnostic.help("in an array of over 2047 constants, a high index must come from a `let`");
        }
        error.notes().fold(diagnostic, Diagnostic::note)
    }
}

struct Fault<'a> {
    message: &'a str,
    /// The text that naga points at.
    culprit: &'a str,
}

/// Changes the text and gives true, if the fault is of its kind.
type Remedy = fn(&Fault, &mut String, &mut Spelling) -> bool;

/// Drops the extensions that are always on, and the `@diagnostic` attributes, which naga takes on functions
/// only. Back ends work out for themselves which diagnostics their output needs off.
fn drop_directives(fault: &Fault, text: &mut String, _: &mut Spelling) -> bool {
    if !ALWAYS_ON.contains(&fault.culprit) && !fault.message.contains("@diagnostic") {
        return false;
    }
    let mut dropped = Vec::new();
    let mut tokens = Tokens::nesting_comments(text).peekable();
    while let Some((start, token)) = tokens.next() {
        if matches!(token, "enable" | "requires") {
            let mut list: Vec<_> =
                std::iter::from_fn(|| tokens.next_if(|&(_, token)| token != ";")).collect();
            let end = tokens.next().map_or(start, |(semicolon, _)| semicolon + 1);
            if list.iter().all(|&(_, token)| token == "," || ALWAYS_ON.contains(&token)) {
                dropped.push(start..end);
            }
            list.push((end.saturating_sub(1), ""));
            for item in list.windows(2).filter(|item| ALWAYS_ON.contains(&item[0].1)) {
                dropped.push(item[0].0..item[1].0 + item[1].1.len());
            }
        } else if token == "@" && tokens.next_if(|&(_, token)| token == "diagnostic").is_some() {
            dropped.extend(tokens.find(|&(_, token)| token == ")").map(|(close, _)| start..close + 1));
        }
    }
    dropped.into_iter().for_each(|range| blank(text, range));
    true
}

/// wgpu's earlier name for `var<immediate>`.
fn rename_push_constants(fault: &Fault, text: &mut String, _: &mut Spelling) -> bool {
    const OLD: &str = "push_constant";
    if fault.culprit != OLD {
        return false;
    }
    let tokens: Vec<_> = Tokens::nesting_comments(text).collect();
    let places = tokens.windows(2).filter(|pair| (pair[0].1, pair[1].1) == ("<", OLD)).map(|pair| pair[1].0);
    for start in places.collect::<Vec<_>>() {
        text.replace_range(start..start + OLD.len(), "immediate    ");
    }
    true
}

/// Declares a stand-in for `subgroupElect`, whose calls become the op.
fn add_elect(fault: &Fault, text: &mut String, _: &mut Spelling) -> bool {
    let is_missing = fault.culprit == "subgroupElect";
    if is_missing {
        text.push_str("\nfn subgroupElect() -> bool { return true; }");
    }
    is_missing
}

fn blank(text: &mut String, range: Range<usize>) {
    text.replace_range(range.clone(), &" ".repeat(range.len()));
}
