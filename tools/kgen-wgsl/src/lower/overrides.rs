//! Keeps each override that WGSL can express the uses of, and gives the others their defaults.
//!
//! Leaves: functions compute what they derive from overrides, so a derived override is used only by
//! declarations; and only a whole workgroup variable has a length that an override gives.

use kiln_ir::{
    Body, Diagnostic, Extent, Length, Module, Op, Override, OverrideId, OverrideKind, Scalar, SideTable,
    Space, Type, TypeKind, Value,
};
use kiln_passes::optimize::{Setting, resolve_overrides};

use super::literals::is_finite;
use super::ops::lacks;
use crate::Dialect;

/// WGSL's greatest `@id`.
const MAX_ID: u32 = 65535;

pub fn lower_overrides(module: &mut Module) -> Result<(), Diagnostic> {
    if module.overrides.is_empty() {
        return Ok(());
    }
    let mut fixed = unexpressed_lengths(module);
    let declared = used_by_declarations(module);
    for (id, value) in module.overrides.iter().rev() {
        fixed[id] |= declared[id] && !can_declare(module, value);
        if fixed[id] {
            operands(module, id).for_each(|operand| fixed[operand] = true);
        }
    }
    if module.overrides.ids().any(|id| fixed[id]) {
        resolve_overrides(module, |_, id| if fixed[id] { Setting::Default } else { Setting::Keep })?;
    }
    kiln_passes::lower::compute_overrides(module);
    Ok(())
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

/// The overrides that give a workgroup size, or the length of a global.
pub fn sizes(module: &Module) -> impl Iterator<Item = OverrideId> {
    let extents = module.entry_points().flat_map(|(.., entry)| entry.workgroup_size);
    let workgroups =
        extents.filter_map(|extent| if let Extent::Override(id) = extent { Some(id) } else { None });
    workgroups.chain(module.globals.values().filter_map(|global| length_of(module, global.ty)))
}

/// The overrides that give the length of anything but a whole workgroup variable.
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
    let (mut found, mut seen) = (SideTable::default(), rustc_hash::FxHashSet::default());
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
    match &value.kind {
        _ if is_wide => false,
        OverrideKind::Settable { id, default } => {
            id.is_none_or(|id| id <= MAX_ID) && default.iter().all(is_spelled)
        }
        OverrideKind::Derived(op, args) => {
            let subject = args.last().map_or(value.ty, |&arg| module.type_of(&Body::default(), arg));
            !matches!(op, Op::Insert(_) | Op::ExtractDynamic)
                && !lacks(Dialect::Standard, *op, subject)
                && args.iter().all(is_spelled)
        }
    }
}

pub fn operands(module: &Module, id: OverrideId) -> impl Iterator<Item = OverrideId> {
    let values = match &module.overrides[id].kind {
        OverrideKind::Settable { default, .. } => default.as_slice(),
        OverrideKind::Derived(_, args) => args,
    };
    values.iter().copied().filter_map(Value::as_override)
}
