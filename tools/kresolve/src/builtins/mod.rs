//! The names that every module starts with, and what they do.

mod elementwise;
mod foreign;
mod gradients;
mod index;
mod interpolation;
mod maths;
mod matrix_functions;
mod matrix_memory;
mod memory;
mod methods;
mod print;
mod special;
mod subgroups;
mod templates;
mod textures;

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Axis, Barrier, Builtin, Combiner, Dimension, Op, PixelPoint, Precision, Scalar, Scan, Scope,
    Signature, Space, Span, Texture,
};
use kiln_syntax::{Dialect, Expr, Feature, counted};

pub use foreign::translate;

use self::special::Special;
use crate::resolver::{Res, Resolver};
use crate::term::{Term, Typed};
use crate::types::Ty;

#[derive(Clone, Copy)]
pub struct Predeclared {
    meaning: Meaning,
    /// Empty for the types and formats of textures, which are parsed.
    listed_name: &'static str,
    pub dialect: Dialect,
    pub feature: Option<Feature>,
}

impl Predeclared {
    pub fn is_intrinsic(self) -> bool {
        matches!(self.meaning, Meaning::Intrinsic(_))
    }
}

#[derive(Clone, Copy)]
enum Meaning {
    Scalar(Scalar),
    Template(Template),
    Intrinsic(Intrinsic),
    /// An access mode or a texel format, which NZSL makes a `u32`.
    Word(u32),
}

/// A type that takes `[..]`.
#[derive(Clone, Copy)]
pub enum Template {
    Vector(u8),
    /// Columns and rows.
    Matrix(u8, u8),
    Array,
    /// `array[T]`, which only a constructor completes.
    ArrayOf(Ty),
    DynArray,
    Buffer(Space),
    /// A texture or a combined sampler of this shape, whose scalar, access and format are still to come.
    Image(Texture),
    /// A matrix that a subgroup or a workgroup holds.
    CoopMatrix(Scope),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// One op, on values.
    Op(Op),
    /// WGSL's `mix`, whose blend may be one scalar for all lanes.
    Mix,
    Frexp,
    Modf,
    /// Packs four lanes of this scalar, after clamping each to a byte.
    PackClamped(Scalar),
    Special(Special),
    Bitcast,
    /// The place at an address.
    At,
    AddressOf,
    Cluster(Combiner),
    /// With whether it takes the size of a cluster.
    Rotate(bool),
    Interpolate(PixelPoint),
    Atomic(AtomicOp),
    UniformLoad,
    CoopLoad,
    CoopStore,
    CoopDecode,
    CoopMap,
    CoopReduce,
    CoopTranspose,
    CopyAsync,
    CopyWait,
    Gradient,
    Derivative,
    StopGradient,
    Print,
    Assert,
    ConstAssert,
}

impl Intrinsic {
    pub fn takes_type(self) -> bool {
        use Intrinsic::*;
        matches!(self, Bitcast | At | CoopLoad | CoopDecode | CoopMap | CoopReduce | CoopTranspose)
    }

    /// Whether it works lane by lane, and so also on each element of a cooperative matrix.
    fn is_elementwise(self) -> bool {
        match self {
            Intrinsic::Op(Op::Ldexp | Op::ExtractBits | Op::InsertBits) => true,
            Intrinsic::Op(op) => matches!(op.signature(), Signature::Lanes(..)) && !op.effects().convergent,
            Intrinsic::Mix | Intrinsic::Special(_) => true,
            _ => false,
        }
    }
}

const fn op(op: Op) -> Meaning {
    Meaning::Intrinsic(Intrinsic::Op(op))
}

const fn call(intrinsic: Intrinsic) -> Meaning {
    Meaning::Intrinsic(intrinsic)
}

const fn atomic(op: AtomicOp) -> Meaning {
    call(Intrinsic::Atomic(op))
}

const fn matrix(columns: u8, rows: u8) -> Meaning {
    Meaning::Template(Template::Matrix(columns, rows))
}

const fn derivative(axis: Axis, precision: Precision) -> Meaning {
    op(Op::Derivative(axis, precision))
}

const fn combine(combiner: Combiner, scan: Scan) -> Meaning {
    op(Op::SubgroupCombine(combiner, scan))
}

const fn cluster(combiner: Combiner) -> Meaning {
    call(Intrinsic::Cluster(combiner))
}

const fn special(function: Special) -> Meaning {
    call(Intrinsic::Special(function))
}

const fn fence(scope: Scope, [workgroup_memory, storage, textures]: [bool; 3]) -> Meaning {
    op(Op::Barrier(Barrier { scope, waits: false, workgroup_memory, storage, textures }))
}

macro_rules! predeclared {
    ($($dialect:ident { $($($name:literal)|+ => $meaning:expr,)* })*) => {
        const LISTED: &[(&str, (Meaning, Dialect))] = {
            use Op::*;
            &[$($($(($name, ($meaning, Dialect::$dialect)),)+)*)*]
        };
    };
}

predeclared! {
    Plain {
        "bool" => Meaning::Scalar(Scalar::Bool), "i32" => Meaning::Scalar(Scalar::I32),
        "u32" => Meaning::Scalar(Scalar::U32), "f32" => Meaning::Scalar(Scalar::F32),
        "f64" => Meaning::Scalar(Scalar::F64),
        "vec2" => Meaning::Template(Template::Vector(2)), "vec3" => Meaning::Template(Template::Vector(3)),
        "vec4" => Meaning::Template(Template::Vector(4)),
        "mat2" => matrix(2, 2), "mat2x3" => matrix(2, 3), "mat2x4" => matrix(2, 4),
        "mat3x2" => matrix(3, 2), "mat3" => matrix(3, 3), "mat3x4" => matrix(3, 4),
        "mat4x2" => matrix(4, 2), "mat4x3" => matrix(4, 3), "mat4" => matrix(4, 4),
        "array" => Meaning::Template(Template::Array), "dyn_array" => Meaning::Template(Template::DynArray),
        "uniform" => Meaning::Template(Template::Buffer(Space::Uniform)),
        "storage" => Meaning::Template(Template::Buffer(Space::Storage(kiln_ir::Access::ReadWrite))),
        "push_constant" => Meaning::Template(Template::Buffer(Space::PushConstant)),
        "readonly" => Meaning::Word(0), "readwrite" => Meaning::Word(1), "writeonly" => Meaning::Word(2),

        "sin" => op(Sin), "cos" => op(Cos), "tan" => op(Tan), "asin" => op(Asin), "acos" => op(Acos),
        "atan" => op(Atan), "atan2" => op(Atan2), "sinh" => op(Sinh), "cosh" => op(Cosh), "tanh" => op(Tanh),
        "asinh" => op(Asinh), "acosh" => op(Acosh), "atanh" => op(Atanh),
        "exp" => op(Exp), "exp2" => op(Exp2), "log" => op(Log), "log2" => op(Log2), "pow" => op(Pow),
        "deg2rad" => op(Radians), "rad2deg" => op(Degrees), "sqrt" => op(Sqrt), "rsqrt" => op(Rsqrt),
        "floor" => op(Floor), "ceil" => op(Ceil), "trunc" => op(Trunc), "fract" => op(Fract),
        "round" | "roundeven" => op(Round), "abs" => op(Abs), "sign" => op(Sign),
        "min" => op(Min), "max" => op(Max), "clamp" => op(Clamp),
        "lerp" => op(Mix), "smoothstep" => op(SmoothStep), "step" => op(Step),
        "length" => op(Length), "distance" => op(Distance), "dot" => op(Dot), "normalize" => op(Normalize),
        "cross" => op(Cross), "reflect" => op(Reflect), "transpose" => op(Transpose), "inverse" => op(Inverse),
        "isnan" => op(IsNan), "isinf" => op(IsInf),
        "all" => op(All), "any" => op(Any), "not" => op(Not), "select" => op(Select),
        "ddx" => derivative(Axis::X, Precision::Any), "ddy" => derivative(Axis::Y, Precision::Any),
        "ddxcoarse" => derivative(Axis::X, Precision::Coarse), "ddxfine" => derivative(Axis::X, Precision::Fine),
        "ddycoarse" => derivative(Axis::Y, Precision::Coarse), "ddyfine" => derivative(Axis::Y, Precision::Fine),
        "fwidth" => derivative(Axis::Width, Precision::Any),
        "fwidthcoarse" => derivative(Axis::Width, Precision::Coarse),
        "fwidthfine" => derivative(Axis::Width, Precision::Fine),
    }
    Upstream {
        "atomicAdd" => atomic(AtomicOp::Add), "atomicSub" => atomic(AtomicOp::Sub),
        "atomicMin" => atomic(AtomicOp::Min), "atomicMax" => atomic(AtomicOp::Max),
        "atomicAnd" => atomic(AtomicOp::And), "atomicOr" => atomic(AtomicOp::Or),
        "atomicXor" => atomic(AtomicOp::Xor), "atomicExchange" => atomic(AtomicOp::Exchange),
        "atomicCompareExchange" => atomic(AtomicOp::CompareExchange),
        "workgroupBarrier" | "workgroupBarrierWithMemory" => op(Barrier(kiln_ir::Barrier::WORKGROUP)),
        "workgroupMemoryBarrier" => fence(Scope::Workgroup, [true, false, false]),
        "storageMemoryBarrier" => fence(Scope::Device, [false, true, false]),
        "textureMemoryBarrier" => fence(Scope::Device, [false, false, true]),
        "deviceMemoryBarrier" => fence(Scope::Device, [true; 3]),
    }
    Kiln {
        "f16" => Meaning::Scalar(Scalar::F16), "i64" => Meaning::Scalar(Scalar::I64),
        "u64" => Meaning::Scalar(Scalar::U64),
        "coop_mat" => Meaning::Template(Template::CoopMatrix(Scope::Subgroup)),
        "coop_tile" => Meaning::Template(Template::CoopMatrix(Scope::Workgroup)),
        "i8" => Meaning::Scalar(Scalar::I8), "u8" => Meaning::Scalar(Scalar::U8),
        "i16" => Meaning::Scalar(Scalar::I16), "u16" => Meaning::Scalar(Scalar::U16),
        "bf16" => Meaning::Scalar(Scalar::BF16), "address" => Meaning::Scalar(Scalar::Address),
        "f8e4m3" => Meaning::Scalar(Scalar::F8E4M3), "f8e5m2" => Meaning::Scalar(Scalar::F8E5M2),
        "atomic" => Meaning::Word(textures::ATOMIC),
        "at" => call(Intrinsic::At), "addressOf" => call(Intrinsic::AddressOf),

        "bitcast" => call(Intrinsic::Bitcast), "mix" => call(Intrinsic::Mix), "fma" => op(Fma),
        "frexp" => call(Intrinsic::Frexp), "modf" => call(Intrinsic::Modf), "ldexp" => op(Ldexp),
        "degrees" => op(Degrees), "radians" => op(Radians), "inverseSqrt" => op(Rsqrt),
        "saturate" => op(Saturate), "quantizeToF16" => op(QuantizeToF16), "determinant" => op(Determinant),
        "refract" => op(Refract), "faceForward" => op(FaceForward), "mulHigh" => op(MulHigh),
        "erf" => special(Special::Erf), "log1p" => special(Special::Log1p),
        "expm1" => special(Special::Expm1), "copysign" => special(Special::CopySign),
        "countOneBits" => op(CountOnes), "countLeadingZeros" => op(CountLeadingZeros),
        "countTrailingZeros" => op(CountTrailingZeros), "firstLeadingBit" => op(FirstLeadingBit),
        "firstTrailingBit" => op(FirstTrailingBit), "reverseBits" => op(ReverseBits),
        "extractBits" => op(ExtractBits), "insertBits" => op(InsertBits),
        "dot4I8Packed" => op(Dot4I8Packed), "dot4U8Packed" => op(Dot4U8Packed),
        "pack4x8snorm" => op(Pack4x8Snorm), "unpack4x8snorm" => op(Unpack4x8Snorm),
        "pack4x8unorm" => op(Pack4x8Unorm), "unpack4x8unorm" => op(Unpack4x8Unorm),
        "pack2x16snorm" => op(Pack2x16Snorm), "unpack2x16snorm" => op(Unpack2x16Snorm),
        "pack2x16unorm" => op(Pack2x16Unorm), "unpack2x16unorm" => op(Unpack2x16Unorm),
        "pack2x16float" => op(Pack2x16Float), "unpack2x16float" => op(Unpack2x16Float),
        "pack4xI8" => op(Pack4xI8), "unpack4xI8" => op(Unpack4xI8),
        "pack4xU8" => op(Pack4xU8), "unpack4xU8" => op(Unpack4xU8),
        "pack4xI8Clamp" => call(Intrinsic::PackClamped(Scalar::I32)),
        "pack4xU8Clamp" => call(Intrinsic::PackClamped(Scalar::U32)),

        "atomicLoad" => atomic(AtomicOp::Load), "atomicStore" => atomic(AtomicOp::Store),
        "subgroupBarrier" | "subgroupBarrierWithMemory" => op(Barrier(kiln_ir::Barrier::SUBGROUP)),
        "subgroupMemoryBarrier" => fence(Scope::Subgroup, [true; 3]),
        "workgroupUniformLoad" => call(Intrinsic::UniformLoad),
        "subgroupElect" => op(SubgroupElect), "subgroupBallot" => op(SubgroupBallot),
        "subgroupAll" => op(SubgroupAll), "subgroupAny" => op(SubgroupAny),
        "subgroupAdd" => combine(Combiner::Add, Scan::All), "subgroupMul" => combine(Combiner::Mul, Scan::All),
        "subgroupMin" => combine(Combiner::Min, Scan::All), "subgroupMax" => combine(Combiner::Max, Scan::All),
        "subgroupAnd" => combine(Combiner::And, Scan::All), "subgroupOr" => combine(Combiner::Or, Scan::All),
        "subgroupXor" => combine(Combiner::Xor, Scan::All),
        "subgroupInclusiveAdd" => combine(Combiner::Add, Scan::Inclusive),
        "subgroupExclusiveAdd" => combine(Combiner::Add, Scan::Exclusive),
        "subgroupInclusiveMul" => combine(Combiner::Mul, Scan::Inclusive),
        "subgroupExclusiveMul" => combine(Combiner::Mul, Scan::Exclusive),
        "subgroupInclusiveMin" => combine(Combiner::Min, Scan::Inclusive),
        "subgroupExclusiveMin" => combine(Combiner::Min, Scan::Exclusive),
        "subgroupInclusiveMax" => combine(Combiner::Max, Scan::Inclusive),
        "subgroupExclusiveMax" => combine(Combiner::Max, Scan::Exclusive),
        "subgroupInclusiveAnd" => combine(Combiner::And, Scan::Inclusive),
        "subgroupExclusiveAnd" => combine(Combiner::And, Scan::Exclusive),
        "subgroupInclusiveOr" => combine(Combiner::Or, Scan::Inclusive),
        "subgroupExclusiveOr" => combine(Combiner::Or, Scan::Exclusive),
        "subgroupInclusiveXor" => combine(Combiner::Xor, Scan::Inclusive),
        "subgroupExclusiveXor" => combine(Combiner::Xor, Scan::Exclusive),
        "subgroupClusteredAdd" => cluster(Combiner::Add), "subgroupClusteredMul" => cluster(Combiner::Mul),
        "subgroupClusteredMin" => cluster(Combiner::Min), "subgroupClusteredMax" => cluster(Combiner::Max),
        "subgroupClusteredAnd" => cluster(Combiner::And), "subgroupClusteredOr" => cluster(Combiner::Or),
        "subgroupClusteredXor" => cluster(Combiner::Xor),
        "subgroupRotate" => call(Intrinsic::Rotate(false)), "subgroupClusteredRotate" => call(Intrinsic::Rotate(true)),
        "orderedLanes" => op(Builtin(self::Builtin::OrderedLanes)),
        "subgroupBroadcast" => op(SubgroupBroadcast), "subgroupBroadcastFirst" => op(SubgroupBroadcastFirst),
        "subgroupShuffle" => op(SubgroupShuffle), "subgroupShuffleXor" => op(SubgroupShuffleXor),
        "subgroupShuffleUp" => op(SubgroupShuffleUp), "subgroupShuffleDown" => op(SubgroupShuffleDown),
        "quadBroadcast" => op(QuadBroadcast), "quadSwapX" => op(QuadSwapX), "quadSwapY" => op(QuadSwapY),
        "quadSwapDiagonal" => op(QuadSwapDiagonal),

        "isHelperInvocation" => op(IsHelper),
        "interpolateAtCentroid" => call(Intrinsic::Interpolate(PixelPoint::Centroid)),
        "interpolateAtSample" => call(Intrinsic::Interpolate(PixelPoint::Sample)),
        "interpolateAtOffset" => call(Intrinsic::Interpolate(PixelPoint::Offset)),

        "coopLoad" => call(Intrinsic::CoopLoad), "coopStore" => call(Intrinsic::CoopStore),
        "coopMultiplyAdd" => op(CoopMultiplyAdd), "coopDecode" => call(Intrinsic::CoopDecode),
        "coopMap" => call(Intrinsic::CoopMap), "coopReduce" => call(Intrinsic::CoopReduce),
        "coopTranspose" => call(Intrinsic::CoopTranspose),
        "copyAsync" => call(Intrinsic::CopyAsync), "copyCommit" => op(CopyCommit),
        "copyWait" => call(Intrinsic::CopyWait),
        "gradient" => call(Intrinsic::Gradient), "derivative" => call(Intrinsic::Derivative),
        "stopGradient" => call(Intrinsic::StopGradient),
        "print" => call(Intrinsic::Print), "assert" => call(Intrinsic::Assert),
        "const_assert" => call(Intrinsic::ConstAssert),
    }
}

pub fn find(name: &str) -> Option<Predeclared> {
    let (listed_name, (meaning, dialect)) = match index::position(name) {
        Some(position) => LISTED[position],
        None => ("", textures::find(name)?),
    };
    let feature = match meaning {
        Meaning::Scalar(Scalar::F64) => Some(Feature::Float64),
        Meaning::Template(Template::Image(shape)) if shape.dimension == Dimension::D1 => {
            Some(Feature::Texture1D)
        }
        _ => None,
    };
    Some(Predeclared { meaning, listed_name, dialect, feature })
}

/// The names of `dialect`, for "did you mean".
pub fn names<'n>(dialect: Dialect) -> impl Iterator<Item = &'n str> {
    LISTED
        .iter()
        .filter(move |(_, (_, own))| *own <= dialect)
        .map(|(name, _)| *name)
        .chain(textures::common_names())
}

/// Whether `name` has a meaning of its own as some argument, without being declared.
pub fn is_bare_word(name: &str) -> bool {
    let words = memory::ORDERINGS
        .map(|(word, _)| word)
        .into_iter()
        .chain(matrix_memory::ORDERS.map(|(word, _)| word))
        .chain(matrix_functions::DIRECTIONS.map(|(word, _)| word))
        .chain(matrix_functions::COMBINERS.map(|(word, _)| word));
    words.chain(templates::ROLES.map(|(word, _)| word)).any(|word| word == name)
}

impl<'a> Resolver<'a> {
    pub fn predeclared(&mut self, found: Predeclared, name: &str, span: Span) -> Res<Term> {
        self.require(found.dialect, span, format_args!("`{name}`"))?;
        if let Some(feature) = found.feature.filter(|&feature| !self.frame.language.has(feature)) {
            let error = error!(E0216, span, "`{name}` needs the feature `{}`", feature.name());
            return Err(error
                .help(format!("add the line `[feature({})]` before `module`", feature.name()))
                .into());
        }
        Ok(match found.meaning {
            Meaning::Scalar(scalar) => Term::Type(scalar.ty().into()),
            Meaning::Template(template) => Term::Template(template),
            Meaning::Intrinsic(intrinsic) => Term::Intrinsic(intrinsic, found.listed_name, None),
            Meaning::Word(number) => Typed::constant(self.b.u32(number), Ty::U32).into(),
        })
    }

    pub fn call_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        name: &str,
        ty: Option<Ty>,
        args: &'a [Expr],
        span: Span,
    ) -> Res<Term> {
        let call = Call { name, args, span };
        let given = || {
            ty.ok_or_else(|| error!(E0353, span, "`{name}` needs the type of its result: `{name}[T](..)`"))
        };
        match intrinsic {
            _ if intrinsic.is_elementwise() => self.elementwise_call(intrinsic, call),
            Intrinsic::Mix | Intrinsic::Special(_) => unreachable!("these are element-wise"),
            Intrinsic::Op(op) if op.signature() == Signature::Exchange => self.exchange(op, call),
            Intrinsic::Op(op) => self.args(args).and_then(|args| self.op_intrinsic(op, args, call)),
            Intrinsic::Frexp | Intrinsic::Modf => self.split_float(intrinsic == Intrinsic::Frexp, call),
            Intrinsic::PackClamped(scalar) => self.pack_clamped(scalar, call),
            Intrinsic::Bitcast => self.bitcast(given()?, call),
            Intrinsic::At => self.dereference_call(given()?, call),
            Intrinsic::AddressOf => self.address_call(call),
            Intrinsic::Cluster(combiner) => self.combine_cluster(combiner, call),
            Intrinsic::Rotate(is_clustered) => self.rotate(is_clustered, call),
            Intrinsic::Interpolate(point) => self.interpolate(point, call),
            Intrinsic::Atomic(op) => self.atomic(op, call),
            Intrinsic::UniformLoad => self.uniform_load(call),
            Intrinsic::CoopLoad => self.coop_load(given()?, call),
            Intrinsic::CoopStore => self.coop_store(call),
            Intrinsic::CoopDecode => self.coop_decode(given()?, call),
            Intrinsic::CoopMap => self.coop_map(ty, call),
            Intrinsic::CoopReduce => self.coop_reduce(ty, call),
            Intrinsic::CoopTranspose => self.coop_transpose(ty, call),
            Intrinsic::CopyAsync => self.copy_async(call),
            Intrinsic::CopyWait => self.copy_wait(call),
            Intrinsic::Gradient => self.gradient(call),
            Intrinsic::Derivative => self.derivative(call),
            Intrinsic::StopGradient => self.stop_gradient(call),
            Intrinsic::Print => self.print(call),
            Intrinsic::Assert => self.assert(call),
            Intrinsic::ConstAssert => self.const_assert(call),
        }
    }
}

/// A call of an intrinsic or a method, before its arguments are evaluated.
#[derive(Clone, Copy)]
struct Call<'a, 'n> {
    name: &'n str,
    args: &'a [Expr],
    span: Span,
}

impl<'a> Call<'a, '_> {
    fn exactly<const COUNT: usize>(self) -> Res<&'a [Expr; COUNT]> {
        self.args.try_into().map_err(|_| self.miscounted(COUNT).into())
    }

    /// For an intrinsic with several forms.
    fn fits_no_form(self, forms: &str) -> kiln_ir::Diagnostic {
        error!(E0350, self.span, "`{}` cannot take {}", self.name, counted(self.args.len(), "argument"))
            .note(format!("it takes {forms}"))
    }

    fn miscounted(self, count: usize) -> kiln_ir::Diagnostic {
        error!(
            E0350,
            self.span,
            "`{}` takes {}, not {}",
            self.name,
            counted(count, "argument"),
            self.args.len()
        )
    }
}

/// What a bare word among `choices` stands for.
fn choose<T: Copy>(expr: &Expr, choices: &[(&str, T)]) -> Res<T> {
    let chosen = choices.iter().find(|(word, _)| expr.word() == Some(word));
    let words = || kiln_syntax::quoted_list(choices.iter().map(|(word, _)| *word), "or");
    chosen
        .map(|&(_, meaning)| meaning)
        .ok_or_else(|| error!(E0354, expr.span(), "expected the word {}", words()).into())
}
