//! Runs naga's parser, and respells the valid WGSL that it refuses. Spans lead back to the user's text.

mod edits;
mod late_constants;
mod long_arrays;
mod swizzles;
mod unplaced;
mod words;

use std::borrow::Cow;

use kiln_ir::{Diagnostic, SourceId, Span};
use naga::front::wgsl::ParseError;
use rustc_hash::FxHashSet;

use crate::build::Result;
use edits::{Edit, Origins};
use long_arrays::{MOST_ELEMENTS, is_long_array};

/// How the text that naga saw differs from the user's.
pub struct Spelling {
    pub source: SourceId,
    /// Whether `vertex_index` and `instance_index` in a compute stage are `global_invocation_index` and
    /// `workgroup_index`.
    pub has_linear_indices: bool,
    length: usize,
    /// Of each round of edits.
    origins: Vec<Origins>,
    /// Array constructors that were cut short. The one at index `i` keeps `MOST_ELEMENTS - i` elements, which
    /// identifies it however naga copies it; these constants hold the rest.
    tails: Vec<Vec<String>>,
    /// The constants that naga was given as overrides.
    late_constants: FxHashSet<String>,
}

struct Fault<'a> {
    text: &'a str,
    message: &'a str,
    /// The text that naga points at.
    culprit: &'a str,
}

/// Gives edits, if the fault is of its kind.
type Remedy = fn(&Fault, &mut Spelling) -> Option<Vec<Edit>>;

pub fn parse(source: SourceId, original: &str) -> Result<(naga::Module, Spelling)> {
    let (length, mut text) = (original.len(), Cow::Borrowed(original));
    let mut spelling = Spelling {
        source,
        has_linear_indices: false,
        length,
        origins: Vec::new(),
        tails: Vec::new(),
        late_constants: FxHashSet::default(),
    };
    // Each is used once, and only for a module that fails without it.
    let mut remedies: Vec<Remedy> = vec![
        words::drop_directives,
        words::rename_push_constants,
        words::add_elect,
        words::rename_linear_indices,
        swizzles::assign_lanes,
        long_arrays::cut_long_arrays,
        late_constants::defer_constants,
    ];
    loop {
        let error = match naga::front::wgsl::parse_str(&text) {
            Ok(module) => return Ok((module, spelling)),
            Err(error) => error,
        };
        let place = error.labels().next().and_then(|(span, _)| span.to_range());
        let culprit = place.and_then(|place| text.get(place)).unwrap_or("");
        let fault = Fault { text: &text, message: error.message(), culprit };
        let found = remedies
            .iter()
            .enumerate()
            .find_map(|(index, remedy)| Some((index, remedy(&fault, &mut spelling)?)));
        let (used, edits) = found.ok_or_else(|| spelling.diagnose(&error, &text))?;
        remedies.remove(used);
        let (edited, origins) = edits::apply(&text, edits);
        spelling.origins.push(origins);
        text = edited.into();
    }
}

impl Spelling {
    #[inline]
    pub fn span(&self, span: naga::Span) -> Span {
        let Some(range) = span.to_range() else { return Span::NONE };
        Span::new(self.source, self.origins.iter().rfold(range, |range, origins| origins.trace(range)))
    }

    /// Whether this is a declaration that the user did not write.
    pub fn is_added(&self, span: naga::Span) -> bool {
        self.span(span).range().start == self.length
    }

    pub fn is_constant(&self, declared: &naga::Override) -> bool {
        declared.name.as_ref().is_some_and(|name| self.late_constants.contains(name))
    }

    /// The names of the constants that go on from an array constructor of `count` arguments.
    pub fn tail(&self, count: usize) -> &[String] {
        MOST_ELEMENTS.checked_sub(count).and_then(|index| self.tails.get(index)).map_or(&[], Vec::as_slice)
    }

    fn diagnose(&self, error: &ParseError, text: &str) -> Diagnostic {
        if unplaced::is_unplaced(error) {
            let place = unplaced::locate(text).map_or(Span::NONE, |range| self.span(range.into()));
            let diagnostic = Diagnostic::error("E0410", unplaced::explain(error.message())).at(place);
            return error.notes().fold(diagnostic, Diagnostic::note);
        }
        let mut diagnostic = Diagnostic::error("E0410", error.message());
        for (index, (span, label)) in error.labels().enumerate() {
            if index == 0 {
                diagnostic.span = self.span(span);
            }
            if !["", "see msg"].contains(&label) && !error.message().contains(label) {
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
