//! Reads WGSL: naga parses it, and the files here convert naga's IR to ours.
//!
//! naga's validator does not run, as it refuses some valid WGSL, such as a pointer to a buffer as a parameter.
//! `rules` checks declarations, the conversion expressions and statements, and the IR's verifier the rest.

mod constant_operands;
mod declarations;
mod effects;
mod entry;
mod expression;
mod math;
mod rules;
mod spelling;
mod statement;
mod static_uses;
mod texture;
mod types;
mod variables;
mod wording;

use kiln_ir::{Builder, Diagnostic, Extent, FuncId, GlobalId, Module, SourceId, Span, Type, Value};
use naga::{Arena, Expression};

use crate::build::{Jumps, Result, repair_scopes};
use spelling::Spelling;
pub use wording::reword;

/// Fills `module` from one of its sources.
pub fn read(module: &mut Module, source: SourceId) -> Result<()> {
    let text = module.sources[source].text.clone();
    types::refuse_short_integers(source, &text)?;
    let (naga, spelling) = spelling::parse(source, &text)?;
    let mut reader = Reader {
        naga: &naga,
        spelling: &spelling,
        types: vec![None; naga.types.len()],
        has_atomics: naga.types.iter().any(|(_, ty)| matches!(ty.inner, naga::TypeInner::Atomic(_))),
        constants: Vec::new(),
        overrides: Vec::new(),
        globals: Vec::new(),
        functions: Vec::new(),
        workgroup_sizes: Vec::new(),
    };
    reader
        .declarations(module)
        .and_then(|()| reader.check_declarations(module))
        .and_then(|()| reader.functions(module))
        .and_then(|()| reader.entry_points(module))
        .map_err(|error| reword(error, &module.sources))?;
    module.functions.ids().for_each(|func| repair_scopes(module, func));
    Ok(())
}

/// What each of naga's module-level handles has become.
struct Reader<'n> {
    naga: &'n naga::Module,
    spelling: &'n Spelling,
    types: Vec<Option<Type>>,
    has_atomics: bool,
    /// A constant that we cannot express is an error only where it is used.
    constants: Vec<Result<Value>>,
    overrides: Vec<Value>,
    globals: Vec<GlobalId>,
    /// `None` for the stand-in of `subgroupElect`.
    functions: Vec<Option<FuncId>>,
    /// Of each entry point.
    workgroup_sizes: Vec<[Extent; 3]>,
}

/// Converts one function, or the expressions outside all functions.
struct Code<'r, 'n, 'm> {
    reader: &'r mut Reader<'n>,
    b: Builder<'m>,
    function: Option<&'n naga::Function>,
    expressions: &'n Arena<Expression>,
    values: Vec<Option<Value>>,
    arguments: Vec<Value>,
    variables: variables::Variables,
    jumps: Jumps,
    flow: statement::Flow,
}

impl<'r, 'n, 'm> Code<'r, 'n, 'm> {
    fn new(reader: &'r mut Reader<'n>, b: Builder<'m>, function: Option<&'n naga::Function>) -> Self {
        let expressions = function.map_or(&reader.naga.global_expressions, |function| &function.expressions);
        Code {
            reader,
            b,
            function,
            expressions,
            values: vec![None; expressions.len()],
            arguments: Vec::new(),
            variables: function.map(variables::Variables::new).unwrap_or_default(),
            jumps: Jumps::default(),
            flow: statement::Flow::default(),
        }
    }

    /// Gives the instructions that follow this place, if it is one.
    fn move_to(&mut self, span: naga::Span) {
        self.b.span = self.reader.spelling.span(span).or(self.b.span);
    }
}

/// The source breaks one of WGSL's rules.
fn invalid(message: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::error("E0411", message).at(span)
}

const UNSUPPORTED: &str = "E0412";

/// The source is right, but the IR cannot hold it.
fn unsupported(what: &str, span: Span) -> Diagnostic {
    Diagnostic::error(UNSUPPORTED, format!("Kiln does not support {what}")).at(span)
}
