//! `OpExtInst`: GLSL.std.450 and DebugPrintf.

use super::left_out;
use kiln_ir::{Flags, Op, PixelPoint, Scalar, Type, Value, Values};
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Opcode};

use super::arithmetic::Sign;
use super::binary::{self, Inst};
use super::{Code, damaged, hints, unsupported};
use kiln_build::{Checked, Result, printf};

/// The only instruction of its set.
const DEBUG_PRINTF: u32 = 1;

impl Code<'_, '_, '_> {
    pub(super) fn extended(&mut self, inst: &Inst) -> Result<()> {
        let outline = self.reader.outline;
        let call = Inst { operands: inst.rest(2), ..*inst };
        match (outline.instruction_set(inst)?, inst.word(1)?) {
            ("GLSL.std.450", number) => {
                let unknown = || unsupported(format!("instruction {number} of `GLSL.std.450`"));
                let value = self.glsl(Glsl::from_u32(number).ok_or_else(unknown)?, &call)?;
                self.define(inst, value)
            }
            ("NonSemantic.DebugPrintf", DEBUG_PRINTF) => {
                let format = outline.definition(call.word(0)?)?;
                if format.op != Opcode::String {
                    return Err(damaged("a print's format must be a string"));
                }
                let arguments = self.all_values(call.rest(1))?;
                printf(&mut self.b, &binary::string(format.operands).0, &arguments)
            }
            (name, _) if hints::has_instruction_set(name) => Ok(()),
            (name, _) => Err(left_out::named("the instruction set", name)),
        }
    }

    fn glsl(&mut self, function: Glsl, call: &Inst) -> Result<Value> {
        if let Some((op, sign)) = direct(function) {
            let operands = self.signed_values(call.operands, sign)?;
            if matches!(function, Glsl::NMin | Glsl::NMax | Glsl::NClamp) {
                self.b.flags = Flags::AVOIDS_NAN;
            }
            let result = self.b.apply(op, &operands);
            self.b.flags = Flags::NONE;
            return result;
        }
        match function {
            Glsl::InterpolateAtCentroid => return self.interpolate(call, PixelPoint::Centroid),
            Glsl::InterpolateAtSample => return self.interpolate(call, PixelPoint::Sample),
            Glsl::InterpolateAtOffset => return self.interpolate(call, PixelPoint::Offset),
            _ => {}
        }
        let [x] = self.values(call)?;
        match function {
            Glsl::Length if !self.b.type_of(x).is_vector() => self.b.apply(Op::Abs, &[x]),
            Glsl::Length => self.geometric(Op::Length, 1, call),
            Glsl::Distance => self.geometric(Op::Distance, 2, call),
            Glsl::Normalize => self.geometric(Op::Normalize, 1, call),
            Glsl::FaceForward => self.geometric(Op::FaceForward, 3, call),
            Glsl::Reflect => self.geometric(Op::Reflect, 2, call),
            Glsl::Refract => self.geometric(Op::Refract, 2, call),
            Glsl::Ldexp => {
                let mut power = self.signed_values(&[call.word(1)?], Sign::Signed)?[0];
                if self.b.lanes_of(power)?.0 == Scalar::I64 {
                    power = self.b.with_number(Op::Min, power, i32::MAX.into());
                    power = self.b.with_number(Op::Max, power, i32::MIN.into());
                }
                let power = self.b.cast(power, Scalar::I32)?;
                self.b.apply(Op::Ldexp, &[x, power])
            }
            Glsl::Modf | Glsl::ModfStruct => {
                let whole = self.b.apply(Op::Trunc, &[x])?;
                let fraction = self.b.op(Op::Sub, &[x, whole]);
                self.split(call, [fraction, whole])
            }
            Glsl::Frexp | Glsl::FrexpStruct => {
                let parts = [self.b.apply(Op::FrexpFraction, &[x])?, self.b.op(Op::FrexpExponent, &[x])];
                self.split(call, parts)
            }
            Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => {
                let ty = self.value_type(call.ty)?;
                self.b.reinterpret(x, ty)
            }
            _ => Err(unsupported(format!("the GLSL function `{function:?}`"))),
        }
    }

    /// An op whose first operands are vectors, which GLSL also has for scalars. A second lane of zero then
    /// changes nothing.
    fn geometric(&mut self, op: Op, vectors: usize, call: &Inst) -> Result<Value> {
        let mut operands: Values = self.all_values(call.operands)?;
        let (scalar, lanes) = self.b.lanes_of(operands[0])?;
        if let Some(ratio) = operands.get_mut(vectors) {
            *ratio = self.b.cast(*ratio, scalar)?;
        }
        if lanes > 1 {
            return self.b.apply(op, &operands);
        }
        let zero = self.b.zero(scalar.ty());
        for operand in operands.iter_mut().take(vectors) {
            *operand = self.b.compose(Type::vector(scalar, 2), &[*operand, zero])?;
        }
        let result = self.b.apply(op, &operands)?;
        self.b.pick(result, &[0])
    }

    /// Gives two results as a struct, or the second through a pointer if the call has one.
    fn split(&mut self, call: &Inst, [first, second]: [Value; 2]) -> Result<Value> {
        let Some(&pointer) = call.operands.get(1) else { return self.pair(call, [first, second]) };
        let ty = self.value_type(self.reader.outline.pointee(self.type_id(pointer)?)?)?;
        let (pointer, second) = (self.item(pointer)?, self.fit(second, ty)?);
        self.store(pointer, second).map(|()| first)
    }
}

/// The op that a function is, operand for operand.
fn direct(function: Glsl) -> Option<(Op, Sign)> {
    macro_rules! with_same_names {
        ($($name:ident)*; $($arms:tt)*) => {
            match function {
                $(Glsl::$name => (Op::$name, Sign::Given),)*
                $($arms)*
            }
        };
    }
    Some(with_same_names! {
        Round Trunc Floor Ceil Fract Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
        Atan2 Pow Exp Log Exp2 Log2 Sqrt Determinant Step SmoothStep Fma Cross;
        Glsl::RoundEven => (Op::Round, Sign::Given),
        Glsl::InverseSqrt => (Op::Rsqrt, Sign::Given),
        Glsl::MatrixInverse => (Op::Inverse, Sign::Given),
        Glsl::FMix => (Op::Mix, Sign::Given),
        Glsl::FAbs | Glsl::SAbs => (Op::Abs, Sign::Signed),
        Glsl::FSign | Glsl::SSign => (Op::Sign, Sign::Signed),
        Glsl::FMin | Glsl::NMin | Glsl::SMin => (Op::Min, Sign::Signed),
        Glsl::FMax | Glsl::NMax | Glsl::SMax => (Op::Max, Sign::Signed),
        Glsl::FClamp | Glsl::NClamp | Glsl::SClamp => (Op::Clamp, Sign::Signed),
        Glsl::UMin => (Op::Min, Sign::Unsigned),
        Glsl::UMax => (Op::Max, Sign::Unsigned),
        Glsl::UClamp => (Op::Clamp, Sign::Unsigned),
        Glsl::FindILsb => (Op::FirstTrailingBit, Sign::Given),
        Glsl::FindSMsb => (Op::FirstLeadingBit, Sign::Signed),
        Glsl::FindUMsb => (Op::FirstLeadingBit, Sign::Unsigned),
        Glsl::PackSnorm4x8 => (Op::Pack4x8Snorm, Sign::Given),
        Glsl::PackUnorm4x8 => (Op::Pack4x8Unorm, Sign::Given),
        Glsl::PackSnorm2x16 => (Op::Pack2x16Snorm, Sign::Given),
        Glsl::PackUnorm2x16 => (Op::Pack2x16Unorm, Sign::Given),
        Glsl::PackHalf2x16 => (Op::Pack2x16Float, Sign::Given),
        Glsl::UnpackSnorm4x8 => (Op::Unpack4x8Snorm, Sign::Unsigned),
        Glsl::UnpackUnorm4x8 => (Op::Unpack4x8Unorm, Sign::Unsigned),
        Glsl::UnpackSnorm2x16 => (Op::Unpack2x16Snorm, Sign::Unsigned),
        Glsl::UnpackUnorm2x16 => (Op::Unpack2x16Unorm, Sign::Unsigned),
        Glsl::UnpackHalf2x16 => (Op::Unpack2x16Float, Sign::Unsigned),
        _ => return None,
    })
}
