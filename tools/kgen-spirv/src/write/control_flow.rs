//! Regions as blocks, and their results as phis.

use kiln_ir::{Body, Case, Exit, Inst, InstKind, Local, RegionId, Scalar, Type, Unroll, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{LoopControl, Op, SelectionControl};
use smallvec::SmallVec;

use super::Writer;
use super::assembly::{Id, operands};
use super::function::Ids;

const MAX_SWITCH_VALUES: usize = 16383;

/// A block whose predecessors are being collected.
pub struct Target {
    label: Id,
    /// Whether the block has been written, so that an edge to it is a loop's back edge.
    is_begun: bool,
    types: SmallVec<[Type; 4]>,
    /// For each value, the variable that carries it in place of a phi.
    slots: SmallVec<[Option<Id>; 4]>,
    /// Each predecessor, and the values that it brings.
    edges: Vec<(Id, Ids)>,
}

/// Where each kind of exit goes, as positions in the stack of targets.
#[derive(Clone, Copy, Default)]
struct Exits {
    on_yield: usize,
    on_break: usize,
    on_continue: usize,
    /// Every path through a continue construct must lead to its back edge, even one that never runs.
    is_continuing: bool,
}

impl Writer<'_> {
    pub(super) fn write_body(&mut self) {
        self.write_region(Body::ROOT, Exits::default());
    }

    fn write_region(&mut self, region: RegionId, exits: Exits) {
        let body = self.body;
        self.spill(&body[region].params);
        let reaches_exit = body[region].insts.iter().all(|&id| self.write_inst(&body[id], exits));
        match if reaches_exit { &body[region].exit } else { &Exit::Unreachable } {
            Exit::Yield(values) => self.jump(exits.on_yield, values),
            Exit::Break(values) => self.jump(exits.on_break, values),
            Exit::Continue(values) => self.jump(exits.on_continue, values),
            Exit::Return(result) => self.write_return(*result),
            Exit::Discard if self.env.minor_version() < 6 => self.effect(Op::Kill, Vec::new()),
            Exit::Discard => self.effect(Op::TerminateInvocation, Vec::new()),
            Exit::Unreachable if exits.is_continuing => self.jump_with_nothing(exits.on_yield),
            Exit::Unreachable => self.effect(Op::Unreachable, Vec::new()),
        }
    }

    /// Whether control can go on after it.
    fn write_inst(&mut self, inst: &Inst, exits: Exits) -> bool {
        self.mark_line(inst.span);
        if let InstKind::Op(op) = inst.kind {
            self.write_op(op, inst);
            self.spill(&inst.results);
            return true;
        }
        let merge = self.push_target(&inst.results);
        let exits = Exits { on_yield: merge, ..exits };
        match &inst.kind {
            InstKind::Op(_) => {}
            InstKind::If { then, otherwise } => self.write_if(inst.args[0], [*then, *otherwise], exits),
            InstKind::Switch { cases, default } => self.write_switch(inst.args[0], cases, *default, exits),
            InstKind::Loop { body, continuing, unroll } => {
                self.write_loop(&inst.args, *body, *continuing, *unroll, exits)
            }
        }
        let is_reached = self.join(&inst.results);
        if is_reached {
            self.spill(&inst.results);
        }
        is_reached
    }

    fn write_if(&mut self, condition: Value, arms: [RegionId; 2], exits: Exits) {
        let body = self.body;
        // An arm that only yields needs no block, but a phi tells edges apart by the block that they leave.
        let empty = arms
            .iter()
            .position(|&arm| body[arm].insts.is_empty() && matches!(body[arm].exit, Exit::Yield(_)));
        let labels = [0, 1].map(|index| {
            if Some(index) != empty {
                return self.out.new_id();
            }
            let values = self.values(body[arms[index]].exit.args());
            self.add_edge(exits.on_yield, values)
        });
        let condition = self.value(condition);
        self.declare_selection(exits.on_yield);
        self.effect(Op::BranchConditional, operands![condition, labels[0], labels[1]]);
        for index in (0..2).filter(|&index| Some(index) != empty) {
            self.begin_block(labels[index]);
            self.write_region(arms[index], exits);
        }
    }

    fn write_switch(&mut self, selector: Value, cases: &[Case], default: RegionId, exits: Exits) {
        let regions = cases.iter().map(|case| case.region).chain([default]);
        let arms: Vec<(Id, RegionId)> = regions.map(|region| (self.out.new_id(), region)).collect();
        let mut operands = operands![self.value(selector), arms[cases.len()].0];
        for (case, &(label, _)) in cases.iter().zip(&arms) {
            operands.extend(case.values.iter().flat_map(|&value| [Operand::from(value), label.into()]));
        }
        self.out.limit(operands.len() / 2 - 1, MAX_SWITCH_VALUES, "values in a switch");
        self.declare_selection(exits.on_yield);
        self.effect(Op::Switch, operands);
        for (label, region) in arms {
            self.begin_block(label);
            self.write_region(region, exits);
        }
    }

    /// OpenCL needs no structure.
    fn declare_selection(&mut self, merge: usize) {
        if !self.env.is_opencl() {
            self.effect(
                Op::SelectionMerge,
                operands![self.current.targets[merge].label, SelectionControl::NONE],
            );
        }
    }

    fn write_loop(
        &mut self,
        initial: &[Value],
        body: RegionId,
        continuing: RegionId,
        unroll: Unroll,
        outer: Exits,
    ) {
        let (variables, next_variables) = (&self.body[body].params, &self.body[continuing].params);
        let (merge, header, latch) =
            (outer.on_yield, self.push_target(variables), self.push_target(next_variables));
        self.jump(header, initial);

        self.begin_block(self.current.targets[header].label);
        self.current.targets[header].is_begun = true;
        let (gap, mut phis) = (self.leave_gap(), Vec::new());
        let slots = self.current.targets[header].slots.clone();
        for (&variable, _) in variables.iter().zip(&slots).filter(|(_, slot)| slot.is_none()) {
            let (ty, phi) = (self.ty(self.body[variable].ty), self.out.new_id());
            phis.push((ty, phi));
            self.define(variable, phi);
        }
        self.load_slots(variables, &slots);
        if !self.env.is_opencl() {
            let control = match unroll {
                Unroll::Auto => LoopControl::NONE,
                Unroll::Hint => LoopControl::UNROLL,
                Unroll::Never => LoopControl::DONT_UNROLL,
            };
            let [merge, latch] = [merge, latch].map(|target| self.current.targets[target].label);
            self.effect(Op::LoopMerge, operands![merge, latch, control]);
        }
        let first = self.out.new_id();
        self.effect(Op::Branch, operands![first]);
        self.begin_block(first);
        self.write_region(body, Exits { on_break: merge, on_continue: latch, ..outer });

        if self.join(next_variables) {
            self.write_region(continuing, Exits { on_yield: header, is_continuing: true, ..outer });
        } else {
            self.jump_with_nothing(header);
        }
        let header = self.current.targets.pop().expect("the loop's header");
        for ((ty, phi), index) in phis.into_iter().zip(header.phis()) {
            self.current.pieces[gap].push(Op::Phi, Some(ty), Some(phi), &header.phi_operands(index));
        }
    }

    fn push_target(&mut self, locals: &[Local]) -> usize {
        let types: SmallVec<_> = locals.iter().map(|&local| self.body[local].ty).collect();
        let slots = types.iter().map(|&ty| self.goes_in_memory(ty).then(|| self.copy_variable(ty))).collect();
        let label = self.out.new_id();
        self.current.targets.push(Target { label, is_begun: false, types, slots, edges: Vec::new() });
        self.current.targets.len() - 1
    }

    /// Records that the current block branches to `target`, and gives its label.
    fn add_edge(&mut self, target: usize, values: Ids) -> Id {
        for (slot, &value) in self.current.targets[target].slots.clone().into_iter().zip(&values) {
            if let Some(slot) = slot {
                self.effect(Op::Store, operands![slot, value]);
            }
        }
        let target = &mut self.current.targets[target];
        target.edges.push((self.current.block, values));
        target.label
    }

    fn jump(&mut self, target: usize, values: &[Value]) {
        let mut values = self.values(values);
        self.copy_invariant_bools(target, &mut values);
        let label = self.add_edge(target, values);
        self.effect(Op::Branch, operands![label]);
    }

    /// NVIDIA's driver (580) crashes on a loop's phi of bools that were both computed before the loop.
    fn copy_invariant_bools(&mut self, target: usize, values: &mut Ids) {
        let Target { label, is_begun: true, .. } = self.current.targets[target] else { return };
        // Ids are given out in order.
        for (index, value) in values.iter_mut().enumerate().filter(|(_, value)| **value < label) {
            let ty = self.current.targets[target].types[index];
            if ty.scalar() == Some(Scalar::Bool) {
                *value = self.op(Op::CopyObject, ty, &[*value]);
            }
        }
    }

    /// A branch that never runs.
    fn jump_with_nothing(&mut self, target: usize) {
        let types = self.current.targets[target].types.clone();
        let undefined = |ty| {
            let ty = self.ty(ty);
            self.out.intern(Op::Undef, Some(ty), Vec::new())
        };
        let values = types.into_iter().map(undefined).collect();
        let label = self.add_edge(target, values);
        self.effect(Op::Branch, operands![label]);
    }

    /// Begins the innermost target's block, defines `locals` from its edges, and says whether it has any.
    fn join(&mut self, locals: &[Local]) -> bool {
        let target = self.current.targets.pop().expect("a target");
        self.begin_block(target.label);
        let Some((_, first)) = target.edges.first() else { return false };
        for (index, local) in target.phis().map(|index| (index, locals[index])) {
            if target.edges.iter().all(|(_, values)| values[index] == first[index]) {
                self.current.values[local] = first[index];
            } else {
                let phi = self.op_with(Op::Phi, target.types[index], target.phi_operands(index));
                self.define(local, phi);
            }
        }
        self.load_slots(locals, &target.slots);
        true
    }

    fn load_slots(&mut self, locals: &[Local], slots: &[Option<Id>]) {
        for (&local, slot) in locals.iter().zip(slots) {
            if let Some(slot) = *slot {
                let value = self.op(Op::Load, self.body[local].ty, &[slot]);
                self.define(local, value);
            }
        }
    }

    /// Copies those of `locals` that are indexed at run time to their variables.
    fn spill(&mut self, locals: &[Local]) {
        for &local in locals {
            if let Some(variable) = self.current.spilled[local] {
                self.effect(Op::Store, operands![variable, self.current.values[local]]);
            }
        }
    }
}

impl Target {
    /// The positions of the values that have no slot.
    fn phis(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&index| self.slots[index].is_none())
    }

    fn phi_operands(&self, index: usize) -> Vec<Operand> {
        self.edges.iter().flat_map(|(block, values)| [values[index].into(), (*block).into()]).collect()
    }
}
