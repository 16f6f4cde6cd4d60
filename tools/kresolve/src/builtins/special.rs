//! The functions that no target has an instruction for, spelled in ops so that all targets compute them alike.
//!
//! Each polynomial is a minimax fit on its interval, with an error below a tenth of the last place of an `f32`.

use kiln_ir::codes::*;
use kiln_ir::{Class, Op, Scalar, Span};

use super::Call;
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Term, Typed};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Erf,
    Log1p,
    Expm1,
    CopySign,
}

/// `erf(x) / x` in `x²`, up to 1.
const ERF_NEAR: &[f64] =
    &[1.12837911, -0.37612626, 0.112836003, -0.0268544443, 0.00518953567, -0.000802084222, 7.88912294e-5];
/// `log2(1 - erf(x))` in `x - 1`, from 0 to 3.
const ERF_FAR: &[f64] =
    &[-2.66841674, -3.80722427, -1.2163626, -0.0598728359, 0.014269541, -0.00263459701, 0.000267726806];
/// From here on `erf` rounds to 1.
const ERF_END: f64 = 4.0;
/// `(exp(x) - 1 - x) / x²`, from -1 to 1.
const EXPM1_NEAR: &[f64] = &[
    0.5,
    0.166666672,
    0.0416667834,
    0.00833328255,
    0.00138844701,
    0.000198476933,
    2.54121624e-5,
    2.7570527e-6,
];
/// `(atanh(s) / s - 1) / s²` in `s²`, up to 1/9.
const ATANH_NEAR: &[f64] = &[0.333333373, 0.199994385, 0.143084422, 0.107138291, 0.121504672];

/// Computes on the lanes of one type, and folds what is constant.
struct Formula<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    span: Span,
}

impl Resolver<'_> {
    pub(super) fn special(&mut self, function: Special, args: Vec<Arg>, call: Call) -> Res<Term> {
        let (count, class, floats) = match function {
            Special::CopySign => (2, Class::Float, "two scalars or vectors of floats, of one type"),
            _ => (1, Class::NarrowFloat, "scalars or vectors of `f32` or `f16`"),
        };
        if args.len() != count {
            return Err(call.miscounted(count).into());
        }
        let span = call.span;
        let scalar =
            Some(self.common_scalar(&args)).filter(|scalar| scalar.is_float()).unwrap_or(Scalar::F32);
        let operands = args.iter().map(|arg| self.made_of(arg, scalar)).collect::<Res<Vec<_>>>()?;
        let fits = |it: &Typed| {
            it.ty == operands[0].ty && it.ty.as_lanes().is_some_and(|(own, _)| class.admits(own))
        };
        if !operands.iter().all(fits) {
            let error = error!(E0351, span, "`{}` cannot take {}", call.name, self.describe_all(&args));
            return Err(error.note(format!("it takes {floats}")).into());
        }
        let wide = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
        let operands: Vec<_> =
            operands.into_iter().map(|operand| self.convert(operand, wide, span)).collect();
        let mut formula = Formula { resolver: self, span };
        let result = match function {
            Special::Erf => formula.erf(operands[0]),
            Special::Log1p => formula.log1p(operands[0]),
            Special::Expm1 => formula.expm1(operands[0]),
            Special::CopySign => formula.copy_sign(operands[0], operands[1]),
        };
        Ok(self.convert(result, scalar, span).folded().into())
    }
}

/// Each function chooses with a test that NaN fails, towards the arm that passes NaN on.
impl Formula<'_, '_> {
    fn erf(&mut self, x: Typed) -> Typed {
        let square = self.op(Op::Mul, [x, x]);
        let ratio = self.polynomial(square, ERF_NEAR);
        let near = self.op(Op::Mul, [x, ratio]);

        let size = self.op(Op::Abs, [x]);
        let held = self.with(Op::Min, size, ERF_END);
        let beyond = self.with(Op::Sub, held, 1.0);
        let power = self.polynomial(beyond, ERF_FAR);
        let (one, rest) = (self.number(x, 1.0), self.op(Op::Exp2, [power]));
        let far = self.op(Op::Sub, [one, rest]);
        let far = self.copy_sign(far, x);

        let is_far = self.with(Op::Ge, size, 1.0);
        self.op(Op::Select, [is_far, far, near])
    }

    /// A GPU's `log` has only an absolute accuracy from 1/2 to 2. There this is `2 atanh(s)` with `s = x / (2 + x)`,
    /// which is `x - s (x - 2 s² P)`: the division's error then falls on the lesser term.
    fn log1p(&mut self, x: Typed) -> Typed {
        let divisor = self.with(Op::Add, x, 2.0);
        let s = self.op(Op::Div, [x, divisor]);
        let square = self.op(Op::Mul, [s, s]);
        let (series, factor) = (self.polynomial(square, ATANH_NEAR), self.with(Op::Mul, square, -2.0));
        let (excess, negated) = (self.op(Op::Fma, [factor, series, x]), self.op(Op::Neg, [s]));
        let near = self.op(Op::Fma, [negated, excess, x]);

        let sum = self.with(Op::Add, x, 1.0);
        let far = self.op(Op::Log, [sum]);
        let sides = [self.with(Op::Lt, x, -0.5), self.with(Op::Gt, x, 1.0)];
        let is_far = self.op(Op::Or, sides);
        self.op(Op::Select, [is_far, far, near])
    }

    fn expm1(&mut self, x: Typed) -> Typed {
        let (square, series) = (self.op(Op::Mul, [x, x]), self.polynomial(x, EXPM1_NEAR));
        let near = self.op(Op::Fma, [square, series, x]);
        let (power, size) = (self.op(Op::Exp, [x]), self.op(Op::Abs, [x]));
        let (far, is_far) = (self.with(Op::Sub, power, 1.0), self.with(Op::Gt, size, 1.0));
        self.op(Op::Select, [is_far, far, near])
    }

    fn copy_sign(&mut self, size: Typed, sign: Typed) -> Typed {
        let float = self.resolver.b.type_of(size.value);
        let scalar = float.scalar().expect("lanes").unsigned();
        let (words, top) = (float.with_scalar(scalar), 1 << (scalar.bits() - 1));
        let parts = [(size, top - 1), (sign, top)].map(|(whole, mask)| {
            let bits = self.resolver.compute_as(Op::Bitcast, &[whole], Some(words), self.span);
            let mask = Typed::constant(self.resolver.b.bits(words, mask), bits.ty);
            self.op(Op::And, [bits, mask])
        });
        let joined = self.op(Op::Or, parts);
        self.resolver.compute_as(Op::Bitcast, &[joined], Some(float), self.span)
    }

    /// The coefficients start with the constant one.
    fn polynomial(&mut self, x: Typed, coefficients: &[f64]) -> Typed {
        let terms: Vec<_> = coefficients.iter().rev().map(|&number| self.number(x, number)).collect();
        terms.into_iter().reduce(|sum, term| self.op(Op::Fma, [sum, x, term])).expect("a coefficient")
    }

    fn op<const COUNT: usize>(&mut self, op: Op, operands: [Typed; COUNT]) -> Typed {
        self.resolver.compute(op, &operands, self.span)
    }

    fn with(&mut self, op: Op, x: Typed, number: f64) -> Typed {
        let number = self.number(x, number);
        self.op(op, [x, number])
    }

    fn number(&mut self, like: Typed, number: f64) -> Typed {
        let b = &mut self.resolver.b;
        Typed::constant(b.number(b.type_of(like.value), number), like.ty)
    }
}
