//! What makes a stage a Unix filter: the encodings, the common flags, reading, writing and reporting.
//!
//! A stage of your own needs [`module_filter`], which is kept stable. The rest is internal to Kiln.

mod encoding;
mod flags;
mod input;
mod inputs;
mod output;
mod reflection;
mod render;
mod text;
mod tool;

pub use encoding::{Document, Encoding, FORMAT_VERSION, Wesl, decode, encode, is_ir};
pub use flags::{CodeOutput, DepfileFlags, DepfileFormat, Input, IrOutput, Output, PassFlags};
pub use input::InputFile;
pub use inputs::{Inputs, can_reread, is_same_file, note_input, read_file, take_inputs};
pub use output::{Product, check_products, has_clashing_outputs, write_file, write_products, write_stdout};
pub use reflection::{check_reflection_size, reflection_json};
pub use render::{MessageFormat, render, show};
pub use text::{decode_text, describe_binary, refuse_nul};
pub use tool::{module_filter, run, with_deep_stack};
