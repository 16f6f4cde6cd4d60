//! Tells the race checker of accesses, and of the fences, atomics and pipes that order them.

use std::ops::Range;

use kiln_ir::{AtomicOp, Barrier, Diagnostic, Ordering, Scalar};

use super::{Executed, Executor};
use crate::checker::Watch;
use crate::faults::Culprit;
use crate::program::{Address, Atomic};
use crate::races::{Class, Finding, Kind, Order, Releases, Shadow, Visitor};
use crate::state::CopiedScalar;

/// Who makes an access.
#[derive(Clone, Copy)]
pub enum By {
    Lane(usize),
    /// A cooperative load or store.
    Subgroup,
}

impl By {
    /// The lane that does the work.
    #[inline]
    pub fn lane(self) -> usize {
        match self {
            By::Lane(lane) => lane,
            By::Subgroup => 0,
        }
    }
}

/// The cells of a scalar. Under one name no other scalar overlaps it, so its first cell is enough.
#[inline]
fn cells(watch: Watch, address: Address, scalar: Scalar) -> Range<usize> {
    let first = address.offset() >> watch.grain;
    first..first + if watch.is_aliased { scalar.bytes() as usize >> watch.grain } else { 1 }
}

impl Executor<'_, '_> {
    /// `address` is that of a global.
    #[inline]
    pub(super) fn watch(&self, address: Address) -> Option<Watch> {
        self.device.checker.watches[address.variable()]
    }

    /// Checks an access to workgroup memory or to a buffer.
    #[inline(always)]
    pub(super) fn check_access(
        &mut self,
        address: Address,
        scalar: Scalar,
        kind: Kind,
        uses_old_value: bool,
        by: By,
    ) -> Executed {
        let Some(watch) = self.watch(address) else { return Ok(()) };
        for cell in cells(watch, address, scalar) {
            match self.visit(watch, cell, kind, by) {
                Err(finding) => return Err(self.fault_at(address, kind, finding, by.lane())),
                Ok(false) if uses_old_value && watch.class == Class::Workgroup => {
                    self.note_unwritten_read(address, by.lane());
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// Says whether the cell had been written.
    #[inline(always)]
    pub(super) fn visit(&mut self, watch: Watch, cell: usize, kind: Kind, by: By) -> Result<bool, Finding> {
        self.workgroup.order.has_touched[watch.class as usize] = true;
        let (shadow, visitor) = self.visitor(watch, by, self.subgroup.pc);
        shadow.visit(cell, kind, &visitor)
    }

    fn note_unwritten_read(&mut self, address: Address, lane: usize) {
        if self.program.variables[address.variable()].starts_unwritten
            && self.workgroup.unwritten_read.is_none()
        {
            self.workgroup.unwritten_read = Some(self.culprit(lane).unwritten_read(address));
        }
    }

    #[cold]
    fn fault_at(&self, address: Address, kind: Kind, finding: Finding, lane: usize) -> Diagnostic {
        let culprit = self.culprit(lane);
        culprit.finding(&culprit.place(address), address, kind, finding)
    }

    /// Checks an atomic that has just run, and passes on what it acquires and releases.
    pub(super) fn order_atomic(
        &mut self,
        &Atomic { op, ordering, scalar, .. }: &Atomic,
        address: Address,
        has_written: bool,
        lane: usize,
    ) -> Executed {
        let Some(watch) = self.watch(address) else { return Ok(()) };
        let cell = cells(watch, address, scalar).start;
        let (releases, mut order) = self.releases(watch, cell);
        if op == AtomicOp::Store {
            // Only read-modify-writes continue a release sequence.
            *releases = Releases::default();
        } else {
            order.read(lane, releases, address.0, matches!(ordering, Ordering::Acquire | Ordering::AcqRel));
        }

        let kind = if has_written { Kind::AtomicWrite } else { Kind::AtomicRead };
        let uses_old_value = !matches!(op, AtomicOp::Store | AtomicOp::Exchange);
        self.check_access(address, scalar, kind, uses_old_value, By::Lane(lane))?;

        if has_written {
            let (releases, mut order) = self.releases(watch, cell);
            order.write(lane, releases, is_release(ordering), watch.class == Class::Workgroup);
        }
        Ok(())
    }

    /// The same for a texel, whose atomics are relaxed.
    pub(super) fn visit_atomically(
        &mut self,
        watch: Watch,
        cell: usize,
        op: AtomicOp,
        kind: Kind,
        lane: usize,
    ) -> Result<bool, Finding> {
        let (releases, mut order) = self.releases(watch, cell);
        if op == AtomicOp::Store {
            *releases = Releases::default();
        } else {
            order.read(lane, releases, Address::new(watch.owner as usize, cell as u64).0, false);
        }
        let had_value = self.visit(watch, cell, kind, By::Lane(lane))?;
        if kind == Kind::AtomicWrite {
            let (releases, mut order) = self.releases(watch, cell);
            order.write(lane, releases, false, false);
        }
        Ok(had_value)
    }

    /// Ends an atomic, once every lane has run it.
    pub(super) fn end_atomic(&mut self, atomic: &Atomic) {
        if is_release(atomic.ordering) && self.checks_races() {
            self.subgroup.order.tick();
        }
    }

    /// A fence, or a barrier of the subgroup.
    pub(super) fn fence(&mut self, barrier: Barrier) {
        let active = self.subgroup.active;
        match barrier.waits {
            _ if !self.checks_races() => {}
            true => self.order().subgroup_barrier(active, barrier),
            false => self.order().fence(active, barrier),
        }
    }

    /// For an element that `lane` writes to a pipe, and that a kernel of this run may read.
    pub(super) fn release_to_pipe(&mut self, pipe: usize, lane: usize) {
        if self.checks_races() {
            let mut releases = Releases::default();
            self.order().write(lane, &mut releases, true, false);
            self.device.checker.pipes[pipe].push_back(releases);
        }
    }

    /// Ends a write to a pipe, or the part of it that there was room for.
    pub(super) fn end_pipe_write(&mut self) {
        if self.checks_races() {
            self.subgroup.order.tick();
        }
    }

    /// For the element that `lane` has just taken from a pipe.
    pub(super) fn acquire_from_pipe(&mut self, pipe: usize, lane: usize) {
        let newest = &mut self.device.checker.pipes[pipe];
        if newest.len() > self.device.machine.queues[pipe].len()
            && let Some(releases) = newest.pop_front()
        {
            self.order().read(lane, &releases, 0, true);
        }
    }

    /// Makes an access that `lane` has just made last until its copy is waited for.
    pub(super) fn start_copy(&mut self, address: Address, scalar: Scalar, kind: Kind, lane: usize) {
        let Some(watch) = self.watch(address) else { return };
        let site = self.subgroup.pc;
        let (shadow, visitor) = self.visitor(watch, By::Lane(lane), site);
        for cell in cells(watch, address, scalar) {
            shadow.start_copy(cell, kind, &visitor);
        }
        let copies = &mut self.subgroup.copies[lane];
        copies.in_flight.push_back(CopiedScalar { group: copies.committed, address, scalar, kind, site });
    }

    pub(super) fn finish_copy(&mut self, copied: CopiedScalar, lane: usize) -> Executed {
        let CopiedScalar { address, scalar, kind, site, .. } = copied;
        let Some(watch) = self.watch(address) else { return Ok(()) };
        let (shadow, visitor) = self.visitor(watch, By::Lane(lane), site);
        let finished =
            cells(watch, address, scalar).try_for_each(|cell| shadow.finish_copy(cell, kind, &visitor));
        finished.map_err(|finding| {
            let culprit = Culprit { site, ..self.culprit(lane) };
            culprit.finding(&culprit.place(address), address, kind, finding)
        })
    }

    fn checks_races(&self) -> bool {
        self.device.checker.is_on
    }

    fn order(&mut self) -> Order<'_> {
        Order {
            workgroups: &self.device.checker.workgroups,
            workgroup: &mut self.workgroup.order,
            subgroup: &mut self.subgroup.order,
        }
    }

    #[inline]
    fn releases(&mut self, watch: Watch, cell: usize) -> (&mut Releases, Order<'_>) {
        let checker = &mut self.device.checker;
        let shadow = shadow(watch, &mut self.workgroup.shadow, &mut checker.shadows);
        let order = Order {
            workgroups: &checker.workgroups,
            workgroup: &mut self.workgroup.order,
            subgroup: &mut self.subgroup.order,
        };
        (shadow.releases(cell), order)
    }

    #[inline(always)]
    fn visitor(&mut self, watch: Watch, by: By, site: usize) -> (&mut Shadow, Visitor<'_>) {
        let checker = &mut self.device.checker;
        let lane = matches!(by, By::Lane(_)).then(|| by.lane());
        let visitor = Visitor::new(
            &checker.workgroups,
            &self.workgroup.order,
            &self.subgroup.order,
            watch.class,
            lane,
            site,
        );
        (shadow(watch, &mut self.workgroup.shadow, &mut checker.shadows), visitor)
    }
}

#[inline]
fn shadow<'s>(watch: Watch, of_workgroup: &'s mut Shadow, of_globals: &'s mut [Shadow]) -> &'s mut Shadow {
    if watch.class == Class::Workgroup { of_workgroup } else { &mut of_globals[watch.owner as usize] }
}

fn is_release(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcqRel)
}
