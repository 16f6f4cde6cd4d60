//! NZSL's lexer, parser and tree.

/// One parsed NZSL file.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SyntaxTree {
    pub sources: kiln_ir::Sources,
}
