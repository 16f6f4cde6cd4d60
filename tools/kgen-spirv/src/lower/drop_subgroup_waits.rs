//! Makes each subgroup barrier a fence, for a device whose lanes always run in step.
//!
//! lavapipe 26.2 and Intel's CPU runtime treat such a barrier as one of the workgroup, so a subgroup that passes more of them than another never
//! runs to its end.

use kiln_ir::{Barrier, Module, Op, Rewrite, Scope};

pub fn drop_subgroup_waits(module: &mut Module) {
    module.rewrite_ops(|b, op, _, _| match op {
        Op::Barrier(barrier @ Barrier { scope: Scope::Subgroup, waits: true, .. }) => {
            b.effect(Op::Barrier(Barrier { waits: false, ..barrier }), &[]);
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
}
