//! Decides which overrides stay specialisation constants.
//!
//! A function computes the derived overrides that it uses, so any op is allowed there. Only a size needs
//! `OpSpecConstantOp`, which has few ops; where those do not reach, the size takes its default.

use kiln_ir::{
    Body, Diagnostic, Extent, Length, Module, Op, OverrideId, OverrideKind, SideTable, Space, Stage, Type,
    TypeKind, Value,
};
use kiln_passes::optimize::{Setting, resolve_overrides};

use crate::Env;

/// Leaves: each settable override has an id and no default but a constant; each size is expressible.
pub fn settle_overrides(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    if module.overrides.is_empty() {
        return Ok(());
    }
    let fixed = must_be_fixed(module, env);
    if module.overrides.ids().any(|id| fixed[id]) {
        resolve_overrides(module, |_, id| if fixed[id] { Setting::Default } else { Setting::Keep })?;
    }
    let id_of = |kind: &OverrideKind| if let OverrideKind::Settable { id, .. } = kind { *id } else { None };
    let taken: std::collections::BTreeSet<u32> =
        module.overrides.values().filter_map(|value| id_of(&value.kind)).collect();
    let mut free = (0..).filter(|id| !taken.contains(id));
    for value in module.overrides.values_mut() {
        if let OverrideKind::Settable { id: id @ None, .. } = &mut value.kind {
            *id = free.next();
        }
    }
    Ok(())
}

fn must_be_fixed(module: &Module, env: Env) -> SideTable<OverrideId, bool> {
    let mut expressible = SideTable::<OverrideId, bool>::default();
    for (id, value) in module.overrides.iter() {
        let all_expressible =
            |args: &[Value]| args.iter().all(|&arg| arg.as_override().is_none_or(|id| expressible[id]));
        expressible[id] = match &value.kind {
            OverrideKind::Settable { default, .. } => all_expressible(default.as_slice()),
            OverrideKind::Derived(op, args) => {
                is_spec_op(module, *op, args, value.ty) && all_expressible(args)
            }
        };
    }
    let mut is_size_fixed = SideTable::<OverrideId, bool>::default();
    for ty in module.types.interned() {
        if let TypeKind::Array { length: Length::Override(id), .. } = module.types.kind(ty) {
            is_size_fixed[id] |= !expressible[id];
        }
    }
    // Before Vulkan 1.3, one specialisable workgroup size holds for the whole module.
    let sizes = || {
        module
            .entry_points()
            .filter(|(.., entry)| entry.stage == Stage::Compute)
            .map(|(.., entry)| entry.workgroup_size)
    };
    let first = sizes().next();
    let can_specialize = env == Env::Vulkan13 || sizes().all(|size| Some(size) == first);
    for extent in sizes().flatten() {
        if let Extent::Override(id) = extent {
            is_size_fixed[id] |= !(can_specialize && expressible[id]);
        }
    }
    let mut fixed = SideTable::default();
    for (id, value) in module.overrides.iter().rev() {
        let operands = match &value.kind {
            OverrideKind::Settable { default, .. } => {
                fixed[id] =
                    env.is_opencl() || is_size_fixed[id] || default.and_then(Value::as_override).is_some();
                default.as_slice()
            }
            OverrideKind::Derived(_, args) => args,
        };
        for operand in operands.iter().filter_map(|operand| operand.as_override()) {
            is_size_fixed[operand] |= is_size_fixed[id];
        }
    }
    fixed
}

/// Whether the writer can spell this as `OpSpecConstantOp`.
fn is_spec_op(module: &Module, op: Op, args: &[Value], ty: Type) -> bool {
    use Op::*;
    let types = || args.iter().map(|&arg| module.type_of(&Body::default(), arg)).chain([ty]);
    let is_positive = |value| module.as_bits(value).is_some_and(|bits| (1..1 << 31).contains(&bits));
    types().all(|ty| matches!(ty, Type::BOOL | Type::I32 | Type::U32))
        && match op {
            Div | Rem => ty == Type::U32 || op == Div && is_positive(args[1]),
            Add | Sub | Mul | Neg | And | Or | Xor | Not | Shl | Shr | Min | Max | Select | Convert
            | Bitcast => true,
            _ => matches!(op, Eq | Ne | Lt | Le | Gt | Ge),
        }
}

/// Turns the initial values that `env` cannot declare into stores.
pub fn store_initial_values(module: &mut Module, env: Env) {
    let needs_store = |global: &kiln_ir::Global| {
        global.space == Space::Private
            && global.init.is_some_and(|init| env.is_opencl() || init.as_const().is_none())
    };
    if !module.globals.values().any(needs_store) {
        return;
    }
    for func in module.entry_points().map(|(func, ..)| func).collect::<Vec<_>>() {
        let used = module.globals_used_by(func).into_iter().filter(|&id| needs_store(&module.globals[id]));
        let stores: Vec<_> = used.filter_map(|id| Some((id, module.globals[id].init?))).collect();
        module.edit(func, |b| {
            b.prepend(Body::ROOT, |b| {
                stores.into_iter().for_each(|(global, init)| b.store(global.into(), init))
            })
        });
    }
    module.globals.values_mut().filter(|global| needs_store(global)).for_each(|global| global.init = None);
}
