//! Blank resources for those that an entry point only names. WebGPU wants them bound, and no code touches them.

use kiln_interp::Image;
use kiln_ir::reflect::Resource;
use kiln_ir::{Dimension, Scalar, TexelFormat, Texture, TextureClass};
use wgpu::TextureUsages;

use super::{WebGpu, texture};
use crate::data::layout;
use crate::driver::{Argument, Call, Driver, Handle};
use crate::error::Result;

/// Each with an index into the reflection's resources.
pub struct StandIns(Vec<(usize, StandIn)>);

enum StandIn {
    Buffer(wgpu::Buffer),
    Texture(wgpu::TextureView),
}

impl StandIns {
    /// One for each binding of the call's entry points that has no argument.
    pub fn new(gpu: &WebGpu, call: &Call<WebGpu>) -> Result<StandIns> {
        let mut bound: Vec<_> = call.resources().map(|(resource, _)| resource.binding).collect();
        let mut stand_ins = Vec::new();
        for &index in call.entries.iter().flat_map(|entry| &entry.resources) {
            let resource = &call.reflection.resources[index];
            if resource.binding.is_none() || bound.contains(&resource.binding) {
                continue;
            }
            bound.push(resource.binding);
            let stand_in = match layout::texture_of(&resource.ty) {
                Some(texture) => StandIn::Texture(gpu.checked(|| blank_texture(gpu, texture))?),
                None => {
                    let size = layout::size_with(&resource.ty, 1).max(1).next_multiple_of(16);
                    StandIn::Buffer(gpu.create_buffer(size, &[])?)
                }
            };
            stand_ins.push((index, stand_in));
        }
        Ok(StandIns(stand_ins))
    }

    /// What to bind besides the arguments of `call`.
    pub fn arguments<'a>(&'a self, call: &'a Call<WebGpu>) -> Vec<(&'a Resource, Argument<'a, WebGpu>)> {
        let arguments = self.0.iter().map(|(index, stand_in)| {
            let argument = match stand_in {
                StandIn::Buffer(buffer) => Argument::Buffer(buffer, buffer.size()),
                StandIn::Texture(view) => Argument::Handles(vec![Handle {
                    is_blank: false,
                    image: Some(view),
                    sampler: Default::default(),
                }]),
            };
            (&call.reflection.resources[*index], argument)
        });
        arguments.filter(|(own, _)| call.resources().all(|(given, _)| given.binding != own.binding)).collect()
    }
}

fn blank_texture(gpu: &WebGpu, texture: Texture) -> wgpu::TextureView {
    let texels = match (texture.class, texture.scalar()) {
        (TextureClass::Storage(_, _, Some(format)), _) => format,
        (_, Scalar::I32) => TexelFormat::Rgba8Sint,
        (_, Scalar::U32) => TexelFormat::Rgba8Uint,
        _ => TexelFormat::Rgba8Unorm,
    };
    let format =
        if texture.class == TextureClass::Depth { texture::DEPTH_FORMAT } else { texture::format_of(texels) };
    let mut shape = Image::zeroed(texels, [1; 3], if texture.dimension == Dimension::Cube { 6 } else { 1 });
    let mut usage =
        if texture.is_storage() { texture::storage_usage(texture) } else { TextureUsages::TEXTURE_BINDING };
    if texture.multisampled {
        shape.samples = 4;
        usage |= TextureUsages::RENDER_ATTACHMENT;
    }
    let view = wgpu::TextureViewDescriptor {
        dimension: Some(texture::view_dimension(texture)),
        ..Default::default()
    };
    texture::allocate(gpu, texture.dimension, &shape, format, usage).create_view(&view)
}
