//! Replaces the ops that shading languages lack, or that their drivers get wrong. The longer ones become functions, so
//! that the output says `floor_mod_i32(a, b)` where the source said `a % b`.
//!
//! Leaves: such a function holds the op itself, for the shared expansions and guards to spell out once.

use kiln_ir::{
    AtomicOp, Builder, ConstantKind, Flags, Length, Module, Op, Rewrite, Scalar, TextureArgs, Type, TypeKind,
    Value,
};
use kiln_passes::lower::{has_varying_field, vulkan_miscompiles};

use super::helpers::{Helpers, spell};

/// A longer value has a part replaced through a variable.
const MAX_REBUILT_PARTS: u32 = 16;

/// `own` has the language's own rules, which come first. It gives what stands for an op that has a result.
pub fn lower_ops(
    module: &mut Module,
    mut own: impl FnMut(&mut Helpers, &mut Builder, Op, &[Value], Type) -> Option<Value>,
) {
    let mut helpers = Helpers::default();
    module.rewrite_ops(|b, op, args, result| {
        let Some(ty) = result else { return Rewrite::Keep };
        if b.flags.contains(Flags::AVOIDS_NAN) {
            return Rewrite::Replace(avoid_nan(&mut helpers, b, op, args));
        }
        // A shared function would not be precise, as the expansion in place is.
        if b.flags.contains(Flags::PRECISE) && matches!(op, Op::Mod | Op::Inverse) {
            return Rewrite::Keep;
        }
        if let Some(value) = own(&mut helpers, b, op, args, ty) {
            return Rewrite::Replace(value);
        }
        match helper_name(op, args, args.first().map(|&arg| b.type_of(arg)), ty) {
            Some(stem) => Rewrite::Replace(call_helper(&mut helpers, b, stem, op, args, ty)),
            None => rewrite(b, op, args, ty).map_or(Rewrite::Keep, Rewrite::Replace),
        }
    });
}

pub fn is_float_to_integer(from: Type, to: Type) -> bool {
    from.scalar().is_some_and(Scalar::is_float) && to.scalar().is_some_and(Scalar::is_integer)
}

/// A name for the function that converts `x`, such as `f32_to_i32`.
pub fn conversion_name(b: &Builder, x: Value, ty: Type) -> String {
    format!("{}_to_{}", spell(b, b.type_of(x)), spell(b, ty))
}

/// Whether `comparison` holds in every lane; `None` unless both sides are constants.
pub fn compare_constants(b: &mut Builder, comparison: Op, left: Value, right: Value) -> Option<bool> {
    let lanes = b.type_of(left).with_scalar(Scalar::Bool);
    let holds = b.module.fold(comparison, &[left.as_const()?, right.as_const()?], lanes);
    Some(holds.and_then(|lanes| b.module.as_splat_bits(lanes.into())) == Some(1))
}

fn helper_name(op: Op, args: &[Value], operand: Option<Type>, result: Type) -> Option<&'static str> {
    Some(match op {
        Op::Mod if !result.scalar()?.is_unsigned() => "floor_mod",
        Op::Abs if vulkan_miscompiles(op, operand?) => "abs",
        Op::Sign if vulkan_miscompiles(op, operand?) => "sign",
        Op::Transpose if vulkan_miscompiles(op, operand?) => "transpose",
        Op::Lt if vulkan_miscompiles(op, operand?) => "is_less",
        Op::Le if vulkan_miscompiles(op, operand?) => "is_at_most",
        Op::Gt if vulkan_miscompiles(op, operand?) => "is_greater",
        Op::Ge if vulkan_miscompiles(op, operand?) => "is_at_least",
        Op::ExtractBits if has_varying_field(op, args) => "extract_bits",
        Op::InsertBits if has_varying_field(op, args) => "insert_bits",
        Op::MulHigh => "mul_high",
        Op::Inverse => "inverse",
        Op::IsNan => "is_nan",
        Op::IsInf => "is_inf",
        _ => return None,
    })
}

/// Calls a function that does `op`, and is named after `stem` and the first operand's type.
pub fn call_helper(
    helpers: &mut Helpers,
    b: &mut Builder,
    stem: &str,
    op: Op,
    args: &[Value],
    result: Type,
) -> Value {
    let name = format!("{stem}_{}", spell(b, b.type_of(args[0])));
    let names: &[&str] = match op {
        Op::ExtractBits => &["x", "offset", "count"],
        Op::InsertBits => &["x", "field", "offset", "count"],
        Op::Clamp | Op::SmoothStep | Op::Select | Op::Fma => &["a", "b", "c"],
        _ => &["x", "y"],
    };
    let named: Vec<_> = names.iter().copied().zip(args.iter().copied()).collect();
    helpers.call(b, name, &named, result, |_, b, params| b.op(op, params))
}

/// A `Min`, `Max` or `Clamp` that gives the other operand for a NaN, which a language's own need not.
fn avoid_nan(helpers: &mut Helpers, b: &mut Builder, op: Op, args: &[Value]) -> Value {
    if let &[x, low, high] = args {
        let raised = avoid_nan(helpers, b, Op::Max, &[x, low]);
        return avoid_nan(helpers, b, Op::Min, &[raised, high]);
    }
    let ty = b.type_of(args[0]);
    let name = format!("{}_number_{}", op.name().to_lowercase(), spell(b, ty));
    helpers.call(b, name, &[("x", args[0]), ("y", args[1])], ty, |helpers, b, params| {
        let mut result = b.op(op, params);
        for (tested, other) in [(params[0], params[1]), (params[1], params[0])] {
            let is_nan =
                call_helper(helpers, b, "is_nan", Op::IsNan, &[tested], ty.with_scalar(Scalar::Bool));
            result = b.op(Op::Select, &[is_nan, other, result]);
        }
        result
    })
}

fn rewrite(b: &mut Builder, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    Some(match (op, args) {
        (Op::Mod, _) => b.op(Op::Rem, args),
        (Op::Insert(index), &[whole, part]) => insert(b, whole, index, part),
        (Op::ArrayLength, &[array]) => match b.module.types.kind(b.pointee(array)) {
            TypeKind::Array { length: Length::Fixed(count), .. } => b.u32(count),
            TypeKind::Array { length: Length::Override(id), .. } => b.convert(Value::Override(id), Type::U32),
            _ => return None,
        },
        (Op::Atomic(AtomicOp::Load, _), &[pointer]) if !b.type_of(pointer).as_pointer()?.0.is_writable() => {
            b.load(pointer)
        }
        (Op::QuadBroadcast, &[value, lane]) if b.module.as_bits(lane).is_none_or(|lane| lane >= 4) => {
            let all = [0, 1, 2, 3].map(|lane| {
                let lane = b.u32(lane);
                b.op(Op::QuadBroadcast, &[value, lane])
            });
            let four = b.module.types.array(ty, Length::Fixed(4));
            let all = b.construct(four, &all);
            b.op(Op::ExtractDynamic, &[all, lane])
        }
        // We widen by the sign of the source, and naga by that of the result.
        (Op::Convert, &[x]) => match (b.type_of(x).scalar()?, ty.scalar()?) {
            (Scalar::U32, Scalar::I64) => widen_as(b, x, Scalar::U64, ty),
            (Scalar::I32, Scalar::U64) => widen_as(b, x, Scalar::I64, ty),
            _ => return None,
        },
        _ => return None,
    })
}

fn widen_as(b: &mut Builder, x: Value, wide: Scalar, ty: Type) -> Value {
    let widened = b.convert(x, ty.with_scalar(wide));
    b.bitcast(widened, ty)
}

fn insert(b: &mut Builder, whole: Value, index: u32, part: Value) -> Value {
    let ty = b.type_of(whole);
    if b.module.types.part_count(ty).is_some_and(|count| count <= MAX_REBUILT_PARTS) {
        let mut parts = b.parts(whole);
        parts[index as usize] = part;
        return b.construct(ty, &parts);
    }
    let copy = b.var(ty, Some(whole));
    let place = b.part_pointer(copy, index);
    b.store(place, part);
    b.load(copy)
}

/// Whether the offset of a sample, if it has one, is in the range that every device takes.
pub fn has_usual_offset(module: &Module, args: &TextureArgs) -> bool {
    let Some(offset) = args.offset.and_then(Value::as_const) else { return true };
    let fits = |lane: Value| module.as_bits(lane).is_some_and(|bits| (-8..=7).contains(&(bits as i32)));
    match &module.constants[offset].kind {
        ConstantKind::Parts(lanes) => lanes.iter().all(|&lane| fits(lane.into())),
        _ => fits(offset.into()),
    }
}
