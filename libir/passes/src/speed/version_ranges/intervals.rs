//! The values that an integer takes in a loop or a block, in terms of what is known at the start.

use kiln_ir::limits::IN_BOUNDS_INDEX;
use kiln_ir::{Builtin, InstId, Local, Op, Scope, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::scoped_map::ScopedMap;
use super::proof::Facts;
use super::requirements::{Below, Quantity, Requirements};
use crate::analysis::{Counter, Direction, LoopShape, Polynomial, is_index};
use crate::optimize::can_speculate;

/// How deep an expression is followed.
const DEEPEST: u32 = 24;
const MOST_NEEDS: usize = 12;
/// A wider range is that of a field or a mask, and says little about the values that occur.
const WIDEST_STATIC_RANGE: i128 = 1 << 16;
/// Signed bounds are compared after this is added, so that small negative ones are in order too.
const SIGNED_BIAS: u32 = 1 << 30;
/// A step that takes no bounded counter past the end of its type.
const LONGEST_STEP: u32 = 1 << 24;

/// Modulo 2^32 the value is `low + t`, for some `t` from 0 to `extent`, provided that the `needs` hold.
#[derive(Clone, Default)]
pub(super) struct Interval {
    pub low: Polynomial,
    /// Exact. Its constant and its coefficients are not negative, and add up to less than 2^31.
    pub extent: Polynomial,
    pub needs: Vec<Below>,
}

/// Whether the program's own tests narrow a value. They make a range hold at the edges too, but lose its position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum View {
    Guarded,
    Unguarded,
}

/// What the tests that lead to a place say of a value.
#[derive(Clone, Default)]
struct Guard {
    /// Its least value and its greatest, each with whether the comparison was signed.
    least: Option<(u32, bool)>,
    greatest: Option<(Interval, bool)>,
}

/// The code that a test stands before.
pub(super) enum Extent {
    Kernel,
    Loop { inner: FxHashSet<Local>, cooperates: bool },
}

pub(super) struct Intervals<'a> {
    facts: &'a Facts<'a>,
    pub extent: Extent,
    pub requirements: Requirements,
    available: FxHashMap<Local, bool>,
    known: ScopedMap<(Local, View), Option<Interval>>,
    guards: ScopedMap<Value, Guard>,
}

fn weight(polynomial: &Polynomial) -> u64 {
    polynomial.numbers().map(u64::from).sum()
}

impl Interval {
    pub fn point(low: Polynomial) -> Interval {
        Interval { low, ..Interval::default() }
    }

    fn constant(number: u32) -> Interval {
        Interval::point(Polynomial::constant(number))
    }

    pub fn is_point(&self) -> bool {
        self.extent.as_constant() == Some(0)
    }

    pub fn as_constant(&self) -> Option<i32> {
        self.low.as_constant().filter(|_| self.is_point()).map(|bits| bits as i32)
    }

    pub fn offset(self, by: i32) -> Interval {
        Interval { low: self.low.offset(by as u32), ..self }
    }

    fn high(&self) -> Option<Polynomial> {
        self.low.clone().plus(&self.extent)
    }

    /// Also needs every value to be below `limit`, as a `u32`. `None` if that cannot be.
    pub fn below(self, limit: Polynomial) -> Option<Interval> {
        let below = Below { low: self.low.clone(), extent: self.extent.clone(), limit };
        match below.verdict() {
            Some(holds) => holds.then_some(self),
            None => self.needing(&[below]),
        }
    }

    /// Also needs every value to be one that both `i32` and `u32` hold, so that none has wrapped.
    pub fn natural(self) -> Option<Interval> {
        self.below(Polynomial::constant(IN_BOUNDS_INDEX))
    }

    pub fn needing(mut self, needs: &[Below]) -> Option<Interval> {
        for need in needs {
            if !self.needs.contains(need) {
                self.needs.push(need.clone());
            }
        }
        (self.needs.len() <= MOST_NEEDS).then_some(self)
    }

    /// Also needs the values to be in order as their type reads them, with room for a step beyond.
    fn ordered(self, is_signed: bool) -> Option<Interval> {
        let bias = if is_signed { SIGNED_BIAS } else { 0 };
        let biased = self.offset(bias as i32).below(Polynomial::constant(IN_BOUNDS_INDEX + bias))?;
        Some(biased.offset(-(bias as i32)))
    }

    fn plus(self, other: &Interval) -> Option<Interval> {
        (weight(&self.extent) + weight(&other.extent) < 1 << 31).then_some(())?;
        Interval { low: self.low.plus(&other.low)?, extent: self.extent.plus(&other.extent)?, ..self }
            .needing(&other.needs)
    }

    pub fn minus(self, other: Interval) -> Option<Interval> {
        self.plus(&other.negated()?)
    }

    fn negated(self) -> Option<Interval> {
        Some(Interval { low: self.high()?.scaled(u32::MAX), ..self })
    }
}

fn exact_product(left: &Polynomial, right: &Polynomial) -> Option<Polynomial> {
    left.times(right).filter(|_| weight(left).saturating_mul(weight(right)) < 1 << 31)
}

impl<'a> Intervals<'a> {
    pub fn new(facts: &'a Facts<'a>, extent: Extent) -> Intervals<'a> {
        Intervals {
            facts,
            extent,
            requirements: Requirements::default(),
            available: FxHashMap::default(),
            known: ScopedMap::default(),
            guards: ScopedMap::default(),
        }
    }

    pub fn mark(&self) -> [usize; 2] {
        [self.known.mark(), self.guards.mark()]
    }

    pub fn forget_since(&mut self, [known, guards]: [usize; 2]) {
        self.known.forget_since(known);
        self.guards.forget_since(guards);
    }

    /// Whether the test would stand before the definition of `local`.
    pub fn is_inner(&self, local: Local) -> bool {
        match &self.extent {
            Extent::Kernel => true,
            Extent::Loop { inner, .. } => inner.contains(&local),
        }
    }

    /// Whether the test can compute `value`.
    pub fn is_available(&mut self, value: Value) -> bool {
        let Value::Local(local) = value else { return true };
        if let Some(&known) = self.available.get(&local) {
            return known;
        }
        let (module, body) = (self.facts.module, self.facts.body);
        let may_differ = matches!(self.extent, Extent::Loop { cooperates: false, .. });
        let mut is_available = may_differ || self.facts.uniformity().is_uniform(value, Scope::Workgroup);
        if is_available && self.is_inner(local) {
            is_available = body.def(value).is_some_and(|inst| {
                // The guards of divisions are still to come.
                (matches!(inst.op(), Some(Op::Div | Op::Rem)) || can_speculate(module, body, inst))
                    && inst.args.iter().all(|&arg| self.is_available(arg))
            });
            self.requirements.late.extend(is_available.then_some(local));
        }
        self.available.insert(local, is_available);
        is_available
    }

    /// Whether the values move with the workgroup.
    pub fn is_position(&self, interval: &Interval) -> bool {
        self.requirements.involves(&interval.low, &|quantity| match *quantity {
            Quantity::Workgroup(_) => true,
            Quantity::Value(value) => !self.facts.uniformity().is_uniform(value, Scope::Device),
            _ => false,
        })
    }

    /// `value` is an `i32` or a `u32`.
    pub fn of(&mut self, value: Value, view: View) -> Option<Interval> {
        self.within(value, view, DEEPEST)
    }

    /// From now on `local` has these values.
    pub fn define(&mut self, local: Local, view: View, interval: Interval) {
        self.known.insert((local, view), Some(interval));
    }

    /// From now on `left < right` holds, or with `or_equal` `left <= right`.
    pub fn assume_less(&mut self, left: Value, right: Value, or_equal: bool) {
        let is_signed = self.type_of(left) == Type::I32;
        let constant = |value| self.facts.module.as_bits(value).map(|bits| i64::from(bits as i32));
        if let Some(least) = constant(left).and_then(|bound| u32::try_from(bound + i64::from(!or_equal)).ok())
        {
            return self.guard(right, |guard| guard.least = guard.least.max(Some((least, is_signed))));
        }
        let bound =
            self.of(right, View::Guarded).and_then(|it| if it.is_point() { Some(it) } else { it.natural() });
        if let Some(bound) = bound {
            self.guard(left, |guard| guard.greatest = Some((bound.offset(-i32::from(!or_equal)), is_signed)));
        }
    }

    fn guard(&mut self, value: Value, change: impl FnOnce(&mut Guard)) {
        let value = self.behind_casts(value);
        let mut guard = self.guards.get(&value).cloned().unwrap_or_default();
        change(&mut guard);
        self.guards.insert(value, guard);
    }

    fn behind_casts(&self, value: Value) -> Value {
        match self.facts.body.def_op(value) {
            Some((Op::Bitcast | Op::Convert, &[operand])) if is_index(self.type_of(operand)) => {
                self.behind_casts(operand)
            }
            _ => value,
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.facts.module.type_of(self.facts.body, value)
    }

    fn within(&mut self, value: Value, view: View, depth: u32) -> Option<Interval> {
        let value = self.behind_casts(value);
        if let Some(bits) = self.facts.module.as_bits(value) {
            return Some(Interval::constant(bits as u32));
        }
        let guard = self.guards.get(&value).filter(|_| view == View::Guarded).cloned();
        if let Some(Guard { least, greatest: Some((greatest, is_signed)) }) = guard
            && !self.is_available(value)
            && let Some(guarded) = self.guarded(value, least, &greatest, is_signed, depth)
        {
            return Some(guarded);
        }
        self.unguarded(value, view, depth)
    }

    fn guarded(
        &mut self,
        value: Value,
        least: Option<(u32, bool)>,
        greatest: &Interval,
        is_signed: bool,
        depth: u32,
    ) -> Option<Interval> {
        let low = match least {
            Some((least, is_signed_too)) if is_signed_too || !is_signed => Interval::constant(least),
            // Nothing has shut out the negative numbers.
            _ if is_signed => self.unguarded(value, View::Guarded, depth)?.natural()?,
            _ => Interval::constant(0),
        };
        self.between(&low, greatest)
    }

    /// What `value` can be by the way in which it is computed.
    fn unguarded(&mut self, value: Value, view: View, depth: u32) -> Option<Interval> {
        let Value::Local(local) = value else {
            return Some(Interval::point(self.requirements.atom(Quantity::Value(value))));
        };
        if let Some(known) = self.known.get(&(local, view)) {
            return known.clone();
        }
        let depth = depth.checked_sub(1)?;
        let interval = self.computed(value, view, depth).or_else(|| self.opaque(value));
        self.known.insert((local, view), interval.clone());
        interval
    }

    fn opaque(&mut self, value: Value) -> Option<Interval> {
        if self.is_available(value) {
            return Some(Interval::point(self.requirements.atom(Quantity::Value(value))));
        }
        let range = self.facts.ranges.of(self.facts.module, self.facts.body, value);
        range.is_within(-WIDEST_STATIC_RANGE, WIDEST_STATIC_RANGE).then(|| Interval {
            extent: Polynomial::constant((range.max - range.min) as u32),
            ..Interval::constant(range.min as u32)
        })
    }

    fn computed(&mut self, value: Value, view: View, depth: u32) -> Option<Interval> {
        let (op, args) = self.facts.body.def_op(value)?;
        let is_kernel = matches!(self.extent, Extent::Kernel);
        if let Op::Extract(axis) = op
            && (is_kernel || !self.is_available(value))
        {
            let size = match self.facts.body.def_op(args[0])? {
                (Op::Builtin(Builtin::WorkgroupId), _) => 1,
                (Op::Builtin(Builtin::GlobalInvocationId), _) => self.facts.workgroup_size?[axis as usize],
                _ => return None,
            };
            let low = self.requirements.atom(Quantity::Workgroup(axis)).scaled(size);
            return Some(Interval { extent: Polynomial::constant(size - 1), ..Interval::point(low) });
        }
        let constant = args.get(1).and_then(|&arg| self.facts.module.as_bits(arg)).map(|bits| bits as u32);
        // What is available is one number, so only its constant is worth taking out; but a position must stay one.
        let is_number = self.is_available(value)
            && !(is_kernel && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl))
            && !(matches!(op, Op::Add | Op::Sub) && constant.is_some());
        if is_number || !args.iter().all(|&arg| is_index(self.type_of(arg))) {
            return None;
        }
        let mut operand = |position: usize| self.within(args[position], view, depth);
        match (op, constant) {
            (Op::Add, _) => operand(0)?.plus(&operand(1)?),
            (Op::Sub, _) => operand(0)?.minus(operand(1)?),
            (Op::Neg, _) => operand(0)?.negated(),
            (Op::Mul, _) => {
                let operands = (operand(0)?, operand(1)?);
                self.product(operands.0, operands.1)
            }
            (Op::Shl, Some(count)) => {
                let shifted = operand(0)?;
                self.product(shifted, Interval::constant(1u32.wrapping_shl(count)))
            }
            (Op::Shr, Some(count)) => {
                let shifted = operand(0)?;
                self.quotient(shifted, Interval::constant(1u32.wrapping_shl(count)))
            }
            (Op::Div, _) => {
                let operands = (operand(0)?, operand(1)?);
                self.quotient(operands.0, operands.1)
            }
            // Clearing low bits rounds down.
            (Op::And, Some(mask)) if mask.wrapping_neg().is_power_of_two() => {
                let (whole, unit) = (operand(0)?, Interval::constant(mask.wrapping_neg()));
                let units = self.quotient(whole, unit.clone())?;
                self.product(units, unit)
            }
            (Op::And | Op::Rem | Op::Mod | Op::Min | Op::Max, _) => {
                self.limited(value, op, args, view, depth)
            }
            _ => None,
        }
    }

    /// The ops that keep their result between zero and their second operand, whatever the first is.
    fn limited(&mut self, value: Value, op: Op, args: &[Value], view: View, depth: u32) -> Option<Interval> {
        let range = |value| self.facts.ranges.of(self.facts.module, self.facts.body, value);
        let (mut free, mut limit) = (args[0], args[1]);
        if op.is_commutative() && self.is_available(free) {
            (free, limit) = (limit, free);
        }
        // Ranges know of a constant limit, and how far to trust it.
        if range(value).is_within(-WIDEST_STATIC_RANGE, WIDEST_STATIC_RANGE) {
            return None;
        }
        let mut zero = Interval::constant(0);
        let greatest = match op {
            // `max(min(x, limit), 0)`
            Op::Max if self.facts.module.is_zero(limit) => match self.facts.body.def_op(free)? {
                (Op::Min, &[left, right]) => {
                    let limit = if self.is_available(left) { left } else { right };
                    self.within(limit, view, depth)?.natural()?
                }
                _ => return None,
            },
            Op::Max => return None,
            Op::And if limit.as_const().is_some() => return None,
            _ => {
                if op != Op::And && !range(free).is_non_negative() {
                    zero.needs = self.within(free, view, depth)?.natural()?.needs;
                }
                self.within(limit, view, depth)?
                    .offset(-i32::from(matches!(op, Op::Rem | Op::Mod)))
                    .natural()?
            }
        };
        self.between(&zero, &greatest)
    }

    /// From the least of `first` to the greatest of `last`, which have not wrapped.
    fn between(&mut self, first: &Interval, last: &Interval) -> Option<Interval> {
        let extent = self.wrapped(last.high()?.minus(&first.low)?)?;
        Interval { extent, ..first.clone() }.needing(&last.needs)
    }

    /// A polynomial modulo 2^32, as an exact one.
    fn wrapped(&mut self, polynomial: Polynomial) -> Option<Polynomial> {
        match (polynomial.as_constant(), &polynomial.terms[..]) {
            (Some(number), _) => (number < 1 << 31).then_some(polynomial),
            (None, &[(_, coefficient)]) if polynomial.constant == 0 && coefficient < 1 << 31 => {
                Some(polynomial)
            }
            _ => Some(self.requirements.atom(Quantity::Wrapped(polynomial))),
        }
    }

    fn product(&mut self, left: Interval, right: Interval) -> Option<Interval> {
        let (left, right) = if left.is_point() { (right, left) } else { (left, right) };
        let is_negative = right.low.numbers().all(|number| (-i32::MAX..=0).contains(&(number as i32)));
        if right.is_point() && is_negative && right.as_constant() != Some(0) {
            return self.product(left.negated()?, right.negated()?);
        }
        // (l + s)(r + t) = lr + sr + t(l + s)
        let mut spread = Interval::default();
        if !left.is_point() {
            spread.extent = exact_product(&left.extent, &self.wrapped(right.low.clone())?)?;
        }
        if !right.is_point() {
            for factor in [self.wrapped(left.low.clone())?, left.extent.clone()] {
                spread = spread.plus(&Interval {
                    extent: exact_product(&right.extent, &factor)?,
                    ..Interval::default()
                })?;
            }
        }
        Interval { low: left.low.times(&right.low)?, ..spread }.needing(&left.needs)?.needing(&right.needs)
    }

    fn quotient(&mut self, dividend: Interval, divisor: Interval) -> Option<Interval> {
        let divisor = Some(divisor).filter(Interval::is_point)?.offset(-1).natural()?.offset(1);
        // Whole multiples of the divisor come out, so that the copies in an unrolled loop share one quotient and one test.
        let unit = divisor.as_constant().filter(|_| !dividend.low.terms.is_empty());
        let taken = unit.map_or(0, |unit| (dividend.low.constant as i32).max(0) / unit * unit);
        let rest = dividend.offset(-taken);
        let spread = Interval { extent: Polynomial::constant(taken as u32), ..Interval::default() };
        let needs = rest.clone().plus(&spread)?.natural()?.needs;

        let first = Interval { needs, ..Interval::point(self.floor(rest.low.clone(), &divisor.low)) };
        let last = self.floor(rest.high()?, &divisor.low);
        let quotient = self.between(&first, &Interval::point(last))?;
        quotient.offset(unit.map_or(0, |unit| taken / unit)).needing(&divisor.needs)
    }

    fn floor(&mut self, dividend: Polynomial, divisor: &Polynomial) -> Polynomial {
        match (dividend.as_constant(), divisor.as_constant()) {
            (_, Some(1)) | (Some(0), _) => dividend,
            (Some(dividend), Some(divisor)) => Polynomial::constant(dividend / divisor),
            _ => self.requirements.atom(Quantity::Quotient(dividend, divisor.clone())),
        }
    }

    /// From now on the test of this loop's counter has been passed.
    pub fn enter_trip(&mut self, repeat: InstId, counter: Counter) {
        let Some(shape) = LoopShape::new(self.facts.body, repeat) else { return };
        for view in [View::Guarded, View::Unguarded] {
            let Some((values, trips)) = self.counted(counter, view) else { continue };
            let variables = (0..shape.initial.len()).filter(|&variable| variable != counter.variable);
            let mut found: Vec<_> =
                variables.filter_map(|it| Some((it, self.induction(&shape, it, &trips, view)?))).collect();
            found.push((counter.variable, values));
            for (variable, interval) in found {
                self.define(shape.local(variable), view, interval);
            }
        }
    }

    /// The values with which a counter passes its test, and the numbers of those trips.
    fn counted(&mut self, counter: Counter, view: View) -> Option<(Interval, Interval)> {
        let Direction { rises, is_inclusive } = counter.direction()?;
        let ty = Some(self.type_of(counter.initial)).filter(|&ty| is_index(ty))?;
        let is_signed = ty == Type::I32;
        let step = self.of(counter.update.operand, view).filter(Interval::is_point)?;
        let longest = if is_signed { LONGEST_STEP } else { IN_BOUNDS_INDEX };
        let step = step.offset(-1).below(Polynomial::constant(longest))?.offset(1);
        let (initial, bound) = (self.of(counter.initial, view)?, self.of(counter.bound, view)?);
        let initial = if initial.is_point() { initial } else { initial.ordered(is_signed)? };
        // A step of one meets a strict bound before it can wrap.
        let is_safe = bound.is_point() && step.as_constant() == Some(1) && !is_inclusive;
        let bound = if is_safe { bound } else { bound.ordered(is_signed)? };
        let mut last = bound.offset(if is_inclusive {
            0
        } else if rises {
            -1
        } else {
            1
        });
        if !(rises || is_signed || is_safe) {
            last.needs = last.clone().minus(step.clone())?.natural()?.needs;
        }
        let all = if rises { self.between(&initial, &last)? } else { self.between(&last, &initial)? };
        let all = all.needing(&step.needs)?;
        let trips = Interval {
            extent: self.floor(all.extent.clone(), &step.low),
            needs: all.needs.clone(),
            ..Interval::default()
        };
        // The counter stops short of the bound where its initial values and its step have a common factor.
        let numbers = initial.extent.numbers().chain(step.low.numbers());
        let unit = match step.as_constant() {
            Some(step) if initial.is_point() => step as u32,
            _ => 1 << self.common_zero_bits(counter, &initial, numbers),
        };
        let extent = exact_product(
            &self.floor(all.extent.clone(), &Polynomial::constant(unit)),
            &Polynomial::constant(unit),
        )?;
        let low = if rises { all.low } else { initial.high()?.minus(&extent)? };
        Some((Interval { low, extent, needs: all.needs }, trips))
    }

    /// How many low bits are zero in the distance of each of the counter's values from either end of `initial`.
    fn common_zero_bits(
        &self,
        counter: Counter,
        initial: &Interval,
        numbers: impl Iterator<Item = u32>,
    ) -> u32 {
        let of_values =
            self.facts.ranges.of(self.facts.module, self.facts.body, counter.initial).trailing_zeros();
        numbers.chain(initial.low.numbers()).map(u32::trailing_zeros).fold(of_values.min(16), u32::min)
    }

    /// The values of another variable that takes equal steps.
    fn induction(
        &mut self,
        shape: &LoopShape,
        variable: usize,
        trips: &Interval,
        view: View,
    ) -> Option<Interval> {
        let update = shape.update(variable).filter(|_| is_index(self.type_of(shape.initial[variable])))?;
        let step = self.of(update.operand, view).filter(Interval::is_point)?;
        let travelled = self.product(trips.clone(), step)?;
        match update.op {
            Op::Add => self.of(shape.initial[variable], view)?.plus(&travelled),
            Op::Sub => self.of(shape.initial[variable], view)?.minus(travelled),
            _ => None,
        }
    }
}
