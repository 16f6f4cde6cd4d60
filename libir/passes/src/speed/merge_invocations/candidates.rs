//! The layouts that are worth an estimate.

use std::array::from_fn;

use super::super::Tuning;
use super::estimate::{LANES, LINE_BYTES};
use super::layout::{Arrangement, LOCAL, Layout, WORKGROUP, unflatten};
use super::obstacles::Cooperation;
use super::profile::Profile;

/// Only a loop shares enough to repay the registers of the largest boxes.
const MOST_COPIES: u32 = 16;
const MOST_COPIES_WITHOUT_LOOP: u32 = 8;
/// A block has so many threads, unless the workgroup's own size stays.
const THREADS: u32 = 256;

pub(super) fn candidates(
    profile: &Profile,
    size: [u32; 3],
    cooperation: Cooperation,
    tuning: &Tuning,
) -> Vec<Layout> {
    let is_read: [bool; 3] = from_fn(|axis| profile.reads_axis(axis));
    let most = if profile.has_long_loop() { MOST_COPIES } else { MOST_COPIES_WITHOUT_LOOP };
    let boxes: Vec<[u32; 3]> = match tuning.forced_box {
        Some(forced) => vec![forced],
        None => (0..64)
            .map(|number| unflatten(number, [4; 3]).map(|power| 1 << power))
            .filter(|copies| {
                copies.iter().product::<u32>() <= most
                    && (0..3).all(|axis| is_read[axis] || copies[axis] == 1)
            })
            .collect(),
    };
    // `combine_atomics` sees that the lanes have one address only while a block is one workgroup wide.
    let has_atomic_of_workgroup = profile.streams.keys().any(|stream| {
        let sources = stream.address.sources();
        stream.is_single && stream.is_store && sources & LOCAL == 0 && sources & WORKGROUP != 0
    });
    let mut all = Vec::new();
    for copies in boxes {
        if cooperation == Cooperation::None && !has_atomic_of_workgroup {
            all.extend(free_layouts(profile, size, copies, is_read));
        } else if copies != [1; 3] {
            all.push(Layout::of_workgroups(size, copies));
        }
    }
    if let (Cooperation::Workgroup, Some(lanes)) = (cooperation, tuning.subgroup_lanes) {
        let (invocations, block) = (size.iter().product::<u32>(), [THREADS, 1, 1]);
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
        // A smaller block needs less workgroup memory.
        all.extend([layout, Layout { block: [THREADS / 2, 1, 1], ..layout }].into_iter().filter(|_| fits));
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
        for along_x in [false, true].into_iter().filter(|&along_x| !along_x || copies[0] > 1) {
            // Where lanes are neighbours along y, to store side by side, a thread's copies are not.
            let arrangement =
                Arrangement::Axes { are_adjacent: [along_x, !rows_in_a_subgroup || copies[1] == 1, true] };
            layouts.push(Layout { size, copies, block, arrangement });
        }
    }
    layouts.retain(|layout| layout.copies != [1; 3] || layout.block != size);
    layouts
}

fn gcd(left: u32, right: u32) -> u32 {
    if right == 0 { left } else { gcd(right, left % right) }
}
