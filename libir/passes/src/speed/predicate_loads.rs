//! Leaves only the loads of a short branch under its condition, so that a target with predicates has them all on their
//! way together. No load is issued across a branch.
//!
//! ```text
//! t = if c { s + a[i] * b[i] } else { s }    becomes    u = if c { a[i] }; v = if c { b[i] }; t = select(c, s + u * v, s)
//! ```

use kiln_ir::{Body, Builder, Exit, FuncId, InstId, InstKind, Module, Op, RegionId, Rewrite, Value, Values};

use super::{LocalMap, replace_uses};
use crate::analysis::is_pinned;
use crate::optimize::can_speculate;

/// In both arms. They all run, whatever the condition.
const MOST_INSTS: usize = 32;

/// Gives whether anything has changed.
pub(super) fn predicate_loads(module: &mut Module, func: FuncId) -> bool {
    let (mut has_changed, mut replaced) = (false, LocalMap::default());
    module.rewrite(func, |b, id| {
        let Some(arms) = flat_arms(b, id) else { return Rewrite::Keep };
        has_changed = true;
        let condition = b.body[id].args[0];
        let masks = [condition, b.op(Op::Not, &[condition])];
        let [if_true, if_false] = [0, 1].map(|side| append_masked(b, arms[side], masks[side], &mut replaced));
        b.stand_in_for(id);
        let select = |(&one, &other)| b.op(Op::Select, &[condition, one, other]);
        Rewrite::ReplaceAll(if_true.iter().zip(&if_false).map(select).collect())
    });
    if has_changed {
        module.edit(func, |b| replace_uses(&mut b.body, Body::ROOT, &replaced));
    }
    has_changed
}

/// Whether `id` may run in vain, or under a mask.
pub(super) fn can_be_masked(b: &Builder, id: InstId) -> bool {
    let is_cheap = b.body[id].op().is_some_and(|op| !op.is_transcendental());
    is_cheap && can_speculate(b.module, &b.body, &b.body[id])
        || is_plain_load(b, id)
        || masked_load(b, id).is_some()
}

/// The arms of an `If` that only computes and loads, and has more than a load to it.
fn flat_arms(b: &Builder, id: InstId) -> Option<[RegionId; 2]> {
    let InstKind::If { then, otherwise } = b.body[id].kind else { return None };
    let insts = || b.body[then].insts.iter().chain(&b.body[otherwise].insts).copied();
    let is_flat = [then, otherwise].iter().all(|&arm| matches!(b.body[arm].exit, Exit::Yield(_)))
        && b.body[id].results.iter().all(|&result| b.body[result].ty.as_lanes().is_some())
        && insts().count() <= MOST_INSTS
        && insts().all(|inst| can_be_masked(b, inst));
    let waits = |inst: InstId| is_plain_load(b, inst) || masked_load(b, inst).is_some();
    (is_flat && insts().any(waits) && masked_load(b, id).is_none()).then_some([then, otherwise])
}

/// Of numbers in a buffer, at a place that may be out of range.
fn is_plain_load(b: &Builder, id: InstId) -> bool {
    let inst = &b.body[id];
    inst.op() == Some(Op::Load)
        && b.body[inst.results[0]].ty.as_lanes().is_some()
        && b.type_of(inst.args[0])
            .as_pointer()
            .is_some_and(|(space, _)| space.is_buffer() || space.is_shared())
        && !is_pinned(b.module, &b.body, inst.args[0])
        && !can_speculate(b.module, &b.body, inst)
}

/// The load of `if c { load } else { 0 }`.
fn masked_load(b: &Builder, id: InstId) -> Option<InstId> {
    let InstKind::If { then, otherwise } = b.body[id].kind else { return None };
    let (&[load], Exit::Yield(loaded), [], Exit::Yield(zero)) =
        (&b.body[then].insts[..], &b.body[then].exit, &b.body[otherwise].insts[..], &b.body[otherwise].exit)
    else {
        return None;
    };
    let is_masked =
        is_plain_load(b, load) && loaded[..] == [b.body[load].results[0].into()] && b.module.is_zero(zero[0]);
    is_masked.then_some(load)
}

/// Moves the code of `arm` out of it, and gives what it yields.
fn append_masked(b: &mut Builder, arm: RegionId, mask: Value, replaced: &mut LocalMap) -> Values {
    for id in std::mem::take(&mut b.body[arm].insts) {
        b.stand_in_for(id);
        if is_plain_load(b, id) {
            let (pointer, result) = (b.body[id].args[0], b.body[id].results[0]);
            let zero = b.zero(b.body[result].ty);
            let loaded = b.if_else(mask, |b| Exit::yielding(&[b.load(pointer)]), |_| Exit::yielding(&[zero]));
            replaced[result] = Some(loaded[0]);
            continue;
        }
        if masked_load(b, id).is_some() {
            b.body[id].args[0] = b.op(Op::And, &[mask, b.body[id].args[0]]);
        }
        b.append(id);
    }
    b.body[arm].exit.args().into()
}
