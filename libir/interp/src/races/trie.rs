//! A map from invocations to times, as an immutable binary trie with compressed paths.
//!
//! A join shares all that it does not change with its operands, and skips what they share. So each link of a chain
//! of releases costs a logarithm.

use std::rc::Rc;

use super::Group;

/// An invocation's time is the highest floor above it.
pub type Tree = Option<Rc<Block>>;

/// The `1 << level` invocations from `first` on, which is a multiple of that.
pub struct Block {
    first: u32,
    level: u32,
    floor: u32,
    /// The highest time of any of them.
    latest: u32,
    halves: [Tree; 2],
}

impl Block {
    fn new(first: u32, level: u32, mut floor: u32, mut halves: [Tree; 2]) -> Block {
        // What all have in common goes into the floor, so that groups which run alike become one block.
        if let [Some(low), Some(high)] = &halves
            && low.level + 1 == level
            && high.level + 1 == level
        {
            floor = floor.max(low.floor.min(high.floor));
        }
        for half in &mut halves {
            half.take_if(|half| half.latest <= floor);
        }
        let latest = halves.iter().flatten().fold(floor, |latest, half| latest.max(half.latest));
        Block { first, level, floor, latest, halves }
    }

    fn holds(&self, who: u32) -> bool {
        u64::from(who ^ self.first) >> self.level == 0
    }

    fn half_of(&self, who: u32) -> usize {
        (who >> self.level.saturating_sub(1) & 1) as usize
    }

    fn is_like(&self, other: &Block) -> bool {
        let address = |half: &Tree| half.as_ref().map(Rc::as_ptr);
        (self.level, self.floor) == (other.level, other.floor)
            && self.halves.each_ref().map(address) == other.halves.each_ref().map(address)
    }
}

/// Whether the time of `who` is at least `time`.
pub fn reaches(mut tree: &Tree, who: u32, time: u32) -> bool {
    while let Some(block) = tree.as_ref().filter(|block| block.latest >= time && block.holds(who)) {
        if block.floor >= time {
            return true;
        }
        tree = &block.halves[block.half_of(who)];
    }
    false
}

/// The highest time that any of the `groups` gives each invocation. Sorted ones take the fewest steps.
pub fn of_groups(groups: &[(Group, u32)], steps: &mut u64) -> Tree {
    let (Group { mut first, mut size }, time) = match *groups {
        [] => return None,
        [only] => only,
        _ => {
            let (low, high) = groups.split_at(groups.len() / 2);
            return join(&of_groups(low, steps), &of_groups(high, steps), steps);
        }
    };
    let mut tree = None;
    while size > 0 {
        let level = first.trailing_zeros().min(size.ilog2());
        tree = join(&tree, &Some(Rc::new(Block::new(first, level, time, [None, None]))), steps);
        first += 1 << level;
        size -= 1 << level;
    }
    tree
}

/// The later of the two times for each invocation. Adds its work to `steps`.
///
/// Gives back an operand's blocks wherever it can, so that later joins find them shared and skip them.
pub fn join(a: &Tree, b: &Tree, steps: &mut u64) -> Tree {
    let (Some(a), Some(b)) = (a, b) else { return a.clone().or_else(|| b.clone()) };
    *steps += 1;
    // Of two equal blocks the same one always wins, so that copies die out.
    let rank = |block: &Rc<Block>| (block.level, Rc::as_ptr(block));
    let (outer, inner) = if rank(a) >= rank(b) { (a, b) } else { (b, a) };
    if !outer.holds(inner.first) {
        let level = (a.first ^ b.first).ilog2() + 1;
        let first = (u64::from(a.first) >> level << level) as u32;
        let halves = if a.first < b.first { [a, b] } else { [b, a] };
        return Some(Rc::new(Block::new(first, level, 0, halves.map(|half| Some(half.clone())))));
    }
    if Rc::ptr_eq(outer, inner) || inner.latest <= outer.floor {
        return Some(outer.clone());
    }
    let joined = if outer.level == inner.level {
        let halves = [0, 1].map(|half| join(&outer.halves[half], &inner.halves[half], steps));
        Block::new(outer.first, outer.level, outer.floor.max(inner.floor), halves)
    } else {
        let (mut halves, half) = (outer.halves.clone(), outer.half_of(inner.first));
        halves[half] = join(&halves[half], &Some(inner.clone()), steps);
        Block::new(outer.first, outer.level, outer.floor, halves)
    };
    let same = [outer, inner].into_iter().find(|block| block.is_like(&joined));
    Some(same.map_or_else(|| Rc::new(joined), Rc::clone))
}
