//! A pipe's buffer: its layout, and the host's access to it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;
use kiln_ir::reflect::{End, MAX_PIPE_CAPACITY, Pipe, RingLayout, Wait};

/// The bytes before the slots.
pub const RING_HEADER_BYTES: usize = 384;

/// The header's words and their offsets. Each counter has a cache line to itself, and the rest share a third.
pub(super) const HEADER: [(&str, u32); 7] = [
    ("tail", 0),
    ("head", 128),
    ("capacity", 256),
    ("patience", 260),
    ("abort", 264),
    ("stuck_writer", 268),
    ("stuck_reader", 272),
];

/// Indices into [`HEADER`]. An [`End`] is the index of its own counter.
pub(super) const CAPACITY: usize = 2;
pub(super) const PATIENCE: usize = 3;
pub(super) const ABORT: usize = 4;
pub(super) const STUCK: usize = 5;

/// About a second on a GPU.
const DEFAULT_PATIENCE: u32 = 1 << 21;
/// A new ring's counters are about to wrap, so that every run tries that case, not one in four billion.
const FIRST_COUNT: u32 = 8u32.wrapping_neg();

pub(super) fn layout(slot_stride: u32, mark_offset: Option<u32>) -> RingLayout {
    RingLayout {
        tail_offset: HEADER[End::Write as usize].1,
        head_offset: HEADER[End::Read as usize].1,
        capacity_offset: HEADER[CAPACITY].1,
        patience_offset: HEADER[PATIENCE].1,
        abort_offset: HEADER[ABORT].1,
        stuck_offset: HEADER[STUCK].1,
        slots_offset: RING_HEADER_BYTES as u32,
        slot_stride,
        mark_offset,
        sites: Vec::new(),
    }
}

/// A view of the buffer of a pipe that a back end has lowered.
///
/// If its slots have marks, one thread of the host may hold one end while a kernel runs at the other. The host
/// only loads and stores, since atomics do not cross a bus. Only `create`, `push` and `pop` look past the header.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pipe: &'a Pipe,
    layout: &'a RingLayout,
    words: &'a [AtomicU32],
}

impl<'a> Ring<'a> {
    /// How many words a ring for at least `capacity` elements takes.
    pub fn words_for(pipe: &Pipe, capacity: u32) -> Result<usize, Diagnostic> {
        let slots = u64::from(capacity).next_power_of_two();
        let bytes = RING_HEADER_BYTES as u64 + slots * u64::from(Ring::open(pipe, &[]).layout.slot_stride);
        if slots > MAX_PIPE_CAPACITY.into() || bytes > u32::MAX.into() {
            let message = format!("pipe `{}` would take {bytes} bytes at capacity {slots}", pipe.name);
            return Err(Diagnostic::error(E0861, message).note("a pipe's buffer must be smaller than 4 GiB"));
        }
        Ok(bytes as usize / 4)
    }

    /// Makes `words`, as many as [`words_for`](Self::words_for) asks, an empty ring.
    pub fn create(pipe: &'a Pipe, words: &'a [AtomicU32], capacity: u32) -> Ring<'a> {
        let (ring, capacity) = (Ring::open(pipe, words), capacity.next_power_of_two());
        words[..RING_HEADER_BYTES / 4].iter().for_each(|word| word.store(0, Relaxed));
        ring.header(CAPACITY).store(capacity, Relaxed);
        ring.set_patience(DEFAULT_PATIENCE);
        [End::Write, End::Read].iter().for_each(|&end| ring.header(end as usize).store(FIRST_COUNT, Relaxed));
        if ring.layout.mark_offset.is_some() {
            for count in (0..capacity).map(|step| FIRST_COUNT.wrapping_add(step)) {
                ring.slot(count).1.inspect(|mark| mark.store(ring.empty_mark(count), Relaxed));
            }
        }
        ring
    }

    pub fn open(pipe: &'a Pipe, words: &'a [AtomicU32]) -> Ring<'a> {
        Ring { pipe, layout: pipe.ring.as_ref().expect("a pipe from a back end's reflection"), words }
    }

    pub fn capacity(&self) -> u32 {
        self.header(CAPACITY).load(Relaxed)
    }

    /// How many elements the pipe holds.
    pub fn len(&self) -> u32 {
        self.backlog().clamp(0, self.capacity() as i32) as u32
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many writes and how many reads have begun. They change as long as the pipe moves.
    pub fn counters(&self) -> [u32; 2] {
        [End::Write, End::Read].map(|end| self.header(end as usize).load(Acquire))
    }

    /// Writes as many of `elements` as there is room for, and says how many.
    pub fn push(&self, elements: &[u8]) -> usize {
        let [tail, head] = self.counters();
        let room = head.wrapping_add(self.capacity()).wrapping_sub(tail) as usize;
        let mut count = tail;
        for element in elements.chunks_exact(self.pipe.element_stride.max(1) as usize).take(room) {
            let (words, mark) = self.slot(count);
            if mark.is_some_and(|mark| mark.load(Acquire) != self.empty_mark(count)) {
                break;
            }
            for (word, bytes) in words.iter().zip(element.chunks(4)) {
                word.store(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)), Relaxed);
            }
            mark.inspect(|mark| mark.store(self.empty_mark(count) + 1, Release));
            count = count.wrapping_add(1);
        }
        self.header(End::Write as usize).store(count, Release);
        count.wrapping_sub(tail) as usize
    }

    /// Moves the elements that are ready to the end of `elements`, and says how many.
    pub fn pop(&self, elements: &mut Vec<u8>) -> usize {
        let [_, head] = self.counters();
        let mut count = head;
        for _ in 0..self.len() {
            let (words, mark) = self.slot(count);
            if mark.is_some_and(|mark| mark.load(Acquire) != self.empty_mark(count) + 1) {
                break;
            }
            let bytes = words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes());
            elements.extend(bytes.take(self.pipe.element_stride as usize));
            mark.inspect(|mark| mark.store(self.empty_mark(count.wrapping_add(self.capacity())), Release));
            count = count.wrapping_add(1);
        }
        self.header(End::Read as usize).store(count, Release);
        count.wrapping_sub(head) as usize
    }

    /// Whether the kernel at `end` waits for the other end, or may be trying again and again.
    pub fn is_stalled(&self, end: End) -> bool {
        let excess =
            if end == End::Write { self.backlog() - self.capacity() as i32 } else { -self.backlog() };
        excess > 0 || excess == 0 && self.layout.sites.iter().any(|site| site.end == end && !site.waits)
    }

    pub fn set_patience(&self, polls: u32) {
        self.header(PATIENCE).store(polls, Relaxed);
    }

    /// Makes every wait on this pipe give up.
    pub fn abort(&self) {
        self.header(ABORT).store(1, Release);
    }

    /// The waits that have given up. After one, the pipe's contents mean nothing.
    pub fn stuck(&self) -> Vec<Wait<'a>> {
        let wait = |end: End| {
            let site = self.header(STUCK + end as usize).load(Acquire).checked_sub(1)?;
            let position = self.layout.sites.get(site as usize).and_then(|site| site.position.clone());
            Some(Wait { pipe: self.pipe, capacity: self.capacity(), end, position })
        };
        [End::Write, End::Read].into_iter().filter_map(wait).collect()
    }

    /// Writes begun less reads begun: negative while readers wait, and past the capacity while writers do.
    fn backlog(&self) -> i32 {
        let [tail, head] = self.counters();
        tail.wrapping_sub(head) as i32
    }

    fn header(&self, index: usize) -> &'a AtomicU32 {
        &self.words[HEADER[index].1 as usize / 4]
    }

    /// The words and the mark of the slot for the element of this number.
    fn slot(&self, count: u32) -> (&'a [AtomicU32], Option<&'a AtomicU32>) {
        let stride = self.layout.slot_stride as usize / 4;
        let slot = &self.words[RING_HEADER_BYTES / 4 + (count & (self.capacity() - 1)) as usize * stride..]
            [..stride];
        (slot, self.layout.mark_offset.map(|offset| &slot[offset as usize / 4]))
    }

    fn empty_mark(&self, count: u32) -> u32 {
        (count & !(self.capacity() - 1)) << 1
    }
}
