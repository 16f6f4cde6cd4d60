//! Sets of accesses that do not race with each other, such as the reads of a scalar since its last write.
//!
//! A set forgets an access only if whatever races with it also races with one that is kept.

use super::clock::Effort;
use super::order::{SubgroupOrder, WorkgroupOrder, Workgroups};
use super::{Class, Finding, Kind, Race};
use crate::state::lanes;

/// The time of an asynchronous copy that nobody has waited for. It is before nothing.
pub const IN_FLIGHT: u32 = u32::MAX;
/// Marks the site of a cooperative load or store. Any lane may make such an access, so it counts as all of theirs.
const COOPERATIVE: u32 = 1 << 31;
/// How many accesses a crowd holds before it is first pruned.
const FIRST_PRUNE: usize = 16;
/// How many accesses the crowds of one memory may hold: 2 GiB of them.
const MAX_HELD: usize = 1 << 27;

/// One instruction's accesses to one scalar, by up to 32 lanes of a subgroup. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Access {
    /// The invocation of bit 0 of `lanes`.
    first: u32,
    lanes: u32,
    pub time: u32,
    site: u32,
}

impl Access {
    #[inline]
    pub fn exists(self) -> bool {
        self.lanes != 0
    }

    pub fn is_by_the_lanes_of(self, other: Access) -> bool {
        (self.first, self.lanes) == (other.first, other.lanes)
    }

    /// Names the highest lane.
    #[cold]
    pub fn race(self, kind: Kind) -> Finding {
        Finding::Race(Race {
            who: self.first + self.lanes.ilog2(),
            site: (self.site & !COOPERATIVE) as usize,
            kind,
            is_in_flight: self.time == IN_FLIGHT,
        })
    }

    #[inline]
    fn is_cooperative(self) -> bool {
        self.site & COOPERATIVE != 0
    }
}

/// An invocation that is making an access. The slow paths take a copy, so that the fast ones keep it in registers.
#[derive(Clone, Copy)]
pub struct Visitor<'a> {
    workgroups: &'a Workgroups,
    workgroup: &'a WorkgroupOrder,
    subgroup: &'a SubgroupOrder,
    class: Class,
    pub(super) access: Access,
}

impl<'a> Visitor<'a> {
    /// `lane` is `None` for a cooperative access.
    #[inline]
    pub fn new(
        workgroups: &'a Workgroups,
        workgroup: &'a WorkgroupOrder,
        subgroup: &'a SubgroupOrder,
        class: Class,
        lane: Option<usize>,
        site: usize,
    ) -> Visitor<'a> {
        let (first, time, site) = (subgroup.group.first, subgroup.now, site as u32);
        let access = match lane {
            Some(lane) => Access { first: first + (lane as u32 & !31), lanes: 1 << (lane & 31), time, site },
            None => {
                let lanes = u32::MAX >> 32u32.saturating_sub(subgroup.group.size);
                Access { first, lanes, time, site: site | COOPERATIVE }
            }
        };
        Visitor { workgroups, workgroup, subgroup, class, access }
    }

    /// Fails unless `earlier`, which is of this `kind`, happens before this access.
    #[inline(always)]
    pub(super) fn check(&self, earlier: Access, kind: Kind) -> Result<(), Finding> {
        match self.unordered(earlier, Effort::Exact) {
            0 => Ok(()),
            lanes => Err(Access { lanes, ..earlier }.race(kind)),
        }
    }

    /// The lanes of `earlier` whose access does not happen before this one.
    #[inline(always)]
    fn unordered(&self, earlier: Access, effort: Effort) -> u32 {
        if self.follows_without_clocks(earlier) { 0 } else { self.unordered_by_clocks(earlier, effort) }
    }

    #[inline(always)]
    fn follows_without_clocks(&self, earlier: Access) -> bool {
        !earlier.exists()
            || self.is_below_workgroup_floor(earlier)
            || self.is_own(earlier) && earlier.time != IN_FLIGHT
            || self.subgroup.group.holds(earlier.first)
                && earlier.time <= self.subgroup.floors[self.class as usize]
    }

    #[inline]
    fn is_own(&self, earlier: Access) -> bool {
        match self.access.is_cooperative() {
            true => earlier.first == self.access.first && earlier.is_cooperative(),
            false => earlier.is_by_the_lanes_of(self.access),
        }
    }

    #[inline]
    fn is_below_workgroup_floor(&self, earlier: Access) -> bool {
        self.workgroup.group.holds(earlier.first)
            && earlier.time <= self.workgroup.floors[self.class as usize]
    }

    fn unknown_to_workgroup(&self, earlier: Access, effort: Effort) -> u32 {
        if self.is_below_workgroup_floor(earlier) {
            return 0;
        }
        let knows = &self.workgroup.knows[self.class as usize];
        knows.unknown(earlier.first, earlier.lanes, earlier.time, effort, &self.workgroups.ledger)
    }

    fn unknown_to_lanes(&self, earlier: Access, effort: Effort) -> u32 {
        let Access { first, time, .. } = earlier;
        let skipped = (self.access.first - self.subgroup.group.first) as usize;
        let mut unknown = 0;
        for lane in lanes(self.access.lanes.into()) {
            let others = earlier.lanes & !(u32::from(first == self.access.first) << lane);
            let knows =
                self.subgroup.lanes.get(skipped + lane).map(|state| &state[self.class as usize].knows);
            unknown |= knows
                .map_or(others, |knows| knows.unknown(first, others, time, effort, &self.workgroups.ledger));
        }
        unknown
    }

    #[inline(never)]
    fn unordered_by_clocks(self, mut earlier: Access, effort: Effort) -> u32 {
        if earlier.time == IN_FLIGHT {
            return earlier.lanes;
        }
        // A search is slowest when it finds nothing, so both clocks get a glance before either gets more.
        earlier.lanes = self.unknown_to_workgroup(earlier, Effort::Glance);
        earlier.lanes = self.unknown_to_lanes(earlier, Effort::Glance);
        if effort == Effort::Exact {
            earlier.lanes = self.unknown_to_lanes(earlier, effort);
            earlier.lanes = self.unknown_to_workgroup(earlier, effort);
        }
        earlier.lanes
    }
}

/// A set of accesses. Most have only one, and the rest go into a [`Crowd`].
#[derive(Clone, Copy, Default)]
pub struct Accesses {
    pub newest: Access,
    /// One more than an index into the [`Crowds`], or 0.
    crowd: u32,
}

/// The older accesses of one set.
#[derive(Default)]
struct Crowd {
    accesses: Vec<Access>,
    prune_at: usize,
    /// The first `known_count` accesses are known to all of the workgroup that starts at invocation `known_to`.
    /// This spares each reader of a counter a check against each invocation that added to it.
    known_count: usize,
    known_to: u32,
}

/// The crowds of one memory's sets.
#[derive(Default)]
pub struct Crowds {
    crowds: Vec<Crowd>,
    free: Vec<u32>,
    held: usize,
}

impl Crowds {
    /// Fails unless all of `set`, which is of this `kind`, happens before the visitor's access.
    #[inline(always)]
    pub fn check(&mut self, set: &Accesses, kind: Kind, visitor: &Visitor) -> Result<(), Finding> {
        visitor.check(set.newest, kind)?;
        if set.crowd == 0 { Ok(()) } else { self.crowds[set.crowd as usize - 1].check(kind, *visitor) }
    }

    #[inline(always)]
    pub fn add(&mut self, set: &mut Accesses, visitor: &Visitor) -> Result<(), Finding> {
        let (newest, access) = (&mut set.newest, visitor.access);
        if (newest.first, newest.time, newest.site) == (access.first, access.time, access.site) {
            newest.lanes |= access.lanes;
        } else if visitor.unordered(*newest, Effort::Glance) == 0 {
            *newest = access;
        } else {
            return self.add_unordered(set, *visitor);
        }
        Ok(())
    }

    #[inline(never)]
    fn add_unordered(&mut self, set: &mut Accesses, visitor: Visitor) -> Result<(), Finding> {
        // An access that nothing will ever follow races with all that the rest could race with.
        if !visitor.workgroup.group.holds(set.newest.first) && visitor.workgroups.is_sealed(set.newest.first)
        {
            self.disband(set);
            return Ok(());
        }
        if set.crowd == 0 {
            set.crowd = self.free.pop().unwrap_or_else(|| {
                self.crowds.push(Crowd::default());
                self.crowds.len() as u32
            });
        }
        let crowd = &mut self.crowds[set.crowd as usize - 1];
        self.held -= crowd.accesses.len();
        crowd.accesses.push(std::mem::replace(&mut set.newest, visitor.access));
        if crowd.accesses.len() >= crowd.prune_at.max(FIRST_PRUNE) {
            crowd.prune(&visitor);
        }
        self.held += crowd.accesses.len();
        if self.held > MAX_HELD { Err(Finding::Overflow) } else { Ok(()) }
    }

    #[inline]
    pub fn empty(&mut self, set: &mut Accesses) {
        self.disband(set);
        set.newest = Access::default();
    }

    /// For when all the sets have been emptied at once.
    pub fn clear(&mut self) {
        self.crowds.iter_mut().for_each(Crowd::clear);
        self.free.clear();
        self.free.extend(1..=self.crowds.len() as u32);
        self.held = 0;
    }

    #[inline]
    fn disband(&mut self, set: &mut Accesses) {
        if set.crowd != 0 {
            let crowd = &mut self.crowds[set.crowd as usize - 1];
            self.held -= crowd.accesses.len();
            crowd.clear();
            self.free.push(std::mem::take(&mut set.crowd));
        }
    }
}

impl Crowd {
    #[inline(never)]
    fn check(&mut self, kind: Kind, visitor: Visitor) -> Result<(), Finding> {
        if self.known_to != visitor.workgroup.group.first {
            self.known_to = visitor.workgroup.group.first;
            self.known_count = 0;
        }
        let unchecked = self.accesses[self.known_count..].iter();
        self.known_count += unchecked
            .take_while(|&&access| visitor.unknown_to_workgroup(access, Effort::Glance) == 0)
            .count();
        self.accesses[self.known_count..].iter().try_for_each(|&access| visitor.check(access, kind))
    }

    /// Drops the accesses that happen before the visitor's, or before a later one of the same invocation.
    fn prune(&mut self, visitor: &Visitor) {
        // The sort is stable, so each invocation's accesses stay in their order.
        let owner = |access: &Access| (access.first, access.is_cooperative());
        self.accesses.sort_by_key(owner);
        for run in self.accesses.chunk_by_mut(|a, b| owner(a) == owner(b)) {
            let mut later = 0;
            for access in run.iter_mut().rev() {
                let latest = Access { lanes: access.lanes & !later, ..*access };
                later |= access.lanes;
                access.lanes = visitor.unordered(latest, Effort::Glance);
            }
        }
        self.accesses.retain(|access| access.exists());
        self.prune_at = 2 * self.accesses.len();
        self.known_count = 0;
    }

    fn clear(&mut self) {
        self.accesses.clear();
        self.prune_at = 0;
        self.known_count = 0;
    }
}
