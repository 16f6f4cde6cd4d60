//! What differentiation needs to know of one function.

mod activity;
mod cells;
mod code;
mod indices;
mod overlap;

pub(crate) use activity::{Activity, Ends};
pub(crate) use cells::{Accesses, Cell, Cells};
pub(crate) use code::{Code, Induction};
pub(crate) use indices::{Fact, Indices, Symbol, setting_of};
pub(crate) use overlap::Overlap;
