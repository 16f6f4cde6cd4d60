//! Vulkan 1.3, through ash.

mod context;
mod descriptors;
mod draw;
mod features;
mod flexible_matrices;
mod memory;
mod program;
mod subpass;

use std::rc::Rc;
use std::time::Duration;

use ash::vk;
use kiln_interp::Image;
use kiln_ir::{Diagnostic, Dimension, Texture};

use super::{Call, Code, Driver, EMPTY_BUFFER_BYTES, Pass, Properties};
use crate::DeviceOptions;
use crate::error::{self, Result};
use crate::job::Job;
use context::Context;
use memory::{Buffer, DeviceImage, Texels};
use program::Program;

pub struct Vulkan {
    context: Rc<Context>,
    properties: Properties,
}

/// Names the call that failed.
trait Checked<T> {
    fn checked(self, action: &str) -> Result<T>;
}

impl<T> Checked<T> for ash::prelude::VkResult<T> {
    fn checked(self, action: &str) -> Result<T> {
        self.map_err(|status| error::device(format!("Vulkan cannot {action}: {status:?}")))
    }
}

impl Vulkan {
    pub fn open(options: &DeviceOptions) -> Result<Vulkan> {
        let context = Rc::new(Context::new(options)?);
        Ok(Vulkan { properties: context.support.properties(), context })
    }
}

impl Driver for Vulkan {
    type Program = Program;
    type Buffer = Buffer;
    type Image = Texels;

    const BINDS_BUFFER_ARRAYS: bool = true;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn configure(&self, options: &mut kiln::Options, job: &Job) -> kiln::Target {
        if options.spirv.coop_shapes.is_empty() {
            options.spirv.coop_shapes.clone_from(&self.context.support.matrix_shapes);
        }
        let flexible = &self.context.support.flexible_matrices;
        if options.spirv.coop_granularities.is_empty() && !flexible.granularities.is_empty() {
            options.spirv.coop_granularities.clone_from(&flexible.granularities);
            options.spirv.coop_longest.get_or_insert(flexible.longest);
        }
        options
            .spirv
            .coop_lanes
            .get_or_insert(job.subgroup_size.unwrap_or(self.context.support.widest_subgroup()));
        options.spirv.maximal_reconvergence |= self.context.support.reconverges();
        options.spirv.vary_addresses |= self.context.support.is_lavapipe;
        options.spirv.lanes_in_step |= self.context.support.is_lavapipe;
        options.spirv.asm = false;
        kiln::Target::Spirv
    }

    fn load(&self, code: Code) -> Result<Program> {
        Program::new(&self.context, code)
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Buffer> {
        let allocated = if size == 0 { EMPTY_BUFFER_BYTES } else { size.next_multiple_of(4) };
        let buffer = Buffer::new(&self.context, allocated, vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
        if (bytes.len() as u64) < allocated {
            // SAFETY: the buffer outlives the submission.
            self.context.submit(|device, commands| unsafe {
                device.cmd_fill_buffer(commands, buffer.handle(), 0, vk::WHOLE_SIZE, 0);
            })?;
        }
        self.write_buffer(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    fn create_addressed_buffer(&self, size: u64, bytes: &[u8]) -> Result<(Buffer, u64)> {
        let buffer = self.create_buffer(size, bytes)?;
        buffer.address().map(|address| (buffer, address))
    }

    fn write_buffer(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let region = vk::BufferCopy { src_offset: 0, dst_offset: offset, size: bytes.len() as u64 };
        // SAFETY: the caller keeps the range inside the buffer.
        memory::upload(&self.context, bytes, |device, commands, staging| unsafe {
            device.cmd_copy_buffer(commands, staging, buffer.handle(), &[region]);
        })
    }

    fn read_buffer(&self, buffer: &Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let region = vk::BufferCopy { src_offset: offset, dst_offset: 0, size: bytes.len() as u64 };
        // SAFETY: the caller keeps the range inside the buffer.
        memory::download(&self.context, bytes, |device, commands, staging| unsafe {
            device.cmd_copy_buffer(commands, buffer.handle(), staging, &[region]);
        })
    }

    fn create_image(&self, texture: Texture, image: &Image) -> Result<Texels> {
        if texture.dimension == Dimension::Buffer {
            let buffer = self.create_buffer(image.levels[0].len() as u64, &image.levels[0])?;
            return Ok(Texels::Buffer(buffer.view(texture, image)?, buffer));
        }
        let usage = match texture.attachment {
            Some(_) => vk::ImageUsageFlags::INPUT_ATTACHMENT,
            None if texture.is_storage() => vk::ImageUsageFlags::STORAGE,
            None => vk::ImageUsageFlags::SAMPLED,
        };
        if texture.multisampled {
            return draw::create_multisampled(self, texture, image, usage);
        }
        let created = DeviceImage::new(&self.context, texture, image, usage)?;
        created.fill(image)?;
        Ok(Texels::Image(created))
    }

    fn read_image(&self, source: &Texels, image: &mut Image) -> Result<()> {
        match source {
            Texels::Image(source) => source.read(image),
            Texels::Buffer(_, source) => self.read_buffer(source, 0, &mut image.levels[0]),
        }
    }

    fn launch(&self, program: &mut Program, call: &Call<Vulkan>, workgroups: [u32; 3]) -> Result<Duration> {
        let [x, y, z] = call.entries[0].grid(workgroups);
        let pipeline = program.compute_pipeline(call)?;
        let bindings = pipeline.layout.bind(call)?;
        // SAFETY: the pipeline and all that is bound outlive the submission.
        self.context.submit_timed(call, |device, commands| unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline.pipeline.handle);
            bindings.record(commands, vk::PipelineBindPoint::COMPUTE);
            device.cmd_dispatch(commands, x, y, z);
        })
    }

    fn draw(&self, program: &mut Program, call: &Call<Vulkan>, pass: &mut Pass) -> Result<Duration> {
        draw::draw(self, program, call, pass)
    }

    fn take_native_lines(&self) -> Vec<String> {
        self.context.take_printed()
    }
}

fn lacks(what: impl std::fmt::Display) -> Diagnostic {
    error::unsupported(format!("the vulkan device lacks {what}"))
}
