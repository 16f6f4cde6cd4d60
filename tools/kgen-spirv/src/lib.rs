//! Writes a module as SPIR-V, for Vulkan or OpenCL. Internal to Kiln: the `kiln` crate is the stable API.
//!
//! [`lower`] leaves only what SPIR-V can spell, and [`write`] spells it.

mod lower;
mod options;
mod tools;
mod write;

use kiln_ir::reflect::{Pipe, PrintSite, Reflection};
use kiln_ir::{Failed, Module, Report};
use kiln_passes::backend::{self, Backend, Job, Lowering, Stop};
use kiln_passes::{Generated, TargetOptions};

pub use options::{CoopGranularity, CoopShape, Env, Options};

/// The module as SPIR-V words or, with `--asm`, as text.
///
/// `again` gives the same module, for [another try](backend::generate).
pub fn generate(
    module: Module,
    again: backend::Again,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    backend::generate::<Spirv>(module, again, options, target, report)
}

/// The back end, and what its passes hand on.
#[derive(Default)]
pub struct Spirv {
    pipes: Vec<Pipe>,
    print_sites: Vec<PrintSite>,
    reflection: Option<Reflection>,
    /// Whether the matrices stay, for `SPV_NV_cooperative_matrix2`.
    has_flexible_matrices: bool,
}

impl Backend for Spirv {
    type Options = Options;

    const PASSES: &[Lowering<Spirv>] = lower::PASSES;

    fn print(module: &Module, job: Job<Spirv>) -> Result<Generated, Stop> {
        let mut reflection = job.state.reflection.expect("the pass `reflect` has run");
        let mut options = job.options.clone();
        // The extension needs SPIR-V 1.6.
        if job.state.has_flexible_matrices {
            options.env = Env::Vulkan13;
        }
        let words = write::write(module, &options, job.target.debug_info, &mut reflection)?;
        if job.state.has_flexible_matrices {
            reflection.features.push("cooperativeMatrixFlexibleDimensions".into());
        }
        if job.target.validate {
            tools::validate(&words, options.env, &reflection.features)?;
        }
        let code = match job.options.asm {
            true => tools::disassemble(&words)?.into_bytes(),
            false => words.into_iter().map(u32::to_le_bytes).collect::<Vec<_>>().into_flattened(),
        };
        Ok(Generated { code, reflection })
    }
}
