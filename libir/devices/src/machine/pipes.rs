//! The rings of a module's pipes on a device, the host's ends of them, and the watch over kernels that run together.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use kiln_ir::reflect::{End, MAX_PIPE_CAPACITY, Pipe, Reflection, Wait};
use kiln_passes::runtime::{RING_HEADER_BYTES, Ring};

use crate::driver::{Argument, Call, Driver};
use crate::error::{self, Result};
use crate::interface::Interface;

/// How long no pipe may move, while every kernel waits on one, before that counts as a deadlock.
const STANDSTILL: Duration = Duration::from_secs(2);
/// How long kernels get to end once their waits have been called off.
const GRACE: Duration = Duration::from_secs(2);
/// How often the watch copies the headers of the rings that are not in the host's memory.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Pipes<'a, D: Driver> {
    driver: &'a D,
    channels: Vec<Channel<D>>,
    /// The ends, among the active pipes, at which kernels stood when the watch called their waits off.
    stalled: RefCell<Vec<(usize, End)>>,
}

struct Channel<D: Driver> {
    /// Without a ring if the optimiser has dropped it.
    pipe: Pipe,
    capacity: u32,
    /// With its size. Made by the first launch that uses it.
    buffer: Option<(D::Buffer, u64)>,
    /// Whether the launch in hand uses it.
    is_active: bool,
    /// What the host has still to write, or has read. The watch changes it while calls borrow the buffer.
    at_host: RefCell<Vec<u8>>,
}

impl<'a, D: Driver> Pipes<'a, D> {
    pub fn new(driver: &'a D, interface: &Interface, reflection: &Reflection) -> Self {
        let channel = |source: &Pipe| {
            let lowered = reflection.pipes.iter().find(|pipe| pipe.name == source.name);
            let pipe = Pipe { ring: lowered.and_then(|pipe| pipe.ring.clone()), ..source.clone() };
            Channel {
                capacity: pipe.capacity,
                pipe,
                buffer: None,
                is_active: false,
                at_host: RefCell::default(),
            }
        };
        Pipes { driver, channels: interface.pipes.iter().map(channel).collect(), stalled: RefCell::default() }
    }

    pub fn reset(&mut self, pipe: usize, capacity: u32) {
        let channel = &mut self.channels[pipe];
        (channel.capacity, channel.buffer) = (capacity, None);
        channel.at_host.get_mut().clear();
    }

    pub fn feed(&mut self, pipe: usize, elements: &[u8]) {
        self.channels[pipe].at_host.get_mut().extend_from_slice(elements);
    }

    pub fn drain(&mut self, pipe: usize) -> Result<Vec<u8>> {
        self.channels[pipe].withdraw(self.driver)?;
        Ok(self.channels[pipe].at_host.take())
    }

    pub fn length(&self, pipe: usize) -> Result<u64> {
        let channel = &self.channels[pipe];
        let in_ring =
            channel.header(self.driver)?.map_or(0, |header| Ring::open(&channel.pipe, &header).len());
        Ok(u64::from(in_ring) + channel.count_at_host() as u64)
    }

    /// Gives a pipe its ring for the next launch. A host that cannot work its end meanwhile does so beforehand.
    pub fn prepare(&mut self, pipe: usize, together: bool) -> Result<()> {
        let (driver, channel) = (self.driver, &mut self.channels[pipe]);
        if std::mem::replace(&mut channel.is_active, true) {
            return Ok(());
        }
        let (is_fed, is_drained) = (channel.pipe.writer.is_none(), channel.pipe.reader.is_none());
        let streams = driver.streams().filter(|_| together && (is_fed || is_drained));
        if streams.is_some() || is_drained || channel.count_at_host() > 0 || channel.mapped(driver).is_some()
        {
            channel.withdraw(driver)?;
        }
        if channel.buffer.is_some() {
            return Ok(());
        }

        let waiting = if is_fed && streams.is_none() { channel.count_at_host() } else { 0 };
        let capacity = channel.capacity.max(waiting.min(MAX_PIPE_CAPACITY as usize + 1) as u32);
        let size = 4 * Ring::words_for(&channel.pipe, capacity)? as u64;
        let limits = driver.properties();
        if size > limits.buffer_bytes {
            let (name, most) = (&channel.pipe.name, limits.buffer_bytes);
            return Err(error::past_limit(format!(
                "pipe `{name}` needs {size} bytes, and the {} device's limit is {most}",
                limits.name
            )));
        }
        let buffer = if let Some(streams) = streams {
            let buffer = streams.create_mapped_buffer(size)?;
            Ring::create(&channel.pipe, streams.mapped_words(&buffer).unwrap_or_default(), capacity);
            buffer
        } else {
            let has_marks = channel.pipe.ring.as_ref().is_some_and(|ring| ring.mark_offset.is_some());
            let words =
                to_words(&vec![0; if waiting > 0 || has_marks { size as usize } else { RING_HEADER_BYTES }]);
            let ring = Ring::create(&channel.pipe, &words, capacity);
            if waiting > 0 {
                ring.push(&channel.at_host.take());
            }
            let words: Vec<u32> = words.into_iter().map(AtomicU32::into_inner).collect();
            driver.create_buffer(size, bytemuck::cast_slice(&words))?
        };
        channel.buffer = Some((buffer, size));
        Ok(())
    }

    pub fn argument(&self, pipe: usize) -> Option<Argument<'_, D>> {
        self.channels[pipe].buffer.as_ref().map(|(buffer, size)| Argument::Buffer(buffer, *size))
    }

    /// Fails if a wait of the launch in hand gave up.
    pub fn finish(&mut self, together: bool) -> Result<()> {
        let checked = self.deadlock(together)?.map_or(Ok(()), Err);
        self.channels.iter_mut().for_each(|channel| channel.is_active = false);
        checked
    }

    fn active(&self) -> impl Iterator<Item = &Channel<D>> {
        self.channels.iter().filter(|channel| channel.is_active)
    }

    fn headers(&self) -> Result<Vec<(&Pipe, Vec<AtomicU32>)>> {
        self.active()
            .map(|channel| Ok((&channel.pipe, channel.header(self.driver)?.unwrap_or_default())))
            .collect()
    }

    fn deadlock(&self, together: bool) -> Result<Option<kiln_ir::Diagnostic>> {
        let headers = self.headers()?;
        let mut waits: Vec<Wait> =
            headers.iter().flat_map(|(pipe, header)| Ring::open(pipe, header).stuck()).collect();
        let stalled = self.stalled.take();
        if waits.is_empty() {
            return Ok(None);
        }
        // A kernel that gives up runs on, and may free another before that has said where it was.
        if !stalled.is_empty() {
            let wait = |(index, end): (usize, End)| {
                let (pipe, header) = &headers[index];
                let recorded = waits.iter().find(|wait| (wait.pipe, wait.end) == (pipe, end));
                let site = pipe.ring.iter().flat_map(|ring| &ring.sites).find(|site| site.end == end);
                let position = recorded
                    .map_or(site.and_then(|site| site.position.clone()), |wait| wait.position.clone());
                Wait { pipe, capacity: Ring::open(pipe, header).capacity(), end, position }
            };
            waits = stalled.into_iter().map(wait).collect();
        }
        Ok(Some(Wait::error(&waits, together)))
    }

    /// Takes over from the kernels the decision that a wait is hopeless.
    pub fn watch<'w>(&'w self, calls: Vec<&'w Call<'w, D>>) -> Result<Watch<'w, D>> {
        for channel in self.active() {
            channel.store(self.driver, |ring| ring.patience_offset, u32::MAX)?;
        }
        let now = Instant::now();
        let mut watch = Watch {
            pipes: self,
            calls,
            fed: vec![0; self.channels.len()],
            counters: Vec::new(),
            looked: now,
            moved: now,
            aborted: None,
        };
        // A kernel's first `TryRead` should find what the host has.
        watch.work_host_ends();
        Ok(watch)
    }
}

impl<D: Driver> Channel<D> {
    fn count_at_host(&self) -> usize {
        self.at_host.borrow().len() / self.pipe.element_stride.max(1) as usize
    }

    fn mapped(&self, driver: &D) -> Option<&[AtomicU32]> {
        driver.streams()?.mapped_words(&self.buffer.as_ref()?.0)
    }

    /// A copy of the ring's first `size` bytes.
    fn copy(&self, driver: &D, buffer: &D::Buffer, size: usize) -> Result<Vec<AtomicU32>> {
        if let Some(words) = self.mapped(driver) {
            return Ok(words[..size / 4].iter().map(|word| word.load(Ordering::Acquire).into()).collect());
        }
        let mut bytes = vec![0; size];
        driver.read_buffer(buffer, 0, &mut bytes)?;
        Ok(to_words(&bytes))
    }

    fn header(&self, driver: &D) -> Result<Option<Vec<AtomicU32>>> {
        self.buffer.as_ref().map(|(buffer, _)| self.copy(driver, buffer, RING_HEADER_BYTES)).transpose()
    }

    fn store(
        &self,
        driver: &D,
        offset: impl Fn(&kiln_ir::reflect::RingLayout) -> u32,
        value: u32,
    ) -> Result<()> {
        let (Some((buffer, _)), Some(offset)) = (&self.buffer, self.pipe.ring.as_ref().map(offset)) else {
            return Ok(());
        };
        match self.mapped(driver) {
            Some(words) => words[offset as usize / 4].store(value, Ordering::Release),
            None => driver.write_buffer(buffer, offset.into(), &value.to_le_bytes())?,
        }
        Ok(())
    }

    /// Moves all that the ring holds to the host's end, and frees the ring.
    fn withdraw(&mut self, driver: &D) -> Result<()> {
        let Some((buffer, size)) = &self.buffer else { return Ok(()) };
        let mut elements = Vec::new();
        Ring::open(&self.pipe, &self.copy(driver, buffer, *size as usize)?).pop(&mut elements);
        let at_host = self.at_host.get_mut();
        let is_older = self.pipe.writer.is_none();
        at_host.splice(if is_older { 0..0 } else { at_host.len()..at_host.len() }, elements);
        self.buffer = None;
        Ok(())
    }
}

fn to_words(bytes: &[u8]) -> Vec<AtomicU32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect()
}

/// The host's part in a graph that runs: it works its ends of the pipes, and looks out for a deadlock.
pub struct Watch<'w, D: Driver> {
    pipes: &'w Pipes<'w, D>,
    calls: Vec<&'w Call<'w, D>>,
    /// For each pipe, the bytes at the host's end that are in the ring by now.
    fed: Vec<usize>,
    counters: Vec<[u32; 2]>,
    looked: Instant,
    moved: Instant,
    aborted: Option<Instant>,
}

impl<D: Driver> Watch<'_, D> {
    /// `running` says which of the calls have not ended.
    pub fn step(&mut self, running: &[bool]) -> Result<()> {
        if let Some(aborted) = self.aborted {
            if aborted.elapsed() < GRACE {
                return Ok(());
            }
            let mut error = self.pipes.deadlock(true)?.unwrap_or_else(|| self.calls[0].timed_out());
            error.code = error::timed_out("").code;
            return Err(error.note("a kernel runs on; it ends with this process"));
        }
        if self.work_host_ends() == 0 {
            std::thread::yield_now();
        }
        if self.looked.elapsed() < LOOK_INTERVAL {
            return Ok(());
        }
        self.looked = Instant::now();
        let headers = self.pipes.headers()?;
        let rings: Vec<Ring> = headers.iter().map(|(pipe, header)| Ring::open(pipe, header)).collect();
        let counters: Vec<_> = rings.iter().map(Ring::counters).collect();
        if std::mem::replace(&mut self.counters, counters) != self.counters {
            self.moved = self.looked;
        }
        let holds = |call: &Call<D>, &(index, end): &(usize, End)| {
            headers[index].0.holder(end) == Some(&call.entries[0].name)
        };
        let mut running =
            self.calls.iter().zip(running).filter_map(|(call, running)| running.then_some(*call));
        let stalled: Vec<(usize, End)> = (0..headers.len())
            .flat_map(|index| [(index, End::Write), (index, End::Read)])
            .filter(|&(index, end)| rings[index].is_stalled(end))
            .filter(|end| running.clone().any(|call| holds(call, end)))
            .collect();
        match (running.find(|call| !stalled.iter().any(|end| holds(call, end))), self.moved.elapsed()) {
            (None, still) if still > STANDSTILL => {
                self.pipes.stalled.replace(stalled);
                self.abort();
            }
            (Some(call), still) if still > call.timeout => return Err(call.timed_out()),
            _ => {}
        }
        Ok(())
    }

    /// How many elements moved.
    fn work_host_ends(&mut self) -> usize {
        let mut moved = 0;
        for (channel, fed) in
            self.pipes.channels.iter().zip(&mut self.fed).filter(|(channel, _)| channel.is_active)
        {
            let Some(words) = channel.mapped(self.pipes.driver) else { continue };
            let (ring, mut at_host) = (Ring::open(&channel.pipe, words), channel.at_host.borrow_mut());
            if channel.pipe.writer.is_none() {
                let count = ring.push(&at_host[*fed..]);
                *fed += count * channel.pipe.element_stride as usize;
                moved += count;
            } else {
                moved += ring.pop(&mut at_host);
            }
        }
        moved
    }

    /// Makes every wait give up.
    pub fn abort(&mut self) {
        self.aborted = Some(Instant::now());
        for channel in self.pipes.active() {
            // A device that takes no more writes has ended its kernels.
            let _ = channel.store(self.pipes.driver, |ring| ring.abort_offset, 1);
        }
    }
}

impl<D: Driver> Drop for Watch<'_, D> {
    fn drop(&mut self) {
        for (channel, &fed) in self.pipes.channels.iter().zip(&self.fed) {
            channel.at_host.borrow_mut().drain(..fed);
        }
    }
}
