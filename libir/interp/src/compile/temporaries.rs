//! Reuses the registers of ops' results after their last use, so that those in use stay in the host's cache.
//!
//! Several values may share a register, so each register counts its holders.

use kiln_ir::{Body, InstId, Local, Op, RegionId, SideTable, Value};
use smallvec::SmallVec;

use super::Compiler;
use crate::program::Reg;

#[derive(Default)]
pub(super) struct Temporaries {
    /// For each register; 0 for one that is free, or is not reused.
    holders: Vec<u32>,
    free: Vec<Reg>,
    /// Those that the op being compiled has taken.
    taken: Vec<Reg>,
}

/// When each op's result is last needed.
#[derive(Default)]
pub(super) struct Lifetimes {
    /// The instruction of the result's own region that uses it last, or holds that use; `None` for the exit.
    last_use: SideTable<Local, Option<InstId>>,
    /// One more than the depth of that region; 0 for a local that is no op's result.
    depth: SideTable<Local, usize>,
    ending: SideTable<InstId, SmallVec<[Local; 2]>>,
}

impl Lifetimes {
    pub fn new(body: &Body) -> Lifetimes {
        let mut lifetimes = Lifetimes::default();
        lifetimes.survey(body, Body::ROOT, &mut Vec::new());
        for local in body.locals.ids() {
            if let Some(inst) = lifetimes.last_use[local] {
                lifetimes.ending[inst].push(local);
            }
        }
        lifetimes
    }

    /// `path` has the instruction that is under way in each enclosing region.
    fn survey(&mut self, body: &Body, region: RegionId, path: &mut Vec<InstId>) {
        for &id in &body[region].insts {
            let inst = &body[id];
            path.push(id);
            self.note_uses(&inst.args, path);
            // These go back to the array and the index that their pointers were made of.
            if let Some(Op::CopyAsync(_) | Op::CoopLoad(_) | Op::CoopStore(_)) = inst.op() {
                for index in inst.args.iter().filter_map(|&arg| body.def(arg)) {
                    if index.op() == Some(Op::Index) {
                        self.note_uses(&index.args, path);
                    }
                }
            }
            for inner in inst.regions() {
                self.survey(body, inner, path);
            }
            if let Some(result) = inst.op().and(inst.result()) {
                self.depth[result] = path.len();
                self.last_use[result] = Some(id);
            }
            path.pop();
        }
        self.note_uses(body[region].exit.args(), path);
    }

    fn note_uses(&mut self, values: &[Value], path: &[InstId]) {
        for local in values.iter().filter_map(|value| value.as_local()) {
            if let Some(depth) = self.depth[local].checked_sub(1) {
                self.last_use[local] = path.get(depth).copied();
            }
        }
    }
}

impl Temporaries {
    /// Makes one more value the holder of `regs`.
    pub fn hold(&mut self, regs: &[Reg]) {
        for &reg in regs {
            if let Some(holders @ 1..) = self.holders.get_mut(reg as usize) {
                *holders += 1;
            }
        }
    }

    fn release(&mut self, regs: &[Reg]) {
        for &reg in regs {
            if let Some(holders @ 1..) = self.holders.get_mut(reg as usize) {
                *holders -= 1;
                self.free.extend((*holders == 0).then_some(reg));
            }
        }
    }

    fn release_taken(&mut self) {
        let taken = std::mem::take(&mut self.taken);
        self.release(&taken);
    }
}

impl Compiler<'_> {
    /// A register that lasts to the end of this op, and then as long as a value holds it.
    pub(super) fn temporary(&mut self) -> Reg {
        let reg = self.temporaries.free.pop().unwrap_or_else(|| self.fresh(1));
        let Temporaries { holders, taken, .. } = &mut self.temporaries;
        holders.resize(holders.len().max(reg as usize + 1), 0);
        holders[reg as usize] = 1;
        taken.push(reg);
        reg
    }

    /// Frees what nothing needs after `inst`.
    pub(super) fn release_after(&mut self, inst: InstId) {
        self.temporaries.release_taken();
        for &local in &self.lifetimes.ending[inst] {
            self.temporaries.release(&self.locals[local]);
        }
    }

    /// Frees what the exit of `region` has used, and forgets the registers that end with the region.
    pub(super) fn release_region(&mut self, body: &Body, region: RegionId) {
        self.temporaries.release_taken();
        for inst in body[region].insts.iter().map(|&id| &body[id]) {
            let result = inst.op().and(inst.result());
            if let Some(result) = result.filter(|&result| self.lifetimes.last_use[result].is_none()) {
                self.temporaries.release(&self.locals[result]);
            }
        }
        self.temporaries.free.retain(|&reg| reg < self.used.registers as Reg);
    }
}
