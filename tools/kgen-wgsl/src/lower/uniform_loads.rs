//! Shows WGSL that a barrier is reached together, where that depends on what all invocations load from one place.
//!
//! ```text
//! if (count > 0) { barrier(); }     becomes     if workgroupUniformLoad(&count) > 0 { workgroupBarrier(); }
//! ```
//!
//! What comes from a buffer or an atomic passes through a workgroup variable of its own.
//!
//! Where that is not enough, invocations may still agree: if what they have told each other bears on the condition, or
//! if only the trips of a loop are in doubt. The barriers are then [predicated](super::predicate_barriers).

use kiln_ir::{
    Barrier, Builder, Builtin, Diagnostic, FunctionEffects, Global, Module, Op, Rewrite, Space, Type, Value,
};
use kiln_passes::optimize::{clean_up_keeping_branches, inline_unless_large};
use kiln_passes::runtime::words::when;

use super::predicate_barriers::predicate_barriers;
use crate::uniformity::{Need, Trust, Uniformity};

/// `has_widened` says that subgroup barriers have become workgroup barriers, which subgroups need not reach together.
pub fn show_uniformity(module: &mut Module, has_widened: bool) -> Result<(), Diagnostic> {
    if !module.has_op(|op| matches!(op, Op::Barrier(_))) || !Uniformity::new(module).breaks(Need::Barrier) {
        return Ok(());
    }
    let mut inlined = module.clone();
    let effects = FunctionEffects::new(module);
    inline_unless_large(&mut inlined, |_, func| !effects.of_function(func).convergent)?;
    clean_up_keeping_branches(&mut inlined);
    let unproven = Uniformity::trusting(&inlined, Trust::SharedLoads).unproven;
    let beyond_trips = Uniformity::trusting(&inlined, Trust::Trips).unproven;
    let may_agree = |func| {
        unproven[func].is_some_and(|hears_others| hears_others || has_widened || beyond_trips[func].is_none())
    };
    let predicated: Vec<_> =
        inlined.entry_points().map(|(func, ..)| func).filter(|&func| may_agree(func)).collect();
    for func in predicated {
        predicate_barriers(&mut inlined, func);
    }
    clean_up_keeping_branches(&mut inlined);
    let trusting = Uniformity::trusting(&inlined, Trust::SharedLoads);
    if trusting.breaks(Need::Barrier) {
        return Ok(());
    }
    load_uniformly(&mut inlined, &trusting);
    // A refusal is clearer in the code as it was written.
    if !Uniformity::new(&inlined).breaks(Need::Barrier) {
        *module = inlined;
    }
    Ok(())
}

/// Needs: `trusting` finds no fault, so that the addresses of its loads and the control flow around them are uniform.
fn load_uniformly(module: &mut Module, trusting: &Uniformity) {
    for func in module.functions.ids().filter(|&func| !trusting.trusted_loads[func].is_empty()) {
        module.rewrite(func, |b, id| {
            let inst = &b.body[id];
            let (Some(op), Some(result)) = (inst.op(), inst.result()) else { return Rewrite::Keep };
            if !trusting.trusted_loads[func].contains(&result) {
                return Rewrite::Keep;
            }
            let (pointer, ty) = (inst.args[0], b.body[result].ty);
            Rewrite::Replace(match (op, b.type_of(pointer).as_pointer()) {
                (Op::Load, Some((Space::Workgroup, _))) => b.op(Op::WorkgroupUniformLoad, &[pointer]),
                _ => load_for_all(b, op, pointer, ty),
            })
        });
    }
}

fn load_for_all(b: &mut Builder, load: Op, pointer: Value, ty: Type) -> Value {
    if load != Op::Load {
        // Each invocation must see its own earlier atomics.
        b.effect(Op::Barrier(Barrier { storage: true, ..Barrier::WORKGROUP }), &[]);
    }
    let slot = b.module.globals.push(Global::new("uniform_value", Space::Workgroup, ty)).into();
    let index = b.builtin(Builtin::LocalInvocationIndex);
    let is_first = b.with_number(Op::Eq, index, 0.0);
    when(b, is_first, |b| {
        let value = b.op(load, &[pointer]);
        b.store(slot, value);
    });
    b.op(Op::WorkgroupUniformLoad, &[slot])
}
