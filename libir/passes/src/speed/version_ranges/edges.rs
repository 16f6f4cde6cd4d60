//! Finds the ops by which a kernel looks out for the edges of its data, and guesses what each does in the interior.

use kiln_ir::{Body, Exit, InstKind, Local, Op, RegionId, Scope, SideTable, Value};

use super::intervals::Interval;
use super::proof::Facts;
use crate::analysis::{is_index, negated};

/// With so many tests and clamps it pays to fold even those that a thread makes only once.
const MANY_EDGES: usize = 8;
/// A constant up to this is taken for the near edge, and a larger one for the far edge.
const WIDEST_MARGIN: i32 = 64;

/// A comparison, a `Min`, a `Max` or a remainder that may be about an edge.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    /// For a comparison, the answer that leads to most of the work.
    pub expected: Option<bool>,
}

pub(super) struct Edges {
    pub candidates: SideTable<Local, Option<Candidate>>,
    pub are_many: bool,
}

impl Edges {
    pub fn new(facts: &Facts) -> Edges {
        let mut search =
            Search { facts, candidates: SideTable::default(), is_seen: SideTable::default(), count: 0 };
        search.region(Body::ROOT);
        Edges { candidates: search.candidates, are_many: search.count >= MANY_EDGES }
    }
}

struct Search<'a> {
    facts: &'a Facts<'a>,
    candidates: SideTable<Local, Option<Candidate>>,
    is_seen: SideTable<Local, bool>,
    count: usize,
}

impl Search<'_> {
    /// Gives how much work the region holds.
    fn region(&mut self, region: RegionId) -> usize {
        let body = self.facts.body;
        let mut work = 0;
        for &id in &body[region].insts {
            let inst = &body[id];
            work += match inst.kind {
                InstKind::Op(Op::Index) => {
                    self.index(inst.args[1]);
                    1
                }
                InstKind::If { then, otherwise } => {
                    let arms = [then, otherwise]
                        .map(|arm| (matches!(body[arm].exit, Exit::Yield(_)), self.region(arm)));
                    self.condition(inst.args[0], (arms[0] != arms[1]).then_some(arms[0] > arms[1]));
                    1 + arms[0].1 + arms[1].1
                }
                _ => 1 + inst.regions().into_iter().map(|inner| self.region(inner)).sum::<usize>(),
            };
        }
        work
    }

    /// The op that gives `value`, if it differs between invocations and has not been looked at.
    fn visit(&mut self, value: Value) -> Option<(Local, Op)> {
        let (local, (op, _)) = (value.as_local()?, self.facts.body.def_op(value)?);
        let is_new = !std::mem::replace(&mut self.is_seen[local], true);
        (is_new && !self.facts.uniformity().is_uniform(value, Scope::Device)).then_some((local, op))
    }

    fn operands(&self, local: Local) -> &'_ [Value] {
        self.facts.body.def_op(local.into()).map_or(&[], |(_, args)| args)
    }

    fn add(&mut self, local: Local, expected: Option<bool>) {
        self.candidates[local] = Some(Candidate { expected });
        self.count += 1;
    }

    fn condition(&mut self, condition: Value, expected: Option<bool>) {
        let Some((local, op)) = self.visit(condition) else { return };
        match (op, self.operands(local)) {
            (Op::Not, &[inner]) => self.condition(inner, expected.map(|answer| !answer)),
            (Op::And | Op::Or, &[left, right]) => {
                let of_each = expected.filter(|&answer| answer == (op == Op::And));
                self.condition(left, of_each);
                self.condition(right, of_each);
            }
            (_, &[left, _])
                if negated(op).is_some() && is_index(self.facts.module.type_of(self.facts.body, left)) =>
            {
                self.add(local, expected);
            }
            _ => {}
        }
    }

    /// Clamps and selects count only on the way to an index. Elsewhere they are arithmetic.
    fn index(&mut self, index: Value) {
        if !is_index(self.facts.module.type_of(self.facts.body, index)) {
            return;
        }
        let Some((local, op)) = self.visit(index) else { return };
        match (op, self.operands(local)) {
            (Op::Min | Op::Max | Op::Rem | Op::Mod, _) => self.add(local, None),
            (Op::Select, &[condition, if_true, if_false]) => {
                let moves =
                    [if_true, if_false].map(|arm| !self.facts.uniformity().is_uniform(arm, Scope::Device));
                self.condition(condition, (moves[0] != moves[1]).then_some(moves[0]));
            }
            _ => {}
        }
        for operand in self.operands(local).to_vec() {
            self.index(operand);
        }
    }
}

/// Whether `edge`, which does not move with the workgroup, is likely to lie before the interior and not beyond it.
pub(super) fn is_near_edge(edge: &Interval) -> bool {
    edge.low.as_constant().is_some_and(|low| low as i32 <= WIDEST_MARGIN)
}

/// An interval whose needs are that no value of `lesser` is negative, and all are below those of `greater`, or with
/// `or_equal` at most as large.
pub(super) fn all_less(lesser: Interval, greater: Interval, or_equal: bool) -> Option<Interval> {
    // In this form the tests of all the near edges are one.
    if let Some(margin) = lesser.as_constant().filter(|margin| (0..=WIDEST_MARGIN).contains(margin)) {
        return greater.offset(-margin - i32::from(!or_equal)).natural()?.needing(&lesser.needs);
    }
    let greater = greater.natural()?;
    lesser.below(greater.low.clone().offset(or_equal.into()))?.needing(&greater.needs)
}
