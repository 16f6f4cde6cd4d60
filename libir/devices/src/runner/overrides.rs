//! `krun` is the host, and sets overrides only by `-D`. So the others may take their defaults on any device, and one
//! without a default needs `-D` only if an entry point that runs uses it.

use std::collections::HashSet;

use kiln_ir::{
    Body, Diagnostic, Extent, FuncId, Length, Module, OverrideId, OverrideKind, Space, Stage, Symbol,
    TypeKind, Value,
};
use kiln_passes::optimize::{Setting, resolve_overrides};

use crate::job::Job;

/// Takes the overrides that need no value out of `module`, with the entry points that `job` does not run. Resources stay.
pub fn drop_idle_overrides(module: &mut Module, job: &Job) -> Result<(), Diagnostic> {
    forget_ids(module);
    if !module.overrides.ids().any(|id| is_unset(module, id)) {
        return Ok(());
    }
    let Some(entries) = running_entries(module, job) else { return Ok(()) };
    let globals: HashSet<_> = entries.iter().flat_map(|&entry| module.globals_used_by(entry)).collect();
    let is_inner = |id| matches!(module.globals[id].space, Space::Private | Space::Workgroup);
    let idle: HashSet<_> =
        module.globals.ids().filter(|&id| is_inner(id) && !globals.contains(&id)).collect();
    let functions: HashSet<_> = module.callees_first(entries).into_iter().collect();
    module.retain(|symbol| match symbol {
        Symbol::Function(id) => functions.contains(&id),
        Symbol::Global(id) => !idle.contains(&id),
        Symbol::Override(_) | Symbol::Pipe(_) => true,
    });

    let used = used_overrides(module);
    resolve_overrides(module, |module, id| {
        if is_unset(module, id) && !used.contains(&Value::Override(id)) {
            Setting::Bits(0)
        } else {
            Setting::Keep
        }
    })
}

/// A back end takes an id as the sign that some host may set the override later.
fn forget_ids(module: &mut Module) {
    for item in module.overrides.values_mut() {
        match &mut item.kind {
            OverrideKind::Settable { id, .. } => *id = None,
            OverrideKind::Fixed { is_requested, .. } => *is_requested = true,
            OverrideKind::Alias { .. } | OverrideKind::Derived(..) => {}
        }
    }
}

fn is_unset(module: &Module, id: OverrideId) -> bool {
    matches!(module.overrides[id].kind, OverrideKind::Settable { default: None, .. })
}

/// `None` if the job names an entry point that is not there, which the plan reports.
fn running_entries(module: &Module, job: &Job) -> Option<Vec<FuncId>> {
    let mut wanted: Vec<_> = job.launched_entries().map(|name| (Stage::Compute, Some(name))).collect();
    match &job.draw {
        Some(draw) => wanted.extend([
            (Stage::Vertex, draw.vertex_entry.as_deref()),
            (Stage::Fragment, draw.fragment_entry.as_deref()),
        ]),
        None if wanted.is_empty() => wanted.push((Stage::Compute, None)),
        None => {}
    }
    let mut entries = Vec::new();
    for (stage, name) in wanted {
        let before = entries.len();
        entries.extend(module.entry_points().filter_map(|(id, function, entry)| {
            (entry.stage == stage && name.is_none_or(|name| function.name == name)).then_some(id)
        }));
        if entries.len() == before {
            return None;
        }
    }
    Some(entries)
}

/// Among other values. `module` must be compact, so that each of its types is in use.
fn used_overrides(module: &Module) -> HashSet<Value> {
    let mut used: HashSet<_> = module.globals.values().filter_map(|global| global.init).collect();
    for body in module.functions.values().filter_map(|function| function.body.as_ref()) {
        body.walk_uses(Body::ROOT, &mut |value| {
            used.extend(matches!(value, Value::Override(_)).then_some(value))
        });
    }
    for extent in module.entry_points().flat_map(|(_, _, entry)| entry.workgroup_size) {
        if let Extent::Override(id) = extent {
            used.insert(Value::Override(id));
        }
    }
    for ty in module.types.interned() {
        if let TypeKind::Array { length: Length::Override(id), .. } = module.types.kind(ty) {
            used.insert(Value::Override(id));
        }
    }
    // An override is made from earlier ones only.
    for id in module.overrides.ids().rev() {
        if used.contains(&Value::Override(id)) {
            used.extend(module.overrides[id].kind.dependencies().map(Value::Override));
        }
    }
    used
}
