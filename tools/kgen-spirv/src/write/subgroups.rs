//! Subgroup ops.

use kiln_ir::{Op as IrOp, Scalar, Scan, Type, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GroupOperation, Op, Scope};

use super::Writer;
use super::assembly::{Id, operands};

impl Writer<'_> {
    /// `spelling` is the op's instruction, and the capability that it needs.
    pub(super) fn write_subgroup_op(
        &mut self,
        op: IrOp,
        spelling: (Op, Capability),
        args: &[Value],
        ty: Type,
    ) -> Id {
        let scalar = ty.scalar().unwrap_or(Scalar::Bool);
        let lane = args.get(1).copied();
        // Any lane but a constant would need SPIR-V 1.5 and the device's `subgroupBroadcastDynamicId`.
        let can_broadcast = lane.is_some_and(|lane| lane.as_const().is_some());
        let (instruction, capability) = match matches!(op, IrOp::SubgroupBroadcast | IrOp::QuadBroadcast) {
            true if !can_broadcast => (Op::GroupNonUniformShuffle, Capability::GroupNonUniformShuffle),
            _ => spelling,
        };
        self.out.require(Capability::GroupNonUniform);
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
            (IrOp::SubgroupCombineCluster(_), size) => {
                head.push(GroupOperation::ClusteredReduce.into());
                size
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
        match args.first().map(|&value| self.value(value)) {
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
        }
    }
}
