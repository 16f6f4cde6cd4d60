//! What a running kernel consists of.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use kiln_ir::reflect::{self, Invocation, Printed};
use kiln_ir::{Builtin, Diagnostic, GlobalId, SideTable};
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::program::{Address, Pinned, Program, Reg};
use crate::races::{Group, History, Knowledge, Shadow};

/// One bit for each lane of a subgroup.
pub type Mask = u128;

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// What the kernels that run together share.
pub struct Device<'m> {
    pub machine: &'m mut Machine,
    pub kernels: &'m [Kernel],
    pub together: bool,
    pub shadows: SideTable<GlobalId, Shadow>,
    pub history: History,
    /// What an acquire learns at each atomic. In workgroup memory the key has the workgroup's first invocation.
    pub released: FxHashMap<(u32, Address), Knowledge>,
    /// One for each kernel.
    pub printed: Vec<Printed>,
}

/// One launch.
pub struct Kernel {
    pub program: Arc<Program>,
    pub workgroups: [u32; 3],
    /// Their numbers among all that run together.
    pub invocations: Range<u32>,
}

impl Kernel {
    pub fn workgroup_id(&self, who: u32) -> [u32; 3] {
        coordinates((who - self.invocations.start) / self.program.invocations(), self.workgroups)
    }

    pub fn local_index(&self, who: u32) -> u32 {
        (who - self.invocations.start) % self.program.invocations()
    }

    pub fn invocation(&self, who: u32) -> Invocation {
        let [x, y, z] = self.workgroup_id(who);
        Invocation::Compute { z, y, x, index: self.local_index(who) }
    }
}

fn coordinates(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}

#[derive(Default)]
pub struct Workgroup {
    pub group: Group,
    pub memory: Vec<u8>,
    pub shadow: Shadow,
    /// What its invocations had acquired at the last barrier.
    pub knows: Knowledge,
    /// The classes that a fence has named since then.
    pub fenced: [bool; 3],
    pub steps: u64,
    /// A read of unwritten memory. It waits for the next barrier, since a write may yet show it to be a race.
    pub unwritten_read: Option<Diagnostic>,
}

#[derive(Default)]
pub struct Subgroup {
    pub group: Group,
    pub active: Mask,
    pub pc: usize,
    /// For each open call its return address, and for each open loop its trip.
    pub stack: Vec<usize>,
    pub lots: Vec<Mask>,
    pub registers: Registers,
    /// The function and private variables of each lane in turn.
    pub memory: Vec<u8>,
    pub lanes: Vec<Lane>,
    /// The active lanes that a pipe has already served.
    pub served: Mask,
    /// Whether it has touched shared memory, and so has anything to release.
    pub has_touched: bool,
}

#[derive(Clone, Default)]
pub struct Lane {
    pub knows: Knowledge,
    /// What its relaxed atomics have read, which a fence would acquire.
    pub has_seen: Knowledge,
    /// What its last fence released, which its relaxed atomics pass on.
    pub has_fenced: Knowledge,
    pub committed_copies: u32,
    /// For each scalar that an asynchronous copy is writing, its group and its cell.
    pub copies: VecDeque<(u32, usize)>,
}

impl Subgroup {
    pub fn new(program: &Program, width: u32) -> Subgroup {
        let (width, pinned) = (width as usize, program.pinned.len());
        let words = vec![0; (pinned + program.frame.registers as usize) * width];
        let mut registers = Registers { words, width, pinned: pinned as Reg };
        for (&pinned, reg) in program.pinned.iter().zip(1..) {
            if let Pinned::Constant(bits) = pinned {
                (0..width).for_each(|lane| registers[(-reg, lane)] = bits);
            }
        }
        Subgroup {
            lots: vec![0; program.frame.lots as usize],
            memory: vec![0; program.frame.own_bytes as usize * width],
            lanes: vec![Lane::default(); width],
            registers,
            ..Subgroup::default()
        }
    }

    /// Makes a new subgroup, or one that has ended, the one of these invocations.
    pub fn start(&mut self, kernel: &Kernel, group: Group, subgroup_size: u32) {
        let program = &kernel.program;
        (self.group, self.pc, self.has_touched) = (group, program.start, false);
        self.active = self.all();
        self.lanes.fill_with(Lane::default);
        let (workgroup, first) = (kernel.workgroup_id(group.first), kernel.local_index(group.first));
        for (&pinned, reg) in program.pinned.iter().zip(1..) {
            let Pinned::Builtin(builtin, axis) = pinned else { continue };
            let (axis, size) = (usize::from(axis), program.workgroup_size);
            for lane in 0..group.size {
                let local = || coordinates(first + lane, size)[axis];
                self.registers[(-reg, lane as usize)] = u64::from(match builtin {
                    Builtin::GlobalInvocationId => workgroup[axis] * size[axis] + local(),
                    Builtin::LocalInvocationId => local(),
                    Builtin::LocalInvocationIndex => first + lane,
                    Builtin::WorkgroupId => workgroup[axis],
                    Builtin::WorkgroupCount => kernel.workgroups[axis],
                    Builtin::SubgroupSize => subgroup_size,
                    Builtin::SubgroupInvocationIndex => lane,
                    Builtin::SubgroupIndex => first / subgroup_size,
                    Builtin::SubgroupCount => program.invocations().div_ceil(subgroup_size),
                    _ => unreachable!("the verifier keeps other stages' inputs out of kernels"),
                });
            }
        }
    }

    pub fn all(&self) -> Mask {
        Mask::MAX >> (Mask::BITS - self.group.size)
    }

    pub fn who(&self, lane: usize) -> u32 {
        self.group.first + lane as u32
    }

    pub fn first_active(&self) -> usize {
        self.active.trailing_zeros() as usize
    }
}

/// Indexed by a register and a lane.
#[derive(Default)]
pub struct Registers {
    pub words: Vec<u64>,
    width: usize,
    pinned: Reg,
}

impl Registers {
    /// Where a register's lanes start in `words`.
    #[inline]
    pub fn row(&self, reg: Reg) -> usize {
        (reg + self.pinned) as usize * self.width
    }
}

impl Index<(Reg, usize)> for Registers {
    type Output = u64;

    #[inline]
    fn index(&self, (reg, lane): (Reg, usize)) -> &u64 {
        &self.words[self.row(reg) + lane]
    }
}

impl IndexMut<(Reg, usize)> for Registers {
    #[inline]
    fn index_mut(&mut self, (reg, lane): (Reg, usize)) -> &mut u64 {
        let row = self.row(reg);
        &mut self.words[row + lane]
    }
}

/// A pipe's contents.
pub struct Queue {
    pub capacity: u32,
    pub stride: usize,
    bytes: VecDeque<u8>,
    /// For each element, what its writer released.
    pub released: VecDeque<Knowledge>,
}

impl Queue {
    pub fn new(pipe: &reflect::Pipe) -> Queue {
        let stride = pipe.element_stride as usize;
        Queue { capacity: pipe.capacity, stride, bytes: VecDeque::new(), released: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.released.len()
    }

    pub fn push(&mut self, element: &[u8], released: Knowledge) {
        self.bytes.extend(element);
        self.released.push_back(released);
    }

    pub fn pop(&mut self, element: &mut [u8]) -> Option<Knowledge> {
        let released = self.released.pop_front()?;
        element.iter_mut().zip(self.bytes.drain(..self.stride)).for_each(|(to, byte)| *to = byte);
        Some(released)
    }

    pub fn drain(&mut self) -> Vec<u8> {
        self.released.clear();
        std::mem::take(&mut self.bytes).into()
    }
}
