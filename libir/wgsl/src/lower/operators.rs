//! Unary and binary operators.

use kiln_ir::{Class, Diagnostic, Exit, Op, Scalar, Span};

use super::convert::{common_lane, phase_of};
use super::{Code, Operand, Phase};
use crate::errors::Result;
use crate::syntax::{BinaryOp, ExprId, Lane, UnaryOp};
use crate::types::Ty;

impl Code<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: Operand, span: Span) -> Result<Operand> {
        let (ty, spelling) = (operand.ty, op.spelling());
        let scalar = if let Ty::Lanes(lane, _) = ty { Some(lane.scalar()) } else { None };
        let ir_op = match (op, scalar) {
            (UnaryOp::Negate, Some(scalar)) if scalar.is_float() || scalar.is_signed() => Op::Neg,
            (UnaryOp::Not, Some(Scalar::Bool)) => Op::Not,
            (UnaryOp::Complement, Some(scalar)) if scalar.is_integer() => Op::Not,
            _ => {
                let error = error!(MISMATCH, span, "`{spelling}` cannot take {}", self.show(ty));
                return Err(match (op, scalar) {
                    (UnaryOp::Negate, Some(scalar)) if scalar.is_unsigned() => {
                        error.help("to wrap around, write `0 - value`")
                    }
                    (UnaryOp::Not, Some(scalar)) if scalar.is_integer() => {
                        error.help("to invert its bits, write `~`")
                    }
                    _ => error,
                }
                .into());
            }
        };
        self.compute(ir_op, &[operand], ty, span)
    }

    pub(super) fn chain(
        &mut self,
        first: ExprId,
        links: &[(BinaryOp, ExprId)],
        whole: Span,
    ) -> Result<Operand> {
        let mut left = self.value(first)?;
        for &(op, right) in links {
            let span = Span { end: self.tree[right].span.end, ..whole };
            self.check_length(self.tree[right].span)?;
            left = match op {
                BinaryOp::LogicalAnd | BinaryOp::LogicalOr => self.short_circuit(op, left, right, span)?,
                _ => {
                    let right = self.value(right)?;
                    self.binary(op, left, right, span)?
                }
            };
        }
        Ok(left)
    }

    fn short_circuit(&mut self, op: BinaryOp, left: Operand, right: ExprId, span: Span) -> Result<Operand> {
        let is_or = op == BinaryOp::LogicalOr;
        let decided = self.b.bool(is_or);
        let lower_right = |code: &mut Self| {
            let right = code.value(right)?;
            if (left.ty, right.ty) != (Ty::BOOL, Ty::BOOL) {
                let error = code.cannot_combine(op, left, right, span);
                let is_vector = matches!(left.ty, Ty::Lanes(Lane::BOOL, 2..));
                return Err(if is_vector {
                    error.help(format!("on vectors, write `{}`", &op.spelling()[1..]))
                } else {
                    error
                }
                .into());
            }
            Result::Ok(right)
        };
        let (value, right) = if left.phase == Phase::Const && left.value == decided {
            let outer = std::mem::replace(&mut self.is_skipped, true);
            let right = self.unreached(lower_right);
            self.is_skipped = outer;
            (decided, right?)
        } else if left.phase == Phase::Const {
            let right = lower_right(self)?;
            (right.value, right)
        } else if self.is_fixed {
            // Here nothing has an effect, so there is nothing to skip.
            let right = lower_right(self)?;
            return self.compute(if is_or { Op::Or } else { Op::And }, &[left, right], Ty::BOOL, span);
        } else {
            let open = self.b.begin_region(&[]);
            let right = lower_right(self);
            let exit = right.as_ref().map_or(Exit::Unreachable, |right| Exit::yielding(&[right.value]));
            let (undecided, right) = (self.b.end_region(open, exit), right?);
            let decided = self.b.region(|_| Exit::yielding(&[decided]));
            let (then, otherwise) = if is_or { (decided, undecided) } else { (undecided, decided) };
            self.b.span = span;
            (self.b.push_if(left.value, then, otherwise)[0], right)
        };
        Ok(Operand { ty: Ty::BOOL, value, phase: phase_of(&[left, right]), span })
    }

    /// Any operator but `&&` and `||`.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Result<Operand> {
        let outcome = match (op, left.ty, right.ty) {
            (BinaryOp::Shl | BinaryOp::Shr, ..) => self.shift(op, left, right, span)?,
            (_, Ty::Lanes(..), Ty::Lanes(..)) => self.lanewise(op, [left, right], span)?,
            (_, Ty::CoopMatrix(_), _) | (_, _, Ty::CoopMatrix(_)) => {
                self.cooperative(op, left, right, span)?
            }
            _ => self.on_matrices(op, [left, right], span)?,
        };
        outcome.ok_or_else(|| self.cannot_combine(op, left, right, span).into())
    }

    /// `None` here and below: the operator does not take these types.
    fn lanewise(&mut self, op: BinaryOp, mut args: [Operand; 2], span: Span) -> Result<Option<Operand>> {
        use BinaryOp::*;
        let (ir_op, class) = match op {
            Add => (Op::Add, Class::Number),
            Sub => (Op::Sub, Class::Number),
            Mul => (Op::Mul, Class::Number),
            Div => (Op::Div, Class::Number),
            Rem => (Op::Rem, Class::Number),
            Eq => (Op::Eq, Class::Any),
            Ne => (Op::Ne, Class::Any),
            Lt => (Op::Lt, Class::Number),
            Le => (Op::Le, Class::Number),
            Gt => (Op::Gt, Class::Number),
            Ge => (Op::Ge, Class::Number),
            And => (Op::And, Class::Bits),
            Or => (Op::Or, Class::Bits),
            Xor => (Op::Xor, Class::Integer),
            Shl | Shr | LogicalAnd | LogicalOr => unreachable!("these have rules of their own"),
        };
        let [Ty::Lanes(_, left), Ty::Lanes(_, right)] = args.map(|arg| arg.ty) else { return Ok(None) };
        let is_arithmetic = matches!(op, Add | Sub | Mul | Div | Rem);
        let shapes_fit = left == right || is_arithmetic && left.min(right) == 1;
        let Some(lane) = common_lane(&args, &args).filter(|lane| shapes_fit && class.admits(lane.scalar()))
        else {
            return Ok(None);
        };
        self.convert_lanes(&mut args, lane)?;
        let ty = Ty::Lanes(lane, left.max(right));
        if left != right {
            args = args.map(|arg| self.splat(arg, ty, span));
        }
        if matches!(op, Div | Rem) && lane.scalar().is_integer() {
            self.check_division(args, lane.scalar(), span)?;
        }
        let is_comparison = matches!(op, Eq | Ne | Lt | Le | Gt | Ge);
        self.compute(ir_op, &args, if is_comparison { ty.with_lane(Lane::BOOL) } else { ty }, span).map(Some)
    }

    fn check_division(&self, [dividend, divisor]: [Operand; 2], scalar: Scalar, span: Span) -> Result<()> {
        let divisors = self.constant_words(divisor);
        if divisors.contains(&0) {
            return self.no_value(error!(NO_VALUE, span, "this divides by a constant zero"));
        }
        let mut pairs = self.constant_words(dividend).into_iter().zip(divisors);
        if pairs.any(|(a, b)| scalar.fit_integer(scalar.integer(a) / scalar.integer(b)).is_none()) {
            return self
                .no_value(error!(NO_VALUE, span, "this divides the least integer by -1, which overflows"));
        }
        Ok(())
    }

    fn shift(&mut self, op: BinaryOp, left: Operand, count: Operand, span: Span) -> Result<Option<Operand>> {
        let (Ty::Lanes(_, lanes), Some(lane)) = (left.ty, common_lane(&[left], &[left, count])) else {
            return Ok(None);
        };
        let (scalar, count_type) = (lane.scalar(), Ty::Lanes(Lane::U32, lanes));
        if !scalar.is_integer() || !self.tables.types.converts(count.ty, count_type) {
            return Ok(None);
        }
        let (left, mut count) =
            (self.convert(left, left.ty.with_lane(lane))?, self.convert(count, count_type)?);
        let (mut counts, width) = (self.constant_words(count), u64::from(scalar.bits()));
        if !lane.is_abstract()
            && let Some(too_far) = counts.iter().find(|&&count| count >= width)
        {
            self.no_value(error!(NO_VALUE, span, "this shifts {width} bits by a constant {too_far}"))?;
        }
        let loses_bits = |(bits, &count): (u64, &u64)| {
            let number = scalar.integer(bits);
            number != 0 && (count >= width || scalar.fit_integer(number << count).is_none())
        };
        if op == BinaryOp::Shl && self.constant_words(left).into_iter().zip(&counts).any(loses_bits) {
            self.no_value(error!(
                NO_VALUE,
                span,
                "the value of {} is out of the range of `{lane}`",
                self.quote(span)
            ))?;
        }
        if lane.is_abstract() {
            // An abstract integer has no width to take the count modulo.
            counts.iter_mut().for_each(|count| *count = (*count).min(width - 1));
            let ir = self.ir(count_type);
            count.value = self.b.module.const_from_words(ir, &counts).into();
        }
        self.compute(if op == BinaryOp::Shl { Op::Shl } else { Op::Shr }, &[left, count], left.ty, span)
            .map(Some)
    }

    fn on_matrices(&mut self, op: BinaryOp, mut args: [Operand; 2], span: Span) -> Result<Option<Operand>> {
        let Some(lane) = common_lane(&args, &args) else { return Ok(None) };
        self.convert_lanes(&mut args, lane)?;
        let (ir_op, ty) = match (op, args[0].ty, args[1].ty) {
            (BinaryOp::Add, left, right) if left == right => (Op::Add, left),
            (BinaryOp::Sub, left, right) if left == right => (Op::Sub, left),
            (BinaryOp::Mul, left, right) => match (left, right) {
                (_, Ty::Lanes(_, 1)) => (Op::MatScale, left),
                (Ty::Lanes(_, 1), _) => {
                    args.reverse();
                    (Op::MatScale, right)
                }
                (Ty::Matrix(_, inner, rows), Ty::Lanes(_, count)) if inner == count => {
                    (Op::MatMul, Ty::Lanes(lane, rows))
                }
                (Ty::Lanes(_, count), Ty::Matrix(_, columns, inner)) if inner == count => {
                    (Op::MatMul, Ty::Lanes(lane, columns))
                }
                (Ty::Matrix(_, inner, rows), Ty::Matrix(_, columns, count)) if inner == count => {
                    (Op::MatMul, Ty::Matrix(lane, columns, rows))
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        self.compute(ir_op, &args, ty, span).map(Some)
    }

    fn cooperative(
        &mut self,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Result<Option<Operand>> {
        let (matrix, other) =
            if matches!(left.ty, Ty::CoopMatrix(_)) { (left, right) } else { (right, left) };
        let (ir_op, args) = match (op, matrix.ty) {
            (BinaryOp::Add, _) if left.ty == right.ty => (Op::Add, [left, right]),
            (BinaryOp::Sub, _) if left.ty == right.ty => (Op::Sub, [left, right]),
            (BinaryOp::Mul, Ty::CoopMatrix(shape)) if matches!(other.ty, Ty::Lanes(_, 1)) => {
                (Op::MatScale, [matrix, self.convert(other, Lane::Of(shape.scalar).ty())?])
            }
            _ => return Ok(None),
        };
        Ok(Some(self.run(ir_op, &args.map(|arg| arg.value), matrix.ty, span)))
    }

    #[cold]
    fn cannot_combine(&self, op: BinaryOp, left: Operand, right: Operand, span: Span) -> Diagnostic {
        let (first, second) = (self.show(left.ty), self.show(right.ty));
        let error = error!(MISMATCH, span, "`{}` cannot take {first} and {second}", op.spelling());
        let (Some(left_lane), Some(right_lane)) = (left.ty.lane(), right.ty.lane()) else {
            let is_pointer = |operand: Operand| matches!(operand.ty, Ty::Pointer(_));
            return if is_pointer(left) || is_pointer(right) {
                error.help("read a pointer with `*`")
            } else {
                error
            };
        };
        let convert = |operand: Operand, lane: Lane| {
            let ty = self.tables.types.spell(self.b.module, operand.ty.with_lane(lane.concrete()));
            format!("convert {} with `{ty}(..)`", self.quote(operand.span))
        };
        match op {
            BinaryOp::LogicalAnd | BinaryOp::LogicalOr => error,
            BinaryOp::Xor if left_lane == Lane::BOOL => error.help("on bools, write `!=`"),
            BinaryOp::Shl | BinaryOp::Shr => error.note("an integer is shifted by as many lanes of `u32`"),
            _ if left_lane.join(right_lane).is_some() => error,
            _ if right_lane.scalar().is_float() => error.help(convert(left, right_lane)),
            _ => error.help(convert(right, left_lane)),
        }
    }
}
