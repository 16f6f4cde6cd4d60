//! What a call calls: a constructor, a built-in function, or one of the program's.

use std::rc::Rc;

use kiln_ir::{InstKind, Op, Span, Values};
use kiln_syntax::counted;
use smallvec::SmallVec;

use super::{Code, Entity, Operand, Phase, Signature};
use crate::errors::{Fault, Result};
use crate::predeclared::{Builtin, Kind, TypeName};
use crate::program::Meaning;
use crate::syntax::{ExprId, ExprKind};

pub(super) type Operands = SmallVec<[Operand; 4]>;

impl Code<'_> {
    pub(super) fn call(&mut self, callee: ExprId, args: &[ExprId], span: Span) -> Result<Option<Operand>> {
        let ty = match self.meanings[callee] {
            Meaning::Predeclared(name) => match name.kind() {
                Kind::Function(builtin) => return self.builtin(builtin, name.name(), callee, args, span),
                Kind::Type(
                    name @ (TypeName::Vector(_, None) | TypeName::Matrix(_, _, None) | TypeName::Array),
                ) if self.tree.template(callee).is_empty() => {
                    let mut args = self.values(args)?;
                    let ty = self.infer(name, &args, span)?;
                    return self.construct(ty, &mut args, span).map(Some);
                }
                Kind::Type(_) => self.ty(callee)?,
                _ => return Err(self.misused(callee, "a function or a type")),
            },
            _ => match self.entity(callee)? {
                Some(Entity::Function(signature)) => return self.call_function(&signature, args, span),
                Some(Entity::Type(ty)) => ty,
                _ => return Err(self.misused(callee, "a function or a type")),
            },
        };
        let mut args = self.values(args)?;
        self.construct(ty, &mut args, span).map(Some)
    }

    /// A call whose result, if it has one, is dropped.
    pub(super) fn call_statement(&mut self, call: ExprId) -> Result<()> {
        let (&ExprKind::Call(callee, ref args), span) = (&self.tree[call].kind, self.tree[call].span) else {
            unreachable!("the parser has found a call")
        };
        if self.call(callee, args, span)?.is_none() {
            return Ok(());
        }
        let name = self.quote(self.tree[callee].span);
        match (self.meanings[callee], self.entity(callee)?) {
            (_, Some(Entity::Function(signature))) if !signature.must_use => Ok(()),
            (Meaning::Predeclared(builtin), _)
                if matches!(builtin.kind(), Kind::Function(Builtin::Atomic(_))) =>
            {
                Ok(())
            }
            _ => Err(error!(INVALID, span, "the result of {name} must be used")
                .help("to drop it, write `_ = ` before it")
                .into()),
        }
    }

    /// Evaluates `exprs` from the left. Each that is wrong gets its own error.
    pub(super) fn values(&mut self, exprs: &[ExprId]) -> Result<Operands> {
        let mut operands = Operands::with_capacity(exprs.len());
        for &expr in exprs {
            let operand = self.value(expr);
            operands.extend(self.messages.recover(operand));
            if self.messages.is_full() {
                break;
            }
        }
        if operands.len() == exprs.len() { Ok(operands) } else { Err(Fault::ECHO) }
    }

    fn call_function(
        &mut self,
        signature: &Rc<Signature>,
        args: &[ExprId],
        span: Span,
    ) -> Result<Option<Operand>> {
        let args = self.values(args)?;
        if args.len() != signature.params.len() {
            let (callee, wanted) =
                (&self.b.module.functions[signature.func], counted(signature.params.len(), "argument"));
            let error =
                error!(MISMATCH, span, "`{}` takes {wanted}, but is given {}", callee.name, args.len());
            return Err(error.note_at(callee.span, "it is declared here").into());
        }
        let mut values = Values::new();
        for (&arg, &ty) in args.iter().zip(&signature.params) {
            values.push(self.convert(arg, ty)?.value);
        }
        let mut func = signature.func;
        if values.iter().any(|&value| self.is_view(value)) {
            func = self.instance(
                signature,
                values.iter().map(|value| self.views.get(value).copied()).collect(),
                span,
            )?;
        }
        let result = signature.result.map(|ty| self.ir(ty));
        self.b.span = span;
        let results = self.b.push(InstKind::Op(Op::Call(func)), values, result.as_slice());
        Ok(signature.result.map(|ty| Operand { ty, value: results[0], phase: Phase::Runtime, span }))
    }
}
