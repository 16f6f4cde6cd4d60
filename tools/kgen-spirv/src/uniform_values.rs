//! Which values are sure to be the same in all the invocations of a draw or a dispatch that compute them
//! together. Such an index may choose a texture on any Vulkan device; any other needs a device feature.

use kiln_ir::{Body, FunctionEffects, Local, Module, Op, SideTable, Value};
use kiln_passes::analysis::LoopShape;

/// Follows constants, read-only memory, pure ops and loop counters. Knows nothing of parameters.
pub fn uniform_values(module: &Module, body: &Body) -> SideTable<Local, bool> {
    let mut uniform = SideTable::default();
    body.walk(Body::ROOT, &mut |id, inst| {
        let holds = |uniform: &SideTable<Local, bool>, value: Value| {
            value.as_local().is_none_or(|local| uniform[local])
        };
        if let Some(shape) = LoopShape::new(body, id) {
            for (variable, &initial) in shape.initial.iter().enumerate() {
                let steps_alike =
                    shape.update(variable).is_some_and(|update| holds(&uniform, update.operand));
                uniform[shape.local(variable)] = steps_alike && holds(&uniform, initial);
            }
        } else if let (Some(op), Some(result)) = (inst.op(), inst.result()) {
            let is_pure = !matches!(op, Op::Builtin(_) | Op::Call(_))
                && FunctionEffects::default().of_op(module, body, op, &inst.args) == kiln_ir::Effects::PURE;
            uniform[result] = is_pure && inst.args.iter().all(|&arg| holds(&uniform, arg));
        }
    });
    uniform
}
