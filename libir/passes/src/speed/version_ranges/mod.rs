//! Proves the whole range of a loop's indices, or of a block's, with one test, and runs a version without checks
//! where that passes. The code as it was stays for the rest.
//!
//! ```text
//! for k in 0 -> n { s += a[r + k] }    becomes    if r < length(a) && n - 1 < length(a) - r { the loop, in bounds }
//!                                                 else { the loop }
//! ```
//!
//! A test of a whole kernel also asks whether the block lies inside the edges that the kernel looks out for. In that
//! version `x < width` is true, `min(x + 1, width - 1)` is `x + 1`, and so is `(x + 1) % width`.
//!
//! A test that fails in vain costs only time. Where invocations cooperate, it depends on nothing that differs within
//! their workgroup, so all take one version.
//!
//! Needs: `scalarize_indices` and `canonicalize_loops`; no guards yet. Leaves: [`Flags::IN_BOUNDS`] on what it proves.

mod edges;
mod intervals;
mod proof;
mod requirements;

use kiln_ir::{
    Body, Builder, Exit, Flags, FuncId, InstId, InstKind, Module, Op, RegionId, Rewrite, Stage, Type, Unroll,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::proof::{Facts, Fold, Proof};
use super::remarks::{Remarks, Topic};
use super::{LocalMap, has_loop, small_loops, types_of};
use crate::analysis::{AccessPath, Dependence, Ranges, Rule};

/// In a longer kernel the tests of edges are too small a part to repay a copy.
const MOST_INSTS: usize = 800;
/// What a requirement costs, since every load has to wait for the test.
const CHECKS_A_REQUIREMENT: usize = 6;

/// Gives whether anything has changed.
pub(super) fn version_ranges(module: &mut Module, func: FuncId, remarks: &mut Remarks) -> bool {
    let function = &module.functions[func];
    let Some(body) = function.body.as_ref().filter(|body| body.has_op(Body::ROOT, |op| op == Op::Index))
    else {
        return false;
    };
    // `merge_invocations` has tested the blocks of a merged kernel.
    let is_unmerged_kernel = function
        .entry
        .as_ref()
        .is_some_and(|entry| entry.stage == Stage::Compute && entry.merged().is_none());
    let mut has_changed = false;
    if is_unmerged_kernel && body.count_insts(Body::ROOT) <= MOST_INSTS {
        let pays = |proof: &Proof| {
            proof.worth_of_folds + proof.by_depth[0] >= CHECKS_A_REQUIREMENT * proof.requirements.len().max(2)
        };
        has_changed = version_kernel_if(module, func, &|_| false, pays);
    } else {
        mark_proven_indices(module, func);
    }
    // What the test of an outer loop leaves open, or fails to show, an inner loop's own may still settle.
    let (has_versioned, has_nested) = version_loops(module, func, false);
    if has_nested {
        version_loops(module, func, true);
    }
    remark_on_checks(module, func, remarks);
    has_changed || has_versioned
}

/// Gives a kernel a version for the blocks that are clear of its edges. `varies` says which values differ between
/// the invocations of a thread: a test of such a value is always worth folding.
pub(super) fn version_kernel(module: &mut Module, func: FuncId, varies: &dyn Fn(Value) -> bool) -> bool {
    version_kernel_if(module, func, varies, |proof| !proof.folds.is_empty() || !proof.in_bounds.is_empty())
}

fn version_kernel_if(
    module: &mut Module,
    func: FuncId,
    varies: &dyn Fn(Value) -> bool,
    pays: impl Fn(&Proof) -> bool,
) -> bool {
    let Some(ranges) = mark_proven_indices(module, func) else { return false };
    let Some(body) = &module.functions[func].body else { return false };
    let proof = Proof::of_kernel(&Facts::new(module, func, body, ranges), varies);
    if !pays(&proof) {
        return false;
    }
    module.edit(func, |b| {
        b.span = b.module.functions[func].span;
        b.refill(Body::ROOT, |b, insts, exit| {
            let passes = proof.requirements.test(b);
            let general = b.region(|b| {
                insts.into_iter().for_each(|id| b.append(id));
                exit
            });
            let mut map = LocalMap::default();
            let interior = b.region(|b| b.append_copy(None, general, &mut map));
            apply(b, &proof, &map);
            for arm in [interior, general] {
                if b.body[arm].exit == Exit::Return(None) {
                    b.body[arm].exit = Exit::DONE;
                }
            }
            b.push_if(passes, interior, general);
            Exit::Return(None)
        });
    });
    true
}

/// Marks what ranges alone show, since the conditions that they rest on may later move away from the index.
fn mark_proven_indices(module: &mut Module, func: FuncId) -> Option<Ranges> {
    let body = module.functions[func].body.as_ref()?;
    let ranges = Ranges::new(module, func, body);
    let mut proven = Vec::new();
    body.walk(Body::ROOT, &mut |id, inst| {
        if let (Some(Op::Index), &[array, Value::Local(_)]) = (inst.op(), &inst.args[..])
            && let Some((space, whole)) = module.type_of(body, array).as_pointer()
            && (space.is_buffer() || space.is_shared())
            && module.types.part_count(whole).is_some()
            && ranges.is_in_bounds(id)
        {
            proven.push(id);
        }
    });
    let body = module.functions[func].body.as_mut()?;
    proven.into_iter().for_each(|id| body[id].flags |= Flags::IN_BOUNDS);
    Some(ranges)
}

/// Versions the outermost loops that have something to prove, or only innermost ones. Gives whether it has versioned
/// any, and any with a loop inside.
fn version_loops(module: &mut Module, func: FuncId, only_innermost: bool) -> (bool, bool) {
    let Some(body) = &module.functions[func].body else { return (false, false) };
    let small = small_loops(body);
    if small.is_empty() {
        return (false, false);
    }
    let facts = Facts::new(module, func, body, Ranges::new(module, func, body));
    let (mut proofs, mut has_nested) = (FxHashMap::default(), false);
    let mut pending = vec![Body::ROOT];
    while let Some(region) = pending.pop() {
        for &id in &body[region].insts {
            let regions = body[id].regions();
            let is_nested = || regions.iter().any(|&inner| has_loop(body, inner));
            let is_candidate = small.contains(&id) && may_copy(body, id) && !(only_innermost && is_nested());
            // Beside an inner loop, a check or two are no part of the time.
            let pays = |proof: &Proof| match proof.by_depth {
                _ if proof.in_bounds.is_empty() => false,
                [_, own, inner] => inner > 0 || own > 2 || !is_nested(),
            };
            match is_candidate.then(|| Proof::of_loop(&facts, id)).filter(pays) {
                Some(proof) => {
                    has_nested |= is_nested();
                    proofs.insert(id, (proof, is_nested()));
                }
                None => pending.extend(regions),
            }
        }
    }
    let mut map = LocalMap::default();
    module.rewrite(func, |b, id| {
        let Some((proof, is_nested)) = proofs.get(&id) else { return Rewrite::Keep };
        let passes = proof.requirements.test(b);
        let proven = b.region(|b| {
            b.append_copy_of_inst(None, id, &mut map);
            // The copy of a later loop must not take these for the loop's results.
            Exit::Yield(b.body[id].results.iter().filter_map(|&result| map[result].take()).collect())
        });
        apply(b, proof, &map);
        let (mut kind, args) = (b.body[id].kind.clone(), b.body[id].args.clone());
        // Where a branch keeps an access in range, the test may fail for all the invocations at an edge.
        if let InstKind::Loop { unroll, body, .. } = &mut kind
            && !is_nested
            && !has_branch_with_access(&b.body, *body)
        {
            // Elsewhere it is all but exact, so the fallback is seldom run.
            *unroll = Unroll::Never;
        }
        let types: Vec<Type> = types_of(&b.body, &b.body[id].results);
        let fallback = b.region(|b| Exit::Yield(b.push(kind, args, &types)));
        // The branch takes over the loop's results, since the requirements of a later loop may name them.
        b.body[id].kind = InstKind::If { then: proven, otherwise: fallback };
        b.body[id].args = [passes][..].into();
        Rewrite::Keep
    });
    (!proofs.is_empty(), has_nested)
}

fn has_branch_with_access(body: &Body, region: RegionId) -> bool {
    let mut arms = body[region].insts.iter().flat_map(|&id| body[id].regions());
    arms.any(|arm| body.has_op(arm, |op| matches!(op, Op::Load | Op::Store)))
}

/// A loop that is to stay rolled is to stay small. The checks of asynchronous copies would be in both versions.
fn may_copy(body: &Body, repeat: InstId) -> bool {
    match body[repeat].kind {
        InstKind::Loop { body: inside, unroll: Unroll::Auto | Unroll::Hint, .. } => {
            !body.has_op(inside, |op| matches!(op, Op::CopyAsync(_)))
        }
        _ => false,
    }
}

/// Writes what `proof` shows into the copy that `map` leads to, in forms that `simplify` folds.
fn apply(b: &mut Builder, proof: &Proof, map: &LocalMap) {
    let copy_of = |b: &Builder, id: InstId| b.body[map[b.body[id].results[0]]?.as_local()?].def;
    for &id in &proof.in_bounds {
        if let Some(copy) = copy_of(b, id) {
            b.body[copy].flags |= Flags::IN_BOUNDS;
        }
    }
    for &(id, fold) in &proof.folds {
        let Some(copy) = copy_of(b, id) else { continue };
        let args = b.body[copy].args.clone();
        let (op, operands) = match fold {
            Fold::Answer(answer) => (Op::Or, [b.bool(answer); 2]),
            Fold::Operand(operand) => (Op::Min, [args[operand]; 2]),
            Fold::Difference => (Op::Sub, [args[0], args[1]]),
        };
        b.body[copy].kind = InstKind::Op(op);
        b.body[copy].args = operands[..].into();
    }
}

fn remark_on_checks(module: &Module, func: FuncId, remarks: &mut Remarks) {
    let Some(body) = module.functions[func].body.as_ref().filter(|_| remarks.is_on) else { return };
    let ranges = Ranges::new(module, func, body);
    let loaded = Dependence::new(
        body,
        |_| 0,
        |_, inst| {
            let is_indexed = |pointer| AccessPath::new(module, body, pointer).is_dynamic();
            Rule::operands_and(u8::from(inst.op() == Some(Op::Load) && is_indexed(inst.args[0])))
        },
    );
    let mut in_loops = FxHashSet::default();
    for repeat in small_loops(body) {
        body.walk(body[repeat].regions()[0], &mut |id, _| in_loops.extend([id]));
    }
    body.walk(Body::ROOT, &mut |id, inst| {
        let (Some(Op::Index), &[array, index]) = (inst.op(), &inst.args[..]) else { return };
        if !module
            .type_of(body, array)
            .as_pointer()
            .is_some_and(|(space, _)| space.is_buffer() || space.is_shared())
        {
            return;
        }
        let variable = body.root(array).as_global();
        if inst.flags.contains(Flags::IN_BOUNDS) {
            remarks.done_for(variable, Topic::Bounds, inst.span, || {
                "this index is proven in range, for all trips or invocations at once".into()
            });
        } else if !ranges.is_in_bounds(id) {
            let reason = match (loaded.of(index) != 0, in_loops.contains(&id)) {
                (true, _) => "it comes from memory",
                (false, true) => "its range does not follow from the loop's counter",
                (false, false) => "that costs less than a test of its whole range",
            };
            remarks.not_done_for(variable, Topic::Bounds, inst.span, || reason.into());
        }
    });
}
