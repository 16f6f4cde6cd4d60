//! Writes WGSL: checks, lowers, cleans up, then prints. Internal to Kiln.

mod check;
mod device;
mod lower;
mod print;
mod uniformity;

use std::mem::take;

use kiln_ir::reflect::{Pipe, PrintSite, Reflection};
use kiln_ir::{
    Body, Diagnostic, Failed, FuncId, Function, GlobalId, Module, Op, OverrideKind, Report, SideTable, Space,
    Span, Symbol, Type, Value,
};
use kiln_passes::backend::{self, Backend, Job, Lowering, Stop};
use kiln_passes::lower::{
    ArithmeticGuards, expand_ops, flip_y, guard_arithmetic, protect_compensated_sums,
    specialize_pointer_parameters,
};
use kiln_passes::optimize::clean_up_keeping_branches;
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, Generated, TargetOptions, passes};

pub use crate::device::PAST_DEFAULT_LIMIT;
use crate::lower::{handle_arrays, ops, overrides, resources, textures};
use crate::uniformity::Uniformity;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kgen-wgsl")]
pub struct Options {
    /// Whose WGSL to write
    #[arg(long, value_enum, default_value_t)]
    pub dialect: Dialect,
    /// Where push constants go in WGSL
    #[arg(long, value_enum, default_value_t)]
    pub push_constants: PushConstants,
    /// In WGSL, how many bindings apart the elements of an array of textures or samplers are
    /// [default: 1; 2 where each sampler follows its texture]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub array_binding_step: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    /// What browsers take
    #[default]
    Standard,
    /// What wgpu takes, with its 64-bit types
    Wgpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PushConstants {
    /// A uniform buffer, one binding after `--aux-binding`
    #[default]
    Uniform,
    /// `var<immediate>`
    Immediate,
}

pub fn generate(
    module: Module,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    let copy = (target.validate && options.dialect == Dialect::Standard).then(|| module.clone());
    let generated = backend::generate::<Wgsl>(module, options, target, report)?;
    if target.validate {
        let options = &Options { dialect: Dialect::Wgpu, ..options.clone() };
        let respelled =
            copy.map(|copy| backend::generate::<Wgsl>(copy, options, target, &mut Report::default()));
        let respelled = respelled
            .transpose()
            .map_err(|_| report.fail_with(Diagnostic::bug("the wgpu dialect failed")))?;
        let code = String::from_utf8_lossy(&respelled.as_ref().unwrap_or(&generated).code);
        read_with_naga(&code, |_| true).map_err(|error| report.fail_with(error))?;
    }
    Ok(generated)
}

/// Parses and validates WGSL that [`generate`] wrote in the wgpu dialect, so a failure is a bug. Keeps the
/// entry points whose names `keep` picks.
pub fn read_with_naga(
    code: &str,
    keep: impl Fn(&str) -> bool,
) -> Result<(naga::Module, naga::valid::ModuleInfo), Diagnostic> {
    let bug = |message: String| Diagnostic::bug("naga refuses the generated WGSL").note(message);
    let mut module = naga::front::wgsl::parse_str(code).map_err(|error| bug(error.emit_to_string(code)))?;
    module.entry_points.retain(|entry| keep(&entry.name));
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    let info = validator.validate(&module).map_err(|error| bug(error.emit_to_string(code)))?;
    Ok((module, info))
}

/// The back end, and what its passes hand on.
#[derive(Default)]
pub struct Wgsl {
    pipes: Vec<Pipe>,
    print_sites: Vec<PrintSite>,
    /// The subgroup barriers that became workgroup barriers.
    widened: Vec<Span>,
    reflection: Option<Reflection>,
    uniformity: Option<Uniformity>,
}

impl Backend for Wgsl {
    type Options = Options;

    const PASSES: &[Lowering<Wgsl>] = passes! { |module, job|
        drop_unreached_functions => drop_unreached_functions(module);
        lower_overrides => overrides::lower_overrides(module, job.report)?;
        lower_pipes => {
            let target = PipeTarget { subgroup_lanes: None, ordered_atomics: false };
            job.state.pipes = runtime::lower_pipes(module, job.target, target, job.report)?;
        };
        lower_print => job.state.print_sites = runtime::lower_print(module, job.target, VertexPrints::Drop, job.report)?;
        lower_coop_matrices => runtime::lower_coop_matrices(module, |_| false, None);
        specialize_pointer_parameters => specialize_pointer_parameters(module, can_pass)?;
        promote_variables => clean_up_keeping_branches(module);
        protect_compensated_sums => protect_compensated_sums(module);
        widen_subgroup_barriers => if job.options.dialect == Dialect::Standard {
            job.state.widened = lower::widen_subgroup_barriers(module);
        };
        merge_fences => report_all(lower::merge_fences(module), module, job.report)?;
        check => {
            drop_unreached_functions(module);
            report_all(check::refusals(module, job.options.dialect, &job.state.widened), module, job.report)?;
        };

        // Everything that a host can see, and so all that the reflection describes.
        guard_buffers => if job.target.bounds == Bounds::Safe { lower::guard_buffers(module) };
        lower_async_copies => runtime::lower_async_copies(module);
        flip_y => if job.target.flip_y { flip_y(module) };
        flatten_interfaces => lower::flatten_interfaces(module);
        drop_idle_early_tests => drop_idle_early_tests(module);
        add_draw_parameters => resources::add_draw_parameters(module, job.target)?;
        split_handle_arrays => {
            kiln_passes::lower::limit_handle_choices(module)?;
            if handle_arrays::split_handle_arrays(module, job.options.array_binding_step) {
                clean_up_keeping_branches(module);
                check::binding_clash(module).map_or(Ok(()), Err)?;
            }
        };
        make_vertex_storage_read_only => resources::make_vertex_storage_read_only(module);
        drop_undeclared_symbols => drop_undeclared_symbols(module, job.options.dialect);
        lower_textures => report_all(textures::lower_textures(module), module, job.report)?;
        reflect => {
            // The reflection gives such push constants both their own space and the buffer's binding.
            let as_uniform = job.options.push_constants == PushConstants::Uniform;
            if as_uniform {
                resources::bind_push_constants(module, job.target);
            }
            check::binding_clash(module).map_or(Ok(()), Err)?;
            let (pipes, print_sites) = (take(&mut job.state.pipes), take(&mut job.state.print_sites));
            let reflection = Reflection { pipes, print_sites, ..Reflection::new(module) };
            report_all(device::limit_warnings(module, &reflection), module, job.report)?;
            job.state.reflection = Some(reflection);
            if as_uniform {
                resources::push_constants_to_uniform(module);
            }
        };

        lower_ops => ops::lower_ops(module, job.options.dialect);
        lay_out_memory => lower::lay_out_memory(module)?;
        separate_writable_structs => resources::separate_writable_structs(module);
        expand_ops => expand_ops(module, |op, ty| ops::lacks(job.options.dialect, op, ty) || ops::is_miscompiled(op, ty));
        // WGSL takes the count modulo the width, but naga hands it to the driver as it is.
        guard_shifts => if job.options.dialect == Dialect::Wgpu && module.has_op(|op| matches!(op, Op::Shl | Op::Shr)) {
            guard_arithmetic(module, ArithmeticGuards { shifts: true, ..ArithmeticGuards::default() });
        };
        clean_up => {
            clean_up_keeping_branches(module);
            job.state.uniformity = Some(Uniformity::new(module));
        };
        hide_constants => lower::hide_constants(module);
        leave_ssa => lower::leave_ssa(module);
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

/// Fails if any of `diagnostics` is an error.
fn report_all(diagnostics: Vec<Diagnostic>, module: &Module, report: &mut Report) -> Result<(), Failed> {
    diagnostics.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    report.check()
}

fn drop_idle_early_tests(module: &mut Module) {
    for id in module.functions.ids() {
        if module.functions[id].entry.as_ref().is_some_and(|entry| entry.early_fragment_tests) {
            let matter = check::early_tests_matter(module, id);
            module.functions[id].entry.iter_mut().for_each(|entry| entry.early_fragment_tests = matter);
        }
    }
}

/// Drops the globals and overrides that nothing uses, but keeps each resource that WGSL can declare.
fn drop_undeclared_symbols(module: &mut Module, dialect: Dialect) {
    drop_unreached_functions(module);
    let mut used = SideTable::<GlobalId, bool>::default();
    for (_, body) in module.bodies() {
        body.walk_uses(Body::ROOT, &mut |value| {
            if let Value::Global(id) = value {
                used[id] = true;
            }
        });
    }
    for (id, global) in module.globals.iter() {
        used[id] |= global.is_resource()
            && !handle_arrays::is_handle_array(module, id)
            && check::undeclarable(module, dialect, id).is_none();
    }
    let declared = overrides::used_by_declarations(module);
    if module.globals.ids().any(|id| !used[id]) || module.overrides.ids().any(|id| !declared[id]) {
        module.retain(|symbol| match symbol {
            Symbol::Global(id) => used[id],
            Symbol::Override(id) => declared[id],
            Symbol::Pipe(_) | Symbol::Function(_) => true,
        });
    }
}

/// Without a language feature, WGSL passes only whole variables. A global is named by the callee
/// instead, so that no two names can lead to one place.
fn can_pass(space: Space, is_whole: bool) -> bool {
    space == Space::Function && is_whole
}

/// Keeps what the entry points run; in a module that has none, the exports whose parameters WGSL has.
fn drop_unreached_functions(module: &mut Module) {
    let is_library = module.entry_points().next().is_none();
    let can_take = |ty: &Type| ty.as_pointer().is_none_or(|(space, _)| can_pass(space, true));
    let is_export = |function: &Function| function.is_root() && function.params.iter().all(can_take);
    let roots = module.functions.iter().filter(|(_, f)| f.entry.is_some() || is_library && is_export(f));
    let reached = module.callees_first(roots.map(|(id, _)| id));
    if reached.len() < module.functions.len() {
        let mut keep = SideTable::<FuncId, bool>::default();
        reached.into_iter().for_each(|id| keep[id] = true);
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if !keep[id]));
    }
}

fn is_subgroup_op(op: Op) -> bool {
    op.effects() == kiln_ir::Effects::CONVERGENT && !op.needs_fragment_stage()
}
