//! The op table. Typing, folding, code motion and the interpreter all consult it.
//!
//! An op has at most one result. Unless its row says otherwise, it works lane by lane on scalars or vectors
//! of one type. Every op is total: the edge cases in its row hold on every target, and back ends add the
//! guards. Integers wrap. Float maths stays within WGSL's accuracy bounds; a multiply and an add may fuse,
//! nothing is reassociated, and subnormals may flush.

use serde::{Deserialize, Serialize};

use crate::{Builtin, Effects, FormatId, FuncId, PipeId, SampleLevel, Scalar, TextureOp, Type};

/// The scalars that an op takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    Number,
    Float,
    Integer,
    /// Integers and bool.
    Bits,
    Bool,
}

impl Class {
    pub fn admits(self, scalar: Scalar) -> bool {
        match self {
            Class::Any => true,
            Class::Number => scalar != Scalar::Bool,
            Class::Float => scalar.is_float(),
            Class::Integer => scalar.is_integer(),
            Class::Bits => !scalar.is_float(),
            Class::Bool => scalar == Scalar::Bool,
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
    /// `(T, u32) -> T`: a value, and which invocation's to take.
    Exchange,
    Fixed(&'static [Type], Option<Type>),
    /// The row's comment says; the result type follows from the operands.
    Special,
    /// The row's comment says; the instruction gives the result type.
    Typed,
}

const fn vec(scalar: Scalar, lanes: u8) -> Type {
    Type::vector(scalar, lanes)
}

const fn pack(operand: &'static [Type]) -> Signature {
    Signature::Fixed(operand, Some(Type::U32))
}

const fn unpack(scalar: Scalar, lanes: u8) -> Signature {
    Signature::Fixed(&[Type::U32], Some(vec(scalar, lanes)))
}

macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident $(($($payload:ty),*))? : $signature:expr, $effects:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Op {
            $($(#[$doc])* $name $(($($payload),*))?,)*
        }

        impl Op {
            pub const NAMES: &[&str] = &[$(stringify!($name),)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Op::$name { .. } => stringify!($name),)*
                }
            }

            pub fn signature(self) -> Signature {
                use {Class::*, Scalar::{F32, I32, U32}, Signature::*};
                match self {
                    $(Op::$name { .. } => const { $signature },)*
                }
            }

            #[inline]
            fn listed_effects(self) -> Effects {
                match self {
                    $(Op::$name { .. } => Effects::$effects,)*
                }
            }
        }
    };
}

ops! {
    /// Also on two matrices, or two cooperative matrices.
    Add: Lanes(2, Number), PURE;
    /// Also on two matrices, or two cooperative matrices.
    Sub: Lanes(2, Number), PURE;
    /// Also on two cooperative matrices, per element.
    Mul: Lanes(2, Number), PURE;
    /// The upper half of the full product.
    MulHigh: Lanes(2, Integer), PURE;
    /// Integers truncate; `x / 0` is `x`, and `MIN / -1` is `MIN`.
    Div: Lanes(2, Number), PURE;
    /// The remainder with the dividend's sign. Integers: `x % 0` and `MIN % -1` are 0. Floats:
    /// `x - y * trunc(x / y)`.
    Rem: Lanes(2, Number), PURE;
    /// The remainder with the divisor's sign. Integers: as `Rem` at the edges. Floats: `x - y * floor(x / y)`.
    Mod: Lanes(2, Number), PURE;
    Neg: Lanes(1, Number), PURE;
    /// `abs(MIN)` is `MIN`.
    Abs: Lanes(1, Number), PURE;
    /// -1, 0 or 1.
    Sign: Lanes(1, Number), PURE;
    /// With one NaN, the other operand, where NaN results are promised.
    Min: Lanes(2, Number), PURE;
    Max: Lanes(2, Number), PURE;
    /// `(x, low, high)`: `min(max(x, low), high)`, even if `low > high`.
    Clamp: Lanes(3, Number), PURE;

    /// On bools these evaluate both operands; `If` short-circuits.
    And: Lanes(2, Bits), PURE;
    Or: Lanes(2, Bits), PURE;
    Xor: Lanes(2, Bits), PURE;
    Not: Lanes(1, Bits), PURE;
    /// `(integer T, as many u32) -> T`. The count is taken modulo the width.
    Shl: Special, PURE;
    /// As `Shl`; a signed `T` shifts its sign in.
    Shr: Special, PURE;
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
    /// `(integer T, u32 offset, u32 count) -> T`. Both are clamped to fit; a signed field is extended.
    ExtractBits: Special, PURE;
    /// `(integer T, T field, u32 offset, u32 count) -> T`. Both are clamped to fit.
    InsertBits: Special, PURE;

    Eq: Test(2, Any), PURE;
    /// True if either is NaN; the other comparisons are then false.
    Ne: Test(2, Any), PURE;
    Lt: Test(2, Number), PURE;
    Le: Test(2, Number), PURE;
    Gt: Test(2, Number), PURE;
    Ge: Test(2, Number), PURE;
    /// Tests the bits, so it works on every target.
    IsNan: Test(1, Float), PURE;
    IsInf: Test(1, Float), PURE;
    /// `(condition, if_true, if_false)`: one bool and any data, or a bool for each lane.
    Select: Special, PURE;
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
    /// This and the ops down to `Degrees` take no `f64`.
    Exp: Lanes(1, Float), PURE;
    Exp2: Lanes(1, Float), PURE;
    Log: Lanes(1, Float), PURE;
    Log2: Lanes(1, Float), PURE;
    /// Unspecified for a negative base.
    Pow: Lanes(2, Float), PURE;
    Sin: Lanes(1, Float), PURE;
    Cos: Lanes(1, Float), PURE;
    Tan: Lanes(1, Float), PURE;
    Asin: Lanes(1, Float), PURE;
    Acos: Lanes(1, Float), PURE;
    Atan: Lanes(1, Float), PURE;
    /// `(y, x)`.
    Atan2: Lanes(2, Float), PURE;
    Sinh: Lanes(1, Float), PURE;
    Cosh: Lanes(1, Float), PURE;
    Tanh: Lanes(1, Float), PURE;
    Asinh: Lanes(1, Float), PURE;
    Acosh: Lanes(1, Float), PURE;
    Atanh: Lanes(1, Float), PURE;
    /// Degrees to radians.
    Radians: Lanes(1, Float), PURE;
    /// Radians to degrees.
    Degrees: Lanes(1, Float), PURE;
    /// `(a, b, t)`: `a * (1 - t) + b * t`.
    Mix: Lanes(3, Float), PURE;
    /// `(edge, x)`: 1 if `edge <= x`, else 0.
    Step: Lanes(2, Float), PURE;
    /// `(from, to, x)`: `t * t * (3 - 2 * t)` with `t = saturate((x - from) / (to - from))`.
    SmoothStep: Lanes(3, Float), PURE;
    /// `(float T, as many i32) -> T`: `x * 2^e`.
    Ldexp: Special, PURE;
    /// The `f` in `x = f * 2^e`, with `0.5 <= |f| < 1`; 0 for 0.
    FrexpFraction: Lanes(1, Float), PURE;
    /// `(float T) -> as many i32`: that `e`.
    FrexpExponent: Special, PURE;
    /// Rounds `f32` lanes to `f16` and back.
    QuantizeToF16: Lanes(1, Float), PURE;

    Dot: Reduce(2, Number), PURE;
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
    Transpose: Special, PURE;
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

    /// To another scalar, in a scalar, vector or cooperative matrix of the same shape. Integers keep their
    /// low bits and widen by the source's sign. A float truncates, and clamps to the integers that both types
    /// hold (`f32` to `i32` stops at 2147483520); NaN gives 0. True is 1, and all but zero is true.
    Convert: Typed, PURE;
    /// Between numeric scalars and vectors of one size. Lane 0 is in the lowest bits.
    Bitcast: Typed, PURE;
    /// A vector, matrix, array or struct from exactly its parts.
    Construct: Typed, PURE;
    /// A vector or a cooperative matrix with one scalar everywhere.
    Splat: Typed, PURE;
    /// One part of a vector, matrix, array or struct.
    Extract(u32): Special, PURE;
    /// `(whole, part)`: a copy with one part replaced.
    Insert(u32): Special, PURE;
    /// `(vector, matrix or array, i32 or u32 index)`. Out of range, as `Index`.
    ExtractDynamic: Special, PURE;
    /// Two to four lanes of a vector.
    Swizzle(Swizzle): Special, PURE;

    /// `()` or `(initial value)`: a pointer to a function variable, which lives until its region ends. Each
    /// time this runs, the variable starts again, at zero unless a value is given.
    Var: Typed, WRITE;
    /// `(pointer to a struct)`: a pointer to that member.
    Member(u32): Special, PURE;
    /// `(pointer to a vector, matrix or array, i32 or u32 index)`: a pointer to that part. Making a pointer
    /// out of range is harmless; using it is governed by `--bounds`.
    Index: Special, PURE;
    /// `(pointer to an array) -> u32`: how many elements it has.
    ArrayLength: Special, PURE;
    /// `(pointer)`.
    Load: Special, READ;
    /// `(pointer, value)`. Padding is left alone.
    Store: Special, WRITE;
    /// `(pointer to a scalar in storage or workgroup memory, operands..)`: the value that was there.
    Atomic(AtomicOp, Ordering): Special, WRITE;
    Barrier(Barrier): Fixed(&[], None), SYNCHRONIZE;
    /// `(workgroup pointer)`: a load between two workgroup barriers, whose result is uniform.
    WorkgroupUniformLoad: Special, SYNCHRONIZE;
    /// `(workgroup element, storage element)`: starts copying this many elements of one array type. Both
    /// pointers come from `Index`. This invocation sees them after `CopyWait`, and the others after a
    /// barrier that follows it. To copy at once is always right.
    CopyAsync(u32): Special, WRITE;
    /// Closes the group of this invocation's copies since the last commit.
    CopyCommit: Fixed(&[], None), WRITE;
    /// Waits until no more than this many of the latest groups are unfinished.
    CopyWait(u32): Fixed(&[], None), WRITE;

    /// An input of the running stage, in any function.
    Builtin(Builtin): Special, PURE;
    /// `(arguments..)`. The convention and the effects are the callee's. Calls form no cycle.
    Call(FuncId): Special, SYNCHRONIZE;
    Texture(TextureOp): Special, READ;
    /// Fragment only.
    Derivative(Axis, Precision): Lanes(1, Float), CONVERGENT;
    /// Fragment only: drops the outputs and later writes, but runs on for its neighbours' derivatives.
    Demote: Fixed(&[], None), WRITE;

    /// The subgroup ops see the invocations that reach them together; those reconverge after an `If`, a
    /// `Switch` or a `Loop`, and at a loop's `continuing`. This is true in the lowest one.
    SubgroupElect: Fixed(&[], Some(Type::BOOL)), CONVERGENT;
    SubgroupAll: Fixed(&[Type::BOOL], Some(Type::BOOL)), CONVERGENT;
    SubgroupAny: Fixed(&[Type::BOOL], Some(Type::BOOL)), CONVERGENT;
    SubgroupBallot: Fixed(&[Type::BOOL], Some(vec(U32, 4))), CONVERGENT;
    /// `And`, `Or` and `Xor` take integers.
    SubgroupCombine(Combiner, Scan): Lanes(1, Number), CONVERGENT;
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

    /// `(element, u32 stride in elements)`. The pointer comes from `Index`, into a storage or workgroup array
    /// of the matrix's scalar. The whole subgroup takes part, with the same operands.
    CoopLoad(MatrixOrder): Typed, SYNCHRONIZE;
    /// `(matrix, element, u32 stride in elements)`.
    CoopStore(MatrixOrder): Special, SYNCHRONIZE;
    /// `(a, b, accumulator)`.
    CoopMultiplyAdd: Special, CONVERGENT;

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
    PipeTryRead(PipeId): Special, WRITE;
}

impl Op {
    /// The most that this op may do. [`FunctionEffects::of_op`](crate::FunctionEffects::of_op) knows callees.
    #[inline]
    pub fn effects(self) -> Effects {
        match self {
            Op::Texture(TextureOp::Sample { level: SampleLevel::Auto | SampleLevel::Bias, .. }) => {
                Effects::CONVERGENT
            }
            Op::Texture(TextureOp::Write) => Effects::WRITE,
            Op::Texture(TextureOp::Fetch) => Effects::READ,
            Op::Texture(_) => Effects::PURE,
            _ => self.listed_effects(),
        }
    }

    /// Whether only a fragment stage may run this op.
    pub fn needs_fragment_stage(self) -> bool {
        matches!(
            self,
            Op::Derivative(..)
                | Op::Demote
                | Op::Texture(TextureOp::Sample { level: SampleLevel::Auto | SampleLevel::Bias, .. })
        )
    }

    /// Whether this is one of the ops from `Exp` to `Degrees`, which take no `f64`.
    pub fn is_transcendental(self) -> bool {
        use Op::*;
        matches!(self, Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2)
            || matches!(self, Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees)
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | MulHigh | Min | Max | And | Or | Xor | Eq | Ne | Dot)
    }
}

/// Which lanes to pick. Spelled as in the source: `"zyx"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Swizzle {
    lanes: [u8; 4],
    count: u8,
}

impl Swizzle {
    pub fn new(picked: &[u8]) -> Swizzle {
        let mut lanes = [0; 4];
        lanes[..picked.len()].copy_from_slice(picked);
        Swizzle { lanes, count: picked.len() as u8 }
    }

    pub fn lanes(&self) -> &[u8] {
        &self.lanes[..self.count.into()]
    }
}

impl From<Swizzle> for String {
    fn from(swizzle: Swizzle) -> String {
        swizzle.lanes().iter().map(|&lane| ['x', 'y', 'z', 'w'][usize::from(lane)]).collect()
    }
}

impl TryFrom<String> for Swizzle {
    type Error = &'static str;

    fn try_from(letters: String) -> Result<Swizzle, Self::Error> {
        let lanes: Option<Vec<u8>> =
            letters.chars().map(|letter| "xyzw".find(letter).map(|lane| lane as u8)).collect();
        lanes
            .filter(|lanes| lanes.len() <= 4)
            .map(|lanes| Swizzle::new(&lanes))
            .ok_or("a swizzle is up to four of x, y, z and w")
    }
}

/// On 32-bit and 64-bit integers; `Load`, `Store`, `Exchange` and `Add` also on `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    /// No operand.
    Load,
    /// No result.
    Store,
    Exchange,
    /// `(expected, new)`. Never fails spuriously.
    CompareExchange,
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// What an atomic orders besides itself. Its scope is the device, or the workgroup for workgroup memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
}

/// Waits for the invocations of `scope`, orders memory among them, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Barrier {
    pub scope: Scope,
    /// False for a fence, and always for `Scope::Device`. A fence and then a barrier that waits order what
    /// both name.
    pub waits: bool,
    #[serde(default)]
    pub workgroup_memory: bool,
    #[serde(default)]
    pub storage: bool,
    #[serde(default)]
    pub textures: bool,
}

impl Barrier {
    /// WGSL's `workgroupBarrier`.
    pub const WORKGROUP: Barrier = Barrier {
        scope: Scope::Workgroup,
        waits: true,
        workgroup_memory: true,
        storage: false,
        textures: false,
    };
    /// Waits for the subgroup, and orders all its memory.
    pub const SUBGROUP: Barrier = Barrier {
        scope: Scope::Subgroup,
        waits: true,
        workgroup_memory: true,
        storage: true,
        textures: true,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    Subgroup,
    Workgroup,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Axis {
    X,
    Y,
    /// `abs(dx) + abs(dy)`.
    Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Precision {
    Any,
    Coarse,
    Fine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combiner {
    Add,
    Mul,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Combiner {
    pub fn op(self) -> Op {
        [Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor][self as usize]
    }
}

/// Whose values an invocation's result combines, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scan {
    All,
    /// Its own and those of lower lanes. `Add` and `Mul` only.
    Inclusive,
    /// Those of lower lanes. `Add` and `Mul` only.
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MatrixOrder {
    RowMajor,
    ColumnMajor,
}
