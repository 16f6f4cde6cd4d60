//! Constants and options.

use kiln_ir::codes::*;
use kiln_ir::{ConstId, Diagnostic, Span, Type};
use kiln_syntax::{Expr, Ident, Language, Stmt};

use crate::literal::Literal;
use crate::names::Role;
use crate::resolver::{Res, Resolver, Stop};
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

    pub(super) fn option(&mut self, name: &'a Ident, ty: &'a Expr, default: Option<&'a Expr>) -> Res<Term> {
        self.option_names.insert(&name.0);
        let ty = self.constant_type(ty)?;
        let default = default.map(|default| self.constant(default, Some(ty))).transpose()?;
        let id = match (self.defines.iter().rfind(|(define, _)| define.name == name.0), default) {
            (Some((define, parsed)), _) => self.defined_value(parsed, ty).map_err(|Stop(cause)| {
                let error = error!(
                    E0224,
                    Span::NONE,
                    "`-D {}={}` gives no {}",
                    define.name,
                    define.expression(),
                    self.show(ty)
                );
                let error = cause.iter().fold(error, |error, cause| error.note(&cause.message));
                error.note_at(name.1, "the option is declared here")
            })?,
            (None, Some((id, _))) => id,
            (None, None) => {
                let help = format!("set it with `-D {}=VALUE`, or give it a default", name.0);
                return Err(error!(E0222, name.1, "option `{}` has no value", name.0).help(help).into());
            }
        };
        Ok(Typed::constant(id, ty).into())
    }

    /// The text of a `-D` belongs to no module, so every form of literal is open to it, and so are `1` for
    /// true and the bare name of an enum's variant.
    fn defined_value(&mut self, parsed: &'a Result<Expr, Vec<Diagnostic>>, ty: Ty) -> Res<ConstId> {
        let expr = parsed.as_ref().map_err(|errors| Stop(errors.first().cloned()))?;
        if let (Ty::Enum(id), Some(word)) = (ty, expr.word())
            && let Some(&variant) = self.enums[id].variants.get(word)
        {
            return Ok(variant);
        }
        let language = std::mem::replace(&mut self.frame.language, Language::FULL);
        let value = self.arg(expr).and_then(|arg| match arg.literal() {
            Some(&Literal::Int(bit @ (0 | 1), _)) if ty == Ty::BOOL => {
                Ok(self.b.module.const_bits(Type::BOOL, bit as u64))
            }
            _ => self.coerce(&arg, ty).and_then(|typed| self.as_constant(typed, arg.span)),
        });
        self.frame.language = language;
        value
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
