//! Drops what nothing can observe: unused pure ops and calls, variables that are only written, unused
//! results and loop variables, empty branches, and idle loops that are known to end.
//!
//! Marks from the effects backwards, so a cycle of values that only feed each other dies too. One scan from
//! the last instruction to the first finds nearly all that is live; a list takes what it learns too late.

use kiln_ir::{
    Body, Builder, Exit, FunctionEffects, InstId, InstKind, Local, Module, Op, RegionId, SideTable, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{Array, SmallVec};

use crate::analysis::{Counter, LoopExits, LoopShape};

/// Up to this many trips are counted out to see that a loop ends.
const TRIPS: u32 = 4096;

pub(super) fn remove_dead_code(b: &mut Builder, effects: &FunctionEffects) {
    let mut marker = Marker {
        module: b.module,
        body: &b.body,
        effects,
        insts: b.body.insts.side_table(),
        locals: b.body.locals.side_table(),
        owners: b.body.regions.side_table(),
        loops: FxHashMap::default(),
        pending: Vec::new(),
    };
    marker.scan(Body::ROOT, None);
    let idle = marker.loops.keys().copied().filter(|&id| !marker.insts[id].is_live);
    let endless: Vec<InstId> = idle.filter(|&id| !marker.is_known_to_end(id)).collect();
    endless.into_iter().for_each(|id| marker.mark_inst(id));
    marker.propagate();
    let Marker { insts, locals, .. } = marker;
    Sweeper { insts, locals }.region(&mut b.body, Body::ROOT, &[], &Kept::default());
}

#[derive(Clone, Copy, Default)]
struct InstFacts {
    is_live: bool,
    /// Whether the scan has passed it, and all that it owns.
    is_passed: bool,
    owns_regions: bool,
    parent: Option<InstId>,
    /// Chains a `Var` to the stores into it.
    next_store: Option<InstId>,
}

#[derive(Clone, Copy, Default)]
struct LocalFacts {
    is_live: bool,
    /// `None` until the scan gets there.
    source: Option<Source>,
}

#[derive(Clone, Copy)]
enum Source {
    Op(InstId),
    /// A result of an `If`, a `Switch` or a `Loop`, or a loop's variable: the instruction and the position.
    Slot(InstId, u32),
}

enum Item {
    Inst(InstId),
    Slot(Local, InstId, u32),
}

struct Marker<'a> {
    module: &'a Module,
    body: &'a Body,
    effects: &'a FunctionEffects,
    insts: SideTable<InstId, InstFacts>,
    locals: SideTable<Local, LocalFacts>,
    owners: SideTable<RegionId, Option<InstId>>,
    loops: FxHashMap<InstId, LoopExits>,
    pending: Vec<Item>,
}

impl Marker<'_> {
    /// Notes the structure, and marks what has an effect or a use.
    fn scan(&mut self, region: RegionId, parent: Option<InstId>) {
        let body = self.body;
        self.owners[region] = parent;
        if let Exit::Return(_) | Exit::Discard = body[region].exit {
            self.mark_values(body[region].exit.args());
            parent.into_iter().for_each(|parent| self.mark_inst(parent));
        }
        for &id in body[region].insts.iter().rev() {
            self.propagate();
            match body[id].op() {
                Some(op) => self.insts[id].is_live |= self.scan_op(id, op),
                None => self.scan_control(id),
            }
            let facts = &mut self.insts[id];
            (facts.parent, facts.is_passed) = (parent, true);
            if facts.is_live {
                self.visit_inst(id);
            }
        }
        self.propagate();
    }

    /// True if the op must stay, by what is known so far.
    fn scan_op(&mut self, id: InstId, op: Op) -> bool {
        let (body, args) = (self.body, &self.body[id].args);
        if let Some(result) = body[id].result() {
            let facts = &mut self.locals[result];
            facts.source = Some(Source::Op(id));
            if facts.is_live {
                return true;
            }
        } else if let Op::Store = op
            && let Some(var) = body.root(args[0]).as_local().and_then(|root| body[root].def)
            && body[var].op() == Some(Op::Var)
        {
            self.insts[id].next_store = self.insts[var].next_store.replace(id);
            return false;
        }
        let effects = self.effects.of_op(self.module, body, op, args);
        effects.writes && !matches!(op, Op::Var) || effects.convergent && matches!(op, Op::Call(_))
    }

    fn scan_control(&mut self, id: InstId) {
        let (body, regions) = (self.body, self.body[id].regions());
        self.insts[id].owns_regions = true;
        if let InstKind::Loop { body: first, .. } = body[id].kind {
            self.loops.insert(id, LoopExits::new(body, first));
        }
        self.note_slots(id, &body[id].results);
        regions.iter().for_each(|&inner| self.note_slots(id, &body[inner].params));
        regions.iter().rev().for_each(|&inner| self.scan(inner, Some(id)));
    }

    #[inline]
    fn propagate(&mut self) {
        while let Some(item) = self.pending.pop() {
            match item {
                Item::Inst(id) => self.visit_inst(id),
                Item::Slot(local, id, position) => self.visit_slot(local, id, position as usize),
            }
        }
    }

    fn is_known_to_end(&self, id: InstId) -> bool {
        let ends = |counter: Counter| {
            counter.always_ends(self.module) || counter.trip_count(self.module, TRIPS).is_some()
        };
        LoopShape::new(self.body, id)
            .is_some_and(|shape| shape.exits.continues.is_empty() || shape.counter().is_some_and(ends))
    }

    fn note_slots(&mut self, id: InstId, locals: &[Local]) {
        for (&local, position) in locals.iter().zip(0..) {
            self.locals[local].source = Some(Source::Slot(id, position));
            if self.locals[local].is_live {
                self.pending.push(Item::Slot(local, id, position));
            }
        }
    }

    #[inline]
    fn mark_inst(&mut self, id: InstId) {
        let facts = &mut self.insts[id];
        if !std::mem::replace(&mut facts.is_live, true) && facts.is_passed {
            self.pending.push(Item::Inst(id));
        }
    }

    #[inline]
    fn mark_values(&mut self, values: &[Value]) {
        for local in values.iter().filter_map(|value| value.as_local()) {
            let facts = &mut self.locals[local];
            match (std::mem::replace(&mut facts.is_live, true), facts.source) {
                (false, Some(Source::Slot(id, position))) => {
                    self.pending.push(Item::Slot(local, id, position))
                }
                (false, Some(Source::Op(id))) => self.mark_inst(id),
                _ => {}
            }
        }
    }

    fn visit_inst(&mut self, id: InstId) {
        let (inst, facts) = (&self.body[id], self.insts[id]);
        if let Some(parent) = facts.parent {
            self.mark_inst(parent);
        }
        if let Some(store) = facts.next_store {
            self.mark_inst(store);
        }
        if !matches!(inst.kind, InstKind::Loop { .. }) {
            return self.mark_values(&inst.args);
        }
        let exits = self.loops[&id].clone();
        for region in exits.breaks.into_iter().chain(exits.continues) {
            self.owners[region].into_iter().for_each(|owner| self.mark_inst(owner));
        }
    }

    fn visit_slot(&mut self, local: Local, id: InstId, position: usize) {
        let body = self.body;
        self.mark_inst(id);
        let sources: SmallVec<[RegionId; 4]> = match body[id].kind {
            InstKind::Loop { .. } if body[local].def.is_some() => self.loops[&id].breaks.clone(),
            InstKind::Loop { body: first, continuing, .. } if body[first].params[position] == local => {
                self.mark_values(&[body[id].args[position], body[continuing].params[position].into()]);
                smallvec::smallvec![continuing]
            }
            InstKind::Loop { body: first, .. } => {
                self.mark_values(&[body[first].params[position].into()]);
                self.loops[&id].continues.clone()
            }
            _ => body[id]
                .regions()
                .into_iter()
                .filter(|&arm| matches!(body[arm].exit, Exit::Yield(_)))
                .collect(),
        };
        for region in sources {
            self.mark_values(body[region].exit.args().get(position).copied().as_slice());
        }
    }
}

type Mask = SmallVec<[bool; 16]>;

/// Which results and variables of the innermost loop stay.
#[derive(Default)]
struct Kept {
    results: Mask,
    variables: Mask,
}

struct Sweeper {
    insts: SideTable<InstId, InstFacts>,
    locals: SideTable<Local, LocalFacts>,
}

impl Sweeper {
    fn region(&self, body: &mut Body, region: RegionId, yielded: &[bool], in_loop: &Kept) {
        let mut insts = std::mem::take(&mut body[region].insts);
        insts.retain(|&id| self.insts[id].is_live);
        for &id in &insts {
            if self.insts[id].owns_regions {
                self.control(body, id, in_loop);
            }
        }
        body[region].insts = insts;
        match &mut body[region].exit {
            Exit::Yield(values) => keep(values, yielded),
            Exit::Break(values) => keep(values, &in_loop.results),
            Exit::Continue(values) => keep(values, &in_loop.variables),
            _ => {}
        }
    }

    fn control(&self, body: &mut Body, id: InstId, in_loop: &Kept) {
        let results = self.mask(&body[id].results);
        keep(&mut body[id].results, &results);
        let InstKind::Loop { body: first, continuing, .. } = body[id].kind else {
            return body[id].regions().into_iter().for_each(|arm| self.region(body, arm, &results, in_loop));
        };
        let kept = Kept { results, variables: self.mask(&body[first].params) };
        keep(&mut body[id].args, &kept.variables);
        for region in [first, continuing] {
            keep(&mut body[region].params, &kept.variables);
            self.region(body, region, &kept.variables, &kept);
        }
    }

    fn mask(&self, locals: &[Local]) -> Mask {
        locals.iter().map(|&local| self.locals[local].is_live).collect()
    }
}

fn keep<A: Array>(items: &mut SmallVec<A>, mask: &[bool]) {
    let mut kept = mask.iter();
    items.retain(|_| kept.next() == Some(&true));
}
