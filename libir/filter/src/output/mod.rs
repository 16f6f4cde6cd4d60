//! The one place that writes.
//!
//! A path means what it means after a shell's `>`, but no output replaces an input or another output, and a
//! file changes only once all the products are ready.

mod destination;
mod draft;

use std::io;
use std::path::{Path, PathBuf};

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, Failed, Report};

use crate::inputs::{holds_ir, input_at, note_input, note_rewritten};
use crate::{is_ir, is_same_file};
use destination::{Destination, Stream};
use draft::Draft;

/// Bytes for a file, or for stdout.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    pub(crate) path: Option<&'a Path>,
    bytes: &'a [u8],
    earlier: Option<&'a Path>,
}

impl<'a> Product<'a> {
    /// No path, or `-`, is stdout.
    pub fn new(path: Option<&'a Path>, bytes: &'a [u8]) -> Product<'a> {
        Product { path: path.filter(|&path| path != "-"), bytes, earlier: None }
    }

    /// Says that this is a later state of the input `earlier`, which it may therefore replace.
    pub fn updating(self, earlier: Option<&'a Path>) -> Product<'a> {
        Product { earlier, ..self }
    }

    fn name(&self) -> std::path::Display<'_> {
        self.path.unwrap_or("<stdout>".as_ref()).display()
    }

    /// A path to whatever is written, so that stdout can be told from other files too.
    fn file(&self) -> &Path {
        self.path.unwrap_or("/dev/stdout".as_ref())
    }

    fn may_replace(&self, input: &Path) -> bool {
        self.earlier.is_some_and(|earlier| is_same_file(earlier, input))
            || is_ir(self.bytes) && holds_ir(input)
    }

    /// The error for a failed write of this product.
    pub fn unwritable(&self, cause: io::Error) -> Diagnostic {
        Diagnostic::error(E0006, format!("cannot write `{}`: {cause}", self.name()))
    }
}

/// Writes one file.
pub fn write_file(path: &Path, bytes: &[u8], report: &mut Report) -> Result<(), Failed> {
    write_products(&[Product::new(Some(path), bytes)], report)
}

/// Writes to stdout, which [`check_products`] should have seen: for lines that come one by one.
pub fn write_stdout(bytes: &[u8], report: &mut Report) -> Result<(), Failed> {
    Stream::Stdout.write(bytes).map_err(|cause| report.fail_with(Product::new(None, bytes).unwritable(cause)))
}

/// Replaces no file until all are safely on disk. A reader that has closed its pipe is no error.
pub fn write_products(products: &[Product], report: &mut Report) -> Result<(), Failed> {
    write_all(products).map_err(|error| report.fail_with(error))
}

/// Refuses, before a long job, the products that [`write_products`] would refuse for their paths.
pub fn check_products(products: &[Product], report: &mut Report) -> Result<(), Failed> {
    plan(products).map(drop).map_err(|error| report.fail_with(error))
}

/// Whether `report` has an output that would replace an input or another output. Only other flags can mend that.
pub fn has_clashing_outputs(report: &Report) -> bool {
    report.iter().any(|(diagnostic, _)| [REPLACES_INPUT, SHARES_FILE].contains(&diagnostic.code))
}

const REPLACES_INPUT: DiagnosticCode = E0007;
const SHARES_FILE: DiagnosticCode = E0008;

struct Planned<'a> {
    product: &'a Product<'a>,
    destination: Destination,
    /// The input that it rewrites.
    input: Option<PathBuf>,
}

fn write_all(products: &[Product]) -> Result<(), Diagnostic> {
    let planned = plan(products)?;
    let mut drafts = Vec::new();
    for Planned { product, destination, .. } in &planned {
        if let Destination::File(path) = destination {
            drafts
                .push((product, Draft::new(path, product.bytes).map_err(|cause| product.unwritable(cause))?));
        }
    }
    // The steps that are likeliest to fail come first, while the files are still as they were.
    for Planned { product, destination, .. } in &planned {
        if let Destination::Stream(stream) = destination {
            stream.write(product.bytes).map_err(|cause| product.unwritable(cause))?;
        }
    }
    drafts.sort_by_key(|(_, draft)| draft.is_on_disk());
    for (product, draft) in drafts {
        draft.commit().map_err(|cause| product.unwritable(cause))?;
    }
    planned.iter().filter_map(|planned| planned.input.as_deref()).for_each(note_rewritten);
    Ok(())
}

fn plan<'a>(products: &'a [Product<'a>]) -> Result<Vec<Planned<'a>>, Diagnostic> {
    let mut planned: Vec<Planned> = Vec::new();
    for product in products {
        let destination = Destination::of(product.path).map_err(|cause| {
            // `--watch` then waits for the folder.
            product.path.and_then(Path::parent).into_iter().for_each(note_input);
            product.unwritable(cause)
        })?;
        let input = input_at(product.file());
        let is_replaced = matches!(destination, Destination::File(_));
        if let Some(input) = input.as_ref().filter(|input| !(is_replaced && product.may_replace(input))) {
            let message =
                format!("writing `{}` would destroy the input `{}`", product.name(), input.display());
            return Err(Diagnostic::error(REPLACES_INPUT, message).help("give the output another name"));
        }
        let new = Planned { product, destination, input };
        if let Some(other) = planned.iter().find(|other| other.clashes_with(&new)) {
            let message =
                format!("two outputs, `{}` and `{}`, are one file", other.product.name(), product.name());
            return Err(Diagnostic::error(SHARES_FILE, message));
        }
        planned.push(new);
    }
    Ok(planned)
}

impl Planned<'_> {
    fn clashes_with(&self, other: &Planned) -> bool {
        match (&self.destination, &other.destination) {
            // One follows the other.
            (Destination::Stream(_), Destination::Stream(_)) => false,
            (Destination::File(first), Destination::File(second)) if first == second => true,
            _ => is_same_file(self.product.file(), other.product.file()),
        }
    }
}
