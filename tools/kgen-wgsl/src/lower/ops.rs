//! Replaces the ops that WGSL lacks, or defines otherwise.

use kiln_ir::{Builder, Builtin, Combiner, Module, Op, Scalar, Scan, Type, Value};
use kiln_passes::lower::vulkan_miscompiles;
use kiln_text::lower::ops::{self, compare_constants, conversion_name, is_float_to_integer};

use crate::Dialect;

/// WGSL refuses a constant lane from here on.
pub const MAX_SUBGROUP_SIZE: u64 = 128;

/// Leaves the ops of which [`lacks`] or [`is_miscompiled`] holds to the shared expansions.
pub fn lower_ops(module: &mut Module, dialect: Dialect) {
    ops::lower_ops(module, |helpers, b, op, args, ty| {
        Some(match (op, args) {
            // WGSL's conversion clamps as ours does, but gives any value for NaN.
            (Op::Convert, &[x]) if is_float_to_integer(b.type_of(x), ty) => {
                helpers.call(b, conversion_name(b, x, ty), &[("x", x)], ty, |_, b, params| {
                    let operands = [b.op(Op::IsNan, params), b.zero(ty), b.convert(params[0], ty)];
                    b.op(Op::Select, &operands)
                })
            }
            // WGSL may take the median of three floats, and refuses constant bounds that cross.
            (Op::Clamp, &[x, low, high]) if !is_clamp_sound(b, low, high, ty) => {
                let raised = b.op(Op::Max, &[x, low]);
                b.op(Op::Min, &[raised, high])
            }
            (Op::SubgroupBroadcast, &[_, lane])
                if b.module.as_bits(lane).is_none_or(|lane| lane >= MAX_SUBGROUP_SIZE) =>
            {
                b.op(Op::SubgroupShuffle, args)
            }
            // naga has no `subgroupElect`.
            (Op::SubgroupElect, _) if dialect == Dialect::Wgpu => {
                let lane = b.builtin(Builtin::SubgroupInvocationIndex);
                let first = b.op(Op::SubgroupBroadcastFirst, &[lane]);
                b.op(Op::Eq, &[lane, first])
            }
            _ => return None,
        })
    });
}

fn is_clamp_sound(b: &mut Builder, low: Value, high: Value, ty: Type) -> bool {
    compare_constants(b, Op::Le, low, high).unwrap_or(ty.scalar().is_some_and(Scalar::is_integer))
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
        Dereference(_) | IsHelper | Interpolate(..) | PlaneDistance(..) | Clock(_) => false,
        Dot4I8U8Packed | SubgroupCombineCluster(_) => true,
        SubgroupCombine(combiner, scan) => {
            scan != Scan::All && !matches!(combiner, Combiner::Add | Combiner::Mul)
        }
        SubgroupElect | SubgroupAll | SubgroupAny | SubgroupBallot => false,
        SubgroupBroadcastFirst | SubgroupBroadcast | SubgroupShuffle | SubgroupShuffleXor => false,
        SubgroupShuffleUp | SubgroupShuffleDown | QuadBroadcast | QuadSwapX | QuadSwapY
        | QuadSwapDiagonal => false,

        // Other passes remove these.
        Insert(_) | LoadWide | StoreWide | CopyAsync(_) | CopyCommit | CopyWait(_) | CoopLoad(_)
        | CoopStore(_) | CoopMultiplyAdd | CoopLength | CoopExtract | CoopInsert => false,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Warp(_) => false,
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
