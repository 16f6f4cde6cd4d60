//! How WGSL spells each op. The table is exhaustive, so a new op does not compile until it has a row.

use kiln_ir::{AtomicOp, Axis, Builtin, Combiner, FuncId, Op, Precision, Scan, Swizzle, TextureOp};

use super::interface::builtin_name;

pub enum Spelling {
    Operator(&'static str),
    Negation,
    Complement,
    /// One of [`MATH_FUNCTIONS`].
    Math(&'static str),
    /// A function that talks to other invocations, or reaches memory through a pointer.
    Function(String),
    Select,
    /// This member of what `frexp` gives.
    Frexp(&'static str),
    Constructor,
    Bitcast,
    Part(u32),
    Element,
    Swizzle(Swizzle),
    Load,
    Builtin(Builtin),
    Call(FuncId),
    Texture(TextureOp),
    /// A statement or a place, and so never an expression.
    Elsewhere,
    /// A pass has removed or refused it.
    Lowered,
}

macro_rules! spellings {
    (math { $($op:ident $name:literal,)* } $($pattern:pat => $spelling:expr,)*) => {
        pub const MATH_FUNCTIONS: &[&str] = &[$($name,)*];

        #[deny(clippy::wildcard_enum_match_arm)]
        pub fn spelling(op: Op) -> Spelling {
            match op {
                $(Op::$op => Spelling::Math($name),)*
                $($pattern => $spelling,)*
            }
        }
    };
}

spellings! {
    math {
        Abs "abs", Sign "sign", Min "min", Max "max", Clamp "clamp", All "all", Any "any",
        CountOnes "countOneBits", CountLeadingZeros "countLeadingZeros", CountTrailingZeros "countTrailingZeros",
        FirstLeadingBit "firstLeadingBit", FirstTrailingBit "firstTrailingBit", ReverseBits "reverseBits",
        ExtractBits "extractBits", InsertBits "insertBits",
        Fma "fma", Floor "floor", Ceil "ceil", Trunc "trunc", Round "round", Fract "fract", Saturate "saturate",
        Sqrt "sqrt", Rsqrt "inverseSqrt", Exp "exp", Exp2 "exp2", Log "log", Log2 "log2", Pow "pow",
        Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan", Atan2 "atan2",
        Sinh "sinh", Cosh "cosh", Tanh "tanh", Asinh "asinh", Acosh "acosh", Atanh "atanh",
        Radians "radians", Degrees "degrees", Mix "mix", Step "step", SmoothStep "smoothstep", Ldexp "ldexp",
        QuantizeToF16 "quantizeToF16", Dot "dot", Length "length", Distance "distance", Normalize "normalize",
        Cross "cross", Reflect "reflect", Refract "refract", FaceForward "faceForward",
        Transpose "transpose", Determinant "determinant",
        Pack4x8Snorm "pack4x8snorm", Pack4x8Unorm "pack4x8unorm", Pack2x16Snorm "pack2x16snorm",
        Pack2x16Unorm "pack2x16unorm", Pack2x16Float "pack2x16float", Pack4xI8 "pack4xI8", Pack4xU8 "pack4xU8",
        Unpack4x8Snorm "unpack4x8snorm", Unpack4x8Unorm "unpack4x8unorm", Unpack2x16Snorm "unpack2x16snorm",
        Unpack2x16Unorm "unpack2x16unorm", Unpack2x16Float "unpack2x16float", Unpack4xI8 "unpack4xI8",
        Unpack4xU8 "unpack4xU8", Dot4I8Packed "dot4I8Packed", Dot4U8Packed "dot4U8Packed",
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
    Op::Eq => Spelling::Operator("=="),
    Op::Ne => Spelling::Operator("!="),
    Op::Lt => Spelling::Operator("<"),
    Op::Le => Spelling::Operator("<="),
    Op::Gt => Spelling::Operator(">"),
    Op::Ge => Spelling::Operator(">="),
    Op::Neg => Spelling::Negation,
    Op::Not => Spelling::Complement,
    Op::Select => Spelling::Select,
    Op::FrexpFraction => Spelling::Frexp("fract"),
    Op::FrexpExponent => Spelling::Frexp("exp"),

    Op::Convert | Op::Construct | Op::Splat => Spelling::Constructor,
    Op::Bitcast => Spelling::Bitcast,
    Op::Extract(index) => Spelling::Part(index),
    Op::ExtractDynamic => Spelling::Element,
    Op::Swizzle(swizzle) => Spelling::Swizzle(swizzle),
    Op::Load => Spelling::Load,
    Op::Builtin(builtin) => builtin_name(builtin).map_or(Spelling::Lowered, |_| Spelling::Builtin(builtin)),
    Op::Call(callee) => Spelling::Call(callee),
    Op::Texture(op) => Spelling::Texture(op),

    Op::Derivative(axis, precision) => Spelling::Function(derivative(axis, precision)),
    Op::Atomic(AtomicOp::CompareExchange, _) => Spelling::Function("atomicCompareExchangeWeak".into()),
    Op::Atomic(op, _) => Spelling::Function(format!("atomic{op:?}")),
    Op::SubgroupCombine(combiner, scan) => Spelling::Function(subgroup_combination(combiner, scan)),
    op @ (Op::ArrayLength | Op::WorkgroupUniformLoad | Op::SubgroupElect | Op::SubgroupAll | Op::SubgroupAny
        | Op::SubgroupBallot | Op::SubgroupBroadcastFirst | Op::SubgroupBroadcast | Op::SubgroupShuffle
        | Op::SubgroupShuffleXor | Op::SubgroupShuffleUp | Op::SubgroupShuffleDown | Op::QuadBroadcast
        | Op::QuadSwapX | Op::QuadSwapY | Op::QuadSwapDiagonal) => Spelling::Function(lower_first_letter(op.name())),

    Op::Var | Op::Member(_) | Op::Index | Op::Store | Op::Barrier(_) | Op::Demote => Spelling::Elsewhere,
    Op::Dereference(_) | Op::IsHelper | Op::Interpolate(..) | Op::PlaneDistance(..) | Op::Clock(_) => Spelling::Lowered,

    Op::MulHigh | Op::Mod | Op::Inverse | Op::IsNan | Op::IsInf | Op::Insert(_) => Spelling::Lowered,
    Op::LoadWide | Op::StoreWide => Spelling::Lowered,
    Op::CopyAsync(_) | Op::CopyCommit | Op::CopyWait(_) => Spelling::Lowered,
    Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd | Op::Print(_) | Op::Assert(_) => Spelling::Lowered,
    Op::Dot4I8U8Packed | Op::SubgroupCombineCluster(_) | Op::CoopLength | Op::CoopExtract | Op::CoopInsert => Spelling::Lowered,
        kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Op::Warp(_) => Spelling::Lowered,
    Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_) => Spelling::Lowered,
}

fn derivative(axis: Axis, precision: Precision) -> String {
    let stem = match axis {
        Axis::X => "dpdx",
        Axis::Y => "dpdy",
        Axis::Width => "fwidth",
    };
    if precision == Precision::Any { stem.into() } else { format!("{stem}{precision:?}") }
}

fn subgroup_combination(combiner: Combiner, scan: Scan) -> String {
    match scan {
        Scan::All => format!("subgroup{combiner:?}"),
        Scan::Inclusive | Scan::Exclusive => format!("subgroup{scan:?}{combiner:?}"),
    }
}

fn lower_first_letter(name: &str) -> String {
    name[..1].to_lowercase() + &name[1..]
}
