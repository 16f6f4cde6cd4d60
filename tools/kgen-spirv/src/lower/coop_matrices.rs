//! Chooses between the device's cooperative matrices and plain arithmetic.

use kiln_ir::{Body, CoopMatrix, CoopRole, Extent, Module, Op, TypeKind};
use kiln_passes::runtime;

use crate::{CoopShape, Options};

/// The subgroups of NVIDIA's and Intel's matrices, and the smaller ones of AMD's.
const USUAL_LANES: u32 = 32;

/// Leaves the matrices if the device can run them all, and otherwise none.
pub fn lower_coop_matrices(module: &mut Module, options: &Options) {
    // A host that chooses the shapes knows that its device has them.
    if has_open_shapes(module) {
        return;
    }
    let is_native = !options.env.is_opencl()
        && has_every_product(module, &options.coop_shapes)
        && fills_subgroups(module, options.coop_lanes.unwrap_or(USUAL_LANES));
    runtime::lower_coop_matrices(
        module,
        |matrix| is_native && has_matrix(&options.coop_shapes, matrix),
        None,
    );
}

fn has_open_shapes(module: &Module) -> bool {
    let types = &module.types;
    types.has_coop_matrices()
        && types.interned().filter_map(|ty| types.as_coop_matrix(ty)).any(|it| it.overrides != [None; 2])
}

/// Vulkan's matrices need a workgroup whose width is a whole number of subgroups. A host that sets the width
/// takes that rule on itself.
fn fills_subgroups(module: &Module, lanes: u32) -> bool {
    let partial = module.entry_points().filter(
        |(.., entry)| matches!(entry.workgroup_size[0], Extent::Fixed(width) if !width.is_multiple_of(lanes)),
    );
    let reached = module.callees_first(partial.map(|(func, ..)| func));
    let mut bodies = reached.iter().filter_map(|&func| module.functions[func].body.as_ref());
    !bodies.any(|body| {
        body.has_op(Body::ROOT, |op| matches!(op, Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd))
    })
}

fn has_matrix(shapes: &[CoopShape], matrix: CoopMatrix) -> bool {
    shapes.iter().any(|shape| operands(shape).contains(&matrix))
}

/// Whether each product has a shape of its own: to have its three matrices in different shapes is not enough.
fn has_every_product(module: &Module, shapes: &[CoopShape]) -> bool {
    let mut has_all = !shapes.is_empty();
    for (_, body) in module.bodies().filter(|_| !shapes.is_empty()) {
        body.walk(Body::ROOT, &mut |_, inst| {
            if inst.op() == Some(Op::CoopMultiplyAdd) {
                let kinds = || inst.args.iter().map(|&arg| module.types.kind(module.type_of(body, arg)));
                has_all &= shapes.iter().any(|shape| kinds().eq(operands(shape).map(TypeKind::CoopMatrix)));
            }
        });
    }
    has_all
}

fn operands(&CoopShape { m, n, k, input, accumulator }: &CoopShape) -> [CoopMatrix; 3] {
    [(input, m, k, CoopRole::A), (input, k, n, CoopRole::B), (accumulator, m, n, CoopRole::Accumulator)]
        .map(|(scalar, rows, columns, role)| CoopMatrix::new(scalar, rows, columns, role))
}
