//! Spells a branch around one access, or around some asynchronous copies, with predicates. `ptxas` can then
//! schedule them among the code around.

use kiln_ir::{Effects, Exit, InstId, InstKind, Op, RegionId, Value};
use smallvec::SmallVec;

use super::Emitter;
use crate::code::Class::Pred;
use crate::code::{Operand, compute};

/// Conditions, each with the answer for which an access happens.
type Conditions = SmallVec<[(Value, bool); 2]>;

impl Emitter<'_, '_> {
    /// Writes `id`, if it is such a branch, and gives whether it is.
    pub(super) fn predicate(&mut self, id: InstId) -> bool {
        let (inst, mut conditions) = (&self.body[id], Conditions::new());
        if let Some(access) = self.guarded_access(id, &mut conditions) {
            let guard = self.guard(&conditions);
            let loaded = self.access(access, guard);
            inst.results.iter().for_each(|&result| self.values[result] = loaded.clone());
            return true;
        }
        let Some((arm, answer)) = self.only_arm(id).filter(|&(arm, _)| self.only_starts_copies(arm)) else {
            return false;
        };
        let guard = self.guard(&[(inst.args[0], answer)]);
        for &id in &self.body[arm].insts {
            match (self.body[id].op(), &self.body[id].args[..]) {
                (Some(Op::CopyAsync(count)), &[to, from]) => self.start_copy(to, from, count, guard),
                _ => self.op(id),
            }
        }
        true
    }

    /// The arm of an `If` whose other arm only yields zeros, and the answer that leads there.
    fn only_arm(&self, id: InstId) -> Option<(RegionId, bool)> {
        let InstKind::If { then, otherwise } = self.body[id].kind else { return None };
        let is_idle = |arm: RegionId| match &self.body[arm].exit {
            Exit::Yield(values) => {
                self.body[arm].insts.is_empty() && values.iter().all(|&it| self.module.is_zero(it))
            }
            _ => false,
        };
        is_idle(otherwise).then_some((then, true)).or_else(|| is_idle(then).then_some((otherwise, false)))
    }

    fn guarded_access(&self, id: InstId, conditions: &mut Conditions) -> Option<InstId> {
        let (arm, answer) = self.only_arm(id)?;
        let (&[inner], Exit::Yield(values)) = (&self.body[arm].insts[..], &self.body[arm].exit) else {
            return None;
        };
        if !values.is_empty() && values[..] != [self.body[inner].result()?.into()] {
            return None;
        }
        conditions.push((self.body[id].args[0], answer));
        match self.body[inner].op() {
            Some(Op::Load) if self.module.types.contents(self.type_of(self.body[inner].args[0])).handles => {
                None
            }
            Some(Op::Load | Op::Store | Op::LoadWide | Op::StoreWide | Op::Atomic(..)) => Some(inner),
            Some(_) => None,
            None => self.guarded_access(inner, conditions),
        }
    }

    fn only_starts_copies(&self, region: RegionId) -> bool {
        let ops = self.body[region].insts.iter().map(|&id| self.body[id].op());
        let mut effects = ops.filter(|op| op.is_none_or(|op| op.effects() != Effects::PURE)).peekable();
        self.body[region].exit == Exit::DONE
            && effects.peek().is_some()
            && effects.all(|op| matches!(op, Some(Op::CopyAsync(_))))
    }

    fn guard(&mut self, conditions: &[(Value, bool)]) -> Option<Operand> {
        let mut tests = SmallVec::<[Operand; 2]>::new();
        for &(condition, answer) in conditions {
            let condition = self.operand(condition);
            tests.push(if answer { condition } else { compute!(self, Pred, "not.pred {condition}") });
        }
        self.all(tests)
    }
}
