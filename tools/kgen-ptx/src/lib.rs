//! Writes a module's compute entry points as PTX. Internal to Kiln: the `kiln` crate is the stable API.
//!
//! `lower` leaves only what PTX can spell, `passes` reshape kernels for speed, and `emit` writes the text.

mod analysis;
mod arch;
mod code;
mod emit;
mod lower;
mod passes;

pub use arch::Arch;
use kiln_ir::reflect::Reflection;
use kiln_ir::{Failed, Module, Report};
use kiln_passes::{Bounds, Generated, TargetOptions};

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kgen-ptx")]
pub struct Options {
    /// The oldest GPU architecture that the PTX is to run on
    #[arg(long, default_value_t)]
    pub arch: Arch,
    /// Give each invocation a thread and each workgroup a block, so that the grid is the workgroup count
    #[arg(long)]
    pub no_merge_invocations: bool,
}

/// The module as PTX text. Its reflection says how to launch each kernel.
pub fn generate(
    mut module: Module,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    let (print_sites, pipes) = lower::lower(&mut module, options.arch, target, report)?;
    let settings = emit::Settings {
        arch: options.arch,
        checks_bounds: target.bounds == Bounds::Safe,
        debug_info: target.debug_info,
        merged: passes::speed_up(&mut module, options),
    };
    let mut reflection = Reflection { print_sites, pipes, ..Reflection::new(&module) };
    let text = emit::emit_module(&module, &settings, &mut reflection)
        .map_err(|error| report.fail(&module.sources, error))?;
    Ok(Generated { code: text.into_bytes(), reflection })
}
