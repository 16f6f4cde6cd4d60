//! A scalar of a value, in one call of its function.

use kiln_ir::{Type, Value};

/// One call of a function, in a walk over the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame(pub(super) u32);

/// A value in a frame, or a member, an element or a lane of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part {
    pub(super) frame: Frame,
    pub(super) value: Value,
    pub(super) indices: Indices,
}

/// An index that only the run knows, or that is too large to keep.
pub(super) const ANY_INDEX: u32 = u16::MAX as u32 - 1;

/// The indices that lead to a part, as a stack of 16-bit words with the outermost lowest, each one more than its index.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Indices(u128);

impl Indices {
    /// `None` if there is no room.
    pub fn within(self, outer: u32) -> Option<Indices> {
        (self.0.leading_zeros() >= u16::BITS)
            .then(|| Indices(self.0 << u16::BITS | u128::from(outer.min(ANY_INDEX) + 1)))
    }

    /// The outermost, and the others.
    pub fn split(self) -> Option<(u32, Indices)> {
        Some((u32::from(self.0 as u16).checked_sub(1)?, Indices(self.0 >> u16::BITS)))
    }

    /// From the outermost.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.split(), |(_, rest)| rest.split()).map(|(index, _)| index)
    }
}

impl Part {
    pub fn new(frame: Frame, value: Value) -> Part {
        Part { frame, value, indices: Indices::default() }
    }

    /// Each scalar of a vector or a matrix, or else the whole.
    pub fn scalars(frame: Frame, value: Value, ty: Type) -> impl Iterator<Item = Part> {
        let (columns, rows) = ty.as_matrix().map_or((1, ty.lanes()), |matrix| (matrix.columns, matrix.rows));
        (0..u32::from(columns * rows)).map(move |position| {
            let (column, row) = (position / u32::from(rows), position % u32::from(rows));
            let indices: &[u32] = match (columns, rows) {
                (1, 1) => &[],
                (1, _) => &[row],
                _ => &[column, row],
            };
            Part::new(frame, value).scalar_of(value, indices)
        })
    }

    /// What an `operand` of the lane-wise op that gives this part brings to it.
    pub fn same_lane_of(self, operand: Value) -> Part {
        Part { value: operand, ..self }
    }

    /// A scalar of a vector or a matrix in the same frame.
    pub fn scalar_of(self, value: Value, indices: &[u32]) -> Part {
        let indices = indices.iter().try_rfold(Indices::default(), |inner, &outer| inner.within(outer));
        Part { frame: self.frame, value, indices: indices.expect("a column and a row at most") }
    }

    /// Its lane; or its column, and then its row.
    pub fn position(self) -> impl Iterator<Item = u32> {
        self.indices.iter()
    }

    /// Whether a driver knows its value when it compiles.
    pub fn is_constant(self) -> bool {
        matches!(self.value, Value::Const(_) | Value::Override(_))
    }

    pub(super) fn whole(self, value: Value) -> Part {
        Part::new(self.frame, value)
    }
}
