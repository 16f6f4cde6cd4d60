//! Subgroup ops.

use kiln_ir::{Combiner, Op as IrOp, Scalar, Scan, Type, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GroupOperation, Op, Scope};

use super::Writer;
use super::arithmetic::pick;
use super::assembly::{Id, operands};

impl Writer<'_> {
    /// `None` if `op` is no subgroup op.
    pub(super) fn write_subgroup_op(&mut self, op: IrOp, args: &[Value], ty: Type) -> Option<Id> {
        use Capability::*;
        let scalar = ty.scalar()?;
        let lane = args.get(1).copied();
        // Any lane but a constant would need SPIR-V 1.5 and the device's `subgroupBroadcastDynamicId`.
        let can_broadcast = lane.is_some_and(|lane| lane.as_const().is_some());
        let (instruction, capability) = match op {
            IrOp::SubgroupElect => (Op::GroupNonUniformElect, GroupNonUniform),
            IrOp::SubgroupAll => (Op::GroupNonUniformAll, GroupNonUniformVote),
            IrOp::SubgroupAny => (Op::GroupNonUniformAny, GroupNonUniformVote),
            IrOp::SubgroupBallot => (Op::GroupNonUniformBallot, GroupNonUniformBallot),
            IrOp::SubgroupCombine(combiner, _) => (combining_op(combiner, scalar), GroupNonUniformArithmetic),
            IrOp::SubgroupBroadcastFirst => (Op::GroupNonUniformBroadcastFirst, GroupNonUniformBallot),
            IrOp::SubgroupBroadcast if can_broadcast => (Op::GroupNonUniformBroadcast, GroupNonUniformBallot),
            IrOp::QuadBroadcast if can_broadcast => (Op::GroupNonUniformQuadBroadcast, GroupNonUniformQuad),
            IrOp::SubgroupBroadcast | IrOp::QuadBroadcast | IrOp::SubgroupShuffle => {
                (Op::GroupNonUniformShuffle, GroupNonUniformShuffle)
            }
            IrOp::SubgroupShuffleXor => (Op::GroupNonUniformShuffleXor, GroupNonUniformShuffle),
            IrOp::SubgroupShuffleUp => (Op::GroupNonUniformShuffleUp, GroupNonUniformShuffleRelative),
            IrOp::SubgroupShuffleDown => (Op::GroupNonUniformShuffleDown, GroupNonUniformShuffleRelative),
            IrOp::QuadSwapX | IrOp::QuadSwapY | IrOp::QuadSwapDiagonal => {
                (Op::GroupNonUniformQuadSwap, GroupNonUniformQuad)
            }
            _ => return None,
        };
        self.out.require(GroupNonUniform);
        self.out.require(capability);
        if scalar.bits() != 32 {
            self.require_device_feature("shaderSubgroupExtendedTypes");
        }
        let mut head = operands![self.u32(Scope::Subgroup as u32)];
        let last = match (op, lane.map(|lane| self.value(lane))) {
            (IrOp::SubgroupCombine(_, scan), _) => {
                head.push(Operand::from(match scan {
                    Scan::All => GroupOperation::Reduce,
                    Scan::Inclusive => GroupOperation::InclusiveScan,
                    Scan::Exclusive => GroupOperation::ExclusiveScan,
                }));
                None
            }
            (IrOp::QuadSwapX, _) => Some(self.u32(0)),
            (IrOp::QuadSwapY, _) => Some(self.u32(1)),
            (IrOp::QuadSwapDiagonal, _) => Some(self.u32(2)),
            (IrOp::QuadBroadcast, Some(lane)) if !can_broadcast => {
                let operands = [self.write_builtin(kiln_ir::Builtin::SubgroupInvocationIndex), self.u32(!3)];
                let quad = self.op(Op::BitwiseAnd, Type::U32, &operands);
                Some(self.op(Op::BitwiseOr, Type::U32, &[quad, lane]))
            }
            (_, lane) => lane,
        };
        let apply = |this: &mut Self, value: Option<Id>, ty| {
            let tail = value.into_iter().chain(last).map(Operand::from);
            this.op_with(instruction, ty, head.iter().cloned().chain(tail).collect())
        };
        Some(match args.first().map(|&value| self.value(value)) {
            // OpenCL's subgroup functions take scalars.
            Some(vector) if self.env.is_opencl() && self.type_of(args[0]).is_vector() => {
                let on_lane = |lane| {
                    let lane = self.extract(vector, lane, scalar.ty());
                    apply(self, Some(lane), scalar.ty())
                };
                let lanes: Vec<Id> = (0..ty.lanes().into()).map(on_lane).collect();
                self.op(Op::CompositeConstruct, ty, &lanes)
            }
            value => apply(self, value, ty),
        })
    }
}

fn combining_op(combiner: Combiner, scalar: Scalar) -> Op {
    use Op::*;
    match combiner {
        Combiner::Add => pick(scalar, GroupNonUniformFAdd, GroupNonUniformIAdd, GroupNonUniformIAdd),
        Combiner::Mul => pick(scalar, GroupNonUniformFMul, GroupNonUniformIMul, GroupNonUniformIMul),
        Combiner::Min => pick(scalar, GroupNonUniformFMin, GroupNonUniformSMin, GroupNonUniformUMin),
        Combiner::Max => pick(scalar, GroupNonUniformFMax, GroupNonUniformSMax, GroupNonUniformUMax),
        Combiner::And => GroupNonUniformBitwiseAnd,
        Combiner::Or => GroupNonUniformBitwiseOr,
        Combiner::Xor => GroupNonUniformBitwiseXor,
    }
}
