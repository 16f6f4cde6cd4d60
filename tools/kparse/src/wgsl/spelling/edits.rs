//! Changes to a text, and the way back from a place in the new text to the old.

use std::ops::Range;

/// Puts something in the place of a range, which may be empty.
pub struct Edit(pub Range<usize>, pub With);

pub enum With {
    Text(String),
    /// Another range of the old text, to which places in the copy lead back.
    Copy(Range<usize>),
}

impl Edit {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Edit {
        Edit(range, With::Text(text.into()))
    }

    pub fn insert(offset: usize, text: impl Into<String>) -> Edit {
        Edit::replace(offset..offset, text)
    }
}

/// Where each piece of an edited text came from.
pub struct Origins(Vec<Piece>);

struct Piece {
    start: usize,
    /// What it is a copy of, or stands in the place of.
    origin: Range<usize>,
}

impl Origins {
    /// The place in the old text for `range` in the new one.
    pub fn trace(&self, range: Range<usize>) -> Range<usize> {
        let back = |offset: usize, inside: usize| {
            let piece = &self.0[self.0.partition_point(|piece| piece.start <= inside) - 1];
            (piece.origin.start + offset - piece.start).min(piece.origin.end)
        };
        let start = back(range.start, range.start);
        start..back(range.end, range.start.max(range.end.saturating_sub(1))).max(start)
    }
}

/// Edits at one place keep their order. One that starts within another is left out.
pub fn apply(old: &str, mut edits: Vec<Edit>) -> (String, Origins) {
    let (mut new, mut pieces, mut copied) = (String::new(), Vec::new(), 0);
    let mut add = |text: &str, origin| {
        pieces.push(Piece { start: new.len(), origin });
        new.push_str(text);
    };
    edits.sort_by_key(|edit| edit.0.start);
    for Edit(range, with) in edits {
        let Some(before) = old.get(copied..range.start) else { continue };
        add(before, copied..range.start);
        copied = range.end;
        match with {
            With::Text(text) => add(&text, range),
            With::Copy(origin) => add(&old[origin.clone()], origin),
        }
    }
    add(&old[copied..], copied..old.len());
    (new, Origins(pieces))
}
