//! Cooperative matrices: `SPV_KHR_cooperative_matrix`. Their arithmetic is that of other types.

use kiln_ir::{CoopMatrix, CoopRole, MatrixOrder, Op, Scope, Type, TypeKind, Value};
use rspirv::spirv::{CooperativeMatrixOperands, Op as Opcode};

use super::binary::{Id, Inst};
use super::masks::Mask;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result};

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
                self.admit_memory_operands(inst.rest(3))?;
                let matrix = self.b.make(Op::CoopLoad(order), ty, &[element, stride])?;
                self.define(inst, matrix)?;
            }
            Opcode::CooperativeMatrixStoreKHR => {
                let [element, matrix] = self.values(inst)?;
                let (order, stride) = self.coop_layout(inst.word(2)?, inst.word(3)?)?;
                self.admit_memory_operands(inst.rest(4))?;
                self.b.run(Op::CoopStore(order), &[matrix, element, stride], None)?;
            }
            Opcode::CooperativeMatrixMulAddKHR => {
                let operands: [Value; 3] = self.values(inst)?;
                let sum = self.b.apply(Op::CoopMultiplyAdd, &operands)?;
                let [a, b, c] = operands;
                self.admit_matrix_operands(inst.word(3).unwrap_or(0), [a, b, c, sum])?;
                self.define(inst, sum)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The mask gives the sign of each integer matrix of a product, which the IR takes from its type.
    fn admit_matrix_operands(&self, mask: u32, matrices: [Value; 4]) -> Result<()> {
        use CooperativeMatrixOperands as Operands;
        if mask & Operands::SATURATING_ACCUMULATION_KHR.bits() != 0 {
            return Err(unsupported("a cooperative product that saturates"));
        }
        let signs = [
            Operands::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_C_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        for (sign, matrix) in signs.into_iter().zip(matrices) {
            if let TypeKind::CoopMatrix(CoopMatrix { scalar, .. }) =
                self.b.module.types.kind(self.b.type_of(matrix))
                && scalar.is_integer()
                && scalar.is_signed() != (mask & sign.bits() != 0)
            {
                return Err(unsupported("a cooperative product that takes a matrix with the other sign"));
            }
        }
        Mask::MatrixOperands.admit(mask, Operands::from_iter(signs).bits())
    }

    fn coop_layout(&mut self, layout: Id, stride: Id) -> Result<(MatrixOrder, Value)> {
        let order = [MatrixOrder::RowMajor, MatrixOrder::ColumnMajor].get(self.number(layout)? as usize);
        Ok((
            *order.ok_or_else(|| unsupported("a cooperative matrix in a blocked layout"))?,
            self.count(stride)?,
        ))
    }
}
