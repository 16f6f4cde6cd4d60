//! Passes that reshape kernels, so that each thread has more of memory on its way at once.

mod merge_invocations;
mod unroll_ahead;

use kiln_ir::{FuncId, Module, SideTable};
use kiln_passes::optimize;

use crate::Options;

/// Gives, for each kernel whose blocks now run several workgroups, how many.
pub fn speed_up(module: &mut Module, options: &Options) -> SideTable<FuncId, Option<u32>> {
    let (mut merged, mut has_changed) = (SideTable::default(), false);
    for func in module.functions.ids() {
        if !options.no_merge_invocations {
            merged[func] = merge_invocations::merge_invocations(module, func);
        }
        has_changed |= merged[func].is_some() || unroll_ahead::unroll_ahead(module, func);
    }
    if has_changed {
        optimize::run_passes(module, &[optimize::Pass::Simplify, optimize::Pass::RemoveDeadCode]);
    }
    merged
}
