//! Vector clocks for up to 2^32 invocations.
//!
//! A clock is immutable, so a snapshot is one reference count. A join is only noted, as a node of a graph, and a
//! question searches that graph; the answer is mostly a step or two away. Two things evaluate a node to a trie,
//! which frees the nodes behind it:
//!
//! - its searches have come to cost more than that;
//! - it ends a long chain. This is what keeps memory from growing with the number of releases.
//!
//! The second is cheap where clocks resemble each other. Where they do not, as when thousands of invocations take
//! thousands of locks in no order, each would take as long as it is wide, so from then on the graph is left to grow.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use smallvec::SmallVec;

use super::Group;
use super::trie::{self, Tree};

/// The length at which a chain of joins is evaluated.
const LONG_CHAIN: u32 = 64;
/// The steps that evaluating chains may take: for each join on average, and besides.
const STEPS_PER_JOIN: u64 = 64;
const SPARE_STEPS: u64 = 1 << 20;
/// The most joins that are left to grow: about 2 GiB of them.
const MAX_GROWTH: u64 = 1 << 24;
/// The nodes that [`Effort::Glance`] visits.
const GLANCE_NODES: u64 = 16;

/// For each invocation, the time up to which its accesses are known to have happened. The default knows of none.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

/// A join, until it is evaluated, and then a trie.
#[derive(Default)]
struct Node {
    pending: RefCell<Join>,
    tree: OnceCell<Tree>,
    /// The length of the longest chain of pending joins that ends here.
    depth: Cell<u32>,
    /// The nodes that searches from here have visited.
    searched: Cell<u32>,
    /// The last walk that came here.
    walk: Cell<u64>,
}

/// What the clocks of one run have cost.
#[derive(Default)]
pub struct Ledger {
    joins: Cell<u64>,
    steps: Cell<u64>,
    walks: Cell<u64>,
    /// The joins since chains became too costly to evaluate, if they have.
    growth: Cell<Option<u64>>,
}

/// How hard to look for an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// It may be taken for unknown though it is known.
    Glance,
    Exact,
}

/// What a new clock is to know. Searches try the last clock first.
#[derive(Default)]
pub struct Join {
    clocks: SmallVec<[Clock; 3]>,
    groups: SmallVec<[(Group, u32); 2]>,
}

impl Ledger {
    /// Whether the graph has grown as far as it may.
    pub fn is_full(&self) -> bool {
        self.growth.get().is_some_and(|growth| growth > MAX_GROWTH)
    }

    fn new_walk(&self) -> u64 {
        self.walks.update(|walks| walks + 1);
        self.walks.get()
    }

    fn spend(&self, steps: u64) {
        self.steps.update(|spent| spent + steps);
        if self.growth.get().is_none() && self.steps.get() > SPARE_STEPS + STEPS_PER_JOIN * self.joins.get() {
            self.growth.set(Some(0));
        }
    }
}

impl Join {
    #[inline]
    pub fn add(&mut self, clock: &Clock) {
        // The lanes of a group tend to bring the same clocks in turn.
        if !clock.is_empty() && !self.clocks.iter().rev().take(3).any(|other| other.is(clock)) {
            self.clocks.push(clock.clone());
        }
    }

    /// Adds what `group` has done up to `time`.
    pub fn add_group(&mut self, group: Group, time: u32) {
        match self.groups.last_mut() {
            _ if time == 0 => {}
            Some((last, at)) if *at == time && last.first + last.size == group.first => {
                last.size += group.size
            }
            _ => self.groups.push((group, time)),
        }
    }

    pub fn finish(mut self, ledger: &Ledger) -> Clock {
        if self.groups.is_empty() && self.clocks.len() <= 1 {
            return self.clocks.pop().unwrap_or_default();
        }
        ledger.joins.update(|joins| joins + 1);
        ledger.growth.update(|growth| growth.map(|growth| growth + 1));
        let mut depth = 0;
        for node in self.nodes() {
            if node.depth.get() >= LONG_CHAIN {
                node.evaluate_chain(ledger);
            }
            depth = depth.max(node.depth.get());
        }
        let node = Node::default();
        node.depth.set(depth + 1);
        node.pending.replace(self);
        Clock(Some(Rc::new(node)))
    }

    fn nodes(&self) -> impl Iterator<Item = &Rc<Node>> {
        self.clocks.iter().filter_map(|clock| clock.0.as_ref())
    }
}

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// Makes this know all that `other` knows.
    pub fn learn(&mut self, other: &Clock, ledger: &Ledger) {
        let mut join = Join::default();
        join.add(self);
        join.add(other);
        *self = join.finish(ledger);
    }

    /// Those of `lanes` whose accesses at `time` this does not know of. Bit 0 is invocation `first`.
    #[inline]
    pub fn unknown(&self, first: u32, lanes: u32, time: u32, effort: Effort, ledger: &Ledger) -> u32 {
        match &self.0 {
            Some(root) if lanes != 0 => search(root, first, lanes, time, effort, ledger),
            _ => lanes,
        }
    }
}

fn search(root: &Rc<Node>, first: u32, mut lanes: u32, time: u32, effort: Effort, ledger: &Ledger) -> u32 {
    let (walk, mut visited) = (ledger.new_walk(), 0);
    let mut stack = SmallVec::<[Rc<Node>; 16]>::from_elem(root.clone(), 1);
    while lanes != 0
        && (effort == Effort::Exact || visited < GLANCE_NODES)
        && let Some(node) = stack.pop()
    {
        if node.walk.replace(walk) == walk {
            continue;
        }
        visited += 1;
        if let Some(tree) = node.tree.get() {
            for lane in crate::state::lanes(lanes.into()) {
                lanes &= !(u32::from(trie::reaches(tree, first + lane as u32, time)) << lane);
            }
        }
        let join = node.pending.borrow();
        for &(group, _) in join.groups.iter().filter(|&&(_, until)| until >= time) {
            lanes &= !lanes_in(group, first);
        }
        visited += join.groups.len() as u64 / 8;
        stack.extend(join.nodes().cloned());
    }
    if effort == Effort::Exact && root.tree.get().is_none() {
        root.searched.update(|searched| searched.saturating_add(visited as u32));
        // The growth stands for the number of nodes that evaluating it may visit.
        if u64::from(root.searched.get()) > 4 * u64::from(LONG_CHAIN) + ledger.growth.get().unwrap_or(0) {
            let walk = ledger.new_walk();
            root.evaluate(|node| node.walk.replace(walk) != walk);
        }
    }
    lanes
}

/// Which of the 32 invocations from `first` on are in `group`.
fn lanes_in(group: Group, first: u32) -> u32 {
    let below = |end: u32| ((1u64 << end.saturating_sub(first).min(32)) - 1) as u32;
    below(group.first + group.size) & !below(group.first)
}

impl Node {
    /// Evaluates this, and the nodes behind it that other clocks share, unless that turns out too costly.
    fn evaluate_chain(&self, ledger: &Ledger) {
        if self.tree.get().is_some() || ledger.growth.get().is_some() {
            return;
        }
        self.evaluate_shared_nodes(ledger);
        if ledger.growth.get().is_none() {
            // What is still pending has one owner, and so is reached only once.
            ledger.spend(self.evaluate(|_| true));
        }
    }

    fn evaluate_shared_nodes(&self, ledger: &Ledger) {
        for node in self.pending.borrow().nodes() {
            if Rc::strong_count(node) > 1 {
                node.evaluate_chain(ledger)
            } else {
                node.evaluate_shared_nodes(ledger)
            }
        }
    }

    /// Makes one trie of this and the nodes behind it, which stay as they are. Gives the steps that it took.
    fn evaluate(&self, is_new: impl Fn(&Node) -> bool) -> u64 {
        let Join { mut clocks, groups } = self.pending.take();
        let (mut groups, mut tree, mut steps) = (groups.into_vec(), None, 0);
        while let Some(Clock(Some(node))) = clocks.pop() {
            if !is_new(&node) {
                continue;
            }
            if let Some(other) = node.tree.get() {
                tree = trie::join(&tree, other, &mut steps);
            }
            let join = node.pending.borrow();
            groups.extend_from_slice(&join.groups);
            clocks.extend(join.clocks.iter().cloned());
        }
        groups.sort_unstable_by_key(|&(group, time)| (group.first, group.size, !time));
        groups.dedup_by_key(|&mut (group, _)| group);
        let tree = trie::join(&tree, &trie::of_groups(&groups, &mut steps), &mut steps);
        self.tree.get_or_init(|| tree);
        self.depth.set(0);
        steps
    }
}

/// A chain may be too long to drop by recursion.
impl Drop for Node {
    fn drop(&mut self) {
        let clocks = &mut self.pending.get_mut().clocks;
        while let Some(Clock(node)) = clocks.pop() {
            if let Some(mut node) = node.and_then(Rc::into_inner) {
                clocks.append(&mut node.pending.get_mut().clocks);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Joins clocks at random, beside plain arrays of times. The generated kernels of `tests/race_model` are too
    /// short for any of their clocks to be evaluated.
    fn agrees_with_arrays(ledger: &Ledger, base: u32) {
        const WIDTH: usize = 200;
        let mut rng = fastrand::Rng::with_seed(base.into());
        let mut clocks = vec![(Clock::default(), [0; WIDTH]); 12];
        for now in 1..3000 {
            let (mut join, mut times) = (Join::default(), [0; WIDTH]);
            for _ in 0..rng.usize(1..=3) {
                let (clock, known) = &clocks[rng.usize(..clocks.len())];
                join.add(clock);
                times = std::array::from_fn(|who| times[who].max(known[who]));
            }
            for _ in 0..rng.usize(..3) {
                let (first, time) = (rng.usize(..WIDTH), rng.u32(now / 16..=now / 8));
                let size = rng.usize(1..=(WIDTH - first).min(40));
                join.add_group(Group { first: base + first as u32, size: size as u32 }, time);
                for known in &mut times[first..first + size] {
                    *known = time.max(*known);
                }
            }
            let clock = join.finish(ledger);

            let (first, lanes) = (rng.usize(..=WIDTH - 32), rng.u32(..));
            let time = (times[first + rng.usize(..32)] + rng.u32(..2)).max(1);
            let expected =
                (0..32).fold(0, |all, lane| all | u32::from(times[first + lane] < time) << lane) & lanes;
            let unknown = |effort| clock.unknown(base + first as u32, lanes, time, effort, ledger);
            assert_eq!(unknown(Effort::Glance) & expected, expected, "join {now}");
            if now % 5 == 0 {
                assert_eq!(unknown(Effort::Exact), expected, "join {now}");
            }
            let replaced = rng.usize(..clocks.len());
            clocks[replaced] = (clock, times);
        }
    }

    #[test]
    fn chains_that_are_evaluated() {
        for base in [0, (1 << 31) - 100, u32::MAX - 200] {
            let ledger = Ledger::default();
            agrees_with_arrays(&ledger, base);
            assert!(ledger.steps.get() > 0 && ledger.growth.get().is_none());
        }
    }

    #[test]
    fn chains_that_are_left_to_grow() {
        let ledger = Ledger::default();
        ledger.spend(2 * SPARE_STEPS);
        agrees_with_arrays(&ledger, 77);
        assert!(ledger.growth.get().is_some());
    }
}
