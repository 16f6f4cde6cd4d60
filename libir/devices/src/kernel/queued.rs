//! A launch that is queued on a CUDA stream, and returns at once.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use kiln_ir::{Diagnostic, Failed, Report, Space};
use kiln_passes::lower::{BufferPlace, pass_by_value};
use smallvec::SmallVec;

use super::placement::misalignment;
use super::{Argument, Arguments, Block, Kernel};
use crate::driver::cuda::{Buffers, Context, Queue};
use crate::error::Result;
use crate::interface::{Interface, Origin, find_entry};
use crate::program::Code;
use crate::{Buffer, Device, DeviceKind, Program};

/// Uniform buffers that a caller gives as values go with the kernel's parameters, up to this many bytes. So the launch
/// copies nothing, and a graph that captures it keeps them.
const MOST_BYTES_BY_VALUE: usize = 16 << 10;

/// A stream of a CUDA device.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    context: Context,
    handle: usize,
}

impl Stream {
    /// `None` unless the device is CUDA's.
    ///
    /// # Safety
    /// `handle` must be zero or a stream of the device, and both must live while this value does.
    pub unsafe fn new(device: &Device, handle: usize) -> Option<Stream> {
        device.cuda_context().map(|context| Stream { context, handle })
    }

    /// Waits for all that is queued.
    pub fn wait(self) -> Result<()> {
        // SAFETY: its maker has promised it.
        unsafe { self.context.wait_for(self.handle) }
    }

    /// Whether what is queued goes into a graph.
    pub fn is_capturing(self) -> Result<bool> {
        // SAFETY: its maker has promised it.
        unsafe { self.context.is_capturing(self.handle) }
    }
}

#[derive(PartialEq)]
pub(super) struct Case {
    device: Device,
    places: Vec<(usize, BufferPlace)>,
    /// The blocks that are joined to the push constants, if any is a uniform buffer.
    by_value: SmallVec<[usize; 4]>,
}

/// A kernel that is compiled for one case.
pub struct QueuedKernel {
    queue: Queue,
    interface: Interface,
    /// Of each resource of the PTX.
    origins: Vec<Origin>,
    /// Of each block of [`Case::by_value`].
    offsets: Vec<u32>,
    /// Stands for an empty array, which may have no address.
    spare: OnceLock<Buffer>,
}

impl Kernel {
    /// Why a launch on `device` must be waited for. `None` if it can be queued.
    pub fn obstacle(&self, device: &Device, arguments: &Arguments) -> Option<Cow<'static, str>> {
        if device.kind() != DeviceKind::Cuda {
            return Some(format!("it runs on the {} device", device.kind().name()).into());
        } else if self.prints {
            return Some("it prints or asserts".into());
        } else if !arguments.textures.is_empty() {
            return Some("it uses textures".into());
        } else if self.entries.len() > 1 || !arguments.pipes.is_empty() || !self.signature.results.is_empty()
        {
            return Some("it uses pipes".into());
        }
        let mut value_bytes = 0;
        for (usage, argument) in self.signature.resources.iter().zip(&arguments.buffers) {
            let is_at_hand = match argument {
                None => true,
                Some(Argument::Memory(memory)) => memory.is_addressed_on(device),
                Some(Argument::Block(block)) => {
                    value_bytes += block.bytes.len().next_multiple_of(16);
                    let is_plain = usage.views.len() == 1
                        && !matches!(usage.resource.role, kiln_ir::Role::ElementOf(..));
                    let is_small = usage.resource.space == Space::Uniform
                        && is_plain
                        && value_bytes <= MOST_BYTES_BY_VALUE;
                    (usage.resource.space == Space::PushConstant || is_small)
                        && block.parts.is_empty()
                        && block.pointees.iter().all(|pointee| pointee.is_addressed_on(device))
                }
            };
            if !is_at_hand {
                return Some(format!("`{}` has to be copied to the device", usage.resource.name).into());
            }
        }
        None
    }

    /// The code for a launch that has no [obstacle](Kernel::obstacle), if it has been compiled.
    pub fn find_queued(&self, device: &Device, arguments: &Arguments) -> Result<Option<Arc<QueuedKernel>>> {
        Ok(self.queued.find(&self.case_of(device, arguments)?))
    }

    /// The same, compiled now if need be.
    pub fn queued(
        &self,
        device: &Device,
        arguments: &Arguments,
        report: &mut Report,
    ) -> Result<Arc<QueuedKernel>, Failed> {
        let case = self.case_of(device, arguments).map_err(|error| report.fail_with(error))?;
        self.queued.get(case, |case| self.compile_queued(case, report))
    }

    fn case_of(&self, device: &Device, arguments: &Arguments) -> Result<Case> {
        let mut case = Case { device: device.clone(), places: Vec::new(), by_value: SmallVec::new() };
        self.place_addressed(arguments.memories(), arguments, &mut case.places)?;
        let is_uniform =
            |resource: usize| self.signature.resources[resource].resource.space == Space::Uniform;
        if arguments.blocks().any(|(resource, _)| is_uniform(resource)) {
            case.by_value.extend(arguments.blocks().map(|(resource, _)| resource));
        }
        Ok(case)
    }

    fn compile_queued(&self, case: &Case, report: &mut Report) -> Result<QueuedKernel, Failed> {
        let source = self.interface.entry(self.entries[0]);
        let job = self.settings.job.clone().launch(&source.name, [1; 3]);
        let mut offsets = Vec::new();
        let join_values = |module: &mut _| {
            let blocks: Vec<_> = case.by_value.iter().map(|&resource| self.globals[resource]).collect();
            if !blocks.is_empty() {
                offsets = pass_by_value(module, &blocks)?;
            }
            Ok(())
        };
        let Program { interface, code, .. } =
            self.compile((&case.device, &job), &case.places, join_values, report)?;
        let Code::Loaded(program, described) = code else { unreachable!("CUDA runs generated code") };
        let entry = find_entry(&described.reflection, source).expect("the entry point that was compiled");
        let queue = Queue::new(program, entry.clone());
        Ok(QueuedKernel { queue, interface, origins: described.origins, offsets, spare: OnceLock::new() })
    }
}

impl QueuedKernel {
    /// `arguments` are those for which `kernel` has given this.
    pub fn launch(
        &self,
        kernel: &Kernel,
        (device, stream): (&Device, Stream),
        workgroups: [u64; 3],
        arguments: &Arguments,
    ) -> Result<()> {
        self.interface.check_limits(0, workgroups, device.properties())?;
        if workgroups.contains(&0) {
            return Ok(());
        }
        let mut blocks = arguments.blocks().map(|(_, block)| block.with_addresses());
        let values = if self.offsets.is_empty() {
            blocks.next().unwrap_or_default()
        } else {
            let mut joined = Vec::new();
            for (block, &offset) in blocks.zip(&self.offsets) {
                joined.resize(offset as usize, 0);
                joined.extend_from_slice(&block);
            }
            joined.into()
        };
        let operands = Operands { queued: self, kernel, device, arguments, values: &values };
        // SAFETY: the makers of the stream and of the memory have promised it.
        unsafe { self.queue.launch(stream.handle, workgroups.map(|count| count as u32), &operands) }
    }
}

impl Block {
    /// Its bytes, for a device that has all its pointees.
    fn with_addresses(&self) -> Cow<'_, [u8]> {
        let mut bytes = Cow::from(&self.bytes);
        for pointee in &self.pointees {
            pointee.store_address(bytes.to_mut());
        }
        bytes
    }
}

struct Operands<'a> {
    queued: &'a QueuedKernel,
    kernel: &'a Kernel,
    device: &'a Device,
    arguments: &'a Arguments,
    values: &'a [u8],
}

impl Buffers for Operands<'_> {
    fn memory(&self, resource: usize) -> Result<(u64, u64)> {
        let lacking = || Diagnostic::bug("a queued kernel has a buffer that the caller has not given");
        let Origin::Source(source, _) = self.queued.origins[resource] else { return Err(lacking()) };
        let mut views = self.kernel.signature.resources[source].views.iter();
        let Some(Argument::Memory(memory)) = views.find_map(|&view| self.arguments.buffers[view].as_ref())
        else {
            return Err(lacking());
        };
        if memory.bytes > 0 {
            return Ok((memory.address - misalignment(memory), memory.bytes + misalignment(memory)));
        }
        if self.queued.spare.get().is_none() {
            _ = self.queued.spare.set(Buffer::new(self.device, 0, &[])?);
        }
        Ok((self.queued.spare.get().and_then(Buffer::cuda_address).ok_or_else(lacking)?, 0))
    }

    fn value(&self, _: usize) -> Result<&[u8]> {
        Ok(self.values)
    }
}
