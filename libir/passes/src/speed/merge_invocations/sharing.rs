//! What the copies of a thread have in common: along which axes each value, and each workgroup variable, varies.
//!
//! A value is computed once for each *class* of copies, which are those that agree along its axes. So in a tiled
//! matrix product the tile that only the workgroup's y decides is loaded, and stored, once for a whole row of the box.

use std::collections::BTreeMap;

use kiln_ir::{
    Body, Builtin, Exit, GlobalId, Inst, InstId, InstKind, Module, Op, RegionId, SideTable, Space, Span,
    Value,
};

use super::layout::{Arrangement, LOCAL, Layout, WORKGROUP};
use crate::analysis::{Dependence, Rule, Sources};

/// Under masks, every copy does the work of both arms. That pays only for so little, or where there is a wait to share.
const MOST_MASKED_INSTS: usize = 16;

pub(super) struct Sharing {
    dependence: Dependence,
    rules: Rules,
}

struct Rules {
    /// Every source: what differs between any two copies has this.
    all: Sources,
    /// The sources that lead to another workgroup.
    workgroups: Sources,
    /// Whether the sources are the builtins' coordinates. Otherwise they are the root's parameters.
    is_by_coordinates: bool,
    /// The `If` around code that runs only for workgroups that exist. What the others would see does not matter.
    existence: Option<InstId>,
    variables: BTreeMap<GlobalId, Sources>,
    /// The control flow that each copy runs by itself, one after another.
    is_separate: SideTable<InstId, bool>,
    contents: SideTable<InstId, Contents>,
}

/// What a region, or the regions of an instruction, hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    pub insts: usize,
    pub has_loop: bool,
    pub is_convergent: bool,
    pub loads: bool,
    /// Control may leave otherwise than by its end.
    pub escapes: bool,
}

impl Sharing {
    /// For a kernel as the source has it. The sources are the bits of `Coordinates`, and no control flow is separate.
    pub fn of_coordinates(module: &Module, body: &Body) -> Sharing {
        Sharing::solve(module, body, Rules::new(body, LOCAL | WORKGROUP, WORKGROUP, true, None))
    }

    /// For a kernel that `place_copies` has rewritten. The sources are the axes of the box.
    pub fn of_box(module: &Module, body: &Body, layout: &Layout, existence: Option<InstId>) -> Sharing {
        let workgroups =
            if matches!(layout.arrangement, Arrangement::Axes { .. }) { layout.axes() } else { 0 };
        Sharing::solve(module, body, Rules::new(body, layout.axes(), workgroups, false, existence))
    }

    fn solve(module: &Module, body: &Body, mut rules: Rules) -> Sharing {
        loop {
            let dependence = Dependence::new(
                body,
                |axis| 1 << axis & rules.all,
                |id, inst| rules.rule(module, body, id, inst),
            );
            if !rules.learn(module, body, &dependence, Body::ROOT, 0) {
                return Sharing { dependence, rules };
            }
        }
    }

    pub fn of(&self, value: Value) -> Sources {
        self.rules.of_global(value) | self.dependence.of(value)
    }

    /// Along which axes an op has to be done anew.
    pub fn of_op(&self, module: &Module, body: &Body, id: InstId) -> Sources {
        let inst = &body[id];
        match inst.result() {
            Some(result) => self.of(result.into()),
            None => inst
                .args
                .iter()
                .fold(self.rules.rule(module, body, id, inst).own, |all, &arg| all | self.of(arg)),
        }
    }

    pub fn of_exits(&self, repeat: InstId) -> Sources {
        self.dependence.of_exits(repeat)
    }

    pub fn is_separate(&self, id: InstId) -> bool {
        self.rules.is_separate[id]
    }

    /// Whether this `If` or `Switch` would be separate if its copies could disagree.
    pub fn cannot_be_masked(&self, body: &Body, id: InstId) -> bool {
        self.rules.cannot_be_masked(body, id)
    }

    /// The workgroup variables that the kernel uses.
    pub fn variables(&self) -> impl Iterator<Item = (GlobalId, Sources)> {
        self.rules.variables.iter().map(|(&id, &axes)| (id, axes))
    }

    /// A barrier in separate control flow, or a load that implies one.
    pub fn separate_barrier(&self, body: &Body) -> Option<Span> {
        let mut found = None;
        body.walk(Body::ROOT, &mut |id, inst| {
            let has_barrier = |region| body.has_op(region, |op| matches!(op, Op::Barrier(_)));
            if inst.op() == Some(Op::WorkgroupUniformLoad)
                || self.is_separate(id) && inst.regions().into_iter().any(has_barrier)
            {
                found = found.or(Some(inst.span));
            }
        });
        found
    }
}

impl Contents {
    /// Also records the contents of each instruction in `region` that owns regions.
    pub fn of(body: &Body, region: RegionId, table: &mut SideTable<InstId, Contents>) -> Contents {
        let mut all =
            Contents { escapes: !matches!(body[region].exit, Exit::Yield(_)), ..Contents::default() };
        for &id in &body[region].insts {
            let mut own = Contents { insts: 1, ..Contents::default() };
            if let Some(op) = body[id].op() {
                own.is_convergent = op.effects().convergent;
                own.loads = op.row().reads.is_some();
            } else {
                own = body[id]
                    .regions()
                    .into_iter()
                    .fold(own, |own, inner| own.and(Contents::of(body, inner, table)));
                if let InstKind::Loop { .. } = body[id].kind {
                    (own.has_loop, own.escapes) = (true, false);
                }
                table[id] = own;
            }
            all = all.and(own);
        }
        all
    }

    fn and(self, other: Contents) -> Contents {
        Contents {
            insts: self.insts + other.insts,
            has_loop: self.has_loop || other.has_loop,
            is_convergent: self.is_convergent || other.is_convergent,
            loads: self.loads || other.loads,
            escapes: self.escapes || other.escapes,
        }
    }
}

impl Rules {
    fn new(
        body: &Body,
        all: Sources,
        workgroups: Sources,
        is_by_coordinates: bool,
        existence: Option<InstId>,
    ) -> Rules {
        let mut contents = SideTable::default();
        Contents::of(body, Body::ROOT, &mut contents);
        let (variables, is_separate) = (BTreeMap::new(), SideTable::default());
        Rules { all, workgroups, is_by_coordinates, existence, variables, is_separate, contents }
    }

    fn of_global(&self, value: Value) -> Sources {
        value.as_global().and_then(|id| self.variables.get(&id).copied()).unwrap_or(0)
    }

    fn rule(&self, module: &Module, body: &Body, id: InstId, inst: &Inst) -> Rule {
        let Some(op) = inst.op() else {
            return Rule::operands_and(if self.is_separate[id] { self.all } else { 0 });
        };
        let effects = op.effects();
        let own = match op {
            Op::Builtin(builtin) if self.is_by_coordinates => coordinates_of(builtin),
            Op::Extract(axis)
                if let (true, Some((Op::Builtin(builtin), _))) =
                    (self.is_by_coordinates, body.def_op(inst.args[0])) =>
            {
                return Rule { own: coordinates_of(builtin) & 0b001_001 << axis, inherited: 0 };
            }
            Op::Barrier(_) => 0,
            // The copies that share a variable also share what is done to it.
            _ if self.workgroups != 0
                && !effects.convergent
                && touched_variable(module, body, inst).is_some() =>
            {
                0
            }
            _ if effects.writes || effects.convergent => self.all,
            _ => 0,
        };
        Rule::operands_and(inst.args.iter().fold(own, |own, &arg| own | self.of_global(arg)))
    }

    /// Notes what `dependence` shows of variables and of control flow, and gives whether any of it is new.
    /// `control` has the sources that decide whether `region` runs.
    fn learn(
        &mut self,
        module: &Module,
        body: &Body,
        dependence: &Dependence,
        region: RegionId,
        control: Sources,
    ) -> bool {
        let mut is_new = false;
        for &id in &body[region].insts {
            let inst = &body[id];
            if let Some(op) = inst.op() {
                let Some(variable) = touched_variable(module, body, inst) else { continue };
                let operands = inst.args.iter().fold(control, |all, &arg| all | dependence.of(arg));
                let written = if op.row().writes.is_some() { operands & self.workgroups } else { 0 };
                let axes = self.variables.entry(variable).or_default();
                is_new |= written & !*axes != 0;
                *axes |= written;
                continue;
            }
            let is_loop = matches!(inst.kind, InstKind::Loop { .. });
            let mut choice = if is_loop { dependence.of_exits(id) } else { dependence.of(inst.args[0]) };
            if choice != 0 && !self.is_by_coordinates && (is_loop || self.cannot_be_masked(body, id)) {
                is_new |= !std::mem::replace(&mut self.is_separate[id], true);
                choice = self.all;
            } else if self.existence == Some(id) {
                choice = 0;
            }
            for inner in inst.regions() {
                is_new |= self.learn(module, body, dependence, inner, control | choice);
            }
        }
        is_new
    }

    fn cannot_be_masked(&self, body: &Body, id: InstId) -> bool {
        let Contents { insts, has_loop, is_convergent, loads, escapes } = self.contents[id];
        let only_computes = !(has_loop || is_convergent || loads);
        matches!(body[id].kind, InstKind::Switch { .. })
            || escapes
            || only_computes && insts > MOST_MASKED_INSTS
    }
}

/// The workgroup variable that an op reads or writes.
fn touched_variable(module: &Module, body: &Body, inst: &Inst) -> Option<GlobalId> {
    let row = inst.op()?.row();
    let root = body.root(inst.args[row.writes.or(row.reads)?]).as_global()?;
    (module.globals[root].space == Space::Workgroup).then_some(root)
}

fn coordinates_of(builtin: Builtin) -> Sources {
    match builtin {
        Builtin::GlobalInvocationId => LOCAL | WORKGROUP,
        Builtin::WorkgroupId => WORKGROUP,
        Builtin::LocalInvocationId
        | Builtin::LocalInvocationIndex
        | Builtin::SubgroupIndex
        | Builtin::SubgroupInvocationIndex => LOCAL,
        _ => 0,
    }
}
