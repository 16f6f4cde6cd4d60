//! Keeps two precise roundings that NVIDIA's Vulkan driver (580) drops in spite of `NoContraction`.
//!
//! ```text
//! precise((x + C) - C) + 0.125    folds all three constants, so the last step is made precise too
//! f32(precise(f16(x)))            gives x, so x is rounded by arithmetic first
//! ```

use kiln_ir::{Builder, Flags, Module, Op, Rewrite, Scalar, Value};
use rustc_hash::FxHashSet;

use super::protect_compensated_sums::make_precise;
use crate::analysis::{Origins, Part, Step};

const GREATEST_F16: f64 = 65504.0;

fn has_precise_op(module: &Module) -> bool {
    module.bodies().any(|(_, body)| body.insts.values().any(|inst| inst.flags.contains(Flags::PRECISE)))
}

/// Makes ops that `expand_ops` must see.
pub fn round_before_narrowing(module: &mut Module) {
    if !has_precise_op(module) {
        return;
    }
    module.rewrite_ops(|b, op, args, result| {
        let (Op::Convert, &[x], Some(narrow)) = (op, args, result) else { return Rewrite::Keep };
        let is_to_halves = matches!(narrow.as_lanes(), Some((Scalar::F16, _)));
        // Every integer within the range of `f16` is an `f32`.
        let fits_f32 =
            b.type_of(x).scalar().is_some_and(|source| source == Scalar::F32 || source.is_integer());
        if !(b.flags.contains(Flags::PRECISE) && is_to_halves && fits_f32) {
            return Rewrite::Keep;
        }
        let wide = b.convert(x, narrow.with_scalar(Scalar::F32));
        let nearest = nearest_f16(b, wide);
        Rewrite::Replace(b.convert(nearest, narrow))
    });
}

/// The driver gathers constants through a chain of steps that each have one, if the last is not precise.
pub fn extend_precision(module: &mut Module) {
    if !has_precise_op(module) {
        return;
    }
    let mut chained = FxHashSet::<Step>::default();
    Origins::walk(module, |origins, frame, step, inst| {
        let Some(op @ (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Neg)) = inst.op() else { return };
        let result = inst.results[0].into();
        let is_precise = inst.flags.contains(Flags::PRECISE);
        let is_link = |lane: Part| {
            let mut operands = inst.args.iter().map(|&arg| origins.of(lane.same_lane_of(arg)));
            let has_constant = operands.clone().any(Part::is_constant);
            let follows =
                operands.any(|part| origins.def(part).is_some_and(|(step, ..)| chained.contains(&step)));
            has_constant && is_precise || follows && (has_constant || op == Op::Neg)
        };
        if Part::lanes(frame, result, origins.type_of(frame, result)).any(is_link) {
            chained.insert(step);
        }
    });
    make_precise(module, chained);
}

/// The `f32` lanes of `x`, each rounded to an `f16` or an infinity, with ties to even.
pub fn nearest_f16(b: &mut Builder, x: Value) -> Value {
    let (ty, integer) = (b.type_of(x), b.type_of(x).with_scalar(Scalar::U32));
    let with_number = |b: &mut Builder, op, x, number| {
        let constant = b.number(b.type_of(x), number);
        b.op(op, &[x, constant])
    };
    let power_of_two = |exponent: i32| f64::from((127 + exponent) << 23);
    let bits = b.bitcast(x, integer);
    let exponent = with_number(b, Op::And, bits, power_of_two(128));
    // Subnormals are spaced as the least normal numbers are.
    let operands = [exponent, b.number(integer, power_of_two(-14)), b.number(integer, power_of_two(16))];
    let exponent = b.op(Op::Clamp, &operands);
    let spacing = with_number(b, Op::Sub, exponent, f64::from(10 << 23));
    let operands = [b.number(integer, 2.0 * power_of_two(0)), b.name(spacing, "spacing")];
    let reciprocal = b.op(Op::Sub, &operands);

    let operands = [x, b.bitcast(reciprocal, ty)];
    let steps = b.op(Op::Mul, &operands);
    let operands = [b.op(Op::Round, &[steps]), b.bitcast(spacing, ty)];
    let nearest = b.op(Op::Mul, &operands);
    let magnitude = b.op(Op::Abs, &[nearest]);
    let overflows = with_number(b, Op::Gt, magnitude, GREATEST_F16);
    let infinity = with_number(b, Op::Mul, nearest, f32::MAX.into());
    b.op(Op::Select, &[overflows, infinity, nearest])
}
