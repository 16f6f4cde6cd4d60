//! Chooses a layout by estimating, for each, the cycles that a multiprocessor spends on a subgroup of invocations.
//!
//! | Limit | What lowers it |
//! |---|---|
//! | Issue slots | work that copies share |
//! | The first cache, and workgroup memory | loads that copies share; lanes that touch few lines |
//! | Memory | stores whose lanes fill whole lines |
//! | Waiting | more loads on their way for each thread, as long as the registers leave room for enough threads |
//!
//! The constants are those of NVIDIA's Hopper cards. The smallest box that comes near the best is taken, since it suits
//! the most launches.

use std::array::from_fn;

use kiln_ir::{FuncId, Module};
use smallvec::SmallVec;

use super::super::Tuning;
use super::super::unroll_ahead::trips_at_a_time;
use super::affine::{BY_TRIP, TRIP, symbol};
use super::layout::{Arrangement, Coordinates, Layout, unflatten};
use super::obstacles::{Cooperation, Obstacle};
use super::profile::{Profile, Stream, Variation};
use super::sharing::Sharing;
use crate::analysis::{Sources, WIDEST_ACCESS};

const LANES: u32 = 32;
const LINE_BYTES: i64 = 128;
const ISSUE_SLOTS: f32 = 4.0;
const MEMORY_BYTES_A_CYCLE: f32 = 13.0;
/// For each line that a store touches.
const STORE_CYCLES: f32 = 4.5;
/// To start and end a block, and to wait for memory, for a cache, and at a barrier.
const BLOCK_LATENCY: f32 = 1150.0;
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

const MOST_COPIES: u32 = 16;
/// In all the copies.
const MOST_INSTS: f32 = 2400.0;
/// A block has so many threads, unless the workgroup's own size stays.
const THREADS: u32 = 256;
/// Merging must promise this much.
const LEAST_GAIN: f32 = 1.12;
/// What each doubling of the box, and each of the workgroups that a block spans along y or z, must bring.
const GAIN_FOR_DOUBLING: f32 = 1.035;
const GAIN_FOR_SPANNING: f32 = 1.01;
/// With fewer threads than this, a large card is better used by a thread for each invocation.
const FEWEST_THREADS: u32 = 64 << 10;

pub(super) fn fewest_blocks(layout: &Layout) -> u32 {
    FEWEST_THREADS.div_ceil(layout.threads())
}

pub(super) fn choose_layout(
    module: &Module,
    func: FuncId,
    cooperation: Cooperation,
    tuning: &Tuning,
) -> Result<Layout, Obstacle> {
    let body = super::body_of(module, func);
    let size = module.functions[func]
        .entry
        .as_ref()
        .and_then(|entry| entry.fixed_workgroup_size())
        .unwrap_or([1; 3]);
    let sharing = Sharing::of_coordinates(module, body);
    let profiles = [true, false].map(|is_round| Profile::new(module, body, size, &sharing, is_round));
    if profiles[0].local_bytes > 0 && tuning.forced_box.is_none() {
        return Err("each invocation has an array that is indexed at run time".into());
    }
    // A pitch is as likely to be odd as round.
    let cycles = |layout: &Layout| {
        let estimate = |profile| Estimate::new(profile, layout, tuning).cycles();
        Some((estimate(&profiles[0])? + estimate(&profiles[1])?) / 2.0)
    };
    let rank = |layout: Layout| {
        let [_, rows, planes] = layout.workgroups_per_block();
        let doublings = |count: u32| (count as f32).log2();
        let handicap = GAIN_FOR_DOUBLING.powf(doublings(layout.copy_count()))
            * GAIN_FOR_SPANNING.powf(doublings(rows * planes));
        Some((layout, cycles(&layout)?, handicap))
    };
    let candidates = candidates(&profiles[0], size, cooperation, tuning);
    if let Ok(text) = std::env::var("KL") {
        let n: Vec<u32> = text.split(',').map(|x| x.parse().unwrap()).collect();
        let l = Layout {
            size,
            copies: [n[0], n[1], n[2]],
            block: [n[3], n[4], n[5]],
            arrangement: if n[6] == 8 {
                Arrangement::Subgroups { lanes: 32 }
            } else {
                Arrangement::Axes { are_adjacent: from_fn(|a| n[6] >> a & 1 != 0) }
            },
        };
        return Ok(l);
    } //TUNE
    if std::env::var("KD").is_ok() {
        for l in [Layout { size, copies: [1; 3], block: size, arrangement: APART }].iter().chain(&candidates)
        {
            let a = match l.arrangement {
                Arrangement::Axes { are_adjacent } => (0..3).map(|a| u32::from(are_adjacent[a]) << a).sum(),
                _ => 8,
            };
            eprintln!(
                "KD {},{},{},{},{},{},{a} {:?} {:?}",
                l.copies[0],
                l.copies[1],
                l.copies[2],
                l.block[0],
                l.block[1],
                l.block[2],
                rank(*l).map_or(1e9, |r| r.1 * r.2),
                Estimate::new(&profiles[0], l, tuning).limits()
            );
        }
    } //TUNE
    let best = candidates
        .iter()
        .copied()
        .filter_map(rank)
        .min_by(|one, other| (one.1 * one.2).total_cmp(&(other.1 * other.2)));
    if tuning.forced_box.is_some() {
        return best
            .map(|(layout, ..)| layout)
            .or(candidates.first().copied())
            .ok_or("no block has room for this box".into());
    }
    let unmerged = cycles(&Layout { size, copies: [1; 3], block: size, arrangement: APART });
    match (best, unmerged) {
        (Some((layout, merged, _)), Some(unmerged)) if merged * LEAST_GAIN <= unmerged => Ok(layout),
        (Some(_), Some(_)) if profiles[0].levels.iter().any(|level| level.in_turn != 0) => {
            Err("neighbours may leave a loop on different trips, and share too little besides".into())
        }
        (Some(_), Some(_)) => Err("they share too little work, and wait too little for memory".into()),
        _ => Err("a thread would need too many registers, or too much workgroup memory".into()),
    }
}

const APART: Arrangement = Arrangement::Axes { are_adjacent: [false; 3] };

fn candidates(profile: &Profile, size: [u32; 3], cooperation: Cooperation, tuning: &Tuning) -> Vec<Layout> {
    // Along an axis that the kernel does not read, the launch has one workgroup.
    let is_read: [bool; 3] = from_fn(|axis| profile.sources & 8 << axis != 0);
    let boxes: Vec<[u32; 3]> = match tuning.forced_box {
        Some(forced) => vec![forced],
        None => (0..64)
            .map(|number| unflatten(number, [4; 3]).map(|power| 1 << power))
            .filter(|copies| {
                copies.iter().product::<u32>() <= MOST_COPIES
                    && (0..3).all(|axis| is_read[axis] || copies[axis] == 1)
            })
            .collect(),
    };
    let mut all = Vec::new();
    for copies in boxes {
        if cooperation == Cooperation::None {
            all.extend(free_layouts(profile, size, copies, is_read));
        } else if copies != [1; 3] {
            all.push(Layout { size, copies, block: size, arrangement: APART });
        }
    }
    if let (Cooperation::Workgroup, Some(lanes)) = (cooperation, tuning.subgroup_lanes) {
        let (invocations, block) = (size.iter().product::<u32>(), [4 * lanes, 1, 1]);
        let layout = Layout {
            size,
            copies: [invocations / lanes, 1, 1],
            block,
            arrangement: Arrangement::Subgroups { lanes },
        };
        let fits = invocations.is_multiple_of(lanes)
            && (2..=MOST_COPIES).contains(&layout.copies[0])
            && layout.moves(0) & profile.barriers_in_turn == 0
            && tuning.forced_box.is_none_or(|forced| forced == layout.copies);
        all.extend(fits.then_some(layout));
    }
    all
}

/// The layouts of a box for invocations that do not cooperate, so that any thread may run any of them.
fn free_layouts(profile: &Profile, size: [u32; 3], copies: [u32; 3], is_read: [bool; 3]) -> Vec<Layout> {
    // Narrow rows help only where the neighbours along x are far apart in memory, and those along y are not.
    let is_transposing = profile.streams.keys().any(|stream| {
        let [along_x, along_y, ..] = stream.address.steps.map(i64::unsigned_abs);
        along_x > LINE_BYTES as u64 && (1..LINE_BYTES as u64).contains(&along_y)
    });
    let widths: &[u32] = match (is_read[1] || is_read[2], is_transposing) {
        (false, _) => &[THREADS],
        (true, false) => &[32, THREADS],
        (true, true) => &[32, 16, 8, 4],
    };
    let mut blocks = vec![size];
    for &width in widths {
        // The fewest threads along each axis that make whole workgroups, and then more while there is room.
        let mut block: [u32; 3] = from_fn(|axis| size[axis] / gcd(size[axis], copies[axis]));
        for (axis, most) in [width, THREADS, 64].into_iter().enumerate().filter(|&(axis, _)| is_read[axis]) {
            while 2 * block[axis] <= most && 2 * block.iter().product::<u32>() <= THREADS {
                block[axis] *= 2;
            }
        }
        blocks.extend((!blocks.contains(&block)).then_some(block));
    }
    let mut layouts = Vec::new();
    for block in blocks {
        let rows_in_a_subgroup = block[0] < LANES && is_transposing;
        for (along_x, along_y) in [(false, true), (true, true), (false, false)] {
            if (!along_x || copies[0] > 1) && (along_y || rows_in_a_subgroup && copies[1] > 1) {
                let arrangement = Arrangement::Axes { are_adjacent: [along_x, along_y, true] };
                layouts.push(Layout { size, copies, block, arrangement });
            }
        }
    }
    layouts.retain(|layout| layout.copies != [1; 3] || layout.block != size);
    layouts
}

fn gcd(left: u32, right: u32) -> u32 {
    if right == 0 { left } else { gcd(right, left % right) }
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

    /// For a subgroup of invocations. `None` if the layout does not fit.
    fn cycles(&self) -> Option<f32> {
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
        if !fits && layout.copy_count() > 1 {
            return None;
        }
        let in_a_block = layout.threads().div_ceil(LANES) as f32;
        let by_registers = REGISTERS / (limits.registers * LANES as f32 * in_a_block);
        let blocks =
            (MOST_SUBGROUPS / in_a_block).min(MOST_BLOCKS).min(by_registers).min(WORKGROUP_BYTES / bytes);
        let waiting = limits.latency / (blocks.floor().max(1.0) * in_a_block);
        // The limits overlap, but not perfectly.
        let all = [limits.issue, limits.cache, limits.memory.max(limits.stores), waiting];
        let invocations = (layout.threads() * layout.copy_count()) as f32 / in_a_block;
        Some(all.iter().map(|limit| limit.powi(4)).sum::<f32>().powf(0.25) * LANES as f32 / invocations)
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
                let bytes = self.bytes_from_memory(stream, bases);
                limits.memory +=
                    level.weight * copies * bytes * self.lanes.len() as f32 / MEMORY_BYTES_A_CYCLE;
                if bytes > 0.0 && !stream.is_store || index == 0 {
                    latency = MEMORY_LATENCY;
                }
            }
            let barriers = level.weight * turns * level.barriers as f32;
            limits.latency += level.weight * turns * level.waits as f32 * latency / trips as f32
                + barriers * BARRIER_LATENCY;
            if let Arrangement::Axes { .. } = self.layout.arrangement {
                limits.cache += barriers;
            }
            let held: f32 = level
                .held
                .iter()
                .map(|&(sources, words)| words as f32 * self.classes(self.axes(sources)))
                .sum();
            // The driver gives up loading ahead before it spills.
            let in_flight = (bytes_loaded(trips) / 4.0 / turns).min(32.0);
            limits.registers = limits.registers.max(BASE_REGISTERS + held + in_flight);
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
            let words = width as f32 / 4.0;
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
        let steps = of_threads
            .chain(of_blocks)
            .fold(address.steps[TRIP].wrapping_mul(trips.into()), |all, step| all | step);
        1 << steps.trailing_zeros().min(WIDEST_ACCESS.ilog2())
    }

    /// How many lines of the cache the lanes touch, or for workgroup memory how many words of one bank.
    fn lines(&self, stream: &Stream, offsets: &[i64], first: i64) -> f32 {
        if stream.address.is_scattered {
            return if stream.is_workgroup { 3.5 } else { offsets.len() as f32 };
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

    /// What one invocation moves that no other, and no earlier trip, has brought into a cache.
    fn bytes_from_memory(&self, stream: &Stream, bases: &[i64]) -> f32 {
        let (address, sources) = (&stream.address, stream.address.sources());
        let covers_launch = self.profile.sources & !sources & super::layout::WORKGROUP == 0;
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
        residues.len() as f32 * stream.bytes as f32
    }
}
