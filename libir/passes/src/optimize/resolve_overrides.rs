//! Gives overrides their values: in code, initial values, array lengths and workgroup sizes.
//!
//! A derived override goes once all that it needs is constant. What uses a value is left for `simplify`.

use kiln_ir::{ConstId, Diagnostic, Module, Override, OverrideId, OverrideKind, Transfer, Value};

/// What becomes of one settable override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Keep,
    /// An error if it has none.
    Default,
    Bits(u64),
}

/// `value_of` is asked about each settable override. Globals, pipes and functions keep their ids; all
/// other ids may change. Fails, with the module as it was, on a missing default or a size out of range.
pub fn resolve_overrides(
    module: &mut Module,
    value_of: impl Fn(&Module, OverrideId) -> Setting,
) -> Result<(), Diagnostic> {
    let is_settable = |id| matches!(module.overrides[id].kind, OverrideKind::Settable { .. });
    let settings: Vec<Setting> = module
        .overrides
        .ids()
        .map(|id| if is_settable(id) { value_of(module, id) } else { Setting::Default })
        .collect();
    if settings.iter().all(|&setting| setting == Setting::Keep) {
        return Ok(());
    }
    let mut resolved = Module::default();
    let mut transfer = Transfer::new(module, &mut resolved);
    for (id, setting) in module.overrides.ids().zip(settings) {
        let copy = transfer.copy_override(id);
        let value = resolve(transfer.target, &copy, setting)?;
        transfer.overrides[id] =
            Some(value.unwrap_or_else(|| Value::Override(transfer.target.overrides.push(copy))));
    }
    module.functions.ids().for_each(|id| transfer.functions[id] = Some(id));
    for id in module.globals.ids() {
        let copy = transfer.copy_global(id);
        transfer.globals[id] = Some(transfer.target.globals.push(copy));
    }
    for id in module.pipes.ids() {
        let copy = transfer.copy_pipe(id);
        transfer.pipes[id] = Some(transfer.target.pipes.push(copy));
    }
    for id in module.functions.ids() {
        let copy = transfer.copy_function(id);
        transfer.target.functions.push(copy);
    }
    resolved.verify().map_err(|error| error.note("an override's value gives this size"))?;
    *module = resolved;
    Ok(())
}

/// What stands for `item`, unless it stays.
fn resolve(module: &mut Module, item: &Override, setting: Setting) -> Result<Option<Value>, Diagnostic> {
    Ok(match (&item.kind, setting) {
        (_, Setting::Keep) => None,
        (_, Setting::Bits(bits)) => Some(module.const_bits(item.ty, bits).into()),
        (OverrideKind::Settable { default: None, .. }, _) => {
            return Err(Diagnostic::error(
                "E0610",
                format!("the override `{}` needs a value, and has no default", item.name),
            )
            .at(item.span)
            .help(format!("set it with `-D {}=VALUE`", item.name)));
        }
        (OverrideKind::Settable { default, .. }, _) => *default,
        (OverrideKind::Derived(op, args), _) => {
            let constants: Option<Vec<ConstId>> = args.iter().map(|arg| arg.as_const()).collect();
            // Only an index out of range fails to fold, and that gives zero.
            constants.map(|args| {
                module.fold(*op, &args, item.ty).unwrap_or_else(|| module.const_zero(item.ty)).into()
            })
        }
    })
}
