//! Where imported and included files are: on disk, in a host's memory, or behind its callback.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::inputs::glance_at_file;
use crate::{is_same_file, note_input, read_file};

/// The places that a host adds to those of `-M` and `-I`.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// What holds the files beside the one at which the program starts.
    pub home: Store,
    /// Folders and files, of which a later one overrides an earlier.
    pub roots: Vec<Location>,
}

/// A tree of files.
#[derive(Clone, Default)]
pub enum Store {
    /// The disk as it is now.
    #[default]
    Disk,
    /// The disk, with each file as it was when it was first read.
    Snapshot(Arc<Cache>),
    /// The keys are [normalised](normalize).
    Memory(Arc<BTreeMap<PathBuf, Arc<[u8]>>>),
    /// Asked for a path until it has given that file once. It cannot be listed.
    Callback(Arc<Callback>, Arc<Cache>),
}

/// Gives the file at a relative path without `.` and `..`, or `None` if it has none.
pub type Callback = dyn Fn(&Path) -> io::Result<Option<Vec<u8>>> + Send + Sync;

/// The files that a store has given.
#[derive(Default)]
pub struct Cache(RwLock<FxHashMap<PathBuf, Arc<[u8]>>>);

/// A file or a folder, which need not exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub store: Store,
    pub path: PathBuf,
}

/// Equal for two locations of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    OnDisk(PathBuf),
    FromHost(PathBuf),
}

impl Search {
    /// The callback's folder of the same name as `folder`, if that is a folder in memory other than its top.
    pub fn callback_beside(&self, folder: &Location) -> Option<Location> {
        let callback = self.roots.iter().find(|root| root.is_callback())?;
        let is_inside = matches!(folder.store, Store::Memory(_)) && normalize(&folder.path) != Path::new("");
        is_inside.then(|| callback.join(&folder.path))
    }
}

impl Store {
    pub fn at(&self, path: impl Into<PathBuf>) -> Location {
        Location { store: self.clone(), path: path.into() }
    }
}

impl Location {
    pub fn join(&self, name: impl AsRef<Path>) -> Location {
        self.store.at(self.path.join(name))
    }

    /// The folder that holds it.
    pub fn parent(&self) -> Location {
        self.store.at(self.path.parent().unwrap_or(&self.path))
    }

    /// Its path, if that means something to the file system.
    pub fn on_disk(&self) -> Option<&Path> {
        matches!(self.store, Store::Disk | Store::Snapshot(_)).then_some(&self.path)
    }

    pub fn is_callback(&self) -> bool {
        matches!(self.store, Store::Callback(..))
    }

    /// Whether a file is known to be here. This asks no callback.
    pub fn is_file(&self) -> bool {
        match &self.store {
            Store::Disk => self.path.is_file(),
            Store::Snapshot(cache) => cache.get(&self.path).is_some() || self.path.is_file(),
            Store::Memory(files) => files.contains_key(&normalize(&self.path)),
            Store::Callback(..) => false,
        }
    }

    /// Whether a file or a folder is known to be here. `--watch` waits for that to change.
    pub fn exists(&self) -> bool {
        match &self.store {
            Store::Disk | Store::Snapshot(_) => {
                note_input(&self.path);
                self.path.exists()
            }
            Store::Memory(files) => {
                let path = normalize(&self.path);
                // Paths are ordered by their components, so what lies under one follows it at once.
                files.range(path.clone()..).next().is_some_and(|(next, _)| next.starts_with(&path))
            }
            Store::Callback(..) => false,
        }
    }

    /// The file's bytes, of which those past `most` may be left out; `None` if no regular file is here.
    pub fn read(&self, most: usize) -> io::Result<Option<Arc<[u8]>>> {
        match &self.store {
            Store::Disk => Ok(read_regular_file(&self.path, most)?.map(Arc::from)),
            Store::Snapshot(cache) => cache.get_or_read(&self.path, |path| read_regular_file(path, most)),
            Store::Memory(files) => Ok(files.get(&normalize(&self.path)).cloned()),
            Store::Callback(callback, cache) => {
                let path = normalize(&self.path);
                // A host may join the path to a folder, which no shader is to leave.
                let stays_inside = matches!(path.components().next(), Some(Component::Normal(_)));
                if stays_inside { cache.get_or_read(&path, &**callback) } else { Ok(None) }
            }
        }
    }

    /// At least the first `most` bytes of a file that is known to be here. It does not count as read.
    pub fn glance(&self, most: usize) -> io::Result<Arc<[u8]>> {
        match self.on_disk() {
            Some(path) => glance_at_file(path, most).map(Arc::from),
            None => self.read(most)?.ok_or_else(|| ErrorKind::NotFound.into()),
        }
    }

    pub fn identity(&self) -> FileIdentity {
        match self.on_disk() {
            Some(path) => FileIdentity::OnDisk(path.canonicalize().unwrap_or_else(|_| path.into())),
            None => FileIdentity::FromHost(normalize(&self.path)),
        }
    }

    /// Whether both are one regular file on disk, through any links.
    pub fn is_same_file(&self, other: &Location) -> bool {
        self.on_disk().zip(other.on_disk()).is_some_and(|(first, second)| is_same_file(first, second))
    }

    /// The names that are known to be in this folder.
    pub fn entries(&self) -> Vec<OsString> {
        match &self.store {
            Store::Disk | Store::Snapshot(_) => {
                let entries = self.path.join(".").read_dir().into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name()).collect()
            }
            Store::Memory(files) => {
                let folder = normalize(&self.path);
                let inside = files.keys().filter_map(|path| path.strip_prefix(&folder).ok()?.iter().next());
                inside.map(OsString::from).collect()
            }
            Store::Callback(..) => Vec::new(),
        }
    }
}

/// `path` without its `.`, and without each `..` that follows a name.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

fn read_regular_file(path: &Path, most: usize) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => return read_file(path, most).map(Some),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Err(cause),
        // To open a FIFO would wait for its other end.
        _ => {}
    }
    // `--watch` also waits for the places that were tried in vain.
    note_input(path);
    Ok(None)
}

impl Cache {
    fn get(&self, path: &Path) -> Option<Arc<[u8]>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(path).cloned()
    }

    /// No lock is held during `read`, which may be a host's code and take the host's locks. So two threads may
    /// both read a file, and then both get the first's bytes.
    fn get_or_read(
        &self,
        path: &Path,
        read: impl FnOnce(&Path) -> io::Result<Option<Vec<u8>>>,
    ) -> io::Result<Option<Arc<[u8]>>> {
        if let Some(bytes) = self.get(path) {
            return Ok(Some(bytes));
        }
        let Some(bytes) = read(path)? else { return Ok(None) };
        let mut files = self.0.write().unwrap_or_else(PoisonError::into_inner);
        Ok(Some(files.entry(path.into()).or_insert_with(|| bytes.into()).clone()))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Store::Disk => "Disk",
            Store::Snapshot(_) => "Snapshot",
            Store::Memory(_) => "Memory",
            Store::Callback(..) => "Callback",
        })
    }
}
