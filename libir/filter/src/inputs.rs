//! The files that this process has read. No output replaces one, and `--watch` waits for one to change.
//!
//! Every stage reads through [`read_file`], so a new flag that names a file needs nothing more. Only a tool keeps
//! this record: in a host that has Kiln as a library it would grow for ever.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use kiln_ir::{Source, Sources};

use crate::{decode_text, describe_binary, is_ir};

/// The name of what comes through stdin.
pub(crate) const STDIN: &str = "<stdin>";

/// Enough to tell the IR that a tool has written.
const IR_HEADER_BYTES: usize = 64;

static INPUTS: OnceLock<Mutex<Inputs>> = OnceLock::new();

/// What has been read.
#[derive(Default)]
pub struct Inputs {
    /// Each as it was when it was first read. Paths are slow to compare, so the keys are their text.
    files: BTreeMap<OsString, Option<Stamp>>,
    /// The sources that came inside IR. An earlier stage read them, perhaps in another folder.
    sources: BTreeMap<Arc<str>, Arc<str>>,
}

/// What tells one state of a file from the next.
#[derive(PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    permissions: Permissions,
    /// The file's number on its device, where the system has one.
    inode: Option<u64>,
}

/// Starts the record.
pub(crate) fn record_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// The first `most` bytes of a file, which counts as an input from now on.
pub fn read_file(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path).inspect_err(|_| note_input(path))?;
    let metadata = file.metadata()?;
    if let Some(mut inputs) = inputs() {
        inputs.files.entry(path.into()).or_insert_with(|| Some(Stamp::new(&metadata)));
    }
    // To know the length saves the read that finds the end.
    let length = usize::try_from(metadata.len()).ok().filter(|&length| length > 0 && metadata.is_file());
    read_up_to(file, most.min(length.unwrap_or(most)), length)
}

/// The first `most` bytes of a file that may turn out to be no input.
pub(crate) fn glance_at_file(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    read_up_to(File::open(path)?, most, None)
}

/// Counts a file as an input without reading it: one that a flag names, or one that was looked for in vain.
pub fn note_input(path: &Path) {
    if let Some(mut inputs) = inputs() {
        inputs.files.entry(path.into()).or_insert_with(|| Stamp::of(path));
    }
}

/// All that has been read since the last call.
pub fn take_inputs() -> Inputs {
    inputs().map(|mut inputs| std::mem::take(&mut *inputs)).unwrap_or_default()
}

impl Inputs {
    /// Whether a file has changed, come or gone since it was read.
    pub fn has_changed(&self) -> bool {
        self.files.iter().any(|(path, stamp)| Stamp::of(path.as_ref()) != *stamp)
    }
}

pub(crate) fn read_stdin(most: usize) -> io::Result<Vec<u8>> {
    // The shell may have opened a file for it.
    note_input("/dev/stdin".as_ref());
    read_up_to(io::stdin(), most, None)
}

pub(crate) fn note_sources<'s>(sources: impl Iterator<Item = &'s Source>) {
    if let Some(mut inputs) = inputs() {
        inputs.sources.extend(sources.map(|source| (source.path.clone(), source.text.clone())));
    }
}

/// Takes the present state of `path`, which this process has just rewritten, as the one that was read.
pub(crate) fn note_rewritten(path: &Path) {
    if let Some(mut inputs) = inputs() {
        inputs.files.insert(path.into(), Stamp::of(path));
    }
}

/// The input that is the same regular file as `path`, by the name under which it was read.
pub(crate) fn input_at(path: &Path) -> Option<PathBuf> {
    let inode = Stamp::new(&path.metadata().ok().filter(Metadata::is_file)?).inode;
    let inputs = inputs()?;
    // A library of modules has many files, and to open each again would show in the time of a short job. One that
    // an editor has replaced since it was read has a new number, but its old name.
    let may_be_same = |file: &Path, stamp: &Option<Stamp>| {
        stamp.as_ref().is_some_and(|stamp| stamp.inode == inode) || file.file_name() == path.file_name()
    };
    let files = inputs.files.iter().map(|(file, stamp)| (Path::new(file), stamp));
    let mut candidates = files.filter(|(file, stamp)| may_be_same(file, stamp));
    if let Some((file, _)) = candidates.find(|(file, _)| is_same_file(file, path)) {
        return Some(file.into());
    }
    // Most files that are written again hold IR, which few sources are.
    let starts_as_ir =
        LazyCell::new(|| glance_at_file(path, IR_HEADER_BYTES).is_ok_and(|start| is_ir(&start)));
    let is_at_path =
        |name: &Path| Stamp::of(name).is_some_and(|stamp| stamp.inode == inode) && is_same_file(name, path);
    // A file of the same name is the source only if it has the same text. What came through stdin has only that.
    let is_source = |name: &str, text: &str| {
        (!*starts_as_ir || is_ir(text.as_bytes()))
            && (name == STDIN && !text.is_empty() || is_at_path(name.as_ref()))
            && has_text(path, text)
    };
    inputs.sources.iter().find(|(name, text)| is_source(name, text)).map(|(name, _)| PathBuf::from(&**name))
}

/// Whether `path` gives its bytes a second time, as a stream does not.
pub fn can_reread(path: &Path) -> bool {
    // On some systems, to open a descriptor's name shares its position.
    path != "-" && !path.starts_with("/dev") && path.is_file()
}

/// Whether both are one regular file, through any links.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    // The comparison opens both, and opening a FIFO would wait for its other end.
    first.is_file() && second.is_file() && same_file::is_same_file(first, second).unwrap_or(false)
}

/// Whether the regular file `path` holds IR.
pub(crate) fn holds_ir(path: &Path) -> bool {
    std::fs::read(path).is_ok_and(|bytes| is_ir(&bytes) || is_ir(decode_text(&bytes).as_bytes()))
}

fn has_text(path: &Path, text: &str) -> bool {
    let Ok(bytes) = std::fs::read(path) else { return false };
    Sources::normalize(&decode_text(&bytes)) == text || describe_binary(&bytes) == text
}

fn inputs() -> Option<MutexGuard<'static, Inputs>> {
    Some(INPUTS.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

fn read_up_to(source: impl Read, most: usize, length: Option<usize>) -> io::Result<Vec<u8>> {
    // An empty vector would be filled by many small reads.
    let mut bytes = Vec::with_capacity(most.min(length.unwrap_or(1 << 16)));
    source.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Stamp {
    fn of(path: &Path) -> Option<Stamp> {
        path.metadata().ok().map(|metadata| Stamp::new(&metadata))
    }

    fn new(metadata: &Metadata) -> Stamp {
        // A folder's time and length change with each output that is written into it.
        let is_file = metadata.is_file();
        Stamp {
            modified: metadata.modified().ok().filter(|_| is_file),
            length: if is_file { metadata.len() } else { 0 },
            permissions: metadata.permissions(),
            #[cfg(unix)]
            inode: Some(std::os::unix::fs::MetadataExt::ino(metadata)),
            #[cfg(not(unix))]
            inode: None,
        }
    }
}
