//! What a version takes for granted, and the code that tests it.

use indexmap::{IndexMap, IndexSet};
use kiln_ir::limits::IN_BOUNDS_INDEX;
use kiln_ir::{Builder, Builtin, GlobalId, Local, Op, Type, Value, Values};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::super::LocalMap;
use crate::analysis::{Atom, Polynomial, Terms};

/// A `u32` that can be computed where the test stands.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Quantity {
    /// The bits of an `i32` or a `u32` of the program.
    Value(Value),
    /// The index of the workgroup along an axis.
    Workgroup(u32),
    /// That of the buffer's run-time array, but no more than [`IN_BOUNDS_INDEX`].
    Length(GlobalId),
    /// The polynomial, modulo 2^32.
    Wrapped(Polynomial),
    /// Of two such.
    Quotient(Polynomial, Polynomial),
}

/// `low + extent < limit`. `low` and `limit` are taken modulo 2^32; `extent` and the sum are exact.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Below {
    pub low: Polynomial,
    pub extent: Polynomial,
    pub limit: Polynomial,
}

/// A bool that can be computed where the test stands, and its value.
pub(super) type Premise = (Value, bool);

/// Requirements that differ only in the constants of `low` and `extent` are tested as one.
#[derive(PartialEq, Eq, Hash)]
struct Group {
    /// They need only hold if this does.
    premise: Option<Premise>,
    low: Terms,
    extent: Terms,
    limit: Polynomial,
}

#[derive(Default)]
pub(super) struct Requirements {
    quantities: IndexSet<Quantity, FxBuildHasher>,
    /// The least constant of a `low`, and the greatest of a `low + extent`.
    groups: IndexMap<Group, (i64, i64), FxBuildHasher>,
    /// Those of the program's values that the test needs, and that are only defined after it.
    pub late: FxHashSet<Local>,
}

impl Below {
    /// The answer, where constants give it or it is too unlikely to be worth a test.
    pub fn verdict(&self) -> Option<bool> {
        let is_negative = |number: u32| (number as i32) < 0;
        let falls = self.low.terms.iter().all(|&(_, coefficient)| is_negative(coefficient));
        if falls && (is_negative(self.low.constant) || self.low.constant == 0 && !self.low.terms.is_empty()) {
            return Some(false);
        }
        let limit = u64::from(self.limit.as_constant()?);
        let least = u64::from(self.low.as_constant().unwrap_or(0)) + u64::from(self.extent.constant);
        let is_constant = self.low.terms.is_empty() && self.extent.terms.is_empty();
        (least >= limit || is_constant).then_some(least < limit)
    }
}

impl Requirements {
    pub fn atom(&mut self, quantity: Quantity) -> Polynomial {
        Polynomial::atom(self.quantities.insert_full(quantity).0 as Atom)
    }

    /// Whether `is_found` holds of any quantity that `polynomial` is computed from.
    pub fn involves(&self, polynomial: &Polynomial, is_found: &impl Fn(&Quantity) -> bool) -> bool {
        polynomial.atoms().map(|atom| &self.quantities[atom as usize]).any(|quantity| {
            is_found(quantity)
                || match quantity {
                    Quantity::Wrapped(inner) => self.involves(inner, is_found),
                    Quantity::Quotient(dividend, divisor) => {
                        self.involves(dividend, is_found) || self.involves(divisor, is_found)
                    }
                    _ => false,
                }
        })
    }

    /// How many comparisons the test has, roughly.
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn add(&mut self, premise: Option<Premise>, Below { low, extent, limit }: Below) {
        let least = i64::from(low.constant as i32);
        let greatest = least + i64::from(extent.constant);
        let group = Group { premise, low: low.terms, extent: extent.terms, limit };
        let constants = self.groups.entry(group).or_insert((least, greatest));
        *constants = (constants.0.min(least), constants.1.max(greatest));
    }

    /// Appends the test.
    pub fn test(&self, b: &mut Builder) -> Value {
        let mut test = Test { requirements: self, atoms: FxHashMap::default(), copies: LocalMap::default() };
        let mut by_premise = IndexMap::<Option<Premise>, Values>::default();
        for (group, &constants) in &self.groups {
            test.group(b, group, constants, by_premise.entry(group.premise).or_default());
        }
        let mut all = Values::new();
        for (premise, conditions) in by_premise {
            let mut holds = conjunction(b, &conditions);
            if let Some((condition, answer)) = premise {
                let condition = test.value(b, condition);
                let is_excused = if answer { b.op(Op::Not, &[condition]) } else { condition };
                holds = b.op(Op::Or, &[holds, is_excused]);
            }
            all.push(holds);
        }
        conjunction(b, &all)
    }
}

fn conjunction(b: &mut Builder, conditions: &[Value]) -> Value {
    let joint = conditions.iter().copied().reduce(|joint, condition| b.op(Op::And, &[joint, condition]));
    joint.unwrap_or_else(|| b.bool(true))
}

struct Test<'r> {
    requirements: &'r Requirements,
    atoms: FxHashMap<Atom, Value>,
    /// Of the late values.
    copies: LocalMap,
}

impl Test<'_> {
    fn group(
        &mut self,
        b: &mut Builder,
        group: &Group,
        (least, greatest): (i64, i64),
        conditions: &mut Values,
    ) {
        let Ok(spread) = u32::try_from(greatest - least) else { return conditions.push(b.bool(false)) };
        let low = self.wrapping(b, &Polynomial { terms: group.low.clone(), constant: least as u32 });
        let extent = self.exact(b, &Polynomial { terms: group.extent.clone(), constant: spread }, conditions);
        let limit = self.wrapping(b, &group.limit);
        if !b.module.is_zero(low) || b.module.is_zero(extent) {
            conditions.push(b.op(Op::Lt, &[low, limit]));
        }
        if !b.module.is_zero(extent) {
            let room = b.op(Op::Sub, &[limit, low]);
            conditions.push(b.op(Op::Lt, &[extent, room]));
        }
    }

    fn wrapping(&mut self, b: &mut Builder, polynomial: &Polynomial) -> Value {
        self.sum(b, polynomial, |_, _, _| {}, |_, _, _| {})
    }

    /// Adds the `conditions` under which nothing overflows: each term keeps to an equal share of the range.
    fn exact(&mut self, b: &mut Builder, polynomial: &Polynomial, conditions: &mut Values) -> Value {
        let share = (u32::MAX - polynomial.constant) / polynomial.terms.len().max(1) as u32;
        let (mut products, mut terms) = (Values::new(), Values::new());
        let sum = self.sum(
            b,
            polynomial,
            |b, left, right| {
                let carry = b.op(Op::MulHigh, &[left, right]);
                products.push(b.with_number(Op::Eq, carry, 0.0));
            },
            |b, monomial, coefficient| {
                if share / coefficient < u32::MAX {
                    terms.push(b.with_number(Op::Le, monomial, (share / coefficient).into()));
                }
            },
        );
        conditions.extend(products.into_iter().chain(terms));
        sum
    }

    /// Shows `on_product` the operands of each product of atoms, and `on_term` each monomial with its coefficient.
    fn sum(
        &mut self,
        b: &mut Builder,
        polynomial: &Polynomial,
        mut on_product: impl FnMut(&mut Builder, Value, Value),
        mut on_term: impl FnMut(&mut Builder, Value, u32),
    ) -> Value {
        let mut sum = None;
        for &(monomial, coefficient) in &polynomial.terms {
            let mut product = self.atom(b, monomial.atoms()[0]);
            for &atom in &monomial.atoms()[1..] {
                let factor = self.atom(b, atom);
                on_product(b, product, factor);
                product = b.op(Op::Mul, &[product, factor]);
            }
            on_term(b, product, coefficient);
            let term =
                if coefficient == 1 { product } else { b.with_number(Op::Mul, product, coefficient.into()) };
            sum = Some(sum.map_or(term, |sum| b.op(Op::Add, &[sum, term])));
        }
        let constant = b.u32(polynomial.constant);
        match sum {
            Some(sum) if polynomial.constant != 0 => b.op(Op::Add, &[sum, constant]),
            _ => sum.unwrap_or(constant),
        }
    }

    fn atom(&mut self, b: &mut Builder, atom: Atom) -> Value {
        if let Some(&known) = self.atoms.get(&atom) {
            return known;
        }
        let value = match &self.requirements.quantities[atom as usize] {
            &Quantity::Value(value) => {
                let value = self.value(b, value);
                b.bitcast(value, Type::U32)
            }
            &Quantity::Workgroup(axis) => {
                let position = b.builtin(Builtin::WorkgroupId);
                b.extract(position, axis)
            }
            &Quantity::Length(buffer) => {
                let members =
                    b.module.types.as_struct(b.module.globals[buffer].ty).map(|it| it.members.len() as u32);
                let array =
                    members.map_or(buffer.into(), |count| b.op(Op::Member(count - 1), &[buffer.into()]));
                let length = b.op(Op::ArrayLength, &[array]);
                b.with_number(Op::Min, length, IN_BOUNDS_INDEX.into())
            }
            Quantity::Wrapped(polynomial) => self.wrapping(b, polynomial),
            Quantity::Quotient(dividend, divisor) => {
                let operands = [self.wrapping(b, dividend), self.wrapping(b, divisor)];
                b.op(Op::Div, &operands)
            }
        };
        self.atoms.insert(atom, value);
        value
    }

    /// Computes a late value once more.
    fn value(&mut self, b: &mut Builder, value: Value) -> Value {
        let Some(local) = value.as_local().filter(|local| self.requirements.late.contains(local)) else {
            return value;
        };
        if let (None, Some(def)) = (self.copies[local], b.body[local].def) {
            for arg in b.body[def].args.clone() {
                self.value(b, arg);
            }
            b.append_copy_of_inst(None, def, &mut self.copies);
        }
        self.copies[local].unwrap_or(value)
    }
}
