//! Texture types, and the ops on them.

use serde::{Deserialize, Serialize};

use crate::{Access, AtomicOp, Scalar, Type, TypeKind, Value, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Texture {
    pub dimension: Dimension,
    pub class: TextureClass,
    #[serde(default)]
    pub arrayed: bool,
    #[serde(default)]
    pub multisampled: bool,
    /// It takes [`TextureOp::Atomic`]: wgpu's `atomic` access mode. Only a `ReadWrite` storage texture can have this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
    /// The index of the input attachment, if it is a subpass input. That is only fetched from, at the fragment's own
    /// pixel. A target without subpasses takes it as a sampled texture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachment: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    /// A texel buffer: one row, with no levels and no filtering.
    Buffer,
}

/// What a texture holds. Every `Scalar` here is `F32`, `I32` or `U32`; or that of a format with 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TextureClass {
    Sampled(Scalar),
    Depth,
    /// Without a format, the host chooses one.
    Storage(Scalar, Access, Option<TexelFormat>),
    /// WebGPU's video frame. Other targets take it as a sampled `F32` texture.
    External,
}

/// How a [`TexelFormat`] encodes each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
}

macro_rules! texel_formats {
    ($($format:ident $channel:ident $bits:tt,)*) => {
        /// A storage texture's format. Lower-cased, these are WebGPU's names, and those of Vulkan's 64-bit integers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum TexelFormat {
            $($format,)*
        }

        impl TexelFormat {
            pub const ALL: &[TexelFormat] = &[$(Self::$format,)*];

            pub fn channel(self) -> Channel {
                match self {
                    $(Self::$format => Channel::$channel,)*
                }
            }

            /// The width of each channel, from the lowest bit up.
            pub fn channel_bits(self) -> &'static [u32] {
                match self {
                    $(Self::$format => &$bits,)*
                }
            }
        }
    };
}

texel_formats! {
    R8Unorm Unorm [8], Rg8Unorm Unorm [8, 8], Rgba8Unorm Unorm [8, 8, 8, 8], Bgra8Unorm Unorm [8, 8, 8, 8],
    R8Snorm Snorm [8], Rg8Snorm Snorm [8, 8], Rgba8Snorm Snorm [8, 8, 8, 8],
    R8Uint Uint [8], Rg8Uint Uint [8, 8], Rgba8Uint Uint [8, 8, 8, 8],
    R8Sint Sint [8], Rg8Sint Sint [8, 8], Rgba8Sint Sint [8, 8, 8, 8],
    R16Unorm Unorm [16], Rg16Unorm Unorm [16, 16], Rgba16Unorm Unorm [16, 16, 16, 16],
    R16Snorm Snorm [16], Rg16Snorm Snorm [16, 16], Rgba16Snorm Snorm [16, 16, 16, 16],
    R16Uint Uint [16], Rg16Uint Uint [16, 16], Rgba16Uint Uint [16, 16, 16, 16],
    R16Sint Sint [16], Rg16Sint Sint [16, 16], Rgba16Sint Sint [16, 16, 16, 16],
    R16Float Float [16], Rg16Float Float [16, 16], Rgba16Float Float [16, 16, 16, 16],
    R32Uint Uint [32], Rg32Uint Uint [32, 32], Rgba32Uint Uint [32, 32, 32, 32],
    R32Sint Sint [32], Rg32Sint Sint [32, 32], Rgba32Sint Sint [32, 32, 32, 32],
    R32Float Float [32], Rg32Float Float [32, 32], Rgba32Float Float [32, 32, 32, 32],
    Rgb10a2Unorm Unorm [10, 10, 10, 2], Rgb10a2Uint Uint [10, 10, 10, 2], Rg11b10Ufloat Float [11, 11, 10],
    R64Uint Uint [64], R64Sint Sint [64],
}

impl TexelFormat {
    pub fn bytes(self) -> u32 {
        self.channel_bits().iter().sum::<u32>() / 8
    }

    /// What a shader reads from and writes to this format.
    pub fn scalar(self) -> Scalar {
        match self.channel() {
            Channel::Uint if self.is_wide() => Scalar::U64,
            Channel::Sint if self.is_wide() => Scalar::I64,
            Channel::Uint => Scalar::U32,
            Channel::Sint => Scalar::I32,
            Channel::Unorm | Channel::Snorm | Channel::Float => Scalar::F32,
        }
    }

    /// Whether its channel has 64 bits.
    pub fn is_wide(self) -> bool {
        self.channel_bits() == [64]
    }

    /// Whether [`TextureOp::Atomic`] can apply `op` to a texel of this format.
    pub fn has_atomic(self, op: AtomicOp) -> bool {
        matches!(self.channel_bits(), [32 | 64]) && op.admits(self.scalar())
    }

    /// Those of them that wgpu has. There they give no result.
    pub fn wgpu_atomics(self) -> &'static [AtomicOp] {
        use AtomicOp::*;
        match self {
            TexelFormat::R32Uint | TexelFormat::R32Sint => &[Min, Max, Add, And, Or, Xor],
            TexelFormat::R64Uint => &[Min, Max],
            _ => &[],
        }
    }

    /// The format that a target which needs one gives a texture without.
    pub fn widest(scalar: Scalar) -> TexelFormat {
        match scalar {
            Scalar::I32 => TexelFormat::Rgba32Sint,
            Scalar::U32 => TexelFormat::Rgba32Uint,
            Scalar::I64 => TexelFormat::R64Sint,
            Scalar::U64 => TexelFormat::R64Uint,
            _ => TexelFormat::Rgba32Float,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Texture {
    pub const fn new(dimension: Dimension, class: TextureClass) -> Texture {
        Texture { dimension, class, arrayed: false, multisampled: false, atomic: false, attachment: None }
    }

    /// Lanes in a coordinate, which never includes the layer. A cube's texel coordinate ends with its face.
    pub const fn coordinate_lanes(self) -> u8 {
        match self.dimension {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D2 => 2,
            Dimension::D3 | Dimension::Cube => 3,
        }
    }

    /// Lanes in the result of [`TextureOp::Size`].
    pub const fn size_lanes(self) -> u8 {
        if matches!(self.dimension, Dimension::Cube) { 2 } else { self.coordinate_lanes() }
    }

    pub const fn is_storage(self) -> bool {
        matches!(self.class, TextureClass::Storage(..))
    }

    /// The format that a storage texture declares.
    pub const fn format(self) -> Option<TexelFormat> {
        if let TextureClass::Storage(.., format) = self.class { format } else { None }
    }

    pub const fn has_levels(self) -> bool {
        self.can_be_filtered() && !matches!(self.class, TextureClass::External)
    }

    pub const fn can_be_filtered(self) -> bool {
        !(self.is_storage()
            || self.multisampled
            || self.attachment.is_some()
            || matches!(self.dimension, Dimension::Buffer))
    }

    pub const fn scalar(self) -> Scalar {
        match self.class {
            TextureClass::Sampled(scalar) | TextureClass::Storage(scalar, ..) => scalar,
            TextureClass::Depth | TextureClass::External => Scalar::F32,
        }
    }

    /// `f32` for depth, and otherwise four lanes.
    pub const fn texel(self) -> Type {
        Type::vector(self.scalar(), if matches!(self.class, TextureClass::Depth) { 1 } else { 4 })
    }

    pub(crate) fn display(self, noun: &str) -> String {
        let depth = if self.class == TextureClass::Depth { "depth_" } else { "" };
        let dimension = ["1D", "2D", "3D", "_cube", "_buffer"][self.dimension as usize];
        let multisampled = if self.multisampled { "_ms" } else { "" };
        let arrayed = if self.arrayed { "_array" } else { "" };
        let mut parameters = self.scalar().name().to_string();
        if let TextureClass::Storage(_, access, format) = self.class {
            parameters += [", readonly", ", writeonly", ", readwrite"][access as usize];
            parameters.extend(self.atomic.then_some(", atomic"));
            parameters.extend(format.map(|format| format!(", {}", format.name())));
        }
        if self.attachment.is_some() {
            return format!("subpass_input{multisampled}[{parameters}]");
        }
        format!("{depth}{noun}{dimension}{multisampled}{arrayed}[{parameters}]")
    }
}

/// How a sample picks its mipmap level. `Auto` and `Bias` take derivatives: fragment only, and convergent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SampleLevel {
    Auto,
    Bias,
    Exact,
    Gradient,
}

/// An op on a texture or a combined sampler. [`TextureArgs`] names the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TextureOp {
    /// A filtered texel, or with `compare` the `f32` fraction of a depth texture's texels that pass.
    Sample {
        level: SampleLevel,
        compare: bool,
        offset: bool,
        /// It reads no level below a given one.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        least_level: bool,
    },
    /// One `component` of each of the four texels that a bilinear filter would use, or their comparisons.
    Gather {
        component: u8,
        compare: bool,
        offset: bool,
    },
    /// One texel of any texture. Out of range, every channel is zero.
    Fetch,
    /// Stores a texel in a storage texture. Out of range, it is dropped.
    Write,
    /// The size of one level, as `u32` lanes, without the layers.
    Size,
    Layers,
    Levels,
    Samples,
    /// A relaxed [`Op::Atomic`](crate::Op::Atomic) on a texel of an [`atomic`](Texture::atomic) texture, whose format
    /// [has](TexelFormat::has_atomic) it. Out of range, it is dropped and gives zero.
    Atomic {
        op: AtomicOp,
    },
    /// The `f32` level of detail that the coordinate's derivatives give. If `clamped`, the level that a sample would
    /// read, with its sampler's limits and rounding. It has no layer.
    Lod {
        clamped: bool,
    },
}

/// The operands of a [`TextureOp`], in order. "Index" below is `i32` or `u32`.
#[derive(Clone, Copy, Debug)]
pub struct TextureArgs {
    pub texture: Value,
    /// `Sample`, `Gather` and `Lod`, unless `texture` is a combined sampler.
    pub sampler: Option<Value>,
    /// `f32` lanes for `Sample`, `Gather` and `Lod`; index lanes for `Fetch`, `Write` and `Atomic`.
    pub coordinate: Option<Value>,
    /// An index; goes with every coordinate of an arrayed texture.
    pub layer: Option<Value>,
    /// The `f32` to compare with, or what a compare-exchange expects.
    pub reference: Option<Value>,
    /// `Sample`: the `f32` bias or level. An op on one texel: the index of the level, or of the sample, if the texture
    /// has either. `Size`: the index of the level, if the texture has levels.
    pub level: Option<Value>,
    /// The coordinate's derivatives in x and y.
    pub gradients: Option<[Value; 2]>,
    /// Constant `i32` lanes, in texels.
    pub offset: Option<Value>,
    /// Four lanes for `Write`; a scalar for `Atomic`.
    pub texel: Option<Value>,
    /// An `f32`.
    pub least_level: Option<Value>,
}

impl TextureArgs {
    pub fn new(texture: Value) -> TextureArgs {
        TextureArgs {
            texture,
            sampler: None,
            coordinate: None,
            layer: None,
            reference: None,
            level: None,
            gradients: None,
            offset: None,
            texel: None,
            least_level: None,
        }
    }

    /// Names `args`, given the kind of the first. `None` if they do not fit `op`.
    pub fn decode(op: TextureOp, first: TypeKind, args: &[Value]) -> Option<TextureArgs> {
        use TextureOp::*;
        let (TypeKind::Texture(texture) | TypeKind::CombinedSampler(texture)) = first else { return None };
        let filters = matches!(op, Sample { .. } | Gather { .. } | Lod { .. });
        let located = filters || matches!(op, Fetch | Write | Atomic { .. });
        let leveled = match op {
            Sample { level, .. } => matches!(level, SampleLevel::Bias | SampleLevel::Exact),
            Fetch | Write | Atomic { .. } => texture.has_levels() || texture.multisampled,
            Size => texture.has_levels(),
            _ => false,
        };
        let graded = matches!(op, Sample { level: SampleLevel::Gradient, .. });
        let mut rest = args.iter().copied();
        let mut take = |present: bool| if present { rest.next().map(Some) } else { Some(None) };
        let named = TextureArgs {
            texture: take(true)??,
            sampler: take(filters && matches!(first, TypeKind::Texture(_)))?,
            coordinate: take(located)?,
            layer: take(located && texture.arrayed && !matches!(op, Lod { .. }))?,
            reference: take(matches!(
                op,
                Sample { compare: true, .. }
                    | Gather { compare: true, .. }
                    | Atomic { op: AtomicOp::CompareExchange }
            ))?,
            level: take(leveled)?,
            gradients: take(graded)?.zip(take(graded)?).map(Into::into),
            offset: take(matches!(op, Sample { offset: true, .. } | Gather { offset: true, .. }))?,
            texel: take(matches!(op, Write | Atomic { .. }) && op != Atomic { op: AtomicOp::Load })?,
            least_level: take(matches!(op, Sample { least_level: true, .. }))?,
        };
        rest.next().is_none().then_some(named)
    }

    pub fn encode(&self) -> Values {
        let [dx, dy] = self.gradients.map_or([None; 2], |both| both.map(Some));
        let Self {
            texture, sampler, coordinate, layer, reference, level, offset, texel, least_level, ..
        } = *self;
        [Some(texture), sampler, coordinate, layer, reference, level, dx, dy, offset, texel, least_level]
            .into_iter()
            .flatten()
            .collect()
    }
}
