//! Happens-before as docs/debugging.md defines it: events, edges between them, and paths along the edges.

use std::collections::{BTreeMap, BTreeSet};

use kiln_ir::{AtomicOp, Ordering, Scope};

use crate::program::{Action, Memory, Place, Program, Shape};

/// One invocation's run of one statement. A barrier that waits is two events: arriving, and then leaving.
#[derive(Clone, Copy)]
struct Event {
    statement: usize,
    invocation: usize,
    action: Action,
    is_leaving: bool,
}

/// The places with a race, in the run where each atomic read `found[its number]`.
pub fn races(program: &Program, found: &[u32]) -> BTreeSet<Place> {
    let run = Run::new(program, found);
    let mut races = BTreeSet::new();
    for memory in Memory::ALL {
        let edges = run.edges(memory);
        let accesses: Vec<(usize, Access)> = (run.events.iter().enumerate())
            .filter_map(|(id, event)| Some((id, run.access(event).filter(|it| it.place.memory == memory)?)))
            .collect();
        let after: BTreeMap<usize, Vec<bool>> =
            accesses.iter().map(|&(id, _)| (id, reach(&edges, id))).collect();
        for (a, first) in &accesses {
            for (b, second) in &accesses {
                if first.conflicts_with(second) && !after[a][*b] && !after[b][*a] {
                    races.insert(first.place);
                }
            }
        }
    }
    races
}

/// For each event, whether a path leads to it from `start`.
fn reach(edges: &[Vec<usize>], start: usize) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    let mut pending = vec![start];
    while let Some(event) = pending.pop() {
        if !std::mem::replace(&mut reached[event], true) {
            pending.extend(&edges[event]);
        }
    }
    reached
}

struct Access {
    place: Place,
    /// Each workgroup has its own workgroup memory.
    workgroup: Option<usize>,
    writes: bool,
    is_atomic: bool,
}

impl Access {
    fn conflicts_with(&self, other: &Access) -> bool {
        (self.place, self.workgroup) == (other.place, other.workgroup)
            && (self.writes || other.writes)
            && !(self.is_atomic && other.is_atomic)
    }
}

struct Run<'a> {
    shape: Shape,
    found: &'a [u32],
    /// By invocation, and then in program order.
    events: Vec<Event>,
}

impl<'a> Run<'a> {
    fn new(program: &Program, found: &'a [u32]) -> Run<'a> {
        let mut events = Vec::new();
        for invocation in 0..program.shape.invocations() {
            for (statement, it) in program.statements.iter().enumerate() {
                if !it.by.contains(&invocation) {
                    continue;
                }
                let event = Event { statement, invocation, action: it.action, is_leaving: false };
                events.push(event);
                if matches!(it.action, Action::Barrier(barrier) if barrier.waits) {
                    events.push(Event { is_leaving: true, ..event });
                }
            }
        }
        Run { shape: program.shape, found, events }
    }

    fn access(&self, event: &Event) -> Option<Access> {
        let (place, writes, is_atomic) = match event.action {
            Action::Read(place) => (place, false, false),
            Action::Write(place) => (place, true, false),
            Action::Atomic(place, op, _) => (place, op != AtomicOp::Load, true),
            Action::Barrier(_) => return None,
        };
        let workgroup =
            (place.memory == Memory::Workgroup).then(|| self.shape.subgroup_of(event.invocation).0);
        Some(Access { place, workgroup, writes, is_atomic })
    }

    /// For each event, those that it directly happens before, as far as `memory` goes.
    fn edges(&self, memory: Memory) -> Vec<Vec<usize>> {
        let mut edges = vec![Vec::new(); self.events.len()];
        for (id, event) in self.events.iter().enumerate() {
            if self.events.get(id + 1).is_some_and(|next| next.invocation == event.invocation) {
                edges[id].push(id + 1);
            }
            for (from, to) in self.barrier_edges(id, memory).into_iter().chain(self.atomic_edges(id, memory))
            {
                edges[from].push(to);
            }
        }
        edges
    }

    /// From the arrival `id` at a barrier, and from the fences before it, to those who leave it.
    fn barrier_edges(&self, id: usize, memory: Memory) -> Vec<(usize, usize)> {
        let arrival = self.events[id];
        let Action::Barrier(barrier) = arrival.action else { return Vec::new() };
        if !barrier.waits || arrival.is_leaving {
            return Vec::new();
        }
        let mut releases = self.fences(id, memory, |fence| fence < id);
        if memory.is_named_by(barrier) {
            releases.push((id, barrier.scope));
        }
        let leaves = |&other: &usize| {
            self.events[other].statement == arrival.statement && self.events[other].is_leaving
        };
        let acquires: Vec<_> =
            (0..self.events.len()).filter(leaves).map(|other| (other, barrier.scope)).collect();
        self.within_scope(&releases, &acquires)
    }

    /// From each release whose sequence the atomic `id` reads from, to what acquires that.
    fn atomic_edges(&self, id: usize, memory: Memory) -> Vec<(usize, usize)> {
        let Action::Atomic(place, _, ordering) = self.events[id].action else { return Vec::new() };
        let scope = if place.memory == Memory::Workgroup { Scope::Workgroup } else { Scope::Device };
        let mut acquires = self.fences(id, memory, |fence| fence > id);
        if matches!(ordering, Ordering::Acquire | Ordering::AcqRel) {
            acquires.push((id, scope));
        }
        let mut releases = Vec::new();
        let mut reader = id;
        while let Some(writer) = self.source(reader)
            && let Action::Atomic(_, _, ordering) = self.events[writer].action
        {
            releases.extend(self.fences(writer, memory, |fence| fence < writer));
            if matches!(ordering, Ordering::Release | Ordering::AcqRel) {
                releases.push((writer, scope));
            }
            reader = writer;
        }
        self.within_scope(&releases, &acquires)
    }

    /// The write that the atomic `id` read from, if it read.
    fn source(&self, id: usize) -> Option<usize> {
        let number = |event: &Event| self.shape.number(event.statement, event.invocation);
        let source = self.found[number(&self.events[id])].checked_sub(1)?;
        self.events.iter().position(|event| number(event) == source as usize)
    }

    /// Some of the fences for `memory` by the invocation of event `id`, with their scopes.
    fn fences(&self, id: usize, memory: Memory, keep: impl Fn(usize) -> bool) -> Vec<(usize, Scope)> {
        let mut fences = Vec::new();
        for (other, event) in self.events.iter().enumerate() {
            if let Action::Barrier(fence) = event.action
                && !fence.waits
                && memory.is_named_by(fence)
                && event.invocation == self.events[id].invocation
                && keep(other)
            {
                fences.push((other, fence.scope));
            }
        }
        fences
    }

    /// The pairs of a release and an acquire that lie in each other's scope.
    fn within_scope(&self, releases: &[(usize, Scope)], acquires: &[(usize, Scope)]) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for &(release, from) in releases {
            for &(acquire, to) in acquires {
                let distance =
                    self.shape.distance(self.events[release].invocation, self.events[acquire].invocation);
                if distance <= from && distance <= to {
                    pairs.push((release, acquire));
                }
            }
        }
        pairs
    }
}
