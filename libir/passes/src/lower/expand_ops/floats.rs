//! Expansions of lane-by-lane ops on `f32` and `f64`.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use kiln_ir::{Op, Scalar, Type, Value};

use super::Expander;
use crate::lower::scalar_of;

/// Below this, the hyperbolic functions' formulas cancel, and their series take over.
const SERIES_LIMIT: f64 = 0.25;
/// Above this, `x * x + 1` is `x * x` in `f32`.
const HUGE: f64 = 4096.0;

impl Expander<'_, '_> {
    pub(super) fn on_floats(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        Some(match (op, args) {
            (Op::Rem | Op::Mod, &[x, y]) => {
                let quotient = self.op(Op::Div, args);
                let whole = self.op(if op == Op::Rem { Op::Trunc } else { Op::Floor }, &[quotient]);
                let taken = self.mul(y, whole);
                self.sub(x, taken)
            }
            (Op::Fma, &[x, y, addend]) => {
                let product = self.mul(x, y);
                self.add(product, addend)
            }
            (Op::Fract, &[x]) => {
                let whole = self.op(Op::Floor, args);
                self.sub(x, whole)
            }
            (Op::Round, &[x]) => self.round(x),
            (Op::Saturate, &[x]) => {
                let operands = [x, self.like(x, 0.0), self.like(x, 1.0)];
                self.op(Op::Clamp, &operands)
            }
            (Op::Rsqrt, _) => {
                let root = self.op(Op::Sqrt, args);
                self.onto(Op::Div, 1.0, root)
            }
            (Op::Radians, &[x]) => self.with(Op::Mul, x, PI / 180.0),
            (Op::Degrees, &[x]) => self.with(Op::Mul, x, 180.0 / PI),
            (Op::Mix, &[from, to, t]) => {
                let rest = self.onto(Op::Sub, 1.0, t);
                let terms = [self.mul(from, rest), self.mul(to, t)];
                self.op(Op::Add, &terms)
            }
            (Op::Step, &[_, x]) => {
                let operands = [self.op(Op::Le, args), self.like(x, 1.0), self.like(x, 0.0)];
                self.op(Op::Select, &operands)
            }
            (Op::SmoothStep, &[from, to, x]) => {
                let operands = [self.sub(x, from), self.sub(to, from)];
                let t = self.op(Op::Div, &operands);
                let t = self.op(Op::Saturate, &[t]);
                let (square, ease) = (self.mul(t, t), self.polynomial(t, &[3.0, -2.0]));
                self.mul(square, ease)
            }
            (Op::QuantizeToF16, &[x]) => {
                let narrow = self.convert(x, Scalar::F16);
                self.b.convert(narrow, ty)
            }
            (Op::IsNan | Op::IsInf, &[x]) => self.classify(op, x),
            (Op::Ldexp, &[x, power]) => self.ldexp(x, power),
            (Op::FrexpFraction | Op::FrexpExponent, &[x]) => self.frexp(op, x),
            _ => return self.transcendental(op, args),
        })
    }

    /// Ties go to the even neighbour. Every step is exact.
    fn round(&mut self, x: Value) -> Value {
        let whole = self.op(Op::Trunc, &[x]);
        let (rest, half) = (self.sub(x, whole), self.with(Op::Mul, whole, 0.5));
        let (distance, pairs) = (self.op(Op::Abs, &[rest]), self.op(Op::Trunc, &[half]));
        let odd_tie = [self.with(Op::Eq, distance, 0.5), self.op(Op::Ne, &[pairs, half])];
        let reasons = [self.with(Op::Gt, distance, 0.5), self.op(Op::And, &odd_tie)];
        let (goes_out, step) = (self.op(Op::Or, &reasons), self.op(Op::Sign, &[x]));
        let outer = self.op(Op::Add, &[whole, step]);
        self.select(goes_out, outer, whole)
    }

    fn transcendental(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        Some(match (op, args) {
            (Op::Exp, &[x]) => {
                let scaled = self.with(Op::Mul, x, LOG2_E);
                self.op(Op::Exp2, &[scaled])
            }
            (Op::Log, _) => {
                let binary = self.op(Op::Log2, args);
                self.with(Op::Mul, binary, LN_2)
            }
            (Op::Pow, &[base, power]) => {
                let logarithm = self.op(Op::Log2, &[base]);
                let scaled = self.mul(power, logarithm);
                // Without this, 0 to the power of 0 would be NaN.
                let is_zeroth = self.with(Op::Eq, power, 0.0);
                let scaled = self.select(is_zeroth, power, scaled);
                self.op(Op::Exp2, &[scaled])
            }
            (Op::Tan, _) => {
                let operands = [self.op(Op::Sin, args), self.op(Op::Cos, args)];
                self.op(Op::Div, &operands)
            }
            (Op::Asin | Op::Acos, &[x]) => {
                let (below, above) = (self.onto(Op::Sub, 1.0, x), self.with(Op::Add, x, 1.0));
                let square = self.mul(below, above);
                let other = self.op(Op::Sqrt, &[square]);
                self.op(Op::Atan2, &if op == Op::Asin { [x, other] } else { [other, x] })
            }
            (Op::Atan, &[x]) => {
                let one = self.like(x, 1.0);
                self.op(Op::Atan2, &[x, one])
            }
            (Op::Atan2, &[y, x]) => self.atan2(y, x),
            (Op::Cosh, &[x]) => {
                let size = self.op(Op::Abs, &[x]);
                let halves = self.half_exponentials(size);
                self.op(Op::Add, &halves)
            }
            (Op::Acosh, &[x]) => self.log_of_sum_with_root(x, -1.0),
            (Op::Sinh | Op::Tanh | Op::Asinh | Op::Atanh, &[x]) => self.odd_hyperbolic(op, x),
            _ => return None,
        })
    }

    /// `coefficients[0] + coefficients[1] * x + ..`.
    fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let highest = self.like(x, coefficients[coefficients.len() - 1]);
        coefficients.iter().rev().skip(1).fold(highest, |sum, &coefficient| {
            let coefficient = self.like(x, coefficient);
            self.multiply_add(sum, x, coefficient)
        })
    }

    /// `coefficients[0] * x + coefficients[1] * x^3 + ..`.
    fn odd_polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let square = self.mul(x, x);
        let factor = self.polynomial(square, coefficients);
        self.mul(x, factor)
    }

    fn atan2(&mut self, y: Value, x: Value) -> Value {
        // Abramowitz and Stegun, 4.4.49: within 2e-8 on [0, 1].
        const ARCTANGENT: [f64; 9] = [
            1.0,
            -0.333_331_452_8,
            0.199_935_508_5,
            -0.142_088_994_4,
            0.106_562_639_3,
            -0.075_289_640_0,
            0.042_909_613_8,
            -0.016_165_736_7,
            0.002_866_225_7,
        ];
        let (rise, run) = (self.op(Op::Abs, &[y]), self.op(Op::Abs, &[x]));
        let is_steep = self.op(Op::Gt, &[rise, run]);
        let (small, large) = (self.select(is_steep, run, rise), self.select(is_steep, rise, run));
        let ratio = self.op(Op::Div, &[small, large]);
        // Two infinities, or two zeros, have no ratio.
        let (are_equal, one_or_zero) = (self.op(Op::Eq, &[small, large]), self.op(Op::Sign, &[small]));
        let ratio = self.select(are_equal, one_or_zero, ratio);
        let angle = self.odd_polynomial(ratio, &ARCTANGENT);
        let complement = self.onto(Op::Sub, FRAC_PI_2, angle);
        let angle = self.select(is_steep, complement, angle);
        let (is_left, supplement) = (self.has_sign_bit(x), self.onto(Op::Sub, PI, angle));
        let angle = self.select(is_left, supplement, angle);
        self.signed_like(y, angle)
    }

    fn odd_hyperbolic(&mut self, op: Op, x: Value) -> Value {
        let size = self.op(Op::Abs, &[x]);
        let (formula, series): (_, &[f64]) = match op {
            Op::Sinh => {
                let halves = self.half_exponentials(size);
                (self.op(Op::Sub, &halves), &[1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0])
            }
            Op::Tanh => {
                // The exponential of a negative number cannot overflow.
                let power = self.with(Op::Mul, size, -2.0);
                let decay = self.op(Op::Exp, &[power]);
                let operands = [self.onto(Op::Sub, 1.0, decay), self.with(Op::Add, decay, 1.0)];
                (self.op(Op::Div, &operands), &[1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0])
            }
            Op::Asinh => (
                self.log_of_sum_with_root(size, 1.0),
                &[1.0, -1.0 / 6.0, 3.0 / 40.0, -5.0 / 112.0, 35.0 / 1152.0],
            ),
            _ => {
                let operands = [self.with(Op::Add, size, 1.0), self.onto(Op::Sub, 1.0, size)];
                let ratio = self.op(Op::Div, &operands);
                let logarithm = self.op(Op::Log, &[ratio]);
                (self.with(Op::Mul, logarithm, 0.5), &[1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0])
            }
        };
        let (is_small, series) = (self.with(Op::Lt, size, SERIES_LIMIT), self.odd_polynomial(size, series));
        let magnitude = self.select(is_small, series, formula);
        self.signed_like(x, magnitude)
    }

    /// `e^x / 2` and `e^-x / 2`, which overflow no sooner than they must.
    fn half_exponentials(&mut self, x: Value) -> [Value; 2] {
        let power = self.polynomial(x, &[-1.0, LOG2_E]);
        let growth = self.op(Op::Exp2, &[power]);
        [growth, self.onto(Op::Div, 0.25, growth)]
    }

    /// `log(x + sqrt(x * x + addend))`.
    fn log_of_sum_with_root(&mut self, x: Value, addend: f64) -> Value {
        let addend = self.like(x, addend);
        let square = self.op(Op::Fma, &[x, x, addend]);
        let root = self.op(Op::Sqrt, &[square]);
        let (is_huge, sum) = (self.with(Op::Gt, x, HUGE), self.add(x, root));
        let argument = self.select(is_huge, x, sum);
        let logarithm = self.op(Op::Log, &[argument]);
        let doubled = self.with(Op::Add, logarithm, LN_2);
        self.select(is_huge, doubled, logarithm)
    }

    fn has_sign_bit(&mut self, x: Value) -> Value {
        let word = self.word(x, HIGH);
        self.with_bits(Op::Ge, word, SIGN)
    }

    fn signed_like(&mut self, x: Value, magnitude: Value) -> Value {
        let (is_negative, negated) = (self.has_sign_bit(x), self.op(Op::Neg, &[magnitude]));
        self.select(is_negative, negated, magnitude)
    }
}

const LOW: u32 = 0;
const HIGH: u32 = 1;
const SIGN: u64 = 1 << 31;
const TWO_WORDS: Type = Type::vector(Scalar::U32, 2);

/// Where the exponent lies in a float's high word.
struct Exponent {
    shift: u32,
    bias: u64,
    mask: u64,
}

/// The ops on a float's bits. An `f64` is taken as two words, since a device that has it may lack `u64`.
impl Expander<'_, '_> {
    fn exponent_of(&self, x: Value) -> Exponent {
        let (shift, bias) = if self.is_double(x) { (20, 1023) } else { (23, 127) };
        Exponent { shift, bias, mask: (2 * bias + 1) << shift }
    }

    fn is_double(&self, x: Value) -> bool {
        scalar_of(self.ty(x)) == Scalar::F64
    }

    /// One word of each lane. An `f32` has only one.
    fn word(&mut self, x: Value, which: u32) -> Value {
        let words = self.ty(x).with_scalar(Scalar::U32);
        if !self.is_double(x) {
            return self.b.bitcast(x, words);
        }
        let mut lanes = self.b.parts(x);
        for lane in &mut lanes {
            let both = self.bitcast(*lane, TWO_WORDS);
            *lane = self.b.extract(both, which);
        }
        self.b.construct(words, &lanes)
    }

    fn with_high_word(&mut self, x: Value, high: Value) -> Value {
        if !self.is_double(x) {
            return self.b.bitcast(high, self.ty(x));
        }
        let mut lanes = self.b.parts(x);
        for (lane, index) in lanes.iter_mut().zip(0..) {
            let words = [self.word(*lane, LOW), self.b.extract(high, index)];
            let both = self.b.construct(TWO_WORDS, &words);
            *lane = self.bitcast(both, Type::F64);
        }
        self.b.construct(self.ty(x), &lanes)
    }

    fn classify(&mut self, op: Op, x: Value) -> Value {
        let high = self.word(x, HIGH);
        let mut magnitude = self.with_bits(Op::And, high, !SIGN);
        if self.is_double(x) {
            let low = self.word(x, LOW);
            let sticky = self.with(Op::Min, low, 1.0);
            magnitude = self.op(Op::Or, &[magnitude, sticky]);
        }
        self.with_bits(if op == Op::IsNan { Op::Gt } else { Op::Eq }, magnitude, self.exponent_of(x).mask)
    }

    /// Three factors of normal powers of two reach from the least float to past the greatest.
    fn ldexp(&mut self, mut x: Value, mut power: Value) -> Value {
        let Exponent { shift, bias, .. } = self.exponent_of(x);
        let (least, greatest) = (self.like(power, 1.0 - bias as f64), self.like(power, bias as f64));
        let zero = self.like(x, 0.0);
        for _ in 0..3 {
            let step = self.op(Op::Clamp, &[power, least, greatest]);
            power = self.sub(power, step);
            let biased = self.add(step, greatest);
            let biased = self.convert(biased, Scalar::U32);
            let high = self.shift(Op::Shl, biased, shift);
            let factor = self.with_high_word(zero, high);
            x = self.mul(x, factor);
        }
        x
    }

    fn frexp(&mut self, op: Op, x: Value) -> Value {
        /// Makes any subnormal normal.
        const BOOST: i32 = 64;
        let Exponent { shift, bias, mask } = self.exponent_of(x);
        let high = self.word(x, HIGH);
        let field = self.with_bits(Op::And, high, mask);
        let (is_tiny, boosted) = (self.with(Op::Eq, field, 0.0), self.with(Op::Mul, x, 2f64.powi(BOOST)));
        let normal = self.select(is_tiny, boosted, x);
        let high = self.word(normal, HIGH);
        let field = self.with_bits(Op::And, high, mask);
        let ends = [self.with(Op::Eq, field, 0.0), self.with_bits(Op::Eq, field, mask)];
        let has_no_exponent = self.op(Op::Or, &ends);
        if op == Op::FrexpFraction {
            let rest = self.with_bits(Op::And, high, !mask);
            let high = self.with_bits(Op::Or, rest, (bias - 1) << shift);
            let fraction = self.with_high_word(normal, high);
            return self.select(has_no_exponent, normal, fraction);
        }
        let biased = self.shift(Op::Shr, field, shift);
        let biased = self.convert(biased, Scalar::I32);
        let exponent = self.with_bits(Op::Sub, biased, bias - 1);
        let unboosted = self.with(Op::Sub, exponent, BOOST.into());
        let (exponent, zero) = (self.select(is_tiny, unboosted, exponent), self.like(biased, 0.0));
        self.select(has_no_exponent, zero, exponent)
    }
}
