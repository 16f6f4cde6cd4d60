//! Replaces the ops that WGSL lacks, or defines otherwise. The longer ones become functions, so that the
//! output says `inverse_mat3f32(m)` where the source said `inverse(m)`.

use kiln_ir::{
    AtomicOp, Builder, Builtin, Flags, Length, Module, Op, Rewrite, Scalar, Type, TypeKind, Value,
};
use kiln_passes::lower::{has_varying_field, vulkan_miscompiles};

use super::helpers::{Helpers, spell};
use crate::Dialect;

/// WGSL refuses a constant lane from here on.
pub const MAX_SUBGROUP_SIZE: u64 = 128;
/// A longer value has a part replaced through a variable.
const MAX_REBUILT_PARTS: u32 = 16;

/// Leaves the ops of which [`lacks`] or [`is_miscompiled`] holds to the shared expansions.
pub fn lower_ops(module: &mut Module, dialect: Dialect) {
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
        match helper_name(op, args, args.first().map(|&arg| b.type_of(arg)), ty) {
            Some(stem) => Rewrite::Replace(call_helper(&mut helpers, b, stem, op, args, ty)),
            None => rewrite(b, dialect, op, args, ty).map_or(Rewrite::Keep, Rewrite::Replace),
        }
    });
}

/// Whether WGSL has nothing like `op` on this type, so that it needs a shared expansion.
#[deny(clippy::wildcard_enum_match_arm)]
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

        // WGSL has these.
        Add | Sub | Mul | Div | Rem | Abs | Min | Max | Clamp | And | Or | Not | Shl | Shr => false,
        Eq | Ne | Lt | Le | Gt | Ge | All | Any | Fma | Floor | Ceil | Trunc | Round | Fract | Saturate => {
            false
        }
        Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 => false,
        Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees | Mix | Step | SmoothStep => false,
        Ldexp | FrexpFraction | FrexpExponent | QuantizeToF16 | Dot | Length | Distance | Normalize => false,
        Cross | Reflect | Refract | FaceForward | MatMul | MatScale | Transpose | Determinant => false,
        Pack4x8Snorm | Pack4x8Unorm | Pack2x16Snorm | Pack2x16Unorm | Pack2x16Float | Pack4xI8 => false,
        Pack4xU8 | Unpack4x8Snorm | Unpack4x8Unorm | Unpack2x16Snorm | Unpack2x16Unorm => false,
        Unpack2x16Float | Unpack4xI8 | Unpack4xU8 | Dot4I8Packed | Dot4U8Packed => false,
        Convert | Construct | Splat | Extract(_) | ExtractDynamic | Swizzle(_) => false,
        Var | Member(_) | Index | ArrayLength | Load | Store | Atomic(..) | Barrier(_) => false,
        WorkgroupUniformLoad | Builtin(_) | Call(_) | Texture(_) | Demote => false,
        SubgroupElect | SubgroupAll | SubgroupAny | SubgroupBallot | SubgroupCombine(..) => false,
        SubgroupBroadcastFirst | SubgroupBroadcast | SubgroupShuffle | SubgroupShuffleXor => false,
        SubgroupShuffleUp | SubgroupShuffleDown | QuadBroadcast | QuadSwapX | QuadSwapY
        | QuadSwapDiagonal => false,

        // Other passes remove these.
        Insert(_) | LoadWide | StoreWide | CopyAsync(_) | CopyCommit | CopyWait(_) | CoopLoad(_)
        | CoopStore(_) | CoopMultiplyAdd => false,
        Print(_) | Assert(_) | PipeWrite(_) | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => false,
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

fn helper_name(op: Op, args: &[Value], operand: Option<Type>, result: Type) -> Option<&'static str> {
    Some(match op {
        Op::Mod if !result.scalar()?.is_unsigned() => "floor_mod",
        Op::Abs if is_miscompiled(op, operand?) => "abs",
        Op::Transpose if is_miscompiled(op, operand?) => "transpose",
        Op::Lt if is_miscompiled(op, operand?) => "is_less",
        Op::Le if is_miscompiled(op, operand?) => "is_at_most",
        Op::Gt if is_miscompiled(op, operand?) => "is_greater",
        Op::Ge if is_miscompiled(op, operand?) => "is_at_least",
        Op::ExtractBits if has_varying_field(op, args) => "extract_bits",
        Op::InsertBits if has_varying_field(op, args) => "insert_bits",
        Op::MulHigh => "mul_high",
        Op::Inverse => "inverse",
        Op::IsNan => "is_nan",
        Op::IsInf => "is_inf",
        Op::Convert if operand?.scalar()?.is_float() && result.scalar()?.is_integer() => "to",
        _ => return None,
    })
}

fn call_helper(
    helpers: &mut Helpers,
    b: &mut Builder,
    stem: &str,
    op: Op,
    args: &[Value],
    result: Type,
) -> Value {
    let operand = spell(b, b.type_of(args[0]));
    let name = match op {
        Op::Convert => format!("{operand}_{stem}_{}", spell(b, result)),
        _ => format!("{stem}_{operand}"),
    };
    let names: &[&str] = match op {
        Op::ExtractBits => &["x", "offset", "count"],
        Op::InsertBits => &["x", "field", "offset", "count"],
        _ => &["x", "y"],
    };
    let named: Vec<_> = names.iter().copied().zip(args.iter().copied()).collect();
    helpers.call(b, name, &named, result, |_, b, params| {
        if op != Op::Convert {
            return b.op(op, params);
        }
        // WGSL's conversion clamps as ours does, but gives any value for NaN.
        let operands = [b.op(Op::IsNan, params), b.zero(result), b.convert(params[0], result)];
        b.op(Op::Select, &operands)
    })
}

/// A `Min`, `Max` or `Clamp` that gives the other operand for a NaN, which WGSL's need not.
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
