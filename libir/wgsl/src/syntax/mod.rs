//! WGSL's and WESL's lexer, parser and tree. Nothing here knows what a name means.

mod lexer;
mod number;
mod parser;
mod templates;
mod tree;

use kiln_ir::{Diagnostic, SourceId};

pub use tree::*;

/// A file's tree, which is whole even if the file has errors: each part that does not parse is an error node.
pub struct Parsed {
    pub tree: Tree,
    /// In the order of the source.
    pub errors: Vec<Diagnostic>,
}

/// Parses text that [`Sources::add`](kiln_ir::Sources::add) has cleaned, and keeps as `source`.
pub fn parse(text: &str, source: SourceId) -> Parsed {
    parser::Parser::new(text, source).file()
}
