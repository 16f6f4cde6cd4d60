//! Writes a module as SPIR-V, for Vulkan or OpenCL. Internal to Kiln: the `kiln` crate is the stable API.
//!
//! [`lower`] leaves only what SPIR-V can spell, and [`write`] spells it.

mod access_path;
mod lower;
mod options;
mod tools;
mod uniform_values;
mod write;

use kiln_ir::{Failed, Module, Report};
use kiln_passes::{Generated, TargetOptions};

pub use options::{CoopShape, Env, Options};

/// The module as SPIR-V words or, with `--asm`, as text.
pub fn generate(
    mut module: Module,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    let mut reflection = lower::lower(&mut module, options, target, report)?;
    let mut finish = || {
        let words = write::write(&module, options, target.debug_info, &mut reflection)?;
        if target.validate {
            tools::validate(&words, options.env, &reflection.features)?;
        }
        if options.asm {
            return tools::disassemble(&words).map(String::into_bytes);
        }
        Ok(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    };
    let code = finish().map_err(|error| report.fail(&module.sources, error))?;
    Ok(Generated { code, reflection })
}
