//! Print, pipes and cooperative matrices, in terms of what every target has; and the host's side of each.

mod async_copies;
mod coop_matrices;
mod pipes;
mod print;
mod print_buffer;
mod printf;
mod ring;
mod ring_access;
pub mod words;

pub use async_copies::lower_async_copies;
pub use coop_matrices::{MatrixHardware, MatrixTarget, Unrolling, lower_coop_matrices};
pub(crate) use coop_matrices::{first_obstacle, uses_place};
use kiln_ir::codes::*;
use kiln_ir::{
    Binding, Builder, Diagnostic, Exit, FuncId, Function, Global, GlobalId, Module, Name, Op, Position, Role,
    SideTable, Sources, Span, Type, Value,
};
pub use pipes::{PipeTarget, lower_pipes};
pub use print::{VertexPrints, lower_print};
pub use print_buffer::{PRINT_HEADER_BYTES, decode_prints, used_print_bytes};
pub use printf::{Printf, printf_format};
pub use ring::{RING_HEADER_BYTES, Ring};

/// Adds one of Kiln's own buffers, unless the program has taken its binding.
pub fn add_aux_buffer(module: &mut Module, buffer: Global, binding: Binding) -> Result<GlobalId, Diagnostic> {
    // These two share a binding, since no stage has both.
    let is_by_stage = |global: &Global| matches!(global.role, Role::DrawParameters | Role::WorkgroupCounts);
    let clashes =
        |other: &&Global| other.binding == Some(binding) && !(is_by_stage(other) && is_by_stage(&buffer));
    if let Some(taken) = module.globals.values().find(clashes) {
        let (name, Binding { set, binding }) = (&taken.name, binding);
        let message =
            format!("`{name}` is at set {set}, binding {binding}, which Kiln needs for `{}`", buffer.name);
        return Err(Diagnostic::error(E0681, message)
            .at(taken.span)
            .help("move Kiln's buffers with `--aux-binding`"));
    }
    Ok(module.globals.push(Global { binding: Some(binding), ..buffer }))
}

/// Adds a private function, whose body `fill` builds.
pub(crate) fn add_function(
    module: &mut Module,
    name: impl Into<Name>,
    params: &[(&str, Type)],
    result: Type,
    fill: impl FnOnce(&mut Builder) -> Value,
) -> FuncId {
    let types: Vec<Type> = params.iter().map(|&(_, ty)| ty).collect();
    let func = module.functions.push(Function::new(name, &types, Some(result)));
    let mut b = Builder::new(module, func);
    for (index, &(name, _)) in params.iter().enumerate() {
        b.name(b.param(index), name);
    }
    let result = fill(&mut b);
    b.finish(Exit::Return(Some(result)));
    func
}

/// The functions that run an op of which `test` holds, themselves or through a call.
fn functions_with(module: &Module, test: impl Fn(Op) -> bool) -> SideTable<FuncId, bool> {
    let mut found = SideTable::<FuncId, bool>::default();
    for func in module.callees_first(module.functions.ids()) {
        let Some(body) = &module.functions[func].body else { continue };
        let mut has = false;
        body.walk(kiln_ir::Body::ROOT, &mut |_, inst| {
            has |= inst.op().is_some_and(|op| test(op) || op.callee().is_some_and(|callee| found[callee]));
        });
        found[func] = has;
    }
    found
}

/// [`Sources::position`] for many spans, reading each file once.
fn positions(sources: &Sources, spans: &[Span]) -> Vec<Option<Position>> {
    let mut order: Vec<usize> = (0..spans.len()).collect();
    order.sort_by_key(|&index| spans[index]);
    let mut positions = vec![None; spans.len()];
    let (mut file, mut offset, mut line, mut column) = (0, 0, 1, 1);
    for index in order {
        let Some((source, range)) = sources.find(spans[index]) else { continue };
        if file != spans[index].source {
            (file, offset, line, column) = (spans[index].source, 0, 1, 1);
        }
        for character in source.text[offset..range.start].chars() {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        offset = range.start;
        positions[index] = Some(Position { file: source.path.to_string(), line, column });
    }
    positions
}
