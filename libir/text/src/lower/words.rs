//! Holds memory as an array of `u32`, where the language has no type for it: narrow scalars, atomics on `f16`, and
//! several views of one buffer.
//!
//! ```text
//! blocks[i].bytes[j]     becomes     u8(words[at / 4] >> at % 4 * 8), with at = i * 18 + 2 + j
//! ```
//!
//! A store of less than a word is two atomics, which clear and set only its own bits. So it never disturbs a
//! neighbour, and to store what is there changes nothing even for a moment.
//!
//! Needs: no pointer to a global is passed to a function; bounds are guarded.

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Builder, Diagnostic, GlobalId, InstId, Layout, Length, Local, Member, Module, Op, Ordering,
    Rewrite, Scalar, SideTable, Space, Type, TypeKind, Types, Value,
};
use kiln_passes::runtime::words::{
    arithmetic, each_index, element, from_words, relaxed, to_words, with_constant,
};

use super::layout::is_long_array;

const WORD: u32 = 4;
const ROW: u32 = 16;

/// Globals that are one memory. The first becomes its words, and no code names the others any more.
pub struct Group {
    pub globals: Vec<GlobalId>,
    /// The bytes by which the host has filled the buffer's last word, or a pointer to them.
    pub padding: Option<Value>,
}

/// The buffers that hold what a language of 32-bit scalars and `f16` cannot declare.
pub fn needs_words(module: &Module) -> SideTable<GlobalId, bool> {
    let mut needs = SideTable::default();
    let mut has_halves = false;
    for (id, global) in module.globals.iter() {
        let contents = module.types.contents(global.ty);
        needs[id] = global.space.is_buffer() && (contents.has_narrow() || contents.packed_tail);
        has_halves |= contents.has(Scalar::F16) || contents.has_narrow();
    }
    for (_, body) in module.bodies().filter(|_| has_halves) {
        body.walk(kiln_ir::Body::ROOT, &mut |_, inst| {
            if let Some(Op::Atomic(..)) = inst.op()
                && let Some((_, place)) = module.type_of(body, inst.args[0]).as_pointer()
                && let Value::Global(id) = body.root(inst.args[0])
            {
                needs[id] |= module.types.size(place) < WORD.into();
            }
        });
    }
    needs
}

/// Whether a buffer of `ty` ends in an array whose elements need not fill words.
pub fn may_end_within_a_word(types: &Types, ty: Type) -> bool {
    let stride = |(offset, array)| Some(offset | types.element(array)?.1);
    types.runtime_array(ty).and_then(stride).is_some_and(|bits: u32| !bits.is_multiple_of(WORD))
}

pub fn hold_as_words(module: &mut Module, groups: &[Group]) -> Result<(), Diagnostic> {
    let mut roots = SideTable::<GlobalId, Option<Place>>::default();
    for Group { globals, padding } in groups {
        let words = words_for(module, globals)?;
        for &id in globals {
            let (words, offset) = (globals[0].into(), Offset::default());
            roots[id] = Some(Place { words, ty: module.globals[id].ty, offset, padding: *padding });
        }
        let holder = &mut module.globals[globals[0]];
        holder.ty = words;
        if holder.init.is_some() {
            module.globals[globals[0]].init = Some(module.const_zero(words).into());
        }
    }
    for func in module.functions.ids().filter(|_| !groups.is_empty()) {
        let mut places = Places { roots: &roots, derived: SideTable::default(), refusal: None };
        module.rewrite(func, |b, id| places.visit(b, id));
        places.refusal.map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// A struct that holds the words of the largest of `globals`, or an array of buffers of one.
fn words_for(module: &mut Module, globals: &[GlobalId]) -> Result<Type, Diagnostic> {
    let (first, types) = (&module.globals[globals[0]], &mut module.types);
    let (mut size, mut is_open) = (0, false);
    for global in globals.iter().map(|&id| &module.globals[id]) {
        let contents = types.contents(global.ty);
        let shape = |ty| types.buffer_array_block(ty).map(|_| types.part_count(ty));
        if contents.override_array || shape(global.ty) != shape(first.ty) {
            let message = format!("`{}` cannot be held as words, which this target needs", global.name);
            let reason = match contents.override_array {
                true => "an override gives a length in it".into(),
                false => format!("it is not as many buffers as `{}`, which has its binding", first.name),
            };
            return Err(Diagnostic::error(E0752, message).at(global.span).note(reason));
        }
        size = size.max(types.size(types.one_buffer(global.ty)) as u32);
        is_open |= types.contents(types.one_buffer(global.ty)).runtime_array;
    }
    let words = match first.space {
        Space::Uniform => types.array(Type::vector(Scalar::U32, 4), Length::Fixed(size.div_ceil(ROW).max(1))),
        _ if is_open => types.array(Type::U32, Length::Runtime),
        _ => types.array(Type::U32, Length::Fixed(size.div_ceil(WORD).max(1))),
    };
    let block = types.lay_out_struct("Words".into(), vec![Member::new("words", words)], Layout::Std430, None);
    Ok(match types.kind(first.ty) {
        TypeKind::Array { length, .. } if types.contents(first.ty).buffer_array => {
            types.buffer_array(block, length)
        }
        _ => block,
    })
}

/// A number of bytes. The two that vary are kept apart, so that an aligned access needs no shift.
#[derive(Clone, Copy, Default)]
struct Offset {
    words: Option<Value>,
    /// With a power of two, less than a word, that divides them.
    bytes: Option<(Value, u32)>,
    constant: u32,
}

impl Offset {
    fn plus(self, bytes: u32) -> Offset {
        Offset { constant: self.constant.wrapping_add(bytes), ..self }
    }

    fn plus_elements(self, b: &mut Builder, index: Value, stride: u32) -> Offset {
        if let Some(index) = b.module.as_bits(index) {
            return self.plus((index as u32).wrapping_mul(stride));
        }
        let mut add = |sum: Option<Value>, factor| {
            let index = b.bitcast(index, Type::U32);
            let term = with_constant(b, Op::Mul, index, factor);
            sum.map_or(term, |sum| b.op(Op::Add, &[sum, term]))
        };
        if stride.is_multiple_of(WORD) {
            return Offset { words: Some(add(self.words, stride / WORD)), ..self };
        }
        let align = self.bytes.map_or(WORD, |(_, align)| align).min(1 << stride.trailing_zeros());
        Offset { bytes: Some((add(self.bytes.map(|(sum, _)| sum), stride), align)), ..self }
    }

    /// Whether so many bytes from here are sure to lie in one word.
    fn fits_a_word(self, size: u32) -> bool {
        let align = self.bytes.map_or(WORD, |(_, align)| align);
        self.constant % align + size <= align
    }

    /// The word's index, and the bit at which this starts in it.
    fn split(self, b: &mut Builder) -> (Value, Value) {
        let constant = b.u32(self.constant);
        let bytes = self.bytes.map_or(constant, |(bytes, _)| arithmetic(b, Op::Add, bytes, constant));
        let (word, byte) = (with_constant(b, Op::Shr, bytes, 2), with_constant(b, Op::And, bytes, WORD - 1));
        (
            self.words.map_or(word, |words| arithmetic(b, Op::Add, words, word)),
            with_constant(b, Op::Shl, byte, 3),
        )
    }
}

/// What a pointer has become.
#[derive(Clone, Copy)]
struct Place {
    /// A pointer to the struct that holds the words, or to an array of buffers.
    words: Value,
    /// The stored type that the pointer had.
    ty: Type,
    offset: Offset,
    padding: Option<Value>,
}

struct Places<'a> {
    roots: &'a SideTable<GlobalId, Option<Place>>,
    derived: SideTable<Local, Option<Place>>,
    refusal: Option<Diagnostic>,
}

impl Places<'_> {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let (inst, args) = (&b.body[id], b.body[id].args.clone());
        let place = args.first().and_then(|&pointer| match pointer {
            Value::Global(id) => self.roots[id],
            _ => self.derived[pointer.as_local()?],
        });
        let (Some(op), Some(place), result) = (inst.op(), place, inst.result()) else { return Rewrite::Keep };
        let part = match op {
            Op::Member(index) => {
                let index = b.u32(index);
                place.part(b, index)
            }
            Op::Index => place.part(b, args[1]),
            Op::Load => return Rewrite::Replace(place.load(b)),
            Op::Store => {
                place.store(b, args[1]);
                return Rewrite::Remove;
            }
            Op::ArrayLength => return Rewrite::Replace(place.length(b)),
            Op::WorkgroupUniformLoad => {
                let ty = b.module.types.plain(place.ty);
                return Rewrite::Replace(place.load_with(b, op, ty));
            }
            Op::Atomic(op, _) if b.module.types.size(place.ty) <= WORD.into() => {
                let old = place.atomic(b, op, &args[1..]);
                return result.map(|_| old).into();
            }
            _ => {
                let what = format!("`{}` of {}", op.name(), b.module.types.display(place.ty));
                let message = format!("this target has no {what} in memory that it holds as words");
                self.refusal.get_or_insert(Diagnostic::error(E0752, message).at(b.span));
                return result.map(|result| b.zero(b.body[result].ty)).into();
            }
        };
        self.derived[result.expect("a pointer")] = Some(part);
        Rewrite::Remove
    }
}

impl Place {
    fn part(self, b: &mut Builder, index: Value) -> Place {
        let types = &b.module.types;
        if let Some(block) = types.buffer_array_block(self.ty) {
            return Place { words: b.index(self.words, index), ty: block, ..self };
        }
        if let Some((ty, stride)) = types.element(self.ty) {
            return Place { ty, offset: self.offset.plus_elements(b, index, stride), ..self };
        }
        let member = b.module.as_bits(index).and_then(|index| types.part(self.ty, index as u32));
        let (ty, offset) = member.expect("a member of a struct");
        Place { ty, offset: self.offset.plus(offset), ..self }
    }

    fn length(self, b: &mut Builder) -> Value {
        if let Some(count) = b.module.types.part_count(self.ty) {
            return b.u32(count);
        }
        let (_, stride) = b.module.types.element(self.ty).expect("an array");
        let words = b.op(Op::Member(0), &[self.words]);
        let count = b.op(Op::ArrayLength, &[words]);
        let bytes = with_constant(b, Op::Mul, count, WORD);
        let bytes = self.padding.map_or(bytes, |padding| {
            let padding = if b.type_of(padding).is_pointer() { b.load(padding) } else { padding };
            b.op(Op::Sub, &[bytes, padding])
        });
        let start = self.offset.constant;
        let bytes = if start == 0 { bytes } else { with_constant(b, Op::Max, bytes, start) };
        let room = with_constant(b, Op::Sub, bytes, start);
        with_constant(b, Op::Div, room, stride)
    }

    /// A pointer to the word in which this starts, and the bit at which it does.
    fn word(self, b: &mut Builder) -> (Value, Value) {
        let (index, shift) = self.offset.split(b);
        let words = b.op(Op::Member(0), &[self.words]);
        if b.module.types.element(b.pointee(words)).is_some_and(|(element, _)| element == Type::U32) {
            return (b.index(words, index), shift);
        }
        let (row, column) = (with_constant(b, Op::Shr, index, 2), with_constant(b, Op::And, index, 3));
        let row = b.index(words, row);
        (b.index(row, column), shift)
    }

    fn next_word(self) -> Place {
        Place { offset: self.offset.plus(WORD), ..self }
    }

    fn load(self, b: &mut Builder) -> Value {
        let ty = b.module.types.plain(self.ty);
        self.load_with(b, Op::Load, ty)
    }

    /// `load` is the op that reads a word, and `ty` the type of the value.
    fn load_with(self, b: &mut Builder, load: Op, ty: Type) -> Value {
        let size = b.module.types.size(ty) as u32;
        if let Some((scalar, lanes)) =
            ty.as_lanes().filter(|&(_, lanes)| lanes == 1 || self.offset.fits_a_word(size))
        {
            let (low, shift) = self.word(b);
            let low = b.op(load, &[low]);
            let mut words = vec![shifted(b, Op::Shr, low, shift)];
            if size > WORD {
                let (high, _) = self.next_word().word(b);
                words.push(b.op(load, &[high]));
            }
            let lanes: Vec<Value> = (0..lanes.into())
                .map(|lane: u32| from_words(b, scalar, &words, lane * scalar.bytes()))
                .collect();
            return b.construct(ty, &lanes);
        }
        let count = b.module.types.part_count(ty).unwrap_or(0);
        let load_part = |b: &mut Builder, index| {
            let part = self.part(b, index);
            let ty = b.module.types.plain(part.ty);
            part.load_with(b, load, ty)
        };
        if is_long_array(&b.module.types, ty) {
            let copy = b.var(ty, None);
            each_index(b, count, false, |b, index| {
                let (value, place) = (load_part(b, index), b.index(copy, index));
                b.store(place, value);
            });
            return b.load(copy);
        }
        let mut parts = Vec::new();
        each_index(b, count, true, |b, index| parts.push(load_part(b, index)));
        b.construct(ty, &parts)
    }

    fn store(self, b: &mut Builder, value: Value) {
        let ty = b.type_of(value);
        let size = b.module.types.size(ty) as u32;
        if ty.as_scalar().is_some() && size >= WORD {
            for (word, place) in to_words(b, value).into_iter().zip([self, self.next_word()]) {
                let (pointer, _) = place.word(b);
                b.store(pointer, word);
            }
        } else if ty.as_lanes().is_some() && self.offset.fits_a_word(size) {
            let mut field = b.u32(0);
            for (lane, index) in b.parts(value).into_iter().zip(0..) {
                let bits = to_words(b, lane)[0];
                let bits = with_constant(b, Op::Shl, bits, index * 8 * size / u32::from(ty.lanes()));
                field = arithmetic(b, Op::Or, field, bits);
            }
            self.store_field(b, field, size);
        } else {
            let count = b.module.types.part_count(ty).unwrap_or(0);
            each_index(b, count, !is_long_array(&b.module.types, ty), |b, index| {
                let (place, part) = (self.part(b, index), element(b, value, index));
                place.store(b, part);
            });
        }
    }

    /// Stores the `size` bytes of `field`, which lie in one word.
    fn store_field(self, b: &mut Builder, field: Value, size: u32) {
        let (word, shift) = self.word(b);
        if size == WORD {
            return b.store(word, field);
        }
        let (field, others) = (shifted(b, Op::Shl, field, shift), other_bits(b, size, shift));
        let kept = b.op(Op::Or, &[others, field]);
        b.effect(relaxed(AtomicOp::And), &[word, kept]);
        b.effect(relaxed(AtomicOp::Or), &[word, field]);
    }

    /// Gives the value that was there.
    fn atomic(self, b: &mut Builder, op: AtomicOp, operands: &[Value]) -> Value {
        let scalar = self.ty.as_scalar().expect("atomics are on scalars");
        let (word, shift) = self.word(b);
        let take = |b: &mut Builder, word| {
            let field = shifted(b, Op::Shr, word, shift);
            from_words(b, scalar, &[field], 0)
        };
        let is_on_bits = match op.combiner() {
            Some(Op::Min | Op::Max) => scalar.is_unsigned(),
            Some(_) => scalar.is_integer(),
            None => true,
        };
        let old = if op == AtomicOp::Load || is_on_bits && scalar.bytes() == WORD {
            let mut args = vec![word];
            args.extend(operands.iter().map(|&operand| b.bitcast(operand, Type::U32)));
            b.emit(relaxed(op), &args, None).unwrap_or(shift)
        } else {
            b.update_by_exchange(word, Ordering::Relaxed, |b, whole| {
                let old = take(b, whole);
                let new = match (op.combiner(), operands) {
                    (Some(combiner), _) => b.op(combiner, &[old, operands[0]]),
                    (None, &[expected, new]) => {
                        let is_expected = b.op(Op::Eq, &[old, expected]);
                        b.op(Op::Select, &[is_expected, new, old])
                    }
                    (None, _) => operands[0],
                };
                let (field, others) = (to_words(b, new)[0], other_bits(b, scalar.bytes(), shift));
                let both = [shifted(b, Op::Shl, field, shift), arithmetic(b, Op::And, whole, others)];
                b.op(Op::Or, &both)
            })
        };
        take(b, old)
    }
}

fn shifted(b: &mut Builder, op: Op, word: Value, shift: Value) -> Value {
    if b.module.is_zero(shift) { word } else { arithmetic(b, op, word, shift) }
}

/// The bits of a word that lie outside `size` bytes from the bit `shift` on.
fn other_bits(b: &mut Builder, size: u32, shift: Value) -> Value {
    let own = b.u32(u32::MAX >> (32 - 8 * size));
    let own = shifted(b, Op::Shl, own, shift);
    with_constant(b, Op::Xor, own, u32::MAX)
}
