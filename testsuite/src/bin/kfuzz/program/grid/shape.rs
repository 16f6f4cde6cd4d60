//! What a seed decides for a whole kernel over a grid: its launch, its sizes and its other parameters.

use std::array::from_fn;

use super::super::site::Site;

const WORKGROUPS: [&[[u32; 3]]; 3] = [
    &[
        [64, 1, 1],
        [64, 1, 1],
        [32, 1, 1],
        [128, 1, 1],
        [96, 1, 1],
        [48, 1, 1],
        [16, 1, 1],
        [7, 1, 1],
        [1, 1, 1],
    ],
    &[[8, 8, 1], [8, 8, 1], [16, 4, 1], [32, 2, 1], [16, 8, 1], [4, 4, 1], [5, 3, 1], [6, 2, 1], [16, 1, 1]],
    &[[4, 4, 4], [4, 2, 2], [8, 4, 2], [3, 2, 3], [2, 2, 2], [8, 1, 1]],
];
const DIVISORS: [u32; 12] =
    [0, 1, 2, 3, 7, 16, 641, 65_537, i32::MAX as u32, 1 << 31, u32::MAX - 6, u32::MAX];
/// Of all invocations together, in the deepest loop. It keeps a run on the interpreter short.
const MOST_TRIPS: u32 = 4000;

/// How a kernel keeps the invocations past the edges from writing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guard {
    /// The launch is the grid.
    Needless,
    Return,
    Branch,
    /// All run to the end, and each write is tested.
    EachWrite,
}

pub struct Grid {
    pub workgroup: [u32; 3],
    pub workgroups: [u32; 3],
    pub(super) axes: usize,
    /// The width, height and depth.
    pub(super) sizes: [u32; 3],
    /// From a row to the next.
    pub(super) pitch: u32,
    /// Whether cells that are neighbours along y are neighbours in what is written.
    pub(super) transposes: bool,
    /// How many words of `dst` each cell has.
    pub(super) slots: u32,
    /// Whether those are neighbours, or lie a whole grid apart.
    pub(super) slots_adjoin: bool,
    pub(super) guard: Guard,
    pub(super) cooperates: bool,
    pub(super) has_subgroups: bool,
    /// Whether buffers are too short, and indices wrap below zero.
    pub strays: bool,
    pub(super) trips: u32,
    pub(super) stride: u32,
    pub(super) shift: u32,
    divisors: [u32; 2],
}

impl Grid {
    pub(in super::super) fn new(site: &mut Site) -> Grid {
        let axes = site.weighted(&[(4, 1), (5, 2), (2, 3)]);
        let workgroup = site.pick(WORKGROUPS[axes - 1]);
        // Only a large launch fills the blocks of a merged kernel.
        let most_invocations = site.weighted(&[(5, 200), (4, 400), (1, 1400)]);
        let mut workgroups = [1; 3];
        for _ in 0..site.number(2..=24) {
            let mut grown = workgroups;
            grown[site.number(0..=axes as u32 - 1) as usize] += 1;
            if grown.iter().chain(&workgroup).product::<u32>() <= most_invocations {
                workgroups = grown;
            }
        }
        let (cooperates, has_subgroups) = (site.chance(35), site.chance(18));
        let guard = match site.number(0..=9) {
            0 | 1 => Guard::Needless,
            _ if cooperates => Guard::EachWrite,
            2 => Guard::EachWrite,
            3 | 4 => Guard::Branch,
            _ => Guard::Return,
        };
        let sizes: [u32; 3] = from_fn(|axis| {
            let launched = workgroup[axis] * workgroups[axis];
            if guard == Guard::Needless || axis >= axes {
                return launched;
            }
            (launched + 1).saturating_sub(site.pick(&[0, 1, 1, 2, 2, 3, 4, 5, workgroup[axis] + 2])).max(1)
        });
        let width = sizes[0];
        Grid {
            workgroup,
            workgroups,
            axes,
            sizes,
            pitch: site.pick(&[
                width,
                width,
                width + 1,
                width.next_multiple_of(4),
                width.next_multiple_of(2),
            ]),
            transposes: axes > 1 && site.chance(15),
            slots: site.pick(&[1, 1, 1, 2, 3, 4, 4, 8]),
            slots_adjoin: site.chance(70),
            guard,
            cooperates,
            has_subgroups,
            strays: site.chance(45),
            trips: site.pick(&[0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 16, 17, 19]),
            stride: site.number(1..=4),
            shift: site.pick(&[0, 1, 2, 3, 4, 8]),
            divisors: from_fn(|_| if site.chance(75) { site.pick(&DIVISORS) } else { site.number(1..=5000) }),
        }
    }

    /// The members of `config`, all `u32`, and their values.
    pub fn parameters(&self) -> [(&'static str, u32); 13] {
        [
            ("width", self.sizes[0]),
            ("height", self.sizes[1]),
            ("depth", self.sizes[2]),
            ("pitch", self.pitch),
            ("cells", self.cells()),
            ("launched", self.invocations()),
            ("trips", self.trips),
            ("stride", self.stride),
            ("shift", self.shift),
            ("divisor0", self.divisors[0]),
            ("divisor1", self.divisors[1]),
            ("zero", 0),
            ("top", u32::MAX),
        ]
    }

    pub(in super::super) fn workgroup_size(&self) -> u32 {
        self.workgroup.iter().product()
    }

    pub(super) fn invocations(&self) -> u32 {
        self.workgroup_size() * self.workgroups.iter().product::<u32>()
    }

    /// With the padding of the rows.
    pub(super) fn cells(&self) -> u32 {
        self.pitch * self.sizes[1] * self.sizes[2]
    }

    /// How many trips an invocation may make.
    pub(super) fn most_trips(&self) -> u32 {
        (MOST_TRIPS / self.invocations()).clamp(4, 48)
    }

    /// The greatest coordinate along `axis` that gets past the guard.
    pub(super) fn last(&self, axis: usize) -> u32 {
        let launched = self.workgroup[axis] * self.workgroups[axis];
        if self.guard == Guard::EachWrite { launched - 1 } else { launched.min(self.sizes[axis]) - 1 }
    }
}
