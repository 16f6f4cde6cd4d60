//! Proves that accesses reach different places: in different invocations, or on different trips.
//!
//! An index is read as a number in a mixed radix. Its *digits* are the invocation's ids and the trips of loops. If each
//! digit's weight is at least the span of those below it, different digits give different places:
//!
//! ```text
//! x[row * n + j]   with   j = lane + 256 * trip,   lane < 256,   j < n
//! ```

use kiln_ir::{InstId, Module, Op, Scalar, Value};
use kiln_passes::analysis::{AccessPath, Atom, Polynomial, Selector};

use super::{Cells, Code, Fact, Indices, Symbol};

/// How many of the tests around an access are searched for bounds.
const MOST_FACTS: usize = 24;
/// More accesses than this are not compared in pairs.
const MOST_COMPARED: usize = 64;

/// Where an access goes, from its root.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    root: Value,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Member(u32),
    Index(Polynomial),
}

impl Address {
    pub fn root(&self) -> Value {
        self.root
    }

    pub fn indices(&self) -> impl Iterator<Item = &Polynomial> {
        self.steps.iter().filter_map(|step| if let Step::Index(index) = step { Some(index) } else { None })
    }

    pub fn map_indices(&self, map: impl Fn(&Polynomial) -> Option<Polynomial>) -> Option<Address> {
        let steps = self.steps.iter().map(|step| match step {
            Step::Index(index) => map(index).map(Step::Index),
            member => Some(member.clone()),
        });
        Some(Address { root: self.root, steps: steps.collect::<Option<_>>()? })
    }

    /// Whether the two lead into different members or elements, whatever their variable indices are.
    pub fn parts_from(&self, other: &Address) -> bool {
        let differ = |(own, theirs): (&Step, &Step)| match (own, theirs) {
            (Step::Index(own), Step::Index(theirs)) => {
                own.terms.is_empty() && theirs.terms.is_empty() && own != theirs
            }
            _ => own != theirs,
        };
        self.root == other.root && self.steps.iter().zip(&other.steps).any(differ)
    }

    /// Whether the two are different places, if the values that both depend on are the same.
    pub fn is_beside(&self, other: &Address) -> bool {
        let differ = |(own, theirs): (&Step, &Step)| match (own, theirs) {
            (Step::Index(own), Step::Index(theirs)) => own.terms == theirs.terms && own != theirs,
            _ => own != theirs,
        };
        self.root == other.root && self.steps.iter().zip(&other.steps).any(differ)
    }

    /// Whether this is `whole`, or a part of it.
    pub fn is_within(&self, whole: &Address) -> bool {
        self.root == whole.root && self.steps.starts_with(&whole.steps)
    }

    /// Whether the two differ in their indices at the most.
    pub fn has_shape_of(&self, other: &Address) -> bool {
        let are_alike = |pair| matches!(pair, (&Step::Index(_), &Step::Index(_))) || pair.0 == pair.1;
        self.root == other.root
            && self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(are_alike)
    }

    /// The first step whose index is no constant.
    fn first_variable(&self) -> Option<usize> {
        self.steps.iter().position(|step| matches!(step, Step::Index(index) if !index.terms.is_empty()))
    }

    fn index_at(&self, depth: usize) -> Option<&Polynomial> {
        if let Step::Index(index) = self.steps.get(depth)? { Some(index) } else { None }
    }
}

#[derive(Clone, PartialEq)]
struct Digit {
    weight: Polynomial,
    /// It runs from zero to below this.
    range: Option<Polynomial>,
    /// The ids among the atoms that it stands for, in the proportions that they have in it.
    ids: Polynomial,
    /// The steps of the trips among them.
    strides: Vec<Polynomial>,
}

/// An index, as its digits and the rest.
struct Numeral {
    digits: Vec<Digit>,
    rest: Polynomial,
}

#[derive(Clone, Copy)]
pub(crate) struct Overlap<'a> {
    pub module: &'a Module,
    pub code: &'a Code,
    pub cells: &'a Cells,
    pub indices: &'a Indices,
}

impl Overlap<'_> {
    pub fn address(&self, access: InstId) -> Address {
        let path = AccessPath::new(self.module, &self.code.body, self.cells.pointer(access));
        let steps = path.steps.iter().map(|step| match step.selector {
            Selector::Member(member) => Step::Member(member),
            Selector::Index(index) => Step::Index(self.indices.of(self.module, index)),
        });
        Address { root: path.root, steps: steps.collect() }
    }

    /// Whether no two invocations reach one place through any of `accesses`. `axes` are those along which workgroups
    /// must be told apart, and `None` is for workgroup memory.
    pub fn are_private(&self, accesses: &[InstId], axes: Option<[bool; 3]>) -> bool {
        let is_digit = |atom| match self.indices.symbol(atom) {
            Symbol::WorkgroupId(_) => axes.is_some(),
            symbol => matches!(symbol, Symbol::LocalId(_) | Symbol::Trip(_)),
        };
        let is_fixed = |atom| match self.indices.symbol(atom) {
            Symbol::Opaque(value) => self.indices.is_fixed(value),
            _ => true,
        };
        let Some((index, digits)) = self.joint_digits(accesses, &is_digit, &is_fixed) else { return false };
        let local = (0..3).filter(|&axis| self.indices.workgroup_size[axis].as_constant() != Some(1));
        let groups = (0..3).filter(|&axis| axes.is_some_and(|axes| axes[axis]));
        let mut ids = local.map(Symbol::LocalId).chain(groups.map(Symbol::WorkgroupId));
        ids.all(|id| index.atoms().any(|atom| atom == self.indices.atom(id))) && self.is_injective(digits)
    }

    /// Whether each trip of `inst`, in one invocation, has places of its own for all of `accesses`.
    pub fn are_own_to_each_trip(&self, accesses: &[InstId], inst: InstId) -> bool {
        let Some(&first) = accesses.first() else { return true };
        let trip = self.indices.atom(Symbol::Trip(inst));
        let address = self.address(first);
        // The trip may show at any depth, as in `a[k][trip]`.
        (0..address.steps.len()).any(|depth| {
            let Some(index) = address.index_at(depth) else { return false };
            let is_alike = |&other: &InstId| {
                let other = self.address(other);
                other.root == address.root && other.index_at(depth) == Some(index)
            };
            let is_digit = |atom| self.is_trip_within(atom, inst);
            index.atoms().any(|atom| atom == trip)
                && index.atoms().all(|atom| self.is_steady_within(atom, inst))
                && accesses.iter().all(is_alike)
                && accesses.iter().all(|&access| {
                    self.numeral(index, access, &is_digit).is_some_and(|it| self.is_injective(it.digits))
                })
        })
    }

    /// Whether any place may be reached twice by `accesses`.
    pub fn may_revisit(&self, accesses: &[InstId]) -> bool {
        if !self.cells.orders_buffers && self.are_side_by_side(accesses) {
            return false;
        }
        let mut pairs =
            accesses.iter().enumerate().flat_map(|(at, &a)| accesses[at..].iter().map(move |&b| (a, b)));
        accesses.len() > MOST_COMPARED || pairs.any(|(a, b)| self.may_meet(a, b))
    }

    /// Whether two runs of accesses to a buffer, which may be one instruction, may reach one place without a race.
    pub fn may_meet(&self, a: InstId, b: InstId) -> bool {
        let is_plain =
            |inst: InstId| !matches!(self.code.body[inst].op(), Some(Op::Texture(_) | Op::Call(_)));
        if !is_plain(a) || !is_plain(b) {
            return true;
        }
        let (first, second) = (self.address(a), self.address(b));
        if first.parts_from(&second) {
            return false;
        }
        let is_repeated =
            self.code.loops_around(a).any(|it| self.code.extent(it).contains(&self.code.position(b)));
        // A barrier lets another invocation come to the same place.
        if self.cells.orders_buffers {
            return a != b || is_repeated;
        }
        let is_one_or_other = a == b || self.are_in_different_arms(a, b);
        if is_one_or_other && !is_repeated {
            return false;
        }
        let Some(depth) = first.first_variable() else { return true };
        if is_one_or_other && first.index_at(depth) == second.index_at(depth) && first.root == second.root {
            return !(self.is_new_on_each_trip(a) && self.is_new_on_each_trip(b));
        }
        !self.are_side_by_side(&[a, b])
    }

    /// Whether the accesses differ by constants, and no trip comes to a place of another.
    fn are_side_by_side(&self, accesses: &[InstId]) -> bool {
        let Some(&first) = accesses.first() else { return true };
        let loops: Vec<InstId> = self.code.loops_around(first).collect();
        let addresses: Vec<Address> = accesses.iter().map(|&access| self.address(access)).collect();
        let Some(depth) = addresses[0].first_variable().or(addresses[0].steps.len().checked_sub(1)) else {
            return false;
        };
        let Some(index) = addresses[0].index_at(depth) else { return false };
        let mut constants = Vec::new();
        for (address, &access) in addresses.iter().zip(accesses) {
            match address.index_at(depth) {
                Some(own) if own.terms == index.terms && address.root == addresses[0].root => {
                    constants.push(own.constant)
                }
                _ => return false,
            }
            if !self.code.loops_around(access).eq(loops.iter().copied()) {
                return false;
            }
        }
        constants.sort_unstable();
        constants.dedup();
        constants.len() == accesses.len() && self.are_new_on_each_trip(accesses, &loops)
    }

    fn is_new_on_each_trip(&self, access: InstId) -> bool {
        self.are_new_on_each_trip(&[access], &self.code.loops_around(access).collect::<Vec<_>>())
    }

    fn are_new_on_each_trip(&self, accesses: &[InstId], loops: &[InstId]) -> bool {
        let Some(&outermost) = loops.last() else { return true };
        let is_digit = |atom| self.is_trip_within(atom, outermost);
        let is_steady = |atom| self.is_steady_within(atom, outermost);
        self.joint_digits(accesses, &is_digit, &is_steady).is_some_and(|(index, digits)| {
            let shows =
                |&inst: &InstId| index.atoms().any(|atom| atom == self.indices.atom(Symbol::Trip(inst)));
            loops.iter().all(shows) && self.is_injective(digits)
        })
    }

    pub fn are_in_different_arms(&self, a: InstId, b: InstId) -> bool {
        let mut inner = a;
        while let Some(parent) = self.code.parent(inner) {
            if self.code.interior(Some(parent)).contains(&self.code.position(b)) {
                let is_branch = !matches!(self.code.body[parent].kind, kiln_ir::InstKind::Loop { .. });
                return is_branch && !self.code.is_under(b, self.code.region_of(inner));
            }
            inner = parent;
        }
        false
    }

    fn is_trip_within(&self, atom: Atom, outer: InstId) -> bool {
        matches!(self.indices.symbol(atom), Symbol::Trip(inst) if self.code.extent(outer).contains(&self.code.position(inst)))
    }

    /// Whether `atom` is a trip, or else keeps its value while `outer` runs.
    pub fn is_steady_within(&self, atom: Atom, outer: InstId) -> bool {
        match self.indices.symbol(atom) {
            Symbol::Opaque(value) => self.indices.is_fixed(value) || !self.code.is_defined_in(value, outer),
            _ => true,
        }
    }

    /// The index of the first access, and digits that cover all. What their constants differ by is one more digit.
    fn joint_digits(
        &self,
        accesses: &[InstId],
        is_digit: &dyn Fn(Atom) -> bool,
        is_steady: &dyn Fn(Atom) -> bool,
    ) -> Option<(Polynomial, Vec<Digit>)> {
        let first = self.address(*accesses.first()?);
        let depth = first.first_variable()?;
        let (mut shared, mut constants) = (None::<Numeral>, Vec::new());
        for &access in accesses {
            let address = self.address(access);
            let index = address.index_at(depth).filter(|_| address.root == first.root)?;
            let own = self.numeral(index, access, is_digit)?;
            let bounds = own.digits.iter().flat_map(|digit| &digit.range).flat_map(Polynomial::atoms);
            if !index.atoms().chain(bounds).all(is_steady) || !self.is_injective(own.digits.clone()) {
                return None;
            }
            constants.push(i64::from(own.rest.constant as i32));
            let Some(shared) = &mut shared else {
                shared = Some(own);
                continue;
            };
            let ids = |numeral: &Numeral| {
                numeral.digits.iter().filter(|digit| !digit.ids.terms.is_empty()).cloned().collect::<Vec<_>>()
            };
            if shared.rest.terms != own.rest.terms || ids(shared) != ids(&own) {
                return None;
            }
            for digit in own.digits {
                if !shared.digits.contains(&digit) {
                    shared.digits.push(digit);
                }
            }
        }
        let mut digits = shared?.digits;
        let (least, most) = (*constants.iter().min()?, *constants.iter().max()?);
        let step = constants.iter().fold(0, |divisor, constant| gcd(divisor, constant - least));
        if step > 0 {
            let [weight, range] =
                [step, (most - least) / step + 1].map(|number| Polynomial::constant(number as u32));
            digits.push(Digit {
                weight,
                range: Some(range),
                ids: Polynomial::default(),
                strides: Vec::new(),
            });
        }
        Some((first.index_at(depth)?.clone(), digits))
    }

    /// Splits `index` into digits. Those whose sum a test bounds at `access` become one.
    fn numeral(
        &self,
        index: &Polynomial,
        access: InstId,
        is_digit: &dyn Fn(Atom) -> bool,
    ) -> Option<Numeral> {
        let (mut weights, rest) = index.linear_in(is_digit)?;
        let mut ranges: Vec<(Atom, Polynomial)> = Vec::new();
        let mut sums = Vec::new();
        for fact in self.indices.facts_at(access).take(MOST_FACTS) {
            let Fact::Less(sum, bound) = fact else { continue };
            let Some((parts, offset)) = sum.linear_in(is_digit) else { continue };
            let Some(range) = bound.clone().minus(&offset).filter(|_| !bound.atoms().any(is_digit)) else {
                continue;
            };
            // An offset that varies, as an outer counter does, only shortens the range.
            let range = if self.is_never_negative(&offset) && !offset.terms.is_empty() {
                bound.clone()
            } else {
                range
            };
            match &parts[..] {
                [] => {}
                [(atom, step)] if step.as_constant() == Some(1) => ranges.push((*atom, range)),
                _ => sums.push((parts, range)),
            }
        }
        let single = |&(atom, ref weight): &(Atom, Polynomial)| {
            let tested =
                ranges.iter().rev().find(|(tested, _)| *tested == atom).map(|(_, range)| range.clone());
            let (natural, is_id) = match self.indices.symbol(atom) {
                Symbol::LocalId(axis) => (Some(self.indices.workgroup_size[axis].clone()), true),
                Symbol::WorkgroupId(axis) => {
                    (Some(Polynomial::atom(self.indices.atom(Symbol::WorkgroupCount(axis)))), true)
                }
                _ => (None, false),
            };
            let ids = if is_id { Polynomial::atom(atom) } else { Polynomial::default() };
            Digit { weight: weight.clone(), range: natural.or(tested), ids, strides: Vec::new() }
        };
        let mut digits = Vec::new();
        for (parts, range) in sums {
            let weight_of =
                |atom: Atom| weights.iter().find(|(own, _)| *own == atom).map(|(_, weight)| weight.clone());
            let unit = parts.iter().find(|(_, step)| step.as_constant() == Some(1));
            let Some(weight) = unit.and_then(|&(atom, _)| weight_of(atom)) else { continue };
            let is_multiple = parts
                .iter()
                .all(|(atom, step)| weight_of(*atom).is_some_and(|own| step.times(&weight) == Some(own)));
            if !is_multiple || !self.is_injective(parts.iter().map(single).collect()) {
                continue;
            }
            let mut ids = Polynomial::default();
            for part in &parts {
                ids = ids.plus(&single(part).ids.times(&part.1)?)?;
            }
            weights.retain(|(atom, _)| parts.iter().all(|(part, _)| part != atom));
            let trips =
                parts.iter().filter(|(atom, _)| matches!(self.indices.symbol(*atom), Symbol::Trip(_)));
            let strides = trips.map(|(_, step)| step.clone()).collect();
            digits.push(Digit { weight, range: Some(range), ids, strides });
        }
        digits.extend(weights.iter().map(single));
        Some(Numeral { digits, rest })
    }

    fn is_injective(&self, mut digits: Vec<Digit>) -> bool {
        // A lone digit may count down.
        if let [only] = &digits[..]
            && only.weight.as_constant().is_some()
        {
            return true;
        }
        let covers = |weight: &Polynomial, span: &Polynomial| {
            weight.clone().minus(span).is_some_and(|excess| self.is_never_negative(&excess))
        };
        let mut span = Polynomial::constant(1);
        while let [_, _, ..] = digits[..] {
            let lowest = digits.iter().enumerate().find_map(|(position, digit)| {
                let reach =
                    digit.weight.times(digit.range.as_ref()?).filter(|_| covers(&digit.weight, &span))?;
                let is_above = |(other, above): (usize, &Digit)| {
                    other == position || self.reaches(&above.weight, &reach)
                };
                digits.iter().enumerate().all(is_above).then_some((position, reach))
            });
            let Some((position, reach)) = lowest else { return false };
            digits.swap_remove(position);
            span = reach;
        }
        digits.iter().all(|highest| covers(&highest.weight, &span))
    }

    /// Whether `weight` may belong above `span`. The next round proves it, so a multiple is enough here.
    fn reaches(&self, weight: &Polynomial, span: &Polynomial) -> bool {
        let degree = |polynomial: &Polynomial| polynomial.terms.iter().map(|(it, _)| it.atoms().len()).max();
        degree(weight) > degree(span)
            || weight.clone().minus(span).is_some_and(|excess| self.is_never_negative(&excess))
    }

    pub fn is_never_negative(&self, polynomial: &Polynomial) -> bool {
        let is_unsigned = |atom| match self.indices.symbol(atom) {
            Symbol::Opaque(value) => {
                self.module.type_of(&self.code.body, value).scalar() == Some(Scalar::U32)
            }
            _ => true,
        };
        let is_positive =
            |atoms: &[Atom]| atoms.iter().all(|&atom| self.indices.is_positive(self.module, atom));
        let at_least = polynomial.terms.iter().filter(|(monomial, _)| is_positive(monomial.atoms()));
        let least = at_least.map(|&(_, coefficient)| i64::from(coefficient)).sum::<i64>()
            + i64::from(polynomial.constant as i32);
        least >= 0
            && polynomial.terms.iter().all(|&(_, coefficient)| coefficient as i32 >= 0)
            && polynomial.atoms().all(is_unsigned)
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
