//! The accesses to one buffer, texture or workgroup's memory, with a cell for each scalar or texel.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::accesses::{Access, Accesses, Crowds, IN_FLIGHT, Visitor};
use super::{Finding, Kind, Releases};

const PAGE_CELLS: usize = 256;

#[derive(Default)]
pub struct Shadow {
    plain: Pages<PlainCell>,
    atomic: Pages<AtomicCell>,
    crowds: Crowds,
    /// For each cell, the asynchronous copies that may still be reading it.
    copies: FxHashMap<usize, SmallVec<[Access; 1]>>,
}

/// A plain write follows every earlier access, or races; so a cell keeps the last one, and what came after it.
#[derive(Default)]
struct PlainCell {
    write: Access,
    reads: Accesses,
}

#[derive(Default)]
struct AtomicCell {
    writes: Accesses,
    reads: Accesses,
    releases: Releases,
}

impl Shadow {
    /// Checks and records an access, and says whether the cell had been written.
    #[inline(always)]
    pub fn visit(&mut self, index: usize, kind: Kind, visitor: &Visitor) -> Result<bool, Finding> {
        let (plain, crowds) = (self.plain.get_or_insert(index), &mut self.crowds);
        visitor.check(plain.write, Kind::Write)?;
        if matches!(kind, Kind::Write | Kind::AtomicWrite) {
            crowds.check(&plain.reads, Kind::Read, visitor)?;
            if !self.copies.is_empty()
                && let Some(copies) = self.copies.get(&index)
            {
                return Err(copies[0].race(Kind::Read));
            }
        }
        let mut was_written = plain.write.exists();
        if let Some(atomic) = self.atomic.get(index) {
            was_written |= atomic.writes.newest.exists();
            if matches!(kind, Kind::Read | Kind::Write) {
                crowds.check(&atomic.writes, Kind::AtomicWrite, visitor)?;
            }
            if kind == Kind::Write {
                crowds.check(&atomic.reads, Kind::AtomicRead, visitor)?;
                crowds.empty(&mut atomic.writes);
                crowds.empty(&mut atomic.reads);
                atomic.releases = Releases::default();
            }
        }
        match kind {
            Kind::Read => crowds.add(&mut plain.reads, visitor)?,
            Kind::Write => {
                plain.write = visitor.access;
                crowds.empty(&mut plain.reads);
            }
            Kind::AtomicRead => crowds.add(&mut self.atomic.get_or_insert(index).reads, visitor)?,
            Kind::AtomicWrite => crowds.add(&mut self.atomic.get_or_insert(index).writes, visitor)?,
        }
        Ok(was_written)
    }

    #[inline]
    pub fn releases(&mut self, index: usize) -> &mut Releases {
        &mut self.atomic.get_or_insert(index).releases
    }

    /// Makes the visitor's access, which has just been recorded, last until [`Shadow::finish_copy`].
    pub fn start_copy(&mut self, index: usize, kind: Kind, visitor: &Visitor) {
        let mut access = visitor.access;
        access.time = IN_FLIGHT;
        match kind {
            Kind::Write => self.plain.get_or_insert(index).write = access,
            _ => self.copies.entry(index).or_default().push(access),
        }
    }

    /// Makes the access of an asynchronous copy count as made now.
    pub fn finish_copy(&mut self, index: usize, kind: Kind, visitor: &Visitor) -> Result<(), Finding> {
        let plain = self.plain.get_or_insert(index);
        if kind == Kind::Write {
            plain.write = visitor.access;
            return Ok(());
        }
        if let Entry::Occupied(mut entry) = self.copies.entry(index) {
            let copies = entry.get_mut();
            if let Some(at) = copies.iter().position(|copy| copy.is_by_the_lanes_of(visitor.access)) {
                copies.remove(at);
            }
            if copies.is_empty() {
                entry.remove();
            }
        }
        self.crowds.add(&mut plain.reads, visitor)
    }

    /// Forgets everything, but keeps the memory.
    pub fn clear(&mut self) {
        self.plain.clear();
        self.atomic.clear();
        self.crowds.clear();
        self.copies.clear();
    }
}

/// An array that takes memory only where it has been touched.
#[derive(Default)]
struct Pages<T>(Vec<Option<Box<[T; PAGE_CELLS]>>>);

impl<T: Default> Pages<T> {
    #[inline]
    fn get(&mut self, index: usize) -> Option<&mut T> {
        Some(&mut self.0.get_mut(index / PAGE_CELLS)?.as_mut()?[index % PAGE_CELLS])
    }

    #[inline]
    fn get_or_insert(&mut self, index: usize) -> &mut T {
        if index / PAGE_CELLS >= self.0.len() {
            self.0.resize_with(index / PAGE_CELLS + 1, || None);
        }
        &mut self.0[index / PAGE_CELLS].get_or_insert_with(Self::new_page)[index % PAGE_CELLS]
    }

    #[cold]
    fn new_page() -> Box<[T; PAGE_CELLS]> {
        Box::new(std::array::from_fn(|_| T::default()))
    }

    fn clear(&mut self) {
        self.0.iter_mut().flatten().for_each(|page| page.fill_with(T::default));
    }
}
