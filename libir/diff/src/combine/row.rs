//! Additions whose addresses are equal in the same lanes, and their sum across the subgroup.
//!
//! A whole subgroup of 32 sums a row *transposed*: at each step a lane hands half of its values to its partner, and takes
//! the partner's of the other half. Eight sums then take 9 shuffles in place of 40, and end up in eight lanes, which
//! add them with one atomic.

use kiln_ir::{
    AtomicOp, Builder, Builtin, Combiner, Exit, Flags, GlobalId, Op, Ordering, Scan, Span, Type, Value,
    Values,
};
use kiln_passes::analysis::Polynomial;
use kiln_passes::runtime::words::when;

use super::cache::Caches;
use crate::lanes;

const WHOLE_SUBGROUP: u32 = 32;
/// The lanes of one atomic read their offsets from the nibbles of a word.
const NIBBLES: usize = 8;
const IN_ORDER: u32 = 0x7654_3210;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Member(u32),
    /// At one of the row's bases, if any, plus the offset.
    Element {
        base: Option<usize>,
        offset: u32,
    },
}

#[derive(Clone)]
pub(super) struct Addition {
    pub root: GlobalId,
    pub parts: Vec<Part>,
    pub value: Value,
}

#[derive(Default)]
pub(super) struct Row {
    pub additions: Vec<Addition>,
    /// The indices that are no constants, and each as a polynomial.
    pub bases: Vec<Value>,
    pub forms: Vec<Polynomial>,
    /// Whether this lane has come through a branch with one of the additions. `None` if all lanes have.
    pub adds: Option<Value>,
    /// Whether the bases mean nothing in the other lanes, which add zeros.
    pub has_stray_bases: bool,
    /// Whether they are the same in the lanes that add.
    pub is_known_shared: bool,
    /// Whether they are the same in the whole launch.
    pub is_everyones: bool,
    /// Whether the code does more with these gradients than add to them.
    pub is_read: bool,
    pub span: Span,
}

impl Row {
    pub fn scalar(&self, b: &Builder) -> Type {
        b.type_of(self.additions[0].value)
    }

    /// The bases of `other` differ from these by constants, and those of one of the two are not stray.
    pub fn join(&mut self, b: &mut Builder, mut other: Row) {
        let adds = self.adds.zip(other.adds).map(|(own, theirs)| b.op(Op::Or, &[own, theirs]));
        if self.has_stray_bases {
            std::mem::swap(self, &mut other);
        }
        self.adds = adds;
        for mut addition in other.additions {
            for part in &mut addition.parts {
                if let Part::Element { base: Some(base), offset } = part {
                    *offset = offset
                        .wrapping_add(other.forms[*base].constant.wrapping_sub(self.forms[*base].constant));
                }
            }
            self.additions.push(addition);
        }
    }

    pub fn build(mut self, b: &mut Builder, caches: &mut Caches) {
        b.span = self.span;
        // Neighbours in memory go to neighbouring lanes.
        let key = |part: &Part| match *part {
            Part::Member(index) => index as i32,
            Part::Element { offset, .. } => offset as i32,
        };
        self.additions
            .sort_by_key(|addition| (addition.root, addition.parts.iter().map(key).collect::<Vec<_>>()));
        let values: Values = self.additions.iter().map(|addition| addition.value).collect();
        let adds = self.adds.unwrap_or_else(|| {
            let tests: Vec<Value> = values.iter().map(|&value| b.with_number(Op::Ne, value, 0.0)).collect();
            tests.into_iter().reduce(|any, test| b.op(Op::Or, &[any, test])).expect("an addition")
        });
        let alone: Values = [adds].into_iter().chain(values).collect();

        let are_offered = lanes::are_offered(b);
        let left = either(b, are_offered, &alone, |b| {
            let any_adds = b.op(Op::SubgroupAny, &[adds]);
            either(b, any_adds, &alone, |b| self.sum(b, caches, &alone))
        });
        when(b, left[0], |b| {
            caches.add(b, &self, &self.bases, &mut |b, additions| {
                for (position, addition) in additions {
                    add_unless_zero(b, left[1 + position], |b| place(b, addition, &self.bases, &|_, _| None));
                }
            });
        });
    }

    /// Takes and gives whether this lane has something to add, and what. Some lane has.
    fn sum(&self, b: &mut Builder, caches: &mut Caches, alone: &Values) -> Values {
        let (adds, values) = (alone[0], &alone[1..]);
        let voters = b.op(Op::SubgroupBallot, &[adds]);
        let leader = lanes::first(b, voters);
        let is_sure = self.is_known_shared && !self.has_stray_bases;
        let bases: Vec<Value> = self
            .bases
            .iter()
            .map(|&it| if is_sure { it } else { b.op(Op::SubgroupShuffle, &[it, leader]) })
            .collect();
        let mut is_shared = b.bool(true);
        if !self.is_known_shared {
            let tests: Vec<Value> =
                self.bases.iter().zip(&bases).map(|(&own, &led)| b.op(Op::Eq, &[own, led])).collect();
            let follows = tests.into_iter().fold(is_shared, |all, test| b.op(Op::And, &[all, test]));
            let idles = b.op(Op::Not, &[adds]);
            let agrees = b.op(Op::Or, &[follows, idles]);
            is_shared = b.op(Op::SubgroupAll, &[agrees]);
        }
        either(b, is_shared, alone, |b| {
            let own = b.builtin(Builtin::SubgroupInvocationIndex);
            let in_leader = |b: &mut Builder| {
                let mut left: Values = smallvec::smallvec![b.op(Op::Eq, &[own, leader])];
                for chunk in values.chunks(4) {
                    let vector = b.construct(
                        Type::vector(self.scalar(b).scalar().expect("a float"), chunk.len() as u8),
                        chunk,
                    );
                    let totals = b.op(Op::SubgroupCombine(Combiner::Add, Scan::All), &[vector]);
                    left.extend(b.parts(totals));
                }
                left
            };
            if values.len() == 1 || self.is_read {
                return in_leader(b);
            }
            let size = b.builtin(Builtin::SubgroupSize);
            let tests = [b.with_number(Op::Eq, size, WHOLE_SUBGROUP.into()), lanes::are_all_here(b)];
            let is_whole = b.op(Op::And, &tests);
            let transposed = b.region(|b| {
                let total = sum_transposed(b, values, own);
                caches
                    .add(b, self, &bases, &mut |b, additions| add_by_lanes(b, additions, &bases, own, total));
                Exit::yielding(&[&[b.bool(false)], values].concat())
            });
            let plain = b.region(|b| Exit::Yield(in_leader(b)));
            b.push_if(is_whole, transposed, plain)
        })
    }
}

fn either(
    b: &mut Builder,
    condition: Value,
    otherwise: &Values,
    then: impl FnOnce(&mut Builder) -> Values,
) -> Values {
    b.if_else(condition, |b| Exit::Yield(then(b)), |_| Exit::Yield(otherwise.clone()))
}

/// In lane `i`, the subgroup's sum of `values[i]`.
fn sum_transposed(b: &mut Builder, values: &[Value], own: Value) -> Value {
    let mut values = values.to_vec();
    for step in 0..WHOLE_SUBGROUP.ilog2() {
        let distance = b.u32(1 << step);
        let bit = b.op(Op::And, &[own, distance]);
        let is_upper = b.with_number(Op::Ne, bit, 0.0);
        let exchange = |pair: &[Value]| {
            let (kept, sent) = match *pair {
                [lower, upper] => {
                    (b.op(Op::Select, &[is_upper, upper, lower]), b.op(Op::Select, &[is_upper, lower, upper]))
                }
                _ => (pair[0], pair[0]),
            };
            let received = b.op(Op::SubgroupShuffleXor, &[sent, distance]);
            b.op(Op::Add, &[kept, received])
        };
        values = values.chunks(2).map(exchange).collect();
    }
    values[0]
}

/// The lane at each position has the `total` of that addition. Those that differ in small offsets share an atomic.
fn add_by_lanes(b: &mut Builder, additions: &[(usize, Addition)], bases: &[Value], own: Value, total: Value) {
    let distance = |first: &Part, other: &Part| match (*first, *other) {
        (Part::Element { base, offset }, Part::Element { base: theirs, offset: further })
            if base == theirs =>
        {
            Some(further.wrapping_sub(offset)).filter(|&distance| distance < 16)
        }
        _ => (first == other).then_some(0),
    };
    let mut rest = additions;
    while let [(start, first), ..] = rest {
        let fits = |(next, (position, other)): &(usize, &(usize, Addition))| {
            let is_alike = other.root == first.root && other.parts.len() == first.parts.len();
            *position == start + next
                && is_alike
                && first.parts.iter().zip(&other.parts).all(|(x, y)| distance(x, y).is_some())
        };
        let count = rest.iter().enumerate().take(NIBBLES).take_while(fits).count();
        let (group, later) = rest.split_at(count);
        let turn = b.with_number(Op::Sub, own, *start as f64);
        // A place out of range that gets only zeros must not be touched.
        let tests = [b.with_number(Op::Lt, turn, count as f64), b.with_number(Op::Ne, total, 0.0)];
        let takes_part = b.op(Op::And, &tests);
        when(b, takes_part, |b| {
            let place = place(b, first, bases, &|b, depth| {
                let distances =
                    group.iter().filter_map(|(_, other)| distance(&first.parts[depth], &other.parts[depth]));
                let table = distances.rev().fold(0, |table, distance| table << 4 | distance);
                if table == 0 || table == IN_ORDER & u32::MAX >> (4 * (NIBBLES - count)) {
                    return (table != 0).then_some(turn);
                }
                let operands = [b.u32(table), b.with_number(Op::Mul, turn, 4.0)];
                let nibbles = b.op(Op::Shr, &operands);
                let mask = (0..NIBBLES).fold(0, |mask, nibble| mask | table >> (4 * nibble) & 15);
                Some(b.with_number(Op::And, nibbles, mask.into()))
            });
            b.effect(Op::Atomic(AtomicOp::Add, Ordering::Relaxed), &[place, total]);
        });
        rest = later;
    }
}

/// `further` gives a `u32` to add to the index at a depth.
pub(super) fn place(
    b: &mut Builder,
    addition: &Addition,
    bases: &[Value],
    further: &dyn Fn(&mut Builder, usize) -> Option<Value>,
) -> Value {
    let mut place = Value::Global(addition.root);
    for (depth, part) in addition.parts.iter().enumerate() {
        place = match *part {
            Part::Member(member) => b.op(Op::Member(member), &[place]),
            Part::Element { base, offset } => {
                let mut index = index(b, bases, base, offset);
                if let Some(further) = further(b, depth) {
                    index = b.op(Op::Add, &[index, further]);
                }
                let is_fixed = base.is_none() && b.module.types.part_count(b.pointee(place)).is_some();
                b.flags = if is_fixed { Flags::IN_BOUNDS } else { Flags::NONE };
                let element = b.index(place, index);
                b.flags = Flags::NONE;
                element
            }
        };
    }
    place
}

/// A `u32`.
pub(super) fn index(b: &mut Builder, bases: &[Value], base: Option<usize>, offset: u32) -> Value {
    let offset = b.u32(offset);
    let Some(base) = base else { return offset };
    let base = b.bitcast(bases[base], Type::U32);
    b.op(Op::Add, &[base, offset])
}

/// A place that gets only zeros may be one that the code never reaches, and out of range.
pub(super) fn add_unless_zero(b: &mut Builder, value: Value, place: impl FnOnce(&mut Builder) -> Value) {
    let counts = b.with_number(Op::Ne, value, 0.0);
    when(b, counts, |b| {
        let place = place(b);
        b.effect(Op::Atomic(AtomicOp::Add, Ordering::Relaxed), &[place, value]);
    });
}
