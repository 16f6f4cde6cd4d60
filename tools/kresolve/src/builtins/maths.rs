//! The intrinsics that take values. Most are one op, whose row in the IR's table says what it takes.

use kiln_ir::codes::*;
use kiln_ir::{Class, Combiner, Effects, Op, Scalar, Scope, Signature, Span, Stage, Type};
use kiln_syntax::counted;

use super::Call;
use crate::literal::{Literal, holds};
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Operand, Term, Typed};
use crate::types::{FieldDef, StructDef, Ty};

/// A parameter that does not have the type of the first.
#[derive(Clone, Copy)]
enum Other {
    Fixed(Type),
    /// An `i32` or a `u32`, taken as a `u32`.
    Count,
    /// The scalar of the first.
    Lane,
    /// An `i32` for each lane of the first.
    Powers,
}

impl<'a> Resolver<'a> {
    pub(super) fn op_intrinsic(&mut self, op: Op, mut args: Vec<Arg>, call: Call) -> Res<Term> {
        if op == Op::Select {
            return self.select(&args, call);
        }
        if matches!(op, Op::Min | Op::Max | Op::Clamp) {
            self.spread_scalars(&mut args, call)?;
        }
        self.note_stages(op, call);
        self.apply(op, &args, call)
    }

    /// Repeats each scalar among `args` to fill the lanes of a vector among them.
    fn spread_scalars(&mut self, args: &mut [Arg], call: Call) -> Res<()> {
        let (Some(lanes @ 2..), scalar) =
            (args.iter().filter_map(Arg::lanes).max(), self.common_scalar(&*args))
        else {
            return Ok(());
        };
        for arg in args.iter_mut().filter(|arg| arg.lanes() == Some(1)) {
            self.require_kiln(arg.span, format_args!("a scalar beside a vector in `{}`", call.name))?;
            arg.operand = match arg.literal() {
                Some(lane) => Operand::Literal(Literal::from_lanes(vec![lane.clone(); lanes.into()])),
                None => self
                    .made_of(arg, scalar)
                    .map(|lane| Operand::Typed(self.widen(lane, lanes, call.span)))?,
            };
        }
        Ok(())
    }

    pub(super) fn mix(&mut self, mut args: Vec<Arg>, call: Call) -> Res<Term> {
        if args.len() != 3 {
            return Err(call.miscounted(3).into());
        }
        if let (Some(lanes @ 2..), Some(1)) = (args[0].lanes(), args[2].lanes()) {
            let scalar = Some(self.common_scalar(&args)).filter(|scalar| scalar.is_float());
            let blend = self.made_of(&args[2], scalar.unwrap_or(Scalar::F32))?;
            args[2] = Arg::new(self.widen(blend, lanes, call.span), args[2].span);
        }
        self.apply(Op::Mix, &args, call)
    }

    /// `frexp` and `modf`, which give structs as in WGSL.
    pub(super) fn split_float(&mut self, is_frexp: bool, call: Call<'a, '_>) -> Res<Term> {
        let (args, span) = (self.args(call.exactly::<1>()?)?, call.span);
        let whole = self.made_of(&args[0], Scalar::F32)?;
        if !whole.ty.as_lanes().is_some_and(|(scalar, _)| Class::Float.admits(scalar)) {
            return Err(self.refusal(Op::Trunc, &args, call).into());
        }
        let (name, second, parts) = if is_frexp {
            (
                "FrexpResult",
                "exp",
                [Op::FrexpFraction, Op::FrexpExponent].map(|op| self.compute(op, &[whole], span)),
            )
        } else {
            let integral = self.compute(Op::Trunc, &[whole], span);
            ("ModfResult", "whole", [self.compute(Op::Sub, &[whole, integral], span), integral])
        };
        let ty = self.result_structs.get(&(name, whole.ty)).copied().unwrap_or_else(|| {
            let mut definition = StructDef::new(name.into(), Span::NONE, Some(kiln_ir::Layout::Std430));
            let fields = ["fract", second].into_iter().zip(parts);
            definition.fields =
                fields.map(|(name, part)| (name.into(), FieldDef::new(part.ty, Span::NONE))).collect();
            self.add_struct(definition)
        });
        self.result_structs.insert((name, whole.ty), ty);
        Ok(self.assemble(ty, &parts, span).folded().into())
    }

    pub(super) fn pack_clamped(&mut self, scalar: Scalar, call: Call<'a, '_>) -> Res<Term> {
        let ([lanes], ty) = (call.exactly()?, Type::vector(scalar, 4));
        let lanes = self.value(lanes, Some(ty.into()))?;
        let (pack, limits) =
            if scalar.is_signed() { (Op::Pack4xI8, [-128.0, 127.0]) } else { (Op::Pack4xU8, [0.0, 255.0]) };
        let [low, high] = limits.map(|limit| Typed::constant(self.b.number(ty, limit), lanes.ty));
        let clamped = self.compute(Op::Clamp, &[lanes, low, high], call.span);
        Ok(self.compute(pack, &[clamped], call.span).folded().into())
    }

    pub(super) fn bitcast(&mut self, ty: Ty, call: Call<'a, '_>) -> Res<Term> {
        let [expr] = call.exactly()?;
        let (arg, ir) = (self.arg(expr)?, self.ir(ty));
        // An untyped number is as wide as the result.
        let bytes = u8::try_from(self.b.module.types.size(ir)).ok().map(u32::from);
        let scalar = match (arg.literal(), bytes.filter(|_| arg.lanes() == Some(1))) {
            (Some(&Literal::Int(number, _)), Some(bytes))
                if let Some(integer) = Scalar::integer_of(bytes * 8, number < 0) =>
            {
                integer
            }
            (Some(Literal::Float(_)), Some(2)) => Scalar::F16,
            (Some(Literal::Float(_)), Some(8)) => Scalar::F64,
            _ => self.common_scalar([&arg]),
        };
        let from = self.made_of(&arg, scalar)?;
        match self.try_compute(Op::Bitcast, &[from], Some(ir), call.span) {
            Ok(Some(_)) if from.ty == ty => Ok(from.into()),
            Ok(Some(cast)) => Ok(cast.retyped(ty).folded().into()),
            _ => {
                let error = error!(
                    E0351,
                    call.span,
                    "`bitcast` cannot make {} from {}",
                    self.show(ty),
                    self.show(from.ty)
                );
                Err(error.note("both are numeric scalars or vectors, of one size in bytes").into())
            }
        }
    }

    /// Takes an `i32` or a `u32`, and gives a `u32`.
    pub(super) fn count_operand(&mut self, arg: &Arg) -> Res<Typed> {
        let count = self.coerce(arg, arg.operand.ty().filter(|&ty| ty == Ty::I32).unwrap_or(Ty::U32))?;
        Ok(self.convert(count, Scalar::U32, arg.span))
    }

    pub(super) fn note_stages(&mut self, op: Op, Call { name, span, .. }: Call) {
        let stages: &[Stage] = match op {
            _ if op.needs_fragment_stage() => &[Stage::Fragment],
            Op::Barrier(barrier) if barrier.scope == Scope::Device => return,
            Op::Barrier(_)
            | Op::Builtin(_)
            | Op::CopyCommit
            | Op::CopyWait(_)
            | Op::CoopLoad(_)
            | Op::CoopStore(_)
            | Op::CoopMultiplyAdd
            | kiln_ir::extended_matrix_op!() => &[Stage::Compute],
            _ if op.effects().convergent => &[Stage::Compute, Stage::Fragment],
            _ => return,
        };
        self.needs_stage(stages, span, format_args!("`{name}`"));
    }

    pub(super) fn apply(&mut self, op: Op, args: &[Arg], call: Call) -> Res<Term> {
        let (alike, others) = parameters(op);
        if args.len() != alike + others.len() {
            return Err(call.miscounted(alike + others.len()).into());
        }
        let (first, rest) = args.split_at(alike);
        let wide = others.is_empty().then(|| self.untyped_scalar(op, first)).flatten();
        let scalar = match wide.unwrap_or_else(|| self.common_scalar(first)) {
            Scalar::I32 if class(op) == Class::Float && self.is_kiln() => Scalar::F32,
            scalar => scalar,
        };
        let mut operands = first.iter().map(|arg| self.made_of(arg, scalar)).collect::<Res<Vec<_>>>()?;
        let lanes = first.first().and_then(Arg::lanes).unwrap_or(1);
        for (arg, other) in rest.iter().zip(others) {
            operands.push(match other {
                Other::Fixed(ty) => self.coerce(arg, ty.into())?,
                Other::Count => self.count_operand(arg)?,
                Other::Lane => self.coerce(arg, scalar.ty().into())?,
                Other::Powers => self.coerce(arg, Ty::vector(Scalar::I32, lanes))?,
            });
        }
        let is_refused = operands.iter().any(|operand| operand.ty.as_ir().is_none())
            || op == Op::Not && scalar != Scalar::Bool;
        let result = if is_refused { None } else { self.evaluate(op, &operands, lanes, call.span) };
        let result = result.ok_or_else(|| self.refusal(op, args, call))?;
        let is_plain = match op {
            Op::Abs | Op::Sign => !scalar.is_unsigned(),
            Op::Clamp | Op::Dot => scalar.is_float(),
            Op::Reflect => lanes == 3,
            Op::Length | Op::Distance | Op::All | Op::Any | Op::Not => lanes > 1,
            _ => true,
        };
        if !is_plain {
            self.require_kiln(
                call.span,
                format_args!("`{}` on {}", call.name, self.describe(&args[0].operand)),
            )?;
        }
        let untyped = wide.and(result).and_then(|result| self.untype(result.value.as_const()?));
        let untyped =
            untyped.map(|literal| literal.after(args.iter().find_map(|arg| arg.literal()?.truncation())));
        Ok(untyped.map_or_else(|| result.map(Typed::folded).into(), Term::from))
    }

    /// `None` if the operands do not fit.
    fn evaluate(&mut self, op: Op, operands: &[Typed], lanes: u8, span: Span) -> Option<Option<Typed>> {
        let scalar = operands.first().and_then(|first| first.ty.as_lanes()).map(|(scalar, _)| scalar);
        match (op, scalar) {
            (Op::All | Op::Any, Some(Scalar::Bool)) if lanes == 1 => Some(Some(operands[0])),
            (Op::Length, Some(scalar)) if lanes == 1 && scalar.is_float() => {
                self.try_compute(Op::Abs, operands, None, span).ok()
            }
            (Op::Distance, Some(_)) if lanes == 1 => {
                let difference = self.try_compute(Op::Sub, operands, None, span).ok()??;
                self.evaluate(Op::Length, &[difference], lanes, span)
            }
            // No target takes derivatives of other floats.
            (Op::Derivative(..), Some(scalar @ (Scalar::F16 | Scalar::F64))) => {
                let single = self.convert(operands[0], Scalar::F32, span);
                let slope = self.compute(op, &[single], span);
                Some(Some(self.convert(slope, scalar, span)))
            }
            _ => self.try_compute(op, operands, None, span).ok(),
        }
    }

    /// The 64-bit scalar to fold in, if `op` on these arguments gives an untyped result.
    fn untyped_scalar(&self, op: Op, args: &[Arg]) -> Option<Scalar> {
        let lanes = args.iter().map(|arg| arg.literal()?.lanes()).collect::<Option<Vec<_>>>()?.concat();
        let fits_i64 =
            lanes.iter().all(|lane| matches!(*lane, Literal::Int(number, _) if holds(Scalar::I64, number)));
        match op {
            Op::Min | Op::Max | Op::Abs | Op::Sign | Op::Clamp | Op::Dot if fits_i64 => Some(Scalar::I64),
            _ if op.is_transcendental() || op == Op::QuantizeToF16 || op.effects() != Effects::PURE => None,
            _ => (lanes.iter().any(Literal::is_float) && matches!(class(op), Class::Float | Class::Number))
                .then_some(Scalar::F64),
        }
    }

    fn select(&mut self, args: &[Arg], call: Call) -> Res<Term> {
        let [condition, if_true, if_false] = args else { return Err(call.miscounted(3).into()) };
        let test = self.concrete(condition)?;
        let fits = |lanes: Option<u8>| {
            test.ty == Ty::BOOL || lanes.is_some_and(|lanes| test.ty == Ty::vector(Scalar::Bool, lanes))
        };
        if let (Some(a), Some(b)) = (if_true.literal(), if_false.literal())
            && a.lanes().is_some()
            && a.has_shape_of(b)
            && fits(if_true.lanes())
        {
            let mut arms = [a.clone(), b.clone()];
            self.unify_literals(&mut arms, call.span)?;
            return Ok(Term::Operand(Operand::Choice(test, Box::new(arms))));
        }
        let scalar = self.common_scalar([if_true, if_false]);
        let (a, b) = (self.made_of(if_true, scalar)?, self.made_of(if_false, scalar)?);
        if a.ty != b.ty || !fits(if_true.lanes()) || self.is_handle(a.ty) {
            return Err(self.refusal(Op::Select, args, call).into());
        }
        if a.ty.as_lanes().is_none() {
            self.require_kiln(call.span, format_args!("`select` on {}", self.show(a.ty)))?;
        }
        Ok(self.compute(Op::Select, &[test, a, b], call.span).retyped(a.ty).folded().into())
    }

    fn refusal(&self, op: Op, args: &[Arg], call: Call) -> kiln_ir::Diagnostic {
        let numbers = match class(op) {
            _ if op.is_transcendental() => "`f32` or `f16`",
            _ if op == Op::QuantizeToF16 => "`f32`",
            _ if op == Op::Not => "bools",
            Class::Float => "floats",
            Class::Integer => "integers",
            Class::Bool => "bools",
            _ if matches!(op, Op::SubgroupCombine(it, _) | Op::SubgroupCombineCluster(it) if matches!(it, Combiner::And | Combiner::Or | Combiner::Xor)) => {
                "integers"
            }
            _ => "numbers",
        };
        let (count, _) = parameters(op);
        let same = if count > 1 { ", all of one type" } else { "" };
        let takes = match (op, op.signature()) {
            (Op::Select, _) => "a bool, or one for each lane, and then two values of one type".into(),
            (Op::Transpose, _) => "a matrix".into(),
            (Op::Inverse | Op::Determinant, _) => "a square matrix".into(),
            (Op::Cross, _) => "two `vec3` of one float type".into(),
            (Op::CoopMultiplyAdd, _) => {
                "an M x K `a`, a K x N `b` and an M x N `acc`, of one scope, whose scalars agree".into()
            }
            (Op::Refract, _) | (_, Signature::Vector(..) | Signature::Reduce(..)) => {
                format!("{} of {numbers}{same}", counted(count, "vector"))
            }
            _ => format!("scalars or vectors of {numbers}{same}"),
        };
        let error = error!(E0351, call.span, "`{}` cannot take {}", call.name, self.describe_all(args));
        self.with_storage_float_help(error.note(format!("it takes {takes}")), args)
    }
}

/// How many parameters of one type `op` starts with, and those that follow.
fn parameters(op: Op) -> (usize, Vec<Other>) {
    match (op, op.signature()) {
        (
            _,
            Signature::Lanes(count, _)
            | Signature::Test(count, _)
            | Signature::Vector(count, _)
            | Signature::Reduce(count, _),
        ) => (count, Vec::new()),
        (_, Signature::Exchange) => (1, vec![Other::Count]),
        (_, Signature::Fixed(types, _)) => (0, types.iter().copied().map(Other::Fixed).collect()),
        (Op::ExtractBits, _) => (1, vec![Other::Count; 2]),
        (Op::InsertBits, _) => (2, vec![Other::Count; 2]),
        (Op::Ldexp, _) => (1, vec![Other::Powers]),
        (Op::Refract, _) => (2, vec![Other::Lane]),
        (Op::CoopMultiplyAdd, _) => (3, Vec::new()),
        (Op::Builtin(_), _) => (0, Vec::new()),
        _ => (1, Vec::new()),
    }
}

/// How many of its first operands `op` needs to be of one type.
pub(super) fn alike_operands(op: Op) -> usize {
    parameters(op).0
}

fn class(op: Op) -> Class {
    match (op, op.signature()) {
        (
            _,
            Signature::Lanes(_, class)
            | Signature::Test(_, class)
            | Signature::Vector(_, class)
            | Signature::Reduce(_, class),
        ) => class,
        (Op::ExtractBits | Op::InsertBits, _) => Class::Integer,
        (Op::Ldexp | Op::Refract, _) => Class::Float,
        _ => Class::Any,
    }
}
