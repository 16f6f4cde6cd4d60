//! Respells two forms of `Min` and `Max` that NVIDIA's compiler (580, in `ptxas` and for Vulkan) fuses wrongly.
//!
//! ```text
//! max(max(b, -a), c)    loses the negation, so       max(b, -a)   becomes   ~min(~b, a - 1)
//! max(min(x, 1), 0)     saturates NaN to 0, so       min(x, 1)    becomes   select(isnan(x), 1, min(x, 1))
//! ```
//!
//! The outer `max` may be in another lane or function, so it is enough that the module has one. An integer `abs` is
//! expanded to the first form, so this runs after `expand_ops`.

use kiln_ir::{Body, Builder, Flags, InstId, Module, Op, Rewrite, Scalar, Value};

use super::expand_ops::is_nan_by_bits;
use super::guard_bounds::repeat_op;

/// `promises_nan`: whether the target owes every `Min` the other operand of a NaN, or only one that asks.
pub fn respell_extrema(module: &mut Module, promises_nan: bool) {
    let (mut integer_maxima, mut has_floor_of_zero) = (0, false);
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if matches!(inst.op(), Some(Op::Max)) {
                let ty = body[inst.results[0]].ty;
                match ty.scalar() {
                    Some(Scalar::I32) => integer_maxima += ty.lanes() as usize,
                    Some(Scalar::F32) if promises_nan || inst.flags.contains(Flags::AVOIDS_NAN) => {
                        has_floor_of_zero |= inst.args.iter().any(|&arg| module.is_zero(arg));
                    }
                    _ => {}
                }
            }
        });
    }
    if integer_maxima < 2 && !has_floor_of_zero {
        return;
    }
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            let respelled = match b.body[id].op() {
                Some(Op::Max) if integer_maxima > 1 => maximum_of_negation(b, id),
                Some(Op::Min) if has_floor_of_zero => ceiling_of_one(b, id),
                _ => None,
            };
            respelled.map_or(Rewrite::Keep, Rewrite::Replace)
        });
    }
}

fn maximum_of_negation(b: &mut Builder, id: InstId) -> Option<Value> {
    let operands = [b.body[id].args[0], b.body[id].args[1]];
    let ty = b.type_of(operands[0]);
    if ty.scalar() != Some(Scalar::I32) || operands.iter().all(|&operand| negated(b, operand).is_none()) {
        return None;
    }
    let complements = operands.map(|operand| match negated(b, operand) {
        Some(inner) => {
            let difference = [b.splat(inner, ty), b.bits(ty, 1)];
            b.op(Op::Sub, &difference)
        }
        None => b.op(Op::Not, &[operand]),
    });
    let least = b.op(Op::Min, &complements);
    Some(b.op(Op::Not, &[least]))
}

/// What `value` is the negation of, in any of the spellings that a driver recognises.
fn negated(b: &Builder, value: Value) -> Option<Value> {
    let is = |value, number: i32| b.module.as_splat_bits(value) == Some(u64::from(number as u32));
    match b.body.def_op(value)? {
        (Op::Neg, &[inner]) => Some(inner),
        (Op::Sub, &[zero, inner]) if is(zero, 0) => Some(inner),
        (Op::Mul, &[inner, factor] | &[factor, inner]) if is(factor, -1) => Some(inner),
        (Op::Add, &[complement, one]) if is(one, 1) => match b.body.def_op(complement)? {
            (Op::Not, &[inner]) => Some(inner),
            _ => None,
        },
        (Op::Splat, &[lane]) => negated(b, lane),
        _ => None,
    }
}

fn ceiling_of_one(b: &mut Builder, id: InstId) -> Option<Value> {
    let is_one = |value| b.module.as_splat_bits(value) == Some(1f32.to_bits().into());
    let (x, one) = match b.body[id].args[..] {
        [x, one] | [one, x] if is_one(one) => (x, one),
        _ => return None,
    };
    // A clamp takes the maximum first, which has already put its bound in place of a NaN.
    let is_clamp = matches!(b.body.def_op(x), Some((Op::Max, _)));
    if b.type_of(x).scalar() != Some(Scalar::F32) || is_clamp {
        return None;
    }
    let operands = [is_nan_by_bits(b, x), one, repeat_op(b, id)[0]];
    Some(b.op(Op::Select, &operands))
}
