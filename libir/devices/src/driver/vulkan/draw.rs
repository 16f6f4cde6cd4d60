//! One draw call, with WebGPU's conventions.

use std::time::Duration;

use ash::vk;
use kiln_interp::{Compare, Image};
use kiln_ir::{Dimension, Scalar, Texture, TextureClass};

use super::context::Owned;
use super::memory::{DeviceImage, Texels};
use super::program::{Layout, Program, compare_op, own_pipeline};
use super::subpass::Subpass;
use super::{Vulkan, lacks};
use crate::driver::{Attribute, Call, Driver, Pass, cannot_draw, fill};
use crate::error::Result;
use crate::job::{Cull, Topology};

pub fn draw(vulkan: &Vulkan, program: &Program, call: &Call<Vulkan>, pass: &mut Pass) -> Result<Duration> {
    let targets = Targets::new(vulkan, pass, vk::ImageUsageFlags::empty())?;
    let time = render(vulkan, program, call, pass, &targets)?;
    for (target, image) in targets.colors.iter().flatten().zip(pass.colors.iter_mut().flatten()) {
        target.read(image)?;
    }
    targets.depth.read(&mut pass.depth)?;
    Ok(time)
}

/// Vulkan cannot copy into samples, so they are drawn.
pub fn create_multisampled(
    vulkan: &Vulkan,
    texture: Texture,
    image: &Image,
    usage: vk::ImageUsageFlags,
) -> Result<Texels> {
    if texture.arrayed || texture.is_storage() {
        return Err(lacks("multisampled arrays and storage textures"));
    }
    fill::draw_samples(vulkan, texture, image, |program, call, pass| {
        let mut targets = Targets::new(vulkan, pass, usage)?;
        render(vulkan, program, call, pass, &targets)?;
        Ok(Texels::Image(targets.colors.swap_remove(0).unwrap_or(targets.depth)))
    })
}

struct Targets {
    colors: Vec<Option<DeviceImage>>,
    depth: DeviceImage,
}

impl Targets {
    fn new(vulkan: &Vulkan, pass: &Pass, other_usage: vk::ImageUsageFlags) -> Result<Targets> {
        if !vulkan.context.support.can_draw {
            return Err(cannot_draw("vulkan"));
        }
        let target = |class, image: &Image, usage| {
            DeviceImage::new(&vulkan.context, Texture::new(Dimension::D2, class), image, usage | other_usage)
        };
        let color = |image: &Image| {
            target(TextureClass::Sampled(image.format.scalar()), image, vk::ImageUsageFlags::COLOR_ATTACHMENT)
        };
        Ok(Targets {
            colors: pass
                .colors
                .iter()
                .map(|image| image.as_ref().map(color).transpose())
                .collect::<Result<_>>()?,
            depth: target(TextureClass::Depth, &pass.depth, vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT)?,
        })
    }
}

fn render(
    vulkan: &Vulkan,
    program: &Program,
    call: &Call<Vulkan>,
    pass: &Pass,
    targets: &Targets,
) -> Result<Duration> {
    let (context, Targets { colors, depth }) = (&vulkan.context, targets);
    let upload = |bytes: &[u8]| vulkan.create_buffer(bytes.len() as u64, bytes);
    let streams: Vec<_> = pass.streams.iter().map(|stream| upload(&stream.bytes)).collect::<Result<_>>()?;
    let indices = pass.indices.as_deref().map(|indices| upload(bytemuck::cast_slice(indices))).transpose()?;
    let layout = Layout::new(context, call)?;
    let subpass = Subpass::new(context, colors, depth, call)?;
    let pipeline = create_pipeline(program, call, pass, &layout, &subpass)?;
    let bindings = layout.bind(call)?;

    let clear_color = |image: &Image| match (image.format.scalar(), pass.state.clear) {
        (Scalar::F32, float32) => vk::ClearColorValue { float32 },
        (_, clear) => vk::ClearColorValue { int32: clear.map(|channel| channel as i32) },
    };
    let depth_stencil = vk::ClearDepthStencilValue { depth: pass.state.clear_depth(), stencil: 0 };
    let clear_colors = pass.colors.iter().flatten().map(|image| vk::ClearValue { color: clear_color(image) });
    let clear_values: Vec<_> = clear_colors.chain([vk::ClearValue { depth_stencil }]).collect();
    let start = vk::RenderPassBeginInfo::default()
        .render_pass(subpass.pass.handle)
        .framebuffer(subpass.framebuffer.handle)
        .render_area(area(pass))
        .clear_values(&clear_values);

    // SAFETY: all that the commands name outlives the submission, and the streams hold every vertex that is drawn.
    context.submit_timed(call, |device, commands| unsafe {
        device.cmd_begin_render_pass(commands, &start, vk::SubpassContents::INLINE);
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline.handle);
        bindings.record(commands, vk::PipelineBindPoint::GRAPHICS);
        for (stream, slot) in streams.iter().zip(0..) {
            device.cmd_bind_vertex_buffers(commands, slot, &[stream.handle()], &[0]);
        }
        if let Some(indices) = &indices {
            device.cmd_bind_index_buffer(commands, indices.handle(), 0, vk::IndexType::UINT32);
            device.cmd_draw_indexed(commands, pass.vertices, pass.instances, 0, 0, 0);
        } else {
            device.cmd_draw(commands, pass.vertices, pass.instances, 0, 0);
        }
        device.cmd_end_render_pass(commands);
    })
}

fn area(pass: &Pass) -> vk::Rect2D {
    vk::Extent2D { width: pass.depth.size[0], height: pass.depth.size[1] }.into()
}

fn create_pipeline(
    program: &Program,
    call: &Call<Vulkan>,
    pass: &Pass,
    layout: &Layout,
    subpass: &Subpass,
) -> Result<Owned<vk::Pipeline>> {
    let (module, state) = (&program.module, pass.state);
    let symbols = [module.symbol(call.entries[0])?, module.symbol(call.entries[1])?];
    let stages = [
        module.stage(vk::ShaderStageFlags::VERTEX, &symbols[0]),
        module.stage(vk::ShaderStageFlags::FRAGMENT, &symbols[1]),
    ];

    let (mut streams, mut attributes) = (Vec::new(), Vec::new());
    for (stream, binding) in pass.streams.iter().zip(0..) {
        let input_rate =
            if stream.per_instance { vk::VertexInputRate::INSTANCE } else { vk::VertexInputRate::VERTEX };
        streams.push(vk::VertexInputBindingDescription { binding, stride: stream.stride, input_rate });
        for attribute @ &Attribute { location, offset, .. } in &stream.attributes {
            attributes.push(vk::VertexInputAttributeDescription {
                location,
                binding,
                format: vertex_format(attribute)?,
                offset,
            });
        }
    }
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&streams)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(match state.topology {
        Topology::Points => vk::PrimitiveTopology::POINT_LIST,
        Topology::Lines => vk::PrimitiveTopology::LINE_LIST,
        Topology::LineStrip => vk::PrimitiveTopology::LINE_STRIP,
        Topology::Triangles => vk::PrimitiveTopology::TRIANGLE_LIST,
        Topology::TriangleStrip => vk::PrimitiveTopology::TRIANGLE_STRIP,
    });

    // A negative height makes y point up.
    let [width, height, _] = pass.depth.size.map(|extent| extent as f32);
    let viewports =
        [vk::Viewport { x: 0.0, y: height, width, height: -height, min_depth: 0.0, max_depth: 1.0 }];
    let scissors = [area(pass)];
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
    let rasterization =
        vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0).cull_mode(match state.cull {
            Cull::None => vk::CullModeFlags::NONE,
            Cull::Front => vk::CullModeFlags::FRONT,
            Cull::Back => vk::CullModeFlags::BACK,
        });
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(pass.depth.samples));
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(compare_op(state.depth_test.unwrap_or(Compare::Always)));

    let blend = |image: &Option<Image>| {
        vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(
                state.blend && image.as_ref().is_some_and(|image| image.format.scalar() == Scalar::F32),
            )
            .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .src_alpha_blend_factor(vk::BlendFactor::ONE)
            .dst_alpha_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .color_write_mask(vk::ColorComponentFlags::RGBA)
    };
    let blends: Vec<_> = pass.colors.iter().map(blend).collect();
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);

    let description = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .layout(layout.layout.handle)
        .render_pass(subpass.pass.handle);
    let context = &module.shader.context;
    // SAFETY: the module has both entry points, and the layout has all that the reflection says they use.
    own_pipeline(context, unsafe {
        context.device.create_graphics_pipelines(Default::default(), &[description], None)
    })
}

fn vertex_format(attribute: &Attribute) -> Result<vk::Format> {
    use vk::Format as F;
    let formats = match attribute.scalar {
        Scalar::F32 => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32_SFLOAT, F::R32G32B32A32_SFLOAT],
        Scalar::I32 => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32_SINT, F::R32G32B32A32_SINT],
        Scalar::U32 => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32_UINT, F::R32G32B32A32_UINT],
        Scalar::F16 => [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16_SFLOAT, F::R16G16B16A16_SFLOAT],
        other => return Err(lacks(format!("vertex data of {}", other.name()))),
    };
    Ok(formats[usize::from(attribute.lanes) - 1])
}
