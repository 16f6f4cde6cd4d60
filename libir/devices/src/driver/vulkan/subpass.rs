//! The render pass of a draw. Its one subpass has the targets, and the textures that are its inputs.

use std::rc::Rc;

use ash::vk;

use super::Vulkan;
use super::context::{Context, Owned};
use super::memory::{DeviceImage, Texels};
use crate::data::layout::texture_of;
use crate::driver::{Argument, Call};
use crate::error::{self, Result};

/// Its attachments are the colour targets that there are, the depth, and then the inputs.
pub struct Subpass {
    pub framebuffer: Owned<vk::Framebuffer>,
    pub pass: Owned<vk::RenderPass>,
}

impl Subpass {
    pub fn new(
        context: &Rc<Context>,
        colors: &[Option<DeviceImage>],
        depth: &DeviceImage,
        call: &Call<Vulkan>,
    ) -> Result<Subpass> {
        let layout = vk::ImageLayout::GENERAL;
        let (mut descriptions, mut views) = (Vec::new(), Vec::new());
        let mut attach = |image: Option<&DeviceImage>, load| {
            let Some(image) = image else {
                return vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout };
            };
            let description =
                vk::AttachmentDescription::default().format(image.format).samples(image.samples);
            descriptions.push(description.load_op(load).initial_layout(layout).final_layout(layout));
            views.push(image.view.handle);
            vk::AttachmentReference { attachment: views.len() as u32 - 1, layout }
        };
        let colors: Vec<_> =
            colors.iter().map(|image| attach(image.as_ref(), vk::AttachmentLoadOp::CLEAR)).collect();
        let depth_reference = attach(Some(depth), vk::AttachmentLoadOp::CLEAR);
        let inputs = inputs(context, call, depth.size)?;
        let inputs: Vec<_> =
            inputs.into_iter().map(|image| attach(image, vk::AttachmentLoadOp::LOAD)).collect();

        let subpasses = [vk::SubpassDescription::default()
            .color_attachments(&colors)
            .depth_stencil_attachment(&depth_reference)
            .input_attachments(&inputs)];
        let description =
            vk::RenderPassCreateInfo::default().attachments(&descriptions).subpasses(&subpasses);
        // SAFETY: each reference is to an attachment, and each view is at least as large as the framebuffer.
        unsafe {
            let pass = context.own(
                "make a render pass",
                context.device.create_render_pass(&description, None),
                ash::Device::destroy_render_pass,
            )?;
            let [width, height, _] = depth.size;
            let description = vk::FramebufferCreateInfo::default()
                .render_pass(pass.handle)
                .attachments(&views)
                .width(width)
                .height(height)
                .layers(1);
            let framebuffer = context.own(
                "make a framebuffer",
                context.device.create_framebuffer(&description, None),
                ash::Device::destroy_framebuffer,
            )?;
            Ok(Subpass { framebuffer, pass })
        }
    }
}

/// By the index of the input attachment.
fn inputs<'a>(
    context: &Context,
    call: &Call<'a, Vulkan>,
    [width, height, _]: [u32; 3],
) -> Result<Vec<Option<&'a DeviceImage>>> {
    let mut inputs = Vec::new();
    for (resource, argument) in call.resources() {
        let (Some(first), Argument::Handles(handles)) =
            (texture_of(&resource.ty).and_then(|it| it.attachment), argument)
        else {
            continue;
        };
        for (handle, index) in handles.iter().zip(usize::from(first)..) {
            let Some(Texels::Image(image)) = handle.image else { continue };
            let (name, most) =
                (&resource.name, context.support.limits.max_per_stage_descriptor_input_attachments);
            if index >= most as usize {
                return Err(error::past_limit(format!(
                    "`{name}` is input attachment {index}, and the vulkan device has {most}"
                )));
            }
            if image.size[0] < width || image.size[1] < height {
                return Err(error::bad_data(format!(
                    "the subpass input `{name}` is smaller than the {width}x{height} that are drawn"
                )));
            }
            inputs.resize(inputs.len().max(index + 1), None);
            inputs[index] = Some(image);
        }
    }
    Ok(inputs)
}
