//! Finds data races: two accesses to one scalar, not both reads and not both atomic, that nothing orders.
//!
//! Each [`Class`] of memory has a happens-before order of its own. `order` follows it through barriers, fences and
//! atomics, as a vector clock for each invocation (`clock`, `trie`). `shadow` keeps, for each scalar, the accesses that a
//! later one may yet race with (`accesses`), and checks each new access against them.

mod accesses;
mod clock;
mod order;
mod shadow;
mod trie;

pub use accesses::Visitor;
pub use order::{Order, Releases, SubgroupOrder, WorkgroupOrder, Workgroups, workgroup_barrier};
pub use shadow::Shadow;

/// The kinds of memory that a barrier can order apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Workgroup,
    Storage,
    Textures,
}

const CLASSES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

/// The invocations of a subgroup or a workgroup, by their numbers among all that run together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Group {
    pub first: u32,
    pub size: u32,
}

impl Group {
    #[inline]
    pub fn holds(self, who: u32) -> bool {
        who.wrapping_sub(self.first) < self.size
    }
}

/// Why an access cannot be let through.
pub enum Finding {
    Race(Race),
    /// There are more unordered accesses than the checker can keep.
    Overflow,
}

/// An earlier access that races with the one being made.
pub struct Race {
    pub who: u32,
    /// The instruction.
    pub site: usize,
    pub kind: Kind,
    /// Whether it belongs to an asynchronous copy that nobody has waited for.
    pub is_in_flight: bool,
}
