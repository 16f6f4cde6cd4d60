//! Generated code on a driver, with the buffers that the back end has added for print and pipes.

use std::time::{Duration, Instant};

use kiln_interp::Resource;
use kiln_ir::Dimension;
use kiln_ir::reflect::{DataType, Entry, Line, Printed, Reflection};
use kiln_passes::runtime::{PRINT_HEADER_BYTES, decode_prints, used_print_bytes};
use kiln_passes::{Generated, PrintMode};

use super::pipes::Pipes;
use super::store::{Store, check_image};
use super::{Dispatch, Machine, is_wider};
use crate::Buffer;
use crate::data::layout;
use crate::driver::{self, Argument, Call, Code, Driver, Pass, Usage};
use crate::error::{self, Result};
use crate::interface::{Interface, Origin, find_entry, position_on_binding, split_buffer_arrays};
use crate::job::Job;

pub struct Gpu<'a, D: Driver> {
    program: &'a mut D::Program,
    state: State<'a, D>,
}

struct State<'a, D: Driver> {
    driver: &'a D,
    interface: &'a Interface,
    job: &'a Job,
    reflection: &'a Reflection,
    origins: &'a [Origin],
    store: Store<'a, D>,
    pipes: Pipes<'a, D>,
    /// One for each of the launches that run together.
    print_buffers: Vec<D::Buffer>,
    /// The size that each of them should have.
    print_room: u64,
    prints_natively: bool,
}

/// What is known of code that a driver has loaded.
pub struct Described {
    pub reflection: Reflection,
    /// Of each resource of the reflection.
    pub origins: Vec<Origin>,
    prints_natively: bool,
}

/// Loads `generated`, or the code of `job` in its place.
pub fn load<D: Driver>(
    driver: &D,
    generated: Generated,
    interface: &Interface,
    job: &Job,
    options: &kiln::Options,
) -> Result<(D::Program, Described)> {
    let Generated { code, mut reflection } = generated;
    let mut used = reflection
        .entry_points
        .iter()
        .flat_map(|entry| &entry.resources)
        .map(|&index| &reflection.resources[index]);
    if let Some(array) = used.find(|resource| resource.buffer_array).filter(|_| !D::BINDS_BUFFER_ARRAYS) {
        let message = format!(
            "krun cannot bind `{}` as one array of buffers on the {} device",
            array.name,
            driver.properties().name
        );
        return Err(error::unsupported(message).help("use the vulkan device"));
    }
    split_buffer_arrays(&mut reflection, job)?;
    let origins = interface.origins(&reflection)?;
    let bytes = job.code.as_ref().unwrap_or(&code);
    let program = driver.load(Code { bytes, reflection: &reflection, job, options })?;
    Ok((
        program,
        Described { reflection, origins, prints_natively: options.target.print == PrintMode::Native },
    ))
}

impl<'a, D: Driver> Gpu<'a, D> {
    pub fn new(
        driver: &'a D,
        program: &'a mut D::Program,
        described: &'a Described,
        interface: &'a Interface,
        job: &'a Job,
    ) -> Self {
        let state = State {
            driver,
            interface,
            job,
            reflection: &described.reflection,
            origins: &described.origins,
            store: Store::new(driver, interface),
            pipes: Pipes::new(driver, interface, &described.reflection),
            print_buffers: Vec::new(),
            print_room: job.print_buffer_bytes,
            prints_natively: described.prints_natively,
        };
        Gpu { program, state }
    }
}

impl<D: Driver> State<'_, D> {
    /// The version of an entry point that suits its launch.
    fn entry(&self, dispatch: &Dispatch) -> Result<&Entry> {
        let source = self.interface.entry(dispatch.entry);
        let entry = find_entry(self.reflection, source).ok_or_else(|| error::dropped_entry(&source.name))?;
        Ok(if self.job.always_merged { entry } else { entry.version_for(dispatch.workgroups) })
    }

    /// The buffer that tells a merged kernel its launch, if it has one.
    fn counts_buffer(&self, dispatch: &Dispatch) -> Result<Option<D::Buffer>> {
        let is_read =
            self.entry(dispatch)?.resources.iter().any(|&it| self.origins[it] == Origin::WorkgroupCounts);
        let counts = dispatch.workgroups.map(u32::to_le_bytes);
        is_read.then(|| self.driver.create_buffer(LAUNCH_PARAMETER_BYTES, counts.as_flattened())).transpose()
    }

    /// Puts on the device all that an entry point uses.
    fn prepare(&mut self, dispatch: &Dispatch, print_buffer: usize, together: bool) -> Result<()> {
        for index in self.entry(dispatch)?.resources.clone() {
            match self.origins[index] {
                Origin::Source(resource, _) => {
                    self.store.upload(resource, &self.reflection.resources[index])?
                }
                Origin::Ring(pipe) => self.pipes.prepare(pipe, together)?,
                Origin::PrintBuffer => {
                    while self.print_buffers.len() <= print_buffer {
                        self.print_buffers.push(self.driver.create_buffer(self.print_buffer_bytes(), &[])?);
                    }
                }
                Origin::DrawParameters | Origin::WorkgroupCounts => {}
            }
        }
        Ok(())
    }

    fn print_buffer_bytes(&self) -> u64 {
        self.print_room.min(self.driver.properties().buffer_bytes).max(2 * PRINT_HEADER_BYTES as u64) / 4 * 4
    }

    /// `parameters` holds the draw parameters, or the counts of workgroups.
    fn call<'s>(
        &'s self,
        dispatches: &[Dispatch],
        print_buffer: usize,
        parameters: Option<&'s D::Buffer>,
    ) -> Result<Call<'s, D>> {
        let entries: Vec<&Entry> =
            dispatches.iter().map(|dispatch| self.entry(dispatch)).collect::<Result<_>>()?;
        let mut arguments: Vec<(usize, Argument<D>)> = Vec::new();
        for &index in entries.iter().flat_map(|entry| &entry.resources) {
            let target = &self.reflection.resources[index];
            let argument = match self.origins[index] {
                Origin::Source(resource, element) => self.store.argument(resource, element, &target.ty),
                Origin::Ring(pipe) => self.pipes.argument(pipe),
                Origin::PrintBuffer => {
                    Some(Argument::Buffer(&self.print_buffers[print_buffer], self.print_buffer_bytes()))
                }
                Origin::DrawParameters | Origin::WorkgroupCounts => {
                    parameters.map(|buffer| Argument::Buffer(buffer, LAUNCH_PARAMETER_BYTES))
                }
            };
            // Two stages may each declare what is at one binding, or their own part of the push constants.
            let shares = |(other, _): &&mut (usize, _)| {
                let place =
                    |resource: &kiln_ir::reflect::Resource| (resource.binding, position_on_binding(resource));
                let are_views = target.view && self.reflection.resources[*other].view && *other != index;
                entries.len() > 1 && !are_views && place(&self.reflection.resources[*other]) == place(target)
            };
            match (arguments.iter_mut().find(shares), argument, self.origins[index]) {
                (
                    Some((_, Argument::Bytes(block))),
                    Some(Argument::Bytes(part)),
                    Origin::Source(resource, _),
                ) => {
                    overlay(block, &part, &self.interface.resource(resource).ty);
                }
                (Some(shared), Some(argument), _)
                    if is_wider(target, &self.reflection.resources[shared.0]) =>
                {
                    *shared = (index, argument)
                }
                (None, Some(argument), _) => arguments.push((index, argument)),
                _ => {}
            }
        }
        Ok(Call { reflection: self.reflection, entries, arguments, timeout: self.job.timeout })
    }

    /// What the launch with this print buffer has printed.
    fn take_printed(&self, print_buffer: usize) -> Result<Printed> {
        if self.prints_natively {
            driver::flush_c_output()
                .map_err(|cause| kiln_filter::Product::new(None, &[]).unwritable(cause))?;
            let line = |text| Line { text, is_assert: false, position: None, invocation: None };
            return Ok(Printed {
                lines: self.driver.take_native_lines().into_iter().map(line).collect(),
                ..Printed::default()
            });
        }
        let Some(buffer) = self.print_buffers.get(print_buffer) else { return Ok(Printed::default()) };
        let mut bytes = vec![0; PRINT_HEADER_BYTES];
        self.driver.read_buffer(buffer, 0, &mut bytes)?;
        if bytes == [0; PRINT_HEADER_BYTES] {
            return Ok(Printed::default());
        }
        bytes.resize(used_print_bytes(&bytes).min(self.print_buffer_bytes() as usize), 0);
        self.driver.read_buffer(buffer, 0, &mut bytes)?;
        self.driver.write_buffer(buffer, 0, &[0; PRINT_HEADER_BYTES])?;
        Ok(decode_prints(&bytes, &self.reflection.print_sites))
    }
}

const LAUNCH_PARAMETER_BYTES: u64 = 16;

/// How far a print buffer grows unasked: room for as many lines as the interpreter keeps, of 256 bytes each.
const MOST_PRINT_BYTES: u64 = 256 * kiln_interp::MAX_LINES as u64;

/// Copies the members of the `ty` in `part` to their places in `block`.
fn overlay(block: &mut Vec<u8>, part: &[u8], ty: &DataType) {
    block.resize(block.len().max(part.len()), 0);
    let ranges = match ty {
        DataType::Struct { members, .. } => members
            .iter()
            .map(|member| (member.offset as usize, layout::unpadded_size(&member.ty) as usize))
            .collect(),
        _ => vec![(0, part.len())],
    };
    for (offset, size) in ranges {
        block[offset..][..size].copy_from_slice(&part[offset..][..size]);
    }
}

impl<D: Driver> Machine for Gpu<'_, D> {
    fn put(&mut self, resource: usize, contents: Resource) {
        self.state.store.put(resource, contents);
    }

    fn lend(&mut self, resource: usize, buffer: &Buffer) -> Result<()> {
        self.state.store.lend(resource, buffer)
    }

    fn get(&mut self, resource: usize) -> Result<Resource> {
        self.state.store.get(resource)
    }

    fn read(&mut self, resource: usize, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.state.store.read(resource, offset, bytes)
    }

    fn write(&mut self, resource: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        self.state.store.write(resource, offset, bytes)
    }

    fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        self.state.store.swap(first, second)
    }

    fn alias(&mut self, resource: usize, other: usize) -> Result<()> {
        self.state.store.alias(resource, other);
        Ok(())
    }

    fn address(&mut self, resource: usize) -> Result<u64> {
        self.state.store.address(resource)
    }

    fn reset_pipe(&mut self, pipe: usize, capacity: u32) {
        self.state.pipes.reset(pipe, capacity);
    }

    fn feed(&mut self, pipe: usize, elements: &[u8]) {
        self.state.pipes.feed(pipe, elements);
    }

    fn drain(&mut self, pipe: usize) -> Result<Vec<u8>> {
        self.state.pipes.drain(pipe)
    }

    fn pipe_length(&mut self, pipe: usize) -> Result<u64> {
        self.state.pipes.length(pipe)
    }

    fn is_concurrent(&self) -> bool {
        self.state.driver.streams().is_some()
    }

    fn launch(&mut self, batch: &[Dispatch], together: bool, printed: &mut Vec<Printed>) -> Result<Duration> {
        let Gpu { program, state } = self;
        for (index, dispatch) in batch.iter().enumerate() {
            state.prepare(dispatch, index, together)?;
        }
        let counts: Vec<_> =
            batch.iter().map(|dispatch| state.counts_buffer(dispatch)).collect::<Result<_>>()?;
        let call = |(index, dispatch): (usize, &Dispatch)| {
            Ok((
                state.call(std::slice::from_ref(dispatch), index, counts[index].as_ref())?,
                dispatch.workgroups,
            ))
        };
        let calls: Vec<_> = batch.iter().enumerate().map(call).collect::<Result<_>>()?;
        let time = match state.driver.streams().filter(|_| together) {
            None => state.driver.launch(program, &calls[0].0, calls[0].1)?,
            Some(streams) => {
                let mut start = None;
                let mut watch = state.pipes.watch(calls.iter().map(|(call, _)| call).collect())?;
                let ran = streams.run_together(program, &calls, &mut |running| {
                    start.get_or_insert_with(Instant::now);
                    watch.step(running)
                });
                ran.inspect_err(|_| watch.abort())?;
                start.map_or(Duration::ZERO, |start| start.elapsed())
            }
        };
        drop(calls);
        for index in 0..batch.len() {
            printed.push(state.take_printed(index)?);
        }
        state.pipes.finish(together).map(|()| time)
    }

    fn usage(&mut self, dispatch: &Dispatch) -> Result<Usage> {
        let Gpu { program, state } = self;
        let counts = state.counts_buffer(dispatch)?;
        let call = state.call(std::slice::from_ref(dispatch), 0, counts.as_ref())?;
        state.driver.usage(program, &call, dispatch.workgroups)
    }

    fn print_room(&self) -> String {
        format!("it has {} bytes for each launch; `--print-buffer BYTES` gives more", self.state.print_room)
    }

    fn grow_print_room(&mut self) -> bool {
        let state = &mut self.state;
        let most = MOST_PRINT_BYTES.min(state.driver.properties().buffer_bytes);
        if !state.job.grows_print_buffer || state.print_room >= most {
            return false;
        }
        state.print_room = most.min(state.print_room * 8);
        state.print_buffers.clear();
        true
    }

    fn draw(&mut self, entries: [usize; 2], pass: &mut Pass, printed: &mut Vec<Printed>) -> Result<Duration> {
        let Gpu { program, state } = self;
        check_image(state.driver, Dimension::D2, &pass.depth)?;
        let entries = entries.map(|entry| Dispatch { entry, workgroups: [1; 3] });
        entries.iter().try_for_each(|entry| state.prepare(entry, 0, false))?;
        // The one draw starts at the first vertex and instance.
        let zeros = state.driver.create_buffer(LAUNCH_PARAMETER_BYTES, &[])?;
        let time = state.driver.draw(program, &state.call(&entries, 0, Some(&zeros))?, pass)?;
        printed.push(state.take_printed(0)?);
        state.pipes.finish(false).map(|()| time)
    }
}
