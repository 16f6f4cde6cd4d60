//! The new contents of a regular file, ready to take its place in one step.
//!
//! Where a new file could not be what the old one is (it has other names or another owner, or its folder is
//! read-only), the old one is overwritten instead, as `>` would do it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

pub struct Draft<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    /// `None` to overwrite.
    copy: Option<Temporary>,
    replaces: bool,
}

enum Temporary {
    /// It is in no folder yet, so a kill leaves nothing behind.
    Unnamed(File),
    /// On a file system that has no such files.
    Named(NamedTempFile),
}

impl<'a> Draft<'a> {
    /// `path` is absolute, and has no links.
    pub fn new(path: &'a Path, bytes: &'a [u8]) -> io::Result<Draft<'a>> {
        // Renaming asks only for the folder's permission, so the file's own is tried first.
        let (copy, replaces) = match OpenOptions::new().write(true).open(path) {
            Ok(old) => (Temporary::in_place_of(&old, path)?, true),
            Err(cause) if cause.kind() == ErrorKind::NotFound => (Some(Temporary::beside(path)?), false),
            Err(cause) => return Err(cause),
        };
        if let Some(copy) = &copy {
            copy.file().write_all(bytes)?;
        }
        Ok(Draft { path, bytes, copy, replaces })
    }

    /// Whether the bytes have their room already.
    pub fn is_on_disk(&self) -> bool {
        self.copy.is_some()
    }

    pub fn commit(self) -> io::Result<()> {
        // A file that is a mount point, as in a container, cannot be renamed over.
        if self.copy.is_some_and(|copy| copy.move_to(self.path, self.replaces).is_ok()) {
            return Ok(());
        }
        fs::write(self.path, self.bytes)
    }
}

impl Temporary {
    fn beside(path: &Path) -> io::Result<Temporary> {
        // `create_new` gives the permissions of an ordinary file, where a temporary one would be private.
        let named = |_| tempfile::Builder::new().make_in(folder_of(path), |name| File::create_new(name));
        let unnamed = unnamed::create(folder_of(path)).map(Temporary::Unnamed);
        unnamed.or_else(|cause| named(cause).map(Temporary::Named))
    }

    /// `None` if no new file can stand in for `old`.
    fn in_place_of(old: &File, path: &Path) -> io::Result<Option<Temporary>> {
        let old = old.metadata()?;
        let copy = match Temporary::beside(path) {
            Ok(copy) => copy,
            Err(cause) if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                return Err(cause);
            }
            Err(_) => return Ok(None),
        };
        // The file system's journal makes even a needless change slow.
        let new = copy.file().metadata()?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let has_owner = (new.uid(), new.gid()) == (old.uid(), old.gid());
            if old.nlink() > 1 || !has_owner && fchown(copy.file(), Some(old.uid()), Some(old.gid())).is_err()
            {
                return Ok(None);
            }
        }
        let has_mode = new.permissions() == old.permissions();
        Ok((has_mode || copy.file().set_permissions(old.permissions()).is_ok()).then_some(copy))
    }

    fn file(&self) -> &File {
        match self {
            Temporary::Unnamed(file) => file,
            Temporary::Named(file) => file.as_file(),
        }
    }

    fn move_to(self, path: &Path, replaces: bool) -> io::Result<()> {
        match self {
            Temporary::Named(file) => file.persist(path).map(drop).map_err(|failure| failure.error),
            Temporary::Unnamed(file) if !replaces && unnamed::link(&file, path).is_ok() => Ok(()),
            // A link cannot replace a file, so the copy has a name of its own between two calls.
            Temporary::Unnamed(file) => {
                let named =
                    tempfile::Builder::new().make_in(folder_of(path), |name| unnamed::link(&file, name))?;
                named.persist(path).map_err(|failure| failure.error)
            }
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
