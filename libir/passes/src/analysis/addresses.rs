//! How pointers lie beside each other, and what their addresses are multiples of.

use indexmap::IndexSet;
use kiln_ir::{
    Body, FuncId, InstKind, Local, Module, Op, Scalar, SideTable, Space, SparseTable, Value, Values,
};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{AccessPath, IndexForms, LoopShape, Ranges, TermsId};

/// The most bytes that one instruction moves, and the alignment of every buffer and variable.
pub const WIDEST_ACCESS: u32 = 16;

/// What a length, a pitch or another parameter is guessed to be a multiple of: 16.
const SPECULATED_BITS: u8 = 4;

/// How many of the lowest bits are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alignment {
    pub proven: u8,
    /// If the host's parameters are round numbers. Code that uses this tests it first.
    pub speculated: u8,
}

impl Alignment {
    pub fn of(number: u32) -> Alignment {
        let bits = number.trailing_zeros() as u8;
        Alignment { proven: bits, speculated: bits }
    }

    /// Of a sum.
    pub fn plus(self, other: Alignment) -> Alignment {
        Alignment { proven: self.proven.min(other.proven), speculated: self.speculated.min(other.speculated) }
    }

    /// Of a product.
    pub fn times(self, other: Alignment) -> Alignment {
        Alignment {
            proven: (self.proven + other.proven).min(32),
            speculated: (self.speculated + other.speculated).min(32),
        }
    }
}

/// A pointer as `unknown + offset` bytes from its root, where `family` stands for the unknown part. Two places
/// of one family that are both in range are apart by the difference of their offsets, unless an index wraps
/// between them.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub family: usize,
    pub offset: i64,
    /// Of the unknown part, with the root's address.
    pub alignment: Alignment,
}

impl Place {
    /// Of the whole address.
    pub fn total_alignment(&self) -> Alignment {
        self.alignment.plus(Alignment::of(self.offset as u32))
    }
}

/// Integers, and a number.
pub type Product = (Values, u32);

/// A root, and the terms and the stride of each index that is no constant.
type Family = (Value, SmallVec<[(TermsId, u32); 2]>);

/// The places of one function's pointers.
pub struct Addresses<'a> {
    module: &'a Module,
    body: &'a Body,
    forms: IndexForms,
    ranges: Ranges,
    places: SparseTable<Local, Option<Place>>,
    families: IndexSet<Family, FxBuildHasher>,
    speculated: SideTable<Local, Option<u8>>,
    /// The initial value and the step of each loop variable that goes up or down by one.
    inductions: SparseTable<Local, Option<[Value; 2]>>,
}

impl<'a> Addresses<'a> {
    pub fn new(module: &'a Module, func: FuncId, body: &'a Body) -> Addresses<'a> {
        let mut inductions = SparseTable::default();
        body.walk(Body::ROOT, &mut |id, inst| {
            let (InstKind::Loop { .. }, Some(shape)) = (&inst.kind, LoopShape::new(body, id)) else { return };
            for (variable, &initial) in shape.initial.iter().enumerate() {
                let update = shape.update(variable).filter(|update| matches!(update.op, Op::Add | Op::Sub));
                inductions[shape.local(variable)] = update.map(|update| [initial, update.operand]);
            }
        });
        Addresses {
            module,
            body,
            forms: IndexForms::default(),
            ranges: Ranges::new(module, func, body),
            places: SparseTable::default(),
            families: IndexSet::default(),
            speculated: SideTable::default(),
            inductions,
        }
    }

    pub fn place(&mut self, pointer: Value) -> Place {
        if let Some(place) = pointer.as_local().and_then(|local| self.places[local]) {
            return place;
        }
        let path = AccessPath::new(self.module, self.body, pointer);
        let (constant, scaled) = path.byte_offset(self.module);
        let (space, stored) = self.module.type_of(self.body, pointer).as_pointer().expect("a pointer");
        let is_passed = space == Space::Addressed
            || path.root.as_local().is_some_and(|local| self.body[local].def.is_none());
        // Nothing but its scalars' own alignment is known of memory that the caller or the driver lays out.
        let mut alignment =
            Alignment::of(if is_passed || space == Space::PushConstant { 1 } else { WIDEST_ACCESS });
        let (mut offset, mut steps) = (constant as i64, SmallVec::new());
        for (index, stride) in scaled {
            let form = self.forms.of(self.module, self.body, index);
            alignment = alignment.plus(self.alignment_of_terms(form.terms).times(Alignment::of(stride)));
            offset = offset.wrapping_add(i64::from(form.constant as i32) * i64::from(stride));
            steps.push((form.terms, stride));
        }
        if let Some(scalar) = stored.as_scalar() {
            let natural = Alignment::of(scalar.bytes()).proven;
            alignment.proven = alignment.proven.max(natural);
            alignment.speculated = alignment.speculated.max(natural);
        }
        let place = Place { family: self.families.insert_full((path.root, steps)).0, offset, alignment };
        if let Value::Local(local) = pointer {
            self.places[local] = Some(place);
        }
        place
    }

    /// The terms of a pointer's address that are not proven multiples of `bytes`, each as values and a number to multiply.
    pub fn doubtful_terms(&mut self, pointer: Value, bytes: u32) -> Vec<Product> {
        let mut doubtful = Vec::new();
        for (index, stride) in AccessPath::new(self.module, self.body, pointer).byte_offset(self.module).1 {
            let form = self.forms.of(self.module, self.body, index);
            for (monomial, coefficient) in self.forms.terms(form.terms).clone() {
                let factors: Values =
                    monomial.atoms().iter().map(|&atom| self.forms.value_of(atom)).collect();
                let number = coefficient.wrapping_mul(stride);
                let alignment =
                    factors.iter().fold(Alignment::of(number), |all, &it| all.times(self.alignment(it)));
                doubtful.extend(
                    (u32::from(alignment.proven) < bytes.ilog2()).then_some((factors, number % bytes)),
                );
            }
        }
        doubtful
    }

    /// Of an integer.
    pub fn alignment(&mut self, value: Value) -> Alignment {
        let proven = self.ranges.of(self.module, self.body, value).trailing_zeros().min(32) as u8;
        let Value::Local(local) = value else { return Alignment { proven, speculated: proven } };
        if self.speculated[local].is_none() {
            // A loop's step may depend on the variable itself.
            self.speculated[local] = Some(proven);
            self.speculated[local] = Some(self.speculate(local).clamp(proven, 32));
        }
        Alignment { proven, speculated: self.speculated[local].unwrap_or(proven) }
    }

    fn alignment_of_terms(&mut self, terms: TermsId) -> Alignment {
        let mut sum = Alignment::of(0);
        for (monomial, coefficient) in self.forms.terms(terms).clone() {
            let mut product = Alignment::of(coefficient);
            for &atom in monomial.atoms() {
                product = product.times(self.alignment(self.forms.value_of(atom)));
            }
            sum = sum.plus(product);
        }
        sum
    }

    fn speculate(&mut self, local: Local) -> u8 {
        let (module, body) = (self.module, self.body);
        if body[local].ty.scalar().is_some_and(Scalar::is_float) {
            return 0;
        }
        let (op, args) = match self.inductions[local] {
            Some([initial, step]) => return self.alignment(initial).plus(self.alignment(step)).speculated,
            None => body.def_op(local.into()).unwrap_or((Op::Var, &[])),
        };
        let mut bits = |value| self.alignment(value).speculated;
        match (op, args) {
            (Op::Add | Op::Sub | Op::Min | Op::Max | Op::Or | Op::Select, &[.., left, right]) => {
                bits(left).min(bits(right))
            }
            (Op::Mul, &[left, right]) => bits(left) + bits(right),
            (Op::Shl | Op::Neg | Op::Bitcast | Op::Convert | Op::Extract(_), &[operand, ..]) => bits(operand),
            (Op::Load | Op::LoadWide, &[pointer, ..]) if is_parameter(module, body, pointer) => {
                SPECULATED_BITS
            }
            _ => 0,
        }
    }
}

/// Whether `pointer` is one fixed place that the host fills and the launch does not change.
fn is_parameter(module: &Module, body: &Body, pointer: Value) -> bool {
    let path = AccessPath::new(module, body, pointer);
    path.root.as_global().is_some_and(|id| !module.globals[id].space.is_writable()) && !path.is_dynamic()
}
