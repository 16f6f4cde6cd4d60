//! Keeps each override that WGSL can express the uses of, and gives the others their defaults.
//!
//! WebGPU refuses a pipeline that sets an override which the module lacks. So whatever cannot be set rightly by its
//! id leaves the module, or at least gives up the id.
//!
//! Leaves: every override is settable or derived, and no two have one id; functions compute what they derive from
//! overrides, so a derived override is used only by declarations; and only a whole workgroup variable has a length
//! that an override gives.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, Extent, Length, Module, Op, Override, OverrideId, OverrideKind, Report, Scalar,
    Setting, SideTable, Space, Type, TypeKind, Value, resolve_overrides,
};
use kiln_passes::lower::{compute_overrides, merge_aliases, scalarize_overrides};
use rustc_hash::{FxHashMap, FxHashSet};

use super::literals::is_finite;
use super::ops::lacks;
use crate::Dialect;

/// WGSL's greatest `@id`.
const MAX_ID: u32 = 65535;

const LENGTH: &str = "in WGSL, the only type that an override can size is that of a whole workgroup variable";
const EXPRESSION: &str =
    "WGSL cannot declare its type, its default, or a size or an initial value that depends on it";
const DEFAULTS: &str = "constants with different defaults have its id, and WGSL has one override for an id";

pub fn lower_overrides(module: &mut Module, report: &mut Report) -> Result<(), Diagnostic> {
    if module.overrides.is_empty() {
        return Ok(());
    }
    merge_aliases(module);
    // naga cannot make a pipeline if, on the way to an array's length, it has to add a vector type to the module.
    if module.globals.values().any(|global| length_of(module, global.ty).is_some()) {
        scalarize_overrides(module, &used_by_declarations(module));
    }
    let obstacles = find_obstacles(module);
    let mut lost_ids = FxHashSet::default();
    for (id, item) in module.named_overrides() {
        let (Some(obstacle), Some(number)) = (obstacles[id], module.override_id(id)) else { continue };
        let is_requested = matches!(item.kind, OverrideKind::Fixed { is_requested: true, .. });
        if !is_requested && lost_ids.insert(number) {
            let message = format!("`{}` cannot stay an override, and takes its default", item.name);
            let warning = Diagnostic::warning(W0613, message).at(item.span).note(obstacle);
            report.add(&module.sources, warning.help(format!("set it now, with `-D {}=VALUE`", item.name)));
        }
    }
    resolve_overrides(
        module,
        |_, id| if obstacles[id].is_some() { Setting::Default } else { Setting::Keep },
    )?;
    detect_settings(module);
    separate_ids(module, &lost_ids, report);
    compute_overrides(module);
    guard_declarations(module);
    Ok(())
}

/// WGSL refuses the pipeline if a declaration divides by zero or shifts too far, even where a `select` drops the
/// result. With a divisor of 1 in place of 0, and the count modulo the width, each has our meaning.
fn guard_declarations(module: &mut Module) {
    let is_declared = used_by_declarations(module);
    let needs_guard = |id: OverrideId| {
        let item = &module.overrides[id];
        is_declared[id]
            && item.ty.scalar().is_some_and(Scalar::is_integer)
            && matches!(&item.kind, OverrideKind::Derived(Op::Div | Op::Rem | Op::Shl | Op::Shr, args) if args[1].as_override().is_some())
    };
    if !module.overrides.ids().any(needs_guard) {
        return;
    }
    *module = module.rewrite_overrides(|transfer, id| {
        let (mut copy, target) = (transfer.copy_override(id), &mut *transfer.target);
        let origin = &Override { name: format!("{}_operand", copy.name).into(), ..copy.clone() };
        if let (true, OverrideKind::Derived(op, args)) = (needs_guard(id), &mut copy.kind) {
            let ty = target.type_of(&Body::default(), args[1]);
            let [zero, one, last_bit] = [0, 1, 31].map(|bits| target.const_bits(ty, bits).into());
            args[1] = if matches!(op, Op::Shl | Op::Shr) {
                target.derive(origin, Op::And, ty, &[args[1], last_bit])
            } else {
                let is_zero = target.derive(origin, Op::Eq, ty.with_scalar(Scalar::Bool), &[args[1], zero]);
                target.derive(origin, Op::Select, ty, &[is_zero, one, args[1]])
            };
        }
        target.add_override(copy)
    });
}

/// For each override that has to take its default, the reason.
fn find_obstacles(module: &Module) -> SideTable<OverrideId, Option<&'static str>> {
    let (lengths, declared) = (unexpressed_lengths(module), used_by_declarations(module));
    let has_sentinel = with_sentinel(module);
    let mut obstacles = SideTable::<OverrideId, Option<&str>>::default();
    for (id, item) in module.overrides.iter().rev() {
        let own = match item.kind {
            OverrideKind::Fixed { .. } => Some(Override::WHY_FIXED),
            _ if lengths[id] => Some(LENGTH),
            OverrideKind::Alias { of, .. } if !has_sentinel[of] => Some(DEFAULTS),
            _ if declared[id] && !can_declare(module, item) => Some(EXPRESSION),
            _ => None,
        };
        obstacles[id] = obstacles[id].or(own);
        for dependency in item.kind.dependencies() {
            obstacles[dependency] = obstacles[dependency].or(obstacles[id]);
        }
    }
    obstacles
}

/// The overrides with aliases that no host can set to 0: all are integers, and one of them is a size.
fn with_sentinel(module: &Module) -> SideTable<OverrideId, bool> {
    let sizes: FxHashSet<_> = sizes(module).collect();
    let is_word = |id| matches!(module.overrides[id].ty, Type::I32 | Type::U32);
    let aliases = || {
        module.overrides.iter().filter_map(|(id, item)| match item.kind {
            OverrideKind::Alias { of, .. } => Some((id, of)),
            _ => None,
        })
    };
    let mut found = SideTable::default();
    for (alias, of) in aliases() {
        found[of] |= sizes.contains(&alias) || sizes.contains(&of);
    }
    for (alias, of) in aliases() {
        found[of] &= is_word(alias) && is_word(of);
    }
    found
}

/// Makes one override of each that has aliases. Its default is 0, which stands for "not set":
///
/// ```text
/// layout(local_size_x_id = 0) in;                 @id(0) override N: u32 = 0;
/// layout(constant_id = 0) const uint N = 32;      @workgroup_size(select(N, 1, N == 0)), and select(N, 32, N == 0)
/// ```
fn detect_settings(module: &mut Module) {
    let has_sentinel = with_sentinel(module);
    if !module.overrides.ids().any(|id| has_sentinel[id]) {
        return;
    }
    // What the host sets, in the new module.
    let mut settings = SideTable::<OverrideId, Option<Value>>::default();
    *module = module.rewrite_overrides(|transfer, id| {
        let item = &module.overrides[id];
        let (of, default) = match item.kind {
            OverrideKind::Alias { of, default } => (of, default),
            OverrideKind::Settable { id: number, default: Some(default) } if has_sentinel[id] => {
                let kind = OverrideKind::Settable {
                    id: number,
                    default: Some(transfer.target.const_zero(item.ty).into()),
                };
                settings[id] = Some(transfer.target.add_override(Override { kind, ..item.clone() }));
                (id, default)
            }
            _ => {
                let copy = transfer.copy_override(id);
                return transfer.target.add_override(copy);
            }
        };
        let (default, target) = (transfer.value(default), &mut *transfer.target);
        let origin = &Override { name: format!("{}_value", item.name).into(), ..item.clone() };
        let mut setting = settings[of].expect("an alias comes after its override");
        if module.overrides[of].ty != item.ty {
            setting = target.derive(origin, Op::Convert, item.ty, &[setting]);
        }
        let zero = target.const_zero(item.ty).into();
        let is_unset = target.derive(origin, Op::Eq, Type::BOOL, &[setting, zero]);
        target.derive(origin, Op::Select, item.ty, &[is_unset, default, setting])
    });
}

/// Linked modules may give one id to several overrides. The first keeps it, and the others default to the first,
/// if all have one type and default. Otherwise the id could not set them all, so none keeps it. Nor does any keep
/// one of `lost_ids`, or an id that WGSL cannot spell.
fn separate_ids(module: &mut Module, lost_ids: &FxHashSet<u32>, report: &mut Report) {
    let (mut first_with, mut lost_ids) = (FxHashMap::default(), lost_ids.clone());
    for (id, item) in module.overrides.iter() {
        let Some(number) = module.override_id(id) else { continue };
        let first = &module.overrides[*first_with.entry(number).or_insert(id)];
        if number > MAX_ID || (first.ty, &first.kind) != (item.ty, &item.kind) {
            lost_ids.insert(number);
        }
    }
    for id in module.overrides.ids() {
        let Some(number) = module.override_id(id) else { continue };
        let item = &mut module.overrides[id];
        if lost_ids.contains(&number) {
            item.kind = OverrideKind::Settable { id: None, default: item.kind.operands().first().copied() };
            let cause =
                if number > MAX_ID { "WGSL's ids end at 65535" } else { "a different constant has it too" };
            let message = format!("the override `{}` loses its id {number}: {cause}", item.name);
            let warning = Diagnostic::warning(W0630, message).at(item.span);
            report.add(&module.sources, warning.help("set it by its name"));
        } else if first_with[&number] != id {
            item.kind =
                OverrideKind::Settable { id: None, default: Some(Value::Override(first_with[&number])) };
        }
    }
}

/// The settable overrides, and all that they, sizes and initial values are derived from.
pub fn used_by_declarations(module: &Module) -> SideTable<OverrideId, bool> {
    let mut used = SideTable::default();
    let initial = module.globals.values().filter_map(|global| global.init?.as_override());
    sizes(module).chain(initial).for_each(|id| used[id] = true);
    for (id, value) in module.overrides.iter().rev() {
        used[id] |= matches!(value.kind, OverrideKind::Settable { .. });
        if used[id] {
            operands(module, id).for_each(|operand| used[operand] = true);
        }
    }
    used
}

/// The overrides that give the size of a workgroup or a subgroup, or the length of a global.
pub fn sizes(module: &Module) -> impl Iterator<Item = OverrideId> {
    let extents = module
        .entry_points()
        .flat_map(|(.., entry)| entry.workgroup_size.into_iter().chain(entry.subgroup_size));
    let workgroups =
        extents.filter_map(|extent| if let Extent::Override(id) = extent { Some(id) } else { None });
    workgroups.chain(module.globals.values().filter_map(|global| length_of(module, global.ty)))
}

/// The overrides that give the shape of a matrix, or the length of anything but a whole workgroup variable.
fn unexpressed_lengths(module: &Module) -> SideTable<OverrideId, bool> {
    let globals = module.globals.values().map(|global| match module.types.element(global.ty) {
        Some((element, _)) if global.space == Space::Workgroup => element,
        _ => global.ty,
    });
    let locals = module.bodies().flat_map(|(_, body)| body.locals.values());
    let variables = locals.filter_map(|local| match local.ty.as_pointer()? {
        (Space::Function, pointee) => Some(pointee),
        _ => None,
    });
    let mut pending: Vec<Type> = globals.chain(variables).collect();
    let (mut found, mut seen) = (SideTable::default(), FxHashSet::default());
    for ty in module.types.interned().filter(|&ty| module.types.as_coop_matrix(ty).is_some()) {
        module.types.sizing_overrides(ty).for_each(|id| found[id] = true);
    }
    kiln_passes::tiles::sizing_overrides(module).into_iter().for_each(|id| found[id] = true);
    while let Some(ty) = pending.pop() {
        if module.types.contents(ty).override_array && seen.insert(ty) {
            length_of(module, ty).into_iter().for_each(|id| found[id] = true);
            pending.extend(module.types.element(ty).map(|(element, _)| element));
            pending
                .extend(module.types.as_struct(ty).iter().flat_map(|s| &s.members).map(|member| member.ty));
        }
    }
    found
}

fn length_of(module: &Module, ty: Type) -> Option<OverrideId> {
    if let TypeKind::Array { length: Length::Override(id), .. } = module.types.kind(ty) {
        Some(id)
    } else {
        None
    }
}

fn can_declare(module: &Module, value: &Override) -> bool {
    let is_wide =
        [Scalar::I64, Scalar::U64, Scalar::F64].iter().any(|&wide| module.types.contents(value.ty).has(wide));
    let is_spelled = |operand: &Value| operand.as_const().is_none_or(|id| is_finite(module, id));
    let is_narrow = |ty: Type| module.types.contents(ty).has_narrow();
    match &value.kind {
        _ if is_wide => false,
        // Only code can wrap a result round to fewer bits.
        OverrideKind::Derived(op, _) if is_narrow(value.ty) && !op.row().moves => false,
        OverrideKind::Derived(Op::Bitcast, args)
            if is_narrow(value.ty) || is_narrow(module.type_of(&Body::default(), args[0])) =>
        {
            false
        }
        OverrideKind::Settable { .. } if value.ty.as_scalar().is_some_and(Scalar::is_storage_float) => false,
        OverrideKind::Derived(op, args) => {
            let subject = args.last().map_or(value.ty, |&arg| module.type_of(&Body::default(), arg));
            !matches!(op, Op::Insert(_) | Op::ExtractDynamic)
                && !lacks(Dialect::Standard, *op, subject)
                && args.iter().all(is_spelled)
        }
        kind => kind.operands().iter().all(is_spelled),
    }
}

pub fn operands(module: &Module, id: OverrideId) -> impl Iterator<Item = OverrideId> {
    module.overrides[id].kind.dependencies()
}
