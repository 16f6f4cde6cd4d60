//! Happens-before, for each invocation and each class of memory.
//!
//! A subgroup counts time, which goes on after each fence, barrier and release. An invocation *knows* of an access
//! if that happens before whatever it does next. It knows of:
//!
//! - its own accesses;
//! - those of its subgroup, and of its workgroup, up to the *floor* of each. Barriers that all take part in only
//!   raise a floor, and allocate nothing;
//! - those in its workgroup's [`Clock`], and in its own.
//!
//! A fence takes a [`Snapshot`] of that, which replaces the last. Later barriers and relaxed atomic writes pass the
//! snapshot on, within the fence's scope.

use std::collections::BTreeMap;

use kiln_ir::{Barrier, Scope};
use rustc_hash::FxHashMap;

use super::clock::{Clock, Join, Ledger};
use super::{CLASSES, Group};
use crate::state::{Mask, lanes};

const SCOPES: [Scope; 3] = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
/// The time after which a subgroup must stop. It leaves room for the rest of a turn.
const LAST_TIME: u32 = 0xf000_0000;

#[derive(Default)]
pub struct WorkgroupOrder {
    pub(super) group: Group,
    pub(super) floors: [u32; CLASSES],
    pub(super) knows: [Clock; CLASSES],
    /// The classes that it has accessed. In the others it has nothing of its own to release.
    pub has_touched: [bool; CLASSES],
    /// Whether it has released anything to other workgroups.
    has_exported: bool,
}

#[derive(Default)]
pub struct SubgroupOrder {
    pub(super) group: Group,
    /// From 1 on.
    pub(super) now: u32,
    pub(super) floors: [u32; CLASSES],
    /// Empty until one of them has something to keep.
    pub(super) lanes: Vec<[LaneOrder; CLASSES]>,
    /// The classes that a fence has named since the last workgroup barrier.
    has_fenced: [bool; CLASSES],
}

/// The state of one invocation, for one class.
#[derive(Default)]
pub(super) struct LaneOrder {
    pub knows: Clock,
    /// The last fence of each scope.
    fences: [Snapshot; SCOPES.len()],
    /// What relaxed atomics have found at each location, and the scope that a fence needs to acquire it. Clocks
    /// from different locations share little, so joining them waits for that fence, which may never come.
    has_seen: FxHashMap<(u64, Scope), Clock>,
}

/// What an invocation knew at one time. The default is nothing.
#[derive(Default)]
struct Snapshot {
    time: u32,
    subgroup_floor: u32,
    workgroup_floor: u32,
    knows: [Clock; 2],
}

/// What a reader of an atomic location, or of a pipe's element, can acquire: the release sequences that end there.
#[derive(Default)]
pub struct Releases(Vec<Share>);

/// What has been released to one subgroup, one workgroup or the device.
struct Share {
    scope: Scope,
    /// The group's first invocation; 0 for the device.
    first: u32,
    knows: [Clock; CLASSES],
}

/// What the order needs to know of all the workgroups that run together.
#[derive(Default)]
pub struct Workgroups {
    /// Which scopes their fences have.
    pub fence_scopes: [bool; SCOPES.len()],
    /// Without an acquire, a release orders nothing.
    pub may_acquire: bool,
    /// By their first invocations: those that run, and those that have exported, with whether they run.
    open: BTreeMap<u32, (Group, bool)>,
    pub(super) ledger: Ledger,
}

impl Workgroups {
    pub fn start(&mut self, group: Group) -> WorkgroupOrder {
        self.open.insert(group.first, (group, true));
        WorkgroupOrder { group, ..WorkgroupOrder::default() }
    }

    pub fn end(&mut self, workgroup: WorkgroupOrder) {
        if workgroup.has_exported {
            self.open.insert(workgroup.group.first, (workgroup.group, false));
        } else {
            self.open.remove(&workgroup.group.first);
        }
    }

    /// Whether their releases take as much memory as they may.
    pub fn is_full(&self) -> bool {
        self.ledger.is_full()
    }

    /// Whether the accesses of `who` can never come to be ordered before another.
    pub(super) fn is_sealed(&self, who: u32) -> bool {
        self.is_running(who).is_none()
    }

    fn is_running(&self, who: u32) -> Option<bool> {
        let (_, &(group, is_running)) = self.open.range(..=who).next_back()?;
        group.holds(who).then_some(is_running)
    }
}

impl SubgroupOrder {
    pub fn start(&mut self, group: Group) {
        let mut lanes = std::mem::take(&mut self.lanes);
        lanes.clear();
        *self = SubgroupOrder { group, now: 1, lanes, ..SubgroupOrder::default() };
    }

    /// Ends an instruction that has released, so that later accesses are no part of that.
    pub fn tick(&mut self) {
        self.now += 1;
    }

    pub fn is_out_of_time(&self) -> bool {
        self.now > LAST_TIME
    }

    #[inline]
    fn lane(&mut self, lane: usize, class: usize) -> &mut LaneOrder {
        if self.lanes.is_empty() {
            self.lanes.resize_with(self.group.size as usize, Default::default);
        }
        &mut self.lanes[lane][class]
    }

    /// The last fence of `lane` with at least this scope.
    fn last_fence(&self, lane: usize, class: usize, scope: Scope) -> Option<&Snapshot> {
        let fences = &self.lanes.get(lane)?[class].fences[scope as usize..];
        fences.iter().max_by_key(|fence| fence.time).filter(|fence| fence.time > 0)
    }

    fn invocation(&self, lane: usize) -> Group {
        Group { first: self.group.first + lane as u32, size: 1 }
    }

    fn all(&self) -> Mask {
        Mask::MAX >> (Mask::BITS - self.group.size)
    }

    /// Lets the `active` lanes know what each knows now if the barrier names `class`, or else knew at its last fence.
    fn meet(&mut self, active: Mask, class: usize, is_named: bool, ledger: &Ledger) {
        if !is_named && self.lanes.is_empty() {
            return;
        }
        let fence = |lane| self.last_fence(lane, class, Scope::Subgroup);
        let time = |lane| if is_named { self.now } else { fence(lane).map_or(0, |fence| fence.time) };
        let mut floor = self.floors[class];
        if active == self.all() {
            floor = floor.max(lanes(active).map(time).min().unwrap_or(0));
        }
        let mut join = Join::default();
        for lane in lanes(active) {
            if time(lane) > floor {
                join.add_group(self.invocation(lane), time(lane));
            }
            // A snapshot's floors and its workgroup's clock are known to all the lanes already.
            let knows = match is_named {
                true => self.lanes.get(lane).map(|lane| &lane[class].knows),
                false => fence(lane).map(|fence| &fence.knows[1]),
            };
            if let Some(knows) = knows {
                join.add(knows);
            }
        }
        self.floors[class] = floor;
        let shared = join.finish(ledger);
        if shared.is_empty() {
            return;
        }
        for lane in lanes(active) {
            let knows = &mut self.lane(lane, class).knows;
            if is_named { knows.clone_from(&shared) } else { knows.learn(&shared, ledger) }
        }
    }
}

/// For each class, whether `barrier` names it.
fn named(barrier: Barrier) -> [bool; CLASSES] {
    [barrier.workgroup_memory, barrier.storage, barrier.textures]
}

/// All the `subgroups` of `workgroup` have come to `barrier`.
pub fn workgroup_barrier(
    workgroups: &Workgroups,
    workgroup: &mut WorkgroupOrder,
    subgroups: &mut [&mut SubgroupOrder],
    barrier: Barrier,
) {
    let now = subgroups.iter().map(|subgroup| subgroup.now).max().unwrap_or(0);
    for (class, is_named) in named(barrier).into_iter().enumerate() {
        let mut join = Join::default();
        join.add(&workgroup.knows[class]);
        if is_named {
            workgroup.floors[class] = now;
            for lane in subgroups.iter_mut().flat_map(|subgroup| &mut subgroup.lanes) {
                join.add(&std::mem::take(&mut lane[class].knows));
            }
        } else if subgroups.iter().any(|subgroup| subgroup.has_fenced[class]) {
            share_fences(&mut workgroup.floors[class], &mut join, subgroups, class);
            if workgroups.fence_scopes[Scope::Subgroup as usize] {
                for subgroup in subgroups.iter_mut() {
                    subgroup.meet(subgroup.all(), class, false, &workgroups.ledger);
                }
            }
        }
        workgroup.knows[class] = join.finish(&workgroups.ledger);
    }
    for subgroup in subgroups {
        subgroup.now = now + 1;
        subgroup.has_fenced = [false; CLASSES];
    }
}

/// Gives a workgroup's `floor` and `join` what each of its invocations knew at its last fence for the workgroup.
fn share_fences(floor: &mut u32, join: &mut Join, subgroups: &[&mut SubgroupOrder], class: usize) {
    let time = |subgroup: &SubgroupOrder, lane| {
        subgroup.last_fence(lane, class, Scope::Workgroup).map_or(0, |fence| fence.time)
    };
    let times = subgroups.iter().flat_map(|subgroup| lanes(subgroup.all()).map(|lane| time(subgroup, lane)));
    *floor = times.min().unwrap_or(0).max(*floor);
    for subgroup in subgroups {
        let mut subgroup_floor = 0;
        for lane in lanes(subgroup.all()) {
            let Some(fence) = subgroup.last_fence(lane, class, Scope::Workgroup) else { continue };
            subgroup_floor = subgroup_floor.max(fence.subgroup_floor);
            join.add(&fence.knows[1]);
            if fence.time > *floor {
                join.add_group(subgroup.invocation(lane), fence.time);
            }
        }
        if subgroup_floor > *floor {
            join.add_group(subgroup.group, subgroup_floor);
        }
    }
}

/// The order, as a running subgroup changes it.
pub struct Order<'a> {
    pub workgroups: &'a Workgroups,
    pub workgroup: &'a mut WorkgroupOrder,
    pub subgroup: &'a mut SubgroupOrder,
}

impl Order<'_> {
    pub fn subgroup_barrier(&mut self, active: Mask, barrier: Barrier) {
        for (class, is_named) in named(barrier).into_iter().enumerate() {
            self.subgroup.meet(active, class, is_named, &self.workgroups.ledger);
        }
        self.subgroup.tick();
    }

    /// A fence acquires, and then releases.
    pub fn fence(&mut self, active: Mask, barrier: Barrier) {
        for class in (0..CLASSES).filter(|&class| named(barrier)[class]) {
            self.subgroup.has_fenced[class] = true;
            for lane in lanes(active) {
                let state = self.subgroup.lane(lane, class);
                if !state.has_seen.is_empty() {
                    let mut join = Join::default();
                    join.add(&state.knows);
                    for (_, seen) in state.has_seen.extract_if(|&(_, scope), _| scope <= barrier.scope) {
                        join.add(&seen);
                    }
                    state.knows = join.finish(&self.workgroups.ledger);
                }
                self.subgroup.lanes[lane][class].fences[barrier.scope as usize] = self.snapshot(lane, class);
            }
        }
        self.subgroup.tick();
    }

    /// An atomic read, of the location that `key` stands for.
    pub fn read(&mut self, lane: usize, releases: &Releases, key: u64, acquires: bool) {
        for share in &releases.0 {
            if share.first != self.first_of(share.scope) {
                continue;
            }
            for (class, released) in share.knows.iter().enumerate().filter(|(_, clock)| !clock.is_empty()) {
                let state = self.subgroup.lane(lane, class);
                match acquires {
                    true => state.knows.learn(released, &self.workgroups.ledger),
                    false => state
                        .has_seen
                        .entry((key, share.scope))
                        .or_default()
                        .learn(released, &self.workgroups.ledger),
                }
            }
        }
    }

    /// An atomic write. It releases all that `lane` knows if `is_release`, or else what its fences have released.
    /// `is_local` says that only this workgroup can read the location.
    pub fn write(&mut self, lane: usize, releases: &mut Releases, is_release: bool, is_local: bool) {
        if !self.workgroups.may_acquire || !is_release && self.subgroup.lanes.is_empty() {
            return;
        }
        // A release and an acquire meet in the narrower of their scopes. Atomics have the widest.
        let is_used = |&scope: &Scope| scope == Scope::Device || self.workgroups.fence_scopes[scope as usize];
        let mut has_exported = false;
        for scope in SCOPES.into_iter().filter(is_used) {
            for class in 0..CLASSES {
                let present = is_release.then(|| self.snapshot(lane, class));
                let Some(snapshot) = present.as_ref().or(self.subgroup.last_fence(lane, class, scope)) else {
                    continue;
                };
                if !self.workgroup.has_touched[class] && snapshot.knows.iter().all(Clock::is_empty) {
                    continue;
                }
                let knows = &mut self.share(releases, scope).knows[class];
                *knows = self.publish(lane, snapshot, knows);
                has_exported |= scope == Scope::Device && !is_local;
            }
        }
        self.workgroup.has_exported |= has_exported;
    }

    #[inline]
    fn snapshot(&self, lane: usize, class: usize) -> Snapshot {
        let own = self.subgroup.lanes.get(lane).map(|lane| lane[class].knows.clone());
        Snapshot {
            time: self.subgroup.now,
            subgroup_floor: self.subgroup.floors[class],
            workgroup_floor: self.workgroup.floors[class],
            knows: [self.workgroup.knows[class].clone(), own.unwrap_or_default()],
        }
    }

    /// `earlier`, with all that `lane` knew at `snapshot`.
    fn publish(&self, lane: usize, snapshot: &Snapshot, earlier: &Clock) -> Clock {
        let mut join = Join::default();
        for clock in snapshot.knows.iter().chain([earlier]) {
            join.add(clock);
        }
        join.add_group(self.workgroup.group, snapshot.workgroup_floor);
        join.add_group(self.subgroup.group, snapshot.subgroup_floor);
        join.add_group(self.subgroup.invocation(lane), snapshot.time);
        join.finish(&self.workgroups.ledger)
    }

    fn share<'r>(&self, Releases(shares): &'r mut Releases, scope: Scope) -> &'r mut Share {
        let first = self.first_of(scope);
        let found = shares.iter().position(|share| (share.scope, share.first) == (scope, first));
        let at = found.unwrap_or_else(|| {
            // Nobody is left to acquire what a workgroup that has ended released to itself.
            let has_ended = |share: &Share| self.workgroups.is_running(share.first) != Some(true);
            shares.retain(|share| share.scope == Scope::Device || !has_ended(share));
            shares.reserve_exact(1);
            shares.push(Share { scope, first, knows: Default::default() });
            shares.len() - 1
        });
        &mut shares[at]
    }

    fn first_of(&self, scope: Scope) -> u32 {
        match scope {
            Scope::Subgroup => self.subgroup.group.first,
            Scope::Workgroup => self.workgroup.group.first,
            Scope::Device => 0,
        }
    }
}
