//! What the readers share: ways to build IR from input that may be wrong, and that has freer control flow and
//! scopes than the IR. The linker shares the rules that place what OpenGL's GLSL leaves unplaced. Internal to Kiln.

mod bindings;
mod checked;
mod default_block;
mod formats;
mod jumps;
mod loops;
mod overrides;
mod printf;
mod scopes;
mod slots;
mod subgroups;

pub use bindings::{assign_bindings, linking_name};
pub use checked::Checked;
pub use default_block::{SHADERTOY_TAG, TARGET_HEIGHT, default_block};
pub use formats::{Printed, checked_format, quotation};
pub use jumps::{End, Jumps, Label};
pub use loops::LoopParts;
pub use overrides::{Overrides, extent, scratch_builder};
pub use printf::printf;
pub use scopes::repair_scopes;
pub use slots::Slots;

pub type Result<T> = std::result::Result<T, kiln_ir::Diagnostic>;
pub use subgroups::rotated_lane;
