//! A function's body, with the position and the surroundings of each instruction.

use std::ops::Range;

use kiln_ir::{Body, Builder, InstId, InstKind, Local, Module, Op, RegionId, SideTable, Value};
use kiln_passes::analysis::LoopShape;
use rustc_hash::FxHashMap;

pub(crate) struct Code {
    pub body: Body,
    /// Every instruction in the order of the text, each before those that it owns. A *position* counts in this.
    pub order: Vec<InstId>,
    sites: SideTable<InstId, Option<Site>>,
    owners: SideTable<RegionId, Option<InstId>>,
    homes: SideTable<Local, Option<RegionId>>,
    inductions: FxHashMap<Local, Induction>,
}

#[derive(Clone)]
struct Site {
    /// The positions of the instruction and of all that it owns.
    extent: Range<usize>,
    region: RegionId,
    innermost_loop: Option<InstId>,
}

/// An integer variable of a loop, to which each trip applies `op` and `step`, so that the trip's number tells its value.
#[derive(Clone, Copy)]
pub(crate) struct Induction {
    pub of_loop: InstId,
    pub initial: Value,
    /// `Add` or `Sub`; `Mul` by a constant power of two; `Shl` or `Shr` by a constant.
    pub op: Op,
    /// Defined outside the loop.
    pub step: Value,
}

impl Induction {
    pub fn is_linear(self) -> bool {
        matches!(self.op, Op::Add | Op::Sub)
    }

    /// The value after `trips`, a `u32`. `initial` and `step` are those of the code that is being built.
    pub fn after(self, b: &mut Builder, trips: Value, initial: Value, step: Value) -> Value {
        let ty = b.type_of(initial);
        if self.is_linear() {
            let trips = b.convert(trips, ty);
            let moved = b.op(Op::Mul, &[trips, step]);
            return b.op(self.op, &[initial, moved]);
        }
        let (width, step) =
            (ty.as_scalar().expect("an integer").bits(), b.module.as_bits(step).expect("a constant"));
        let (op, bits) =
            if self.op == Op::Mul { (Op::Shl, step.ilog2()) } else { (self.op, step as u32 % width) };
        let trips = b.with_number(Op::Min, trips, width.into());
        let count = b.with_number(Op::Mul, trips, bits.into());
        // A shift takes its count modulo the width, so the last bit goes by itself.
        let most = b.with_number(Op::Min, count, f64::from(width - 1));
        let rest = b.op(Op::Sub, &[count, most]);
        let (shifted, last) = (b.op(op, &[initial, most]), b.with_number(Op::Min, rest, 1.0));
        b.op(op, &[shifted, last])
    }
}

impl Code {
    pub fn new(module: &Module, body: Body) -> Code {
        let mut code = Code {
            body: Body::default(),
            order: Vec::new(),
            sites: SideTable::default(),
            owners: SideTable::default(),
            homes: SideTable::default(),
            inductions: FxHashMap::default(),
        };
        code.survey(&body, Body::ROOT, None);
        code.body = body;
        code.inductions = code.order.iter().flat_map(|&id| code.find_inductions(module, id)).collect();
        code
    }

    pub fn position(&self, inst: InstId) -> usize {
        self.site(inst).extent.start
    }

    /// The positions of `inst` and of all that it owns.
    pub fn extent(&self, inst: InstId) -> Range<usize> {
        self.site(inst).extent.clone()
    }

    /// The positions inside `inst`, or without one those of the whole function.
    pub fn interior(&self, inst: Option<InstId>) -> Range<usize> {
        inst.map_or(0..self.order.len(), |inst| self.position(inst) + 1..self.extent(inst).end)
    }

    /// The positions of the instructions under `region`.
    pub fn extent_of_region(&self, region: RegionId) -> Range<usize> {
        let insts = &self.body[region].insts;
        match (insts.first(), insts.last()) {
            (Some(&first), Some(&last)) => self.position(first)..self.extent(last).end,
            _ => 0..0,
        }
    }

    /// Those of `insts`, which are in order, whose positions are in `range`.
    pub fn within<'i>(&self, insts: &'i [InstId], range: Range<usize>) -> &'i [InstId] {
        let before = |limit: usize| insts.partition_point(|&inst| self.position(inst) < limit);
        &insts[before(range.start)..before(range.end.max(range.start))]
    }

    pub fn region_of(&self, inst: InstId) -> RegionId {
        self.site(inst).region
    }

    pub fn owner(&self, region: RegionId) -> Option<InstId> {
        self.owners[region]
    }

    /// The branch or the loop that holds `inst`.
    pub fn parent(&self, inst: InstId) -> Option<InstId> {
        self.owner(self.region_of(inst))
    }

    /// The loops around `inst`, innermost first.
    pub fn loops_around(&self, inst: InstId) -> impl Iterator<Item = InstId> {
        std::iter::successors(self.site(inst).innermost_loop, |&outer| self.site(outer).innermost_loop)
    }

    /// The region that defines `local`.
    pub fn home(&self, local: Local) -> RegionId {
        self.homes[local].expect("a local of this body")
    }

    /// Whether a region under `inst` defines `value`.
    pub fn is_defined_in(&self, value: Value, inst: InstId) -> bool {
        let owner = value.as_local().and_then(|local| self.owner(self.home(local)));
        owner.is_some_and(|owner| self.extent(inst).contains(&self.position(owner)))
    }

    /// Whether `inst` is under `region`.
    pub fn is_under(&self, inst: InstId, region: RegionId) -> bool {
        self.extent_of_region(region).contains(&self.position(inst))
    }

    /// Whether one invocation may run `later` after `earlier`.
    pub fn may_follow(&self, later: InstId, earlier: InstId) -> bool {
        let reach = self.loops_around(later).last().map_or(self.position(later), |it| self.extent(it).end);
        self.position(earlier) < reach
    }

    /// What a parameter of a loop's body counts.
    pub fn induction(&self, local: Local) -> Option<Induction> {
        self.inductions.get(&local).copied()
    }

    /// Which result of its instruction, or which parameter of its region, `local` is.
    pub fn slot(&self, local: Local) -> usize {
        let siblings = match self.body[local].def {
            Some(inst) => &self.body[inst].results,
            None => &self.body[self.home(local)].params,
        };
        siblings.iter().position(|&other| other == local).expect("a local is listed where it is defined")
    }

    fn site(&self, inst: InstId) -> &Site {
        self.sites[inst].as_ref().expect("an instruction of this body")
    }

    fn survey(&mut self, body: &Body, region: RegionId, innermost_loop: Option<InstId>) {
        for &param in &body[region].params {
            self.homes[param] = Some(region);
        }
        for &id in &body[region].insts {
            let start = self.order.len();
            self.order.push(id);
            let is_loop = matches!(body[id].kind, InstKind::Loop { .. });
            for inner in body[id].regions() {
                self.owners[inner] = Some(id);
                self.survey(body, inner, if is_loop { Some(id) } else { innermost_loop });
            }
            for &result in &body[id].results {
                self.homes[result] = Some(region);
            }
            self.sites[id] = Some(Site { extent: start..self.order.len(), region, innermost_loop });
        }
    }

    fn find_inductions(&self, module: &Module, id: InstId) -> Vec<(Local, Induction)> {
        let Some(shape) = LoopShape::new(&self.body, id) else { return Vec::new() };
        let mut found = Vec::new();
        for (variable, &initial) in shape.initial.iter().enumerate() {
            let local = shape.local(variable);
            if self.body[local].ty.as_scalar().is_some_and(|scalar| scalar.is_integer())
                && let Some(update) = shape.update(variable)
                && match (update.op, module.as_bits(update.operand)) {
                    (Op::Add | Op::Sub, _) | (Op::Shl | Op::Shr, Some(_)) => true,
                    (Op::Mul, Some(factor)) => factor.is_power_of_two(),
                    _ => false,
                }
                && !self.is_defined_in(update.operand, id)
            {
                found.push((local, Induction { of_loop: id, initial, op: update.op, step: update.operand }));
            }
        }
        found
    }
}
