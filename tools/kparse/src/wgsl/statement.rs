//! Control flow.

use std::ops::Range;

use kiln_ir::{Case, Exit, Id, RegionId, Type, Unroll, Value, Values};
use naga::{Block, Expression, Handle, Statement, SwitchCase, SwitchValue};
use rustc_hash::FxHashSet;

use super::{Code, invalid};
use crate::build::{Checked, End, Label, LoopParts, Result};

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
    /// How many values had been defined at the first `continue`.
    first_continue: Option<usize>,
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

    fn block(&mut self, statements: &Block) -> Result<End> {
        self.statements(statements.span_iter())
    }

    fn statements<'s>(
        &mut self,
        statements: impl Iterator<Item = (&'s Statement, &'s naga::Span)>,
    ) -> Result<End> {
        let mut end = End::NEXT;
        for (statement, &span) in statements {
            self.move_to(span);
            if end == End::NEXT {
                end = self.statement(statement, span)?;
            } else {
                self.check_unreached(|code| code.statement(statement, span))?;
            }
        }
        Ok(end)
    }

    /// Converts code that nothing reaches, for its errors alone, in a region that nothing takes.
    fn check_unreached<T>(&mut self, convert: impl FnOnce(&mut Self) -> Result<T>) -> Result<()> {
        let (flow, open) = (self.flow, self.b.begin_region(&[]));
        convert(self)?;
        self.b.end_region(open, Exit::Unreachable);
        self.flow = flow;
        Ok(())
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
        let mut seen = FxHashSet::default();
        if let Some(clause) = clauses.iter().find(|clause| !seen.insert(clause.value)) {
            let repeated = match clause.value {
                SwitchValue::I32(value) => format!("cases for {value}"),
                SwitchValue::U32(value) => format!("cases for {value}"),
                SwitchValue::Default => "defaults".into(),
            };
            return Err(invalid(format!("this `switch` has two {repeated}"), self.b.span));
        }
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
                None => default = Some(region),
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
        let continues_early = exits.first_continue.is_some();
        let goes_on = continues_early || self.b.body[body].exit == Exit::DONE;
        if self.b.body[body].exit == Exit::DONE {
            self.b.body[body].exit = Exit::Continue(Values::new());
        }
        self.flow.is_continuing = true;
        let (defined, open) = (self.b.body.locals.len(), self.b.begin_region(&[]));
        let convert = |code: &mut Self| {
            let is_finished = code.block(continuing)? == End::NEXT;
            break_if.filter(|_| is_finished).map(|condition| code.condition(condition)).transpose()
        };
        let break_if = if goes_on { convert(self)? } else { self.check_unreached(convert).map(|()| None)? };
        let continuing = self.b.end_region(open, Exit::DONE);
        if let Some(first) = exits.first_continue {
            self.check_skipped(first..defined, continuing, break_if)?;
        }
        (self.flow, self.b.span) = (outer, span);
        let unroll = Unroll::Auto;
        LoopParts { body, continuing, break_if, continues_early, prefers_one_region: false, unroll }
            .append(&mut self.b);
        Ok(if exits.breaks || break_if.is_some() { End::NEXT } else { End::NEVER })
    }

    /// Fails if `continuing` or `break_if` uses one of the values that a `continue` may skip.
    fn check_skipped(
        &self,
        skipped: Range<usize>,
        continuing: RegionId,
        break_if: Option<Value>,
    ) -> Result<()> {
        let mut used = Vec::from_iter(break_if);
        self.b.body.walk_uses(continuing, &mut |value| used.push(value));
        used.retain(|value| value.as_local().is_some_and(|local| skipped.contains(&local.index())));
        match used.first().and_then(|&value| self.b.body.def(value)) {
            Some(inst) => {
                Err(invalid("a `continue` skips this declaration, which `continuing` uses", inst.span))
            }
            None => Ok(()),
        }
    }

    fn leave(&mut self, is_break: bool) -> Result<End> {
        match (is_break, self.flow.switch, &mut self.flow.exits) {
            (true, Some(label), _) => Ok(End::Jump(label)),
            (true, None, Some(exits)) => {
                exits.breaks = true;
                Ok(End::Exit(Exit::Break(Values::new())))
            }
            (false, _, Some(exits)) => {
                exits.first_continue.get_or_insert(self.b.body.locals.len());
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
