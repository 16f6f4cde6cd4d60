//! Compiles one shader or kernel for Vulkan, WebGPU, CUDA and OpenCL, in a `build.rs` or for hot reload.
//!
//! ```
//! use kiln::{Compiler, Emit};
//!
//! let source = "override Size = 1u; @compute @workgroup_size(Size) fn fill() {}";
//! let output = Compiler::new().define("Size", 64).compile_source("fill.wgsl", source, Emit::Ptx)?;
//! assert!(output.text().is_some_and(|ptx| ptx.contains(".entry fill")));
//! # Ok::<(), kiln::Error>(())
//! ```
//!
//! What this page shows is kept stable. The hidden items serve Kiln's own tools, and may change.

mod compiler;
mod emit;
mod explain;
mod load;
mod stages;
mod table;
mod translate;

pub use compiler::{Compiler, Error, Output};
pub use emit::Emit;
pub use explain::explain;
#[doc(hidden)]
pub use {
    load::{Input, Loaded},
    stages::{Checks, Options, Target},
    table::{Row, Table},
};
