//! Makes programs without races, and spoils them.
//!
//! A program interleaves a few *stories*. In each, one place is handed from one set of invocations to the next,
//! by a barrier or through a flag. Nothing spins, so a flag goes only to those that the interpreter runs later.

use fastrand::Rng;
use kiln_ir::{AtomicOp, Barrier, Ordering, Scope};

use crate::program::{Action, Memory, Place, Program, Shape, Statement};

const SCOPES: [Scope; 3] = [Scope::Subgroup, Scope::Workgroup, Scope::Device];
/// How many places each memory has.
pub const PLACES: u32 = 32;

pub fn program(rng: &mut Rng) -> Program {
    let sizes = [(4, 2), (6, 4), (8, 4), (8, 4), (5, 1), (7, 2), (36, 64)];
    let (workgroup_size, subgroup_size) = sizes[rng.usize(..sizes.len())];
    let shape = Shape { workgroups: rng.usize(2..=3), workgroup_size, subgroup_size };
    let mut generator = Generator { rng, shape, places: 0, story: Vec::new() };
    let mut stories: Vec<_> =
        (0..generator.rng.usize(1..=3)).map(|_| generator.story().into_iter()).collect();
    let mut statements = Vec::new();
    while !stories.is_empty() {
        let at = rng.usize(..stories.len());
        match stories[at].next() {
            Some(statement) => statements.push(statement),
            None => drop(stories.remove(at)),
        }
    }
    Program { shape, statements }
}

/// Removes or moves one barrier or fence. `None` if there is none.
pub fn displace_barrier(rng: &mut Rng, program: &Program) -> Option<Program> {
    let mut mutant = program.clone();
    let statement =
        mutant.statements.remove(pick(rng, program, |action| matches!(action, Action::Barrier(_)))?);
    if rng.bool() {
        mutant.statements.insert(rng.usize(..=mutant.statements.len()), statement);
    }
    Some(mutant)
}

/// Makes one barrier, fence or atomic order less.
pub fn weaken(rng: &mut Rng, program: &Program) -> Option<Program> {
    let mut mutant = program.clone();
    // Most relaxed atomics are a story's accesses, which order nothing.
    let takes_relaxed = rng.u8(..4) == 0;
    let at = pick(rng, program, |action| match action {
        Action::Atomic(_, _, ordering) => takes_relaxed || ordering != Ordering::Relaxed,
        _ => matches!(action, Action::Barrier(_)),
    })?;
    let Statement { by, action } = &mut mutant.statements[at];
    match (action, rng.u8(..3)) {
        (Action::Barrier(fence), 0) if !fence.waits => fence.scope = SCOPES[rng.usize(..2)],
        (Action::Barrier(barrier), 1) if !barrier.waits || barrier.scope == Scope::Subgroup => {
            by.retain(|_| rng.u8(..4) > 0);
        }
        (Action::Barrier(barrier), _) => Memory::ALL[rng.usize(..3)].set_in(barrier, false),
        (Action::Atomic(_, op @ AtomicOp::Exchange, ordering), 0) => {
            (*op, *ordering) = (AtomicOp::Store, Ordering::Relaxed);
        }
        (Action::Atomic(_, _, ordering), _) => *ordering = Ordering::Relaxed,
        _ => unreachable!("only those are picked"),
    }
    Some(mutant)
}

/// Puts an access after the atomic or barrier that follows it, or a store before an atomic that may acquire.
pub fn disturb(rng: &mut Rng, program: &Program) -> Option<Program> {
    let mut mutant = program.clone();
    if rng.bool() {
        let at = pick(rng, program, |action| matches!(action, Action::Write(_)))?;
        mutant.statements.swap(at, (at + 1).min(program.statements.len() - 1));
    } else {
        let at = pick(rng, program, |action| matches!(action, Action::Atomic(_, _, Ordering::Acquire)))?;
        let Statement { by, action: Action::Atomic(flag, ..) } = &program.statements[at] else { return None };
        let action = Action::Atomic(*flag, AtomicOp::Store, Ordering::Relaxed);
        mutant.statements.insert(at, Statement { by: by[..1].to_vec(), action });
    }
    Some(mutant)
}

fn pick(rng: &mut Rng, program: &Program, fits: impl Fn(Action) -> bool) -> Option<usize> {
    let statements = 0..program.statements.len();
    rng.choice(statements.filter(|&at| fits(program.statements[at].action)).collect::<Vec<_>>())
}

struct Generator<'r> {
    rng: &'r mut Rng,
    shape: Shape,
    places: u32,
    story: Vec<Statement>,
}

impl Generator<'_> {
    fn story(&mut self) -> Vec<Statement> {
        let memory = Memory::ALL[self.rng.usize(..3)];
        let place = self.fresh_place(memory);
        let mut holders = vec![self.rng.usize(..self.shape.workgroup_size)];
        self.touch(place, &holders);
        // Some holders only pass the place on. In some stories all do, but for the last.
        let is_relay = self.rng.u8(..4) == 0;
        for hops_left in (0..self.rng.usize(1..=5)).rev() {
            let next = self.next_holders(&holders, memory);
            self.hand_over(&holders, &next, memory);
            holders = next;
            if hops_left == 0 || !is_relay && self.rng.u8(..4) > 0 {
                self.touch(place, &holders);
            }
        }
        std::mem::take(&mut self.story)
    }

    /// Accesses that do not race with each other.
    fn touch(&mut self, place: Place, holders: &[usize]) {
        let has_atomics = place.memory != Memory::Texture;
        let load = if has_atomics {
            Action::Atomic(place, AtomicOp::Load, Ordering::Relaxed)
        } else {
            Action::Read(place)
        };
        let actions = match self.rng.u8(..5) {
            0..3 if holders.len() == 1 => return self.push(holders, Action::Write(place)),
            0 | 3 if has_atomics => [Action::Atomic(place, AtomicOp::Exchange, Ordering::Relaxed), load],
            _ => [Action::Read(place), load],
        };
        self.push(holders, actions[0]);
        // Now and then there are enough of them that the checker must prune its sets.
        for _ in 0..[0, 0, 1, 24][self.rng.usize(..4)] {
            let (by, action) = (self.some_of(holders, 2), actions[self.rng.usize(..8) / 7]);
            self.push(&by, action);
        }
    }

    /// Invocations of one workgroup, or of several, none of which comes before a holder's.
    fn next_holders(&mut self, holders: &[usize], memory: Memory) -> Vec<usize> {
        let (shape, last) = (self.shape, *holders.last().expect("a holder"));
        let is_spread = shape.distance(holders[0], last) == Scope::Device;
        let scope = SCOPES[self.rng.usize(..if memory == Memory::Workgroup { 2 } else { 3 })];
        let mut near: Vec<usize> =
            (0..shape.invocations()).filter(|&it| shape.distance(last, it) <= scope).collect();
        if is_spread || scope == Scope::Device {
            near.retain(|&it| shape.subgroup_of(it) >= shape.subgroup_of(last));
        }
        let most = [1, 1, 3, 10][self.rng.usize(..4)];
        self.some_of(&near, most)
    }

    /// Orders all that `from` know of `memory` before all that `to` go on to do.
    fn hand_over(&mut self, from: &[usize], to: &[usize], memory: Memory) {
        let (shape, both) = (self.shape, [from, to].concat());
        let distance = both.iter().map(|&it| shape.distance(both[0], it)).max().expect("an invocation");
        let runs_later = shape.subgroup_of(to[0]) >= shape.subgroup_of(from[from.len() - 1]);
        if distance == Scope::Device || runs_later && self.rng.bool() {
            return self.signal(from, to, memory, distance);
        }
        let scope = SCOPES[self.rng.usize(distance as usize..2)];
        let mut barrier = Barrier { waits: true, ..self.fence_for(memory, scope) };
        barrier.scope = scope;
        if self.rng.bool() {
            self.fence(from, memory, distance);
            memory.set_in(&mut barrier, false);
        }
        let by = if scope == Scope::Workgroup {
            (0..shape.invocations()).collect()
        } else {
            self.with_others(&both)
        };
        self.push(&by, Action::Barrier(barrier));
    }

    fn signal(&mut self, from: &[usize], to: &[usize], memory: Memory, distance: Scope) {
        let is_local = distance < Scope::Device && self.rng.bool();
        let flag = self.fresh_place(if is_local { Memory::Workgroup } else { Memory::Storage });

        let op = if from.len() == 1 && self.rng.bool() { AtomicOp::Store } else { AtomicOp::Exchange };
        let mut ordering =
            if op == AtomicOp::Store || self.rng.bool() { Ordering::Release } else { Ordering::AcqRel };
        if self.rng.bool() {
            self.fence(from, memory, distance);
            ordering = Ordering::Relaxed;
        }
        self.push(from, Action::Atomic(flag, op, ordering));

        // A read-modify-write in between continues the release sequence.
        if self.rng.u8(..3) == 0 {
            self.push(&to[..1], Action::Atomic(flag, AtomicOp::Exchange, Ordering::Relaxed));
        }

        let op = if self.rng.bool() { AtomicOp::Load } else { AtomicOp::Exchange };
        if self.rng.bool() {
            self.push(to, Action::Atomic(flag, op, Ordering::Acquire));
        } else {
            self.push(to, Action::Atomic(flag, op, Ordering::Relaxed));
            self.fence(to, memory, distance);
        }
    }

    fn fence(&mut self, by: &[usize], memory: Memory, distance: Scope) {
        let (by, fence) = (self.with_others(by), self.fence_for(memory, distance));
        self.push(&by, Action::Barrier(fence));
    }

    /// A fence that names at least `memory`, and has at least this scope.
    fn fence_for(&mut self, memory: Memory, scope: Scope) -> Barrier {
        let scope = SCOPES[self.rng.usize(scope as usize..3)];
        let mut fence = Barrier { scope, waits: false, ..Barrier::WORKGROUP };
        for other in Memory::ALL {
            other.set_in(&mut fence, other == memory || self.rng.u8(..3) == 0);
        }
        fence
    }

    /// `needed`, and none, some or all of the other invocations.
    fn with_others(&mut self, needed: &[usize]) -> Vec<usize> {
        let halves = self.rng.u8(..=2);
        (0..self.shape.invocations()).filter(|it| needed.contains(it) || self.rng.u8(..2) < halves).collect()
    }

    /// At least one and at most `most` of `all`, in order.
    fn some_of(&mut self, all: &[usize], most: usize) -> Vec<usize> {
        let mut some: Vec<usize> = (0..most).map(|_| all[self.rng.usize(..all.len())]).collect();
        some.sort_unstable();
        some.dedup();
        some
    }

    fn fresh_place(&mut self, memory: Memory) -> Place {
        self.places += 1;
        Place { memory, index: self.places - 1 }
    }

    fn push(&mut self, by: &[usize], action: Action) {
        self.story.push(Statement { by: by.to_vec(), action });
    }
}
