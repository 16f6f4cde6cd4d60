//! Marks as precise the roundings that a program makes for their own sake.
//!
//! ```text
//! s = a + b;  lost = b - (s - a)
//! ```
//!
//! Kiln never reassociates, but a driver may, and then finds that `lost` is zero. Nobody writes this but to get
//! the rounding error, so the steps that cancel keep their order without being asked. So do the error of a
//! product, `fma(a, b, -(a * b))`, and a conversion that is undone, `f32(f16(x))`.
//!
//! A driver inlines every call and splits every vector, so the search follows each lane, and walks into calls.

use kiln_ir::{Flags, Inst, Module, Op, Scalar, Value};
use smallvec::SmallVec;

use crate::analysis::{Frame, Origins, Part, Step};

/// How many steps deep each side of a sum is searched. Two-sum and its relatives cancel within three.
const SUM_DEPTH: usize = 3;

pub fn protect_compensated_sums(module: &mut Module) {
    let mut found = Vec::new();
    Origins::walk(module, |origins, frame, step, inst| {
        Search { origins, found: &mut found }.visit(frame, step, inst)
    });
    make_precise(module, found);
}

pub(super) fn make_precise(module: &mut Module, steps: impl IntoIterator<Item = Step>) {
    for (func, id) in steps {
        if let Some(body) = &mut module.functions[func].body {
            body[id].flags |= Flags::PRECISE;
        }
    }
}

struct Search<'a> {
    origins: &'a Origins<'a>,
    found: &'a mut Vec<Step>,
}

/// A value that takes part in a sum. A partial sum is a term too.
#[derive(Clone, Copy)]
struct Term {
    part: Part,
    is_negated: bool,
    /// Whether it is a value of the loop's previous trip.
    is_earlier: bool,
    /// The additions, subtractions and negations that lead to it.
    path: [Option<Step>; SUM_DEPTH],
}

type Terms = SmallVec<[Term; 8]>;

impl Search<'_> {
    #[inline]
    fn visit(&mut self, frame: Frame, step: Step, inst: &Inst) {
        let Some(op @ (Op::Add | Op::Sub | Op::Fma | Op::Convert)) = inst.op() else { return };
        let result = inst.results[0].into();
        let ty = self.origins.type_of(frame, result);
        let Some(scalar) = ty.scalar().filter(|scalar| scalar.is_float()) else { return };
        let may_cancel = |&arg: &Value| self.may_hold_sum(Part::new(frame, arg));
        if matches!(op, Op::Add | Op::Sub) && !inst.args.iter().any(may_cancel) {
            return;
        }
        for lane in Part::lanes(frame, result, ty) {
            let operand = |index: usize| lane.same_lane_of(inst.args[index]);
            match op {
                Op::Convert => self.conversion(operand(0), scalar),
                Op::Fma => self.fused_sum(step, [operand(0), operand(1)], operand(2)),
                _ => self.sum(step, operand(0), operand(1), op == Op::Sub),
            }
        }
    }

    /// Whether `part` is a sum, or is put together from lanes that may be.
    fn may_hold_sum(&self, part: Part) -> bool {
        let part = self.origins.of(part);
        let op = self.origins.def(self.origins.on_previous_trip(part).unwrap_or(part)).map(|(_, op, _)| op);
        matches!(
            op,
            Some(Op::Add | Op::Sub | Op::Neg | Op::Construct | Op::Insert(_) | Op::Splat | Op::Swizzle(_))
        )
    }

    fn sum(&mut self, sum: Step, left: Part, right: Part, subtracts: bool) {
        let (left, right) = (self.terms(left, false), self.terms(right, subtracts));
        if left.len() == 1 && right.len() == 1 {
            return;
        }
        for one in &left {
            for other in &right {
                if self.cancel(one, other) {
                    self.protect(sum, one);
                    self.protect(sum, other);
                }
            }
        }
    }

    fn fused_sum(&mut self, sum: Step, [a, b]: [Part; 2], addend: Part) {
        for term in self.terms(addend, false) {
            let Some((_, Op::Mul, &[x, y])) = self.origins.def(term.part) else { continue };
            let is_product = |x, y| {
                self.origins.are_alike(term.part.same_lane_of(x), a)
                    && self.origins.are_alike(term.part.same_lane_of(y), b)
            };
            if term.is_negated && (is_product(x, y) || is_product(y, x)) {
                self.protect(sum, &term);
            }
        }
    }

    /// A driver may take a float that is widened to `wide` for the number that was rounded to it.
    fn conversion(&mut self, operand: Part, wide: Scalar) {
        let is_narrower = |scalar: Scalar| scalar.is_float() && scalar.bits() < wide.bits();
        let Some(narrow) = self.origins.scalar_of(operand).filter(|&scalar| is_narrower(scalar)) else {
            return;
        };
        let operand = self.origins.of(operand);
        let Some((step, Op::Convert, &[source])) = self.origins.def(operand) else { return };
        let source = operand.same_lane_of(source);
        let is_exact = match self.origins.def(self.origins.of(source)) {
            Some((_, Op::Unpack2x16Float | Op::QuantizeToF16, _)) => true,
            _ => self.origins.scalar_of(source).is_none_or(|source| {
                source == Scalar::Bool || source.is_float() && source.bits() <= narrow.bits()
            }),
        };
        if !is_exact {
            self.found.push(step);
        }
    }

    fn protect(&mut self, sum: Step, term: &Term) {
        self.found.push(sum);
        self.found.extend(term.path.into_iter().flatten());
        // A product that is fused into one of its uses would no longer be the value that the other takes off.
        if let Some((product, Op::Mul, _)) = self.origins.def(term.part) {
            self.found.push(product);
        }
    }

    fn terms(&self, part: Part, is_negated: bool) -> Terms {
        let mut terms = Terms::new();
        terms.push(Term {
            part: self.origins.of(part),
            is_negated,
            is_earlier: false,
            path: [None; SUM_DEPTH],
        });
        let mut next = 0;
        while let Some(&term) = terms.get(next) {
            next += 1;
            let Some(depth) = term.path.iter().position(Option::is_none) else { continue };
            if let Some(part) = self.origins.on_previous_trip(term.part).filter(|_| !term.is_earlier) {
                terms.push(Term { part, is_earlier: true, ..term });
                continue;
            }
            let Some((step, op @ (Op::Add | Op::Sub | Op::Neg), args)) = self.origins.def(term.part) else {
                continue;
            };
            let mut path = term.path;
            path[depth] = Some(step);
            for (position, &arg) in args.iter().enumerate() {
                let flips = op == Op::Neg || op == Op::Sub && position == 1;
                terms.push(Term {
                    part: self.origins.of(term.part.same_lane_of(arg)),
                    is_negated: term.is_negated != flips,
                    is_earlier: term.is_earlier,
                    path,
                });
            }
        }
        terms
    }

    fn cancel(&self, one: &Term, other: &Term) -> bool {
        let has_one_sign = one.is_negated == other.is_negated && !one.part.is_constant();
        if has_one_sign || one.is_earlier != other.is_earlier {
            return false;
        }
        let number = |term: &Term| {
            self.origins.number(term.part).map(|number| if term.is_negated { -number } else { number })
        };
        match (number(one), number(other)) {
            (Some(one), Some(other)) => one == -other && one != 0.0,
            _ => one.is_negated != other.is_negated && self.origins.are_alike(one.part, other.part),
        }
    }
}
