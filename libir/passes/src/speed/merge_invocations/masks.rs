//! Which copies are active, inside branches that they do not all take.

use kiln_ir::{Body, Builder, Op, Value};

use super::super::scoped_map::ScopedMap;
use super::lockstep::Copies;
use crate::analysis::Sources;

/// A copy is active if each term's condition has its answer.
#[derive(Default)]
pub(super) struct Masks {
    terms: Vec<Term>,
    /// The code is only reached if some copy passes so many of the first terms.
    reached: usize,
    built: ScopedMap<(Op, [Value; 2]), Value>,
}

#[derive(Clone, Copy)]
struct Term {
    /// In the source.
    condition: Value,
    answer: bool,
    axes: Sources,
}

/// What to go back to.
pub(super) struct Mark {
    terms: usize,
    reached: usize,
}

impl Masks {
    pub fn mark(&self) -> Mark {
        Mark { terms: self.terms.len(), reached: self.reached }
    }

    pub fn restore(&mut self, mark: Mark) {
        self.terms.truncate(mark.terms);
        self.reached = mark.reached;
    }

    /// What is built between these two is visible only in its region.
    pub fn enter_region(&self) -> usize {
        self.built.mark()
    }

    pub fn leave_region(&mut self, entered: usize) {
        self.built.forget_since(entered);
    }

    /// Keeps the copies for which `condition` is `answer`.
    pub fn narrow(&mut self, source: &Body, copies: &Copies, condition: Value, answer: bool) {
        match source.def_op(condition) {
            Some((Op::Not, &[inner])) => self.narrow(source, copies, inner, !answer),
            // Each part may vary along fewer axes than the whole.
            Some((join @ (Op::And | Op::Or), &[left, right]))
                if answer == (join == Op::And) && self.terms.len() < 32 =>
            {
                self.narrow(source, copies, left, answer);
                self.narrow(source, copies, right, answer);
            }
            _ => self.terms.push(Term { condition, answer, axes: copies.sharing.of(condition) }),
        }
    }

    /// From here on some copy is active.
    pub fn note_reached(&mut self) {
        self.reached = self.terms.len();
    }

    /// Whether any copy is active that agrees with `copy` along `axes`. `None` if one is sure to be.
    pub fn of_class(
        &mut self,
        b: &mut Builder,
        copies: &Copies,
        axes: Sources,
        copy: usize,
    ) -> Option<Value> {
        let terms = self.terms.iter().copied().enumerate();
        let (own, others): (Vec<_>, Vec<_>) = terms.partition(|(_, term)| term.axes & !axes == 0);
        let own = own.into_iter().filter(|&(position, term)| term.axes != 0 || position >= self.reached);
        let own: Vec<Term> = own.map(|(_, term)| term).collect();
        let other_axes = others.iter().fold(0, |all, (_, term)| all | term.axes);
        // Some copy passes the other terms, and if they ask nothing about this class, then so does one of it.
        let is_known = other_axes & axes == 0 && others.iter().all(|&(position, _)| position < self.reached);
        let mut any = None;
        if !is_known {
            let others: Vec<Term> = others.into_iter().map(|(_, term)| term).collect();
            for member in copies.members(axes, copy, other_axes) {
                let passes = self.all(b, copies, &others, member, None);
                any = self.join(b, Op::Or, any, passes);
            }
        }
        self.all(b, copies, &own, copy, any)
    }

    fn all(
        &mut self,
        b: &mut Builder,
        copies: &Copies,
        terms: &[Term],
        copy: usize,
        start: Option<Value>,
    ) -> Option<Value> {
        let mut all = start;
        for term in terms {
            let condition = copies.value(term.condition, copy);
            let passes = if term.answer { condition } else { self.build(b, Op::Not, [condition; 2]) };
            all = self.join(b, Op::And, all, Some(passes));
        }
        all
    }

    fn join(&mut self, b: &mut Builder, op: Op, left: Option<Value>, right: Option<Value>) -> Option<Value> {
        match (left, right) {
            (Some(left), Some(right)) => Some(self.build(b, op, [left, right])),
            _ => left.or(right),
        }
    }

    fn build(&mut self, b: &mut Builder, op: Op, operands: [Value; 2]) -> Value {
        if let Some(&built) = self.built.get(&(op, operands)) {
            return built;
        }
        let built = b.op(op, &operands[..if op == Op::Not { 1 } else { 2 }]);
        self.built.insert((op, operands), built);
        built
    }
}
