//! Gives each thread a box of invocations along x, y and z, which it runs in lockstep: an op of each at a time.
//!
//! ```text
//! for k in 0 -> n { s += a[y*n + k] * b[k*n + x] }      for k in 0 -> n { a0 = a[y*n + k]; a1 = a[(y+1)*n + k]
//!                                                  =>                     b0 = b[k*n + x]; b1 = b[k*n + x+1]
//!                                                                         s00 += a0*b0; s01 += a0*b1; .. s11 += a1*b1 }
//! ```
//!
//! What the invocations have in common is done once, and their other loads are all on their way together. Each keeps
//! the order of its own ops, so no sum is reordered. Lockstep is one of the orders in which they could have run, as
//! long as none spins for another.
//!
//! | Step | File |
//! |---|---|
//! | Refuse what cannot run in lockstep | `obstacles` |
//! | Choose the box, and which invocations it holds | `profile`, `model`, `layout` |
//! | Spell the builtins in terms of the thread and of a copy's place in the box | `positions` |
//! | Add a version for the blocks that are clear of the edges | `version_ranges` |
//! | Find along which axes of the box each value varies | `sharing` |
//! | Write each instruction once for each class of copies that differ in it | `lockstep`, `masks` |
//!
//! Needs: inlined calls, promoted variables and `scalarize_indices`; no guards yet. Leaves: [`Mode::Merged`].

mod affine;
mod candidates;
mod estimate;
mod layout;
mod lockstep;
mod masked_loads;
mod masks;
mod model;
mod obstacles;
mod positions;
mod profile;
mod sharing;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, Extent, FuncId, Function, FunctionEffects, InstId, Merged, Mode, Module, Name, Span,
    Stage,
};

use self::model::Choice;
use self::obstacles::{Cooperation, Obstacle};
use self::sharing::Sharing;
use super::issue_loads_early::issue_loads_early;
use super::remarks::Topic;
use super::share_indices::share_indices;
use super::version_ranges::version_kernel;
use super::{Speed, Tuning, Twin};
use crate::optimize::{Pass, merge_returns, run_on_function};

/// Gives whether `func` is now merged.
pub(super) fn merge_invocations(module: &mut Module, func: FuncId, speed: &mut Speed) -> bool {
    let function = &module.functions[func];
    if !function.entry.as_ref().is_some_and(|entry| entry.stage == Stage::Compute && entry.merged().is_none())
    {
        return false;
    }
    let span = function.span;
    let outcome = obstacles::check(module, func, &speed.tuning).and_then(|cooperation| {
        let original = module.functions[func].clone();
        match merge(module, func, cooperation, &speed.tuning) {
            Ok(choice) => Ok((choice, original)),
            Err(obstacle) => {
                module.functions[func] = original;
                Err(obstacle)
            }
        }
    });
    match outcome {
        Ok((Choice { layout, fewest_blocks }, original)) => {
            speed.remarks.done(Topic::Merging, span, || layout.to_string());
            if speed.tuning.offers_unmerged && speed.tuning.forced_box.is_none() {
                speed.twins.push(add_twin(module, original, fewest_blocks));
            }
            true
        }
        Err(Obstacle { reason, span: cause }) => {
            speed.remarks.not_done(Topic::Merging, cause.or(span), || reason.into());
            speed.warnings.extend(speed.tuning.forced_box.map(|_| unmergeable(span, reason, cause)));
            false
        }
    }
}

fn unmergeable(kernel: Span, reason: &str, cause: Span) -> Diagnostic {
    Diagnostic::warning(W0690, "`--merge` has no effect on this kernel").at(kernel).note_at(cause, reason)
}

/// Leaves `func` in disorder if it fails.
fn merge(
    module: &mut Module,
    func: FuncId,
    cooperation: Cooperation,
    tuning: &Tuning,
) -> Result<Choice, Obstacle> {
    module.edit(func, merge_returns);
    let choice = model::choose_layout(module, func, cooperation, tuning)?;
    let layout = choice.layout;
    let existence = positions::place_copies(module, func, &layout);
    if let Some(entry) = &mut module.functions[func].entry {
        entry.workgroup_size = layout.block.map(Extent::Fixed);
        let workgroups_per_block = layout.workgroups_per_block();
        entry.modes.push(Mode::Merged(Merged { workgroup_size: layout.size, workgroups_per_block }));
    }
    run_on_function(module, func, &[Pass::Simplify, Pass::FoldRanges, Pass::Simplify, Pass::RemoveDeadCode]);
    let sharing = Sharing::of_box(module, body_of(module, func), &layout, existence);
    if version_kernel(module, func, &|value| sharing.of(value) != 0) {
        run_on_function(module, func, &[Pass::Simplify, Pass::RemoveDeadCode]);
    }
    let sharing = Sharing::of_box(module, body_of(module, func), &layout, existence);
    obstacles::check_box(module, body_of(module, func), &layout, &sharing, tuning)?;
    let masked_loads = lockstep::run_in_lockstep(module, func, &layout, &sharing);
    share_indices(module, func);
    masked_loads::share_masked_loads(module, func, &masked_loads);
    let passes = [Pass::Simplify, Pass::ForwardLoads, Pass::HoistInvariants, Pass::RemoveDeadCode];
    run_on_function(module, func, &passes);
    put_loads_first(module, func);
    Ok(choice)
}

fn body_of(module: &Module, func: FuncId) -> &Body {
    module.functions[func].body.as_ref().expect("an entry point has a body")
}

fn put_loads_first(module: &mut Module, func: FuncId) {
    let (body, mut orders) = (body_of(module, func), Vec::<(_, Vec<InstId>)>::new());
    body.walk_regions(Body::ROOT, &mut |id, region| {
        orders.push((id, issue_loads_early(module, body, &FunctionEffects::default(), &region.insts)));
    });
    module.edit(func, |b| orders.into_iter().for_each(|(region, insts)| b.body[region].insts = insts));
}

/// Adds the kernel as it was, under a name of its own.
fn add_twin(module: &mut Module, original: Function, below_blocks: u32) -> Twin {
    let mut name = format!("{}_unmerged", original.name);
    while module.functions.values().any(|it| it.name == name || it.link_name.as_deref() == Some(&name)) {
        name.push('_');
    }
    let twin = Twin { merged: original.name.clone(), name: Name::from(name), below_blocks };
    module.functions.push(Function { name: twin.name.clone(), link_name: None, ..original });
    twin
}
