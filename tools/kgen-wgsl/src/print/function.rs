//! Turns a function's regions into statements.

use std::collections::BTreeMap;

use kiln_ir::{
    AtomicOp, Barrier, Body, Builtin, Diagnostic, Exit, Extent, FuncId, Inst, InstId, InstKind, Local,
    Module, Name, Op, RegionId, Scope, SideTable, Space, Stage, Type, Value,
};

use super::builtins::{Spelling, spelling};
use super::interface::{attribute_number, builtin_name, input_attributes};
use super::plan::{Plan, compound_operation};
use super::statement::{Behavior, Block, Statement, drop_final_jumps, ends_in_loop, write_block};
use super::syntax::Expression;
use super::{Printer, nesting};
use crate::lower::handle_arrays::is_binding_array;

/// A longer signature has a line for each parameter.
const SIGNATURE_WIDTH: usize = 100;

pub struct FunctionPrinter<'p, 'm> {
    pub printer: &'p mut Printer<'m>,
    pub module: &'m Module,
    pub body: &'p Body,
    pub plan: Plan,
    pub locals: SideTable<Local, Name>,
    pub builtins: BTreeMap<Builtin, Name>,
    /// The names of the open scopes, innermost last.
    in_scope: Vec<Name>,
    out_of_scope: Vec<Name>,
    result: Option<Type>,
    /// Whether running on after `discard` might never end.
    may_loop: bool,
}

impl<'p, 'm> FunctionPrinter<'p, 'm> {
    pub fn new(printer: &'p mut Printer<'m>, body: &'p Body) -> Self {
        FunctionPrinter {
            module: printer.module,
            plan: Plan::new(printer.module, &printer.effects, body),
            printer,
            body,
            locals: body.locals.side_table(),
            builtins: BTreeMap::new(),
            in_scope: Vec::new(),
            out_of_scope: Vec::new(),
            result: None,
            may_loop: false,
        }
    }

    pub fn function(mut self, id: FuncId) -> Result<String, Diagnostic> {
        let function = &self.module.functions[id];
        self.result = function.result;
        self.may_loop = self.printer.may_loop[id];
        let mut text = self.signature(id);
        let mut block = self.static_uses(id);
        self.fill(&mut block, Body::ROOT);
        drop_final_jumps(&mut block, |last| matches!(last, Statement::Return(None)));

        // A flag may be declared in any scope, so it gets a name that none has had.
        for name in std::mem::take(&mut self.out_of_scope) {
            self.printer.names.reserve(name.clone());
            self.in_scope.push(name);
        }
        if !nesting::fit(&mut block, &mut || self.declare("leave_loop")) {
            let message = format!("`{}` nests deeper than WGSL's limit of {}", function.name, nesting::LIMIT);
            let error = Diagnostic::error("E0760", message).at(function.span);
            return Err(error.note("each `if` and each loop counts as two levels"));
        }
        // naga wants a return even after a loop that only a return leaves.
        if self.result.is_some() && (Behavior::of(&block).falls_through || ends_in_loop(&block)) {
            block.push(self.return_anything());
        }
        self.close_scope(0);
        self.printer.names.restart_suffixes();
        write_block(&mut text, &block, 0);
        Ok(text + "\n")
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub fn pointee(&self, pointer: Value) -> Type {
        self.type_of(pointer).as_pointer().expect("a pointer").1
    }

    fn signature(&mut self, id: FuncId) -> String {
        let (function, body) = (&self.module.functions[id], self.body);
        let entry = function.entry.as_ref();
        let mut parameters = Vec::new();
        for (index, &param) in body.params().iter().enumerate() {
            let attributes = entry.map(|entry| input_attributes(entry, index, body[param].ty));
            let ty = self.printer.ty(body[param].ty);
            self.locals[param] = self.declare(body[param].name.as_deref().unwrap_or("value"));
            parameters.push(format!("{}{}: {ty}", attributes.unwrap_or_default(), self.locals[param]));
        }
        // Only an entry point can ask for a built-in value, so it is handed down to each function that uses it.
        let mut source_names = BTreeMap::new();
        body.walk(Body::ROOT, &mut |_, inst| {
            if let (Some(Op::Builtin(builtin)), Some(name)) =
                (inst.op(), inst.result().and_then(|r| body[r].name.as_ref()))
            {
                source_names.entry(builtin).or_insert(name.as_str());
            }
        });
        for builtin in self.printer.builtins[id].clone() {
            // The use of one that has no name is reported.
            let own_name = builtin_name(builtin).unwrap_or_default();
            let attribute = entry.map(|_| format!("@builtin({own_name}) ")).unwrap_or_default();
            let name = self.declare(source_names.get(&builtin).unwrap_or(&own_name));
            parameters.push(format!("{attribute}{name}: {}", self.printer.ty(builtin.ty())));
            self.builtins.insert(builtin, name);
        }
        let stage = match entry {
            None => String::new(),
            Some(entry) if entry.stage == Stage::Compute => {
                let used =
                    entry.workgroup_size.iter().rposition(|&size| size != Extent::Fixed(1)).unwrap_or(0);
                let spell = |&size: &Extent| match size {
                    Extent::Fixed(size) => attribute_number(size),
                    Extent::Override(id) => self.printer.overrides[id].to_string(),
                };
                let sizes: Vec<_> = entry.workgroup_size[..=used].iter().map(spell).collect();
                let subgroups = entry.subgroup_size.map(|size| format!(" @subgroup_size({})", spell(&size)));
                format!("@compute @workgroup_size({}){}\n", sizes.join(", "), subgroups.unwrap_or_default())
            }
            Some(entry) if entry.early_fragment_tests => "@fragment @early_depth_test(force)\n".into(),
            Some(entry) => format!("@{}\n", entry.stage.name()),
        };
        let mut list = parameters.join(", ");
        if list.len() > SIGNATURE_WIDTH - 20 {
            list = format!("\n    {},\n", parameters.join(",\n    "));
        }
        let result = function.result.map(|ty| format!(" -> {}", self.printer.ty(ty))).unwrap_or_default();
        format!("{stage}fn {}({list}){result} ", self.printer.functions[id])
    }

    /// Names the resources of an entry point that none of its code does.
    fn static_uses(&self, id: FuncId) -> Block {
        let Some(entry) = &self.module.functions[id].entry else { return Block::new() };
        let used = self.module.globals_used_by(id);
        let unused = entry.static_uses.iter().filter(|global| used.binary_search(global).is_err());
        let statements = unused.map(|&global| {
            // An atomic or a run-time array cannot be loaded, and a handle has no address.
            let address = if self.module.globals[global].space == Space::Handle { "" } else { "&" };
            let element = if is_binding_array(self.module, global) { "[0]" } else { "" };
            Statement::Action(format!("_ = {address}{}{element}", self.printer.globals[global]))
        });
        statements.collect()
    }

    fn block(&mut self, region: RegionId) -> Block {
        // Most blocks have one statement, for which a growing vector would take the room of four.
        let is_short = self.body[region].insts.iter().filter(|&&id| !self.is_inlined(id)).count() == 1;
        let (mut block, outer) = (Block::with_capacity(is_short.into()), self.in_scope.len());
        self.fill(&mut block, region);
        self.close_scope(outer);
        block
    }

    fn is_inlined(&self, id: InstId) -> bool {
        self.body[id].result().is_some_and(|result| self.plan.is_inlined(result))
    }

    /// Appends a region's statements to those of the current scope.
    fn fill(&mut self, block: &mut Block, region: RegionId) {
        let region = &self.body[region];
        let mut last_variable = None;
        for &id in &region.insts {
            let (inst, length) = (&self.body[id], block.len());
            match (&inst.kind, inst.result()) {
                _ if self.is_inlined(id) => {}
                (&InstKind::If { then, otherwise }, None) => {
                    self.branch(block, inst.args[0], then, otherwise)
                }
                (InstKind::Switch { cases, default }, _) => {
                    block.push(self.switch(inst.args[0], cases, *default))
                }
                (&InstKind::Loop { body, continuing, .. }, _) => {
                    let counter = last_variable.filter(|&variable| self.plan.ends_with_loop(variable, id));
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
                // WGSL's `discard` runs on without effects, which keeps the neighbours' derivatives sound.
                block.push(Statement::Line("discard".into()));
                block.extend(self.may_loop.then(|| self.return_anything()));
            }
        }
    }

    fn statement(&mut self, block: &mut Block, id: InstId) {
        let inst = &self.body[id];
        let statement = match (inst.op(), inst.args.as_slice(), inst.result()) {
            (Some(Op::Var), initial, Some(variable)) => self.variable(variable, initial.first().copied()),
            (Some(Op::Store), &[pointer, value], _) => Statement::Action(self.assignment(pointer, value)),
            (Some(Op::Atomic(AtomicOp::CompareExchange, _)), _, Some(old)) => {
                return self.compare_exchange(block, inst, old);
            }
            (Some(Op::Barrier(barrier)), ..) => {
                return block.extend(barrier_calls(barrier).map(|call| Statement::Action(call.into())));
            }
            (Some(Op::Demote), ..) => Statement::Line("discard".into()),
            (_, _, Some(result)) if self.plan.is_used(result) => {
                let value = self.inst(inst);
                Statement::Line(["let ", &self.name_local(result), " = ", &value.text].concat())
            }
            (Some(Op::Call(_) | Op::Atomic(..)), ..) | (_, _, None) => {
                Statement::Action(self.inst(inst).text)
            }
            (Some(op), ..) if !op.effects().writes => return,
            _ => Statement::Action(format!("_ = {}", self.inst(inst).text)),
        };
        block.push(statement);
    }

    fn variable(&mut self, variable: Local, initial: Option<Value>) -> Statement {
        let ty = self.pointee(variable.into());
        let initial = initial.filter(|&value| ty.as_lanes().is_some() || !self.module.is_zero(value));
        let initial = initial.map(|value| self.value(value).text);
        let ty = if initial.is_none() { self.printer.ty(ty) } else { String::new() };
        let name = self.name_local(variable);
        Statement::Line(match initial {
            Some(value) if self.plan.needs_memory(variable) => format!("var {name} = {value}"),
            Some(value) => format!("let {name} = {value}"),
            None => format!("var {name}: {ty}"),
        })
    }

    fn assignment(&mut self, pointer: Value, value: Value) -> String {
        let place = self.place(pointer).text;
        let Some((op, operator, right)) = self.compound(pointer, value) else {
            return [&place, " = ", &self.value(value).text].concat();
        };
        let counts = matches!(op, Op::Add | Op::Sub) && matches!(self.type_of(value), Type::I32 | Type::U32);
        if counts && self.module.as_bits(right) == Some(1) && !place.starts_with('*') {
            return format!("{place}{operator}{operator}");
        }
        [&place, " ", operator, "= ", &self.factor(op, right).text].concat()
    }

    /// The op, its operator and the right side, if this store is a compound assignment.
    fn compound(&self, pointer: Value, value: Value) -> Option<(Op, &'static str, Value)> {
        let (old, operation) = compound_operation(self.body, pointer, value)?;
        let is_written_here = self.plan.is_inlined(old) && self.plan.is_inlined(operation.results[0]);
        let op = operation.op().filter(|_| is_written_here)?;
        let Spelling::Operator(operator) = spelling(op) else { return None };
        Some((op, operator, operation.args[1]))
    }

    /// WGSL's compare-exchange may fail although the values match; ours tries again.
    fn compare_exchange(&mut self, block: &mut Block, inst: &Inst, old: Local) {
        let (exchange, expected) = (self.inst(inst), self.value(inst.args[1]));
        let ty = self.printer.ty(self.body[old].ty);
        let (old, outer) = (self.name_local(old), self.in_scope.len());
        let attempt = self.declare("attempt");
        self.close_scope(outer);
        let differs = Expression::binary(Expression::atom(old.as_str()), "!=", expected);
        let is_done =
            Expression::binary(Expression::atom(attempt.as_str()).member("exchanged"), "||", differs);
        let body = vec![
            Statement::Line(format!("let {attempt} = {}", exchange.text)),
            Statement::Action(format!("{old} = {attempt}.old_value")),
            Statement::branch(is_done, vec![Statement::Break], Block::new()),
        ];
        block.push(Statement::Line(format!("var {old}: {ty}")));
        block.push(Statement::Loop { body, continuing: Block::new() });
    }

    fn branch(&mut self, block: &mut Block, condition: Value, then: RegionId, otherwise: RegionId) {
        let condition = self.value(condition);
        let only_breaks =
            |arm: RegionId| self.body[arm].insts.is_empty() && matches!(self.body[arm].exit, Exit::Break(_));
        let (leaves, rest) = match (only_breaks(then), only_breaks(otherwise)) {
            (true, false) => (condition, otherwise),
            (false, true) => (condition.negated(), then),
            _ => return block.push(Statement::branch(condition, self.block(then), self.block(otherwise))),
        };
        block.push(Statement::branch(leaves, vec![Statement::Break], Block::new()));
        self.fill(block, rest);
    }

    fn switch(&mut self, selector: Value, cases: &[kiln_ir::Case], default: RegionId) -> Statement {
        let is_signed = self.type_of(selector) == Type::I32;
        let label = |&bits: &u32| if is_signed { (bits as i32).to_string() } else { format!("{bits}u") };
        let selector = self.value(selector).text;
        let cases = cases.iter().map(|case| {
            (format!("case {}", case.values.iter().map(label).collect::<Vec<_>>().join(", ")), case.region)
        });
        let cases =
            cases.chain([("default".into(), default)]).map(|(label, region)| (label, self.block(region)));
        Statement::Switch { selector, cases: cases.collect() }
    }

    /// `counter` is a variable that the last statement of `block` declares, and that only this loop uses.
    fn repeat(&mut self, block: &mut Block, body: RegionId, continuing: RegionId, counter: Option<Local>) {
        // In WGSL, `continuing` is in the scope of the body.
        let (mut statements, outer) = (Block::new(), self.in_scope.len());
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
                // WGSL refuses a loop that plainly never ends.
                statements.insert(
                    0,
                    Statement::branch(Expression::atom("false"), vec![Statement::Break], Block::new()),
                );
            }
            return block.push(Statement::Loop { body: statements, continuing: tail });
        }
        let Statement::If { condition, .. } = statements.remove(0) else { unreachable!("the guard") };
        let condition = condition.negated().text;
        let header = match update {
            None => format!("while {condition}"),
            Some(update) => format!("for ({}; {condition}; {update})", self.take_declaration(block, counter)),
        };
        block.push(Statement::GuardedLoop { header, body: statements });
    }

    /// Whether the last instruction of a loop's region assigns to `counter`, and could do so in the loop's header.
    fn ends_by_stepping(&self, region: RegionId, counter: Local) -> bool {
        let region = &self.body[region];
        let last = region.insts.last().map(|&id| &self.body[id]).filter(|inst| inst.op() == Some(Op::Store));
        let Some(&[pointer, value]) = last.map(|store| store.args.as_slice()) else { return false };
        let by_constant = self.compound(pointer, value).is_some_and(|(.., step)| step.as_const().is_some());
        pointer == counter.into()
            && (matches!(region.exit, Exit::Yield(_))
                || matches!(region.exit, Exit::Continue(_)) && by_constant)
    }

    /// Moves the declaration of a loop's counter out of the scope around the loop.
    fn take_declaration(&mut self, block: &mut Block, counter: Option<Local>) -> String {
        match counter.and_then(|_| block.pop()) {
            Some(Statement::Line(declaration)) => {
                self.close_scope(self.in_scope.len() - 1);
                declaration
            }
            _ => String::new(),
        }
    }

    fn return_anything(&mut self) -> Statement {
        Statement::Return(self.result.map(|ty| self.printer.ty(ty) + "()"))
    }

    fn name_local(&mut self, local: Local) -> Name {
        let wanted = self.body[local].name.clone().unwrap_or_else(|| self.describe(local.into()));
        self.locals[local] = self.declare(&wanted);
        self.locals[local].clone()
    }

    /// A name for a value that has none in the source.
    fn describe(&self, value: Value) -> Name {
        let member = |ty: Type, index: u32| {
            self.module.types.as_struct(ty).map(|definition| definition.members[index as usize].name.clone())
        };
        let described = match (value, self.body.def_op(value)) {
            (Value::Global(id), _) => Some(self.module.globals[id].name.clone()),
            (Value::Local(local), _) if self.body[local].name.is_some() => self.body[local].name.clone(),
            (_, Some((Op::Member(index), &[base]))) => member(self.pointee(base), index),
            (_, Some((Op::Extract(index), &[whole]))) => member(self.type_of(whole), index),
            (_, Some((Op::Load | Op::Index, &[base, ..]))) => Some(self.describe(base)),
            (_, Some((Op::Atomic(..), _))) => Some("old".into()),
            (_, Some((Op::Texture(_), _))) => Some("texel".into()),
            _ => None,
        };
        described.unwrap_or_else(|| {
            Name::new_static(if self.type_of(value) == Type::BOOL { "holds" } else { "t" })
        })
    }

    fn declare(&mut self, wanted: &str) -> Name {
        let name = self.printer.names.claim(wanted);
        self.in_scope.push(name.clone());
        name
    }

    fn close_scope(&mut self, outer: usize) {
        for name in self.in_scope.drain(outer..) {
            self.printer.names.release(&name);
            self.out_of_scope.push(name);
        }
    }
}

fn barrier_calls(barrier: Barrier) -> impl Iterator<Item = &'static str> {
    let is_workgroup = barrier.scope == Scope::Workgroup;
    let only_waits = !barrier.storage && !barrier.textures;
    [
        (!is_workgroup, "subgroupBarrier()"),
        (is_workgroup && barrier.storage, "storageBarrier()"),
        (is_workgroup && barrier.textures, "textureBarrier()"),
        (is_workgroup && (barrier.workgroup_memory || only_waits), "workgroupBarrier()"),
    ]
    .into_iter()
    .filter_map(|(is_needed, call)| is_needed.then_some(call))
}
