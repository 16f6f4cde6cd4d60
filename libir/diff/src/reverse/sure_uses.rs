//! Finds the values that an output is sure to depend on, each time that they are computed.
//!
//! Any other may be infinite or NaN while all outputs are finite, as in `select(x > 0, y * log(x), 0)`. Its gradient
//! is then zero, and a product with that must be zero too.

use kiln_ir::{Body, InstId, Local, Module, Op, RegionId, SideTable, Space, Value};
use rustc_hash::FxHashSet;

use super::structure::While;
use crate::derivatives::Subject;
use crate::rules;

pub(super) fn sure_uses(
    module: &Module,
    subject: &Subject,
    is_reversed: &SideTable<InstId, bool>,
    is_result_used: bool,
) -> SideTable<Local, bool> {
    let mut search = Search { module, subject, is_reversed, is_sure: SideTable::default() };
    let returned = subject.code.body[Body::ROOT].exit.args();
    search.region(Body::ROOT, returned.iter().copied().filter(|_| is_result_used).collect());
    search.is_sure
}

struct Search<'a> {
    module: &'a Module,
    subject: &'a Subject,
    is_reversed: &'a SideTable<InstId, bool>,
    is_sure: SideTable<Local, bool>,
}

impl Search<'_> {
    /// Gives the values from before `region` that are sure to be used if it runs, as those of its exit in `used` are.
    fn region(&mut self, region: RegionId, mut used: FxHashSet<Value>) -> FxHashSet<Value> {
        let body = &self.subject.code.body;
        for &id in body[region].insts.iter().rev().filter(|&&id| self.is_reversed[id]) {
            let inst = &body[id];
            let slots: Vec<usize> =
                (0..inst.results.len()).filter(|&at| used.remove(&inst.results[at].into())).collect();
            slots.iter().for_each(|&slot| self.is_sure[inst.results[slot]] = true);
            if let Some(op) = inst.op() {
                used.extend(inst.args.iter().filter(|_| self.passes_all_on(id, op, !slots.is_empty())));
            } else if let Some(shape) = While::of(body, id) {
                // A loop that makes no trip is rare, and sums of products are common.
                let variables: Vec<usize> =
                    slots.iter().map(|&slot| shape.variable_of_result(slot)).collect();
                let mut by_trip =
                    self.region(shape.body, variables.iter().map(|&at| shape.next[at]).collect());
                let first_trip =
                    (0..shape.variables.len()).filter(|&at| by_trip.remove(&shape.variables[at].into()));
                used.extend(first_trip.chain(variables).map(|at| shape.initial[at]));
                used.extend(by_trip);
            } else {
                let by_arms = inst
                    .regions()
                    .into_iter()
                    .map(|arm| self.region(arm, slots.iter().map(|&at| body[arm].exit.args()[at]).collect()));
                used.extend(by_arms.reduce(|all, by_arm| &all & &by_arm).unwrap_or_default());
            }
        }
        used.retain(|&value| self.subject.activity.is_active(value));
        used
    }

    fn passes_all_on(&self, inst: InstId, op: Op, is_result_sure: bool) -> bool {
        match self.subject.cells.of(inst) {
            // A tile is often filled beyond the part that is read.
            Some(cell) if op.row().writes.is_some() => cell.space(self.module) != Space::Workgroup,
            _ => (op == Op::Var || is_result_sure) && !rules::picks_an_operand(op),
        }
    }
}
