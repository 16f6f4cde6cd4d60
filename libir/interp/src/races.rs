//! Finds data races: two accesses to one scalar, not both reads and not both atomic, that nothing orders.
//!
//! A [`Shadow`] remembers who last touched each scalar, and when. An access comes before a later one if one
//! invocation made both, if a barrier of a group that holds both lies between them, or if a chain of releases and
//! acquires leads from the one to the other. The [`History`] holds those chains as a graph.

use rustc_hash::FxHashSet;

/// How many releases one search visits. Past that it takes the accesses as ordered, so no race is made up.
const SEARCH_LIMIT: usize = 256;
const PAGE_CELLS: usize = 256;

/// The time of an asynchronous copy that nobody has waited for. It is before nothing.
pub const IN_FLIGHT: u32 = u32::MAX;

/// The kinds of memory that a barrier can order apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Workgroup,
    Storage,
    Textures,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

#[derive(Clone, Copy, Default)]
pub struct Access {
    /// The invocation's number among all that run together.
    pub who: u32,
    /// 0 if there was no access.
    pub time: u32,
    /// The instruction.
    pub site: u32,
}

/// A subgroup or a workgroup.
#[derive(Clone, Copy, Default)]
pub struct Group {
    pub first: u32,
    pub size: u32,
    /// For each [`Class`], the time of the last barrier.
    pub synced: [u32; 3],
}

impl Group {
    #[inline]
    pub fn holds(&self, who: u32) -> bool {
        who.wrapping_sub(self.first) < self.size
    }

    #[inline]
    fn covers(&self, access: Access, class: Class) -> bool {
        self.holds(access.who) && access.time < self.synced[class as usize]
    }
}

/// One invocation at one moment.
#[derive(Clone, Copy)]
pub struct Standpoint {
    pub who: u32,
    pub subgroup: Group,
    pub workgroup: Group,
}

impl Standpoint {
    /// Whether `access`, made before `time`, is ordered without the help of atomics.
    #[inline]
    fn covers(&self, access: Access, class: Class, time: u32) -> bool {
        access.time == 0
            || access.who == self.who && access.time < time
            || self.workgroup.covers(access, class)
            || self.subgroup.covers(access, class)
    }
}

/// A set of releases: a node of the [`History`] and all that lead to it. The default is empty.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Knowledge(u32);

struct Node {
    time: u32,
    release: Option<Standpoint>,
    /// Whether only the releasing workgroup learns of it.
    is_local: bool,
    parents: [Knowledge; 2],
}

pub struct History {
    pub clock: u32,
    nodes: Vec<Node>,
}

impl Default for History {
    fn default() -> History {
        History { clock: 1, nodes: Vec::new() }
    }
}

impl History {
    /// Gives a time that is later than every access so far.
    pub fn tick(&mut self) -> u32 {
        self.clock = (self.clock + 1).min(IN_FLIGHT - 1);
        self.clock
    }

    /// All that `standpoint` has done and `knows`.
    pub fn release(&mut self, standpoint: Standpoint, knows: [Knowledge; 2], is_local: bool) -> Knowledge {
        let time = self.tick();
        self.add(Node { time, release: Some(standpoint), is_local, parents: knows })
    }

    pub fn join(&mut self, old: Knowledge, new: Knowledge) -> Knowledge {
        match self.node(old) {
            None => new,
            Some(node) if new == Knowledge::default() || new == old || node.parents.contains(&new) => old,
            Some(_) => {
                self.add(Node { time: self.clock, release: None, is_local: false, parents: [old, new] })
            }
        }
    }

    fn add(&mut self, node: Node) -> Knowledge {
        self.nodes.push(node);
        Knowledge(self.nodes.len() as u32)
    }

    fn node(&self, knowledge: Knowledge) -> Option<&Node> {
        self.nodes.get(knowledge.0.checked_sub(1)? as usize)
    }

    #[cold]
    fn has_acquired(&self, visitor: &Visitor, access: Access) -> bool {
        let mut pending = visitor.knows.to_vec();
        let mut seen = FxHashSet::default();
        while let Some(next) = pending.pop() {
            let Some(node) = self.node(next).filter(|node| node.time > access.time && seen.insert(next))
            else {
                continue;
            };
            if let Some(release) = &node.release {
                if node.is_local && !release.workgroup.holds(visitor.standpoint.who) {
                    continue;
                } else if release.covers(access, visitor.class, node.time) {
                    return true;
                }
            }
            if seen.len() == SEARCH_LIMIT {
                return true;
            }
            pending.extend(node.parents);
        }
        false
    }
}

/// An invocation about to touch memory.
pub struct Visitor<'h> {
    pub standpoint: Standpoint,
    pub knows: [Knowledge; 2],
    pub class: Class,
    pub site: u32,
    pub history: &'h History,
}

/// An earlier access that races with the visitor's.
pub type Race = (Access, Kind);

impl Visitor<'_> {
    #[inline]
    fn covers(&self, access: Access) -> bool {
        self.standpoint.covers(access, self.class, IN_FLIGHT)
    }

    #[inline]
    fn check(&self, earlier: &[Access], kind: Kind) -> Result<(), Race> {
        let races = |&&access: &&Access| !self.covers(access) && !self.history.has_acquired(self, access);
        earlier.iter().find(races).map_or(Ok(()), |&access| Err((access, kind)))
    }

    #[inline]
    fn access(&self) -> Access {
        Access { who: self.standpoint.who, time: self.history.clock, site: self.site }
    }

    /// Two accesses stand for all that do not race with each other. They are kept as far apart as possible, so
    /// that whatever races with any is likely to race with one of the two.
    #[inline]
    fn join(&self, [first, second]: &mut [Access; 2]) {
        let is_near = |group: &Group| group.holds(first.who) && !group.holds(second.who);
        if self.covers(*first) {
            *first = self.access();
        } else if self.covers(*second)
            || !(is_near(&self.standpoint.subgroup) || is_near(&self.standpoint.workgroup))
        {
            *second = self.access();
        }
    }
}

#[derive(Clone, Copy, Default)]
struct PlainCell {
    write: Access,
    reads: [Access; 2],
}

#[derive(Clone, Copy, Default)]
struct AtomicCell {
    writes: [Access; 2],
    reads: [Access; 2],
}

/// The accesses to one buffer, texture or workgroup's memory, with a cell for each scalar or texel.
#[derive(Default)]
pub struct Shadow {
    plain: Pages<PlainCell>,
    atomic: Pages<AtomicCell>,
}

impl Shadow {
    /// Records an access, and says whether the cell had been written.
    #[inline]
    pub fn visit(&mut self, index: usize, kind: Kind, visitor: &Visitor) -> Result<bool, Race> {
        let plain = self.plain.get_mut(index);
        visitor.check(&[plain.write], Kind::Write)?;
        if matches!(kind, Kind::Write | Kind::AtomicWrite) {
            visitor.check(&plain.reads, Kind::Read)?;
        }
        let mut was_written = plain.write.time != 0;
        if let Some(atomic) = self.atomic.get(index) {
            was_written |= atomic.writes[0].time != 0;
            if matches!(kind, Kind::Read | Kind::Write) {
                visitor.check(&atomic.writes, Kind::AtomicWrite)?;
            }
            if kind == Kind::Write {
                visitor.check(&atomic.reads, Kind::AtomicRead)?;
            }
        }
        match kind {
            Kind::Read => visitor.join(&mut plain.reads),
            Kind::Write => *plain = PlainCell { write: visitor.access(), reads: Default::default() },
            Kind::AtomicRead => visitor.join(&mut self.atomic.get_mut(index).reads),
            Kind::AtomicWrite => visitor.join(&mut self.atomic.get_mut(index).writes),
        }
        Ok(was_written)
    }

    /// Changes when the last write counts as having happened.
    pub fn set_write_time(&mut self, index: usize, time: u32) {
        self.plain.get_mut(index).write.time = time;
    }

    pub fn clear(&mut self) {
        self.plain.clear();
        self.atomic.clear();
    }
}

/// An array that takes memory only where it has been touched.
#[derive(Default)]
struct Pages<T>(Vec<Option<Box<[T; PAGE_CELLS]>>>);

impl<T: Copy + Default> Pages<T> {
    #[inline]
    fn get(&self, index: usize) -> Option<&T> {
        Some(&self.0.get(index / PAGE_CELLS)?.as_ref()?[index % PAGE_CELLS])
    }

    #[inline]
    fn get_mut(&mut self, index: usize) -> &mut T {
        if index / PAGE_CELLS >= self.0.len() {
            self.0.resize_with(index / PAGE_CELLS + 1, || None);
        }
        &mut self.0[index / PAGE_CELLS].get_or_insert_with(Self::new_page)[index % PAGE_CELLS]
    }

    #[cold]
    fn new_page() -> Box<[T; PAGE_CELLS]> {
        Box::new([T::default(); PAGE_CELLS])
    }

    fn clear(&mut self) {
        self.0.iter_mut().flatten().for_each(|page| page.fill(T::default()));
    }
}
