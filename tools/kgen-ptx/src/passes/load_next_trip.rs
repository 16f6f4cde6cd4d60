//! In a loop over tiles, loads each tile from its buffer while the one before is being worked on.
//!
//! A barrier keeps every warp of a block waiting for the same loads, so none has other work to fill the time.
//!
//! ```text
//! for k in 0 -> n { tile[t] = x[k]; barrier; work }    becomes    v = x[0]
//!                                                                 for k in 0 -> n { tile[t] = v; barrier; v = x[k+1]; work }
//! ```
//!
//! Only memory that nothing writes is read early, and only for a trip that is sure to come.

use kiln_ir::{
    Barrier, Body, Builder, Effects, Exit, FuncId, InstId, InstKind, Local, Module, Op, Region, RegionId,
    Scalar, Scope, Space, Type, Value, Values,
};
use kiln_passes::analysis::{Counter, LoopShape};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Map;
use crate::analysis::{Addresses, Writes};

/// The early values hold their registers through the whole trip.
const MOST_BYTES: u64 = 64;
const MOST_INNER_TRIPS: u32 = 64;
/// In one function, since each costs time in proportion to the whole of it.
const MOST_LOOPS: usize = 64;

/// Gives whether anything has changed.
pub fn load_next_trip(module: &mut Module, func: FuncId) -> bool {
    let Some(body) = &module.functions[func].body else { return false };
    let (mut plans, mut addresses, writes) = (FxHashMap::default(), None, Writes::new(module, func));
    body.walk(Body::ROOT, &mut |id, _| {
        if plans.len() < MOST_LOOPS
            && let Some(mut plan) = Plan::new(module, body, &writes, id)
        {
            if plan.carried.iter().any(|&(local, _)| body[local].ty == Type::F16) {
                plan.pair_halves(body, addresses.get_or_insert_with(|| Addresses::new(module, func, body)));
            }
            plans.insert(id, plan);
        }
    });
    if plans.is_empty() {
        return false;
    }
    module.rewrite(func, |b, id| {
        if let Some(plan) = plans.get(&id) {
            plan.carry_out(b);
        }
        kiln_ir::Rewrite::Keep
    });
    true
}

struct Plan {
    repeat: InstId,
    body: RegionId,
    continuing: RegionId,
    counter: Counter,
    barrier: InstId,
    /// The instructions before the barrier that need nothing of the loop but its counter, and change nothing.
    movable: Vec<InstId>,
    /// The results of those that load. Two `f16` that are neighbours travel as one word.
    carried: Vec<(Local, Option<Local>)>,
}

impl Plan {
    fn new(module: &Module, code: &Body, writes: &Writes, repeat: InstId) -> Option<Plan> {
        let InstKind::Loop { body, continuing, .. } = code[repeat].kind else { return None };
        let insts = &code[body].insts;
        let is_barrier = |&id: &InstId| {
            matches!(code[id].op(), Some(Op::Barrier(Barrier { waits: true, scope: Scope::Workgroup, .. })))
        };
        let (barrier, shape) = (insts.iter().position(is_barrier)?, LoopShape::new(code, repeat)?);
        let counter = shape.counter().filter(|counter| insts[..barrier].contains(&counter.test))?;
        // The locals that change from trip to trip in a way that is not known a trip ahead.
        let mut unknown: FxHashSet<Local> = code[body].params.iter().copied().collect();
        unknown.remove(&shape.local(counter.variable));
        let (mut movable, mut carried) = (Vec::new(), Vec::new());
        for &id in &insts[..barrier] {
            match reads_only(module, code, writes, id, &unknown) {
                Some(loads) => {
                    movable.push(id);
                    carried.extend(code[id].results.iter().filter(|_| loads).map(|&result| (result, None)));
                }
                None => unknown.extend(&code[id].results),
            }
        }
        let (mut returns, mut inside) = (false, FxHashSet::<Local>::default());
        for region in [body, continuing] {
            code.walk_regions(region, &mut |_, region| {
                returns |= matches!(region.exit, Exit::Return(_));
                let results = region.insts.iter().flat_map(|&id| &code[id].results);
                inside.extend(results.chain(&region.params));
            });
        }
        let is_invariant = |value: Value| value.as_local().is_none_or(|local| !inside.contains(&local));
        let bytes: u64 = carried.iter().map(|&(local, _)| module.types.size(code[local].ty)).sum();
        let is_plain = [counter.bound, counter.update.operand].into_iter().all(is_invariant)
            && shape.exits.breaks.len() == 1
            && shape.exits.continues[..] == [body]
            && matches!(code[continuing].exit, Exit::Yield(_));
        let plan = Plan { repeat, body, continuing, counter, barrier: insts[barrier], movable, carried };
        (is_plain && !returns && !has_long_loop(module, code, body) && (1..=MOST_BYTES).contains(&bytes))
            .then_some(plan)
    }

    /// To take a word apart is to wait for it, so that is left until it is used.
    fn pair_halves(&mut self, code: &Body, addresses: &mut Addresses) {
        let mut place_of = |local: Local| match code.def_op(local.into()) {
            Some((Op::Load, &[pointer])) if code[local].ty == Type::F16 => Some(addresses.place(pointer)),
            _ => None,
        };
        let places: Vec<_> = self.carried.iter().map(|&(local, _)| (local, place_of(local))).collect();
        for &(low, first) in &places {
            let Some(first) = first.filter(|place| place.offset % 4 == 0) else { continue };
            let next = places.iter().find(|(_, place)| {
                place.is_some_and(|place| (place.family, place.offset) == (first.family, first.offset + 2))
            });
            if let Some(position) =
                next.and_then(|&(high, _)| self.carried.iter().position(|&entry| entry == (high, None)))
            {
                let (high, _) = self.carried.remove(position);
                self.carried.iter_mut().filter(|entry| entry.0 == low).for_each(|entry| entry.1 = Some(high));
            }
        }
    }

    fn carry_out(&self, b: &mut Builder) {
        let (index, loads) = (
            b.body[self.body].params[self.counter.variable],
            Region { insts: self.movable.clone(), ..Region::default() },
        );
        let loads = b.body.regions.push(loads);
        let types: Vec<Type> = self
            .carried
            .iter()
            .map(|&(local, high)| if high.is_some() { Type::U32 } else { b.body[local].ty })
            .collect();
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
            let mut replaced = Map::default();
            for (&(local, high), &value) in self.carried.iter().zip(&ready) {
                let pair = high.map(|_| b.bitcast(value, Type::vector(Scalar::F16, 2)));
                replaced[local] = Some(pair.map_or(value, |pair| b.extract(pair, 0)));
                high.zip(pair).into_iter().for_each(|(high, pair)| replaced[high] = Some(b.extract(pair, 1)));
            }
            let mut next = Values::new();
            for &id in &insts {
                b.append(id);
                if id == self.barrier {
                    let following =
                        b.op(self.counter.update.op, &[index.into(), self.counter.update.operand]);
                    // The last trip loads its own tile again: a branch would make the registers wait for the loads.
                    let comes = b.op(self.counter.comparison, &[following, self.counter.bound]);
                    let at = b.op(Op::Select, &[comes, following, index.into()]);
                    next = self.load_for(b, loads, index, at);
                }
            }
            insts.iter().for_each(|&id| replace_uses(&mut b.body, id, &replaced));
            replaced.apply(exit.args_mut());
            Exit::Continue(exit.args().iter().copied().chain(next).collect())
        });
    }

    /// The carried values of the trip at which the counter is `at`.
    fn load_for(&self, b: &mut Builder, loads: RegionId, index: Local, at: Value) -> Values {
        let mut map = Map::default();
        map[index] = Some(at);
        b.append_copy(None, loads, &mut map);
        let copy = |local: Local| map[local].expect("a copied result");
        let pack = |&(local, high): &(Local, Option<Local>)| {
            high.map_or(copy(local), |high| {
                let pair = b.construct(Type::vector(Scalar::F16, 2), &[copy(local), copy(high)]);
                b.bitcast(pair, Type::U32)
            })
        };
        self.carried.iter().map(pack).collect()
    }
}

/// Beside a long loop, one wait for memory does not count.
fn has_long_loop(module: &Module, code: &Body, region: RegionId) -> bool {
    let is_short = |shape: LoopShape| {
        shape.counter().is_some_and(|counter| counter.trip_count(module, MOST_INNER_TRIPS).is_some())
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
        InstKind::Op(Op::Load) => {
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

fn replace_uses(code: &mut Body, id: InstId, replaced: &Map) {
    replaced.apply(&mut code[id].args);
    for region in code[id].regions() {
        code[region].insts.clone().into_iter().for_each(|inner| replace_uses(code, inner, replaced));
        replaced.apply(code[region].exit.args_mut());
    }
}
