//! The race checker's state for the kernels that run together, and what it has to watch in them.

use std::collections::VecDeque;

use kiln_ir::{Global, GlobalId, Id, Scalar, Space};

use crate::Machine;
use crate::program::{Instr, Program};
use crate::races::{Class, Releases, Shadow, Workgroups};
use crate::state::Kernel;

#[derive(Default)]
pub struct Checker {
    pub is_on: bool,
    /// One for each global; `None` if no access to it can race.
    pub watches: Vec<Option<Watch>>,
    /// One for each global, though only resources use theirs.
    pub shadows: Vec<Shadow>,
    pub workgroups: Workgroups,
    /// For each pipe, what the writers of its newest elements released. Older ones are from before this run.
    pub pipes: Vec<VecDeque<Releases>>,
}

/// How the accesses to a global are checked.
#[derive(Clone, Copy)]
pub struct Watch {
    pub class: Class,
    /// The global whose memory it is.
    pub owner: u32,
    /// A cell stands for `1 << grain` bytes.
    pub grain: u8,
    /// Whether another global has the same memory, perhaps with scalars of other sizes.
    pub is_aliased: bool,
}

impl Checker {
    pub fn new(machine: &Machine, kernels: &[Kernel]) -> Checker {
        let mut workgroups = Workgroups::default();
        workgroups.may_acquire = kernels.iter().any(|kernel| kernel.program.may_acquire);
        for instr in kernels.iter().flat_map(|kernel| &kernel.program.code) {
            if let Instr::Barrier(fence) = instr
                && !fence.waits
            {
                workgroups.fence_scopes[fence.scope as usize] = true;
            }
        }
        Checker {
            is_on: !machine.options.ignore_races,
            watches: watches(machine, kernels),
            shadows: machine.module.globals.ids().map(|_| Shadow::default()).collect(),
            workgroups,
            pipes: machine.pipes.iter().map(|_| VecDeque::new()).collect(),
        }
    }

    /// One that watches nothing.
    pub fn off(machine: &Machine) -> Checker {
        Checker { watches: vec![None; machine.module.globals.len()], ..Checker::default() }
    }
}

/// By how much the smallest scalar that `program` moves falls short of a word.
fn fineness_of(program: &Program) -> u32 {
    let smallest = |instr: &Instr| match instr {
        Instr::Load(_, leaves) | Instr::Store(_, leaves) => {
            leaves.iter().map(|leaf| leaf.scalar.bytes()).min()
        }
        Instr::Atomic(atomic) => Some(atomic.scalar.bytes()),
        Instr::CoopMove(transfer) => Some(transfer.matrix.scalar.bytes()),
        _ => None,
    };
    2 - program.code.iter().filter_map(smallest).fold(4, u32::min).ilog2()
}

fn watches(machine: &Machine, kernels: &[Kernel]) -> Vec<Option<Watch>> {
    #[derive(Clone, Copy, Default)]
    struct Memory {
        names: u32,
        /// By how much the bytes of its smallest scalar, as a power of two, fall short of a word.
        fineness: u32,
        is_written: bool,
    }

    // All workgroup variables are one memory, which comes after those of the globals.
    let globals = &machine.module.globals;
    let memory_of = |id: GlobalId| match globals[id].space {
        Space::Workgroup => globals.len(),
        _ => machine.owner(id.index()).index(),
    };
    let mut memories = vec![Memory::default(); globals.len() + 1];
    for (id, global) in globals.iter() {
        let memory = &mut memories[memory_of(id)];
        memory.names += 1;
        let smallest =
            machine.module.types.contents(global.ty).scalars().map(Scalar::bytes).fold(4, u32::min);
        memory.fineness = memory.fineness.max(2 - smallest.ilog2());
    }
    for &id in kernels.iter().flat_map(|kernel| &kernel.program.written) {
        memories[memory_of(id)].is_written = true;
    }
    let reinterprets = kernels.iter().any(|kernel| kernel.program.reinterprets);
    let finest = kernels
        .iter()
        .filter(|kernel| kernel.program.reinterprets)
        .map(|kernel| fineness_of(&kernel.program))
        .fold(0, u32::max);
    let watch = |(id, global): (_, &Global)| {
        let memory = memories[memory_of(id)];
        let class = match global.space {
            _ if machine.options.ignore_races => return None,
            // Its reads are checked even without a write, since it may be unwritten.
            Space::Workgroup => Class::Workgroup,
            _ if !memory.is_written => return None,
            Space::Storage(_) => Class::Storage,
            Space::Handle => Class::Textures,
            _ => return None,
        };
        Some(Watch {
            class,
            owner: memory_of(id) as u32,
            grain: 2 - memory.fineness.max(finest) as u8,
            is_aliased: reinterprets || class != Class::Workgroup && memory.names > 1,
        })
    };
    globals.iter().map(watch).collect()
}
