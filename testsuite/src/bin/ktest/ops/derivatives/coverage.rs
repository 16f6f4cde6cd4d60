//! Fails for an op that has no case and no reason to lack one, so a new op cannot be forgotten.

use std::collections::BTreeSet;

use kiln_ir::{Body, Module, Op, Type, TypeKind};
use libtest_mimic::Failed;

use super::batch::Batch;

/// Each reason, and the ops that it excuses.
const EXCUSED: &[(&str, &str)] = &[
    (
        "it neither takes nor gives floats",
        "MulHigh And Or Xor Not Shl Shr CountOnes CountLeadingZeros CountTrailingZeros FirstLeadingBit \
         FirstTrailingBit ReverseBits ExtractBits InsertBits All Any Pack4xI8 Pack4xU8 Unpack4xI8 Unpack4xU8 \
         Dot4I8Packed Dot4U8Packed Dot4I8U8Packed Barrier CopyCommit CopyWait Builtin Clock SubgroupElect \
         SubgroupAll SubgroupAny SubgroupBallot",
    ),
    (
        "only a fragment stage runs it, and that is no kernel",
        "Derivative Demote IsHelper Interpolate PlaneDistance",
    ),
    (
        "a pipe on the path is an error, which `golden/kdiff` shows",
        "PipeWrite PipeRead PipeTryWrite PipeTryRead",
    ),
    ("`--wrt` cannot name memory that is reached by an address", "Dereference"),
    ("only the lowering of tiles for PTX makes it, after any derivative is taken", "Warp"),
];

pub fn check(batches: &[Batch]) -> Result<(), Failed> {
    let mut tested = BTreeSet::new();
    for batch in batches.iter().filter(|batch| batch.real == kiln_ir::Scalar::F32) {
        for module in [batch.module()?, batch.optimized()?] {
            tested.extend(ops_on_floats(&module));
        }
    }
    let excused: BTreeSet<&str> = EXCUSED.iter().flat_map(|(_, ops)| ops.split_whitespace()).collect();
    let all: BTreeSet<&str> = Op::NAMES.iter().copied().collect();
    let untested: Vec<_> = all.iter().filter(|op| !tested.contains(*op) && !excused.contains(*op)).collect();
    let stale: Vec<_> = excused.iter().filter(|op| tested.contains(*op) || !all.contains(*op)).collect();
    match (&untested[..], &stale[..]) {
        ([], []) => Ok(()),
        ([], _) => Err(format!("{stale:?} need no excuse").into()),
        _ => Err(format!("no test takes the derivative of {untested:?}").into()),
    }
}

fn ops_on_floats(module: &Module) -> BTreeSet<&'static str> {
    let mut ops = BTreeSet::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let mut values =
                inst.args.iter().copied().chain(inst.results.iter().map(|&result| result.into()));
            if values.any(|value| has_floats(module, module.type_of(body, value))) {
                ops.extend(inst.op().map(Op::name));
            }
        });
    }
    ops
}

/// The cases have no struct and no cooperative matrix without floats.
fn has_floats(module: &Module, ty: Type) -> bool {
    match (ty.as_pointer(), ty.scalar(), module.types.element(ty)) {
        (Some((_, pointee)), ..) => has_floats(module, pointee),
        (_, Some(scalar), _) => scalar.is_float(),
        (_, _, Some((element, _))) => has_floats(module, element),
        _ => !matches!(module.types.kind(ty), TypeKind::Sampler { .. }),
    }
}
