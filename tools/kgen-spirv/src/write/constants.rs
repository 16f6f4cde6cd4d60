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
            _ => (Op::Constant, vec![literal(scalar, bits)]),
        };
        let ty = self.ty(ty);
        self.out.intern(op, Some(ty), operands)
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
                let zero = self.bits(matrix.scalar.ty(), 0);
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
            OverrideKind::Settable { id: number, default } => {
                let scalar = value.ty.as_scalar().expect("a settable override is a scalar");
                // The host has to set one without a default; until then, 1 is a valid size.
                let bits =
                    default.and_then(|default| self.module.as_bits(default)).unwrap_or(scalar.encode(1.0));
                let (op, operands) = match scalar {
                    Scalar::Bool if bits == 0 => (Op::SpecConstantFalse, Vec::new()),
                    Scalar::Bool => (Op::SpecConstantTrue, Vec::new()),
                    _ => (Op::SpecConstant, vec![literal(scalar, bits)]),
                };
                let ty = self.ty(value.ty);
                let id = self.out.declare(op, Some(ty), operands);
                self.out.decorate(id, Decoration::SpecId, &[number.unwrap_or(0).into()]);
                self.out.name(id, &value.name);
                id
            }
        };
        *self.overrides[which].insert(id)
    }

    /// One of the ops that `settle_overrides` leaves in a size, with its guard.
    fn derived(&mut self, op: IrOp, args: &[Value], ty: Type) -> Id {
        let mut ids = self.values(args);
        let from = self.type_of(args[0]);
        let scalar = from.scalar().expect("a scalar");
        let (zero, one) = (self.bits(ty, 0), self.bits(ty, 1));
        let spell = |op| core_op(op, scalar).expect("an op that `OpSpecConstantOp` has");
        match op {
            IrOp::Convert if from == Type::BOOL => return self.spec_op(Op::Select, ty, &[ids[0], one, zero]),
            IrOp::Convert | IrOp::Bitcast => {
                let zero = self.bits(from, 0);
                return self.spec_op(
                    if ty == Type::BOOL { Op::INotEqual } else { Op::IAdd },
                    ty,
                    &[ids[0], zero],
                );
            }
            IrOp::Min | IrOp::Max => {
                let is_first =
                    self.spec_op(spell(if op == IrOp::Min { IrOp::Lt } else { IrOp::Gt }), Type::BOOL, &ids);
                return self.spec_op(Op::Select, ty, &[is_first, ids[0], ids[1]]);
            }
            IrOp::Div | IrOp::Rem if self.module.as_bits(args[1]).is_none_or(|divisor| divisor == 0) => {
                let is_zero = self.spec_op(Op::IEqual, Type::BOOL, &[ids[1], zero]);
                ids[1] = self.spec_op(Op::Select, ty, &[is_zero, one, ids[1]]);
            }
            IrOp::Shl | IrOp::Shr => {
                let mask = self.u32(31);
                ids[1] = self.spec_op(Op::BitwiseAnd, Type::U32, &[ids[1], mask]);
            }
            _ => {}
        }
        self.spec_op(spell(op), ty, &ids)
    }

    fn spec_op(&mut self, op: Op, ty: Type, ids: &[Id]) -> Id {
        let ty = self.ty(ty);
        let operands = [vec![Operand::LiteralSpecConstantOpInteger(op)], id_operands(ids)].concat();
        self.out.intern(Op::SpecConstantOp, Some(ty), operands)
    }
}

fn literal(scalar: Scalar, bits: u64) -> Operand {
    if scalar.bits() == 64 { Operand::LiteralBit64(bits) } else { Operand::LiteralBit32(bits as u32) }
}
