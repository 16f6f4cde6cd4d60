//! What makes a stage a Unix filter: the encodings, the common flags, reading, writing and reporting.
//!
//! A stage of your own needs [`module_filter`], which is kept stable. The rest is internal to Kiln.

mod encoding;
mod flags;
mod input;
mod inputs;
mod location;
pub mod message;
mod output;
mod reflection;
mod render;
#[cfg(not(target_family = "wasm"))]
mod stack;
mod text;
mod tool;

pub use encoding::{Contents, Document, Encoding, FORMAT_VERSION, Wesl, decode, encode, is_ir, peek};
pub use flags::{CodeOutput, DepfileFlags, DepfileFormat, Input, IrOutput, Output, PassFlags};
pub use input::InputFile;
pub use inputs::{Inputs, can_reread, is_same_file, note_input, read_file, take_inputs};
pub use location::{FileIdentity, Location, Search, Store, normalize};
pub use output::{Product, check_products, has_clashing_outputs, write_file, write_products, write_stdout};
pub use reflection::{check_reflection_size, reflection_json};
pub use render::{MessageFormat, diagnostics_of, render, show};
#[cfg(not(target_family = "wasm"))]
pub use stack::with_deep_stack;
pub use text::{decode_text, describe_binary, refuse_nul};
pub use tool::{module_filter, run};

/// Runs `work`. WebAssembly's calls nest on the engine's own stack, which no module can change.
#[cfg(target_family = "wasm")]
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}
