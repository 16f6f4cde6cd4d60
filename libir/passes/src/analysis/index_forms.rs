//! 32-bit integers as polynomials in other values.
//!
//! Two indices with the same terms differ by a constant, however each was computed. That is how equal and
//! neighbouring accesses are found.

use indexmap::IndexSet;
use kiln_ir::{Body, Local, Module, Op, SideTable, Type, Value};
use rustc_hash::FxBuildHasher;

use super::polynomial::{Atom, Polynomial, Terms};

/// A polynomial whose terms are interned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub terms: TermsId,
    pub constant: u32,
}

/// Stands for a list of terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TermsId(u32);

/// Works out each form when it is first asked for, so a pass may add code meanwhile.
#[derive(Default)]
pub struct IndexForms {
    forms: SideTable<Local, Option<Form>>,
    terms: IndexSet<Terms, FxBuildHasher>,
    atoms: IndexSet<Value, FxBuildHasher>,
}

/// Whether `ty` is a type that an index may have.
pub fn is_index(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::U32
}

impl IndexForms {
    /// `value` is an `i32` or a `u32`.
    pub fn of(&mut self, module: &Module, body: &Body, value: Value) -> Form {
        if let Some(form) = value.as_local().and_then(|local| self.forms[local]) {
            return form;
        }
        let form = self.expand(module, body, value).unwrap_or_else(|| {
            let atom = self.atoms.insert_full(value).0 as Atom;
            self.intern(Polynomial::atom(atom))
        });
        if let Value::Local(local) = value {
            self.forms[local] = Some(form);
        }
        form
    }

    /// Whether `value` is worked out from others, and is no atom itself.
    pub fn is_compound(&mut self, module: &Module, body: &Body, value: Value) -> bool {
        self.of(module, body, value);
        !self.atoms.contains(&value)
    }

    pub fn terms(&self, id: TermsId) -> &Terms {
        &self.terms[id.0 as usize]
    }

    /// The value that an atom stands for.
    pub fn value_of(&self, atom: Atom) -> Value {
        self.atoms[atom as usize]
    }

    fn expand(&mut self, module: &Module, body: &Body, value: Value) -> Option<Form> {
        let constant = |value| module.as_bits(value).map(|bits| bits as u32);
        if let Some(number) = constant(value) {
            return Some(self.intern(Polynomial::constant(number)));
        }
        let (op, args) = body.def_op(value)?;
        let is_polynomial = matches!(
            op,
            Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Shl | Op::Or | Op::Bitcast | Op::Convert
        );
        if !is_polynomial
            || !is_index(module.type_of(body, args[0]))
            || !is_index(module.type_of(body, value))
        {
            return None;
        }
        let first = self.of(module, body, args[0]);
        let offset = |by: u32| Some(Form { constant: first.constant.wrapping_add(by), ..first });
        let polynomial = match (op, args.get(1).copied().and_then(constant)) {
            (Op::Bitcast | Op::Convert, _) => return Some(first),
            (Op::Add, Some(number)) => return offset(number),
            (Op::Sub, Some(number)) => return offset(number.wrapping_neg()),
            // `x << 2 | 1` sets bits that are known to be clear, which is to add them.
            (Op::Or, Some(bits)) => {
                let clear = self.polynomial(first).numbers().map(u32::trailing_zeros).min()?;
                return offset(bits).filter(|_| bits.checked_shr(clear).unwrap_or(0) == 0);
            }
            (Op::Shl, Some(count)) => self.polynomial(first).scaled(1u32.wrapping_shl(count)),
            (Op::Or | Op::Shl, None) => return None,
            (Op::Neg, _) => self.polynomial(first).scaled(u32::MAX),
            _ => {
                let second = self.of(module, body, args[1]);
                let (left, right) = (self.polynomial(first), self.polynomial(second));
                match op {
                    Op::Add => left.plus(&right)?,
                    Op::Sub => left.minus(&right)?,
                    _ => left.times(&right)?,
                }
            }
        };
        Some(self.intern(polynomial))
    }

    fn polynomial(&self, form: Form) -> Polynomial {
        Polynomial { terms: self.terms(form.terms).clone(), constant: form.constant }
    }

    fn intern(&mut self, Polynomial { terms, constant }: Polynomial) -> Form {
        Form { terms: TermsId(self.terms.insert_full(terms).0 as u32), constant }
    }
}
