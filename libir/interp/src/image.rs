//! Textures and samplers in the host's memory.

use kiln_ir::{Channel, Scalar, TexelFormat};

/// A texture of any kind. Depth is held as `R32Float`.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub format: TexelFormat,
    /// Of level 0; 1 along the axes that the texture lacks.
    pub size: [u32; 3],
    /// Six for each cube.
    pub layers: u32,
    pub samples: u32,
    /// Tightly packed: by layer, then z, y, x and sample.
    pub levels: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    pub mag: Filter,
    pub min: Filter,
    pub mip: Filter,
    pub address: [Address; 3],
    /// For comparison samplers: the reference is on the left.
    pub compare: Compare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    #[default]
    Linear,
}

/// What lies past a texture's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Address {
    #[default]
    Clamp,
    Repeat,
    Mirror,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compare {
    Never,
    Less,
    Equal,
    #[default]
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

impl Compare {
    /// Whether a new `reference` passes against a stored `depth`.
    pub(crate) fn passes(self, reference: f32, depth: f32) -> bool {
        match self {
            Compare::Never => false,
            Compare::Less => reference < depth,
            Compare::Equal => reference == depth,
            Compare::LessEqual => reference <= depth,
            Compare::Greater => reference > depth,
            Compare::NotEqual => reference != depth,
            Compare::GreaterEqual => reference >= depth,
            Compare::Always => true,
        }
    }
}

impl Image {
    /// One level of zeros.
    pub fn zeroed(format: TexelFormat, size: [u32; 3], layers: u32) -> Image {
        let mut image = Image { format, size, layers, samples: 1, levels: Vec::new() };
        image.levels.push(vec![0; image.level_bytes(0)]);
        image
    }

    pub fn level_size(&self, level: usize) -> [u32; 3] {
        self.size.map(|extent| (extent >> level.min(31)).max(1))
    }

    pub fn level_bytes(&self, level: usize) -> usize {
        let factors =
            self.level_size(level).into_iter().chain([self.layers, self.samples, self.format.bytes()]);
        factors.fold(1, |bytes: usize, factor| bytes.saturating_mul(factor as usize))
    }

    /// Where a texel is among those of its level; `None` if it is out of range.
    #[inline]
    pub(crate) fn texel_index(
        &self,
        level: usize,
        [x, y, z]: [u32; 3],
        layer: u32,
        sample: u32,
    ) -> Option<usize> {
        let [width, height, depth] = self.level_size(level);
        let digits = [(layer, self.layers), (z, depth), (y, height), (x, width), (sample, self.samples)];
        self.levels.get(level)?;
        digits.into_iter().try_fold(0, |index, (digit, base)| {
            (digit < base).then(|| index * base as usize + digit as usize)
        })
    }

    /// What a shader reads from a texel, with a word for each lane.
    pub(crate) fn wide_texel(&self, level: usize, index: usize) -> [u64; 4] {
        let lanes = self.texel(level, index).map(u64::from);
        if self.format.is_wide() { [lanes[1] << 32 | lanes[0], 0, 0, 1] } else { lanes }
    }

    /// Stores what a shader writes in a texel of level 0.
    pub(crate) fn set_wide_texel(&mut self, index: usize, mut lanes: [u64; 4]) {
        if self.format.is_wide() {
            lanes[1] = lanes[0] >> 32;
        }
        let bytes = &mut self.levels[0][index * self.format.bytes() as usize..];
        encode_texel(self.format, lanes.map(|bits| bits as u32), bytes);
    }

    #[inline]
    pub(crate) fn texel(&self, level: usize, index: usize) -> [u32; 4] {
        let bytes = &self.levels[level];
        match self.format {
            // Pictures are in this format, and a draw reads millions of their texels.
            TexelFormat::Rgba8Unorm => {
                bytes.as_chunks::<4>().0[index].map(|byte| (f32::from(byte) / 255.0).to_bits())
            }
            format => decode_texel(format, &bytes[index * format.bytes() as usize..]),
        }
    }
}

/// The bits of the four lanes that a shader reads from a texel. Missing channels read as (0, 0, 0, 1).
pub fn decode_texel(format: TexelFormat, bytes: &[u8]) -> [u32; 4] {
    let format = in_words(format);
    let mut packed = [0; 16];
    let size = format.bytes() as usize;
    packed[..size].copy_from_slice(&bytes[..size]);
    let mut packed = u128::from_le_bytes(packed);
    let mut lanes = [0, 0, 0, format.scalar().encode(1.0) as u32];
    for (lane, &width) in lanes.iter_mut().zip(format.channel_bits()) {
        let field = packed as u32 & ones(width);
        let signed = (field << (32 - width)) as i32 >> (32 - width);
        *lane = match format.channel() {
            Channel::Uint => field,
            Channel::Sint => signed as u32,
            Channel::Unorm => (field as f32 / ones(width) as f32).to_bits(),
            Channel::Snorm => (signed as f32 / ones(width - 1) as f32).max(-1.0).to_bits(),
            Channel::Float if width == 32 => field,
            Channel::Float => (Scalar::F16.decode((field << dropped_digits(width)).into()) as f32).to_bits(),
        };
        packed >>= width;
    }
    if format == TexelFormat::Bgra8Unorm {
        lanes.swap(0, 2);
    }
    lanes
}

/// Stores the texel that a shader writes as these four lanes. Numbers out of the format's range clamp.
pub fn encode_texel(format: TexelFormat, mut lanes: [u32; 4], bytes: &mut [u8]) {
    let format = in_words(format);
    if format == TexelFormat::Bgra8Unorm {
        lanes.swap(0, 2);
    }
    let mut packed = 0u128;
    for (&lane, &width) in lanes.iter().zip(format.channel_bits()).rev() {
        let number = f32::from_bits(lane);
        let largest = ones(width - 1) as i32;
        let field = match format.channel() {
            Channel::Uint => lane.min(ones(width)),
            Channel::Sint => (lane as i32).clamp(-largest - 1, largest) as u32,
            Channel::Unorm => (number.clamp(0.0, 1.0) * ones(width) as f32).round_ties_even() as u32,
            Channel::Snorm => (number.clamp(-1.0, 1.0) * largest as f32).round_ties_even() as i32 as u32,
            Channel::Float if width == 32 => lane,
            Channel::Float if width < 16 && number.is_sign_negative() && !number.is_nan() => 0,
            Channel::Float if width < 16 => {
                // These truncate, so the `f16` on the way must not round up.
                let half = Scalar::F16.encode(number.into());
                (half - u64::from(Scalar::F16.decode(half) > number.into())) as u32 >> dropped_digits(width)
            }
            Channel::Float => Scalar::F16.encode(number.into()) as u32,
        };
        packed = packed << width | u128::from(field & ones(width));
    }
    let size = format.bytes() as usize;
    bytes[..size].copy_from_slice(&packed.to_le_bytes()[..size]);
}

/// A channel of 64 bits takes two lanes, the low half first.
fn in_words(format: TexelFormat) -> TexelFormat {
    if format.is_wide() { TexelFormat::Rg32Uint } else { format }
}

fn ones(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

/// The floats of 10 and 11 bits are `f16` without its sign and its lowest digits.
fn dropped_digits(width: u32) -> u32 {
    15u32.saturating_sub(width)
}
