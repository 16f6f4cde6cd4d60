//! Decides which values are written where they are used, and which get a name.
//!
//! The walk goes backwards, so that a value's uses are all placed before it is. The clock counts the
//! instructions passed: a *greater* time is *earlier* in the function. A value may be evaluated at its use if
//! nothing that it conflicts with has a time between the two.

use kiln_ir::{
    AtomicOp, Body, Effects, Exit, FunctionEffects, Inst, InstId, InstKind, Local, Module, Op, RegionId,
    SideTable, Space, Value,
};
use rustc_hash::FxHashMap;

/// Past this depth an expression is hard to read. It is far below the limits of compilers.
pub const MAX_DEPTH: u32 = 16;

#[derive(Default)]
pub struct Plan {
    uses: SideTable<Local, Uses>,
    inlined: SideTable<Local, bool>,
    /// The variables that a named value cannot stand for.
    needs_memory: SideTable<Local, bool>,
    loop_ends: SideTable<InstId, u32>,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// When the last of them is evaluated.
    time: u32,
    /// The region of all of them, if they share one.
    region: Option<RegionId>,
    depth: u32,
    /// The variable that a use assigns the value to.
    assigned_to: Option<Local>,
    /// Whether one is in an operand that may not be evaluated.
    may_be_skipped: bool,
}

impl Plan {
    /// `is_lazy` picks the ops whose spelling may skip any operand but the first.
    pub fn new(module: &Module, effects: &FunctionEffects, body: &Body, is_lazy: fn(Op) -> bool) -> Plan {
        let mut planner = Planner {
            module,
            effects,
            body,
            is_lazy,
            plan: Plan { uses: body.locals.side_table(), ..Plan::default() },
            loop_depths: body.locals.side_table(),
            absorbed: SideTable::default(),
            loops: Vec::new(),
            clock: 0,
            next: Upcoming::default(),
        };
        planner.measure_loop_depths(Body::ROOT, 0);
        planner.region(Body::ROOT, None);
        planner.plan
    }

    pub fn is_inlined(&self, local: Local) -> bool {
        self.inlined[local]
    }

    pub fn is_used(&self, local: Local) -> bool {
        self.uses[local].count > 0
    }

    pub fn needs_memory(&self, variable: Local) -> bool {
        self.needs_memory[variable]
    }

    /// Whether nothing after this loop uses a variable that is declared just before it.
    pub fn ends_with_loop(&self, variable: Local, inst: InstId) -> bool {
        self.uses[variable].time >= self.loop_ends[inst]
    }
}

/// The old value and the operation, if a store of `value` at `pointer` can be a compound assignment.
pub fn compound_operation(body: &Body, pointer: Value, value: Value) -> Option<(Local, &Inst)> {
    use Op::*;
    let inst = body.def(value)?;
    let is_compound = matches!(inst.op()?, Add | Sub | Mul | Div | Rem | And | Or | Xor | Shl | Shr);
    let old = *inst.args.first().filter(|_| is_compound)?;
    let (Load, &[loaded]) = body.def_op(old)? else { return None };
    (loaded == pointer).then_some((old.as_local()?, inst))
}

/// The store that is all that an `If` does, as under a bounds guard.
fn guarded_write(body: &Body, branch: &Inst) -> Option<InstId> {
    let InstKind::If { then, otherwise } = branch.kind else { return None };
    let (&[write], []) = (&body[then].insts[..], &body[otherwise].insts[..]) else { return None };
    let only_yields = body[then].exit == Exit::DONE && body[otherwise].exit == Exit::DONE;
    (only_yields && matches!(body[write].op(), Some(Op::Store | Op::Atomic(AtomicOp::Store, _))))
        .then_some(write)
}

/// The times of the nearest instructions ahead that do each thing.
#[derive(Default)]
struct Upcoming {
    /// For each variable, global and pointer parameter.
    write: FxHashMap<Value, u32>,
    access: FxHashMap<Value, u32>,
    any_write: u32,
    /// A call, an atomic or a barrier, which may change every global.
    unknown_write: u32,
    global_write: u32,
    /// A branch, or anything else that a function's caller could notice.
    event: u32,
}

struct Planner<'a> {
    module: &'a Module,
    effects: &'a FunctionEffects,
    body: &'a Body,
    is_lazy: fn(Op) -> bool,
    plan: Plan,
    loop_depths: SideTable<Local, u32>,
    /// Loads that a compound assignment makes implicit.
    absorbed: SideTable<Local, bool>,
    /// When each enclosing loop ends, outermost first.
    loops: Vec<u32>,
    clock: u32,
    next: Upcoming,
}

impl Planner<'_> {
    fn measure_loop_depths(&mut self, region: RegionId, depth: u32) {
        for &id in &self.body[region].insts {
            let inst = &self.body[id];
            if let Some(result) = inst.result() {
                self.loop_depths[result] = depth;
            }
            let inner_depth = depth + u32::from(matches!(inst.kind, InstKind::Loop { .. }));
            inst.regions().into_iter().for_each(|inner| self.measure_loop_depths(inner, inner_depth));
        }
    }

    /// `operand` is given for the right side of `&&` or `||`, all of which is one expression.
    fn region(&mut self, region: RegionId, operand: Option<Uses>) {
        let site = operand.unwrap_or_else(|| self.statement(region));
        for &arg in self.body[region].exit.args() {
            self.add_use(arg, Uses { region: Some(region), ..site });
        }
        for &id in self.body[region].insts.iter().rev() {
            self.inst(region, id, operand.is_some());
        }
    }

    fn statement(&mut self, region: RegionId) -> Uses {
        self.clock += 1;
        Uses { count: 1, time: self.clock, region: Some(region), ..Uses::default() }
    }

    fn inst(&mut self, region: RegionId, id: InstId, in_operand: bool) {
        let inst = &self.body[id];
        let Some(result) = inst.result() else { return self.place(region, id, None) };
        let uses = self.plan.uses[result];
        // A call is written even if it is unused and writes nothing, since it may be convergent.
        let may_vanish = inst.op().is_some_and(|op| !matches!(op, Op::Call(_)));
        if uses.count == 0 && may_vanish && !self.effects_of(inst).writes {
            return;
        }
        self.plan.inlined[result] = in_operand || self.can_inline(region, inst, result, uses);
        self.place(region, id, self.plan.inlined[result].then_some(uses));
    }

    fn can_inline(&self, region: RegionId, inst: &Inst, result: Local, uses: Uses) -> bool {
        let local = &self.body[result];
        match inst.op() {
            Some(Op::Var | Op::Atomic(AtomicOp::CompareExchange, _)) => return false,
            Some(Op::Member(_) | Op::Index | Op::Builtin(_)) => return true,
            _ if self.module.types.contents(local.ty).handles => return true,
            _ => {}
        }
        let is_single = uses.count == 1 && uses.region == Some(region) && uses.depth < MAX_DEPTH;
        let repeats_name = uses.assigned_to.is_some_and(|variable| self.body[variable].name == local.name);
        let reads_well = match local.name {
            Some(_) => is_single && repeats_name,
            None => is_single || self.is_cheap(inst),
        };
        let must_run = uses.may_be_skipped && self.is_noticed(inst);
        reads_well && uses.count > 0 && !must_run && self.can_delay(inst, uses.time)
    }

    /// Whether anything could tell if `inst` were skipped.
    fn is_noticed(&self, inst: &Inst) -> bool {
        let effects = self.effects_of(inst);
        let mut arms = inst.regions().into_iter().flat_map(|arm| &self.body[arm].insts);
        effects.writes || effects.convergent || arms.any(|&id| self.is_noticed(&self.body[id]))
    }

    /// Whether this is no more than a path, which reads better repeated than named.
    fn is_cheap(&self, inst: &Inst) -> bool {
        match inst.op() {
            Some(Op::Extract(_) | Op::Swizzle(_) | Op::Splat) => true,
            Some(Op::Load) => {
                let mut pointer = inst.args[0];
                while let Some((Op::Member(_) | Op::Index, &[base] | &[base, Value::Const(_)])) =
                    self.body.def_op(pointer)
                {
                    pointer = base;
                }
                pointer == self.body.root(pointer)
                    && !matches!(self.space_of(pointer), Some(Space::Storage(_) | Space::Workgroup))
            }
            _ => false,
        }
    }

    /// Whether `inst` does the same if it runs at `time`.
    fn can_delay(&self, inst: &Inst, time: u32) -> bool {
        if inst.op().is_none() {
            let mut arms = inst.regions().into_iter().flat_map(|arm| &self.body[arm].insts);
            return arms.all(|&id| self.can_delay(&self.body[id], time));
        }
        let (effects, next) = (self.effects_of(inst), &self.next);
        let latest = |times: &FxHashMap<Value, u32>| {
            self.roots(inst).filter_map(|root| times.get(&root).copied()).max().unwrap_or(0)
        };
        let conflict = match inst.op() {
            _ if effects.writes || effects.convergent => {
                next.any_write.max(next.event).max(latest(&next.access))
            }
            _ if !effects.reads => 0,
            Some(Op::Load) if self.is_own(inst.args[0]) => latest(&next.write),
            Some(Op::Load) if !self.is_aliased(inst.args[0]) => latest(&next.write).max(next.unknown_write),
            _ => latest(&next.write).max(next.global_write),
        };
        conflict <= time
    }

    /// Records what an instruction does and uses. `inlined` has the uses at which it is written, if it is.
    fn place(&mut self, region: RegionId, id: InstId, inlined: Option<Uses>) {
        let (body, inst) = (self.body, &self.body[id]);
        let own = self.statement(region);
        let mut site = inlined.map_or(own, |uses| Uses { depth: uses.depth + 1, assigned_to: None, ..uses });
        let Some(op) = inst.op() else { return self.place_control(region, id, site) };
        let effects = self.effects_of(inst);
        self.note_effects(inst, effects);
        if effects.writes {
            // No write lies between here and the use, so the operands need only get this far.
            site.time = own.time;
        }
        match (op, inst.args.as_slice()) {
            (Op::Load, _) if inlined.is_some() && inst.result().is_some_and(|load| self.absorbed[load]) => {}
            (Op::Var, &[initial]) => self.add_use(initial, Uses { assigned_to: inst.result(), ..site }),
            (Op::Store, &[pointer, value]) => {
                self.add_use(pointer, site);
                self.add_use(value, Uses { assigned_to: pointer.as_local(), ..site });
                if let Some((old, operation)) = compound_operation(body, pointer, value) {
                    let result = operation.results[0];
                    let is_single = self.plan.uses[result].count == 1 && body[result].name.is_none();
                    self.absorbed[old] = is_single && self.plan.uses[old].count == 0;
                }
            }
            (Op::Construct, _) => {
                for Argument::Whole(value) | Argument::Lanes(value, _) in
                    constructor_arguments(body, self.module, inst)
                {
                    self.add_use(value, site);
                }
            }
            // In WGSL this becomes a loop that tries again.
            (Op::Atomic(AtomicOp::CompareExchange, _), args) => {
                args.iter().for_each(|&arg| self.add_use(arg, Uses { count: 2, ..site }));
            }
            (_, &[first, ref others @ ..]) if (self.is_lazy)(op) => {
                self.add_use(first, site);
                others.iter().for_each(|&arg| self.add_use(arg, Uses { may_be_skipped: true, ..site }));
            }
            (_, args) => {
                if let (Op::Index, &[base, Value::Local(_)]) = (op, args) {
                    self.keep_in_memory(base);
                }
                args.iter().for_each(|&arg| self.add_use(arg, site));
            }
        }
    }

    fn place_control(&mut self, region: RegionId, id: InstId, site: Uses) {
        let inst = &self.body[id];
        let is_loop = matches!(inst.kind, InstKind::Loop { .. });
        if is_loop {
            self.plan.loop_ends[id] = self.clock;
            self.loops.push(self.clock);
        }
        let operand = inst.result().map(|_| site);
        match guarded_write(self.body, inst) {
            // Its operands may be written in it, as they were before it got its guard.
            Some(write) => self.inst(region, write, false),
            None => inst.regions().into_iter().rev().for_each(|inner| self.region(inner, operand)),
        }
        if is_loop {
            self.loops.pop();
        }
        let head = self.statement(region);
        if operand.is_none() {
            self.next.event = head.time;
        }
        inst.args.iter().for_each(|&arg| self.add_use(arg, operand.unwrap_or(head)));
    }

    fn note_effects(&mut self, inst: &Inst, effects: Effects) {
        if effects == Effects::PURE && !matches!(inst.op(), Some(Op::Call(_))) {
            return;
        }
        let now = self.clock;
        let is_plain = matches!(inst.op(), Some(Op::Load | Op::Store));
        let is_own = inst.op() == Some(Op::Var) || is_plain && self.is_own(inst.args[0]);
        let is_call = matches!(inst.op(), Some(Op::Call(_)));
        for root in self.roots(inst).collect::<smallvec::SmallVec<[Value; 2]>>() {
            if effects.reads {
                self.next.access.insert(root, now);
            }
            if effects.writes {
                self.next.write.insert(root, now);
            }
            if effects.writes || is_call {
                self.keep_in_memory(root);
            }
        }
        if effects != Effects::PURE && !is_own {
            self.next.event = now;
        }
        if effects.writes {
            self.next.any_write = now;
        }
        if effects.writes && !is_own {
            self.next.global_write = now;
        }
        if effects.writes && !is_own && !is_plain {
            self.next.unknown_write = now;
        }
    }

    fn add_use(&mut self, value: Value, mut site: Uses) {
        let Value::Local(local) = value else { return };
        // A use in a loop that does not hold the definition recurs until that loop ends.
        if let Some(&end) = self.loops.get(self.loop_depths[local] as usize) {
            site.time = site.time.min(end);
        }
        let uses = &mut self.plan.uses[local];
        if uses.count > 0 {
            site.count = site.count.saturating_add(uses.count);
            site.time = site.time.min(uses.time);
            site.depth = site.depth.max(uses.depth);
            site.may_be_skipped |= uses.may_be_skipped;
            site.region = site.region.filter(|region| uses.region == Some(*region));
            self.absorbed[local] = false;
        }
        *uses = site;
    }

    fn keep_in_memory(&mut self, pointer: Value) {
        if let Value::Local(variable) = self.body.root(pointer) {
            self.plan.needs_memory[variable] = true;
        }
    }

    fn roots(&self, inst: &Inst) -> impl Iterator<Item = Value> {
        inst.args.iter().filter(|&&arg| self.space_of(arg).is_some()).map(|&arg| self.body.root(arg))
    }

    /// Whether only this function's own instructions can reach the place.
    fn is_own(&self, pointer: Value) -> bool {
        self.space_of(pointer) == Some(Space::Function)
    }

    /// Whether a store to another global may change the place.
    fn is_aliased(&self, pointer: Value) -> bool {
        self.module.qualifiers_of(self.body, pointer).aliased
    }

    fn space_of(&self, value: Value) -> Option<Space> {
        self.module.type_of(self.body, value).as_pointer().map(|(space, _)| space)
    }

    fn effects_of(&self, inst: &Inst) -> Effects {
        inst.op().map_or(Effects::PURE, |op| self.effects.of_op(self.module, self.body, op, &inst.args))
    }
}

/// An argument of a constructor.
pub enum Argument {
    Whole(Value),
    /// Neighbouring lanes from one vector, so that `vec4f(v.x, v.y, v.z, 1.0)` is `vec4f(v.xyz, 1.0)`.
    Lanes(Value, Vec<u8>),
}

pub fn constructor_arguments(body: &Body, module: &Module, construct: &Inst) -> Vec<Argument> {
    let lane_of = |part: Value| match body.def_op(part)? {
        (Op::Extract(lane), &[vector]) if module.type_of(body, vector).is_vector() => {
            let is_bare = body[part.as_local()?].name.is_none() && body[construct.results[0]].ty.is_vector();
            is_bare.then_some((vector, lane as u8))
        }
        _ => None,
    };
    let source = |part: &Value| lane_of(*part).map(|(vector, _)| vector);
    let runs = construct.args.chunk_by(|a, b| source(a).is_some() && source(a) == source(b));
    let arguments = runs.map(|run| match source(&run[0]).filter(|_| run.len() > 1) {
        Some(vector) => {
            Argument::Lanes(vector, run.iter().filter_map(|&part| Some(lane_of(part)?.1)).collect())
        }
        None => Argument::Whole(run[0]),
    });
    arguments.collect()
}
