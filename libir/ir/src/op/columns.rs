//! The columns of the op table.

use crate::{Effects, Scalar, Stage, Type};

/// All that passes and back ends need to know of an op without naming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub signature: Signature,
    /// The most that it may do. [`FunctionEffects::of_op`](crate::FunctionEffects::of_op) knows its operands.
    pub effects: Effects,
    /// Its two operands may change places.
    pub commutes: bool,
    /// It only picks or regroups bits, so nothing is rounded.
    pub moves: bool,
    /// The only stage that may run it.
    pub stage: Option<Stage>,
    /// The operand, a pointer or a texture, whose memory it reads. A call has none: its callee says.
    pub reads: Option<usize>,
    /// The operand whose memory it writes.
    pub writes: Option<usize>,
    pub edge: Option<Edge>,
}

impl Row {
    pub(super) const fn new(signature: Signature, effects: Effects) -> Row {
        Row {
            signature,
            effects,
            commutes: false,
            moves: false,
            stage: None,
            reads: None,
            writes: None,
            edge: None,
        }
    }

    pub(super) const fn commutes(self) -> Row {
        Row { commutes: true, ..self }
    }

    pub(super) const fn moves(self) -> Row {
        Row { moves: true, ..self }
    }

    pub(super) const fn stage(self, stage: Stage) -> Row {
        Row { stage: Some(stage), ..self }
    }

    pub(super) const fn reads(self, operand: usize) -> Row {
        Row { reads: Some(operand), ..self }
    }

    pub(super) const fn writes(self, operand: usize) -> Row {
        Row { writes: Some(operand), ..self }
    }

    pub(super) const fn edge(self, edge: Edge) -> Row {
        Row { edge: Some(edge), ..self }
    }
}

/// Where an op with an integer result is defined here, but targets leave it undefined or differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// A divisor of zero, and the least integer divided by -1.
    Divisor,
    /// A count of the width or more.
    ShiftCount,
    /// A field that runs past the width.
    FieldExtent,
    /// NaN, and a float that the integer cannot hold.
    FloatRange,
}

/// The scalars that an op takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Bool and the numbers.
    Any,
    /// Integers, and floats that have arithmetic.
    Number,
    /// Floats that have arithmetic.
    Float,
    /// `f16` and `f32`, which are all that the transcendental functions take.
    NarrowFloat,
    Single,
    Integer,
    /// Integers and bool.
    Bits,
    Bool,
}

impl Class {
    pub const fn admits(self, scalar: Scalar) -> bool {
        match self {
            Class::Any => Class::Bool.admits(scalar) || Class::Number.admits(scalar),
            Class::Number => scalar.is_integer() || Class::Float.admits(scalar),
            Class::Float => scalar.is_float() && !scalar.is_storage_float(),
            Class::NarrowFloat => matches!(scalar, Scalar::F16 | Scalar::F32),
            Class::Single => matches!(scalar, Scalar::F32),
            Class::Integer => scalar.is_integer(),
            Class::Bits => scalar.is_integer() || Class::Bool.admits(scalar),
            Class::Bool => matches!(scalar, Scalar::Bool),
        }
    }
}

/// An op's operands and result. `T` is a scalar or vector of the class, and the number counts operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// `(T, ..) -> T`, lane by lane.
    Lanes(usize, Class),
    /// `(T, ..) ->` as many bools, lane by lane.
    Test(usize, Class),
    /// `(T, ..) -> T`, across the lanes of a vector.
    Vector(usize, Class),
    /// `(T, ..) ->` its scalar, across the lanes of a vector.
    Reduce(usize, Class),
    /// `(T, as many lanes of this scalar) -> T`, lane by lane.
    Scaled(Class, Scalar),
    /// `(T) ->` as many lanes of this scalar, lane by lane.
    Measure(Class, Scalar),
    /// `(integer T, .., u32 offset, u32 count) -> T`.
    BitField(usize),
    /// `(T, u32) -> T`: a value, and which invocation's to take.
    Exchange,
    Fixed(&'static [Type], Option<Type>),
    /// The row's comment says; the result type follows from the operands.
    Special,
    /// The row's comment says; the instruction gives the result type.
    Typed,
}
