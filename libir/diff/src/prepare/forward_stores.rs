//! Replaces the loads of what an invocation has itself stored in a buffer, which the backward kernel cannot read there.
//!
//! | The stores | What the load becomes |
//! |---|---|
//! | `out[i] = 0; for .. { out[i] *= x }` | a load of a variable that mirrors the place |
//! | `for j { out[j] = exp(x[j]) }; for j { out[j] /= sum }` | the stored expression, with the later loop's counters |

use kiln_ir::{
    Body, Builder, Effects, Exit, FuncId, FunctionEffects, InstId, InstKind, Local, Module, Op, Rewrite,
};
use kiln_ir::{RegionId, Value};
use kiln_passes::analysis::{LoopExits, LoopShape, Polynomial};
use rustc_hash::FxHashMap;

use super::mirrors::Mirrors;
use crate::analysis::{Accesses, Cells, Code, Fact, Indices, Overlap, Symbol};

/// How many of the stores before a load are tried.
const MOST_CANDIDATES: usize = 8;
/// The most instructions that are copied for one load, and the most tests around an access.
const MOST_INSTS: usize = 256;

pub(super) fn forward_stores(module: &mut Module, func: FuncId) {
    let code = Code::new(module, module.functions[func].body.clone().expect("a body"));
    let cells = Cells::new(module, &code, &FxHashMap::default());
    let is_read_back = |(cell, accesses): &(&crate::analysis::Cell, &Accesses)| {
        let is_aliased = |&inst: &InstId| module.qualifiers_of(&code.body, cells.pointer(inst)).aliased;
        cell.space(module).is_storage()
            && !accesses.loads.is_empty()
            && accesses.stores.first().is_some_and(|it| !is_aliased(it))
    };
    let read_back: Vec<&Accesses> =
        cells.accesses.iter().filter(is_read_back).map(|(_, accesses)| accesses).collect();
    if read_back.is_empty() || cells.orders_buffers {
        return;
    }
    let indices = Indices::new(module, func, &code);
    let overlap = Overlap { module, code: &code, cells: &cells, indices: &indices };
    let (mut mirrors, mut recomputed) = (Mirrors::default(), FxHashMap::default());
    for accesses in read_back {
        mirrors.find(overlap, accesses);
        for &load in accesses.loads.iter().filter(|&&load| !mirrors.replaces(load)) {
            let earlier = code.within(&accesses.stores, 0..code.position(load));
            let mut candidates = earlier.iter().rev().take(MOST_CANDIDATES);
            let recipe = candidates.find_map(|&store| Recipe::new(overlap, accesses, store, load));
            recomputed.extend(recipe.map(|recipe| (load, recipe)));
        }
    }
    // Earlier loads may have been replaced, so a recipe reads the operands that the code has by now.
    module.rewrite(func, |b, id| match recomputed.get(&id) {
        Some(recipe) => Rewrite::Replace(recipe.build(b, &code)),
        None => mirrors.rewrite(b, id),
    });
}

/// How to compute again, on a trip of one loop, what the same trip of an earlier loop has stored.
struct Recipe {
    store: InstId,
    earlier: InstId,
    /// A counter of the later loop, which tells the trip.
    counter: Local,
    /// In the order of the text.
    insts: Vec<InstId>,
    /// For the results of the branches whose way is known: the arm, and the position.
    chosen: FxHashMap<Local, (RegionId, usize)>,
}

impl Recipe {
    fn new(overlap: Overlap, accesses: &Accesses, store: InstId, load: InstId) -> Option<Recipe> {
        let Overlap { module, code, indices, .. } = overlap;
        let body = &code.body;
        let (earlier, later) = (code.loops_around(store).next()?, code.loops_around(load).next()?);
        let are_plain = body[store].op() == Some(Op::Store) && body[load].op() == Some(Op::Load);
        let is_sibling = code.is_under(later, code.region_of(earlier))
            && code.loops_around(earlier).eq(code.loops_around(later));
        if earlier == later || !are_plain || !is_sibling {
            return None;
        }
        let [from, to] = [earlier, later].map(|it| indices.atom(Symbol::Trip(it)));
        let rename = |polynomial: &Polynomial| {
            polynomial.atoms().all(|atom| overlap.is_steady_within(atom, earlier)).then_some(())?;
            let (factors, rest) = polynomial.linear_in(|atom| atom == from)?;
            factors.iter().try_fold(rest, |sum, (_, factor)| sum.plus(&factor.times(&Polynomial::atom(to))?))
        };
        let address = overlap.address(load);
        if overlap.address(store).map_indices(rename)? != address {
            return None;
        }

        // Nothing else may come between: only the later loop's own stores to the place, after the load or instead of it.
        let between = code.within(&accesses.stores, code.position(earlier)..code.extent(later).end);
        let own = code.within(between, code.extent(later));
        let is_harmless = |&other: &InstId| {
            let is_not_before =
                code.position(other) > code.position(load) || overlap.are_in_different_arms(other, load);
            is_not_before
                && code.loops_around(other).next() == Some(later)
                && overlap.address(other) == address
        };
        if between.len() != own.len() + 1 || !own.iter().all(is_harmless) {
            return None;
        }
        if !overlap.are_own_to_each_trip(&[store], earlier) || !overlap.are_own_to_each_trip(&[load], later) {
            return None;
        }

        // If the load runs, the store has run on that trip.
        let known: Vec<&Fact> = indices.facts_at(load).take(MOST_INSTS).collect();
        let holds = |fact: &Fact| match fact {
            Fact::Less(x, y) => {
                rename(x).zip(rename(y)).is_some_and(|(x, y)| known.contains(&&Fact::Less(x, y)))
            }
            _ => known.contains(&fact),
        };
        let outside = indices.facts_at(earlier).take(MOST_INSTS).count();
        let guards: Vec<&Fact> = indices.facts_at(store).take(MOST_INSTS).collect();
        if guards.len() == MOST_INSTS || !guards[..guards.len() - outside].iter().all(|fact| holds(fact)) {
            return None;
        }
        if !reaches_every_trip_that_passes(overlap, earlier, store) {
            return None;
        }

        let counts = |&&local: &&Local| {
            code.induction(local).is_some_and(|it| {
                it.is_linear() && module.as_bits(it.step).is_some_and(|step| (1..1 << 31).contains(&step))
            }) && kiln_passes::analysis::is_index(body[local].ty)
        };
        let counter = *body[body[later].regions()[0]].params.iter().find(counts)?;
        let mut recipe = Recipe { store, earlier, counter, insts: Vec::new(), chosen: FxHashMap::default() };
        let decide = |condition| {
            [true, false]
                .into_iter()
                .find(|&way| indices.facts_of(module, body, condition, way).iter().all(holds))
        };
        recipe.gather(overlap, body[store].args[1], &decide)?;
        recipe.insts.sort_by_key(|&inst| code.position(inst));
        Some(recipe)
    }

    /// `None` if `value` depends on more than the trip, and what the loop leaves alone.
    fn gather(
        &mut self,
        overlap: Overlap,
        value: Value,
        decide: &dyn Fn(Value) -> Option<bool>,
    ) -> Option<()> {
        let (code, body) = (overlap.code, &overlap.code.body);
        let Some(local) = value.as_local().filter(|_| code.is_defined_in(value, self.earlier)) else {
            return Some(());
        };
        let Some(id) = body[local].def else {
            return code.induction(local).filter(|induction| induction.of_loop == self.earlier).map(drop);
        };
        if let InstKind::If { then, otherwise } = body[id].kind
            && let Some(way) = decide(body[id].args[0])
        {
            let (arm, slot) = (if way { then } else { otherwise }, code.slot(local));
            let Exit::Yield(values) = &body[arm].exit else { return None };
            self.chosen.insert(local, (arm, slot));
            return self.gather(overlap, values[slot], decide);
        }
        if self.insts.contains(&id) {
            return Some(());
        }
        let mut used = Vec::new();
        for &inner in &code.order[code.extent(id)] {
            let inst = &body[inner];
            let is_pure = match inst.kind {
                InstKind::Op(Op::Load) => overlap.cells.of(inner).is_some_and(|cell| {
                    cell.is_hosts(overlap.module) && overlap.cells.stores(cell).is_empty()
                }),
                InstKind::Op(Op::Call(callee)) => overlap.module.functions[callee]
                    .body
                    .as_ref()
                    .is_some_and(|it| !it.has_op(Body::ROOT, |op| op.effects().convergent)),
                InstKind::Op(op) => {
                    FunctionEffects::default().of_op(overlap.module, body, op, &inst.args) == Effects::PURE
                }
                InstKind::Loop { .. } => false,
                _ => inst.regions().iter().all(|&arm| matches!(body[arm].exit, Exit::Yield(_))),
            };
            if !is_pure || self.insts.len() + used.len() > MOST_INSTS {
                return None;
            }
            used.extend(inst.args.iter().chain(inst.regions().iter().flat_map(|&arm| body[arm].exit.args())));
        }
        self.insts.push(id);
        used.into_iter()
            .filter(|&it| !code.is_defined_in(it, id))
            .try_for_each(|it| self.gather(overlap, it, decide))
    }

    fn build(&self, b: &mut Builder, code: &Code) -> Value {
        let counter = code.induction(self.counter).expect("a counter");
        let later = counter.of_loop;
        let (now, initial) = (self.counter.into(), b.body[later].args[code.slot(self.counter)]);
        let moved = b.op(Op::Sub, &if counter.op == Op::Add { [now, initial] } else { [initial, now] });
        let trip = b.op(Op::Div, &[moved, counter.step]);
        let trip = b.bitcast(trip, kiln_ir::Type::U32);

        let mut map = kiln_ir::SideTable::<Local, Option<Value>>::default();
        for (slot, &param) in code.body[code.body[self.earlier].regions()[0]].params.iter().enumerate() {
            if let Some(induction) = code.induction(param) {
                let update = LoopShape::new(&b.body, self.earlier).and_then(|shape| shape.update(slot));
                let (initial, step) =
                    (b.body[self.earlier].args[slot], update.map_or(induction.step, |it| it.operand));
                map[param] = Some(induction.after(b, trip, initial, step));
            }
        }
        let mut chosen: Vec<(Local, (RegionId, usize))> =
            self.chosen.iter().map(|(&local, &arm)| (local, arm)).collect();
        let end = |local: Local| code.extent(code.body[local].def.expect("a branch's result"));
        // Inner branches end first, and of two that end together the inner starts last.
        chosen.sort_by_key(|&(local, _)| (end(local).end, std::cmp::Reverse(end(local).start)));
        let mut chosen = chosen.into_iter().peekable();
        for inst in self.insts.iter().copied().map(Some).chain([None]) {
            let position = inst.map_or(usize::MAX, |inst| code.position(inst));
            while let Some((local, (arm, slot))) = chosen.next_if(|&(local, _)| end(local).end <= position) {
                let mut value = [b.body[arm].exit.args()[slot]];
                map.apply(&mut value);
                map[local] = Some(value[0]);
            }
            inst.into_iter().for_each(|inst| b.append_copy_of_inst(None, inst, &mut map));
        }
        let mut stored = [b.body[self.store].args[1]];
        map.apply(&mut stored);
        stored[0]
    }
}

/// Whether the loop is left only by tests before `store`, which once they fail would fail on every later trip.
fn reaches_every_trip_that_passes(overlap: Overlap, inst: InstId, store: InstId) -> bool {
    let Overlap { module, code, indices, .. } = overlap;
    let (body, first) = (&code.body, code.body[inst].regions()[0]);
    let trip = indices.atom(Symbol::Trip(inst));
    let only_tightens = |fact: &Fact| {
        let Fact::Less(x, y) = fact else { return false };
        let factors = x.clone().minus(y).and_then(|gap| gap.linear_in(|atom| atom == trip));
        factors
            .is_some_and(|(factors, _)| factors.iter().all(|(_, factor)| overlap.is_never_negative(factor)))
    };
    let is_early_test = |&leaving: &RegionId| {
        let Some(test) = code.owner(leaving).filter(|&test| code.region_of(test) == first) else {
            return false;
        };
        let InstKind::If { then, .. } = body[test].kind else { return false };
        let staying = indices.facts_of(module, body, body[test].args[0], leaving != then);
        code.extent(test).end <= code.position(store) && staying.iter().all(only_tightens)
    };
    LoopExits::new(body, first).breaks.iter().all(is_early_test)
}
