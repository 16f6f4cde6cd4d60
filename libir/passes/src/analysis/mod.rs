//! Facts about a module, computed where they are used.

mod access_path;
mod addresses;
mod carried_globals;
pub mod communication;
mod dependence;
mod features;
mod flows;
mod index_forms;
mod loops;
mod memory;
mod origins;
mod polynomial;
mod range;
mod ranges;
mod uniformity;
mod writes;

pub use access_path::{AccessPath, Selector};
pub use addresses::{Addresses, Alignment, Place, Product, WIDEST_ACCESS};
pub use carried_globals::carried_globals;
pub(crate) use dependence::{Dependence, Rule, Sources};
pub use features::{Feature, first_uses};
pub(crate) use flows::{Flow, walk_flows};
pub use index_forms::is_index;
pub(crate) use index_forms::{Form, IndexForms, TermsId};
pub use loops::{Counter, LoopExits, LoopShape, Update, mirrored, negated};
pub(crate) use loops::{Direction, locals_defined_in};
pub use memory::{Memory, Places, constant_part, is_addressed, is_pinned, may_overlap, may_stray};
pub(crate) use origins::{Detail, Likeness, Origins, Part, Step};
pub(crate) use polynomial::Terms;
pub use polynomial::{Atom, Polynomial};
pub use range::Range;
pub use ranges::Ranges;
pub use uniformity::Uniformity;
pub use writes::{Writes, written_global, written_globals};
