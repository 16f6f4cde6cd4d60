//! Gives a row of asynchronous copies one bounds test, where `--bounds safe` has given each its own.
//!
//! ```text
//! if p { copy } else { slow }; if q { copy } else { slow }    becomes    if p && q { copy; copy } else { as before }
//! ```

use kiln_ir::{Body, Builder, Effects, Exit, FuncId, InstId, InstKind, Module, Op};

/// Gives whether anything has changed.
pub fn join_copy_tests(module: &mut Module, func: FuncId) -> bool {
    let join = |b: &mut Builder| {
        let mut regions = Vec::new();
        b.body.walk_regions(Body::ROOT, &mut |id, region| {
            let tests = region.insts.iter().filter(|&&inst| tested_copy(&b.body, inst).is_some());
            regions.extend((tests.count() > 1).then_some(id));
        });
        for &region in &regions {
            b.refill(region, |b, insts, exit| {
                let mut row = Vec::new();
                for id in insts {
                    if tested_copy(&b.body, id).is_some() {
                        row.push(id);
                        continue;
                    }
                    // A pure op can go ahead of the row, which has no results.
                    if b.body[id].op().is_none_or(|op| op.effects() != Effects::PURE) {
                        append_row(b, &std::mem::take(&mut row));
                    }
                    b.append(id);
                }
                append_row(b, &row);
                exit
            });
        }
        !regions.is_empty()
    };
    module.edit(func, join).unwrap_or(false)
}

/// The arm of an `If` that only starts a copy.
fn tested_copy(body: &Body, id: InstId) -> Option<kiln_ir::RegionId> {
    let InstKind::If { then, .. } = body[id].kind else { return None };
    let ops = body[then].insts.iter().map(|&inst| body[inst].op());
    let is_copy = |op| matches!(op, Some(Op::CopyAsync(_)));
    let only_copies = ops.clone().all(|op| is_copy(op) || op.is_some_and(|op| op.effects() == Effects::PURE));
    (body[then].exit == Exit::DONE && only_copies && ops.into_iter().any(is_copy)).then_some(then)
}

fn append_row(b: &mut Builder, row: &[InstId]) {
    let [first, rest @ ..] = row else { return };
    if rest.is_empty() {
        return b.append(*first);
    }
    let all = rest.iter().fold(b.body[*first].args[0], |all, &id| b.op(Op::And, &[all, b.body[id].args[0]]));
    let arms: Vec<_> = row.iter().filter_map(|&id| tested_copy(&b.body, id)).collect();
    let together = |b: &mut Builder| {
        let mut map = super::Map::default();
        arms.iter().for_each(|&arm| drop(b.append_copy(None, arm, &mut map)));
        Exit::DONE
    };
    b.if_else(all, together, |b| {
        row.iter().for_each(|&id| b.append(id));
        Exit::DONE
    });
}
