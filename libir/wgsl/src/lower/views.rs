//! Buffer views: memory of no type, read and written as any.
//!
//! A `buffer` is an array of words in the IR. A pointer into one is no pointer there, but a `vec2<u32>` of the byte at
//! which it starts and the byte at which its view ends, and the buffer is known at compile time. Each access goes
//! scalar by scalar:
//!
//! ```text
//! bufferView<Light>(&data, at).power        bitcast<f32>(data[(at + 12) / 4])
//! ```

use kiln_ir::{AtomicOp, GlobalId, Length, Op, Ordering, Scalar, Span, Type, TypeKind, Value, Values};

use super::{Code, Operand, Reference};
use crate::types::Ty;

/// The type in the IR of a pointer into a buffer.
pub(super) const VIEW: Type = Type::vector(Scalar::U32, 2);

/// Where a view starts that does not fit in its buffer. That is past any buffer, so its accesses are out of bounds.
const NOWHERE: u32 = 1 << 31;

/// The buffer that a view is of. `None` while a function is only checked, and has no caller to say.
pub(super) type Viewed = Option<GlobalId>;

#[derive(Clone, Copy)]
pub(super) struct View {
    pub buffer: Viewed,
    pub start: Value,
    pub end: Value,
}

impl Code<'_> {
    #[inline]
    pub(super) fn is_view(&self, pointer: Value) -> bool {
        !self.views.is_empty() && self.views.contains_key(&pointer)
    }

    pub(super) fn view(&mut self, pointer: Value) -> View {
        View {
            buffer: self.views[&pointer],
            start: self.b.extract(pointer, 0),
            end: self.b.extract(pointer, 1),
        }
    }

    /// The value that stands for a pointer.
    pub(super) fn view_pointer(&mut self, View { buffer, start, end }: View) -> Value {
        let pointer = self.b.construct(VIEW, &[start, end]);
        self.views.insert(pointer, buffer);
        pointer
    }

    /// All of the variable `buffer`, which has so many `bytes`.
    pub(super) fn whole_view(&mut self, buffer: Value, bytes: Length) -> Value {
        let end = match bytes {
            Length::Fixed(bytes) => self.b.u32(bytes),
            Length::Override(id) => self.b.bitcast(Value::Override(id), Type::U32),
            Length::Runtime => {
                let words = self.b.op(Op::ArrayLength, &[buffer]);
                self.b.with_number(Op::Mul, words, 4.0)
            }
        };
        let start = self.b.u32(0);
        self.view_pointer(View { buffer: buffer.as_global(), start, end })
    }

    /// A pointer to a buffer as one to a buffer of fewer `bytes`.
    pub(super) fn narrow_view(&mut self, pointer: Value, bytes: Length) -> Value {
        let Length::Fixed(bytes) = bytes else { return pointer };
        let view = View { end: self.b.u32(bytes), ..self.view(pointer) };
        self.view_pointer(view)
    }

    /// `start`, or nowhere unless it `fits`.
    pub(super) fn start_if(&mut self, fits: Value, start: Value) -> Value {
        let nowhere = self.b.u32(NOWHERE);
        self.b.op(Op::Select, &[fits, start, nowhere])
    }

    /// What `Member` or `Index` would give on a real pointer to `whole`.
    pub(super) fn view_part(&mut self, whole: Reference, op: Op, args: &[Value]) -> Value {
        let (view, ir) = (self.view(whole.pointer), self.ir(whole.ty));
        let start = match op {
            Op::Member(position) => {
                let (_, offset) = self.b.module.types.part(ir, position).expect("it has that member");
                self.b.with_number(Op::Add, view.start, offset.into())
            }
            _ => {
                let (_, stride) = self.b.module.types.element(ir).expect("it has elements");
                let (index, count) = (self.b.bitcast(args[1], Type::U32), self.view_length(view, whole.ty));
                let offset = self.b.with_number(Op::Mul, index, stride.into());
                let (fits, start) =
                    (self.b.op(Op::Lt, &[index, count]), self.b.op(Op::Add, &[view.start, offset]));
                self.start_if(fits, start)
            }
        };
        self.view_pointer(View { start, ..view })
    }

    /// How many elements the `array` at `view` has.
    pub(super) fn view_length(&mut self, view: View, array: Ty) -> Value {
        let ir = self.ir(array);
        if let Some(count) = self.b.module.types.part_count(ir) {
            return self.b.u32(count);
        }
        let (_, stride) = self.b.module.types.element(ir).expect("an array");
        let end = self.b.op(Op::Max, &[view.end, view.start]);
        let bytes = self.b.op(Op::Sub, &[end, view.start]);
        self.b.with_number(Op::Div, bytes, stride.into())
    }

    /// `load` is the op that reads each word.
    pub(super) fn load_view(&mut self, place: Reference, load: Op, span: Span) -> Operand {
        self.b.span = span;
        let (view, ir) = (self.view(place.pointer), self.ir(place.ty));
        let value = match view.buffer {
            Some(buffer) => Words { b: &mut self.b, buffer: buffer.into(), load }.read(view.start, ir),
            None => self.b.zero(ir),
        };
        Operand { ty: place.ty, value, phase: super::Phase::Runtime, span }
    }

    pub(super) fn store_view(&mut self, pointer: Value, value: Value) {
        if let View { buffer: Some(buffer), start, .. } = self.view(pointer) {
            Words { b: &mut self.b, buffer: buffer.into(), load: Op::Load }.write(start, value);
        }
    }
}

/// Moves values to and from the words of one buffer. `at` counts bytes.
struct Words<'w, 'm> {
    b: &'w mut kiln_ir::Builder<'m>,
    buffer: Value,
    load: Op,
}

impl Words<'_, '_> {
    fn read(&mut self, at: Value, ty: Type) -> Value {
        match self.b.module.types.kind(ty) {
            TypeKind::Scalar(Scalar::F16) => {
                // Another invocation may be storing the other half.
                let (space, _) = self.b.type_of(self.buffer).as_pointer().expect("a pointer");
                let is_raced = space.is_shared() && self.load == Op::Load;
                let load = if is_raced { Op::Atomic(AtomicOp::Load, Ordering::Relaxed) } else { self.load };
                let (word, shift) = (self.word(at), self.shift_of_half(at));
                let word = self.b.op(load, &[word]);
                let lowered = self.b.op(Op::Shr, &[word, shift]);
                let halves = self.b.bitcast(lowered, Type::vector(Scalar::F16, 2));
                self.b.extract(halves, 0)
            }
            TypeKind::Scalar(scalar) if scalar.bytes() == 4 => {
                let word = self.word(at);
                let word = self.b.op(self.load, &[word]);
                self.b.bitcast(word, ty)
            }
            TypeKind::Scalar(_) => {
                let words = self.read(at, Type::vector(Scalar::U32, 2));
                self.b.bitcast(words, ty)
            }
            TypeKind::Array { element, .. } => {
                let array = self.b.var(ty, None);
                self.each_element(at, array, |words, at, slot| {
                    let value = words.read(at, element);
                    words.b.store(slot, value);
                });
                self.b.load(array)
            }
            _ => {
                let parts: Values =
                    self.parts(at, ty).into_iter().map(|(at, part)| self.read(at, part)).collect();
                self.b.construct(ty, &parts)
            }
        }
    }

    fn write(&mut self, at: Value, value: Value) {
        let ty = self.b.type_of(value);
        match self.b.module.types.kind(ty) {
            TypeKind::Scalar(Scalar::F16) => {
                let (word, shift, zero) = (self.word(at), self.shift_of_half(at), self.b.zero(ty));
                let halves = self.b.construct(Type::vector(Scalar::F16, 2), &[value, zero]);
                let (bits, mask) = (self.b.bitcast(halves, Type::U32), self.b.u32(0xffff));
                let [bits, mask] = [bits, mask].map(|low| self.b.op(Op::Shl, &[low, shift]));
                let others = self.b.op(Op::Not, &[mask]);
                self.b.effect(Op::Atomic(AtomicOp::And, Ordering::Relaxed), &[word, others]);
                self.b.effect(Op::Atomic(AtomicOp::Or, Ordering::Relaxed), &[word, bits]);
            }
            TypeKind::Scalar(scalar) if scalar.bytes() == 4 => {
                let (word, bits) = (self.word(at), self.b.bitcast(value, Type::U32));
                self.b.store(word, bits);
            }
            TypeKind::Scalar(_) => {
                let words = self.b.bitcast(value, Type::vector(Scalar::U32, 2));
                self.write(at, words);
            }
            TypeKind::Array { .. } => {
                let array = self.b.var(ty, Some(value));
                self.each_element(at, array, |words, at, slot| {
                    let element = words.b.load(slot);
                    words.write(at, element);
                });
            }
            _ => {
                for ((at, _), position) in self.parts(at, ty).into_iter().zip(0..) {
                    let part = self.b.extract(value, position);
                    self.write(at, part);
                }
            }
        }
    }

    /// A loop over the variable `array`, with the place in the buffer and the pointer of each element.
    fn each_element(&mut self, at: Value, array: Value, visit: impl FnOnce(&mut Words, Value, Value)) {
        let (ty, buffer, load) = (self.b.pointee(array), self.buffer, self.load);
        let (_, stride) = self.b.module.types.element(ty).expect("an array");
        let [first, end, step] =
            [0, self.b.module.types.part_count(ty).expect("it is fixed"), 1].map(|it| self.b.u32(it));
        self.b.for_range(first, end, step, |b, index| {
            let offset = b.with_number(Op::Mul, index, stride.into());
            let (at, slot) = (b.op(Op::Add, &[at, offset]), b.index(array, index));
            visit(&mut Words { b, buffer, load }, at, slot);
        });
    }

    /// The place and the type of each lane, column or member.
    fn parts(&mut self, at: Value, ty: Type) -> Vec<(Value, Type)> {
        let parts: Vec<_> = (0..).map_while(|position| self.b.module.types.part(ty, position)).collect();
        parts
            .into_iter()
            .map(|(part, offset)| (self.b.with_number(Op::Add, at, offset.into()), part))
            .collect()
    }

    fn word(&mut self, at: Value) -> Value {
        let index = self.b.with_number(Op::Shr, at, 2.0);
        self.b.index(self.buffer, index)
    }

    /// How many bits of its word lie below the half at `at`.
    fn shift_of_half(&mut self, at: Value) -> Value {
        let bytes = self.b.with_number(Op::And, at, 2.0);
        self.b.with_number(Op::Mul, bytes, 8.0)
    }
}
