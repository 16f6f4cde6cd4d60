//! The instruction for each op that has one.

use kiln_ir::{Combiner, Flags, Op as IrOp, Scalar};
use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op, OpenclStd100Op as Cl};

/// An instruction that takes an op's operands as they are.
#[derive(Clone, Copy)]
pub enum Spelling {
    Core(Op),
    /// In Vulkan's and in OpenCL's extended set. The environment that has none gets the op expanded.
    Extended(Option<Glsl>, Option<Cl>),
    /// Takes a scope first, and needs the capability.
    Subgroup(Op, Capability),
}

pub fn pick<T>(scalar: Scalar, float: T, signed: T, unsigned: T) -> T {
    match scalar {
        _ if scalar.is_float() => float,
        _ if scalar.is_signed() => signed,
        _ => unsigned,
    }
}

/// `scalar` is that of the first operand. `None` for an op that is lowered, or has a writer of its own.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn spell(op: IrOp, scalar: Scalar, flags: Flags) -> Option<Spelling> {
    use Capability::{
        GroupNonUniform, GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformClustered,
        GroupNonUniformQuad, GroupNonUniformShuffle, GroupNonUniformShuffleRelative, GroupNonUniformVote,
    };
    use IrOp::*;
    use Spelling::{Core, Extended, Subgroup};
    let core = |float, signed, unsigned| Core(pick(scalar, float, signed, unsigned));
    let both = |vulkan, opencl| Extended(Some(vulkan), Some(opencl));
    let vulkan = |vulkan| Extended(Some(vulkan), None);
    let opencl = |opencl| Extended(None, Some(opencl));
    let is_bool = scalar == Scalar::Bool;
    let avoids_nan = flags.contains(Flags::AVOIDS_NAN);
    Some(match op {
        And if is_bool => Core(Op::LogicalAnd),
        Or if is_bool => Core(Op::LogicalOr),
        Not if is_bool => Core(Op::LogicalNot),
        Eq if is_bool => Core(Op::LogicalEqual),
        Ne | Xor if is_bool => Core(Op::LogicalNotEqual),
        Add => core(Op::FAdd, Op::IAdd, Op::IAdd),
        Sub => core(Op::FSub, Op::ISub, Op::ISub),
        Mul => core(Op::FMul, Op::IMul, Op::IMul),
        MulHigh => opencl(if scalar.is_signed() { Cl::s_mul_hi } else { Cl::u_mul_hi }),
        Div => core(Op::FDiv, Op::SDiv, Op::UDiv),
        Rem if scalar.is_unsigned() => Core(Op::UMod),
        Neg => core(Op::FNegate, Op::SNegate, Op::SNegate),
        Abs if scalar.is_float() => both(Glsl::FAbs, Cl::fabs),
        Abs => both(Glsl::SAbs, Cl::s_abs),
        Sign => vulkan(if scalar.is_float() { Glsl::FSign } else { Glsl::SSign }),
        Min if avoids_nan => both(Glsl::NMin, Cl::fmin),
        Max if avoids_nan => both(Glsl::NMax, Cl::fmax),
        Min => both(
            pick(scalar, Glsl::FMin, Glsl::SMin, Glsl::UMin),
            pick(scalar, Cl::fmin, Cl::s_min, Cl::u_min),
        ),
        Max => both(
            pick(scalar, Glsl::FMax, Glsl::SMax, Glsl::UMax),
            pick(scalar, Cl::fmax, Cl::s_max, Cl::u_max),
        ),

        And => Core(Op::BitwiseAnd),
        Or => Core(Op::BitwiseOr),
        Xor => Core(Op::BitwiseXor),
        Not => Core(Op::Not),
        Shl => Core(Op::ShiftLeftLogical),
        Shr if scalar.is_signed() => Core(Op::ShiftRightArithmetic),
        Shr => Core(Op::ShiftRightLogical),
        CountOnes => Core(Op::BitCount),
        CountLeadingZeros => opencl(Cl::clz),
        CountTrailingZeros => opencl(Cl::ctz),
        FirstLeadingBit => vulkan(Glsl::FindUMsb),
        FirstTrailingBit => vulkan(Glsl::FindILsb),
        ReverseBits => Core(Op::BitReverse),
        ExtractBits if scalar.is_signed() => Core(Op::BitFieldSExtract),
        ExtractBits => Core(Op::BitFieldUExtract),
        InsertBits => Core(Op::BitFieldInsert),

        Eq => core(Op::FOrdEqual, Op::IEqual, Op::IEqual),
        Ne => core(Op::FUnordNotEqual, Op::INotEqual, Op::INotEqual),
        Lt => core(Op::FOrdLessThan, Op::SLessThan, Op::ULessThan),
        Le => core(Op::FOrdLessThanEqual, Op::SLessThanEqual, Op::ULessThanEqual),
        Gt => core(Op::FOrdGreaterThan, Op::SGreaterThan, Op::UGreaterThan),
        Ge => core(Op::FOrdGreaterThanEqual, Op::SGreaterThanEqual, Op::UGreaterThanEqual),
        Select => Core(Op::Select),
        All => Core(Op::All),
        Any => Core(Op::Any),

        Fma => both(Glsl::Fma, Cl::fma),
        Floor => both(Glsl::Floor, Cl::floor),
        Ceil => both(Glsl::Ceil, Cl::ceil),
        Trunc => both(Glsl::Trunc, Cl::trunc),
        Round => both(Glsl::RoundEven, Cl::rint),
        Sqrt => both(Glsl::Sqrt, Cl::sqrt),
        Rsqrt => both(Glsl::InverseSqrt, Cl::rsqrt),
        Exp => both(Glsl::Exp, Cl::exp),
        Exp2 => both(Glsl::Exp2, Cl::exp2),
        Log => both(Glsl::Log, Cl::log),
        Log2 => both(Glsl::Log2, Cl::log2),
        Pow => both(Glsl::Pow, Cl::pow),
        Sin => both(Glsl::Sin, Cl::sin),
        Cos => both(Glsl::Cos, Cl::cos),
        Tan => both(Glsl::Tan, Cl::tan),
        Asin => both(Glsl::Asin, Cl::asin),
        Acos => both(Glsl::Acos, Cl::acos),
        Atan => both(Glsl::Atan, Cl::atan),
        Atan2 => both(Glsl::Atan2, Cl::atan2),
        Sinh => both(Glsl::Sinh, Cl::sinh),
        Cosh => both(Glsl::Cosh, Cl::cosh),
        Tanh => both(Glsl::Tanh, Cl::tanh),
        Asinh => both(Glsl::Asinh, Cl::asinh),
        Acosh => both(Glsl::Acosh, Cl::acosh),
        Atanh => both(Glsl::Atanh, Cl::atanh),
        Radians => both(Glsl::Radians, Cl::radians),
        Degrees => both(Glsl::Degrees, Cl::degrees),
        Fract => vulkan(Glsl::Fract),
        // The writer adds the two ends.
        Saturate => vulkan(Glsl::FClamp),
        Mix => vulkan(Glsl::FMix),
        Step => vulkan(Glsl::Step),
        Ldexp => opencl(Cl::ldexp),
        QuantizeToF16 => Core(Op::QuantizeToF16),

        Dot => Core(Op::Dot),
        Length => vulkan(Glsl::Length),
        Distance => vulkan(Glsl::Distance),
        Normalize => vulkan(Glsl::Normalize),
        Cross => vulkan(Glsl::Cross),
        Reflect => vulkan(Glsl::Reflect),
        Refract => vulkan(Glsl::Refract),
        FaceForward => vulkan(Glsl::FaceForward),
        Determinant => vulkan(Glsl::Determinant),
        Inverse => vulkan(Glsl::MatrixInverse),
        MatScale => Core(Op::MatrixTimesScalar),
        Transpose => Core(Op::Transpose),
        Construct => Core(Op::CompositeConstruct),

        Pack4x8Snorm => vulkan(Glsl::PackSnorm4x8),
        Pack4x8Unorm => vulkan(Glsl::PackUnorm4x8),
        Pack2x16Snorm => vulkan(Glsl::PackSnorm2x16),
        Pack2x16Unorm => vulkan(Glsl::PackUnorm2x16),
        Pack2x16Float => vulkan(Glsl::PackHalf2x16),
        Unpack4x8Snorm => vulkan(Glsl::UnpackSnorm4x8),
        Unpack4x8Unorm => vulkan(Glsl::UnpackUnorm4x8),
        Unpack2x16Snorm => vulkan(Glsl::UnpackSnorm2x16),
        Unpack2x16Unorm => vulkan(Glsl::UnpackUnorm2x16),
        Unpack2x16Float => vulkan(Glsl::UnpackHalf2x16),

        SubgroupElect => Subgroup(Op::GroupNonUniformElect, GroupNonUniform),
        SubgroupAll => Subgroup(Op::GroupNonUniformAll, GroupNonUniformVote),
        SubgroupAny => Subgroup(Op::GroupNonUniformAny, GroupNonUniformVote),
        SubgroupBallot => Subgroup(Op::GroupNonUniformBallot, GroupNonUniformBallot),
        SubgroupCombine(combiner, _) => Subgroup(combining_op(combiner, scalar), GroupNonUniformArithmetic),
        SubgroupCombineCluster(combiner) => {
            Subgroup(combining_op(combiner, scalar), GroupNonUniformClustered)
        }
        SubgroupBroadcastFirst => Subgroup(Op::GroupNonUniformBroadcastFirst, GroupNonUniformBallot),
        SubgroupBroadcast => Subgroup(Op::GroupNonUniformBroadcast, GroupNonUniformBallot),
        SubgroupShuffle => Subgroup(Op::GroupNonUniformShuffle, GroupNonUniformShuffle),
        SubgroupShuffleXor => Subgroup(Op::GroupNonUniformShuffleXor, GroupNonUniformShuffle),
        SubgroupShuffleUp => Subgroup(Op::GroupNonUniformShuffleUp, GroupNonUniformShuffleRelative),
        SubgroupShuffleDown => Subgroup(Op::GroupNonUniformShuffleDown, GroupNonUniformShuffleRelative),
        QuadBroadcast => Subgroup(Op::GroupNonUniformQuadBroadcast, GroupNonUniformQuad),
        QuadSwapX | QuadSwapY | QuadSwapDiagonal => {
            Subgroup(Op::GroupNonUniformQuadSwap, GroupNonUniformQuad)
        }

        // Lowered.
        Rem | Mod | Clamp | IsNan | IsInf | SmoothStep | FrexpFraction | FrexpExponent | Pack4xI8
        | Pack4xU8 | Unpack4xI8 | Unpack4xU8 | WorkgroupUniformLoad | LoadWide | StoreWide | CopyAsync(_)
        | CopyCommit | CopyWait(_) | Assert(_) | PipeWrite(_) | PipeRead(_) | PipeTryWrite(_)
        | PipeTryRead(_) => {
            return None;
        }
        // Written by `write_op` itself.
        MatMul | Dot4I8Packed | Dot4U8Packed | Convert | Bitcast | Splat | Extract(_) | Insert(_)
        | ExtractDynamic | Swizzle(_) | Var | Member(_) | Index | ArrayLength | Load | Store | Atomic(..)
        | Barrier(_) | Builtin(_) | Call(_) | Texture(_) | Derivative(..) | Demote | Dereference(_)
        | IsHelper | Interpolate(..) | PlaneDistance(..) | Clock(_) | CoopLoad(_) | CoopStore(_)
        | CoopMultiplyAdd | Dot4I8U8Packed | CoopLength | CoopExtract | CoopInsert | Print(_) => return None,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Warp(_) => return None,
    })
}

fn combining_op(combiner: Combiner, scalar: Scalar) -> Op {
    use Op::*;
    match combiner {
        Combiner::Add => pick(scalar, GroupNonUniformFAdd, GroupNonUniformIAdd, GroupNonUniformIAdd),
        Combiner::Mul => pick(scalar, GroupNonUniformFMul, GroupNonUniformIMul, GroupNonUniformIMul),
        Combiner::Min => pick(scalar, GroupNonUniformFMin, GroupNonUniformSMin, GroupNonUniformUMin),
        Combiner::Max => pick(scalar, GroupNonUniformFMax, GroupNonUniformSMax, GroupNonUniformUMax),
        Combiner::And => GroupNonUniformBitwiseAnd,
        Combiner::Or => GroupNonUniformBitwiseOr,
        Combiner::Xor => GroupNonUniformBitwiseXor,
    }
}
