//! Runs several trips of a counted inner loop at a time, with their loads ahead of everything else.
//!
//! ```text
//! for i in a -> n : s { sum += x[i] }    becomes    for i in a -> n - 3s : 4s { p = x[i]; .. r = x[i+3s]; sum += p; .. }
//!                                                   for i in i -> n : s { sum += x[i] }
//! ```
//!
//! Arithmetic keeps its order. Where a constant count of trips divides evenly there is no second loop.
//!
//! A short body that only computes runs its copies without their further ways out. If one of those should have
//! been taken, the second loop does these trips again, and takes it.

use kiln_ir::{
    Body, Builder, Exit, FuncId, InstId, InstKind, Local, Module, Op, Ordering, Region, RegionId, Rewrite,
    Space, Type, Unroll, Value, Values,
};
use kiln_passes::analysis::{Counter, LoopShape};
use rustc_hash::FxHashMap;

use super::Map;
use crate::analysis::{is_aliased, is_pinned};

/// The most instructions in all the copies of a body.
const MOST_INSTS: usize = 512;
/// With loads from buffers, and without.
const MOST_COPIES_LOADING: u32 = 8;
const MOST_COPIES: u32 = 32;
/// The same, for copies that may turn out to be in vain.
const MOST_INSTS_ON_TRIAL: usize = 128;
/// Past this a constant count of trips is treated as unknown.
const MOST_COUNTED_TRIPS: u32 = 1 << 14;
/// The most bytes that the copies may have on their way from memory, since each four take a register.
const MOST_BYTES_AHEAD: u64 = 128;

/// Gives whether anything has changed.
pub fn unroll_ahead(module: &mut Module, func: FuncId) -> bool {
    let (mut has_changed, mut map) = (false, Map::default());
    module.rewrite(func, |b, id| {
        let Some(plan) = Plan::new(b, id) else { return Rewrite::Keep };
        has_changed = true;
        plan.carry_out(b, id, &mut map)
    });
    has_changed
}

struct Plan {
    body: RegionId,
    continuing: RegionId,
    counter: Counter,
    copies: u32,
    divides_evenly: bool,
    /// The further ways out that the copies leave untaken: each `If`, and the answer with which the loop goes on.
    on_trial: Vec<(InstId, bool)>,
}

/// What a loop holds.
#[derive(Default)]
struct Contents {
    insts: usize,
    /// From buffers.
    bytes_loaded: u64,
    touches_memory: bool,
    defined: Vec<Local>,
}

impl Plan {
    fn new(b: &mut Builder, id: InstId) -> Option<Plan> {
        let InstKind::Loop { body, continuing, unroll: Unroll::Auto | Unroll::Hint } = b.body[id].kind else {
            return None;
        };
        let mut contents = Contents::default();
        [body, continuing].into_iter().try_for_each(|region| contents.add(b, region))?;
        split_joint_test(b, body);
        let shape = LoopShape::new(&b.body, id)?;
        let counter = shape.counter()?;
        let is_invariant =
            |value: Value| value.as_local().is_none_or(|local| !contents.defined.contains(&local));
        let is_plain = (counter.update.op, counter.comparison) == (Op::Add, Op::Lt)
            && matches!(b.type_of(counter.initial), Type::I32 | Type::U32)
            && [counter.bound, counter.update.operand].into_iter().all(is_invariant)
            && shape.exits.continues[..] == [body]
            && matches!(b.body[continuing].exit, Exit::Yield(_))
            && b.body[counter.test].results.is_empty();

        let on_trial =
            ways_out(&b.body, body, counter.test).filter(|ways| !ways.is_empty() && !contents.touches_memory);
        let most_insts = if on_trial.is_some() { MOST_INSTS_ON_TRIAL } else { MOST_INSTS };
        let most_copies = match contents.bytes_loaded {
            0 => MOST_COPIES,
            bytes => MOST_COPIES_LOADING.min((MOST_BYTES_AHEAD / bytes) as u32),
        };
        let most = 1
            << most_copies
                .min((most_insts / contents.insts) as u32)
                .checked_ilog2()
                .filter(|&power| power > 0 && is_plain)?;
        let trips = counter.trip_count(b.module, MOST_COUNTED_TRIPS);
        let plan = |copies, divides_evenly, on_trial| {
            Some(Plan { body, continuing, counter, copies, divides_evenly, on_trial })
        };
        let is_long = trips.is_none_or(|trips| trips > 2 * most);
        let even = trips
            .map(|trips| most.min(1 << trips.trailing_zeros().min(8)))
            .filter(|&copies| copies > 1 && 4 * copies >= most);
        match (on_trial, even) {
            (Some(ways), _) if is_long => plan(most, false, ways),
            (_, Some(copies)) => plan(copies, true, Vec::new()),
            // `ptxas` unrolls well enough where there is no wait to hide.
            _ if is_long && contents.bytes_loaded > 0 && shape.exits.breaks.len() == 1 => {
                plan(most, false, Vec::new())
            }
            _ => None,
        }
    }

    fn carry_out(&self, b: &mut Builder, id: InstId, map: &mut Map) -> Rewrite {
        let mut untested = b.body[self.body].clone();
        untested
            .insts
            .retain(|&inst| inst != self.counter.test && self.on_trial.iter().all(|way| way.0 != inst));
        let (untested, initial) = (b.body.regions.push(untested), b.body[id].args.clone());
        let types_of =
            |b: &Builder, locals: &[Local]| locals.iter().map(|&local| b.body[local].ty).collect::<Vec<_>>();
        if self.divides_evenly {
            let results = types_of(b, &b.body[id].results);
            let results = b.repeat(&initial, &results, |b, variables| {
                self.trips(b, [self.body, untested], variables, map)
            });
            return Rewrite::ReplaceAll(results);
        }
        let (limit, variables) = (self.last_start(b), types_of(b, &b.body[self.body].params));
        b.body[id].args = b.repeat(&initial, &variables, |b, variables| {
            let has_room = b.op(Op::Lt, &[variables[self.counter.variable], limit]);
            b.if_else(has_room, |_| Exit::DONE, |_| Exit::Break(variables.into()));
            self.trips(b, [untested; 2], variables, map)
        });
        b.body[id].kind =
            InstKind::Loop { body: self.body, continuing: self.continuing, unroll: Unroll::Never };
        Rewrite::Keep
    }

    /// Appends the copies: one of `first`, and the rest of `later`.
    fn trips(&self, b: &mut Builder, [first, later]: [RegionId; 2], before: &[Value], map: &mut Map) -> Exit {
        let mut variables = Values::from(before);
        let copies = b.region(|b| {
            let mut goes_on = b.bool(true);
            for copy in 0..self.copies {
                for region in [if copy == 0 { first } else { later }, self.continuing] {
                    b.body[region]
                        .params
                        .iter()
                        .zip(&variables)
                        .for_each(|(&param, &value)| map[param] = Some(value));
                    variables = b.append_copy(None, region, map).args().into();
                }
                for &(test, expected) in &self.on_trial {
                    let mut condition = [b.body[test].args[0]];
                    map.apply(&mut condition);
                    let passes = if expected { condition[0] } else { b.op(Op::Not, &condition) };
                    goes_on = b.op(Op::And, &[goes_on, passes]);
                }
            }
            if !self.on_trial.is_empty() {
                b.if_else(goes_on, |_| Exit::DONE, |_| Exit::Break(before.into()));
            }
            Exit::DONE
        });
        let insts = std::mem::take(&mut b.body[copies].insts);
        // Nothing moves above a way out, or out of a branch.
        for stretch in insts.split_inclusive(|&id| b.body[id].op().is_none()).collect::<Vec<_>>() {
            loads_first(b, stretch).into_iter().for_each(|id| b.append(id));
        }
        Exit::Continue(variables)
    }

    /// The bound below which the counter has room for all the copies, worked out so that nothing wraps.
    fn last_start(&self, b: &mut Builder) -> Value {
        let Counter { bound, update, .. } = self.counter;
        let ty = b.type_of(bound);
        let lowest = b.number(ty, f64::NEG_INFINITY);
        let room = b.op(Op::Sub, &[bound, lowest]);
        let [room, step] = [room, update.operand].map(|value| b.bitcast(value, Type::U32));
        let (later_copies, longest_step) = (b.u32(self.copies - 1), b.u32(i32::MAX as u32 / self.copies));
        let span = b.op(Op::Mul, &[step, later_copies]);
        let conditions = [b.op(Op::Le, &[step, longest_step]), b.op(Op::Lt, &[span, room])];
        let (fits, span) = (b.op(Op::And, &conditions), b.bitcast(span, ty));
        let limit = b.op(Op::Sub, &[bound, span]);
        b.op(Op::Select, &[fits, limit, lowest])
    }
}

impl Contents {
    /// `None` as soon as the loop shows itself unsuitable, so that outer loops cost little.
    fn add(&mut self, b: &Builder, region: RegionId) -> Option<()> {
        self.defined.extend(&b.body[region].params);
        for &id in &b.body[region].insts {
            let inst = &b.body[id];
            self.insts += 1;
            self.defined.extend(&inst.results);
            self.touches_memory |= inst.op().is_some_and(|op| op.effects().reads || op.row().reads.is_some());
            // Copies of these would cost much and gain nothing, or part lanes that must stay together.
            let is_unsuitable = match inst.op() {
                Some(op) => op.effects().convergent || matches!(op, Op::Var | Op::Print(_)),
                None => matches!(inst.kind, InstKind::Loop { .. }),
            };
            // Nothing may pass these.
            let accessed = inst.op().and_then(|op| op.row().reads.or(op.row().writes));
            let is_pinned = accessed.is_some_and(|operand| is_pinned(b.module, &b.body, inst.args[operand]));
            if is_unsuitable || is_pinned || self.insts > MOST_INSTS {
                return None;
            }
            if let Some((Space::Storage(_) | Space::Uniform, stored)) = loaded_pointer(b, id) {
                self.bytes_loaded += b.module.types.size(stored);
            }
            inst.regions().into_iter().try_for_each(|inner| self.add(b, inner))?;
        }
        Some(())
    }
}

/// The `If`s of a loop's body but `test`, if each only decides whether the loop goes on, and with what answer.
fn ways_out(code: &Body, body: RegionId, test: InstId) -> Option<Vec<(InstId, bool)>> {
    let way_out = |&id: &InstId| {
        let InstKind::If { then, otherwise } = code[id].kind else { return None };
        let goes_on = |arm: RegionId| code[arm].insts.is_empty() && code[arm].exit == Exit::DONE;
        let leaves = |arm: RegionId| matches!(code[arm].exit, Exit::Break(_) | Exit::Return(_));
        let expected = goes_on(then) && leaves(otherwise);
        (expected || leaves(then) && goes_on(otherwise)).then_some((id, expected))
    };
    code[body].insts.iter().filter(|&&id| id != test && code[id].op().is_none()).map(way_out).collect()
}

fn loaded_pointer(b: &Builder, id: InstId) -> Option<(Space, Type)> {
    let inst = &b.body[id];
    (inst.op() == Some(Op::Load)).then(|| b.type_of(inst.args[0]).as_pointer()).flatten()
}

/// Makes two tests of `while (i < n && more)` or of `if (i >= n || done) break`, so that the first is a counter's.
fn split_joint_test(b: &mut Builder, body: RegionId) -> Option<()> {
    let code = &mut b.body;
    let position = code[body].insts.iter().position(|&id| code[id].op().is_none())?;
    let test = code[code[body].insts[position]].clone();
    let (InstKind::If { then, otherwise }, (join @ (Op::And | Op::Or), &[left, right])) =
        (&test.kind, code.def_op(test.args[0])?)
    else {
        return None;
    };
    let arms = [*then, *otherwise].map(|arm| code[arm].clone());
    let (going_on, comparison) = if join == Op::And { (0, Op::Lt) } else { (1, Op::Ge) };
    let is_guard = arms.iter().all(|arm| arm.insts.is_empty()) && arms[going_on].exit == Exit::DONE;
    let counts = |condition| match code.def_op(condition) {
        Some((op, &[Value::Local(tested), _])) => op == comparison && code[body].params.contains(&tested),
        _ => false,
    };
    let (count, other) =
        [(left, right), (right, left)].into_iter().find(|&(count, _)| is_guard && counts(count))?;
    let [then, otherwise] = arms.map(|arm: Region| code.regions.push(arm));
    let first = kiln_ir::Inst { kind: InstKind::If { then, otherwise }, args: [count][..].into(), ..test };
    let (first, second) = (code.insts.push(first), code[body].insts[position]);
    code[second].args[0] = other;
    code[body].insts.insert(position, first);
    Some(())
}

/// Puts first the loads of memory that nothing in `insts` writes, with the ops that their addresses need.
fn loads_first(b: &Builder, insts: &[InstId]) -> Vec<InstId> {
    let body: &Body = &b.body;
    let positions: FxHashMap<InstId, usize> = insts.iter().copied().zip(0..).collect();
    let position_of = |value: Value| positions.get(&body[value.as_local()?].def?).copied();
    let mut written = Vec::new();
    let mut can_move = vec![false; insts.len()];
    for (position, &id) in insts.iter().enumerate() {
        let (inst, Some(op)) = (&body[id], body[id].op()) else { continue };
        let is_free = match loaded_pointer(b, id) {
            Some((space, _)) => {
                !space.is_writable()
                    || space.is_buffer()
                        && written
                            .iter()
                            .all(|&root| is_other_global(b.module, root, body.root(inst.args[0])))
            }
            None => !op.effects().reads,
        };
        can_move[position] =
            is_free && inst.args.iter().filter_map(|&arg| position_of(arg)).all(|def| can_move[def]);
        if op.effects().writes {
            // `None` stands for all memory.
            let orders_others = matches!(op, Op::Atomic(_, ordering) if ordering != Ordering::Relaxed);
            let operand = op.row().writes.or(op.row().reads).filter(|_| !orders_others);
            written.push(operand.map(|operand| body.root(inst.args[operand])));
        }
    }
    let mut moves = vec![false; insts.len()];
    for (position, &id) in insts.iter().enumerate().rev() {
        moves[position] |= can_move[position] && loaded_pointer(b, id).is_some();
        if moves[position] {
            body[id].args.iter().filter_map(|&arg| position_of(arg)).for_each(|def| moves[def] = true);
        }
    }
    let pick =
        |moved: bool| insts.iter().zip(&moves).filter(move |&(_, &moves)| moves == moved).map(|(&id, _)| id);
    pick(true).chain(pick(false)).collect()
}

/// Two globals overlap only if both are aliased.
fn is_other_global(module: &Module, written: Option<Value>, loaded: Value) -> bool {
    let (Some(written @ Value::Global(_)), Value::Global(_)) = (written, loaded) else { return false };
    written != loaded && !(is_aliased(module, written) && is_aliased(module, loaded))
}
