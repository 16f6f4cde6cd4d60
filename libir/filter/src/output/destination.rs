//! What the path of an output leads to.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub enum Destination {
    /// A regular file, which need not exist yet, by a path that has no links.
    File(PathBuf),
    Stream(Stream),
}

/// What is added to, and never replaced.
pub enum Stream {
    Stdout,
    Stderr,
    /// A device, a FIFO, or another of the process's descriptors.
    Other(PathBuf),
}

impl Destination {
    /// No path is stdout.
    pub fn of(path: Option<&Path>) -> io::Result<Destination> {
        let Some(path) = path else { return Ok(Destination::Stream(Stream::Stdout)) };
        // One link at a time, since the last may dangle, and one may be a descriptor's.
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let (folder, name) = split(&path)?;
            let entry = folder.join(name);
            if is_folder_of_descriptors(&folder) {
                return Ok(Destination::Stream(match name.to_str() {
                    Some("1") => Stream::Stdout,
                    Some("2") => Stream::Stderr,
                    _ => Stream::Other(entry),
                }));
            }
            match entry.symlink_metadata() {
                Ok(found) if found.is_symlink() => path = folder.join(entry.read_link()?),
                Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
                Ok(found) if !found.is_file() => return Ok(Destination::Stream(Stream::Other(entry))),
                Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                _ => return Ok(Destination::File(entry)),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }
}

impl Stream {
    /// A reader that has gone is no error.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let written = match self {
            Stream::Stdout => stdout().and_then(|mut file| file.write_all(bytes)),
            Stream::Stderr => io::stderr().write_all(bytes),
            Stream::Other(path) => OpenOptions::new().append(true).open(path)?.write_all(bytes),
        };
        written.or_else(|cause| if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(cause) })
    }
}

/// As a file, since `io::Stdout` takes a descriptor that is not open for writing for a success.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let stdout = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    #[cfg(target_family = "wasm")]
    let stdout = Err::<File, _>(ErrorKind::Unsupported.into());
    stdout.map(File::from)
}

/// The canonical path of a file's folder, and the file's name.
fn split(path: &Path) -> io::Result<(PathBuf, &std::ffi::OsStr)> {
    // `file_name` would take `out/` for `out`.
    let ends_path =
        |name: &&std::ffi::OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
    let name = path.file_name().filter(ends_path).ok_or(ErrorKind::IsADirectory)?;
    let folder = path.parent().filter(|&folder| folder != "").unwrap_or(".".as_ref());
    Ok((folder.canonicalize()?, name))
}

fn is_folder_of_descriptors(folder: &Path) -> bool {
    folder.ends_with("fd") && Path::new("/dev/fd").canonicalize().is_ok_and(|own| own == folder)
}
