//! Spells the arithmetic on an invocation's position in the few scalar ops that the passes for speed reason about.
//!
//! ```text
//! p = clamp(id.xy + d, 0, size)    becomes    p = (min(max(id.x + d.x, 0), size.x), min(max(id.y + d.y, 0), size.y))
//! any(id.xy >= size)               becomes    id.x >= size.x || id.y >= size.y
//! ```

use kiln_ir::{
    Builder, Effects, FuncId, Local, Module, Op, Rewrite, SideTable, Signature, Type, Value, Values,
};

/// Gives whether anything has changed.
pub(super) fn scalarize_indices(module: &mut Module, func: FuncId) -> bool {
    let mut is_position = SideTable::<Local, bool>::default();
    let mut has_changed = false;
    module.rewrite(func, |b, id| {
        let inst = &b.body[id];
        let (Some(op), Some(result)) = (inst.op(), inst.result()) else { return Rewrite::Keep };
        let follows = inst.args.iter().any(|arg| arg.as_local().is_some_and(|local| is_position[local]));
        let ty = b.body[result].ty;
        if !(follows || matches!(op, Op::Builtin(_))) || op.effects() != Effects::PURE || !is_discrete(ty) {
            return Rewrite::Keep;
        }
        is_position[result] = true;
        let args = inst.args.clone();
        let Some(Value::Local(scalarized)) = scalarize(b, op, &args, ty) else { return Rewrite::Keep };
        is_position[scalarized] = true;
        has_changed = true;
        Rewrite::Replace(scalarized.into())
    });
    has_changed
}

/// Integers and bools, alone or in a vector.
fn is_discrete(ty: Type) -> bool {
    ty.as_lanes().is_some_and(|(scalar, _)| !scalar.is_float())
}

fn scalarize(b: &mut Builder, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    if let Op::All | Op::Any = op {
        let join = if op == Op::All { Op::And } else { Op::Or };
        return b.parts(args[0]).into_iter().reduce(|joint, lane| b.op(join, &[joint, lane]));
    }
    let is_lanewise = match op.signature() {
        Signature::Lanes(..) | Signature::Test(..) | Signature::Scaled(..) => true,
        _ => {
            op == Op::Select
                || matches!(op, Op::Convert | Op::Bitcast) && b.type_of(args[0]).lanes() == ty.lanes()
        }
    };
    if !is_lanewise || !(ty.is_vector() || op == Op::Clamp) {
        return None;
    }
    let scalar = ty.scalar()?.ty();
    let mut lanes = Values::new();
    for lane in 0..ty.lanes() {
        let operands: Values = args.iter().map(|&arg| b.extract(arg, lane.into())).collect();
        lanes.push(match (op, &operands[..]) {
            (Op::Clamp, &[value, low, high]) => {
                let raised = b.op(Op::Max, &[value, low]);
                b.op(Op::Min, &[raised, high])
            }
            _ => b.typed(op, scalar, &operands),
        });
    }
    Some(b.construct(ty, &lanes))
}
