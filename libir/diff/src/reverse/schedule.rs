//! Decides how each loop is run again.
//!
//! | Its trips | Order | Checkpoints |
//! |---|---|---|
//! | only add to sums, and to places of their own | as they ran | none: what else the loop carries is computed as it was |
//! | pass a gradient from one to another | last first | of the variables and cells that the derivatives need, but counters |

use kiln_ir::{Diagnostic, InstId, InstKind, Local, Op, RegionId, Scope, Space, Value};
use kiln_passes::analysis::{Counter, LoopShape, mirrored, negated};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Planner;
use super::slice::Slice;
use super::structure::While;
use crate::accumulate::Sharing;
use crate::analysis::{Cell, Induction, Overlap};

/// A loop's trips are counted out up to this many.
const MOST_COUNTED_TRIPS: u32 = 1024;
/// The largest trip, and the largest state, of which a block is unrolled into registers.
const MOST_LIGHT_INSTS: usize = 96;
const MOST_LIGHT_LEAVES: u64 = 12;

pub(super) struct Schedule {
    /// What the derivatives of a trip need.
    pub trip: Slice,
    /// The variables whose gradient is the same on every trip.
    pub sums: FxHashSet<Local>,
    /// `None` if the trips are taken in the order in which they ran.
    pub rewind: Option<Rewind>,
}

pub(super) struct Rewind {
    /// What a checkpoint holds: the positions of variables, and cells.
    pub variables: Vec<usize>,
    pub cells: Vec<Cell>,
    /// What leads from one checkpoint to the next.
    pub advance: Slice,
    /// Without it, the trips are counted as they run.
    pub count: Option<Count>,
    pub most_trips: Option<u32>,
    pub lockstep: Lockstep,
    /// Whether a trip costs less to run again than its state does to pass through memory.
    pub is_light: bool,
}

/// Whether the lanes of a subgroup take each trip together, though they make different numbers.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Lockstep {
    No,
    /// So that they share the addresses of their atomics.
    ForSpeed,
    /// The trip has subgroup ops.
    Required,
}

/// A loop that goes on for just as long as a counter with a constant step has not passed its bound.
pub(super) struct Count {
    pub initial: Value,
    pub bound: Value,
    /// `Lt`, `Le`, `Gt` or `Ge`.
    pub comparison: Op,
    pub step: u64,
}

impl Rewind {
    pub fn has_checkpoints(&self) -> bool {
        !self.variables.is_empty() || !self.cells.is_empty()
    }
}

impl Planner<'_> {
    /// Needs the schedules of the loops inside.
    pub fn schedule(&self, inst: InstId) -> Result<Schedule, Diagnostic> {
        let code = self.overlap.code;
        let shape = While::of(&code.body, inst).expect("a loop");
        let sums = self.sums(&shape);
        let slicer = |knows_trip| {
            let mut slicer = self.slicer(Some(inst), knows_trip);
            self.demand_for(&mut slicer, shape.body);
            slicer
        };
        let is_sum =
            |&variable: &Local| !self.subject.activity.is_active(variable.into()) || sums.contains(&variable);
        if shape.variables.iter().all(is_sum) && self.has_unordered_gradients(inst) {
            let mut slicer = slicer(false);
            slicer.need(shape.condition, inst);
            let trip = slicer.finish()?;
            if trip.outer_cells.keys().all(|&cell| !self.is_carried(cell, inst)) {
                return Ok(Schedule { trip, sums, rewind: None });
            }
        }

        let trip = slicer(true).finish()?;
        let is_held = |&at: &usize| {
            trip.locals.contains(&shape.variables[at]) && code.induction(shape.variables[at]).is_none()
        };
        let variables: Vec<usize> = (0..shape.variables.len()).filter(is_held).collect();
        let mut cells: Vec<Cell> =
            trip.outer_cells.keys().copied().filter(|&cell| self.is_carried(cell, inst)).collect();
        let mut slicer = self.slicer(Some(inst), true);
        variables.iter().for_each(|&at| slicer.need(shape.next[at], inst));
        cells.iter().for_each(|&cell| slicer.read(cell, inst, code.extent(inst).end, inst));
        let advance = slicer.finish()?;
        // A trip that is run twice must not find what its first run has left.
        cells.extend(advance.outer_cells.keys().filter(|&&cell| !self.stores_in(cell, inst).is_empty()));
        cells.sort_unstable();
        cells.dedup();

        let (count, most_trips) = self.count(inst, &shape);
        let insts = &code.order[code.interior(Some(inst))];
        let has_equal_trips = self.uniformity.is_uniform(shape.condition, Scope::Subgroup)
            || !code.within(&self.overlap.cells.workgroup_barriers, code.extent(inst)).is_empty();
        let lockstep = insts.iter().filter(|_| !has_equal_trips).map(|&inner| self.lockstep_for(inner)).max();
        let lockstep = lockstep.unwrap_or(Lockstep::No);

        let leaves: u64 = variables
            .iter()
            .map(|&at| self.overlap.module.types.leaves(code.body[shape.variables[at]].ty))
            .sum();
        let is_plain = |&inner: &InstId| {
            !matches!(
                code.body[inner].kind,
                InstKind::Loop { .. } | InstKind::Op(Op::Call(_) | Op::Barrier(_))
            )
        };
        let is_light = cells.is_empty()
            && lockstep == Lockstep::No
            && (2..=MOST_LIGHT_LEAVES).contains(&leaves)
            && insts.len() <= MOST_LIGHT_INSTS
            && insts.iter().all(is_plain);
        let rewind = Rewind { variables, cells, advance, count, most_trips, lockstep, is_light };
        Ok(Schedule { trip, sums, rewind: Some(rewind) })
    }

    pub fn stores_in(&self, cell: Cell, inst: InstId) -> &[InstId] {
        self.overlap.code.within(self.overlap.cells.stores(cell), self.overlap.code.extent(inst))
    }

    /// Whether a trip may find in `cell` what another has stored.
    fn is_carried(&self, cell: Cell, inst: InstId) -> bool {
        let (code, cells) = (self.overlap.code, self.overlap.cells);
        let (stores, loads) = (self.stores_in(cell, inst), code.within(cells.loads(cell), code.extent(inst)));
        let is_plain = |&access: &InstId| matches!(code.body[access].op(), Some(Op::Load | Op::Store));
        let is_alone = cell.space(self.overlap.module) == Space::Function
            || code.within(&cells.barriers, code.extent(inst)).is_empty();
        let accesses = [stores, loads].concat();
        let are_apart = || {
            is_alone && accesses.iter().all(is_plain) && self.overlap.are_own_to_each_trip(&accesses, inst)
        };
        !stores.is_empty() && !are_apart()
    }

    /// Whether the gradients in memory come out the same in any order of the trips.
    fn has_unordered_gradients(&self, inst: InstId) -> bool {
        let (code, cells) = (self.overlap.code, self.overlap.cells);
        let writes = code.order[code.extent(inst)]
            .iter()
            .filter(|&&it| self.subject.writes_active_floats(self.overlap.module, it));
        let written: FxHashSet<Cell> = writes.filter_map(|&store| cells.of(store)).collect();
        written.into_iter().all(|cell| {
            let is_own = matches!(cell, Cell::Variable(local) if code.is_defined_in(local.into(), inst));
            let is_only_read = cell.is_hosts(self.overlap.module) && !self.plan.sharing.is_consumed(cell);
            let has_no_loads = code
                .within(cells.loads(cell), code.extent(inst))
                .iter()
                .all(|&it| !self.subject.has_active_result(it));
            let only_adds = self
                .stores_in(cell, inst)
                .iter()
                .all(|&store| code.body[store].op().is_some_and(|op| op.row().reads.is_some()));
            is_own || has_no_loads && (is_only_read || only_adds) || !self.is_carried(cell, inst)
        })
    }

    fn lockstep_for(&self, inst: InstId) -> Lockstep {
        let Overlap { code, indices, .. } = self.overlap;
        match code.body[inst].op() {
            Some(Op::Call(callee)) if self.derivatives.uses_subgroups(callee) => Lockstep::Required,
            Some(op) if op.involves_subgroup() => Lockstep::Required,
            Some(Op::Call(callee)) if self.derivatives.reads_input(callee) => Lockstep::ForSpeed,
            Some(Op::Load)
                if self.subject.has_active_result(inst) && self.plan.sharing.of(inst) == Sharing::Shared =>
            {
                let follows_lane =
                    self.overlap.address(inst).indices().any(|index| indices.follows_lane(index));
                if follows_lane { Lockstep::No } else { Lockstep::ForSpeed }
            }
            _ => Lockstep::No,
        }
    }

    /// The variables that each trip only adds to, and uses for nothing else that has a derivative.
    fn sums(&self, shape: &While) -> FxHashSet<Local> {
        let mut search =
            SumSearch { planner: self, sources: FxHashMap::default(), spoiled: FxHashSet::default() };
        let active =
            shape.variables.iter().filter(|&&variable| self.subject.activity.is_active(variable.into()));
        search.sources.extend(active.clone().map(|&variable| (variable, variable)));
        search.trip(shape);
        active.filter(|variable| !search.spoiled.contains(variable)).copied().collect()
    }

    /// The trips in closed form, and the most that there can be.
    fn count(&self, inst: InstId, shape: &While) -> (Option<Count>, Option<u32>) {
        let (module, code, body) = (self.overlap.module, self.overlap.code, &self.overlap.code.body);
        let (mut condition, mut is_only_test, mut holds) = (shape.condition, true, true);
        while let Some((Op::And, &[first, _])) = body.def_op(condition) {
            (condition, is_only_test) = (first, false);
        }
        if let Some((Op::Not, &[inner])) = body.def_op(condition) {
            (condition, holds) = (inner, false);
        }
        let Some((op, &[x, y])) = body.def_op(condition) else { return (None, None) };
        let op = if holds { Some(op) } else { negated(op) };
        let is_variable =
            |value: Value| shape.variables.iter().position(|&variable| value == variable.into());
        let (variable, comparison, bound) = match (is_variable(x), is_variable(y)) {
            (Some(variable), _) => (variable, op, y),
            (_, Some(variable)) => (variable, op.and_then(mirrored), x),
            _ => return (None, None),
        };
        let (local, initial) = (shape.variables[variable], shape.initial[variable]);
        let scalar = body[local]
            .ty
            .as_scalar()
            .filter(|scalar| scalar.is_integer() && !code.is_defined_in(bound, inst));
        let (Some(scalar), Some(comparison)) = (scalar, comparison.filter(|&op| negated(op).is_some()))
        else {
            return (None, None);
        };
        let counted = LoopShape::new(body, inst).and_then(|it| it.update(variable)).and_then(|update| {
            let counter = Counter {
                variable,
                initial,
                update,
                comparison,
                bound,
                test: shape.test,
                leaving: shape.body,
            };
            counter.trip_count(module, MOST_COUNTED_TRIPS)
        });
        let count =
            code.induction(local).filter(|it| it.is_linear()).and_then(|Induction { op, step, .. }| {
                let step = scalar.with_sign(true).integer(module.as_bits(step)?)
                    * if op == Op::Add { 1 } else { -1 };
                let approaches = if step > 0 {
                    matches!(comparison, Op::Lt | Op::Le)
                } else {
                    matches!(comparison, Op::Gt | Op::Ge)
                };
                (step != 0 && approaches).then_some(Count {
                    initial,
                    bound,
                    comparison,
                    step: step.unsigned_abs() as u64,
                })
            });
        let from_zero = count.as_ref().filter(|count| scalar.is_unsigned() && count.comparison == Op::Lt);
        let most =
            from_zero.and_then(|count| u32::try_from(module.as_bits(bound)?.div_ceil(count.step)).ok());
        (count.filter(|_| is_only_test), counted.or(most))
    }
}

/// Follows each variable through the additions of a trip.
struct SumSearch<'a> {
    planner: &'a Planner<'a>,
    /// For a value that is a variable plus something, that variable.
    sources: FxHashMap<Local, Local>,
    spoiled: FxHashSet<Local>,
}

impl SumSearch<'_> {
    fn source(&self, value: Value) -> Option<Local> {
        self.sources.get(&value.as_local()?).copied()
    }

    fn spoil(&mut self, values: &[Value]) {
        let sources: Vec<Local> = values.iter().filter_map(|&value| self.source(value)).collect();
        self.spoiled.extend(sources);
    }

    /// `to` has the source that all of `values` have.
    fn join(&mut self, values: &[Value], to: Local) {
        match self
            .source(values[0])
            .filter(|&first| values.iter().all(|&value| self.source(value) == Some(first)))
        {
            Some(source) => _ = self.sources.insert(to, source),
            None => self.spoil(values),
        }
    }

    fn trip(&mut self, shape: &While) {
        self.region(shape.body);
        for (&variable, &next) in shape.variables.iter().zip(shape.next) {
            if self.source(variable.into()) != self.source(next)
                && self.planner.subject.activity.is_active(variable.into())
            {
                self.spoil(&[variable.into(), next]);
            }
        }
    }

    fn region(&mut self, region: RegionId) {
        let (planner, body) = (self.planner, &self.planner.overlap.code.body);
        for &id in body[region].insts.iter().filter(|&&id| planner.plan.is_reversed[id]) {
            let inst = &body[id];
            let addend = match inst.op() {
                Some(Op::Add) => usize::from(self.source(inst.args[0]).is_none()),
                Some(Op::Sub) => 0,
                Some(Op::Fma) => 2,
                Some(Op::Select) => {
                    self.join(&inst.args[1..], inst.results[0]);
                    continue;
                }
                Some(_) => {
                    self.spoil(&inst.args);
                    continue;
                }
                None => {
                    self.control(id);
                    continue;
                }
            };
            self.join(&inst.args[addend..=addend], inst.results[0]);
            self.spoil(&[&inst.args[..addend], &inst.args[addend + 1..]].concat());
        }
    }

    fn control(&mut self, id: InstId) {
        let body = &self.planner.overlap.code.body;
        let inst = &body[id];
        if let InstKind::Loop { .. } = inst.kind {
            let shape = While::of(body, id).expect("a loop");
            for (&variable, &initial) in shape.variables.iter().zip(shape.initial) {
                if self.planner.subject.activity.is_active(variable.into()) {
                    self.join(&[initial], variable);
                }
            }
            self.trip(&shape);
            for (slot, &result) in inst.results.iter().enumerate() {
                self.join(&[shape.variables[shape.variable_of_result(slot)].into()], result);
            }
            return;
        }
        inst.regions().into_iter().for_each(|arm| self.region(arm));
        for (slot, &result) in inst.results.iter().enumerate() {
            if self.planner.subject.activity.is_active(result.into()) {
                let yielded: Vec<Value> =
                    inst.regions().iter().map(|&arm| body[arm].exit.args()[slot]).collect();
                self.join(&yielded, result);
            }
        }
    }
}
