//! A launch as a [`Job`]: on any device, with copies of what is not there.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kiln_ir::reflect::{DataType, Line};
use kiln_ir::{Failed, Report, Scalar};
use kiln_passes::lower::BufferPlace;

use super::placement::{Cluster, misalignment};
use super::{Arguments, Block, Kernel, Memory, Pointee, PointeeAccess};
use crate::data::{Link, layout, texture};
use crate::error::{self, Result};
use crate::interface::Interface;
use crate::{Count, Data, Device, Job, Launch, Outcome, Repetitions, Step, TextureSettings, Value};

/// For a job that cannot start again with more, since it has changed the caller's memory.
const PRINT_BYTES_IN_PLACE: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What is written goes to the caller's arrays.
    Launch,
    /// On copies, with times.
    Trial,
    /// On copies, with the interpreter's counts.
    Profile,
}

/// Where and why a job runs.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub device: &'a Device,
    pub purpose: Purpose,
    /// Another thread sets this to stop the interpreter.
    pub interrupt: &'a Arc<AtomicBool>,
}

pub struct Ran {
    /// Without its values.
    pub outcome: Outcome,
    /// What has arrived through each pipe, and of a trial all that it has written.
    pub outputs: Vec<(String, Value)>,
}

#[derive(PartialEq)]
pub(super) struct Case {
    device: Device,
    places: Vec<(usize, BufferPlace)>,
    textures: Vec<(String, TextureSettings)>,
    pointees: usize,
    is_profile: bool,
}

/// Where a part of a result goes.
struct Output<'a> {
    /// An index into the job's results.
    result: usize,
    offset: usize,
    name: &'a str,
    to: Destination<'a>,
}

enum Destination<'a> {
    /// With the type by which a trial's is compared.
    Memory(&'a Memory, DataType),
    /// With the array that it was read as.
    Texels(&'a Memory, &'a Data),
    Caller,
    /// Nowhere: it must be what this holds.
    Unchanged(&'a Memory),
}

struct JobBuilder<'a> {
    kernel: &'a Kernel,
    device: &'a Device,
    purpose: Purpose,
    job: Job,
    places: Vec<(usize, BufferPlace)>,
    outputs: Vec<Output<'a>>,
}

impl Kernel {
    /// Launches each entry point with its counts of workgroups, and waits. No other work on the arguments may be queued.
    pub fn run(
        &self,
        Run { device, purpose, interrupt }: Run,
        workgroups: &[[u64; 3]],
        arguments: &Arguments,
        print: &mut dyn FnMut(&Line),
        report: &mut Report,
    ) -> Result<Ran, Failed> {
        let job = Job { interrupt: Some(interrupt.clone()), ..self.settings.job.clone() };
        let mut builder =
            JobBuilder { kernel: self, device, purpose, job, places: Vec::new(), outputs: Vec::new() };
        builder.add_launches(workgroups);
        builder.add_arguments(arguments).map_err(|error| report.fail_with(error))?;
        let JobBuilder { job, places, mut outputs, .. } = builder;
        // What may fail comes before anything is written back.
        outputs.sort_by_key(|output| !matches!(output.to, Destination::Unchanged(_)));

        let (textures, pointees) = (job.textures.clone(), job.buffers.len());
        let case = Case { device: device.clone(), places, textures, pointees, is_profile: job.profile };
        let program =
            self.programs.get(case, |case| self.compile((device, &job), &case.places, |_| Ok(()), report))?;
        let mut outcome = program.run(&job, print, report)?;
        let values = std::mem::take(&mut outcome.values);
        let delivered = outputs.into_iter().filter_map(|output| output.deliver(&values, purpose).transpose());
        let outputs = delivered.collect::<Result<_>>().map_err(|error| report.fail_with(error))?;
        Ok(Ran { outcome, outputs })
    }
}

impl<'a> JobBuilder<'a> {
    fn add_launches(&mut self, workgroups: &[[u64; 3]]) {
        let Kernel { interface, entries, .. } = self.kernel;
        for (&entry, counts) in entries.iter().zip(workgroups) {
            let (entry, workgroups) =
                (interface.entry(entry).name.to_string(), counts.map(Count::Fixed).to_vec());
            self.job.steps.push(Step::Launch(Launch { entry, workgroups }));
        }
        self.job.profile = self.purpose == Purpose::Profile;
        self.job.safe_bounds |= self.job.profile;
        if self.purpose == Purpose::Trial {
            self.job.timing = Some(Repetitions::for_tuning(self.device.kind()));
            self.job.describes_kernels = true;
        }
    }

    fn add_arguments(&mut self, arguments: &'a Arguments) -> Result<()> {
        let kernel = self.kernel;
        kernel.check_copies(arguments, |memory| self.is_addressed(memory))?;
        let (addressed, others): (Vec<_>, Vec<_>) =
            arguments.memories().partition(|(_, memory)| self.is_addressed(memory) && memory.bytes > 0);
        kernel.place_addressed(addressed.iter().copied(), arguments, &mut self.places)?;
        for (resource, memory) in addressed {
            self.lend(resource, memory, misalignment(memory))?;
        }
        for cluster in kernel.place_clustered(&others, &mut self.places)? {
            self.add_cluster(&cluster, &others)?;
        }

        let copied = self.copy_pointees(arguments.pointees().filter(|it| !self.is_in_place(it)).collect())?;
        for (resource, block) in arguments.blocks() {
            self.add_block(resource, block, &copied)?;
        }

        for texture in &arguments.textures {
            self.job.bindings.push((texture.name.clone(), texture.texels.clone()));
            self.job.textures.push((texture.name.clone(), texture.settings.clone()));
            if let Some(memory) = &texture.written_to {
                let to = Destination::Texels(memory, &texture.texels);
                self.add_output(texture.name.clone(), 0, &texture.name, to);
            }
        }
        self.job.samplers.clone_from(&arguments.samplers);
        for (name, elements) in &arguments.pipes {
            self.job.bindings.push((name.clone(), Data::Bytes(elements.clone())));
        }
        for (name, _) in &kernel.signature.results {
            self.add_output(name.clone(), 0, name, Destination::Caller);
        }
        Ok(())
    }

    fn is_addressed(&self, memory: &Memory) -> bool {
        self.purpose == Purpose::Launch && memory.is_addressed_on(self.device)
    }

    fn is_in_place(&self, pointee: &Pointee) -> bool {
        self.purpose == Purpose::Launch && pointee.is_addressed_on(self.device)
    }

    /// Binds memory that is on the device, from `before` bytes earlier.
    fn lend(&mut self, resource: usize, memory: &Memory, before: u64) -> Result<()> {
        let buffer = memory.as_buffer(before)?.expect("it is on a device");
        self.job.bindings.push((Interface::unique_name(resource), Data::Lent(buffer)));
        self.forgo_restarts();
        Ok(())
    }

    fn forgo_restarts(&mut self) {
        if std::mem::take(&mut self.job.grows_print_buffer) {
            self.job.print_buffer_bytes = PRINT_BYTES_IN_PLACE;
        }
    }

    fn add_cluster(
        &mut self,
        Cluster { memory, start, resources }: &Cluster,
        buffers: &[(usize, &'a Memory)],
    ) -> Result<()> {
        if self.purpose == Purpose::Launch && memory.device() == Some(self.device) && memory.bytes > 0 {
            return self.lend(resources[0], memory, 0);
        }
        let mut bytes = memory.read()?;
        bytes.splice(..0, vec![0; (memory.address - start) as usize]);
        for &(resource, own) in buffers.iter().filter(|(resource, _)| resources.contains(resource)) {
            let (usage, offset) =
                (&self.kernel.signature.resources[resource], (own.address - start) as usize);
            // An array may lack the padding that ends a block.
            let ty = &usage.resource.ty;
            bytes.resize(bytes.len().max(offset + layout::size_with(ty, 0) as usize), 0);
            if usage.is_written {
                let to = Destination::Memory(own, ty.clone());
                self.add_output(Interface::unique_name(resource), offset, &usage.resource.name, to);
            }
        }
        self.job.bindings.push((Interface::unique_name(resources[0]), Data::Memory(bytes, Vec::new())));
        Ok(())
    }

    /// Declares a buffer for each run of pointees that overlap, and gives each run with its buffer's name.
    fn copy_pointees(&mut self, mut pointees: Vec<&'a Pointee>) -> Result<Vec<(String, Memory)>> {
        pointees.retain(|pointee| pointee.memory.bytes > 0);
        pointees.sort_by_key(|pointee| pointee.memory.address);
        let mut runs: Vec<(String, Memory)> = Vec::new();
        for &Pointee { memory, .. } in &pointees {
            match runs.iter_mut().find(|(_, run)| run.overlaps(memory)) {
                Some((_, run)) => *run = run.joined(memory),
                None => runs.push((format!("pointee {}", runs.len()), memory.clone())),
            }
        }
        for (name, run) in &runs {
            self.job.buffers.push((name.clone(), Scalar::U8.name().into()));
            self.job.bindings.push((name.clone(), Data::Memory(run.read()?, Vec::new())));
            for pointee in pointees.iter().filter(|pointee| run.overlaps(&pointee.memory)) {
                let ty =
                    layout::array_of(&DataType::Scalar { scalar: pointee.scalar }, pointee.scalar.bytes());
                let to = match pointee.access {
                    PointeeAccess::Read => continue,
                    PointeeAccess::Write => Destination::Memory(&pointee.memory, ty),
                    PointeeAccess::Guarded => Destination::Unchanged(&pointee.memory),
                };
                self.add_output(
                    name.clone(),
                    (pointee.memory.address - run.address) as usize,
                    &pointee.name,
                    to,
                );
            }
        }
        Ok(runs)
    }

    fn add_block(&mut self, resource: usize, block: &'a Block, copied: &[(String, Memory)]) -> Result<()> {
        let (usage, name) = (&self.kernel.signature.resources[resource], Interface::unique_name(resource));
        let (mut bytes, mut links) = (block.bytes.clone(), Vec::new());
        for (offset, memory) in &block.parts {
            bytes[*offset..][..memory.bytes as usize].copy_from_slice(&memory.read()?);
        }
        if usage.is_written && self.purpose == Purpose::Trial {
            self.add_output(name.clone(), 0, &usage.resource.name, Destination::Caller);
        } else if usage.is_written {
            for (offset, memory) in &block.parts {
                self.add_output(
                    name.clone(),
                    *offset,
                    &usage.resource.name,
                    Destination::Memory(memory, usage.resource.ty.clone()),
                );
            }
        }
        for pointee in &block.pointees {
            if let Some((name, run)) = copied.iter().find(|(_, run)| run.overlaps(&pointee.memory)) {
                links.push(Link {
                    offset: pointee.offset,
                    target: (name.clone(), pointee.memory.address - run.address),
                });
            } else if self.is_in_place(pointee) {
                pointee.store_address(&mut bytes);
                self.forgo_restarts();
            }
        }
        self.job.bindings.push((name, Data::Memory(bytes, links)));
        Ok(())
    }

    fn add_output(&mut self, result: String, offset: usize, name: &'a str, to: Destination<'a>) {
        if self.purpose == Purpose::Profile {
            return;
        }
        if self.job.results.last() != Some(&result) {
            self.job.results.push(result);
        }
        self.outputs.push(Output { result: self.job.results.len() - 1, offset, name, to });
    }
}

impl Output<'_> {
    /// Writes it back, or gives it.
    fn deliver(self, values: &[Value], purpose: Purpose) -> Result<Option<(String, Value)>> {
        let value = &values[self.result];
        let bytes = &value.bytes()[self.offset..];
        let value = match (self.to, value) {
            (Destination::Unchanged(memory), _) if bytes.starts_with(&memory.read()?) => return Ok(None),
            (Destination::Unchanged(_), _) => {
                return Err(error::bad_data(format!(
                    "the kernel has written to `{}`, and the array is read-only",
                    self.name
                )));
            }
            (Destination::Memory(memory, _), _) if purpose == Purpose::Launch => {
                return memory.write(bytes).map(|()| None);
            }
            (Destination::Memory(memory, ty), _) => {
                let size = layout::size_with(&ty, 0).max(memory.bytes);
                Value::Buffer(ty, bytes[..size as usize].to_vec())
            }
            (Destination::Texels(memory, Data::Array(array)), Value::Image(_, image))
                if purpose == Purpose::Launch =>
            {
                let texels = texture::as_array_like(image, array).map_err(|problem| {
                    error::bad_data(format!("cannot write `{}` back: {problem}", self.name))
                })?;
                return memory.write(&texels).map(|()| None);
            }
            _ => value.clone(),
        };
        Ok(Some((self.name.into(), value)))
    }
}
