//! Brings the IR's memory model to GLSL's, which has only relaxed atomics that both read and write, and whose
//! barriers order only what is `coherent`.

use kiln_ir::{
    AtomicOp, Barrier, Body, Builder, Module, Op, Ordering, Rewrite, Scope, TextureArgs, TextureOp, Type,
    Value,
};
use kiln_passes::analysis::communication::Synchronization;

/// An ordered atomic orders all memory.
const FENCE: Barrier =
    Barrier { scope: Scope::Device, waits: false, workgroup_memory: true, storage: true, textures: true };

/// Marks the resources through which invocations pass data to each other.
pub fn mark_coherent(module: &mut Module) {
    let mut synchronization = Synchronization::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| inst.op().into_iter().for_each(|op| synchronization.note(op)));
    }
    let communicates = synchronization.communicating_resources(module);
    for id in module.globals.ids() {
        module.globals[id].qualifiers.coherent |= communicates[id];
    }
}

/// Needs: atomics are on integers. Leaves: all are relaxed, and none loads, stores or subtracts.
pub fn lower_atomics(module: &mut Module) {
    module.rewrite_ops(|b, op, args, result| {
        if let Op::Texture(TextureOp::Atomic { op }) = op {
            return lower_texel_atomic(b, op, args, result);
        }
        let Op::Atomic(op, ordering) = op else { return Rewrite::Keep };
        let relaxed = |op| Op::Atomic(op, Ordering::Relaxed);
        if matches!(ordering, Ordering::Release | Ordering::AcqRel) {
            b.effect(Op::Barrier(FENCE), &[]);
        }
        let old = match (op, args) {
            // Such a buffer is `readonly`, which rules out every atomic function.
            (AtomicOp::Load, &[place]) if b.module.qualifiers_of(&b.body, place).read_only => b.load(place),
            (AtomicOp::Load, &[place]) => {
                let zero = b.zero(b.pointee(place));
                b.op(relaxed(AtomicOp::Or), &[place, zero])
            }
            (AtomicOp::Store, _) => b.op(relaxed(AtomicOp::Exchange), args),
            (AtomicOp::Sub, &[place, amount]) => {
                let negated = b.op(Op::Neg, &[amount]);
                b.op(relaxed(AtomicOp::Add), &[place, negated])
            }
            _ => b.op(relaxed(op), args),
        };
        if matches!(ordering, Ordering::Acquire | Ordering::AcqRel) {
            b.effect(Op::Barrier(FENCE), &[]);
        }
        result.map(|_| old).into()
    });
}

fn lower_texel_atomic(b: &mut Builder, op: AtomicOp, args: &[Value], result: Option<Type>) -> Rewrite {
    let mut args =
        TextureArgs::decode(TextureOp::Atomic { op }, b.module.types.kind(b.type_of(args[0])), args)
            .expect("verified");
    let op = match (op, result) {
        (AtomicOp::Load, Some(ty)) => {
            args.texel = Some(b.zero(ty));
            AtomicOp::Or
        }
        (AtomicOp::Store, _) => AtomicOp::Exchange,
        (AtomicOp::Sub, _) => {
            args.texel = Some(b.op(Op::Neg, args.texel.as_slice()));
            AtomicOp::Add
        }
        _ => return Rewrite::Keep,
    };
    b.texture(TextureOp::Atomic { op }, &args).filter(|_| result.is_some()).into()
}
