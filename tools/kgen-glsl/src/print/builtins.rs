//! How GLSL spells each op. The table is exhaustive, so a new op does not compile until it has a row.

use kiln_ir::{
    AtomicOp, Axis, Builtin, FuncId, Interpolant, Op, PixelPoint, Planes, Precision, Scan, Scope, Swizzle,
    TextureOp,
};

pub enum Spelling {
    Operator(&'static str),
    /// With the function that compares vectors.
    Comparison(&'static str, &'static str),
    Negation,
    Complement,
    Function(&'static str),
    Named(String),
    /// A function that gives `int` lanes, whatever it is given.
    Counting(&'static str),
    /// A function whose last two arguments are an `int` offset and count.
    Field(&'static str),
    /// A function whose last argument is a `uint` lane.
    Exchange(&'static str),
    /// A function of a vector of bools.
    Reduction(&'static str),
    Saturate,
    Select,
    Constructor,
    Bitcast,
    Part(u32),
    Element,
    Swizzle(Swizzle),
    Load,
    Length,
    /// A variable, and whether it is an `int` where ours is a `u32`.
    Variable(&'static str, bool),
    InstanceIndex,
    Interpolation(Interpolant, PixelPoint),
    PlaneDistance(Planes, u8),
    Call(FuncId),
    Texture(TextureOp),
    /// A statement or a place, and so never an expression.
    Elsewhere,
    /// A pass has removed or refused it.
    Lowered,
}

macro_rules! spellings {
    (functions { $($op:ident $name:literal,)* } $($pattern:pat => $spelling:expr,)*) => {
        #[deny(clippy::wildcard_enum_match_arm)]
        pub fn spelling(op: Op) -> Spelling {
            match op {
                $(Op::$op => Spelling::Function($name),)*
                $($pattern => $spelling,)*
            }
        }
    };
}

spellings! {
    functions {
        Abs "abs", Sign "sign", Min "min", Max "max", Clamp "clamp", Mod "mod", ReverseBits "bitfieldReverse",
        Fma "fma", Floor "floor", Ceil "ceil", Trunc "trunc", Round "roundEven", Fract "fract",
        Sqrt "sqrt", Rsqrt "inversesqrt", Exp "exp", Exp2 "exp2", Log "log", Log2 "log2", Pow "pow",
        Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan", Atan2 "atan",
        Sinh "sinh", Cosh "cosh", Tanh "tanh", Asinh "asinh", Acosh "acosh", Atanh "atanh",
        Radians "radians", Degrees "degrees", Mix "mix", Step "step", SmoothStep "smoothstep",
        Dot "dot", Length "length", Distance "distance", Normalize "normalize", Cross "cross", Reflect "reflect",
        Refract "refract", FaceForward "faceforward", Transpose "transpose", Determinant "determinant", Inverse "inverse",
        Pack4x8Snorm "packSnorm4x8", Pack4x8Unorm "packUnorm4x8", Pack2x16Snorm "packSnorm2x16",
        Pack2x16Unorm "packUnorm2x16", Pack2x16Float "packHalf2x16", Unpack4x8Snorm "unpackSnorm4x8",
        Unpack4x8Unorm "unpackUnorm4x8", Unpack2x16Snorm "unpackSnorm2x16", Unpack2x16Unorm "unpackUnorm2x16",
        Unpack2x16Float "unpackHalf2x16", SubgroupElect "subgroupElect", SubgroupAll "subgroupAll",
        SubgroupAny "subgroupAny", SubgroupBallot "subgroupBallot", SubgroupBroadcastFirst "subgroupBroadcastFirst",
        QuadSwapX "subgroupQuadSwapHorizontal", QuadSwapY "subgroupQuadSwapVertical",
        QuadSwapDiagonal "subgroupQuadSwapDiagonal",
    }

    Op::Add => Spelling::Operator("+"),
    Op::Sub => Spelling::Operator("-"),
    Op::Mul | Op::MatMul | Op::MatScale => Spelling::Operator("*"),
    Op::Div => Spelling::Operator("/"),
    Op::Rem => Spelling::Operator("%"),
    Op::And => Spelling::Operator("&"),
    Op::Or => Spelling::Operator("|"),
    Op::Xor => Spelling::Operator("^"),
    Op::Shl => Spelling::Operator("<<"),
    Op::Shr => Spelling::Operator(">>"),
    Op::Eq => Spelling::Comparison("==", "equal"),
    Op::Ne => Spelling::Comparison("!=", "notEqual"),
    Op::Lt => Spelling::Comparison("<", "lessThan"),
    Op::Le => Spelling::Comparison("<=", "lessThanEqual"),
    Op::Gt => Spelling::Comparison(">", "greaterThan"),
    Op::Ge => Spelling::Comparison(">=", "greaterThanEqual"),
    Op::Neg => Spelling::Negation,
    Op::Not => Spelling::Complement,
    Op::All => Spelling::Reduction("all"),
    Op::Any => Spelling::Reduction("any"),
    Op::CountOnes => Spelling::Counting("bitCount"),
    Op::FirstLeadingBit => Spelling::Counting("findMSB"),
    Op::FirstTrailingBit => Spelling::Counting("findLSB"),
    Op::ExtractBits => Spelling::Field("bitfieldExtract"),
    Op::InsertBits => Spelling::Field("bitfieldInsert"),
    Op::Saturate => Spelling::Saturate,
    Op::Select => Spelling::Select,

    Op::Convert | Op::Construct | Op::Splat => Spelling::Constructor,
    Op::Bitcast => Spelling::Bitcast,
    Op::Extract(index) => Spelling::Part(index),
    Op::ExtractDynamic => Spelling::Element,
    Op::Swizzle(swizzle) => Spelling::Swizzle(swizzle),
    Op::Load => Spelling::Load,
    Op::ArrayLength => Spelling::Length,
    Op::Builtin(builtin) => variable(builtin),
    Op::Call(callee) => Spelling::Call(callee),
    Op::Texture(op) => Spelling::Texture(op),

    Op::Derivative(axis, precision) => Spelling::Named(derivative(axis, precision)),
    Op::Atomic(AtomicOp::Load | AtomicOp::Store | AtomicOp::Sub, _) => Spelling::Lowered,
    Op::Atomic(AtomicOp::CompareExchange, _) => Spelling::Function("atomicCompSwap"),
    Op::Atomic(op, _) => Spelling::Named(format!("atomic{op:?}")),
    Op::SubgroupCombine(combiner, Scan::All) => Spelling::Named(format!("subgroup{combiner:?}")),
    Op::SubgroupCombine(combiner, scan) => Spelling::Named(format!("subgroup{scan:?}{combiner:?}")),
    Op::SubgroupShuffle => Spelling::Exchange("subgroupShuffle"),
    Op::SubgroupShuffleXor => Spelling::Exchange("subgroupShuffleXor"),
    Op::SubgroupShuffleUp => Spelling::Exchange("subgroupShuffleUp"),
    Op::SubgroupShuffleDown => Spelling::Exchange("subgroupShuffleDown"),
    Op::QuadBroadcast => Spelling::Exchange("subgroupQuadBroadcast"),

    Op::Var | Op::Member(_) | Op::Index | Op::Store | Op::Barrier(_) | Op::Demote => Spelling::Elsewhere,
    Op::IsHelper => Spelling::Variable("gl_HelperInvocation", false),
    Op::Interpolate(interpolant, point) => Spelling::Interpolation(interpolant, point),
    Op::PlaneDistance(planes, index) => Spelling::PlaneDistance(planes, index),
    Op::Clock(Scope::Subgroup) => Spelling::Function("clock2x32ARB"),
    Op::Clock(_) => Spelling::Function("clockRealtime2x32EXT"),
    Op::Dereference(_) => Spelling::Lowered,

    Op::MulHigh | Op::CountLeadingZeros | Op::CountTrailingZeros | Op::IsNan | Op::IsInf => Spelling::Lowered,
    Op::Ldexp | Op::FrexpFraction | Op::FrexpExponent | Op::QuantizeToF16 | Op::Insert(_) => Spelling::Lowered,
    Op::Pack4xI8 | Op::Pack4xU8 | Op::Unpack4xI8 | Op::Unpack4xU8 | Op::Dot4I8Packed | Op::Dot4U8Packed => Spelling::Lowered,
    Op::WorkgroupUniformLoad | Op::SubgroupBroadcast | Op::LoadWide | Op::StoreWide => Spelling::Lowered,
    Op::CopyAsync(_) | Op::CopyCommit | Op::CopyWait(_) => Spelling::Lowered,
    Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd | Op::Print(_) | Op::Assert(_) => Spelling::Lowered,
    Op::Dot4I8U8Packed | Op::SubgroupCombineCluster(_) | Op::CoopLength | Op::CoopExtract | Op::CoopInsert => Spelling::Lowered,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Op::Warp(_) => Spelling::Lowered,
    Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_) => Spelling::Lowered,
}

fn variable(builtin: Builtin) -> Spelling {
    let (signed, same) = (|name| Spelling::Variable(name, true), |name| Spelling::Variable(name, false));
    match builtin {
        Builtin::VertexIndex => signed("gl_VertexID"),
        Builtin::InstanceIndex => Spelling::InstanceIndex,
        Builtin::FragCoord => same("gl_FragCoord"),
        Builtin::FrontFacing => same("gl_FrontFacing"),
        Builtin::SampleIndex => signed("gl_SampleID"),
        Builtin::SampleMask => signed("gl_SampleMaskIn[0]"),
        Builtin::PrimitiveIndex => signed("gl_PrimitiveID"),
        Builtin::PointCoord => same("gl_PointCoord"),
        Builtin::SamplePosition => same("gl_SamplePosition"),
        Builtin::Layer => signed("gl_Layer"),
        Builtin::ViewportIndex => signed("gl_ViewportIndex"),
        Builtin::GlobalInvocationId => same("gl_GlobalInvocationID"),
        Builtin::LocalInvocationId => same("gl_LocalInvocationID"),
        Builtin::LocalInvocationIndex => same("gl_LocalInvocationIndex"),
        Builtin::WorkgroupId => same("gl_WorkGroupID"),
        Builtin::WorkgroupCount => same("gl_NumWorkGroups"),
        Builtin::SubgroupSize => same("gl_SubgroupSize"),
        Builtin::SubgroupInvocationIndex => same("gl_SubgroupInvocationID"),
        Builtin::SubgroupIndex => same("gl_SubgroupID"),
        Builtin::SubgroupCount => same("gl_NumSubgroups"),
        Builtin::BaseVertex
        | Builtin::BaseInstance
        | Builtin::DrawIndex
        | Builtin::ViewIndex
        | Builtin::DeviceIndex
        | Builtin::OptionalSubgroups
        | Builtin::OrderedLanes
        | Builtin::FullyCovered => Spelling::Lowered,
    }
}

fn derivative(axis: Axis, precision: Precision) -> String {
    let stem = ["dFdx", "dFdy", "fwidth"][axis as usize];
    if precision == Precision::Any { stem.into() } else { format!("{stem}{precision:?}") }
}
