//! One function: its signature, its variables and its control flow.
//!
//! naga evaluates an expression where a statement emits it, so each is emitted where the IR has its instruction. A
//! writer gives one a variable if it has a name, reads memory or is used twice, and otherwise spells it where it is used.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builtin, Case, Diagnostic, Exit, FuncId, Inst, InstKind, Local, Module, Op, RegionId, SideTable,
    Stage, Type, Value,
};
use naga::{Block, Expression, Handle, Literal, Statement, SwitchCase, SwitchValue, UnaryOperator};

use super::{ModuleBuilder, NOWHERE, interface};

/// How deep blocks may nest. The compilers of both languages take 256 braces, of which naga adds a few.
const MAX_NESTING: u32 = 240;
/// A deeper expression gets a name.
const MAX_EXPRESSION_DEPTH: u32 = 16;
/// A longer `else if` chain becomes a row of `if`s, since naga nests each link in the one before.
const MAX_NESTED_LINKS: usize = 8;

pub struct FunctionBuilder<'b, 'a> {
    pub outer: &'b mut ModuleBuilder<'a>,
    pub module: &'a Module,
    pub body: &'a Body,
    pub uses: SideTable<Local, u32>,
    pub builtins: BTreeMap<Builtin, Handle<Expression>>,
    /// Pointers to the rows of tables, which are only loaded if they are needed whole.
    pub rows: SideTable<Local, Option<Handle<Expression>>>,
    id: FuncId,
    function: naga::Function,
    values: SideTable<Local, Option<Handle<Expression>>>,
    depths: SideTable<Local, u32>,
    /// The statements so far of the innermost block.
    block: Block,
    /// How many expressions are emitted, or need not be.
    emitted: usize,
    nesting: u32,
    is_too_deep: bool,
    /// Of the innermost loop.
    breaks: Option<Breaks>,
}

/// How a `Break` leaves a loop. In a switch, naga's would only leave that, so it sets a flag too.
#[derive(Default)]
struct Breaks {
    is_in_switch: bool,
    flag: Option<Handle<Expression>>,
    /// How many have set the flag.
    count: usize,
}

impl<'b, 'a> FunctionBuilder<'b, 'a> {
    pub fn new(outer: &'b mut ModuleBuilder<'a>, id: FuncId) -> FunctionBuilder<'b, 'a> {
        let module = outer.module;
        let body = module.functions[id].body.as_ref().expect("imports are refused");
        FunctionBuilder {
            outer,
            module,
            body,
            uses: body.use_counts(),
            builtins: BTreeMap::new(),
            rows: SideTable::default(),
            id,
            function: naga::Function::default(),
            values: SideTable::default(),
            depths: SideTable::default(),
            block: Block::new(),
            emitted: 0,
            nesting: 0,
            is_too_deep: false,
            breaks: None,
        }
    }

    pub fn build(mut self) -> Result<naga::Function, Diagnostic> {
        let function = &self.module.functions[self.id];
        self.signature();
        self.fill(Body::ROOT, &[]);
        if function.result.is_some() && !matches!(self.block.last(), Some(Statement::Return { .. })) {
            self.return_anything();
        }
        if self.is_too_deep {
            let language = self.outer.source.language.name();
            let message =
                format!("`{}` nests deeper than {language}'s limit of {MAX_NESTING}", function.name);
            let error = Diagnostic::error(E0760, message).at(function.span);
            return Err(error.note("each `switch` and each loop counts as two levels"));
        }
        self.emit();
        Ok(naga::Function { name: Some(function.name.to_string()), body: self.block, ..self.function })
    }

    fn signature(&mut self) {
        let (function, body) = (&self.module.functions[self.id], self.body);
        let entry = function.entry.as_ref();
        for (index, &param) in body.params().iter().enumerate() {
            let ty = body[param].ty;
            let binding = entry.map(|entry| {
                interface::location_binding(entry.inputs[index], ty, entry.stage == Stage::Fragment)
            });
            self.values[param] =
                Some(self.parameter(body[param].name.as_deref().unwrap_or("value"), ty, binding));
        }
        let source = self.outer.source;
        for &builtin in source.builtins[self.id].iter().filter(|_| entry.is_some()) {
            let (own, name) = interface::builtin(builtin);
            let is_read = |inst: &&Inst| inst.op() == Some(Op::Builtin(builtin));
            let reads = body.insts.values().filter(is_read);
            let name =
                reads.filter_map(Inst::result).find_map(|read| body[read].name.as_deref()).unwrap_or(name);
            let value = self.parameter(name, builtin.ty(), Some(naga::Binding::BuiltIn(own)));
            self.builtins.insert(builtin, value);
            if source.inherited[self.id].contains(&builtin) {
                let pointer = self.builtin_variable(builtin);
                self.push(Statement::Store { pointer, value });
            }
        }
        self.function.result = function.result.map(|ty| {
            let ty =
                if let Some(entry) = entry { self.outer.output_type(entry, ty) } else { self.outer.ty(ty) };
            naga::FunctionResult { ty, binding: None }
        });
    }

    fn parameter(&mut self, name: &str, ty: Type, binding: Option<naga::Binding>) -> Handle<Expression> {
        let index = self.function.arguments.len() as u32;
        self.function.arguments.push(naga::FunctionArgument {
            name: Some(name.into()),
            ty: self.outer.ty(ty),
            binding,
        });
        self.append(Expression::FunctionArgument(index))
    }

    pub fn builtin_variable(&mut self, builtin: Builtin) -> Handle<Expression> {
        let variable = self.outer.builtin_variable(builtin, interface::builtin(builtin).1);
        self.append(Expression::GlobalVariable(variable))
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub fn value(&mut self, value: Value) -> Handle<Expression> {
        match value {
            Value::Local(local) => match self.rows[local] {
                Some(pointer) => self.append(Expression::Load { pointer }),
                None => self.values[local].expect("a value comes before its uses"),
            },
            Value::Const(id) => self.outer.constant(&mut self.function.expressions, id),
            Value::Global(id) => {
                let variable = self.outer.global(id);
                self.append(Expression::GlobalVariable(variable))
            }
            Value::Override(_) => unreachable!("overrides have taken their defaults"),
        }
    }

    pub fn zero(&mut self, ty: Type) -> Handle<Expression> {
        self.outer.zero(&mut self.function.expressions, ty)
    }

    pub fn append(&mut self, expression: Expression) -> Handle<Expression> {
        self.function.expressions.append(expression, NOWHERE)
    }

    /// Appends the expression that stands for what the next statement gives.
    pub fn append_result(&mut self, expression: Expression) -> Handle<Expression> {
        self.emit();
        self.emitted += 1;
        self.append(expression)
    }

    pub fn push(&mut self, statement: Statement) {
        self.emit();
        self.block.push(statement, NOWHERE);
    }

    /// Evaluates the new expressions here.
    fn emit(&mut self) {
        let arena = &self.function.expressions;
        let new: Vec<_> = arena.range_from(replace(&mut self.emitted, arena.len())).collect();
        for run in new.split(|&handle| arena[handle].needs_pre_emit()) {
            if let (Some(&first), Some(&last)) = (run.first(), run.last()) {
                self.block.push(Statement::Emit(naga::Range::new_from_bounds(first, last)), NOWHERE);
            }
        }
    }

    /// A pointer to a new variable, which is zero when the function starts.
    pub fn variable(&mut self, name: &str, ty: Type) -> Handle<Expression> {
        let init = self.outer.needs_holder(ty).then(|| self.zero(ty));
        let variable = naga::LocalVariable { name: Some(name.into()), ty: self.outer.ty(ty), init };
        let variable = self.function.local_variables.append(variable, NOWHERE);
        self.append(Expression::LocalVariable(variable))
    }

    pub fn is_in_loop(&self) -> bool {
        self.breaks.is_some()
    }

    /// A block that is `levels` braces further in.
    pub fn block(&mut self, levels: u32, fill: impl FnOnce(&mut Self)) -> Block {
        self.emit();
        let outer = take(&mut self.block);
        self.nesting += levels;
        self.is_too_deep |= self.nesting > MAX_NESTING;
        fill(self);
        self.emit();
        self.nesting -= levels;
        replace(&mut self.block, outer)
    }

    /// Appends a region's statements. What it yields is stored through `results`.
    fn fill(&mut self, region: RegionId, results: &[Handle<Expression>]) {
        let (body, region) = (self.body, &self.body[region]);
        let outputs = self.outputs_built_for(&region.exit);
        for &id in region.insts.iter().filter(|&&id| outputs.is_none() || body[id].result() != outputs) {
            self.inst(&body[id]);
        }
        match region.exit {
            Exit::Yield(ref values) => {
                for (&pointer, &value) in results.iter().zip(values) {
                    let value = self.value(value);
                    self.push(Statement::Store { pointer, value });
                }
            }
            Exit::Unreachable => {}
            Exit::Break(_) => self.leave_loop(),
            Exit::Continue(_) => self.push(Statement::Continue),
            Exit::Return(value) => {
                let value = value.map(|value| self.result(value, outputs.is_some()));
                self.push(Statement::Return { value });
            }
            Exit::Discard => {
                // The invocation runs on without effects, which keeps its neighbours' derivatives sound.
                self.push(Statement::Kill);
                if self.outer.source.may_loop[self.id] {
                    self.return_anything();
                }
            }
        }
    }

    fn is_entry(&self) -> bool {
        self.module.functions[self.id].entry.is_some()
    }

    /// The struct that an entry point constructs only to return it by `exit`. It is built as the outputs' own type.
    fn outputs_built_for(&self, exit: &Exit) -> Option<Local> {
        let Exit::Return(Some(value @ Value::Local(local))) = *exit else { return None };
        let is_built = matches!(self.body.def_op(value), Some((Op::Construct, _)));
        (self.is_entry() && is_built && self.uses[local] == 1).then_some(local)
    }

    fn result(&mut self, value: Value, is_built_here: bool) -> Handle<Expression> {
        let Some(ty) = self.function.result.as_ref().map(|result| result.ty).filter(|_| self.is_entry())
        else {
            return self.value(value);
        };
        let components = match self.body.def_op(value) {
            Some((_, parts)) if is_built_here => parts.iter().map(|&part| self.value(part)).collect(),
            _ => {
                let count = self.module.types.part_count(self.type_of(value)).unwrap_or(0);
                let base = self.value(value);
                (0..count).map(|index| self.append(Expression::AccessIndex { base, index })).collect()
            }
        };
        self.append(Expression::Compose { ty, components })
    }

    fn return_anything(&mut self) {
        let value = match (&self.function.result, self.module.functions[self.id].result) {
            (Some(result), _) if self.is_entry() => Some(self.append(Expression::ZeroValue(result.ty))),
            (_, ty) => ty.map(|ty| self.zero(ty)),
        };
        self.push(Statement::Return { value });
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.kind {
            InstKind::Op(op) => {
                let first_new = self.function.expressions.len();
                let value = self.op(op, &inst.args, inst.result());
                if let Some((result, value)) = inst.result().zip(value) {
                    self.values[result] = Some(value);
                    if value.index() >= first_new.max(self.emitted) {
                        self.name(inst, result, value);
                    }
                }
            }
            InstKind::If { .. } if self.links(inst).nth(MAX_NESTED_LINKS).is_some() => self.chain(inst),
            InstKind::If { then, otherwise } => self.branch(inst, then, otherwise),
            InstKind::Switch { ref cases, default } => self.switch(inst.args[0], cases, default),
            InstKind::Loop { body, continuing, .. } => self.repeat(body, continuing),
        }
    }

    /// Gives a new expression its name in the source, or one that keeps the text shallow and unrepeated.
    fn name(&mut self, inst: &Inst, result: Local, value: Handle<Expression>) {
        let local = &self.body[result];
        if local.ty.is_pointer()
            || self.uses[result] == 0
            || self.function.expressions[value].needs_pre_emit()
        {
            return;
        }
        let operands = inst.args.iter().filter_map(|arg| arg.as_local());
        let depth = 1 + operands.map(|operand| self.depths[operand]).max().unwrap_or(0);
        // A writer never gives an element a variable of its own accord.
        let is_repeated = inst.op() == Some(Op::ExtractDynamic) && self.uses[result] > 1;
        match local.name.as_deref().or((depth > MAX_EXPRESSION_DEPTH || is_repeated).then_some("t")) {
            Some(name) => _ = self.function.named_expressions.insert(value, name.into()),
            None => self.depths[result] = depth,
        }
    }

    fn branch(&mut self, inst: &Inst, then: RegionId, otherwise: RegionId) {
        let (body, condition) = (self.body, self.value(inst.args[0]));
        let declare =
            |&result: &Local| self.variable(body[result].name.as_deref().unwrap_or("holds"), body[result].ty);
        let results: Vec<_> = inst.results.iter().map(declare).collect();
        let accept = self.block(1, |this| this.fill(then, &results));
        let reject = self.block(1, |this| this.fill(otherwise, &results));
        if accept.is_empty() && !reject.is_empty() {
            let condition = self.append(Expression::Unary { op: UnaryOperator::LogicalNot, expr: condition });
            self.push(Statement::If { condition, accept: reject, reject: accept });
        } else {
            self.push(Statement::If { condition, accept, reject });
        }
        for (&result, pointer) in inst.results.iter().zip(results) {
            self.values[result] = Some(self.append(Expression::Load { pointer }));
        }
    }

    /// The `If`s of an `else if` chain, each with its arms.
    fn links(&self, first: &'a Inst) -> impl Iterator<Item = (&'a Inst, RegionId, RegionId)> + use<'a> {
        let body = self.body;
        let link = |inst: &'a Inst| match inst.kind {
            InstKind::If { then, otherwise } if inst.results.is_empty() => Some((inst, then, otherwise)),
            _ => None,
        };
        std::iter::successors(link(first), move |&(_, _, otherwise)| {
            let falls_out = matches!(body[otherwise].exit, Exit::Yield(_) | Exit::Unreachable);
            link(&body[*body[otherwise].insts.last().filter(|_| falls_out)?])
        })
    }

    /// `switch u32(a) { case 1: { .. } default: { if b { ..; break; } if c { ..; break; } .. } }`
    ///
    /// A constant selector would do, but Slang (2026.14) then loses the target of the `break`s.
    fn chain(&mut self, first: &'a Inst) {
        let mut links = self.links(first).peekable();
        let (_, first_arm, mut rest) = links.next().expect("a link");
        let expr = self.value(first.args[0]);
        let selector = self.append(Expression::As { expr, target: naga::Scalar::U32 });
        self.switch_on(selector, |this| {
            let first_arm = this.block(2, |this| this.arm(first_arm));
            let others = this.block(2, |this| {
                while let Some((inst, then, otherwise)) = links.next() {
                    let (_, before_link) = this.body[rest].insts.split_last().expect("a link");
                    for &id in before_link {
                        this.inst(&this.body[id]);
                    }
                    if links.peek().is_none() {
                        return this.branch(inst, then, otherwise);
                    }
                    let condition = this.value(inst.args[0]);
                    let accept = this.block(1, |this| this.arm(then));
                    this.push(Statement::If { condition, accept, reject: Block::new() });
                    rest = otherwise;
                }
            });
            let case = |value, body| SwitchCase { value, body, fall_through: false };
            vec![case(SwitchValue::U32(1), first_arm), case(SwitchValue::Default, others)]
        });
    }

    fn switch(&mut self, selector: Value, cases: &[Case], default: RegionId) {
        let is_signed = self.type_of(selector) == Type::I32;
        let label =
            |bits: u32| if is_signed { SwitchValue::I32(bits as i32) } else { SwitchValue::U32(bits) };
        let selector = self.value(selector);
        self.switch_on(selector, |this| {
            let mut built = Vec::new();
            for case in cases {
                let Some((&last, others)) = case.values.split_last() else { continue };
                for &bits in others {
                    built.push(SwitchCase { value: label(bits), body: Block::new(), fall_through: true });
                }
                let body = this.block(2, |this| this.arm(case.region));
                built.push(SwitchCase { value: label(last), body, fall_through: false });
            }
            let body = this.block(2, |this| this.arm(default));
            built.push(SwitchCase { value: SwitchValue::Default, body, fall_through: false });
            built
        });
    }

    /// A region after which its switch is left. naga would let a `discard` fall through.
    fn arm(&mut self, region: RegionId) {
        self.fill(region, &[]);
        self.emit();
        if !matches!(
            self.block.last(),
            Some(Statement::Break | Statement::Continue | Statement::Return { .. })
        ) {
            self.push(Statement::Break);
        }
    }

    fn switch_on(&mut self, selector: Handle<Expression>, cases: impl FnOnce(&mut Self) -> Vec<SwitchCase>) {
        let before =
            self.breaks.as_mut().map(|breaks| (replace(&mut breaks.is_in_switch, true), breaks.count));
        let cases = cases(self);
        self.push(Statement::Switch { selector, cases });
        let Some((breaks, (was_in_switch, count))) = self.breaks.as_mut().zip(before) else { return };
        breaks.is_in_switch = was_in_switch;
        if let Some(pointer) = breaks.flag.filter(|_| breaks.count > count) {
            let condition = self.append(Expression::Load { pointer });
            self.break_if(condition);
        }
    }

    pub fn break_if(&mut self, condition: Handle<Expression>) {
        self.push(Statement::If {
            condition,
            accept: Block::from_vec(vec![Statement::Break]),
            reject: Block::new(),
        });
    }

    fn leave_loop(&mut self) {
        let mut breaks = self.breaks.take().expect("a `Break` is in a loop");
        if breaks.is_in_switch {
            let pointer = *breaks.flag.get_or_insert_with(|| self.variable("leave_loop", Type::BOOL));
            self.store_bool(pointer, true);
            breaks.count += 1;
        }
        self.breaks = Some(breaks);
        self.push(Statement::Break);
    }

    fn repeat(&mut self, body: RegionId, continuing: RegionId) {
        let outer = self.breaks.replace(Breaks::default());
        // With no `continue` but at its end, `continuing` follows the body, which spares naga's test for the first trip.
        let mut statements = self.block(2, |this| this.fill(body, &[]));
        let mut continuing = self.block(2, |this| this.fill(continuing, &[]));
        if matches!(statements.last(), Some(Statement::Continue)) {
            statements.cull(statements.len() - 1..);
            if !continues(&statements) {
                statements.append(&mut continuing);
            }
        }
        if let Some(flag) = replace(&mut self.breaks, outer).and_then(|breaks| breaks.flag) {
            self.store_bool(flag, false);
        }
        self.push(Statement::Loop { body: statements, continuing, break_if: None });
    }

    fn store_bool(&mut self, pointer: Handle<Expression>, value: bool) {
        let value = self.append(Expression::Literal(Literal::Bool(value)));
        self.push(Statement::Store { pointer, value });
    }
}

/// Whether a loop with these statements has a `continue` of its own.
fn continues(block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Continue => true,
        Statement::If { accept, reject, .. } => continues(accept) || continues(reject),
        Statement::Switch { cases, .. } => cases.iter().any(|case| continues(&case.body)),
        _ => false,
    })
}
