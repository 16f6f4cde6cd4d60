//! Expansions of the ops that pack lanes into a word, by WGSL's formulas.

use kiln_ir::{Op, Scalar, Type, Value};

use super::Expander;
use crate::lower::scalar_of;

const TWO_HALVES: Type = Type::vector(Scalar::F16, 2);

impl Expander<'_, '_> {
    pub(super) fn on_packed(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let &x = args.first()?;
        Some(match op {
            Op::Pack4xI8 | Op::Pack4xU8 => self.pack(x),
            Op::Pack4x8Snorm | Op::Pack2x16Snorm => self.pack_normalized(x, Scalar::I32),
            Op::Pack4x8Unorm | Op::Pack2x16Unorm => self.pack_normalized(x, Scalar::U32),
            Op::Pack2x16Float => {
                let halves = self.b.convert(x, TWO_HALVES);
                self.b.bitcast(halves, Type::U32)
            }
            Op::Unpack4xI8 => self.unpack(x, Scalar::I32, 4),
            Op::Unpack4xU8 => self.unpack(x, Scalar::U32, 4),
            Op::Unpack4x8Snorm => self.unpack_normalized(x, Scalar::I32, 4),
            Op::Unpack4x8Unorm => self.unpack_normalized(x, Scalar::U32, 4),
            Op::Unpack2x16Snorm => self.unpack_normalized(x, Scalar::I32, 2),
            Op::Unpack2x16Unorm => self.unpack_normalized(x, Scalar::U32, 2),
            Op::Unpack2x16Float => {
                let halves = self.b.bitcast(x, TWO_HALVES);
                self.convert(halves, Scalar::F32)
            }
            Op::Dot4I8Packed | Op::Dot4U8Packed => {
                let unpack = if op == Op::Dot4I8Packed { Op::Unpack4xI8 } else { Op::Unpack4xU8 };
                let vectors = [x, args[1]].map(|word| self.op(unpack, &[word]));
                self.op(Op::Dot, &vectors)
            }
            // Lanes with their top bit set count 256 more than they do as signed ones.
            Op::Dot4I8U8Packed => {
                let tops = self.shift(Op::Shr, args[1], 7);
                let tops = self.with_bits(Op::And, tops, 0x0101_0101);
                let [signed, lacking] = [args[1], tops].map(|word| self.op(Op::Dot4I8Packed, &[x, word]));
                let lacking = self.shift(Op::Shl, lacking, 8);
                self.add(signed, lacking)
            }
            _ => return None,
        })
    }

    /// A `Bitcast` to lanes of another width, by way of 32-bit words.
    pub(super) fn regroup(&mut self, x: Value, ty: Type) -> Option<Value> {
        let (from, to) = (scalar_of(self.ty(x)), scalar_of(ty));
        if from.bits() == to.bits() {
            return None;
        }
        let (mut words, mut lanes) = (Vec::new(), Vec::new());
        for group in self.b.parts(x).chunks(if from == Scalar::F16 { 2 } else { 1 }) {
            match from.bits() {
                16 => {
                    let halves = self.b.construct(TWO_HALVES, group);
                    let floats = self.convert(halves, Scalar::F32);
                    words.push(self.op(Op::Pack2x16Float, &[floats]));
                }
                32 => words.push(self.b.bitcast(group[0], Type::U32)),
                _ => {
                    let low = self.b.bitcast(group[0], Type::U64);
                    let high = self.shift(Op::Shr, low, 32);
                    words.extend([low, high].map(|half| self.convert(half, Scalar::U32)));
                }
            }
        }
        for group in words.chunks(if to.bits() == 64 { 2 } else { 1 }) {
            match to.bits() {
                16 => {
                    let floats = self.op(Op::Unpack2x16Float, group);
                    let halves = self.convert(floats, Scalar::F16);
                    lanes.extend(self.b.parts(halves));
                }
                32 => lanes.push(self.b.bitcast(group[0], to.ty())),
                _ => {
                    let [low, high] = [0, 1].map(|half| self.convert(group[half], Scalar::U64));
                    let high = self.shift(Op::Shl, high, 32);
                    let both = self.op(Op::Or, &[low, high]);
                    lanes.push(self.b.bitcast(both, to.ty()));
                }
            }
        }
        Some(self.b.construct(ty, &lanes))
    }

    /// The low bits of each integer lane, side by side.
    fn pack(&mut self, lanes: Value) -> Value {
        let width = 32 / u32::from(self.ty(lanes).lanes());
        let lanes = self.convert(lanes, Scalar::U32);
        let lanes = self.with_bits(Op::And, lanes, (1 << width) - 1);
        let mut fields = self.b.parts(lanes);
        for (field, index) in fields.iter_mut().zip(0..).skip(1) {
            *field = self.shift(Op::Shl, *field, index * width);
        }
        self.fold(Op::Or, &fields)
    }

    fn pack_normalized(&mut self, x: Value, field: Scalar) -> Value {
        let limits = [x, self.like(x, if field.is_signed() { -1.0 } else { 0.0 }), self.like(x, 1.0)];
        let clamped = self.op(Op::Clamp, &limits);
        let scaled = self.with(Op::Mul, clamped, greatest_field(field, self.ty(x).lanes()));
        let raised = self.with(Op::Add, scaled, 0.5);
        let rounded = self.op(Op::Floor, &[raised]);
        let fields = self.convert(rounded, field);
        self.pack(fields)
    }

    /// Moves each field to the top, and then down with its sign.
    fn unpack(&mut self, word: Value, field: Scalar, lanes: u8) -> Value {
        let width = 32 / u32::from(lanes);
        let word = self.convert(word, field);
        let fields: Vec<Value> = (0..u32::from(lanes))
            .map(|index| {
                let above = 32 - width * (index + 1);
                let raised = if above == 0 { word } else { self.shift(Op::Shl, word, above) };
                self.shift(Op::Shr, raised, 32 - width)
            })
            .collect();
        self.b.construct(Type::vector(field, lanes), &fields)
    }

    fn unpack_normalized(&mut self, word: Value, field: Scalar, lanes: u8) -> Value {
        let fields = self.unpack(word, field, lanes);
        let fields = self.convert(fields, Scalar::F32);
        let scaled = self.with(Op::Div, fields, greatest_field(field, lanes));
        if field.is_signed() { self.with(Op::Max, scaled, -1.0) } else { scaled }
    }
}

fn greatest_field(field: Scalar, lanes: u8) -> f64 {
    f64::from((1u32 << (32 / lanes - u8::from(field.is_signed()))) - 1)
}
