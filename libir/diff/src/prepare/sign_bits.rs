//! Spells as arithmetic the floats that are made from another's bits with only the sign changed, as by `copysign`.
//!
//! ```text
//! float(bits(x) & 0x7fffffff | s)    becomes    select(bits(x) == (bits(x) & 0x7fffffff | s), x, -x)
//! ```

use kiln_ir::{Builder, Class, Module, Op, Rewrite, Type, Value};

/// How many ops on the bits are looked through.
const MOST_STEPS: u32 = 4;

pub(super) fn respell_sign_changes(module: &mut Module) {
    module.rewrite_ops(|b, op, args, ty| {
        let Some(ty) =
            ty.filter(|ty| op == Op::Bitcast && ty.scalar().is_some_and(|it| Class::Float.admits(it)))
        else {
            return Rewrite::Keep;
        };
        let Some((bits, x)) = magnitude_source(b, args[0], ty, MOST_STEPS) else { return Rewrite::Keep };
        let (is_unchanged, negated) = (b.op(Op::Eq, &[args[0], bits]), b.op(Op::Neg, &[x]));
        Rewrite::Replace(b.op(Op::Select, &[is_unchanged, x, negated]))
    });
}

/// The bits of the float of type `ty` from which `bits` has all but its sign, and that float.
fn magnitude_source(b: &Builder, bits: Value, ty: Type, steps: u32) -> Option<(Value, Value)> {
    let (scalar, steps) = (ty.scalar()?, steps.checked_sub(1)?);
    let sign = 1 << (scalar.bits() - 1);
    let (op, args) = b.body.def_op(bits).filter(|_| b.type_of(bits).lanes() == ty.lanes())?;
    let is_sign_alone = |value: Value| match b.body.def_op(value) {
        Some((Op::And, masks)) => masks.iter().any(|&mask| b.module.as_splat_bits(mask) == Some(sign)),
        Some((Op::Shl, &[_, count])) => b.module.as_splat_bits(count) == Some(u64::from(scalar.bits()) - 1),
        _ => b.module.as_splat_bits(value) == Some(sign),
    };
    let keeps_magnitude = |other: Value| match op {
        Op::And => b.module.as_splat_bits(other) == Some(scalar.mask() & !sign),
        _ => matches!(op, Op::Or | Op::Xor) && is_sign_alone(other),
    };
    match *args {
        [x] if op == Op::Bitcast && b.type_of(x) == ty => Some((bits, x)),
        [own, other] | [other, own] if keeps_magnitude(other) => magnitude_source(b, own, ty, steps),
        _ => None,
    }
}
