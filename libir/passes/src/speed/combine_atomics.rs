//! Lets one lane do an atomic for its whole subgroup, where all have the same address and none uses the result.
//!
//! ```text
//! atomicAdd(total, x)    becomes    sum = subgroupAdd(x); if subgroupElect() { atomicAdd(total, sum) }
//! ```
//!
//! Before that, a row of such atomics, as the invocations of a thread make, becomes one.
//!
//! Floats are left alone: to sum them among the lanes first would round as no order of the atomics could.

use kiln_ir::{
    AtomicOp, Body, Builder, Combiner, Effects, Exit, FuncId, Inst, InstId, Local, Module, Op, Ordering,
    Rewrite, Scan, Scope, SideTable,
};

use super::remarks::{Remarks, Topic};
use super::waits_for_others;
use crate::analysis::Uniformity;

/// Gives whether anything has changed.
pub(super) fn combine_atomics(module: &mut Module, func: FuncId, remarks: &mut Remarks) -> bool {
    let function = &module.functions[func];
    let (Some(body), Some(_)) = (&function.body, &function.entry) else { return false };
    // A subgroup op would wait for a lane that is itself waiting for a lock.
    if !body.any(Body::ROOT, &mut |inst| combiner(body, inst).is_some())
        || waits_for_others(module, body).is_some()
    {
        return false;
    }
    let mut has_changed = module.edit(func, join_rows) == Some(true);
    let Some(body) = &module.functions[func].body else { return false };
    let (uniformity, uses) = (Uniformity::new(module, body), body.use_counts());
    module.rewrite(func, |b, id| {
        let inst = &b.body[id];
        let (Some(combiner), Some(op), &[pointer, value]) =
            (combiner(&b.body, inst), inst.op(), &inst.args[..])
        else {
            return Rewrite::Keep;
        };
        let differs = || !uniformity.is_uniform(pointer, Scope::Subgroup);
        let obstacle = reason_to_keep(b, inst, &uses)
            .or_else(|| differs().then_some("their address may differ between lanes"));
        if let Some(reason) = obstacle {
            remarks.not_done(Topic::Atomics, b.span, || reason.into());
            return Rewrite::Keep;
        }
        let total = b.op(Op::SubgroupCombine(combiner, Scan::All), &[value]);
        let is_first = b.op(Op::SubgroupElect, &[]);
        b.if_then(is_first, |b| {
            b.effect(op, &[pointer, total]);
            Exit::DONE
        });
        remarks.done(Topic::Atomics, b.span, || "a subgroup shares one atomic".into());
        has_changed = true;
        Rewrite::Remove
    });
    has_changed
}

/// Joins the atomics of one kind on one place that have only pure ops between them.
fn join_rows(b: &mut Builder) -> bool {
    let (uses, mut regions, mut has_changed) = (b.body.use_counts(), Vec::new(), false);
    b.body.walk_regions(Body::ROOT, &mut |region, _| regions.push(region));
    for region in regions {
        b.refill(region, |b, insts, exit| {
            let mut held = None::<InstId>;
            for id in insts {
                let inst = &b.body[id];
                if inst.op().is_some_and(|op| op.effects() == Effects::PURE) {
                    b.append(id);
                    continue;
                }
                let combiner = combiner(&b.body, inst).filter(|_| reason_to_keep(b, inst, &uses).is_none());
                let is_alike = |&earlier: &InstId| {
                    b.body[earlier].op() == inst.op() && b.body[earlier].args[0] == inst.args[0]
                };
                if let (Some(combiner), Some(earlier)) = (combiner, held.filter(is_alike)) {
                    b.stand_in_for(id);
                    b.body[id].args[1] = b.op(combiner.op(), &[b.body[earlier].args[1], b.body[id].args[1]]);
                    has_changed = true;
                } else {
                    held.into_iter().for_each(|earlier| b.append(earlier));
                }
                held = combiner.map(|_| id);
                if held.is_none() {
                    b.append(id);
                }
            }
            held.into_iter().for_each(|last| b.append(last));
            exit
        });
    }
    has_changed
}

/// Why an atomic must happen by itself.
fn reason_to_keep(b: &Builder, atomic: &Inst, uses: &SideTable<Local, u32>) -> Option<&'static str> {
    if uses[atomic.results[0]] > 0 {
        return Some("their result is used");
    }
    b.module.qualifiers_of(&b.body, atomic.args[0]).volatile.then_some("their memory is volatile")
}

/// How the operands of such atomics add up.
fn combiner(body: &Body, inst: &Inst) -> Option<Combiner> {
    let Some(Op::Atomic(op, Ordering::Relaxed)) = inst.op() else { return None };
    body[inst.result()?].ty.as_scalar().filter(|&scalar| scalar.is_integer() && !scalar.is_narrow())?;
    match op {
        AtomicOp::Add | AtomicOp::Sub => Some(Combiner::Add),
        AtomicOp::Min => Some(Combiner::Min),
        AtomicOp::Max => Some(Combiner::Max),
        AtomicOp::And => Some(Combiner::And),
        AtomicOp::Or => Some(Combiner::Or),
        AtomicOp::Xor => Some(Combiner::Xor),
        AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange => None,
    }
}
