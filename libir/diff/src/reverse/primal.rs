//! Builds the forward code of a slice.

use kiln_ir::{Builder, Exit, Flags, InstId, InstKind, Local, Op, RegionId, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::sinking::original;
use super::slice::{Slice, is_path};
use super::structure::{While, repeat};
use super::sweep::Sweeper;
use crate::analysis::Cell;

/// The most ops that are run again for one value.
const MOST_RECOMPUTED: usize = 12;

/// Builds what precedes the trip with a given number.
type BeforeTrip<'f, S> = dyn Fn(&S, &mut Builder, Value) + 'f;

/// Where the new code has a value of the source.
#[derive(Clone, Copy)]
pub(super) enum Held {
    Value(Value),
    /// In this variable, since its branch has ended.
    Saved(Value),
    /// Nowhere: it is an index that takes only a few ops to compute again.
    Recomputed,
}

/// What forward code is run for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Its backward code follows, and needs its values, checkpoints and snapshots.
    Recording,
    /// Only for its results and its stores.
    Advancing,
}

impl Sweeper<'_> {
    pub fn primal(&self, b: &mut Builder, value: Value) -> Value {
        let Value::Local(local) = original(&self.plan.originals, value) else { return value };
        let source = self.source();
        if is_path(source, local, b.module.types.contents(source[local].ty).handles) {
            return self.copy_op(b, source[local].def.expect("a path is made by an op")).expect("a path");
        }
        match self.held[local].expect("the slice has what its instructions need") {
            Held::Value(value) => value,
            Held::Saved(variable) => b.load(variable),
            Held::Recomputed => self.copy_op(b, source[local].def.expect("an op")).expect("a result"),
        }
    }

    pub fn primals(&self, b: &mut Builder, values: &[Value]) -> Values {
        values.iter().map(|&value| self.primal(b, value)).collect()
    }

    pub fn hold(&mut self, b: &mut Builder, local: Local, value: Value) {
        self.source()[local].name.iter().for_each(|name| _ = b.name(value, name.clone()));
        self.held[local] = Some(Held::Value(value));
    }

    /// A pointer to a variable or to workgroup memory.
    pub fn whole_cell(&self, b: &mut Builder, cell: Cell) -> Value {
        match cell {
            Cell::Variable(local) => self.primal(b, local.into()),
            _ => super::memory_states::global_of(cell).into(),
        }
    }

    /// Builds those of `insts` that `slice` has.
    pub fn run(&mut self, b: &mut Builder, insts: &[InstId], slice: &Slice, purpose: Purpose) {
        for &id in insts {
            let inst = &self.source()[id];
            let is_recorded = purpose == Purpose::Recording && self.plan.is_reversed[id];
            if is_recorded {
                self.take_snapshots(b, id);
            }
            // Any branch that is reversed may have a snapshot inside.
            let is_branch = matches!(inst.kind, InstKind::If { .. } | InstKind::Switch { .. });
            let is_needed = slice.insts.contains(&id) || (is_recorded && is_branch);
            if !is_needed {
                continue;
            }
            match inst.kind {
                InstKind::Op(Op::Var) if purpose == Purpose::Recording => self.hoist_variable(b, id),
                InstKind::Op(_) => {
                    let copy = self.copy_op(b, id);
                    inst.result().into_iter().zip(copy).for_each(|(result, copy)| self.hold(b, result, copy));
                }
                InstKind::Loop { .. } if is_recorded => self.record_loop(b, id, slice),
                InstKind::Loop { .. } => _ = self.run_loop(b, id, slice, None),
                _ => self.branch(b, id, slice, |this, b, arm| {
                    let purpose = if is_recorded { Purpose::Recording } else { Purpose::Advancing };
                    this.run(b, &this.source()[arm].insts, slice, purpose);
                    let yielded = this.yielded(b, id, arm, slice);
                    if is_recorded {
                        this.save_demanded(b, arm, slice);
                    }
                    yielded
                }),
            }
        }
    }

    /// Builds a branch with the results that `slice` has. `fill` builds an arm, and gives those.
    pub fn branch(
        &mut self,
        b: &mut Builder,
        id: InstId,
        slice: &Slice,
        mut fill: impl FnMut(&mut Self, &mut Builder, RegionId) -> Values,
    ) {
        let inst = &self.source()[id];
        let choice = self.primals(b, &inst.args);
        let kind = inst.kind.map_regions(|arm| b.region(|b| Exit::Yield(fill(self, b, arm))));
        let results: Vec<Local> =
            inst.results.iter().copied().filter(|result| slice.locals.contains(result)).collect();
        let types: Vec<Type> = results.iter().map(|&result| self.source()[result].ty).collect();
        b.span = inst.span;
        for (result, value) in results.into_iter().zip(b.push(kind, choice, &types)) {
            self.hold(b, result, value);
        }
    }

    /// What `arm` gives for the results of `branch` that `slice` has.
    pub fn yielded(&self, b: &mut Builder, branch: InstId, arm: RegionId, slice: &Slice) -> Values {
        let given = self.source()[branch].results.iter().zip(self.source()[arm].exit.args());
        given
            .filter(|(result, _)| slice.locals.contains(result))
            .map(|(_, &value)| self.primal(b, value))
            .collect()
    }

    /// Builds the loop `id` with the variables that `slice` has, around what `trip` builds. If it `counts`, that is
    /// given the number of the trip. Gives the variables' last values, and then how many trips there were.
    pub fn repeat_as(
        &mut self,
        b: &mut Builder,
        id: InstId,
        slice: &Slice,
        counts: bool,
        trip: impl FnOnce(&mut Self, &mut Builder, &While, Option<Value>),
    ) -> Values {
        let source = self.source();
        let shape = While::of(source, id).expect("a loop");
        let kept: Vec<usize> =
            (0..shape.variables.len()).filter(|&at| slice.locals.contains(&shape.variables[at])).collect();
        let mut initial: Values = kept.iter().map(|&at| self.primal(b, shape.initial[at])).collect();
        initial.extend(counts.then(|| b.u32(0)));
        let types: Vec<Type> = initial.iter().map(|&value| b.type_of(value)).collect();
        b.span = source[id].span;
        repeat(b, &initial, &types, shape.unroll, |b, variables| {
            kept.iter().zip(variables).for_each(|(&at, &value)| self.hold(b, shape.variables[at], value));
            self.run(b, shape.head, slice, Purpose::Advancing);
            let goes_on = self.primal(b, shape.condition);
            b.if_else(goes_on, |_| Exit::DONE, |_| Exit::Break(variables.into()));
            let number = variables.get(kept.len()).copied();
            trip(self, b, &shape, number);
            let mut next: Values = kept.iter().map(|&at| self.primal(b, shape.next[at])).collect();
            b.span = source[id].span;
            next.extend(number.map(|number| b.with_number(Op::Add, number, 1.0)));
            Exit::Continue(next)
        })
    }

    /// Builds a loop for its results. If there is something to do `before_each_trip`, gives how many there were.
    pub fn run_loop(
        &mut self,
        b: &mut Builder,
        id: InstId,
        slice: &Slice,
        before_each_trip: Option<&BeforeTrip<'_, Self>>,
    ) -> Option<Value> {
        let ends = self.repeat_as(b, id, slice, before_each_trip.is_some(), |this, b, shape, number| {
            before_each_trip.into_iter().zip(number).for_each(|(prepare, number)| prepare(this, b, number));
            this.run(b, shape.trip, slice, Purpose::Advancing);
        });
        let shape = While::of(self.source(), id).expect("a loop");
        let kept = shape.variables.iter().filter(|variable| slice.locals.contains(variable));
        let last_values: FxHashMap<Local, Value> = kept.copied().zip(ends.iter().copied()).collect();
        for (slot, &result) in self.source()[id].results.iter().enumerate() {
            if let Some(&value) = last_values.get(&shape.variables[shape.variable_of_result(slot)]) {
                self.hold(b, result, value);
            }
        }
        ends.get(last_values.len()).copied()
    }

    fn copy_op(&self, b: &mut Builder, id: InstId) -> Option<Value> {
        let inst = &self.source()[id];
        let args = self.primals(b, &inst.args);
        // A derivative may compare a result with an operand.
        let outer = (b.span, std::mem::replace(&mut b.flags, inst.flags.without(Flags::RELAXED_PRECISION)));
        b.span = inst.span;
        let copy =
            b.emit(inst.op().expect("an op"), &args, inst.result().map(|result| self.source()[result].ty));
        (b.span, b.flags) = outer;
        copy
    }

    /// A loop's backward code may read the variable, from outside the branch that declares it.
    fn hoist_variable(&mut self, b: &mut Builder, id: InstId) {
        let inst = &self.source()[id];
        let ty = self.source()[inst.results[0]].ty.as_pointer().expect("a variable").1;
        let variable = self.declare(b, self.sweep_frame, ty, None, inst.flags);
        self.hold(b, inst.results[0], variable);
        if let Some(&initial) = inst.args.first() {
            let initial = self.primal(b, initial);
            b.store(variable, initial);
        }
    }

    fn save_demanded(&mut self, b: &mut Builder, arm: RegionId, slice: &Slice) {
        let source = self.source();
        let defined = source[arm].insts.iter().flat_map(|&inst| &source[inst].results);
        for &local in
            defined.filter(|&local| slice.demanded.contains(local) && !source[*local].ty.is_pointer())
        {
            let mut steps = Vec::new();
            if self.find_steps_to(local.into(), &mut steps) {
                steps.into_iter().for_each(|step| self.held[step] = Some(Held::Recomputed));
                continue;
            }
            let value = self.primal(b, local.into());
            let variable = self.declare(b, self.sweep_frame, source[local].ty, None, Flags::NONE);
            source[local].name.iter().for_each(|name| _ = b.name(variable, name.clone()));
            b.store(variable, value);
            self.held[local] = Some(Held::Saved(variable));
        }
    }

    /// Whether a few cheap ops on integers lead to `value` from what the backward code can see. That saves a register,
    /// and later passes still know the index for what it is.
    fn find_steps_to(&self, value: Value, steps: &mut Vec<Local>) -> bool {
        use Op::*;
        let Some(local) = value.as_local() else { return true };
        let (code, is_integer) =
            (&self.subject.code, |it: Local| self.source()[it].ty.scalar().is_some_and(|it| !it.is_float()));
        let branch = code.owner(code.home(local)).filter(|_| code.home(local) != self.swept_region);
        if !branch.is_some_and(|branch| code.is_under(branch, self.swept_region)) {
            return true;
        }
        steps.push(local);
        let Some((
            Add | Sub | Mul | Shl | Shr | And | Bitcast | Extract(_) | Builtin(_) | Lt | Le | Gt | Ge | Eq
            | Ne,
            operands,
        )) = self.source().def_op(value)
        else {
            return false;
        };
        is_integer(local)
            && steps.len() <= MOST_RECOMPUTED
            && operands
                .iter()
                .all(|&it| it.as_local().is_none_or(is_integer) && self.find_steps_to(it, steps))
    }
}
