//! Constants.

use kiln_ir::Span;
use kiln_ir::codes::*;
use kiln_syntax::{Expr, Stmt};

use crate::names::Role;
use crate::resolver::{Res, Resolver};
use crate::term::{Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    /// The value of a `const`, at the top level or in a body.
    pub fn named_constant(&mut self, ty: Option<&'a Expr>, value: &'a Expr) -> Res<Term> {
        let declared = ty.map(|ty| self.constant_type(ty)).transpose()?;
        let (id, ty) = self.constant(value, declared)?;
        self.check_constant_type(ty, value.span())?;
        Ok(Typed::constant(id, ty).into())
    }

    pub fn constant_type(&mut self, expr: &'a Expr) -> Res<Ty> {
        let ty = self.ty(expr)?;
        self.check_constant_type(ty, expr.span()).map(|()| ty)
    }

    /// A `const` or a `const if` among the items. A constant inside braces has no role in the module.
    pub(super) fn item_statement(&mut self, statement: &'a Stmt, role: Option<Role<'a>>) -> Res<()> {
        match statement {
            Stmt::Const(name, ty, value) => {
                let term = self.named_constant(ty.as_ref(), value);
                match role {
                    Some(role) => self.declare_item(name, term, role),
                    None => self.declare_local(name, term, Role::Private),
                }
                Ok(())
            }
            Stmt::ConstIf(condition, then, otherwise, _) => {
                let chosen = if self.constant_bool(condition)? { Some(then) } else { otherwise.as_ref() };
                chosen.map_or(Ok(()), |statement| self.item_statement(statement, role))
            }
            Stmt::Block(statements, _) => {
                self.scoped(|this| statements.iter().try_for_each(|inner| this.item_statement(inner, None)))
            }
            Stmt::Evaluate(call @ Expr::Call(callee, ..)) if callee.word() == Some("const_assert") => {
                self.term(call).map(drop)
            }
            other => fail!(E0360, other.span(), "only a constant can stand here, outside any function"),
        }
    }

    fn check_constant_type(&mut self, ty: Ty, span: Span) -> Res<()> {
        match self.innermost(ty) {
            Ty::Enum(_) => {}
            Ty::Ir(inner) if inner.as_lanes().is_some() => {}
            Ty::Ir(inner) if inner.as_matrix().is_some() => self.require_kiln(span, "a constant matrix")?,
            _ => {
                let error =
                    error!(E0221, span, "a constant or an option cannot be of type {}", self.show(ty));
                return Err(error.note("it can be a scalar, a vector or an array of those").into());
            }
        }
        self.check_value_type(ty, span)
    }
}
