//! Reads variables and private globals that nothing writes straight from their constant, so that a lookup
//! table is not copied for each invocation, and a setting folds.
//!
//! ```text
//! var weights = (1, 4, 6); load weights[i]    =>    (1, 4, 6)[i]
//! ```

use kiln_ir::{Body, Builder, FuncId, GlobalId, Local, Module, Op, Rewrite, SideTable, Space, Value};

/// `is_promoted`: the functions that are known to have no variables.
pub(super) fn fold_tables(module: &mut Module, is_promoted: &SideTable<FuncId, bool>) {
    let mut globals = SideTable::<GlobalId, Option<Value>>::default();
    for (id, global) in module.globals.iter().filter(|(_, global)| global.space == Space::Private) {
        globals[id] = global.init;
    }
    let may_have_globals = module.globals.ids().any(|id| globals[id].is_some());
    let bodies = module.bodies().filter(|&(func, _)| may_have_globals || !is_promoted[func]);
    let variables: Vec<_> =
        bodies.map(|(func, body)| (func, unwritten_variables(module, body, &mut globals))).collect();
    let has_globals = module.globals.ids().any(|id| globals[id].is_some());
    for (func, (variables, has_variables)) in variables {
        if !(has_globals || has_variables) {
            continue;
        }
        module.rewrite(func, |b, id| {
            let (Some(Op::Load), &[pointer]) = (b.body[id].op(), &b.body[id].args[..]) else {
                return Rewrite::Keep;
            };
            let content = match b.body.root(pointer) {
                Value::Global(global) => globals[global],
                root => root.as_local().and_then(|variable| variables[variable]),
            };
            content.map_or(Rewrite::Keep, |content| Rewrite::Replace(pick(b, content, pointer)))
        });
    }
}

/// The constant that each variable always holds, and whether there may be one. Strikes the globals that
/// `body` may write from `globals`.
fn unwritten_variables(
    module: &Module,
    body: &Body,
    globals: &mut SideTable<GlobalId, Option<Value>>,
) -> (SideTable<Local, Option<Value>>, bool) {
    let (mut variables, mut count) = (SideTable::default(), 0);
    body.walk(Body::ROOT, &mut |_, inst| match (inst.op(), &inst.args[..]) {
        (Some(Op::Var), &[initial @ Value::Const(_)]) => {
            variables[inst.results[0]] = Some(initial);
            count += 1;
        }
        (Some(Op::Load | Op::Member(_) | Op::Index | Op::ArrayLength), _) => {}
        (_, args) => {
            for &pointer in args.iter().filter(|&&arg| module.type_of(body, arg).is_pointer()) {
                match body.root(pointer) {
                    Value::Global(global) => globals[global] = None,
                    Value::Local(variable) => count -= usize::from(variables[variable].take().is_some()),
                    _ => {}
                }
            }
        }
    });
    (variables, count > 0)
}

/// What `pointer` points at, where its root holds `content`.
fn pick(b: &mut Builder, content: Value, pointer: Value) -> Value {
    match b.body.def_op(pointer) {
        Some((Op::Member(member), &[whole])) => {
            let whole = pick(b, content, whole);
            b.extract(whole, member)
        }
        Some((Op::Index, &[whole, index])) => {
            let whole = pick(b, content, whole);
            b.op(Op::ExtractDynamic, &[whole, index])
        }
        _ => content,
    }
}
