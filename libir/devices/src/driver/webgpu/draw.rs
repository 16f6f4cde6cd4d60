//! One draw call.

use std::time::Duration;

use kiln_interp::{Compare, Image};
use kiln_ir::{Dimension, Scalar};

use super::program::{Layout, Program};
use super::{WebGpu, texture};
use crate::driver::{Attribute, Call, Driver, Pass};
use crate::error::{self, Result};
use crate::job::{Cull, Topology};

pub fn draw(gpu: &WebGpu, program: &Program, call: &Call<WebGpu>, pass: &mut Pass) -> Result<Duration> {
    let target = |image: &Image, format| {
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
        texture::allocate(gpu, Dimension::D2, image, format, usage).create_view(&Default::default())
    };
    let color =
        |image: &Option<Image>| image.as_ref().map(|image| target(image, texture::format_of(image.format)));
    let colors: Vec<_> = gpu.checked(|| pass.colors.iter().map(color).collect())?;
    let depth = gpu.checked(|| target(&pass.depth, texture::DEPTH_FORMAT))?;

    let upload = |bytes: &[u8]| gpu.create_buffer(bytes.len().max(1) as u64, bytes);
    let streams: Vec<_> = pass.streams.iter().map(|stream| upload(&stream.bytes)).collect::<Result<_>>()?;
    let indices = pass.indices.as_deref().map(|indices| upload(bytemuck::cast_slice(indices))).transpose()?;
    program.module.rounded_levels.check(call)?;
    let layout = Layout::new(gpu, call)?;
    let pipeline = create_pipeline(gpu, program, call, pass, &layout)?;
    let bindings = layout.bind(gpu, call)?;

    let time = gpu.submit_timed(call, |encoder, query_set| {
        let attachments =
            colors.iter().map(|view| Some(texture::color_attachment(view.as_ref()?, pass.state.clear)));
        let mut commands = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &attachments.collect::<Vec<_>>(),
            depth_stencil_attachment: Some(texture::depth_attachment(&depth, pass.state.clear_depth())),
            timestamp_writes: query_set.map(|query_set| wgpu::RenderPassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(0),
                end_of_pass_write_index: Some(1),
            }),
            ..Default::default()
        });
        commands.set_pipeline(&pipeline);
        for (group, index) in bindings.groups.iter().zip(0..) {
            commands.set_bind_group(index, group, &[]);
        }
        if let Some(bytes) = bindings.immediates {
            commands.set_immediates(0, bytes);
        }
        for (stream, slot) in streams.iter().zip(0..) {
            commands.set_vertex_buffer(slot, stream.slice(..));
        }
        if let Some(indices) = &indices {
            commands.set_index_buffer(indices.slice(..), wgpu::IndexFormat::Uint32);
            commands.draw_indexed(0..pass.vertices, 0, 0..pass.instances);
        } else {
            commands.draw(0..pass.vertices, 0..pass.instances);
        }
    })?;
    for (view, image) in colors.iter().flatten().zip(pass.colors.iter_mut().flatten()) {
        gpu.read_image(view, image)?;
    }
    gpu.read_image(&depth, &mut pass.depth)?;
    Ok(time)
}

fn create_pipeline(
    gpu: &WebGpu,
    program: &Program,
    call: &Call<WebGpu>,
    pass: &Pass,
    layout: &Layout,
) -> Result<wgpu::RenderPipeline> {
    let state = pass.state;
    let attributes: Vec<Vec<_>> = pass
        .streams
        .iter()
        .map(|stream| stream.attributes.iter().map(vertex_attribute).collect())
        .collect::<Result<_>>()?;
    let buffers = pass.streams.iter().zip(&attributes).map(|(stream, attributes)| {
        let step_mode =
            if stream.per_instance { wgpu::VertexStepMode::Instance } else { wgpu::VertexStepMode::Vertex };
        Some(wgpu::VertexBufferLayout { array_stride: stream.stride.into(), step_mode, attributes })
    });
    let targets = pass.colors.iter().map(|image| {
        let format = image.as_ref()?.format;
        let blend =
            (state.blend && format.scalar() == Scalar::F32).then_some(wgpu::BlendState::ALPHA_BLENDING);
        Some(wgpu::ColorTargetState { blend, ..texture::format_of(format).into() })
    });
    let topology = match state.topology {
        Topology::Points => wgpu::PrimitiveTopology::PointList,
        Topology::Lines => wgpu::PrimitiveTopology::LineList,
        Topology::LineStrip => wgpu::PrimitiveTopology::LineStrip,
        Topology::Triangles => wgpu::PrimitiveTopology::TriangleList,
        Topology::TriangleStrip => wgpu::PrimitiveTopology::TriangleStrip,
    };
    let constants = &program.module.constants(&program.module.padded_buffers(call));
    let compilation_options = wgpu::PipelineCompilationOptions { constants, ..Default::default() };
    let description = wgpu::RenderPipelineDescriptor {
        label: None,
        layout: Some(&layout.layout),
        vertex: wgpu::VertexState {
            module: &program.module.shader,
            entry_point: Some(program.module.symbol(call.entries[0])?),
            compilation_options: compilation_options.clone(),
            buffers: &buffers.collect::<Vec<_>>(),
        },
        primitive: wgpu::PrimitiveState {
            topology,
            strip_index_format: topology.is_strip().then_some(wgpu::IndexFormat::Uint32),
            cull_mode: match state.cull {
                Cull::None => None,
                Cull::Front => Some(wgpu::Face::Front),
                Cull::Back => Some(wgpu::Face::Back),
            },
            ..Default::default()
        },
        depth_stencil: Some(texture::depth_state(state.depth_test.unwrap_or(Compare::Always))),
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module: &program.module.shader,
            entry_point: Some(program.module.symbol(call.entries[1])?),
            compilation_options: compilation_options.clone(),
            targets: &targets.collect::<Vec<_>>(),
        }),
        multiview_mask: None,
        cache: None,
    };
    gpu.checked(|| gpu.device.create_render_pipeline(&description))
}

fn vertex_attribute(
    &Attribute { location, offset, scalar, lanes }: &Attribute,
) -> Result<wgpu::VertexAttribute> {
    use wgpu::VertexFormat::*;
    let formats = match scalar {
        Scalar::F32 => [Float32, Float32x2, Float32x3, Float32x4],
        Scalar::I32 => [Sint32, Sint32x2, Sint32x3, Sint32x4],
        Scalar::U32 => [Uint32, Uint32x2, Uint32x3, Uint32x4],
        // The stride, a multiple of four bytes, has room for a fourth lane.
        Scalar::F16 => [Float16, Float16x2, Float16x4, Float16x4],
        _ => {
            return Err(error::unsupported(format!(
                "the webgpu device lacks vertex data of {}",
                scalar.name()
            )));
        }
    };
    Ok(wgpu::VertexAttribute {
        format: formats[usize::from(lanes) - 1],
        offset: offset.into(),
        shader_location: location,
    })
}
