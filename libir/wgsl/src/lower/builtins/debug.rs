//! `print` and `assert`, and wgpu's `debugPrintf`.

use kiln_build::{Printed, checked_format, printf, quotation};
use kiln_ir::{Op, Span, Values};

use crate::errors::Result;
use crate::extensions::Extension;
use crate::lower::placement::Parts;
use crate::lower::{Code, Operand};
use crate::predeclared::Builtin;
use crate::syntax::{ExprId, ExprKind};
use crate::types::Ty;

impl<'a> Code<'a> {
    pub(super) fn debug(
        &mut self,
        builtin: Builtin,
        name: &str,
        mut args: &[ExprId],
        span: Span,
    ) -> Result<()> {
        if builtin != Builtin::DebugPrintf {
            self.program.extensions.require(Extension::Print, name, span)?;
        }
        let mut values = Values::new();
        if builtin == Builtin::Assert {
            let Some(&condition) = args.split_off_first() else {
                fail!(MISMATCH, span, "`assert` needs a condition")
            };
            let holds = self.value(condition)?;
            values.push(self.convert(holds, Ty::BOOL)?.value);
            if args.is_empty() {
                let format = quotation(self.b.module, holds.span);
                self.b.span = span;
                self.b.effect(Op::Assert(format), &values);
                return Ok(());
            }
        }
        let Some((&format, args)) = args.split_first() else {
            fail!(MISMATCH, span, "`{name}` needs a format")
        };
        let (text, args) = (self.format_text(format)?, self.printable(args)?);
        values.extend(args.iter().map(|arg| arg.value));
        self.b.span = span;
        if builtin == Builtin::DebugPrintf {
            return Ok(printf(&mut self.b, text, &values)?);
        }
        let printed = args.iter().map(|arg| Printed {
            ty: self.b.type_of(arg.value),
            spelling: self.show(arg.ty),
            span: arg.span,
        });
        let printed: Vec<_> = printed.collect();
        let format = checked_format(self.b.module, text, self.tree[format].span, &printed)?;
        self.b
            .effect(if builtin == Builtin::Print { Op::Print(format) } else { Op::Assert(format) }, &values);
        Ok(())
    }

    fn format_text(&self, format: ExprId) -> Result<&'a str> {
        match &self.tree[format].kind {
            ExprKind::Text(text) => Ok(text),
            _ => Err(error!(MISMATCH, self.tree[format].span, "a format is a string literal")
                .help("to show a value, write `\"{}\", value`")
                .into()),
        }
    }

    fn printable(&mut self, args: &[ExprId]) -> Result<Vec<Operand>> {
        let mut values = Vec::new();
        for arg in self.values(args)? {
            self.refuse_parts(arg.ty, Parts { atomics: true, ..Parts::NONE }, "a printed value", arg.span)?;
            values.push(self.concretize(arg)?);
        }
        Ok(values)
    }
}
