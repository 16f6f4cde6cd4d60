//! Counts what a kernel would cost on an NVIDIA GPU, where a subgroup is a warp.
//!
//! With [`Options::profile`](crate::Options::profile) the code has a [`Probe`] before each op and each branch.
//! Without it there is none, so a plain run pays nothing.

mod request;

use kiln_ir::Span;
use rustc_hash::FxHashMap;

use crate::program::{Pointer, Reg};
pub(crate) use request::{Direction, Request, WARP_LANES};

/// The counts of each place in the source that has run.
pub type Profile = FxHashMap<Span, Counts>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Sectors of 32 bytes in buffers.
    pub loads: Cost,
    /// Likewise, with those of atomics.
    pub stores: Cost,
    /// Passes through the banks of workgroup memory. Each one above the ideal is a bank conflict.
    pub wavefronts: Cost,
    /// How often a warp has run an op.
    pub ops: u64,
    /// The sum of the lanes that were active then.
    pub active_lanes: u64,
    /// How often the lanes of a warp have disagreed on a branch.
    pub divergent_branches: u64,
    /// How often a warp has reached memory by an op that the other counts leave out.
    pub uncounted_accesses: u64,
}

impl Counts {
    /// The wavefronts that bank conflicts add.
    pub fn conflicts(&self) -> u64 {
        self.wavefronts.actual - self.wavefronts.ideal
    }

    /// How many lanes were active in an op, on average.
    pub fn mean_lanes(&self) -> f64 {
        self.active_lanes as f64 / self.ops.max(1) as f64
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub actual: u64,
    /// What the same requests would take if their bytes lay in the best way.
    pub ideal: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.actual += other.actual;
        self.ideal += other.ideal;
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.loads += other.loads;
        self.stores += other.stores;
        self.wavefronts += other.wavefronts;
        self.ops += other.ops;
        self.active_lanes += other.active_lanes;
        self.divergent_branches += other.divergent_branches;
        self.uncounted_accesses += other.uncounted_accesses;
    }
}

/// What the code that follows is about to do.
pub(crate) enum Probe {
    /// An op that reaches neither buffers nor workgroup memory.
    Arithmetic,
    /// An `If` or a `Switch`, with the sorted cases of the latter and the arm of each.
    Branch {
        selector: Reg,
        arms: Box<[(u32, u32)]>,
    },
    /// One request for each piece.
    Access {
        pointer: Pointer,
        direction: Direction,
        pieces: Box<[Piece]>,
    },
    /// An asynchronous copy of so many bytes in each lane.
    Copy {
        to: Pointer,
        from: Pointer,
        bytes: u32,
    },
    Matrix(MatrixAccess),
    /// An op that reaches memory in a way that has no model.
    Uncounted,
}

/// The bytes that one instruction of the GPU moves in each lane, counted from the op's pointer.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub offset: u32,
    pub bytes: u32,
}

/// A cooperative load or store. A *line* is a row or a column, whichever is contiguous in memory.
pub(crate) struct MatrixAccess {
    pub first: Pointer,
    pub direction: Direction,
    pub lines: u32,
    pub line_length: u32,
    pub scalar_bytes: u32,
    /// From one line to the next, in units of `stride_unit` bytes.
    pub stride: Reg,
    pub stride_unit: u32,
}
