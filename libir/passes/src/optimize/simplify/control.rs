//! The rules for `If`, `Switch` and `Loop`. Each gives the exit that ends the open region, if control
//! cannot pass the instruction.

use kiln_ir::{Builder, Exit, InstId, InstKind, Local, Op, RegionId, Type, Value, Values};
use rustc_hash::FxHashSet;

use super::Simplifier;
use crate::analysis::{LoopExits, LoopShape};
use crate::optimize::join_exits::{ExitKind, join_exits};
use crate::optimize::speculation::can_speculate;

/// How many instructions of both arms, and selects, may replace a branch.
const SELECT_COST: usize = 6;

impl Simplifier<'_> {
    pub(super) fn branch(
        &mut self,
        b: &mut Builder,
        id: InstId,
        mut then: RegionId,
        mut otherwise: RegionId,
    ) -> Option<Exit> {
        let mut condition = b.body[id].args[0];
        if let Some((Op::Not, &[inner])) = b.body.def_op(condition) {
            (condition, then, otherwise) = (inner, otherwise, then);
            b.body[id].kind = InstKind::If { then, otherwise };
            b.body[id].args[0] = condition;
        }
        if let Some(holds) = self.truth(b, condition) {
            return self.splice(b, id, if holds { then } else { otherwise });
        }
        let is_guard =
            |leaving: RegionId, staying: RegionId| match (&b.body[leaving].exit, &b.body[staying].exit) {
                (Exit::Yield(_), _) => false,
                (_, Exit::Yield(_)) => true,
                (exit, other) => {
                    matches!((exit, other), (Exit::Break(_), Exit::Continue(_)))
                        && b.body[leaving].insts.is_empty()
                }
            };
        if is_guard(then, otherwise) {
            return self.guard(b, id, true, then, otherwise);
        } else if is_guard(otherwise, then) {
            return self.guard(b, id, false, otherwise, then);
        }
        self.region(b, then, Some((condition, true)));
        self.region(b, otherwise, Some((condition, false)));
        let is_logic = matches!(b.body[id].results[..], [result] if b.body[result].ty == Type::BOOL);
        if (is_logic || !self.keeps_branches) && is_worth_selecting(b, id, [then, otherwise]) {
            self.select(b, id, [then, otherwise]);
            return None;
        }
        self.finish_arms(b, id)
    }

    /// `if c { leave } else { X }` becomes `if c { leave }; X`.
    fn guard(
        &mut self,
        b: &mut Builder,
        id: InstId,
        leaves_if: bool,
        leaving: RegionId,
        staying: RegionId,
    ) -> Option<Exit> {
        let condition = b.body[id].args[0];
        self.region(b, leaving, Some((condition, leaves_if)));
        b.append(id);
        self.assume(condition, !leaves_if);
        let ending = self.splice(b, id, staying);
        b.body[staying].exit = Exit::DONE;
        b.body[id].results.clear();
        ending
    }

    /// Runs both arms, which are already simplified, and picks each result.
    fn select(&mut self, b: &mut Builder, id: InstId, arms: [RegionId; 2]) {
        let (condition, span) = (b.body[id].args[0], b.body[id].span);
        let [if_true, if_false] = arms.map(|arm| self.empty_into_open_region(b, arm));
        b.span = span;
        let selected: Values = (if_true.args().iter().zip(if_false.args()))
            .map(|(&one, &other)| self.emit(b, Op::Select, b.type_of(one), &[condition, one, other]))
            .collect();
        b.replace_results(id, &selected, &mut self.replaced);
    }

    pub(super) fn switch(&mut self, b: &mut Builder, id: InstId) -> Option<Exit> {
        let InstKind::Switch { cases, default } = &b.body[id].kind else { return None };
        let selector = b.module.as_bits(b.body[id].args[0]).map(|bits| bits as u32);
        if selector.is_some() || cases.is_empty() {
            let taken = cases.iter().find(|case| selector.is_some_and(|bits| case.values.contains(&bits)));
            return self.splice(b, id, taken.map_or(*default, |case| case.region));
        }
        b.body[id].regions().into_iter().for_each(|arm| self.region(b, arm, None));
        self.finish_arms(b, id)
    }

    fn finish_arms(&mut self, b: &mut Builder, id: InstId) -> Option<Exit> {
        b.append(id);
        let mut yielding = b.body[id].regions();
        yielding.retain(|arm| matches!(b.body[*arm].exit, Exit::Yield(_)));
        if yielding.is_empty() {
            b.body[id].results.clear();
            return Some(Exit::Unreachable);
        }
        // What two arms both see is defined outside them.
        self.bypass_results(b, id, &yielding, |_| yielding.len() > 1);
        None
    }

    pub(super) fn repeat(
        &mut self,
        b: &mut Builder,
        id: InstId,
        body: RegionId,
        continuing: RegionId,
    ) -> Option<Exit> {
        let shape = LoopShape::new(&b.body, id)?;
        let runs_once = shape.exits.continues.is_empty();
        for (variable, &initial) in shape.initial.iter().enumerate() {
            if runs_once || shape.is_invariant(variable) {
                self.replaced[b.body[body].params[variable]] = Some(initial);
                self.replaced[b.body[continuing].params[variable]] = Some(initial);
            }
        }
        if runs_once && join_exits(b, body, ExitKind::Break) {
            if let Exit::Break(values) = &b.body[body].exit {
                b.body[body].exit = Exit::yielding(values);
            }
            return self.splice(b, id, body);
        }
        self.region(b, body, None);
        self.region(b, continuing, None);
        b.append(id);
        if !b.body[id].results.is_empty() {
            let initial: FxHashSet<Value> = b.body[id].args.iter().copied().collect();
            let breaks = LoopExits::new(&b.body, body).breaks;
            self.bypass_results(b, id, &breaks, |local| initial.contains(&local.into()));
        }
        None
    }

    /// Replaces each result for which all of `sources` give one value, if that is visible afterwards.
    fn bypass_results(
        &mut self,
        b: &Builder,
        id: InstId,
        sources: &[RegionId],
        is_visible: impl Fn(Local) -> bool,
    ) {
        for (position, &result) in b.body[id].results.iter().enumerate() {
            let mut given = sources.iter().map(|&region| b.body[region].exit.args()[position]);
            if let Some(first) = given.next()
                && given.all(|other| other == first)
                && first.as_local().is_none_or(&is_visible)
            {
                self.replaced[result] = Some(first);
            }
        }
    }

    /// Puts the code of `arm` in the open region, and what it yields in place of the results of `id`.
    fn splice(&mut self, b: &mut Builder, id: InstId, arm: RegionId) -> Option<Exit> {
        match self.empty_into_open_region(b, arm) {
            Exit::Yield(values) => {
                b.replace_results(id, &values, &mut self.replaced);
                None
            }
            ending => Some(ending),
        }
    }

    fn empty_into_open_region(&mut self, b: &mut Builder, arm: RegionId) -> Exit {
        let (insts, exit) = (std::mem::take(&mut b.body[arm].insts), std::mem::take(&mut b.body[arm].exit));
        self.fill(b, insts, exit)
    }
}

fn is_worth_selecting(b: &Builder, id: InstId, arms: [RegionId; 2]) -> bool {
    let results = &b.body[id].results;
    let [then, otherwise] = arms.map(|arm| &b.body[arm]);
    let is_cheap = |&inst: &InstId| {
        can_speculate(b.module, &b.body, &b.body[inst]) && b.body[inst].op().is_some_and(|op| !is_costly(op))
    };
    let differing = then
        .exit
        .args()
        .iter()
        .zip(otherwise.exit.args())
        .filter(|(one, other): &(&Value, &Value)| one != other);
    matches!((&then.exit, &otherwise.exit), (Exit::Yield(_), Exit::Yield(_)))
        && then.insts.len() + otherwise.insts.len() + differing.count() <= SELECT_COST
        && results.iter().all(|&result| b.body[result].ty.as_lanes().is_some())
        && then.insts.iter().chain(&otherwise.insts).all(is_cheap)
}

fn is_costly(op: Op) -> bool {
    use Op::*;
    op.is_transcendental()
        || matches!(op, Div | Rem | Mod | Sqrt | Rsqrt | Length | Distance | Normalize | Refract | SmoothStep)
        || matches!(op, MatMul | MatScale | Determinant | Inverse)
}
