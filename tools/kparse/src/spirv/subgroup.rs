//! The subgroup instructions.

use super::left_out;
use kiln_ir::{Combiner, Op, Scalar, Scan, Scope, Type, Value};
use rspirv::spirv::{GroupOperation, Op as Opcode};

use super::arithmetic::Sign;
use super::binary::Inst;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result, rotated_lane};

impl Code<'_, '_, '_> {
    /// The result of `inst`, if it is one of these instructions.
    pub(super) fn subgroup(&mut self, inst: &Inst) -> Result<Option<Value>> {
        use Opcode::*;
        let is_core =
            (GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32).contains(&(inst.op as u32));
        let inst = &match inst.op {
            op if let Some(op) = core_name(op) => Inst { op, ..*inst },
            GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR => return self.quad_vote(inst).map(Some),
            op if !is_core && op != GroupNonUniformRotateKHR => return Ok(None),
            _ if self.memory_scope(inst.word(0)?)? != Scope::Subgroup => {
                return Err(unsupported("a group instruction across more than a subgroup"));
            }
            _ => Inst { operands: inst.rest(1), ..*inst },
        };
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
            GroupNonUniformRotateKHR => {
                let ([value], distance) = (self.values(inst)?, self.count(inst.word(1)?)?);
                let cluster = inst.operands.get(2).map(|&size| self.count(size)).transpose()?;
                let lane = rotated_lane(&mut self.b, distance, cluster);
                return self.on_numbers(Op::SubgroupShuffle, value, Some(lane)).map(Some);
            }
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
        let (op, size) = match inst.known(0, GroupOperation::from_u32)? {
            GroupOperation::Reduce => (Op::SubgroupCombine(combiner, Scan::All), None),
            GroupOperation::InclusiveScan => (Op::SubgroupCombine(combiner, Scan::Inclusive), None),
            GroupOperation::ExclusiveScan => (Op::SubgroupCombine(combiner, Scan::Exclusive), None),
            GroupOperation::ClusteredReduce => {
                (Op::SubgroupCombineCluster(combiner), Some(self.cluster_size(inst)?))
            }
            other => return Err(left_out::enumerant("the group operation", other)),
        };
        let value = self.signed_values(&[inst.word(1)?], sign)?[0];
        self.on_numbers(op, value, size)
    }

    /// A constant or an override of `u32`.
    fn cluster_size(&mut self, inst: &Inst) -> Result<Value> {
        match self.value(inst.word(2)?)? {
            Value::Override(id) if self.b.module.overrides[id].ty != Type::U32 => {
                let origin = self.b.module.overrides[id].clone();
                Ok(self.b.module.derive(&origin, Op::Convert, Type::U32, &[Value::Override(id)]))
            }
            size @ Value::Override(_) => Ok(size),
            _ => self.number(inst.word(2)?).map(|size| self.b.u32(size)),
        }
    }

    fn quad_vote(&mut self, inst: &Inst) -> Result<Value> {
        let op = if inst.op == Opcode::GroupNonUniformQuadAllKHR { Op::And } else { Op::Or };
        let [mut verdict] = self.values(inst)?;
        for swap in [Op::QuadSwapX, Op::QuadSwapY] {
            let other = self.on_numbers(swap, verdict, None)?;
            verdict = self.b.apply(op, &[verdict, other])?;
        }
        Ok(verdict)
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
        if scalar.is_storage_float() {
            let (ty, bits) = (self.b.type_of(value), self.b.type_of(value).with_scalar(scalar.unsigned()));
            let bits = self.b.reinterpret(value, bits).and_then(|bits| self.on_numbers(op, bits, lane))?;
            return self.b.reinterpret(bits, ty);
        }
        let number = if scalar == Scalar::Bool { self.b.cast(value, Scalar::U32)? } else { value };
        let result = self.b.apply(op, &[&[number], lane.as_slice()].concat())?;
        self.b.cast(result, scalar)
    }
}

/// The instruction that took the place of one from `SPV_KHR_shader_ballot` or `SPV_KHR_subgroup_vote`.
fn core_name(opcode: Opcode) -> Option<Opcode> {
    use Opcode::*;
    Some(match opcode {
        SubgroupBallotKHR => GroupNonUniformBallot,
        SubgroupFirstInvocationKHR => GroupNonUniformBroadcastFirst,
        SubgroupReadInvocationKHR => GroupNonUniformShuffle,
        SubgroupAllKHR => GroupNonUniformAll,
        SubgroupAnyKHR => GroupNonUniformAny,
        SubgroupAllEqualKHR => GroupNonUniformAllEqual,
        _ => return None,
    })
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
