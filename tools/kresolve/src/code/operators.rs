//! Unary and binary operators, but for `&&` and `||`.

use std::cmp::Ordering;

use kiln_ir::codes::*;
use kiln_ir::{Class, Op, Scalar, Span, Type, Value};
use kiln_syntax::{BinaryOp, UnaryOp};

use crate::literal::{Literal, has_width_of};
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Known, Operand, Term, Typed};
use crate::types::Ty;

impl Resolver<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, arg: &Arg, span: Span) -> Res<Operand> {
        if let Some(lanes) = arg.literal().and_then(Literal::lanes) {
            let folded = lanes.iter().map(|lane| match (op, lane) {
                (UnaryOp::Plus, _) => Some(lane.clone()),
                (UnaryOp::Minus, &Literal::Int(number, division)) => {
                    Some(Literal::wrapping(-number).after(division))
                }
                (UnaryOp::Minus, Literal::Float(number)) => Some(Literal::Float(-number)),
                (UnaryOp::Complement, &Literal::Int(number, division)) => {
                    Some(Literal::wrapping(!number).after(division))
                }
                _ => None,
            });
            if let Some(lanes) = folded.collect() {
                return Ok(Operand::Literal(Literal::from_lanes(lanes)));
            }
        }
        let typed = self.concrete(arg)?;
        let result = match (op, typed.ty.as_lanes(), self.as_coop(typed.ty)) {
            (UnaryOp::Not, Some((Scalar::Bool, lanes)), _) => {
                if lanes > 1 {
                    self.require_kiln(span, "`!` in place of `not(..)` on a vector")?;
                }
                self.compute(Op::Not, &[typed], span)
            }
            (UnaryOp::Plus, Some((scalar, _)), _) if Class::Number.admits(scalar) => typed,
            (UnaryOp::Minus, Some((scalar, _)), _) if Class::Number.admits(scalar) => {
                self.compute(Op::Neg, &[typed], span)
            }
            (UnaryOp::Complement, Some((scalar, _)), _) if scalar.is_integer() => {
                self.compute(Op::Not, &[typed], span)
            }
            (UnaryOp::Minus, _, Some(matrix))
                if Class::Number.admits(matrix.scalar) && !matrix.scalar.is_unsigned() =>
            {
                let factor =
                    Typed::constant(self.b.number(matrix.scalar.ty(), -1.0), matrix.scalar.ty().into());
                self.compute(Op::MatScale, &[typed, factor], span)
            }
            (UnaryOp::Minus | UnaryOp::Complement, _, Some(_)) => {
                let each = |this: &mut Self, elements: Vec<Arg>| {
                    this.unary(op, &elements[0], span).map(Term::Operand)
                };
                self.map_elements(op.symbol(), &[typed], span, each)?
            }
            _ => {
                let error =
                    error!(E0310, span, "`{}` cannot take {}", op.symbol(), self.describe(&arg.operand));
                return Err(self.with_storage_float_help(error, [arg]).into());
            }
        };
        Ok(Operand::Typed(result))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: &Arg, right: &Arg, span: Span) -> Res<Operand> {
        if let (Some(a), Some(b), Some(a_lanes), Some(b_lanes)) =
            (left.literal(), right.literal(), left.lanes(), right.lanes())
        {
            let mut both = [a.clone(), b.clone()];
            self.unify_literals(&mut both, span)?;
            let lanes = self.result_lanes(op, a_lanes, b_lanes, span)?;
            let folded = lanes.map(|lanes| self.fold_literals(op, &both, lanes, span)).transpose()?;
            return folded.flatten().ok_or_else(|| self.undefined(op, left, right, span).into());
        }
        if [left, right].iter().any(|arg| arg.operand.ty() == Some(Ty::ADDRESS)) {
            let result = self.address_operation(op, [left, right], span)?;
            return result.ok_or_else(|| self.undefined(op, left, right, span).into());
        }
        let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
        let scalar = self.common_scalar([left, right]);
        let takes_masks = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
            && scalar.is_unsigned()
            && self.is_kiln();
        let mut typed = |arg: &Arg| match arg.literal() {
            // `~3` is -4, whose bits are what `n & ~3` means.
            Some(&Literal::Int(mask, _)) if takes_masks && has_width_of(scalar, mask) => {
                Ok(Typed::constant(self.b.bits(scalar.ty(), mask as u64), scalar.ty().into()))
            }
            _ => self.made_of(arg, scalar),
        };
        let (a, b) = (typed(left)?, typed(right)?);
        let result = match (a.ty.as_lanes(), b.ty.as_lanes()) {
            (Some((a_scalar, a_lanes)), Some((b_scalar, b_lanes))) => {
                let counts_in_u32 = is_shift && b_scalar == Scalar::U32 && a_scalar.is_integer();
                if a_scalar != b_scalar && counts_in_u32 {
                    self.require_kiln(span, "a `u32` shift count on another integer")?;
                }
                match self.result_lanes(op, a_lanes, b_lanes, span)? {
                    Some(lanes) if a_scalar == b_scalar || counts_in_u32 => {
                        self.lanewise(op, [a, b], lanes, a_scalar, span)?
                    }
                    _ => None,
                }
            }
            _ if matches!(a.ty, Ty::Enum(_)) && a.ty == b.ty && op.is_comparison() => {
                Some(self.compute(ir_op(op), &[a, b], span))
            }
            _ if self.as_coop(a.ty).or(self.as_coop(b.ty)).is_some()
                && !op.is_comparison()
                && !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) =>
            {
                let each = |this: &mut Self, pair: Vec<Arg>| {
                    this.binary(op, &pair[0], &pair[1], span).map(Term::Operand)
                };
                Some(self.map_elements(op.symbol(), &[a, b], span, each)?)
            }
            _ if a.ty.as_ir().is_some() && b.ty.as_ir().is_some() => self.matrix_operation(op, a, b, span)?,
            _ => None,
        };
        result.map(Operand::Typed).ok_or_else(|| self.undefined(op, left, right, span).into())
    }

    /// The lanes of the result, if `op` takes operands of these.
    fn result_lanes(&self, op: BinaryOp, left: u8, right: u8, span: Span) -> Res<Option<u8>> {
        match op {
            _ if left == right => {}
            _ if left.min(right) > 1 => return Ok(None),
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Mod => {}
            BinaryOp::Add | BinaryOp::Sub => {
                self.require_kiln(span, format_args!("`{}` between a vector and a scalar", op.symbol()))?
            }
            BinaryOp::Shl | BinaryOp::Shr if right == 1 => {
                self.require_kiln(span, "one shift count for a whole vector")?
            }
            _ => return Ok(None),
        }
        Ok(Some(left.max(right)))
    }

    fn lanewise(
        &mut self,
        op: BinaryOp,
        [a, b]: [Typed; 2],
        lanes: u8,
        scalar: Scalar,
        span: Span,
    ) -> Res<Option<Typed>> {
        if scalar == Scalar::Bool && matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) {
            self.require_kiln(span, format_args!("`{}` on bools", op.symbol()))?;
        }
        if a.known.min(b.known) == Known::Constant
            && scalar.is_integer()
            && let Some(right) = b.value.as_const().and_then(|id| self.untype(id))
        {
            check_right_operand(op, &right, scalar.bits(), span)?;
        }
        let b = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) && scalar.is_integer() {
            self.convert(b, Scalar::U32, span)
        } else {
            b
        };
        let operands = [self.widen(a, lanes, span), self.widen(b, lanes, span)];
        Ok(self.try_compute(ir_op(op), &operands, None, span).ok().flatten())
    }

    /// Operators with a matrix or a cooperative matrix on either side.
    fn matrix_operation(&mut self, op: BinaryOp, a: Typed, b: Typed, span: Span) -> Res<Option<Typed>> {
        let spread = |this: &mut Self, scalar: Typed, matrix: Typed| {
            this.try_compute(Op::Splat, &[scalar], matrix.ty.as_ir(), span).ok().flatten()
        };
        let (op, operands) = match (op, a.ty.as_scalar(), b.ty.as_scalar()) {
            (BinaryOp::Mul, Some(_), _) => (Op::MatScale, [Some(b), Some(a)]),
            (BinaryOp::Mul, _, Some(_)) => (Op::MatScale, [Some(a), Some(b)]),
            (BinaryOp::Mul, ..) if self.as_coop(a.ty).is_none() => (Op::MatMul, [Some(a), Some(b)]),
            (BinaryOp::Add | BinaryOp::Sub, Some(_), _) => (ir_op(op), [spread(self, a, b), Some(b)]),
            (BinaryOp::Add | BinaryOp::Sub, _, Some(_)) => (ir_op(op), [Some(a), spread(self, b, a)]),
            _ => (ir_op(op), [Some(a), Some(b)]),
        };
        let [Some(first), Some(second)] = operands else { return Ok(None) };
        let result = self.try_compute(op, &[first, second], None, span).ok().flatten();
        if result.is_some() && op == Op::MatMul && a.ty.as_lanes().is_some() {
            self.require_kiln(span, "a vector times a matrix")?;
        }
        Ok(result)
    }

    fn fold_literals(
        &mut self,
        op: BinaryOp,
        both: &[Literal; 2],
        lanes: u8,
        span: Span,
    ) -> Res<Option<Operand>> {
        check_right_operand(op, &both[1], 64, span)?;
        let [left, right] = [0, 1].map(|side| both[side].lanes().unwrap_or_default().iter().cycle());
        let pairs = left.zip(right).take(lanes.into());
        if !op.is_comparison() {
            let combine = |(a, b): (&Literal, &Literal)| {
                let truncates = matches!((op, a, b), (BinaryOp::Div, Literal::Int(a, _), Literal::Int(b, _)) if a % b != 0);
                let division = a.truncation().or(b.truncation()).or(truncates.then_some(span));
                Some(Literal::combine(ir_op(op), a, b)?.after(division))
            };
            let lanes: Option<_> = pairs.map(combine).collect();
            return Ok(lanes.map(|lanes| Operand::Literal(Literal::from_lanes(lanes))));
        }
        let holds = |order: Ordering| match op {
            BinaryOp::Eq => order.is_eq(),
            BinaryOp::Lt => order.is_lt(),
            BinaryOp::Le => order.is_le(),
            BinaryOp::Gt => order.is_gt(),
            BinaryOp::Ge => order.is_ge(),
            _ => order.is_ne(),
        };
        let truths = pairs.map(|(a, b)| a.compare(b).map_or(op == BinaryOp::Ne, holds));
        let words: Vec<u64> = truths.map(u64::from).collect();
        let ty = Type::vector(Scalar::Bool, lanes);
        Ok(Some(Operand::Typed(Typed::constant(
            Value::Const(self.b.module.const_from_words(ty, &words)),
            ty.into(),
        ))))
    }

    fn undefined(&self, op: BinaryOp, left: &Arg, right: &Arg, span: Span) -> kiln_ir::Diagnostic {
        let (a, b) = (self.describe(&left.operand), self.describe(&right.operand));
        let error = error!(E0311, span, "`{}` cannot take {a} and {b}", op.symbol());
        match [left, right].map(|arg| arg.operand.ty().and_then(Ty::as_lanes)) {
            [Some((Scalar::Address, _)), _] | [_, Some((Scalar::Address, _))] => {
                error.note("an address moves by an integer of bytes, and two are compared or subtracted")
            }
            [Some((a, _)), Some((b, _))] if (a == Scalar::Bool) != (b == Scalar::Bool) => {
                error.note("`==` binds tighter than `<`, and both tighter than `&`, `^` and `|`")
            }
            [Some((a, _)), Some((b, _))] if a != b => error.help(format!(
                "nothing converts by itself; cast one side to `{}` or to `{}`",
                a.name(),
                b.name()
            )),
            _ => self.with_storage_float_help(error, [left, right]),
        }
    }
}

/// In a constant expression, an integer divisor of zero and a shift count out of range are errors.
fn check_right_operand(op: BinaryOp, right: &Literal, width: u32, span: Span) -> Res<()> {
    right.lanes().unwrap_or_default().iter().try_for_each(|lane| match (op, lane) {
        (BinaryOp::Div | BinaryOp::Mod, Literal::Int(0, _)) => {
            fail!(E0312, span, "this constant expression divides by zero")
        }
        (BinaryOp::Shl | BinaryOp::Shr, Literal::Int(count, _)) if !(0..width.into()).contains(count) => {
            fail!(
                E0313,
                span,
                "this constant expression shifts by {count}, and a count is from 0 to {}",
                width - 1
            )
        }
        _ => Ok(()),
    })
}

fn ir_op(op: BinaryOp) -> Op {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match op {
                $(BinaryOp::$name => Op::$name,)*
                BinaryOp::AndAlso => Op::And,
                BinaryOp::OrElse => Op::Or,
            }
        };
    }
    same_name!(Add Sub Mul Div Mod And Or Xor Shl Shr Eq Ne Lt Le Gt Ge)
}
