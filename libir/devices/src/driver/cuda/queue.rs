//! Launches on a caller's stream, which take no lock and wait for nothing.

use std::ptr::with_exposed_provenance_mut;

use kiln_ir::Diagnostic;
use kiln_ir::reflect::Entry;

use super::parameters::{Buffers, Parameters};
use super::program::{Launch, kernel_of};
use super::{Context, Cuda, Program};
use crate::error::Result;

/// A kernel that takes only buffers and values. It is good while its program is loaded.
pub struct Queue {
    context: Context,
    entry: Entry,
    /// The handles of the kernel and of its unmerged version, or else of the kernel twice.
    functions: [usize; 2],
}

impl Queue {
    pub fn new(cuda: &Cuda, program: &Program, entry: &Entry) -> Result<Queue> {
        let unmerged = entry.unmerged.as_ref().map_or(entry, |unmerged| &unmerged.entry);
        let functions = [program.function(entry)?, program.function(unmerged)?];
        Ok(Queue {
            context: cuda.context,
            entry: entry.clone(),
            functions: functions.map(|it| it.expose_provenance()),
        })
    }

    /// # Safety
    /// `stream` must be one of the device, and the program and the buffers must live until the kernel has ended.
    pub unsafe fn launch(&self, stream: usize, workgroups: [u32; 3], buffers: &impl Buffers) -> Result<()> {
        let version = self.entry.version_for(workgroups);
        let function =
            with_exposed_provenance_mut(self.functions[usize::from(!std::ptr::eq(version, &self.entry))]);
        let _entered = self.context.make_current()?;
        let no_handle = |_| Err(Diagnostic::bug("a queued kernel takes no texture"));
        let parameters = Parameters::new(kernel_of(version), workgroups, buffers, no_handle)?;
        // SAFETY: the caller has promised it.
        unsafe {
            Launch::new(function, version, workgroups, parameters).start(with_exposed_provenance_mut(stream))
        }
    }
}
