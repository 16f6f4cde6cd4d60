//! WGSL's operators and built-in functions, for each op that is just one of them.

use kiln_ir::{AtomicOp, Axis, Combiner, Op, Precision, Scan};

pub fn operator(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add => "+",
        Op::Sub => "-",
        Op::Mul | Op::MatMul | Op::MatScale => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::Shr => ">>",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::Lt => "<",
        Op::Le => "<=",
        Op::Gt => ">",
        Op::Ge => ">=",
        _ => return None,
    })
}

macro_rules! functions {
    ($($op:ident $name:literal,)*) => {
        /// The functions that [`math_function`] gives.
        pub const MATH_FUNCTIONS: &[&str] = &[$($name,)*];

        pub fn math_function(op: Op) -> Option<&'static str> {
            match op {
                $(Op::$op => Some($name),)*
                _ => None,
            }
        }
    };
}

functions! {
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

/// The functions that talk to other invocations, or reach memory through a pointer.
pub fn other_function(op: Op) -> Option<String> {
    Some(match op {
        Op::Derivative(axis, precision) => {
            let stem = match axis {
                Axis::X => "dpdx",
                Axis::Y => "dpdy",
                Axis::Width => "fwidth",
            };
            if precision == Precision::Any { stem.into() } else { format!("{stem}{precision:?}") }
        }
        Op::Atomic(AtomicOp::CompareExchange, _) => "atomicCompareExchangeWeak".into(),
        Op::Atomic(op, _) => format!("atomic{op:?}"),
        Op::SubgroupCombine(combiner, Scan::All) => format!("subgroup{combiner:?}"),
        Op::SubgroupCombine(combiner @ (Combiner::Add | Combiner::Mul), scan) => {
            format!("subgroup{scan:?}{combiner:?}")
        }
        Op::ArrayLength | Op::WorkgroupUniformLoad => lower_first_letter(op.name()),
        _ if crate::is_subgroup_op(op) => lower_first_letter(op.name()),
        _ => return None,
    })
}

fn lower_first_letter(name: &str) -> String {
    name[..1].to_lowercase() + &name[1..]
}
