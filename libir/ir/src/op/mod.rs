//! The op table. Typing, folding, code motion and the interpreter all consult it.
//!
//! An op has at most one result. Unless its row says otherwise, it works lane by lane on scalars or vectors
//! of one type. Every op is total: the edge cases in its row hold on every target, and back ends add the
//! guards. Integers wrap. Float maths stays within WGSL's accuracy bounds; a multiply and an add may fuse,
//! unless either is [precise](crate::Flags::PRECISE); nothing is reassociated, and subnormals may flush.

mod columns;
mod fields;
mod warp;

use serde::{Deserialize, Serialize};

pub use self::columns::*;
pub use self::fields::*;
pub use self::warp::*;
use crate::{Builtin, Effects, FormatId, FuncId, PipeId, SampleLevel, Scalar, Stage, TextureOp, Type};

const fn vec(scalar: Scalar, lanes: u8) -> Type {
    Type::vector(scalar, lanes)
}

const fn pack(operand: &'static [Type]) -> Signature {
    Signature::Fixed(operand, Some(Type::U32))
}

const fn unpack(scalar: Scalar, lanes: u8) -> Signature {
    Signature::Fixed(&[Type::U32], Some(vec(scalar, lanes)))
}

/// A row is `Name(fields): signature, EFFECTS, other columns;`. Where the columns depend on the fields, the
/// exceptions follow in braces, each with a pattern for the fields.
macro_rules! ops {
    ($(
        $(#[$doc:meta])*
        $name:ident $(($($field:ty),*))? : $signature:expr, $effects:ident $(, $column:ident($($value:expr)?))*
        $({$(($($pattern:pat),*) => $own_effects:ident $(, $own_column:ident($($own_value:expr)?))*;)*})?;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Op {
            $($(#[$doc])* $name $(($($field),*))?,)*
        }

        impl Op {
            pub const NAMES: &[&str] = &[$(stringify!($name),)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Op::$name { .. } => stringify!($name),)*
                }
            }

            // Most passes ask this of every op.
            #[inline(always)]
            pub fn row(self) -> &'static Row {
                use {Class::*, Edge::*, Scalar::{F32, I32, U32}, Signature::*, Stage::*};
                static ROWS: [Row; Op::NAMES.len()] =
                    [$(Row::new($signature, Effects::$effects)$(.$column($($value)?))*,)*];
                match self {
                    $($($(Op::$name($($pattern),*) => const {
                        &Row::new($signature, Effects::$own_effects)$(.$own_column($($own_value)?))*
                    },)*)?)*
                    _ => &ROWS[self.position()],
                }
            }

            /// Its place in the table. This compiles to a read of the tag.
            #[inline]
            fn position(self) -> usize {
                enum Position {
                    $($name,)*
                }
                match self {
                    $(Op::$name { .. } => Position::$name as usize,)*
                }
            }
        }
    };
}

ops! {
    /// Also on two matrices, or two cooperative matrices.
    Add: Lanes(2, Number), PURE, commutes();
    /// Also on two matrices, or two cooperative matrices.
    Sub: Lanes(2, Number), PURE;
    /// Also on two cooperative matrices, per element.
    Mul: Lanes(2, Number), PURE, commutes();
    /// The upper half of the full product.
    MulHigh: Lanes(2, Integer), PURE, commutes();
    /// Integers truncate; `x / 0` is `x`, and `MIN / -1` is `MIN`.
    Div: Lanes(2, Number), PURE, edge(Divisor);
    /// The remainder with the dividend's sign. Integers: `x % 0` and `MIN % -1` are 0. Floats:
    /// `x - y * trunc(x / y)`.
    Rem: Lanes(2, Number), PURE, edge(Divisor);
    /// The remainder with the divisor's sign. Integers: as `Rem` at the edges. Floats: `x - y * floor(x / y)`.
    Mod: Lanes(2, Number), PURE;
    Neg: Lanes(1, Number), PURE;
    /// `abs(MIN)` is `MIN`.
    Abs: Lanes(1, Number), PURE;
    /// -1, 0 or 1.
    Sign: Lanes(1, Number), PURE;
    /// With one NaN, the other operand, where NaN results are promised.
    Min: Lanes(2, Number), PURE, commutes();
    Max: Lanes(2, Number), PURE, commutes();
    /// `(x, low, high)`: `min(max(x, low), high)`, even if `low > high`.
    Clamp: Lanes(3, Number), PURE;

    /// On bools these evaluate both operands; `If` short-circuits.
    And: Lanes(2, Bits), PURE, commutes();
    Or: Lanes(2, Bits), PURE, commutes();
    Xor: Lanes(2, Bits), PURE, commutes();
    Not: Lanes(1, Bits), PURE;
    /// The count is taken modulo the width.
    Shl: Scaled(Integer, U32), PURE, edge(ShiftCount);
    /// As `Shl`; a signed integer shifts its sign in.
    Shr: Scaled(Integer, U32), PURE, edge(ShiftCount);
    CountOnes: Lanes(1, Integer), PURE;
    /// The width, for 0.
    CountLeadingZeros: Lanes(1, Integer), PURE;
    /// The width, for 0.
    CountTrailingZeros: Lanes(1, Integer), PURE;
    /// The position of the highest bit that is set (signed: that differs from the sign), or all ones.
    FirstLeadingBit: Lanes(1, Integer), PURE;
    /// The position of the lowest bit that is set, or all ones.
    FirstTrailingBit: Lanes(1, Integer), PURE;
    ReverseBits: Lanes(1, Integer), PURE;
    /// The offset and the count are clamped to fit; a signed field is extended.
    ExtractBits: BitField(1), PURE, edge(FieldExtent);
    /// `(whole, field, offset, count)`. The last two are clamped to fit.
    InsertBits: BitField(2), PURE, edge(FieldExtent);

    Eq: Test(2, Any), PURE, commutes();
    /// True if either is NaN; the other comparisons are then false.
    Ne: Test(2, Any), PURE, commutes();
    Lt: Test(2, Number), PURE;
    Le: Test(2, Number), PURE;
    Gt: Test(2, Number), PURE;
    Ge: Test(2, Number), PURE;
    /// Tests the bits, so it works on every target.
    IsNan: Test(1, Float), PURE;
    IsInf: Test(1, Float), PURE;
    /// `(condition, if_true, if_false)`: one bool and any data, or a bool for each lane.
    Select: Special, PURE, moves();
    All: Reduce(1, Bool), PURE;
    Any: Reduce(1, Bool), PURE;

    /// `a * b + c`, fused or not.
    Fma: Lanes(3, Float), PURE;
    Floor: Lanes(1, Float), PURE;
    Ceil: Lanes(1, Float), PURE;
    Trunc: Lanes(1, Float), PURE;
    /// Ties go to even.
    Round: Lanes(1, Float), PURE;
    /// `x - floor(x)`.
    Fract: Lanes(1, Float), PURE;
    /// Clamps to [0, 1].
    Saturate: Lanes(1, Float), PURE;
    Sqrt: Lanes(1, Float), PURE;
    Rsqrt: Lanes(1, Float), PURE;
    Exp: Lanes(1, NarrowFloat), PURE;
    Exp2: Lanes(1, NarrowFloat), PURE;
    Log: Lanes(1, NarrowFloat), PURE;
    Log2: Lanes(1, NarrowFloat), PURE;
    /// Unspecified for a negative base.
    Pow: Lanes(2, NarrowFloat), PURE;
    Sin: Lanes(1, NarrowFloat), PURE;
    Cos: Lanes(1, NarrowFloat), PURE;
    Tan: Lanes(1, NarrowFloat), PURE;
    Asin: Lanes(1, NarrowFloat), PURE;
    Acos: Lanes(1, NarrowFloat), PURE;
    Atan: Lanes(1, NarrowFloat), PURE;
    /// `(y, x)`.
    Atan2: Lanes(2, NarrowFloat), PURE;
    Sinh: Lanes(1, NarrowFloat), PURE;
    Cosh: Lanes(1, NarrowFloat), PURE;
    Tanh: Lanes(1, NarrowFloat), PURE;
    Asinh: Lanes(1, NarrowFloat), PURE;
    Acosh: Lanes(1, NarrowFloat), PURE;
    Atanh: Lanes(1, NarrowFloat), PURE;
    /// Degrees to radians.
    Radians: Lanes(1, NarrowFloat), PURE;
    /// Radians to degrees.
    Degrees: Lanes(1, NarrowFloat), PURE;
    /// `(a, b, t)`: `a * (1 - t) + b * t`.
    Mix: Lanes(3, Float), PURE;
    /// `(edge, x)`: 1 if `edge <= x`, else 0.
    Step: Lanes(2, Float), PURE;
    /// `(from, to, x)`: `t * t * (3 - 2 * t)` with `t = saturate((x - from) / (to - from))`.
    SmoothStep: Lanes(3, Float), PURE;
    /// `(x, e)`: `x * 2^e`.
    Ldexp: Scaled(Float, I32), PURE;
    /// The `f` in `x = f * 2^e`, with `0.5 <= |f| < 1`; 0 for 0.
    FrexpFraction: Lanes(1, Float), PURE;
    /// That `e`.
    FrexpExponent: Measure(Float, I32), PURE;
    /// Rounds `f32` lanes to `f16` and back.
    QuantizeToF16: Lanes(1, Single), PURE;

    Dot: Reduce(2, Number), PURE, commutes();
    Length: Reduce(1, Float), PURE;
    Distance: Reduce(2, Float), PURE;
    Normalize: Vector(1, Float), PURE;
    /// Three lanes only.
    Cross: Vector(2, Float), PURE;
    /// `(incident, normal)`.
    Reflect: Vector(2, Float), PURE;
    /// `(incident vector, normal, scalar ratio)`.
    Refract: Special, PURE;
    /// `(n, incident, reference)`: `n` if `dot(reference, incident) < 0`, else `-n`.
    FaceForward: Vector(3, Float), PURE;
    /// Matrix times matrix, matrix times column vector, or row vector times matrix.
    MatMul: Special, PURE;
    /// `(matrix or cooperative matrix, scalar)`.
    MatScale: Special, PURE;
    Transpose: Special, PURE, moves();
    Determinant: Special, PURE;
    Inverse: Special, PURE;

    /// The packing ops are WGSL's: lane 0 is in the lowest bits.
    Pack4x8Snorm: pack(&[const { vec(F32, 4) }]), PURE;
    Pack4x8Unorm: pack(&[const { vec(F32, 4) }]), PURE;
    Pack2x16Snorm: pack(&[const { vec(F32, 2) }]), PURE;
    Pack2x16Unorm: pack(&[const { vec(F32, 2) }]), PURE;
    Pack2x16Float: pack(&[const { vec(F32, 2) }]), PURE;
    Pack4xI8: pack(&[const { vec(I32, 4) }]), PURE;
    Pack4xU8: pack(&[const { vec(U32, 4) }]), PURE;
    Unpack4x8Snorm: unpack(F32, 4), PURE;
    Unpack4x8Unorm: unpack(F32, 4), PURE;
    Unpack2x16Snorm: unpack(F32, 2), PURE;
    Unpack2x16Unorm: unpack(F32, 2), PURE;
    Unpack2x16Float: unpack(F32, 2), PURE;
    Unpack4xI8: unpack(I32, 4), PURE;
    Unpack4xU8: unpack(U32, 4), PURE;
    Dot4I8Packed: Fixed(&[Type::U32, Type::U32], Some(Type::I32)), PURE;
    Dot4U8Packed: Fixed(&[Type::U32, Type::U32], Some(Type::U32)), PURE;
    /// The lanes of the first are signed, and those of the second are not.
    Dot4I8U8Packed: Fixed(&[Type::U32, Type::U32], Some(Type::I32)), PURE;

    /// To another scalar, in a scalar, vector or cooperative matrix of the same shape; the last may change its role.
    /// Integers keep their low bits and widen by the source's sign. A float truncates, and clamps to the integers that both types
    /// hold (`f32` to `i32` stops at 2147483520); NaN gives 0. True is 1, and all but zero is true.
    /// A storage float converts by way of `f32`. What is too great for it becomes infinity, or NaN if it has none.
    /// An address does not convert.
    Convert: Typed, PURE, edge(FloatRange);
    /// Between scalars and vectors of one size, but for bools. Lane 0 is in the lowest bits.
    Bitcast: Typed, PURE, moves();
    /// A vector, matrix, array or struct from exactly its parts.
    Construct: Typed, PURE, moves();
    /// A vector or a cooperative matrix with one scalar everywhere.
    Splat: Typed, PURE, moves();
    /// One part of a vector, matrix, array or struct.
    Extract(u32): Special, PURE, moves();
    /// `(whole, part)`: a copy with one part replaced.
    Insert(u32): Special, PURE, moves();
    /// `(vector, matrix or array, i32 or u32 index)`. Out of range, as `Index`.
    ExtractDynamic: Special, PURE, moves();
    /// Two to four lanes of a vector.
    Swizzle(Swizzle): Special, PURE, moves();

    /// `()` or `(initial value)`: a pointer to a function variable, which lives until its region ends. Each
    /// time this runs, the variable starts again, at zero unless a value is given.
    Var: Typed, WRITE;
    /// `(address)`: a pointer to the memory there. Only the interpreter checks that an access stays in a buffer, and a
    /// run-time array there has no length.
    Dereference(Referent): Typed, PURE, moves();
    /// `(pointer to a struct)`: a pointer to that member.
    Member(u32): Special, PURE, moves();
    /// `(pointer to a vector, matrix or array, i32 or u32 index)`: a pointer to that part. Making a pointer
    /// out of range is harmless; using it is governed by `--bounds`.
    Index: Special, PURE, moves();
    /// `(pointer to an array) -> u32`: how many elements it has.
    ArrayLength: Special, PURE, moves();
    /// `(pointer)`.
    Load: Special, READ, reads(0);
    /// `(pointer, value)`. Padding is left alone.
    Store: Special, WRITE, writes(0);
    /// `(pointer to a scalar in storage or workgroup memory, operands..)`: the value that was there.
    Atomic(AtomicOp, Ordering): Special, WRITE, reads(0), writes(0) {
        (AtomicOp::Load, _) => WRITE, reads(0);
        (AtomicOp::Store, _) => WRITE, writes(0);
    };
    Barrier(Barrier): Fixed(&[], None), SYNCHRONIZE {
        (Barrier { scope: Scope::Workgroup, waits: true, .. }) => SYNCHRONIZE, stage(Compute);
    };
    /// `(workgroup pointer)`: a load between two workgroup barriers, whose result is uniform.
    WorkgroupUniformLoad: Special, SYNCHRONIZE, reads(0);
    /// `(workgroup element, storage element)`: starts copying this many elements of one array type. Both
    /// pointers come from `Index`. This invocation sees them after `CopyWait`, and the others after a
    /// barrier that follows it. To copy at once is always right.
    CopyAsync(u32): Special, WRITE, writes(0), reads(1);
    /// Closes the group of this invocation's copies since the last commit.
    CopyCommit: Fixed(&[], None), WRITE;
    /// Waits until no more than this many of the latest groups are unfinished.
    CopyWait(u32): Fixed(&[], None), WRITE;

    /// An input of the running stage, in any function.
    Builtin(Builtin): Special, PURE, moves();
    /// `(arguments..)`. The convention and the effects are the callee's. Calls form no cycle.
    Call(FuncId): Special, SYNCHRONIZE;
    Texture(TextureOp): Special, PURE, moves() {
        (TextureOp::Sample { level: SampleLevel::Auto | SampleLevel::Bias, .. }) =>
            CONVERGENT, reads(0), stage(Fragment);
        (TextureOp::Lod { .. }) => CONVERGENT, reads(0), stage(Fragment);
        (TextureOp::Sample { .. } | TextureOp::Gather { .. }) => PURE, reads(0);
        (TextureOp::Fetch) => READ, reads(0);
        (TextureOp::Write) => WRITE, writes(0);
        (TextureOp::Atomic { .. }) => WRITE, reads(0), writes(0);
    };
    Derivative(Axis, Precision): Lanes(1, Float), CONVERGENT, stage(Fragment);
    /// Drops the outputs and later writes, but runs on for its neighbours' derivatives.
    Demote: Fixed(&[], None), WRITE, stage(Fragment);
    /// Whether this invocation runs only for its neighbours: it covers no sample, or has been demoted.
    IsHelper: Fixed(&[], Some(Type::BOOL)), READ, stage(Fragment);
    /// `()` or `(where)`: an input of the running stage, in any function, at another point of the pixel.
    Interpolate(Interpolant, PixelPoint): Typed, PURE, moves(), stage(Fragment);
    /// The vertex stage's distance from the plane with this index, interpolated.
    PlaneDistance(Planes, u8): Fixed(&[], Some(Type::F32)), PURE, moves(), stage(Fragment);
    /// The low and the high word of a count that never falls, and is the same for the subgroup or the device.
    Clock(Scope): Fixed(&[], Some(vec(U32, 2))), WRITE;

    /// The subgroup ops see the invocations that reach them together; those reconverge after an `If`, a
    /// `Switch` or a `Loop`, and at a loop's `continuing`. This is true in the lowest one.
    SubgroupElect: Fixed(&[], Some(Type::BOOL)), CONVERGENT;
    SubgroupAll: Fixed(&[Type::BOOL], Some(Type::BOOL)), CONVERGENT;
    SubgroupAny: Fixed(&[Type::BOOL], Some(Type::BOOL)), CONVERGENT;
    SubgroupBallot: Fixed(&[Type::BOOL], Some(vec(U32, 4))), CONVERGENT;
    /// `And`, `Or` and `Xor` take integers.
    SubgroupCombine(Combiner, Scan): Lanes(1, Number), CONVERGENT;
    /// `(value, size)`: combines within each aligned cluster of so many lanes. The size is a power of two, no greater
    /// than the subgroup's, and a constant or an override.
    SubgroupCombineCluster(Combiner): Exchange, CONVERGENT;
    SubgroupBroadcastFirst: Lanes(1, Number), CONVERGENT;
    /// From one lane, the same for all. Here and below, an inactive lane gives an unspecified value.
    SubgroupBroadcast: Exchange, CONVERGENT;
    SubgroupShuffle: Exchange, CONVERGENT;
    SubgroupShuffleXor: Exchange, CONVERGENT;
    /// From the lane that much lower.
    SubgroupShuffleUp: Exchange, CONVERGENT;
    /// From the lane that much higher.
    SubgroupShuffleDown: Exchange, CONVERGENT;
    /// From one of the four lanes of this quad.
    QuadBroadcast: Exchange, CONVERGENT;
    QuadSwapX: Lanes(1, Number), CONVERGENT;
    QuadSwapY: Lanes(1, Number), CONVERGENT;
    QuadSwapDiagonal: Lanes(1, Number), CONVERGENT;

    /// `(element, u32 stride in elements)`. The pointer comes from `Index`, into a storage or workgroup array.
    /// That holds the matrix's scalar; or, but for a tile, other scalars or vectors with no gap between them, and each
    /// line of the matrix then takes as many bytes as it needs. All of the matrix's scope take part, with the same
    /// operands, here and in every op on a whole matrix.
    CoopLoad(MatrixOrder): Typed, SYNCHRONIZE, reads(0);
    /// `(matrix, element, u32 stride in elements)`.
    CoopStore(MatrixOrder): Special, SYNCHRONIZE, writes(1);
    /// `(a, b, accumulator)`. The accumulator's scalar has all the values of the factors'; an integer may be any that
    /// is as wide.
    CoopMultiplyAdd: Special, CONVERGENT;
    /// `(matrix) -> u32`: how many elements this invocation holds. The target chooses which, alike for all matrices of
    /// one type, and may give one element to several invocations, which must then treat it alike.
    CoopLength: Special, PURE, moves();
    /// `(matrix, u32 index)`: one of the elements that this invocation holds. Out of range, any of them.
    CoopExtract: Special, PURE, moves();
    /// `(matrix, u32 index, element)`: a copy with that element replaced, or out of range with none.
    CoopInsert: Special, PURE, moves();

    /// `(arguments..)`: one line of output.
    Print(FormatId): Special, WRITE;
    /// `(condition, arguments..)`: records a failure if the condition is false, and carries on.
    Assert(FormatId): Special, WRITE;

    /// `(element)`. Waits for room.
    PipeWrite(PipeId): Special, WRITE;
    /// `() -> element`. Waits for one.
    PipeRead(PipeId): Special, WRITE;
    /// `(element) -> bool`: false if the pipe is full.
    PipeTryWrite(PipeId): Special, WRITE;
    /// `(function pointer to an element) -> bool`: false, and stores zero, if the pipe is empty.
    PipeTryRead(PipeId): Special, WRITE, writes(0);

    /// `(pointers..)`: loads numeric scalars and vectors of one buffer or workgroup variable as one access. Gives a
    /// struct of 4, 8 or 16 bytes, with a member for each pointer and no padding. The places must lie as the members
    /// do, from a multiple of the struct's size on. To load them one by one is always right.
    LoadWide: Typed, READ, reads(0);
    /// `(pointers.., struct)`: the store that matches `LoadWide`.
    StoreWide: Special, WRITE, writes(0);

    /// `(element, stride, rows, columns, row, column, fill)`: the part, from `row` and `column` on, of the matrix in
    /// memory that starts at the element and has so many rows and columns. The array holds the matrix's scalar. The
    /// numbers are `u32` and wrap, so a part may also start above or to the left.
    CoopLoadWindow(MatrixOrder, Border): Typed, SYNCHRONIZE, reads(0);
    /// `(matrix, element, stride, rows, columns, row, column)`. What lies beyond the rows or columns is dropped.
    CoopStoreWindow(MatrixOrder): Special, SYNCHRONIZE, writes(1);
    /// `(operands..)`: each element is `function(row, column, operands..)`, where a matrix among the operands has the
    /// result's shape, and passes its element. The calls have no order and may repeat, and none may be convergent.
    /// Neighbours in a row are the likeliest to share work.
    CoopMap(FuncId): Typed, SYNCHRONIZE;
    /// `(matrix)`: each element is its row of the operand, combined in any order by `function(x, y)`. The result may
    /// have any number of columns.
    CoopReduceRows(FuncId): Typed, SYNCHRONIZE;
    /// Likewise, with any number of rows.
    CoopReduceColumns(FuncId): Typed, SYNCHRONIZE;
    /// Combines each 2 x 2 elements, into half the rows and half the columns.
    CoopReduceBlocks(FuncId): Typed, SYNCHRONIZE;
    /// `(matrix)`, to any role.
    CoopTranspose: Typed, CONVERGENT;

    Warp(WarpOp): Special, SYNCHRONIZE {
        (WarpOp::MultiplyFragments(..)) => CONVERGENT;
    };

    /// `(x)`, of any data: gives `x`, whose derivative is taken to be zero.
    StopGradient: Special, PURE, moves();
    /// `(value, arguments..)`: gives `value`, whose tangent is taken to be `function(arguments.., tangents..)`, with a
    /// tangent for each argument that holds floats. The arguments are data or handles, and nothing here holds a
    /// cooperative matrix. Only a derivative calls the function, but this op stays where that would read the same.
    CustomDerivative(FuncId): Special, OBSERVE, moves();
}

/// Shorthands for the columns.
impl Op {
    #[inline]
    pub fn signature(self) -> Signature {
        self.row().signature
    }

    /// The most that this op may do. [`FunctionEffects::of_op`](crate::FunctionEffects::of_op) knows callees.
    #[inline]
    pub fn effects(self) -> Effects {
        self.row().effects
    }

    /// The function that this op calls: once, for each element, or in its derivative.
    #[inline]
    pub fn callee(mut self) -> Option<FuncId> {
        self.callee_mut().copied()
    }

    #[inline]
    pub fn callee_mut(&mut self) -> Option<&mut FuncId> {
        match self {
            Op::Call(callee)
            | Op::CoopMap(callee)
            | Op::CoopReduceRows(callee)
            | Op::CoopReduceColumns(callee)
            | Op::CoopReduceBlocks(callee)
            | Op::CustomDerivative(callee) => Some(callee),
            _ => None,
        }
    }

    /// Whether only a fragment stage may run this op.
    #[inline]
    pub fn needs_fragment_stage(self) -> bool {
        self.row().stage == Some(Stage::Fragment)
    }

    /// Whether this op compares the invocations of a quad, as a compute stage may that has a
    /// [`Mode::DerivativeGroups`](crate::Mode::DerivativeGroups).
    pub fn takes_derivatives(self) -> bool {
        self.needs_fragment_stage() && self.effects().convergent
    }

    /// Whether this op works across the invocations of a subgroup.
    pub fn involves_subgroup(self) -> bool {
        match self {
            Op::Barrier(barrier) => barrier.scope == Scope::Subgroup,
            Op::WorkgroupUniformLoad => false,
            _ => self.effects().convergent && self.callee().is_none() && !self.takes_derivatives(),
        }
    }

    /// Whether this op gives an input of the running stage, which no operand shows.
    pub fn reads_stage(self) -> bool {
        matches!(self, Op::Builtin(_) | Op::Interpolate(..) | Op::PlaneDistance(..))
    }

    pub fn is_transcendental(self) -> bool {
        matches!(self.signature(), Signature::Lanes(_, Class::NarrowFloat))
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        self.row().commutes
    }

    /// Whether this op calculates a number from its operands alone, so that the way of rounding can matter.
    pub fn is_arithmetic(self) -> bool {
        let row = self.row();
        row.effects == Effects::PURE && !row.moves && row.reads.is_none()
    }
}

/// A pattern for the ops on whole matrices that `SPV_KHR_cooperative_matrix` lacks.
#[macro_export]
macro_rules! extended_matrix_op {
    () => {
        $crate::Op::CoopLoadWindow(..)
            | $crate::Op::CoopStoreWindow(_)
            | $crate::Op::CoopMap(_)
            | $crate::Op::CoopReduceRows(_)
            | $crate::Op::CoopReduceColumns(_)
            | $crate::Op::CoopReduceBlocks(_)
            | $crate::Op::CoopTranspose
    };
}

/// A pattern for the ops that give their first operand, and matter only to differentiation.
#[macro_export]
macro_rules! gradient_op {
    () => {
        $crate::Op::StopGradient | $crate::Op::CustomDerivative(_)
    };
}
