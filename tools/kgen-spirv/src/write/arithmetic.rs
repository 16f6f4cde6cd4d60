//! The ops from values to a value.

use kiln_ir::{Axis, ConstantKind, Edge, Flags, Op as IrOp, Precision, Scalar, Type, TypeKind, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, Decoration, Op, PackedVectorFormat};

use super::Writer;
use super::assembly::{Id, id_operands, operands};
use super::spelling::{Spelling, pick, spell};

pub const GLSL_STD: &str = "GLSL.std.450";
pub const OPENCL_STD: &str = "OpenCL.std";

impl Writer<'_> {
    /// An op that has a [`Spelling`].
    pub(super) fn write_spelled(&mut self, op: IrOp, args: &[Value], ty: Type, flags: Flags) -> Id {
        let scalar = self.scalar_in(args.first().map_or(ty, |&first| self.type_of(first)));
        let mut ids = self.values(args);
        if op == IrOp::Saturate {
            ids.extend([0.0, 1.0].map(|end| self.bits(ty, scalar.encode(end))));
        }
        // OpenCL runtimes hand both operands to LLVM, which wants them alike.
        if op.row().edge == Some(Edge::ShiftCount) && self.env.is_opencl() {
            ids[1] = self.convert(ids[1], ty.with_scalar(Scalar::U32), ty);
        }
        let (set, number) = match (spell(op, scalar, flags), self.env.is_opencl()) {
            (Some(Spelling::Core(instruction)), _) => return self.op(instruction, ty, &ids),
            (Some(Spelling::Subgroup(instruction, capability)), _) => {
                return self.write_subgroup_op(op, (instruction, capability), args, ty);
            }
            (Some(Spelling::Extended(Some(number), _)), false) => (GLSL_STD, number as u32),
            (Some(Spelling::Extended(_, Some(number))), true) => (OPENCL_STD, number as u32),
            (Some(Spelling::Extended(..)) | None, _) => return self.not_lowered(op),
        };
        let ty = self.ty(ty);
        self.extended(set, number, ty, &ids)
    }

    /// lavapipe (26.2) gives 0 for a float divided by a constant zero, so such a lane is multiplied by infinity.
    pub(super) fn write_division(&mut self, args: &[Value], ty: Type, flags: Flags) -> Id {
        let scalar = self.scalar_in(ty);
        let zero_in = |lane| self.known_lane(args[1], lane).filter(|&bits| scalar.decode(bits) == 0.0);
        let lanes = if scalar.is_float() && !self.env.is_opencl() { 0..ty.lanes() } else { 0..0 };
        if !lanes.clone().any(|lane| zero_in(lane).is_some()) {
            return self.write_spelled(IrOp::Div, args, ty, flags);
        }
        let zeros: Vec<Option<u64>> = lanes.map(zero_in).collect();
        let whole = self.values(args);
        let mut quotients = Vec::new();
        for (zero, lane) in zeros.into_iter().zip(0..) {
            let [dividend, divisor] = [whole[0], whole[1]]
                .map(|id| if ty.is_vector() { self.extract(id, lane, scalar.ty()) } else { id });
            let (instruction, operand) = match zero {
                Some(zero) => (Op::FMul, self.bits(scalar.ty(), scalar.encode(scalar.decode(zero).recip()))),
                None => (Op::FDiv, divisor),
            };
            quotients.push(self.op(instruction, scalar.ty(), &[dividend, operand]));
            if ty.is_vector() {
                self.decorate_result(quotients[lane as usize], flags);
            }
        }
        if ty.is_vector() { self.op(Op::CompositeConstruct, ty, &quotients) } else { quotients[0] }
    }

    /// The bits of one lane of a scalar or vector, if they are a constant's.
    fn known_lane(&self, value: Value, lane: u8) -> Option<u64> {
        let part = match (value.as_const().map(|id| &self.module.constants[id].kind), self.body.def_op(value))
        {
            (Some(ConstantKind::Zero), _) => return Some(0),
            (Some(ConstantKind::Parts(parts)), _) => parts[usize::from(lane)].into(),
            (_, Some((IrOp::Construct, parts))) => parts[usize::from(lane)],
            (_, Some((IrOp::Splat, &[part]))) => part,
            _ => value,
        };
        self.module.as_bits(part)
    }

    pub(super) fn write_matrix_product(&mut self, args: &[Value], ty: Type) -> Id {
        let op = match (self.type_of(args[0]).is_vector(), ty.is_vector()) {
            (true, _) => Op::VectorTimesMatrix,
            (_, true) => Op::MatrixTimesVector,
            _ => Op::MatrixTimesMatrix,
        };
        let ids = self.values(args);
        self.op(op, ty, &ids)
    }

    /// What a number, vector or matrix of either kind is made of; bool for anything else.
    pub(super) fn scalar_in(&self, ty: Type) -> Scalar {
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
        if self.is_widened(to) && from != to {
            return self.unpack_halves(value, to);
        }
        if self.ty(from) == self.ty(to) { value } else { self.op(Op::Bitcast, to, &[value]) }
    }

    /// A float that becomes an integer must be in range.
    pub(super) fn convert(&mut self, value: Id, from: Type, to: Type) -> Id {
        let (source, target) = (self.scalar_in(from), self.scalar_in(to));
        let op = match (source, target) {
            _ if source == target => return value,
            (Scalar::F16, Scalar::F32) if self.is_widened(from) => return value,
            (_, Scalar::F16) if self.is_widened(to) => return self.round_to_halves(value, to),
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
            _ if source.is_float()
                && target.is_float()
                && target.bits() < source.bits()
                && to.as_lanes().is_some() =>
            {
                let ty = self.ty(to);
                return self.narrow_float(value, ty);
            }
            _ if source.is_float() => pick(target, Op::FConvert, Op::ConvertFToS, Op::ConvertFToU),
            _ if target.is_float() => pick(source, Op::FConvert, Op::ConvertSToF, Op::ConvertUToF),
            _ if source.bits() == target.bits() => return self.bitcast(value, from, to),
            // `OpUConvert` gives only unsigned types.
            _ if source.is_unsigned() && target.is_signed() && to.as_lanes().is_some() => {
                let wide = to.with_scalar(target.unsigned());
                let value = self.op(Op::UConvert, wide, &[value]);
                return self.bitcast(value, wide, to);
            }
            _ if source.is_unsigned() && target.is_unsigned() => Op::UConvert,
            _ => Op::SConvert,
        };
        self.op(op, to, &[value])
    }

    /// Rounds to the narrower float type `ty`. lavapipe (26.2) drops a rounding that is widened again, unless it is
    /// marked as precise.
    pub(super) fn narrow_float(&mut self, value: Id, ty: Id) -> Id {
        let narrow = self.emit(Op::FConvert, ty, operands![value]);
        if !self.env.is_opencl() {
            self.out.decorate(narrow, Decoration::NoContraction, &[]);
        }
        narrow
    }

    pub(super) fn write_multiply_high(&mut self, args: &[Value], ty: Type) -> Id {
        let factors = self.values(args);
        let half = self.ty(ty);
        let halves = self.out.intern(Op::TypeStruct, None, operands![half, half]);
        let op = if self.scalar_in(ty).is_signed() { Op::SMulExtended } else { Op::UMulExtended };
        let product = self.emit(op, halves, id_operands(&factors));
        self.extract(product, 1, ty)
    }

    pub(super) fn write_packed_dot(&mut self, op: IrOp, args: &[Value], ty: Type) -> Id {
        let words = self.values(args);
        self.out.require(Capability::DotProduct);
        self.out.require(Capability::DotProductInput4x8BitPacked);
        let operands = operands![words[0], words[1], PackedVectorFormat::PackedVectorFormat4x8Bit];
        self.require_extension_before(6, "SPV_KHR_integer_dot_product");
        let instruction = match op {
            IrOp::Dot4I8Packed => Op::SDot,
            IrOp::Dot4U8Packed => Op::UDot,
            _ => Op::SUDot,
        };
        self.op_with(instruction, ty, operands)
    }

    pub(super) fn write_derivative(
        &mut self,
        axis: Axis,
        precision: Precision,
        value: Value,
        ty: Type,
    ) -> Id {
        if precision != Precision::Any {
            self.out.require(Capability::DerivativeControl);
        }
        let [along_x, along_y, width] = match precision {
            Precision::Any => [Op::DPdx, Op::DPdy, Op::Fwidth],
            Precision::Coarse => [Op::DPdxCoarse, Op::DPdyCoarse, Op::FwidthCoarse],
            Precision::Fine => [Op::DPdxFine, Op::DPdyFine, Op::FwidthFine],
        };
        let op = match axis {
            Axis::X => along_x,
            Axis::Y => along_y,
            Axis::Width => width,
        };
        let value = self.value(value);
        self.op(op, ty, &[value])
    }
}

/// The core instruction that takes the operands of `op` as they are. `scalar` is that of the first.
pub fn core_op(op: IrOp, scalar: Scalar) -> Option<Op> {
    let Spelling::Core(instruction) = spell(op, scalar, Flags::NONE)? else { return None };
    Some(instruction)
}
