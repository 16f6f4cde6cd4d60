//! `-D` on a module that needs no resolving: it fixes WGSL overrides and SPIR-V specialisation constants.

use kiln_ir::codes::*;
use kiln_ir::{
    Diagnostic, Failed, Module, Name, Override, OverrideId, OverrideKind, Report, Setting, SideTable, Span,
    Type, resolve_overrides,
};
use kiln_syntax::{parse_setting, suggest};

use crate::{Define, Options};

/// An override that a define has set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetOverride {
    /// What `-D` calls it.
    pub defined_as: String,
    pub name: Name,
    /// If the source states one.
    pub id: Option<u32>,
    pub ty: Type,
    pub bits: u64,
}

/// Replaces each override that `options` names, or numbers, by its value, and lists them. The others stay.
pub fn define(
    module: &mut Module,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<SetOverride>, Failed> {
    // For each override, its bits and the last define that gives them.
    let mut values = SideTable::<OverrideId, Option<(u64, &Define)>>::default();
    let (mut set, mut errors) = (Vec::new(), Vec::new());
    for define in &options.defines {
        let found = module.find_overrides(&define.name);
        if found.is_empty() {
            let unknown = error!(E0223, Span::NONE, "`-D {}` names no override of this module", define.name);
            errors.push(suggest(
                unknown,
                &define.name,
                module.named_overrides().map(|(_, item)| item.name.as_str()),
            ));
        }
        // A number finds an override and then its aliases, and the value is of the first one's type.
        let mut reached = SideTable::<OverrideId, bool>::default();
        for id in found {
            if reached[id] {
                continue;
            }
            let bits = match bits_of(module, &module.overrides[id], define) {
                Ok(bits) => bits,
                Err(error) => {
                    errors.push(error);
                    break;
                }
            };
            for member in same_constant(module, id) {
                values[member] = Some((bits, define));
                reached[member] = true;
                let Override { name, ty, .. } = module.overrides[member].clone();
                set.push(SetOverride {
                    defined_as: define.name.clone(),
                    name,
                    id: module.override_id(member),
                    ty,
                    bits,
                });
            }
        }
    }
    errors
        .extend(module.overrides.iter().find_map(|(id, item)| check_fixed(module, item, values[id]?).err()));
    if !errors.is_empty() {
        for error in errors {
            report.add(&module.sources, error);
        }
        return Err(Failed);
    }
    resolve_overrides(module, |_, id| values[id].map_or(Setting::Keep, |(bits, _)| Setting::Bits(bits)))
        .map_err(|error| report.fail(&module.sources, error))?;
    Ok(set)
}

/// `id`, and the other overrides that came from its `SpecId`.
fn same_constant(module: &Module, id: OverrideId) -> Vec<OverrideId> {
    #[derive(PartialEq)]
    enum Origin {
        Settable(OverrideId),
        Fixed(u32),
    }
    let origin = |id| match module.overrides[id].kind {
        OverrideKind::Alias { of, .. } => Origin::Settable(of),
        OverrideKind::Fixed { id, .. } => Origin::Fixed(id),
        OverrideKind::Settable { .. } | OverrideKind::Derived(..) => Origin::Settable(id),
    };
    module.overrides.ids().filter(|&other| origin(other) == origin(id)).collect()
}

fn bits_of(module: &Module, item: &Override, define: &Define) -> Result<u64, Diagnostic> {
    let (name, value) = (&define.name, define.expression());
    item.ty.as_scalar().and_then(|scalar| parse_setting(value, scalar)).ok_or_else(|| {
        let ty = module.types.display(item.ty);
        error!(E0224, Span::NONE, "`-D {name}={value}` gives no `{ty}`")
            .note_at(item.span, "the override is declared here")
    })
}

/// What the reader has built into the code can only be set to the value that it has.
fn check_fixed(module: &Module, item: &Override, (bits, define): (u64, &Define)) -> Result<(), Diagnostic> {
    match item.kind {
        OverrideKind::Fixed { value, .. } if module.as_bits(value) != Some(bits) => {
            let flag = format!("-D {}={}", define.name, define.expression());
            let error =
                error!(E0225, item.span, "`{flag}` comes too late: `kparse` has built in another value");
            Err(error
                .note(Override::WHY_FIXED)
                .help(format!("give `{flag}` to `kparse`, or the source to `kiln`")))
        }
        _ => Ok(()),
    }
}
