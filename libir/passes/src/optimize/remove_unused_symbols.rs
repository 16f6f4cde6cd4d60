//! Drops the functions and globals, resources among them, that no entry point or export reaches.
//!
//! The rest keep their bindings. Overrides stay, since a host may set them, and so do pipes, whose order
//! gives their bindings. A module with neither entry points nor exports is left whole.

use kiln_ir::{Body, FuncId, Module, SideTable, Symbol, Value};

/// If anything goes, all ids change.
pub fn remove_unused_symbols(module: &mut Module) {
    let roots: Vec<FuncId> = module.roots().collect();
    if !roots.is_empty() {
        keep_reachable(module, roots);
    }
}

/// [`remove_unused_symbols`] for a pipeline, whose result is compacted anyway. Only functions and globals change their ids.
pub(super) fn remove_in_place(module: &mut Module) {
    let roots: Vec<FuncId> = module.roots().collect();
    if !roots.is_empty()
        && let Some(is_reached) = reached_from(module, roots)
    {
        module.retain_in_place(is_reached);
    }
}

/// Keeps only the functions that `roots` reach, and every global. If any goes, their ids change.
pub fn keep_reachable_functions(module: &mut Module, roots: impl IntoIterator<Item = FuncId>) {
    let reached = module.callees_first(roots);
    if reached.len() < module.functions.len() {
        let mut is_reached = SideTable::<FuncId, bool>::default();
        reached.into_iter().for_each(|id| is_reached[id] = true);
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if !is_reached[id]));
    }
}

/// Keeps only what `roots` reach. If anything goes, all ids change.
pub fn keep_reachable(module: &mut Module, roots: impl IntoIterator<Item = FuncId>) {
    if let Some(is_reached) = reached_from(module, roots) {
        module.retain(is_reached);
    }
}

/// `None` if they reach everything.
fn reached_from<Roots: IntoIterator<Item = FuncId>>(
    module: &Module,
    roots: Roots,
) -> Option<impl Fn(Symbol) -> bool + use<Roots>> {
    let (mut functions, mut globals) = (module.functions.side_table(), module.globals.side_table());
    let is_new = |is_reached: &mut bool| !std::mem::replace(is_reached, true);
    let mut pending: Vec<FuncId> = roots.into_iter().filter(|&root| is_new(&mut functions[root])).collect();
    let mut unreached = module.functions.len() - pending.len() + module.globals.len();
    while let Some(id) = pending.pop().filter(|_| unreached > 0) {
        for &global in module.functions[id].entry.iter().flat_map(|entry| &entry.static_uses) {
            unreached -= usize::from(is_new(&mut globals[global]));
        }
        let Some(body) = &module.functions[id].body else { continue };
        // No exit passes a pointer, so none names a global.
        body.any(Body::ROOT, &mut |inst| {
            if let Some(callee) = inst.callee()
                && is_new(&mut functions[callee])
            {
                pending.push(callee);
                unreached -= 1;
            }
            for &arg in &inst.args {
                unreached -=
                    usize::from(matches!(arg, Value::Global(global) if is_new(&mut globals[global])));
            }
            unreached == 0
        });
    }
    (unreached > 0).then_some(move |symbol| match symbol {
        Symbol::Function(id) => functions[id],
        Symbol::Global(id) => globals[id],
        Symbol::Override(_) | Symbol::Pipe(_) => true,
    })
}
