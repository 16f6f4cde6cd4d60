//! The numeric, bit and packing built-in functions.

use kiln_ir::{Op, Value, Values};
use naga::{MathFunction, PredeclaredType};

use super::{Code, invalid, types, unsupported};
use crate::build::{Checked, Result};

/// Matches `$function` with the op of the same name, then with `$arms`.
macro_rules! same_names {
    ($function:expr, [$($name:ident)*], $($arms:tt)*) => {
        match $function {
            $(MathFunction::$name => Op::$name,)*
            $($arms)*
        }
    };
}

impl Code<'_, '_, '_> {
    pub(super) fn math(&mut self, function: MathFunction, mut operands: Values) -> Result<Value> {
        let (x, ty) = (operands[0], self.b.type_of(operands[0]));
        let op = same_names!(
            function,
            [Abs Min Max Clamp Saturate Cos Cosh Sin Sinh Tan Tanh Acos Asin Atan Atan2 Asinh Acosh Atanh Radians
             Degrees Ceil Floor Round Fract Trunc Ldexp Exp Exp2 Log Log2 Pow Dot Dot4I8Packed Dot4U8Packed Cross
             Normalize FaceForward Reflect Refract Sign Fma Step SmoothStep Sqrt Inverse Transpose Determinant
             QuantizeToF16 CountTrailingZeros CountLeadingZeros ReverseBits ExtractBits InsertBits
             FirstTrailingBit FirstLeadingBit Pack4xI8 Pack4xU8 Unpack4xI8 Unpack4xU8],
            MathFunction::InverseSqrt => Op::Rsqrt,
            MathFunction::CountOneBits => Op::CountOnes,
            MathFunction::Pack4x8snorm => Op::Pack4x8Snorm,
            MathFunction::Pack4x8unorm => Op::Pack4x8Unorm,
            MathFunction::Pack2x16snorm => Op::Pack2x16Snorm,
            MathFunction::Pack2x16unorm => Op::Pack2x16Unorm,
            MathFunction::Pack2x16float => Op::Pack2x16Float,
            MathFunction::Unpack4x8snorm => Op::Unpack4x8Snorm,
            MathFunction::Unpack4x8unorm => Op::Unpack4x8Unorm,
            MathFunction::Unpack2x16snorm => Op::Unpack2x16Snorm,
            MathFunction::Unpack2x16unorm => Op::Unpack2x16Unorm,
            MathFunction::Unpack2x16float => Op::Unpack2x16Float,
            MathFunction::Length if ty.is_vector() => Op::Length,
            MathFunction::Length => Op::Abs,
            MathFunction::Distance if ty.is_vector() => Op::Distance,
            MathFunction::Distance => {
                operands = Values::from_elem(self.b.apply(Op::Sub, &operands)?, 1);
                Op::Abs
            }
            MathFunction::Mix => {
                operands[2] = self.b.spread(operands[2], ty.lanes());
                Op::Mix
            }
            MathFunction::Pack4xI8Clamp => {
                operands[0] = self.clamp(x, -128.0, 127.0)?;
                Op::Pack4xI8
            }
            MathFunction::Pack4xU8Clamp => {
                operands[0] = self.clamp(x, 0.0, 255.0)?;
                Op::Pack4xU8
            }
            MathFunction::Modf => {
                let whole = self.b.apply(Op::Trunc, &[x])?;
                let fraction = self.b.apply(Op::Sub, &[x, whole])?;
                return self.split_result(function, [fraction, whole]);
            }
            MathFunction::Frexp => {
                let mut parts = [self.b.apply(Op::FrexpFraction, &[x])?, self.b.apply(Op::FrexpExponent, &[x])?];
                // In wgpu's dialect the exponent of an `f64` is an `i64`.
                if self.b.lanes_of(x)?.0 == kiln_ir::Scalar::F64 {
                    parts[1] = self.b.cast(parts[1], kiln_ir::Scalar::I64)?;
                }
                return self.split_result(function, parts);
            }
            MathFunction::Outer => return Err(unsupported("`outerProduct` in WGSL", self.b.span)),
        );
        self.b.apply(op, &operands)
    }

    fn clamp(&mut self, x: Value, low: f64, high: f64) -> Result<Value> {
        let (scalar, lanes) = self.b.lanes_of(x)?;
        let [low, high] = [low, high].map(|bound| self.b.number(kiln_ir::Type::vector(scalar, lanes), bound));
        self.b.apply(Op::Clamp, &[x, low, high])
    }

    /// The struct that `modf` or `frexp` gives.
    fn split_result(&mut self, function: MathFunction, parts: [Value; 2]) -> Result<Value> {
        let (shape, span) = (self.b.lanes_of(parts[0])?, self.b.span);
        let found = self.reader.naga.special_types.predeclared_types.iter().find(|(declared, _)| {
            match (function, declared) {
                (MathFunction::Modf, &&PredeclaredType::ModfResult { size, scalar })
                | (MathFunction::Frexp, &&PredeclaredType::FrexpResult { size, scalar }) => {
                    types::scalar(scalar, span)
                        .is_ok_and(|scalar| (scalar, size.map_or(1, u8::from)) == shape)
                }
                _ => false,
            }
        });
        let (_, &ty) = found.ok_or_else(|| invalid("this function takes floats", span))?;
        let ty = self.ty(ty)?;
        self.b.compose(ty, &parts)
    }
}
