//! The ops from values to a value.

use kiln_ir::{Axis, Op as IrOp, Precision, Scalar, Type, TypeKind, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op, OpenclStd100Op as Cl, PackedVectorFormat};

use super::Writer;
use super::assembly::{Id, id_operands, operands};

pub const OPENCL_STD: &str = "OpenCL.std";

impl Writer<'_> {
    pub(super) fn write_arithmetic(&mut self, op: IrOp, args: &[Value], ty: Type) -> Id {
        let mut ids = self.values(args);
        let from = args.first().map_or(ty, |&first| self.type_of(first));
        let scalar = self.scalar_in(from);
        match op {
            IrOp::Convert => return self.convert(ids[0], from, ty),
            IrOp::Bitcast => return self.bitcast(ids[0], from, ty),
            IrOp::Splat => return self.op(Op::CompositeConstruct, ty, &vec![ids[0]; ty.lanes().into()]),
            IrOp::Extract(index) => return self.extract(ids[0], index, ty),
            IrOp::Insert(index) => {
                return self.op_with(Op::CompositeInsert, ty, operands![ids[1], ids[0], index]);
            }
            IrOp::Swizzle(swizzle) => return self.shuffle(ids[0], swizzle.lanes(), ty),
            IrOp::MatMul => {
                let op = match (from.is_vector(), ty.is_vector()) {
                    (true, _) => Op::VectorTimesMatrix,
                    (_, true) => Op::MatrixTimesVector,
                    _ => Op::MatrixTimesMatrix,
                };
                return self.op(op, ty, &ids);
            }
            IrOp::MulHigh if !self.env.is_opencl() => return self.multiply_high(&ids, ty),
            IrOp::Derivative(axis, precision) => return self.derivative(axis, precision, ids[0], ty),
            IrOp::Dot4I8Packed | IrOp::Dot4U8Packed => return self.packed_dot(&ids, ty),
            IrOp::CoopMultiplyAdd => {
                // The low four bits say which of the operands and the result are signed.
                let signs = scalar.is_signed().then_some(Operand::LiteralBit32(0b1111));
                return self.op_with(
                    Op::CooperativeMatrixMulAddKHR,
                    ty,
                    id_operands(&ids).into_iter().chain(signs).collect(),
                );
            }
            IrOp::Saturate => ids.extend([0.0, 1.0].map(|end| self.bits(ty, scalar.encode(end)))),
            // OpenCL runtimes hand both operands to LLVM, which wants them alike.
            IrOp::Shl | IrOp::Shr if self.env.is_opencl() => {
                ids[1] = self.convert(ids[1], ty.with_scalar(Scalar::U32), ty);
            }
            _ => {}
        }
        if let Some(op) = core_op(op, scalar) {
            return self.op(op, ty, &ids);
        }
        let (set, number) = match self.env.is_opencl() {
            true => (OPENCL_STD, opencl_op(op, scalar).map(|op| op as u32)),
            false => ("GLSL.std.450", glsl_op(op, scalar).map(|op| op as u32)),
        };
        let number = number.unwrap_or_else(|| unreachable!("`{}` was not lowered", op.name()));
        let ty = self.ty(ty);
        self.extended(set, number, ty, &ids)
    }

    /// What a number, vector or matrix of either kind is made of; bool for anything else.
    fn scalar_in(&self, ty: Type) -> Scalar {
        ty.scalar().unwrap_or_else(|| match self.module.types.kind(ty) {
            TypeKind::CoopMatrix(matrix) => matrix.scalar,
            _ => Scalar::Bool,
        })
    }

    pub(super) fn extract(&mut self, whole: Id, index: u32, ty: Type) -> Id {
        self.op_with(Op::CompositeExtract, ty, operands![whole, index])
    }

    /// One to four lanes of a vector.
    pub(super) fn shuffle(&mut self, vector: Id, lanes: &[u8], ty: Type) -> Id {
        if let [lane] = *lanes {
            return self.extract(vector, lane.into(), ty);
        }
        let lanes = lanes.iter().map(|&lane| Operand::from(u32::from(lane)));
        self.op_with(Op::VectorShuffle, ty, operands![vector, vector].into_iter().chain(lanes).collect())
    }

    pub(super) fn bitcast(&mut self, value: Id, from: Type, to: Type) -> Id {
        if self.ty(from) == self.ty(to) { value } else { self.op(Op::Bitcast, to, &[value]) }
    }

    /// A float that becomes an integer must be in range.
    pub(super) fn convert(&mut self, value: Id, from: Type, to: Type) -> Id {
        let (source, target) = (self.scalar_in(from), self.scalar_in(to));
        let op = match (source, target) {
            _ if source == target => return value,
            (Scalar::Bool, _) => {
                let [one, zero] = [1.0, 0.0].map(|number| self.bits(to, target.encode(number)));
                return self.op(Op::Select, to, &[value, one, zero]);
            }
            (_, Scalar::Bool) => {
                let zero = self.bits(from, 0);
                return self.op(
                    if source.is_float() { Op::FUnordNotEqual } else { Op::INotEqual },
                    to,
                    &[value, zero],
                );
            }
            _ if source.is_float() => pick(target, Op::FConvert, Op::ConvertFToS, Op::ConvertFToU),
            _ if target.is_float() => pick(source, Op::FConvert, Op::ConvertSToF, Op::ConvertUToF),
            _ if source.bits() == target.bits() => return self.bitcast(value, from, to),
            // `OpUConvert` gives only unsigned types.
            (Scalar::U32, Scalar::I64) if to.as_lanes().is_some() => {
                let wide = to.with_scalar(Scalar::U64);
                let value = self.op(Op::UConvert, wide, &[value]);
                return self.bitcast(value, wide, to);
            }
            _ if source.is_unsigned() && target.is_unsigned() => Op::UConvert,
            _ => Op::SConvert,
        };
        self.op(op, to, &[value])
    }

    fn multiply_high(&mut self, factors: &[Id], ty: Type) -> Id {
        let half = self.ty(ty);
        let halves = self.out.intern(Op::TypeStruct, None, operands![half, half]);
        let op = if self.scalar_in(ty).is_signed() { Op::SMulExtended } else { Op::UMulExtended };
        let product = self.emit(op, halves, id_operands(factors));
        self.extract(product, 1, ty)
    }

    fn packed_dot(&mut self, words: &[Id], ty: Type) -> Id {
        self.out.require(Capability::DotProduct);
        self.out.require(Capability::DotProductInput4x8BitPacked);
        let operands = operands![words[0], words[1], PackedVectorFormat::PackedVectorFormat4x8Bit];
        self.op_with(if ty == Type::I32 { Op::SDot } else { Op::UDot }, ty, operands)
    }

    fn derivative(&mut self, axis: Axis, precision: Precision, value: Id, ty: Type) -> Id {
        if precision != Precision::Any {
            self.out.require(Capability::DerivativeControl);
        }
        let ops = match precision {
            Precision::Any => [Op::DPdx, Op::DPdy, Op::Fwidth],
            Precision::Coarse => [Op::DPdxCoarse, Op::DPdyCoarse, Op::FwidthCoarse],
            Precision::Fine => [Op::DPdxFine, Op::DPdyFine, Op::FwidthFine],
        };
        self.op(ops[axis as usize], ty, &[value])
    }
}

pub fn pick<T>(scalar: Scalar, float: T, signed: T, unsigned: T) -> T {
    match scalar {
        _ if scalar.is_float() => float,
        _ if scalar.is_signed() => signed,
        _ => unsigned,
    }
}

/// The core instruction that takes the operands of `op` as they are. `scalar` is that of the first.
pub fn core_op(op: IrOp, scalar: Scalar) -> Option<Op> {
    let pick = |float, signed, unsigned| pick(scalar, float, signed, unsigned);
    let is_bool = scalar == Scalar::Bool;
    Some(match op {
        IrOp::And if is_bool => Op::LogicalAnd,
        IrOp::Or if is_bool => Op::LogicalOr,
        IrOp::Not if is_bool => Op::LogicalNot,
        IrOp::Eq if is_bool => Op::LogicalEqual,
        IrOp::Ne | IrOp::Xor if is_bool => Op::LogicalNotEqual,
        IrOp::Add => pick(Op::FAdd, Op::IAdd, Op::IAdd),
        IrOp::Sub => pick(Op::FSub, Op::ISub, Op::ISub),
        IrOp::Mul => pick(Op::FMul, Op::IMul, Op::IMul),
        IrOp::Div => pick(Op::FDiv, Op::SDiv, Op::UDiv),
        IrOp::Rem if scalar.is_unsigned() => Op::UMod,
        IrOp::Neg => pick(Op::FNegate, Op::SNegate, Op::SNegate),
        IrOp::And => Op::BitwiseAnd,
        IrOp::Or => Op::BitwiseOr,
        IrOp::Xor => Op::BitwiseXor,
        IrOp::Not => Op::Not,
        IrOp::Shl => Op::ShiftLeftLogical,
        IrOp::Shr if scalar.is_signed() => Op::ShiftRightArithmetic,
        IrOp::Shr => Op::ShiftRightLogical,
        IrOp::CountOnes => Op::BitCount,
        IrOp::ReverseBits => Op::BitReverse,
        IrOp::ExtractBits if scalar.is_signed() => Op::BitFieldSExtract,
        IrOp::ExtractBits => Op::BitFieldUExtract,
        IrOp::InsertBits => Op::BitFieldInsert,
        IrOp::Eq => pick(Op::FOrdEqual, Op::IEqual, Op::IEqual),
        IrOp::Ne => pick(Op::FUnordNotEqual, Op::INotEqual, Op::INotEqual),
        IrOp::Lt => pick(Op::FOrdLessThan, Op::SLessThan, Op::ULessThan),
        IrOp::Le => pick(Op::FOrdLessThanEqual, Op::SLessThanEqual, Op::ULessThanEqual),
        IrOp::Gt => pick(Op::FOrdGreaterThan, Op::SGreaterThan, Op::UGreaterThan),
        IrOp::Ge => pick(Op::FOrdGreaterThanEqual, Op::SGreaterThanEqual, Op::UGreaterThanEqual),
        IrOp::Select => Op::Select,
        IrOp::All => Op::All,
        IrOp::Any => Op::Any,
        IrOp::QuantizeToF16 => Op::QuantizeToF16,
        IrOp::Dot => Op::Dot,
        IrOp::MatScale => Op::MatrixTimesScalar,
        IrOp::Transpose => Op::Transpose,
        IrOp::Construct => Op::CompositeConstruct,
        _ => return None,
    })
}

fn glsl_op(op: IrOp, scalar: Scalar) -> Option<Glsl> {
    let pick = |float, signed, unsigned| pick(scalar, float, signed, unsigned);
    Some(match op {
        IrOp::Abs if scalar.is_float() => Glsl::FAbs,
        IrOp::Abs => Glsl::SAbs,
        IrOp::Sign if scalar.is_float() => Glsl::FSign,
        IrOp::Sign => Glsl::SSign,
        IrOp::Min => pick(Glsl::FMin, Glsl::SMin, Glsl::UMin),
        IrOp::Max => pick(Glsl::FMax, Glsl::SMax, Glsl::UMax),
        IrOp::FirstLeadingBit => Glsl::FindUMsb,
        IrOp::FirstTrailingBit => Glsl::FindILsb,
        IrOp::Fma => Glsl::Fma,
        IrOp::Floor => Glsl::Floor,
        IrOp::Ceil => Glsl::Ceil,
        IrOp::Trunc => Glsl::Trunc,
        IrOp::Round => Glsl::RoundEven,
        IrOp::Fract => Glsl::Fract,
        IrOp::Saturate => Glsl::FClamp,
        IrOp::Sqrt => Glsl::Sqrt,
        IrOp::Rsqrt => Glsl::InverseSqrt,
        IrOp::Exp => Glsl::Exp,
        IrOp::Exp2 => Glsl::Exp2,
        IrOp::Log => Glsl::Log,
        IrOp::Log2 => Glsl::Log2,
        IrOp::Pow => Glsl::Pow,
        IrOp::Sin => Glsl::Sin,
        IrOp::Cos => Glsl::Cos,
        IrOp::Tan => Glsl::Tan,
        IrOp::Asin => Glsl::Asin,
        IrOp::Acos => Glsl::Acos,
        IrOp::Atan => Glsl::Atan,
        IrOp::Atan2 => Glsl::Atan2,
        IrOp::Sinh => Glsl::Sinh,
        IrOp::Cosh => Glsl::Cosh,
        IrOp::Tanh => Glsl::Tanh,
        IrOp::Asinh => Glsl::Asinh,
        IrOp::Acosh => Glsl::Acosh,
        IrOp::Atanh => Glsl::Atanh,
        IrOp::Radians => Glsl::Radians,
        IrOp::Degrees => Glsl::Degrees,
        IrOp::Mix => Glsl::FMix,
        IrOp::Step => Glsl::Step,
        IrOp::Length => Glsl::Length,
        IrOp::Distance => Glsl::Distance,
        IrOp::Normalize => Glsl::Normalize,
        IrOp::Cross => Glsl::Cross,
        IrOp::Reflect => Glsl::Reflect,
        IrOp::Refract => Glsl::Refract,
        IrOp::FaceForward => Glsl::FaceForward,
        IrOp::Determinant => Glsl::Determinant,
        IrOp::Inverse => Glsl::MatrixInverse,
        IrOp::Pack4x8Snorm => Glsl::PackSnorm4x8,
        IrOp::Pack4x8Unorm => Glsl::PackUnorm4x8,
        IrOp::Pack2x16Snorm => Glsl::PackSnorm2x16,
        IrOp::Pack2x16Unorm => Glsl::PackUnorm2x16,
        IrOp::Pack2x16Float => Glsl::PackHalf2x16,
        IrOp::Unpack4x8Snorm => Glsl::UnpackSnorm4x8,
        IrOp::Unpack4x8Unorm => Glsl::UnpackUnorm4x8,
        IrOp::Unpack2x16Snorm => Glsl::UnpackSnorm2x16,
        IrOp::Unpack2x16Unorm => Glsl::UnpackUnorm2x16,
        IrOp::Unpack2x16Float => Glsl::UnpackHalf2x16,
        _ => return None,
    })
}

fn opencl_op(op: IrOp, scalar: Scalar) -> Option<Cl> {
    let pick = |float, signed, unsigned| pick(scalar, float, signed, unsigned);
    Some(match op {
        IrOp::Abs => pick(Cl::fabs, Cl::s_abs, Cl::u_abs),
        IrOp::Min => pick(Cl::fmin, Cl::s_min, Cl::u_min),
        IrOp::Max => pick(Cl::fmax, Cl::s_max, Cl::u_max),
        IrOp::MulHigh if scalar.is_signed() => Cl::s_mul_hi,
        IrOp::MulHigh => Cl::u_mul_hi,
        IrOp::CountLeadingZeros => Cl::clz,
        IrOp::CountTrailingZeros => Cl::ctz,
        IrOp::Fma => Cl::fma,
        IrOp::Floor => Cl::floor,
        IrOp::Ceil => Cl::ceil,
        IrOp::Trunc => Cl::trunc,
        IrOp::Round => Cl::rint,
        IrOp::Sqrt => Cl::sqrt,
        IrOp::Rsqrt => Cl::rsqrt,
        IrOp::Exp => Cl::exp,
        IrOp::Exp2 => Cl::exp2,
        IrOp::Log => Cl::log,
        IrOp::Log2 => Cl::log2,
        IrOp::Pow => Cl::pow,
        IrOp::Sin => Cl::sin,
        IrOp::Cos => Cl::cos,
        IrOp::Tan => Cl::tan,
        IrOp::Asin => Cl::asin,
        IrOp::Acos => Cl::acos,
        IrOp::Atan => Cl::atan,
        IrOp::Atan2 => Cl::atan2,
        IrOp::Sinh => Cl::sinh,
        IrOp::Cosh => Cl::cosh,
        IrOp::Tanh => Cl::tanh,
        IrOp::Asinh => Cl::asinh,
        IrOp::Acosh => Cl::acosh,
        IrOp::Atanh => Cl::atanh,
        IrOp::Radians => Cl::radians,
        IrOp::Degrees => Cl::degrees,
        IrOp::Ldexp => Cl::ldexp,
        _ => return None,
    })
}
