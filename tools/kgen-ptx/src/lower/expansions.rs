//! Which ops `expand_ops` must spell in simpler ones.

use kiln_ir::{Op, Scalar, Type};

/// Whether the emitter has no spelling of `op` on a `ty`.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn lacks(op: Op, ty: Type) -> bool {
    use Op::*;
    let scalar = ty.as_lanes().map(|(scalar, _)| scalar);
    match op {
        Add | Sub | MatScale => ty.as_matrix().is_some(),
        // `ptxas` 13.0 takes an `abs` for never negative, though that of the least integer is.
        Abs => scalar.is_some_and(Scalar::is_integer),
        Div | Min | Max | Sqrt | IsInf | Exp2 | Log2 | Sin | Cos => scalar == Some(Scalar::F16),
        Rsqrt | Saturate => scalar != Some(Scalar::F32),
        Rem => scalar.is_some_and(Scalar::is_float),

        // `ptxas` (13.0 to 13.2 at least) can take the `bfe` of a value that a warp shares for shared too, though
        // each lane has its own offset. The hardware does both of these with shifts anyway.
        ExtractBits | InsertBits => true,
        Mod | Sign | Clamp | All | Any | Fract | Mix | Step | SmoothStep | Radians | Degrees => true,
        Exp | Log | Pow | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => {
            true
        }
        Ldexp | FrexpFraction | FrexpExponent | QuantizeToF16 => true,
        Dot | Length | Distance | Normalize | Cross | Reflect | Refract | FaceForward => true,
        MatMul | Transpose | Determinant | Inverse => true,
        Pack4x8Snorm | Pack4x8Unorm | Pack2x16Snorm | Pack2x16Unorm | Pack2x16Float | Pack4xI8 | Pack4xU8 => {
            true
        }
        Unpack4x8Snorm | Unpack4x8Unorm | Unpack2x16Snorm | Unpack2x16Unorm | Unpack2x16Float => true,
        Unpack4xI8 | Unpack4xU8 => true,
        QuadBroadcast | QuadSwapX | QuadSwapY | QuadSwapDiagonal | WorkgroupUniformLoad => true,

        Mul | Fma | Neg | Eq | Ne | Lt | Le | Gt | Ge | IsNan | Floor | Ceil | Trunc | Round => false,
        MulHigh | And | Or | Xor | Not | Shl | Shr | ReverseBits | Dot4I8Packed | Dot4U8Packed => false,
        CountOnes | CountLeadingZeros | CountTrailingZeros | FirstLeadingBit | FirstTrailingBit => false,
        Dot4I8U8Packed | SubgroupCombineCluster(_) | CoopLength | CoopExtract | CoopInsert => false,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Warp(_) => false,
        Select | Convert | Bitcast | Construct | Splat | Extract(_) | Insert(_) | ExtractDynamic => false,
        Swizzle(_) | Var | Dereference(_) | Clock(_) | Member(_) | Index | ArrayLength | Load | Store
        | Atomic(..) | Barrier(_) => false,
        LoadWide | StoreWide => false,
        CopyAsync(_) | CopyCommit | CopyWait(_) | Builtin(_) | Call(_) | Texture(_) | Print(_) => false,
        SubgroupElect | SubgroupAll | SubgroupAny | SubgroupBallot | SubgroupCombine(..) => false,
        SubgroupBroadcastFirst | SubgroupBroadcast | SubgroupShuffle | SubgroupShuffleXor => false,
        SubgroupShuffleUp | SubgroupShuffleDown | CoopLoad(_) | CoopStore(_) | CoopMultiplyAdd => false,

        // Earlier passes have refused or lowered these.
        Derivative(..) | Demote | IsHelper | Interpolate(..) | PlaneDistance(..) | Assert(_) => false,
        PipeWrite(_) | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => false,
    }
}
