//! Makes private variables the members of one struct, which starts at zero. Each entry point stores their other
//! initial values.
//!
//! ```text
//! var<private> seeds = array(1, 2);     becomes     var<private> globals: Globals;     globals.seeds = array(1, 2);
//! ```
//!
//! In HLSL that is for arrays, and for what has a struct or a matrix as its value: naga would initialise those by a cast
//! to an array or by a call, which not every compiler takes. In both languages it is for all variables once there are
//! many, since naga looks at every global for each function and call, and in MSL passes each one down.

use kiln_ir::{
    Body, Diagnostic, FuncId, Global, GlobalId, Layout, Member, Module, Op, Rewrite, SideTable, Space,
    Symbol, TypeKind, Value, limits,
};

use super::refuse;
use crate::Language;

const MAX_SEPARATE: usize = 32;

pub fn gather_private_variables(module: &mut Module, language: Language) -> Result<(), Diagnostic> {
    let mut gathered: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].space == Space::Private).collect();
    if gathered.len() <= MAX_SEPARATE {
        gathered.retain(|&id| language == Language::Hlsl && needs_code(module, &module.globals[id]));
    }
    if gathered.is_empty() {
        return Ok(());
    }
    let mut members = Vec::new();
    let mut positions = SideTable::<GlobalId, Option<u32>>::default();
    let mut bytes = 0;
    for (&id, position) in gathered.iter().zip(0..) {
        let global = &module.globals[id];
        bytes += module.types.size(global.ty) + u64::from(module.types.align(global.ty, Layout::Std430));
        if bytes >= limits::TYPE_BYTES {
            return Err(refuse(language, "private variables of 2 GiB in all").at(global.span));
        }
        members.push(Member::new(global.name.clone(), global.ty));
        positions[id] = Some(position);
    }
    store_initial_values(module, &positions);
    let ty = module.types.lay_out_struct("Globals".into(), members, Layout::Std430, None);
    let holder = module.globals.push(Global::new("globals", Space::Private, ty));
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            for index in 0..b.body[id].args.len() {
                if let Some(position) = b.body[id].args[index].as_global().and_then(|id| positions[id]) {
                    b.body[id].args[index] = b.op(Op::Member(position), &[holder.into()]);
                }
            }
            Rewrite::Keep
        });
    }
    module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if positions[id].is_some()));
    Ok(())
}

fn needs_code(module: &Module, global: &Global) -> bool {
    matches!(module.types.kind(global.ty), TypeKind::Array { .. })
        || global.ty.as_lanes().is_none() && initial_value(module, global).is_some()
}

/// `None` for zero.
fn initial_value(module: &Module, global: &Global) -> Option<Value> {
    global.init.filter(|&value| !module.is_zero(value))
}

fn store_initial_values(module: &mut Module, positions: &SideTable<GlobalId, Option<u32>>) {
    let entries: Vec<FuncId> = module.entry_points().map(|(id, ..)| id).collect();
    for entry in entries {
        let used = module.globals_used_by(entry).into_iter().filter(|&id| positions[id].is_some());
        let stores: Vec<(GlobalId, Value)> =
            used.filter_map(|id| Some((id, initial_value(module, &module.globals[id])?))).collect();
        module.edit(entry, |b| {
            b.prepend(Body::ROOT, |b| {
                for &(id, value) in &stores {
                    b.store(id.into(), value);
                }
            });
        });
    }
}
