//! What the WGSL and SPIR-V readers share: ways to build IR from input that may be wrong, and that has freer
//! control flow and scopes than the IR.

mod checked;
mod jumps;
mod loops;
mod overrides;
mod printf;
mod scopes;

pub use checked::Checked;
pub use jumps::{End, Jumps, Label};
pub use loops::LoopParts;
pub use overrides::{Overrides, extent, scratch_builder};
pub use printf::printf;
pub use scopes::repair_scopes;

pub type Result<T> = std::result::Result<T, kiln_ir::Diagnostic>;
