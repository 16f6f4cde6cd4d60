//! Launches on a caller's stream, which take no lock and wait for nothing.

use std::mem::ManuallyDrop;
use std::ptr::with_exposed_provenance_mut;
use std::sync::OnceLock;

use kiln_ir::Diagnostic;
use kiln_ir::reflect::Entry;

use super::parameters::{Buffers, Parameters};
use super::program::{Launch, kernel_of};
use super::{Context, Program};
use crate::device::Held;
use crate::error::Result;

/// A kernel that takes only buffers and values.
pub struct Queue {
    context: Context,
    /// Never unloaded: a graph may launch the kernel at any later time, and nothing tells when the last one is gone.
    program: ManuallyDrop<Held>,
    entry: Entry,
    /// The handles of the kernel and of its unmerged version, from their first launches on.
    functions: [OnceLock<usize>; 2],
}

impl Queue {
    /// `program` holds a [`Program`] that has `entry`.
    pub fn new(program: Held, entry: Entry) -> Queue {
        let context = program.device.cuda_context().expect("a CUDA device");
        Queue { context, program: ManuallyDrop::new(program), entry, functions: Default::default() }
    }

    /// # Safety
    /// `stream` must be one of the device, and the buffers must live until the kernel has ended.
    pub unsafe fn launch(&self, stream: usize, workgroups: [u32; 3], buffers: &impl Buffers) -> Result<()> {
        let version = self.entry.version_for(workgroups);
        let function = with_exposed_provenance_mut(self.function(version)?);
        let _entered = self.context.make_current()?;
        let no_handle = |_| Err(Diagnostic::bug("a queued kernel takes no texture"));
        let parameters = Parameters::new(kernel_of(version), workgroups, buffers, no_handle)?;
        // SAFETY: the caller has promised it.
        unsafe {
            Launch::new(function, version, workgroups, parameters).start(with_exposed_provenance_mut(stream))
        }
    }

    fn function(&self, version: &Entry) -> Result<usize> {
        let known = &self.functions[usize::from(!std::ptr::eq(version, &self.entry))];
        if let Some(&handle) = known.get() {
            return Ok(handle);
        }
        let handle = self.program.with(|_, program| {
            let program: &mut Program = program.downcast_mut().expect("a program of CUDA");
            // The driver's compiler runs on this thread, whose stack may be small.
            Ok(kiln_filter::with_deep_stack(|| program.function(version))?.expose_provenance())
        })?;
        Ok(*known.get_or_init(|| handle))
    }
}
