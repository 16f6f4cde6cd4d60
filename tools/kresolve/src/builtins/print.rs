//! `print` and `assert`, whose formats are checked against their arguments.

use kiln_ir::format::Notation;
use kiln_ir::{Format, FormatId, Op, Scalar, Span, Values};
use kiln_syntax::{Expr, counted};

use super::Call;
use crate::resolver::{Res, Resolver};
use crate::term::Term;
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn print(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let Some((text, args)) = call.args.split_first() else {
            fail!("E0350", call.span, "`print` needs a format")
        };
        let (format, values) = self.formatted(text, args)?;
        Ok(self.run(Op::Print(format), &values, Ty::BOOL, call))
    }

    pub(super) fn assert(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let Some((condition, message)) = call.args.split_first() else {
            fail!("E0350", call.span, "`assert` needs a condition")
        };
        let holds = self.value(condition, Some(Ty::BOOL))?.value;
        let (format, mut values) = match message.split_first() {
            Some((text, args)) => self.formatted(text, args)?,
            None => (self.quotation(condition.span()), Values::new()),
        };
        values.insert(0, holds);
        Ok(self.run(Op::Assert(format), &values, Ty::BOOL, call))
    }

    /// A format that shows the source at `span`, on one line.
    fn quotation(&mut self, span: Span) -> FormatId {
        let mut format = Format::default();
        if let Some((source, range)) = self.b.module.sources.find(self.locate(span)) {
            format.push_text(&source.text[range].split_whitespace().collect::<Vec<_>>().join(" "));
        }
        self.b.module.formats.push(format)
    }

    fn formatted(&mut self, text: &Expr, args: &'a [Expr]) -> Res<(FormatId, Values)> {
        let Expr::Text(text, span) = text else {
            return Err(error!("E0370", text.span(), "a format is a string literal")
                .help("to show a value, write `\"{}\", value`")
                .into());
        };
        let format = Format::parse(text).map_err(|flaw| error!("E0370", *span, "{flaw}"))?;
        let values = args.iter().map(|arg| self.value(arg, None)).collect::<Res<Vec<_>>>()?;
        let mut is_shown = vec![false; args.len()];
        for (position, style) in format.placeholders() {
            let position = position as usize;
            let Some(value) = values.get(position) else {
                fail!(
                    "E0371",
                    *span,
                    "this format needs {}, but is given {}",
                    counted(position + 1, "argument"),
                    args.len()
                );
            };
            is_shown[position] = true;
            let (contents, place) = (self.contents(value.ty), args[position].span());
            let is_all = |admits: fn(Scalar) -> bool| {
                Scalar::ALL.into_iter().all(|scalar| admits(scalar) || !contents.has(scalar))
            };
            match style.notation {
                _ if contents.handles || contents.coop_matrices => {
                    fail!("E0372", place, "{} cannot be printed", self.show(value.ty))
                }
                Notation::Plain => {}
                Notation::Exponent if is_all(Scalar::is_float) => {}
                Notation::Exponent => {
                    fail!("E0372", place, "`{{{style}}}` shows floats, not {}", self.show(value.ty))
                }
                _ if is_all(Scalar::is_integer) => {}
                _ => fail!("E0372", place, "`{{{style}}}` shows integers, not {}", self.show(value.ty)),
            }
        }
        if let Some(unused) = is_shown.iter().position(|is_shown| !is_shown) {
            let error =
                error!("E0371", args[unused].span(), "the format has no placeholder for this argument");
            return Err(error.help("a placeholder is written `{}`").into());
        }
        Ok((self.b.module.formats.push(format), values.iter().map(|typed| typed.value).collect()))
    }
}
