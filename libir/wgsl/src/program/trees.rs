//! The parsed files that programs share.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use kiln_filter::{Location, Store};
use kiln_ir::{Source, SourceId};
use rustc_hash::FxHashMap;

use crate::syntax::Tree;

/// The trees of one host's files, which never change. A tree's spans hold the number of its file, so a file has a
/// tree for each number that a program has given it.
#[derive(Debug, Default)]
pub struct Trees(RwLock<FxHashMap<Key, (Source, Tree)>>);

/// The kind of store, the path in it, and the file's number.
type Key = (std::mem::Discriminant<Store>, PathBuf, SourceId);

impl Trees {
    /// A copy, since each program applies its own conditions.
    pub(super) fn get(&self, file: &Location, number: SourceId) -> Option<(Source, Tree)> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key(file, number)?).cloned()
    }

    pub(super) fn keep(&self, file: &Location, number: SourceId, source: &Source, tree: &Tree) {
        let Some(key) = key(file, number) else { return };
        let kept = (source.clone(), tree.clone());
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key, kept);
    }
}

/// `None` for a file that is read anew each time.
fn key(file: &Location, number: SourceId) -> Option<Key> {
    let may_change = matches!(file.store, Store::Disk);
    (!may_change).then(|| (std::mem::discriminant(&file.store), file.path.clone(), number))
}
