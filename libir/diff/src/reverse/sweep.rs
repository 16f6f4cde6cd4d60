//! Builds the backward function: for the function and for each trip of a loop, the forward code and then the backward.

use kiln_ir::{
    AtomicOp, Body, Builder, Builtin, Exit, Flags, InstId, InstKind, Local, Op, Ordering, RegionId,
    SideTable, Type, Value, Values,
};
use rustc_hash::FxHashMap;

use super::adjoint::Adjoint;
use super::loops::Record;
use super::plan::Plan;
use super::primal::{Held, Purpose};
use super::slice::Slice;
use super::structure::when;
use crate::accumulate::Sharing;
use crate::analysis::Cell;
use crate::buffers::Buffers;
use crate::derivatives::Subject;
use crate::rules::{self, Dependence, Site};
use crate::shadows::Shadows;
use crate::tangent;

/// `b` is for the new function, which gives the gradients of the parameters at `wrt`.
pub(super) fn build(mut b: Builder, subject: &Subject, plan: &Plan, buffers: &Buffers, wrt: &[usize]) {
    let source = &subject.code.body;
    let has_tape = |schedule: &&super::schedule::Schedule| {
        schedule.rewind.as_ref().is_some_and(|it| it.has_checkpoints())
    };
    let mut sweeper = Sweeper {
        subject,
        plan,
        buffers,
        held: SideTable::default(),
        records: FxHashMap::default(),
        snapshots: FxHashMap::default(),
        taped_loops: plan.schedules.values().filter(has_tape).count(),
        frames: Vec::new(),
        frame_of: SideTable::default(),
        sweep_frame: 0,
        swept_region: Body::ROOT,
        pending: FxHashMap::default(),
        sums: FxHashMap::default(),
        shadows: Shadows::default(),
    };
    for (position, &param) in source.params().iter().enumerate() {
        let value = b.param(position);
        sweeper.hold(&mut b, param, value);
    }
    let returned = source[Body::ROOT].exit.args().iter();
    let seeds = returned.map(|&result| (result, b.param(source.params().len()).into())).collect();
    let result =
        sweeper.sweep(&mut b, Body::ROOT, &source[Body::ROOT].insts, &plan.forward, seeds, &|this, b| {
            let ty = b.module.functions[b.func].result?;
            let gradients: Vec<Value> =
                wrt.iter().map(|&position| this.take_value(b, source.params()[position])).collect();
            Some(b.typed(Op::Construct, ty, &gradients))
        });
    b.finish(Exit::Return(result));
}

pub(super) struct Sweeper<'a> {
    pub subject: &'a Subject,
    pub plan: &'a Plan,
    buffers: &'a Buffers,
    /// The latest copy of each value.
    pub held: SideTable<Local, Option<Held>>,
    pub records: FxHashMap<InstId, Record>,
    /// The variables with the copies of a loop's or a branch's cells.
    snapshots: FxHashMap<InstId, Vec<Value>>,
    pub taped_loops: usize,
    /// For each region whose backward code is being built, the variables that go at its start.
    frames: Vec<Vec<InstId>>,
    frame_of: SideTable<RegionId, usize>,
    /// The innermost frame that has forward code too.
    pub sweep_frame: usize,
    pub swept_region: RegionId,
    /// What has been added to a value's gradient in its own region.
    pending: FxHashMap<Local, Adjoint>,
    /// The variable with what has been added in regions further in.
    sums: FxHashMap<Local, Value>,
    shadows: Shadows,
}

/// Values, each with a gradient to add to its own.
type Seeds = Vec<(Value, Adjoint)>;

impl<'a> Sweeper<'a> {
    pub fn source(&self) -> &'a Body {
        &self.subject.code.body
    }

    /// Builds the forward code of `insts`, which are those of `region`, their backward code, and then `finish`.
    pub fn sweep<T>(
        &mut self,
        b: &mut Builder,
        region: RegionId,
        insts: &[InstId],
        slice: &Slice,
        seeds: Seeds,
        finish: &dyn Fn(&mut Self, &mut Builder) -> T,
    ) -> T {
        let outer = (self.sweep_frame, self.swept_region);
        (self.sweep_frame, self.swept_region) = (self.frames.len(), region);
        let result = self.in_frame(b, region, seeds, |this, b| {
            let turn = this.turning_branch(insts, slice);
            let before = &insts[..turn.unwrap_or(insts.len())];
            this.run(b, before, slice, Purpose::Recording);
            if let Some(at) = turn {
                let (id, gradients) = (insts[at], this.take_results(b, insts[at]));
                this.branch(b, id, slice, |this, b, arm| {
                    let seeds = this.seeds_of(arm, &gradients);
                    this.sweep(b, arm, &this.source()[arm].insts, slice, seeds, &|this, b| {
                        this.yielded(b, id, arm, slice)
                    })
                });
                this.run(b, &insts[at + 1..], slice, Purpose::Advancing);
            }
            this.reverse(b, before);
            finish(this, b)
        });
        (self.sweep_frame, self.swept_region) = outer;
        result
    }

    /// The position of a branch in which the code can turn round, as in `if i < n { .. }`. Its values need no saving then.
    fn turning_branch(&self, insts: &[InstId], slice: &Slice) -> Option<usize> {
        let Subject { code, cells, .. } = self.subject;
        let at = insts.iter().rposition(|&id| self.plan.is_reversed[id])?;
        let is_branch = matches!(code.body[insts[at]].kind, InstKind::If { .. } | InstKind::Switch { .. });
        let rest = code.extent(insts[at]).end..code.extent(*insts.last()?).end;
        let touches_memory = |&id: &InstId| {
            let is_changing = cells.of(id).is_some_and(|cell| !cells.stores(cell).is_empty());
            slice.insts.contains(&id) && (is_changing || matches!(code.body[id].op(), Some(Op::Barrier(_))))
        };
        (is_branch
            && !self.plan.memory.snapshots.contains_key(&insts[at])
            && !code.order[rest].iter().any(touches_memory))
        .then_some(at)
    }

    fn in_frame<T>(
        &mut self,
        b: &mut Builder,
        region: RegionId,
        seeds: Seeds,
        fill: impl FnOnce(&mut Self, &mut Builder) -> T,
    ) -> T {
        self.frame_of[region] = self.frames.len();
        self.frames.push(Vec::new());
        let open = b.begin_region(&[]);
        seeds.into_iter().for_each(|(value, gradient)| self.accumulate(b, value, gradient));
        let result = fill(self, b);
        let code = b.end_region(open, Exit::DONE);
        let (declarations, code) =
            (self.frames.pop().expect("this frame"), std::mem::take(&mut b.body[code].insts));
        declarations.into_iter().chain(code).for_each(|inst| b.append(inst));
        result
    }

    /// A variable at the start of a frame. `initial` is a constant.
    pub fn declare(
        &mut self,
        b: &mut Builder,
        frame: usize,
        ty: Type,
        initial: Option<Value>,
        flags: Flags,
    ) -> Value {
        let aside = b.begin_region(&[]);
        b.flags = flags;
        let variable = b.var(ty, initial);
        b.flags = Flags::NONE;
        let aside = b.end_region(aside, Exit::DONE);
        self.frames[frame].append(&mut b.body[aside].insts);
        variable
    }

    pub fn take_snapshots(&mut self, b: &mut Builder, id: InstId) {
        let Some(cells) = self.plan.memory.snapshots.get(&id) else { return };
        let mut pairs = Vec::new();
        for &cell in cells {
            let ty = self.plan.memory.type_of(b.module, self.source(), cell);
            pairs.push((self.whole_cell(b, cell), self.declare(b, self.sweep_frame, ty, None, Flags::NONE)));
        }
        self.plan.memory.capture(b, &pairs);
        self.snapshots.insert(id, pairs.into_iter().map(|(_, copy)| copy).collect());
    }

    fn reverse(&mut self, b: &mut Builder, insts: &[InstId]) {
        for &id in insts.iter().rev().filter(|&&id| self.plan.is_reversed[id]) {
            let inst = &self.source()[id];
            b.span = inst.span;
            if let Some(copies) = self.snapshots.remove(&id) {
                let cells = self.plan.memory.snapshots[&id].iter().map(|&cell| self.whole_cell(b, cell));
                let pairs: Vec<(Value, Value)> = cells.zip(copies).collect();
                self.plan.memory.restore(b, &pairs);
            }
            match inst.kind {
                InstKind::Op(op) => self.reverse_op(b, id, op),
                InstKind::Loop { .. } => self.reverse_loop(b, id),
                InstKind::If { .. } | InstKind::Switch { .. } => {
                    let gradients = self.take_results(b, id);
                    self.branch(b, id, &Slice::default(), |this, b, arm| {
                        let seeds = this.seeds_of(arm, &gradients);
                        this.in_frame(b, arm, seeds, |this, b| this.reverse(b, &this.source()[arm].insts));
                        Values::new()
                    });
                }
            }
        }
    }

    fn reverse_op(&mut self, b: &mut Builder, id: InstId, op: Op) {
        let inst = &self.source()[id];
        match op {
            // A fence counts only before the barrier that waits, which now comes first.
            Op::Barrier(mut barrier) => {
                let [fences_workgroup_memory, fences_buffers] = self.subject.cells.fences;
                barrier.workgroup_memory |= fences_workgroup_memory;
                barrier.storage |= fences_buffers;
                return b.effect(Op::Barrier(barrier), &[]);
            }
            Op::Var => {
                let shadow = self.shadow(b, inst.results[0].into());
                let gradient = b.load(shadow);
                return self.accumulate(b, inst.args[0], gradient.into());
            }
            _ if op.row().writes.is_some() => return self.reverse_store(b, id, op),
            _ => {}
        }
        let mut gradient = self.take(b, inst.results[0]);
        if gradient.is_zero() {
            return;
        }
        match op {
            Op::Load | Op::Atomic(..) => self.reverse_load(b, id, gradient),
            Op::Construct => {
                for position in self.subject.active_among(&inst.args) {
                    let part = gradient.part(b, position as u32);
                    self.accumulate(b, inst.args[position], part);
                }
            }
            Op::Extract(index) => self.accumulate(b, inst.args[0], Adjoint::of_part(index, gradient)),
            Op::Insert(index) => {
                let part = gradient.part(b, index);
                self.accumulate(b, inst.args[1], part);
                gradient.clear_part(b, index);
                self.accumulate(b, inst.args[0], gradient);
            }
            Op::Swizzle(picked) => {
                for (position, &lane) in (0..).zip(picked.lanes()) {
                    let part = gradient.part(b, position);
                    self.accumulate(b, inst.args[0], Adjoint::of_part(lane.into(), part));
                }
            }
            Op::ExtractDynamic => {
                let whole = self.sum_of(b, inst.args[0].as_local().expect("an active value"));
                let index = self.primal(b, inst.args[1]);
                let place = b.index(whole, index);
                gradient.add_to(b, place, Sharing::Private);
            }
            Op::Call(_) | Op::CustomDerivative(_) => self.reverse_call(b, id, &gradient),
            _ => self.reverse_arithmetic(b, id, &gradient),
        }
    }

    fn reverse_arithmetic(&mut self, b: &mut Builder, id: InstId, gradient: &Adjoint) {
        let (source, inst) = (self.source(), &self.source()[id]);
        let ty = tangent::type_of(&mut b.module.types, source[inst.results[0]].ty);
        let gradient = gradient.value(b, ty);
        self.name_gradient(b, gradient, inst.results[0]);
        for operand in self.subject.active_among(&inst.args) {
            if rules::dependence(b.module, source, inst, operand) != Dependence::Smooth {
                continue;
            }
            let mut fetch = |b: &mut Builder, value| self.primal(b, value);
            let mut site = Site {
                body: source,
                inst,
                has_uniform_lane: self.plan.has_uniform_lane[id],
                fetch: &mut fetch,
            };
            for term in site.terms(b, operand) {
                let part = term.pull_back(b, gradient, !self.plan.is_sure_to_be_used[inst.results[0]]);
                self.accumulate(b, inst.args[operand], part.into());
            }
        }
    }

    fn reverse_call(&mut self, b: &mut Builder, id: InstId, gradient: &Adjoint) {
        let (inst, callee) = (&self.source()[id], &self.plan.callees[&id]);
        let mut args =
            self.primals(b, &inst.args[usize::from(matches!(inst.op(), Some(Op::CustomDerivative(_))))..]);
        let params = b.module.functions[callee.func].params.clone();
        let (&result, params) = params.split_last().expect("the gradient of the result");
        // A custom derivative's tangents, on which its transpose does not depend.
        let tangents: Values = params[args.len()..].iter().map(|&ty| b.zero(ty)).collect();
        args.extend(tangents.into_iter().chain([gradient.value(b, result)]));
        let Some(gradients) = b.call(callee.func, &args) else { return };
        for (member, operand) in (0..).zip(&callee.operands) {
            if let Some(operand) = *operand {
                let gradient = b.extract(gradients, member);
                self.accumulate(b, inst.args[operand], gradient.into());
            }
        }
    }

    fn reverse_load(&mut self, b: &mut Builder, id: InstId, gradient: Adjoint) {
        let (place, sharing) = (self.shadow(b, self.source()[id].args[0]), &self.plan.sharing);
        if !sharing.is_added_once[id] {
            return gradient.add_to(b, place, sharing.of(id));
        }
        let [ids, counts] = [Builtin::WorkgroupId, Builtin::WorkgroupCount].map(|builtin| b.builtin(builtin));
        let (mut any_id, mut copies) = (b.u32(0), b.u32(1));
        for axis in (0..3).filter(|&axis| sharing.blind_axes[axis as usize]) {
            let (id, count) = (b.extract(ids, axis), b.extract(counts, axis));
            (any_id, copies) = (b.op(Op::Or, &[any_id, id]), b.op(Op::Mul, &[copies, count]));
        }
        let is_first = b.with_number(Op::Eq, any_id, 0.0);
        when(b, Some(is_first), |b| gradient.times(b, copies).add_to(b, place, Sharing::Private));
    }

    fn reverse_store(&mut self, b: &mut Builder, id: InstId, op: Op) {
        let (inst, cell) = (&self.source()[id], self.subject.cells.of(id).expect("a store has a cell"));
        let place = self.shadow(b, inst.args[0]);
        let ty = b.module.types.plain(b.pointee(place));
        let zero = if cell.is_hosts(b.module) { b.zero(ty) } else { tangent::zero(b, ty) };
        let gradient = match op {
            // Of several invocations that store to one place, one gets its gradient.
            Op::Atomic(AtomicOp::Store, _) => {
                b.op(Op::Atomic(AtomicOp::Exchange, Ordering::Relaxed), &[place, zero])
            }
            _ => {
                let gradient = b.load(place);
                if op == Op::Store && (!cell.is_hosts(b.module) || self.plan.sharing.is_consumed(cell)) {
                    b.store(place, zero);
                }
                gradient
            }
        };
        let gradient = tangent::widen(b, gradient);
        self.accumulate(b, inst.args[1], gradient.into());
    }

    fn shadow(&mut self, b: &mut Builder, pointer: Value) -> Value {
        let source = self.source();
        if let Cell::Variable(local) = Cell::of(b.module, source, pointer)
            && !self.shadows.variables.contains_key(&local)
        {
            let variable =
                self.declare_gradient(b, local, source[local].ty.as_pointer().expect("a variable").1);
            self.shadows.variables.insert(local, variable);
        }
        let mut shadows = std::mem::take(&mut self.shadows);
        let place = shadows.pointer(b, self.buffers, source, pointer, &mut |b, index| self.primal(b, index));
        self.shadows = shadows;
        place
    }

    /// Adds to the gradient of `value`.
    pub fn accumulate(&mut self, b: &mut Builder, value: Value, gradient: Adjoint) {
        let Some(local) =
            value.as_local().filter(|_| self.subject.activity.is_active(value) && !gradient.is_zero())
        else {
            return;
        };
        if self.frame_of[self.subject.code.home(local)] + 1 == self.frames.len() {
            self.pending.entry(local).or_default().add(b, gradient);
        } else {
            let sum = self.sum_of(b, local);
            gradient.add_to(b, sum, Sharing::Private);
        }
    }

    /// The gradient of `local`, to which nothing more is added.
    pub fn take(&mut self, b: &mut Builder, local: Local) -> Adjoint {
        let mut gradient = self.pending.remove(&local).unwrap_or_default();
        if let Some(sum) = self.sums.remove(&local) {
            let sum = b.load(sum);
            gradient.add(b, sum.into());
        }
        gradient
    }

    fn take_value(&mut self, b: &mut Builder, local: Local) -> Value {
        let ty = tangent::type_of(&mut b.module.types, self.source()[local].ty);
        self.take(b, local).value(b, ty)
    }

    fn take_results(&mut self, b: &mut Builder, inst: InstId) -> Vec<Adjoint> {
        self.source()[inst].results.iter().map(|&result| self.take(b, result)).collect()
    }

    fn seeds_of(&self, arm: RegionId, gradients: &[Adjoint]) -> Seeds {
        self.source()[arm].exit.args().iter().copied().zip(gradients.iter().cloned()).collect()
    }

    fn sum_of(&mut self, b: &mut Builder, local: Local) -> Value {
        if !self.sums.contains_key(&local) {
            let sum = self.declare_gradient(b, local, self.source()[local].ty);
            self.sums.insert(local, sum);
        }
        self.sums[&local]
    }

    /// A variable for the gradient of `ty`, which starts at zero with the backward code of the region of `local`.
    fn declare_gradient(&mut self, b: &mut Builder, local: Local, ty: Type) -> Value {
        let ty = tangent::type_of(&mut b.module.types, ty);
        let zero = b.module.types.is_data(ty).then(|| tangent::zero(b, b.module.types.plain(ty)));
        let variable = self.declare(b, self.frame_of[self.subject.code.home(local)], ty, zero, Flags::NONE);
        self.name_gradient(b, variable, local)
    }

    pub fn name_gradient(&self, b: &mut Builder, gradient: Value, of: Local) -> Value {
        self.source()[of].name.as_ref().map_or(gradient, |name| b.name(gradient, format!("d_{name}")))
    }
}
