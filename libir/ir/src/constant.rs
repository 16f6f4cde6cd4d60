//! Interned constants. Equal values have equal ids, and floats are compared by their bits.

use half::f16;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::{Id, Module, Scalar, Type, Value};

crate::id!(
    /// A [`Constant`] in a module.
    ConstId
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// A plain type.
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstantKind {
    /// The bits, zero-extended even for a signed type. A bool is 0 or 1.
    Scalar(u64),
    /// Lanes, columns, elements or members.
    Parts(Box<[ConstId]>),
    /// An array, struct or cooperative matrix of zeros. Vectors and matrices always have `Parts`.
    Zero,
}

/// A module's constants. A constant's parts are always older than it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constants(IndexSet<Constant, FxBuildHasher>);

impl Constants {
    pub fn ids(&self) -> impl Iterator<Item = ConstId> + use<> {
        (0..self.0.len()).map(ConstId::from_index)
    }

    /// Makes room for as many as `other` has.
    pub(crate) fn reserve_like(&mut self, other: &Constants) {
        self.0.reserve(other.0.len());
    }

    fn intern(&mut self, ty: Type, kind: ConstantKind) -> ConstId {
        ConstId::from_index(self.0.insert_full(Constant { ty, kind }).0)
    }
}

impl std::ops::Index<ConstId> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, id: ConstId) -> &Constant {
        &self.0[id.index()]
    }
}

impl Scalar {
    /// The bits of the number of this type that is nearest to `number`.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Scalar::Bool => (number != 0.0).into(),
            Scalar::F16 => {
                // `half` drops the low word, which must still break a tie.
                let sticky = u64::from(number.to_bits() as u32 != 0) << 32;
                f16::from_f64_const(f64::from_bits(number.to_bits() | sticky)).to_bits().into()
            }
            Scalar::F32 => (number as f32).to_bits().into(),
            Scalar::F64 => number.to_bits(),
            _ if let Some(format) = self.float_format() => format.encode(number),
            _ => {
                let (least, greatest) = self.integer_range();
                (number as i128).clamp(least, greatest) as u64 & self.mask()
            }
        }
    }

    /// The number that `bits` stand for; 64-bit integers may round.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
            Scalar::F32 => f32::from_bits(bits as u32).into(),
            Scalar::F64 => f64::from_bits(bits),
            _ if let Some(format) = self.float_format() => format.decode(bits),
            _ => self.integer(bits) as f64,
        }
    }

    /// The integer that `bits` stand for, with its sign.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    /// The least and the greatest value of this integer.
    #[inline]
    pub const fn integer_range(self) -> (i128, i128) {
        let all = self.mask() as i128;
        if self.is_signed() { (-all / 2 - 1, all / 2) } else { (0, all) }
    }

    /// The bits of `number` as this integer or bool, if it has that value.
    pub fn fit_integer(self, number: i128) -> Option<u64> {
        let bits = number as u64 & self.mask();
        (self.integer(bits) == number).then_some(bits)
    }

    /// The bits of `number` rounded to this float, unless it overflows.
    pub fn fit_float(self, number: f64) -> Option<u64> {
        let bits = self.encode(number);
        (self.decode(bits).is_finite() == number.is_finite()).then_some(bits)
    }
}

impl Module {
    /// A scalar, vector or matrix with `bits`, cut to the type's width, in every lane.
    pub fn const_bits(&mut self, ty: Type, bits: u64) -> ConstId {
        if let Some(scalar) = ty.as_scalar() {
            return self.constants.intern(ty, ConstantKind::Scalar(bits & scalar.mask()));
        }
        let (part, _) = self.types.element(ty).expect("a scalar, vector or matrix");
        let part = self.const_bits(part, bits);
        self.const_parts(ty, &vec![part; self.types.part_count(ty).unwrap_or(0) as usize])
    }

    /// A scalar, vector or matrix with `number` in every lane.
    pub fn const_number(&mut self, ty: Type, number: f64) -> ConstId {
        self.const_bits(ty, ty.scalar().expect("a scalar, vector or matrix").encode(number))
    }

    pub fn const_zero(&mut self, ty: Type) -> ConstId {
        if ty.is_builtin() { self.const_bits(ty, 0) } else { self.constants.intern(ty, ConstantKind::Zero) }
    }

    pub fn const_parts(&mut self, ty: Type, parts: &[ConstId]) -> ConstId {
        if !ty.is_builtin() && parts.iter().all(|&part| self.is_zero(part.into())) {
            return self.const_zero(ty);
        }
        self.constants.intern(ty, ConstantKind::Parts(parts.into()))
    }

    /// A lane, column, element or member of a constant; `None` if it has no such part.
    pub fn const_part(&mut self, id: ConstId, index: u32) -> Option<ConstId> {
        let Constant { ty, kind } = &self.constants[id];
        match kind {
            ConstantKind::Scalar(_) => None,
            ConstantKind::Parts(parts) => parts.get(index as usize).copied(),
            ConstantKind::Zero => {
                let (part, _) = self.types.part(*ty, index)?;
                Some(self.const_zero(self.types.plain(part)))
            }
        }
    }

    /// The bits of a constant scalar.
    #[inline]
    pub fn as_bits(&self, value: Value) -> Option<u64> {
        match self.constants[value.as_const()?].kind {
            ConstantKind::Scalar(bits) => Some(bits),
            _ => None,
        }
    }

    /// The bits of a constant scalar, or those that all lanes of a constant vector share.
    pub fn as_splat_bits(&self, value: Value) -> Option<u64> {
        match &self.constants[value.as_const()?] {
            Constant { ty, kind: ConstantKind::Parts(parts) } if ty.is_vector() => {
                parts.iter().all(|&part| part == parts[0]).then(|| self.as_bits(parts[0].into()))?
            }
            _ => self.as_bits(value),
        }
    }

    /// Whether `value` is a constant whose bits are all zero.
    pub fn is_zero(&self, value: Value) -> bool {
        value.as_const().is_some_and(|id| match &self.constants[id] {
            Constant { kind: ConstantKind::Scalar(bits), .. } => *bits == 0,
            Constant { kind: ConstantKind::Zero, .. } => true,
            Constant { ty, kind: ConstantKind::Parts(parts) } => {
                ty.is_builtin() && parts.iter().all(|&part| self.is_zero(part.into()))
            }
        })
    }
}
