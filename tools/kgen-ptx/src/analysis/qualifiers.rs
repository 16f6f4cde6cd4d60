//! What the source's qualifiers and modes forbid.

use kiln_ir::{Body, FuncId, Mode, Module, Role, Value};

/// Whether accesses through `pointer` are volatile or coherent. Each then happens alone, and where it is written.
pub fn is_pinned(module: &Module, body: &Body, pointer: Value) -> bool {
    // The atomics on a ring's marks order all its other accesses.
    let is_ring =
        |root: Value| root.as_global().is_some_and(|id| matches!(module.globals[id].role, Role::PipeRing(_)));
    module.qualifiers_of(body, pointer).is_coherent() && !is_ring(body.root(pointer))
}

/// Whether `root` is a global that may overlap any other such global.
pub fn is_aliased(module: &Module, root: Value) -> bool {
    root.as_global().is_some_and(|id| module.globals[id].qualifiers.aliased)
}

/// The entry points that have `mode`, and all that they call.
pub fn functions_under(module: &Module, mode: Mode) -> Vec<FuncId> {
    let entries = module.entry_points().filter(|(.., entry)| entry.modes.contains(&mode));
    module.callees_first(entries.map(|(func, ..)| func))
}
