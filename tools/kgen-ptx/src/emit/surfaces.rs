//! Storage textures, through CUDA surface objects. A surface holds bytes, so the formats are decoded here.

use kiln_ir::{
    Access, Channel, Dimension, Op, Qualifiers, Scalar, TexelFormat, Texture, TextureArgs, TextureClass,
};

use super::textures::{LAST_LAYER, geometry};
use super::{Emitter, Operands};
use crate::code::Class::{B16, B32, Pred};
use crate::code::{List, Operand, compute, emit};

/// Wider than any surface, and small enough that its bytes do not wrap.
const FARTHEST_COLUMN: u32 = 1 << 26;

impl Emitter<'_, '_> {
    /// With `.zero`, the hardware gives zeros out of range.
    pub(super) fn read_surface(&mut self, object: Operand, texture: Texture, args: &TextureArgs) -> Operands {
        let TextureClass::Storage(_, access, Some(format)) = texture.class else {
            unreachable!("a read without a format has been refused")
        };
        let bytes = format.bytes();
        let (shape, coordinates) = self.surface_coordinates(texture, bytes, args);
        let mut words: Operands =
            (0..bytes.div_ceil(4)).map(|_| self.code.register(if bytes < 4 { B16 } else { B32 })).collect();
        // The nearest cache does not see this launch's own writes.
        let qualifiers = self.module.qualifiers_of(self.body, args.texture);
        let cache = match access {
            _ if qualifiers.volatile => ".cv",
            Access::Read if !qualifiers.coherent && !qualifiers.aliased => "",
            _ => ".cg",
        };
        // Whatever its cache operator, `ptxas` hoists a `suld` out of a loop that has no fence.
        if qualifiers.is_coherent() {
            emit!(self, "fence.sc.cta");
        }
        let (size, coordinates) = (size_name(bytes), List(&coordinates));
        emit!(self, "suld.b.{shape}{cache}.{size}.zero {}, [{object}, {coordinates}]", List(&words));
        if bytes < 4 {
            words[0] = compute!(self, B32, "cvt.u32.u16 {}", words[0]);
        }
        self.decode_texel(format, &words)
    }

    /// With `.zero`, the hardware drops what is written out of range.
    pub(super) fn write_surface(&mut self, object: Operand, texture: Texture, args: &TextureArgs) {
        let texel = self.operands(args.texel.expect("a texel"));
        let cache = match self.module.qualifiers_of(self.body, args.texture) {
            Qualifiers { volatile: true, .. } => ".wt",
            Qualifiers { coherent: true, .. } => ".cg",
            _ => "",
        };
        let TextureClass::Storage(_, _, Some(format)) = texture.class else {
            // The hardware converts to the format of the host's array, and counts in texels.
            let ((shape, coordinates), texel) =
                (self.surface_coordinates(texture, 1, args), self.padded(texel));
            return emit!(
                self,
                "sust.p.{shape}{cache}.v4.b32.zero [{object}, {}], {}",
                List(&coordinates),
                List(&texel)
            );
        };
        let bytes = format.bytes();
        let (shape, coordinates) = self.surface_coordinates(texture, bytes, args);
        let mut words = self.encode_texel(format, &texel);
        if bytes < 4 {
            words[0] = self.half_of(words[0], false);
        }
        let (size, coordinates) = (size_name(bytes), List(&coordinates));
        emit!(self, "sust.b.{shape}{cache}.{size}.zero [{object}, {coordinates}], {}", List(&words));
    }

    /// `scale` is what x counts for each texel. A cube is six layers.
    fn surface_coordinates(
        &mut self,
        texture: Texture,
        scale: u32,
        args: &TextureArgs,
    ) -> (String, Operands) {
        let mut position = self.operands(args.coordinate.expect("a coordinate"));
        let column = compute!(self, B32, "min.u32 {}, {FARTHEST_COLUMN}", position[0]);
        position[0] = compute!(self, B32, "shl.b32 {column}, {}", scale.ilog2());
        let mut layer = args.layer.map(|layer| self.operand(layer));
        let mut shape = texture;
        if let (Dimension::Cube, Some(&face)) = (texture.dimension, position.last()) {
            position.pop();
            layer = Some(layer.map_or(face, |cube| self.layer_of_face(cube, face)));
            shape = Texture { dimension: Dimension::D2, arrayed: true, ..texture };
        }
        let layer = layer.map(|layer| compute!(self, B32, "min.u32 {layer}, {LAST_LAYER}"));
        (geometry(shape), self.padded(layer.into_iter().chain(position)))
    }

    /// Neither a stray face nor a cube whose layer wraps may land on another cube.
    fn layer_of_face(&mut self, cube: Operand, face: Operand) -> Operand {
        let cube = compute!(self, B32, "min.u32 {cube}, {LAST_LAYER}");
        let layer = compute!(self, B32, "mad.lo.u32 {cube}, 6, {face}");
        let is_face = compute!(self, Pred, "setp.lt.u32 {face}, 6");
        self.select(is_face, layer, Operand::I32(LAST_LAYER as i32))
    }

    fn decode_texel(&mut self, format: TexelFormat, words: &[Operand]) -> Operands {
        let (scalar, channel) = (format.scalar(), format.channel());
        let mut texel: Operands =
            [0.0, 0.0, 0.0, 1.0].map(|number| self.literal(scalar, scalar.encode(number))).into();
        for (lane, start, bits) in fields(format) {
            let sign =
                if matches!(channel, Channel::Snorm | Channel::Sint) { Scalar::I32 } else { Scalar::U32 };
            let word = words[start as usize / 32];
            let field = match bits {
                32 => word,
                _ => self.bit_field(word, start % 32, bits, sign.is_signed()),
            };
            texel[lane] = match channel {
                Channel::Unorm | Channel::Snorm => {
                    let whole = self.convert(field, sign, Scalar::F32);
                    let fraction = self.divide_f32(whole, steps(channel, bits));
                    self.float_op(Op::Max, Scalar::F32, &[fraction, Operand::f32(-1.0)])
                }
                Channel::Float if bits < 32 => {
                    let widened = compute!(self, B32, "shl.b32 {field}, {}", dropped_bits(bits));
                    let half = self.half_of(widened, false);
                    self.convert(half, Scalar::F16, Scalar::F32)
                }
                _ => field,
            };
        }
        texel
    }

    fn encode_texel(&mut self, format: TexelFormat, texel: &[Operand]) -> Operands {
        let mut words = Operands::from_elem(Operand::I32(0), format.bytes().div_ceil(4) as usize);
        for (lane, start, bits) in fields(format) {
            let word = &mut words[start as usize / 32];
            if bits == 32 {
                *word = self.code.in_register(texel[lane]);
                continue;
            }
            let field = self.encode_channel(format.channel(), bits, texel[lane]);
            *word = compute!(self, B32, "bfi.b32 {field}, {word}, {}, {bits}", start % 32);
        }
        words
    }

    fn encode_channel(&mut self, channel: Channel, bits: u32, value: Operand) -> Operand {
        let mut clamp = |scalar, low, high| {
            let raised = self.scalar_op(Op::Max, scalar, &[value, low]);
            self.scalar_op(Op::Min, scalar, &[raised, high])
        };
        match channel {
            Channel::Uint => clamp(Scalar::U32, Operand::I32(0), Operand::I32((1 << bits) - 1)),
            Channel::Sint => {
                clamp(Scalar::I32, Operand::I32(-1 << (bits - 1)), Operand::I32((1 << (bits - 1)) - 1))
            }
            Channel::Unorm | Channel::Snorm => {
                let low = Operand::f32(if channel == Channel::Snorm { -1.0 } else { 0.0 });
                let clamped = clamp(Scalar::F32, low, Operand::f32(1.0));
                let scaled = compute!(self, B32, "mul.f32 {clamped}, {}", steps(channel, bits));
                compute!(self, B32, "cvt.rni.s32.f32 {scaled}")
            }
            Channel::Float => {
                let zero = Operand::f32(0.0);
                let value =
                    if bits < 16 { self.float_op(Op::Max, Scalar::F32, &[value, zero]) } else { value };
                let half = self.convert(value, Scalar::F32, Scalar::F16);
                let word = compute!(self, B32, "cvt.u32.u16 {half}");
                compute!(self, B32, "shr.u32 {word}, {}", dropped_bits(bits))
            }
        }
    }
}

fn size_name(bytes: u32) -> &'static str {
    ["b8", "b16", "b32", "v2.b32", "v4.b32"][bytes.ilog2() as usize]
}

/// Each channel's lane, first bit and width.
fn fields(format: TexelFormat) -> impl Iterator<Item = (usize, u32, u32)> {
    let lanes = if format == TexelFormat::Bgra8Unorm { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
    lanes.into_iter().zip(format.channel_bits()).scan(0, |start, (lane, &bits)| {
        *start += bits;
        Some((lane, *start - bits, bits))
    })
}

/// The field that stands for 1.0.
fn steps(channel: Channel, bits: u32) -> Operand {
    Operand::f32(((1u32 << (bits - u32::from(channel == Channel::Snorm))) - 1) as f32)
}

/// The floats of 10 and 11 bits are an `f16` without its sign and its last bits.
fn dropped_bits(bits: u32) -> u32 {
    15u32.saturating_sub(bits)
}
