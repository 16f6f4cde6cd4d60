//! Keeps a module's matrices for `SPV_NV_cooperative_matrix2`, if the device that `--coop-granularity` describes can
//! run them all.
//!
//! The extension is narrower than the IR, so the ops are first put into its forms. That is done on a copy, since the
//! portable lowering does better with them as they were.

mod effort;
mod maps;
mod offers;
mod stores;
mod windows;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Module, Report, Span, extended_matrix_op};
use kiln_passes::optimize::{self, Pass};
use kiln_passes::{Bounds, TargetOptions};

pub use self::windows::TENSOR_ALIGNMENT;
use crate::Options;

/// Why the device cannot take a module's matrices.
struct Obstacle {
    span: Span,
    reason: String,
}

/// Gives whether they are kept. If not, the module is as it was.
pub fn keep_flexible_matrices(
    module: &mut Module,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> bool {
    if options.coop_granularities.is_empty() || options.env.is_opencl() || !module.types.has_coop_matrices() {
        return false;
    }
    let needs_extension =
        offers::first_use(module, |op, matrix| matrix.is_tile() || matches!(op, extended_matrix_op!()));
    let Some(span) = needs_extension.or_else(|| offers::first_change_of_role(module)) else { return false };
    let outcome = in_forms_of_extension(module.clone(), options, target.bounds);
    let remark = match &outcome {
        Ok(_) => {
            Diagnostic::remark(R0090, "matrices are the device's, by `SPV_NV_cooperative_matrix2`").at(span)
        }
        Err(Obstacle { span, reason }) => {
            Diagnostic::remark(R0091, format!("`SPV_NV_cooperative_matrix2` is not used: {reason}")).at(*span)
        }
    };
    if target.remarks {
        report.add(&module.sources, remark);
    }
    outcome.map(|fitted| *module = fitted).is_ok()
}

fn in_forms_of_extension(mut module: Module, options: &Options, bounds: Bounds) -> Result<Module, Obstacle> {
    use Pass::*;
    optimize::run_passes(&mut module, &[SplitAggregates, PromoteVariables, Simplify, RemoveDeadCode]);
    effort::check(&module)?;
    maps::absorb_transpositions(&mut module);
    stores::store_through_factors(&mut module, &options.coop_granularities);
    windows::guard_windows(&mut module, bounds)?;
    maps::give_maps_one_type(&mut module)?;
    offers::check(&module, options)?;
    Ok(module)
}
