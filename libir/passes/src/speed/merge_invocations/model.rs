//! Chooses the layout with the best estimate, and the size of launch from which it pays.
//!
//! The smallest box that comes near the best is taken, since it suits the most launches.

use kiln_ir::{FuncId, Module};

use super::super::Tuning;
use super::candidates::candidates;
use super::estimate::Cost;
use super::layout::Layout;
use super::obstacles::{Cooperation, Obstacle};
use super::profile::Profile;
use super::sharing::Sharing;

/// Merging must promise this much.
const LEAST_GAIN: f32 = 1.05;
/// What each doubling of the box must bring.
const GAIN_FOR_DOUBLING: f32 = 1.035;
/// Kernels with loops are launched with fewer invocations.
const GAIN_FOR_DOUBLING_A_LOOP: f32 = 1.12;
/// The same for the rows of workgroups in a block, since memory is fastest along a row. But kernels with loops have
/// smaller launches, and those with three axes shorter ones, so for them it is the tile's longest side that counts.
const GAIN_FOR_SPANNING: f32 = 1.02;
const GAIN_FOR_SPANNING_A_VOLUME: f32 = 1.08;
/// What merging must promise in a small launch, where few threads hide little of what a loop or a barrier waits for.
const MARGIN_FOR_WAITS: f32 = 1.2;
/// In the arrays of all the copies of a forced box.
const MOST_LOCAL_BYTES: u64 = 64 << 10;
/// Of a large card.
const MULTIPROCESSORS: f32 = 132.0;
/// Workgroups for each multiprocessor, in a launch that fills the card many times.
const LARGE_LAUNCH: f32 = 65536.0;

pub(super) struct Choice {
    pub layout: Layout,
    /// A launch of fewer blocks is better served by a thread for each invocation.
    pub fewest_blocks: u32,
}

/// A layout with its costs where pitches are round numbers, and where they are odd. Each is taken to be as likely.
struct Contender {
    layout: Layout,
    costs: [Cost; 2],
}

impl Contender {
    fn workgroups(&self) -> f32 {
        self.layout.workgroups_per_block().iter().product::<u32>() as f32
    }

    fn cycles_at_large(&self) -> f32 {
        self.costs.iter().map(|cost| cost.cycles(LARGE_LAUNCH / self.workgroups())).sum()
    }

    fn rank(&self, profile: &Profile) -> f32 {
        let gain = if profile.has_long_loop() { GAIN_FOR_DOUBLING_A_LOOP } else { GAIN_FOR_DOUBLING };
        let sides = (0..3).map(|axis| self.layout.block[axis] * self.layout.copies[axis]);
        let (spanning, span) = match sides.fold(1, u32::max) {
            longest if profile.reads_axis(2) => (GAIN_FOR_SPANNING_A_VOLUME, longest),
            longest if profile.reads_axis(1) && profile.has_long_loop() => (GAIN_FOR_SPANNING, longest),
            _ => (GAIN_FOR_SPANNING, self.layout.workgroups_per_block()[1]),
        };
        let for_each_doubling = |gain: f32, count: u32| {
            let doublings = libm::log2(count.into()) as f32;
            libm::pow(gain.into(), doublings.into()) as f32
        };
        self.cycles_at_large()
            * for_each_doubling(gain, self.layout.copy_count())
            * for_each_doubling(spanning, span)
    }

    /// Large blocks leave some multiprocessors idle, or with a block more than others.
    fn fewest_blocks(&self, unmerged: &Contender, least_gain: f32) -> u32 {
        let cycles = |contender: &Contender, blocks: f32| -> f32 {
            contender.costs.iter().map(|cost| cost.when_cached().cycles(blocks.floor() + 1.0)).sum()
        };
        let wins =
            |&each: &f32| cycles(self, each) * least_gain <= cycles(unmerged, each * self.workgroups());
        let falling = [24.0, 16.0, 12.0, 8.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.5, 1.0, 0.75, 0.5];
        (falling.into_iter().take_while(wins).last().unwrap_or(32.0) * MULTIPROCESSORS) as u32
    }
}

pub(super) fn choose_layout(
    module: &Module,
    func: FuncId,
    cooperation: Cooperation,
    tuning: &Tuning,
) -> Result<Choice, Obstacle> {
    let body = super::body_of(module, func);
    let size = module.functions[func]
        .entry
        .as_ref()
        .and_then(|entry| entry.fixed_workgroup_size())
        .unwrap_or([1; 3]);
    let sharing = Sharing::of_coordinates(module, body);
    let profiles = [true, false].map(|is_round| Profile::new(module, body, size, &sharing, is_round));
    let forced_copies = tuning.forced_box.map(|copies| copies.iter().product::<u32>());
    if profiles[0].local_bytes > forced_copies.map_or(0, |copies| MOST_LOCAL_BYTES / u64::from(copies)) {
        return Err("each invocation has an array that is indexed at run time".into());
    }
    let contender = |&layout: &Layout| {
        let cost = |profile| Cost::new(profile, &layout, tuning);
        Some(Contender { layout, costs: [cost(&profiles[0])?, cost(&profiles[1])?] })
    };
    let candidates = candidates(&profiles[0], size, cooperation, tuning);
    let best = candidates
        .iter()
        .filter_map(contender)
        .min_by(|one, other| one.rank(&profiles[0]).total_cmp(&other.rank(&profiles[0])));
    if tuning.forced_box.is_some() {
        let layout = best.map(|best| best.layout).or(candidates.first().copied());
        return Ok(Choice { layout: layout.ok_or("no block has room for this box")?, fewest_blocks: 0 });
    }
    let (Some(best), Some(unmerged)) = (best, contender(&Layout::of_workgroups(size, [1; 3]))) else {
        return Err("a thread would need too many registers, or too much workgroup memory".into());
    };
    let margin = if profiles[0].has_long_loop() || cooperation == Cooperation::Workgroup {
        MARGIN_FOR_WAITS
    } else {
        1.0
    };
    if best.cycles_at_large() * LEAST_GAIN <= unmerged.cycles_at_large() {
        Ok(Choice { layout: best.layout, fewest_blocks: best.fewest_blocks(&unmerged, margin) })
    } else if profiles[0].levels.iter().any(|level| level.in_turn != 0) {
        Err("neighbours may leave a loop on different trips, and share too little besides".into())
    } else {
        Err("they share too little work, and wait too little for memory".into())
    }
}
