//! Polynomials modulo 2^32, which is how 32-bit integers add and multiply.

use std::collections::BTreeMap;

use smallvec::SmallVec;

/// Larger polynomials are not made, so that the work for each value is bounded.
const MOST_TERMS: usize = 12;
const HIGHEST_DEGREE: usize = 5;

/// The number of a variable. What it stands for is the user's to say.
pub type Atom = u32;

/// A product of atoms, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Monomial {
    degree: u8,
    atoms: [Atom; HIGHEST_DEGREE],
}

/// Monomials in order, each with a coefficient that is not zero.
pub type Terms = SmallVec<[(Monomial, u32); 3]>;

/// `constant + coefficient * monomial + ..`. Equal polynomials have equal fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial {
    pub terms: Terms,
    pub constant: u32,
}

impl Monomial {
    pub fn atoms(&self) -> &[Atom] {
        &self.atoms[..self.degree.into()]
    }

    fn times(mut self, other: Monomial) -> Option<Monomial> {
        let (start, degree) = (usize::from(self.degree), self.degree + other.degree);
        self.atoms.get_mut(start..degree.into())?.copy_from_slice(other.atoms());
        self.atoms[..degree.into()].sort_unstable();
        Some(Monomial { degree, ..self })
    }
}

impl Polynomial {
    pub fn constant(constant: u32) -> Polynomial {
        Polynomial { terms: Terms::new(), constant }
    }

    pub fn atom(atom: Atom) -> Polynomial {
        let mut atoms = [0; HIGHEST_DEGREE];
        atoms[0] = atom;
        Polynomial { terms: Terms::from_elem((Monomial { degree: 1, atoms }, 1), 1), constant: 0 }
    }

    pub fn as_constant(&self) -> Option<u32> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Every atom of every term.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().flat_map(|(monomial, _)| monomial.atoms()).copied()
    }

    pub fn offset(mut self, by: u32) -> Polynomial {
        self.constant = self.constant.wrapping_add(by);
        self
    }

    pub fn scaled(mut self, by: u32) -> Polynomial {
        self.constant = self.constant.wrapping_mul(by);
        self.terms.retain(|(_, coefficient)| {
            *coefficient = coefficient.wrapping_mul(by);
            *coefficient != 0
        });
        self
    }

    /// Here and below, `None` is a result that would be too large.
    pub fn plus(mut self, other: &Polynomial) -> Option<Polynomial> {
        for &(monomial, coefficient) in &other.terms {
            self.add_term(monomial, coefficient);
        }
        (self.terms.len() <= MOST_TERMS).then(|| self.offset(other.constant))
    }

    pub fn minus(self, other: &Polynomial) -> Option<Polynomial> {
        self.plus(&other.clone().scaled(u32::MAX))
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        if self.terms.len() * other.terms.len() > MOST_TERMS {
            return None;
        }
        let mut product = self.clone().scaled(other.constant);
        for &(right, factor) in &other.terms {
            product.add_term(right, factor.wrapping_mul(self.constant));
            for &(left, coefficient) in &self.terms {
                product.add_term(left.times(right)?, coefficient.wrapping_mul(factor));
            }
        }
        (product.terms.len() <= MOST_TERMS).then_some(product)
    }

    /// The factor of each atom that `is_variable`, in the order of the atoms, and the rest. `None` if a term has two.
    pub fn linear_in(
        &self,
        is_variable: impl Fn(Atom) -> bool,
    ) -> Option<(Vec<(Atom, Polynomial)>, Polynomial)> {
        let (mut factors, mut rest) =
            (BTreeMap::<Atom, Polynomial>::new(), Polynomial::constant(self.constant));
        for &(monomial, coefficient) in &self.terms {
            let (mut variable, mut factor) = (None, Polynomial::constant(coefficient));
            for &atom in monomial.atoms() {
                if !is_variable(atom) {
                    factor = factor.times(&Polynomial::atom(atom))?;
                } else if variable.replace(atom).is_some() {
                    return None;
                }
            }
            let sum = variable.map_or(&mut rest, |atom| factors.entry(atom).or_default());
            *sum = std::mem::take(sum).plus(&factor)?;
        }
        Some((factors.into_iter().collect(), rest))
    }

    /// The constant and the coefficients.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.terms.iter().map(|&(_, coefficient)| coefficient).chain([self.constant])
    }

    fn add_term(&mut self, monomial: Monomial, coefficient: u32) {
        match self.terms.binary_search_by_key(&monomial, |term| term.0) {
            Ok(position) => match self.terms[position].1.wrapping_add(coefficient) {
                0 => drop(self.terms.remove(position)),
                sum => self.terms[position].1 = sum,
            },
            Err(position) if coefficient != 0 => self.terms.insert(position, (monomial, coefficient)),
            Err(_) => {}
        }
    }
}
