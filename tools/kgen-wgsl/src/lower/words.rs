//! Chooses the memory that is [held as words](kiln_text::lower::words).
//!
//! WGSL gives an entry point one variable for a binding, so the views of a buffer become one. Narrow scalars in
//! workgroup memory get a word each, which needs no atomics, unless that would take more room than every device has.

use kiln_ir::reflect::Reflection;
use kiln_ir::{Access, Diagnostic, GlobalId, Module, SideTable, Space, Symbol};
use kiln_text::lower::words::{self, Group};

use rustc_hash::FxHashSet;

use super::padding::{padding_of, subtract_padding};

/// WebGPU's default `maxComputeWorkgroupStorageSize`.
const WORKGROUP_BYTES: u64 = 16384;

/// With `has_padding`, the host says how far it has filled each buffer up.
pub fn hold_as_words(module: &mut Module, has_padding: bool) -> Result<(), Diagnostic> {
    let mut needs_words = words::needs_words(module);
    pack_workgroup_memory(module, &mut needs_words);
    let mut is_merged = SideTable::<GlobalId, bool>::default();
    let mut groups = Vec::new();
    let mut is_used = SideTable::<GlobalId, bool>::default();
    for (func, _, entry) in
        module.entry_points().filter(|_| module.globals.values().any(|it| it.qualifiers.view))
    {
        // A view that the code has lost is still named, to keep it in the layout.
        for &id in module.globals_used_by(func).iter().chain(&entry.static_uses) {
            is_used[id] = true;
        }
    }
    for id in module.globals.ids() {
        let mut globals = views_of_buffer(module, id);
        globals.retain(|&view| is_used[id] && is_used[view]);
        if is_merged[id] || globals.len() < 2 && !needs_words[id] {
            continue;
        }
        globals.resize(globals.len().max(1), id);
        for &view in &globals[1..] {
            is_merged[view] = true;
            join(module, id, view);
        }
        let padding = globals.iter().filter(|_| has_padding).find_map(|&view| padding_of(module, view));
        groups.push(Group { globals, padding });
    }
    words::hold_as_words(module, &groups)?;
    if groups.iter().any(|group| group.globals.len() > 1) {
        module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if is_merged[id]));
    }
    if has_padding {
        subtract_padding(module);
    }
    Ok(())
}

/// Gives each entry point one view of a binding, and each view the access of the variable that holds them all.
pub fn reflect_views(reflection: &mut Reflection) {
    let resources = &mut reflection.resources;
    let used =
        reflection.entry_points.iter().flat_map(|entry| &entry.resources).map(|&index| &resources[index]);
    let written: FxHashSet<_> =
        used.filter(|it| it.view && it.space.is_writable()).map(|it| it.binding).collect();
    for view in resources.iter_mut().filter(|it| it.view && matches!(it.space, Space::Storage(_))) {
        if written.contains(&view.binding) {
            view.space = Space::Storage(Access::ReadWrite);
        }
    }
    let mut used: Vec<usize> =
        reflection.entry_points.iter().flat_map(|entry| &entry.resources).copied().collect();
    used.sort_unstable();
    let holder = |index: usize| {
        let is_view = |&&other: &&usize| {
            resources[index].view
                && resources[other].view
                && resources[other].binding == resources[index].binding
        };
        used.iter().find(is_view).copied().unwrap_or(index)
    };
    for entry in &mut reflection.entry_points {
        let mut seen = FxHashSet::default();
        entry.resources =
            entry.resources.iter().map(|&index| holder(index)).filter(|&index| seen.insert(index)).collect();
    }
}

/// Whether two views become one variable.
pub fn can_merge(first: Space, second: Space) -> bool {
    matches!((first, second), (Space::Storage(_), Space::Storage(_)) | (Space::Uniform, Space::Uniform))
}

fn views_of_buffer(module: &Module, id: GlobalId) -> Vec<GlobalId> {
    module
        .views_with(id)
        .filter(|&view| can_merge(module.globals[id].space, module.globals[view].space))
        .collect()
}

/// Makes `holder` fit for all that is done through `view`.
fn join(module: &mut Module, holder: GlobalId, view: GlobalId) {
    let (space, qualifiers) = (module.globals[view].space, module.globals[view].qualifiers);
    let global = &mut module.globals[holder];
    global.qualifiers = global.qualifiers.join(qualifiers);
    if global.space != space {
        global.space = Space::Storage(Access::ReadWrite);
    }
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        entry.static_uses.iter_mut().filter(|used| **used == view).for_each(|used| *used = holder);
    }
}

fn pack_workgroup_memory(module: &Module, needs_words: &mut SideTable<GlobalId, bool>) {
    let types = &module.types;
    let variables = || module.globals.iter().filter(|(_, global)| global.space == Space::Workgroup);
    let widened_size =
        |ty| if types.contents(ty).has_narrow() { types.leaves(ty) * 4 } else { types.size(ty) };
    if variables().map(|(_, global)| widened_size(global.ty)).sum::<u64>() <= WORKGROUP_BYTES {
        return;
    }
    for (id, global) in variables() {
        let contents = types.contents(global.ty);
        needs_words[id] |= contents.has_narrow() && !contents.override_array;
    }
}
