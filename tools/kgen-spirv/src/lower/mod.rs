//! Takes any module to one whose every op the writer can spell.

mod check;
mod coop_matrices;
mod drop_subgroup_waits;
mod expand_ops;
mod flatten_uniforms;
pub mod flexible_matrices;
mod hide_negations;
mod keep_long_loops_rolled;
pub mod layout;
mod limit_indices;
mod measure_buffers_in_turn;
mod overrides;
mod plain_samples;
mod split_accesses;
mod vary_addresses;

use std::mem::take;

use kiln_ir::codes::*;
use kiln_ir::reflect::Reflection;
use kiln_ir::{
    Body, Builder, Builtin, Convention, Diagnostic, EntryPoint, Exit, FuncId, Function, GlobalId, Module,
    SideTable, Space, Stage, Symbol,
};
use kiln_passes::backend::Lowering;
use kiln_passes::lower::{self, ArithmeticGuards, BoundsGuards, RuntimeReads};
use kiln_passes::optimize::{self, Pass};
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, TargetOptions, passes, speed};

use crate::{Env, Options, Spirv};

/// The most invocations in a subgroup of any Vulkan device.
const VULKAN_SUBGROUP_LANES: u32 = 128;

pub const PASSES: &[Lowering<Spirv>] = passes! { |module, job|
    drop_gradient_ops => lower::drop_gradient_ops(module);
    assume_unordered_lanes => lower::assume_unordered_lanes(module);
    settle_optional_subgroups => lower::settle_optional_subgroups(module, !job.options.env.is_opencl());
    keep_what_runs => keep_what_runs(module, job.options.env)?;
    drop_static_uses => drop_static_uses(module);
    split_wide_accesses => lower::split_wide_accesses(module);
    hold_textures => if job.options.env.is_opencl() {
        let warnings = lower::hold_textures(module, |_, _, texture| lower::is_beyond_images(texture))?;
        job.warn(module, warnings);
    };
    split_buffer_arrays => if job.options.env.is_opencl() { lower::split_buffer_arrays(module)? };
    assume_one_device => if job.options.env.is_opencl() { lower::assume_one_device(module) };
    inline_interpolations => lower::inline_interpolations(module)?;
    check => check::check(module, job.options.env, job.report)?;
    settle_overrides => overrides::settle_overrides(module, job.options.env)?;
    lower_pipes => {
        let subgroup_lanes = (!job.options.env.is_opencl()).then_some(VULKAN_SUBGROUP_LANES);
        let target = PipeTarget { subgroup_lanes, ordered_atomics: true };
        job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
    };
    lower_print => job.state.print_sites = runtime::lower_print(module, job.target, VertexPrints::Keep, job.report)?;
    keep_flexible_matrices => {
        job.state.has_flexible_matrices =
            flexible_matrices::keep_flexible_matrices(module, job.options, job.target, job.report);
    };
    order_tile_accesses => if job.state.has_flexible_matrices { kiln_passes::tiles::order_tile_accesses(module) };
    split_tiles => if !job.state.has_flexible_matrices { coop_matrices::split_tiles(module, job.options, job.speed)? };
    lower_tiles => if !job.state.has_flexible_matrices { kiln_passes::tiles::lower_portably(module, job.speed)? };
    lower_coop_matrices => if !job.state.has_flexible_matrices { coop_matrices::lower_coop_matrices(module, job.options, job.speed)? };
    lower_async_copies => runtime::lower_async_copies(module);
    store_initial_values => overrides::store_initial_values(module, job.options.env);
    compute_overrides => lower::compute_overrides(module);
    specialize_pointer_parameters => specialize_pointer_parameters(module, job.options.env)?;
    widen_arithmetic => expand_ops::widen_arithmetic(module);
    // With variables promoted, ranges are known and most guards are needless. What fed a dropped print goes.
    promote_variables => optimize::run_passes(module, &[Pass::PromoteVariables, Pass::RemoveDeadCode]);
    protect_compensated_sums => lower::protect_compensated_sums(module);
    merge_invocations => speed::merge_on_request(module, job)?;
    pass_workgroup_counts => lower::pass_workgroup_counts(module, job.target)?;
    round_before_narrowing => if !job.options.env.is_opencl() { lower::round_before_precise_narrowing(module) };
    zero_workgroup_memory => lower::zero_workgroup_memory(module);
    flip_y => if job.target.flip_y { lower::flip_y(module) };
    expand_ops => expand_ops::expand_ops(module, job.options.env);
    extend_precision => if !job.options.env.is_opencl() { lower::extend_precision(module) };
    respell_extrema => if !job.options.env.is_opencl() { lower::respell_extrema(module, false) };
    keep_long_loops_rolled => if !job.options.env.is_opencl() { keep_long_loops_rolled::keep_long_loops_rolled(module) };
    guard => guard(module, job.options, job.target);
    measure_buffers_in_turn => measure_buffers_in_turn::measure_buffers_in_turn(module);
    plain_samples => if job.options.env.is_opencl() { plain_samples::plain_samples(module) };
    choose_handles => if job.options.env.is_opencl() {
        lower::choose_handles(module)?;
    };
    keep_exits_in_loops => if job.options.env.is_opencl() {
        lower::keep_exits_in_loops(module, |b| b.builtin(Builtin::SubgroupInvocationIndex));
    };
    hide_negations => if job.options.env.is_opencl() { hide_negations::hide_negations(module) };
    split_accesses => split_accesses::split_accesses(module, job.options.env)?;
    drop_subgroup_waits => if job.options.lanes_in_step { drop_subgroup_waits::drop_subgroup_waits(module) };
    vary_addresses => if job.options.vary_addresses && !job.options.env.is_opencl() { vary_addresses::vary_addresses(module) };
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
    let is_robust = options.robust_buffers && !options.env.is_opencl();
    if is_robust {
        limit_indices::limit_indices(module);
    }
    let runtime_array_reads = if is_robust { RuntimeReads::Unguarded } else { RuntimeReads::Tested };
    let guards = BoundsGuards { runtime_array_reads, runtime_array_writes: !is_robust, ..BoundsGuards::ALL };
    lower::guard_bounds_and_arithmetic(module, guards, ArithmeticGuards::ALL);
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
    let running: Vec<FuncId> = module.functions.ids().filter(|&id| is_root(&module.functions[id])).collect();
    if let (true, Some((_, function, entry))) = (running.is_empty(), module.entry_points().next()) {
        return Err(Diagnostic::error(
            E0700,
            "there is nothing to emit: OpenCL runs only compute entry points",
        )
        .note_at(function.span, format!("`{}` is a {} entry point", function.name, entry.stage.name())));
    }
    kiln_passes::optimize::keep_reachable_functions(module, running);
    Ok(())
}

/// Drops the resources that are only there for WebGPU's automatic layouts.
fn drop_static_uses(module: &mut Module) {
    let mut is_idle = SideTable::<GlobalId, bool>::default();
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        for id in take(&mut entry.static_uses) {
            is_idle[id] = true;
        }
    }
    let mut idle = module.globals.ids().filter(|&id| is_idle[id]).count();
    for (_, body) in module.bodies() {
        body.any(Body::ROOT, &mut |inst| {
            for id in inst.args.iter().filter_map(|arg| arg.as_global()) {
                idle -= usize::from(take(&mut is_idle[id]));
            }
            idle == 0
        });
    }
    if idle > 0 {
        module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if is_idle[id]));
    }
}

/// Vulkan takes no module without an entry point. Gives the warning.
fn add_empty_entry(module: &mut Module) -> Diagnostic {
    let entry = Some(EntryPoint::new(Stage::Compute));
    let func = module.functions.push(Function { entry, ..Function::new("nothing", &[], None) });
    Builder::new(module, func).finish(Exit::Return(None));
    Diagnostic::warning(W0700, "there is nothing to emit: the module has no entry point")
        .note("Vulkan needs one, so the output has an empty compute entry point called `nothing`")
}
