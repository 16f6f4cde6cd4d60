//! What a call puts at each binding. Several resources may be views of one.

use ash::vk;
use kiln_interp::Sampler;
use kiln_ir::reflect::{DataType, Resource};
use kiln_ir::{Binding, Dimension, Space};

use super::Vulkan;
use super::memory::Texels;
use crate::data::layout::{compares, handle_type, texture_of};
use crate::driver::{Argument, Call};
use crate::interface::position_on_binding;

pub struct Descriptors<'a> {
    pub at: Binding,
    /// The first that is there.
    pub resource: &'a Resource,
    pub ty: vk::DescriptorType,
    pub elements: Vec<Element<'a>>,
    /// How many of its views are textures.
    pub textures: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Element<'a> {
    pub range: Option<vk::DescriptorBufferInfo>,
    pub texels: Option<&'a Texels>,
    /// With whether it compares.
    pub sampler: Option<(Sampler, bool)>,
}

pub fn descriptors<'a>(call: &Call<'a, Vulkan>) -> Vec<Descriptors<'a>> {
    let mut all = Vec::<Descriptors>::new();
    for (resource, argument) in call.resources() {
        let (Some(at), ty) = (resource.binding, descriptor_type(resource)) else { continue };
        let position = all.iter().position(|other| other.at == at).unwrap_or_else(|| {
            all.push(Descriptors { at, resource, ty, elements: Vec::new(), textures: 0 });
            all.len() - 1
        });
        let Descriptors { ty: shared, elements, textures, .. } = &mut all[position];
        *textures += u32::from(texture_of(&resource.ty).is_some());
        // A texture and a sampler are two views of a combined one.
        if *shared != ty && resource.space == Space::Handle {
            *shared = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
        }
        match argument {
            Argument::Bytes(_) => {}
            Argument::Buffer(buffer, size) => {
                let position = position_on_binding(resource) as usize;
                elements.resize(elements.len().max(position + 1), Element::default());
                // A range cannot be empty, but one byte holds no element.
                let size = elements[position].range.map_or(1, |other| other.range).max(*size);
                elements[position].range =
                    Some(vk::DescriptorBufferInfo::default().buffer(buffer.handle()).range(size));
            }
            Argument::Handles(handles) => {
                elements.resize(elements.len().max(handles.len()), Element::default());
                let has_sampler = !matches!(handle_type(&resource.ty), DataType::Texture { .. });
                for (element, handle) in elements.iter_mut().zip(handles) {
                    if element.texels.is_none() || !handle.is_blank {
                        element.texels = handle.image.or(element.texels);
                    }
                    if element.sampler.is_none() || has_sampler && !handle.is_blank {
                        element.sampler = Some((handle.sampler, compares(&resource.ty)));
                    }
                }
            }
        }
    }
    all
}

fn descriptor_type(resource: &Resource) -> vk::DescriptorType {
    use vk::DescriptorType as Kind;
    match handle_type(&resource.ty) {
        DataType::Texture { texture } => match (texture.dimension, texture.is_storage()) {
            _ if texture.attachment.is_some() => Kind::INPUT_ATTACHMENT,
            (Dimension::Buffer, true) => Kind::STORAGE_TEXEL_BUFFER,
            (Dimension::Buffer, false) => Kind::UNIFORM_TEXEL_BUFFER,
            (_, true) => Kind::STORAGE_IMAGE,
            (_, false) => Kind::SAMPLED_IMAGE,
        },
        DataType::Sampler { .. } => Kind::SAMPLER,
        DataType::CombinedSampler { .. } => Kind::COMBINED_IMAGE_SAMPLER,
        _ if resource.space == Space::Uniform => Kind::UNIFORM_BUFFER,
        _ => Kind::STORAGE_BUFFER,
    }
}
