//! OpenCL, on the first device that takes SPIR-V.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::time::Duration;

use kiln_interp::{Address, Filter, Image, Sampler};
use kiln_ir::reflect::Parameter;
use kiln_ir::{Channel, Diagnostic, Dimension, Name, Scalar, TexelFormat, Texture};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, CL_FP_DENORM, CL_FP_ROUND_TO_NEAREST, Device};
use opencl3::error_codes::ClError;
use opencl3::kernel::{
    CL_KERNEL_EXEC_INFO_SVM_PTRS, Kernel, create_kernel, set_kernel_arg, set_kernel_exec_info,
};
use opencl3::memory::{self as cl, ClMem};
use opencl3::types::{CL_BLOCKING, CL_TRUE, cl_image_desc, cl_image_format, cl_program};

use super::spirv::Spirv;
use super::{Call, Code, Driver, EMPTY_BUFFER_BYTES, Properties, Usage};
use crate::error::{self, Result};
use crate::job::Job;

pub struct OpenCl {
    queue: CommandQueue,
    /// What addresses may lead to. It is freed with the job, after the buffers that are made of it.
    shared_memory: RefCell<Vec<*mut c_void>>,
    context: Context,
    device: Device,
    properties: Properties,
}

pub struct Program {
    kernels: HashMap<Name, Kernel>,
    program: Built,
}

/// opencl3 has no type for what the linker gives.
struct Built(cl_program);

impl Drop for Built {
    fn drop(&mut self) {
        // SAFETY: this value holds one reference to the program.
        let _ = unsafe { opencl3::program::release_program(self.0) };
    }
}

pub struct DeviceImage {
    image: cl::Image,
    texture: Texture,
}

/// Names the call that failed.
trait Checked<T> {
    fn checked(self, action: &str) -> Result<T>;
}

impl<T, E: Into<ClError>> Checked<T> for Result<T, E> {
    fn checked(self, action: &str) -> Result<T> {
        self.map_err(|status| error::device(format!("OpenCL cannot {action}: {}", status.into())))
    }
}

impl OpenCl {
    pub fn open() -> Result<OpenCl> {
        let platforms = opencl3::platform::get_platforms()
            .map_err(|_| error::unavailable("no OpenCL runtime is installed"))?;
        let device = (platforms.iter())
            .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default())
            .map(Device::new)
            .filter(|device| device.il_version().is_ok_and(|languages| languages.contains("SPIR-V")))
            .min_by_key(|device| device.dev_type().ok() != Some(CL_DEVICE_TYPE_GPU))
            .ok_or_else(|| error::unavailable("no OpenCL device takes SPIR-V"))?;
        let context = Context::from_device(&device).checked("open the device")?;
        let queue =
            CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE).checked("make a queue")?;
        let properties = properties_of(&device).checked("describe the device")?;
        Ok(OpenCl { queue, shared_memory: RefCell::default(), context, device, properties })
    }

    fn check_capabilities(&self, code: &Spirv) -> Result<()> {
        let extensions = self.device.extensions().checked("list extensions")?;
        for capability in &code.capabilities {
            let needed = match capability.as_str() {
                "Float16" => "cl_khr_fp16",
                "Float64" => "cl_khr_fp64",
                "Int64Atomics" => "cl_khr_int64_base_atomics",
                "Shader" => "Vulkan's flavour of SPIR-V",
                _ => continue,
            };
            if !extensions.split(' ').any(|extension| extension == needed) {
                return Err(lacks(needed));
            }
        }
        Ok(())
    }

    /// Checks what the reflection asks of the device's arithmetic.
    fn check_float_support(&self, features: &[String]) -> Result<()> {
        for feature in features {
            let (config, bit) = match feature.as_str() {
                "CL_DEVICE_SINGLE_FP_CONFIG.CL_FP_DENORM" => (self.device.single_fp_config(), CL_FP_DENORM),
                "CL_DEVICE_HALF_FP_CONFIG.CL_FP_DENORM" => (self.device.half_fp_config(), CL_FP_DENORM),
                "CL_DEVICE_HALF_FP_CONFIG.CL_FP_ROUND_TO_NEAREST" => {
                    (self.device.half_fp_config(), CL_FP_ROUND_TO_NEAREST)
                }
                _ => continue,
            };
            if config.checked("describe its arithmetic")? & bit == 0 {
                return Err(lacks(feature));
            }
        }
        Ok(())
    }

    /// Compiles SPIR-V or OpenCL C for the linker.
    fn compile(&self, name: &str, code: &[u8]) -> Result<opencl3::program::Program> {
        let action = format!("compile {name}");
        let mut program = if code.starts_with(&rspirv::spirv::MAGIC_NUMBER.to_le_bytes()) {
            Spirv::read(code)?;
            opencl3::program::Program::create_from_il(&self.context, code).checked(&action)?
        } else {
            let source = str::from_utf8(code)
                .map_err(|_| error::bad_data(format!("{name} is neither SPIR-V nor OpenCL C")))?;
            opencl3::program::Program::create_from_source(&self.context, source).checked(&action)?
        };
        let compiled = program.compile(&[self.device.id()], "", &[], &[]).checked(&action);
        compiled.map_err(|error| self.with_log(error, &program))?;
        Ok(program)
    }

    fn with_log(&self, error: Diagnostic, program: &opencl3::program::Program) -> Diagnostic {
        let log = program.get_build_log(self.device.id()).unwrap_or_default();
        if log.trim().is_empty() { error } else { error.note(log.trim()) }
    }

    fn create_sampler(&self, sampler: Sampler, texture: Option<Texture>) -> Result<cl::Sampler> {
        if sampler.min != sampler.mag || sampler.address.iter().any(|&address| address != sampler.address[0])
        {
            return Err(lacks("samplers with more than one filter or address mode"));
        }
        let filters =
            sampler.mag == Filter::Linear && texture.is_none_or(|texture| texture.scalar() == Scalar::F32);
        let address = match sampler.address[0] {
            Address::Clamp => cl::CL_ADDRESS_CLAMP_TO_EDGE,
            Address::Repeat => cl::CL_ADDRESS_REPEAT,
            Address::Mirror => cl::CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = if filters { cl::CL_FILTER_LINEAR } else { cl::CL_FILTER_NEAREST };
        cl::Sampler::create(&self.context, CL_TRUE, address, filter).checked("make a sampler")
    }

    /// Gives the samplers, which must outlive the launch.
    fn set_arguments(
        &self,
        kernel: &Kernel,
        call: &Call<OpenCl>,
        workgroups: [u32; 3],
    ) -> Result<Vec<cl::Sampler>> {
        let mut samplers = Vec::new();
        let pointer = |handle: *mut c_void| handle.expose_provenance().to_ne_bytes().to_vec();
        for (parameter, index) in call.kernel()?.parameters.iter().zip(0..) {
            let bytes = match *parameter {
                Parameter::Pointer { resource } => pointer(call.buffer(resource)?.0.borrow().get()),
                Parameter::ByteLength { resource } => call.buffer(resource)?.1.to_le_bytes().to_vec(),
                Parameter::Value { resource, size } => call.value(resource, size)?,
                Parameter::TensorMap { .. } => {
                    return Err(Diagnostic::bug("an OpenCL kernel takes no tensor map"));
                }
                Parameter::WorkgroupCount { axis } => workgroups[usize::from(axis)].to_le_bytes().to_vec(),
                Parameter::Texture { resource, element, .. } => {
                    pointer(call.image(resource, element)?.image.get())
                }
                Parameter::Comparison { .. } => {
                    return Err(Diagnostic::bug("OpenCL has no depth comparison"));
                }
                Parameter::Sampler { resource, element } => {
                    let handle = call.handle(resource, element)?;
                    samplers
                        .push(self.create_sampler(handle.sampler, handle.image.map(|image| image.texture))?);
                    pointer(samplers[samplers.len() - 1].get())
                }
            };
            // SAFETY: the runtime copies the bytes, and checks their number against the parameter.
            unsafe { set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast()) }
                .checked(&format!("pass parameter {index} of `{}`", call.entries[0].name))?;
        }
        let shared = self.shared_memory.borrow();
        if !shared.is_empty() {
            // SAFETY: the runtime copies the list, whose allocations are of this context.
            unsafe {
                set_kernel_exec_info(
                    kernel.get(),
                    CL_KERNEL_EXEC_INFO_SVM_PTRS,
                    size_of_val(&shared[..]),
                    shared.as_ptr().cast(),
                )
            }
            .checked("pass the buffers that addresses lead to")?;
        }
        Ok(samplers)
    }
}

fn properties_of(device: &Device) -> opencl3::Result<Properties> {
    let narrow = |size: usize| size.try_into().unwrap_or(u32::MAX);
    let sizes = device.max_work_item_sizes()?;
    Ok(Properties {
        name: "opencl",
        description: format!("{}, {}", device.name()?.trim(), device.version()?.trim()),
        buffer_bytes: device.max_mem_alloc_size()?,
        uniform_bytes: device.max_mem_alloc_size()?,
        push_constant_bytes: device.max_parameter_size()? as u64,
        workgroup_count: [u32::MAX; 3],
        workgroup_size: std::array::from_fn(|axis| sizes.get(axis).copied().map_or(1, narrow)),
        workgroup_invocations: narrow(device.max_work_group_size()?),
        workgroup_memory_bytes: device.local_mem_size()?,
        texture_extent: [
            device.image2d_max_width()?,
            device.image2d_max_height()?,
            device.image3d_max_width()?,
        ]
        .map(narrow),
        texture_layers: narrow(device.image_max_array_size()?),
        texel_buffer_length: 0,
        subgroup_sizes: None,
    })
}

fn lacks(what: impl std::fmt::Display) -> Diagnostic {
    error::unsupported(format!("the opencl device lacks {what}"))
}

impl Driver for OpenCl {
    type Program = Program;
    type Buffer = RefCell<cl::Buffer<u8>>;
    type Image = DeviceImage;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn configure(&self, options: &mut kiln::Options, _: &Job) -> kiln::Target {
        (options.spirv.env, options.spirv.asm) = (kgen_spirv::Env::OpenCl, false);
        // There a subgroup is the lanes of one vector.
        let is_cpu = self.device.dev_type().is_ok_and(|kind| kind == opencl3::device::CL_DEVICE_TYPE_CPU);
        options.spirv.lanes_in_step |=
            is_cpu && self.device.vendor().is_ok_and(|vendor| vendor.starts_with("Intel"));
        kiln::Target::Spirv
    }

    fn load(&self, code: Code) -> Result<Program> {
        let (spirv, job) = (Spirv::specialized(&code)?, code.job);
        self.check_capabilities(&spirv)?;
        self.check_float_support(&code.reflection.features)?;
        let code: &[u8] = bytemuck::cast_slice(&spirv.words);
        let devices = [self.device.id()];
        if job.links.is_empty() {
            let mut program =
                opencl3::program::Program::create_from_il(&self.context, code).checked("load the code")?;
            program
                .build(&devices, "")
                .checked("build the code")
                .map_err(|error| self.with_log(error, &program))?;
            // SAFETY: the program is alive.
            unsafe { opencl3::program::retain_program(program.get()) }.checked("keep the program")?;
            return Ok(Program { kernels: HashMap::new(), program: Built(program.get()) });
        }
        let mut parts = vec![self.compile("the code", code)?];
        for (name, code) in &job.links {
            parts.push(self.compile(name, code)?);
        }
        let handles: Vec<_> = parts.iter().map(opencl3::program::Program::get).collect();
        // SAFETY: the parts are compiled programs of this context. `Program::link` passes the wrong context.
        let linked = unsafe {
            opencl3::program::link_program(self.context.get(), &devices, c"", &handles, None, null_mut())
        };
        let linked = linked.checked("link the code")?;
        Ok(Program { kernels: HashMap::new(), program: Built(linked) })
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Self::Buffer> {
        let allocated = if size == 0 { EMPTY_BUFFER_BYTES } else { size } as usize;
        // SAFETY: no host memory is lent, and the filled range is the new buffer.
        let buffer = unsafe {
            let buffer = cl::Buffer::create(&self.context, cl::CL_MEM_READ_WRITE, allocated, null_mut());
            let mut buffer = buffer.checked(&format!("allocate {size} bytes"))?;
            if bytes.len() < allocated {
                self.queue
                    .enqueue_fill_buffer(&mut buffer, &[0], 0, allocated, &[])
                    .checked("clear a buffer")?;
            }
            RefCell::new(buffer)
        };
        self.write_buffer(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    fn create_addressed_buffer(&self, size: u64, bytes: &[u8]) -> Result<(Self::Buffer, u64)> {
        if self.device.svm_mem_capability() == 0 {
            return Err(lacks("shared virtual memory, which addresses need"));
        }
        let (action, length) = (format!("allocate {size} bytes"), size as usize);
        // SAFETY: the buffer is made of the whole allocation, which outlives it.
        let (buffer, memory) = unsafe {
            let memory =
                cl::svm_alloc(self.context.get(), cl::CL_MEM_READ_WRITE, length, 0).checked(&action)?;
            self.shared_memory.borrow_mut().push(memory);
            let flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_USE_HOST_PTR;
            (RefCell::new(cl::Buffer::create(&self.context, flags, length, memory).checked(&action)?), memory)
        };
        let mut contents = bytes.to_vec();
        contents.resize(length, 0);
        self.write_buffer(&buffer, 0, &contents)?;
        Ok((buffer, memory.expose_provenance() as u64))
    }

    fn end_job(&self) {
        for memory in self.shared_memory.take() {
            // SAFETY: this context allocated it, and no launch is running.
            let _ = unsafe { cl::svm_free(self.context.get(), memory) };
        }
    }

    fn write_buffer(&self, buffer: &Self::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: the call blocks, and the runtime checks the range.
            unsafe {
                self.queue.enqueue_write_buffer(
                    &mut buffer.borrow_mut(),
                    CL_BLOCKING,
                    offset as usize,
                    bytes,
                    &[],
                )
            }
            .checked("write a buffer")?;
        }
        Ok(())
    }

    fn read_buffer(&self, buffer: &Self::Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: the call blocks, and the runtime checks the range.
            unsafe {
                self.queue.enqueue_read_buffer(&buffer.borrow(), CL_BLOCKING, offset as usize, bytes, &[])
            }
            .checked("read a buffer")?;
        }
        Ok(())
    }

    fn create_image(&self, texture: Texture, image: &Image) -> Result<DeviceImage> {
        let image_type = match (texture.dimension, texture.arrayed) {
            _ if texture.multisampled => return Err(lacks("multisampled textures")),
            _ if image.levels.len() > 1 => return Err(lacks("mipmaps")),
            (Dimension::D1, false) => cl::CL_MEM_OBJECT_IMAGE1D,
            (Dimension::D1, true) => cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
            (Dimension::D2, false) => cl::CL_MEM_OBJECT_IMAGE2D,
            (Dimension::D2, true) | (Dimension::Cube, _) => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
            (Dimension::D3, _) => cl::CL_MEM_OBJECT_IMAGE3D,
            (Dimension::Buffer, _) => return Err(lacks("texel buffers")),
        };
        let [image_width, image_height, image_depth] = image.size.map(|extent| extent as usize);
        let description = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size: image.layers as usize,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let missing = || lacks(format!("{} images", image.format.name()));
        let format = format_of(image.format).ok_or_else(missing)?;
        let (flags, texels) =
            (cl::CL_MEM_READ_WRITE | cl::CL_MEM_COPY_HOST_PTR, image.levels[0].as_ptr().cast_mut().cast());
        // SAFETY: the runtime only reads the texels, of which there are as many as the description says.
        match unsafe { cl::Image::create(&self.context, flags, &format, &description, texels) } {
            Err(ClError(opencl3::error_codes::CL_IMAGE_FORMAT_NOT_SUPPORTED)) => Err(missing()),
            created => Ok(DeviceImage { image: created.checked("make an image")?, texture }),
        }
    }

    fn read_image(&self, source: &DeviceImage, image: &mut Image) -> Result<()> {
        let mut region = image.size.map(|extent| extent as usize);
        region[if source.texture.dimension == Dimension::D1 { 1 } else { 2 }] *= image.layers as usize;
        let texels = image.levels[0].as_mut_ptr().cast();
        // SAFETY: the call blocks, and the level has room for the region.
        unsafe {
            self.queue.enqueue_read_image(
                &source.image,
                CL_BLOCKING,
                [0; 3].as_ptr(),
                region.as_ptr(),
                0,
                0,
                texels,
                &[],
            )
        }
        .checked("read an image")
        .map(drop)
    }

    fn launch(&self, program: &mut Program, call: &Call<OpenCl>, workgroups: [u32; 3]) -> Result<Duration> {
        let (symbol, shape) = (&call.entries[0].symbol, call.kernel()?);
        let kernel = match program.kernels.entry(symbol.clone()) {
            Slot::Occupied(made) => made.into_mut(),
            Slot::Vacant(slot) => slot.insert(
                create_kernel(program.program.0, &CString::new(symbol.as_str()).unwrap_or_default())
                    .map(Kernel::new)
                    .checked(&format!("find the kernel `{symbol}`"))?,
            ),
        };
        let _samplers = self.set_arguments(kernel, call, workgroups)?;
        let local = shape.block.map(|extent| extent as usize);
        let grid = call.entries[0].grid(workgroups);
        let global = [0, 1, 2].map(|axis| grid[axis] as usize * local[axis]);
        // SAFETY: every argument is set, and lives until the kernel has ended.
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), 3, null(), global.as_ptr(), local.as_ptr(), &[])
        };
        let action = format!("run `{}`", call.entries[0].name);
        let event = event.checked(&action)?;
        self.queue.flush().checked(&action)?;
        // The status falls to zero, or below on failure.
        call.poll(|| Ok(event.command_execution_status().checked(&action)?.0 <= 0))?;
        event.wait().and_then(|()| self.queue.finish()).checked(&action)?;
        let start = event.profiling_command_start().checked("read its clock")?;
        Ok(Duration::from_nanos(
            event.profiling_command_end().checked("read its clock")?.saturating_sub(start),
        ))
    }

    fn usage(&self, program: &mut Program, call: &Call<OpenCl>, _: [u32; 3]) -> Result<Usage> {
        let (kernel, device) = (program.kernels.get(&call.entries[0].symbol), self.device.id());
        Ok(Usage {
            local_bytes: kernel.and_then(|kernel| kernel.get_private_mem_size(device).ok()),
            shared_bytes: kernel.and_then(|kernel| kernel.get_local_mem_size(device).ok()),
            ..Usage::default()
        })
    }
}

fn format_of(format: TexelFormat) -> Option<cl_image_format> {
    let bits = format.channel_bits();
    let image_channel_data_type = match (format.channel(), bits[0]) {
        (Channel::Unorm, 8) => cl::CL_UNORM_INT8,
        (Channel::Unorm, 16) => cl::CL_UNORM_INT16,
        (Channel::Snorm, 8) => cl::CL_SNORM_INT8,
        (Channel::Snorm, 16) => cl::CL_SNORM_INT16,
        (Channel::Uint, 8) => cl::CL_UNSIGNED_INT8,
        (Channel::Uint, 16) => cl::CL_UNSIGNED_INT16,
        (Channel::Uint, 32) => cl::CL_UNSIGNED_INT32,
        (Channel::Sint, 8) => cl::CL_SIGNED_INT8,
        (Channel::Sint, 16) => cl::CL_SIGNED_INT16,
        (Channel::Sint, 32) => cl::CL_SIGNED_INT32,
        (Channel::Float, 16) => cl::CL_HALF_FLOAT,
        (Channel::Float, 32) => cl::CL_FLOAT,
        _ => return None,
    };
    let image_channel_order = match bits.len() {
        _ if format == TexelFormat::Bgra8Unorm => cl::CL_BGRA,
        1 => cl::CL_R,
        2 => cl::CL_RG,
        _ => cl::CL_RGBA,
    };
    Some(cl_image_format { image_channel_order, image_channel_data_type })
}
