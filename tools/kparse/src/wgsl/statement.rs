//! Statements and control flow.

use kiln_ir::{
    AtomicOp, Barrier, Case, Combiner, Exit, Op, Ordering, RegionId, Scalar, Scan, Scope, Type, Unroll,
    Value, Values,
};
use naga::{
    AtomicFunction, Block, CollectiveOperation, Direction, Expression, GatherMode, Handle, Statement,
    SubgroupOperation, SwitchCase, SwitchValue,
};

use super::{Code, expression, invalid, unsupported, variables};
use crate::build::{Checked, End, Label, LoopParts, Result, printf};

/// Where `break` and `continue` lead from the statement at hand.
#[derive(Clone, Copy, Default)]
pub(super) struct Flow {
    /// The innermost `switch`, unless a loop is further in.
    switch: Option<Label>,
    /// Of the innermost loop. `None` outside loops and in `continuing`.
    exits: Option<LoopExits>,
    is_continuing: bool,
    /// Whether a path has run off the end of the function, other than after a `discard`.
    runs_off: bool,
}

#[derive(Clone, Copy, Default)]
struct LoopExits {
    breaks: bool,
    continues: bool,
}

impl Code<'_, '_, '_> {
    /// Converts the function's statements, and gives it its body.
    pub(super) fn body(mut self) -> Result<()> {
        let function = self.function.expect("a function");
        let header = self.b.span;
        let exit = match self.block(&function.body)? {
            End::Exit(Exit::Yield(_)) if function.result.is_none() => Exit::Return(None),
            // wgpu lets `discard` stand in for `return`.
            End::Exit(Exit::Yield(_)) if !self.flow.runs_off && ends_in_discard(&function.body) => {
                Exit::Discard
            }
            End::Exit(Exit::Yield(_)) => return Err(invalid("not every path returns a value", header)),
            End::Exit(exit) => exit,
            End::Jump(_) => unreachable!("every jump lands in its `switch`"),
        };
        for (argument, &value) in function.arguments.iter().zip(&self.arguments) {
            self.b.name(value, argument.name.as_deref().unwrap_or(""));
        }
        // naga calls the value of `_ = x` that.
        for (handle, name) in function.named_expressions.iter().filter(|(_, name)| *name != "phony") {
            if let Some(value) = self.values[handle.index()] {
                self.b.name(value, name.as_str());
            }
        }
        self.b.finish(exit);
        Ok(())
    }

    /// Statements that nothing reaches are left out.
    fn block(&mut self, statements: &Block) -> Result<End> {
        self.statements(statements.span_iter())
    }

    fn statements<'s>(
        &mut self,
        statements: impl Iterator<Item = (&'s Statement, &'s naga::Span)>,
    ) -> Result<End> {
        for (statement, &span) in statements {
            self.move_to(span);
            let end = self.statement(statement, span)?;
            if end != End::NEXT {
                return Ok(end);
            }
        }
        Ok(End::NEXT)
    }

    fn arm(&mut self, statements: &Block, own: Option<Label>) -> Result<RegionId> {
        let (open, span) = (self.b.begin_region(&[]), self.b.span);
        let end = self.block(statements)?;
        self.b.span = span;
        Ok(self.jumps.close(&mut self.b, open, end, own))
    }

    fn statement(&mut self, statement: &Statement, span: naga::Span) -> Result<End> {
        let range = span.to_range().unwrap_or_default();
        match *statement {
            Statement::Emit(ref handles) => handles.clone().try_for_each(|handle| self.emit(handle))?,
            Statement::Block(ref inner) => return self.block(inner),
            Statement::If { condition, ref accept, ref reject } => {
                self.place_variables_before(range.start)?;
                return self.branch(condition, accept, reject);
            }
            Statement::Switch { selector, ref cases } => {
                self.place_variables_before(range.start)?;
                return self.switch(selector, cases);
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                // A `for` covers its own variable. Those in the body have statements.
                self.place_variables_before(range.end)?;
                return self.repeat(body, continuing, break_if);
            }
            Statement::Break | Statement::Continue => {
                return self.leave(matches!(statement, Statement::Break));
            }
            // naga adds these to every last branch.
            Statement::Return { value: None } if !span.is_defined() => self.flow.runs_off = true,
            Statement::Return { value } => return self.give_back(value),
            _ => self.effect(statement, span)?,
        }
        Ok(End::NEXT)
    }

    fn branch(&mut self, condition: Handle<Expression>, accept: &Block, reject: &Block) -> Result<End> {
        if let [Statement::Store { pointer, value: decided }] = reject[..]
            && let Some(result) = self.short_circuit_result(pointer)
        {
            let value = self.short_circuit(condition, accept, decided)?;
            self.variables.set(result, value);
            return Ok(End::NEXT);
        }
        let condition = self.condition(condition)?;
        let arms = [self.arm(accept, None)?, self.arm(reject, None)?];
        self.b.push_if(condition, arms[0], arms[1]);
        Ok(End::after(&self.b.body, &arms))
    }

    /// naga spells `a || b` as `if !a { r = b; } else { r = true; }`, and `a && b` likewise.
    fn short_circuit(
        &mut self,
        condition: Handle<Expression>,
        right: &Block,
        decided: Handle<Expression>,
    ) -> Result<Value> {
        let (span, decided) = (self.b.span, self.value(decided)?);
        let is_or = !self.b.module.is_zero(decided);
        let left = match self.expressions[condition] {
            Expression::Unary { expr: left, .. } if is_or => Some(left),
            _ => None,
        };
        let condition = self.condition(left.unwrap_or(condition))?;
        let Some(&Statement::Store { value, .. }) = right.last() else {
            unreachable!("naga stores the result last")
        };
        let open = self.b.begin_region(&[]);
        self.statements(right.span_iter().take(right.len() - 1))?;
        let value = self.condition(value)?;
        let right = self.b.end_region(open, Exit::yielding(&[value]));
        let decided = self.b.region(|_| Exit::yielding(&[decided]));
        let (then, otherwise) = if left.is_some() { (decided, right) } else { (right, decided) };
        self.b.span = span;
        Ok(self.b.push_if(condition, then, otherwise)[0])
    }

    fn condition(&mut self, condition: Handle<Expression>) -> Result<Value> {
        let value = self.value(condition)?;
        if self.b.type_of(value) != Type::BOOL {
            let found = self.b.module.types.display(self.b.type_of(value));
            return Err(invalid(format!("a condition must be a bool, not {found}"), self.b.span));
        }
        Ok(value)
    }

    fn switch(&mut self, selector: Handle<Expression>, clauses: &[SwitchCase]) -> Result<End> {
        let (selector, label) = (self.value(selector)?, self.jumps.label());
        let outer = self.flow.switch.replace(label);
        let (mut cases, mut default, mut arms) = (Vec::new(), None, Vec::new());
        // naga spells `case 1, 2:` as an empty case that falls through.
        for group in clauses.split_inclusive(|clause| !clause.fall_through) {
            let region = self.arm(&group[group.len() - 1].body, Some(label))?;
            let values = group.iter().map(|clause| match clause.value {
                SwitchValue::I32(value) => Some(value as u32),
                SwitchValue::U32(value) => Some(value),
                SwitchValue::Default => None,
            });
            match values.collect() {
                Some(values) => cases.push(Case { values, region }),
                None if default.replace(region).is_none() => {}
                None => return Err(invalid("this `switch` has two defaults", self.b.span)),
            }
            arms.push(region);
        }
        self.flow.switch = outer;
        let default = default.ok_or_else(|| invalid("this `switch` has no `default`", self.b.span))?;
        self.jumps.land(&mut self.b, label, &arms);
        self.b.push_switch(selector, cases, default);
        Ok(End::after(&self.b.body, &arms))
    }

    fn repeat(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<End> {
        let (outer, span) = (self.flow, self.b.span);
        self.flow = Flow { switch: None, exits: Some(LoopExits::default()), ..outer };
        let body = self.arm(body, None)?;
        let exits = self.flow.exits.take().unwrap_or_default();
        let goes_on = exits.continues || self.b.body[body].exit == Exit::DONE;
        if self.b.body[body].exit == Exit::DONE {
            self.b.body[body].exit = Exit::Continue(Values::new());
        }
        self.flow.is_continuing = true;
        let open = self.b.begin_region(&[]);
        let is_finished = goes_on && self.block(continuing)? == End::NEXT;
        let break_if =
            break_if.filter(|_| is_finished).map(|condition| self.condition(condition)).transpose()?;
        let continuing = self.b.end_region(open, Exit::DONE);
        (self.flow, self.b.span) = (outer, span);
        let (continues_early, unroll) = (exits.continues, Unroll::Auto);
        LoopParts { body, continuing, break_if, continues_early, prefers_one_region: false, unroll }
            .append(&mut self.b);
        Ok(if exits.breaks || break_if.is_some() { End::NEXT } else { End::NEVER })
    }

    fn leave(&mut self, is_break: bool) -> Result<End> {
        match (is_break, self.flow.switch, &mut self.flow.exits) {
            (true, Some(label), _) => Ok(End::Jump(label)),
            (true, None, Some(exits)) => {
                exits.breaks = true;
                Ok(End::Exit(Exit::Break(Values::new())))
            }
            (false, _, Some(exits)) => {
                exits.continues = true;
                Ok(End::Exit(Exit::Continue(Values::new())))
            }
            (true, ..) => Err(invalid("`break` is not in a `switch` or in a loop's body", self.b.span)),
            (false, ..) => Err(invalid("`continue` is not in a loop's body", self.b.span)),
        }
    }

    fn give_back(&mut self, value: Option<Handle<Expression>>) -> Result<End> {
        if self.flow.is_continuing {
            return Err(invalid("`return` cannot stand in `continuing`", self.b.span));
        }
        let mut value = value.map(|value| self.value(value)).transpose()?;
        let declared = self.function.and_then(|function| function.result.as_ref());
        let expected = declared.map(|result| self.ty(result.ty)).transpose()?;
        if value.map(|value| self.b.type_of(value)) != expected {
            let expected = expected.map_or("nothing".into(), |ty| self.b.module.types.display(ty));
            return Err(invalid(format!("this function must return {expected}"), self.b.span));
        }
        if let (Some(output), Some(result)) = (value, self.b.module.functions[self.b.func].result) {
            value = Some(self.b.compose(result, &[output])?);
        }
        Ok(End::Exit(Exit::Return(value)))
    }

    /// A statement after which control goes on.
    fn effect(&mut self, statement: &Statement, span: naga::Span) -> Result<()> {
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
            let is_signed = self.b.lanes_of(lane)?.0 == Scalar::I32;
            operands.push(if is_signed { self.b.reinterpret(lane, Type::U32)? } else { lane });
        }
        self.values[result.index()] = self.b.run(op, &operands, None)?;
        Ok(())
    }
}

/// Whether some last statement of `block` is a `discard`.
fn ends_in_discard(block: &Block) -> bool {
    match block.last() {
        Some(Statement::Kill) => true,
        Some(Statement::Block(inner)) => ends_in_discard(inner),
        Some(Statement::If { accept, reject, .. }) => ends_in_discard(accept) || ends_in_discard(reject),
        Some(Statement::Switch { cases, .. }) => cases.iter().any(|case| ends_in_discard(&case.body)),
        _ => false,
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
