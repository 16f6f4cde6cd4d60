//! The interpreter as a machine.

use crate::data::{layout, texture};
use std::time::{Duration, Instant};

use kiln_interp::{Launch, MAX_LINES, Options, Resource};
use kiln_ir::reflect::{Printed, Reflection};
use kiln_ir::{Binding, FuncId, Global, GlobalId, Id, Length, Module, PipeId, Report, Scalar, Space, Type};
use kiln_passes::PrintMode;
use kiln_passes::lower::{derive_interpolations, drop_gradient_ops, flush_subnormals, split_buffer_arrays};
use kiln_passes::runtime::{MatrixTarget, lower_coop_matrices};

pub use super::cpu_draw::prepare_to_draw;
use super::{Dispatch, Machine, cpu_draw, is_wider};
use crate::Buffer;
use crate::driver::{Pass, Properties};
use crate::error::{self, Result};
use crate::interface::{Interface, Origin};
use crate::job::Job;
use crate::profile::{KernelCounts, Profiler};

pub fn properties() -> Properties {
    Properties {
        name: "cpu",
        description: "the interpreter".into(),
        buffer_bytes: u32::MAX.into(),
        uniform_bytes: u32::MAX.into(),
        push_constant_bytes: u32::MAX.into(),
        workgroup_count: [i32::MAX as u32, u16::MAX.into(), u16::MAX.into()],
        workgroup_size: [1 << 16; 3],
        workgroup_invocations: 1 << 16,
        workgroup_memory_bytes: 1 << 24,
        texture_extent: [1 << 16; 3],
        texture_layers: 1 << 16,
        texel_buffer_length: u32::MAX,
        subgroup_sizes: Some(1..=128),
    }
}

/// Spells out what the interpreter has no op for, and declares the buffers that only an address may lead to.
pub fn prepare(module: &mut Module, interface: &Interface, job: &Job) -> Result<()> {
    drop_gradient_ops(module);
    derive_interpolations(module, true)?;
    kiln_passes::tiles::lower_portably(module, &mut Default::default())?;
    lower_coop_matrices(module, MatrixTarget::INTERPRETER, &mut Default::default())?;
    [Scalar::F16, Scalar::F32, Scalar::F64]
        .into_iter()
        .try_for_each(|scalar| flush_subnormals(module, scalar))?;
    interface.close_buffer_arrays(module);
    split_buffer_arrays(module)?;
    if !job.takes_addresses() {
        return Ok(());
    }
    let origins = interface.origins(&Reflection::new(module))?;
    let words = module.types.array(Type::U32, Length::Runtime);
    for (index, resource) in interface.reflection.resources.iter().enumerate() {
        if matches!(resource.space, Space::Storage(_)) && !origins.contains(&Origin::Source(index, None)) {
            let binding = Some(Binding { set: u32::MAX, binding: index as u32 });
            module
                .globals
                .push(Global { binding, ..Global::new(resource.name.clone(), resource.space, words) });
        }
    }
    Ok(())
}

pub struct Cpu<'a> {
    machine: kiln_interp::Machine,
    module: &'a Module,
    interface: &'a Interface,
    homes: Vec<Home>,
    /// What has come out of each pipe. The optimiser keeps every pipe, in order.
    drained: Vec<Vec<u8>>,
    job: &'a Job,
    print: PrintMode,
    /// Of the first draw. Later ones are only timed.
    warnings: Option<Report>,
    profiler: Option<Profiler>,
}

/// Where a resource of the source is.
enum Home {
    Global(GlobalId),
    /// The optimiser has dropped it.
    Here(Resource),
}

impl<'a> Cpu<'a> {
    pub fn new(
        module: &'a Module,
        interface: &'a Interface,
        job: &'a Job,
        print: PrintMode,
        profiler: Option<Profiler>,
    ) -> Result<Cpu<'a>> {
        let defaults = Options::default();
        let options = Options {
            subgroup_size: job.subgroup_size.unwrap_or(defaults.subgroup_size),
            step_budget: job.step_budget.unwrap_or(defaults.step_budget),
            safe_bounds: job.safe_bounds,
            // A plain run finds races in the source's terms.
            ignore_races: job.ignore_races || profiler.is_some(),
            profile: profiler.is_some(),
        };
        let mut homes: Vec<Home> =
            interface.reflection.resources.iter().map(|_| Home::Here(Resource::Buffer(Vec::new()))).collect();
        let globals = module.globals.ids().filter(|&id| module.globals[id].is_resource());
        for (origin, global) in interface.origins(&Reflection::new(module))?.into_iter().zip(globals) {
            if let Origin::Source(resource, _) = origin {
                homes[resource] = Home::Global(global);
            }
        }
        let mut machine = kiln_interp::Machine::new(module, options)?;
        machine.interrupt.clone_from(&job.interrupt);
        Ok(Cpu {
            machine,
            module,
            interface,
            homes,
            drained: vec![Vec::new(); interface.pipes.len()],
            job,
            print,
            warnings: None,
            profiler,
        })
    }

    fn function(&self, Dispatch { entry, workgroups }: Dispatch) -> Result<FuncId> {
        let wanted = self.interface.entry(entry);
        let name = match &self.profiler {
            Some(profiler) => profiler.function(wanted, workgroups)?,
            None => &wanted.name,
        };
        let mut entries = self.module.entry_points();
        let found =
            entries.find(|(_, function, entry)| function.name == *name && entry.stage == wanted.stage);
        found.map(|(func, ..)| func).ok_or_else(|| error::dropped_entry(&wanted.name))
    }

    /// Two stages may each declare what is at one binding. As on a device, both then see one resource: the wider of
    /// those that have a value.
    fn share_bindings(&mut self, [vertex, fragment]: [usize; 2]) {
        let used = |entry| {
            let resources = self.interface.entry(entry).resources.iter();
            resources.filter_map(|&index| match self.homes[index] {
                Home::Global(global) => Some((global, self.interface.resource(index))),
                Home::Here(_) => None,
            })
        };
        for (first, declared) in used(vertex).filter(|(_, declared)| declared.binding.is_some()) {
            for (second, other) in used(fragment).filter(|(_, other)| other.binding == declared.binding) {
                let has_value = |global| self.machine.resource(global).is_some();
                if !has_value(first) || has_value(second) && is_wider(other, declared) {
                    self.machine.alias(first, second);
                } else {
                    self.machine.alias(second, first);
                }
            }
        }
    }

    fn contents(&mut self, resource: usize) -> &mut Resource {
        match &mut self.homes[resource] {
            Home::Global(global) => self.machine.resource_mut(*global).expect("a resource that was put"),
            Home::Here(contents) => contents,
        }
    }

    fn range(&mut self, resource: usize, offset: u64, length: usize) -> &mut [u8] {
        let Resource::Buffer(bytes) = self.contents(resource) else { unreachable!("a range of a buffer") };
        &mut bytes[offset as usize..][..length]
    }
}

impl Machine for Cpu<'_> {
    fn put(&mut self, resource: usize, mut contents: Resource) {
        let declared = self.interface.resource(resource);
        if let (Resource::Handles(handles), Some(kind), true) =
            (&mut contents, layout::texture_of(&declared.ty), declared.view)
        {
            handles
                .iter_mut()
                .for_each(|handle| _ = handle.image.get_or_insert_with(|| texture::blank(kind)));
        }
        match &mut self.homes[resource] {
            Home::Global(global) => self.machine.bind(*global, contents),
            home => *home = Home::Here(contents),
        }
    }

    fn lend(&mut self, _: usize, _: &Buffer) -> Result<()> {
        Err(error::bad_request("the cpu device cannot reach a buffer of another device"))
    }

    fn get(&mut self, resource: usize) -> Result<Resource> {
        Ok(self.contents(resource).clone())
    }

    fn read(&mut self, resource: usize, offset: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(self.range(resource, offset, bytes.len()));
        Ok(())
    }

    fn write(&mut self, resource: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        self.range(resource, offset, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    fn alias(&mut self, resource: usize, other: usize) -> Result<()> {
        // No code uses a resource that the optimiser has dropped.
        let Home::Global(global) = self.homes[resource] else { return Ok(()) };
        match std::mem::replace(&mut self.homes[other], Home::Global(global)) {
            Home::Global(owner) => self.machine.alias(global, owner),
            Home::Here(contents) => self.machine.bind(global, contents),
        }
        Ok(())
    }

    fn address(&mut self, resource: usize) -> Result<u64> {
        let Home::Global(global) = self.homes[resource] else {
            unreachable!("`prepare` declares every storage buffer")
        };
        Ok(self.machine.address(global))
    }

    fn reset_pipe(&mut self, pipe: usize, capacity: u32) {
        self.drained[pipe].clear();
        self.machine.drain(PipeId::from_index(pipe));
        self.machine.set_capacity(PipeId::from_index(pipe), capacity);
    }

    fn feed(&mut self, pipe: usize, elements: &[u8]) {
        self.machine.feed(PipeId::from_index(pipe), elements);
    }

    fn drain(&mut self, pipe: usize) -> Result<Vec<u8>> {
        Ok(std::mem::take(&mut self.drained[pipe]))
    }

    fn pipe_length(&mut self, pipe: usize) -> Result<u64> {
        let at_host = self.drained[pipe].len() / self.interface.pipes[pipe].element_stride.max(1) as usize;
        Ok((at_host + self.machine.pipe_len(PipeId::from_index(pipe))) as u64)
    }

    fn is_concurrent(&self) -> bool {
        true
    }

    fn launch(&mut self, batch: &[Dispatch], together: bool, printed: &mut Vec<Printed>) -> Result<Duration> {
        let find = |&dispatch: &Dispatch| {
            Ok(Launch { entry: self.function(dispatch)?, workgroups: dispatch.workgroups })
        };
        let launches: Vec<Launch> = batch.iter().map(find).collect::<Result<_>>()?;
        let start = Instant::now();
        let outcome =
            if together { self.machine.run_together(&launches) } else { self.machine.launch(launches[0]) };
        let time = start.elapsed();
        printed.extend((self.print != PrintMode::Off).then_some(outcome.printed));
        for pipe in self.module.pipes.ids().filter(|pipe| self.interface.pipes[pipe.index()].reader.is_none())
        {
            self.drained[pipe.index()].extend(self.machine.drain(pipe));
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.record(
                self.interface.entry(batch[0].entry),
                batch[0].workgroups,
                self.machine.take_profile(),
            )?;
        }
        outcome.fault.map_or(Ok(time), Err)
    }

    fn profile(&self) -> Vec<KernelCounts> {
        self.profiler.as_ref().map_or_else(Vec::new, |profiler| profiler.counts(&self.module.sources))
    }

    fn print_room(&self) -> String {
        format!("the interpreter keeps {MAX_LINES} lines of each launch")
    }

    fn draw(&mut self, entries: [usize; 2], pass: &mut Pass, printed: &mut Vec<Printed>) -> Result<Duration> {
        self.share_bindings(entries);
        let [vertex, fragment] = entries.map(|entry| self.function(Dispatch { entry, workgroups: [1; 3] }));
        let entries = [vertex?, fragment?];
        let start = Instant::now();
        let drawn = cpu_draw::draw(&mut self.machine, entries, pass, self.job);
        let time = start.elapsed();
        printed.extend((self.print != PrintMode::Off).then_some(drawn.printed));
        self.warnings.get_or_insert_with(|| {
            let mut report = Report::default();
            for warning in drawn.warnings {
                report.add(&self.module.sources, warning);
            }
            report
        });
        drawn.fault.map_or(Ok(time), Err)
    }

    fn take_warnings(&mut self) -> Report {
        self.warnings.take().unwrap_or_default()
    }
}
