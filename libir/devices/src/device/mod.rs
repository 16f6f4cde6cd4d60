//! An open device, which any number of threads share.

mod buffer;
mod shared;

use std::sync::Arc;

use kiln_ir::Diagnostic;
use kiln_passes::PrintMode;

pub use self::buffer::Buffer;
pub(crate) use self::shared::Held;
use self::shared::Shared;
use crate::driver::Properties;
use crate::driver::cuda::{Context, Cuda};
use crate::driver::opencl::OpenCl;
use crate::driver::opengl::OpenGl;
use crate::driver::vulkan::Vulkan;
use crate::driver::webgpu::WebGpu;
use crate::error;
use crate::machine::cpu;
use crate::program::AnyDriver;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum DeviceKind {
    /// The interpreter, which finds races and other faults
    #[default]
    Cpu,
    /// Our SPIR-V
    Vulkan,
    /// Our WGSL, through wgpu
    WebGpu,
    /// Our PTX, through NVIDIA's driver
    Cuda,
    /// Our Kernel SPIR-V
    OpenCl,
    /// Our GLSL, through EGL
    OpenGl,
}

impl DeviceKind {
    pub fn name(self) -> &'static str {
        ["cpu", "vulkan", "webgpu", "cuda", "opencl", "opengl"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceOptions {
    /// Whether an error of Vulkan's validation layer fails the run. By default, if `KRUN_VALIDATE` is 1.
    pub validate: bool,
    /// Vulkan has to know before it starts.
    pub native_print: bool,
    /// Likewise: the code leaves the bounds of buffers to the driver.
    pub robust_buffers: bool,
    /// Which card, on CUDA.
    pub ordinal: u32,
}

impl DeviceOptions {
    /// Asks for what code that is compiled with `options` needs.
    pub fn fit(&mut self, options: &kiln::Options) {
        self.validate |= options.target.validate;
        self.native_print = options.target.print == PrintMode::Native;
        self.robust_buffers = options.spirv.robust_buffers;
    }
}

impl Default for DeviceOptions {
    fn default() -> DeviceOptions {
        DeviceOptions {
            validate: std::env::var_os("KRUN_VALIDATE").is_some_and(|value| value == "1"),
            native_print: false,
            robust_buffers: false,
            ordinal: 0,
        }
    }
}

/// An open device. Its clones are the same device, which closes with the last of them and of its programs and buffers.
/// It serves one thread at a time, unless it is the interpreter.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

impl Device {
    /// The error is one line.
    pub fn open(kind: DeviceKind, options: &DeviceOptions) -> Result<Device, Diagnostic> {
        Device::connect(kind, options).map_err(|cause| {
            error::unavailable(format!("the {} device is unavailable: {}", kind.name(), cause.message))
        })
    }

    /// One line for `--list-devices`.
    pub fn probe(kind: DeviceKind, options: &DeviceOptions) -> String {
        match Device::connect(kind, options) {
            Ok(device) => format!("{}: {}\n", kind.name(), device.description()),
            Err(cause) => format!("{}: unavailable: {}\n", kind.name(), cause.message),
        }
    }

    fn connect(kind: DeviceKind, options: &DeviceOptions) -> Result<Device, Diagnostic> {
        let driver: Option<Box<dyn AnyDriver>> = match kind {
            DeviceKind::Cpu => None,
            DeviceKind::Vulkan => Some(Box::new(Vulkan::open(options)?)),
            DeviceKind::WebGpu => Some(Box::new(WebGpu::open()?)),
            DeviceKind::Cuda => Some(Box::new(Cuda::open(options.ordinal)?)),
            DeviceKind::OpenCl => Some(Box::new(OpenCl::open()?)),
            DeviceKind::OpenGl => Some(Box::new(OpenGl::open()?)),
        };
        let properties = driver.as_ref().map_or_else(cpu::properties, |driver| driver.properties().clone());
        Ok(Device(Arc::new(Shared::new(kind, options.ordinal, properties, driver))))
    }

    pub fn kind(&self) -> DeviceKind {
        self.0.kind
    }

    pub fn description(&self) -> &str {
        &self.0.properties.description
    }

    /// Waits for the launches that are queued, and fails if one has.
    pub fn synchronize(&self) -> Result<(), Diagnostic> {
        self.cuda_context().map_or(Ok(()), Context::wait)
    }

    /// Which card this is, if it is CUDA's.
    pub fn cuda_ordinal(&self) -> Option<u32> {
        self.cuda_context().map(|_| self.0.ordinal)
    }

    pub(crate) fn cuda_context(&self) -> Option<Context> {
        self.0.cuda_context
    }

    pub(crate) fn properties(&self) -> &Properties {
        &self.0.properties
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
