//! Puts each `var` back where it was declared.
//!
//! naga lists a function's variables apart from its statements. One in a loop, or with an initial value that is
//! not constant, leaves a store that has the declaration's span. The rest leave nothing, and are placed by span.

use kiln_ir::{Op, Space, Value};
use naga::{Block, Expression, Handle, LocalVariable, Statement};

use super::{Code, invalid};
use crate::build::{Checked, Result};

#[derive(Default)]
pub(super) struct Variables {
    /// A variable's pointer. For the nameless one that holds the result of `&&` or `||`, that result.
    values: Vec<Option<Value>>,
    /// Those that no statement declares and that have no pointer yet, last in the source first.
    unplaced: Vec<Handle<LocalVariable>>,
}

impl Variables {
    pub(super) fn new(function: &naga::Function) -> Variables {
        let mut has_statement = vec![false; function.local_variables.len()];
        if !has_statement.is_empty() {
            find_declarations(function, &function.body, &mut has_statement);
        }
        let named = function.local_variables.iter().filter(|(_, variable)| variable.name.is_some());
        let unplaced = named.map(|(handle, _)| handle).filter(|handle| !has_statement[handle.index()]);
        Variables { values: vec![None; has_statement.len()], unplaced: unplaced.rev().collect() }
    }

    pub(super) fn set(&mut self, variable: Handle<LocalVariable>, value: Value) {
        self.values[variable.index()] = Some(value);
    }
}

/// The variable that a store to `pointer` declares.
pub(super) fn declared_by(
    function: &naga::Function,
    pointer: Handle<Expression>,
    span: naga::Span,
) -> Option<Handle<LocalVariable>> {
    let Expression::LocalVariable(variable) = function.expressions[pointer] else { return None };
    (function.local_variables.get_span(variable) == span).then_some(variable)
}

fn find_declarations(function: &naga::Function, block: &Block, has_statement: &mut [bool]) {
    for (statement, &span) in block.span_iter() {
        let mut visit = |inner| find_declarations(function, inner, has_statement);
        match statement {
            Statement::Block(inner) => visit(inner),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(visit)
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| visit(&case.body)),
            &Statement::Store { pointer, .. } => {
                if let Some(variable) = declared_by(function, pointer, span) {
                    has_statement[variable.index()] = true;
                }
            }
            _ => {}
        }
    }
}

impl Code<'_, '_, '_> {
    pub(super) fn variable(&mut self, variable: Handle<LocalVariable>) -> Result<Value> {
        if self.variables.values[variable.index()].is_none() {
            self.place_variables(|handle, _| handle <= variable)?;
        }
        self.variables.values[variable.index()].ok_or_else(|| {
            invalid("a `continue` skips the declaration of a variable that is used here", self.b.span)
        })
    }

    /// The result of `&&` or `||`, if that is what `pointer` holds.
    pub(super) fn short_circuit_result(&self, pointer: Handle<Expression>) -> Option<Handle<LocalVariable>> {
        let Expression::LocalVariable(variable) = self.expressions[pointer] else { return None };
        self.function?.local_variables[variable].name.is_none().then_some(variable)
    }

    /// Declares the variables that start before `offset`. Due before each statement that owns regions.
    pub(super) fn place_variables_before(&mut self, offset: usize) -> Result<()> {
        self.place_variables(|_, span| span.to_range().is_none_or(|range| range.start < offset))
    }

    fn place_variables(&mut self, is_due: impl Fn(Handle<LocalVariable>, naga::Span) -> bool) -> Result<()> {
        let Some(naga::Function { local_variables: declared, .. }) = self.function else { return Ok(()) };
        let span = self.b.span;
        while let Some(next) =
            self.variables.unplaced.pop_if(|&mut next| is_due(next, declared.get_span(next)))
        {
            self.move_to(declared.get_span(next));
            self.declare(next, declared[next].init)?;
        }
        self.b.span = span;
        Ok(())
    }

    pub(super) fn declare(
        &mut self,
        variable: Handle<LocalVariable>,
        initial: Option<Handle<Expression>>,
    ) -> Result<()> {
        let declared = &self.function.expect("variables are in functions").local_variables[variable];
        let initial =
            initial.filter(|&initial| !matches!(self.expressions[initial], Expression::ZeroValue(_)));
        let initial = initial.map(|initial| self.value(initial)).transpose()?;
        let ty = self.reader.stored_type(self.b.module, declared.ty, self.b.span)?;
        let pointer = self.b.make(Op::Var, ty.pointer(Space::Function), initial.as_slice())?;
        self.b.name(pointer, declared.name.as_deref().unwrap_or(""));
        self.variables.set(variable, pointer);
        Ok(())
    }
}
