//! Spells a function's signature, and the statements that are WGSL's own.

use std::collections::BTreeMap;

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Barrier, Body, Builtin, Diagnostic, Extent, FuncId, Inst, Local, Name, Op, Space, Stage, Type,
    Value,
};
use kiln_text::print::{
    Behavior, Block, Expression, Expressions, Frame, Grammar, Plan, Scope, Statement, Statements,
    ends_in_loop, new_line, write_block, write_statement,
};

use super::builtins::{Spelling, spelling};
use super::interface::{attribute_number, builtin_name, input_attributes};
use super::{Printer, nesting};
use crate::Wgsl;
use crate::lower::handle_arrays::is_binding_array;

/// A longer signature has a line for each parameter.
const SIGNATURE_WIDTH: usize = 100;

pub struct FunctionPrinter<'p, 'm> {
    pub printer: &'p mut Printer<'m>,
    pub frame: Frame<'p>,
    pub builtins: BTreeMap<Builtin, Name>,
    result: Option<Type>,
    /// Whether running on after `discard` might never end.
    may_loop: bool,
}

impl<'p, 'm> FunctionPrinter<'p, 'm> {
    pub fn new(printer: &'p mut Printer<'m>, body: &'p Body) -> Self {
        let plan = Plan::new(printer.module, &printer.effects, body, |_| false);
        let frame = Frame::new(printer.module, body, plan);
        FunctionPrinter { printer, frame, builtins: BTreeMap::new(), result: None, may_loop: false }
    }

    pub fn function(mut self, id: FuncId) -> Result<String, Diagnostic> {
        let function = &self.frame.module.functions[id];
        self.result = function.result;
        self.may_loop = self.printer.may_loop[id];
        let mut text = self.signature(id);
        let mut block = self.static_uses(id);
        self.fill_function(&mut block);
        let mut new_flag = || {
            let flag = self.declare("leave_loop");
            (flag.clone(), format!("var {flag} = false"))
        };
        if !nesting::fit(&mut block, &mut new_flag) {
            let message = format!("`{}` nests deeper than WGSL's limit of {}", function.name, nesting::LIMIT);
            let error = Diagnostic::error(E0760, message).at(function.span);
            return Err(error.note("each `if` and each loop counts as two levels"));
        }
        // naga wants a return even after a loop that only a return leaves.
        if self.result.is_some() && (Behavior::of(&block).falls_through || ends_in_loop(&block)) {
            block.push(self.return_anything());
        }
        self.end_function();
        write_block::<Wgsl>(&mut text, &block, 0);
        Ok(text + "\n")
    }

    fn signature(&mut self, id: FuncId) -> String {
        let (function, body) = (&self.frame.module.functions[id], self.frame.body);
        let entry = function.entry.as_ref();
        let mut parameters = Vec::new();
        for (index, &param) in body.params().iter().enumerate() {
            let attributes = entry.map(|entry| input_attributes(entry, index, body[param].ty));
            let ty = self.printer.ty(body[param].ty);
            self.frame.locals[param] = self.declare(body[param].name.as_deref().unwrap_or("value"));
            parameters.push(format!("{}{}: {ty}", attributes.unwrap_or_default(), self.frame.locals[param]));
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
        let Some(entry) = &self.frame.module.functions[id].entry else { return Block::new() };
        let used = self.frame.module.globals_used_by(id);
        let unused = entry.static_uses.iter().filter(|global| used.binary_search(global).is_err());
        let statements = unused.map(|&global| {
            // An atomic or a run-time array cannot be loaded, and a handle has no address.
            let address = if self.frame.module.globals[global].space == Space::Handle { "" } else { "&" };
            let element = if is_binding_array(self.frame.module, global) { "[0]" } else { "" };
            Statement::Action(format!("_ = {address}{}{element}", self.printer.globals[global]))
        });
        statements.collect()
    }

    /// WGSL's compare-exchange may fail although the values match; ours tries again.
    fn compare_exchange(&mut self, block: &mut Block, inst: &Inst, old: Local) {
        let (exchange, expected) = (self.inst(inst), self.value(inst.args[1]));
        let ty = self.printer.ty(self.frame.body[old].ty);
        let (old, outer) = (self.name_local(old), self.open_scope());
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

    fn return_anything(&mut self) -> Statement {
        Statement::Return(self.result.map(|ty| self.printer.ty(ty) + "()"))
    }
}

impl<'p> Statements<'p> for FunctionPrinter<'p, '_> {
    fn claim(&mut self, wanted: &str) -> Name {
        self.printer.names.claim(wanted)
    }

    fn scope(&mut self) -> &mut Scope {
        &mut self.printer.names.scope
    }

    fn value_declaration(&mut self, local: Local, value: String) -> String {
        ["let ", &self.name_local(local), " = ", &value].concat()
    }

    fn variable_declaration(&mut self, variable: Local, initial: Option<Value>) -> String {
        let ty = self.frame.pointee(variable.into());
        let initial = initial.filter(|&value| ty.as_lanes().is_some() || !self.frame.module.is_zero(value));
        let initial = initial.map(|value| self.value(value).text);
        let ty = if initial.is_none() { self.printer.ty(ty) } else { String::new() };
        let name = self.name_local(variable);
        match initial {
            Some(value) if self.frame.plan.needs_memory(variable) => format!("var {name} = {value}"),
            Some(value) => format!("let {name} = {value}"),
            None => format!("var {name}: {ty}"),
        }
    }

    fn compound_operator(&self, op: Op, _: Type) -> Option<&'static str> {
        if let Spelling::Operator(operator) = spelling(op) { Some(operator) } else { None }
    }

    fn own_statement(&mut self, block: &mut Block, inst: &Inst) -> bool {
        match (inst.op(), inst.result()) {
            (Some(Op::Atomic(AtomicOp::CompareExchange, _)), Some(old)) => {
                self.compare_exchange(block, inst, old)
            }
            (Some(Op::Barrier(barrier)), _) => {
                block.extend(barrier_calls(barrier).map(|call| Statement::Action(call.into())));
            }
            _ => return false,
        }
        true
    }

    fn ignoring(value: String) -> String {
        format!("_ = {value}")
    }

    /// WGSL's `discard` runs on without effects, which keeps the neighbours' derivatives sound.
    fn after_discard(&mut self) -> Option<Statement> {
        self.may_loop.then(|| self.return_anything())
    }

    /// WGSL refuses a loop that plainly never ends.
    fn start_of_endless_loop() -> Option<Statement> {
        Some(Statement::branch(Expression::atom("false"), vec![Statement::Break], Block::new()))
    }
}

impl Grammar for Wgsl {
    const AROUND_CONDITION: [&str; 2] = ["", ""];

    fn label(values: &[String]) -> String {
        if values.is_empty() { "default".into() } else { format!("case {}", values.join(", ")) }
    }

    fn write_loop(out: &mut String, body: &Block, continuing: &Block, depth: usize) {
        out.push_str("loop {");
        body.iter().for_each(|statement| write_statement::<Wgsl>(out, statement, depth + 1));
        if !continuing.is_empty() {
            new_line(out, depth + 1);
            out.push_str("continuing ");
            write_block::<Wgsl>(out, continuing, depth + 1);
        }
        new_line(out, depth);
        out.push('}');
    }
}

fn barrier_calls(barrier: Barrier) -> impl Iterator<Item = &'static str> {
    let is_workgroup = barrier.scope == kiln_ir::Scope::Workgroup;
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
