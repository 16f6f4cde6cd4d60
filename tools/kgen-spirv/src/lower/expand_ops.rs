//! Says which ops must be spelled in simpler ones.

use kiln_ir::{Module, Op, Scalar, Type};
use kiln_passes::lower;

use crate::Env;

pub fn expand_ops(module: &mut Module, env: Env) {
    lower::expand_ops_and(
        module,
        |op, ty| lacks(env, op, ty) || !env.is_opencl() && lower::vulkan_miscompiles(op, ty),
        |op, args| !env.is_opencl() && lower::has_varying_field(op, args),
    );
}

/// Leaves the ops on narrow integers that have no edge, and that SPIR-V has at every width.
pub fn widen_arithmetic(module: &mut Module) {
    use Op::*;
    lower::widen_arithmetic(module, |op, _| matches!(op, Add | Sub | Mul | And | Or | Xor | Not | Eq | Ne));
}

/// Whether `env` has no instruction for `op` on `ty`, or one that differs from it at an edge.
#[deny(clippy::wildcard_enum_match_arm)]
fn lacks(env: Env, op: Op, ty: Type) -> bool {
    use Op::*;
    let scalar = ty.scalar().unwrap_or(Scalar::Bool);
    let is_opencl = env.is_opencl();
    match op {
        Mod | Clamp | SmoothStep | IsNan | IsInf | FrexpFraction | FrexpExponent | WorkgroupUniformLoad => {
            true
        }
        Pack4xI8 | Pack4xU8 | Unpack4xI8 | Unpack4xU8 => true,
        // Intel's CPU runtime aborts on it in a workgroup that does not fill a subgroup.
        SubgroupElect => is_opencl,
        Add | Sub => ty.as_matrix().is_some(),
        Rem => scalar.is_float(),
        Abs => scalar.is_unsigned(),
        Sign => is_opencl || scalar.is_unsigned(),
        Dot => scalar.is_integer(),
        Select => ty.as_lanes().is_none() || env.minor_version() < 4,
        Derivative(..) => scalar != Scalar::F32,
        Dot4I8Packed | Dot4U8Packed | Dot4I8U8Packed => is_opencl || env == Env::Vulkan11,
        Ldexp | CountLeadingZeros | CountTrailingZeros => !is_opencl,
        MulHigh | CountOnes => !is_opencl && scalar.bits() == 64,
        // lavapipe (26.2) takes `FindSMsb` of a converted float from its magnitude, which is wrong below zero.
        FirstLeadingBit if scalar.is_signed() => true,
        FirstLeadingBit | FirstTrailingBit | ReverseBits | ExtractBits | InsertBits => {
            is_opencl || scalar.bits() == 64
        }
        Fract | Saturate | Mix | Step | QuantizeToF16 | Length | Distance | Normalize | Cross | Reflect
        | Refract | FaceForward | MatMul | MatScale | Transpose | Determinant | Inverse | Pack4x8Snorm
        | Pack4x8Unorm | Pack2x16Snorm | Pack2x16Unorm | Pack2x16Float | Unpack4x8Snorm | Unpack4x8Unorm
        | Unpack2x16Snorm | Unpack2x16Unorm | Unpack2x16Float | QuadBroadcast | QuadSwapX | QuadSwapY
        | QuadSwapDiagonal => is_opencl,
        Mul
        | Div
        | Neg
        | Min
        | Max
        | And
        | Or
        | Xor
        | Not
        | Shl
        | Shr
        | Eq
        | Ne
        | Lt
        | Le
        | Gt
        | Ge
        | All
        | Any
        | Fma
        | Floor
        | Ceil
        | Trunc
        | Round
        | Sqrt
        | Rsqrt
        | Exp
        | Exp2
        | Log
        | Log2
        | Pow
        | Sin
        | Cos
        | Tan
        | Asin
        | Acos
        | Atan
        | Atan2
        | Sinh
        | Cosh
        | Tanh
        | Asinh
        | Acosh
        | Atanh
        | Radians
        | Degrees
        | Convert
        | Bitcast
        | Construct
        | Splat
        | Extract(_)
        | Insert(_)
        | ExtractDynamic
        | Swizzle(_)
        | Var
        | Member(_)
        | Index
        | ArrayLength
        | Load
        | Store
        | Atomic(..)
        | Barrier(_)
        | Builtin(_)
        | Call(_)
        | Texture(_)
        | Demote
        | Dereference(_)
        | IsHelper
        | Interpolate(..)
        | PlaneDistance(..)
        | Clock(_)
        | SubgroupAll
        | SubgroupAny
        | SubgroupBallot
        | SubgroupCombine(..)
        | SubgroupCombineCluster(_)
        | CoopLength
        | CoopExtract
        | CoopInsert
        | SubgroupBroadcastFirst
        | SubgroupBroadcast
        | SubgroupShuffle
        | SubgroupShuffleXor
        | SubgroupShuffleUp
        | SubgroupShuffleDown
        | CoopLoad(_)
        | CoopStore(_)
        | CoopMultiplyAdd
        | kiln_ir::extended_matrix_op!()
        | kiln_ir::gradient_op!()
        | Warp(_)
        | Print(_) => false,
        // Earlier passes have removed these.
        LoadWide | StoreWide | CopyAsync(_) | CopyCommit | CopyWait(_) | Assert(_) | PipeWrite(_)
        | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => false,
    }
}
