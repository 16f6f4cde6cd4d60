//! Estimates the cycles that a multiprocessor spends on a block under one layout.
//!
//! | Limit | What lowers it |
//! |---|---|
//! | Issue slots | work that copies share |
//! | The first cache, and workgroup memory | loads that copies share; lanes that touch few lines |
//! | Memory | stores whose lanes fill whole lines |
//! | Waiting | more loads on their way for each thread, as long as the registers leave room for enough threads |
//!
//! The constants are those of NVIDIA's Hopper cards.

use std::array::from_fn;

use smallvec::SmallVec;

use super::super::Tuning;
use super::super::unroll_ahead::trips_at_a_time;
use super::affine::{BY_TRIP, SMALLEST_SYMBOL, TRIP, symbol};
use super::layout::{Arrangement, Coordinates, Layout, WORKGROUP, unflatten};
use super::profile::{Profile, Stream, Variation};
use crate::analysis::{Sources, WIDEST_ACCESS};

pub(super) const LANES: u32 = 32;
pub(super) const LINE_BYTES: i64 = 128;
const ISSUE_SLOTS: f32 = 4.0;
const MEMORY_BYTES_A_CYCLE: f32 = 18.0;
/// Of the second cache over memory.
const CACHE_SPEEDUP: f32 = 2.0;
/// Between the starts of two blocks.
const LAUNCH_CYCLES: f32 = 140.0;
/// Two limits that are equal take this root of 2 times as long as either.
const OVERLAP: f32 = 2.5;
/// For each line that a store touches.
const STORE_CYCLES: f32 = 4.5;
/// To start and end a block, and to wait for memory, for a cache, and at a barrier.
const BLOCK_LATENCY: f32 = 700.0;
const MEMORY_LATENCY: f32 = 580.0;
const CACHE_LATENCY: f32 = 100.0;
const BARRIER_LATENCY: f32 = 60.0;
/// What a multiprocessor holds.
const MOST_SUBGROUPS: f32 = 64.0;
const MOST_BLOCKS: f32 = 32.0;
const REGISTERS: f32 = 65536.0;
const WORKGROUP_BYTES: f32 = 200_000.0;
/// A thread's, besides its data; and the most that it should have.
const BASE_REGISTERS: f32 = 20.0;
const MOST_REGISTERS: f32 = 128.0;

/// In all the copies.
const MOST_INSTS: f32 = 2400.0;

/// What one block costs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// The cycles for which it keeps each of the multiprocessor's units busy.
    throughput: [f32; 3],
    /// The cycles that it takes alone.
    latency: f32,
    /// How many run at once.
    resident: f32,
}

impl Cost {
    /// `None` if the layout does not fit.
    pub fn new(profile: &Profile, layout: &Layout, tuning: &Tuning) -> Option<Cost> {
        Estimate::new(profile, layout, tuning).cost()
    }

    /// For a launch whose data fits into the second cache.
    pub fn when_cached(mut self) -> Cost {
        self.throughput[2] /= CACHE_SPEEDUP;
        self
    }

    /// For so many blocks on one multiprocessor.
    pub fn cycles(&self, blocks: f32) -> f32 {
        let waiting = self.latency * (blocks / self.resident).max(1.0);
        let limits = self.throughput.into_iter().chain([LAUNCH_CYCLES]).map(|each| each * blocks);
        // The platform's own `pow` could tip a close choice another way on another machine.
        let powers = limits.chain([waiting]).map(|cycles| libm::pow(cycles.into(), OVERLAP.into()));
        libm::pow(powers.sum(), OVERLAP.recip().into()) as f32
    }
}

/// The costs of one thread under one layout.
struct Estimate<'a> {
    profile: &'a Profile,
    layout: &'a Layout,
    tuning: &'a Tuning,
    /// What changes along each axis of the box.
    moves: [Sources; 3],
    /// Of the lanes of a subgroup.
    lanes: SmallVec<[Coordinates; LANES as usize]>,
}

/// Cycles for a subgroup of threads, and what a thread needs.
#[derive(Debug, Default)]
struct Limits {
    issue: f32,
    cache: f32,
    memory: f32,
    stores: f32,
    latency: f32,
    registers: f32,
    insts: f32,
}

impl<'a> Estimate<'a> {
    fn new(profile: &'a Profile, layout: &'a Layout, tuning: &'a Tuning) -> Estimate<'a> {
        let lanes = (0..layout.threads().min(LANES)).map(|lane| layout.coordinates(lane, [0; 3])).collect();
        Estimate { profile, layout, tuning, moves: from_fn(|axis| layout.moves(axis)), lanes }
    }

    /// The axes of the box along which these coordinates change.
    fn axes(&self, sources: Sources) -> Sources {
        (0..3).filter(|&axis| self.moves[axis] & sources != 0).map(|axis| 1 << axis).sum()
    }

    /// The axes along which work is done anew.
    fn repeats(&self, variation: Variation) -> Sources {
        if self.axes(variation.in_turn) != 0 { self.layout.axes() } else { self.axes(variation.sources) }
    }

    fn classes(&self, axes: Sources) -> f32 {
        self.layout.classes(axes) as f32
    }

    /// `None` if the layout does not fit.
    fn cost(&self) -> Option<Cost> {
        let (limits, layout) = (self.limits(), self.layout);
        let workgroups = match layout.arrangement {
            Arrangement::Subgroups { .. } => Some(layout.workgroups_per_block()[0] as f32),
            Arrangement::Axes { .. } => None,
        };
        let variables = self.profile.variables.iter();
        let bytes: f32 = variables
            .map(|&(bytes, sources)| bytes as f32 * workgroups.unwrap_or(self.classes(self.axes(sources))))
            .sum();
        let fits = limits.registers <= MOST_REGISTERS.min(REGISTERS / layout.threads() as f32)
            && limits.insts <= MOST_INSTS
            && bytes <= self.tuning.most_workgroup_bytes as f32;
        let subgroups = layout.threads().div_ceil(LANES) as f32;
        let by_registers = REGISTERS / (limits.registers * LANES as f32 * subgroups);
        let by_memory = WORKGROUP_BYTES / bytes.max(1.0);
        let resident = (MOST_SUBGROUPS / subgroups).min(MOST_BLOCKS).min(by_registers).min(by_memory);
        (fits || layout.copy_count() == 1).then_some(Cost {
            throughput: [limits.issue, limits.cache, limits.memory.max(limits.stores)]
                .map(|each| each * subgroups),
            latency: limits.latency + limits.issue * ISSUE_SLOTS,
            resident: resident.floor().max(1.0),
        })
    }

    fn limits(&self) -> Limits {
        let mut limits = Limits { latency: BLOCK_LATENCY, registers: BASE_REGISTERS, ..Limits::default() };
        let copies = self.layout.copy_count() as f32;
        for (index, level) in self.profile.levels.iter().enumerate() {
            let streams = || self.profile.streams.iter().filter(move |(stream, _)| stream.level == index);
            let mut insts = 0.0;
            for (&variation, &(count, slots)) in &level.work {
                let classes = self.classes(self.repeats(variation));
                let masking = if self.axes(variation.masked) != 0 { 0.3 * count } else { 0.0 };
                insts += count * classes;
                limits.issue += level.weight * (slots + masking) * classes / ISSUE_SLOTS;
            }
            let is_in_turn = self.axes(level.in_turn) != 0;
            let turns = if is_in_turn { copies } else { 1.0 };
            let loads = || streams().filter(|(stream, _)| !stream.is_store && !stream.is_workgroup);
            let bytes_loaded = |trips: u32| -> f32 {
                loads()
                    .map(|(stream, bases)| {
                        self.addresses(stream, bases, trips).len() as f32 * stream.bytes as f32
                    })
                    .sum()
            };
            let trips = if level.is_unrollable {
                trips_at_a_time((insts / turns) as usize, (bytes_loaded(1) / turns) as u64)
            } else {
                1
            };
            let trips = trips.min(8);
            limits.insts += insts;
            let mut latency = CACHE_LATENCY;
            for (stream, bases) in streams() {
                let weight = level.weight / trips as f32;
                let (accesses, cache, stores) = self.traffic(stream, bases, trips);
                limits.issue += weight * accesses / ISSUE_SLOTS;
                limits.cache += weight * cache;
                limits.stores += weight * stores;
                let bytes = self.bytes_from_memory(stream, bases) * self.waste(stream, bases);
                limits.memory +=
                    level.weight * copies * bytes * self.lanes.len() as f32 / MEMORY_BYTES_A_CYCLE;
                if bytes > 0.0 && !stream.is_store || index == 0 {
                    latency = MEMORY_LATENCY;
                }
            }
            let barriers = level.weight * turns * level.barriers as f32;
            limits.latency += level.weight * turns * level.waits as f32 * latency / trips as f32;
            if let Arrangement::Axes { .. } = self.layout.arrangement {
                limits.latency += barriers * BARRIER_LATENCY;
                limits.cache += 2.0 * barriers;
            }
            let held: f32 = level
                .held
                .iter()
                .map(|&(sources, words)| words as f32 * self.classes(self.axes(sources)))
                .sum();
            // In a loop, the driver gives up loading ahead before it spills.
            let in_flight = (bytes_loaded(trips) / 4.0 / turns).min(if index == 0 { 96.0 } else { 32.0 });
            limits.registers = limits.registers.max(BASE_REGISTERS + held.max(copies) + in_flight);
        }
        limits
    }

    /// The places that one thread touches in so many trips, sorted.
    fn addresses(&self, stream: &Stream, bases: &[i64], trips: u32) -> Vec<i64> {
        let (axes, address) = (self.repeats(stream.variation), &stream.address);
        // Along these, equal places are not seen to be equal.
        let is_apart = stream.is_single
            || stream.is_workgroup && self.axes(stream.variation.sources & !address.sources()) != 0;
        let hidden = match self.axes(stream.variation.in_turn | stream.variation.masked) {
            0 if !is_apart => self.axes(address.opaque),
            _ => axes,
        };
        let shape = from_fn(|axis| if axes >> axis & 1 != 0 { self.layout.copies[axis] } else { 1 });
        let mut all = Vec::new();
        for copy in (0..shape.iter().product()).map(|number| unflatten(number, shape)) {
            let apart: [u32; 3] = from_fn(|axis| copy[axis] * u32::from(hidden >> axis & 1));
            let of_copy = address.distance(&self.layout.coordinates(0, copy));
            for trip in 0..trips {
                let is_hidden =
                    stream.is_single || address.opaque & BY_TRIP != 0 || stream.variation.masked != 0;
                let distinct = symbol((apart, is_hidden.then_some(trip)), true);
                let start = of_copy
                    .wrapping_add(address.steps[TRIP].wrapping_mul(trip.into()))
                    .wrapping_add(distinct);
                all.extend(bases.iter().map(|base| base.wrapping_add(start)));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// For so many trips: the instructions, the cycles of the first cache, and those of the stores behind it.
    fn traffic(&self, stream: &Stream, bases: &[i64], trips: u32) -> (f32, f32, f32) {
        let addresses = self.addresses(stream, bases, trips);
        let offsets: SmallVec<[i64; LANES as usize]> =
            self.lanes.iter().map(|lane| stream.address.distance(lane)).collect();
        let widest = self.widest_access(stream, trips);
        let (mut accesses, mut cache, mut stores) = (0.0, 0.0, 0.0);
        let (mut rest, mut known) = (&addresses[..], None);
        while let [first, ..] = *rest {
            let is_filled = |&width: &u32| {
                let count = (width / stream.bytes) as usize;
                let is_row = count > 1
                    && rest.get(count - 1) == Some(&first.wrapping_add((width - stream.bytes).into()));
                width <= widest && first.rem_euclid(width.into()) == 0 && is_row
            };
            let width = [WIDEST_ACCESS, 8, 4].into_iter().find(is_filled).unwrap_or(stream.bytes);
            rest = &rest[(width / stream.bytes) as usize..];
            let lines = *known.get_or_insert_with(|| self.lines(stream, &offsets, first));
            let pieces = width.div_ceil(WIDEST_ACCESS) as f32;
            let is_broadcast = offsets.iter().all(|&offset| offset == offsets[0]);
            let words = width as f32 / if is_broadcast && !stream.is_workgroup { 8.0 } else { 4.0 };
            accesses += pieces;
            cache += if stream.is_workgroup {
                (pieces * lines).max(words / 2.0)
            } else {
                (0.8 * pieces * lines).max(words)
            }
            .max(1.0);
            if stream.is_store && !stream.is_workgroup {
                stores += pieces * lines * STORE_CYCLES;
            }
        }
        (accesses, cache, stores)
    }

    /// The widest access for which every thread's address is aligned alike.
    fn widest_access(&self, stream: &Stream, trips: u32) -> u32 {
        let is_masked = self.axes(stream.variation.masked) != 0;
        if !self.tuning.has_wide_accesses || stream.is_single || is_masked {
            return 0;
        }
        let (address, block) = (&stream.address, self.layout.block);
        let neighbours =
            [1, block[0], block[0] * block[1]].into_iter().zip(block).filter(|&(_, threads)| threads > 1);
        let of_threads =
            neighbours.map(|(thread, _)| address.distance(&self.layout.coordinates(thread, [0; 3])));
        let of_blocks = (0..3).map(|axis| {
            address.steps[3 + axis].wrapping_mul(self.layout.workgroups_per_block()[axis].into())
        });
        // Where copies are a pitch apart, the compiler cannot know how far from aligned each is.
        let of_copies = (0..3)
            .filter(|&axis| self.layout.copies[axis] > 1)
            .map(|axis| address.distance(&self.layout.coordinates(0, from_fn(|it| u32::from(it == axis)))))
            .filter(|distance| distance.unsigned_abs() >= SMALLEST_SYMBOL);
        let of_trips = address.steps[TRIP].wrapping_mul(trips.into());
        let steps = of_threads.chain(of_blocks).chain(of_copies).fold(of_trips, |all, step| all | step);
        1 << steps.trailing_zeros().min(WIDEST_ACCESS.ilog2())
    }

    /// How many lines of the cache the lanes touch, or for workgroup memory how many words of one bank.
    fn lines(&self, stream: &Stream, offsets: &[i64], first: i64) -> f32 {
        if stream.address.is_scattered {
            return match (stream.is_workgroup, stream.is_store) {
                (true, _) => 3.5,
                // Tables are often small.
                (false, false) => 6.0,
                (false, true) => offsets.len() as f32,
            };
        }
        let unit = if stream.is_workgroup { 4 } else { LINE_BYTES };
        let mut units: SmallVec<[i64; LANES as usize]> =
            offsets.iter().map(|offset| offset.wrapping_add(first).div_euclid(unit)).collect();
        units.sort_unstable();
        units.dedup();
        if !stream.is_workgroup {
            return units.len() as f32;
        }
        let mut banks = [0u8; 32];
        units.iter().for_each(|word| banks[word.rem_euclid(32) as usize] += 1);
        banks.into_iter().max().unwrap_or(1).into()
    }

    /// A factor for stores, since memory is slower for lines that a subgroup writes only in part.
    fn waste(&self, stream: &Stream, bases: &[i64]) -> f32 {
        if !stream.is_store || stream.is_workgroup || stream.address.steps[0] != stream.bytes.into() {
            return 1.0;
        }
        let addresses = self.addresses(stream, bases, 1);
        let is_near = |&&address: &&i64| address.wrapping_sub(addresses[0]) < 2 * LINE_BYTES;
        let in_a_row = self.lanes.iter().filter(|lane| lane[1..3] == [0, 0]).count();
        let filled = in_a_row * addresses.iter().take_while(is_near).count() * stream.bytes as usize;
        if in_a_row < self.lanes.len() {
            1.4 - 0.2 * (filled as f32 / LINE_BYTES as f32).min(2.0)
        } else {
            1.0
        }
    }

    /// What one invocation moves that no other, and no earlier trip, has brought into a cache.
    fn bytes_from_memory(&self, stream: &Stream, bases: &[i64]) -> f32 {
        let (address, sources) = (&stream.address, stream.address.sources());
        let covers_launch = self.profile.sources & !sources & WORKGROUP == 0;
        let neighbours = address.steps[..3].iter().copied().filter(|&step| step != 0);
        let is_window =
            neighbours.clone().any(|step| step.unsigned_abs() == address.steps[TRIP].unsigned_abs());
        let is_repeated = stream.level > 0 && (sources & BY_TRIP == 0 || is_window);
        if stream.is_workgroup
            || !covers_launch
            || is_repeated
            || address.is_scattered
            || address.steps[0] == 0
        {
            return 0.0;
        }
        // The taps of a stencil are a few steps apart, and count once.
        let mut steps: SmallVec<[i64; 3]> = neighbours.map(i64::wrapping_abs).collect();
        steps.sort_unstable_by(|one, other| other.cmp(one));
        let residue = |&base: &i64| {
            steps.iter().fold(base.wrapping_sub(bases[0]), |rest, &step| {
                let taps = rest.wrapping_add(step / 2).checked_div_euclid(step).unwrap_or(0);
                if taps.unsigned_abs() <= 16 { rest.wrapping_sub(taps.wrapping_mul(step)) } else { rest }
            })
        };
        let mut residues: Vec<i64> = bases.iter().map(residue).collect();
        residues.sort_unstable();
        residues.dedup();
        // Where the steps are guesses, so are the residues.
        let count = if address.opaque & 1 == 0 { residues.len() } else { residues.len().min(2) };
        count as f32 * stream.bytes as f32
    }
}
