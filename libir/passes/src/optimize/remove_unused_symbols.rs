//! Drops the functions and globals, resources among them, that no entry point or export reaches.
//!
//! The rest keep their bindings. Overrides stay, since a host may set them, and so do pipes, whose order
//! gives their bindings. A module with neither entry points nor exports is left whole.

use kiln_ir::{Body, FuncId, GlobalId, Module, SideTable, Symbol, Value};

/// If anything goes, all ids change.
pub fn remove_unused_symbols(module: &mut Module) {
    let roots: Vec<FuncId> =
        module.functions.iter().filter(|(_, function)| function.is_root()).map(|(id, _)| id).collect();
    if !roots.is_empty() {
        keep_reachable(module, roots);
    }
}

/// Keeps only what `roots` reach. If anything goes, all ids change.
pub fn keep_reachable(module: &mut Module, roots: impl IntoIterator<Item = FuncId>) {
    let (mut functions, mut globals) =
        (SideTable::<FuncId, bool>::default(), SideTable::<GlobalId, bool>::default());
    for id in module.callees_first(roots) {
        functions[id] = true;
        let Some(body) = &module.functions[id].body else { continue };
        body.walk_uses(Body::ROOT, &mut |value| {
            if let Value::Global(global) = value {
                globals[global] = true;
            }
        });
    }
    if module.functions.ids().all(|id| functions[id]) && module.globals.ids().all(|id| globals[id]) {
        return;
    }
    module.retain(|symbol| match symbol {
        Symbol::Function(id) => functions[id],
        Symbol::Global(id) => globals[id],
        Symbol::Override(_) | Symbol::Pipe(_) => true,
    });
}
