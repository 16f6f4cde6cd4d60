//! 32-bit integers as sums of multiples of other values, and the powers of two that divide them.
//!
//! Two indices with the same terms differ by a constant, which is how neighbouring accesses are found.

use kiln_ir::{Body, FuncId, InstKind, Local, Module, Op, SideTable, SparseTable, Type, Value};
use kiln_passes::analysis::{LoopShape, Ranges};
use smallvec::{SmallVec, smallvec};

/// Longer sums are taken as opaque, so that the work for each value is bounded.
const MOST_TERMS: usize = 8;
/// What a length, a pitch or another parameter is guessed to be a multiple of: 16.
const HOPED_BITS: u8 = 4;

/// `constant + factor * local + ..`, modulo 2^32.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    /// Sorted, and with no factor of zero.
    pub terms: SmallVec<[(Local, u32); 3]>,
    pub constant: u32,
}

/// How many of the lowest bits are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alignment {
    pub proven: u8,
    /// If the host's parameters are round numbers. Code that uses this tests it first.
    pub hoped: u8,
}

impl Alignment {
    pub fn of(number: u32) -> Alignment {
        let bits = number.trailing_zeros() as u8;
        Alignment { proven: bits, hoped: bits }
    }

    pub fn plus(self, other: Alignment) -> Alignment {
        Alignment { proven: self.proven.min(other.proven), hoped: self.hoped.min(other.hoped) }
    }

    pub fn times(self, other: Alignment) -> Alignment {
        Alignment { proven: (self.proven + other.proven).min(32), hoped: (self.hoped + other.hoped).min(32) }
    }
}

pub struct LinearForms<'a> {
    module: &'a Module,
    body: &'a Body,
    pub ranges: Ranges,
    forms: SparseTable<Local, Option<Linear>>,
    hopes: SideTable<Local, Option<u8>>,
    /// The initial value and the step of each loop variable that goes up or down by one.
    inductions: SparseTable<Local, Option<[Value; 2]>>,
}

impl<'a> LinearForms<'a> {
    pub fn new(module: &'a Module, func: FuncId, body: &'a Body) -> LinearForms<'a> {
        let mut inductions = SparseTable::default();
        body.walk(Body::ROOT, &mut |id, inst| {
            let (InstKind::Loop { .. }, Some(shape)) = (&inst.kind, LoopShape::new(body, id)) else { return };
            for (variable, &initial) in shape.initial.iter().enumerate() {
                let update = shape.update(variable).filter(|update| matches!(update.op, Op::Add | Op::Sub));
                inductions[shape.local(variable)] = update.map(|update| [initial, update.operand]);
            }
        });
        let ranges = Ranges::new(module, func, body);
        LinearForms {
            module,
            body,
            ranges,
            forms: SparseTable::default(),
            hopes: SideTable::default(),
            inductions,
        }
    }

    /// `value` is an `i32` or a `u32`.
    pub fn of(&mut self, value: Value) -> Linear {
        let Value::Local(local) = value else {
            return Linear { constant: self.module.as_bits(value).unwrap_or(0) as u32, ..Linear::default() };
        };
        if self.forms[local].is_none() {
            let form = self.expand(value).filter(|form| form.terms.len() <= MOST_TERMS);
            self.forms[local] = Some(form.unwrap_or(Linear { terms: smallvec![(local, 1)], constant: 0 }));
        }
        self.forms[local].clone().unwrap_or_default()
    }

    /// The alignment of a sum, without its constant.
    pub fn alignment_of_terms(&mut self, form: &Linear) -> Alignment {
        form.terms.iter().fold(Alignment::of(0), |all, &(local, factor)| {
            all.plus(self.alignment(local.into()).times(Alignment::of(factor)))
        })
    }

    pub fn alignment(&mut self, value: Value) -> Alignment {
        let proven = self.ranges.of(self.module, self.body, value).trailing_zeros().min(32) as u8;
        let Value::Local(local) = value else { return Alignment { proven, hoped: proven } };
        if self.hopes[local].is_none() {
            // A loop's step may depend on the variable itself.
            self.hopes[local] = Some(proven);
            self.hopes[local] = Some(self.hope(local).clamp(proven, 32));
        }
        Alignment { proven, hoped: self.hopes[local].unwrap_or(proven) }
    }

    fn expand(&mut self, value: Value) -> Option<Linear> {
        let (op, args) = self.body.def_op(value)?;
        if !matches!(self.module.type_of(self.body, *args.first()?), Type::I32 | Type::U32) {
            return None;
        }
        let constant = |value| self.module.as_bits(value).map(|bits| bits as u32);
        let parts: SmallVec<[(Value, u32); 2]> = match (op, args) {
            (Op::Add, &[left, right]) => smallvec![(left, 1), (right, 1)],
            (Op::Sub, &[left, right]) => smallvec![(left, 1), (right, u32::MAX)],
            (Op::Neg, &[operand]) => smallvec![(operand, u32::MAX)],
            (Op::Bitcast | Op::Convert, &[operand]) => smallvec![(operand, 1)],
            (Op::Shl, &[operand, count]) => smallvec![(operand, 1u32.wrapping_shl(constant(count)?))],
            (Op::Mul, &[left, right]) => match constant(left) {
                Some(factor) => smallvec![(right, factor)],
                None => smallvec![(left, constant(right)?)],
            },
            _ => return None,
        };
        let mut sum = Linear::default();
        for (part, scale) in parts {
            let part = self.of(part);
            sum.constant = sum.constant.wrapping_add(part.constant.wrapping_mul(scale));
            for (local, factor) in part.terms {
                let factor = factor.wrapping_mul(scale);
                match sum.terms.binary_search_by_key(&local, |term| term.0) {
                    Ok(position) => sum.terms[position].1 = sum.terms[position].1.wrapping_add(factor),
                    Err(position) => sum.terms.insert(position, (local, factor)),
                }
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        Some(sum)
    }

    fn hope(&mut self, local: Local) -> u8 {
        let (module, body) = (self.module, self.body);
        let (op, args) = match self.inductions[local] {
            Some([initial, step]) => return self.alignment(initial).plus(self.alignment(step)).hoped,
            None => body.def_op(local.into()).unwrap_or((Op::Var, &[])),
        };
        let mut hoped = |value| self.alignment(value).hoped;
        match (op, args) {
            (Op::Add | Op::Sub | Op::Min | Op::Max | Op::Or | Op::Select, &[.., left, right]) => {
                hoped(left).min(hoped(right))
            }
            (Op::Mul, &[left, right]) => hoped(left) + hoped(right),
            (Op::Shl | Op::Neg | Op::Bitcast | Op::Convert | Op::Extract(_), &[operand, ..]) => {
                hoped(operand)
            }
            (Op::Load, &[pointer]) if is_parameter(module, body, pointer) => HOPED_BITS,
            _ => 0,
        }
    }
}

/// Whether `pointer` is one fixed place that the host fills and the launch does not change.
fn is_parameter(module: &Module, body: &Body, pointer: Value) -> bool {
    match (pointer, body.def_op(pointer)) {
        (Value::Global(id), _) => !module.globals[id].space.is_writable(),
        (_, Some((Op::Member(_), &[base]) | (Op::Index, &[base, Value::Const(_)]))) => {
            is_parameter(module, body, base)
        }
        _ => false,
    }
}
