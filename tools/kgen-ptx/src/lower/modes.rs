//! Honours the entry points' [`Mode`]s.

use kiln_ir::{Diagnostic, Mode, Module};
use kiln_passes::lower::flush_subnormals;

/// Needs: expanded ops.
pub fn apply_modes(module: &mut Module) -> Result<(), Diagnostic> {
    let mut modes: Vec<Mode> = module.entry_points().flat_map(|(.., entry)| &entry.modes).copied().collect();
    modes.sort_unstable();
    modes.dedup();
    for mode in modes {
        match mode {
            Mode::FlushSubnormals(scalar) => flush_subnormals(module, scalar)?,
            // The emitter picks the instructions that keep them.
            Mode::PreserveSubnormals(_) => {}
            // All of Kiln's PTX is like this.
            Mode::MaximalReconvergence
            | Mode::SubgroupUniformControlFlow
            | Mode::PreserveSpecials(_)
            | Mode::RoundToEven(_) => {}
            // The emitter takes the counts of workgroups as parameters.
            Mode::Merged(_) => {}
            // A kernel has no samples and no outputs.
            Mode::SampleShading | Mode::InvariantBuiltins | Mode::PostDepthCoverage | Mode::FullQuads => {}
            // `check_features` refuses these.
            Mode::QuadDerivatives | Mode::DerivativeGroups(_) => {}
        }
    }
    Ok(())
}
