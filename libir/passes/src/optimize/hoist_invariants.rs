//! Moves what a loop computes the same on every trip to just before it, across as many loops as it can.
//!
//! Nothing leaves a branch, and nothing convergent moves. What could fault, such as a load by index, moves
//! only if the first trip is sure to reach it.

use kiln_ir::{
    Body, Builder, Effects, Exit, FunctionEffects, InstId, InstKind, Local, Op, RegionId, SideTable, Value,
};

use super::speculation::{can_speculate, touches_coop_matrix};
use crate::analysis::{Counter, LoopShape, Memory, Places};

pub(super) fn hoist_invariants(b: &mut Builder, effects: &FunctionEffects) {
    if !b.body.insts.values().any(|inst| matches!(inst.kind, InstKind::Loop { .. })) {
        return;
    }
    let memory = Memory::new(b.module, &b.body, effects);
    Hoister { effects, memory, loops: Vec::new(), depths: SideTable::default(), holds: None }.region(
        b,
        Body::ROOT,
        0,
    );
}

struct OpenLoop {
    hoisted: Vec<InstId>,
    changes: Places,
    /// Whether the first trip is sure to get as far as the walk has.
    is_certain: bool,
    /// A test that the first trip is known to pass.
    passed_test: Option<InstId>,
}

struct Hoister<'a> {
    effects: &'a FunctionEffects,
    memory: Memory,
    /// Outermost first.
    loops: Vec<OpenLoop>,
    /// How many loops are around each local's definition.
    depths: SideTable<Local, u32>,
    /// The condition of the innermost `If` whose first arm the walk is in.
    holds: Option<Value>,
}

impl Hoister<'_> {
    /// `floor`: how many loops are around the innermost branch. True if control may leave by an exit that
    /// is not the region's own `Yield`.
    fn region(&mut self, b: &mut Builder, region: RegionId, floor: usize) -> bool {
        let depth = self.loops.len();
        b.body[region].params.iter().for_each(|&param| self.depths[param] = depth as u32);
        let mut may_leave = false;
        b.refill(region, |b, insts, exit| {
            for id in insts {
                let target = match b.body[id].op() {
                    Some(op) if floor < depth => self.target(b, id, op, floor),
                    Some(_) => depth,
                    None => {
                        may_leave |= self.control(b, id, floor);
                        depth
                    }
                };
                b.body[id].results.iter().for_each(|&result| self.depths[result] = target as u32);
                match self.loops.get_mut(target) {
                    Some(outermost) => outermost.hoisted.push(id),
                    None => b.append(id),
                }
            }
            may_leave |= !matches!(exit, Exit::Yield(_));
            exit
        });
        may_leave
    }

    fn control(&mut self, b: &mut Builder, id: InstId, floor: usize) -> bool {
        let (depth, mut may_leave) = (self.loops.len(), false);
        if let InstKind::Loop { body, continuing, .. } = b.body[id].kind {
            let counter = LoopShape::new(&b.body, id).and_then(|shape| shape.counter());
            let known = self.holds.and_then(|condition| b.body.def_op(condition));
            let passes = |counter: &Counter| {
                counter.passes_first_test(b.module)
                    || known == Some((counter.comparison, &[counter.initial, counter.bound]))
            };
            let passed_test = counter.filter(passes).map(|counter| counter.test);
            let changes = self.memory.changed_by_loop(id);
            self.loops.push(OpenLoop { hoisted: Vec::new(), changes, is_certain: true, passed_test });
            may_leave = self.region(b, body, floor);
            self.loops[depth].is_certain = false;
            self.region(b, continuing, floor);
            self.loops.pop().into_iter().flat_map(|open| open.hoisted).for_each(|hoisted| b.append(hoisted));
        } else {
            let outer = self.holds;
            for arm in b.body[id].regions() {
                let is_first = matches!(b.body[id].kind, InstKind::If { then, .. } if then == arm);
                self.holds = if is_first { Some(b.body[id].args[0]) } else { outer };
                may_leave |= self.region(b, arm, depth);
            }
            self.holds = outer;
        }
        if let Some(open) = self.loops.last_mut() {
            open.is_certain &= !may_leave || open.passed_test == Some(id);
        }
        may_leave
    }

    /// How many loops must stay around an op.
    fn target(&self, b: &Builder, id: InstId, op: Op, floor: usize) -> usize {
        let (inst, depth) = (&b.body[id], self.loops.len());
        let operands =
            inst.args.iter().filter_map(|arg| arg.as_local()).map(|local| self.depths[local] as usize);
        let floor = operands.fold(floor, usize::max);
        if floor == depth || can_speculate(b.module, &b.body, inst) {
            return floor;
        }
        let reads = match self.effects.of_op(b.module, &b.body, op, &inst.args) {
            _ if touches_coop_matrix(b.module, &b.body, inst) => return depth,
            Effects::PURE => Places::NONE,
            Effects::READ
                if op == Op::Load && !b.module.qualifiers_of(&b.body, inst.args[0]).is_coherent() =>
            {
                self.memory.place(b.module, &b.body, inst.args[0])
            }
            _ => return depth,
        };
        let can_leave = |open: &&OpenLoop| open.is_certain && !open.changes.meets(reads);
        depth - self.loops[floor..].iter().rev().take_while(can_leave).count()
    }
}
