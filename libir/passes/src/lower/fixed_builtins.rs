//! Gives their values to the builtins that a target has no name for.

use kiln_ir::{Builtin, Module, Op, Rewrite};

use crate::optimize::clean_up_keeping_branches;

/// For a target that has no groups of devices.
pub fn assume_one_device(module: &mut Module) {
    fix(module, Builtin::DeviceIndex, 0);
}

/// For a target that may deal invocations to subgroups in any way. What only ordered lanes would run goes, so that it
/// does not ask the device for subgroups.
pub fn assume_unordered_lanes(module: &mut Module) {
    if fix(module, Builtin::OrderedLanes, 1) {
        clean_up_keeping_branches(module);
    }
}

/// Keeps the subgroup ops that are only there for speed if every device of the target `has_subgroups`, or if the module
/// needs them anyway.
pub fn settle_optional_subgroups(module: &mut Module, has_subgroups: bool) {
    if !module.has_op(|op| op == Op::Builtin(Builtin::OptionalSubgroups)) {
        return;
    }
    let settled = |value: u32| {
        let mut copy = module.clone();
        fix(&mut copy, Builtin::OptionalSubgroups, value);
        clean_up_keeping_branches(&mut copy);
        copy
    };
    let without =
        (!has_subgroups).then(|| settled(0)).filter(|without| !without.has_op(Op::involves_subgroup));
    *module = without.unwrap_or_else(|| settled(1));
}

/// Gives whether the module reads `builtin`.
fn fix(module: &mut Module, builtin: Builtin, value: u32) -> bool {
    let is_read = module.has_op(|op| op == Op::Builtin(builtin));
    if is_read {
        module.rewrite_ops(|b, op, _, _| {
            if op == Op::Builtin(builtin) { Rewrite::Replace(b.u32(value)) } else { Rewrite::Keep }
        });
    }
    is_read
}
