//! Uses [`Ranges`]: an integer or a comparison that can have one value becomes a constant, a limit that
//! cannot bite goes, and signed division of what is never negative becomes the cheaper unsigned kind.

use kiln_ir::{Builder, Effects, FuncId, InstId, Module, Op, Rewrite, Scalar, Value};

use crate::analysis::{Range, Ranges};

pub(super) fn fold_ranges(module: &mut Module, func: FuncId) {
    let Some(body) = &module.functions[func].body else { return };
    let ranges = Ranges::new(module, func, body);
    module.rewrite(func, |b, id| fold(b, &ranges, id).map_or(Rewrite::Keep, Rewrite::Replace));
}

fn fold(b: &mut Builder, ranges: &Ranges, id: InstId) -> Option<Value> {
    let inst = &b.body[id];
    let (op, result) = (inst.op().filter(|op| op.effects() == Effects::PURE)?, inst.result()?);
    let ty = b.body[result].ty;
    let scalar = ty.as_lanes().map(|(scalar, _)| scalar).filter(|scalar| !scalar.is_float())?;
    if let Some(number) = ranges.of(b.module, &b.body, result.into()).as_constant() {
        return Some(b.bits(ty, number as u64));
    }
    let range = |operand| ranges.of_operand(b.module, &b.body, id, operand);
    match (op, &inst.args[..]) {
        (Op::Abs, &[x]) => range(0).is_non_negative().then_some(x),
        (Op::Clamp, &[x, ..]) => range(0).is_within(range(1).max, range(2).min).then_some(x),
        (Op::Min | Op::Max, &[x, y]) => {
            let (smaller, larger) = match (range(0), range(1)) {
                (left, right) if left.max <= right.min => (x, y),
                (left, right) if right.max <= left.min => (y, x),
                _ => return None,
            };
            Some(if op == Op::Min { smaller } else { larger })
        }
        (Op::And, &[x, _]) => {
            let mask = range(1).as_constant().filter(|mask| (mask + 1).count_ones() == 1)?;
            range(0).is_within(0, mask).then_some(x)
        }
        (Op::Shr, &[sum, count]) if scalar.is_unsigned() => shift_sum(b, ranges, sum, count),
        (Op::Div | Op::Rem | Op::Mod, &[x, y]) => divide(b, op, scalar, [x, y], [range(0), range(1)]),
        _ => None,
    }
}

/// `(x + 8) >> 2` is `(x >> 2) + 2` if the sum cannot wrap. Neighbouring indices then share a register.
fn shift_sum(b: &mut Builder, ranges: &Ranges, sum: Value, count: Value) -> Option<Value> {
    let (Op::Add, &[x, addend]) = b.body.def_op(sum)? else { return None };
    let (scalar, addend, bits) =
        (b.type_of(sum).as_scalar()?, b.module.as_bits(addend)?, b.module.as_bits(count)?);
    let cannot_wrap = ranges.of(b.module, &b.body, x).max + i128::from(addend) <= scalar.mask().into();
    if !cannot_wrap || bits >= scalar.bits().into() || u64::from(addend.trailing_zeros()) < bits {
        return None;
    }
    let operands = [b.op(Op::Shr, &[x, count]), b.bits(scalar.ty(), addend >> bits)];
    Some(b.op(Op::Add, &operands))
}

fn divide(
    b: &mut Builder,
    op: Op,
    scalar: Scalar,
    args: [Value; 2],
    [dividend, divisor]: [Range; 2],
) -> Option<Value> {
    if !(dividend.is_non_negative() && divisor.is_non_negative()) {
        return None;
    }
    let ty = b.type_of(args[0]);
    Some(match (op, divisor.as_constant().filter(|number| number.count_ones() == 1)) {
        (Op::Rem | Op::Mod, _) if dividend.max < divisor.min => args[0],
        (Op::Div, Some(power)) => {
            let count = b.bits(ty.with_scalar(Scalar::U32), power.trailing_zeros().into());
            b.op(Op::Shr, &[args[0], count])
        }
        (_, Some(power)) => {
            let mask = b.bits(ty, power as u64 - 1);
            b.op(Op::And, &[args[0], mask])
        }
        (Op::Mod, None) if scalar.is_signed() => b.op(Op::Rem, &args),
        _ => return None,
    })
}
