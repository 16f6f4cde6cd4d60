//! The ops on buffers and workgroup memory, other than an invocation's own loads and stores.

use kiln_ir::Scalar;

use super::batch::{Batch, Foreign};
use super::case::Case;
use crate::devices;

const SHARED: &str =
    "workgroup_shared { passed: array[real, 4], copied: array[real, 8], bins: array[real, 4] }";

/// Each invocation loads two neighbours at once, puts their product in place of the first, and stores both at once.
const WIDE: &str = r#"#![enable(implicit_some)]
Kiln(version: 1, module: (
  structs: [
    (name: "Pair", size: 8, align: 8, members: [(name: "first", type: F32, offset: 0), (name: "second", type: F32, offset: 4)]),
  ],
  globals: [
    (name: "x", space: Storage(Read), type: RuntimeArray(F32, 4), binding: (set: 0, binding: 0)),
    (name: "y", space: Storage(ReadWrite), type: RuntimeArray(F32, 4), binding: (set: 0, binding: 1)),
  ],
  functions: [
    (name: "main", entry: (stage: Compute, workgroup_size: ["4"]), body: [
      Let("id", Vec3(U32), Builtin(GlobalInvocationId)),
      Let("me", U32, Extract(0, "id")),
      Let("even", U32, Mul("me", "2u32")),
      Let("odd", U32, Add("even", "1u32")),
      Let("from0", Ptr(Storage(Read), F32), Index("@x", "even")),
      Let("from1", Ptr(Storage(Read), F32), Index("@x", "odd")),
      Let("loaded", Struct("Pair"), LoadWide("from0", "from1")),
      Let("a", F32, Extract(0, "loaded")),
      Let("b", F32, Extract(1, "loaded")),
      Let("product", F32, Mul("a", "b")),
      Let("stored", Struct("Pair"), Insert(0, "loaded", "product")),
      Let("to0", Ptr(Storage(ReadWrite), F32), Index("@y", "even")),
      Let("to1", Ptr(Storage(ReadWrite), F32), Index("@y", "odd")),
      Do(StoreWide("to0", "to1", "stored")),
      Return([]),
    ]),
  ],
))"#;

pub fn batches() -> Vec<Batch> {
    let mut batches = Vec::new();
    for real in [Scalar::F16, Scalar::F32, Scalar::F64] {
        let mut batch = Batch { declarations: SHARED.into(), ..Batch::new("memory", real, sharing()) };
        batch.routine = &devices::ALL;
        // Only these are sure to add an `f64` atomically.
        batch.devices.retain(|device| real != Scalar::F64 || ["cpu", "opencl", "cuda"].contains(device));
        batches.push(batch);
    }
    batches.push(Batch { declarations: SHARED.into(), ..Batch::new("atomics", Scalar::F32, atomics()) });
    batches.push(Batch {
        foreign: Some(Foreign::Ir(WIDE)),
        ..Batch::in_f32("wide", vec![Case::new("wide accesses", 8, 8, "")])
    });
    batches
}

fn sharing() -> Vec<Case> {
    vec![
        Case::new("a load that all share", 1, 4, "y[dst + me] = x[src] * x[src] * real(me + 1);"),
        Case::new("loads that some share", 4, 4, "y[dst + me] = x[src + me * me % 4] * x[src + me];"),
        Case::new("an array's length", 4, 4, "y[dst + me] = x[src + me] * real(min(x.Size(), 3));"),
        Case::new(
            "an exchange across a barrier",
            4,
            4,
            "passed[me] = x[src + me] * x[src + me];
             workgroupBarrier();
             y[dst + me] = passed[(me + 1) % 4] * passed[0];
             workgroupBarrier();",
        ),
        Case::new(
            "workgroupUniformLoad",
            4,
            4,
            "passed[me] = x[src + me] * 2;
             y[dst + me] = workgroupUniformLoad(passed[2]) * x[src + me];",
        ),
        Case::new(
            "copyAsync",
            8,
            4,
            "copyAsync(copied[2 * me], x[src + 2 * me], 2);
             copyCommit();
             copyWait(0);
             workgroupBarrier();
             y[dst + me] = copied[7 - me] * copied[me] * copied[1];",
        ),
    ]
}

fn atomics() -> Vec<Case> {
    vec![
        Case::new("atomicAdd on a buffer", 4, 2, "atomicAdd(y[dst + me % 2], x[src + me] * x[src + me]);"),
        Case::new(
            "atomicAdd, atomicLoad and atomicStore on workgroup memory",
            8,
            4,
            "atomicStore(bins[me], x[src + me]);
             workgroupBarrier();
             atomicAdd(bins[me / 3], x[src + 4 + me] * x[src + me]);
             workgroupBarrier();
             atomicAdd(y[dst + me], atomicLoad(bins[me]) * atomicLoad(bins[0]));",
        ),
    ]
}
