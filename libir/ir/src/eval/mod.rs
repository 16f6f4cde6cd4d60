//! The value of every pure op, on bits. Constant folding and the interpreter share it.
//!
//! A value is a list of words, one for each scalar, with a matrix's columns one after another. [`evaluate`]
//! reduces an op to [`Kernel`]s on single words and hands them to a [`Machine`], which runs them at once or
//! records them for later. Maths comes from libm and every NaN result is the same one, so all hosts agree.

mod fold;
mod geometry;
mod kernel;
mod packing;

use smallvec::{SmallVec, smallvec};

pub use kernel::Kernel;

use crate::{Op, Scalar, Type};

/// The scalars of one scalar, vector or matrix.
pub type Words<W = u64> = SmallVec<[W; 4]>;

/// Something that computes with words.
pub trait Machine {
    type Word: Copy;

    fn constant(&mut self, bits: u64) -> Self::Word;
    fn apply(&mut self, kernel: Kernel, args: &[Self::Word]) -> Self::Word;

    /// [`Machine::apply`] with the kernel of `op` on a `scalar`, for a machine that has a faster way to some ops.
    fn apply_op(&mut self, _op: Op, _scalar: Scalar, kernel: Kernel, args: &[Self::Word]) -> Self::Word {
        self.apply(kernel, args)
    }

    /// The same for [`Op::Convert`].
    fn convert(&mut self, word: Self::Word, from: Scalar, to: Scalar) -> Self::Word {
        self.apply(Kernel::convert(from, to), &[word])
    }

    /// For an op with two cases, of which the other one may have gone wrong.
    fn choose(&mut self, condition: Self::Word, a: Self::Word, b: Self::Word) -> Self::Word {
        self.apply(Kernel::SELECT, &[condition, a, b])
    }
}

/// The machine whose words are the bits themselves, as a [`Constant`](crate::Constant) holds them.
pub struct Bits;

impl Machine for Bits {
    type Word = u64;

    fn constant(&mut self, bits: u64) -> u64 {
        bits
    }

    fn apply(&mut self, kernel: Kernel, args: &[u64]) -> u64 {
        kernel.call(args)
    }
}

/// The result of a well-typed `op` on scalars, vectors and matrices.
///
/// `None` for an op that is not arithmetic: one with effects, or one that only moves parts about.
pub fn evaluate<M: Machine>(
    machine: &mut M,
    op: Op,
    operands: &[(Type, &[M::Word])],
    result: Type,
) -> Option<Words<M::Word>> {
    let &(ty, first) = operands.first()?;
    let mut math = Math { machine, scalar: ty.scalar()? };
    let to = result.scalar()?;
    match op {
        Op::Convert => Some(first.iter().map(|&word| math.convert(word, math.scalar, to)).collect()),
        Op::Bitcast => Some(math.regroup(first, math.scalar.bits(), to.bits())),
        Op::All => Some(smallvec![math.reduce(Op::And, first)]),
        Op::Any => Some(smallvec![math.reduce(Op::Or, first)]),
        _ => math
            .lanewise(op, operands)
            .or_else(|| math.geometry(op, operands))
            .or_else(|| math.packing(op, operands)),
    }
}

/// The result of a well-typed `op` that works lane by lane, on single scalars; the first is a `scalar`.
pub fn scalar(op: Op, scalar: Scalar, args: &[u64]) -> Option<u64> {
    Math { machine: &mut Bits, scalar }.try_op(op, args)
}

/// Arithmetic in one type. Each step rounds, as it would on a device.
struct Math<'m, M> {
    machine: &'m mut M,
    scalar: Scalar,
}

impl<M: Machine> Math<'_, M> {
    /// An operand of one word goes with every lane of the others.
    fn lanewise(&mut self, op: Op, operands: &[(Type, &[M::Word])]) -> Option<Words<M::Word>> {
        let op = if op == Op::MatScale { Op::Mul } else { op };
        let lanes = operands.iter().map(|(_, words)| words.len()).max()?;
        (0..lanes)
            .map(|lane| {
                let args: Words<_> = operands.iter().map(|(_, words)| words[lane % words.len()]).collect();
                self.try_op(op, &args)
            })
            .collect()
    }

    fn try_op(&mut self, op: Op, args: &[M::Word]) -> Option<M::Word> {
        if let Some(kernel) = Kernel::of(op, self.scalar) {
            return Some(self.machine.apply_op(op, self.scalar, kernel, args));
        }
        Some(match (op, args) {
            (Op::Clamp, &[x, low, high]) => {
                let raised = self.op(Op::Max, &[x, low]);
                self.op(Op::Min, &[raised, high])
            }
            (Op::Saturate, &[x]) => {
                let (zero, one) = (self.number(0.0), self.number(1.0));
                self.op(Op::Clamp, &[x, zero, one])
            }
            (Op::Rem | Op::Mod, &[x, y]) => {
                let quotient = self.op(Op::Div, &[x, y]);
                let whole = self.op(if op == Op::Rem { Op::Trunc } else { Op::Floor }, &[quotient]);
                let taken = self.mul(y, whole);
                self.sub(x, taken)
            }
            (Op::Mix, &[a, b, t]) => {
                let one = self.number(1.0);
                let rest = self.sub(one, t);
                self.dot(&[a, b], &[rest, t])
            }
            (Op::SmoothStep, &[from, to, x]) => {
                let (along, range) = (self.sub(x, from), self.sub(to, from));
                let ratio = self.op(Op::Div, &[along, range]);
                let t = self.op(Op::Saturate, &[ratio]);
                let (three, twice) = (self.number(3.0), self.op(Op::Add, &[t, t]));
                let (square, slope) = (self.mul(t, t), self.sub(three, twice));
                self.mul(square, slope)
            }
            _ => return None,
        })
    }

    fn op(&mut self, op: Op, args: &[M::Word]) -> M::Word {
        self.try_op(op, args).expect("an op that works lane by lane on this type")
    }

    fn sub(&mut self, a: M::Word, b: M::Word) -> M::Word {
        self.op(Op::Sub, &[a, b])
    }

    fn mul(&mut self, a: M::Word, b: M::Word) -> M::Word {
        self.op(Op::Mul, &[a, b])
    }

    fn number(&mut self, number: f64) -> M::Word {
        self.machine.constant(self.scalar.encode(number))
    }

    fn convert(&mut self, word: M::Word, from: Scalar, to: Scalar) -> M::Word {
        if from == to { word } else { self.machine.convert(word, from, to) }
    }

    fn reduce(&mut self, op: Op, words: &[M::Word]) -> M::Word {
        words[1..].iter().fold(words[0], |total, &word| self.op(op, &[total, word]))
    }

    fn dot(&mut self, a: &[M::Word], b: &[M::Word]) -> M::Word {
        let products: Words<_> = a.iter().zip(b).map(|(&a, &b)| self.mul(a, b)).collect();
        self.reduce(Op::Add, &products)
    }

    fn in_type(&mut self, scalar: Scalar) -> Math<'_, M> {
        Math { machine: self.machine, scalar }
    }
}
