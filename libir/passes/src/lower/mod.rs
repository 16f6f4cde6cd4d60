//! Lowerings that targets share. Each back end lists those that it needs among its own, in [`Backend::PASSES`].
//!
//! [`Backend::PASSES`]: crate::backend::Backend::PASSES

mod choose_handles;
mod compute_overrides;
mod driver_faults;
mod drop_gradient_ops;
mod drop_subpasses;
mod expand_ops;
mod fixed_builtins;
mod flush_subnormals;
mod guard_arithmetic;
mod guard_bounds;
mod guard_texels;
mod hold_textures;
mod interpolations;
mod join_copy_tests;
mod keep_exits_in_loops;
mod merge_aliases;
mod narrow;
mod pass_workgroup_counts;
mod place_buffers;
mod positions;
mod protect_compensated_sums;
mod respell_extrema;
mod retype;
mod scalarize_overrides;
mod specialize_pointer_parameters;
mod split_buffer_arrays;
mod split_wide_accesses;
mod uniform_words;
mod update_pointers;
mod uphold_precision;
mod zero_workgroup_memory;

pub use choose_handles::choose_handles;
pub use compute_overrides::compute_overrides;
pub use driver_faults::{has_varying_field, vulkan_miscompiles};
pub use drop_gradient_ops::drop_gradient_ops;
pub use drop_subpasses::drop_subpasses;
pub use expand_ops::{expand_ops, expand_ops_and};
pub use fixed_builtins::{assume_one_device, assume_unordered_lanes, settle_optional_subgroups};
pub use flush_subnormals::{flush_subnormals, functions_under};
pub use guard_arithmetic::{ArithmeticGuards, guard_arithmetic};
pub use guard_bounds::{BoundsGuards, RuntimeReads, guard_bounds, guard_bounds_and_arithmetic};
pub use hold_textures::{held_format, hold_textures, is_beyond_images};
pub use interpolations::{derive_interpolations, inline_interpolations};
pub use join_copy_tests::with_joined_copy_tests;
pub use keep_exits_in_loops::keep_exits_in_loops;
pub use merge_aliases::merge_aliases;
pub use narrow::{split_narrow_casts, widen_arithmetic, widen_scalars};
pub use pass_workgroup_counts::pass_workgroup_counts;
pub use place_buffers::{BufferPlace, Overlap, pass_by_value, place_buffers};
pub use positions::{flip_y, rewrite_positions};
pub use protect_compensated_sums::protect_compensated_sums;
pub use respell_extrema::respell_extrema;
pub(crate) use retype::retype_function;
pub(crate) use retype::{Retyper, Retyping, retype};
pub use scalarize_overrides::scalarize_overrides;
pub(crate) use specialize_pointer_parameters::TOO_MANY_COPIES;
pub use specialize_pointer_parameters::specialize_pointer_parameters;
pub use split_buffer_arrays::{MOST_SPLIT_BUFFERS, split_buffer_arrays};
pub use split_wide_accesses::split_wide_accesses;
pub use uniform_words::load_from_rows;
pub use update_pointers::update_pointers;
pub use uphold_precision::{
    extend_precision, nearest_f16, round_before_narrowing, round_before_precise_narrowing,
};
pub use zero_workgroup_memory::zero_workgroup_memory;

use kiln_ir::{Builder, Extent, Scalar, Type, Value};

/// A size as a `u32` value.
pub fn extent_value(b: &mut Builder, extent: Extent) -> Value {
    match extent {
        Extent::Fixed(size) => b.u32(size),
        Extent::Override(id) => b.convert(Value::Override(id), Type::U32),
    }
}

/// The scalar of a scalar, vector or matrix type.
fn scalar_of(ty: Type) -> Scalar {
    ty.scalar().expect("a scalar, vector or matrix")
}

/// As many lanes of the unsigned integer of the same width.
fn unsigned(ty: Type) -> Type {
    ty.with_scalar(scalar_of(ty).unsigned())
}
