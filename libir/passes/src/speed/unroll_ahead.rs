//! Runs several trips of a counted inner loop at a time, with their loads ahead of everything else.
//!
//! ```text
//! for i in a -> n : s { sum += x[i] }    becomes    for i in a -> n - 3s : 4s { p = x[i]; .. r = x[i+3s]; sum += p; .. }
//!                                                   for i in i -> n : s { sum += x[i] }
//! ```
//!
//! Arithmetic keeps its order. Where a constant count of trips divides evenly there is no second loop. Where the
//! body is short, the trips that are left over go by halves too, since a loop may never have more. Where lanes make
//! different numbers of trips through a chain of loads, each half would be a wait, so those trips run at once under masks.
//!
//! A short body that only computes runs its copies without their further exits. If one of those should have been
//! taken, the last loop does these trips again, and takes it.
//!
//! Needs: `canonicalize_loops`.

use kiln_ir::{
    Body, Builder, Exit, FuncId, FunctionEffects, InstId, InstKind, Module, Op, RegionId, Rewrite, Space,
    Type, Unroll, Value, Values,
};

use super::issue_loads_early::{MOST_BYTES_AHEAD, issue_loads_early};
use super::predicate_loads::can_be_masked;
use super::remarks::{Remarks, Topic};
use super::{LocalMap, Tuning, types_of};
use crate::analysis::{AccessPath, Counter, Direction, LoopShape, is_index, is_pinned, locals_defined_in};

/// The most instructions in all the copies of a body.
const MOST_INSTS: usize = 512;
/// The same for copies that may turn out to be in vain, and for those that take the trips that are left over.
const MOST_SPARE_INSTS: usize = 128;
/// With loads from buffers, and without.
const MOST_COPIES_LOADING: u32 = 8;
const MOST_COPIES: u32 = 32;
/// Past this a constant count of trips is treated as unknown.
const MOST_COUNTED_TRIPS: u32 = 1 << 14;

/// Gives whether anything has changed.
pub(super) fn unroll_ahead(
    module: &mut Module,
    func: FuncId,
    effects: &FunctionEffects,
    tuning: &Tuning,
    remarks: &mut Remarks,
) -> bool {
    let (mut has_changed, mut map) = (false, LocalMap::default());
    module.rewrite(func, |b, id| match Plan::new(b, id, tuning) {
        Ok(plan) => {
            has_changed = true;
            remarks.done(Topic::Unrolling, b.span, || format!("{} trips run at a time", plan.copies));
            plan.carry_out(b, id, effects, &mut map)
        }
        Err(Some(reason)) => {
            remarks.not_done(Topic::Unrolling, b.span, || reason.into());
            Rewrite::Keep
        }
        Err(None) => Rewrite::Keep,
    });
    has_changed
}

/// How many trips run at a time, of a loop with so many instructions that loads so many bytes from buffers.
pub(super) fn trips_at_a_time(insts: usize, bytes_loaded: u64) -> u32 {
    let by_registers = match bytes_loaded {
        0 => MOST_COPIES,
        bytes => MOST_COPIES_LOADING.min((MOST_BYTES_AHEAD / bytes) as u32),
    };
    1 << by_registers.min((MOST_INSTS / insts.max(1)) as u32).max(1).ilog2()
}

struct Plan {
    body: RegionId,
    continuing: RegionId,
    counter: Counter,
    direction: Direction,
    /// In one trip.
    insts: usize,
    copies: u32,
    divides_evenly: bool,
    masks_the_rest: bool,
    /// The further exits that the copies leave untaken: each `If`, and the answer with which the loop goes on.
    speculated: Vec<(InstId, bool)>,
}

/// Why a loop stays as it is, if that is worth a remark.
type Refusal = Option<&'static str>;

/// What a loop holds.
#[derive(Default)]
struct Contents {
    insts: usize,
    /// From buffers.
    bytes_loaded: u64,
    touches_memory: bool,
}

impl Plan {
    fn new(b: &Builder, id: InstId, tuning: &Tuning) -> Result<Plan, Refusal> {
        let InstKind::Loop { body, continuing, unroll: Unroll::Auto | Unroll::Hint } = b.body[id].kind else {
            return Err(None);
        };
        let mut contents = Contents::default();
        contents.add(b, body)?;
        contents.add(b, continuing)?;
        let shape = LoopShape::new(&b.body, id).ok_or(None)?;
        let counter = shape.counter().ok_or("it does not start with a test of a counter")?;
        let direction = counter.direction().ok_or("its counter does not take equal steps to its bound")?;
        let inner = locals_defined_in(&b.body, id);
        if [counter.bound, counter.update.operand]
            .iter()
            .any(|it| it.as_local().is_some_and(|it| inner.contains(&it)))
        {
            return Err(Some("its bound or its step changes from trip to trip"));
        }
        if !is_index(b.type_of(counter.initial)) {
            return Err(Some("its counter has 64 bits"));
        }
        if shape.exits.continues[..] != [body] || !matches!(b.body[continuing].exit, Exit::Yield(_)) {
            return Err(Some("it has a `continue` in a nested branch"));
        }
        let speculated = further_exits(&b.body, body, counter.test).filter(|_| !contents.touches_memory);
        let speculated = speculated.unwrap_or_default();
        let weight = if speculated.is_empty() { 1 } else { MOST_INSTS / MOST_SPARE_INSTS };
        let most = trips_at_a_time(weight * contents.insts, contents.bytes_loaded);
        let is_ragged = [counter.initial, counter.bound].iter().any(|&end| is_loaded_by_index(b, end));
        // A subgroup waits for its longest row.
        let fits_twice = 2 * u64::from(most) * contents.bytes_loaded <= MOST_BYTES_AHEAD;
        let most = if is_ragged && most == MOST_COPIES_LOADING && fits_twice { 2 * most } else { most };
        if most == 1 {
            return Err(Some("one trip has enough work or enough loads"));
        }
        let trips = counter.trip_count(b.module, MOST_COUNTED_TRIPS);
        let is_long = trips.is_none_or(|trips| trips > 2 * most);
        let even = trips.map(|trips| most.min(1 << trips.trailing_zeros().min(8)));
        let (copies, divides_evenly, speculated) = match even {
            _ if is_long && !speculated.is_empty() => (most, false, speculated),
            Some(copies) if copies > 1 && 4 * copies >= most => (copies, true, Vec::new()),
            _ if shape.exits.breaks.len() > 1 => return Err(Some("it may end early, and touches memory")),
            // Drivers unroll well enough where there is no wait to hide.
            _ if contents.bytes_loaded == 0 || !is_long => return Err(None),
            _ => (most, false, Vec::new()),
        };
        let insts = contents.insts;
        let only_loads = || {
            let insts = b.body[body].insts.iter().chain(&b.body[continuing].insts);
            insts.filter(|&&inst| inst != counter.test).all(|&inst| can_be_masked(b, inst))
        };
        let masks_the_rest = tuning.has_predicates
            && contents.bytes_loaded > 0
            && copies as usize * insts <= 2 * MOST_SPARE_INSTS
            && is_ragged
            && b.body[body].params.iter().all(|&param| b.body[param].ty.as_lanes().is_some())
            && only_loads();
        Ok(Plan {
            body,
            continuing,
            counter,
            direction,
            insts,
            copies,
            divides_evenly,
            masks_the_rest,
            speculated,
        })
    }

    fn carry_out(
        &self,
        b: &mut Builder,
        id: InstId,
        effects: &FunctionEffects,
        map: &mut LocalMap,
    ) -> Rewrite {
        let mut untested = b.body[self.body].clone();
        untested
            .insts
            .retain(|&inst| inst != self.counter.test && self.speculated.iter().all(|exit| exit.0 != inst));
        let untested = b.body.regions.push(untested);
        let mut trips = |b: &mut Builder, first: RegionId, copies: u32, variables: &[Value]| {
            let regions = [first].into_iter().chain(std::iter::repeat(untested)).take(copies as usize);
            self.trips(b, regions, variables, effects, map)
        };
        if self.divides_evenly {
            let (initial, results) = (b.body[id].args.clone(), types_of(&b.body, &b.body[id].results));
            let results =
                b.repeat(&initial, &results, |b, variables| trips(b, self.body, self.copies, variables));
            return Rewrite::ReplaceAll(results);
        }
        let types = types_of(&b.body, &b.body[self.body].params);
        let comparison = if self.direction.rises { Op::Lt } else { Op::Gt };
        let limit = self.last_start(b, self.copies);
        let mut variables = b.repeat(&b.body[id].args.clone(), &types, |b, variables| {
            let has_room = b.op(comparison, &[variables[self.counter.variable], limit]);
            b.if_else(has_room, |_| Exit::DONE, |_| Exit::Break(variables.into()));
            Exit::Continue(trips(b, untested, self.copies, variables).args().into())
        });
        for _ in (1..self.copies).filter(|_| self.masks_the_rest) {
            let goes_on =
                b.op(self.counter.comparison, &[variables[self.counter.variable], self.counter.bound]);
            let more = |b: &mut Builder| Exit::yielding(trips(b, untested, 1, &variables).args());
            variables = b.if_else(goes_on, more, |_| Exit::yielding(&variables));
        }
        let has_spare_copies = !self.masks_the_rest
            && self.speculated.is_empty()
            && self.copies as usize * self.insts <= MOST_SPARE_INSTS;
        for power in (1..self.copies.ilog2()).rev().filter(|_| has_spare_copies) {
            let limit = self.last_start(b, 1 << power);
            let has_room = b.op(comparison, &[variables[self.counter.variable], limit]);
            let more = |b: &mut Builder| Exit::yielding(trips(b, untested, 1 << power, &variables).args());
            variables = b.if_else(has_room, more, |_| Exit::yielding(&variables));
        }
        b.body[id].args = variables;
        b.body[id].kind =
            InstKind::Loop { body: self.body, continuing: self.continuing, unroll: Unroll::Never };
        Rewrite::Keep
    }

    /// Appends a trip for each of `bodies`.
    fn trips(
        &self,
        b: &mut Builder,
        bodies: impl Iterator<Item = RegionId>,
        before: &[Value],
        effects: &FunctionEffects,
        map: &mut LocalMap,
    ) -> Exit {
        let mut variables = Values::from(before);
        let copies = b.region(|b| {
            let mut goes_on = b.bool(true);
            for body in bodies {
                for region in [body, self.continuing] {
                    for (&param, &value) in b.body[region].params.iter().zip(&variables) {
                        map[param] = Some(value);
                    }
                    variables = b.append_copy(None, region, map).args().into();
                }
                for &(test, expected) in &self.speculated {
                    let mut condition = [b.body[test].args[0]];
                    map.apply(&mut condition);
                    let passes = if expected { condition[0] } else { b.op(Op::Not, &condition) };
                    goes_on = b.op(Op::And, &[goes_on, passes]);
                }
            }
            if !self.speculated.is_empty() {
                b.if_else(goes_on, |_| Exit::DONE, |_| Exit::Break(before.into()));
            }
            Exit::DONE
        });
        let insts = std::mem::take(&mut b.body[copies].insts);
        for id in issue_loads_early(b.module, &b.body, effects, &insts) {
            b.append(id);
        }
        Exit::Continue(variables)
    }

    /// The value short of which the counter has room for so many trips, worked out so that nothing wraps.
    fn last_start(&self, b: &mut Builder, copies: u32) -> Value {
        let Counter { bound, update, .. } = self.counter;
        let Direction { rises, is_inclusive } = self.direction;
        let ty = b.type_of(bound);
        // No counter is short of the end of its type that it moves away from.
        let never = b.number(ty, if rises { f64::NEG_INFINITY } else { f64::INFINITY });
        let room = b.op(Op::Sub, &if rises { [bound, never] } else { [never, bound] });
        let [room, step] = [room, update.operand].map(|value| b.bitcast(value, Type::U32));
        let (later_copies, longest_step) = (b.u32(copies - 1), b.u32(i32::MAX as u32 / copies));
        let span = b.op(Op::Mul, &[step, later_copies]);
        let conditions = [b.op(Op::Le, &[step, longest_step]), b.op(Op::Lt, &[span, room])];
        let (fits, span) = (b.op(Op::And, &conditions), b.bitcast(span, ty));
        let margin = b.with_number(Op::Sub, span, f64::from(u8::from(is_inclusive)));
        let limit = b.op(if rises { Op::Sub } else { Op::Add }, &[bound, margin]);
        b.op(Op::Select, &[fits, limit, never])
    }
}

impl Contents {
    /// Stops as soon as the loop shows itself unsuitable, so that outer loops cost little.
    fn add(&mut self, b: &Builder, region: RegionId) -> Result<(), Refusal> {
        for &id in &b.body[region].insts {
            let inst = &b.body[id];
            self.insts += 1;
            if self.insts > MOST_INSTS || matches!(inst.kind, InstKind::Loop { .. }) {
                return Err(None);
            }
            for inner in inst.regions() {
                self.add(b, inner)?;
            }
            let Some(op) = inst.op() else { continue };
            self.touches_memory |= op.effects().reads || op.row().reads.is_some();
            // Copies of these would cost much and gain nothing, or part lanes that must stay together.
            if op.effects().convergent || matches!(op, Op::Var | Op::Print(_)) {
                return Err(None);
            }
            let accessed = op.row().reads.or(op.row().writes).map(|operand| inst.args[operand]);
            if accessed.is_some_and(|pointer| is_pinned(b.module, &b.body, pointer)) {
                return Err(Some("it touches volatile or coherent memory"));
            }
            if let (Op::Load, Some((Space::Storage(_) | Space::Uniform, stored))) =
                (op, accessed.and_then(|pointer| b.type_of(pointer).as_pointer()))
            {
                self.bytes_loaded += b.module.types.size(stored);
            }
        }
        Ok(())
    }
}

/// As the ends of a row of a sparse matrix are, which differ from lane to lane.
fn is_loaded_by_index(b: &Builder, value: Value) -> bool {
    match b.body.def_op(value) {
        Some((Op::Load, &[pointer])) => AccessPath::new(b.module, &b.body, pointer).is_dynamic(),
        Some((Op::Bitcast | Op::Convert | Op::Extract(_) | Op::Add, &[first, ..])) => {
            b.body.def_op(first).is_some_and(|(op, _)| op == Op::Load) && is_loaded_by_index(b, first)
        }
        _ => false,
    }
}

/// The `If`s of a loop's body but `test`, if each only decides whether the loop goes on, and with what answer.
fn further_exits(code: &Body, body: RegionId, test: InstId) -> Option<Vec<(InstId, bool)>> {
    let exit = |&id: &InstId| {
        let InstKind::If { then, otherwise } = code[id].kind else { return None };
        let goes_on = |arm: RegionId| code[arm].insts.is_empty() && code[arm].exit == Exit::DONE;
        let leaves = |arm: RegionId| matches!(code[arm].exit, Exit::Break(_) | Exit::Return(_));
        let expected = goes_on(then) && leaves(otherwise);
        (expected || leaves(then) && goes_on(otherwise)).then_some((id, expected))
    };
    code[body].insts.iter().filter(|&&id| id != test && code[id].op().is_none()).map(exit).collect()
}
