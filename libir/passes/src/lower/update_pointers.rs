//! Mends the types that follow from a global, once its space or its type has changed.

use kiln_ir::{Module, Op, Rewrite};

/// Brings the types of pointers and handles in line with the globals that they come from.
pub fn update_pointers(module: &mut Module) {
    module.functions.ids().for_each(|func| {
        module.rewrite(func, |b, id| {
            let inst = &b.body[id];
            if let Some(op @ (Op::Member(_) | Op::Index | Op::Load)) = inst.op() {
                let (result, ty) = (inst.results[0], b.module.result_type(&b.body, op, &inst.args, None));
                b.body[result].ty = ty.ok().flatten().expect("the same op on another space");
            }
            Rewrite::Keep
        });
    });
}
