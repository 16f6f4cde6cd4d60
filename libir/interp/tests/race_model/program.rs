//! Straight-line kernels in which each statement is run by a chosen set of invocations.

use kiln_ir::{AtomicOp, Barrier, Ordering, Scope};

#[derive(Clone, Debug)]
pub struct Program {
    pub shape: Shape,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub workgroups: usize,
    pub workgroup_size: usize,
    pub subgroup_size: usize,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// Global invocation indices.
    pub by: Vec<usize>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Read(Place),
    Write(Place),
    /// A `Load`, a `Store` or an `Exchange`.
    Atomic(Place, AtomicOp, Ordering),
    Barrier(Barrier),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub memory: Memory,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    Workgroup,
    Storage,
    Texture,
}

impl Memory {
    pub const ALL: [Memory; 3] = [Memory::Workgroup, Memory::Storage, Memory::Texture];

    pub fn is_named_by(self, barrier: Barrier) -> bool {
        [barrier.workgroup_memory, barrier.storage, barrier.textures][self as usize]
    }

    pub fn set_in(self, barrier: &mut Barrier, is_named: bool) {
        *[&mut barrier.workgroup_memory, &mut barrier.storage, &mut barrier.textures][self as usize] =
            is_named;
    }
}

impl Shape {
    pub fn invocations(self) -> usize {
        self.workgroups * self.workgroup_size
    }

    /// The invocation's workgroup, and its subgroup in that.
    pub fn subgroup_of(self, invocation: usize) -> (usize, usize) {
        (invocation / self.workgroup_size, invocation % self.workgroup_size / self.subgroup_size)
    }

    /// The narrowest scope that holds both.
    pub fn distance(self, a: usize, b: usize) -> Scope {
        match (self.subgroup_of(a), self.subgroup_of(b)) {
            (a, b) if a == b => Scope::Subgroup,
            (a, b) if a.0 == b.0 => Scope::Workgroup,
            _ => Scope::Device,
        }
    }

    /// Numbers one invocation's run of one statement. A write stores one more than its number.
    pub fn number(self, statement: usize, invocation: usize) -> usize {
        statement * self.invocations() + invocation
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(f, "{:?}", self.shape)?;
        self.statements.iter().try_for_each(|Statement { by, action }| writeln!(f, "{by:?}: {action:?}"))
    }
}
