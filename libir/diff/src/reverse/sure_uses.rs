//! Finds the values that an output is sure to depend on, each time that they are computed.
//!
//! Any other may be infinite or NaN while all outputs are finite, as in `select(x > 0, y * log(x), 0)`. Its gradient
//! is then zero, and a product with that must be zero too.

use kiln_ir::{Body, Inst, InstId, Local, Module, Op, RegionId, SideTable, Value};
use rustc_hash::FxHashMap;

use super::structure::While;
use crate::derivatives::Subject;
use crate::rules;

/// How many sums and products are looked through for an exponential.
const OVERFLOW_DEPTH: u32 = 3;

/// For each value, a bit for each part that is sure to be used.
type Uses = FxHashMap<Value, u32>;
const WHOLE: u32 = u32::MAX;

pub(super) fn sure_uses(
    module: &Module,
    subject: &Subject,
    is_reversed: &SideTable<InstId, bool>,
    is_result_used: bool,
) -> SideTable<Local, bool> {
    let mut search = Search { module, subject, is_reversed, is_sure: SideTable::default() };
    let returned = subject.code.body[Body::ROOT].exit.args();
    search.region(
        Body::ROOT,
        returned.iter().filter(|_| is_result_used).map(|&value| (value, WHOLE)).collect(),
    );
    search.is_sure
}

struct Search<'a> {
    module: &'a Module,
    subject: &'a Subject,
    is_reversed: &'a SideTable<InstId, bool>,
    is_sure: SideTable<Local, bool>,
}

impl Search<'_> {
    /// Gives the values from before `region` that are sure to be used if it runs, as those of its exit in `uses` are.
    fn region(&mut self, region: RegionId, mut uses: Uses) -> Uses {
        let body = &self.subject.code.body;
        for &id in body[region].insts.iter().rev().filter(|&&id| self.is_reversed[id]) {
            let inst = &body[id];
            let slots: Vec<usize> =
                (0..inst.results.len()).filter(|&at| self.take_whole(&mut uses, inst.results[at])).collect();
            for &slot in &slots {
                self.is_sure[inst.results[slot]] =
                    !inst.args.iter().any(|&arg| may_overflow(body, arg, OVERFLOW_DEPTH));
            }
            let passed: Vec<(Value, u32)> = if let Some(op) = inst.op() {
                let parts = self.parts_passed_on(id, op, !slots.is_empty());
                inst.args.iter().map(|&arg| (arg, parts)).collect()
            } else if let Some(shape) = While::of(body, id) {
                // A variable whose last value is used has each earlier one used too, if a trip passes it on.
                let variables: Vec<usize> =
                    slots.iter().map(|&slot| shape.variable_of_result(slot)).collect();
                let mut by_trip =
                    self.region(shape.body, variables.iter().map(|&at| (shape.next[at], WHOLE)).collect());
                let mut chained = variables.clone();
                chained.retain(|&at| self.take_whole(&mut by_trip, shape.variables[at]));
                if chained.len() < variables.len() {
                    self.forget(id);
                }
                chained.into_iter().map(|at| (shape.initial[at], WHOLE)).collect()
            } else {
                self.used_by_all_arms(inst, &slots).into_iter().collect()
            };
            for (value, parts) in passed
                .into_iter()
                .filter(|&(value, parts)| parts != 0 && self.subject.activity.is_active(value))
            {
                *uses.entry(value).or_default() |= parts;
            }
        }
        uses
    }

    fn used_by_all_arms(&mut self, branch: &Inst, slots: &[usize]) -> Uses {
        let body = &self.subject.code.body;
        let by_arms = (branch.regions().into_iter()).map(|arm| {
            self.region(arm, slots.iter().map(|&at| (body[arm].exit.args()[at], WHOLE)).collect())
        });
        let in_both = |mut all: Uses, by_arm: Uses| {
            all.iter_mut().for_each(|(value, parts)| *parts &= by_arm.get(value).copied().unwrap_or(0));
            all
        };
        by_arms.reduce(in_both).unwrap_or_default()
    }

    /// For a loop in which a later trip may replace what an earlier one has computed.
    fn forget(&mut self, inst: InstId) {
        let code = &self.subject.code;
        for &inner in &code.order[code.interior(Some(inst))] {
            code.body[inner].results.iter().for_each(|&result| self.is_sure[result] = false);
        }
    }

    fn take_whole(&self, uses: &mut Uses, local: Local) -> bool {
        let count = self.module.types.part_count(self.subject.code.body[local].ty).unwrap_or(u32::BITS);
        uses.remove(&local.into()).is_some_and(|parts| parts.trailing_ones() >= count.min(u32::BITS))
    }

    /// Of each operand.
    fn parts_passed_on(&self, inst: InstId, op: Op, is_result_sure: bool) -> u32 {
        let bit = |index: u32| if index < u32::BITS - 1 { 1 << index } else { 0 };
        match (op, self.subject.cells.of(inst)) {
            // What goes to other memory may never be read.
            (_, Some(cell)) if op.row().writes.is_some() && cell.is_hosts(self.module) => WHOLE,
            _ if !is_result_sure || rules::picks_an_operand(op) => 0,
            (Op::Extract(index), _) => bit(index),
            (Op::Swizzle(picked), _) => {
                picked.lanes().iter().fold(0, |parts, &lane| parts | bit(lane.into()))
            }
            (Op::ExtractDynamic | Op::Insert(_) | Op::Call(_), _) => 0,
            _ => WHOLE,
        }
    }
}

/// An exponential is infinite for quite ordinary operands, and a later division or `tanh` makes that finite again.
fn may_overflow(body: &Body, value: Value, depth: u32) -> bool {
    match body.def_op(value) {
        Some((Op::Exp | Op::Exp2 | Op::Sinh | Op::Cosh, _)) => true,
        Some((Op::Add | Op::Sub | Op::Neg | Op::Mul | Op::Fma | Op::Splat, operands)) if depth > 0 => {
            operands.iter().any(|&operand| may_overflow(body, operand, depth - 1))
        }
        _ => false,
    }
}
