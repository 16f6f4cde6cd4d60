//! Buffers and images, and copies between them and the host. Images stay in the general layout.

use std::rc::Rc;

use ash::vk;
use kiln_interp::Image;
use kiln_ir::{Dimension, TexelFormat, Texture, TextureClass};

use super::context::{Context, Owned};
use super::{Checked, lacks};
use crate::error::Result;

pub struct Buffer {
    buffer: Owned<vk::Buffer>,
    memory: Owned<vk::DeviceMemory>,
}

impl Buffer {
    pub fn new(context: &Rc<Context>, size: u64, flags: vk::MemoryPropertyFlags) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        let usage = usage
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::STORAGE_TEXEL_BUFFER;
        let addressed =
            if context.support.has_addresses() { Usage::SHADER_DEVICE_ADDRESS } else { Usage::empty() };
        let description = vk::BufferCreateInfo::default().size(size).usage(usage | addressed);
        let device = &context.device;
        // SAFETY: the memory is made for this buffer's requirements.
        unsafe {
            let buffer = context.own(
                "make a buffer",
                device.create_buffer(&description, None),
                ash::Device::destroy_buffer,
            )?;
            let memory = allocate(context, device.get_buffer_memory_requirements(buffer.handle), flags)?;
            device.bind_buffer_memory(buffer.handle, memory.handle, 0).checked("make a buffer")?;
            Ok(Buffer { buffer, memory })
        }
    }

    pub fn handle(&self) -> vk::Buffer {
        self.buffer.handle
    }

    pub fn address(&self) -> Result<u64> {
        let context = &self.buffer.context;
        if !context.support.has_addresses() {
            return Err(lacks("bufferDeviceAddress"));
        }
        // SAFETY: on such a device every buffer and its memory are made for this.
        Ok(unsafe {
            context
                .device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(self.handle()))
        })
    }

    /// The view of all this buffer that a texel buffer is.
    pub fn view(&self, texture: Texture, image: &Image) -> Result<Owned<vk::BufferView>> {
        use vk::FormatFeatureFlags as Use;
        let (context, format) = (&self.buffer.context, format_of(image.format));
        let wanted = if texture.atomic {
            Use::STORAGE_TEXEL_BUFFER_ATOMIC
        } else if texture.is_storage() {
            Use::STORAGE_TEXEL_BUFFER
        } else {
            Use::UNIFORM_TEXEL_BUFFER
        };
        let description = vk::BufferViewCreateInfo::default()
            .buffer(self.handle())
            .format(format)
            .range(image.levels[0].len() as u64);
        // SAFETY: the device says that it has such views, and the buffer holds the texels.
        unsafe {
            if !context
                .instance
                .api
                .get_physical_device_format_properties(context.support.physical, format)
                .buffer_features
                .contains(wanted)
            {
                return Err(lacks(format!("{} texel buffers for {wanted:?} use", image.format.name())));
            }
            context.own(
                "make a texel buffer",
                context.device.create_buffer_view(&description, None),
                ash::Device::destroy_buffer_view,
            )
        }
    }

    /// A buffer that the host can reach, and where. Freeing the memory unmaps it.
    fn staging(context: &Rc<Context>, size: usize) -> Result<(Buffer, *mut u8)> {
        let buffer = Buffer::new(
            context,
            size as u64,
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT,
        )?;
        // SAFETY: the memory is visible to the host, and not mapped yet.
        let address =
            unsafe { context.device.map_memory(buffer.memory.handle, 0, vk::WHOLE_SIZE, Default::default()) };
        Ok((buffer, address.checked("map memory")?.cast()))
    }
}

fn allocate(
    context: &Rc<Context>,
    needs: vk::MemoryRequirements,
    flags: vk::MemoryPropertyFlags,
) -> Result<Owned<vk::DeviceMemory>> {
    // The host reads memory that is not cached very slowly.
    let is_slow = |kind: &vk::MemoryType| {
        flags.contains(vk::MemoryPropertyFlags::HOST_VISIBLE)
            && !kind.property_flags.contains(vk::MemoryPropertyFlags::HOST_CACHED)
    };
    let (index, _) = (0..)
        .zip(context.support.memory.memory_types_as_slice())
        .filter(|(index, kind)| {
            needs.memory_type_bits >> index & 1 != 0 && kind.property_flags.contains(flags)
        })
        .min_by_key(|(_, kind)| is_slow(kind))
        .ok_or_else(|| lacks(format!("{flags:?} memory")))?;
    let mut addressed = vk::MemoryAllocateFlagsInfo::default();
    if context.support.has_addresses() {
        addressed.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
    }
    let description = vk::MemoryAllocateInfo::default()
        .allocation_size(needs.size)
        .memory_type_index(index)
        .push_next(&mut addressed);
    // SAFETY: the device listed this type of memory.
    let memory = unsafe { context.device.allocate_memory(&description, None) };
    context.own(&format!("allocate {} bytes", needs.size), memory, ash::Device::free_memory)
}

/// Submits `copy`, which reads `bytes` from the buffer that it is given.
pub fn upload(
    context: &Rc<Context>,
    bytes: &[u8],
    copy: impl FnOnce(&ash::Device, vk::CommandBuffer, vk::Buffer),
) -> Result<()> {
    let (staging, address) = Buffer::staging(context, bytes.len())?;
    // SAFETY: the mapping has room for the bytes.
    unsafe { address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    context.submit(|device, commands| copy(device, commands, staging.handle()))
}

/// Submits `copy`, which writes `bytes` to the buffer that it is given.
pub fn download(
    context: &Rc<Context>,
    bytes: &mut [u8],
    copy: impl FnOnce(&ash::Device, vk::CommandBuffer, vk::Buffer),
) -> Result<()> {
    let (staging, address) = Buffer::staging(context, bytes.len())?;
    context.submit(|device, commands| copy(device, commands, staging.handle()))?;
    // SAFETY: the mapping holds as many bytes, and the device has finished writing them.
    unsafe { address.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
    Ok(())
}

/// What a texture is on the device.
pub enum Texels {
    Image(DeviceImage),
    Buffer(Owned<vk::BufferView>, Buffer),
}

pub struct DeviceImage {
    pub view: Owned<vk::ImageView>,
    image: Owned<vk::Image>,
    _memory: Owned<vk::DeviceMemory>,
    pub format: vk::Format,
    pub size: [u32; 3],
    pub samples: vk::SampleCountFlags,
    aspect: vk::ImageAspectFlags,
}

impl DeviceImage {
    /// An image of the shape of `image`, still without its texels.
    pub fn new(
        context: &Rc<Context>,
        texture: Texture,
        image: &Image,
        usage: vk::ImageUsageFlags,
    ) -> Result<DeviceImage> {
        use vk::{ImageType as Kind, ImageViewType as View};
        let (format, aspect) = match texture.class {
            TextureClass::Depth => (vk::Format::D32_SFLOAT, vk::ImageAspectFlags::DEPTH),
            _ => (format_of(image.format), vk::ImageAspectFlags::COLOR),
        };
        let (kind, views) = match texture.dimension {
            Dimension::D1 => (Kind::TYPE_1D, [View::TYPE_1D, View::TYPE_1D_ARRAY]),
            Dimension::D2 => (Kind::TYPE_2D, [View::TYPE_2D, View::TYPE_2D_ARRAY]),
            Dimension::D3 => (Kind::TYPE_3D, [View::TYPE_3D; 2]),
            Dimension::Cube => (Kind::TYPE_2D, [View::CUBE, View::CUBE_ARRAY]),
            Dimension::Buffer => unreachable!("a texel buffer is no image"),
        };
        let is_cube = texture.dimension == Dimension::Cube;
        let description = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(kind)
            .format(format)
            .extent(extent(image.size))
            .mip_levels(image.levels.len() as u32)
            .array_layers(image.layers)
            .samples(vk::SampleCountFlags::from_raw(image.samples))
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(aspect)
            .level_count(description.mip_levels)
            .layer_count(image.layers);
        let device = &context.device;
        // SAFETY: the device says that it has such images; the memory and the view are made for this one.
        unsafe {
            let vk::ImageCreateInfo { tiling, usage: uses, flags, .. } = description;
            let physical = context.support.physical;
            let support = context
                .instance
                .api
                .get_physical_device_image_format_properties(physical, format, kind, tiling, uses, flags);
            if support.is_err() {
                return Err(lacks(format!("{} images of this kind for {usage:?} use", image.format.name())));
            }

            let created = context.own(
                "make an image",
                device.create_image(&description, None),
                ash::Device::destroy_image,
            )?;
            let needs = device.get_image_memory_requirements(created.handle);
            let memory = allocate(context, needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            device.bind_image_memory(created.handle, memory.handle, 0).checked("make an image")?;
            context.submit(|device, commands| {
                let to_general = vk::ImageMemoryBarrier::default()
                    .image(created.handle)
                    .subresource_range(whole)
                    .new_layout(vk::ImageLayout::GENERAL);
                let all = vk::PipelineStageFlags::ALL_COMMANDS;
                device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &[to_general]);
            })?;
            let view = vk::ImageViewCreateInfo::default()
                .image(created.handle)
                .view_type(views[usize::from(texture.arrayed)])
                .format(format)
                .subresource_range(whole);
            let view = context.own(
                "make an image view",
                device.create_image_view(&view, None),
                ash::Device::destroy_image_view,
            )?;
            Ok(DeviceImage {
                view,
                image: created,
                _memory: memory,
                format,
                size: image.size,
                samples: description.samples,
                aspect,
            })
        }
    }

    pub fn fill(&self, image: &Image) -> Result<()> {
        for (texels, level) in image.levels.iter().zip(0..) {
            // SAFETY: the level has as many texels as the region.
            upload(&self.image.context, texels, |device, commands, staging| unsafe {
                let region = self.region(image, level);
                device.cmd_copy_buffer_to_image(
                    commands,
                    staging,
                    self.image.handle,
                    vk::ImageLayout::GENERAL,
                    &[region],
                );
            })?;
        }
        Ok(())
    }

    pub fn read(&self, image: &mut Image) -> Result<()> {
        let region = self.region(image, 0);
        // SAFETY: the level has as many texels as the region.
        download(&self.image.context, &mut image.levels[0], |device, commands, staging| unsafe {
            device.cmd_copy_image_to_buffer(
                commands,
                self.image.handle,
                vk::ImageLayout::GENERAL,
                staging,
                &[region],
            );
        })
    }

    fn region(&self, image: &Image, level: u32) -> vk::BufferImageCopy {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(self.aspect)
            .mip_level(level)
            .layer_count(image.layers);
        vk::BufferImageCopy::default()
            .image_subresource(layers)
            .image_extent(extent(image.level_size(level as usize)))
    }
}

fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D { width, height, depth }
}

fn format_of(format: TexelFormat) -> vk::Format {
    use {TexelFormat::*, vk::Format as F};
    match format {
        R8Unorm => F::R8_UNORM,
        Rg8Unorm => F::R8G8_UNORM,
        Rgba8Unorm => F::R8G8B8A8_UNORM,
        Bgra8Unorm => F::B8G8R8A8_UNORM,
        R8Snorm => F::R8_SNORM,
        Rg8Snorm => F::R8G8_SNORM,
        Rgba8Snorm => F::R8G8B8A8_SNORM,
        R8Uint => F::R8_UINT,
        Rg8Uint => F::R8G8_UINT,
        Rgba8Uint => F::R8G8B8A8_UINT,
        R8Sint => F::R8_SINT,
        Rg8Sint => F::R8G8_SINT,
        Rgba8Sint => F::R8G8B8A8_SINT,
        R16Unorm => F::R16_UNORM,
        Rg16Unorm => F::R16G16_UNORM,
        Rgba16Unorm => F::R16G16B16A16_UNORM,
        R16Snorm => F::R16_SNORM,
        Rg16Snorm => F::R16G16_SNORM,
        Rgba16Snorm => F::R16G16B16A16_SNORM,
        R16Uint => F::R16_UINT,
        Rg16Uint => F::R16G16_UINT,
        Rgba16Uint => F::R16G16B16A16_UINT,
        R16Sint => F::R16_SINT,
        Rg16Sint => F::R16G16_SINT,
        Rgba16Sint => F::R16G16B16A16_SINT,
        R16Float => F::R16_SFLOAT,
        Rg16Float => F::R16G16_SFLOAT,
        Rgba16Float => F::R16G16B16A16_SFLOAT,
        R32Uint => F::R32_UINT,
        Rg32Uint => F::R32G32_UINT,
        Rgba32Uint => F::R32G32B32A32_UINT,
        R32Sint => F::R32_SINT,
        Rg32Sint => F::R32G32_SINT,
        Rgba32Sint => F::R32G32B32A32_SINT,
        R32Float => F::R32_SFLOAT,
        Rg32Float => F::R32G32_SFLOAT,
        Rgba32Float => F::R32G32B32A32_SFLOAT,
        Rgb10a2Unorm => F::A2B10G10R10_UNORM_PACK32,
        Rgb10a2Uint => F::A2B10G10R10_UINT_PACK32,
        Rg11b10Ufloat => F::B10G11R11_UFLOAT_PACK32,
        R64Uint => F::R64_UINT,
        R64Sint => F::R64_SINT,
    }
}
