//! Cooperative matrices: `SPV_KHR_cooperative_matrix`. Their arithmetic is that of other types.

use kiln_ir::{CoopMatrix, CoopRole, MatrixOrder, Op, Scope, Type, TypeKind, Value};
use rspirv::spirv::{CooperativeMatrixOperands, Op as Opcode};

use super::binary::{Id, Inst};
use super::{Code, damaged, unsupported};
use crate::build::{Checked, Result};

impl Code<'_, '_, '_> {
    pub(super) fn coop_type(&mut self, inst: &Inst) -> Result<Type> {
        let [element, scope, rows, columns, role] = inst.words()?;
        if self.memory_scope(scope)? != Scope::Subgroup {
            return Err(unsupported("a cooperative matrix that more than a subgroup holds"));
        }
        let shape = (
            self.reader.stored_type(element)?.as_scalar(),
            self.number(rows)?.try_into(),
            self.number(columns)?.try_into(),
            [CoopRole::A, CoopRole::B, CoopRole::Accumulator].get(self.number(role)? as usize),
        );
        let (Some(scalar), Ok(rows), Ok(columns), Some(&role)) = shape else {
            return Err(damaged("this is no cooperative matrix"));
        };
        Ok(self.b.module.types.intern(TypeKind::CoopMatrix(CoopMatrix { scalar, rows, columns, role })))
    }

    /// A constant that is a cooperative matrix is kept as its element. Any other stays as it is.
    pub(super) fn fill_coop_constant(&mut self, id: Id, value: Value) -> Result<Value> {
        let outline = self.reader.outline;
        let ty = outline.definition(self.type_id(id)?)?;
        if ty.op != Opcode::TypeCooperativeMatrixKHR || self.b.type_of(value).as_scalar().is_none() {
            return Ok(value);
        }
        let ty = self.value_type(ty.id)?;
        self.b.make(Op::Splat, ty, &[value])
    }

    /// Converts `inst` and gives true, if it is one of these instructions.
    pub(super) fn cooperative(&mut self, inst: &Inst) -> Result<bool> {
        match inst.op {
            Opcode::CooperativeMatrixLoadKHR => {
                let ([element], ty) = (self.values(inst)?, self.value_type(inst.ty)?);
                let (order, stride) = self.coop_layout(inst.word(1)?, inst.word(2)?)?;
                let matrix = self.b.make(Op::CoopLoad(order), ty, &[element, stride])?;
                self.define(inst, matrix)?;
            }
            Opcode::CooperativeMatrixStoreKHR => {
                let [element, matrix] = self.values(inst)?;
                let (order, stride) = self.coop_layout(inst.word(2)?, inst.word(3)?)?;
                self.b.run(Op::CoopStore(order), &[matrix, element, stride], None)?;
            }
            Opcode::CooperativeMatrixMulAddKHR => {
                let saturating = CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR.bits();
                if inst.operands.get(3).is_some_and(|mask| mask & saturating != 0) {
                    return Err(unsupported("a cooperative product that saturates"));
                }
                let operands: [Value; 3] = self.values(inst)?;
                let sum = self.b.apply(Op::CoopMultiplyAdd, &operands)?;
                self.define(inst, sum)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn coop_layout(&mut self, layout: Id, stride: Id) -> Result<(MatrixOrder, Value)> {
        let order = [MatrixOrder::RowMajor, MatrixOrder::ColumnMajor].get(self.number(layout)? as usize);
        Ok((
            *order.ok_or_else(|| unsupported("a cooperative matrix in a blocked layout"))?,
            self.count(stride)?,
        ))
    }
}
