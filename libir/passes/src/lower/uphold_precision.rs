//! Keeps two precise roundings that NVIDIA's Vulkan driver (580) drops in spite of `NoContraction`.
//!
//! ```text
//! precise((x + C) - C) + 0.125    folds all three constants, so the last step is made precise too
//! f32(precise(f16(x)))            gives x, so x is rounded by arithmetic first. So too for packed halves
//! ```

use kiln_ir::{Builder, Flags, FuncId, Inst, Module, Op, Rewrite, Scalar, Value};
use rustc_hash::FxHashSet;

use super::protect_compensated_sums::make_precise;
use crate::analysis::{Origins, Part, Step};

const GREATEST_F16: f64 = 65504.0;

/// Makes ops that `expand_ops` must see.
pub fn round_before_precise_narrowing(module: &mut Module) {
    let precise = module.bodies().filter(|(_, body)| body.may_be_precise()).map(|(func, _)| func);
    for func in precise.collect::<Vec<_>>() {
        round_before_narrowing(module, func, Flags::PRECISE, nearest_f16);
    }
}

/// Passes the operand of each op that rounds to `f16` and has `flags` through `nearest`, which must give what
/// [`nearest_f16`] does. The op is then exact.
pub fn round_before_narrowing(
    module: &mut Module,
    func: FuncId,
    flags: Flags,
    mut nearest: impl FnMut(&mut Builder, Value) -> Value,
) {
    module.rewrite(func, |b, id| {
        let inst = &b.body[id];
        if let (Some(op @ (Op::Convert | Op::Pack2x16Float)), &[x], Some(result)) =
            (inst.op(), inst.args.as_slice(), inst.result())
            && inst.flags.contains(flags)
            && (op == Op::Pack2x16Float || matches!(b.body[result].ty.as_lanes(), Some((Scalar::F16, _))))
        {
            b.body[id].flags = inst.flags.without(Flags::PRECISE);
            b.body[id].args[0] = match b.type_of(x).scalar() {
                Some(Scalar::F32 | Scalar::F64) => nearest(b, x),
                // Every integer within the range of `f16` is an `f32`.
                Some(source) if source.is_integer() => {
                    let wide = b.convert(x, b.type_of(x).with_scalar(Scalar::F32));
                    nearest(b, wide)
                }
                _ => x,
            };
        }
        Rewrite::Keep
    });
}

/// The driver gathers constants through a chain of steps that each have one, if the last is not precise.
pub fn extend_precision(module: &mut Module) {
    let may_link = |op| matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Neg);
    let is_precise = |inst: &Inst| inst.flags.contains(Flags::PRECISE);
    if !module.bodies().any(|(_, body)| body.may_be_precise()) {
        return;
    }
    let (origins, ops) = Origins::new(module, |_, op| may_link(op));
    let mut chained = FxHashSet::<Step>::default();
    for (frame, id) in ops {
        let ((inst, scalars), has_chain) = (origins.inst(frame, id), !chained.is_empty());
        for scalar in scalars.filter(|_| is_precise(inst) || has_chain) {
            let mut operands = inst.args.iter().map(|&arg| origins.of(scalar.same_lane_of(arg)));
            let has_constant = operands.clone().any(Part::is_constant);
            let follows =
                operands.any(|part| origins.def(part).is_some_and(|(step, ..)| chained.contains(&step)));
            if has_constant && is_precise(inst) || follows && (has_constant || inst.op() == Some(Op::Neg)) {
                chained.extend(origins.def(scalar).map(|(step, ..)| step));
            }
        }
    }
    let steps = (!origins.has_given_up()).then(|| chained.into_iter().collect());
    make_precise(module, steps, may_link);
}

/// The `f32` or `f64` lanes of `x`, each rounded to an `f16` or an infinity with ties to even, as `f32`.
pub fn nearest_f16(b: &mut Builder, x: Value) -> Value {
    let ty = b.type_of(x);
    let (single, integer) = (ty.with_scalar(Scalar::F32), ty.with_scalar(Scalar::U32));
    let power_of_two = |exponent: i32| f64::from((127 + exponent) << 23);
    // An `f64` that rounds up to a power of two here does so at either spacing.
    let roughly = b.convert(x, single);
    let bits = b.bitcast(roughly, integer);
    let exponent = b.with_number(Op::And, bits, power_of_two(128));
    // Subnormals are spaced as the least normal numbers are.
    let operands = [exponent, b.number(integer, power_of_two(-14)), b.number(integer, power_of_two(16))];
    let exponent = b.op(Op::Clamp, &operands);
    let spacing = b.with_number(Op::Sub, exponent, f64::from(10 << 23));
    let operands = [b.number(integer, 2.0 * power_of_two(0)), b.name(spacing, "spacing")];
    let reciprocal = b.op(Op::Sub, &operands);

    let reciprocal = b.bitcast(reciprocal, single);
    let operands = [x, b.convert(reciprocal, ty)];
    let steps = b.op(Op::Mul, &operands);
    let whole_steps = b.op(Op::Round, &[steps]);
    let operands = [b.convert(whole_steps, single), b.bitcast(spacing, single)];
    let nearest = b.op(Op::Mul, &operands);
    let magnitude = b.op(Op::Abs, &[nearest]);
    let overflows = b.with_number(Op::Gt, magnitude, GREATEST_F16);
    let infinity = b.with_number(Op::Mul, nearest, f32::MAX.into());
    b.op(Op::Select, &[overflows, infinity, nearest])
}
