//! Tells the race checker of accesses, and of the fences and atomics that order them.

use kiln_ir::{AtomicOp, Barrier, GlobalId, Id, Ordering, Scope, Space};

use super::{Executed, Executor};
use crate::program::{Address, Atomic};
use crate::races::{Class, Kind, Knowledge, Race, Standpoint, Visitor};
use crate::state::lanes;

/// For each [`Class`], whether `barrier` orders it.
pub fn classes(barrier: Barrier) -> [bool; 3] {
    [barrier.workgroup_memory, barrier.storage, barrier.textures]
}

impl Executor<'_, '_> {
    /// Checks an access to workgroup memory or to a writable buffer.
    #[inline]
    pub(super) fn check_access(
        &mut self,
        space: Space,
        address: Address,
        kind: Kind,
        uses_old_value: bool,
        lane: usize,
    ) -> Executed {
        let class = if space == Space::Workgroup { Class::Workgroup } else { Class::Storage };
        match self.visit(class, address.variable(), self.cell(address), kind, lane) {
            Err(race) => return Err(self.race(&self.culprit(lane).place(address), kind, race, lane)),
            Ok(false) if uses_old_value && self.program.variables[address.variable()].starts_unwritten => {
                if self.workgroup.unwritten_read.is_none() {
                    self.workgroup.unwritten_read = Some(self.culprit(lane).unwritten_read(address));
                }
            }
            Ok(_) => {}
        }
        Ok(())
    }

    /// Says whether the cell had been written.
    #[inline]
    pub(super) fn visit(
        &mut self,
        class: Class,
        variable: usize,
        cell: usize,
        kind: Kind,
        lane: usize,
    ) -> Result<bool, Race> {
        if self.device.machine.options.ignore_races {
            return Ok(true);
        }
        self.subgroup.has_touched = true;
        let (standpoint, knows, site) = (self.standpoint(lane), self.knows(lane), self.subgroup.pc as u32);
        let visitor = Visitor { standpoint, knows, class, site, history: &self.device.history };
        match class {
            Class::Workgroup => self.workgroup.shadow.visit(cell, kind, &visitor),
            _ => self.device.shadows[GlobalId::from_index(variable)].visit(cell, kind, &visitor),
        }
    }

    #[cold]
    pub(super) fn race(&self, place: &str, kind: Kind, race: Race, lane: usize) -> kiln_ir::Diagnostic {
        self.culprit(lane).race(place, kind, race, self.workgroup.group.holds(race.0.who))
    }

    #[inline]
    pub(super) fn cell(&self, address: Address) -> usize {
        address.offset() >> self.program.variables[address.variable()].grain
    }

    /// Checks an atomic that has just run, and passes on what it acquires and releases.
    pub(super) fn order_atomic(
        &mut self,
        atomic: &Atomic,
        address: Address,
        has_written: bool,
        lane: usize,
    ) -> Executed {
        let Atomic { op, ordering, pointer, .. } = *atomic;
        if !pointer.space.is_shared() {
            return Ok(());
        }
        let key = (if pointer.space == Space::Workgroup { self.workgroup.group.first } else { 0 }, address);
        let found = self.device.released.get(&key).copied().unwrap_or_default();
        let kept = if op == AtomicOp::Store { Knowledge::default() } else { found };
        let state = &mut self.subgroup.lanes[lane];
        let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcqRel);
        let learnt = if acquires { &mut state.knows } else { &mut state.has_seen };
        *learnt = self.device.history.join(*learnt, kept);

        let kind = if has_written { Kind::AtomicWrite } else { Kind::AtomicRead };
        self.check_access(
            pointer.space,
            address,
            kind,
            !matches!(op, AtomicOp::Store | AtomicOp::Exchange),
            lane,
        )?;
        if has_written {
            let releases = matches!(ordering, Ordering::Release | Ordering::AcqRel);
            let own = if releases { self.release(lane, false) } else { self.subgroup.lanes[lane].has_fenced };
            let released = self.device.history.join(kept, own);
            if released != found {
                self.device.released.insert(key, released);
            }
        }
        Ok(())
    }

    /// A fence, or a barrier of the subgroup.
    pub(super) fn fence(&mut self, barrier: Barrier) {
        let active = lanes(self.subgroup.active);
        if !barrier.waits {
            self.workgroup
                .fenced
                .iter_mut()
                .zip(classes(barrier))
                .for_each(|(fenced, named)| *fenced |= named);
            for lane in active {
                let seen = std::mem::take(&mut self.subgroup.lanes[lane].has_seen);
                self.acquire(lane, seen);
                self.subgroup.lanes[lane].has_fenced = self.release(lane, barrier.scope != Scope::Device);
            }
            return;
        }
        let (history, subgroup) = (&mut self.device.history, &mut *self.subgroup);
        let time = history.tick();
        for ((synced, named), fenced) in
            subgroup.group.synced.iter_mut().zip(classes(barrier)).zip(self.workgroup.fenced)
        {
            *synced = if named || fenced { time } else { *synced };
        }
        let all = active
            .clone()
            .fold(Knowledge::default(), |all, lane| history.join(all, subgroup.lanes[lane].knows));
        active.for_each(|lane| subgroup.lanes[lane].knows = all);
    }

    pub(super) fn acquire(&mut self, lane: usize, released: Knowledge) {
        let knows = &mut self.subgroup.lanes[lane].knows;
        *knows = self.device.history.join(*knows, released);
    }

    pub(super) fn release(&mut self, lane: usize, is_local: bool) -> Knowledge {
        if !self.subgroup.has_touched && self.workgroup.group.synced == [0; 3] {
            return self.device.history.join(self.workgroup.knows, self.subgroup.lanes[lane].knows);
        }
        self.device.history.release(self.standpoint(lane), self.knows(lane), is_local)
    }

    #[inline]
    fn standpoint(&self, lane: usize) -> Standpoint {
        Standpoint {
            who: self.subgroup.who(lane),
            subgroup: self.subgroup.group,
            workgroup: self.workgroup.group,
        }
    }

    #[inline]
    fn knows(&self, lane: usize) -> [Knowledge; 2] {
        [self.workgroup.knows, self.subgroup.lanes[lane].knows]
    }
}
