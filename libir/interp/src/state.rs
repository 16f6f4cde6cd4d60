//! What a running kernel consists of.

use std::collections::VecDeque;
use std::ops::{Deref, Range};
use std::sync::Arc;

use kiln_ir::reflect::{self, Invocation, Printed};
use kiln_ir::{Builtin, Diagnostic, Scalar};

use crate::Machine;
use crate::checker::Checker;
use crate::nans::Origins;
use crate::program::{Address, Pinned, Program};
use crate::races::{Group, Kind, Shadow, SubgroupOrder, WorkgroupOrder};
use crate::registers::Registers;

/// One bit for each lane of a subgroup.
pub type Mask = u128;

/// The first lane of each quad.
const QUAD_LEADERS: Mask = Mask::MAX / 15;

#[inline]
pub fn lanes(mask: Mask) -> impl Iterator<Item = usize> + Clone {
    // The host works on 64 bits at a time.
    let (mut word, mut later, mut first) = (mask as u64, (mask >> 64) as u64, 0);
    std::iter::from_fn(move || {
        if word == 0 {
            (word, later, first) = (later, 0, 64);
        }
        let lane = (word != 0).then(|| first + word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lane
    })
}

/// All lanes of the quads that have one in `mask`.
#[inline]
pub fn whole_quads(mask: Mask) -> Mask {
    let pairs = mask | mask >> 1;
    ((pairs | pairs >> 2) & QUAD_LEADERS) * 15
}

/// From the first to the last quad that has a lane in `mask`.
#[inline]
pub fn extent(mask: Mask) -> Range<usize> {
    let end = (Mask::BITS - mask.leading_zeros()).next_multiple_of(4);
    (mask.trailing_zeros() & !3).min(end) as usize..end as usize
}

/// What the kernels that run together share. A stage of a draw has one for each thread, as its only kernel.
pub struct Device<'m> {
    pub machine: Borrowed<'m>,
    pub kernels: &'m [Kernel],
    pub together: bool,
    pub checker: Checker,
    /// One for each kernel.
    pub printed: Vec<Printed>,
    /// In a draw, the vertex or the pixel of each lane.
    pub batch: Vec<Invocation>,
    pub nans: Origins,
    pub clock: u64,
}

impl<'m> Device<'m> {
    pub fn new(machine: Borrowed<'m>, kernels: &'m [Kernel], checker: Checker) -> Device<'m> {
        let printed = vec![Printed::default(); kernels.len()];
        Device {
            machine,
            kernels,
            together: false,
            checker,
            printed,
            batch: Vec::new(),
            nans: Origins::default(),
            clock: 0,
        }
    }

    pub fn invocation(&self, kernel: usize, who: u32) -> Invocation {
        self.batch.get(who as usize).copied().unwrap_or_else(|| self.kernels[kernel].invocation(who))
    }
}

/// The machine, which threads share if their program writes no resource.
pub enum Borrowed<'m> {
    Shared(&'m Machine),
    Exclusive(&'m mut Machine),
}

impl Borrowed<'_> {
    #[inline]
    pub fn exclusive(&mut self) -> &mut Machine {
        match self {
            Borrowed::Exclusive(machine) => machine,
            Borrowed::Shared(_) => unreachable!("a program that writes has the machine to itself"),
        }
    }
}

impl Deref for Borrowed<'_> {
    type Target = Machine;

    #[inline]
    fn deref(&self) -> &Machine {
        match self {
            Borrowed::Shared(machine) => machine,
            Borrowed::Exclusive(machine) => machine,
        }
    }
}

/// One launch.
pub struct Kernel {
    pub program: Arc<Program>,
    /// Those that run, which for a merged kernel are its blocks.
    pub workgroups: [u32; 3],
    /// Those that the host asked for.
    pub workgroup_count: [u32; 3],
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

    fn invocation(&self, who: u32) -> Invocation {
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
    pub order: WorkgroupOrder,
    pub steps: u64,
    /// A read of unwritten memory. It waits for the next barrier, since a write may yet show it to be a race.
    pub unwritten_read: Option<Diagnostic>,
}

#[derive(Default)]
pub struct Subgroup {
    pub group: Group,
    pub active: Mask,
    /// The lanes that run only for their quads: they write no resource, print nothing, and may index out of range.
    pub helpers: Mask,
    pub pc: usize,
    /// For each open call its return address, and for each open loop its trip.
    pub stack: Vec<usize>,
    pub lots: Vec<Mask>,
    pub registers: Registers,
    /// The function and private variables of each lane in turn.
    pub memory: Vec<u8>,
    /// One for each lane.
    pub copies: Vec<Copies>,
    /// The active lanes that a pipe has already served.
    pub served: Mask,
    pub order: SubgroupOrder,
}

/// An invocation's asynchronous copies.
#[derive(Clone, Default)]
pub struct Copies {
    /// How many groups it has closed.
    pub committed: u32,
    pub in_flight: VecDeque<CopiedScalar>,
}

/// A scalar that an asynchronous copy may still be reading or writing.
#[derive(Clone, Copy)]
pub struct CopiedScalar {
    pub group: u32,
    pub address: Address,
    pub scalar: Scalar,
    pub kind: Kind,
    pub site: usize,
}

impl Subgroup {
    pub fn new(program: &Program, width: u32) -> Subgroup {
        let (width, pinned) = (width as usize, program.pinned.len());
        let mut registers = Registers::new(pinned, program.frame.registers as usize, width);
        for (&pinned, reg) in program.pinned.iter().zip(1..) {
            if let Pinned::Constant(bits) = pinned {
                registers.fill(-reg, 0..width.next_multiple_of(4), bits);
            }
        }
        Subgroup {
            lots: vec![0; program.frame.lots as usize],
            memory: vec![0; program.frame.own_bytes as usize * width],
            copies: vec![Copies::default(); width],
            registers,
            ..Subgroup::default()
        }
    }

    /// Makes a new subgroup, or one that has ended, the one of these invocations.
    pub fn start(&mut self, kernel: &Kernel, group: Group, subgroup_size: u32) {
        let program = &kernel.program;
        (self.group, self.pc) = (group, program.start);
        self.active = self.all();
        self.copies.fill_with(Copies::default);
        self.order.start(group);
        let (workgroup, first) = (kernel.workgroup_id(group.first), kernel.local_index(group.first));
        for (&pinned, reg) in program.pinned.iter().zip(1..) {
            let Pinned::Builtin(builtin, axis) = pinned else { continue };
            let (axis, size) = (usize::from(axis), program.workgroup_size);
            for lane in 0..group.size {
                let local = || coordinates(first + lane, size)[axis];
                self.registers.set(
                    -reg,
                    lane as usize,
                    u64::from(match builtin {
                        Builtin::GlobalInvocationId => workgroup[axis] * size[axis] + local(),
                        Builtin::LocalInvocationId => local(),
                        Builtin::LocalInvocationIndex => first + lane,
                        Builtin::WorkgroupId => workgroup[axis],
                        Builtin::WorkgroupCount => kernel.workgroup_count[axis],
                        Builtin::DeviceIndex => 0,
                        Builtin::OptionalSubgroups => 1,
                        Builtin::SubgroupSize | Builtin::OrderedLanes => subgroup_size,
                        Builtin::SubgroupInvocationIndex => lane,
                        Builtin::SubgroupIndex => first / subgroup_size,
                        Builtin::SubgroupCount => program.invocations().div_ceil(subgroup_size),
                        _ => unreachable!("the verifier keeps other stages' inputs out of kernels"),
                    }),
                );
            }
        }
    }

    pub fn all(&self) -> Mask {
        Mask::MAX >> (Mask::BITS - self.group.size)
    }

    pub fn who(&self, lane: usize) -> u32 {
        self.group.first + lane as u32
    }

    /// The active lanes that are no helpers.
    #[inline]
    pub fn live(&self) -> Mask {
        self.active & !self.helpers
    }

    pub fn first_active(&self) -> usize {
        self.active.trailing_zeros() as usize
    }
}

/// A pipe's contents.
pub struct Queue {
    pub capacity: u32,
    pub stride: usize,
    bytes: VecDeque<u8>,
    length: usize,
}

impl Queue {
    pub fn new(pipe: &reflect::Pipe) -> Queue {
        let stride = pipe.element_stride as usize;
        Queue { capacity: pipe.capacity, stride, bytes: VecDeque::new(), length: 0 }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, element: &[u8]) {
        self.bytes.extend(element);
        self.length += 1;
    }

    /// Says whether there was an element.
    pub fn pop(&mut self, element: &mut [u8]) -> bool {
        if self.length == 0 {
            return false;
        }
        element.iter_mut().zip(self.bytes.drain(..self.stride)).for_each(|(to, byte)| *to = byte);
        self.length -= 1;
        true
    }

    pub fn drain(&mut self) -> Vec<u8> {
        self.length = 0;
        std::mem::take(&mut self.bytes).into()
    }
}
