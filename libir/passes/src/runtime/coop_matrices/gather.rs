//! A whole matrix in an array, for the ops in which an element comes from other places than its own.

use kiln_ir::{Builder, CoopMatrix, Length, MatrixOrder, Op, Scalar, Type, Value};

use super::arrays::{Elements, accumulate, for_each};
use super::places::Share;
use super::sides;
use crate::runtime::words::{from_words, to_words};
use crate::tiles::numbers::{add, plus, scaled_plus, within};
use crate::tiles::window::in_order;

#[derive(Clone, Copy)]
pub struct Whole {
    /// A pointer to the array.
    pub array: Value,
    /// The element at which the matrix starts.
    pub start: Value,
    pub order: MatrixOrder,
    /// Rows and columns.
    pub sides: [u32; 2],
}

impl Whole {
    /// Gives every lane a copy of a plain matrix, of which it holds `own`. The grid of lanes is `across` wide.
    pub fn gather(b: &mut Builder, matrix: CoopMatrix, share: Share, across: u32, own: Elements) -> Whole {
        let (sides, start) = (sides(matrix), b.u32(0));
        let ty = b.module.types.array(matrix.scalar.ty(), Length::Fixed(sides[0] * sides[1]));
        let whole = Whole { array: b.var(ty, None), start, order: MatrixOrder::RowMajor, sides };
        for_each(b, share.count(), false, |b, at| {
            let (value, offsets) = (own.at(b, at), share.place(b, [start; 2], at));
            for row in 0..share.step[0] {
                for column in 0..share.step[1] {
                    let lane = b.u32(row * across + column);
                    let theirs = shuffle(b, Op::SubgroupShuffle, value, lane);
                    let place =
                        [plus(b, offsets[0], row * share.run[0]), plus(b, offsets[1], column * share.run[1])];
                    whole.store(b, place, theirs);
                }
            }
        });
        whole
    }

    /// How many elements lie side by side.
    pub fn stride(self) -> u32 {
        in_order(self.order, self.sides)[1]
    }

    pub fn load(self, b: &mut Builder, place: [Value; 2]) -> Value {
        let pointer = self.pointer(b, place);
        b.load(pointer)
    }

    pub fn store(self, b: &mut Builder, place: [Value; 2], value: Value) {
        let pointer = self.pointer(b, place);
        b.store(pointer, value);
    }

    /// Does [`Self::reduce_line`] for every line, if `op` reduces rows or columns.
    pub fn reduce_lines(self, b: &mut Builder, op: Op) {
        if let Some(order) = reduced_lines(op) {
            for_each(b, in_order(order, self.sides)[0], false, |b, line| self.reduce_line(b, op, line));
        }
    }

    /// Combines a row, or for `CoopReduceColumns` a column, into its first element.
    pub fn reduce_line(self, b: &mut Builder, op: Op, line: Value) {
        let (order, function) = reduced_lines(op).zip(op.callee()).expect("a reduction of lines");
        let head = in_order(order, [line, b.u32(0)]);
        let first = self.load(b, head);
        let total = accumulate(b, in_order(order, self.sides)[1] - 1, false, first, |b, before, total| {
            let place = in_order(order, [line, plus(b, before, 1)]);
            let next = self.load(b, place);
            b.op(Op::Call(function), &[total, next])
        });
        self.store(b, head, total);
    }

    /// An element of the result of a transposition or a reduction, once any lines are reduced.
    pub fn element_of(self, b: &mut Builder, op: Op, [row, column]: [Value; 2]) -> Value {
        let zero = b.u32(0);
        match op {
            Op::CoopReduceRows(_) => self.load(b, [row, zero]),
            Op::CoopReduceColumns(_) => self.load(b, [zero, column]),
            Op::CoopReduceBlocks(function) => {
                let [top, left] = [row, column].map(|index| add(b, index, index));
                let halves = [top, plus(b, top, 1)].map(|row| {
                    let pair = [left, plus(b, left, 1)].map(|column| self.load(b, [row, column]));
                    b.op(Op::Call(function), &pair)
                });
                b.op(Op::Call(function), &halves)
            }
            _ => self.load(b, [column, row]),
        }
    }

    fn pointer(self, b: &mut Builder, place: [Value; 2]) -> Value {
        let [line, position] = in_order(self.order, place);
        let offset = scaled_plus(b, line, self.stride(), position);
        let index = add(b, self.start, offset);
        within(b, self.array, index)
    }
}

/// The order whose lines `op` reduces.
pub fn reduced_lines(op: Op) -> Option<MatrixOrder> {
    match op {
        Op::CoopReduceRows(_) => Some(MatrixOrder::RowMajor),
        Op::CoopReduceColumns(_) => Some(MatrixOrder::ColumnMajor),
        _ => None,
    }
}

/// A shuffle of any scalar, as words, which every target can exchange.
pub fn shuffle(b: &mut Builder, op: Op, value: Value, selector: Value) -> Value {
    let scalar = b.type_of(value).as_scalar().expect("an element");
    // As floats, which keep their derivatives.
    if matches!(scalar, Scalar::F16 | Scalar::F32) {
        let wide = b.convert(value, Type::F32);
        let moved = b.op(op, &[wide, selector]);
        return b.convert(moved, scalar.ty());
    }
    let words: Vec<Value> = to_words(b, value).into_iter().map(|word| b.op(op, &[word, selector])).collect();
    from_words(b, scalar, &words, 0)
}
