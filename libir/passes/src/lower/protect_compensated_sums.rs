//! Marks as precise the sums in which a value is added and then taken off again.
//!
//! ```text
//! s = a + b;  lost = b - (s - a)
//! ```
//!
//! Kiln never reassociates, but a driver may, and then finds that `lost` is zero. Nobody writes this but to get
//! the rounding error, so the steps that cancel keep their order without being asked. So does the error of a
//! product, `fma(a, b, -(a * b))`.
//!
//! A needless mark costs only a fused multiply-add, so the search guesses where memory hides a value.

use kiln_ir::{Body, Effects, Flags, Inst, InstId, Local, Module, Op, Scalar, SideTable, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many steps deep each side of a sum is searched. Two-sum and its relatives cancel within three.
const SUM_DEPTH: usize = 3;
/// How deep two values are compared, which is enough for a load of `a[i + 1].b[j]`.
const LIKENESS_DEPTH: u32 = 6;
/// How many stores into one variable are remembered.
const REMEMBERED: usize = 8;

pub fn protect_compensated_sums(module: &mut Module) {
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut search = Search {
            module,
            body,
            stores: FxHashMap::default(),
            origins: SideTable::default(),
            found: Vec::new(),
        };
        body.walk(Body::ROOT, &mut |id, inst| search.visit(id, inst));
        let found = search.found;
        let Some(body) = &mut module.functions[func].body else { continue };
        for id in found {
            body[id].flags |= Flags::PRECISE;
        }
    }
}

struct Search<'m> {
    module: &'m Module,
    body: &'m Body,
    /// For each variable or global, the latest pointers into it with the floats that were stored there.
    stores: FxHashMap<Value, SmallVec<[(Value, Value); 2]>>,
    /// The value that a load or an extraction most likely gives.
    origins: SideTable<Local, Option<Value>>,
    found: Vec<InstId>,
}

/// A value that takes part in a sum. A partial sum is a term too.
#[derive(Clone)]
struct Term {
    value: Value,
    is_negated: bool,
    /// The additions, subtractions and negations that lead to it.
    path: SmallVec<[InstId; SUM_DEPTH]>,
}

type Terms = SmallVec<[Term; 8]>;

impl Search<'_> {
    fn visit(&mut self, id: InstId, inst: &Inst) {
        let is_float = |value| self.module.type_of(self.body, value).scalar().is_some_and(Scalar::is_float);
        match (inst.op(), &inst.args[..]) {
            (Some(Op::Store), &[pointer, value]) if is_float(value) => {
                let stores = self.stores.entry(self.body.root(pointer)).or_default();
                if stores.len() == REMEMBERED {
                    stores.remove(0);
                }
                stores.push((pointer, value));
            }
            (Some(Op::Load), &[pointer]) if !self.stores.is_empty() => {
                let stores = self.stores.get(&self.body.root(pointer)).into_iter().flatten();
                let latest = stores.rev().find(|(place, _)| self.are_alike(*place, pointer, LIKENESS_DEPTH));
                self.origins[inst.results[0]] = latest.map(|&(_, value)| self.origin(value));
            }
            (Some(Op::Extract(index)), &[whole]) => self.origins[inst.results[0]] = self.part(whole, index),
            (Some(op @ (Op::Add | Op::Sub)), &[left, right])
                if (self.is_sum(left) || self.is_sum(right)) && is_float(left) =>
            {
                self.sum(id, left, right, op == Op::Sub)
            }
            (Some(Op::Fma), &[a, b, addend]) => self.fused_sum(id, [a, b], addend),
            _ => {}
        }
    }

    fn sum(&mut self, id: InstId, left: Value, right: Value, subtracts: bool) {
        let (left, right) = (self.terms(left, false), self.terms(right, subtracts));
        for one in &left {
            for other in &right {
                if self.cancel(one, other) {
                    self.protect(id, one);
                    self.protect(id, other);
                }
            }
        }
    }

    fn fused_sum(&mut self, id: InstId, [a, b]: [Value; 2], addend: Value) {
        for term in self.terms(addend, false) {
            let Some((Op::Mul, &[x, y])) = self.body.def_op(term.value) else { continue };
            let is_product =
                |x, y| self.are_alike(x, a, LIKENESS_DEPTH) && self.are_alike(y, b, LIKENESS_DEPTH);
            if term.is_negated && (is_product(x, y) || is_product(y, x)) {
                self.protect(id, &term);
            }
        }
    }

    fn protect(&mut self, sum: InstId, term: &Term) {
        self.found.push(sum);
        self.found.extend_from_slice(&term.path);
        // A product that is fused into one of its uses would no longer be the value that the other takes off.
        if let (Value::Local(product), Some((Op::Mul, _))) = (term.value, self.body.def_op(term.value)) {
            self.found.extend(self.body[product].def);
        }
    }

    fn terms(&self, value: Value, is_negated: bool) -> Terms {
        let mut terms = Terms::new();
        terms.push(Term { value: self.origin(value), is_negated, path: SmallVec::new() });
        let mut next = 0;
        while let Some(term) = terms.get(next).filter(|term| term.path.len() < SUM_DEPTH).cloned() {
            next += 1;
            let Some((op @ (Op::Add | Op::Sub | Op::Neg), args)) = self.body.def_op(term.value) else {
                continue;
            };
            let mut path = term.path;
            path.extend(term.value.as_local().and_then(|local| self.body[local].def));
            for (position, &arg) in args.iter().enumerate() {
                let flips = op == Op::Neg || op == Op::Sub && position == 1;
                terms.push(Term {
                    value: self.origin(arg),
                    is_negated: term.is_negated != flips,
                    path: path.clone(),
                });
            }
        }
        terms
    }

    fn cancel(&self, one: &Term, other: &Term) -> bool {
        let number = |term: &Term| {
            let scalar = self.module.type_of(self.body, term.value).scalar()?;
            let number = scalar.decode(self.module.as_splat_bits(term.value)?);
            Some(if term.is_negated { -number } else { number })
        };
        match (number(one), number(other)) {
            (Some(one), Some(other)) => one == -other && one != 0.0,
            _ => one.is_negated != other.is_negated && self.are_alike(one.value, other.value, LIKENESS_DEPTH),
        }
    }

    /// Whether a driver may find that these are one value.
    fn are_alike(&self, one: Value, other: Value, depth: u32) -> bool {
        let (one, other) = (self.origin(one), self.origin(other));
        if one == other {
            return true;
        }
        let (Some((op, args)), Some((other_op, other_args))) =
            (self.body.def_op(one), self.body.def_op(other))
        else {
            return false;
        };
        depth > 0
            && op == other_op
            && (op == Op::Load || op.effects() == Effects::PURE)
            && args.len() == other_args.len()
            && args.len() <= 4
            && args.iter().zip(other_args).all(|(&one, &other)| self.are_alike(one, other, depth - 1))
    }

    fn is_sum(&self, value: Value) -> bool {
        matches!(self.body.def_op(self.origin(value)), Some((Op::Add | Op::Sub | Op::Neg, _)))
    }

    fn origin(&self, value: Value) -> Value {
        value.as_local().and_then(|local| self.origins[local]).unwrap_or(value)
    }

    /// The part of `whole` that was put there just before, as in a pair of floats that stands for a wider one.
    fn part(&self, mut whole: Value, index: u32) -> Option<Value> {
        for _ in 0..REMEMBERED {
            match self.body.def_op(self.origin(whole))? {
                (Op::Construct, parts) => return Some(self.origin(parts[index as usize])),
                (Op::Insert(position), &[_, part]) if position == index => return Some(self.origin(part)),
                (Op::Insert(_), &[earlier, _]) => whole = earlier,
                _ => break,
            }
        }
        None
    }
}
