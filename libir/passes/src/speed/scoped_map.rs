//! A map for what holds until a region ends.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(super) struct ScopedMap<K, V> {
    entries: FxHashMap<K, V>,
    /// Each insertion, with the value that it hid.
    log: Vec<(K, Option<V>)>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        ScopedMap { entries: FxHashMap::default(), log: Vec::new() }
    }
}

impl<K: Clone + Eq + Hash, V> ScopedMap<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        let hidden = self.entries.insert(key.clone(), value);
        self.log.push((key, hidden));
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Undoes the insertions that were made after `mark` was taken.
    pub fn forget_since(&mut self, mark: usize) {
        for (key, hidden) in self.log.drain(mark..).rev() {
            match hidden {
                Some(value) => self.entries.insert(key, value),
                None => self.entries.remove(&key),
            };
        }
    }
}
