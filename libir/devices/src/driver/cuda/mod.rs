//! CUDA, through the driver API.

mod context;
mod parameters;
mod program;
mod queue;
mod streams;
mod tensor_map;
mod texture;
mod usage;

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys::{self as cu, CUdevice_attribute::*};
use kiln_interp::Image;
use kiln_ir::Texture;

use super::{Call, Code, Driver, EMPTY_BUFFER_BYTES, Properties, Streams, Usage};
use crate::error::{self, Result};
use crate::job::Job;
pub use context::Context;
pub use parameters::Buffers;
pub use program::Program;
pub use queue::Queue;

pub struct Cuda {
    properties: Properties,
    architecture: u32,
    multiprocessors: u32,
    /// For copies and single launches. It does not wait for other streams.
    stream: Owned<cu::CUstream>,
    events: [Owned<cu::CUevent>; 2],
    context: Context,
    /// Keeps the context alive. Last, so that it outlives the rest.
    _retained: Owned<cu::CUdevice>,
}

/// A handle, with the function that destroys it.
pub struct Owned<T: Copy> {
    handle: T,
    destroy: unsafe fn(T) -> cu::CUresult,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's alone, and `destroy` is the function for its kind.
        unsafe { (self.destroy)(self.handle) };
    }
}

/// Calls a function of the driver, and turns its status into a `Result`.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::cuda::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
use cuda;

fn check(function: &str, status: cu::CUresult) -> Result<()> {
    status.result().map_err(|failure| {
        let reason =
            failure.error_string().map_or_else(|_| format!("{status:?}").into(), CStr::to_string_lossy);
        error::device(format!("{reason} (in {function})"))
    })
}

pub struct Buffer {
    pub address: cu::CUdeviceptr,
    memory: Memory,
}

impl Buffer {
    pub fn foreign(address: u64) -> Buffer {
        Buffer { address, memory: Memory::Foreign }
    }
}

enum Memory {
    Device { _allocation: Owned<cu::CUdeviceptr> },
    Mapped { allocation: Owned<*mut c_void>, words: usize },
    Foreign,
}

impl Cuda {
    /// Opens one of the cards that `CUDA_VISIBLE_DEVICES` leaves, in the context that other libraries use too.
    pub fn open(ordinal: u32) -> Result<Cuda> {
        // SAFETY: the library is known to be there before the first call, and each call writes only to the
        // locals that it is given.
        unsafe {
            if !cu::is_culib_present() {
                return Err(error::unavailable("NVIDIA's driver, libcuda, is not installed"));
            }
            let (mut device, mut context) = (0, null_mut());
            cuda!(cuInit(0))?;
            cuda!(cuDeviceGet(&mut device, ordinal as i32))?;
            cuda!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            let retained = Owned { handle: device, destroy: cu::cuDevicePrimaryCtxRelease_v2 };
            let context = Context::new(context);
            let _entered = context.enter()?;

            let attribute = |attribute| {
                let mut value = 0;
                cuda!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value as u32)
            };
            let three = |[x, y, z]: [_; 3]| Result::<_>::Ok([attribute(x)?, attribute(y)?, attribute(z)?]);
            let (mut name, mut memory) = ([0; 256], 0);
            cuda!(cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, device))?;
            cuda!(cuDeviceTotalMem_v2(&mut memory, device))?;
            let architecture = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let warp = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
            let properties = Properties {
                name: "cuda",
                description: format!(
                    "{}, sm_{architecture}",
                    CStr::from_ptr(name.as_ptr()).to_string_lossy()
                ),
                buffer_bytes: memory as u64,
                uniform_bytes: memory as u64,
                // The back end refuses what does not fit in a kernel's parameters.
                push_constant_bytes: u64::MAX,
                workgroup_count: three([
                    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
                ])?,
                workgroup_size: three([
                    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
                ])?,
                workgroup_invocations: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                workgroup_memory_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                    .into(),
                texture_extent: three([
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH,
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                ])?,
                texture_layers: attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS)?,
                texel_buffer_length: 0,
                subgroup_sizes: Some(warp..=warp),
            };
            let event = || {
                let mut handle = null_mut();
                cuda!(cuEventCreate(&mut handle, 0))
                    .map(|()| Owned { handle, destroy: cu::cuEventDestroy_v2 })
            };
            Ok(Cuda {
                properties,
                architecture,
                multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                stream: create_stream()?,
                events: [event()?, event()?],
                context,
                _retained: retained,
            })
        }
    }

    pub fn context(&self) -> Context {
        self.context
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { cuda!(cuStreamSynchronize(self.stream.handle)) }
    }
}

/// Tells the back end which formats `job` gives the storage textures that declare none.
pub fn set_surface_formats(options: &mut kiln::Options, job: &Job) {
    options.ptx.surface_formats.splice(..0, texture::widest_formats());
    options.ptx.surface_formats.extend(texture::given_formats(job));
}

fn create_stream() -> Result<Owned<cu::CUstream>> {
    let mut handle = null_mut();
    // SAFETY: writes only to `handle`.
    unsafe { cuda!(cuStreamCreate(&mut handle, cu::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
    Ok(Owned { handle, destroy: cu::cuStreamDestroy_v2 })
}

fn is_idle(stream: &Owned<cu::CUstream>) -> Result<bool> {
    // SAFETY: the stream is alive.
    match unsafe { cu::cuStreamQuery(stream.handle) } {
        cu::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
        status => check("a kernel", status).map(|()| true),
    }
}

impl Driver for Cuda {
    type Program = Program;
    type Buffer = Buffer;
    type Image = texture::Array;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn enter(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.context.enter()?))
    }

    fn wait_for_queued(&self) -> Result<()> {
        // SAFETY: takes no arguments.
        unsafe { cuda!(cuCtxSynchronize()) }
    }

    fn configure(&self, options: &mut kiln::Options, job: &Job) -> kiln::Target {
        if !job.keep_arch {
            options.ptx.arch = kgen_ptx::Arch::of_card(self.architecture);
        }
        // Code from elsewhere has been compiled with the user's flags alone.
        if job.code.is_none() {
            set_surface_formats(options, job);
        }
        options.target.concurrent_pipes = job.dataflow;
        kiln::Target::Ptx
    }

    fn load(&self, code: Code) -> Result<Program> {
        Program::new(code)
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Buffer> {
        let mut address = 0;
        let allocated = if size == 0 { EMPTY_BUFFER_BYTES } else { size } as usize;
        // SAFETY: the zeroed range lies in the new allocation, which the driver aligns to 256 bytes.
        let buffer = unsafe {
            cuda!(cuMemAlloc_v2(&mut address, allocated))?;
            let allocation = Owned { handle: address, destroy: cu::cuMemFree_v2 };
            if bytes.len() < allocated {
                cuda!(cuMemsetD8Async(address, 0, allocated, self.stream.handle))?;
            }
            Buffer { address, memory: Memory::Device { _allocation: allocation } }
        };
        self.write_buffer(&buffer, 0, bytes)?;
        Ok(buffer)
    }

    fn create_addressed_buffer(&self, size: u64, bytes: &[u8]) -> Result<(Buffer, u64)> {
        let buffer = self.create_buffer(size, bytes)?;
        let address = buffer.address;
        Ok((buffer, address))
    }

    fn write_buffer(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: the driver checks the range, and the copy ends before `bytes` is given back.
            unsafe {
                cuda!(cuMemcpyHtoDAsync_v2(
                    buffer.address + offset,
                    bytes.as_ptr().cast(),
                    bytes.len(),
                    self.stream.handle
                ))?
            };
        }
        self.finish()
    }

    fn read_buffer(&self, buffer: &Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: as in `write_buffer`.
            unsafe {
                cuda!(cuMemcpyDtoHAsync_v2(
                    bytes.as_mut_ptr().cast(),
                    buffer.address + offset,
                    bytes.len(),
                    self.stream.handle
                ))?
            };
        }
        self.finish()
    }

    fn create_image(&self, texture: Texture, image: &Image) -> Result<texture::Array> {
        texture::Array::new(texture, image)
    }

    fn read_image(&self, source: &texture::Array, image: &mut Image) -> Result<()> {
        source.read(image)
    }

    fn launch(&self, program: &mut Program, call: &Call<Cuda>, workgroups: [u32; 3]) -> Result<Duration> {
        let launch = program.prepare(call, workgroups)?;
        let [start, end] = self.events.each_ref().map(|event| event.handle);
        let mut milliseconds = 0.0;
        // SAFETY: the events and the stream are alive, and `launch` lives until its kernel has ended.
        unsafe {
            cuda!(cuLaunchHostFunc(self.stream.handle, Some(pause), std::ptr::null_mut()))?;
            cuda!(cuEventRecord(start, self.stream.handle))?;
            launch.start(self.stream.handle)?;
            cuda!(cuEventRecord(end, self.stream.handle))?;
            if let Err(error) = call.poll(|| is_idle(&self.stream)) {
                std::mem::forget(launch);
                return Err(error.note(format!("while running `{}`", call.entries[0].name)));
            }
            // This also sends what native print has buffered to stdout.
            cuda!(cuCtxSynchronize())?;
            cuda!(cuEventElapsedTime(&mut milliseconds, start, end))?;
        }
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }

    fn usage(&self, program: &mut Program, call: &Call<Cuda>, workgroups: [u32; 3]) -> Result<Usage> {
        usage::usage(&program.prepare(call, workgroups)?)
    }

    fn streams(&self) -> Option<&dyn Streams<Cuda>> {
        Some(self)
    }
}

/// Holds the stream while a launch and its events are queued. Else the time between the events would include the
/// host's own, which is as long as a short kernel's.
extern "C" fn pause(_: *mut std::ffi::c_void) {
    std::thread::sleep(Duration::from_micros(100));
}
