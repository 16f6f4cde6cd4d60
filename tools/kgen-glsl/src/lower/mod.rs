//! The passes that only GLSL needs. [`passes`](crate::passes) has their order.

mod atomics;
mod constant_addresses;
mod discards;
mod driver_faults;
mod fragile_operands;
mod interface;
mod knowledge;
mod memory;
mod ops;
mod overlooked_stores;
mod slots;
mod storage_as_uniforms;
mod textures;
mod trip_counts;
mod words;

pub use atomics::{lower_atomics, mark_coherent};
pub use constant_addresses::hide_constant_addresses;
pub use discards::defer_discards;
pub use driver_faults::{
    add_unknown_zero, break_copy_cycles, compare_wide_extrema, measured_buffers, respell_wide_conversions,
    touch_measured_buffers, unmark_copied_buffers, widen_partial_stores,
};
pub use fragile_operands::name_fragile_operands;
pub use interface::{discard_masked, drop_static_uses, store_outputs, widen_depth_range};
pub use memory::{initialize_globals, lay_out_memory, limit_constant_indices};
pub use ops::{expand_ops, keep_high_precision, lower_ops, split_integer_selects};
pub use overlooked_stores::isolate_overlooked_stores;
pub use slots::assign_slots;
pub use storage_as_uniforms::{check_room, storage_as_uniforms};
pub use textures::{
    ImageUses, lacks_texture, lower_shadow_samples, pass_texture_counts, split_handle_arrays,
};
pub use trip_counts::hide_trip_counts;
pub use words::hold_as_words;
