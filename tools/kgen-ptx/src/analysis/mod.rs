//! What the passes and the emitter need to know of a function, beyond the shared analyses.

mod addresses;
mod dependence;
mod divergence;
mod linear;
mod qualifiers;
mod writes;

pub use addresses::{Addresses, Path, Place, WIDEST_ACCESS};
pub use dependence::{Dependence, Spread};
pub use divergence::{Divergence, needs_lane_mask};
pub use linear::{Alignment, LinearForms};
pub use qualifiers::{functions_under, is_aliased, is_pinned};
pub use writes::Writes;
