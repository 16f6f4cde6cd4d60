//! In a loop over tiles, loads each tile from its buffer while the one before is being worked on.
//!
//! A barrier keeps every warp of a block waiting for the same loads, so none has other work to fill the time.
//!
//! ```text
//! for k in 0 -> n { tile[t] = x[k]; barrier; work }    becomes    v = x[0]
//!                                                                 for k in 0 -> n { tile[t] = v; v = x[k+1]; barrier; work }
//! ```
//!
//! Only memory that nothing writes is read early, and only for a trip that is sure to come.

use kiln_ir::{
    Barrier, Body, Builder, Effects, Exit, FuncId, InstId, InstKind, Local, Module, Op, Region, RegionId,
    Rewrite, Scope, Space, Value, Values,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::remarks::{Remarks, Topic};
use super::{LocalMap, replace_uses, types_of};
use crate::analysis::{Counter, LoopShape, Writes, locals_defined_in};

/// The early values hold their registers through the whole trip.
const MOST_BYTES: u64 = 64;
/// In all the trips of an inner loop.
const MOST_INNER_INSTS: usize = 2048;
/// In one function, since each costs time in proportion to the whole of it.
const MOST_LOOPS: usize = 64;

/// Gives whether anything has changed.
pub(super) fn load_next_trip(module: &mut Module, func: FuncId, remarks: &mut Remarks) -> bool {
    let Some(body) = module.functions[func].body.as_ref().filter(|body| body.has_op(Body::ROOT, is_barrier))
    else {
        return false;
    };
    let (mut plans, writes) = (FxHashMap::default(), Writes::new(module, func));
    body.walk(Body::ROOT, &mut |id, inst| {
        if plans.len() < MOST_LOOPS
            && let Some(plan) = Plan::new(module, body, &writes, id)
        {
            match plan.obstacle(module, body) {
                Some(obstacle) => remarks.not_done(Topic::Prefetching, inst.span, || obstacle.into()),
                None => {
                    remarks.done(Topic::Prefetching, inst.span, || "each trip loads for the next".into());
                    plans.insert(id, plan);
                }
            }
        }
    });
    if plans.is_empty() {
        return false;
    }
    module.rewrite(func, |b, id| {
        if let Some(plan) = plans.get(&id) {
            plan.carry_out(b);
        }
        Rewrite::Keep
    });
    true
}

fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Barrier(Barrier { waits: true, scope: Scope::Workgroup, .. }))
}

struct Plan {
    repeat: InstId,
    body: RegionId,
    continuing: RegionId,
    counter: Counter,
    barrier: InstId,
    /// The instructions before the barrier that need nothing of the loop but its counter, and change nothing.
    movable: Vec<InstId>,
    /// The results of those that load.
    carried: Vec<Local>,
}

impl Plan {
    fn new(module: &Module, code: &Body, writes: &Writes, repeat: InstId) -> Option<Plan> {
        let InstKind::Loop { body, continuing, .. } = code[repeat].kind else { return None };
        let insts = &code[body].insts;
        let barrier = insts.iter().position(|&id| code[id].op().is_some_and(is_barrier))?;
        let shape = LoopShape::new(code, repeat)?;
        let counter = shape.counter().filter(|counter| insts[..barrier].contains(&counter.test))?;
        // The locals that change from trip to trip in a way that is not known a trip ahead.
        let mut unknown: FxHashSet<Local> = code[body].params.iter().copied().collect();
        unknown.remove(&shape.local(counter.variable));
        let (mut movable, mut carried) = (Vec::new(), Vec::new());
        for &id in &insts[..barrier] {
            match reads_only(module, code, writes, id, &unknown) {
                Some(loads) => {
                    movable.push(id);
                    carried.extend(code[id].results.iter().filter(|_| loads));
                }
                None => unknown.extend(&code[id].results),
            }
        }
        let plan = Plan { repeat, body, continuing, counter, barrier: insts[barrier], movable, carried };
        (!plan.carried.is_empty()).then_some(plan)
    }

    fn obstacle(&self, module: &Module, code: &Body) -> Option<&'static str> {
        let exits = LoopShape::new(code, self.repeat)?.exits;
        let mut returns = false;
        code.walk_regions(self.body, &mut |_, region| returns |= matches!(region.exit, Exit::Return(_)));
        let runs_through = exits.breaks.len() == 1
            && exits.continues[..] == [self.body]
            && matches!(code[self.continuing].exit, Exit::Yield(_));
        if returns || !runs_through {
            return Some("a trip may end early");
        }
        let inner = locals_defined_in(code, self.repeat);
        let varies = |value: Value| value.as_local().is_some_and(|local| inner.contains(&local));
        if varies(self.counter.bound) || varies(self.counter.update.operand) {
            return Some("its bound or its step changes from trip to trip");
        }
        if has_long_loop(module, code, self.body) {
            return Some("beside its inner loop, the wait does not count");
        }
        let bytes: u64 = self.carried.iter().map(|&local| module.types.size(code[local].ty)).sum();
        (bytes > MOST_BYTES).then_some("a trip's loads would take too many registers")
    }

    fn carry_out(&self, b: &mut Builder) {
        let (index, loads) = (
            b.body[self.body].params[self.counter.variable],
            Region { insts: self.movable.clone(), ..Region::default() },
        );
        let loads = b.body.regions.push(loads);
        let types = types_of(&b.body, &self.carried);
        let zeros: Values = types.iter().map(|&ty| b.zero(ty)).collect();
        let comes = b.op(self.counter.comparison, &[self.counter.initial, self.counter.bound]);
        let load_first = |b: &mut Builder| Exit::Yield(self.load_for(b, loads, index, self.counter.initial));
        let first = b.if_else(comes, load_first, |_| Exit::Yield(zeros));
        b.body[self.repeat].args.extend(first);
        let [ready, passed] = [self.body, self.continuing].map(|region| {
            let params: Vec<Local> = types.iter().map(|&ty| b.new_local(ty, None)).collect();
            b.body[region].params.extend_from_slice(&params);
            params.into_iter().map(Value::Local).collect::<Values>()
        });
        if let Exit::Yield(variables) = &mut b.body[self.continuing].exit {
            variables.extend(passed);
        }
        b.refill(self.body, |b, insts, mut exit| {
            let mut replaced = LocalMap::default();
            for (&local, &value) in self.carried.iter().zip(&ready) {
                replaced[local] = Some(value);
            }
            let mut next = Values::new();
            for &id in &insts {
                if let (true, Some(Op::Barrier(barrier))) = (id == self.barrier, b.body[id].op()) {
                    // The loads start while other subgroups are on their way. This keeps a driver from moving them
                    // higher still, to where their registers are not yet free.
                    b.effect(Op::Barrier(Barrier { scope: Scope::Subgroup, ..barrier }), &[]);
                    let following =
                        b.op(self.counter.update.op, &[index.into(), self.counter.update.operand]);
                    // The last trip loads its own tile again: a branch would make the registers wait for the loads.
                    let comes = b.op(self.counter.comparison, &[following, self.counter.bound]);
                    let at = b.op(Op::Select, &[comes, following, index.into()]);
                    next = self.load_for(b, loads, index, at);
                }
                b.append(id);
            }
            for &id in &insts {
                replaced.apply(&mut b.body[id].args);
                b.body[id]
                    .regions()
                    .into_iter()
                    .for_each(|inner| replace_uses(&mut b.body, inner, &replaced));
            }
            replaced.apply(exit.args_mut());
            Exit::Continue(exit.args().iter().copied().chain(next).collect())
        });
    }

    /// The carried values of the trip at which the counter is `at`.
    fn load_for(&self, b: &mut Builder, loads: RegionId, index: Local, at: Value) -> Values {
        let mut map = LocalMap::default();
        map[index] = Some(at);
        b.append_copy(None, loads, &mut map);
        self.carried.iter().filter_map(|&local| map[local]).collect()
    }
}

fn has_long_loop(module: &Module, code: &Body, region: RegionId) -> bool {
    let is_short = |shape: LoopShape| {
        let most_trips = MOST_INNER_INSTS / code.count_insts(shape.body).max(1);
        shape.counter().is_some_and(|counter| counter.trip_count(module, most_trips as u32).is_some())
    };
    code[region].insts.iter().filter_map(|&id| LoopShape::new(code, id)).any(|shape| !is_short(shape))
}

/// If an op or a branch needs nothing `unknown` and changes nothing, whether it loads from a storage buffer.
fn reads_only(
    module: &Module,
    code: &Body,
    writes: &Writes,
    id: InstId,
    unknown: &FxHashSet<Local>,
) -> Option<bool> {
    let inst = &code[id];
    let is_known = |values: &[Value]| {
        values.iter().all(|value| value.as_local().is_none_or(|local| !unknown.contains(&local)))
    };
    if !is_known(&inst.args) {
        return None;
    }
    match inst.kind {
        InstKind::Op(Op::Load | Op::LoadWide) => {
            let Value::Global(id) = code.root(inst.args[0]) else { return None };
            writes
                .leaves_unchanged(module, id)
                .then_some(matches!(module.globals[id].space, Space::Storage(_)))
        }
        InstKind::Op(op) => (op.effects() == Effects::PURE).then_some(false),
        InstKind::Loop { .. } => None,
        _ => inst.regions().into_iter().try_fold(false, |loads, arm| {
            let Region { insts, exit: Exit::Yield(values), .. } = &code[arm] else { return None };
            let start = is_known(values).then_some(loads)?;
            insts.iter().try_fold(start, |loads, &inner| {
                Some(loads | reads_only(module, code, writes, inner, unknown)?)
            })
        }),
    }
}
