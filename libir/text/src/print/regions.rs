//! Turns a function's regions into statements.

use kiln_ir::{Body, Exit, Inst, InstId, InstKind, Local, Name, Op, RegionId, TextureOp, Type, Value};

use super::plan::compound_operation;
use super::statement::drop_final_jumps;
use super::{Behavior, Block, Expressions, Scope, Statement};

/// A language's statements. Those that have no body here are its own.
pub trait Statements<'a>: Expressions<'a> {
    /// Takes an identifier that is as close to `wanted` as the language allows.
    fn claim(&mut self, wanted: &str) -> Name;

    /// Where [`Statements::claim`] takes it.
    fn scope(&mut self) -> &mut Scope;

    /// Declares `local`, which is never assigned to.
    fn value_declaration(&mut self, local: Local, value: String) -> String;

    /// Declares a variable that starts at `initial`, or at zero.
    fn variable_declaration(&mut self, variable: Local, initial: Option<Value>) -> String;

    /// The operator that goes before `=`, if the language has one for `op` on this type.
    fn compound_operator(&self, op: Op, ty: Type) -> Option<&'static str>;

    /// Appends what `inst` does, if the language has a statement for it. Gives whether it has.
    fn own_statement(&mut self, block: &mut Block, inst: &Inst) -> bool;

    /// A statement that evaluates `value`, which is no call, and drops it.
    fn ignoring(value: String) -> String {
        value
    }

    /// A value of a case.
    fn signed_label(value: i32) -> String {
        value.to_string()
    }

    fn after_discard(&mut self) -> Option<Statement> {
        None
    }

    fn start_of_endless_loop() -> Option<Statement> {
        None
    }

    /// Appends the function's statements. From then on, a new name differs from all that they declare, and so suits
    /// a flag in any scope.
    fn fill_function(&mut self, block: &mut Block) {
        self.fill(block, Body::ROOT);
        drop_final_jumps(block, |last| matches!(last, Statement::Return(None)));
        for name in std::mem::take(&mut self.frame_mut().out_of_scope) {
            self.scope().reserve(name.clone());
            self.frame_mut().in_scope.push(name);
        }
    }

    /// Frees the function's names.
    fn end_function(&mut self) {
        self.close_scope(0);
        self.scope().restart_suffixes();
    }

    fn block(&mut self, region: RegionId) -> Block {
        // Most blocks have one statement, for which a growing vector would take the room of four.
        let is_short =
            self.frame().body[region].insts.iter().filter(|&&id| !self.frame().is_inlined(id)).count() == 1;
        let (mut block, outer) = (Block::with_capacity(is_short.into()), self.open_scope());
        self.fill(&mut block, region);
        self.close_scope(outer);
        block
    }

    /// Appends a region's statements to those of the current scope.
    fn fill(&mut self, block: &mut Block, region: RegionId) {
        let region = &self.frame().body[region];
        let mut last_variable = None;
        for &id in &region.insts {
            let (inst, length) = (&self.frame().body[id], block.len());
            match (&inst.kind, inst.result()) {
                _ if self.frame().is_inlined(id) => {}
                (&InstKind::If { then, otherwise }, None) => {
                    self.branch(block, inst.args[0], then, otherwise)
                }
                (InstKind::Switch { cases, default }, _) => {
                    block.push(self.switch(inst.args[0], cases, *default))
                }
                (&InstKind::Loop { body, continuing, .. }, _) => {
                    let counter =
                        last_variable.filter(|&variable| self.frame().plan.ends_with_loop(variable, id));
                    self.repeat(block, body, continuing, counter);
                }
                _ => self.statement(block, id),
            }
            if block.len() > length {
                last_variable = inst.result().filter(|_| inst.op() == Some(Op::Var));
            }
        }
        match region.exit {
            Exit::Yield(_) | Exit::Unreachable => {}
            Exit::Break(_) => block.push(Statement::Break),
            Exit::Continue(_) => block.push(Statement::Continue),
            Exit::Return(value) => block.push(Statement::Return(value.map(|value| self.value(value).text))),
            Exit::Discard => {
                block.push(Statement::Line("discard".into()));
                block.extend(self.after_discard());
            }
        }
    }

    fn statement(&mut self, block: &mut Block, id: InstId) {
        let inst = &self.frame().body[id];
        if self.own_statement(block, inst) {
            return;
        }
        let statement = match (inst.op(), inst.args.as_slice(), inst.result()) {
            (Some(Op::Var), initial, Some(variable)) => {
                Statement::Line(self.variable_declaration(variable, initial.first().copied()))
            }
            (Some(Op::Store), &[pointer, value], _) => Statement::Action(self.assignment(pointer, value)),
            (Some(Op::Demote), ..) => Statement::Line("discard".into()),
            (_, _, Some(result)) if self.frame().plan.is_used(result) => {
                let value = self.inst(inst).text;
                Statement::Line(self.value_declaration(result, value))
            }
            (Some(Op::Call(_) | Op::Atomic(..) | Op::Texture(TextureOp::Atomic { .. })), ..)
            | (_, _, None) => Statement::Action(self.inst(inst).text),
            (Some(op), ..) if !op.effects().writes => return,
            _ => Statement::Action(Self::ignoring(self.inst(inst).text)),
        };
        block.push(statement);
    }

    fn assignment(&mut self, pointer: Value, value: Value) -> String {
        let place = self.place(pointer).text;
        let Some((op, operator, right)) = self.compound(pointer, value) else {
            return [&place, " = ", &self.value(value).text].concat();
        };
        let counts =
            matches!(op, Op::Add | Op::Sub) && matches!(self.frame().type_of(value), Type::I32 | Type::U32);
        if counts && self.frame().module.as_bits(right) == Some(1) && !place.starts_with('*') {
            return format!("{place}{operator}{operator}");
        }
        [&place, " ", operator, "= ", &self.factor(op, right).text].concat()
    }

    /// The op, its operator and the right side, if this store is a compound assignment.
    fn compound(&self, pointer: Value, value: Value) -> Option<(Op, &'static str, Value)> {
        let (old, operation) = compound_operation(self.frame().body, pointer, value)?;
        let is_written_here =
            self.frame().plan.is_inlined(old) && self.frame().plan.is_inlined(operation.results[0]);
        let op = operation.op().filter(|_| is_written_here)?;
        let operator = self.compound_operator(op, self.frame().type_of(value))?;
        Some((op, operator, operation.args[1]))
    }

    fn branch(&mut self, block: &mut Block, condition: Value, then: RegionId, otherwise: RegionId) {
        let (body, condition) = (self.frame().body, self.value(condition));
        let only_breaks =
            |arm: RegionId| body[arm].insts.is_empty() && matches!(body[arm].exit, Exit::Break(_));
        let (leaves, rest) = match (only_breaks(then), only_breaks(otherwise)) {
            (true, false) => (condition, otherwise),
            (false, true) => (condition.negated(), then),
            _ => return block.push(Statement::branch(condition, self.block(then), self.block(otherwise))),
        };
        block.push(Statement::branch(leaves, vec![Statement::Break], Block::new()));
        self.fill(block, rest);
    }

    fn switch(&mut self, selector: Value, cases: &[kiln_ir::Case], default: RegionId) -> Statement {
        let is_signed = self.frame().type_of(selector) == Type::I32;
        let label =
            |&bits: &u32| if is_signed { Self::signed_label(bits as i32) } else { format!("{bits}u") };
        let selector = self.value(selector).text;
        let cases = cases.iter().map(|case| (case.values.iter().map(label).collect(), case.region));
        let cases = cases.chain([(Vec::new(), default)]).map(|(values, region)| (values, self.block(region)));
        Statement::Switch { selector, cases: cases.collect() }
    }

    /// `counter` is a variable that the last statement of `block` declares, and that only this loop uses.
    fn repeat(&mut self, block: &mut Block, body: RegionId, continuing: RegionId, counter: Option<Local>) {
        // In WGSL, `continuing` is in the scope of the body.
        let (mut statements, outer) = (Block::new(), self.open_scope());
        self.fill(&mut statements, body);
        let mut tail = self.block(continuing);
        self.close_scope(outer);
        drop_final_jumps(&mut statements, |last| matches!(last, Statement::Continue));

        let is_guarded = matches!(statements.first(), Some(Statement::If { then, otherwise, .. })
            if otherwise.is_empty() && matches!(then[..], [Statement::Break]));
        let behavior = Behavior::of(&statements);
        let last_region = if tail.is_empty() { body } else { continuing };
        let counter = counter.filter(|&counter| self.ends_by_stepping(last_region, counter));
        if counter.is_some() && is_guarded && tail.is_empty() && !behavior.continues {
            tail.extend(statements.pop());
        }
        let update = match tail.as_slice() {
            [Statement::Action(update)] if is_guarded => Some(update.clone()),
            _ => None,
        };
        if update.is_some() || !behavior.falls_through && !behavior.continues {
            tail.clear();
        } else if !behavior.continues {
            statements.append(&mut tail);
        }
        if !is_guarded || !tail.is_empty() {
            if !behavior.breaks && !behavior.returns {
                statements.splice(..0, Self::start_of_endless_loop());
            }
            return block.push(Statement::Loop { body: statements, continuing: tail });
        }
        let Statement::If { condition, .. } = statements.remove(0) else { unreachable!("the guard") };
        let condition = condition.negated().text;
        let declaration = self.take_declaration(block, counter.filter(|_| update.is_some()));
        block.push(Statement::GuardedLoop { declaration, condition, update, body: statements });
    }

    /// Whether the last instruction of a loop's region assigns to `counter`, and could do so in the loop's header.
    fn ends_by_stepping(&self, region: RegionId, counter: Local) -> bool {
        let region = &self.frame().body[region];
        let last =
            region.insts.last().map(|&id| &self.frame().body[id]).filter(|inst| inst.op() == Some(Op::Store));
        let Some(&[pointer, value]) = last.map(|store| store.args.as_slice()) else { return false };
        let by_constant = self.compound(pointer, value).is_some_and(|(.., step)| step.as_const().is_some());
        pointer == counter.into()
            && (matches!(region.exit, Exit::Yield(_))
                || matches!(region.exit, Exit::Continue(_)) && by_constant)
    }

    /// Moves the declaration of a loop's counter out of the scope around the loop.
    fn take_declaration(&mut self, block: &mut Block, counter: Option<Local>) -> String {
        match counter.and_then(|_| block.pop_if(|last| matches!(last, Statement::Line(_)))) {
            Some(Statement::Line(declaration)) => {
                self.close_scope(self.open_scope() - 1);
                declaration
            }
            _ => String::new(),
        }
    }

    /// Declares the identifier of `local`.
    fn name_local(&mut self, local: Local) -> Name {
        let frame = self.frame();
        let wanted = frame.body[local].name.clone().unwrap_or_else(|| frame.describe(local.into()));
        let name = self.declare(&wanted);
        self.frame_mut().locals[local] = name.clone();
        name
    }

    /// An identifier that lasts until the current scope closes.
    fn declare(&mut self, wanted: &str) -> Name {
        let name = self.claim(wanted);
        self.frame_mut().in_scope.push(name.clone());
        name
    }

    /// Gives the mark that [`Statements::close_scope`] takes.
    fn open_scope(&self) -> usize {
        self.frame().in_scope.len()
    }

    fn close_scope(&mut self, outer: usize) {
        for name in self.frame_mut().in_scope.split_off(outer) {
            self.scope().release(&name);
            self.frame_mut().out_of_scope.push(name);
        }
    }
}
