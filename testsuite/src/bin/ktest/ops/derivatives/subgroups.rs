//! The subgroup and quad ops.

use kiln_ir::Scalar;

use super::batch::Batch;
use super::case::{ANY, Case, QUAD, SCALAR, Shape};

/// A shuffle up or down gives the lanes at one end no defined value, so they drop it.
const EXCHANGES: &[&str] = &[
    "subgroupBroadcastFirst(a)",
    "subgroupBroadcast(a, 2u)",
    "subgroupShuffle(a, me * me % 4)",
    "subgroupShuffleXor(a, 3u)",
    "let moved = subgroupShuffleUp(a, 1u); select(me % 32 >= 1, moved, a)",
    "let moved = subgroupShuffleDown(a, 2u); select(me % 4 < 2, moved, a)",
    "subgroupClusteredRotate(a, 1u, 4)",
    "quadBroadcast(a, 1u)",
    "quadSwapX(a)",
    "quadSwapY(a)",
    "quadSwapDiagonal(a)",
];

pub fn batches() -> Vec<Batch> {
    let quads = [Scalar::F16, Scalar::F32, Scalar::F64].map(|real| {
        let cases = [everyday(QUAD), zeros_and_ties()].into_iter().flatten().collect();
        // llvmpipe has no subgroups.
        Batch::new("subgroups", real, cases).without("opengl")
    });
    // A whole subgroup and a part of one, on the devices whose subgroups have 32 lanes.
    let warps = Batch {
        invocations: 40,
        devices: vec!["cpu", "cuda"],
        ..Batch::new("warps", Scalar::F32, everyday(40))
    };
    quads.into_iter().chain([warps]).collect()
}

fn everyday(invocations: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |code: &str, domain| {
        let shape = if cases.len() % 3 == 0 { Shape::Lanes(2) } else { SCALAR };
        cases.push(Case::among(invocations, code, &[(shape, domain)], shape));
    };
    for (combiner, domain) in [("Add", ANY), ("Mul", 0.5..1.5), ("Min", ANY), ("Max", ANY)] {
        let codes = [
            "subgroup$(a)",
            "subgroupInclusive$(a)",
            "let before = subgroupExclusive$(a); select(subgroupElect(), a, before)",
            "subgroupClustered$(a, 2)",
            "if (me % 4 != 1) { a = subgroup$(a); } a",
            "if (me % 4 != 0) { a = subgroupInclusive$(a); } a",
        ];
        for code in codes {
            add(&code.replace('$', combiner), domain.clone());
        }
    }
    for code in EXCHANGES {
        add(code, ANY);
    }
    add("if (me % 4 != 0) { a *= subgroupBroadcastFirst(a); } a", ANY);
    cases
}

fn zeros_and_ties() -> Vec<Case> {
    let at = |code, inputs: [f64; QUAD]| Case::of(code, &[(SCALAR, ANY)], SCALAR).at(&inputs);
    let mut cases = Vec::new();
    // A derivative that divides the product by a factor would fail here.
    for code in
        ["subgroupMul(a)", "subgroupInclusiveMul(a)", "subgroupExclusiveMul(a)", "subgroupClusteredMul(a, 2)"]
    {
        cases.push(at(code, [1.5, 0.0, -2.0, 0.5]));
        cases.push(at(code, [0.0, 1.5, 0.0, 0.5]));
    }
    cases.extend([
        at("subgroupMax(a)", [1.0, 1.0, 0.5, 1.0]).with_ties(&[&[0, 1, 3][..]; QUAD]),
        at("subgroupMin(a)", [1.0, 0.5, 0.5, 1.0]).with_ties(&[&[1, 2][..]; QUAD]),
        at("subgroupClusteredMax(a, 2)", [1.0, 1.0, 0.5, 1.0]).with_ties(&[&[0, 1], &[0, 1], &[3], &[3]]),
        // In a scan, the latest lane that holds the record takes it all.
        at("subgroupInclusiveMin(a)", [1.0, 1.0, 0.5, 0.5]).with_ties(&[&[0], &[1], &[2], &[3]]),
    ]);
    cases
}
