//! Writes WGSL: checks, lowers, cleans up, then prints. Internal to Kiln.

mod check;
mod device;
mod lower;
mod print;
mod uniformity;

use kiln_ir::reflect::Reflection;
use kiln_ir::{
    Body, Diagnostic, Failed, FuncId, Function, GlobalId, Module, Op, OverrideKind, Report, SideTable, Space,
    Span, Symbol, Type, Value,
};
use kiln_passes::lower::{
    ArithmeticGuards, expand_ops, flip_y, guard_arithmetic, specialize_pointer_parameters,
};
use kiln_passes::optimize::{Level, clean_up_keeping_branches, optimize};
use kiln_passes::runtime::{self, PipeTarget, VertexPrints};
use kiln_passes::{Bounds, Generated, TargetOptions};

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
    let generated = Backend { options, target, report }.run(module)?;
    if target.validate {
        let options = &Options { dialect: Dialect::Wgpu, ..options.clone() };
        let respelled =
            copy.map(|copy| Backend { options, target, report: &mut Report::default() }.run(copy));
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

struct Backend<'a> {
    options: &'a Options,
    target: &'a TargetOptions,
    report: &'a mut Report,
}

impl Backend<'_> {
    fn run(&mut self, mut module: Module) -> Result<Generated, Failed> {
        let (module, dialect) = (&mut module, self.options.dialect);
        drop_unreached_functions(module);
        self.step(module, overrides::lower_overrides)?;
        let pipes = runtime::lower_pipes(
            module,
            self.target,
            PipeTarget { subgroup_lanes: None, ordered_atomics: false },
            self.report,
        )?;
        let print_sites = runtime::lower_print(module, self.target, VertexPrints::Drop, self.report)?;
        runtime::lower_coop_matrices(module, |_| false, None);
        self.step(module, |module| specialize_pointer_parameters(module, can_pass))?;
        clean_up_keeping_branches(module);
        let widened =
            if dialect == Dialect::Standard { lower::widen_subgroup_barriers(module) } else { Vec::new() };
        self.warn(module, lower::merge_fences);
        self.check(module, &widened)?;

        self.lower_interface(module)?;
        let mut reflection = Reflection { pipes, print_sites, ..Reflection::new(module) };
        self.warn(module, |module| device::limit_warnings(module, &reflection));

        self.lower_code(module)?;
        let uniformity = Uniformity::new(module);
        lower::hide_constants(module);
        lower::leave_ssa(module);
        let printed = self.step(module, |module| print::print(module))?;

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
        let text = device::directives(&features, &uniformity, dialect) + &printed.text;
        let text = if text.is_empty() { "// The module has nothing to emit.\n".into() } else { text };
        Ok(Generated { code: text.into_bytes(), reflection })
    }

    /// What is refused as written may pass once it is optimised, and must then pass without `kopt` too.
    fn check(&mut self, module: &mut Module, widened: &[Span]) -> Result<(), Failed> {
        drop_unreached_functions(module);
        let errors = check::refusals(module, self.options.dialect, widened);
        if errors.is_empty() {
            return Ok(());
        }
        optimize(module, Level::O2);
        if check::refusals(module, self.options.dialect, widened).is_empty() {
            return Ok(());
        }
        errors.into_iter().for_each(|error| self.report.add(&module.sources, error));
        Err(Failed)
    }

    /// Everything that a host can see, and so all that the reflection describes.
    fn lower_interface(&mut self, module: &mut Module) -> Result<(), Failed> {
        let target = self.target;
        if target.bounds == Bounds::Safe {
            lower::guard_buffers(module);
        }
        runtime::lower_async_copies(module);
        if target.flip_y {
            flip_y(module);
        }
        lower::flatten_interfaces(module);
        for id in module.functions.ids() {
            if module.functions[id].entry.as_ref().is_some_and(|entry| entry.early_fragment_tests) {
                let matter = check::early_tests_matter(module, id);
                module.functions[id].entry.iter_mut().for_each(|entry| entry.early_fragment_tests = matter);
            }
        }
        self.step(module, |module| resources::add_draw_parameters(module, target))?;
        if self.options.push_constants == PushConstants::Uniform {
            resources::bind_push_constants(module, target);
        }
        self.step(module, |module| kiln_passes::lower::limit_handle_choices(module))?;
        if handle_arrays::split_handle_arrays(module, self.options.array_binding_step) {
            clean_up_keeping_branches(module);
        }
        resources::make_vertex_storage_read_only(module);
        self.drop_undeclared_symbols(module);
        self.warn(module, textures::lower_textures);
        self.step(module, |module| check::binding_clash(module).map_or(Ok(()), Err))
    }

    fn lower_code(&mut self, module: &mut Module) -> Result<(), Failed> {
        let dialect = self.options.dialect;
        if self.options.push_constants == PushConstants::Uniform {
            resources::push_constants_to_uniform(module);
        }
        ops::lower_ops(module, dialect);
        self.step(module, lower::lay_out_memory)?;
        resources::separate_writable_structs(module);
        expand_ops(module, |op, ty| ops::lacks(dialect, op, ty) || ops::is_miscompiled(op, ty));
        if dialect == Dialect::Wgpu && module.has_op(|op| matches!(op, Op::Shl | Op::Shr)) {
            // WGSL takes the count modulo the width, but naga hands it to the driver as it is.
            guard_arithmetic(module, ArithmeticGuards { shifts: true, ..ArithmeticGuards::default() });
        }
        clean_up_keeping_branches(module);
        Ok(())
    }

    /// Drops the globals and overrides that nothing uses, but keeps each resource that WGSL can declare.
    fn drop_undeclared_symbols(&self, module: &mut Module) {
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
                && check::undeclarable(module, self.options.dialect, id).is_none();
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

    fn step<T>(
        &mut self,
        module: &mut Module,
        step: impl FnOnce(&mut Module) -> Result<T, Diagnostic>,
    ) -> Result<T, Failed> {
        step(module).map_err(|error| self.report.fail(&module.sources, error))
    }

    fn warn(&mut self, module: &mut Module, step: impl FnOnce(&mut Module) -> Vec<Diagnostic>) {
        step(module).into_iter().for_each(|warning| self.report.add(&module.sources, warning));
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
