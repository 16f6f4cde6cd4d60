//! The subgroup instructions.

use kiln_ir::{Combiner, Op, Scalar, Scan, Scope, Value};
use rspirv::spirv::{GroupOperation, Op as Opcode};

use super::arithmetic::Sign;
use super::binary::Inst;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result};

impl Code<'_, '_, '_> {
    /// The result of `inst`, if it is one of these instructions.
    pub(super) fn subgroup(&mut self, inst: &Inst) -> Result<Option<Value>> {
        use Opcode::*;
        if !(GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32).contains(&(inst.op as u32)) {
            return Ok(None);
        }
        if self.memory_scope(inst.word(0)?)? != Scope::Subgroup {
            return Err(unsupported("a group instruction across more than a subgroup"));
        }
        let inst = &Inst { operands: inst.rest(1), ..*inst };
        if let Some((combiner, sign)) = combiner(inst.op) {
            return self.combine(inst, combiner, sign).map(Some);
        }
        let op = match inst.op {
            GroupNonUniformElect => Op::SubgroupElect,
            GroupNonUniformAll => Op::SubgroupAll,
            GroupNonUniformAny => Op::SubgroupAny,
            GroupNonUniformBallot => Op::SubgroupBallot,
            GroupNonUniformAllEqual => return self.all_equal(inst).map(Some),
            _ => return self.exchange(inst)?.map_or_else(|| self.ballot(inst), Ok).map(Some),
        };
        let operands = self.all_values(inst.operands)?;
        self.b.apply(op, &operands).map(Some)
    }

    /// The result of `inst`, if it takes a value from another invocation.
    fn exchange(&mut self, inst: &Inst) -> Result<Option<Value>> {
        use Opcode::*;
        let (op, has_lane) = match inst.op {
            GroupNonUniformBroadcastFirst => (Op::SubgroupBroadcastFirst, false),
            GroupNonUniformBroadcast => (Op::SubgroupBroadcast, true),
            GroupNonUniformShuffle => (Op::SubgroupShuffle, true),
            GroupNonUniformShuffleXor => (Op::SubgroupShuffleXor, true),
            GroupNonUniformShuffleUp => (Op::SubgroupShuffleUp, true),
            GroupNonUniformShuffleDown => (Op::SubgroupShuffleDown, true),
            GroupNonUniformQuadBroadcast => (Op::QuadBroadcast, true),
            GroupNonUniformQuadSwap => {
                let swaps = [Op::QuadSwapX, Op::QuadSwapY, Op::QuadSwapDiagonal];
                let swap = swaps.get(self.number(inst.word(1)?)? as usize);
                (*swap.ok_or_else(|| damaged("a quad has three directions"))?, false)
            }
            _ => return Ok(None),
        };
        let ([value], lane) = (self.values(inst)?, has_lane.then(|| self.count(inst.word(1)?)).transpose()?);
        self.on_numbers(op, value, lane).map(Some)
    }

    fn combine(&mut self, inst: &Inst, combiner: Combiner, sign: Sign) -> Result<Value> {
        let can_scan = matches!(combiner, Combiner::Add | Combiner::Mul);
        let scan = match inst.known(0, GroupOperation::from_u32)? {
            GroupOperation::Reduce => Scan::All,
            GroupOperation::InclusiveScan if can_scan => Scan::Inclusive,
            GroupOperation::ExclusiveScan if can_scan => Scan::Exclusive,
            other => return Err(unsupported(format!("a subgroup's `{other:?}` of `{combiner:?}`"))),
        };
        let value = self.signed_values(&[inst.word(1)?], sign)?[0];
        self.on_numbers(Op::SubgroupCombine(combiner, scan), value, None)
    }

    fn all_equal(&mut self, inst: &Inst) -> Result<Value> {
        let [value] = self.values(inst)?;
        let first = self.on_numbers(Op::SubgroupBroadcastFirst, value, None)?;
        let mut is_equal = self.b.op(Op::Eq, &[value, first]);
        if self.b.type_of(is_equal).is_vector() {
            is_equal = self.b.op(Op::All, &[is_equal]);
        }
        self.b.apply(Op::SubgroupAll, &[is_equal])
    }

    /// Applies an op that takes numbers, to bools as well.
    fn on_numbers(&mut self, op: Op, value: Value, lane: Option<Value>) -> Result<Value> {
        let (scalar, _) = self.b.lanes_of(value)?;
        let number = if scalar == Scalar::Bool { self.b.cast(value, Scalar::U32)? } else { value };
        let result = self.b.apply(op, &[&[number], lane.as_slice()].concat())?;
        self.b.cast(result, scalar)
    }
}

fn combiner(opcode: Opcode) -> Option<(Combiner, Sign)> {
    use Opcode::*;
    Some(match opcode {
        GroupNonUniformIAdd | GroupNonUniformFAdd => (Combiner::Add, Sign::Given),
        GroupNonUniformIMul | GroupNonUniformFMul => (Combiner::Mul, Sign::Given),
        GroupNonUniformSMin | GroupNonUniformFMin => (Combiner::Min, Sign::Signed),
        GroupNonUniformSMax | GroupNonUniformFMax => (Combiner::Max, Sign::Signed),
        GroupNonUniformUMin => (Combiner::Min, Sign::Unsigned),
        GroupNonUniformUMax => (Combiner::Max, Sign::Unsigned),
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => (Combiner::And, Sign::Given),
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => (Combiner::Or, Sign::Given),
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (Combiner::Xor, Sign::Given),
        _ => return None,
    })
}
