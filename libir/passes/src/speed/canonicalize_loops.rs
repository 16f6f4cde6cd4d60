//! Gives counted loops one shape, however they were spelled, so that the passes which follow need to know only that.
//!
//! ```text
//! loop (i = a) { if !(i < n) { break }; body; continue (i + step) }
//! ```
//!
//! The counter adds its step and is tested with `<` or `<=`, or subtracts it and is tested with `>` or `>=`. The
//! test is the first branch, and the only `Continue` is the body's own exit.
//!
//! | Spelling | What is done |
//! |---|---|
//! | `continue` in a branch | the rest of the body moves into the other arm |
//! | `do { .. } while (i < n)`, `break if` | the first trip is peeled off, and the test moves to the top |
//! | `while (i < n && more)` | two tests, the counter's first |
//! | `i += -1` | `i -= 1` |
//! | `i != n`, `i + 3 < n`, `i32(i) < n` | a new counter is tested in the old one's place |
//!
//! A loop with loads that do not change from trip to trip also goes behind a copy of its first test, where
//! `hoist_invariants` may take them.
//!
//! Needs: promoted variables and hoisted invariants.

use kiln_ir::{
    Body, Builder, Effects, Exit, FuncId, FunctionEffects, Inst, InstId, InstKind, Local, Module, Op, Region,
    RegionId, Rewrite, Type, Value, Values,
};
use rustc_hash::FxHashSet;

use super::{LocalMap, small_loops};
use crate::analysis::{Counter, LoopShape, Memory, Update, is_index, locals_defined_in, negated};
use crate::optimize::{ExitKind, join_exits};

/// A longer body is not worth a copy.
const MOST_PEELED_INSTS: usize = 128;
/// What is hoisted holds registers through the whole loop.
const MOST_HOISTED_BYTES: u64 = 256;

/// Gives whether anything has changed.
pub(super) fn canonicalize_loops(module: &mut Module, func: FuncId, effects: &FunctionEffects) -> bool {
    let Some(body) = &module.functions[func].body else { return false };
    let loops = small_loops(body);
    if loops.is_empty() {
        return false;
    }
    let memory = Memory::new(module, body, effects);
    let mut has_changed = false;
    module.rewrite(func, |b, id| {
        let (InstKind::Loop { body, continuing, .. }, true) = (&b.body[id].kind, loops.contains(&id)) else {
            return Rewrite::Keep;
        };
        let (body, continuing) = (*body, *continuing);
        if LoopShape::new(&b.body, id)
            .is_some_and(|shape| shape.exits.continues.iter().any(|&from| from != body))
        {
            has_changed |= join_exits(b, body, ExitKind::Continue);
        }
        let repeat = Loop { id, body, continuing, inner: locals_defined_in(&b.body, id) };
        has_changed |= repeat.subtract_negative_steps(b);
        if repeat.rotate(b).is_some() {
            has_changed = true;
            return Rewrite::Keep;
        }
        has_changed |= repeat.split_joint_test(b).is_some();
        has_changed |= repeat.count_trips(b).is_some();
        has_changed |= repeat.count_tested_value(b).is_some();
        let guarded = repeat.guard_invariant_loads(b, &memory);
        has_changed |= guarded.is_some();
        guarded.map_or(Rewrite::Keep, Rewrite::ReplaceAll)
    });
    has_changed
}

struct Loop {
    id: InstId,
    body: RegionId,
    continuing: RegionId,
    inner: FxHashSet<Local>,
}

/// An `If` of the loop's body with one empty arm, and one that only breaks.
struct ExitTest {
    inst: InstId,
    /// The loop goes on while its condition is this.
    stays_if: bool,
    leaving: RegionId,
}

/// A value that starts at `initial`, and changes by `update` on every trip.
struct Progression {
    initial: Value,
    update: Update,
}

impl Loop {
    fn is_invariant(&self, value: Value) -> bool {
        value.as_local().is_none_or(|local| !self.inner.contains(&local))
    }

    fn exit_test(&self, code: &Body, inst: InstId) -> Option<ExitTest> {
        let InstKind::If { then, otherwise } = code[inst].kind else { return None };
        let stays_if = code[then].exit == Exit::DONE;
        let (staying, leaving) = if stays_if { (then, otherwise) } else { (otherwise, then) };
        let is_plain = code[staying].exit == Exit::DONE
            && matches!(code[leaving].exit, Exit::Break(_))
            && code[staying].insts.is_empty()
            && code[leaving].insts.is_empty();
        is_plain.then_some(ExitTest { inst, stays_if, leaving })
    }

    fn first_test(&self, code: &Body) -> Option<ExitTest> {
        self.exit_test(code, *code[self.body].insts.iter().find(|&&id| code[id].op().is_none())?)
    }

    /// The variable that `value` is, if it takes equal steps.
    fn induction(&self, code: &Body, value: Value) -> Option<Progression> {
        let shape = LoopShape::new(code, self.id)?;
        let variable = code[self.body].params.iter().position(|&param| value == param.into())?;
        let update = shape.update(variable)?;
        let is_linear = matches!(update.op, Op::Add | Op::Sub) && self.is_invariant(update.operand);
        (is_linear && is_index(code[shape.local(variable)].ty))
            .then_some(Progression { initial: shape.initial[variable], update })
    }

    fn subtract_negative_steps(&self, b: &mut Builder) -> bool {
        let mut has_changed = false;
        for region in [self.body, self.continuing] {
            for next in Values::from(b.body[region].exit.args()) {
                let Some((Op::Add, &[Value::Local(variable), step])) = b.body.def_op(next) else { continue };
                let ty = b.body[variable].ty;
                let Some(step) = b.module.as_bits(step).filter(|&step| is_index(ty) && (step as i32) < 0)
                else {
                    continue;
                };
                let Some(update) = next.as_local().and_then(|local| b.body[local].def) else { continue };
                b.body[update].kind = InstKind::Op(Op::Sub);
                b.body[update].args[1] = b.bits(ty, step.wrapping_neg());
                has_changed = true;
            }
        }
        has_changed
    }

    /// Peels off the first trip of a loop that ends by testing its counter's next value.
    fn rotate(&self, b: &mut Builder) -> Option<()> {
        let code = &b.body;
        let (&last, trip) = code[self.body].insts.split_last()?;
        let (test, shape) = (self.exit_test(code, last)?, LoopShape::new(code, self.id)?);
        let (comparison, &[tested, bound]) = code.def_op(code[last].args[0])? else { return None };
        let Exit::Continue(next) = &code[self.body].exit else { return None };
        let variable = next.iter().position(|&value| value == tested)?;
        self.induction(code, shape.local(variable).into())?;
        let passed: Values = code[self.continuing].params.iter().map(|&param| param.into()).collect();
        let is_plain = shape.exits.breaks.len() == 1
            && shape.exits.continues.len() == 1
            && code[self.continuing].insts.is_empty()
            && code[self.continuing].exit == Exit::Yield(passed)
            && self.is_invariant(bound)
            && code.count_insts(self.body) <= MOST_PEELED_INSTS;
        negated(comparison).filter(|_| is_plain)?;

        // The results come from the trip before the test, so they become variables too.
        let results = Values::from(code[test.leaving].exit.args());
        let mut carried = next.clone();
        carried.extend(results.iter().copied().filter(|result| !next.contains(result)));
        let trip = Region {
            params: code[self.body].params.clone(),
            insts: trip.into(),
            exit: Exit::yielding(&carried),
        };
        let trip = b.body.regions.push(trip);
        let run_trip = |b: &mut Builder, variables: &[Value]| {
            let mut map = LocalMap::default();
            for (&param, &value) in b.body[trip].params.iter().zip(variables) {
                map[param] = Some(value);
            }
            Values::from(b.append_copy(None, trip, &mut map).args())
        };
        let initial = run_trip(b, &b.body[self.id].args.clone());
        let types: Vec<Type> = initial.iter().map(|&value| b.type_of(value)).collect();
        let open = b.begin_region(&types);
        let variables = open.values();
        let condition = b.op(comparison, &[variables[variable], bound]);
        let slots = results.iter().filter_map(|result| carried.iter().position(|value| value == result));
        let leave = Exit::Break(slots.map(|slot| variables[slot]).collect());
        let [if_true, if_false] = if test.stays_if { [Exit::DONE, leave] } else { [leave, Exit::DONE] };
        b.if_else(condition, |_| if_true, |_| if_false);
        let next = run_trip(b, &variables);
        let body = b.end_region(open, Exit::Continue(next));
        let open = b.begin_region(&types);
        let exit = Exit::Yield(open.values());
        let continuing = b.end_region(open, exit);
        let mut regions = [body, continuing].into_iter();
        b.body[self.id].kind = b.body[self.id].kind.map_regions(|old| regions.next().unwrap_or(old));
        b.body[self.id].args = initial;
        Some(())
    }

    /// Makes two tests of `while (i < n && more)` or of `if (i >= n || done) break`.
    fn split_joint_test(&self, b: &mut Builder) -> Option<()> {
        let code = &mut b.body;
        let test = self.first_test(code)?;
        let (join, &[left, right]) = code.def_op(code[test.inst].args[0])? else { return None };
        let counts = |condition| match code.def_op(condition) {
            Some((op, &[tested, bound])) => {
                negated(op).is_some() && self.is_invariant(bound) && self.induction(code, tested).is_some()
            }
            _ => false,
        };
        let splits = join == if test.stays_if { Op::And } else { Op::Or };
        let (count, other) =
            [(left, right), (right, left)].into_iter().find(|&(count, _)| splits && counts(count))?;
        let kind = code[test.inst].kind.clone().map_regions(|arm| code.regions.push(code[arm].clone()));
        let first = code.insts.push(Inst { kind, args: [count][..].into(), ..code[test.inst].clone() });
        code[test.inst].args[0] = other;
        let position = code[self.body].insts.iter().position(|&id| id == test.inst)?;
        code[self.body].insts.insert(position, first);
        Some(())
    }

    /// A counter that steps by one until it equals its bound makes `bound - initial` trips, even if it wraps.
    fn count_trips(&self, b: &mut Builder) -> Option<()> {
        let counter = LoopShape::new(&b.body, self.id)?.counter()?;
        let Counter { initial, bound, update, .. } = counter;
        let steps_by_one = b.module.as_bits(update.operand) == Some(1) && is_index(b.type_of(bound));
        if counter.comparison != Op::Ne || !steps_by_one || !self.is_invariant(bound) {
            return None;
        }
        let test = self.exit_test(&b.body, counter.test)?;
        let distance = match update.op {
            Op::Add => b.op(Op::Sub, &[bound, initial]),
            Op::Sub => b.op(Op::Sub, &[initial, bound]),
            _ => return None,
        };
        let trips = b.bitcast(distance, Type::U32);
        let from_zero = Progression { initial: b.u32(0), update: Update { op: Op::Add, operand: b.u32(1) } };
        let trip = self.add_variable(b, from_zero)?;
        self.retest(b, &test, if test.stays_if { Op::Lt } else { Op::Ge }, [trip, trips]);
        Some(())
    }

    /// Makes a variable of what the loop tests, if that is a linear function of one.
    fn count_tested_value(&self, b: &mut Builder) -> Option<()> {
        let test = self.first_test(&b.body)?;
        let (comparison, &[left, right]) = b.body.def_op(b.body[test.inst].args[0])? else { return None };
        let side = [right, left].into_iter().position(|other| self.is_invariant(other))?;
        let mut operands = [left, right];
        negated(comparison).and(b.body.def(operands[side]))?;
        let progression = self.progression(b, operands[side], 3)?;
        operands[side] = self.add_variable(b, progression)?;
        self.retest(b, &test, comparison, operands);
        Some(())
    }

    /// Builds what it needs before the loop.
    fn progression(&self, b: &mut Builder, value: Value, depth: u32) -> Option<Progression> {
        let Some((op, args)) = b.body.def_op(value) else { return self.induction(&b.body, value) };
        let (ty, depth) = (b.type_of(value), depth.checked_sub(1)?);
        let (varying, other) = match (op, args) {
            (Op::Convert | Op::Bitcast, &[operand]) if is_index(ty) => (operand, None),
            (Op::Add | Op::Sub | Op::Mul, &[left, right]) if self.is_invariant(right) => (left, Some(right)),
            (Op::Add | Op::Mul, &[left, right]) if self.is_invariant(left) => (right, Some(left)),
            _ => return None,
        };
        let Progression { initial, mut update } = self.progression(b, varying, depth)?;
        let apply = |b: &mut Builder, to: Value| match other {
            Some(other) => b.op(op, &[to, other]),
            None => b.bitcast(to, ty),
        };
        if !matches!(op, Op::Add | Op::Sub) {
            update.operand = apply(b, update.operand);
        }
        Some(Progression { initial: apply(b, initial), update })
    }

    /// Gives the new variable as the body sees it.
    fn add_variable(&self, b: &mut Builder, Progression { initial, update }: Progression) -> Option<Value> {
        let continues = LoopShape::new(&b.body, self.id)?.exits.continues;
        let ty = b.type_of(initial);
        let [current, passed] = [self.body, self.continuing].map(|region| {
            let param = b.new_local(ty, None);
            b.body[region].params.push(param);
            Value::from(param)
        });
        b.body[self.id].args.push(initial);
        for region in continues {
            if let Exit::Continue(values) = &mut b.body[region].exit {
                values.push(current);
            }
        }
        b.refill(self.continuing, |b, insts, mut exit| {
            insts.into_iter().for_each(|id| b.append(id));
            if let Exit::Yield(values) = &mut exit {
                values.push(b.op(update.op, &[passed, update.operand]));
            }
            exit
        });
        Some(current)
    }

    fn retest(&self, b: &mut Builder, test: &ExitTest, comparison: Op, operands: [Value; 2]) {
        b.prepend(self.body, |b| b.body[test.inst].args[0] = b.op(comparison, &operands));
    }

    /// Appends `if the first test passes { the loop } else { its results }`.
    fn guard_invariant_loads(&self, b: &mut Builder, memory: &Memory) -> Option<Values> {
        let code = &b.body;
        let counter = LoopShape::new(code, self.id)?.counter()?;
        let test = self.exit_test(code, counter.test)?;
        let position = code[self.body].insts.iter().position(|&id| id == test.inst)?;
        let (head, rest) = code[self.body].insts.split_at(position);
        let changes = memory.changed_by_loop(self.id);
        let invariant_bytes = |&id: &InstId| match (code[id].op(), &code[id].args[..]) {
            (Some(Op::Load), &[pointer])
                if self.is_invariant(pointer) && !changes.meets(memory.place(b.module, code, pointer)) =>
            {
                b.module.types.size(b.pointee(pointer))
            }
            _ => 0,
        };
        let mut results = Values::from(code[test.leaving].exit.args());
        for result in results.iter_mut().filter(|result| !self.is_invariant(**result)) {
            let variable = code[self.body].params.iter().position(|&param| *result == param.into())?;
            *result = code[self.id].args[variable];
        }
        let pays = (1..=MOST_HOISTED_BYTES).contains(&rest.iter().map(invariant_bytes).sum())
            && head.iter().all(|&id| code[id].op().is_some_and(|op| op.effects() == Effects::PURE))
            && self.is_invariant(counter.bound)
            && !counter.passes_first_test(b.module);
        if !pays {
            return None;
        }
        let Inst { kind, args, results: old, .. } = code[self.id].clone();
        let types: Vec<Type> = old.iter().map(|&result| code[result].ty).collect();
        let enters = b.op(counter.comparison, &[counter.initial, counter.bound]);
        Some(b.if_else(enters, |b| Exit::Yield(b.push(kind, args, &types)), |_| Exit::Yield(results)))
    }
}
