//! Gives a row of asynchronous copies one bounds test, where `--bounds safe` has given each its own, and moves
//! what happens if that fails out of the way of the work that follows.
//!
//! ```text
//! if p { copy } else { slow }              if p && q { copy; copy }
//! if q { copy } else { slow }    becomes   work
//! work; wait                               if !(p && q) { slow; slow }; wait
//! ```
//!
//! The slow arms copy at once whatever is in range, which is right at any time before the wait.

use kiln_ir::{Body, Builder, Effects, Exit, FuncId, InstId, InstKind, Module, Op, RegionId, Unroll, Value};
use rustc_hash::FxHashSet;

/// Runs `guard_bounds`, and joins the tests that it has made.
pub fn with_joined_copy_tests(module: &mut Module, guard_bounds: impl FnOnce(&mut Module)) {
    // The source's own branches may look like guards, but their other arms mean something else.
    let has_copies = |body: &Body| body.has_op(Body::ROOT, |op| matches!(op, Op::CopyAsync(_)));
    let written: Vec<(FuncId, FxHashSet<InstId>)> = module
        .bodies()
        .filter(|(_, body)| has_copies(body))
        .map(|(func, body)| (func, branches_around_copies(body)))
        .collect();
    guard_bounds(module);
    for (func, written) in written {
        module.edit(func, |b| {
            let guards = &branches_around_copies(&b.body) - &written;
            let mut regions = Vec::new();
            b.body.walk_regions(Body::ROOT, &mut |id, region| {
                regions.extend(region.insts.iter().any(|inst| guards.contains(inst)).then_some(id));
            });
            for region in regions {
                join_in(b, region, &guards);
            }
        });
    }
}

fn branches_around_copies(body: &Body) -> FxHashSet<InstId> {
    let mut branches = FxHashSet::default();
    body.walk(Body::ROOT, &mut |id, _| branches.extend(Guarded::new(body, id).map(|_| id)));
    branches
}

struct Guarded {
    fits: Value,
    whole: RegionId,
    piecemeal: RegionId,
}

impl Guarded {
    fn new(body: &Body, id: InstId) -> Option<Guarded> {
        let InstKind::If { then, otherwise } = body[id].kind else { return None };
        let is_copy =
            matches!(body[then].insts[..], [only] if matches!(body[only].op(), Some(Op::CopyAsync(_))));
        is_copy.then(|| Guarded { fits: body[id].args[0], whole: then, piecemeal: otherwise })
    }
}

fn join_in(b: &mut Builder, region: RegionId, guards: &FxHashSet<InstId>) {
    b.refill(region, |b, insts, exit| {
        let (mut row, mut started) = (Vec::new(), Vec::new());
        for id in insts {
            if let Some(copy) = Guarded::new(&b.body, id).filter(|_| guards.contains(&id)) {
                row.push(copy);
                continue;
            }
            let op = b.body[id].op();
            // A pure op can go ahead of the row, which has no results.
            if op.is_none_or(|op| op.effects() != Effects::PURE) {
                started.extend(start(b, std::mem::take(&mut row)));
            }
            if !started.is_empty() && !may_come_before_make_up(&b.body, id) {
                started.drain(..).for_each(|row| make_up(b, row));
            }
            b.append(id);
        }
        started.extend(start(b, row));
        started.into_iter().for_each(|row| make_up(b, row));
        exit
    });
}

/// Whether `id` neither waits, nor writes, nor leaves its region.
fn may_come_before_make_up(body: &Body, id: InstId) -> bool {
    let is_quiet = |arm: RegionId| {
        matches!(body[arm].exit, Exit::Yield(_))
            && body[arm].insts.iter().all(|&inner| may_come_before_make_up(body, inner))
    };
    match body[id].op() {
        Some(op) => !op.effects().writes || matches!(op, Op::CopyCommit | Op::CoopLoad(_)),
        None => body[id].regions().into_iter().all(is_quiet),
    }
}

/// Starts all the copies of `row` if all fit, and gives that condition with the row.
fn start(b: &mut Builder, row: Vec<Guarded>) -> Option<(Value, Vec<Guarded>)> {
    let all_fit = row.iter().map(|copy| copy.fits).reduce(|all, fits| b.op(Op::And, &[all, fits]))?;
    b.if_then(all_fit, |b| append_arms(b, row.iter().map(|copy| copy.whole)));
    Some((all_fit, row))
}

fn make_up(b: &mut Builder, (all_fit, row): (Value, Vec<Guarded>)) {
    b.if_else(all_fit, |_| Exit::DONE, |b| append_arms(b, row.iter().map(|copy| copy.piecemeal)));
}

fn append_arms(b: &mut Builder, arms: impl Iterator<Item = RegionId>) -> Exit {
    for id in arms.flat_map(|arm| b.body[arm].insts.clone()).collect::<Vec<_>>() {
        if let InstKind::Loop { unroll, .. } = &mut b.body[id].kind {
            *unroll = Unroll::Never;
        }
        b.append(id);
    }
    Exit::DONE
}
