//! Gives code that has no barrier, and that the workgroup does not run together, its own copy of a workgroup variable.
//!
//! Such code sees no other invocation's stores. So it may load from the copy, if it stores to both; and a variable can be
//! brought back to an earlier state by one invocation alone.

use kiln_ir::codes::*;
use kiln_ir::{Barrier, Body, Diagnostic, InstId, Module, Op, Rewrite, Value};
use kiln_passes::analysis::AccessPath;
use rustc_hash::FxHashMap;

use super::memory_states::{global_of, needs_length, start_at_zero};
use super::sinking::edit_copy;
use crate::analysis::Cell;
use crate::derivatives::Subject;

/// Gives the new body. Each view is for a branch or a loop that the whole workgroup comes to.
pub(super) fn add(
    module: &mut Module,
    subject: &Subject,
    views: &[(InstId, Cell)],
) -> Result<Body, Diagnostic> {
    let Subject { code, cells, .. } = subject;
    let mut views = views.to_vec();
    views.sort_by_key(|&(inst, cell)| (code.position(inst), cell));
    views.dedup();
    for &(inst, cell) in &views {
        let is_atomic = |&&access: &&InstId| matches!(code.body[access].op(), Some(Op::Atomic(..)));
        let atomic = code.within(cells.loads(cell), code.extent(inst)).iter().find(is_atomic);
        if let Some(&obstacle) = code.within(&cells.barriers, code.extent(inst)).first().or(atomic) {
            let name = cell.name(module, &code.body);
            let message = format!(
                "the gradient needs earlier values of {name}, in code that only part of the workgroup runs"
            );
            return Err(Diagnostic::error(E0658, message)
                .at(code.body[inst].span)
                .note_at(code.body[obstacle].span, "this shares the memory with other invocations meanwhile")
                .help(
                    "let all invocations take the same branches and trips, and test the condition inside",
                ));
        }
        if !module.types.is_data(module.globals[global_of(cell)].ty) {
            return Err(needs_length(module, &code.body, cell, inst));
        }
        start_at_zero(module, global_of(cell));
    }

    Ok(edit_copy(module, subject, |module| redirect(module, subject, &views)))
}

fn redirect(module: &mut Module, subject: &Subject, views: &[(InstId, Cell)]) {
    let Subject { func, code, cells, .. } = subject;
    let mut copies = FxHashMap::default();
    module.edit(*func, |b| {
        for &(anchor, cell) in views {
            b.refill(code.region_of(anchor), |b, insts, exit| {
                for inst in insts {
                    if inst == anchor {
                        b.stand_in_for(inst);
                        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                        let whole = Value::Global(global_of(cell));
                        let value = b.load(whole);
                        let copy = b.var(b.pointee(whole), Some(value));
                        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                        let accesses = [cells.loads(cell), cells.stores(cell)]
                            .map(|it| code.within(it, code.extent(anchor)));
                        copies.extend(accesses.concat().into_iter().map(|access| (access, copy)));
                    }
                    b.append(inst);
                }
                exit
            });
        }
    });
    module.rewrite(*func, |b, id| {
        let Some(&root) = copies.get(&id) else { return Rewrite::Keep };
        let place = AccessPath { root, ..AccessPath::new(b.module, &b.body, b.body[id].args[0]) }.follow(b);
        match b.body[id].args[..] {
            [_, value] => {
                b.store(place, value);
                Rewrite::Keep
            }
            _ => Rewrite::Replace(b.load(place)),
        }
    });
}
