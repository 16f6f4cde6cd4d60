//! What the source asks of one instruction, beyond what its op promises.

use serde::{Deserialize, Serialize};

use crate::{Op, Scalar, Type};

/// A set of requests. Copies keep it, and what a pass builds in an instruction's place
/// [inherits](crate::Builder::stand_in_for) it. Two instructions are the same only if their flags are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Flag>", into = "Vec<Flag>")]
pub struct Flags(u8);

/// The members of [`Flags`], as files spell them.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Flag {
    Precise,
    AvoidsNan,
    RelaxedPrecision,
    InBounds,
    WrittenFirst,
}

impl Flags {
    pub const NONE: Flags = Flags(0);
    /// Float arithmetic rounds once for each operation, in the order written: it is neither fused with
    /// another nor rearranged, by Kiln or by a driver.
    pub const PRECISE: Flags = Flags::of(Flag::Precise);
    /// `Min`, `Max` and `Clamp` give the other operand for a NaN, on every target.
    pub const AVOIDS_NAN: Flags = Flags::of(Flag::AvoidsNan);
    /// A target may compute the 32-bit result with 16 bits: GLSL's `mediump`.
    pub const RELAXED_PRECISION: Flags = Flags::of(Flag::RelaxedPrecision);

    /// On `Index`: whenever memory is reached through this pointer, the index is in range, and below
    /// [`IN_BOUNDS_INDEX`](crate::limits::IN_BOUNDS_INDEX). It gets no guard.
    pub const IN_BOUNDS: Flags = Flags::of(Flag::InBounds);
    /// On a `Var` with no initial value: no part is loaded before it is stored, so it need not start at zero.
    pub const WRITTEN_FIRST: Flags = Flags::of(Flag::WrittenFirst);

    const fn of(flag: Flag) -> Flags {
        Flags(1 << flag as u8)
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn contains(self, other: Flags) -> bool {
        self.0 & other.0 == other.0
    }

    pub const fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }

    /// Those that hold for the steps of an expansion too. A guard or a bit trick needs all its 32 bits.
    pub const fn inherited(self) -> Flags {
        self.without(Flags::RELAXED_PRECISION).without(Flags::IN_BOUNDS).without(Flags::WRITTEN_FIRST)
    }

    /// Those that mean something for `op` with such a result.
    pub fn applicable(self, op: Op, result: Option<Type>) -> Flags {
        let Some(result) = result else { return Flags::NONE };
        let mut flags = if op == Op::Index { self } else { self.without(Flags::IN_BOUNDS) };
        if op != Op::Var {
            flags = flags.without(Flags::WRITTEN_FIRST);
        }
        // A cooperative matrix is the only arithmetic result without a scalar in its type's id.
        let is_float = op.is_arithmetic() && result.scalar().is_none_or(Scalar::is_float);
        if !is_float && op != Op::Pack2x16Float {
            flags = flags.without(Flags::PRECISE);
        }
        if !is_float || !matches!(op, Op::Min | Op::Max | Op::Clamp) {
            flags = flags.without(Flags::AVOIDS_NAN);
        }
        let stored = result.as_pointer().map_or(result, |(_, pointee)| pointee);
        if !matches!(stored.scalar(), Some(Scalar::F32 | Scalar::I32 | Scalar::U32)) {
            flags = flags.without(Flags::RELAXED_PRECISION);
        }
        flags
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Flags) {
        self.0 |= other.0;
    }
}

impl From<Vec<Flag>> for Flags {
    fn from(list: Vec<Flag>) -> Flags {
        list.into_iter().fold(Flags::NONE, |all, flag| all | Flags::of(flag))
    }
}

impl From<Flags> for Vec<Flag> {
    fn from(flags: Flags) -> Vec<Flag> {
        let all =
            [Flag::Precise, Flag::AvoidsNan, Flag::RelaxedPrecision, Flag::InBounds, Flag::WrittenFirst];
        all.into_iter().filter(|&flag| flags.contains(Flags::of(flag))).collect()
    }
}
