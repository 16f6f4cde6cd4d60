//! Subgroup ops of the source languages that the IR spells in others.

use kiln_ir::{Builder, Builtin, Op, Value};

/// The lane that a rotation reads: the one `distance` higher, wrapping round within its cluster, or the subgroup.
pub fn rotated_lane(b: &mut Builder, distance: Value, cluster: Option<Value>) -> Value {
    let size = cluster.unwrap_or_else(|| b.builtin(Builtin::SubgroupSize));
    let (own, mask) = (b.builtin(Builtin::SubgroupInvocationIndex), b.with_number(Op::Sub, size, 1.0));
    let (moved, outer) = (b.op(Op::Add, &[own, distance]), b.op(Op::Not, &[mask]));
    let parts = [b.op(Op::And, &[own, outer]), b.op(Op::And, &[moved, mask])];
    b.op(Op::Or, &parts)
}
