//! The passes that only WGSL needs. [`passes`](crate::passes) has their order.

mod barriers;
mod bounds;
mod constants;
pub mod handle_arrays;
mod handoffs;
mod integer_samples;
mod literals;
mod memory;
pub mod ops;
mod output_structs;
pub mod overrides;
mod padding;
mod predicate_barriers;
mod qualifiers;
pub mod resources;
mod storage_textures;
mod symbols;
pub mod textures;
mod uniform_loads;
mod words;
mod workgroups;

pub use barriers::{merge_fences, widen_subgroup_barriers};
pub use bounds::guard_buffers;
pub use constants::hide_constants;
pub use handoffs::check_handoffs;
pub use memory::lay_out_memory;
pub use output_structs::separate_output_structs;
pub use padding::padding_override;
pub use qualifiers::{check_volatile, settle_read_only_buffers};
pub use storage_textures::{has_read_write, narrow_storage_textures};
pub use symbols::{drop_undeclared_symbols, drop_unreached_functions, pin_resources};
pub use uniform_loads::show_uniformity;
pub use words::{can_merge, hold_as_words, reflect_views};
pub use workgroups::flatten_workgroups;
