//! Pure ops. On constant expressions the IR's evaluator gives the value, and what is total there is an error here:
//! overflow, and a result that is no number.

use kiln_ir::eval::{Kernel, Machine, Words, evaluate};
use kiln_ir::{ConstId, Diagnostic, Op, Scalar, Span, Type, Value, Values};
use smallvec::SmallVec;

use super::convert::phase_of;
use super::{Code, Operand, Phase};
use crate::errors::Result;
use crate::syntax::Lane;
use crate::types::Ty;

impl Code<'_> {
    /// `op` on scalars, vectors and matrices of the types that it takes. Only `ExtractDynamic` may take an array.
    #[inline]
    pub(super) fn compute(&mut self, op: Op, args: &[Operand], ty: Ty, span: Span) -> Result<Operand> {
        let (phase, ir) = (phase_of(args), self.ir(ty));
        let value = match phase {
            Phase::Const => self.fold(op, args, ir, span)?.into(),
            _ => self.emit(op, &args.iter().map(|arg| arg.value).collect::<Values>(), ir, span),
        };
        Ok(Operand { ty, value, phase, span })
    }

    /// Fails, unless the expression at hand is not evaluated.
    pub(super) fn no_value(&self, error: Diagnostic) -> Result<()> {
        if self.is_skipped { Ok(()) } else { Err(error.into()) }
    }

    /// The bits of each lane of a constant expression; none for any other expression.
    pub(super) fn constant_words(&self, operand: Operand) -> Words {
        match (operand.phase, operand.value) {
            (Phase::Const, Value::Const(id)) => self.b.module.const_words(id).unwrap_or_default(),
            _ => Words::new(),
        }
    }

    /// [`Code::constant_words`] as numbers.
    pub(super) fn constant_numbers(&self, operand: Operand) -> Words<f64> {
        let scalar = operand.ty.lane().map_or(Scalar::Bool, Lane::scalar);
        self.constant_words(operand).into_iter().map(|bits| scalar.decode(bits)).collect()
    }

    fn fold(&mut self, op: Op, args: &[Operand], result: Type, span: Span) -> Result<ConstId> {
        let words: SmallVec<[Words; 3]> = args.iter().map(|&arg| self.constant_words(arg)).collect();
        let steps: SmallVec<[Words<Step>; 3]> =
            words.iter().map(|words| words.iter().copied().map(Step::given).collect()).collect();
        let operands: SmallVec<[(Type, &[Step]); 3]> =
            args.iter().zip(&steps).map(|(arg, steps)| (self.b.type_of(arg.value), &steps[..])).collect();
        let (lane, scalar) =
            (args[0].ty.lane().expect("it has lanes"), result.scalar().expect("it has lanes"));
        let mut machine = Watchful { float: Some(scalar).filter(|&it| it.is_float() && it == lane.scalar()) };
        let last = evaluate(&mut machine, op, &operands, result).expect("an op that calculates");
        let value: Words = last.iter().map(|step| step.bits).collect();
        let has_overflowed = last.iter().any(|step| step.has_overflowed);

        let is_finite =
            |scalar: Scalar, words: &[u64]| words.iter().all(|&bits| scalar.decode(bits).is_finite());
        let is_nan = value.iter().any(|&bits| scalar.decode(bits).is_nan());
        let overflows = match lane {
            Lane::AbstractInt if !scalar.is_float() => overflows_abstract_int(op, &words),
            _ => has_overflowed || !is_finite(scalar, &value),
        };
        // An infinity that was given, by way of `bitcast`, is the author's wish.
        let mut given = operands.iter().zip(&words);
        if overflows && given.all(|((ty, _), words)| ty.scalar().is_some_and(|it| is_finite(it, words))) {
            let ty = if scalar == lane.scalar() { lane } else { Lane::Of(scalar) };
            let what = if is_nan && !has_overflowed {
                "is not a number".into()
            } else {
                format!("is out of the range of `{ty}`")
            };
            let message = format!("the value of {} {what}", self.quote(span));
            if op != Op::Bitcast || lane.is_abstract() {
                self.no_value(error!(NO_VALUE, span, "{message}"))?;
            } else if !self.is_skipped {
                strictly!(self.messages, span, "{message}");
            }
        }
        Ok(self.b.module.const_from_words(result, &value))
    }
}

/// Computes at once, and notes a step that gives an infinity, which a later step could hide.
struct Watchful {
    /// The type of the steps, if that is a float.
    float: Option<Scalar>,
}

#[derive(Clone, Copy)]
struct Step {
    bits: u64,
    /// In this step or one that led to it.
    has_overflowed: bool,
}

impl Step {
    fn given(bits: u64) -> Self {
        Self { bits, has_overflowed: false }
    }
}

impl Machine for Watchful {
    type Word = Step;

    fn constant(&mut self, bits: u64) -> Step {
        Step::given(bits)
    }

    fn apply(&mut self, kernel: Kernel, args: &[Step]) -> Step {
        let bits = kernel.call(&args.iter().map(|arg| arg.bits).collect::<Words>());
        let is_infinite = self.float.is_some_and(|float| float.decode(bits).is_infinite());
        Step { bits, has_overflowed: is_infinite || args.iter().any(|arg| arg.has_overflowed) }
    }

    fn choose(&mut self, condition: Step, a: Step, b: Step) -> Step {
        let chosen = if condition.bits != 0 { a } else { b };
        Step { has_overflowed: chosen.has_overflowed || condition.has_overflowed, ..chosen }
    }
}

/// Concrete integers wrap, and abstract ones must not.
fn overflows_abstract_int(op: Op, args: &[Words]) -> bool {
    let lanes = |position: usize| args[position].iter().map(|&bits| bits as i64);
    let mut pairs = lanes(0).zip(lanes(args.len() - 1));
    match op {
        Op::Add => pairs.any(|(a, b)| a.checked_add(b).is_none()),
        Op::Sub => pairs.any(|(a, b)| a.checked_sub(b).is_none()),
        Op::Mul => pairs.any(|(a, b)| a.checked_mul(b).is_none()),
        Op::Dot => pairs.try_fold(0i64, |sum, (a, b)| sum.checked_add(a.checked_mul(b)?)).is_none(),
        _ => false,
    }
}
