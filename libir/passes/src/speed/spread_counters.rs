//! Gives the lanes of a warp their own copies of a histogram in workgroup memory, while a loop counts into it.
//!
//! Workgroup memory serves one word a bank at a time, so 32 scattered atomics take three or four turns. With
//! the copies of each counter side by side, lanes seldom meet in a bank.
//!
//! ```text
//! loop { atomicAdd(bins[v], 1) }    becomes    copies = 0; barrier
//! barrier                                      loop { atomicAdd(copies[16 * v + thread % 16], 1) }
//!                                              barrier; bins[i] += the sum of its copies; barrier
//! ```
//!
//! Integer sums are the same in any order, and nothing may look at the counters until the barrier.

use kiln_ir::{
    AtomicOp, Barrier, Body, Builder, Builtin, Exit, FuncId, Global, GlobalId, InstId, InstKind, Length,
    Module, Op, Ordering, Rewrite, Scalar, Scope, Space, Value,
};

use super::remarks::{Remarks, Topic};
use crate::analysis::{Dependence, LoopShape, Rule};

/// Workgroup memory has so many banks.
const BANKS: u32 = 32;
const COUNT: Op = Op::Atomic(AtomicOp::Add, Ordering::Relaxed);
/// With this much workgroup memory for each, every NVIDIA GPU still holds all the threads that it can.
const BYTES_PER_THREAD: u64 = 64;
/// To reach the fewest copies that pay is worth some of those threads.
const MOST_BYTES_PER_THREAD: u64 = 128;
/// With more than this already, the copies might not fit.
const MOST_OTHER_BYTES: u64 = 16 << 10;
const MOST_BYTES: u64 = 32 << 10;
const FEWEST_COPIES: u64 = 16;
/// A loop that is known to be shorter does not repay clearing and summing the copies.
const FEWEST_TRIPS: u32 = 32;

/// Gives whether anything has changed.
pub(super) fn spread_counters(module: &mut Module, func: FuncId, remarks: &mut Remarks) -> bool {
    let Some(plan) = Plan::new(module, func) else { return false };
    let (counter, _) = module.types.element(module.globals[plan.bins].ty).expect("an array");
    let ty = module.types.array(counter, Length::Fixed(plan.length * plan.copies));
    let name = format!("{}_copies", module.globals[plan.bins].name);
    let copies = Value::Global(module.globals.push(Global::new(name, Space::Workgroup, ty)));
    module.rewrite(func, |b, id| {
        if plan.counts.contains(&id) {
            remarks.done(Topic::Atomics, b.span, || format!("each counter has {} copies", plan.copies));
            let index = b.body.def(b.body[id].args[0]).map(|inst| inst.args[1]).expect("an `Index`");
            let (thread, count) = (b.builtin(Builtin::LocalInvocationIndex), b.u32(plan.copies));
            let own = b.op(Op::Rem, &[thread, count]);
            b.body[id].args[0] = plan.copy_of(b, copies, index, own);
        } else if id == plan.counting {
            plan.surround(b, copies);
            return Rewrite::Remove;
        }
        Rewrite::Keep
    });
    true
}

struct Plan {
    bins: GlobalId,
    length: u32,
    copies: u32,
    threads: u32,
    /// The loop, or the branch around it, and the atomics in there.
    counting: InstId,
    counts: Vec<InstId>,
}

impl Plan {
    fn new(module: &Module, func: FuncId) -> Option<Plan> {
        let function = &module.functions[func];
        let (size, body) = (function.entry.as_ref()?.fixed_workgroup_size()?, function.body.as_ref()?);
        let top = &body[Body::ROOT].insts;
        let (position, (repeat, bins)) = top
            .iter()
            .enumerate()
            .find_map(|(position, &id)| Some((position, counting_loop(module, body, id)?)))?;
        let is_barrier = |id: InstId| {
            matches!(body[id].op(), Some(Op::Barrier(Barrier { waits: true, scope: Scope::Workgroup, .. })))
        };
        let end = position + top[position..].iter().position(|&id| is_barrier(id))?;
        let (counting, uses) = (top[position], body.use_counts());
        let loaded =
            Dependence::new(body, |_| 0, |_, inst| Rule::operands_and((inst.op() == Some(Op::Load)).into()));
        let (mut counts, mut is_safe) = (Vec::new(), true);
        for (place, &outer) in top[..end].iter().enumerate() {
            let mut visit = |id: InstId| {
                let (inst, Some(op)) = (&body[id], body[id].op()) else { return };
                let is_observed = inst.result().is_some_and(|result| uses[result] > 0);
                // An invocation that waits for another in its own way could be kept waiting by the new barriers.
                let may_wait = matches!(op, Op::Call(_)) || matches!(op, Op::Atomic(..)) && is_observed;
                is_safe &= !may_wait;
                match counted_array(module, body, id) {
                    _ if place < position || matches!(op, Op::Index) => {}
                    Some((array, index)) if array == bins && outer == counting && loaded.of(index) != 0 => {
                        counts.push(id)
                    }
                    _ => {
                        is_safe &=
                            !is_barrier(id) && inst.args.iter().all(|&arg| body.root(arg) != bins.into())
                    }
                }
            };
            visit(outer);
            let mut returns = false;
            for region in body[outer].regions() {
                body.walk(region, &mut |id, _| visit(id));
                body.walk_regions(region, &mut |_, region| returns |= region.exit == Exit::Return(None));
            }
            is_safe &= !returns;
        }
        let trips = LoopShape::new(body, repeat)?
            .counter()
            .and_then(|counter| counter.trip_count(module, FEWEST_TRIPS - 1));
        let (threads, length) =
            (size.iter().product::<u32>(), module.types.part_count(module.globals[bins].ty)?);
        let fitting = |each: u64| (u64::from(threads) * each).min(MOST_BYTES) / (4 * u64::from(length));
        let copies = fitting(BYTES_PER_THREAD).max(fitting(MOST_BYTES_PER_THREAD).min(FEWEST_COPIES));
        let shared = module
            .globals_used_by(func)
            .into_iter()
            .map(|id| &module.globals[id])
            .filter(|global| global.space == Space::Workgroup);
        let has_room = shared.map(|global| module.types.size(global.ty)).sum::<u64>() <= MOST_OTHER_BYTES;
        // So few counters have a bank each as they are.
        let pays = trips.is_none() && copies >= FEWEST_COPIES && length > BANKS && !counts.is_empty();
        let copies = 1 << copies.clamp(1, BANKS.into()).ilog2();
        (is_safe && has_room && pays).then_some(Plan { bins, length, copies, threads, counting, counts })
    }

    fn copy_of(&self, b: &mut Builder, copies: Value, index: Value, copy: Value) -> Value {
        let (index, count) = (b.bitcast(index, kiln_ir::Type::U32), b.u32(self.copies));
        let first = b.op(Op::Mul, &[index, count]);
        let index = b.op(Op::Add, &[first, copy]);
        b.index(copies, index)
    }

    /// Appends the loop, between the code that clears the copies and the code that sums them.
    fn surround(&self, b: &mut Builder, copies: Value) {
        let (thread, threads) = (b.builtin(Builtin::LocalInvocationIndex), b.u32(self.threads));
        let (all, length) = (b.u32(self.length * self.copies), b.u32(self.length));
        b.for_range(thread, all, threads, |b, index| {
            let copy = b.index(copies, index);
            let zero = b.zero(b.pointee(copy));
            b.store(copy, zero);
        });
        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
        b.append(self.counting);
        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
        b.for_range(thread, length, threads, |b, index| {
            let bin = b.index(self.bins.into(), index);
            let sum = (0..self.copies).fold(b.zero(b.pointee(bin)), |sum, copy| {
                let copy = b.u32(copy);
                let pointer = self.copy_of(b, copies, index, copy);
                let count = b.load(pointer);
                b.op(Op::Add, &[sum, count])
            });
            b.effect(COUNT, &[bin, sum]);
        });
    }
}

/// The outermost loop, of `id` and what it holds, that adds to a workgroup array, and that array.
fn counting_loop(module: &Module, body: &Body, id: InstId) -> Option<(InstId, GlobalId)> {
    let InstKind::Loop { body: inside, .. } = body[id].kind else {
        let mut inner = body[id].regions().into_iter().flat_map(|arm| &body[arm].insts);
        return inner.find_map(|&inner| counting_loop(module, body, inner));
    };
    let mut bins = None;
    body.walk(inside, &mut |inner, _| bins = bins.or(counted_array(module, body, inner)));
    bins.map(|(bins, _)| (id, bins))
}

/// The workgroup array of 32-bit integers that `id` adds to, and the index.
fn counted_array(module: &Module, body: &Body, id: InstId) -> Option<(GlobalId, Value)> {
    let pointer = *body[id].args.first().filter(|_| body[id].op() == Some(COUNT))?;
    let (Op::Index, &[Value::Global(array), index]) = body.def_op(pointer)? else { return None };
    let (counter, stride) = module.types.element(module.globals[array].ty)?;
    let Global { space, qualifiers, .. } = module.globals[array];
    let is_plain = space == Space::Workgroup && !qualifiers.is_coherent() && !qualifiers.aliased;
    let fits = is_plain && stride == 4 && matches!(counter.scalar()?, Scalar::I32 | Scalar::U32);
    fits.then_some((array, index))
}
