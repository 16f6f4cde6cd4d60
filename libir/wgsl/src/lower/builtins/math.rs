//! The functions that can be constant: numeric, logical, bit and packing ones.

use kiln_ir::{Class, Op, Scalar, Signature};

use super::{Call, common_type};
use crate::errors::Result;
use crate::lower::convert::phase_of;
use crate::lower::{Code, Operand, Phase};
use crate::syntax::Lane;
use crate::types::Ty;

const LARGEST_HALF: f64 = 65504.0;

impl Code<'_> {
    /// A function that is one op, and mostly takes what that op does.
    pub(super) fn math(&mut self, op: Op, call: &mut Call) -> Result<Operand> {
        let ty = match (op, op.signature()) {
            (Op::Mix, _) => self.mix(call)?,
            (Op::Ldexp, _) => return self.ldexp(call),
            (Op::Refract, _) => match *call.args {
                [_, _, _] if let Some(Ty::Lanes(lane, count @ 2..)) = self.widest(call) => {
                    let vector = Ty::Lanes(lane, count);
                    self.exactly(call, &[vector, vector, lane.ty()]).map(|()| vector)?
                }
                _ => return Err(self.cannot_take(call, "two vectors of floats and a float")),
            },
            (Op::Transpose | Op::Determinant, _) => match (op, &call.args[..]) {
                (Op::Transpose, &[Operand { ty: Ty::Matrix(lane, columns, rows), .. }]) => {
                    Ty::Matrix(lane, rows, columns)
                }
                (Op::Transpose, _) => return Err(self.cannot_take(call, "a matrix")),
                (_, &[Operand { ty: Ty::Matrix(lane, columns, rows), .. }]) if columns == rows => lane.ty(),
                _ => return Err(self.cannot_take(call, "a square matrix")),
            },
            (_, Signature::Lanes(count, class)) => self.alike(call, count, class, true)?,
            (_, Signature::Vector(count, class)) => match self.alike(call, count, class, true)? {
                Ty::Lanes(_, lanes) if op == Op::Cross && lanes != 3 => {
                    return Err(self.cannot_take(call, "vectors of three lanes"));
                }
                Ty::Lanes(_, 1) => return Err(self.cannot_take(call, "vectors")),
                ty => ty,
            },
            (_, Signature::Reduce(count, class)) => match self.alike(call, count, class, true)? {
                ty @ Ty::Lanes(_, 1) => return self.reduce_scalar(op, ty, call),
                ty => ty.lane().expect("a vector").ty(),
            },
            (_, Signature::BitField(count)) => {
                let Some(ty @ Ty::Lanes(..)) =
                    call.args.get(..count).and_then(|args| common_type(args, args, Class::Integer))
                else {
                    return Err(self
                        .cannot_take(call, "integers of one type, and then an offset and a count of `u32`"));
                };
                self.exactly(call, &[ty, ty, Ty::U32, Ty::U32][2 - count..]).map(|()| ty)?
            }
            (_, Signature::Fixed(params, Some(result))) => {
                let params: Vec<_> = params.iter().map(|&ty| Ty::of_lanes(ty)).collect();
                self.exactly(call, &params).map(|()| Ty::of_lanes(result))?
            }
            _ => unreachable!("no built-in function is `{op:?}`"),
        };
        if op.is_transcendental()
            && ty.lane() == Some(Lane::Of(Scalar::F64))
            && call.args.iter().any(|arg| arg.phase != Phase::Const)
        {
            fail!(UNSUPPORTED, call.span, "Kiln does not support `{}` of `f64`", call.name);
        }
        if op == Op::Sign && ty.lane().is_some_and(|lane| lane.scalar().is_unsigned()) {
            return Err(self.cannot_take(call, "a signed number, or a vector of them"));
        }
        // Where the call is not constant, its op has a meaning even so.
        let is_constant =
            phase_of(&call.args) == Phase::Const && !matches!(op, Op::Pack2x16Float | Op::QuantizeToF16);
        if (is_constant || self.messages.is_strict)
            && !self.is_skipped
            && let Some(rule) = self.broken_rule(op, &call.args)
        {
            fail!(NO_VALUE, call.span, "`{}` {rule}", call.name);
        }
        self.compute(op, &call.args, ty, call.span)
    }

    /// What the standard forbids of those of `args` that are constant.
    fn broken_rule(&self, op: Op, args: &[Operand]) -> Option<&'static str> {
        let any_pair = |first: usize, is_wrong: &dyn Fn(f64, f64) -> bool| {
            let mut pairs =
                self.constant_numbers(args[first]).into_iter().zip(self.constant_numbers(args[first + 1]));
            pairs.any(|(a, b)| is_wrong(a, b))
        };
        let scalar = args[0].ty.lane()?.scalar();
        let exceeds_half = |number: &f64| number.abs() > LARGEST_HALF;
        Some(match op {
            Op::Clamp if any_pair(1, &|low, high| low > high) => {
                "needs a lower bound that is not above the upper"
            }
            Op::SmoothStep if any_pair(0, &|from, to| from == to) => "needs edges that differ",
            Op::Pow if any_pair(0, &|base, power| base < 0.0 || base == 0.0 && power <= 0.0) => {
                "has no value for a negative base, nor for zero to a power that is not positive"
            }
            Op::ExtractBits | Op::InsertBits
                if any_pair(args.len() - 2, &|offset, count| offset + count > scalar.bits().into()) =>
            {
                "needs a field that lies within the integer"
            }
            Op::Pack2x16Float | Op::QuantizeToF16
                if self.constant_numbers(args[0]).iter().any(exceeds_half) =>
            {
                "needs numbers that fit in `f16`"
            }
            _ => return None,
        })
    }

    /// The shape of the first argument, with the float that all the arguments convert to.
    fn widest(&self, call: &Call) -> Option<Ty> {
        let lanes = call.args.iter().map(|arg| Some(Operand { ty: arg.ty.lane()?.ty(), ..*arg }));
        let lanes: Vec<_> = lanes.collect::<Option<_>>()?;
        Some(call.args.first()?.ty.with_lane(common_type(&lanes, &lanes, Class::Float)?.lane()?))
    }

    /// The blend may be one scalar for all lanes.
    fn mix(&mut self, call: &mut Call) -> Result<Ty> {
        if let [_, _, blend @ Operand { ty: Ty::Lanes(_, 1), .. }] = *call.args
            && let Some(ty @ Ty::Lanes(lane, 2..)) = self.widest(call)
        {
            self.exactly(call, &[ty, ty, lane.ty()])?;
            call.args[2] = self.splat(call.args[2], ty, blend.span);
        }
        self.alike(call, 3, Class::Float, true)
    }

    fn reduce_scalar(&mut self, op: Op, ty: Ty, call: &Call) -> Result<Operand> {
        match op {
            Op::All | Op::Any => Ok(call.args[0]),
            Op::Length => self.compute(Op::Abs, &call.args, ty, call.span),
            Op::Distance => {
                let between = self.compute(Op::Sub, &call.args, ty, call.span)?;
                self.compute(Op::Abs, &[between], ty, call.span)
            }
            _ => Err(self.cannot_take(call, "vectors")),
        }
    }

    fn ldexp(&mut self, call: &mut Call) -> Result<Operand> {
        let found = call.args.get(..1).and_then(|first| common_type(first, &call.args, Class::Float));
        let (Some(Ty::Lanes(lane, count)), &[_, power]) = (found, &call.args[..]) else {
            return Err(self.cannot_take(call, "a float or a vector of them, and as many lanes of `i32`"));
        };
        let powers = Ty::Lanes(Lane::I32, count);
        if lane.is_abstract() && power.ty == powers.with_lane(Lane::AbstractInt) {
            // Past the range of `i32`, every power gives the same.
            let [low, high] =
                [i32::MIN, i32::MAX].map(|bound| self.number(power.ty, bound.into(), power.span));
            call.args[1] = self.compute(Op::Clamp, &[power, low, high], power.ty, power.span)?;
        }
        let ty = Ty::Lanes(lane, count);
        self.exactly(call, &[ty, powers])?;
        let most = match lane.scalar() {
            Scalar::F16 => 16.0,
            Scalar::F32 => 128.0,
            _ => 1024.0,
        };
        if !self.is_skipped && self.constant_numbers(call.args[1]).iter().any(|&power| power > most) {
            strictly!(self.messages, power.span, "`ldexp` of `{lane}` takes powers up to {most}");
        }
        self.compute(Op::Ldexp, &call.args, ty, call.span)
    }

    pub(super) fn pack_clamped(&mut self, op: Op, call: &mut Call) -> Result<Operand> {
        let (lane, bounds) =
            if op == Op::Pack4xI8 { (Lane::I32, [-128.0, 127.0]) } else { (Lane::U32, [0.0, 255.0]) };
        let ty = Ty::Lanes(lane, 4);
        self.exactly(call, &[ty])?;
        let [low, high] = bounds.map(|bound| self.number(ty, bound, call.span));
        let bytes = self.compute(Op::Clamp, &[call.args[0], low, high], ty, call.span)?;
        self.compute(op, &[bytes], Ty::U32, call.span)
    }

    /// `modf` or `frexp`.
    pub(super) fn split(&mut self, call: &mut Call) -> Result<Operand> {
        let ty = self.alike(call, 1, Class::Float, true)?;
        let (x, span, result) =
            (call.args[0], call.span, self.tables.types.result_of(self.b.module, call.name, ty));
        let parts = if call.name == "modf" {
            let whole = self.compute(Op::Trunc, &[x], ty, span)?;
            [self.compute(Op::Sub, &[x, whole], ty, span)?, whole]
        } else {
            let Ty::Struct(id) = result else { unreachable!("it is a struct") };
            let lane = self.tables.types[id].members[1].ty.lane().expect("it has lanes");
            let fraction = self.compute(Op::FrexpFraction, &[x], ty, span)?;
            let exponent = self.compute(Op::FrexpExponent, &[x], ty.with_lane(Lane::I32), span)?;
            [fraction, self.cast(exponent, lane, span)?]
        };
        self.compose(result, &parts, span)
    }

    pub(super) fn select(&mut self, call: &mut Call) -> Result<Operand> {
        if let [_, _, condition] = *call.args
            && let Some(ty @ Ty::Lanes(lane, _)) = common_type(&call.args[..2], &call.args, Class::Any)
            && (condition.ty == Ty::BOOL || condition.ty == ty.with_lane(Lane::BOOL))
        {
            self.convert_lanes(&mut call.args[..2], lane)?;
            return self.compute(Op::Select, &[condition, call.args[1], call.args[0]], ty, call.span);
        }
        Err(self.cannot_take(call, "two scalars or vectors of one type, and a `bool` or one for each lane"))
    }

    pub(super) fn bitcast(&mut self, ty: Ty, call: &mut Call) -> Result<Operand> {
        let [mut operand] = *call.args else { return Err(self.cannot_take(call, "one argument")) };
        // An abstract integer may be too large for the `i32` that it would otherwise become.
        if operand.ty.lane() == Some(Lane::AbstractInt)
            && operand.ty.with_lane(Lane::U32) == ty
            && self.constant_numbers(operand).iter().all(|&number| number >= 0.0)
        {
            return self.convert(operand, ty);
        }
        operand = self.concretize(operand)?;
        let bytes = |ty| match ty {
            Ty::Lanes(lane, count) if lane != Lane::BOOL => Some(lane.scalar().bytes() * u32::from(count)),
            _ => None,
        };
        if bytes(ty).is_none() || bytes(ty) != bytes(operand.ty) {
            let error = error!(
                MISMATCH,
                call.span,
                "`bitcast` cannot make {} from {}",
                self.show(ty),
                self.show(operand.ty)
            );
            return Err(error.note("it goes between numbers, or vectors of them, of one size").into());
        }
        if operand.ty == ty { Ok(operand) } else { self.compute(Op::Bitcast, &[operand], ty, call.span) }
    }
}
