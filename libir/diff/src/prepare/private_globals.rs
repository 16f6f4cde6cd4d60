//! Makes variables of the root of the private globals that it writes. Needs: no other function names them.

use kiln_ir::{Body, FuncId, Module, Space, Value};
use kiln_passes::analysis::written_globals;
use kiln_passes::lower::update_pointers;
use rustc_hash::FxHashMap;

pub(super) fn localize(module: &mut Module, root: FuncId) {
    let is_written = written_globals(&module.functions[root].body);
    let mut globals = module.globals_used_by(root);
    globals.retain(|&id| is_written[id] && module.globals[id].space == Space::Private);
    if globals.is_empty() {
        return;
    }
    let is_kernel = module.functions[root].entry.is_some();
    module.edit(root, |b| {
        let users: Vec<_> = b.body.insts.ids().collect();
        let mut variables = FxHashMap::default();
        b.prepend(Body::ROOT, |b| {
            for id in globals {
                let global = b.module.globals[id].clone();
                b.span = global.span;
                // A function's derivative works on a copy, and leaves the global as it was.
                let initial = if is_kernel { global.init } else { Some(b.load(id.into())) };
                let variable = b.var(global.ty, initial);
                variables.insert(Value::Global(id), b.name(variable, global.name));
            }
        });
        for user in users {
            for arg in &mut b.body[user].args {
                *arg = variables.get(arg).copied().unwrap_or(*arg);
            }
        }
    });
    update_pointers(module);
}
