//! Blocks, branches and loops, and which ways control can leave each.

use kiln_build::{Checked, End, Jumps, Label, LoopParts};
use kiln_ir::{Case, Exit, RegionId, Span, Unroll, Value, Values};

use super::Code;
use super::attributes::Site;
use crate::errors::Result;
use crate::syntax::{Block, ExprId, Function, If, Lane, Statement, StatementKind, Switch};
use crate::types::Ty;

/// The state of control at the statement at hand.
#[derive(Default)]
pub(super) struct Flow {
    result: Option<Ty>,
    jumps: Jumps,
    paths: Paths,
    /// A value may be used outside the region that defines it.
    pub strains_scopes: bool,
}

/// What code that nothing reaches must leave as it is.
#[derive(Clone, Copy, Default)]
struct Paths {
    /// The innermost `switch`, unless a loop is further in.
    switch: Option<Label>,
    /// Of the innermost loop. `None` outside loops and in `continuing`.
    exits: Option<LoopExits>,
    is_continuing: bool,
    /// How many `return` statements have been reached.
    returns: u32,
    /// Every path to here has passed a `discard`.
    has_discarded: bool,
    /// A `break` leaves the innermost `switch` on a path that has not.
    breaks_alive: bool,
}

#[derive(Clone, Copy, Default)]
struct LoopExits {
    breaks: bool,
    continues: bool,
}

/// What runs between two trips of a loop.
#[derive(Clone, Copy)]
pub(super) enum Continuing<'t> {
    Nothing,
    Update(&'t Statement),
    Block(&'t Block),
}

impl Code<'_> {
    /// Lowers a function's body, and gives its exit.
    pub(super) fn function_block(&mut self, function: &Function, result: Option<Ty>) -> Exit {
        let errors = self.messages.errors;
        self.flow.result = result;
        match (self.block(&function.body), result) {
            (End::Exit(Exit::Yield(_)), None) => Exit::Return(None),
            (End::Exit(Exit::Yield(_)), Some(ty)) => {
                let brace = Span { start: function.body.span.end - 1, ..function.body.span };
                // wgpu lets `discard` stand in for `return`.
                if (!self.flow.paths.has_discarded || self.messages.is_strict)
                    && self.messages.errors == errors
                {
                    let name = &self.tree[function.name.symbol];
                    self.messages.add(error!(
                        INVALID,
                        brace,
                        "`{name}` can get here without returning {}",
                        self.show(ty)
                    ));
                }
                Exit::Discard
            }
            (End::Exit(exit), _) => exit,
            (End::Jump(_), _) => unreachable!("every jump lands in its `switch`"),
        }
    }

    pub(super) fn block(&mut self, block: &Block) -> End {
        self.check_braces(block);
        self.statements(&block.statements)
    }

    fn check_braces(&mut self, block: &Block) {
        let outcome = self.check_attributes(&block.attributes, Site::Compound);
        self.messages.recover(outcome);
    }

    pub(super) fn statements(&mut self, statements: &[Statement]) -> End {
        let mut end = End::NEXT;
        for statement in statements {
            if self.messages.is_full() {
                break;
            } else if end == End::NEXT {
                end = self.statement(statement);
            } else {
                self.unreached(|code| code.statement(statement));
            }
        }
        end
    }

    /// Lowers code that nothing reaches, for its errors alone, in a region that nothing takes.
    pub(super) fn unreached<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (paths, open) = (self.flow.paths, self.b.begin_region(&[]));
        let lowered = lower(self);
        self.b.end_region(open, Exit::Unreachable);
        self.flow.paths = paths;
        lowered
    }

    /// One arm of a construct that starts with `has_discarded`. Clears `all_discard` if a path goes on alive.
    fn arm(
        &mut self,
        own: Option<Label>,
        all_discard: &mut bool,
        lower: impl FnOnce(&mut Self) -> End,
    ) -> RegionId {
        let (open, has_discarded) = (self.b.begin_region(&[]), self.flow.paths.has_discarded);
        let end = lower(self);
        *all_discard &= self.flow.paths.has_discarded || end != End::NEXT;
        self.flow.paths.has_discarded = has_discarded;
        self.flow.jumps.close(&mut self.b, open, end, own)
    }

    /// After an error, any bool, so that the statements under it are still checked.
    fn condition(&mut self, expr: ExprId) -> Value {
        let outcome = self.value(expr).and_then(|condition| {
            if condition.ty != Ty::BOOL {
                let error = error!(
                    MISMATCH,
                    condition.span,
                    "a condition is a `bool`, not {}",
                    self.show(condition.ty)
                );
                return Err(match condition.ty {
                    Ty::Lanes(Lane::BOOL, _) => error.help("reduce it with `all` or `any`"),
                    Ty::Lanes(_, 1) => error.help("compare it, as in `!= 0`"),
                    _ => error,
                }
                .into());
            }
            Ok(condition.value)
        });
        self.messages.recover(outcome).unwrap_or_else(|| self.b.bool(false))
    }

    pub(super) fn branch(&mut self, branch: &If, span: Span) -> End {
        let (condition, mut all_discard) = (self.condition(branch.condition), true);
        let then = self.arm(None, &mut all_discard, |code| code.block(&branch.then));
        let otherwise = self.arm(None, &mut all_discard, |code| code.statements(branch.otherwise.as_slice()));
        (self.flow.paths.has_discarded, self.b.span) = (all_discard, span);
        self.b.push_if(condition, then, otherwise);
        End::after(&self.b.body, &[then, otherwise])
    }

    pub(super) fn switch(&mut self, switch: &Switch, span: Span) -> End {
        let outcome = self.case_values(switch, span);
        let (selector, values) =
            self.messages.recover(outcome).unwrap_or_else(|| (self.b.u32(0), Vec::new()));
        let (label, outer) = (self.flow.jumps.label(), self.flow.paths);
        (self.flow.paths.switch, self.flow.paths.breaks_alive) = (Some(label), false);
        let (mut arms, mut all_discard) = (Vec::new(), true);
        for clause in &switch.clauses {
            arms.push(self.arm(Some(label), &mut all_discard, |code| code.block(&clause.body)));
        }
        let has_discarded = all_discard && !self.flow.paths.breaks_alive;
        self.flow.paths = Paths {
            switch: outer.switch,
            breaks_alive: outer.breaks_alive,
            has_discarded,
            ..self.flow.paths
        };

        let (mut cases, mut default) = (Vec::new(), None);
        for (values, &region) in values.into_iter().zip(&arms) {
            match values {
                Some(values) => cases.push(Case { values, region }),
                None => default = Some(region),
            }
        }
        let Some(default) = default else { return End::NEXT };
        self.b.span = span;
        self.flow.jumps.land(&mut self.b, label, &arms);
        self.b.push_switch(selector, cases, default);
        End::after(&self.b.body, &arms)
    }

    /// A `loop`, whose last statement may be its `continuing`.
    pub(super) fn plain_loop(&mut self, body: &Block, span: Span) -> End {
        match body.statements.split_last() {
            Some((Statement { kind: StatementKind::Continuing(block), attributes, .. }, others)) => {
                let outcome = self.check_attributes(attributes, Site::Other);
                self.messages.recover(outcome);
                self.flow.strains_scopes = true;
                self.repeat(None, body, others, Continuing::Block(block), span)
            }
            _ => self.repeat(None, body, &body.statements, Continuing::Nothing, span),
        }
    }

    /// Any loop. `statements` are those of `body` that come before `continuing`.
    pub(super) fn repeat(
        &mut self,
        condition: Option<ExprId>,
        body: &Block,
        statements: &[Statement],
        continuing: Continuing,
        span: Span,
    ) -> End {
        self.check_braces(body);
        let outer = self.flow.paths;
        let exits = Some(LoopExits { breaks: condition.is_some(), continues: false });
        self.flow.paths = Paths { switch: None, exits, ..outer };
        let body = self.arm(None, &mut true, |code| {
            if let Some(condition) = condition {
                let holds = code.condition(condition);
                code.b.span = code.tree[condition].span;
                code.b.if_else(holds, |_| Exit::DONE, |_| Exit::Break(Values::new()));
            }
            code.statements(statements)
        });
        let exits = self.flow.paths.exits.take().unwrap_or_default();
        let runs_through = self.b.body[body].exit == Exit::DONE;
        if runs_through {
            self.b.body[body].exit = Exit::Continue(Values::new());
        }

        self.flow.paths.is_continuing = true;
        let open = self.b.begin_region(&[]);
        let break_if = match runs_through || exits.continues {
            true => self.continuing(continuing),
            false => self.unreached(|code| code.continuing(continuing)).and(None),
        };
        let continuing = self.b.end_region(open, Exit::DONE);
        (self.flow.paths, self.b.span) = (Paths { returns: self.flow.paths.returns, ..outer }, span);
        let (continues_early, unroll) = (exits.continues, Unroll::Auto);
        LoopParts { body, continuing, break_if, continues_early, prefers_one_region: false, unroll }
            .append(&mut self.b);
        if exits.breaks || break_if.is_some() {
            return End::NEXT;
        }
        if self.flow.paths.returns == outer.returns {
            strictly!(self.messages, span, "nothing leaves this loop");
        }
        End::NEVER
    }

    /// Gives the condition of its `break if`.
    fn continuing(&mut self, continuing: Continuing) -> Option<Value> {
        let statements = match continuing {
            Continuing::Nothing => &[],
            Continuing::Update(update) => std::slice::from_ref(update),
            Continuing::Block(block) => {
                self.check_braces(block);
                &block.statements[..]
            }
        };
        let Some((&Statement { kind: StatementKind::BreakIf(condition), ref attributes, .. }, others)) =
            statements.split_last()
        else {
            self.statements(statements);
            return None;
        };
        let outcome = self.check_attributes(attributes, Site::Other);
        self.messages.recover(outcome);
        match self.statements(others) == End::NEXT {
            true => Some(self.condition(condition)),
            false => self.unreached(|code| Some(code.condition(condition))).and(None),
        }
    }

    pub(super) fn leave(&mut self, is_break: bool, span: Span) -> Result<End> {
        let paths = &mut self.flow.paths;
        match (is_break, paths.switch, &mut paths.exits) {
            (true, Some(label), _) => {
                paths.breaks_alive |= !paths.has_discarded;
                self.flow.strains_scopes = true;
                Ok(End::Jump(label))
            }
            (true, None, Some(exits)) => {
                exits.breaks = true;
                Ok(End::Exit(Exit::Break(Values::new())))
            }
            (false, _, Some(exits)) => {
                exits.continues = true;
                Ok(End::Exit(Exit::Continue(Values::new())))
            }
            (true, ..) if paths.is_continuing => {
                Err(error!(INVALID, span, "`break` cannot leave `continuing`")
                    .help("end it with `break if condition;`")
                    .into())
            }
            (true, ..) => fail!(INVALID, span, "`break` is not in a loop or a `switch`"),
            (false, ..) => fail!(INVALID, span, "`continue` is not in a loop's body"),
        }
    }

    pub(super) fn discard(&mut self) {
        self.flow.paths.has_discarded = true;
        self.b.effect(kiln_ir::Op::Demote, &[]);
    }

    pub(super) fn give_back(&mut self, value: Option<ExprId>, span: Span) -> Result<End> {
        if self.flow.paths.is_continuing {
            fail!(INVALID, span, "`return` cannot stand in `continuing`");
        }
        self.flow.paths.returns += 1;
        let value = value.map(|value| self.value(value)).transpose()?;
        let value = match (value, self.flow.result) {
            (None, None) => return Ok(End::Exit(Exit::Return(None))),
            (Some(value), Some(ty)) => self.convert(value, ty)?.value,
            (None, Some(ty)) => fail!(MISMATCH, span, "this function must return {}", self.show(ty)),
            (Some(value), None) => {
                let ty = self.tables.types.concrete(self.b.module, value.ty);
                let error = error!(MISMATCH, value.span, "this function returns nothing");
                return Err(error.help(format!("declare a result with `-> {}", &self.show(ty)[1..])).into());
            }
        };
        // An entry point's only output goes into a struct.
        let result = self.b.module.functions[self.b.func].result.expect("it has a result");
        self.b.span = span;
        let value = if self.b.type_of(value) == result { value } else { self.b.compose(result, &[value])? };
        Ok(End::Exit(Exit::Return(Some(value))))
    }
}
