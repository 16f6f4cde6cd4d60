//! Writing, so that no file is ever half written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kiln_ir::{Diagnostic, Failed, Report};
use tempfile::NamedTempFile;

/// Bytes for a file, or for stdout.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    pub(crate) path: Option<&'a Path>,
    bytes: &'a [u8],
}

impl<'a> Product<'a> {
    /// No path, or `-`, is stdout.
    pub fn new(path: Option<&'a Path>, bytes: &'a [u8]) -> Product<'a> {
        Product { path: path.filter(|&path| path != "-"), bytes }
    }
}

/// Replaces one file in one step.
pub fn write_file(path: &Path, bytes: &[u8], report: &mut Report) -> Result<(), Failed> {
    write_products(&[Product::new(Some(path), bytes)], report)
}

/// Replaces no file until all are safely on disk. A reader that has closed its pipe is no error.
pub fn write_products(products: &[Product], report: &mut Report) -> Result<(), Failed> {
    let mut fail = |product: &Product, cause: io::Error| {
        let name = product.path.unwrap_or("<stdout>".as_ref()).display();
        report.fail_with(Diagnostic::error("E0006", format!("cannot write `{name}`: {cause}")))
    };
    let mut drafts = Vec::new();
    let mut streams = Vec::new();
    for product in products {
        match product.path {
            Some(path) if !path.exists() || path.is_file() => {
                drafts.push((product, draft(path, product.bytes).map_err(|cause| fail(product, cause))?));
            }
            _ => streams.push(product),
        }
    }
    for product in streams {
        let written = match product.path {
            Some(device) => fs::write(device, product.bytes),
            None => io::stdout().write_all(product.bytes).and_then(|()| io::stdout().flush()),
        };
        if let Some(cause) = written.err().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
            return Err(fail(product, cause));
        }
    }
    for (product, (file, destination)) in drafts {
        file.persist(destination).map_err(|cause| fail(product, cause.error))?;
    }
    Ok(())
}

/// A finished copy beside the file that `path` leads to, and that file's own path.
fn draft(path: &Path, bytes: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let destination = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = destination.parent().unwrap_or(&destination);
    // `create_new` gives the permissions of an ordinary file, where a temporary one would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = destination.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    Ok((file, destination))
}
