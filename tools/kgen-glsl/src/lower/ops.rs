//! Replaces the ops that a version of GLSL lacks, or defines otherwise.

use kiln_ir::{Builder, Flags, Module, Op, Rewrite, Scalar, Type, Value};
use kiln_passes::lower::{expand_ops_and, has_varying_field, nearest_f16, vulkan_miscompiles};
use kiln_text::lower::helpers::{Helpers, spell};
use kiln_text::lower::ops::{self, call_helper, compare_constants, conversion_name, is_float_to_integer};

use crate::version::{Feature, Version};

/// Puts the ops whose expansions or guards are long into functions.
pub fn lower_ops(module: &mut Module, version: Version) {
    ops::lower_ops(module, |helpers, b, op, args, ty| {
        let is_precise = b.flags.contains(Flags::PRECISE);
        let operand = b.type_of(*args.first()?);
        Some(match (op, args) {
            (Op::Convert, &[x]) if is_float_to_integer(operand, ty) => {
                helpers.call(b, conversion_name(b, x, ty), &[("x", x)], ty, |_, b, params| {
                    b.convert(params[0], ty)
                })
            }
            // GLSL's `mod` is ours.
            (Op::Mod, _) if ty.scalar()?.is_float() => b.op(op, args),
            // These are undefined if the bounds cross.
            (Op::Clamp, &[x, low, high]) if compare_constants(b, Op::Le, low, high) != Some(true) => {
                let raised = b.op(Op::Max, &[x, low]);
                b.op(Op::Min, &[raised, high])
            }
            (Op::SmoothStep, &[from, to, x])
                if !is_precise && compare_constants(b, Op::Lt, from, to) != Some(true) =>
            {
                let name = format!("smooth_step_{}", spell(b, ty));
                helpers.call(b, name, &[("from", from), ("to", to), ("x", x)], ty, |_, b, params| {
                    smooth_step(b, params)
                })
            }
            (Op::QuantizeToF16, &[x]) => {
                let name = format!("nearest_f16_{}", spell(b, ty));
                helpers.call(b, name, &[("x", x)], ty, |_, b, params| nearest_f16(b, params[0]))
            }
            // GLSL's takes only a constant lane.
            (Op::SubgroupBroadcast, _) => b.op(Op::SubgroupShuffle, args),
            _ if !is_precise && lacks(version, op, operand) => {
                call_helper(helpers, b, helper_name(op)?, op, args, ty)
            }
            _ => return None,
        })
    });
}

fn smooth_step(b: &mut Builder, params: &[Value]) -> Value {
    let operands = [b.op(Op::Sub, &[params[2], params[0]]), b.op(Op::Sub, &[params[1], params[0]])];
    let share = b.op(Op::Div, &operands);
    let ty = b.type_of(share);
    let operands = [b.number(ty, 0.0), b.number(ty, 1.0), share];
    b.op(Op::SmoothStep, &operands)
}

fn helper_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Rem => "remainder",
        Op::Dot => "dot",
        Op::CountOnes => "count_ones",
        Op::CountLeadingZeros => "count_leading_zeros",
        Op::CountTrailingZeros => "count_trailing_zeros",
        Op::FirstLeadingBit => "first_leading_bit",
        Op::FirstTrailingBit => "first_trailing_bit",
        Op::ReverseBits => "reverse_bits",
        Op::Ldexp => "ldexp",
        Op::FrexpFraction => "frexp_fraction",
        Op::FrexpExponent => "frexp_exponent",
        Op::Pack4x8Snorm => "pack_snorm8",
        Op::Pack4x8Unorm => "pack_unorm8",
        Op::Pack2x16Snorm => "pack_snorm16",
        Op::Pack2x16Unorm => "pack_unorm16",
        Op::Pack4xI8 | Op::Pack4xU8 => "pack_bytes",
        Op::Unpack4x8Snorm => "unpack_snorm8",
        Op::Unpack4x8Unorm => "unpack_unorm8",
        Op::Unpack2x16Snorm => "unpack_snorm16",
        Op::Unpack2x16Unorm => "unpack_unorm16",
        Op::Unpack4xI8 => "unpack_signed_bytes",
        Op::Unpack4xU8 => "unpack_bytes",
        Op::Dot4I8Packed => "dot_signed_bytes",
        Op::Dot4U8Packed => "dot_bytes",
        _ => return None,
    })
}

/// OpenGL's drivers share their compilers with Vulkan's, and so their faults.
pub fn expand_ops(module: &mut Module, version: Version) {
    expand_ops_and(module, |op, ty| lacks(version, op, ty) || vulkan_miscompiles(op, ty), has_varying_field);
}

/// Whether `version` has nothing like `op` on this type, or something that differs at an edge.
#[deny(clippy::wildcard_enum_match_arm)]
fn lacks(version: Version, op: Op, ty: Type) -> bool {
    use Op::*;
    let scalar = ty.scalar().unwrap_or(Scalar::U32);
    let has_bit_functions = version.has(Feature::BitFunctions);
    match op {
        // GLSL gives part of these results through `out` parameters.
        MulHigh | FrexpFraction | FrexpExponent => true,
        IsNan | IsInf | Ldexp | CountLeadingZeros | CountTrailingZeros | WorkgroupUniformLoad => true,
        Pack4xI8 | Pack4xU8 | Unpack4xI8 | Unpack4xU8 | Dot4I8Packed | Dot4U8Packed => true,
        Dot4I8U8Packed | SubgroupCombineCluster(_) => true,
        // Only a cast that changes the number of lanes is expanded.
        Bitcast => true,
        Rem => scalar.is_float(),
        Mod | Dot => scalar.is_integer(),
        Abs => scalar.is_unsigned(),
        // glslang takes that of an `int64_t` for a `double`.
        Sign => !scalar.is_float(),
        // WebGL has no `?:` on arrays, or on structs that hold one.
        Select => !ty.is_builtin(),
        Derivative(..) => scalar != Scalar::F32,
        Fma => version.is_es() || !has_bit_functions,
        // llvmpipe shares the fault of lavapipe, which takes it from the magnitude of a converted float.
        FirstLeadingBit if scalar.is_signed() => true,
        CountOnes | FirstLeadingBit | FirstTrailingBit | ReverseBits | ExtractBits | InsertBits => {
            !has_bit_functions || scalar.bits() == 64
        }
        Pack4x8Snorm | Pack4x8Unorm | Unpack4x8Snorm | Unpack4x8Unorm => !has_bit_functions,
        Pack2x16Snorm | Pack2x16Unorm | Unpack2x16Snorm | Unpack2x16Unorm => {
            !version.has(Feature::HalfPacking)
        }

        // GLSL has these.
        Add | Sub | Mul | Div | Neg | Min | Max | Clamp | And | Or | Xor | Not | Shl | Shr => false,
        Eq | Ne | Lt | Le | Gt | Ge | All | Any | Floor | Ceil | Trunc | Round | Fract | Saturate => false,
        Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 => false,
        Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees | Mix | Step | SmoothStep => false,
        Length | Distance | Normalize | Cross | Reflect | Refract | FaceForward => false,
        MatMul | MatScale | Transpose | Determinant | Inverse | Pack2x16Float | Unpack2x16Float => false,
        Convert | Construct | Splat | Extract(_) | ExtractDynamic | Swizzle(_) => false,
        Var | Member(_) | Index | ArrayLength | Load | Store | Atomic(..) | Barrier(_) => false,
        Builtin(_) | Call(_) | Texture(_) | Demote => false,
        Dereference(_) | IsHelper | Interpolate(..) | PlaneDistance(..) | Clock(_) => false,
        SubgroupElect | SubgroupAll | SubgroupAny | SubgroupBallot | SubgroupCombine(..) => false,
        SubgroupBroadcastFirst | SubgroupShuffle | SubgroupShuffleXor | SubgroupShuffleUp => false,
        SubgroupShuffleDown | QuadBroadcast | QuadSwapX | QuadSwapY | QuadSwapDiagonal => false,

        // Other passes remove these.
        QuantizeToF16 | SubgroupBroadcast | Insert(_) | LoadWide | StoreWide | CopyAsync(_) | CopyCommit => {
            false
        }
        CopyWait(_) | CoopLoad(_) | CoopStore(_) | CoopMultiplyAdd | Print(_) | Assert(_) => false,
        CoopLength | CoopExtract | CoopInsert => false,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Warp(_) => false,
        PipeWrite(_) | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => false,
    }
}

/// Chooses integers and bools lane by lane, where `mix` takes only floats.
pub fn split_integer_selects(module: &mut Module, version: Version) {
    if version.has(Feature::IntegerMix) {
        return;
    }
    let mut helpers = Helpers::default();
    module.rewrite_ops(|b, op, args, result| match (op, args, result) {
        (Op::Select, &[condition, yes, no], Some(ty))
            if b.type_of(condition).is_vector() && !ty.scalar().is_some_and(Scalar::is_float) =>
        {
            let (name, named) =
                (format!("select_{}", spell(b, ty)), [("holds", condition), ("yes", yes), ("no", no)]);
            Rewrite::Replace(helpers.call(b, name, &named, ty, |_, b, params| {
                let select = |lane: u8| {
                    let operands: Vec<Value> =
                        params.iter().map(|&param| b.extract(param, lane.into())).collect();
                    b.op(Op::Select, &operands)
                };
                let lanes: Vec<Value> = (0..ty.lanes()).map(select).collect();
                b.construct(ty, &lanes)
            }))
        }
        _ => Rewrite::Keep,
    });
}

/// In OpenGL ES these give `lowp` or `mediump` values, and an expression has the precision of its operands. The result
/// of a function has the default, which is `highp`.
pub fn keep_high_precision(module: &mut Module) {
    let mut helpers = Helpers::default();
    module.rewrite_ops(|b, op, args, result| {
        let stem = match op {
            Op::CountOnes | Op::FirstLeadingBit | Op::FirstTrailingBit => helper_name(op),
            Op::Unpack4x8Snorm | Op::Unpack4x8Unorm => helper_name(op),
            Op::Unpack2x16Float => Some("unpack_halves"),
            _ => None,
        };
        stem.zip(result).map_or(Rewrite::Keep, |(stem, ty)| {
            Rewrite::Replace(call_helper(&mut helpers, b, stem, op, args, ty))
        })
    });
}
