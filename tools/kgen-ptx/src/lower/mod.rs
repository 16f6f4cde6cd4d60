//! Checks that a module can run on CUDA, and lowers it to the ops that the emitter spells.

mod coop_matrices;
mod expansions;
mod modes;
mod share_variables;
mod surface_formats;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builtin, Convention, Diagnostic, Exit, Extent, FuncId, Inline, Module, Op, Rewrite, Scalar,
    SideTable, Space, Span, Stage, Type,
};
use kiln_passes::analysis::{Feature, first_uses};
use kiln_passes::backend::Lowering;
use kiln_passes::lower::{self, ArithmeticGuards, BoundsGuards};
use kiln_passes::optimize::{self, Pass, Setting};
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, passes, tiles};

pub use self::surface_formats::SurfaceFormat;
use crate::emit::{WARP_SIZE, register_limit, threads_of};
use crate::{Arch, Ptx};

const MOST_THREADS: u32 = 1024;
const MOST_THREADS_ALONG_Z: u32 = 64;

/// The hardware keeps accesses inside a texture. It gives a stray fetch the nearest texel, though.
const BOUNDS_GUARDS: BoundsGuards =
    BoundsGuards { texture_reads: false, texture_writes: false, ..BoundsGuards::ALL };

const ARITHMETIC_GUARDS: ArithmeticGuards = ArithmeticGuards {
    signed_remainder: false,
    float_range: false,
    float_nan: false,
    ..ArithmeticGuards::ALL
};

pub const PASSES: &[Lowering<Ptx>] = passes! { |module, job|
    drop_gradient_ops => lower::drop_gradient_ops(module);
    choose_roots => choose_roots(module)?;
    hold_textures => {
        let warnings = lower::hold_textures(module, |_, _, texture| lower::is_beyond_images(texture))?;
        job.warn(module, warnings);
    };
    split_buffer_arrays => lower::split_buffer_arrays(module)?;
    assume_one_device => lower::assume_one_device(module);
    check_features => check_features(module)?;
    split_wide_accesses => lower::split_wide_accesses(module);
    lower_pipes => {
        let target = PipeTarget { subgroup_lanes: Some(WARP_SIZE), ordered_atomics: true };
        job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
    };
    lower_print => job.state.print_sites = runtime::lower_print(module, job.target, VertexPrints::Keep, job.report)?;
    lower_tiles => job.state.tensor_maps = tiles::lower_tiles(module, &job.options.arch.tile_target(), job.speed)?;
    lower_coop_matrices => coop_matrices::lower_coop_matrices(module, job.options.arch, job.speed)?;
    lower_async_copies => if !job.options.arch.has_ampere_instructions() { runtime::lower_async_copies(module) };
    inline_calls => inline_calls(module)?;
    specialize_pointer_parameters => lower::specialize_pointer_parameters(module, |space, _| space == Space::Function)?;
    widen_arithmetic => widen_arithmetic(module, job.options.arch);
    set_surface_formats => surface_formats::set_surface_formats(module, &job.options.surface_formats);
    bound_subgroup_builtins => bound_subgroup_builtins(module);
    // The guards leave out what ranges make needless, and ranges do not see through variables.
    promote_variables => promote_variables(module);
    protect_compensated_sums => lower::protect_compensated_sums(module);
    zero_workgroup_memory => lower::zero_workgroup_memory(module);
    scalarize_indices => job.speed_up(module, Pass::ScalarizeIndices);
    canonicalize_loops => job.speed_up(module, Pass::CanonicalizeLoops);
    unroll_short_loops => job.speed_up(module, Pass::UnrollShortLoops);
    spread_counters => job.speed_up(module, Pass::SpreadCounters);
    merge_invocations => if !job.options.no_merge_invocations { job.speed_up(module, Pass::MergeInvocations) };
    version_ranges => job.speed_up(module, Pass::VersionRanges);
    unroll_ahead => job.speed_up(module, Pass::UnrollAhead);
    predicate_loads => job.speed_up(module, Pass::PredicateLoads);
    share_indices => job.speed_up(module, Pass::ShareIndices);
    vectorize_accesses => job.speed_up(module, Pass::VectorizeAccesses);
    load_next_trip => job.speed_up(module, Pass::LoadNextTrip);
    guard_bounds => if job.target.bounds == Bounds::Safe { guard_bounds(module) };
    expand_ops => lower::expand_ops(module, expansions::lacks);
    fold_guards => fold_guards(module);
    // `ptxas` divides by a constant as slowly as by a variable.
    divide_by_multiplying => job.speed_up(module, Pass::DivideByMultiplying);
    guard_arithmetic => lower::guard_arithmetic(module, ARITHMETIC_GUARDS);
    clean_up => optimize::clean_up(module);
    respell_extrema => lower::respell_extrema(module, true);
    apply_modes => modes::apply_modes(module)?;
    convert_fields => job.speed_up(module, Pass::ConvertFields);
    fuse_multiply_adds => job.speed_up(module, Pass::FuseMultiplyAdds);
    combine_atomics => job.speed_up(module, Pass::CombineAtomics);
    share_variables => for func in module.functions.ids() { share_variables::share_variables(module, func) };
};

/// Keeps the compute entry points and the exports with `callconv(c)`. Other exports are for `klink`, but a
/// module with no entry point is a library, and offers all that CUDA code can call.
fn choose_roots(module: &mut Module) -> Result<(), Diagnostic> {
    let other_stage = module.entry_points().find(|(_, _, entry)| entry.stage != Stage::Compute);
    let other_stage = other_stage.map(|(_, function, entry)| (function.span, entry.stage));
    let is_library = module.entry_points().next().is_none();
    let mut needs = SideTable::<FuncId, Needs>::default();
    let mut roots = Vec::new();
    for func in module.callees_first(module.functions.ids()) {
        needs[func] = Needs::of(module, func, &needs);
        let function = &mut module.functions[func];
        let is_offered = is_library && needs[func] == Needs::default();
        if function.body.is_some() && function.convention != Convention::C && !is_offered {
            function.link_name = None;
        }
        // Only WebGPU's layouts need these, and here they would keep resources in the reflection.
        if let Some(entry) = &mut function.entry {
            entry.static_uses.clear();
        }
        if function.entry.as_ref().map_or(function.is_root(), |entry| entry.stage == Stage::Compute) {
            // The verifier lets a kernel have such ops only as derivatives, which are refused by name.
            if let Some(span) = needs[func].graphics.filter(|_| function.entry.is_none()) {
                let message = format!("`{}` needs a graphics stage, and PTX has only compute", function.name);
                return Err(Diagnostic::error(E0779, message)
                    .at(function.span)
                    .note_at(span, "because of this"));
            }
            roots.push(func);
        }
    }
    if let (true, Some((span, stage))) = (roots.is_empty(), other_stage) {
        return Err(Diagnostic::error(E0770, "nothing to emit: the module has no compute entry point")
            .note_at(span, format!("PTX has no {} stage", stage.name())));
    }
    optimize::keep_reachable(module, roots);
    if !module.overrides.is_empty() {
        optimize::resolve_overrides(module, |_, _| Setting::Default)?;
    }
    check_workgroup_sizes(module)
}

fn check_features(module: &Module) -> Result<(), Diagnostic> {
    let mut uses = first_uses(module).into_iter();
    uses.find(|(feature, _)| !matches!(feature, Feature::Addresses | Feature::Clocks))
        .map_or(Ok(()), |(feature, span)| {
            Err(Diagnostic::error(E0784, format!("PTX has no {}", feature.name())).at(span))
        })
}

/// What keeps CUDA code from calling a function.
#[derive(Clone, Copy, Default, PartialEq)]
struct Needs {
    /// An op that only a vertex or a fragment stage has.
    graphics: Option<Span>,
    /// Something that only a kernel's parameters provide.
    resources: bool,
}

impl Needs {
    fn of(module: &Module, func: FuncId, of_callees: &SideTable<FuncId, Needs>) -> Needs {
        let function = &module.functions[func];
        let Some(body) = &function.body else { return Needs::default() };
        let mut contents = function.params.iter().map(|&ty| module.types.contents(ty));
        let mut needs =
            Needs { graphics: None, resources: contents.any(|has| has.handles || has.runtime_array) };
        needs.resources |=
            body.any(Body::ROOT, &mut |inst| inst.args.iter().any(|arg| arg.as_global().is_some()));
        body.walk_regions(Body::ROOT, &mut |_, region| {
            needs.graphics = needs.graphics.or((region.exit == Exit::Discard).then_some(function.span));
        });
        body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
            Some(Op::Call(callee)) => {
                needs.graphics = needs.graphics.or(of_callees[callee].graphics);
                needs.resources |= of_callees[callee].resources;
            }
            Some(Op::Print(_) | Op::Assert(_)) => needs.resources = true,
            Some(Op::PipeRead(_) | Op::PipeWrite(_) | Op::PipeTryRead(_) | Op::PipeTryWrite(_)) => {
                needs.resources = true
            }
            Some(Op::Builtin(builtin)) if !builtin.exists_in(Stage::Compute) => {
                needs.graphics = Some(inst.span)
            }
            Some(op) if op.needs_fragment_stage() => needs.graphics = Some(inst.span),
            _ => {}
        });
        needs
    }
}

fn check_workgroup_sizes(module: &Module) -> Result<(), Diagnostic> {
    for (_, function, entry) in module.entry_points() {
        let [x, y, z] = entry.fixed_workgroup_size().unwrap_or([1; 3]);
        if x.saturating_mul(y).saturating_mul(z) > MOST_THREADS || z > MOST_THREADS_ALONG_Z {
            let message = format!("`{}` has a workgroup of {x} x {y} x {z} invocations", function.name);
            return Err(Diagnostic::error(E0780, message)
                .at(function.span)
                .note(format!("CUDA allows {MOST_THREADS} in all, and {MOST_THREADS_ALONG_Z} along z")));
        }
        if let Some(Extent::Fixed(size)) = entry.subgroup_size.filter(|&size| size != Extent::Fixed(32)) {
            let message = format!("`{}` needs subgroups of {size} invocations", function.name);
            return Err(Diagnostic::error(E0780, message).at(function.span).note("a warp has 32"));
        }
    }
    Ok(())
}

fn promote_variables(module: &mut Module) {
    optimize::run_passes(module, &[Pass::LocalizeGlobals]);
    if module.has_op(|op| op == Op::Var) {
        optimize::run_passes(module, &[Pass::SplitAggregates, Pass::PromoteVariables]);
    }
    if module.has_op(|op| matches!(op, Op::Var | Op::ExtractDynamic)) {
        optimize::unroll_for_registers(module);
    }
}

fn guard_bounds(module: &mut Module) {
    lower::with_joined_copy_tests(module, |module| lower::guard_bounds(module, BOUNDS_GUARDS));
}

fn widen_arithmetic(module: &mut Module, arch: Arch) {
    lower::widen_arithmetic(module, |op, scalar| {
        (op, scalar) == (Op::Convert, Scalar::BF16) && arch.has_ampere_instructions()
    });
    lower::split_narrow_casts(module, |ty| ty == Type::vector(Scalar::BF16, 2) || ty.lanes() == 4);
}

/// The kernels whose number of threads `is_wanted`, and all that they call.
fn kernels_where(module: &Module, is_wanted: impl Fn(u32) -> bool) -> Vec<FuncId> {
    let kernels = module.entry_points().filter(|(.., entry)| is_wanted(threads_of(entry)));
    module.callees_first(kernels.map(|(func, ..)| func))
}

fn fold_guards(module: &mut Module) {
    // Only ranges show that most tests around these ops are needless.
    if module.has_op(|op| {
        matches!(
            op,
            Op::CoopLoad(_) | Op::CoopStore(_) | Op::CopyAsync(_) | Op::Builtin(Builtin::SubgroupIndex)
        )
    }) {
        optimize::run_passes(module, &[Pass::FoldRanges]);
    }
}

/// A call costs registers and a stack, so all are inlined unless that would make a large program.
fn inline_calls(module: &mut Module) -> Result<(), Diagnostic> {
    if !module.has_callable_functions() {
        return Ok(());
    }
    // Only recent drivers can hold a function to the few registers that a thread of a large block has.
    let mut is_in_large_block = SideTable::<FuncId, bool>::default();
    for func in kernels_where(module, |threads| register_limit(threads).is_some()) {
        is_in_large_block[func] = true;
    }
    optimize::inline_unless_large(module, |module, func| {
        module.functions[func].inline == Inline::Never && !is_in_large_block[func]
    })
}

/// Writes into the code what is known of warps, for folding and for ranges.
fn bound_subgroup_builtins(module: &mut Module) {
    module.rewrite_ops(|b, op, _, _| {
        let Op::Builtin(builtin) = op else { return Rewrite::Keep };
        let size = b.module.functions[b.func].entry.as_ref().and_then(|entry| entry.fixed_workgroup_size());
        let warps = size.map(|size| size.iter().product::<u32>().div_ceil(WARP_SIZE));
        let count = match (builtin, warps) {
            (Builtin::SubgroupSize | Builtin::OrderedLanes, _) => return Rewrite::Replace(b.u32(WARP_SIZE)),
            (Builtin::OptionalSubgroups, _) => return Rewrite::Replace(b.u32(1)),
            (Builtin::SubgroupCount, Some(warps)) => return Rewrite::Replace(b.u32(warps)),
            (Builtin::SubgroupIndex, Some(warps)) => warps,
            (Builtin::SubgroupInvocationIndex, _) => WARP_SIZE,
            _ => return Rewrite::Keep,
        };
        let operands = [b.builtin(builtin), b.u32(count.next_power_of_two() - 1)];
        Rewrite::Replace(b.op(Op::And, &operands))
    });
}
