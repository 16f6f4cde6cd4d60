//! Passes from any IR towards what a shading language can say.

mod coalesce;
pub mod handle_arrays;
pub mod helpers;
pub mod interface;
pub mod layout;
mod leave_ssa;
mod link;
pub mod memory;
mod modes;
pub mod ops;
mod packing;
pub mod resources;
mod roundings;
pub mod words;

pub use leave_ssa::leave_ssa;
pub use link::{drop_unread_inputs, link_stages};
pub use modes::{apply_float_modes, keep_sample_shading};
pub use roundings::protect_roundings;

/// Whether a pointer may be an argument. WGSL passes only whole variables, and GLSL copies them. A global is
/// named by the callee instead, so that no two names can lead to one place.
pub fn can_pass(space: kiln_ir::Space, is_whole: bool) -> bool {
    space == kiln_ir::Space::Function && is_whole
}
