//! Constants and specialisation constants.

use kiln_ir::{
    ConstId, ConstantKind, Extent, Op as IrOp, OverrideId, OverrideKind, Scalar, Type, TypeKind, Value,
};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Op};

use super::Writer;
use super::arithmetic::core_op;
use super::assembly::{Id, id_operands, operands};

impl Writer<'_> {
    pub(super) fn u32(&mut self, value: u32) -> Id {
        if let Some(&id) = self.words.get(&value) {
            return id;
        }
        let id = self.bits(Type::U32, value.into());
        *self.words.entry(value).or_insert(id)
    }

    /// A scalar or vector with `bits` in every lane.
    pub(super) fn bits(&mut self, ty: Type, bits: u64) -> Id {
        let (scalar, lanes) = ty.as_lanes().expect("a scalar or vector");
        let (op, operands) = match scalar {
            _ if lanes > 1 => {
                (Op::ConstantComposite, vec![self.bits(scalar.ty(), bits).into(); lanes.into()])
            }
            Scalar::Bool => (if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, Vec::new()),
            _ => (Op::Constant, vec![self.literal(scalar, bits)]),
        };
        let ty = self.ty(ty);
        self.out.intern(op, Some(ty), operands)
    }

    /// A signed type's sign fills the word. OpenCL has no such type.
    fn literal(&self, scalar: Scalar, bits: u64) -> Operand {
        match scalar.bits() {
            64 => Operand::LiteralBit64(bits),
            _ if self.env.is_opencl() => Operand::LiteralBit32(bits as u32),
            _ => Operand::LiteralBit32(scalar.integer(bits) as u32),
        }
    }

    pub(super) fn null(&mut self, ty: Id) -> Id {
        self.out.intern(Op::ConstantNull, Some(ty), Vec::new())
    }

    pub(super) fn constant(&mut self, constant: ConstId) -> Id {
        if let Some(id) = self.constants[constant] {
            return id;
        }
        let kiln_ir::Constant { ty, kind } = &self.module.constants[constant];
        let type_id = self.ty(*ty);
        let id = match (kind, self.module.types.kind(*ty)) {
            (ConstantKind::Scalar(bits), _) => self.bits(*ty, *bits),
            (ConstantKind::Zero, TypeKind::CoopMatrix(matrix)) => {
                let element = self.coop_element_type(matrix.scalar);
                let zero = self.out.intern(Op::Constant, Some(element), vec![self.literal(matrix.scalar, 0)]);
                self.out.intern(Op::ConstantComposite, Some(type_id), operands![zero])
            }
            (ConstantKind::Zero, _) => self.null(type_id),
            (ConstantKind::Parts(parts), _) => {
                let parts = parts.iter().map(|&part| self.constant(part).into()).collect();
                self.out.intern(Op::ConstantComposite, Some(type_id), parts)
            }
        };
        *self.constants[constant].insert(id)
    }

    /// A size as a constant `u32`.
    pub(super) fn extent(&mut self, extent: Extent) -> Id {
        match extent {
            Extent::Fixed(size) => self.u32(size),
            Extent::Override(id) if self.module.overrides[id].ty == Type::U32 => self.override_constant(id),
            Extent::Override(id) => {
                let operands = [self.override_constant(id), self.u32(0)];
                self.spec_op(Op::IAdd, Type::U32, &operands)
            }
        }
    }

    pub(super) fn override_constant(&mut self, which: OverrideId) -> Id {
        if let Some(id) = self.overrides[which] {
            return id;
        }
        let value = &self.module.overrides[which];
        let id = match &value.kind {
            OverrideKind::Derived(op, args) => self.derived(*op, args, value.ty),
            OverrideKind::Settable { .. } | OverrideKind::Alias { .. } => self.spec_constant(which),
            OverrideKind::Fixed { .. } => unreachable!("`settle_overrides` leaves none"),
        };
        *self.overrides[which].insert(id)
    }

    fn spec_constant(&mut self, which: OverrideId) -> Id {
        let value = &self.module.overrides[which];
        let scalar = value.ty.as_scalar().expect("a settable override is a scalar");
        // The host has to set one without a default; until then, 1 is a valid size.
        let default = value.kind.operands().first().and_then(|&default| self.module.as_bits(default));
        let (op, operands) = match (scalar, default.unwrap_or(scalar.encode(1.0))) {
            (Scalar::Bool, 0) => (Op::SpecConstantFalse, Vec::new()),
            (Scalar::Bool, _) => (Op::SpecConstantTrue, Vec::new()),
            (_, bits) => (Op::SpecConstant, vec![self.literal(scalar, bits)]),
        };
        let ty = self.ty(value.ty);
        let id = self.out.declare(op, Some(ty), operands);
        let number = self.module.override_id(which).expect("`settle_overrides` numbers each");
        self.out.decorate(id, Decoration::SpecId, &[number.into()]);
        self.out.name(id, &value.name);
        id
    }

    /// One of the ops that `settle_overrides` leaves in a size, with its guard.
    fn derived(&mut self, op: IrOp, args: &[Value], ty: Type) -> Id {
        let (ids, from) = (self.values(args), self.type_of(args[0]));
        match op {
            IrOp::Convert | IrOp::Bitcast => self.spec_convert(ids[0], from, ty),
            IrOp::Div | IrOp::Rem | IrOp::Mod => self.spec_divide(op, args, ty),
            IrOp::Min | IrOp::Max => self.spec_extreme(op, ty, ids[0], ids[1]),
            IrOp::Clamp => {
                let raised = self.spec_extreme(IrOp::Max, ty, ids[0], ids[1]);
                self.spec_extreme(IrOp::Min, ty, raised, ids[2])
            }
            IrOp::Abs if !is_signed(ty) => ids[0],
            IrOp::Abs => {
                let negated = self.spec_op(Op::SNegate, ty, &ids);
                self.spec_extreme(IrOp::Max, ty, ids[0], negated)
            }
            IrOp::Sign => {
                let (one, least) =
                    (self.bits(ty, 1), self.bits(ty, if is_signed(ty) { mask(ty) } else { 0 }));
                let raised = self.spec_extreme(IrOp::Max, ty, ids[0], least);
                self.spec_extreme(IrOp::Min, ty, raised, one)
            }
            IrOp::Shl | IrOp::Shr => {
                let greatest = self.u32(mask(ty).count_ones() - 1);
                let count = self.spec_op(Op::BitwiseAnd, Type::U32, &[ids[1], greatest]);
                self.spec_op(spell(op, ty), ty, &[ids[0], count])
            }
            _ => self.spec_op(spell(op, from), ty, &ids),
        }
    }

    /// Between integers and bools. `OpBitcast` is no specialisation op, nor before SPIR-V 1.4 is `OpUConvert`.
    fn spec_convert(&mut self, id: Id, from: Type, ty: Type) -> Id {
        if from == ty {
            return id;
        }
        if from == Type::BOOL {
            let (one, zero) = (self.bits(ty, 1), self.bits(ty, 0));
            return self.spec_op(Op::Select, ty, &[id, one, zero]);
        }
        if ty == Type::BOOL || mask(from) == mask(ty) {
            let zero = self.bits(from, 0);
            return self.spec_op(if ty == Type::BOOL { Op::INotEqual } else { Op::IAdd }, ty, &[id, zero]);
        }
        let resized = self.spec_op(Op::SConvert, ty, &[id]);
        if is_signed(from) || mask(from) > mask(ty) {
            return resized;
        }
        let low_bits = self.bits(ty, mask(from));
        self.spec_op(Op::BitwiseAnd, ty, &[resized, low_bits])
    }

    /// Divides by 1 where SPIR-V's result is undefined, which gives the IR's.
    fn spec_divide(&mut self, op: IrOp, args: &[Value], ty: Type) -> Id {
        let (dividend, mut divisor) = (self.value(args[0]), self.value(args[1]));
        let is_safe = self.module.as_bits(args[1]).is_some_and(|bits| bits != 0 && bits != mask(ty));
        if !is_safe {
            let (zero, one) = (self.bits(ty, 0), self.bits(ty, 1));
            let mut is_undefined = self.spec_op(Op::IEqual, Type::BOOL, &[divisor, zero]);
            if is_signed(ty) {
                let (least, minus_one) = (self.bits(ty, mask(ty) / 2 + 1), self.bits(ty, mask(ty)));
                let is_least = self.spec_op(Op::IEqual, Type::BOOL, &[dividend, least]);
                let is_minus_one = self.spec_op(Op::IEqual, Type::BOOL, &[divisor, minus_one]);
                let overflows = self.spec_op(Op::LogicalAnd, Type::BOOL, &[is_least, is_minus_one]);
                is_undefined = self.spec_op(Op::LogicalOr, Type::BOOL, &[is_undefined, overflows]);
            }
            divisor = self.spec_op(Op::Select, ty, &[is_undefined, one, divisor]);
        }
        if op != IrOp::Div && !is_signed(ty) {
            return self.spec_op(Op::UMod, ty, &[dividend, divisor]);
        }
        let quotient = self.spec_op(spell(IrOp::Div, ty), ty, &[dividend, divisor]);
        if op == IrOp::Div {
            return quotient;
        }

        // Vulkan leaves `OpSRem` and `OpSMod` undefined for a negative operand.
        let multiple = self.spec_op(Op::IMul, ty, &[quotient, divisor]);
        let remainder = self.spec_op(Op::ISub, ty, &[dividend, multiple]);
        if op == IrOp::Rem {
            return remainder;
        }
        let zero = self.bits(ty, 0);
        let signs = self.spec_op(Op::BitwiseXor, ty, &[remainder, divisor]);
        let signs_differ = self.spec_op(Op::SLessThan, Type::BOOL, &[signs, zero]);
        let is_inexact = self.spec_op(Op::INotEqual, Type::BOOL, &[remainder, zero]);
        let wraps = self.spec_op(Op::LogicalAnd, Type::BOOL, &[signs_differ, is_inexact]);
        let wrapped = self.spec_op(Op::IAdd, ty, &[remainder, divisor]);
        self.spec_op(Op::Select, ty, &[wraps, wrapped, remainder])
    }

    /// `Min` or `Max`.
    fn spec_extreme(&mut self, op: IrOp, ty: Type, first: Id, second: Id) -> Id {
        let compare = spell(if op == IrOp::Min { IrOp::Lt } else { IrOp::Gt }, ty);
        let is_first = self.spec_op(compare, Type::BOOL, &[first, second]);
        self.spec_op(Op::Select, ty, &[is_first, first, second])
    }

    fn spec_op(&mut self, op: Op, ty: Type, ids: &[Id]) -> Id {
        let ty = self.ty(ty);
        let operands = [vec![Operand::LiteralSpecConstantOpInteger(op)], id_operands(ids)].concat();
        self.out.intern(Op::SpecConstantOp, Some(ty), operands)
    }
}

fn spell(op: IrOp, operand: Type) -> Op {
    operand.scalar().and_then(|scalar| core_op(op, scalar)).expect("an op that `OpSpecConstantOp` has")
}

fn is_signed(ty: Type) -> bool {
    ty.scalar().is_some_and(Scalar::is_signed)
}

fn mask(ty: Type) -> u64 {
    ty.scalar().map_or(0, Scalar::mask)
}
