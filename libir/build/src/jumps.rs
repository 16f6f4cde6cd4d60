//! Jumps to the end of an `If` or a `Switch`, which the IR lacks: WGSL's `break` in a `switch`, and SPIR-V's
//! branch to a merge block from deep in its construct.
//!
//! A reader closes a region with [`End::Jump`], and lands the label once the construct's arms are built. What
//! a jump skips then moves into the arm that does not jump, or where that cannot be, behind a flag:
//!
//! ```text
//! if a { jump }; x                 if a {} else { x }
//! if a { if b { jump } }; x        if a { if b { left = true } }; if left {} else { x }
//! ```
//!
//! No code is copied, so convergent ops keep their invocations. Values may end up outside their region, which
//! [`repair_scopes`](super::repair_scopes) mends. No jump may cross a loop.

use std::mem::take;

use kiln_ir::{Body, Builder, Exit, InstId, OpenRegion, RegionId, SideTable, Type, Value};
use rustc_hash::FxHashSet;

/// How often code moves into an arm before flags take over, which add no depth.
const MOST_NESTED_MOVES: u32 = 12;

/// The end of one construct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

/// How control leaves a sequence of instructions.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Exit(Exit),
    Jump(Label),
}

impl End {
    /// Control goes on to whatever follows.
    pub const NEXT: End = End::Exit(Exit::DONE);
    pub const NEVER: End = End::Exit(Exit::Unreachable);

    /// How control leaves an `If` or a `Switch` with these arms, whose label has landed.
    pub fn after(body: &Body, arms: &[RegionId]) -> End {
        if arms.iter().any(|&arm| body[arm].exit == Exit::DONE) { End::NEXT } else { End::NEVER }
    }
}

/// The jumps of one function that have not landed yet.
#[derive(Default)]
pub struct Jumps {
    /// Such a region's exit is `Unreachable` meanwhile.
    pending: SideTable<RegionId, Option<Label>>,
    is_used: Vec<bool>,
}

impl Jumps {
    pub fn label(&mut self) -> Label {
        self.is_used.push(false);
        Label(self.is_used.len() - 1)
    }

    /// Closes an arm of the construct whose label, if it has one, is `own`.
    pub fn close(&mut self, b: &mut Builder, open: OpenRegion, end: End, own: Option<Label>) -> RegionId {
        match end {
            End::Exit(exit) => b.end_region(open, exit),
            End::Jump(label) if own == Some(label) => b.end_region(open, Exit::DONE),
            End::Jump(label) => {
                let region = b.end_region(open, Exit::Unreachable);
                self.pending[region] = Some(label);
                self.is_used[label.0] = true;
                region
            }
        }
    }

    /// Removes the jumps to `label` from the arms of its construct, which must be appended next.
    pub fn land(&mut self, b: &mut Builder, label: Label, arms: &[RegionId]) {
        if !self.is_used[label.0] {
            return;
        }
        let mut landing = Landing { jumps: self, label, jumping: FxHashSet::default(), flag: None };
        for &arm in arms {
            landing.find(&b.body, arm);
            landing.lower(b, arm, true, 0);
        }
    }

    /// Appends the instructions of a closed region in place of a construct, and gives its end.
    pub fn splice(&mut self, b: &mut Builder, region: RegionId) -> End {
        take(&mut b.body[region].insts).into_iter().for_each(|inst| b.append(inst));
        self.pending[region].take().map_or_else(|| End::Exit(take(&mut b.body[region].exit)), End::Jump)
    }
}

struct Landing<'j> {
    jumps: &'j mut Jumps,
    label: Label,
    /// The instructions that hold a jump to the label.
    jumping: FxHashSet<InstId>,
    /// A variable that says that a jump was taken.
    flag: Option<Value>,
}

impl Landing<'_> {
    fn find(&mut self, body: &Body, region: RegionId) -> bool {
        let mut found = self.ends_in_jump(region);
        for &inst in &body[region].insts {
            for inner in body[inst].regions() {
                if self.find(body, inner) {
                    self.jumping.insert(inst);
                    found = true;
                }
            }
        }
        found
    }

    /// Makes `region` yield where it jumped. `is_last` says that nothing in the construct runs after it.
    fn lower(&mut self, b: &mut Builder, region: RegionId, is_last: bool, moves: u32) {
        let Some(position) = b.body[region].insts.iter().position(|inst| self.jumping.contains(inst)) else {
            if self.ends_in_jump(region) {
                self.end_plainly(b, region);
                if !is_last {
                    let (flag, yes) = (self.flag(b), b.bool(true));
                    extend(b, region, |b| b.store(flag, yes));
                }
            }
            return;
        };
        let arms = b.body[b.body[region].insts[position]].regions();
        let rest = b.body[region].insts.split_off(position + 1);
        let has_plain_end = match self.jumps.pending[region] {
            Some(label) => label == self.label && is_last,
            None => matches!(b.body[region].exit, Exit::Yield(_) | Exit::Unreachable),
        };
        if rest.is_empty() && has_plain_end {
            self.end_plainly(b, region);
            arms.into_iter().for_each(|arm| self.lower(b, arm, is_last, moves));
        } else if let Some(arm) = self.only_way_on(&b.body, &arms).filter(|_| moves < MOST_NESTED_MOVES) {
            b.body[arm].insts.extend(rest);
            self.move_end(b, region, arm);
            arms.into_iter().for_each(|arm| self.lower(b, arm, is_last, moves + 1));
        } else {
            arms.into_iter().for_each(|arm| self.lower(b, arm, false, moves));
            self.guard(b, region, &rest, is_last, moves);
        }
    }

    /// Ends `region` with `rest` and its own exit, in stretches that each run only if no jump was taken.
    fn guard(&mut self, b: &mut Builder, region: RegionId, rest: &[InstId], is_last: bool, moves: u32) {
        let flag = self.flag(b);
        let mut stretches: Vec<_> = rest.split_inclusive(|inst| self.jumping.contains(inst)).collect();
        if rest.last().is_none_or(|inst| self.jumping.contains(inst)) && b.body[region].exit != Exit::DONE {
            stretches.push(&[]);
        }
        for (index, &insts) in stretches.iter().enumerate() {
            let stretch = b.region(|_| Exit::DONE);
            b.body[stretch].insts.extend(insts);
            let is_final = index + 1 == stretches.len();
            if is_final {
                self.move_end(b, region, stretch);
            }
            self.lower(b, stretch, is_last && is_final, moves);
            extend(b, region, |b| {
                let (left, nothing) = (b.load(flag), b.region(|_| Exit::DONE));
                b.push_if(left, nothing, stretch);
            });
        }
    }

    /// The arm through which control goes on, if there is one alone and it holds no jump.
    fn only_way_on(&self, body: &Body, arms: &[RegionId]) -> Option<RegionId> {
        let mut open = arms.iter().copied().filter(|&arm| body[arm].exit == Exit::DONE);
        let arm = open.next().filter(|_| open.next().is_none())?;
        body[arm].insts.iter().all(|inst| !self.jumping.contains(inst)).then_some(arm)
    }

    fn ends_in_jump(&self, region: RegionId) -> bool {
        self.jumps.pending[region] == Some(self.label)
    }

    fn end_plainly(&mut self, b: &mut Builder, region: RegionId) {
        self.jumps.pending[region] = None;
        b.body[region].exit = Exit::DONE;
    }

    fn move_end(&mut self, b: &mut Builder, from: RegionId, to: RegionId) {
        self.jumps.pending[to] = self.jumps.pending[from];
        b.body[to].exit = take(&mut b.body[from].exit);
        self.end_plainly(b, from);
    }

    /// Declared just before the construct, so that it is false each time that is entered.
    fn flag(&mut self, b: &mut Builder) -> Value {
        *self.flag.get_or_insert_with(|| {
            let flag = b.var(Type::BOOL, None);
            b.name(flag, "left")
        })
    }
}

/// Adds what `fill` builds to the end of a closed region.
pub(super) fn extend(b: &mut Builder, region: RegionId, fill: impl FnOnce(&mut Builder)) {
    let added = b.region(|b| {
        fill(b);
        Exit::DONE
    });
    let insts = take(&mut b.body[added].insts);
    b.body[region].insts.extend(insts);
}
