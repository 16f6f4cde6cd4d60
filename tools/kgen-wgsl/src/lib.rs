//! Writes WGSL: checks, lowers, cleans up, then prints. Internal to Kiln.

mod check;
mod device;
mod limits;
mod lower;
mod passes;
mod print;
mod translation;
mod uniformity;

use kiln_ir::codes::*;
use kiln_ir::reflect::Reflection;
use kiln_ir::{Diagnostic, Failed, Module, Op, Report};
use kiln_passes::{Generated, TargetOptions, backend};

pub use crate::device::PAST_DEFAULT_LIMIT;
pub use crate::lower::padding_override;
pub use crate::lower::textures::NEAREST_DEPTH_LEVEL;
pub use crate::passes::Wgsl;
pub use crate::translation::{CLIP_LOCATIONS, Lowered, NagaModule};

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kgen-wgsl")]
pub struct Options {
    /// Whose WGSL to write
    #[arg(long, value_enum, default_value_t)]
    pub dialect: Dialect,
    /// Where push constants go in WGSL
    #[arg(long, value_enum, default_value_t)]
    pub push_constants: PushConstants,
    /// In WGSL, how many bindings apart the elements of an array of textures, samplers or buffers are
    /// [default: 1; 2 where each sampler follows its texture]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub array_binding_step: Option<u32>,
    /// For a host that pads buffers to whole words: each buffer whose length that would hide gets a [`padding_override`].
    #[arg(skip)]
    pub padding_overrides: bool,
    /// What naga is to make of the code, which then keeps to what that language has.
    #[arg(skip)]
    pub translation: Option<Language>,
}

/// A language that naga writes from the wgpu dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Msl,
    Hlsl,
}

impl Language {
    pub fn name(self) -> &'static str {
        ["MSL", "HLSL"][self as usize]
    }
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

/// Writes `module` as WGSL, with its reflection.
///
/// `again` gives the same module, for [another try](backend::generate).
pub fn generate(
    module: Module,
    again: backend::Again,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    let generated = backend::generate::<Wgsl>(module, again, options, target, report)?;
    // `kiln` refuses the flag in WebAssembly, and this keeps naga out of it.
    if target.validate && !cfg!(target_family = "wasm") {
        let copy = (options.dialect == Dialect::Standard).then(again).map(|copy| {
            copy.ok_or_else(|| {
                report.fail_with(Diagnostic::error(E0001, "cannot read the input again to validate it"))
            })
        });
        let copy = copy.transpose()?;
        let options = &Options { dialect: Dialect::Wgpu, ..options.clone() };
        let respelled =
            copy.map(|copy| backend::generate::<Wgsl>(copy, again, options, target, &mut Report::default()));
        let respelled = respelled
            .transpose()
            .map_err(|_| report.fail_with(Diagnostic::bug("the wgpu dialect failed")))?;
        let code = String::from_utf8_lossy(&respelled.as_ref().unwrap_or(&generated).code);
        read_with_naga(&code, |_| true).map_err(|error| report.fail_with(error))?;
    }
    Ok(generated)
}

/// Lowers `module` for `language`, and has `write` spell it and complete its reflection.
pub fn translate(
    module: Module,
    language: Language,
    target: &TargetOptions,
    report: &mut Report,
    write: &dyn Fn(&Lowered, &mut Reflection) -> Result<String, Diagnostic>,
) -> Result<Generated, Failed> {
    let options = Options { dialect: Dialect::Wgpu, translation: Some(language), ..Options::default() };
    let print: backend::Printer<Wgsl> = &|module, job| {
        let mut reflection = job.state.reflection.expect("the pass `reflect` has run");
        let text = write(&Lowered::new(module, language, &reflection), &mut reflection)?;
        Ok(Generated { code: text.into_bytes(), reflection })
    };
    backend::generate_with(module.clone(), &|| Some(module.clone()), &options, target, report, print)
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

fn needs_subgroups(op: Op) -> bool {
    use kiln_ir::Builtin::*;
    is_subgroup_op(op)
        || matches!(op, Op::Builtin(SubgroupSize | SubgroupInvocationIndex | SubgroupIndex | SubgroupCount))
}

fn is_subgroup_op(op: Op) -> bool {
    op.effects() == kiln_ir::Effects::CONVERGENT && !op.needs_fragment_stage()
}
