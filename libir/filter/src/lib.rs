//! What makes a stage a Unix filter: the encodings, the common flags, reading, writing and reporting.
//!
//! A stage of your own needs [`module_filter`], which is kept stable. The rest is internal to Kiln.

mod encoding;
mod flags;
mod input;
mod output;
mod render;
mod tool;

pub use encoding::{Document, Encoding, FORMAT_VERSION, decode, encode, is_ir};
pub use flags::{CodeOutput, Input, IrOutput, Output, PassFlags, reflection_json};
pub use input::InputFile;
pub use output::{Product, write_file, write_products};
pub use render::{MessageFormat, render, show};
pub use tool::{module_filter, run, with_deep_stack};
