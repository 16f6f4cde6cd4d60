//! The two forms of stored IR. They share their declarations (`wire.rs`) and differ in how they hold code:
//! RON nests it and names its values, and the binary form keeps it flat.

mod binary;
mod literal;
mod peek;
mod reader;
mod text;
mod wire;
mod writer;

use std::path::PathBuf;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report, Source};
use kiln_syntax::SyntaxTree;
use serde::{Deserialize, Serialize};

pub use peek::{Contents, peek};

/// The version of both forms that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// How deep a decoder recurses: enough for the limit on nesting, and well within the stack.
const DECODER_DEPTH: usize = 32 * kiln_ir::limits::NESTING;

const ONE_DOCUMENT: &str = "a file holds one `tree`, one `wesl` or one `module`";

/// What one stage passes to the next.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a stage holds one at a time")]
pub enum Document {
    Tree(SyntaxTree),
    Wesl(Wesl),
    Module(Module),
}

/// A WESL file whose imports and conditions are still to be resolved, and the flags that `kparse` was given for that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wesl {
    pub source: Source,
    #[serde(default)]
    pub strict: bool,
    /// Each `-M`.
    #[serde(default)]
    pub modules: Vec<PathBuf>,
    /// Each `-D`, as `NAME` or `NAME=VALUE`.
    #[serde(default)]
    pub defines: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Text,
    Binary,
}

/// A module must pass the verifier.
pub fn encode(mut document: Document, encoding: Encoding) -> Vec<u8> {
    if let Document::Module(module) = &mut document {
        module.compact();
    }
    match encoding {
        Encoding::Text => text::write(&document).into_bytes(),
        Encoding::Binary => binary::write(&document),
    }
}

/// Reads either form, and verifies a module. `name` is for messages.
pub fn decode(name: &str, bytes: &[u8], report: &mut Report) -> Result<(Document, Encoding), Failed> {
    match encoding_of(bytes) {
        // The decoders are too large for a download.
        Some(_) if cfg!(target_family = "wasm") => {
            let message =
                format!("`{name}` is Kiln's IR, which the WebAssembly build writes but does not read");
            Err(report.fail_with(Diagnostic::error(E0003, message).help("give it the source, or SPIR-V")))
        }
        Some(Encoding::Binary) => Ok((binary::read(name, bytes, report)?, Encoding::Binary)),
        Some(Encoding::Text) => Ok((text::read(name, bytes, report)?, Encoding::Text)),
        None => {
            let error = Diagnostic::error(E0003, format!("`{name}` is not Kiln's IR"));
            Err(report
                .fail_with(error.help("NZSL, WGSL, GLSL and SPIR-V go through `kparse | kresolve` first")))
        }
    }
}

/// Whether `bytes` start as stored IR does.
pub fn is_ir(bytes: &[u8]) -> bool {
    encoding_of(bytes).is_some()
}

fn encoding_of(bytes: &[u8]) -> Option<Encoding> {
    if bytes.starts_with(binary::MAGIC) {
        return Some(Encoding::Binary);
    }
    text::has_header(bytes).then_some(Encoding::Text)
}
