//! The names that every program has, unless it declares them itself.

use kiln_ir::{
    Access, AtomicOp, Axis, Barrier, Combiner, CoopRole, Dimension, MatrixOrder, Op, Precision, Scalar, Scan,
    Space,
};

/// A row of the table of predeclared names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predeclared(u16);

impl Predeclared {
    pub fn named(name: &str) -> Option<Predeclared> {
        let mut rows = STANDARD.iter().chain(NONSTANDARD);
        rows.position(|(known, _)| *known == name).map(|row| Predeclared(row as u16))
    }

    pub fn standard_names() -> impl Iterator<Item = &'static str> {
        STANDARD.iter().map(|&(name, _)| name)
    }

    pub fn is_standard(self) -> bool {
        usize::from(self.0) < STANDARD.len()
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.row().1
    }

    #[inline]
    fn row(self) -> &'static (&'static str, Kind) {
        let row = usize::from(self.0);
        STANDARD.get(row).unwrap_or_else(|| &NONSTANDARD[row - STANDARD.len()])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Type(TypeName),
    Function(Builtin),
    /// `storage` is read-only until an access mode says more.
    Space(Space),
    Access(Access),
    Role(CoopRole),
    Refused(Lack),
}

/// A feature that Kiln knows by name, and does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    RayQueries,
    MeshStages,
    ShortIntegers,
    TexelBuffers,
}

impl Lack {
    pub fn describe(self) -> &'static str {
        match self {
            Lack::RayQueries => "ray queries",
            Lack::MeshStages => "mesh stages",
            Lack::ShortIntegers => "16-bit integers",
            Lack::TexelBuffers => "the draft extension `texel_buffers`",
        }
    }
}

/// A type, or what makes one from a template list. A vector or a matrix has its scalar if the name ends in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeName {
    Scalar(Scalar),
    Vector(u8, Option<Scalar>),
    /// Columns, then rows.
    Matrix(u8, u8, Option<Scalar>),
    Array,
    BindingArray,
    Buffer,
    Atomic,
    Pointer,
    Sampler {
        comparison: bool,
    },
    Texture(TextureFamily, Dimension, Layers),
    CoopMatrix(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureFamily {
    Sampled,
    Depth,
    Storage,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layers {
    Single,
    Arrayed,
    Multisampled,
}

/// A built-in function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// It takes what the op's signature says, and can be constant.
    Math(Op),
    /// A vector's lanes are clamped to a byte, and packed by this op.
    PackClamped(Op),
    Modf,
    Frexp,
    Select,
    Bitcast,
    Derivative(Axis, Precision),
    ArrayLength,
    BufferLength,
    BufferView {
        has_size: bool,
    },
    Atomic(AtomicOp),
    Barrier(Barrier),
    WorkgroupUniformLoad,
    /// A subgroup or a quad function.
    Subgroup(Op),
    Texture(TextureFunction),
    CoopLoad(MatrixOrder),
    CoopStore(MatrixOrder),
    CoopMultiplyAdd,
    Print,
    Assert,
    DebugPrintf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureFunction {
    Dimensions,
    NumLayers,
    NumLevels,
    NumSamples,
    Load,
    Store,
    Gather,
    GatherCompare,
    Sample,
    SampleBias,
    SampleCompare,
    SampleCompareLevel,
    SampleGrad,
    SampleLevel,
    SampleBaseClampToEdge,
    Atomic(AtomicOp),
}

const fn scalar(scalar: Scalar) -> Kind {
    Kind::Type(TypeName::Scalar(scalar))
}

const fn vector(lanes: u8, scalar: Option<Scalar>) -> Kind {
    Kind::Type(TypeName::Vector(lanes, scalar))
}

const fn matrix(columns: u8, rows: u8, scalar: Option<Scalar>) -> Kind {
    Kind::Type(TypeName::Matrix(columns, rows, scalar))
}

const fn texture(family: TextureFamily, dimension: Dimension, layers: Layers) -> Kind {
    Kind::Type(TypeName::Texture(family, dimension, layers))
}

const fn math(op: Op) -> Kind {
    Kind::Function(Builtin::Math(op))
}

const fn derivative(axis: Axis, precision: Precision) -> Kind {
    Kind::Function(Builtin::Derivative(axis, precision))
}

const fn atomic(op: AtomicOp) -> Kind {
    Kind::Function(Builtin::Atomic(op))
}

const fn barrier(workgroup_memory: bool, storage: bool, textures: bool) -> Kind {
    Kind::Function(Builtin::Barrier(Barrier { workgroup_memory, storage, textures, ..Barrier::WORKGROUP }))
}

const fn subgroup(op: Op) -> Kind {
    Kind::Function(Builtin::Subgroup(op))
}

const fn combine(combiner: Combiner, scan: Scan) -> Kind {
    subgroup(Op::SubgroupCombine(combiner, scan))
}

const fn on_texel(op: AtomicOp) -> Kind {
    on_texture(TextureFunction::Atomic(op))
}

const fn on_texture(function: TextureFunction) -> Kind {
    Kind::Function(Builtin::Texture(function))
}

#[rustfmt::skip]
static STANDARD: &[(&str, Kind)] = {
    use {Dimension::*, Kind::{Function, Type}, Layers::*, Scalar::*, TextureFamily::*};
    use TextureFunction as T;
    &[
        ("bool", scalar(Bool)), ("i32", scalar(I32)), ("u32", scalar(U32)), ("f32", scalar(F32)), ("f16", scalar(F16)),
        ("vec2", vector(2, None)), ("vec3", vector(3, None)), ("vec4", vector(4, None)),
        ("vec2f", vector(2, Some(F32))), ("vec3f", vector(3, Some(F32))), ("vec4f", vector(4, Some(F32))),
        ("vec2i", vector(2, Some(I32))), ("vec3i", vector(3, Some(I32))), ("vec4i", vector(4, Some(I32))),
        ("vec2u", vector(2, Some(U32))), ("vec3u", vector(3, Some(U32))), ("vec4u", vector(4, Some(U32))),
        ("vec2h", vector(2, Some(F16))), ("vec3h", vector(3, Some(F16))), ("vec4h", vector(4, Some(F16))),
        ("mat2x2", matrix(2, 2, None)), ("mat2x2f", matrix(2, 2, Some(F32))), ("mat2x2h", matrix(2, 2, Some(F16))),
        ("mat2x3", matrix(2, 3, None)), ("mat2x3f", matrix(2, 3, Some(F32))), ("mat2x3h", matrix(2, 3, Some(F16))),
        ("mat2x4", matrix(2, 4, None)), ("mat2x4f", matrix(2, 4, Some(F32))), ("mat2x4h", matrix(2, 4, Some(F16))),
        ("mat3x2", matrix(3, 2, None)), ("mat3x2f", matrix(3, 2, Some(F32))), ("mat3x2h", matrix(3, 2, Some(F16))),
        ("mat3x3", matrix(3, 3, None)), ("mat3x3f", matrix(3, 3, Some(F32))), ("mat3x3h", matrix(3, 3, Some(F16))),
        ("mat3x4", matrix(3, 4, None)), ("mat3x4f", matrix(3, 4, Some(F32))), ("mat3x4h", matrix(3, 4, Some(F16))),
        ("mat4x2", matrix(4, 2, None)), ("mat4x2f", matrix(4, 2, Some(F32))), ("mat4x2h", matrix(4, 2, Some(F16))),
        ("mat4x3", matrix(4, 3, None)), ("mat4x3f", matrix(4, 3, Some(F32))), ("mat4x3h", matrix(4, 3, Some(F16))),
        ("mat4x4", matrix(4, 4, None)), ("mat4x4f", matrix(4, 4, Some(F32))), ("mat4x4h", matrix(4, 4, Some(F16))),
        ("array", Type(TypeName::Array)), ("atomic", Type(TypeName::Atomic)), ("ptr", Type(TypeName::Pointer)),
        ("buffer", Type(TypeName::Buffer)),
        ("sampler", Type(TypeName::Sampler { comparison: false })),
        ("sampler_comparison", Type(TypeName::Sampler { comparison: true })),
        ("texture_1d", texture(Sampled, D1, Single)), ("texture_3d", texture(Sampled, D3, Single)),
        ("texture_2d", texture(Sampled, D2, Single)), ("texture_2d_array", texture(Sampled, D2, Arrayed)),
        ("texture_cube", texture(Sampled, Cube, Single)), ("texture_cube_array", texture(Sampled, Cube, Arrayed)),
        ("texture_multisampled_2d", texture(Sampled, D2, Multisampled)),
        ("texture_depth_2d", texture(Depth, D2, Single)), ("texture_depth_2d_array", texture(Depth, D2, Arrayed)),
        ("texture_depth_cube", texture(Depth, Cube, Single)),
        ("texture_depth_cube_array", texture(Depth, Cube, Arrayed)),
        ("texture_depth_multisampled_2d", texture(Depth, D2, Multisampled)),
        ("texture_storage_1d", texture(Storage, D1, Single)), ("texture_storage_3d", texture(Storage, D3, Single)),
        ("texture_storage_2d", texture(Storage, D2, Single)),
        ("texture_storage_2d_array", texture(Storage, D2, Arrayed)),
        ("texture_external", texture(External, D2, Single)),

        ("function", Kind::Space(Space::Function)), ("private", Kind::Space(Space::Private)),
        ("workgroup", Kind::Space(Space::Workgroup)), ("uniform", Kind::Space(Space::Uniform)),
        ("storage", Kind::Space(Space::Storage(Access::Read))), ("immediate", Kind::Space(Space::PushConstant)),
        ("read", Kind::Access(Access::Read)), ("write", Kind::Access(Access::Write)),
        ("read_write", Kind::Access(Access::ReadWrite)),

        ("select", Function(Builtin::Select)), ("bitcast", Function(Builtin::Bitcast)),
        ("all", math(Op::All)), ("any", math(Op::Any)),
        ("abs", math(Op::Abs)), ("sign", math(Op::Sign)), ("min", math(Op::Min)), ("max", math(Op::Max)),
        ("clamp", math(Op::Clamp)), ("saturate", math(Op::Saturate)), ("fma", math(Op::Fma)),
        ("floor", math(Op::Floor)), ("ceil", math(Op::Ceil)), ("round", math(Op::Round)), ("trunc", math(Op::Trunc)),
        ("fract", math(Op::Fract)), ("modf", Function(Builtin::Modf)), ("frexp", Function(Builtin::Frexp)),
        ("ldexp", math(Op::Ldexp)), ("quantizeToF16", math(Op::QuantizeToF16)),
        ("mix", math(Op::Mix)), ("step", math(Op::Step)), ("smoothstep", math(Op::SmoothStep)),
        ("sqrt", math(Op::Sqrt)), ("inverseSqrt", math(Op::Rsqrt)), ("pow", math(Op::Pow)),
        ("exp", math(Op::Exp)), ("exp2", math(Op::Exp2)), ("log", math(Op::Log)), ("log2", math(Op::Log2)),
        ("sin", math(Op::Sin)), ("cos", math(Op::Cos)), ("tan", math(Op::Tan)),
        ("asin", math(Op::Asin)), ("acos", math(Op::Acos)), ("atan", math(Op::Atan)), ("atan2", math(Op::Atan2)),
        ("sinh", math(Op::Sinh)), ("cosh", math(Op::Cosh)), ("tanh", math(Op::Tanh)),
        ("asinh", math(Op::Asinh)), ("acosh", math(Op::Acosh)), ("atanh", math(Op::Atanh)),
        ("radians", math(Op::Radians)), ("degrees", math(Op::Degrees)),
        ("dot", math(Op::Dot)), ("cross", math(Op::Cross)), ("length", math(Op::Length)),
        ("distance", math(Op::Distance)), ("normalize", math(Op::Normalize)), ("reflect", math(Op::Reflect)),
        ("refract", math(Op::Refract)), ("faceForward", math(Op::FaceForward)),
        ("transpose", math(Op::Transpose)), ("determinant", math(Op::Determinant)),
        ("countOneBits", math(Op::CountOnes)), ("reverseBits", math(Op::ReverseBits)),
        ("countLeadingZeros", math(Op::CountLeadingZeros)), ("countTrailingZeros", math(Op::CountTrailingZeros)),
        ("firstLeadingBit", math(Op::FirstLeadingBit)), ("firstTrailingBit", math(Op::FirstTrailingBit)),
        ("extractBits", math(Op::ExtractBits)), ("insertBits", math(Op::InsertBits)),
        ("pack4x8snorm", math(Op::Pack4x8Snorm)), ("unpack4x8snorm", math(Op::Unpack4x8Snorm)),
        ("pack4x8unorm", math(Op::Pack4x8Unorm)), ("unpack4x8unorm", math(Op::Unpack4x8Unorm)),
        ("pack2x16snorm", math(Op::Pack2x16Snorm)), ("unpack2x16snorm", math(Op::Unpack2x16Snorm)),
        ("pack2x16unorm", math(Op::Pack2x16Unorm)), ("unpack2x16unorm", math(Op::Unpack2x16Unorm)),
        ("pack2x16float", math(Op::Pack2x16Float)), ("unpack2x16float", math(Op::Unpack2x16Float)),
        ("pack4xI8", math(Op::Pack4xI8)), ("unpack4xI8", math(Op::Unpack4xI8)),
        ("pack4xU8", math(Op::Pack4xU8)), ("unpack4xU8", math(Op::Unpack4xU8)),
        ("pack4xI8Clamp", Function(Builtin::PackClamped(Op::Pack4xI8))),
        ("pack4xU8Clamp", Function(Builtin::PackClamped(Op::Pack4xU8))),
        ("dot4I8Packed", math(Op::Dot4I8Packed)), ("dot4U8Packed", math(Op::Dot4U8Packed)),

        ("dpdx", derivative(Axis::X, Precision::Any)), ("dpdxCoarse", derivative(Axis::X, Precision::Coarse)),
        ("dpdy", derivative(Axis::Y, Precision::Any)), ("dpdyCoarse", derivative(Axis::Y, Precision::Coarse)),
        ("dpdxFine", derivative(Axis::X, Precision::Fine)), ("dpdyFine", derivative(Axis::Y, Precision::Fine)),
        ("fwidth", derivative(Axis::Width, Precision::Any)), ("fwidthFine", derivative(Axis::Width, Precision::Fine)),
        ("fwidthCoarse", derivative(Axis::Width, Precision::Coarse)),

        ("arrayLength", Function(Builtin::ArrayLength)), ("bufferLength", Function(Builtin::BufferLength)),
        ("bufferView", Function(Builtin::BufferView { has_size: false })),
        ("bufferArrayView", Function(Builtin::BufferView { has_size: true })),
        ("atomicLoad", atomic(AtomicOp::Load)), ("atomicStore", atomic(AtomicOp::Store)),
        ("atomicAdd", atomic(AtomicOp::Add)), ("atomicSub", atomic(AtomicOp::Sub)),
        ("atomicMin", atomic(AtomicOp::Min)), ("atomicMax", atomic(AtomicOp::Max)),
        ("atomicAnd", atomic(AtomicOp::And)), ("atomicOr", atomic(AtomicOp::Or)), ("atomicXor", atomic(AtomicOp::Xor)),
        ("atomicExchange", atomic(AtomicOp::Exchange)),
        ("atomicCompareExchangeWeak", atomic(AtomicOp::CompareExchange)),
        ("workgroupBarrier", barrier(true, false, false)), ("storageBarrier", barrier(false, true, false)),
        ("textureBarrier", barrier(false, false, true)),
        ("workgroupUniformLoad", Function(Builtin::WorkgroupUniformLoad)),

        ("textureDimensions", on_texture(T::Dimensions)), ("textureNumLayers", on_texture(T::NumLayers)),
        ("textureNumLevels", on_texture(T::NumLevels)), ("textureNumSamples", on_texture(T::NumSamples)),
        ("textureLoad", on_texture(T::Load)), ("textureStore", on_texture(T::Store)),
        ("textureGather", on_texture(T::Gather)), ("textureGatherCompare", on_texture(T::GatherCompare)),
        ("textureSample", on_texture(T::Sample)), ("textureSampleBias", on_texture(T::SampleBias)),
        ("textureSampleLevel", on_texture(T::SampleLevel)), ("textureSampleGrad", on_texture(T::SampleGrad)),
        ("textureSampleCompare", on_texture(T::SampleCompare)),
        ("textureSampleCompareLevel", on_texture(T::SampleCompareLevel)),
        ("textureSampleBaseClampToEdge", on_texture(T::SampleBaseClampToEdge)),

        ("subgroupElect", subgroup(Op::SubgroupElect)), ("subgroupBallot", subgroup(Op::SubgroupBallot)),
        ("subgroupAll", subgroup(Op::SubgroupAll)), ("subgroupAny", subgroup(Op::SubgroupAny)),
        ("subgroupAdd", combine(Combiner::Add, Scan::All)), ("subgroupMul", combine(Combiner::Mul, Scan::All)),
        ("subgroupMin", combine(Combiner::Min, Scan::All)), ("subgroupMax", combine(Combiner::Max, Scan::All)),
        ("subgroupAnd", combine(Combiner::And, Scan::All)), ("subgroupOr", combine(Combiner::Or, Scan::All)),
        ("subgroupXor", combine(Combiner::Xor, Scan::All)),
        ("subgroupInclusiveAdd", combine(Combiner::Add, Scan::Inclusive)),
        ("subgroupInclusiveMul", combine(Combiner::Mul, Scan::Inclusive)),
        ("subgroupExclusiveAdd", combine(Combiner::Add, Scan::Exclusive)),
        ("subgroupExclusiveMul", combine(Combiner::Mul, Scan::Exclusive)),
        ("subgroupBroadcast", subgroup(Op::SubgroupBroadcast)),
        ("subgroupBroadcastFirst", subgroup(Op::SubgroupBroadcastFirst)),
        ("subgroupShuffle", subgroup(Op::SubgroupShuffle)), ("subgroupShuffleXor", subgroup(Op::SubgroupShuffleXor)),
        ("subgroupShuffleUp", subgroup(Op::SubgroupShuffleUp)),
        ("subgroupShuffleDown", subgroup(Op::SubgroupShuffleDown)),
        ("quadBroadcast", subgroup(Op::QuadBroadcast)), ("quadSwapDiagonal", subgroup(Op::QuadSwapDiagonal)),
        ("quadSwapX", subgroup(Op::QuadSwapX)), ("quadSwapY", subgroup(Op::QuadSwapY)),

        // Kiln's own, which an `enable` line asks for.
        ("print", Function(Builtin::Print)), ("assert", Function(Builtin::Assert)),
    ]
};

/// wgpu's, and those of the features that Kiln lacks.
#[rustfmt::skip]
static NONSTANDARD: &[(&str, Kind)] = {
    use {Dimension::*, Kind::{Function, Refused, Role, Type}, Layers::*, Scalar::*, TextureFamily::*};
    &[
        ("i64", scalar(I64)), ("u64", scalar(U64)), ("f64", scalar(F64)),
        ("binding_array", Type(TypeName::BindingArray)), ("push_constant", Kind::Space(Space::PushConstant)),
        ("texture_1d_array", texture(Sampled, D1, Arrayed)), ("texture_storage_1d_array", texture(Storage, D1, Arrayed)),
        ("subgroupBarrier", Function(Builtin::Barrier(Barrier::SUBGROUP))),
        ("debugPrintf", Function(Builtin::DebugPrintf)),
        ("coop_mat8x8", Type(TypeName::CoopMatrix(8))), ("coop_mat16x16", Type(TypeName::CoopMatrix(16))),
        ("A", Role(CoopRole::A)), ("B", Role(CoopRole::B)), ("C", Role(CoopRole::Accumulator)),
        ("coopLoad", Function(Builtin::CoopLoad(MatrixOrder::ColumnMajor))),
        ("coopLoadT", Function(Builtin::CoopLoad(MatrixOrder::RowMajor))),
        ("coopStore", Function(Builtin::CoopStore(MatrixOrder::ColumnMajor))),
        ("coopStoreT", Function(Builtin::CoopStore(MatrixOrder::RowMajor))),
        ("coopMultiplyAdd", Function(Builtin::CoopMultiplyAdd)),
        ("textureAtomicMin", on_texel(AtomicOp::Min)), ("textureAtomicMax", on_texel(AtomicOp::Max)),
        ("textureAtomicAdd", on_texel(AtomicOp::Add)), ("textureAtomicAnd", on_texel(AtomicOp::And)),
        ("textureAtomicOr", on_texel(AtomicOp::Or)), ("textureAtomicXor", on_texel(AtomicOp::Xor)),

        ("i16", Refused(Lack::ShortIntegers)), ("u16", Refused(Lack::ShortIntegers)),
        ("texel_buffer", Refused(Lack::TexelBuffers)), ("task_payload", Refused(Lack::MeshStages)),
        ("acceleration_structure", Refused(Lack::RayQueries)), ("ray_query", Refused(Lack::RayQueries)),
        ("RayDesc", Refused(Lack::RayQueries)), ("RayIntersection", Refused(Lack::RayQueries)),
    ]
};
