//! Decides which functions and globals the output has, and which resources each entry point uses.

use kiln_ir::reflect::Reflection;
use kiln_ir::{Body, FuncId, Function, GlobalId, Module, SideTable, Space, Symbol, Type, Value};
use kiln_text::lower::handle_arrays::is_handle_array;

use super::handle_arrays::{self, Arrays};
use super::overrides;
use crate::{Options, check};
use kiln_text::lower::can_pass;

/// Keeps what the entry points run; in a module that has none, the exports whose parameters WGSL has.
pub fn drop_unreached_functions(module: &mut Module) {
    let is_library = module.entry_points().next().is_none();
    let can_take = |ty: &Type| ty.as_pointer().is_none_or(|(space, _)| can_pass(space, true));
    let is_export = |function: &Function| function.is_root() && function.params.iter().all(can_take);
    let roots = module.functions.iter().filter(|(_, f)| f.entry.is_some() || is_library && is_export(f));
    let roots: Vec<FuncId> = roots.map(|(id, _)| id).collect();
    kiln_passes::optimize::keep_reachable_functions(module, roots);
}

/// Drops the globals and overrides that nothing uses, but keeps each resource that WGSL can declare.
pub fn drop_undeclared_symbols(module: &mut Module, options: &Options, arrays: Arrays) {
    drop_unreached_functions(module);
    let mut used = SideTable::<GlobalId, bool>::default();
    for (_, body) in module.bodies() {
        body.walk_uses(Body::ROOT, &mut |value| {
            if let Value::Global(id) = value {
                used[id] = true;
            }
        });
    }
    for (id, global) in module.globals.iter() {
        let is_array = is_handle_array(module, id) || module.types.contents(global.ty).buffer_array;
        used[id] |= global.is_resource()
            && (!is_array || handle_arrays::is_kept(module, arrays, id))
            && check::undeclarable(module, options, arrays, id).is_none();
    }
    let declared = overrides::used_by_declarations(module);
    if module.globals.ids().any(|id| !used[id]) || module.overrides.ids().any(|id| !declared[id]) {
        module.retain(|symbol| match symbol {
            Symbol::Global(id) => used[id],
            Symbol::Override(id) => declared[id],
            Symbol::Pipe(_) | Symbol::Function(_) => true,
        });
    }
}

/// Makes each entry point's reflected resources and its static uses one set. The printer names those that no code
/// does, so WebGPU's automatic layout has exactly these, whatever later passes remove.
pub fn pin_resources(module: &mut Module, reflection: &mut Reflection) {
    let resources: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
    let entries = module.functions.values_mut().filter_map(|function| function.entry.as_mut());
    for (entry, reflected) in entries.zip(&mut reflection.entry_points) {
        // Push constants are no part of the source's layout.
        let bound = entry.static_uses.iter().filter(|&&id| module.globals[id].space != Space::PushConstant);
        reflected.resources.extend(bound.filter_map(|id| resources.binary_search(id).ok()));
        reflected.resources.sort_by_key(|&index| (module.globals[resources[index]].binding.ok_or(()), index));
        reflected.resources.dedup();
        entry.static_uses = reflected.resources.iter().map(|&index| resources[index]).collect();
    }
}
