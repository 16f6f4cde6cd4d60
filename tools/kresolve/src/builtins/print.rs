//! `print` and `assert`, whose formats are checked against their arguments, and `const_assert`.

use kiln_build::{Printed, checked_format, quotation};
use kiln_ir::codes::*;
use kiln_ir::{FormatId, Op, Values};
use kiln_syntax::Expr;

use super::Call;
use crate::resolver::{Res, Resolver};
use crate::term::Term;
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn print(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let Some((text, args)) = call.args.split_first() else {
            fail!(E0350, call.span, "`print` needs a format")
        };
        let (format, values) = self.formatted(text, args)?;
        Ok(self.run(Op::Print(format), &values, Ty::BOOL, call))
    }

    pub(super) fn assert(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let Some((condition, message)) = call.args.split_first() else {
            fail!(E0350, call.span, "`assert` needs a condition")
        };
        let holds = self.value(condition, Some(Ty::BOOL))?.value;
        let (format, mut values) = match message.split_first() {
            Some((text, args)) => self.formatted(text, args)?,
            None => {
                let span = self.locate(condition.span());
                (quotation(self.b.module, span), Values::new())
            }
        };
        values.insert(0, holds);
        Ok(self.run(Op::Assert(format), &values, Ty::BOOL, call))
    }

    pub(super) fn const_assert(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let (condition, message) = match call.args {
            [condition] => (condition, "this condition does not hold"),
            [condition, Expr::Text(message, _)] => (condition, message.as_str()),
            [_, other] => fail!(E0370, other.span(), "the message of `const_assert` is a string literal"),
            _ => fail!(E0350, call.span, "`const_assert` takes a condition, and perhaps a message"),
        };
        if !self.constant_bool(condition)? {
            fail!(E0373, condition.span(), "`const_assert` failed: {message}");
        }
        Ok(Term::Nothing)
    }

    fn formatted(&mut self, text: &Expr, args: &'a [Expr]) -> Res<(FormatId, Values)> {
        let Expr::Text(text, span) = text else {
            return Err(error!(E0370, text.span(), "a format is a string literal")
                .help("to show a value, write `\"{}\", value`")
                .into());
        };
        let (mut values, mut printed) = (Values::new(), Vec::new());
        for arg in args {
            let typed = self.value(arg, None)?;
            values.push(typed.value);
            printed.push(Printed {
                ty: self.b.type_of(typed.value),
                spelling: self.show(typed.ty),
                span: arg.span(),
            });
        }
        Ok((checked_format(self.b.module, text, *span, &printed)?, values))
    }
}
