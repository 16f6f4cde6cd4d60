//! Replaces the atomics that do not reach a device intact through HLSL.
//!
//! | Atomic | Becomes | Because |
//! |---|---|---|
//! | `Sub` | `Add` of the negation | naga puts a minus before the operand, which may have one |
//! | `Load`, `Store` of 64 bits | `Or` with 0, `Exchange` | naga gives them 32 bits |
//! | signed `Min`, `Max` in a buffer | a loop round `CompareExchange` | not every compiler has them on a `ByteAddressBuffer` |

use kiln_ir::{AtomicOp, Builder, Exit, Module, Op, Ordering, Rewrite, Scalar, Value};
use smallvec::smallvec;

pub fn lower_atomics(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        let Op::Atomic(op, _) = op else { return Rewrite::Keep };
        let Some((space, ty)) = b.type_of(args[0]).as_pointer() else { return Rewrite::Keep };
        let is_wide = ty.scalar().is_some_and(|scalar| scalar.bits() == 64);
        let is_signed = ty.scalar().is_some_and(Scalar::is_signed);
        let zero = b.zero(ty);
        match op {
            AtomicOp::Sub => {
                let negation = b.op(Op::Sub, &[zero, args[1]]);
                Rewrite::Replace(atomic(b, AtomicOp::Add, &[args[0], negation]))
            }
            AtomicOp::Load if is_wide => Rewrite::Replace(atomic(b, AtomicOp::Or, &[args[0], zero])),
            AtomicOp::Store if is_wide => {
                atomic(b, AtomicOp::Exchange, args);
                Rewrite::Remove
            }
            AtomicOp::Min | AtomicOp::Max if is_signed && space.is_buffer() => {
                let choose = if op == AtomicOp::Min { Op::Min } else { Op::Max };
                Rewrite::Replace(update(b, choose, args[0], args[1]))
            }
            _ => Rewrite::Keep,
        }
    });
}

fn atomic(b: &mut Builder, op: AtomicOp, args: &[Value]) -> Value {
    b.op(Op::Atomic(op, Ordering::Relaxed), args)
}

/// Atomically replaces the value at `pointer` by `op(value, operand)`, and gives the old one.
fn update(b: &mut Builder, op: Op, pointer: Value, operand: Value) -> Value {
    let ty = b.type_of(operand);
    let guess = b.zero(ty);
    let results = b.repeat(&[guess], &[ty], |b, variables| {
        let expected = b.name(variables[0], "expected");
        let new = b.op(op, &[expected, operand]);
        let found = atomic(b, AtomicOp::CompareExchange, &[pointer, expected, new]);
        let is_done = b.op(Op::Eq, &[found, expected]);
        b.if_then(is_done, |_| Exit::Break(smallvec![expected]));
        Exit::Continue(smallvec![b.name(found, "found")])
    });
    results[0]
}
