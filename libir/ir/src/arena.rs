//! Typed 32-bit ids, the vectors they index, and dense side tables.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index into one kind of [`Arena`].
pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an [`Id`] type.
#[macro_export]
#[doc(hidden)]
macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $crate::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// A vector indexed by `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct Arena<I, T> {
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I: Id, T> Arena<I, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), id: PhantomData }
    }

    pub fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::from_index(self.items.len() - 1)
    }

    pub fn reserve(&mut self, more: usize) {
        self.items.reserve(more);
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.items.get(id.index())
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The ids that exist now. Does not borrow the arena.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::from_index)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (I::from_index(index), item))
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.items.iter()
    }

    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.items.iter_mut()
    }

    /// A table that need not grow for the ids that exist now.
    pub fn side_table<Fact: Clone + Default>(&self) -> SideTable<I, Fact> {
        SideTable { items: vec![Fact::default(); self.len()], ..SideTable::default() }
    }
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), id: PhantomData }
    }
}

impl<I, T> From<Vec<T>> for Arena<I, T> {
    fn from(items: Vec<T>) -> Self {
        Arena { items, id: PhantomData }
    }
}

impl<I, T> FromIterator<T> for Arena<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self { items: items.into_iter().collect(), id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// New ids for the items of an [`Arena`] that stay.
pub(crate) struct Renumbering<I> {
    new: Vec<Option<I>>,
    count: usize,
}

impl<I: Id> Renumbering<I> {
    pub fn of<T>(arena: &Arena<I, T>) -> Self {
        Self { new: vec![None; arena.len()], count: 0 }
    }

    /// For the items that `keep` picks, in their order.
    pub fn keeping<T>(arena: &Arena<I, T>, keep: impl Fn(I) -> bool) -> Self {
        let mut numbers = Self::of(arena);
        for id in arena.ids().filter(|&id| keep(id)) {
            numbers.next(id);
        }
        numbers
    }

    /// Gives `old` the lowest id that is free.
    #[inline]
    pub fn next(&mut self, old: I) -> I {
        self.count += 1;
        *self.new[old.index()].insert(I::from_index(self.count - 1))
    }

    #[inline]
    pub fn get(&self, old: I) -> Option<I> {
        self.new[old.index()]
    }

    /// Moves each item to its new id, and drops those that have none.
    pub fn apply<T>(mut self, arena: &mut Arena<I, T>) {
        for here in 0..self.new.len() {
            // Each swap puts one item in its place for good.
            while let Some(there) = self.new[here].map(I::index).filter(|&there| there != here) {
                arena.items.swap(here, there);
                self.new.swap(here, there);
            }
        }
        arena.items.truncate(self.count);
    }
}

/// A fact for every id: the default until it is written. Grows as needed.
#[derive(Clone, Debug)]
pub struct SideTable<I, T> {
    items: Vec<T>,
    default: T,
    id: PhantomData<I>,
}

impl<I, T: Default> Default for SideTable<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), default: T::default(), id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for SideTable<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.items.get(id.index()).unwrap_or(&self.default)
    }
}

impl<I: Id, T: Default> IndexMut<I> for SideTable<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        if id.index() >= self.items.len() {
            self.grow_past(id.index());
        }
        &mut self.items[id.index()]
    }
}

impl<I, T: Default> SideTable<I, T> {
    /// Whether this is still the table that `default` made.
    #[inline]
    pub(crate) fn is_unwritten(&self) -> bool {
        self.items.is_empty()
    }

    /// Ids mostly come in order, so this makes room for the next few too.
    #[cold]
    fn grow_past(&mut self, index: usize) {
        self.items.resize_with(index + index / 4 + 48, T::default);
    }
}

/// A [`SideTable`] of large facts that few ids have. It touches less memory, for one more step in each look-up.
#[derive(Clone, Debug)]
pub struct SparseTable<I, T> {
    positions: SideTable<I, u32>,
    /// The first is the default, which is never written.
    items: Vec<T>,
}

impl<I, T: Default> Default for SparseTable<I, T> {
    fn default() -> Self {
        Self { positions: SideTable::default(), items: vec![T::default()] }
    }
}

impl<I: Id, T> Index<I> for SparseTable<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[self.positions[id] as usize]
    }
}

impl<I: Id, T: Default> IndexMut<I> for SparseTable<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        let position = &mut self.positions[id];
        if *position == 0 {
            *position = self.items.len() as u32;
            self.items.push(T::default());
        }
        &mut self.items[*position as usize]
    }
}
