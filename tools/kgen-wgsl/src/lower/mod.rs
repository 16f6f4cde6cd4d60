//! The passes that only WGSL needs. [`crate::generate`] has their order.

mod barriers;
mod bounds;
mod coalesce;
mod constants;
pub mod handle_arrays;
mod interface;
mod layout;
mod leave_ssa;
mod literals;
mod memory;
pub mod ops;
pub mod overrides;
pub mod resources;
pub mod textures;

pub use barriers::{merge_fences, widen_subgroup_barriers};
pub use bounds::guard_buffers;
pub use constants::hide_constants;
pub use interface::flatten_interfaces;
pub use leave_ssa::leave_ssa;
pub use memory::lay_out_memory;

/// A tag that keeps a new struct apart from those of the source. The NUL is there since no one writes it.
fn private_tag(purpose: &str) -> Option<kiln_ir::Name> {
    Some(smol_str::format_smolstr!("\0{purpose}"))
}
