//! Does arithmetic on narrow scalars in 32 bits, with the same result at every edge.
//!
//! ```text
//! a / b     becomes     i8(i32(a) / i32(b))
//! ```
//!
//! Needs: functions compute their derived overrides.

use kiln_ir::eval::Kernel;
use kiln_ir::{Builder, Combiner, Module, Op, Rewrite, Scalar, Scan, Type, Value, Values};

use super::storage_floats;
use crate::lower::scalar_of;

/// Leaves each op for which `keeps(op, scalar)` holds. `scalar` is the narrow one; for a `Convert`, the target is
/// only asked about that between a storage float and `f32`.
pub fn widen_arithmetic(module: &mut Module, keeps: impl Fn(Op, Scalar) -> bool) {
    if !super::may_be_narrow(module) {
        return;
    }
    module.rewrite_ops(|b, op, args, result| {
        let operand = args.first().and_then(|&first| b.type_of(first).as_lanes());
        let (Some((from, _)), Some(ty)) = (operand, result) else { return Rewrite::Keep };
        match op {
            Op::Convert if needs_steps(from, scalar_of(ty), &keeps) => {
                Rewrite::Replace(convert(b, args[0], scalar_of(ty), &keeps))
            }
            Op::Convert | Op::Var | Op::Call(_) | Op::PipeTryWrite(_) => Rewrite::Keep,
            _ if !from.is_narrow() || op.row().moves || keeps(op, from) => Rewrite::Keep,
            _ => Rewrite::Replace(widened(b, op, args, ty)),
        }
    });
}

fn needs_steps(from: Scalar, to: Scalar, keeps: &impl Fn(Op, Scalar) -> bool) -> bool {
    let is_step = |narrow: Scalar, wide| {
        narrow.widened() == wide && (narrow.is_integer() || keeps(Op::Convert, narrow))
    };
    (from.is_narrow() || to.is_narrow()) && !is_step(from, to) && !is_step(to, from)
}

fn convert(b: &mut Builder, x: Value, to: Scalar, keeps: &impl Fn(Op, Scalar) -> bool) -> Value {
    let (ty, from) = (b.type_of(x), scalar_of(b.type_of(x)));
    if from == to {
        return x;
    }
    let is_lacking = |scalar: Scalar| scalar.is_storage_float() && !keeps(Op::Convert, scalar);
    let wide = if is_lacking(from) { storage_floats::decode(b, x) } else { widen(b, x) };
    let mut wide = b.convert(wide, ty.with_scalar(to.widened()));
    if is_lacking(to) {
        return storage_floats::encode(b, wide, to);
    }
    if from.is_float() && to.is_narrow() && to.is_integer() {
        let from = from.widened();
        for (op, infinity) in [(Op::Min, f64::INFINITY), (Op::Max, f64::NEG_INFINITY)] {
            let end = Kernel::convert(from, to).call(&[from.encode(infinity)]);
            wide = b.with_number(op, wide, to.decode(end));
        }
    }
    b.convert(wide, ty.with_scalar(to))
}

fn widen(b: &mut Builder, x: Value) -> Value {
    let ty = b.type_of(x);
    b.convert(x, ty.with_scalar(scalar_of(ty).widened()))
}

/// The result, a `ty`, of `op` on narrow integers.
fn widened(b: &mut Builder, op: Op, args: &[Value], ty: Type) -> Value {
    let narrow = scalar_of(b.type_of(args[0]));
    let (width, spare) = (f64::from(narrow.bits()), f64::from(32 - narrow.bits()));
    let mut args: Values = args.iter().map(|&arg| widen(b, arg)).collect();
    let wide = b.type_of(args[0]);
    let shift_right = |b: &mut Builder, x: Value, count: f64| {
        let count = b.number(wide.with_scalar(Scalar::U32), count);
        b.op(Op::Shr, &[x, count])
    };
    let own_bits = |b: &mut Builder| {
        let word = b.bitcast(args[0], wide.with_scalar(Scalar::U32));
        b.with_number(Op::And, word, narrow.mask() as f64)
    };
    let result = match op {
        Op::MulHigh => {
            let product = b.op(Op::Mul, &args);
            shift_right(b, product, width)
        }
        Op::Shl | Op::Shr => {
            args[1] = b.with_number(Op::And, args[1], width - 1.0);
            b.op(op, &args)
        }
        Op::CountOnes => {
            let bits = own_bits(b);
            b.op(op, &[bits])
        }
        Op::CountLeadingZeros => {
            let bits = own_bits(b);
            let count = b.op(op, &[bits]);
            b.with_number(Op::Sub, count, spare)
        }
        Op::CountTrailingZeros => {
            let count = b.op(op, &args);
            b.with_number(Op::Min, count, width)
        }
        Op::ReverseBits => {
            let reversed = b.op(op, &args);
            shift_right(b, reversed, spare)
        }
        Op::ExtractBits | Op::InsertBits => {
            let [.., offset, count] = &mut args[..] else { unreachable!("the verifier counts the operands") };
            *offset = b.with_number(Op::Min, *offset, width);
            let all = b.u32(narrow.bits());
            let room = b.op(Op::Sub, &[all, *offset]);
            *count = b.op(Op::Min, &[*count, room]);
            b.op(op, &args)
        }
        // The lowest lane gets the identity of the wide type, whose low bits are not that of the narrow one.
        Op::SubgroupCombine(combiner @ (Combiner::Min | Combiner::Max), Scan::Exclusive) => {
            let scan = b.op(op, &args);
            b.with_number(combiner.op(), scan, narrow.decode(combiner.identity(narrow)))
        }
        _ => b.op(op, &args),
    };
    let result = b.bitcast(result, ty.with_scalar(scalar_of(ty).widened()));
    b.convert(result, ty)
}
