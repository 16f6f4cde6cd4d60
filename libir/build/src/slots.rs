//! Hands out bindings or locations.

use std::collections::BTreeMap;

/// The numbers that are taken.
#[derive(Default)]
pub struct Slots {
    /// The end of each run, by its start. Runs may overlap.
    runs: BTreeMap<u32, u32>,
}

impl Slots {
    /// Marks `count` numbers from `start` on.
    pub fn reserve(&mut self, start: u32, count: u32) {
        let end = self.runs.entry(start).or_default();
        *end = start.saturating_add(count).max(*end);
    }

    /// Whether none of `count` numbers from `start` on is taken.
    pub fn are_free(&self, start: u32, count: u32) -> bool {
        self.runs.range(..start.saturating_add(count)).all(|(_, &end)| end <= start)
    }

    /// Takes the first `count` free numbers in a row from `lowest` on, and gives the first of them.
    pub fn take(&mut self, lowest: u32, count: u32) -> u32 {
        let mut start = lowest;
        for (&taken, &end) in &self.runs {
            if taken >= start.saturating_add(count) {
                break;
            }
            start = start.max(end);
        }
        self.reserve(start, count);
        start
    }
}
