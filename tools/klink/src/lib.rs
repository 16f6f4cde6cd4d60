//! Joins modules into one. Internal to Kiln.
//!
//! First all that the modules declare is copied into one (`merge`, `unify`), then each import is bound to the export
//! of its name (`resolve`). Stages from OpenGL's GLSL are matched by name (`match_uniforms`, `match_varyings`).
//! The verifier has the rules that only the whole can break: no cycle of calls, one
//! entry point of a name and stage, one resource on a binding, one kernel at each end of a pipe.

mod bridge;
mod match_uniforms;
mod match_varyings;
mod merge;
mod resolve;
mod unify;

use kiln_ir::{Failed, Module, Report};

/// The result keeps the order of `modules`, and their exports. An import that none of them exports stays one.
pub fn link(mut modules: Vec<Module>, report: &mut Report) -> Result<Module, Failed> {
    let mut diagnostics = Vec::new();
    kiln_build::assign_bindings(&mut modules);
    let mut linked = merge::merge(&modules, &mut diagnostics);
    let add_all = |linked: &Module, diagnostics: Vec<_>, report: &mut Report| {
        diagnostics.into_iter().for_each(|diagnostic| report.add(&linked.sources, diagnostic));
        report.check()
    };
    add_all(&linked, diagnostics, report)?;
    let mut errors = match_uniforms::match_uniforms(&mut linked);
    errors.extend(match_varyings::match_varyings(&mut linked));
    add_all(&linked, errors, report)?;
    unify::unify_resources(&mut linked);
    let errors = resolve::resolve(&mut linked);
    add_all(&linked, errors, report)?;
    linked.verify().map_err(|error| report.fail(&linked.sources, error))?;
    Ok(linked)
}
