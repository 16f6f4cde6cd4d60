//! Gives each expression its meaning, from left to right.

use kiln_ir::codes::*;
use kiln_ir::{Exit, Op, Scalar, Span};
use kiln_syntax::{BinaryOp, Expr, UnaryOp};

use crate::literal::Literal;
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Operand, Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub fn term(&mut self, expr: &'a Expr) -> Res<Term> {
        self.steps += 1;
        match *expr {
            Expr::Bool(value, _) => Ok(Typed::constant(self.b.bool(value), Ty::BOOL).into()),
            Expr::Int(number, _) if self.frame.language.infers => {
                Ok(Literal::Int(number.into(), None).into())
            }
            Expr::Int(number, _) => Ok(Typed::constant(self.b.i32(number as i32), Ty::I32).into()),
            Expr::Float(number, _) if self.frame.language.infers => Ok(Literal::Float(number).into()),
            Expr::Float(number, _) => Ok(Typed::constant(self.b.f32(number as f32), Ty::F32).into()),
            Expr::Suffixed(ref number, scalar, span) => self.suffixed(number, scalar, 1, span),
            Expr::Text(_, span) => fail!(
                E0202,
                span,
                "a string can only stand in an attribute, or as the format of `print` or `assert`"
            ),
            Expr::Name(ref name, span) => self.look_up(name, span),
            Expr::Unary(op, ref operand, span) => {
                // `-2147483648i` fits, though its digits alone do not.
                if let (UnaryOp::Minus, Expr::Suffixed(number, Scalar::I32, _)) = (op, &**operand) {
                    return self.suffixed(number, Scalar::I32, -1, span);
                }
                if let Expr::Unary(inner @ (UnaryOp::Plus | UnaryOp::Minus), _, rest) = **operand
                    && inner == op
                    && rest.start.abs_diff(span.start) == 1
                {
                    let message = format!("`{0}{0}` is two signs, and changes no variable", op.symbol());
                    self.warn(W0310, span, message, "to count, write `i += 1;` or `i -= 1;`");
                }
                let operand = self.arg(operand)?;
                self.unary(op, &operand, span).map(Term::Operand)
            }
            Expr::Binary(op, ref left, ref right, span) => self.binary_expression(op, left, right, span),
            Expr::Member(ref base, ref name, span) => {
                let base = self.term(base)?;
                self.member(base, name, span)
            }
            Expr::Index(ref base, ref indices, span) => self.brackets(base, indices, span),
            Expr::Call(ref callee, ref args, span) => self.call(callee, args, span),
            Expr::Passed(kiln_syntax::Mode::In, ref value, _) => self.term(value),
            Expr::Passed(mode, _, span) => {
                fail!(E0341, span, "this argument is not passed as `{}`", mode.keyword())
            }
            Expr::ConstSelect(ref parts, _) => {
                let [condition, if_true, if_false] = &**parts;
                let (chosen, other) =
                    if self.constant_bool(condition)? { (if_true, if_false) } else { (if_false, if_true) };
                if !matches!(condition, Expr::Bool(..)) {
                    self.check_names(other)?;
                }
                self.term(chosen)
            }
        }
    }

    /// `&&` and `||`, which evaluate `right` only if it matters.
    pub(super) fn short_circuit(
        &mut self,
        op: BinaryOp,
        left: &Arg,
        right: &'a Expr,
        span: Span,
    ) -> Res<Typed> {
        let left = self.coerce(left, Ty::BOOL)?;
        let (open, insts) = (self.b.begin_region(&[]), self.b.body.insts.len());
        let right = self.value(right, Some(Ty::BOOL));
        let evaluated = self.b.end_region(
            open,
            right.as_ref().map_or(Exit::Unreachable, |right| Exit::yielding(&[right.value])),
        );
        let (right, is_and) = (right?, op == BinaryOp::AndAlso);
        if self.b.body.insts.len() == insts {
            return Ok(self.compute(if is_and { Op::And } else { Op::Or }, &[left, right], span));
        }
        let skipped = self.b.region(|b| Exit::yielding(&[b.bool(!is_and)]));
        let (then, otherwise) = if is_and { (evaluated, skipped) } else { (skipped, evaluated) };
        self.at(span);
        Ok(Typed::at_run_time(self.b.push_if(left.value, then, otherwise)[0], Ty::BOOL))
    }

    fn binary_expression(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, span: Span) -> Res<Term> {
        let left = match self.term(left)? {
            Term::Template(_) if op == BinaryOp::Lt => {
                let error = error!(E0202, span, "a type takes its arguments in square brackets");
                return Err(error.help("write it as in `vec3[f32]`").into());
            }
            term => self.read(term, left.span())?,
        };
        if matches!(op, BinaryOp::AndAlso | BinaryOp::OrElse) {
            return self.short_circuit(op, &left, right, span).map(Term::from);
        }
        let right = self.arg(right)?;
        self.binary(op, &left, &right, span).map(Term::Operand)
    }

    fn suffixed(&mut self, number: &Expr, scalar: Scalar, sign: i128, span: Span) -> Res<Term> {
        let literal = match *number {
            Expr::Int(number, _) => Literal::Int(sign * i128::from(number), None),
            Expr::Float(number, _) => Literal::Float(number),
            _ => fail!(E0202, span, "only a number can have a suffix"),
        };
        self.coerce(&Arg { operand: Operand::Literal(literal), span }, scalar.ty().into()).map(Term::from)
    }

    /// `base[..]`: an index, or the arguments of a type or of a generic function.
    fn brackets(&mut self, base: &'a Expr, indices: &'a [Expr], span: Span) -> Res<Term> {
        match (self.term(base)?, indices) {
            (Term::Template(template), _) => self.apply_template(template, indices, span),
            (Term::Function(id, given), _) => self.give_generics(id, given, indices, span),
            (Term::Intrinsic(intrinsic, name, None), [ty]) if intrinsic.takes_type() => {
                Ok(Term::Intrinsic(intrinsic, name, Some(self.ty(ty)?)))
            }
            (base @ (Term::Operand(_) | Term::Place(_)), [index]) => {
                let index = self.arg(index)?;
                self.index(base, &index, span)
            }
            (Term::Operand(_) | Term::Place(_), _) => {
                fail!(E0322, span, "`[..]` takes one index, not {}", indices.len())
            }
            (Term::Type(ty), _) => fail!(E0232, span, "{} takes no `[..]`", self.show(ty)),
            (Term::Intrinsic(_, name, _), _) => fail!(E0232, span, "`{name}` does not take this `[..]`"),
            (other, _) => Err(self.wrong_kind(&other, "something to index", base.span()).into()),
        }
    }

    /// Checks no more of an expression than that its names exist.
    fn check_names(&self, expr: &Expr) -> Res<()> {
        match expr {
            Expr::Name(name, span) if !self.is_declared(name) && !crate::builtins::is_bare_word(name) => {
                Err(self.unknown_name(name, *span))
            }
            _ => expr.operands().try_for_each(|operand| self.check_names(operand)),
        }
    }
}
