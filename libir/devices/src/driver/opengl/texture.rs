//! Textures and samplers.

use std::rc::Rc;

use glow::{HasContext, PixelPackData, PixelUnpackData};
use kiln_interp::{Address, Compare, Filter, Image, Sampler};
use kiln_ir::{Channel, Dimension, Scalar, TexelFormat, Texture, TextureClass};

use super::context::{Context, Owned};
use super::lacks;
use crate::error::Result;

const FACES: usize = 6;

pub struct DeviceImage {
    pub texture: Owned<glow::Texture>,
    target: u32,
    pub format: Format,
    pub levels: u32,
    pub samples: u32,
    is_float: bool,
    /// For a texel buffer.
    store: Option<Owned<glow::Buffer>>,
}

/// How the device holds texels, and how they lie in the host's memory.
#[derive(Clone, Copy)]
pub struct Format {
    pub internal: u32,
    channels: u32,
    scalar: u32,
}

impl DeviceImage {
    /// The samples of a multisampled one are left undefined.
    pub fn new(context: &Rc<Context>, texture: Texture, image: &Image) -> Result<DeviceImage> {
        let (target, format) = (target_of(texture)?, format_of(texture, image.format)?);
        // OpenGL's texel buffers have no packed and no signed normalised formats.
        let is_plain = image.format.channel_bits()[0].is_multiple_of(8)
            && image.format.channel() != Channel::Snorm
            && image.format != TexelFormat::Bgra8Unorm;
        if texture.dimension == Dimension::Buffer && !is_plain {
            return Err(lacks(format!("texel buffers of {}", image.format.name())));
        }
        let (gl, Format { internal, channels, scalar }) = (context.current(), format);
        let levels = if texture.is_storage() { &image.levels[..1] } else { &image.levels[..] };
        let mut store = None;
        // SAFETY: the context is current, and each level has all the texels of its size.
        let handle = unsafe {
            let handle = context.own(|gl| gl.create_texture(), glow::Context::delete_texture)?;
            gl.bind_texture(target, Some(handle.handle));
            for (level, texels) in levels.iter().enumerate() {
                assert_eq!(texels.len(), image.level_bytes(level));
                let [width, height, depth] = image.level_size(level).map(|extent| extent as i32);
                let (level, layers, internal) = (level as i32, image.layers as i32, internal as i32);
                let data = |texels| PixelUnpackData::Slice(Some(texels));
                let plane = |target, height, texels| {
                    gl.tex_image_2d(
                        target,
                        level,
                        internal,
                        width,
                        height,
                        0,
                        channels,
                        scalar,
                        data(texels),
                    );
                };
                match target {
                    glow::TEXTURE_1D => {
                        gl.tex_image_1d(target, level, internal, width, 0, channels, scalar, data(texels))
                    }
                    glow::TEXTURE_BUFFER => {
                        let buffer = store.insert(
                            context.own(|gl| gl.create_named_buffer(), glow::Context::delete_buffer)?,
                        );
                        gl.named_buffer_data_u8_slice(buffer.handle, texels, glow::DYNAMIC_COPY);
                        gl.tex_buffer(target, format.internal, Some(buffer.handle));
                    }
                    glow::TEXTURE_1D_ARRAY => plane(target, layers, texels),
                    glow::TEXTURE_2D => plane(target, height, texels),
                    glow::TEXTURE_CUBE_MAP => {
                        let faces =
                            (glow::TEXTURE_CUBE_MAP_POSITIVE_X..).zip(texels.chunks(texels.len() / FACES));
                        faces.for_each(|(face, texels)| plane(face, height, texels));
                    }
                    glow::TEXTURE_2D_MULTISAMPLE => {
                        gl.tex_storage_2d_multisample(
                            target,
                            image.samples as i32,
                            format.internal,
                            width,
                            height,
                            true,
                        );
                    }
                    _ => gl.tex_image_3d(
                        target,
                        level,
                        internal,
                        width,
                        height,
                        depth * layers,
                        0,
                        channels,
                        scalar,
                        data(texels),
                    ),
                }
            }
            if !texture.multisampled && store.is_none() {
                // Without these the texture would be incomplete, and so read as black.
                gl.tex_parameter_i32(target, glow::TEXTURE_MAX_LEVEL, levels.len() as i32 - 1);
                gl.tex_parameter_i32(target, glow::TEXTURE_MIN_FILTER, glow::NEAREST_MIPMAP_NEAREST as i32);
                gl.tex_parameter_i32(target, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
            }
            handle
        };
        context.check(&format!("make a texture of {}", image.format.name()))?;
        let is_float = image.format.scalar() == Scalar::F32;
        Ok(DeviceImage {
            texture: handle,
            target,
            format,
            levels: levels.len() as u32,
            samples: image.samples,
            is_float,
            store,
        })
    }

    /// Replaces the first level of `image`, from which this was made.
    pub fn read(&self, context: &Context, image: &mut Image) -> Result<()> {
        let (gl, texels) = (context.current(), &mut image.levels[0]);
        if let Some(store) = &self.store {
            // SAFETY: OpenGL checks the range.
            unsafe {
                gl.bind_buffer(glow::COPY_READ_BUFFER, Some(store.handle));
                gl.get_buffer_sub_data(glow::COPY_READ_BUFFER, 0, texels);
            }
            return context.check("read a texel buffer");
        }
        let (first, parts) = match self.target {
            glow::TEXTURE_CUBE_MAP => (glow::TEXTURE_CUBE_MAP_POSITIVE_X, FACES),
            target => (target, 1),
        };
        let bytes = texels.len() / parts;
        // SAFETY: `image` has the size and the format that the texture was made with.
        unsafe {
            gl.bind_texture(self.target, Some(self.texture.handle));
            for (target, part) in (first..).zip(texels.chunks_mut(bytes)) {
                gl.get_tex_image(
                    target,
                    0,
                    self.format.channels,
                    self.format.scalar,
                    PixelPackData::Slice(Some(part)),
                );
            }
        }
        context.check("read a texture")
    }
}

pub fn create_sampler(
    context: &Rc<Context>,
    settings: Sampler,
    image: &DeviceImage,
    compares: bool,
) -> Result<Owned<glow::Sampler>> {
    // A texture of integers is incomplete under any other filter.
    let [mag, min, mip] = [settings.mag, settings.min, settings.mip]
        .map(|it| if image.is_float { it } else { Filter::Nearest });
    let min = match (min, mip) {
        (Filter::Nearest, Filter::Nearest) => glow::NEAREST_MIPMAP_NEAREST,
        (Filter::Linear, Filter::Nearest) => glow::LINEAR_MIPMAP_NEAREST,
        (Filter::Nearest, Filter::Linear) => glow::NEAREST_MIPMAP_LINEAR,
        (Filter::Linear, Filter::Linear) => glow::LINEAR_MIPMAP_LINEAR,
    };
    let [s, t, r] = settings.address.map(|address| match address {
        Address::Clamp => glow::CLAMP_TO_EDGE,
        Address::Repeat => glow::REPEAT,
        Address::Mirror => glow::MIRRORED_REPEAT,
    });
    let parameters = [
        (glow::TEXTURE_MAG_FILTER, if mag == Filter::Linear { glow::LINEAR } else { glow::NEAREST }),
        (glow::TEXTURE_MIN_FILTER, min),
        (glow::TEXTURE_WRAP_S, s),
        (glow::TEXTURE_WRAP_T, t),
        (glow::TEXTURE_WRAP_R, r),
        (glow::TEXTURE_COMPARE_MODE, if compares { glow::COMPARE_REF_TO_TEXTURE } else { glow::NONE }),
        (glow::TEXTURE_COMPARE_FUNC, compare_function(settings.compare)),
    ];
    // SAFETY: the context is current.
    unsafe {
        let sampler = context.own(|gl| gl.create_sampler(), glow::Context::delete_sampler)?;
        for (name, value) in parameters {
            context.current().sampler_parameter_i32(sampler.handle, name, value as i32);
        }
        Ok(sampler)
    }
}

pub fn compare_function(compare: Compare) -> u32 {
    match compare {
        Compare::Never => glow::NEVER,
        Compare::Less => glow::LESS,
        Compare::Equal => glow::EQUAL,
        Compare::LessEqual => glow::LEQUAL,
        Compare::Greater => glow::GREATER,
        Compare::NotEqual => glow::NOTEQUAL,
        Compare::GreaterEqual => glow::GEQUAL,
        Compare::Always => glow::ALWAYS,
    }
}

fn target_of(texture: Texture) -> Result<u32> {
    Ok(match (texture.dimension, texture.arrayed) {
        _ if texture.multisampled && (texture.arrayed || texture.is_storage()) => {
            return Err(lacks("multisampled arrays and storage textures"));
        }
        _ if texture.multisampled => glow::TEXTURE_2D_MULTISAMPLE,
        (Dimension::D1, false) => glow::TEXTURE_1D,
        (Dimension::D1, true) => glow::TEXTURE_1D_ARRAY,
        (Dimension::D2, false) => glow::TEXTURE_2D,
        (Dimension::D2, true) => glow::TEXTURE_2D_ARRAY,
        (Dimension::D3, _) => glow::TEXTURE_3D,
        (Dimension::Buffer, _) => glow::TEXTURE_BUFFER,
        (Dimension::Cube, false) => glow::TEXTURE_CUBE_MAP,
        (Dimension::Cube, true) => glow::TEXTURE_CUBE_MAP_ARRAY,
    })
}

fn format_of(texture: kiln_ir::Texture, format: TexelFormat) -> Result<Format> {
    use glow::*;
    let packed = |internal, channels, scalar| Ok(Format { internal, channels, scalar });
    let (by_count, scalar) = match (format.channel(), format.channel_bits()[0]) {
        _ if texture.class == TextureClass::Depth => {
            return packed(DEPTH_COMPONENT32F, DEPTH_COMPONENT, FLOAT);
        }
        _ if format == TexelFormat::Bgra8Unorm => return packed(RGBA8, BGRA, UNSIGNED_BYTE),
        (Channel::Unorm, 10) => return packed(RGB10_A2, RGBA, UNSIGNED_INT_2_10_10_10_REV),
        (Channel::Uint, 10) => return packed(RGB10_A2UI, RGBA_INTEGER, UNSIGNED_INT_2_10_10_10_REV),
        (Channel::Float, 11) => return packed(R11F_G11F_B10F, RGB, UNSIGNED_INT_10F_11F_11F_REV),
        (Channel::Unorm, 8) => ([R8, RG8, RGBA8], UNSIGNED_BYTE),
        (Channel::Snorm, 8) => ([R8_SNORM, RG8_SNORM, RGBA8_SNORM], BYTE),
        (Channel::Uint, 8) => ([R8UI, RG8UI, RGBA8UI], UNSIGNED_BYTE),
        (Channel::Sint, 8) => ([R8I, RG8I, RGBA8I], BYTE),
        (Channel::Unorm, 16) => ([R16, RG16, RGBA16], UNSIGNED_SHORT),
        (Channel::Snorm, 16) => ([R16_SNORM, RG16_SNORM, RGBA16_SNORM], SHORT),
        (Channel::Uint, 16) => ([R16UI, RG16UI, RGBA16UI], UNSIGNED_SHORT),
        (Channel::Sint, 16) => ([R16I, RG16I, RGBA16I], SHORT),
        (Channel::Float, 16) => ([R16F, RG16F, RGBA16F], HALF_FLOAT),
        (Channel::Uint, 32) => ([R32UI, RG32UI, RGBA32UI], UNSIGNED_INT),
        (Channel::Sint, 32) => ([R32I, RG32I, RGBA32I], INT),
        (Channel::Float, 32) => ([R32F, RG32F, RGBA32F], FLOAT),
        _ => return Err(lacks(format!("textures of {}", format.name()))),
    };
    let position = format.channel_bits().len() / 2;
    let channels = if format.scalar() == Scalar::F32 {
        [RED, RG, RGBA]
    } else {
        [RED_INTEGER, RG_INTEGER, RGBA_INTEGER]
    };
    packed(by_count[position], channels[position], scalar)
}
