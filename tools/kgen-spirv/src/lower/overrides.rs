//! Decides which overrides stay specialisation constants.
//!
//! A function computes the derived overrides that it uses, so any op is allowed there. Only a size needs
//! `OpSpecConstantOp`, which has few ops; where those do not reach, the overrides behind the size take their
//! defaults. Vulkan ignores a setting for an id that the module lacks, so that is an error if the source states
//! the id. OpenCL reports such a setting (`CL_INVALID_SPEC_ID`), and there every override takes its default.

use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Class, Diagnostic, Extent, Module, Op, Override, OverrideId, OverrideKind, Setting, SideTable,
    Space, Span, Stage, Type, Value, resolve_overrides,
};
use kiln_passes::lower::{merge_aliases, scalarize_overrides};

use crate::Env;

/// Leaves: each settable override has an id and no default but a constant; each size is expressible.
pub fn settle_overrides(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    if module.overrides.is_empty() {
        return Ok(());
    }
    if env.is_opencl() {
        return resolve_overrides(module, |_, _| Setting::Default);
    }
    merge_aliases(module);
    scalarize_overrides(module, &behind_sizes(module));
    let obstacles = find_obstacles(module, env);
    refuse_stated_ids(module, &obstacles)?;
    resolve_overrides(module, |module, id| match (obstacles[id], &module.overrides[id].kind) {
        (Some(_), _) | (_, OverrideKind::Fixed { .. }) => Setting::Default,
        _ => Setting::Keep,
    })?;
    number_overrides(module);
    detect_settings(module);
    Ok(())
}

/// Why an override cannot be a specialisation constant.
#[derive(Clone, Copy)]
enum Obstacle {
    /// A size depends on it through the op at this place.
    Op(Op, Span),
    /// Before Vulkan 1.3, one specialisable workgroup size holds for the whole module.
    WorkgroupSizes,
    Reader,
}

fn workgroup_sizes(module: &Module) -> impl Iterator<Item = [Extent; 3]> {
    let kernels = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Compute);
    kernels.map(|(.., entry)| entry.workgroup_size)
}

fn overrides_in(size: [Extent; 3]) -> impl Iterator<Item = OverrideId> {
    size.into_iter().filter_map(|extent| if let Extent::Override(id) = extent { Some(id) } else { None })
}

fn cluster_sizes(module: &Module) -> Vec<OverrideId> {
    let mut sizes = Vec::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::SubgroupCombineCluster(_)) = inst.op() {
                sizes.extend(inst.args[1].as_override());
            }
        });
    }
    sizes
}

/// The overrides that the size of a type, a cluster or a workgroup depends on.
fn behind_sizes(module: &Module) -> SideTable<OverrideId, bool> {
    let mut found = SideTable::default();
    for id in module.types.interned().flat_map(|ty| module.types.sizing_overrides(ty)) {
        found[id] = true;
    }
    for id in cluster_sizes(module) {
        found[id] = true;
    }
    for id in workgroup_sizes(module).flat_map(overrides_in) {
        found[id] = true;
    }
    for (id, item) in module.overrides.iter().rev() {
        for dependency in item.kind.dependencies() {
            found[dependency] |= found[id];
        }
    }
    found
}

fn find_obstacles(module: &Module, env: Env) -> SideTable<OverrideId, Option<Obstacle>> {
    let mut obstacles = SideTable::<OverrideId, Option<Obstacle>>::default();
    let first = workgroup_sizes(module).next();
    if env != Env::Vulkan13 && workgroup_sizes(module).any(|size| Some(size) != first) {
        for id in workgroup_sizes(module).flat_map(overrides_in) {
            obstacles[id] = Some(Obstacle::WorkgroupSizes);
        }
    }
    let is_behind_size = behind_sizes(module);
    for (id, item) in module.overrides.iter().rev() {
        match &item.kind {
            OverrideKind::Derived(op, args)
                if is_behind_size[id] && !can_spell(module, *op, args, item.ty) =>
            {
                obstacles[id] = Some(Obstacle::Op(*op, item.span));
            }
            OverrideKind::Fixed { is_requested: false, .. } => obstacles[id] = Some(Obstacle::Reader),
            _ => {}
        }
        for dependency in item.kind.dependencies() {
            obstacles[dependency] = obstacles[dependency].or(obstacles[id]);
        }
    }
    obstacles
}

/// One error that names all the `-D` flags which the module needs.
fn refuse_stated_ids(
    module: &Module,
    obstacles: &SideTable<OverrideId, Option<Obstacle>>,
) -> Result<(), Diagnostic> {
    let mut seen = BTreeSet::new();
    let mut refused = module.named_overrides().filter_map(|(id, item)| {
        let (obstacle, number) = (obstacles[id]?, module.override_id(id)?);
        seen.insert(number).then_some((item, obstacle, number))
    });
    let Some((item, obstacle, number)) = refused.next() else { return Ok(()) };
    let items = [item].into_iter().chain(refused.map(|(item, ..)| item));
    let flags = items.map(|item| format!("-D {}=VALUE", item.name)).collect::<Vec<_>>().join(" ");

    let message = format!("`{}` cannot stay a specialisation constant, so it needs its value now", item.name);
    let error = Diagnostic::error(E0613, message).at(item.span);
    let error = error.note(format!("Vulkan would ignore a setting of its id, {number}, without a message"));
    Err(match obstacle {
        Obstacle::Op(op, span) => error
            .note_at(
                span,
                format!(
                    "a size depends on it through `{}`, which SPIR-V cannot specialise on these types",
                    op.name()
                ),
            )
            .help(format!("give `{flags}` to `kiln` or `kresolve`")),
        Obstacle::WorkgroupSizes => error
            .note(
                "it gives a workgroup size, and before Vulkan 1.3 all entry points must then have that size",
            )
            .help(format!("give `{flags}` to `kiln` or `kresolve`, or use `--env vulkan1.3`")),
        Obstacle::Reader => {
            error.note(Override::WHY_FIXED).help(format!("give `{flags}` to `kiln` or `kparse`"))
        }
    })
}

/// Gives each override without an id the lowest free one. Those whose default depends on another come last.
fn number_overrides(module: &mut Module) {
    let taken: BTreeSet<u32> = module.overrides.ids().filter_map(|id| module.override_id(id)).collect();
    let mut free = (0..).filter(|id| !taken.contains(id));
    for is_dependent in [false, true] {
        for item in module.overrides.values_mut().filter(|item| has_dependent_default(item) == is_dependent) {
            if let OverrideKind::Settable { id: id @ None, .. } = &mut item.kind {
                *id = free.next();
            }
        }
    }
}

fn has_dependent_default(item: &Override) -> bool {
    matches!(item.kind, OverrideKind::Settable { default: Some(Value::Override(_)), .. })
}

/// The default of a specialisation constant is a literal. So an override whose default depends on another becomes
/// two constants with its id, which differ until the host sets them:
///
/// ```text
/// override area = width * width;      low = 0, high = 1;  area = low < high ? width * width : low
/// ```
fn detect_settings(module: &mut Module) {
    if !module.overrides.values().any(has_dependent_default) {
        return;
    }
    *module = module.rewrite_overrides(|transfer, id| {
        let (item, module) = (transfer.copy_override(id), &mut *transfer.target);
        let OverrideKind::Settable { id, default: Some(default @ Value::Override(_)) } = item.kind else {
            return module.add_override(item);
        };
        let [zero, one] = [0.0, 1.0].map(|number| Value::Const(module.const_number(item.ty, number)));
        let of = module
            .overrides
            .push(Override { kind: OverrideKind::Settable { id, default: Some(zero) }, ..item.clone() });
        let high =
            module.add_override(Override { kind: OverrideKind::Alias { of, default: one }, ..item.clone() });
        // `Ne` would hold for a NaN that the host has set.
        let compare = if item.ty == Type::BOOL { Op::Ne } else { Op::Lt };
        let is_unset = module.derive(&item, compare, Type::BOOL, &[Value::Override(of), high]);
        module.derive(&item, Op::Select, item.ty, &[is_unset, default, Value::Override(of)])
    });
}

/// Whether the writer can spell this with `OpSpecConstantOp`.
fn can_spell(module: &Module, op: Op, args: &[Value], ty: Type) -> bool {
    let mut types = args.iter().map(|&arg| module.type_of(&Body::default(), arg)).chain([ty]);
    is_spec_op(op) && types.all(|ty| ty.as_scalar().is_some_and(|scalar| Class::Bits.admits(scalar)))
}

/// Whether the writer can spell `op` on integers and bools.
fn is_spec_op(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Div | Rem | Mod | Neg | Abs | Sign | Min | Max | Clamp)
        || matches!(op, And | Or | Xor | Not | Shl | Shr | Select | Convert | Bitcast)
        || matches!(op, Eq | Ne | Lt | Le | Gt | Ge)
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
