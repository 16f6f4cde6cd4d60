//! Replaces the ops that matter only to differentiation by their first operands.
//!
//! ```text
//! y = StopGradient(x); z = CustomDerivative(slope, y, a); use(z)   becomes   use(x)
//! ```
//!
//! Leaves: no such op, and no function that only they reached. If a function goes, the ids of functions change.

use kiln_ir::{FuncId, Module, Op, Rewrite, SideTable, gradient_op};

use crate::optimize::keep_reachable_functions;

pub fn drop_gradient_ops(module: &mut Module) {
    if !module.has_op(|op| matches!(op, gradient_op!())) {
        return;
    }
    let mut derivatives = Vec::new();
    for (_, body) in module.bodies() {
        body.walk(kiln_ir::Body::ROOT, &mut |_, inst| {
            if let Some(Op::CustomDerivative(derivative)) = inst.op() {
                derivatives.push(derivative);
            }
        });
    }
    let mut serves_derivative = SideTable::<FuncId, bool>::default();
    for func in module.callees_first(derivatives) {
        serves_derivative[func] = true;
    }
    module.rewrite_ops(|_, op, args, _| match op {
        gradient_op!() => Rewrite::Replace(args[0]),
        _ => Rewrite::Keep,
    });
    let stays = |&func: &FuncId| !serves_derivative[func] || module.functions[func].is_root();
    let roots: Vec<FuncId> = module.functions.ids().filter(stays).collect();
    keep_reachable_functions(module, roots);
}
