//! Gives a region one exit of some kind in place of several, by moving what follows an early exit into the
//! other arm. The same invocations run each instruction as before.
//!
//! ```text
//! if c { return a }; X; return b    =>    r = if c { yield a } else { X; yield b }; return r
//! ```

use kiln_ir::{Body, Builder, Exit, InstId, InstKind, Local, RegionId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many times code may move one level deeper.
const MOVES: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExitKind {
    Return,
    Break,
    Continue,
}

impl ExitKind {
    fn is(self, exit: &Exit) -> bool {
        matches!(
            (self, exit),
            (ExitKind::Return, Exit::Return(_))
                | (ExitKind::Break, Exit::Break(_))
                | (ExitKind::Continue, Exit::Continue(_))
        )
    }
}

/// Leaves the exit of `region`, the root or a loop's body, as its only one of kind `target`. False, with
/// nothing changed, if that would take a flag or too much nesting.
pub(crate) fn join_exits(b: &mut Builder, region: RegionId, target: ExitKind) -> bool {
    let mut joiner =
        Joiner { target, holders: FxHashSet::default(), moves: 0, replaced: FxHashMap::default() };
    joiner.find_holders(&b.body, region);
    if joiner.holders.is_empty() {
        return true;
    }
    if !joiner.fits(&b.body, region, false) {
        return false;
    }
    joiner.join(b, region);
    joiner.substitute(&mut b.body, region);
    true
}

struct Joiner {
    target: ExitKind,
    /// The instructions that have such an exit somewhere inside.
    holders: FxHashSet<InstId>,
    moves: u32,
    replaced: FxHashMap<Local, Value>,
}

impl Joiner {
    fn find_holders(&mut self, body: &Body, region: RegionId) -> bool {
        let mut found = self.target.is(&body[region].exit);
        for &id in &body[region].insts {
            if self.target != ExitKind::Return && matches!(body[id].kind, InstKind::Loop { .. }) {
                continue;
            }
            for inner in body[id].regions() {
                if self.find_holders(body, inner) {
                    self.holders.insert(id);
                    found = true;
                }
            }
        }
        found
    }

    /// `followed`: whether instructions will be appended to `region`.
    fn fits(&mut self, body: &Body, region: RegionId, followed: bool) -> bool {
        let insts = &body[region].insts;
        insts.iter().enumerate().all(|(position, &id)| {
            if !self.holders.contains(&id) {
                return true;
            }
            let (arms, followed) = (body[id].regions(), followed || position + 1 < insts.len());
            let yields = |arm: RegionId| matches!(body[arm].exit, Exit::Yield(_));
            // The invocations in one case of a switch need not run together, so nothing moves into one.
            let room = match body[id].kind {
                InstKind::If { .. } => 1,
                InstKind::Switch { .. } => 0,
                _ => return false,
            };
            self.moves += u32::from(followed);
            self.moves <= MOVES
                && (!followed || arms.iter().filter(|&&arm| yields(arm)).count() <= room)
                && arms.into_iter().all(|arm| self.fits(body, arm, followed && yields(arm)))
        })
    }

    fn join(&mut self, b: &mut Builder, region: RegionId) {
        let Some(position) = b.body[region].insts.iter().position(|id| self.holders.contains(id)) else {
            return;
        };
        let holder = b.body[region].insts[position];
        let mut rest = b.body[region].insts.split_off(position + 1);
        let exit = std::mem::take(&mut b.body[region].exit);
        let results = std::mem::take(&mut b.body[holder].results);
        let mut joined = None;
        for arm in b.body[holder].regions() {
            if let Exit::Yield(values) = &b.body[arm].exit {
                self.replaced.extend(results.iter().copied().zip(values.iter().copied()));
                b.body[arm].exit = exit.clone();
                self.resolve(b.body[arm].exit.args_mut());
                b.body[arm].insts.append(&mut rest);
            }
            self.join(b, arm);
            if self.target.is(&b.body[arm].exit) {
                let yielding = Exit::yielding(b.body[arm].exit.args());
                joined = Some(std::mem::replace(&mut b.body[arm].exit, yielding));
            }
        }
        let Some(mut joined) = joined else { return };
        for value in joined.args_mut() {
            let result = b.new_local(b.type_of(*value), Some(holder));
            b.body[holder].results.push(result);
            *value = result.into();
        }
        b.body[region].exit = joined;
    }

    fn substitute(&self, body: &mut Body, region: RegionId) {
        for position in 0..body[region].insts.len() {
            let id = body[region].insts[position];
            self.resolve(&mut body[id].args);
            body[id].regions().into_iter().for_each(|inner| self.substitute(body, inner));
        }
        self.resolve(body[region].exit.args_mut());
    }

    /// What an arm yields may itself be the result of an inner holder.
    fn resolve(&self, values: &mut [Value]) {
        for value in values {
            while let Some(&replacement) = value.as_local().and_then(|local| self.replaced.get(&local)) {
                *value = replacement;
            }
        }
    }
}
