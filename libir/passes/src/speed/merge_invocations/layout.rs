//! Which invocations a thread runs, and which threads make a block.

use std::array::from_fn;
use std::fmt;

use crate::analysis::Sources;

/// Where an invocation is: its local id along x, y and z, and then its workgroup's. As [`Sources`], a bit each.
pub(super) type Coordinates = [i64; 6];

pub(super) const LOCAL: Sources = 0b000_111;
pub(super) const WORKGROUP: Sources = 0b111_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    /// The source's workgroup.
    pub size: [u32; 3],
    /// The box. Its invocations are called copies, and are numbered with x changing fastest.
    pub copies: [u32; 3],
    /// The threads of a block.
    pub block: [u32; 3],
    pub arrangement: Arrangement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arrangement {
    /// A block runs a tile of whole workgroups. Along each axis a thread's copies are neighbours, or lie a block apart.
    ///
    /// If the block is the size of a workgroup and none are neighbours, a thread is the same invocation of several
    /// workgroups. Subgroups and barriers then keep their members.
    Axes { are_adjacent: [bool; 3] },
    /// Each subgroup of a block runs a whole workgroup, one of its subgroups for each copy. A barrier then waits
    /// only for that subgroup.
    Subgroups { lanes: u32 },
}

/// How an invocation's place in the tile splits into its workgroup and its local id.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Split {
    /// The copies of a thread are in one workgroup.
    Within,
    /// They have one local id.
    Across,
    Mixed,
}

impl Layout {
    /// A thread is the same invocation of so many workgroups.
    pub fn of_workgroups(size: [u32; 3], copies: [u32; 3]) -> Layout {
        Layout { size, copies, block: size, arrangement: Arrangement::Axes { are_adjacent: [false; 3] } }
    }

    pub fn copy_count(&self) -> u32 {
        self.copies.iter().product()
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// The axes along which the box has more than one copy, a bit each.
    pub fn axes(&self) -> Sources {
        (0..3).filter(|&axis| self.copies[axis] > 1).map(|axis| 1 << axis).sum()
    }

    /// How many copies differ along these axes.
    pub fn classes(&self, axes: Sources) -> u32 {
        (0..3).filter(|axis| axes >> axis & 1 != 0).map(|axis| self.copies[axis]).product()
    }

    pub fn workgroups_per_block(&self) -> [u32; 3] {
        match self.arrangement {
            Arrangement::Axes { .. } => {
                from_fn(|axis| self.block[axis] * self.copies[axis] / self.size[axis])
            }
            Arrangement::Subgroups { lanes } => [self.block[0] / lanes, 1, 1],
        }
    }

    /// The distance in the tile from a thread to the next, and from a copy to the next.
    pub fn steps(&self, axis: usize) -> (u32, u32) {
        match self.arrangement {
            Arrangement::Axes { are_adjacent } if are_adjacent[axis] => (self.copies[axis], 1),
            _ => (1, self.block[axis]),
        }
    }

    pub fn split(&self, axis: usize) -> Split {
        let ((thread_step, copy_step), size) = (self.steps(axis), self.size[axis]);
        if copy_step.is_multiple_of(size) {
            Split::Across
        } else if copy_step == 1 && size.is_multiple_of(thread_step) || self.workgroups_per_block()[axis] == 1
        {
            Split::Within
        } else {
            Split::Mixed
        }
    }

    /// The coordinates that change along an axis of the box.
    pub fn moves(&self, axis: usize) -> Sources {
        match self.arrangement {
            _ if self.copies[axis] == 1 => 0,
            Arrangement::Subgroups { lanes } => {
                let span = |axis: usize| self.size[..=axis].iter().product::<u32>();
                (0..3)
                    .filter(|&axis| self.size[axis] > 1 && !lanes.is_multiple_of(span(axis)))
                    .map(|axis| 1 << axis)
                    .sum()
            }
            Arrangement::Axes { .. } => match self.split(axis) {
                Split::Within => 1 << axis,
                Split::Across => 8 << axis,
                Split::Mixed => 9 << axis,
            },
        }
    }

    /// Of a copy of a thread in the first block.
    pub fn coordinates(&self, thread: u32, copy: [u32; 3]) -> Coordinates {
        let (local, workgroup) = match self.arrangement {
            Arrangement::Subgroups { lanes } => {
                (unflatten(thread % lanes + lanes * copy[0], self.size), [thread / lanes, 0, 0])
            }
            Arrangement::Axes { .. } => {
                let thread = unflatten(thread, self.block);
                let place: [u32; 3] =
                    from_fn(|axis| thread[axis] * self.steps(axis).0 + copy[axis] * self.steps(axis).1);
                (from_fn(|axis| place[axis] % self.size[axis]), from_fn(|axis| place[axis] / self.size[axis]))
            }
        };
        from_fn(|index| [local, workgroup][index / 3][index % 3].into())
    }
}

/// The place with this number in a box of this size.
pub(super) fn unflatten(number: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [number % width, number / width % height, number / (width * height)]
}

/// For a remark.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [[x, y, z], [width, height, depth]] = [self.copies, self.block];
        write!(
            f,
            "a thread runs {x} x {y} x {z} invocations, in blocks of {width} x {height} x {depth} threads"
        )?;
        match self.arrangement {
            Arrangement::Subgroups { .. } => f.write_str("; each subgroup runs a whole workgroup"),
            Arrangement::Axes { are_adjacent } => {
                let names: Vec<&str> = (0..3)
                    .filter(|&axis| are_adjacent[axis] && self.copies[axis] > 1)
                    .map(|axis| ["x", "y", "z"][axis])
                    .collect();
                if names.is_empty() {
                    Ok(())
                } else {
                    write!(f, "; they are neighbours along {}", names.join(" and "))
                }
            }
        }
    }
}
