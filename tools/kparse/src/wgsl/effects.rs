//! The statements after which control goes on: stores, calls, atomics, barriers and subgroup functions.

use kiln_ir::{AtomicOp, Barrier, Combiner, Op, Ordering, Scalar, Scan, Scope, Type, Value};
use naga::{
    AtomicFunction, CollectiveOperation, Direction, Expression, GatherMode, Handle, Statement,
    SubgroupOperation,
};

use super::{Code, expression, invalid, unsupported, variables};
use crate::build::{Checked, Result, printf};

impl Code<'_, '_, '_> {
    pub(super) fn effect(&mut self, statement: &Statement, span: naga::Span) -> Result<()> {
        match *statement {
            Statement::Kill => self.perform(Op::Demote, &[], None),
            Statement::ControlBarrier(memory) => self.perform(Op::Barrier(barrier(memory, true)), &[], None),
            Statement::MemoryBarrier(memory) => self.perform(Op::Barrier(barrier(memory, false)), &[], None),
            Statement::Store { pointer, value } => {
                match self.function.and_then(|function| variables::declared_by(function, pointer, span)) {
                    Some(variable) => self.declare(variable, Some(value)),
                    None => self.store(pointer, value),
                }
            }
            Statement::ImageStore { image, coordinate, array_index, value } => {
                self.write_texel(image, coordinate, array_index, value)
            }
            Statement::Atomic { pointer, fun, value, result } => self.atomic(pointer, fun, value, result),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.perform(Op::WorkgroupUniformLoad, &[pointer], Some(result))
            }
            Statement::Call { function, ref arguments, result } => {
                let op = self.reader.functions[function.index()].map_or(Op::SubgroupElect, Op::Call);
                self.perform(op, arguments, result)
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map(|predicate| self.value(predicate)).transpose()?;
                let predicate = predicate.unwrap_or_else(|| self.b.bool(true));
                self.values[result.index()] = self.b.run(Op::SubgroupBallot, &[predicate], None)?;
                Ok(())
            }
            Statement::SubgroupGather { mode, argument, result } => self.gather(mode, argument, result),
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                self.perform(collective(op, collective_op), &[argument], Some(result))
            }
            Statement::CooperativeStore { target, data } => {
                let matrix = self.value(target)?;
                let [element, stride] = self.coop_place(data)?;
                self.b.run(Op::CoopStore(expression::order(data)), &[matrix, element, stride], None).map(drop)
            }
            Statement::DebugPrintf { ref format, ref arguments } => {
                let arguments = self.all_values(arguments)?;
                printf(&mut self.b, format, &arguments)
            }
            Statement::ImageAtomic { .. } => Err(unsupported("atomics on textures", self.b.span)),
            Statement::SubgroupBallotFindBit { .. } => Err(unsupported("searching a ballot", self.b.span)),
            _ => Err(unsupported("ray queries", self.b.span)),
        }
    }

    fn perform(
        &mut self,
        op: Op,
        operands: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
    ) -> Result<()> {
        let operands = self.all_values(operands)?;
        let value = self.b.run(op, &operands, None)?;
        if let Some(result) = result {
            self.values[result.index()] = value;
        }
        Ok(())
    }

    fn store(&mut self, pointer: Handle<Expression>, value: Handle<Expression>) -> Result<()> {
        let place = self.value(pointer)?;
        if let Some((space, expected)) = self.b.type_of(place).as_pointer() {
            if !space.is_writable() {
                return Err(invalid("this place is read-only", self.b.span)
                    .help("a buffer that is written is declared `var<storage, read_write>`"));
            }
            let found = self.value(value).map(|value| self.b.type_of(value))?;
            if found != expected {
                let [found, expected] = [found, expected].map(|ty| self.b.module.types.display(ty));
                return Err(invalid(
                    format!("cannot assign {found} to a place of type {expected}"),
                    self.b.span,
                ));
            }
        }
        let op =
            if self.is_atomic(pointer) { Op::Atomic(AtomicOp::Store, Ordering::Relaxed) } else { Op::Store };
        self.perform(op, &[pointer, value], None)
    }

    fn atomic(
        &mut self,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        result: Option<Handle<Expression>>,
    ) -> Result<()> {
        let op = match function {
            AtomicFunction::Add => AtomicOp::Add,
            AtomicFunction::Subtract => AtomicOp::Sub,
            AtomicFunction::And => AtomicOp::And,
            AtomicFunction::ExclusiveOr => AtomicOp::Xor,
            AtomicFunction::InclusiveOr => AtomicOp::Or,
            AtomicFunction::Min => AtomicOp::Min,
            AtomicFunction::Max => AtomicOp::Max,
            AtomicFunction::Exchange { compare: None } => AtomicOp::Exchange,
            AtomicFunction::Exchange { compare: Some(expected) } => {
                let operands = self.all_values(&[pointer, expected, value])?;
                let old =
                    self.b.apply(Op::Atomic(AtomicOp::CompareExchange, Ordering::Relaxed), &operands)?;
                if let Some(result) = result
                    && let Expression::AtomicResult { ty, .. } = self.expressions[result]
                {
                    let (exchanged, ty) = (self.b.apply(Op::Eq, &[old, operands[1]])?, self.ty(ty)?);
                    self.values[result.index()] = Some(self.b.compose(ty, &[old, exchanged])?);
                }
                return Ok(());
            }
        };
        let mut operands = self.all_values(&[pointer, value])?;
        let is_float_sub = op == AtomicOp::Sub && self.b.type_of(operands[1]) == Type::F32;
        if is_float_sub {
            operands[1] = self.b.op(Op::Neg, &[operands[1]]);
        }
        let op = Op::Atomic(if is_float_sub { AtomicOp::Add } else { op }, Ordering::Relaxed);
        let old = self.b.apply(op, &operands)?;
        result.into_iter().for_each(|result| self.values[result.index()] = Some(old));
        Ok(())
    }

    fn gather(
        &mut self,
        mode: GatherMode,
        argument: Handle<Expression>,
        result: Handle<Expression>,
    ) -> Result<()> {
        let (op, lane) = match mode {
            GatherMode::BroadcastFirst => (Op::SubgroupBroadcastFirst, None),
            GatherMode::Broadcast(lane) => (Op::SubgroupBroadcast, Some(lane)),
            GatherMode::Shuffle(lane) => (Op::SubgroupShuffle, Some(lane)),
            GatherMode::ShuffleDown(lane) => (Op::SubgroupShuffleDown, Some(lane)),
            GatherMode::ShuffleUp(lane) => (Op::SubgroupShuffleUp, Some(lane)),
            GatherMode::ShuffleXor(lane) => (Op::SubgroupShuffleXor, Some(lane)),
            GatherMode::QuadBroadcast(lane) => (Op::QuadBroadcast, Some(lane)),
            GatherMode::QuadSwap(Direction::X) => (Op::QuadSwapX, None),
            GatherMode::QuadSwap(Direction::Y) => (Op::QuadSwapY, None),
            GatherMode::QuadSwap(Direction::Diagonal) => (Op::QuadSwapDiagonal, None),
        };
        let mut operands = self.all_values(&[argument])?;
        if let Some(lane) = lane {
            let lane = self.value(lane)?;
            if matches!((op, lane), (Op::SubgroupBroadcast | Op::QuadBroadcast, Value::Local(_))) {
                return Err(invalid("a broadcast's lane must be a constant", self.b.span)
                    .help("use `subgroupShuffle`"));
            }
            let is_signed = self.b.lanes_of(lane)?.0 == Scalar::I32;
            operands.push(if is_signed { self.b.reinterpret(lane, Type::U32)? } else { lane });
        }
        self.values[result.index()] = self.b.run(op, &operands, None)?;
        Ok(())
    }
}

fn barrier(memory: naga::Barrier, waits: bool) -> Barrier {
    if memory.contains(naga::Barrier::SUB_GROUP) {
        return Barrier { waits, ..Barrier::SUBGROUP };
    }
    Barrier {
        scope: Scope::Workgroup,
        waits,
        workgroup_memory: memory.contains(naga::Barrier::WORK_GROUP),
        storage: memory.contains(naga::Barrier::STORAGE),
        textures: memory.contains(naga::Barrier::TEXTURE),
    }
}

fn collective(op: SubgroupOperation, over: CollectiveOperation) -> Op {
    let combiner = match op {
        SubgroupOperation::All => return Op::SubgroupAll,
        SubgroupOperation::Any => return Op::SubgroupAny,
        SubgroupOperation::Add => Combiner::Add,
        SubgroupOperation::Mul => Combiner::Mul,
        SubgroupOperation::Min => Combiner::Min,
        SubgroupOperation::Max => Combiner::Max,
        SubgroupOperation::And => Combiner::And,
        SubgroupOperation::Or => Combiner::Or,
        SubgroupOperation::Xor => Combiner::Xor,
    };
    let scan = match over {
        CollectiveOperation::Reduce => Scan::All,
        CollectiveOperation::InclusiveScan => Scan::Inclusive,
        CollectiveOperation::ExclusiveScan => Scan::Exclusive,
    };
    Op::SubgroupCombine(combiner, scan)
}
