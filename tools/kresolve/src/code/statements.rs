//! Statements. Each gives the exit that it ends its region with, or `None` if control goes on past it.

use kiln_ir::codes::*;
use kiln_ir::{Case, Exit, Op, RegionId, Span, Stage, Type, Value};
use kiln_syntax::{Arm, BinaryOp, Expr, Ident, Jump, Stmt};
use rustc_hash::FxHashMap;

use crate::names::Role;
use crate::resolver::{Res, Resolver, Stop};
use crate::term::{Arg, Term, Typed};
use crate::types::Ty;

pub type Flow = Option<Exit>;

impl<'a> Resolver<'a> {
    pub(super) fn statements(&mut self, statements: &'a [Stmt]) -> Flow {
        let mut rest = statements.iter();
        let exit = rest.find_map(|statement| self.statement(statement))?;
        // What follows an exit is checked, in a region that nothing takes.
        if rest.len() > 0 {
            let dead = self.b.begin_region(&[]);
            rest.for_each(|statement| _ = self.statement(statement));
            self.b.end_region(dead, Exit::Unreachable);
        }
        Some(exit)
    }

    pub(super) fn statement(&mut self, statement: &'a Stmt) -> Flow {
        self.steps += 1;
        let result = self.afford(0, statement.span()).and_then(|()| self.try_statement(statement));
        self.recover(result).flatten()
    }

    /// A condition with an error counts as true, so that what it guards is still checked.
    pub(super) fn condition(&mut self, expr: &'a Expr) -> Value {
        let value = self.value(expr, Some(Ty::BOOL));
        self.recover(value).map_or_else(|| self.b.bool(true), |typed| typed.value)
    }

    fn try_statement(&mut self, statement: &'a Stmt) -> Res<Flow> {
        match statement {
            Stmt::Block(statements, _) => return Ok(self.scoped(|this| this.statements(statements))),
            Stmt::If(condition, then, otherwise, span) => {
                return Ok(self.branch(condition, then, otherwise.as_deref(), *span));
            }
            Stmt::ConstIf(condition, then, otherwise, _) => {
                let chosen = if self.constant_bool(condition)? { Some(then) } else { otherwise.as_ref() };
                return Ok(chosen.and_then(|arm| self.statement(arm)));
            }
            Stmt::While(attributes, condition, body, span) => {
                return self.while_loop(attributes, condition, body, *span);
            }
            Stmt::For(attributes, variable, sequence, body, span) => {
                return self.for_loop(attributes, variable, sequence, body, *span);
            }
            Stmt::Match(selector, arms, span) => return self.match_arms(selector, arms, *span),
            Stmt::Jump(Jump::Discard, span) => {
                self.needs_stage(&[Stage::Fragment], *span, "`discard`");
                return Ok(Some(Exit::Discard));
            }
            Stmt::Jump(jump, span) => return self.loop_jump(*jump, *span).map(Some),
            Stmt::Return(value, span) => return self.return_value(value.as_ref(), *span).map(Some),
            Stmt::Let(name, ty, value) => {
                let term = self
                    .initial_value(name, ty.as_ref(), value.as_ref())
                    .map(|initial| self.variable(name, initial));
                self.declare_local(name, term, Role::Variable);
            }
            Stmt::Const(name, ty, value) => {
                let term = self.named_constant(ty.as_ref(), value);
                self.declare_local(name, term, Role::Private);
            }
            Stmt::Assign(target, op, value) => self.assign(target, *op, value, statement.span())?,
            Stmt::Evaluate(expr) => match self.term(expr)? {
                Term::Operand(_) if matches!(expr, Expr::Binary(BinaryOp::Eq, ..)) => {
                    let message = "nothing uses the result of this comparison".into();
                    self.warn(W0360, expr.span(), message, "an assignment has one `=`");
                }
                Term::Operand(_) | Term::Place(_) | Term::Nothing => {}
                other => return Err(self.wrong_kind(&other, "a call or an assignment", expr.span()).into()),
            },
        }
        Ok(None)
    }

    fn initial_value(&mut self, name: &Ident, ty: Option<&'a Expr>, value: Option<&'a Expr>) -> Res<Typed> {
        let declared = ty
            .map(|expr| self.ty(expr).and_then(|ty| self.check_value_type(ty, expr.span()).map(|()| ty)))
            .transpose()?;
        let initial = value.map(|value| {
            let typed = self.value(value, declared)?;
            self.check_value_type(typed.ty, value.span()).map(|()| typed)
        });
        // With a declared type, the uses of a variable can be checked whatever its value.
        match (initial.and_then(|initial| self.recover(initial)), declared) {
            (Some(initial), _) => Ok(initial),
            (None, Some(ty)) => {
                let ir = self.ir(ty);
                Ok(Typed::at_run_time(self.b.zero(ir), ty))
            }
            (None, None) if value.is_some() => Err(Stop(None)),
            (None, None) => fail!(E0230, name.1, "`{}` needs a type or a value", name.0),
        }
    }

    /// The value comes first, then the target, once; but `&&=` and `||=` may skip their value.
    fn assign(&mut self, target: &'a Expr, op: Option<BinaryOp>, value: &'a Expr, span: Span) -> Res<()> {
        let (place, result) = match op {
            None => {
                let value = self.arg(value)?;
                (self.assignable(target)?, value)
            }
            Some(op @ (BinaryOp::AndAlso | BinaryOp::OrElse)) => {
                let place = self.assignable(target)?;
                let old = self.read(Term::Place(place), target.span())?;
                (place, Arg::new(self.short_circuit(op, &old, value, span)?, span))
            }
            Some(op) => {
                let value = self.arg(value)?;
                let place = self.assignable(target)?;
                let old = self.read(Term::Place(place), target.span())?;
                (place, Arg { operand: self.binary(op, &old, &value, span)?, span })
            }
        };
        let result = self.coerce(&result, place.ty)?;
        self.store(place, result.value, span);
        Ok(())
    }

    fn return_value(&mut self, value: Option<&'a Expr>, span: Span) -> Res<Exit> {
        let id = self.b.func;
        let name = &self.functions[self.instances[id].decl].syntax.name.0;
        match (value, self.instances[id].signature.result) {
            (None, None) => Ok(Exit::Return(None)),
            (None, Some(ty)) => {
                fail!(E0362, span, "`{name}` returns {}, so this needs a value", self.show(ty))
            }
            (Some(value), None) => match self.term(value)? {
                Term::Nothing => Ok(Exit::Return(None)),
                _ => Err(error!(E0362, value.span(), "`{name}` returns no value")
                    .help("give its type after `->`")
                    .into()),
            },
            (Some(value), ty) => {
                let typed = self.value(value, ty)?;
                self.at(span);
                Ok(Exit::Return(self.returned(id, typed.value)))
            }
        }
    }

    fn branch(
        &mut self,
        condition: &'a Expr,
        then: &'a Stmt,
        otherwise: Option<&'a Stmt>,
        span: Span,
    ) -> Flow {
        let condition = self.condition(condition);
        let arms = [self.arm(Some(then)), self.arm(otherwise)];
        self.at(span);
        self.b.push_if(condition, arms[0], arms[1]);
        self.after_arms(arms)
    }

    fn arm(&mut self, statement: Option<&'a Stmt>) -> RegionId {
        let region = self.b.begin_region(&[]);
        let exit = statement.and_then(|statement| self.scoped(|this| this.statement(statement)));
        self.b.end_region(region, exit.unwrap_or(Exit::DONE))
    }

    fn after_arms(&self, arms: impl IntoIterator<Item = RegionId>) -> Flow {
        arms.into_iter().all(|arm| self.b.body[arm].exit != Exit::DONE).then_some(Exit::Unreachable)
    }

    fn match_arms(&mut self, selector: &'a Expr, arms: &'a [Arm], span: Span) -> Res<Flow> {
        let chosen = self.value(selector, None)?;
        if !matches!(chosen.ty, Ty::Enum(_))
            && !chosen.ty.as_scalar().is_some_and(|scalar| scalar.is_integer())
        {
            fail!(
                E0363,
                selector.span(),
                "`match` takes an integer or an enum, not {}",
                self.show(chosen.ty)
            );
        }
        // A `Switch` takes 32 bits, so a wider selector is first turned into the number of its constant.
        let is_wide = self.b.module.types.size(self.b.type_of(chosen.value)) > 4;
        let mut number = self.b.u32(0);
        let (mut cases, mut default, mut seen) = (Vec::new(), None, FxHashMap::default());
        for Arm(exprs, body, head) in arms {
            let mut values = Vec::new();
            for expr in exprs.iter().map(Some).chain(exprs.is_empty().then_some(None)) {
                let constant = expr
                    .map(|expr| self.constant(expr, Some(chosen.ty)).map(|(id, _)| Value::Const(id)))
                    .transpose();
                let Some(constant) = self.recover(constant) else { continue };
                let place = expr.map_or(*head, Expr::span);
                match (seen.insert(constant, place), constant) {
                    (Some(first), _) => self.report(
                        error!(E0364, place, "this `match` has two arms for one value")
                            .note_at(first, "this is the first"),
                    ),
                    (None, Some(constant)) if is_wide => {
                        let (is_equal, own) =
                            (self.b.op(Op::Eq, &[chosen.value, constant]), self.b.u32(seen.len() as u32));
                        number = self.b.op(Op::Select, &[is_equal, own, number]);
                        values.push(seen.len() as u32);
                    }
                    (None, constant) => values.extend(
                        constant.and_then(|value| self.b.module.as_bits(value)).map(|bits| bits as u32),
                    ),
                }
            }
            let region = self.arm(Some(body));
            if exprs.is_empty() { default = Some(region) } else { cases.push(Case { values, region }) }
        }
        let default = default.unwrap_or_else(|| self.arm(None));
        let flow = self.after_arms(cases.iter().map(|case| case.region).chain([default]));
        self.at(span);
        let own = self.b.type_of(chosen.value);
        let selector = match own.scalar().filter(|scalar| scalar.is_narrow()) {
            Some(narrow) => {
                let bits = self.b.bitcast(chosen.value, narrow.unsigned().ty());
                self.b.convert(bits, Type::U32)
            }
            None if is_wide => number,
            None => chosen.value,
        };
        self.b.push_switch(selector, cases, default);
        Ok(flow)
    }
}
