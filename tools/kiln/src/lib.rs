//! Compiles shaders and kernels for Vulkan, WebGPU, CUDA and OpenCL: in a `build.rs`, for hot reload, or at run time.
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
//! To compile many variants, keep the modules in a [`Library`] and the shader in a [`Program`]. Each is parsed once,
//! and any number of threads may share both.
//!
//! ```
//! use kiln::{Compiler, Emit, Library};
//!
//! let sizes = r#"[nzsl_version("1.1")] module Sizes; option Rows: u32 = 1; [export] const Size = 8 * Rows;"#;
//! let fill = r#"[nzsl_version("1.1")] module;
//!     import Size from Sizes;
//!     [entry(compute), workgroup(Size, 1, 1)] fn Fill() {}"#;
//!
//! let compiler = Compiler::new().library(Library::new().source("sizes.nzsl", sizes));
//! let program = compiler.parse_source("fill.nzsl", fill)?;
//! assert_eq!(compiler.options_of(&program)?[0].name, "Rows");
//! let output = compiler.clone().define("Rows", 4).build(&program, Emit::Wgsl)?;
//! assert!(output.text().is_some_and(|wgsl| wgsl.contains("@workgroup_size(32")));
//! # Ok::<(), kiln::Error>(())
//! ```
//!
//! What this page shows is kept stable. The hidden items serve Kiln's own tools and bindings, and may change.

mod build;
mod choices;
mod compiler;
mod emit;
mod error;
mod explain;
mod flags;
mod guard;
mod library;
mod listing;
mod load;
mod output;
mod program;
mod stages;
mod table;
mod translate;

pub use choices::{
    Bounds, DerivativeMode, GlslVersion, Language, Level, PrintMode, SpirvEnv, Stage, WgslDialect,
};
pub use compiler::Compiler;
pub use emit::Emit;
pub use error::Error;
pub use explain::explain;
pub use kgen_ptx::Arch;
pub use kiln_filter::message::{Diagnostic, Note, Place, Severity};
pub use kiln_ir::OptionValue;
pub use kresolve::Request;
pub use library::Library;
pub use listing::{OptionKind, ShaderOption};
pub use output::Output;
pub use program::Program;
#[doc(hidden)]
pub use {
    guard::guarded,
    kiln_filter::diagnostics_of,
    load::{Input, Loaded},
    output::DeferredReflection,
    stages::{Checks, Options, Target},
    table::{Row, Table},
};
