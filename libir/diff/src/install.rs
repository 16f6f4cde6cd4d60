//! Cleans up a derivative, and moves it from the module in which it was made to the user's.

use kiln_ir::codes::*;
use kiln_ir::{Body, Diagnostic, FuncId, GlobalId, Id, Module, RegionId, Transfer, Value, limits};
use kiln_passes::optimize::{Pass, keep_reachable_functions, run_passes};

/// Leaves only `func`, which becomes the root, and what it calls. Gives its new id.
pub(crate) fn clean_up(scratch: &mut Module, func: FuncId) -> Result<FuncId, Diagnostic> {
    use Pass::*;
    keep_reachable_functions(scratch, [func]);
    let order = scratch.functions.ids();
    let func = order.last().expect("a derivative is made after those that it calls");
    for (id, body) in scratch.bodies() {
        let function = &scratch.functions[id];
        if depth(body, Body::ROOT) + 8 > limits::REGION_NESTING {
            let message = format!(
                "`{}` passes the limit of {} levels of nesting",
                function.name,
                limits::REGION_NESTING
            );
            return Err(Diagnostic::error(E0901, message)
                .at(function.span)
                .note("what follows an early exit is one level deeper"));
        }
    }
    let round = [SplitAggregates, PromoteVariables, Simplify, RemoveDeadCode];
    run_passes(scratch, &[round, round].concat());
    let size: usize = scratch.bodies().map(|(_, body)| body.count_insts(Body::ROOT)).sum();
    if size > limits::INSTS {
        let function = &scratch.functions[func];
        let message = format!("`{}` passes the limit of {} instructions", function.name, limits::INSTS);
        return Err(Diagnostic::error(E0904, message).at(function.span));
    }
    Ok(func)
}

/// Adds `func` and its callees to `module`, of which `scratch` began as a copy. The globals of `wanted` come too, used
/// or not. Gives the ids there.
pub(crate) fn install(
    module: &mut Module,
    scratch: &Module,
    func: FuncId,
    wanted: &[GlobalId],
) -> (FuncId, Vec<GlobalId>) {
    // The spans are the same in both, and a transfer into a module with files would move them.
    module.sources = Default::default();
    let known_globals = module.globals.len();
    let mut transfer = Transfer::new(scratch, module);
    for id in scratch.overrides.ids() {
        transfer.overrides[id] = Some(Value::Override(id));
    }
    for id in scratch.pipes.ids() {
        transfer.pipes[id] = Some(id);
    }
    let mut globals = [scratch.globals_used_by(func), wanted.to_vec()].concat();
    globals.extend(scratch.functions[func].entry.iter().flat_map(|entry| &entry.static_uses));
    globals.sort_unstable();
    globals.dedup();
    let mut has_changed_space = false;
    for id in globals {
        let copy = transfer.copy_global(id);
        let known = transfer.target.globals.get(id).filter(|_| id.index() < known_globals);
        transfer.globals[id] = Some(match known {
            // A gradient that is there already may have become writable.
            Some(known) if known.is_resource() => {
                has_changed_space |= known.space != copy.space;
                transfer.target.globals[id] = copy;
                id
            }
            Some(known) if *known == copy => id,
            _ => transfer.target.globals.push(copy),
        });
    }
    for id in scratch.callees_first([func]) {
        let function = &scratch.functions[id];
        let is_same_import = |(_, other): &(FuncId, &kiln_ir::Function)| {
            other.body.is_none() && (&other.name, &other.link_name) == (&function.name, &function.link_name)
        };
        let import =
            function.body.is_none().then(|| transfer.target.functions.iter().find(is_same_import)).flatten();
        transfer.functions[id] = Some(import.map(|(id, _)| id).unwrap_or_else(|| {
            let copy = transfer.copy_function(id);
            transfer.target.functions.push(copy)
        }));
    }
    let placed = (
        transfer.functions[func].expect("it is placed"),
        wanted.iter().filter_map(|&id| transfer.globals[id]).collect(),
    );
    if has_changed_space {
        kiln_passes::lower::update_pointers(module);
    }
    placed
}

fn depth(body: &Body, region: RegionId) -> usize {
    let inner = body[region].insts.iter().flat_map(|&inst| body[inst].regions());
    inner.map(|region| depth(body, region) + 1).max().unwrap_or(0)
}
