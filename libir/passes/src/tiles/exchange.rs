//! The ops that move elements between invocations: reductions and transposition.

use kiln_ir::{Body, Builder, CoopMatrix, FuncId, InstId, Module, Op, Scalar, Type, Value};

use super::elements::own_counts;
use super::held::{Held, array_type, each_element, part_of, tabulate};
use super::kernel::{Lowering, barrier};
use super::layout::{Axis, Digit};
use super::numbers::{
    add, below, both, divide, equals, only_if, plus, remainder, scaled_plus, times, within,
};
use super::variation::is_idempotent;
use super::{extents, tile_of};
use crate::runtime::words::{arithmetic, choose, each_index, from_words, to_words};

pub fn put(b: &mut Builder, words: Value, index: Value, value: Value) {
    let pointer = within(b, words, index);
    let word =
        if b.pointee(pointer) == Type::F32 { b.convert(value, Type::F32) } else { to_words(b, value)[0] };
    b.store(pointer, word);
}

pub fn get(b: &mut Builder, words: Value, index: Value, scalar: Scalar) -> Value {
    let pointer = within(b, words, index);
    let word = b.load(pointer);
    if b.type_of(word) == Type::F32 {
        b.convert(word, scalar.ty())
    } else {
        from_words(b, scalar, &[word], 0)
    }
}

/// `[kept, combined]` as a row and a column.
fn oriented<T>(along: usize, [kept, combined]: [T; 2]) -> [T; 2] {
    if along == 1 { [kept, combined] } else { [combined, kept] }
}

/// What the ops here take however little room there is: one partial result for each line, or two rows.
pub fn fewest_exchange_words(module: &Module, body: &Body) -> u32 {
    let mut words = 0;
    body.walk(Body::ROOT, &mut |_, inst| {
        let operand = inst.args.first().and_then(|&first| tile_of(module, body, first));
        words = words.max(match (inst.op(), operand.map(extents)) {
            (Some(Op::CoopReduceRows(_)), Some([rows, _])) => rows,
            (Some(Op::CoopReduceColumns(_)), Some([_, columns])) => columns,
            (Some(Op::CoopTranspose | Op::CoopReduceBlocks(_)), Some([_, columns])) => 2 * (columns | 1),
            _ => 0,
        });
    });
    words
}

struct Reduction {
    function: FuncId,
    scalar: Scalar,
    /// The axis whose elements are combined.
    along: usize,
    unrolled: bool,
}

impl Reduction {
    fn combine(&self, b: &mut Builder, x: Value, y: Value) -> Value {
        b.op(Op::Call(self.function), &[x, y])
    }

    /// Combines what `term` gives for each index below `count`; it may have a test, which the first passes.
    fn fold(
        &self,
        b: &mut Builder,
        count: u32,
        mut term: impl FnMut(&mut Builder, Value) -> (Value, Option<Value>),
    ) -> Value {
        // Several chains keep the pipelines full.
        const CHAINS: usize = 4;
        let step = |b: &mut Builder, total, (value, test)| match test {
            Some(test) => choose(b, test, |b| self.combine(b, total, value), total),
            None => self.combine(b, total, value),
        };
        let zero = b.u32(0);
        let (first, _) = term(b, zero);
        if count > 1 && !self.unrolled {
            let (total, end, one) = (b.var(self.scalar.ty(), Some(first)), b.u32(count), b.u32(1));
            b.for_range(one, end, one, |b, index| {
                let (before, next) = (b.load(total), term(b, index));
                let after = step(b, before, next);
                b.store(total, after);
            });
            return b.load(total);
        }
        let mut chains = vec![first];
        for position in 1..count {
            let index = b.u32(position);
            let chain = position as usize % chains.len();
            match term(b, index) {
                (value, None) if chains.len() < CHAINS => chains.push(value),
                next => chains[chain] = step(b, chains[chain], next),
            }
        }
        chains.into_iter().reduce(|x, y| self.combine(b, x, y)).expect("a chain")
    }

    /// An array of one element for each of `count` rows or columns, which serves for all along the other axis.
    fn tabulate(
        &self,
        b: &mut Builder,
        count: u32,
        mut make: impl FnMut(&mut Builder, Value) -> Value,
    ) -> Line {
        let array =
            tabulate(b, (self.scalar, [1, count]), [true; 2], self.unrolled, |b, own| make(b, own[1]));
        Line(if self.unrolled { array } else { b.var(b.type_of(array), Some(array)) })
    }
}

/// An array, or a variable that holds one.
#[derive(Clone, Copy)]
struct Line(Value);

impl Line {
    fn get(self, b: &mut Builder, index: Value) -> Value {
        part_of(b, self.0, index)
    }
}

impl Lowering<'_> {
    pub fn reduce(
        &mut self,
        b: &mut Builder,
        id: InstId,
        function: FuncId,
        along: usize,
        tile: CoopMatrix,
    ) -> Value {
        let reduction = Reduction { function, scalar: tile.scalar, along, unrolled: self.unrolled };
        let held = self.held(b, id, 0).expect("a tile").indexable(b, self.unrolled);
        let (layout, invocation) = (self.plan.layout(tile), self.invocation);
        let (kept, combined) = (&held.layout.axes[1 - along], &held.layout.axes[along]);
        let is_repeated = !held.varies[along] && is_idempotent(b.module, function);
        let digits = combined.invocation_digits().filter(|_| !is_repeated);
        let (shuffled, others): (Vec<_>, Vec<_>) = digits
            .partition(|(digit, _)| self.unrolled && digit.is_within_subgroup() && !combined.is_padded());
        let first = combined.first(b, invocation);
        let partial = reduction.tabulate(b, kept.own(), |b, own| {
            let mut total = reduction.fold(b, if is_repeated { 1 } else { combined.own() }, |b, index| {
                (held.get(b, oriented(along, [own, index])), combined.place(b, first, index).1)
            });
            for (digit, _) in &shuffled {
                for step in 0..digit.size.ilog2() {
                    let operands = [to_words(b, total)[0], b.u32(digit.divisor.unwrap_or(1) << step)];
                    let word = b.op(Op::SubgroupShuffleXor, &operands);
                    let other = from_words(b, tile.scalar, &[word], 0);
                    total = reduction.combine(b, total, other);
                }
            }
            total
        });
        let shape = (tile.scalar, own_counts(&layout));
        let varies = oriented(along, [true, false]);
        let is_at_hand = held.layout.needed.is_none() || held.layout.needed == layout.needed;
        if others.is_empty() && layout.axes[1 - along] == *kept && is_at_hand {
            return tabulate(b, shape, varies, self.unrolled, |b, own| partial.get(b, own[1 - along]));
        }
        let (words, slots) = self.share_partials(b, &reduction, &held, &others, partial);
        let target = &layout.axes[1 - along];
        let first = target.first(b, invocation);
        let total = reduction.tabulate(b, target.own(), |b, own| {
            let (place, _) = target.place(b, first, own);
            reduction.fold(b, slots, |b, slot| {
                let index = scaled_plus(b, slot, target.extent, place);
                (get(b, words, index, tile.scalar), None)
            })
        });
        tabulate(b, shape, varies, self.unrolled, |b, own| total.get(b, own[1 - along]))
    }

    /// Leaves some partial results for each row or column in workgroup memory, and gives where and how many. Those who
    /// differ in `digits` have different ones; if there is no room for all, they take turns, and combine theirs there.
    fn share_partials(
        &mut self,
        b: &mut Builder,
        reduction: &Reduction,
        held: &Held,
        digits: &[(Digit, u32)],
        partial: Line,
    ) -> (Value, u32) {
        let (kept, combined): (&Axis, &Axis) =
            (&held.layout.axes[1 - reduction.along], &held.layout.axes[reduction.along]);
        let first_of = |holder: u32| {
            let step = |(rest, first), (digit, weight): &(Digit, u32)| {
                (rest / digit.size, first + rest % digit.size * weight)
            };
            digits.iter().fold((holder, 0), step).1
        };
        let all: u32 = digits.iter().map(|(digit, _)| digit.size).product();
        let holders = (0..all).take_while(|&holder| first_of(holder) < combined.extent).count() as u32;
        let slots = holders.min(self.plan.exchange_words / kept.extent).max(1);
        let words = self.exchange(b, reduction.scalar, slots * kept.extent);
        let holder = digits.iter().rev().fold(b.u32(0), |higher, (digit, _)| {
            let own = digit.of(b, self.invocation);
            scaled_plus(b, higher, digit.size, own)
        });
        let mut tests = vec![
            held.layout.is_needed(b, self.invocation),
            (holders < all).then(|| below(b, holder, holders)),
        ];
        for (digit, _) in combined.invocation_digits().filter(|digit| !digits.contains(digit)) {
            let own = digit.of(b, self.invocation);
            tests.push(Some(equals(b, own, 0)));
        }
        let (speaks, first) = (both(b, tests), kept.first(b, self.invocation));
        let (slot, turn, turns) =
            (remainder(b, holder, slots), divide(b, holder, slots), holders.div_ceil(slots));
        barrier(b);
        each_index(b, turns, turns == 1, |b, now| {
            let is_now = (turns > 1).then(|| b.op(Op::Eq, &[turn, now]));
            let test = both(b, [speaks, is_now]);
            only_if(b, test, |b| {
                each_index(b, kept.own(), self.unrolled, |b, own| {
                    let (place, exists) = kept.place(b, first, own);
                    only_if(b, exists, |b| {
                        let (index, mut value) =
                            (scaled_plus(b, slot, kept.extent, place), partial.get(b, own));
                        if turns > 1 {
                            let is_later = b.with_number(Op::Ne, now, 0.0);
                            let with_earlier = |b: &mut Builder| {
                                let earlier = get(b, words, index, reduction.scalar);
                                reduction.combine(b, earlier, value)
                            };
                            value = choose(b, is_later, with_earlier, value);
                        }
                        put(b, words, index, value);
                    });
                });
            });
            barrier(b);
        });
        (words, slots)
    }

    /// `CoopTranspose` or `CoopReduceBlocks`. The operand passes through workgroup memory, a band of rows at a time.
    pub fn gather(&mut self, b: &mut Builder, id: InstId, tile: CoopMatrix) -> Value {
        let (function, held) = (self.old[id].callee(), self.held(b, id, 0).expect("a tile"));
        let [rows, columns] = held.layout.axes.each_ref().map(|axis| axis.extent);
        // An odd pitch spreads a column over the banks.
        let pitch = columns | 1;
        let band = rows.min((self.plan.exchange_words / pitch).max(2) & !1);
        let (words, bands) = (self.exchange(b, tile.scalar, band * pitch), rows.div_ceil(band));
        let (unrolled, layout) = (self.unrolled && bands == 1, self.plan.layout(tile));
        let (from, to) = (held.layout.places(b, self.invocation), layout.places(b, self.invocation));
        let (held, ty) = (held.indexable(b, unrolled), array_type(b, tile.scalar, layout.count()));
        let result = b.var(ty, None);
        each_index(b, bands, bands == 1, |b, number| {
            let top = times(b, number, band);
            let locate = |b: &mut Builder, [row, column]: [Value; 2]| {
                let row = arithmetic(b, Op::Sub, row, top);
                (scaled_plus(b, row, pitch, column), (bands > 1).then(|| below(b, row, band)))
            };
            barrier(b);
            each_element(b, own_counts(&held.layout), unrolled, |b, own, _| {
                let (place, is_owned) = from.at(b, own);
                let (index, is_in_band) = locate(b, place);
                let (test, value) = (both(b, [is_owned, is_in_band]), held.get(b, own));
                only_if(b, test, |b| put(b, words, index, value));
            });
            barrier(b);
            each_element(b, own_counts(&layout), unrolled, |b, own, position| {
                let ([row, column], _) = to.at(b, own);
                let source =
                    if function.is_some() { [row, column].map(|it| add(b, it, it)) } else { [column, row] };
                let (index, is_in_band) = locate(b, source);
                only_if(b, is_in_band, |b| {
                    let mut value = get(b, words, index, tile.scalar);
                    for (function, distance) in
                        function.into_iter().flat_map(|it| [1, pitch, pitch + 1].map(|far| (it, far)))
                    {
                        let index = plus(b, index, distance);
                        let other = get(b, words, index, tile.scalar);
                        value = b.op(Op::Call(function), &[value, other]);
                    }
                    let pointer = within(b, result, position);
                    b.store(pointer, value);
                });
            });
        });
        b.load(result)
    }
}
