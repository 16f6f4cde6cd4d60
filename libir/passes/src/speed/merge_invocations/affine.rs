//! How a value moves from an invocation to its neighbours, for the cost model. These are estimates: no result
//! depends on them.
//!
//! What is not known, such as a pitch, stands as a large arbitrary number. Indices that are equal as polynomials then
//! get equal numbers, and others different ones.

use std::array::from_fn;
use std::hash::Hash;

use kiln_ir::{Builtin, Op, portable_hash};

use super::layout::{Coordinates, LOCAL, WORKGROUP};
use crate::analysis::Sources;

/// The place of the innermost loop's trip among the steps, and its bit among the sources.
pub(super) const TRIP: usize = 6;
pub(super) const BY_TRIP: Sources = 1 << TRIP;

/// `base + step * coordinate + ..`
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Affine {
    pub base: i64,
    /// For each of the `Coordinates`, and the trip.
    pub steps: [i64; 7],
    /// Those along which the steps only tell the neighbourhood: the compiler cannot see that two values are equal.
    pub opaque: Sources,
    /// It comes from memory, and differs between neighbours.
    pub is_scattered: bool,
}

pub(super) const SMALLEST_SYMBOL: u64 = 1 << 20;

/// A large number that stands for `what`. Unless it `is_round`, it is odd.
pub(super) fn symbol(what: impl Hash, is_round: bool) -> i64 {
    let distinct = (portable_hash(what).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 44) as i64;
    ((distinct | 1) * SMALLEST_SYMBOL as i64) | i64::from(!is_round)
}

impl Affine {
    pub fn constant(base: i64) -> Affine {
        Affine { base, ..Affine::default() }
    }

    /// One lane of a builtin, in a workgroup of this size.
    pub fn builtin(builtin: Builtin, axis: usize, size: [u32; 3]) -> Affine {
        let (mut value, size) = (Affine::default(), size.map(i64::from));
        match builtin {
            Builtin::LocalInvocationId => value.steps[axis] = 1,
            Builtin::WorkgroupId => value.steps[3 + axis] = 1,
            Builtin::GlobalInvocationId => (value.steps[axis], value.steps[3 + axis]) = (1, size[axis]),
            Builtin::LocalInvocationIndex | Builtin::SubgroupInvocationIndex => {
                value.steps[..3].copy_from_slice(&[1, size[0], size[0] * size[1]]);
            }
            Builtin::SubgroupIndex => value.opaque = LOCAL,
            _ => value.base = symbol((builtin, axis), false),
        }
        value
    }

    /// The coordinates, and the trip, with which it changes.
    pub fn sources(&self) -> Sources {
        (0..7).filter(|&index| self.steps[index] != 0).fold(self.opaque, |all, index| all | 1 << index)
    }

    /// Whether it follows the position through the whole launch, as what is compared with an edge does.
    pub fn is_position(&self) -> bool {
        self.opaque & !BY_TRIP == 0 && self.sources() & WORKGROUP != 0
    }

    /// How far it moves to these coordinates.
    pub fn distance(&self, coordinates: &Coordinates) -> i64 {
        coordinates.iter().zip(self.steps).fold(0, |sum, (&by, step)| sum.wrapping_add(by.wrapping_mul(step)))
    }

    pub fn plus(self, other: Affine) -> Affine {
        Affine {
            base: self.base.wrapping_add(other.base),
            steps: from_fn(|index| self.steps[index].wrapping_add(other.steps[index])),
            opaque: self.opaque | other.opaque,
            is_scattered: self.is_scattered || other.is_scattered,
        }
    }

    pub fn scaled(self, by: i64) -> Affine {
        Affine {
            base: self.base.wrapping_mul(by),
            steps: self.steps.map(|step| step.wrapping_mul(by)),
            ..self
        }
    }

    /// As code in an inner loop sees it, or code after its own.
    pub fn without_trip(mut self) -> Affine {
        self.base = self.base.wrapping_add(self.steps[TRIP].wrapping_mul(symbol("trip", false)));
        self.steps[TRIP] = 0;
        Affine { opaque: self.opaque & !BY_TRIP, ..self }
    }

    /// The result of an op on 32-bit integers, if it is linear, or is in the interior. `wraps_round` says that a
    /// remainder is likely to be there for the edges.
    pub fn linear(op: Op, operands: &[Affine], wraps_round: bool) -> Option<Affine> {
        let is_fixed = |operand: Affine| operand.sources() == 0;
        Some(match (op, operands) {
            (Op::Bitcast | Op::Convert, &[value]) => value,
            (Op::Neg, &[value]) => value.scaled(-1),
            (Op::Add, &[left, right]) => left.plus(right),
            (Op::Sub, &[left, right]) => left.plus(right.scaled(-1)),
            (Op::Mul, &[value, factor] | &[factor, value]) if is_fixed(factor) => value.scaled(factor.base),
            (Op::Shl, &[value, count]) if is_fixed(count) && (0..32).contains(&count.base) => {
                value.scaled(1 << count.base)
            }
            (Op::Min | Op::Max, &[position, edge] | &[edge, position])
                if position.is_position() && is_fixed(edge) =>
            {
                position
            }
            (Op::Rem | Op::Mod, &[position, edge])
                if wraps_round && position.is_position() && is_fixed(edge) =>
            {
                let turned_back = position.plus(edge.scaled(-1));
                std::cmp::min_by_key(position, turned_back, |it| it.base.unsigned_abs())
            }
            _ => return None,
        })
    }

    /// The result of any other op. It is taken to stay near where its operands lead.
    pub fn unknown(op: Op, operands: &[Affine]) -> Affine {
        let widest =
            |index: usize| operands.iter().map(|it| it.steps[index]).max_by_key(|step| step.unsigned_abs());
        let steps = from_fn(|index| match (op, operands) {
            (Op::Div, [dividend, divisor]) => dividend.steps[index].checked_div(divisor.base).unwrap_or(0),
            (Op::Shr, [value, count]) => value.steps[index] >> count.base.clamp(0, 63),
            (Op::Rem | Op::Mod | Op::And | Op::Or | Op::Xor | Op::Min | Op::Max | Op::Select, _) => {
                widest(index).unwrap_or(0)
            }
            _ => widest(index).unwrap_or(0).signum(),
        });
        Affine {
            base: symbol((op, operands), false),
            steps,
            opaque: operands.iter().fold(0, |all, operand| all | operand.sources()),
            is_scattered: operands.iter().any(|operand| operand.is_scattered),
        }
    }

    /// What is loaded from this address. A parameter is a round number if `has_round_parameters`.
    pub fn loaded(self, root: impl Hash, has_round_parameters: bool) -> Affine {
        Affine {
            base: symbol((root, self), has_round_parameters && self.sources() == 0),
            steps: [0; 7],
            opaque: self.sources(),
            is_scattered: self.is_scattered || self.steps[0] != 0,
        }
    }
}
