//! Where the random choices come from.
//!
//! Each statement and expression has a site, whose choices follow from its path in the tree alone. So when
//! the reducer edits one site, the rest of the program stays as it was.

use std::ops::RangeInclusive;

use fastrand::Rng;

pub type SiteId = u64;

/// A way to make a site simpler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Leaves out a statement, or makes a leaf of an expression.
    Drop,
    /// Puts this child in its parent's place.
    Promote(u64),
}

pub struct Site {
    pub id: SiteId,
    rng: Rng,
    children: u64,
}

fn mix(first: u64, second: u64) -> u64 {
    Rng::with_seed(Rng::with_seed(first).u64(..) ^ second).u64(..)
}

impl Site {
    pub fn new(id: SiteId) -> Site {
        Site { id, rng: Rng::with_seed(mix(id, u64::MAX)), children: 0 }
    }

    /// The next child.
    pub fn child(&mut self) -> Site {
        self.children += 1;
        self.child_at(self.children - 1)
    }

    pub fn child_at(&self, position: u64) -> Site {
        Site::new(mix(self.id, position))
    }

    pub fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.u32(range)
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        let mut roll = self.rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
        let chosen =
            choices.iter().find(|(weight, _)| roll.checked_sub(*weight).map(|left| roll = left).is_none());
        chosen.expect("the roll is below the sum").1
    }

    /// One of `candidates`, which stays the choice when others go.
    pub fn pick_stably<T>(&mut self, candidates: impl Iterator<Item = (SiteId, T)>) -> Option<T> {
        let salt = self.rng.u64(..);
        candidates.max_by_key(|&(id, _)| mix(salt, id)).map(|(_, candidate)| candidate)
    }
}
