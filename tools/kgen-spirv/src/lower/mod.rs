//! Takes any module to one whose every op the writer can spell.

mod check;
mod choose_handles;
mod flatten_uniforms;
pub mod layout;
mod overrides;
mod plain_samples;
mod split_accesses;

use std::mem::take;

use kiln_ir::reflect::Reflection;
use kiln_ir::{
    Body, Builder, Convention, CoopMatrix, CoopRole, Diagnostic, EntryPoint, Exit, FuncId, Function, Module,
    Op, Scalar, SideTable, Space, Stage, Symbol, Type, TypeKind,
};
use kiln_passes::backend::Lowering;
use kiln_passes::lower::{self, ArithmeticGuards, BoundsGuards};
use kiln_passes::optimize::{self, Pass};
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, TargetOptions, passes};

use crate::{CoopShape, Env, Options, Spirv};

/// The most invocations in a subgroup of any Vulkan device.
const VULKAN_SUBGROUP_LANES: u32 = 128;

pub const PASSES: &[Lowering<Spirv>] = passes! { |module, job|
    keep_what_runs => keep_what_runs(module, job.options.env)?;
    check => check::check(module, job.options.env, job.report)?;
    settle_overrides => overrides::settle_overrides(module, job.options.env)?;
    lower_pipes => {
        let subgroup_lanes = (!job.options.env.is_opencl()).then_some(VULKAN_SUBGROUP_LANES);
        let target = PipeTarget { subgroup_lanes, ordered_atomics: true };
        job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
    };
    lower_print => job.state.print_sites = runtime::lower_print(module, job.target, VertexPrints::Keep, job.report)?;
    lower_coop_matrices => lower_coop_matrices(module, job.options);
    lower_async_copies => runtime::lower_async_copies(module);
    store_initial_values => overrides::store_initial_values(module, job.options.env);
    compute_overrides => lower::compute_overrides(module);
    specialize_pointer_parameters => specialize_pointer_parameters(module, job.options.env)?;
    // With variables promoted, ranges are known and most guards are needless. What fed a dropped print goes.
    promote_variables => optimize::run_passes(module, &[Pass::PromoteVariables, Pass::RemoveDeadCode]);
    protect_compensated_sums => lower::protect_compensated_sums(module);
    zero_workgroup_memory => lower::zero_workgroup_memory(module);
    flip_y => if job.target.flip_y { lower::flip_y(module) };
    expand_ops => {
        let env = job.options.env;
        lower::expand_ops(module, |op, ty| lacks(env, op, ty) || !env.is_opencl() && lower::vulkan_miscompiles(op, ty));
    };
    guard => guard(module, job.options, job.target);
    plain_samples => if job.options.env.is_opencl() { plain_samples::plain_samples(module) };
    choose_handles => if job.options.env.is_opencl() {
        lower::limit_handle_choices(module)?;
        choose_handles::choose_handles(module);
    };
    split_accesses => split_accesses::split_accesses(module, job.options.env)?;
    // The passes that follow change nothing that the host sees.
    reflect => {
        let (pipes, print_sites) = (take(&mut job.state.pipes), take(&mut job.state.print_sites));
        job.state.reflection = Some(Reflection { pipes, print_sites, ..Reflection::new(module) });
    };
    check_exports => if job.options.env.is_opencl() { check::check_exports(module, job.report)? };
    flatten_uniforms => if !job.options.env.is_opencl() { flatten_uniforms::flatten_uniforms(module) };
    add_empty_entry => if !job.options.env.is_opencl() && module.entry_points().next().is_none() {
        let warning = add_empty_entry(module);
        job.report.add(&module.sources, warning);
    };
};

fn lower_coop_matrices(module: &mut Module, options: &Options) {
    let is_native = !options.env.is_opencl() && has_every_product(module, &options.coop_shapes);
    runtime::lower_coop_matrices(
        module,
        |matrix| is_native && has_matrix(&options.coop_shapes, matrix),
        None,
    );
}

/// Logical addressing passes whole variables only. On OpenCL a buffer's length does not travel with a pointer.
fn specialize_pointer_parameters(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    lower::specialize_pointer_parameters(module, |space, is_whole| match space {
        Space::Function => is_whole || env.is_opencl(),
        Space::Private | Space::Workgroup => env.is_opencl(),
        _ => false,
    })
}

fn guard(module: &mut Module, options: &Options, target: &TargetOptions) {
    if target.bounds == Bounds::Unchecked {
        return lower::guard_arithmetic(module, ArithmeticGuards::ALL);
    }
    // Vulkan drops a write outside an image.
    let guards = BoundsGuards {
        runtime_arrays: options.env.is_opencl() || !options.robust_buffers,
        runtime_array_writes: options.env.is_opencl() || !options.robust_buffers,
        texture_writes: options.env.is_opencl(),
        ..BoundsGuards::ALL
    };
    lower::guard_bounds_and_arithmetic(module, guards, ArithmeticGuards::ALL);
}

/// Whether `env` has no instruction for `op` on `ty`, or one that differs from it at an edge.
fn lacks(env: Env, op: Op, ty: Type) -> bool {
    use Op::*;
    let scalar = ty.scalar().unwrap_or(Scalar::Bool);
    let is_opencl = env.is_opencl();
    match op {
        Mod | Clamp | SmoothStep | IsNan | IsInf | FrexpFraction | FrexpExponent | WorkgroupUniformLoad => {
            true
        }
        Pack4xI8 | Pack4xU8 | Unpack4xI8 | Unpack4xU8 => true,
        // Intel's CPU runtime aborts on it in a workgroup that does not fill a subgroup.
        SubgroupElect => is_opencl,
        Add | Sub => ty.as_matrix().is_some(),
        Rem => scalar.is_float(),
        Abs => scalar.is_unsigned(),
        Sign => is_opencl || scalar.is_unsigned(),
        Dot => scalar.is_integer(),
        Select => ty.as_lanes().is_none() || env.minor_version() < 4,
        Derivative(..) => scalar != Scalar::F32,
        Dot4I8Packed | Dot4U8Packed => env != Env::Vulkan13,
        Ldexp | CountLeadingZeros | CountTrailingZeros => !is_opencl,
        MulHigh | CountOnes => !is_opencl && scalar.bits() == 64,
        // lavapipe (26.2) takes `FindSMsb` of a converted float from its magnitude, which is wrong below zero.
        FirstLeadingBit if scalar.is_signed() => true,
        FirstLeadingBit | FirstTrailingBit | ReverseBits | ExtractBits | InsertBits => {
            is_opencl || scalar.bits() == 64
        }
        Fract | Saturate | Mix | Step | QuantizeToF16 | Length | Distance | Normalize | Cross | Reflect
        | Refract | FaceForward | MatMul | MatScale | Transpose | Determinant | Inverse | Pack4x8Snorm
        | Pack4x8Unorm | Pack2x16Snorm | Pack2x16Unorm | Pack2x16Float | Unpack4x8Snorm | Unpack4x8Unorm
        | Unpack2x16Snorm | Unpack2x16Unorm | Unpack2x16Float | QuadBroadcast | QuadSwapX | QuadSwapY
        | QuadSwapDiagonal => is_opencl,
        _ => false,
    }
}

/// Drops the functions that nothing runs in `env`, where they must cause no error.
fn keep_what_runs(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    // A program exports what has the device's ABI; its other exports were for `klink`.
    let is_library = module.entry_points().next().is_none();
    for function in module.functions.values_mut().filter(|function| function.body.is_some()) {
        let is_exported = env.is_opencl() && (is_library || function.convention == Convention::C);
        function.link_name.take_if(|_| !is_exported);
    }
    let is_root = |function: &Function| match &function.entry {
        Some(entry) => !env.is_opencl() || entry.stage == Stage::Compute,
        None => function.is_root(),
    };
    let running = module.callees_first(module.functions.ids().filter(|&id| is_root(&module.functions[id])));
    if let (true, Some((_, function, entry))) = (running.is_empty(), module.entry_points().next()) {
        return Err(Diagnostic::error(
            "E0700",
            "there is nothing to emit: OpenCL runs only compute entry points",
        )
        .note_at(function.span, format!("`{}` is a {} entry point", function.name, entry.stage.name())));
    }
    if running.len() < module.functions.len() {
        let mut runs = SideTable::<FuncId, bool>::default();
        running.into_iter().for_each(|id| runs[id] = true);
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if !runs[id]));
    }
    Ok(())
}

/// Vulkan takes no module without an entry point. Gives the warning.
fn add_empty_entry(module: &mut Module) -> Diagnostic {
    let entry = Some(EntryPoint::new(Stage::Compute));
    let func = module.functions.push(Function { entry, ..Function::new("nothing", &[], None) });
    Builder::new(module, func).finish(Exit::Return(None));
    Diagnostic::warning("W0700", "there is nothing to emit: the module has no entry point")
        .note("Vulkan needs one, so the output has an empty compute entry point called `nothing`")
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
        .map(|(scalar, rows, columns, role)| CoopMatrix { scalar, rows, columns, role })
}
