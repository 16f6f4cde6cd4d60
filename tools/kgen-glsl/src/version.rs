//! The versions of GLSL, and what each has.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Version {
    /// OpenGL 3.3
    #[value(name = "330")]
    Desktop330,
    /// OpenGL 4.3
    #[value(name = "430")]
    Desktop430,
    /// OpenGL 4.5
    #[default]
    #[value(name = "450")]
    Desktop450,
    /// OpenGL ES 3.0 and WebGL 2
    #[value(name = "300es")]
    Es300,
    /// OpenGL ES 3.1
    #[value(name = "310es")]
    Es310,
}

impl Version {
    pub const ALL: [Version; 5] =
        [Self::Desktop330, Self::Desktop430, Self::Desktop450, Self::Es300, Self::Es310];

    /// As `--glsl-version` spells it.
    pub fn name(self) -> &'static str {
        ["330", "430", "450", "300es", "310es"][self as usize]
    }

    /// What follows `#version`.
    pub(crate) fn directive(self) -> &'static str {
        ["330 core", "430 core", "450 core", "300 es", "310 es"][self as usize]
    }

    pub fn is_es(self) -> bool {
        matches!(self, Version::Es300 | Version::Es310)
    }

    /// Whether the code can state its bindings and the locations of its varyings.
    pub fn states_bindings(self) -> bool {
        self.has(Feature::Compute)
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        feature.row().versions.contains(&self)
    }

    /// The extension that gives `feature` to a version without it. The old and the embedded versions are for
    /// reaching every device, so they use none.
    pub(crate) fn extension_for(self, feature: Feature) -> Option<&'static str> {
        feature.row().extension.filter(|_| matches!(self, Version::Desktop430 | Version::Desktop450))
    }
}

struct Row {
    name: &'static str,
    versions: &'static [Version],
    extension: Option<&'static str>,
}

const NONE: &[Version] = &[];
const LATEST: &[Version] = &[Version::Desktop450];
const DESKTOP: &[Version] = &[Version::Desktop330, Version::Desktop430, Version::Desktop450];
const DESKTOP_4: &[Version] = &[Version::Desktop430, Version::Desktop450];
const WITH_COMPUTE: &[Version] = &[Version::Desktop430, Version::Desktop450, Version::Es310];
const BUT_ES_300: &[Version] =
    &[Version::Desktop330, Version::Desktop430, Version::Desktop450, Version::Es310];
const BUT_330: &[Version] = &[Version::Desktop430, Version::Desktop450, Version::Es300, Version::Es310];

macro_rules! features {
    ($($feature:ident $name:literal $versions:expr $(, $extension:literal)?;)*) => {
        /// What not every version has.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Feature {
            $($feature,)*
        }

        impl Feature {
            fn row(self) -> Row {
                match self {
                    $(Feature::$feature => Row { name: $name, versions: $versions, extension: None$(.or(Some($extension)))? },)*
                }
            }
        }
    };
}

features! {
    Compute "compute stage" WITH_COMPUTE;
    StorageBuffers "storage buffers that are written" WITH_COMPUTE;
    Print "storage buffers, which `print` and `assert` need" WITH_COMPUTE;
    Fences "memory barriers" WITH_COMPUTE;
    NativePrint "printf of its own" NONE;
    Imports "imports" NONE;
    BufferArrays "arrays of buffers that are unbounded or longer than 1000" NONE;
    Addresses "buffer addresses" NONE;
    SubgroupClock "shader clocks" NONE, "GL_ARB_shader_clock";
    DeviceClock "shader clocks" NONE, "GL_EXT_shader_realtime_clock";
    ComputeDerivatives "derivatives in a compute stage" NONE;
    LongHandleArrays "arrays of textures or samplers that are unbounded or longer than 1000" NONE;
    VolatileSharedMemory "volatile workgroup memory" NONE;

    Float16 "16-bit floats (f16)" NONE;
    Float64 "64-bit floats (f64)" DESKTOP_4;
    Int64 "64-bit integers (i64, u64)" NONE, "GL_ARB_gpu_shader_int64";
    WideAtomics "atomics of 64 bits" NONE;
    NestedArrays "arrays of arrays" WITH_COMPUTE;
    HalfPacking "packing of 16-bit floats" BUT_330;
    BitFunctions "functions on bits" WITH_COMPUTE;
    IntegerMix "`mix` of integers" &[Version::Desktop450, Version::Es310];
    DerivativeControl "coarse or fine derivatives" LATEST, "GL_ARB_derivative_control";

    Textures1D "1D textures" DESKTOP;
    CubeArrays "arrays of cubes" DESKTOP_4;
    Multisampled "multisampled textures" BUT_ES_300;
    MultisampledArrays "multisampled arrays" DESKTOP;
    OddTextures "3D arrays, 3D comparisons, or multisampled textures but 2D" NONE;
    Gather "gathering of texels" WITH_COMPUTE;
    CubeFetch "loads from a sampled cube" NONE;
    FarOffsets "sampling offsets outside -8 to 7" NONE;
    CubeShadowLevels "comparison with a cube at a chosen level or bias" NONE, "GL_EXT_texture_shadow_lod";
    CubeArrayShadowGradients "comparison with an array of cubes by gradients" NONE;
    LevelCount "count of levels" DESKTOP_4;
    SampleCount "count of samples" LATEST;
    Images "storage textures" WITH_COMPUTE;
    ManyImageFormats "storage textures of this format, or without one" DESKTOP_4;
    ReadWriteImages "reading and writing of one storage texture, but for r32float, r32sint and r32uint" DESKTOP_4;
    UnformattedReads "reads of a storage texture without a format" NONE, "GL_EXT_shader_image_load_formatted";
    MultisampledImages "multisampled storage textures" DESKTOP_4;
    ImageAtomics "atomics on textures" DESKTOP_4;
    TexelBuffers "texel buffers" DESKTOP;
    LevelOfDetail "query for a level of detail" DESKTOP_4;
    LeastLevels "samples with a least level of detail" NONE;

    WideVaryings "64-bit varyings" NONE;
    LinearInterpolation "interpolation without perspective" DESKTOP;
    SampleShading "shading for each sample" DESKTOP_4;
    SampleMask "sample mask" DESKTOP_4;
    PrimitiveIndex "primitive index" DESKTOP;
    ViewIndex "view index" NONE;
    ClipDistances "clip distances" DESKTOP;
    CullDistances "cull distances" LATEST;
    DualSourceBlending "dual-source blending" DESKTOP;
    EarlyTests "early fragment tests" WITH_COMPUTE;
    Interpolation "interpolation at another point of the pixel" DESKTOP_4;
    HelperInvocations "test for a helper invocation" &[Version::Desktop450, Version::Es310];
    LayerInput "layer or viewport as an input" DESKTOP_4;
    LayerOutput "layer or viewport that a vertex stage picks" NONE, "GL_ARB_shader_viewport_layer_array";
    FullCoverage "test for a fully covered pixel" NONE;
    PostDepthCoverage "sample mask after the depth test" NONE;
    QuadControl "modes that control quads" NONE;

    Subgroups "subgroups" NONE, "GL_KHR_shader_subgroup_basic";
    SubgroupVotes "subgroups" NONE, "GL_KHR_shader_subgroup_vote";
    SubgroupBallots "subgroups" NONE, "GL_KHR_shader_subgroup_ballot";
    SubgroupArithmetic "subgroups" NONE, "GL_KHR_shader_subgroup_arithmetic";
    SubgroupShuffles "subgroups" NONE, "GL_KHR_shader_subgroup_shuffle";
    SubgroupShifts "subgroups" NONE, "GL_KHR_shader_subgroup_shuffle_relative";
    Quads "subgroups" NONE, "GL_KHR_shader_subgroup_quad";
    WideSubgroupValues "subgroup functions on 64-bit integers" NONE;
    SubgroupSize "way to set the size of a subgroup" NONE;
    Reconvergence "promise that a subgroup reconverges" NONE;
}

impl Feature {
    /// As it follows "has no" in a message.
    pub fn name(self) -> &'static str {
        self.row().name
    }
}
