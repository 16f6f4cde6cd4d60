//! The back end: its passes in order, and what they hand to the printer.

use std::collections::BTreeSet;
use std::mem::take;

use kiln_ir::reflect::{Pipe, PrintSite, Reflection};
use kiln_ir::{GlobalId, Module, Op, Setting, Value, resolve_overrides};
use kiln_passes::backend::{Backend, Job, Lowering, Stop};
use kiln_passes::lower::{
    ArithmeticGuards, BoundsGuards, RuntimeReads, assume_one_device, assume_unordered_lanes,
    drop_gradient_ops, drop_subpasses, flip_y, guard_arithmetic, guard_bounds, hold_textures,
    inline_interpolations, keep_exits_in_loops, pass_workgroup_counts, protect_compensated_sums,
    respell_extrema, settle_optional_subgroups, specialize_pointer_parameters, split_buffer_arrays,
    split_wide_accesses, widen_arithmetic, widen_scalars, zero_workgroup_memory,
};
use kiln_passes::optimize::{clean_up_keeping_branches, keep_reachable_functions};
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, Generated, passes};
use kiln_text::lower::interface::{drop_idle_early_tests, flatten_interfaces};
use kiln_text::lower::resources::{add_draw_parameters, bind_push_constants, push_constants_to_uniform};
use kiln_text::lower::{
    apply_float_modes, can_pass, drop_unread_inputs, keep_sample_shading, leave_ssa, link_stages,
    protect_roundings,
};
use rustc_hash::FxHashSet;

use crate::declarations::Declarations;
use crate::version::Feature;
use crate::{Choice, ClipDepth, Options, check, lower, print};

/// The size of a uniform block that every OpenGL takes.
const LEAST_BLOCK_LIMIT: u32 = 16384;

/// The back end, and what its passes hand on.
#[derive(Default)]
pub struct Glsl {
    pipes: Vec<Pipe>,
    print_sites: Vec<PrintSite>,
    reflection: Option<Reflection>,
    declarations: Declarations,
    /// The storage buffers that have become uniform blocks.
    former_storage: Vec<GlobalId>,
    measured_buffers: FxHashSet<GlobalId>,
    unknown_zero: Option<GlobalId>,
    /// For each entry point.
    extensions: Vec<BTreeSet<&'static str>>,
}

impl Backend for Glsl {
    type Options = Options;

    const PASSES: &[Lowering<Glsl>] = passes! { |module, job|
        drop_gradient_ops => drop_gradient_ops(module);
        check_choice => {
            job.options.choice.check(module)?;
            job.warn(module, job.target.warn_of_merging());
        };
        assume_unordered_lanes => assume_unordered_lanes(module);
        settle_optional_subgroups => settle_optional_subgroups(module, false);
        drop_unreached_functions => keep_reachable_functions(module, Choice::All.entries(module));
        drop_static_uses => lower::drop_static_uses(module);
        split_wide_accesses => split_wide_accesses(module);
        resolve_overrides => resolve_overrides(module, |_, _| Setting::Default)?;
        lower_pipes => {
            let target = PipeTarget { subgroup_lanes: None, ordered_atomics: true };
            job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
        };
        lower_print => {
            // OpenGL ES need not have storage buffers in a vertex stage.
            let vertex = if job.options.glsl_version.is_es() { VertexPrints::Drop } else { VertexPrints::Keep };
            job.state.print_sites = runtime::lower_print(module, job.target, vertex, job.report)?;
        };
        lower_tiles => kiln_passes::tiles::lower_portably(module, job.speed)?;
        lower_coop_matrices => runtime::lower_coop_matrices(module, runtime::MatrixTarget::TEXT, job.speed)?;
        lower_async_copies => runtime::lower_async_copies(module);
        specialize_pointer_parameters => specialize_pointer_parameters(module, can_pass)?;
        hold_textures => {
            let version = job.options.glsl_version;
            let warnings = hold_textures(module, |_, _, texture| lower::lacks_texture(version, texture))?;
            job.warn(module, warnings);
        };
        split_buffer_arrays => split_buffer_arrays(module)?;
        drop_subpasses => drop_subpasses(module);
        assume_one_device => assume_one_device(module);
        inline_interpolations => inline_interpolations(module)?;
        widen_arithmetic => widen_arithmetic(module, |_, _| false);
        promote_variables => clean_up_keeping_branches(module);
        check_resources => check::check_resources(module, job.options, job.report)?;
        find_measured_buffers => job.state.measured_buffers = lower::measured_buffers(module);
        protect_compensated_sums => protect_compensated_sums(module);
        pass_workgroup_counts => pass_workgroup_counts(module, job.target)?;
        apply_float_modes => apply_float_modes(module);
        zero_workgroup_memory => zero_workgroup_memory(module);
        guard_bounds => if job.target.bounds == Bounds::Safe {
            let runtime_array_reads = if has_storage(job) { RuntimeReads::Tested } else { RuntimeReads::Unguarded };
            // The switch that picks an element of a split array has a default.
            guard_bounds(module, BoundsGuards { handle_arrays: false, runtime_array_reads, ..BoundsGuards::ALL });
        };

        // Everything that a host can see, and so all that the reflection describes.
        flip_y => if job.target.flip_y { flip_y(module) };
        widen_depth_range => if job.options.clip_depth() == ClipDepth::MinusOneToOne { lower::widen_depth_range(module) };
        flatten_interfaces => {
            flatten_interfaces(module, |_| true);
            clean_up_keeping_branches(module);
        };
        drop_unread_inputs => drop_unread_inputs(module);
        link_stages => link_stages(module);
        drop_idle_early_tests => drop_idle_early_tests(module);
        keep_sample_shading => keep_sample_shading(module);
        add_draw_parameters => add_draw_parameters(module, job.target)?;
        split_handle_arrays => lower::split_handle_arrays(module, job.target)?;
        reflect => reflect(module, job);
        hold_as_words => lower::hold_as_words(module, &mut job.state.declarations)?;
        widen_scalars => widen_scalars(module);
        storage_as_uniforms => if !has_storage(job) {
            let (room, bounds) = (block_room(job), job.target.bounds);
            job.state.former_storage = lower::storage_as_uniforms(module, room, bounds, &mut job.state.declarations);
        };
        assign_slots => lower::assign_slots(module, &mut job.state.declarations);
        keep_chosen_entry => keep_reachable_functions(module, job.options.choice.entries(module));
        check_room => lower::check_room(module, &job.state.former_storage, block_room(job))?;

        add_unknown_zero => job.state.unknown_zero = Some(lower::add_unknown_zero(module, &mut job.state.declarations));
        mark_coherent => lower::mark_coherent(module);
        discard_masked => lower::discard_masked(module);
        defer_discards => lower::defer_discards(module);
        lower_shadow_samples => lower::lower_shadow_samples(module);
        lower_ops => lower::lower_ops(module, job.options.glsl_version);
        lay_out_memory => lower::lay_out_memory(module, &mut job.state.declarations)?;
        lower_atomics => lower::lower_atomics(module);
        expand_ops => lower::expand_ops(module, job.options.glsl_version);
        respell_extrema => respell_extrema(module, false);
        protect_roundings => protect_roundings(module, job.state.unknown_zero);
        guard_arithmetic => guard_arithmetic(module, ArithmeticGuards::ALL);
        clean_up => clean_up_keeping_branches(module);

        // These leave what an optimiser would undo.
        compare_wide_extrema => lower::compare_wide_extrema(module);
        respell_wide_conversions => lower::respell_wide_conversions(module);
        widen_partial_stores => lower::widen_partial_stores(module);
        isolate_overlooked_stores => lower::isolate_overlooked_stores(module, unknown_zero(job));
        hide_constant_addresses => lower::hide_constant_addresses(module, unknown_zero(job));
        break_copy_cycles => lower::break_copy_cycles(module, unknown_zero(job));
        hide_trip_counts => lower::hide_trip_counts(module, unknown_zero(job));
        touch_measured_buffers => lower::touch_measured_buffers(module, &job.state.measured_buffers, unknown_zero(job));
        unmark_copied_buffers => lower::unmark_copied_buffers(module, &mut job.state.declarations);
        keep_exits_in_loops => keep_exits_in_loops(module, |b| b.load(unknown_zero(job)));
        split_integer_selects => lower::split_integer_selects(module, job.options.glsl_version);
        keep_high_precision => if job.options.glsl_version.is_es() { lower::keep_high_precision(module) };
        limit_constant_indices => lower::limit_constant_indices(module);
        pass_texture_counts => lower::pass_texture_counts(module, job.options.glsl_version, &mut job.state.declarations);
        check => job.state.extensions = check::check_features(module, job.options.glsl_version, job.report)?;
        initialize_globals => lower::initialize_globals(module, &job.state.declarations);
        store_outputs => lower::store_outputs(module, job.options.glsl_version, &mut job.state.declarations);
        leave_ssa => leave_ssa(module, is_lazy);
        name_fragile_operands => lower::name_fragile_operands(module);
    };

    fn print(module: &Module, job: Job<Glsl>) -> Result<Generated, Stop> {
        let Glsl { reflection, declarations, extensions, .. } = job.state;
        let mut reflection = reflection.expect("the pass `reflect` has run");
        reflection.entry_points.retain(|entry| job.options.choice.includes(entry.stage, &entry.name));
        let mut code = String::new();
        let entries = reflection.entry_points.iter_mut().zip(module.entry_points());
        for ((entry, (id, ..)), extensions) in entries.zip(&extensions) {
            let printed = print::print(module, id, job.options.glsl_version, &declarations, extensions)?;
            code += &printed.text;
            (entry.symbol, entry.slots) = ("main".into(), printed.slots);
            if entry.stage == kiln_ir::Stage::Compute {
                // Another kernel's sampler is no concern of this one's host.
                for slot in &mut entry.slots {
                    slot.sampler.take_if(|sampler| !entry.resources.contains(sampler));
                }
            }
        }
        let all: BTreeSet<&str> = extensions.into_iter().flatten().collect();
        reflection.features = all.into_iter().map(String::from).collect();
        Ok(Generated { code: code.into_bytes(), reflection })
    }
}

/// Whether GLSL's spelling of `op` may skip an operand: `?:`, `&&` and `||` do.
pub fn is_lazy(op: Op) -> bool {
    matches!(op, Op::Select | Op::And | Op::Or)
}

fn unknown_zero(job: &Job<Glsl>) -> Value {
    job.state.unknown_zero.expect("the pass `add_unknown_zero` has run").into()
}

fn block_room(job: &Job<Glsl>) -> u32 {
    job.options.uniform_block_bytes.unwrap_or(LEAST_BLOCK_LIMIT)
}

fn has_storage(job: &Job<Glsl>) -> bool {
    job.options.glsl_version.has(Feature::StorageBuffers)
}

fn reflect(module: &mut Module, job: &mut Job<Glsl>) {
    // The reflection gives push constants both their own space and the buffer's binding.
    bind_push_constants(module, job.target);
    let (pipes, print_sites) = (take(&mut job.state.pipes), take(&mut job.state.print_sites));
    job.state.reflection = Some(Reflection { pipes, print_sites, ..Reflection::new(module) });
    push_constants_to_uniform(module);
}
