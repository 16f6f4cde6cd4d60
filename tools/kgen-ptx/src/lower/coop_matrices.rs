//! Chooses between the tensor cores and plain arithmetic.

use kiln_ir::{Body, CoopMatrix, Inst, Module, Op, Rewrite, Scalar};
use kiln_passes::runtime;

use super::kernels_where;
use crate::Arch;
use crate::emit::{WARP_SIZE, is_native_matrix};

pub fn lower_coop_matrices(module: &mut Module, arch: Arch) {
    if !module.types.has_coop_matrices() {
        return;
    }
    let has_odd_op =
        |(_, body): (_, &Body)| body.any(Body::ROOT, &mut |inst| !is_native_op(module, body, inst));
    let has_hardware = arch.has_matrix_instructions()
        && !has_matrices_in_partial_warp(module)
        && !module.bodies().any(has_odd_op);
    let has_scalar = |matrix: CoopMatrix| matrix.scalar != Scalar::BF16 || arch.has_ampere_instructions();
    runtime::lower_coop_matrices(
        module,
        |matrix| has_hardware && is_native_matrix(matrix) && has_scalar(matrix),
        Some(WARP_SIZE),
    );
    // As a constant it lets a loop over the elements unroll.
    module.rewrite_ops(|b, op, args, _| match op {
        Op::CoopLength => {
            Rewrite::Replace(b.u32(b.module.types.leaves(b.type_of(args[0])) as u32 / WARP_SIZE))
        }
        _ => Rewrite::Keep,
    });
}

/// The tensor cores need all 32 lanes, and the last warp of a workgroup may have fewer.
fn has_matrices_in_partial_warp(module: &Module) -> bool {
    let needs_warp = |op| matches!(op, Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd);
    let partial = kernels_where(module, |threads| !threads.is_multiple_of(WARP_SIZE));
    partial
        .iter()
        .filter_map(|&func| module.functions[func].body.as_ref())
        .any(|body| body.has_op(Body::ROOT, needs_warp))
}

/// False for a product of two kinds of factor, and for lines that need not be aligned to their elements.
fn is_native_op(module: &Module, body: &Body, inst: &Inst) -> bool {
    let scalar_of =
        |value| module.types.as_coop_matrix(module.type_of(body, value)).map(|matrix| matrix.scalar);
    let (matrix, pointer) = match inst.op() {
        Some(Op::CoopMultiplyAdd) => return scalar_of(inst.args[0]) == scalar_of(inst.args[1]),
        Some(Op::CoopLoad(_)) => (inst.results[0].into(), inst.args[0]),
        Some(Op::CoopStore(_)) => (inst.args[0], inst.args[1]),
        _ => return true,
    };
    let held = module.type_of(body, pointer).as_pointer().and_then(|(_, element)| element.scalar());
    held.map(Scalar::bytes) >= scalar_of(matrix).map(Scalar::bytes)
}
