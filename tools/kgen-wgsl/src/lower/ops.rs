//! Replaces the ops that WGSL lacks, or defines otherwise. The longer ones become functions, so that the
//! output says `inverse_mat3f32(m)` where the source said `inverse(m)`.

use kiln_ir::{
    AtomicOp, Builder, Builtin, Exit, FuncId, Function, Length, Module, Op, Rewrite, Scalar, Type, TypeKind,
    Value,
};
use kiln_passes::lower::vulkan_miscompiles;
use rustc_hash::FxHashMap;

use crate::Dialect;

/// WGSL refuses a constant lane from here on.
pub const MAX_SUBGROUP_SIZE: u64 = 128;
/// A longer value has a part replaced through a variable.
const MAX_REBUILT_PARTS: u32 = 16;

/// Leaves the ops of which [`lacks`] or [`is_miscompiled`] holds to the shared expansions.
pub fn lower_ops(module: &mut Module, dialect: Dialect) {
    let mut helpers = FxHashMap::default();
    module.rewrite_ops(|b, op, args, result| {
        let Some(ty) = result else { return Rewrite::Keep };
        match helper_name(op, args.first().map(|&arg| b.type_of(arg)), ty) {
            Some(name) => {
                let key = (op, b.type_of(args[0]), ty);
                let helper =
                    *helpers.entry(key).or_insert_with(|| add_helper(b.module, name, key, args.len()));
                b.call(helper, args).into()
            }
            None => rewrite(b, dialect, op, args, ty).map_or(Rewrite::Keep, Rewrite::Replace),
        }
    });
}

/// Whether WGSL has nothing like `op` on this type.
pub fn lacks(dialect: Dialect, op: Op, ty: Type) -> bool {
    use Op::*;
    let scalar = ty.scalar().unwrap_or(Scalar::U32);
    let is_wide = scalar.bits() == 64;
    match op {
        MulHigh | Mod | Inverse | IsNan | IsInf => true,
        Neg | Sign => scalar.is_unsigned() || op == Sign && scalar == Scalar::I64,
        Xor => scalar == Scalar::Bool,
        Select => ty.as_lanes().is_none(),
        CountOnes | CountLeadingZeros | CountTrailingZeros | FirstLeadingBit | FirstTrailingBit => is_wide,
        ReverseBits | ExtractBits | InsertBits => is_wide,
        Derivative(..) => scalar != Scalar::F32,
        // naga casts only between types with as many lanes.
        Bitcast => dialect == Dialect::Wgpu,
        _ => false,
    }
}

/// Whether `op` on this type goes wrong on some device. In an override's declaration no device computes it.
pub fn is_miscompiled(op: Op, ty: Type) -> bool {
    match op {
        // naga gives the exponent the width of the float, which is invalid SPIR-V.
        Op::FrexpFraction | Op::FrexpExponent => ty.scalar() != Some(Scalar::F32),
        _ => vulkan_miscompiles(op, ty),
    }
}

fn helper_name(op: Op, operand: Option<Type>, result: Type) -> Option<&'static str> {
    Some(match op {
        Op::Mod if !result.scalar()?.is_unsigned() => "floor_mod",
        Op::Abs if is_miscompiled(op, operand?) => "abs",
        Op::Transpose if is_miscompiled(op, operand?) => "transpose",
        Op::Lt if is_miscompiled(op, operand?) => "is_less",
        Op::Le if is_miscompiled(op, operand?) => "is_at_most",
        Op::Gt if is_miscompiled(op, operand?) => "is_greater",
        Op::Ge if is_miscompiled(op, operand?) => "is_at_least",
        Op::MulHigh => "mul_high",
        Op::Inverse => "inverse",
        Op::IsNan => "is_nan",
        Op::IsInf => "is_inf",
        Op::Convert if operand?.scalar()?.is_float() && result.scalar()?.is_integer() => "to",
        _ => return None,
    })
}

fn add_helper(
    module: &mut Module,
    stem: &str,
    (op, operand, result): (Op, Type, Type),
    count: usize,
) -> FuncId {
    let spell = |ty: Type| module.types.display(ty).replace(['[', ']'], "");
    let name = match op {
        Op::Convert => format!("{}_{stem}_{}", spell(operand), spell(result)),
        _ => format!("{stem}_{}", spell(operand)),
    };
    let func = module.functions.push(Function::new(name, &vec![operand; count], Some(result)));
    let mut b = Builder::new(module, func);
    let params: Vec<Value> =
        ["x", "y"][..count].iter().enumerate().map(|(index, &name)| b.name(b.param(index), name)).collect();
    let value = if op == Op::Convert {
        // WGSL's conversion clamps as ours does, but gives any value for NaN.
        let operands = [b.op(Op::IsNan, &params), b.zero(result), b.convert(params[0], result)];
        b.op(Op::Select, &operands)
    } else {
        b.op(op, &params)
    };
    b.finish(Exit::Return(Some(value)));
    func
}

fn rewrite(b: &mut Builder, dialect: Dialect, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    Some(match (op, args) {
        (Op::Mod, _) => b.op(Op::Rem, args),
        // WGSL may take the median of three floats, and refuses constant bounds that cross.
        (Op::Clamp, &[x, low, high]) if !is_clamp_sound(b, low, high, ty) => {
            let raised = b.op(Op::Max, &[x, low]);
            b.op(Op::Min, &[raised, high])
        }
        (Op::Insert(index), &[whole, part]) => insert(b, whole, index, part),
        (Op::ArrayLength, &[array]) => match b.module.types.kind(b.pointee(array)) {
            TypeKind::Array { length: Length::Fixed(count), .. } => b.u32(count),
            TypeKind::Array { length: Length::Override(id), .. } => b.convert(Value::Override(id), Type::U32),
            _ => return None,
        },
        (Op::Atomic(AtomicOp::Load, _), &[pointer]) if !b.type_of(pointer).as_pointer()?.0.is_writable() => {
            b.load(pointer)
        }
        (Op::SubgroupBroadcast, &[_, lane])
            if b.module.as_bits(lane).is_none_or(|lane| lane >= MAX_SUBGROUP_SIZE) =>
        {
            b.op(Op::SubgroupShuffle, args)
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
        // naga widens by the sign of the result, and we by that of the source.
        (Op::Convert, &[x]) => match (b.type_of(x).scalar()?, ty.scalar()?) {
            (Scalar::U32, Scalar::I64) => widen_as(b, x, Scalar::U64, ty),
            (Scalar::I32, Scalar::U64) => widen_as(b, x, Scalar::I64, ty),
            _ => return None,
        },
        // naga has no `subgroupElect`.
        (Op::SubgroupElect, _) if dialect == Dialect::Wgpu => {
            let lane = b.builtin(Builtin::SubgroupInvocationIndex);
            let first = b.op(Op::SubgroupBroadcastFirst, &[lane]);
            b.op(Op::Eq, &[lane, first])
        }
        _ => return None,
    })
}

fn widen_as(b: &mut Builder, x: Value, wide: Scalar, ty: Type) -> Value {
    let widened = b.convert(x, ty.with_scalar(wide));
    b.bitcast(widened, ty)
}

fn is_clamp_sound(b: &mut Builder, low: Value, high: Value, ty: Type) -> bool {
    let Some((low, high)) = low.as_const().zip(high.as_const()) else {
        return ty.scalar().is_some_and(Scalar::is_integer);
    };
    let ordered = b.module.fold(Op::Le, &[low, high], ty.with_scalar(Scalar::Bool));
    ordered.and_then(|lanes| b.module.as_splat_bits(lanes.into())) == Some(1)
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
