//! Facts about a module, computed where they are used.

mod flows;
mod loops;
mod memory;
mod origins;
mod range;
mod ranges;

pub(crate) use flows::{Flow, walk_flows};
pub(crate) use loops::negated;
pub use loops::{Counter, LoopExits, LoopShape, Update};
pub use memory::{Memory, Places, constant_part, may_overlap, may_stray};
pub(crate) use origins::{Detail, Likeness, Origins, Part, Step};
pub use range::Range;
pub use ranges::Ranges;
