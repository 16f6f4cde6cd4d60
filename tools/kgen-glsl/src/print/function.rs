//! Spells a function's signature, and the statements that are GLSL's own.

use kiln_ir::{Barrier, Body, FuncId, Inst, Local, Name, Op, Scalar, Stage, Type, Value};
use kiln_text::print::{
    Behavior, Block, Expression, Expressions, Frame, Grammar, Plan, Scope, Statement, Statements,
    carry_breaks, carry_continues, ends_in_loop, write_block,
};

use super::Printer;
use super::builtins::{Spelling, spelling};
use super::types::{MAX_SPELLED_ZEROS, literal};
use crate::Glsl;
use crate::passes::is_lazy;

pub struct FunctionPrinter<'p, 'm> {
    pub printer: &'p mut Printer<'m>,
    pub frame: Frame<'p>,
}

impl<'p, 'm> FunctionPrinter<'p, 'm> {
    pub fn new(printer: &'p mut Printer<'m>, body: &'p Body) -> Self {
        let plan = Plan::new(printer.module, &printer.effects, body, is_lazy);
        FunctionPrinter { frame: Frame::new(printer.module, body, plan), printer }
    }

    pub fn function(mut self, id: FuncId) -> String {
        let result = self.frame.module.functions[id].result;
        let (mut text, mut block) = (self.signature(id), Block::new());
        self.fill_function(&mut block);
        carry_breaks(&mut block, &mut || self.new_flag("leave_loop"));
        // Mesa (26.2) takes a `continue` in a nested switch to the top of the outer switch.
        carry_continues(&mut block, &mut || self.new_flag("next_trip"));
        self.fit_to_c(&mut block);
        // Not every compiler sees that only a return leaves a loop, or takes a function that only discards.
        let behavior = Behavior::of(&block);
        if let Some(ty) =
            result.filter(|_| behavior.falls_through || !behavior.returns || ends_in_loop(&block))
        {
            block.push(Statement::Return(Some(self.printer.zero(ty).text)));
        }
        self.end_function();
        write_block::<Glsl>(&mut text, &block, 0);
        text + "\n"
    }

    fn signature(&mut self, id: FuncId) -> String {
        let (function, body) = (&self.frame.module.functions[id], self.frame.body);
        let mut parameters = Vec::new();
        for (index, &param) in body.params().iter().enumerate() {
            if function.entry.is_some() {
                self.frame.locals[param] = self.printer.inputs[index].clone();
                continue;
            }
            let name = self.declare(body[param].name.as_deref().unwrap_or("value"));
            // No two pointers of a call lead to one variable, so to copy in and out is the same as to refer.
            parameters.push(match body[param].ty.as_pointer() {
                Some((_, pointee)) => format!("inout {}", self.printer.declaration(pointee, &name)),
                None => self.printer.declaration(body[param].ty, &name),
            });
            self.frame.locals[param] = name;
        }
        let result = function.result.map_or("void".into(), |ty| self.ty(ty));
        format!("{result} {}({}) ", self.printer.functions[id], parameters.join(", "))
    }

    /// `float name`, for a value or a variable.
    fn declare_local(&mut self, local: Local) -> String {
        let ty = self.frame.body[local].ty;
        let ty = ty.as_pointer().map_or(ty, |(_, pointee)| pointee);
        // A struct takes its name first, so that the local does not hide it.
        self.ty(ty);
        let name = self.name_local(local);
        self.printer.declaration(ty, &name)
    }

    /// Whether `pointer` is a whole variable, and an array that is cleared where it is. A copy would double its memory.
    fn is_long_array(&self, pointer: Value) -> bool {
        let (types, ty) = (&self.frame.module.types, self.frame.pointee(pointer));
        self.frame.body.root(pointer) == pointer
            && types.element(ty).is_some()
            && types.leaves(ty) > MAX_SPELLED_ZEROS
    }

    fn clear(&mut self, array: Value) -> Statement {
        let (place, ty, outer) = (self.place(array), self.frame.pointee(array), self.open_scope());
        let counter = self.declare("i");
        let fill = self.printer.fill_with_zeros(place, ty, &counter);
        self.close_scope(outer);
        fill
    }

    /// A name, and the declaration that makes it false.
    fn new_flag(&mut self, wanted: &str) -> (Name, String) {
        let flag = self.declare(wanted);
        (flag.clone(), format!("bool {flag} = false"))
    }

    /// Ends each case with a `break`, and finds a place for what follows each trip of a loop.
    ///
    /// ```text
    /// loop { A  continuing { B } }     becomes     for (bool again = false; true; again = true) { if (again) { B }  A }
    /// ```
    fn fit_to_c(&mut self, block: &mut Block) {
        for statement in block {
            statement.blocks_mut().for_each(|inner| self.fit_to_c(inner));
            match statement {
                Statement::Switch { cases, .. } => {
                    for (_, case) in cases.iter_mut().filter(|(_, case)| !case.last().is_some_and(is_jump)) {
                        case.push(Statement::LeaveSwitch);
                    }
                }
                Statement::Loop { body, continuing } if !continuing.is_empty() => {
                    let (mut body, continuing) = (std::mem::take(body), std::mem::take(continuing));
                    let (declaration, update) = match &continuing[..] {
                        [Statement::Action(update)] => (String::new(), update.clone()),
                        _ => {
                            let (flag, declaration) = self.new_flag("again");
                            body.insert(
                                0,
                                Statement::branch(Expression::atom(flag.as_str()), continuing, Block::new()),
                            );
                            (declaration, format!("{flag} = true"))
                        }
                    };
                    *statement = Statement::GuardedLoop {
                        declaration,
                        condition: "true".into(),
                        update: Some(update),
                        body,
                    };
                }
                _ => {}
            }
        }
    }

    fn barrier_calls(&self, barrier: Barrier) -> Vec<&'static str> {
        if barrier.scope == kiln_ir::Scope::Subgroup {
            return [Some("subgroupMemoryBarrier()"), barrier.waits.then_some("subgroupBarrier()")]
                .into_iter()
                .flatten()
                .collect();
        }
        let calls = [
            (barrier.workgroup_memory && self.printer.entry.stage == Stage::Compute, "memoryBarrierShared()"),
            (barrier.storage, "memoryBarrierBuffer()"),
            (barrier.textures, "memoryBarrierImage()"),
            (barrier.waits, "barrier()"),
        ];
        calls.into_iter().filter_map(|(is_needed, call)| is_needed.then_some(call)).collect()
    }
}

fn is_jump(statement: &Statement) -> bool {
    matches!(statement, Statement::LeaveSwitch | Statement::Continue | Statement::Return(_))
}

impl<'p> Statements<'p> for FunctionPrinter<'p, '_> {
    fn claim(&mut self, wanted: &str) -> Name {
        self.printer.names.claim(wanted)
    }

    fn scope(&mut self) -> &mut Scope {
        &mut self.printer.names.scope
    }

    fn value_declaration(&mut self, local: Local, value: String) -> String {
        [&self.declare_local(local), " = ", &value].concat()
    }

    fn variable_declaration(&mut self, variable: Local, initial: Option<Value>) -> String {
        let initial = match initial {
            Some(value) => self.value(value),
            None => self.printer.zero(self.frame.pointee(variable.into())),
        };
        self.value_declaration(variable, initial.text)
    }

    fn compound_operator(&self, op: Op, ty: Type) -> Option<&'static str> {
        let Spelling::Operator(operator) = spelling(op) else { return None };
        (ty.scalar() != Some(Scalar::Bool)).then_some(operator)
    }

    fn own_statement(&mut self, block: &mut Block, inst: &Inst) -> bool {
        let module = self.frame.module;
        match (inst.op(), inst.args.as_slice(), inst.result()) {
            (Some(Op::Barrier(barrier)), ..) => {
                block.extend(
                    self.barrier_calls(barrier).into_iter().map(|call| Statement::Action(call.into())),
                );
            }
            (_, _, Some(variable)) if inst.is_unset_variable() => {
                block.push(Statement::Line(self.declare_local(variable)));
            }
            (Some(Op::Var), initial, Some(variable))
                if initial.iter().all(|&value| module.is_zero(value))
                    && self.is_long_array(variable.into()) =>
            {
                block.push(Statement::Line(self.declare_local(variable)));
                block.push(self.clear(variable.into()));
            }
            (Some(Op::Store), &[array, value], _) if module.is_zero(value) && self.is_long_array(array) => {
                block.push(self.clear(array));
            }
            _ => return false,
        }
        true
    }

    fn signed_label(value: i32) -> String {
        literal(Scalar::I32, (value as u32).into()).text
    }
}

impl Grammar for Glsl {
    const AROUND_CONDITION: [&str; 2] = ["(", ")"];

    fn label(values: &[String]) -> String {
        let labels: Vec<String> = values.iter().map(|value| format!("case {value}:")).collect();
        if labels.is_empty() { "default:".into() } else { labels.join(" ") }
    }

    /// No loop has a `continuing` any more.
    fn write_loop(out: &mut String, body: &Block, _: &Block, depth: usize) {
        out.push_str("while (true) ");
        write_block::<Glsl>(out, body, depth);
    }
}
