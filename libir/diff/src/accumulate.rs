//! Adds derivatives into memory.

use kiln_ir::{
    AtomicOp, Builder, Exit, Flags, Global, GlobalId, Length, Op, Ordering, Role, Scalar, Type, Value,
};
use kiln_passes::analysis::AccessPath;

use crate::tangent;

/// Whether other invocations may add to a place at the same time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Private,
    Shared,
}

/// `value` is a tangent of what `pointer` holds.
pub(crate) fn add_to(b: &mut Builder, pointer: Value, value: Value, sharing: Sharing) {
    let ty = b.type_of(value);
    if ty.as_lanes().is_some() {
        return add_to_leaf(b, pointer, value, sharing);
    }
    let copy = b.var(ty, Some(value));
    tangent::for_each_leaf(b, [pointer, copy], &mut |b, [place, part]| {
        let part = b.load(part);
        add_to_leaf(b, place, part, sharing);
    });
}

fn add_to_leaf(b: &mut Builder, pointer: Value, value: Value, sharing: Sharing) {
    let (stored, ty) = (b.pointee(pointer), b.type_of(value));
    if sharing == Sharing::Private {
        let old = b.load(pointer);
        let old = b.convert(old, ty);
        let sum = b.op(Op::Add, &[old, value]);
        let sum = b.convert(sum, stored);
        return b.store(pointer, sum);
    }
    for (lane, value) in (0..).zip(b.parts(value)) {
        let place = if ty.is_vector() { b.part_pointer(pointer, lane) } else { pointer };
        match stored.scalar().filter(|&scalar| tangent::is_narrow_float(scalar)) {
            Some(scalar) => add_within_word(b, place, value, scalar),
            None => b.effect(Op::Atomic(AtomicOp::Add, Ordering::Relaxed), &[place, value]),
        }
    }
}

/// No atomic on a narrow float is portable, so this exchanges the word around it, in a view of the buffer.
fn add_within_word(b: &mut Builder, place: Value, value: Value, scalar: Scalar) {
    let path = AccessPath::new(b.module, &b.body, place);
    let view = word_view(b, path.root.as_global().expect("only a buffer's gradient is narrow"));
    let mut is_wanted = b.with_number(Op::Ne, value, 0.0);
    let (constant, scaled) = path.byte_offset(b.module);
    let mut bytes = b.u32(constant as u32);
    for (index, stride) in scaled {
        let index = b.bitcast(index, Type::U32);
        let moved = b.with_number(Op::Mul, index, stride.into());
        bytes = b.op(Op::Add, &[bytes, moved]);
    }
    // The view knows nothing of the arrays' own ends.
    for (step, index) in path.indices() {
        let length = match b.module.types.part_count(step.whole) {
            Some(count) => b.u32(count),
            None => b.op(Op::ArrayLength, &[b.body[step.inst].args[0]]),
        };
        let index = b.bitcast(index, Type::U32);
        let is_inside = b.op(Op::Lt, &[index, length]);
        is_wanted = b.op(Op::And, &[is_wanted, is_inside]);
    }
    b.if_then(is_wanted, |b| {
        let (word, byte) = (b.with_number(Op::Shr, bytes, 2.0), b.with_number(Op::And, bytes, 3.0));
        let (offset, count) = (b.with_number(Op::Mul, byte, 8.0), b.u32(scalar.bits()));
        // The last word may be partly beyond the buffer's length, where a guard would drop it.
        b.flags = Flags::IN_BOUNDS;
        let word = b.index(view.into(), word);
        b.flags = Flags::NONE;
        let bits_type = Scalar::integer_of(scalar.bits(), false).expect("an integer as wide").ty();
        b.update_by_exchange(word, Ordering::Relaxed, |b, word| {
            let old = b.op(Op::ExtractBits, &[word, offset, count]);
            let old = b.convert(old, bits_type);
            let old = b.bitcast(old, scalar.ty());
            let old = b.convert(old, Type::F32);
            let sum = b.op(Op::Add, &[old, value]);
            let sum = b.convert(sum, scalar.ty());
            let sum = b.bitcast(sum, bits_type);
            let sum = b.convert(sum, Type::U32);
            b.op(Op::InsertBits, &[word, sum, offset, count])
        });
        Exit::DONE
    });
}

fn word_view(b: &mut Builder, buffer: GlobalId) -> GlobalId {
    let ty = b.module.types.array(Type::U32, Length::Runtime);
    let globals = &mut b.module.globals;
    (globals[buffer].qualifiers.view, globals[buffer].qualifiers.aliased) = (true, true);
    let name = format!("{}_words", globals[buffer].name).into();
    let view = Global { name, ty, role: Role::Declared, ..globals[buffer].clone() };
    let existing = globals.iter().find(|(_, global)| **global == view).map(|(id, _)| id);
    existing.unwrap_or_else(|| globals.push(view))
}
