//! A product as a few short loops, which need little workgroup memory and nothing of subgroups.

use kiln_ir::{Builder, MatrixOrder, Op, Scalar, Unroll, Value};

use super::elements::own_counts;
use super::exchange;
use super::held::{Held, array_type, each_element, tabulate};
use super::kernel::{Lowering, Operand, barrier};
use super::numbers::{add, below, convert, only_if, plus, scaled_plus, times, within};
use super::products::{multiply_add, working_scalar};
use super::window::in_order;
use crate::runtime::words::{arithmetic, each_index};

/// The most steps of the depth that are staged at a time, and written out.
const MOST_STEPS: u32 = 8;

impl Lowering<'_> {
    /// A few steps of the depth at a time pass through workgroup memory, as words, the rows of each step and then its columns.
    pub fn product_in_loops(
        &mut self,
        b: &mut Builder,
        operands: [Operand; 2],
        sums: &Held,
        depth: u32,
    ) -> Value {
        let (wide, counts) = (working_scalar(sums.scalar), own_counts(&sums.layout));
        let sizes = sums.layout.axes.each_ref().map(|axis| axis.extent);
        let pitch = sizes[0] + sizes[1];
        let most = (self.plan.exchange_words / pitch).clamp(1, MOST_STEPS);
        let steps = (1..=most).rfind(|&steps| depth.is_multiple_of(steps)).unwrap_or(1);
        let words = self.exchange(b, wide, steps * pitch);
        let operands = operands.map(|operand| match operand {
            Operand::Held(held) => Operand::Held(held.indexable(b, false)),
            other => other,
        });
        let start = self.converted(b, sums, wide);
        let ty = array_type(b, wide, sums.layout.count());
        let (totals, places) = (b.var(ty, Some(start)), sums.layout.places(b, self.invocation));
        each_index(b, depth / steps, depth == steps, |b, trip| {
            let first = times(b, trip, steps);
            barrier(b);
            for (operand, side) in operands.iter().zip(0..) {
                // `own` is the row of the first factor, or the column of the second.
                let put = |b: &mut Builder, [own, step]: [Value; 2], value: Value| {
                    let own = plus(b, own, side as u32 * sizes[0]);
                    let index = scaled_plus(b, step, pitch, own);
                    exchange::put(b, words, index, value);
                };
                self.stage_steps(b, operand, side, ([sizes[side], steps], first), wide, put);
            }
            barrier(b);
            let factors = |b: &mut Builder, side: usize, own: Value| -> Vec<Value> {
                let (place, _) = sums.layout.axes[side].place(b, places.first[side], own);
                let load = |step| {
                    let index = plus(b, place, step * pitch + side as u32 * sizes[0]);
                    exchange::get(b, words, index, wide)
                };
                (0..steps).map(load).collect()
            };
            each_index(b, counts[0], counts[0] == 1, |b, row| {
                let left = factors(b, 0, row);
                each_index(b, counts[1], counts[1] == 1, |b, column| {
                    let (right, index) = (factors(b, 1, column), scaled_plus(b, row, counts[1], column));
                    let pointer = within(b, totals, index);
                    let before = b.load(pointer);
                    let after =
                        left.iter().zip(right).fold(before, |sum, (&x, y)| multiply_add(b, x, y, sum));
                    b.store(pointer, after);
                });
            });
        });
        let totals =
            Held { layout: sums.layout.clone(), scalar: wide, varies: [true; 2], array: b.load(totals) };
        self.converted(b, &totals, sums.scalar)
    }

    fn converted(&self, b: &mut Builder, held: &Held, scalar: Scalar) -> Value {
        if held.scalar == scalar {
            return held.array;
        }
        let held = held.indexable(b, false);
        tabulate(b, (scalar, own_counts(&held.layout)), [true; 2], false, |b, own| {
            let value = held.get(b, own);
            convert(b, value, scalar)
        })
    }

    /// Gives `put` each element of a factor whose step of the depth is among `shape[1]` from `first` on.
    fn stage_steps(
        &self,
        b: &mut Builder,
        operand: &Operand,
        side: usize,
        (shape, first): ([u32; 2], Value),
        wide: Scalar,
        put: impl Fn(&mut Builder, [Value; 2], Value),
    ) {
        // Turns a row and a column into the factor's own axis and the depth, and back.
        let by_side = [MatrixOrder::RowMajor, MatrixOrder::ColumnMajor][side];
        match operand {
            Operand::Deferred(source) => {
                let shape = in_order(source.order, in_order(by_side, shape));
                self.workers().share(b, shape, Unroll::Never, |b, place| {
                    let [own, step] = in_order(by_side, in_order(source.order, place));
                    let place = in_order(by_side, [own, add(b, first, step)]);
                    let value = source.element(b, in_order(source.order, place), wide);
                    put(b, [own, step], value);
                });
            }
            Operand::Held(held) => {
                let places = held.layout.places(b, self.invocation);
                let [across, along] = in_order(by_side, own_counts(&held.layout));
                each_index(b, along, along == 1, |b, own_step| {
                    let (place, _) = held.layout.axes[1 - side].place(b, places.first[1 - side], own_step);
                    let step = arithmetic(b, Op::Sub, place, first);
                    let is_now = below(b, step, shape[1]);
                    only_if(b, Some(is_now), |b| {
                        each_element(b, [1, across], false, |b, [_, own], _| {
                            let own = in_order(by_side, [own, own_step]);
                            let ((place, is_owned), value) = (places.at(b, own), held.get(b, own));
                            let value = convert(b, value, wide);
                            only_if(b, is_owned, |b| put(b, [place[side], step], value));
                        });
                    });
                });
            }
            Operand::Staged(_) => unreachable!("compact code stages no whole factor"),
        }
    }
}
