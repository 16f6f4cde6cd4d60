//! Ops that join lanes into wider words, or split them.

use smallvec::smallvec;

use super::{Kernel, Machine, Math, Words};
use crate::{Op, Scalar, Type};

/// What the fields of a packed `u32` stand for.
#[derive(Clone, Copy)]
enum Field {
    Snorm,
    Unorm,
    Half,
    Integer(Scalar),
}

impl<M: Machine> Math<'_, M> {
    pub(super) fn packing(&mut self, op: Op, operands: &[(Type, &[M::Word])]) -> Option<Words<M::Word>> {
        let first = operands[0].1;
        Some(match op {
            Op::Pack4x8Snorm | Op::Pack2x16Snorm => self.pack(first, Field::Snorm),
            Op::Pack4x8Unorm | Op::Pack2x16Unorm => self.pack(first, Field::Unorm),
            Op::Pack2x16Float => self.pack(first, Field::Half),
            Op::Pack4xI8 | Op::Pack4xU8 => self.pack(first, Field::Integer(self.scalar)),
            Op::Unpack4x8Snorm => self.unpack(first[0], 8, Field::Snorm),
            Op::Unpack4x8Unorm => self.unpack(first[0], 8, Field::Unorm),
            Op::Unpack2x16Snorm => self.unpack(first[0], 16, Field::Snorm),
            Op::Unpack2x16Unorm => self.unpack(first[0], 16, Field::Unorm),
            Op::Unpack2x16Float => self.unpack(first[0], 16, Field::Half),
            Op::Unpack4xI8 => self.unpack(first[0], 8, Field::Integer(Scalar::I32)),
            Op::Unpack4xU8 => self.unpack(first[0], 8, Field::Integer(Scalar::U32)),
            Op::Dot4I8Packed | Op::Dot4U8Packed | Op::Dot4I8U8Packed => {
                let [left, right] = [op != Op::Dot4U8Packed, op == Op::Dot4I8Packed]
                    .map(|is_signed| Field::Integer(Scalar::U32.with_sign(is_signed)));
                let (a, b) = (self.unpack(first[0], 8, left), self.unpack(operands[1].1[0], 8, right));
                smallvec![self.dot(&a, &b)]
            }
            _ => return None,
        })
    }

    /// The low `from` bits of each word, as words of `to` bits. The first word holds the lowest bits.
    pub(super) fn regroup(&mut self, words: &[M::Word], from: u32, to: u32) -> Words<M::Word> {
        if from > to {
            return words.iter().flat_map(|&word| self.split(word, from, to, Scalar::U64)).collect();
        }
        let mut wide = self.in_type(Scalar::U64);
        let width = wide.machine.constant(from.into());
        let join = |group: &[M::Word]| {
            (1..group.len()).fold(group[0], |joined, index| {
                let offset = wide.machine.constant(index as u64 * u64::from(from));
                wide.op(Op::InsertBits, &[joined, group[index], offset, width])
            })
        };
        words.chunks((to / from) as usize).map(join).collect()
    }

    fn split(&mut self, word: M::Word, from: u32, to: u32, scalar: Scalar) -> Words<M::Word> {
        let width = self.machine.constant(to.into());
        (0..from / to)
            .map(|index| {
                let offset = self.machine.constant((index * to).into());
                self.in_type(scalar).op(Op::ExtractBits, &[word, offset, width])
            })
            .collect()
    }

    fn pack(&mut self, lanes: &[M::Word], field: Field) -> Words<M::Word> {
        let width = 32 / lanes.len() as u32;
        let fields: Words<_> = lanes
            .iter()
            .map(|&lane| match field {
                Field::Snorm => self.quantize(lane, -1.0, width - 1),
                Field::Unorm => self.quantize(lane, 0.0, width),
                Field::Half => self.convert(lane, Scalar::F32, Scalar::F16),
                Field::Integer(_) => lane,
            })
            .collect();
        self.regroup(&fields, width, 32)
    }

    fn quantize(&mut self, lane: M::Word, low: f64, digits: u32) -> M::Word {
        let (low, high, steps) = (self.number(low), self.number(1.0), self.number(steps(digits)));
        let clamped = self.op(Op::Clamp, &[lane, low, high]);
        let scaled = self.mul(clamped, steps);
        let nearest = |bits| (libm::floor(Scalar::F32.decode(bits) + 0.5) as i32 as u32).into();
        self.machine.apply(Kernel::Unary(nearest), &[scaled])
    }

    fn unpack(&mut self, word: M::Word, width: u32, field: Field) -> Words<M::Word> {
        let scalar = match field {
            Field::Snorm => Scalar::I32,
            Field::Unorm | Field::Half => Scalar::U32,
            Field::Integer(scalar) => scalar,
        };
        let fields = self.split(word, 32, width, scalar);
        let mut float = self.in_type(Scalar::F32);
        let decode = |&bits| match field {
            Field::Snorm | Field::Unorm => {
                let whole = float.convert(bits, scalar, Scalar::F32);
                let steps = float.number(steps(width - u32::from(scalar.is_signed())));
                let (fraction, low) = (float.op(Op::Div, &[whole, steps]), float.number(-1.0));
                float.op(Op::Max, &[fraction, low])
            }
            Field::Half => float.convert(bits, Scalar::F16, Scalar::F32),
            Field::Integer(_) => bits,
        };
        fields.iter().map(decode).collect()
    }
}

/// The field that stands for 1.0, given how many bits hold its magnitude.
fn steps(digits: u32) -> f64 {
    f64::from((1u32 << digits) - 1)
}
