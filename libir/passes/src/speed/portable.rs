//! The passes for speed that suit a target whose driver has an optimiser of its own.

use kiln_ir::{Diagnostic, Inline, Module, Stage};

use super::remarks::Topic;
use crate::backend::{Backend, Job};
use crate::lower::zero_workgroup_memory;
use crate::optimize::{self, Pass};

/// With `--merge-invocations`, merges the kernels for which that pays, and makes their loops fast. Without, does nothing.
///
/// Needs: `protect_compensated_sums`; no guards yet.
pub fn merge_on_request<B: Backend>(module: &mut Module, job: &mut Job<B>) -> Result<(), Diagnostic> {
    let kernels = || module.entry_points().filter(|(.., entry)| entry.stage == Stage::Compute);
    if !job.target.merges() {
        for (_, kernel, _) in kernels() {
            let reason = || "that changes the launch, and so needs `--merge-invocations`".into();
            job.speed.remarks.not_done(Topic::Merging, kernel.span, reason);
        }
        return Ok(());
    }
    if kernels().next().is_none() {
        return Ok(());
    }
    optimize::inline_unless_large(module, |module, func| module.functions[func].inline == Inline::Never)?;
    optimize::run_passes(module, &[Pass::LocalizeGlobals]);
    optimize::clean_up(module);
    optimize::unroll_for_registers(module);
    zero_workgroup_memory(module);
    for pass in [
        Pass::ScalarizeIndices,
        Pass::CanonicalizeLoops,
        Pass::UnrollShortLoops,
        Pass::MergeInvocations,
        Pass::VersionRanges,
        Pass::UnrollAhead,
        Pass::ShareIndices,
    ] {
        job.speed_up(module, pass);
    }
    Ok(())
}
