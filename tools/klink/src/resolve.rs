//! Binds each import to the export of its link name, or else to the first import of that name.

use kiln_ir::codes::*;
use kiln_ir::{
    Convention, Diagnostic, DiagnosticCode, Effects, FuncId, Function, FunctionEffects, InstKind, Module,
    Name, SideTable, Symbol, Type,
};
use rustc_hash::FxHashMap;

use crate::bridge::{bridge, can_bridge};

/// Gives the errors. Without any, the imports that are bound have gone.
pub(crate) fn resolve(module: &mut Module) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut symbols = exports(module, &mut errors);
    let entries: FxHashMap<Name, FuncId> =
        module.entry_points().map(|(id, function, _)| (function.name.clone(), id)).collect();
    let mut bound = Vec::new();
    for id in module.functions.ids() {
        let import = &module.functions[id];
        let (None, Some(name)) = (&import.body, import.link_name.clone()) else { continue };
        if let Some(&entry) = entries.get(&name).filter(|_| !symbols.contains_key(&name)) {
            let error =
                Diagnostic::error(E0633, format!("`{name}` is an entry point, which cannot be called"));
            errors.push(error.at(import.span).note_at(module.functions[entry].span, "it is defined here"));
            continue;
        }
        let target = *symbols.entry(name.clone()).or_insert(id);
        match check_signature(module, &name, &module.functions[id], &module.functions[target]) {
            Ok(()) if target == id => {}
            Ok(()) => bound.push((id, target, name)),
            Err(error) => errors.push(error),
        }
    }
    let redirected = bind(module, &bound);
    let effects = FunctionEffects::new(module);
    errors.extend(
        bound.iter().filter_map(|(import, target, name)| {
            check_effects(module, &effects, name, *import, *target).err()
        }),
    );
    if errors.is_empty() && !bound.is_empty() {
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if redirected[id].is_some()));
    }
    errors
}

fn exports(module: &Module, errors: &mut Vec<Diagnostic>) -> FxHashMap<Name, FuncId> {
    let mut exports = FxHashMap::default();
    for (id, function) in
        module.functions.iter().filter(|(_, function)| function.body.is_some() && function.entry.is_none())
    {
        let Some(name) = &function.link_name else { continue };
        let first = *exports.entry(name.clone()).or_insert(id);
        if first != id {
            let error = Diagnostic::error(E0632, format!("`{name}` is defined twice")).at(function.span);
            errors.push(error.note_at(module.functions[first].span, "this is the first"));
        }
    }
    exports
}

/// Points calls at the targets, through a bridge where the types differ. Gives the imports that are unused now.
fn bind(module: &mut Module, bound: &[(FuncId, FuncId, Name)]) -> SideTable<FuncId, Option<FuncId>> {
    let mut redirected = SideTable::default();
    for &(import, target, _) in bound {
        let (declared, defined) = (&module.functions[import], &module.functions[target]);
        if (&declared.params, declared.result) == (&defined.params, defined.result) {
            redirected[import] = Some(target);
        } else {
            bridge(module, import, target);
        }
    }
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        for inst in body.insts.values_mut() {
            if let InstKind::Op(op) = &mut inst.kind
                && let Some(callee) = op.callee_mut()
            {
                *callee = redirected[*callee].unwrap_or(*callee);
            }
        }
    }
    redirected
}

fn check_signature(
    module: &Module,
    name: &str,
    import: &Function,
    target: &Function,
) -> Result<(), Diagnostic> {
    let all_fit = |declared: &[Type], defined: &[Type]| {
        declared.len() == defined.len()
            && declared.iter().zip(defined).all(|(&one, &other)| can_bridge(&module.types, one, other))
    };
    if !(all_fit(&import.params, &target.params)
        && all_fit(import.result.as_slice(), target.result.as_slice()))
    {
        let [declared, defined] = [import, target].map(|function| signature(module, function));
        let error = mismatch(E0634, name, "type", (import, &declared), (target, &defined));
        return Err(if declared == defined {
            error.note("structs must have the same members, by name and type")
        } else {
            error
        });
    }
    if import.convention != target.convention && target.convention != Convention::Open {
        let [declared, defined] = [import, target]
            .map(|function| if function.convention == Convention::C { "callconv(c)" } else { "kiln" });
        return Err(mismatch(E0635, name, "convention", (import, declared), (target, defined)));
    }
    Ok(())
}

/// An import may promise less than its export keeps, but two imports must promise the same.
fn check_effects(
    module: &Module,
    real: &FunctionEffects,
    name: &str,
    import: FuncId,
    target: FuncId,
) -> Result<(), Diagnostic> {
    let defined = module.functions[target].effects.unwrap_or(real.of_function(target));
    let (import, target) = (&module.functions[import], &module.functions[target]);
    let declared = import.effects.unwrap_or(Effects::SYNCHRONIZE);
    if declared.allows(defined) && (target.body.is_some() || defined.allows(declared)) {
        return Ok(());
    }
    Err(mismatch(E0636, name, "effects", (import, &declared.to_string()), (target, &defined.to_string())))
}

fn mismatch(
    code: DiagnosticCode,
    name: &str,
    what: &str,
    import: (&Function, &str),
    target: (&Function, &str),
) -> Diagnostic {
    let verb = if target.0.body.is_some() { "defined" } else { "first declared" };
    Diagnostic::error(
        code,
        format!("`{name}` is declared with the {what} `{}`, but {verb} with `{}`", import.1, target.1),
    )
    .at(import.0.span)
    .note_at(target.0.span, format!("it is {verb} here"))
}

fn signature(module: &Module, function: &Function) -> String {
    let params: Vec<String> = function.params.iter().map(|&ty| module.types.display(ty)).collect();
    let result = function.result.map(|ty| format!(" -> {}", module.types.display(ty)));
    format!("fn({}){}", params.join(", "), result.unwrap_or_default())
}
