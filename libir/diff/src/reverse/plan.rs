//! Decides what the backward code consists of, before any of it is built.

use kiln_ir::{
    Body, Diagnostic, FuncId, InstId, InstKind, Local, Module, Op, RegionId, Scope, SideTable, Value,
};
use kiln_passes::analysis::Uniformity;
use rustc_hash::FxHashMap;

use super::memory_states::MemoryStates;
use super::schedule::Schedule;
use super::sharing::SharingPlan;
use super::sinking::Originals;
use super::slice::{Slice, Slicer};
use super::structure::While;
use super::sure_uses::sure_uses;
use crate::analysis::{Cell, Indices, Overlap};
use crate::derivatives::{Derivatives, Subject, Variant};
use crate::rules::{self, Dependence, Site};
use crate::tangent;

#[derive(Default)]
pub(super) struct Plan {
    /// Whether an instruction has a part in the backward code.
    pub is_reversed: SideTable<InstId, bool>,
    /// Whether an output is sure to depend on a value, each time that it is computed.
    pub is_sure_to_be_used: SideTable<Local, bool>,
    /// Whether a shuffle names its lane alike in the whole subgroup.
    pub has_uniform_lane: SideTable<InstId, bool>,
    pub callees: FxHashMap<InstId, Callee>,
    pub sharing: SharingPlan,
    pub schedules: FxHashMap<InstId, Schedule>,
    /// What is run before the backward code starts.
    pub forward: Slice,
    pub memory: MemoryStates,
    pub originals: Originals,
    /// The values that the derivative of each op needs.
    demands: FxHashMap<InstId, Vec<Value>>,
}

/// The backward function of a call, or of a custom derivative.
pub(super) struct Callee {
    pub func: FuncId,
    /// The operand that each member of its result is the gradient of.
    pub operands: Vec<Option<usize>>,
}

pub(super) enum Outcome {
    Planned(Box<Plan>),
    /// Each of these branches and loops must first get a copy of some workgroup memory.
    NeedsViews(Vec<(InstId, Cell)>),
}

pub(super) struct Planner<'a> {
    pub overlap: Overlap<'a>,
    pub subject: &'a Subject,
    pub derivatives: &'a Derivatives<'a>,
    pub uniformity: &'a Uniformity,
    pub plan: Plan,
}

impl Plan {
    #[expect(clippy::new_ret_no_self, reason = "planning may end in a request")]
    pub fn new(
        module: &mut Module,
        derivatives: &mut Derivatives,
        subject: &Subject,
        variant: &Variant,
        originals: &Originals,
    ) -> Result<Outcome, Diagnostic> {
        let code = &subject.code;
        let uniformity = Uniformity::new(module, &code.body);
        let indices = Indices::new(module, subject.func, code);
        let overlap = Overlap { module, code, cells: &subject.cells, indices: &indices };
        let mut plan = Plan {
            sharing: SharingPlan::new(overlap, subject, derivatives),
            originals: originals.clone(),
            ..Plan::default()
        };
        plan.find_reversed(module, subject);
        plan.is_sure_to_be_used = sure_uses(module, subject, &plan.is_reversed, !variant.may_be_unused);
        for &id in code.order.iter().filter(|&&id| code.body[id].op().is_some()) {
            if plan.is_reversed[id] {
                plan.has_uniform_lane[id] =
                    code.body[id].args.last().is_some_and(|&it| uniformity.is_uniform(it, Scope::Subgroup));
                plan.derive_callee(module, derivatives, subject, id)?;
                plan.demands.insert(id, demands(module, subject, id));
            }
        }

        let overlap = Overlap { module, code, cells: &subject.cells, indices: &indices };
        let mut planner = Planner { overlap, subject, derivatives, uniformity: &uniformity, plan };
        for &id in code.order.iter().rev().filter(|&&id| matches!(code.body[id].kind, InstKind::Loop { .. }))
        {
            if planner.plan.is_reversed[id] {
                let schedule = planner.schedule(id)?;
                planner.plan.schedules.insert(id, schedule);
            }
        }
        let mut slicer = planner.slicer(None, false);
        planner.demand_for(&mut slicer, Body::ROOT);
        planner.plan.forward = slicer.finish()?;
        let views = planner.plan_memory_states()?;
        if !views.is_empty() {
            return Ok(Outcome::NeedsViews(views));
        }
        let plan = planner.plan;
        plan.sharing.changed.iter().for_each(|&cell| derivatives.buffers.make_writable(module, cell));
        plan.memory.clear_what_is_copied(module);
        Ok(Outcome::Planned(Box::new(plan)))
    }

    fn find_reversed(&mut self, module: &Module, subject: &Subject) {
        let Subject { code, cells, activity, .. } = subject;
        let is_shared = |cell: Cell| {
            activity.is_active_cell(cell) && cell.space(module).is_shared() && !cells.stores(cell).is_empty()
        };
        let orders_shadows = cells
            .accesses
            .keys()
            .any(|&cell| is_shared(cell) && (!cell.is_hosts(module) || self.sharing.changed.contains(&cell)));
        for &id in code.order.iter().rev() {
            let inst = &code.body[id];
            let stores_active = || inst.args.last().is_some_and(|&value| activity.is_active(value));
            self.is_reversed[id] |= match (inst.op(), cells.of(id)) {
                (Some(Op::Barrier(_)), _) => orders_shadows,
                (Some(Op::Var), _) => {
                    stores_active() && activity.is_active_cell(Cell::Variable(inst.results[0]))
                }
                (Some(op), Some(cell)) if subject.writes_active_floats(module, id) => {
                    let clears = op.row().reads.is_none()
                        && (!cell.is_hosts(module) || self.sharing.is_consumed(cell));
                    clears || stores_active()
                }
                _ => subject.has_active_result(id),
            };
            if let Some(parent) = code.parent(id).filter(|_| self.is_reversed[id]) {
                self.is_reversed[parent] = true;
            }
        }
    }

    fn derive_callee(
        &mut self,
        module: &mut Module,
        derivatives: &mut Derivatives,
        subject: &Subject,
        id: InstId,
    ) -> Result<(), Diagnostic> {
        let inst = &subject.code.body[id];
        // For each parameter of the function, the operand that its gradient goes to.
        let (func, operands): (FuncId, Vec<Option<usize>>) = match inst.op() {
            Some(Op::Call(func)) => (func, (0..inst.args.len()).map(Some).collect()),
            // The derivative is linear in its tangents, so its gradient with respect to them is its transpose.
            Some(Op::CustomDerivative(func)) => {
                let floats = (1..inst.args.len()).filter(|&at| {
                    tangent::has_floats(module, module.type_of(&subject.code.body, inst.args[at]))
                });
                (func, vec![None; inst.args.len() - 1].into_iter().chain(floats.map(Some)).collect())
            }
            _ => return Ok(()),
        };
        let wrt = (0..operands.len())
            .filter(|&at| operands[at].is_some_and(|it| subject.activity.is_active(inst.args[it])));
        let variant =
            Variant { func, wrt: wrt.collect(), may_be_unused: !self.is_sure_to_be_used[inst.results[0]] };
        let (func, wrt) = derivatives.of_callee(module, subject, id, variant)?;
        self.callees.insert(id, Callee { func, operands: wrt.into_iter().map(|at| operands[at]).collect() });
        Ok(())
    }
}

/// The values that the backward code of an op names.
fn demands(module: &mut Module, subject: &Subject, id: InstId) -> Vec<Value> {
    let (body, inst) = (&subject.code.body, &subject.code.body[id]);
    match inst.op().expect("an op") {
        Op::Barrier(_) | Op::Var => Vec::new(),
        Op::Load | Op::Store | Op::Atomic(..) => {
            kiln_passes::analysis::AccessPath::new(module, body, inst.args[0])
                .indices()
                .map(|(_, index)| index)
                .collect()
        }
        Op::Call(_) => inst.args.to_vec(),
        Op::CustomDerivative(_) | Op::ExtractDynamic => inst.args[1..].to_vec(),
        op if rules::is_structural(op) => Vec::new(),
        // The rule is asked, in a body that is then thrown away.
        _ => {
            let mut demanded = Vec::new();
            let mut fetch = |b: &mut kiln_ir::Builder, value: Value| {
                demanded.push(value);
                value.as_local().map_or(value, |local| b.new_local(body[local].ty, None).into())
            };
            let mut site = Site { body, inst, has_uniform_lane: false, fetch: &mut fetch };
            let mut b = kiln_ir::Builder::new(module, subject.func);
            for operand in subject.active_among(&inst.args) {
                if rules::dependence(b.module, body, inst, operand) == Dependence::Smooth {
                    site.terms(&mut b, operand);
                }
            }
            demanded
        }
    }
}

impl Planner<'_> {
    /// For a loop, or the whole function.
    pub fn slicer(&self, scope: Option<InstId>, knows_trip: bool) -> Slicer<'_> {
        Slicer::new(self.overlap, &self.subject.activity, &self.plan.originals, scope, knows_trip)
    }

    /// Asks for all that the backward code of `region` needs of the forward code.
    pub fn demand_for(&self, slicer: &mut Slicer, region: RegionId) {
        let body = &self.overlap.code.body;
        for &id in body[region].insts.iter().filter(|&&id| self.plan.is_reversed[id]) {
            match body[id].kind {
                InstKind::Op(_) => self.plan.demands[&id].iter().for_each(|&value| slicer.demand(value, id)),
                InstKind::Loop { .. } => self.demand_for_loop(slicer, id),
                InstKind::If { .. } | InstKind::Switch { .. } => {
                    slicer.demand(body[id].args[0], id);
                    body[id].regions().into_iter().for_each(|arm| self.demand_for(slicer, arm));
                }
            }
        }
    }

    fn demand_for_loop(&self, slicer: &mut Slicer, id: InstId) {
        let code = self.overlap.code;
        let (Schedule { trip, rewind, .. }, shape) =
            (&self.plan.schedules[&id], While::of(&code.body, id).expect("a loop"));
        for &(local, cause) in &trip.outer_values {
            slicer.demand(local.into(), cause);
        }
        for (&cell, &cause) in &trip.outer_cells {
            slicer.read(cell, id, code.position(id), cause);
        }
        for (&buffer, &cause) in &trip.outer_buffers {
            slicer.replay(buffer, cause);
        }
        let Some(rewind) = rewind else { return };
        match &rewind.count {
            Some(count) => {
                [count.initial, count.bound].into_iter().for_each(|value| slicer.demand(value, id))
            }
            None => slicer.keep(id, id),
        }
        for &at in &rewind.variables {
            slicer.need(shape.variables[at].into(), id);
        }
        for &cell in &rewind.cells {
            slicer.keep(id, id);
            slicer.read(cell, id, code.extent(id).end, id);
        }
    }
}
