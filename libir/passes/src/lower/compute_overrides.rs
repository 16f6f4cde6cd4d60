//! Computes each derived override at the start of the functions that use it, since a target allows only a
//! few ops on its own kind of override.
//!
//! Leaves: only declarations use a derived override.

use kiln_ir::{Body, Builder, Module, Op, OverrideId, OverrideKind, SideTable, Value};

pub fn compute_overrides(module: &mut Module) {
    if module.overrides.values().any(|item| matches!(item.kind, OverrideKind::Derived(..))) {
        module.functions.ids().for_each(|func| _ = module.edit(func, compute_used));
    }
}

fn compute_used(b: &mut Builder) {
    let mut needed = SideTable::<OverrideId, bool>::default();
    b.body
        .walk_uses(Body::ROOT, &mut |value| value.as_override().into_iter().for_each(|id| needed[id] = true));
    let mut derived = Vec::new();
    for (id, item) in b.module.overrides.iter().rev() {
        if let (true, OverrideKind::Derived(op, args)) = (needed[id], &item.kind) {
            args.iter().filter_map(|arg| arg.as_override()).for_each(|operand| needed[operand] = true);
            derived.push((id, *op, args.clone(), item.ty, item.span));
        }
    }
    let mut computed = SideTable::<OverrideId, Option<Value>>::default();
    b.prepend(Body::ROOT, |b| {
        for (id, op, args, ty, span) in derived.into_iter().rev() {
            b.span = span;
            computed[id] = Some(b.typed(op, ty, &args));
        }
    });
    let substitute = |values: &mut [Value]| {
        for value in values {
            *value = value.as_override().and_then(|id| computed[id]).unwrap_or(*value);
        }
    };
    for inst in b.body.insts.values_mut() {
        // The size of a cluster is part of the op, as a length is part of a type.
        let count = if let Some(Op::SubgroupCombineCluster(_)) = inst.op() { 1 } else { inst.args.len() };
        substitute(&mut inst.args[..count]);
    }
    b.body.regions.values_mut().for_each(|region| substitute(region.exit.args_mut()));
}
