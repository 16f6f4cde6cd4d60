//! What the readers share: ways to build IR from input that may be wrong, and that has freer control flow and
//! scopes than the IR. Internal to Kiln.

mod checked;
mod formats;
mod jumps;
mod loops;
mod overrides;
mod printf;
mod scopes;

pub use checked::Checked;
pub use formats::{Printed, checked_format, quotation};
pub use jumps::{End, Jumps, Label};
pub use loops::LoopParts;
pub use overrides::{Overrides, extent, scratch_builder};
pub use printf::printf;
pub use scopes::repair_scopes;

pub type Result<T> = std::result::Result<T, kiln_ir::Diagnostic>;
