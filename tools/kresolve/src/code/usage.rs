//! Finds, before a body is lowered, which of its variables need memory. The rest become plain SSA values.

use kiln_syntax::{Expr, Function, Ident, Mode, Sequence, Stmt};
use rustc_hash::FxHashMap;

use crate::names::Scopes;

#[derive(Clone, Copy, Default)]
pub struct Use {
    /// It, or a part of it, is assigned or passed as a place.
    pub is_assigned: bool,
    /// An index into it is no literal.
    pub is_indexed: bool,
}

/// The use of each variable, by the address of its name in the declaration.
#[derive(Default)]
pub struct Usage(FxHashMap<*const Ident, Use>);

impl Usage {
    pub fn of(function: &Function) -> Usage {
        let mut scan = Scan::default();
        function.params.iter().for_each(|param| scan.declare(&param.name));
        function.body.iter().flatten().for_each(|statement| scan.statement(statement));
        scan.usage
    }

    pub fn of_variable(&self, name: &Ident) -> Use {
        self.0.get(&std::ptr::from_ref(name)).copied().unwrap_or_default()
    }
}

#[derive(Default)]
struct Scan<'a> {
    scopes: Scopes<'a, &'a Ident>,
    usage: Usage,
}

impl<'a> Scan<'a> {
    fn declare(&mut self, name: &'a Ident) {
        self.scopes.bind(&name.0, name);
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Block(statements, _) => self.scope(None, statements),
            Stmt::Let(name, _, value) => {
                value.iter().for_each(|value| self.expression(value));
                self.declare(name);
            }
            Stmt::If(condition, then, otherwise, _) => {
                self.expression(condition);
                std::iter::once(then).chain(otherwise).for_each(|arm| self.scope(None, [&**arm]));
            }
            Stmt::ConstIf(_, then, otherwise, _) => {
                for arm in std::iter::once(then).chain(otherwise) {
                    let Stmt::Let(name, _, value) = &**arm else {
                        self.statement(arm);
                        continue;
                    };
                    // This may or may not hide an earlier variable, which therefore stays in view.
                    value.iter().for_each(|value| self.expression(value));
                    self.usage.0.insert(name, Use { is_assigned: true, is_indexed: false });
                }
            }
            Stmt::While(_, condition, body, _) => {
                self.expression(condition);
                self.scope(None, [&**body]);
            }
            Stmt::For(_, variable, sequence, body, _) => {
                match &**sequence {
                    Sequence::Range(start, end, step) => {
                        [start, end].into_iter().chain(step).for_each(|bound| self.expression(bound))
                    }
                    Sequence::Elements(array) => self.expression(array),
                }
                self.scope(Some(variable), [&**body]);
            }
            Stmt::Match(selector, arms, _) => {
                self.expression(selector);
                arms.iter().for_each(|arm| self.scope(None, [&arm.1]));
            }
            Stmt::Assign(target, _, value) => {
                self.mark(target, &|usage| usage.is_assigned = true);
                self.expression(target);
                self.expression(value);
            }
            Stmt::Evaluate(expr) | Stmt::Return(Some(expr), _) => self.expression(expr),
            Stmt::Const(..) | Stmt::Jump(..) | Stmt::Return(None, _) => {}
        }
    }

    fn scope(&mut self, variable: Option<&'a Ident>, statements: impl IntoIterator<Item = &'a Stmt>) {
        let mark = self.scopes.enter();
        variable.into_iter().for_each(|name| self.declare(name));
        statements.into_iter().for_each(|statement| self.statement(statement));
        self.scopes.leave(mark);
    }

    fn expression(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(..) | Expr::Int(..) | Expr::Float(..) => return,
            Expr::Member(base, ..) => return self.expression(base),
            Expr::Passed(mode, place, _) if *mode != Mode::In => {
                self.mark(place, &|usage| usage.is_assigned = true)
            }
            Expr::Index(base, indices, _) if !matches!(indices[..], [Expr::Int(..)]) => {
                self.mark(base, &|usage| usage.is_indexed = true)
            }
            _ => {}
        }
        expr.operands().for_each(|operand| self.expression(operand));
    }

    /// Changes the use of the variable that `place` is a part of.
    fn mark(&mut self, place: &Expr, change: &dyn Fn(&mut Use)) {
        match place {
            Expr::Member(base, ..) | Expr::Index(base, ..) => self.mark(base, change),
            Expr::ConstSelect(parts, _) => parts[1..].iter().for_each(|arm| self.mark(arm, change)),
            Expr::Name(name, _) => {
                if let Some(&declaration) = self.scopes.get(name) {
                    change(self.usage.0.entry(declaration).or_default());
                }
            }
            _ => {}
        }
    }
}
