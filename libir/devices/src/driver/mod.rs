//! The device APIs, behind one interface. A driver knows the code and its reflection, and nothing of the IR.
//!
//! Every call returns when the device has finished, so no object is in use when it is dropped. The exception is a
//! launch that runs out of time: its driver is then never dropped, nor anything that the launch uses.

#![allow(unsafe_code)]

pub mod cuda;
pub mod defines;
mod fill;
pub mod opencl;
pub mod opengl;
mod spirv;
pub mod vulkan;
pub mod webgpu;

use std::any::Any;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use kiln_interp::{Image, Sampler};
use kiln_ir::reflect::{Entry, Reflection, Resource};
use kiln_ir::{Diagnostic, Scalar, Texture};

use crate::error::{self, Result};
use crate::job::{DrawState, Job};

/// No API has buffers of no bytes.
const EMPTY_BUFFER_BYTES: u64 = 256;

pub trait Driver: Sized + 'static {
    type Program;
    type Buffer;
    type Image;

    /// Whether a call may have several buffers on one binding, each with its position there.
    const BINDS_BUFFER_ARRAYS: bool = false;

    fn properties(&self) -> &Properties;

    /// Lets this thread call the driver, until the result is dropped. That gives the thread back its own context.
    fn enter(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(()))
    }

    /// Sets the options that suit this device, and says which back end it needs.
    fn configure(&self, options: &mut kiln::Options, job: &Job) -> kiln::Target;

    fn load(&self, code: Code) -> Result<Self::Program>;

    /// A buffer that starts with `bytes`, and has zeros after them.
    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Self::Buffer>;

    /// The same, for a buffer that any launch may reach by the address that comes with it. `size` is not zero.
    fn create_addressed_buffer(&self, _size: u64, _bytes: &[u8]) -> Result<(Self::Buffer, u64)> {
        Err(error::unsupported(format!("the {} device has no buffer addresses", self.properties().name)))
    }

    /// Waits for the launches that were queued past this interface, as only CUDA's can be.
    fn wait_for_queued(&self) -> Result<()> {
        Ok(())
    }

    /// Called once all that a job has made is dropped.
    fn end_job(&self) {}

    fn write_buffer(&self, buffer: &Self::Buffer, offset: u64, bytes: &[u8]) -> Result<()>;

    fn read_buffer(&self, buffer: &Self::Buffer, offset: u64, bytes: &mut [u8]) -> Result<()>;

    fn create_image(&self, texture: Texture, image: &Image) -> Result<Self::Image>;

    /// Replaces the first level of `image`, from which `source` was made.
    fn read_image(&self, source: &Self::Image, image: &mut Image) -> Result<()>;

    /// Gives the time that the device measured.
    fn launch(
        &self,
        program: &mut Self::Program,
        call: &Call<Self>,
        workgroups: [u32; 3],
    ) -> Result<Duration>;

    /// Of a kernel that has been launched with the same arguments.
    fn usage(&self, _: &mut Self::Program, _: &Call<Self>, _workgroups: [u32; 3]) -> Result<Usage> {
        Ok(Usage::default())
    }

    /// `call` has the vertex entry, then the fragment entry.
    fn draw(&self, _: &mut Self::Program, _: &Call<Self>, _: &mut Pass) -> Result<Duration> {
        Err(cannot_draw(self.properties().name))
    }

    /// What native print has sent to the driver, where that does not write it to stdout itself.
    fn take_native_lines(&self) -> Vec<String> {
        Vec::new()
    }

    /// The means to run kernels side by side, if the device promises that.
    fn streams(&self) -> Option<&dyn Streams<Self>> {
        None
    }
}

/// Kernels that run at the same time as each other and as the host.
pub trait Streams<D: Driver> {
    /// A zeroed buffer in the host's memory.
    fn create_mapped_buffer(&self, size: u64) -> Result<D::Buffer>;

    /// The words of a mapped buffer, and `None` for any other.
    fn mapped_words<'a>(&self, buffer: &'a D::Buffer) -> Option<&'a [std::sync::atomic::AtomicU32]>;

    /// Starts the launches if all fit on the device at once, and calls `watch` with which still run, until none does.
    /// The driver's reads and writes do not wait for the launches meanwhile.
    fn run_together(
        &self,
        program: &mut D::Program,
        launches: &[(Call<D>, [u32; 3])],
        watch: &mut dyn FnMut(&[bool]) -> Result<()>,
    ) -> Result<()>;
}

/// A back end's product, or what stands in for it.
pub struct Code<'a> {
    pub bytes: &'a [u8],
    /// Of the generated code.
    pub reflection: &'a Reflection,
    pub job: &'a Job,
    pub options: &'a kiln::Options,
}

/// What a device is, and how much it takes.
#[derive(Clone, Debug)]
pub struct Properties {
    pub name: &'static str,
    pub description: String,
    pub buffer_bytes: u64,
    pub uniform_bytes: u64,
    pub push_constant_bytes: u64,
    pub workgroup_count: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub workgroup_invocations: u32,
    pub workgroup_memory_bytes: u64,
    /// Texels along an axis of a texture of one, two and three dimensions.
    pub texture_extent: [u32; 3],
    pub texture_layers: u32,
    /// Zero if there are none.
    pub texel_buffer_length: u32,
    /// Those that a job may ask for.
    pub subgroup_sizes: Option<RangeInclusive<u32>>,
}

/// What a kernel takes of the device, as far as the driver tells.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Of a thread.
    pub registers: Option<u64>,
    /// Of a thread: spilled registers, and arrays that are indexed at run time.
    pub local_bytes: Option<u64>,
    /// The workgroup memory of a block.
    pub shared_bytes: Option<u64>,
    /// The warps that fit on a multiprocessor at once, out of the most that it can hold.
    pub occupancy_percent: Option<u64>,
}

/// The entry points of one launch or draw, with a value for each resource that they use.
pub struct Call<'a, D: Driver> {
    pub reflection: &'a Reflection,
    pub entries: Vec<&'a Entry>,
    /// With indices into the reflection's resources, and no binding twice.
    pub arguments: Vec<(usize, Argument<'a, D>)>,
    pub timeout: Duration,
}

pub enum Argument<'a, D: Driver> {
    /// With its size.
    Buffer(&'a D::Buffer, u64),
    /// Push constants.
    Bytes(Vec<u8>),
    /// One for each element.
    Handles(Vec<Handle<'a, D>>),
}

pub struct Handle<'a, D: Driver> {
    pub image: Option<&'a D::Image>,
    pub sampler: Sampler,
    /// The image only stands in: another view of the binding has this element's.
    pub is_blank: bool,
}

impl<'a, D: Driver> Call<'a, D> {
    pub fn resources(&self) -> impl Iterator<Item = (&'a Resource, &Argument<'a, D>)> {
        self.arguments.iter().map(|(index, argument)| (&self.reflection.resources[*index], argument))
    }

    fn argument(&self, resource: usize) -> Result<&Argument<'a, D>> {
        let found = self.arguments.iter().find(|(index, _)| *index == resource);
        found.map(|(_, argument)| argument).ok_or_else(|| misfit(resource))
    }

    fn buffer(&self, resource: usize) -> Result<(&'a D::Buffer, u64)> {
        let Argument::Buffer(buffer, size) = *self.argument(resource)? else { return Err(misfit(resource)) };
        Ok((buffer, size))
    }

    /// Exactly `size` bytes of push constants.
    fn value(&self, resource: usize, size: u32) -> Result<Vec<u8>> {
        let Argument::Bytes(bytes) = self.argument(resource)? else { return Err(misfit(resource)) };
        Ok(bytes.iter().copied().chain(std::iter::repeat(0)).take(size as usize).collect())
    }

    fn handle(&self, resource: usize, element: u32) -> Result<&Handle<'a, D>> {
        let Argument::Handles(handles) = self.argument(resource)? else { return Err(misfit(resource)) };
        handles.get(element as usize).ok_or_else(|| misfit(resource))
    }

    fn image(&self, resource: usize, element: u32) -> Result<&'a D::Image> {
        self.handle(resource, element)?.image.ok_or_else(|| misfit(resource))
    }

    fn kernel(&self) -> Result<&'a kiln_ir::reflect::Kernel> {
        self.entries[0].kernel.as_ref().ok_or_else(|| Diagnostic::bug("the reflection describes no kernel"))
    }

    /// The symbol of `entry` among those that the code has. Code from elsewhere keeps the source's name.
    fn symbol<'s>(entry: &Entry, symbols: impl Iterator<Item = &'s str> + Clone) -> Result<&'s str> {
        let find = |name: &str| symbols.clone().find(|symbol| *symbol == name);
        find(&entry.symbol).or_else(|| find(&entry.name)).ok_or_else(|| {
            error::unknown_name(format!(
                "the code has no {} entry point `{}`",
                entry.stage.name(),
                entry.symbol
            ))
            .note(format!("it has {}", error::list(symbols.clone())))
        })
    }

    pub fn timed_out(&self) -> Diagnostic {
        let names = error::list(self.entries.iter().map(|entry| &entry.name));
        error::timed_out(format!("{names} did not end within {} s", self.timeout.as_secs_f64()))
            .help("`--timeout SECONDS` allows more; `--device cpu` shows where an endless loop is")
    }

    /// Waits, for an API that has no timeout of its own.
    fn poll(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !is_done()? {
            if start.elapsed() > self.timeout {
                return Err(self.timed_out());
            }
            std::thread::sleep((start.elapsed() / 16).min(Duration::from_millis(10)));
        }
        Ok(())
    }
}

fn misfit(resource: usize) -> Diagnostic {
    Diagnostic::bug(format!("a kernel parameter does not fit resource {resource} of the reflection"))
}

/// Sends on what native print has left in the C library's buffer, so that it comes before our own output.
pub fn flush_c_output() -> std::io::Result<()> {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> std::ffi::c_int;
    }
    // SAFETY: a null stream means all of them.
    let failure = (unsafe { fflush(std::ptr::null_mut()) } != 0).then(std::io::Error::last_os_error);
    failure.filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
}

/// Ends the process with status 1, without the drivers' exit handlers, which may wait for a launch.
pub fn exit_at_once() -> ! {
    unsafe extern "C" {
        safe fn _exit(status: std::ffi::c_int) -> !;
    }
    _exit(1)
}

/// Has the process, whenever it ends, do without the exit handlers that are known so far. A driver's may wait for a
/// launch that hangs.
pub fn skip_exit_handlers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            safe fn _exit(status: c_int) -> !;
            safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            _ = flush_c_output();
            _exit(status)
        }
        on_exit(leave, std::ptr::null_mut());
    }
}

pub fn cannot_draw(device: &str) -> Diagnostic {
    error::unsupported(format!("the {device} device cannot draw"))
        .help("use `--device cpu`, `vulkan`, `webgpu` or `opengl`")
}

/// The inputs and the targets of a draw.
pub struct Pass {
    pub state: DrawState,
    pub streams: Vec<VertexStream>,
    pub indices: Option<Vec<u32>>,
    /// Or indices.
    pub vertices: u32,
    pub instances: u32,
    /// By location. The driver fills them, and `depth`.
    pub colors: Vec<Option<Image>>,
    pub depth: Image,
}

/// The values of one input of the vertex stage.
pub struct VertexStream {
    pub bytes: Vec<u8>,
    pub stride: u32,
    pub per_instance: bool,
    pub attributes: Vec<Attribute>,
}

pub struct Attribute {
    pub location: u32,
    pub offset: u32,
    pub scalar: Scalar,
    pub lanes: u8,
}
