//! The back end: its passes in order, and what they hand to the printer.

use std::mem::take;

use kiln_ir::reflect::{Pipe, PrintSite, Reflection};
use kiln_ir::{Diagnostic, Failed, Module, Op, Output, OverrideKind, Report, Span};
use kiln_passes::backend::{Backend, Job, Lowering, Stop};
use kiln_passes::lower::{
    ArithmeticGuards, assume_one_device, assume_unordered_lanes, derive_interpolations, drop_gradient_ops,
    drop_subpasses, expand_ops_and, flip_y, guard_arithmetic, has_varying_field, hold_textures,
    pass_workgroup_counts, protect_compensated_sums, settle_optional_subgroups,
    specialize_pointer_parameters, split_buffer_arrays, split_wide_accesses, widen_arithmetic, widen_scalars,
    zero_workgroup_memory,
};
use kiln_passes::optimize::clean_up_keeping_branches;
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::speed::merge_on_request;
use kiln_passes::{Bounds, Generated, passes};
use kiln_text::lower::interface::{drop_idle_early_tests, flatten_interfaces};
use kiln_text::lower::resources::{add_draw_parameters, bind_push_constants, push_constants_to_uniform};
use kiln_text::lower::{
    apply_float_modes, can_pass, drop_unread_inputs, keep_sample_shading, leave_ssa, link_stages,
    protect_roundings,
};

use crate::lower::handle_arrays::{self, Arrays};
use crate::lower::{self, ops, overrides, resources, textures};
use crate::uniformity::Uniformity;
use crate::{Dialect, Language, Options, PushConstants, check, device, limits, print, translation};

/// The back end, and what its passes hand on.
#[derive(Default)]
pub struct Wgsl {
    pipes: Vec<Pipe>,
    print_sites: Vec<PrintSite>,
    /// The subgroup barriers that became workgroup barriers.
    widened: Vec<Span>,
    arrays: Arrays,
    pub(crate) reflection: Option<Reflection>,
    uniformity: Option<Uniformity>,
}

impl Backend for Wgsl {
    type Options = Options;

    const PASSES: &[Lowering<Wgsl>] = passes! { |module, job|
        drop_gradient_ops => drop_gradient_ops(module);
        assume_unordered_lanes => assume_unordered_lanes(module);
        settle_optional_subgroups => settle_optional_subgroups(module, false);
        drop_unreached_functions => lower::drop_unreached_functions(module);
        split_wide_accesses => split_wide_accesses(module);
        lower_overrides => overrides::lower_overrides(module, job.report)?;
        lower_pipes => {
            let target = PipeTarget { subgroup_lanes: None, ordered_atomics: false };
            job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
        };
        lower_print => {
            let vertex = if is_standard(job) { VertexPrints::Drop } else { VertexPrints::Keep };
            job.state.print_sites = runtime::lower_print(module, job.target, vertex, job.report)?;
        };
        lower_tiles => kiln_passes::tiles::lower_portably(module, job.speed)?;
        lower_coop_matrices => runtime::lower_coop_matrices(module, runtime::MatrixTarget::TEXT, job.speed)?;
        specialize_pointer_parameters => specialize_pointer_parameters(module, can_pass)?;
        hold_textures => {
            let warnings = hold_textures(module, |module, id, texture| textures::lacks_texture(module, job.options, id, texture))?;
            job.warn(module, warnings);
        };
        // wgpu has `binding_array`.
        split_buffer_arrays => if is_standard(job) || job.options.translation.is_some() || job.options.array_binding_step.is_some() {
            split_buffer_arrays(module)?;
        };
        drop_subpasses => drop_subpasses(module);
        assume_one_device => assume_one_device(module);
        derive_interpolations => derive_interpolations(module, false)?;
        inline_wide_functions => if is_standard(job) { limits::inline_wide_functions(module)? };
        settle_read_only_buffers => lower::settle_read_only_buffers(module);
        widen_arithmetic => widen_arithmetic(module, |_, _| false);
        promote_variables => clean_up_keeping_branches(module);
        protect_compensated_sums => protect_compensated_sums(module);
        merge_invocations => merge_on_request(module, job)?;
        pass_workgroup_counts => pass_workgroup_counts(module, job.target)?;
        apply_float_modes => apply_float_modes(module);
        // naga writes nothing for a subgroup barrier in HLSL.
        widen_subgroup_barriers => if is_standard(job) || job.options.translation == Some(Language::Hlsl) {
            job.state.widened = lower::widen_subgroup_barriers(module)?;
        };
        check_handoffs => lower::check_handoffs(module)?;
        merge_fences => lower::merge_fences(module);
        show_uniformity => lower::show_uniformity(module, !job.state.widened.is_empty())?;
        check => {
            lower::drop_unreached_functions(module);
            job.state.arrays = handle_arrays::choose_arrays(module, job.options, job.target);
            let refusals = check::refusals(module, job.options, job.state.arrays, &job.state.widened);
            report_all(refusals, module, job.report)?;
            lower::check_volatile(module)?;
        };

        // Everything that a host can see, and so all that the reflection describes.
        guard_buffers => match (job.target.bounds, job.options.translation) {
            (Bounds::Safe, None) => lower::guard_buffers(module, job.state.arrays),
            (Bounds::Safe, Some(_)) => translation::guard_bounds(module),
            _ => {}
        };
        zero_workgroup_memory => if job.options.translation.is_some() { zero_workgroup_memory(module) };

        lower_async_copies => runtime::lower_async_copies(module);
        flip_y => if job.target.flip_y { flip_y(module) };
        // HLSL is written from the wgpu dialect, and matches varyings by their order.
        drop_unread_inputs => if is_standard(job) { drop_unread_inputs(module) };
        flatten_interfaces => flatten_interfaces(module, |it| !matches!(it, Output::PointSize | Output::CullDistances));
        link_stages => link_stages(module);
        separate_output_structs => lower::separate_output_structs(module);
        drop_idle_early_tests => drop_idle_early_tests(module);
        keep_sample_shading => keep_sample_shading(module);
        add_draw_parameters => add_draw_parameters(module, job.target)?;
        split_handle_arrays => {
            let has_buffers = handle_arrays::spread_buffers(module, job.options.array_binding_step);
            if handle_arrays::split_handle_arrays(module, job.state.arrays, job.options.array_binding_step)? || has_buffers {
                clean_up_keeping_branches(module);
                check::binding_clash(module)?;
            }
        };
        make_vertex_storage_read_only => resources::make_vertex_storage_read_only(module, job.options.dialect);
        narrow_storage_textures => lower::narrow_storage_textures(module, job.options.dialect)?;
        drop_undeclared_symbols => lower::drop_undeclared_symbols(module, job.options, job.state.arrays);
        lower_textures => report_all(textures::lower_textures(module), module, job.report)?;
        reflect => reflect(module, job)?;

        hold_as_words => lower::hold_as_words(module, job.options.padding_overrides)?;
        widen_scalars => widen_scalars(module);
        lower_ops => ops::lower_ops(module, job.options.dialect);
        flatten_workgroups => if !is_standard(job) { lower::flatten_workgroups(module)? };
        lay_out_memory => lower::lay_out_memory(module, job.options)?;
        check_translation => if let Some(language) = job.options.translation {
            report_all(translation::refusals(module, language), module, job.report)?;
        };
        separate_writable_structs => resources::separate_writable_structs(module);
        expand_ops => {
            let lacks = |op, ty| ops::lacks(job.options.dialect, op, ty) || ops::is_miscompiled(op, ty);
            let lacks = |op, ty| lacks(op, ty) || translation::lacks(job.options.translation, op, ty);
            expand_ops_and(module, lacks, has_varying_field);
        };
        respell_extrema => kiln_passes::lower::respell_extrema(module, false);
        protect_roundings => protect_roundings(module, None);
        translate_operations => if let Some(language) = job.options.translation {
            translation::lower_operations(module, language);
        };
        // WGSL takes the count modulo the width, but naga hands it to the driver as it is.
        guard_shifts => if !is_standard(job) && module.has_op(|op| matches!(op, Op::Shl | Op::Shr)) {
            guard_arithmetic(module, ArithmeticGuards { shifts: true, ..ArithmeticGuards::default() });
        };
        clean_up => {
            clean_up_keeping_branches(module);
            job.state.uniformity = Some(Uniformity::new(module));
        };
        split_switches => if is_standard(job) { limits::split_switches(module) };
        hide_constants => lower::hide_constants(module);
        translate_declarations => if let Some(language) = job.options.translation {
            translation::lower_declarations(module, language)?;
        };
        leave_ssa => leave_ssa(module, |_| false);
        check_limits => if is_standard(job) { report_all(limits::check_limits(module), module, job.report)? };
    };

    fn print(module: &Module, job: Job<Wgsl>) -> Result<Generated, Stop> {
        let mut reflection = job.state.reflection.expect("the pass `reflect` has run");
        let uniformity = job.state.uniformity.expect("the pass `clean_up` has run");
        let printed = print::print(module)?;
        let features = device::features(module, &printed.scalars);
        reflection.features = features.iter().map(|&feature| feature.into()).collect();
        for (entry, (id, ..)) in reflection.entry_points.iter_mut().zip(module.entry_points()) {
            entry.symbol = printed.functions[id].clone();
        }
        let settable =
            module.overrides.iter().filter(|(_, value)| matches!(value.kind, OverrideKind::Settable { .. }));
        for (value, (id, _)) in reflection.overrides.iter_mut().zip(settable) {
            value.name = printed.overrides[id].clone();
        }
        let text = device::directives(&features, &uniformity, job.options.dialect) + &printed.text;
        let text = if text.is_empty() { "// The module has nothing to emit.\n".into() } else { text };
        Ok(Generated { code: text.into_bytes(), reflection })
    }
}

fn is_standard(job: &Job<Wgsl>) -> bool {
    job.options.dialect == Dialect::Standard
}

fn reflect(module: &mut Module, job: &mut Job<Wgsl>) -> Result<(), Stop> {
    // The reflection gives such push constants both their own space and the buffer's binding.
    let as_uniform = job.options.push_constants == PushConstants::Uniform;
    if as_uniform {
        bind_push_constants(module, job.target);
    }
    let (pipes, print_sites) = (take(&mut job.state.pipes), take(&mut job.state.print_sites));
    let mut reflection = Reflection { pipes, print_sites, ..Reflection::new(module) };
    lower::pin_resources(module, &mut reflection);
    lower::reflect_views(&mut reflection);
    check::binding_clash(module)?;
    report_all(device::limit_warnings(module, &reflection), module, job.report)?;
    job.state.reflection = Some(reflection);
    if as_uniform {
        push_constants_to_uniform(module);
    }
    Ok(())
}

/// Fails if any of `diagnostics` is an error.
fn report_all(diagnostics: Vec<Diagnostic>, module: &Module, report: &mut Report) -> Result<(), Failed> {
    diagnostics.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    report.check()
}
