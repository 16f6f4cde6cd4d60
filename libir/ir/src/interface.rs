//! What an entry point takes from its stage, and gives back.

use serde::{Deserialize, Serialize};

use crate::{Extent, GlobalId, Name, Scalar, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Vertex,
    Fragment,
    Compute,
}

impl Stage {
    pub fn name(self) -> &'static str {
        ["vertex", "fragment", "compute"][self as usize]
    }
}

/// Makes a function an entry point, under the function's name. It cannot be called. Two may share a name
/// if their stages differ.
#[derive(Clone, Debug, PartialEq)]
pub struct EntryPoint {
    pub stage: Stage,
    /// One for each parameter. Built-in inputs are ops ([`Op::Builtin`](crate::Op::Builtin)).
    pub inputs: Vec<Location>,
    /// One for each member of the result, which is a struct; empty if there is no result.
    pub outputs: Vec<Output>,
    /// All 1 outside compute.
    pub workgroup_size: [Extent; 3],
    /// For a compute stage that only works with subgroups of this size, a power of two.
    pub subgroup_size: Option<Extent>,
    pub depth_write: DepthWrite,
    pub early_fragment_tests: bool,
    /// Each at most once.
    pub modes: Vec<Mode>,
    /// Resources that belong to the entry point even if no code that names them is left. WebGPU makes a
    /// pipeline's automatic layout from those that WGSL source names.
    pub static_uses: Vec<GlobalId>,
    /// The vertex outputs or fragment inputs that linking matches by name, as OpenGL does.
    pub named_varyings: Vec<NamedVarying>,
}

/// A variable of the source that passes from the vertex stage to the fragment stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedVarying {
    /// For a block, the name of its type.
    pub name: Name,
    /// The first of its locations.
    pub location: u32,
    /// How many locations it takes.
    pub count: u32,
    /// Whether the source gives the location, so that linking cannot change it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stated: bool,
}

/// What holds for all the code that an entry point runs. Each `Scalar` is a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    /// A fragment stage runs once for each sample, even if no code that reads the sample's index is left.
    SampleShading,
    /// Invocations reconverge as the subgroup ops describe, also where Vulkan by itself would not promise it.
    MaximalReconvergence,
    /// The same, but only after branches that the whole subgroup entered together.
    SubgroupUniformControlFlow,
    /// Arithmetic keeps infinities, NaN and the sign of zero: `x * 0.0` is not folded.
    PreserveSpecials(Scalar),
    PreserveSubnormals(Scalar),
    FlushSubnormals(Scalar),
    /// Conversions and arithmetic round to the nearest, and ties to even, where a target could truncate.
    RoundToEven(Scalar),
    /// Every built-in output is invariant, as [`Location::invariant`] says. A position alone needs no mode.
    InvariantBuiltins,
    /// Each thread of a compute stage does the work of several of the source's invocations.
    Merged(Merged),
    /// The sample mask that a fragment stage reads has only the samples that passed the early tests.
    PostDepthCoverage,
    /// Each quad of a fragment stage is filled up with helpers, whether or not it takes derivatives.
    FullQuads,
    /// Derivatives are defined wherever the invocations of one quad run together.
    QuadDerivatives,
    /// A compute stage has derivatives, within these groups of four invocations.
    DerivativeGroups(DerivativeGroup),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DerivativeGroup {
    /// Four in a row, by their index.
    Linear,
    /// Two by two, by their x and y.
    Quads,
}

/// How the host's launch maps to a merged kernel, whose own workgroups are called blocks. The builtins give the thread
/// and the block, but `WorkgroupCount` still gives the host's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Merged {
    /// The source's.
    pub workgroup_size: [u32; 3],
    pub workgroups_per_block: [u32; 3],
}

impl Merged {
    /// How many blocks run so many of the source's workgroups.
    pub fn blocks(self, workgroups: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| workgroups[axis].div_ceil(self.workgroups_per_block[axis]))
    }
}

impl EntryPoint {
    pub fn new(stage: Stage) -> EntryPoint {
        EntryPoint {
            stage,
            inputs: Vec::new(),
            outputs: Vec::new(),
            workgroup_size: [Extent::Fixed(1); 3],
            subgroup_size: None,
            depth_write: DepthWrite::Replace,
            early_fragment_tests: false,
            modes: Vec::new(),
            static_uses: Vec::new(),
            named_varyings: Vec::new(),
        }
    }

    pub fn merged(&self) -> Option<Merged> {
        self.modes.iter().find_map(|mode| if let Mode::Merged(merged) = *mode { Some(merged) } else { None })
    }

    /// `None` while an override decides it.
    pub fn fixed_workgroup_size(&self) -> Option<[u32; 3]> {
        let [Extent::Fixed(x), Extent::Fixed(y), Extent::Fixed(z)] = self.workgroup_size else { return None };
        Some([x, y, z])
    }
}

/// A varying: a numeric scalar or vector, or a matrix, array or struct of them, whose parts take the
/// locations that follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub location: u32,
    #[serde(default)]
    pub interpolation: Interpolation,
    #[serde(default)]
    pub sampling: Sampling,
    /// Which input of dual-source blending a fragment output is.
    #[serde(default)]
    pub blend_source: Option<u8>,
    /// An output that every shader which computes it alike must get alike, bit for bit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invariant: bool,
    /// A target may pass it with 16 bits: GLSL's `mediump`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relaxed_precision: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Interpolation {
    #[default]
    Perspective,
    Linear,
    Flat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sampling {
    /// For a flat varying, the first vertex's value.
    #[default]
    Center,
    Centroid,
    Sample,
    /// Flat only: the first or the last vertex's value.
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Output {
    Location(Location),
    /// Vertex, `vec4[f32]`.
    Position {
        invariant: bool,
    },
    /// Vertex, `f32`.
    PointSize,
    /// Vertex, an array of `f32`.
    ClipDistances,
    /// Vertex, an array of `f32`.
    CullDistances,
    /// Fragment, `f32`.
    FragDepth,
    /// Fragment, `u32`.
    SampleMask,
    /// Vertex, `u32`: the layer of the targets that is drawn to.
    Layer,
    /// Vertex, `u32`.
    ViewportIndex,
}

/// What a fragment stage promises about the depth that it writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DepthWrite {
    #[default]
    Replace,
    Greater,
    Less,
    Unchanged,
}

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident: $scalar:ident x $lanes:literal in $($stage:ident)|+;)*) => {
        /// An input that the stage provides.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Builtin {
            $($(#[$doc])* $name,)*
        }

        impl Builtin {
            pub fn ty(self) -> Type {
                match self {
                    $(Builtin::$name => Type::vector(Scalar::$scalar, $lanes),)*
                }
            }

            pub fn exists_in(self, stage: Stage) -> bool {
                match self {
                    $(Builtin::$name => matches!(stage, $(Stage::$stage)|+),)*
                }
            }
        }
    };
}

builtins! {
    /// Includes the base.
    VertexIndex: U32 x 1 in Vertex;
    /// Includes the base.
    InstanceIndex: U32 x 1 in Vertex;
    BaseVertex: U32 x 1 in Vertex;
    BaseInstance: U32 x 1 in Vertex;
    DrawIndex: U32 x 1 in Vertex;
    ViewIndex: U32 x 1 in Vertex | Fragment;
    FragCoord: F32 x 4 in Fragment;
    FrontFacing: Bool x 1 in Fragment;
    SampleIndex: U32 x 1 in Fragment;
    SampleMask: U32 x 1 in Fragment;
    PrimitiveIndex: U32 x 1 in Fragment;
    PointCoord: F32 x 2 in Fragment;
    /// Within the pixel, from 0 to 1.
    SamplePosition: F32 x 2 in Fragment;
    Layer: U32 x 1 in Fragment;
    ViewportIndex: U32 x 1 in Fragment;
    /// Whether the primitive covers the whole pixel, under conservative rasterisation.
    FullyCovered: Bool x 1 in Fragment;
    /// In a group of devices. Zero where there are none.
    DeviceIndex: U32 x 1 in Vertex | Fragment | Compute;
    GlobalInvocationId: U32 x 3 in Compute;
    LocalInvocationId: U32 x 3 in Compute;
    LocalInvocationIndex: U32 x 1 in Compute;
    WorkgroupId: U32 x 3 in Compute;
    WorkgroupCount: U32 x 3 in Compute;
    SubgroupSize: U32 x 1 in Compute | Fragment;
    SubgroupInvocationIndex: U32 x 1 in Compute | Fragment;
    SubgroupIndex: U32 x 1 in Compute;
    SubgroupCount: U32 x 1 in Compute;
    /// The subgroup's size, where each subgroup is sure to hold the next so many local indices, in the order of its
    /// lanes. Elsewhere 1.
    OrderedLanes: U32 x 1 in Compute;
    /// 1 where subgroup ops that are only there for speed ask nothing more of the device. Elsewhere 0, and what needs
    /// the 1 is dropped.
    OptionalSubgroups: U32 x 1 in Compute;
}
