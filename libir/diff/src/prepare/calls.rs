//! Inlines the calls that cannot be differentiated from their arguments alone.
//!
//! A call that stays is run again where its derivative is taken. So it must give the same then, and change nothing.

use kiln_ir::codes::*;
use kiln_ir::{Body, Diagnostic, Exit, FuncId, GlobalId, Inst, Module, Op, Scalar, SideTable, Space, Value};
use kiln_passes::analysis::written_globals;
use kiln_passes::optimize::inline_calls;

/// Leaves only pointer parameters that lead to variables, each to its own.
pub(super) fn inline_those_that_share_memory(module: &mut Module) -> Result<(), Diagnostic> {
    let may_alias = aliased_parameters(module, &module.callees_first(module.roots()));
    inline_calls(module, |module, func| {
        let mut pointers = module.functions[func].params.iter().filter_map(|ty| ty.as_pointer());
        may_alias[func] || pointers.any(|(space, ty)| space != Space::Function || !module.types.is_data(ty))
    })
}

pub(super) fn inline_those_with_effects(module: &mut Module) -> Result<(), Diagnostic> {
    let order = module.callees_first(module.roots());
    let mut is_written =
        written_globals(order.iter().filter_map(|&func| module.functions[func].body.as_ref()));
    let is_any_written =
        module.globals.ids().any(|id| is_written[id] && module.globals[id].qualifiers.aliased);
    for (id, global) in module.globals.iter() {
        is_written[id] |= is_any_written && global.qualifiers.aliased;
    }
    // An import may write whatever it is given.
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let is_import = inst.callee().is_some_and(|callee| module.functions[callee].body.is_none());
            for &pointer in
                inst.args.iter().filter(|&&arg| is_import && module.type_of(body, arg).is_pointer())
            {
                body.root(pointer).as_global().into_iter().for_each(|id| is_written[id] = true);
            }
        });
    }
    check_custom_derivatives(module, &is_written)?;
    let mut has_effects = SideTable::<FuncId, bool>::default();
    for &func in &order {
        let function = &module.functions[func];
        has_effects[func] = match &function.body {
            None => function.effects.is_none_or(|effects| effects.reads || effects.writes),
            Some(body) => {
                let touches_shared = |inst: &Inst| {
                    inst.args.iter().any(|arg| arg.as_global().is_some_and(|id| is_written[id]))
                };
                discards(body)
                    || body.any(Body::ROOT, &mut |inst| match inst.op() {
                        Some(Op::Call(callee)) => has_effects[callee] || touches_shared(inst),
                        Some(op) => needs_its_caller(module, body, op, inst) || touches_shared(inst),
                        None => false,
                    })
            }
        };
    }
    inline_calls(module, |_, func| has_effects[func])
}

/// A custom derivative is never inlined, so nothing would keep for it what the memory held.
fn check_custom_derivatives(
    module: &Module,
    is_written: &SideTable<GlobalId, bool>,
) -> Result<(), Diagnostic> {
    let mut derivatives = Vec::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::CustomDerivative(func)) = inst.op() {
                derivatives.push(func);
            }
        });
    }
    derivatives.sort_unstable();
    derivatives.dedup();
    for func in derivatives {
        if let Some(global) = module.globals_used_by(func).into_iter().find(|&id| is_written[id]) {
            let function = &module.functions[func];
            let message = format!(
                "the derivative `{}` uses `{}`, which changes",
                function.name, module.globals[global].name
            );
            return Err(Diagnostic::error(E0659, message)
                .at(function.span)
                .help("pass the value as an argument"));
        }
    }
    Ok(())
}

fn needs_its_caller(module: &Module, body: &Body, op: Op, inst: &Inst) -> bool {
    let is_float = |value: Value| module.type_of(body, value).scalar().is_some_and(Scalar::is_float);
    match op {
        Op::Var | Op::Load | Op::Store | Op::Print(_) | Op::Assert(_) | Op::CustomDerivative(_) => false,
        Op::Dereference(_) => true,
        // A float's bits are followed within one function only.
        Op::Bitcast => is_float(inst.args[0]) || is_float(inst.results[0].into()),
        Op::Pack4x8Snorm | Op::Pack4x8Unorm | Op::Pack2x16Snorm | Op::Pack2x16Unorm | Op::Pack2x16Float => {
            true
        }
        Op::Unpack4x8Snorm
        | Op::Unpack4x8Unorm
        | Op::Unpack2x16Snorm
        | Op::Unpack2x16Unorm
        | Op::Unpack2x16Float => true,
        _ => op.effects().writes,
    }
}

fn discards(body: &Body) -> bool {
    let mut found = false;
    body.walk_regions(Body::ROOT, &mut |_, region| found |= region.exit == Exit::Discard);
    found
}

/// The functions of which two pointer parameters may lead into one variable.
fn aliased_parameters(module: &Module, callees_first: &[FuncId]) -> SideTable<FuncId, bool> {
    let mut may_alias = SideTable::<FuncId, bool>::default();
    for &func in callees_first.iter().rev() {
        let Some(body) = &module.functions[func].body else { continue };
        body.walk(Body::ROOT, &mut |_, inst| {
            let Some(Op::Call(callee)) = inst.op() else { return };
            let pointers = inst.args.iter().filter(|&&arg| module.type_of(body, arg).is_pointer());
            let roots: Vec<Value> = pointers.map(|&pointer| body.root(pointer)).collect();
            let is_parameter = |root: Value| root.as_local().is_some_and(|local| body[local].def.is_none());
            let may_meet =
                |a: Value, b: Value| a == b || may_alias[func] && is_parameter(a) && is_parameter(b);
            let is_aliased =
                roots.iter().enumerate().any(|(at, &a)| roots[..at].iter().any(|&b| may_meet(a, b)));
            may_alias[callee] |= is_aliased;
        });
    }
    may_alias
}
