//! Loading and linking PTX, and starting its kernels.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr::{null_mut, without_provenance_mut};

use cudarc::driver::sys::{self as cu, CUfunction_attribute::*, CUjit_option::*, CUjitInputType::*};
use kiln_ir::reflect::{Entry, Kernel, Parameter};
use kiln_ir::{Diagnostic, Name};

use super::parameters::{Buffers, Parameters};
use super::texture::comparison_settings;
use super::{Cuda, Owned, cuda};
use crate::driver::{Argument, Call, Code, misfit};
use crate::error::{self, Result};

const LOG_BYTES: usize = 1 << 16;

/// Room for native print, whose buffer overwrites its oldest lines.
const PRINTF_BYTES: usize = 32 << 20;

/// The driver compiles all the kernels of a module, which is most of the wait for a first result. So each of our own
/// becomes a module by itself, when it is first launched.
pub struct Program {
    /// Our PTX, and where each kernel is in it, in the order of the text. Empty if the code has been loaded whole.
    text: Vec<u8>,
    kernels: Vec<Range<usize>>,
    /// By the kernel's symbol; the whole has none.
    modules: Vec<(Option<Name>, Owned<cu::CUmodule>)>,
}

/// A kernel with its arguments.
pub struct Launch {
    pub function: cu::CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    parameters: Parameters,
    _textures: Vec<Owned<u64>>,
}

impl Program {
    pub fn new(Code { bytes, reflection, job, .. }: Code) -> Result<Program> {
        if job.code.is_some() || !job.links.is_empty() {
            let modules = vec![(None, Program::load(bytes, &job.links)?)];
            return Ok(Program { text: Vec::new(), kernels: Vec::new(), modules });
        }
        let unmerged =
            reflection.entry_points.iter().filter_map(|entry| Some(&entry.unmerged.as_ref()?.entry));
        let versions = reflection.entry_points.iter().chain(unmerged);
        let mut kernels: Vec<_> = versions.map(|entry| kernel_of(entry).text.clone()).collect();
        kernels.sort_by_key(|text| text.start);
        Ok(Program { text: bytes.to_vec(), kernels, modules: Vec::new() })
    }

    fn module_of(&mut self, entry: &Entry) -> Result<cu::CUmodule> {
        let has_it = |symbol: &Option<Name>| symbol.as_ref().is_none_or(|symbol| *symbol == entry.symbol);
        if let Some((_, module)) = self.modules.iter().find(|(symbol, _)| has_it(symbol)) {
            return Ok(module.handle);
        }
        let (mut text, mut end) = (Vec::new(), 0);
        for other in self.kernels.iter().filter(|&other| *other != kernel_of(entry).text) {
            text.extend_from_slice(&self.text[end..other.start]);
            end = other.end;
        }
        text.extend_from_slice(&self.text[end..]);
        Ok(self.modules.push_mut((Some(entry.symbol.clone()), Program::load(&text, &[])?)).1.handle)
    }

    fn load(code: &[u8], links: &[(String, Vec<u8>)]) -> Result<Owned<cu::CUmodule>> {
        // The context may be a host's too, so its limit is raised only for code that needs that.
        if !links.is_empty() || String::from_utf8_lossy(code).contains("vprintf") {
            // SAFETY: takes only numbers. It is refused once a kernel has printed, and has then been set before.
            unsafe { cu::cuCtxSetLimit(cu::CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINTF_BYTES) };
        }
        let mut log = vec![0u8; LOG_BYTES];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), without_provenance_mut(LOG_BYTES - 1)];
        let (count, options, values) = (options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr());
        let mut handle = null_mut();
        // SAFETY: the options and the log outlive the linker; text ends in a NUL; the cubin that the linker
        // owns is loaded before the linker is dropped.
        let mut load = || unsafe {
            if links.is_empty() {
                return cuda!(cuModuleLoadDataEx(
                    &mut handle,
                    terminated(code).as_ptr().cast(),
                    count,
                    options,
                    values
                ));
            }
            let mut state = null_mut();
            cuda!(cuLinkCreate_v2(count, options, values, &mut state))?;
            let _linker = Owned { handle: state, destroy: cu::cuLinkDestroy };
            let inputs = links.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
            for (name, bytes) in [("kernel", code)].into_iter().chain(inputs) {
                let kind = input_kind(bytes);
                let mut data = if kind == CU_JIT_INPUT_PTX { terminated(bytes) } else { bytes.to_vec() };
                let name = terminated(name.as_bytes());
                let (size, data) = (data.len(), data.as_mut_ptr().cast());
                cuda!(cuLinkAddData_v2(
                    state,
                    kind,
                    data,
                    size,
                    name.as_ptr().cast(),
                    0,
                    null_mut(),
                    null_mut()
                ))?;
            }
            let (mut cubin, mut size) = (null_mut(), 0);
            cuda!(cuLinkComplete(state, &mut cubin, &mut size))?;
            cuda!(cuModuleLoadData(&mut handle, cubin))
        };
        load().map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            log.lines().fold(error, Diagnostic::note)
        })?;
        Ok(Owned { handle, destroy: cu::cuModuleUnload })
    }

    /// The kernel of `entry`, ready to be launched.
    pub(super) fn function(&mut self, entry: &Entry) -> Result<cu::CUfunction> {
        let (symbol, kernel) = (&entry.symbol, kernel_of(entry));
        let (module, mut function) = (self.module_of(entry)?, null_mut());
        let name = CString::new(symbol.as_str()).unwrap_or_default();
        // SAFETY: the module is alive, and the name ends in a NUL.
        unsafe {
            cuda!(cuModuleGetFunction(&mut function, module, name.as_ptr())).map_err(|cause| {
                error::device(format!("the code lacks the kernel `{symbol}`, or a symbol that it uses"))
                    .note(&cause.message)
            })?;
            if kernel.dynamic_shared_bytes > 0 {
                let bytes = kernel.dynamic_shared_bytes as i32;
                cuda!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes))?;
            }
        }
        Ok(function)
    }

    pub(super) fn prepare(&mut self, call: &Call<Cuda>, workgroups: [u32; 3]) -> Result<Launch> {
        let (entry, kernel) = (call.entries[0], call.kernel()?);
        let mut textures = Vec::new();
        let handle = |parameter| match parameter {
            Parameter::Texture { resource, element, sampler } => {
                let sampled_by =
                    sampler.map_or(call.handle(resource, element), |sampler| call.handle(sampler, 0))?;
                let mut settings = sampled_by.sampler;
                // The code filters comparisons itself, so there `min` and `mag` may differ.
                if sampler.is_some_and(|resource| {
                    kernel.parameters.contains(&Parameter::Comparison { resource, element: 0 })
                }) {
                    settings.min = settings.mag;
                }
                let object = call.image(resource, element)?.object(settings)?;
                Ok(textures.push_mut(object).handle)
            }
            Parameter::Comparison { resource, element } => {
                Ok(comparison_settings(call.handle(resource, element)?.sampler).into())
            }
            _ => unreachable!("a texture or a comparison"),
        };
        let parameters = Parameters::new(kernel, workgroups, call, handle)?;
        Ok(Launch {
            _textures: textures,
            ..Launch::new(self.function(entry)?, entry, workgroups, parameters)
        })
    }
}

impl Buffers for Call<'_, Cuda> {
    fn memory(&self, resource: usize) -> Result<(u64, u64)> {
        self.buffer(resource).map(|(buffer, size)| (buffer.address, size))
    }

    fn value(&self, resource: usize) -> Result<&[u8]> {
        let Argument::Bytes(bytes) = self.argument(resource)? else { return Err(misfit(resource)) };
        Ok(bytes)
    }
}

pub(super) fn kernel_of(entry: &Entry) -> &Kernel {
    entry.kernel.as_ref().expect("each entry point of PTX is a kernel")
}

impl Launch {
    pub(super) fn new(
        function: cu::CUfunction,
        entry: &Entry,
        workgroups: [u32; 3],
        parameters: Parameters,
    ) -> Launch {
        let &Kernel { block, dynamic_shared_bytes, .. } = kernel_of(entry);
        Launch {
            function,
            grid: entry.grid(workgroups),
            block,
            dynamic_shared_bytes,
            parameters,
            _textures: Vec::new(),
        }
    }

    /// # Safety
    /// Its program, its buffers and, if it has textures, this value must live until the kernel has ended.
    pub unsafe fn start(&self, stream: cu::CUstream) -> Result<()> {
        let mut pointers = self.parameters.pointers();
        let pointers = if pointers.is_empty() { null_mut() } else { pointers.as_mut_ptr() };
        let ([gx, gy, gz], [bx, by, bz], shared) = (self.grid, self.block, self.dynamic_shared_bytes);
        // SAFETY: the reflection gives the number and the sizes of the parameters, which the driver copies at once.
        unsafe {
            cuda!(cuLaunchKernel(self.function, gx, gy, gz, bx, by, bz, shared, stream, pointers, null_mut()))
        }
    }
}

fn terminated(text: &[u8]) -> Vec<u8> {
    [text, &[0]].concat()
}

fn input_kind(file: &[u8]) -> cu::CUjitInputType {
    const ELF_MACHINE_CUDA: u8 = 190;
    match file {
        [0x7f, b'E', b'L', b'F', ..] if file.get(18) == Some(&ELF_MACHINE_CUDA) => CU_JIT_INPUT_CUBIN,
        [0x7f, b'E', b'L', b'F', ..] => CU_JIT_INPUT_OBJECT,
        [0x50, 0xed, 0x55, 0xba, ..] => CU_JIT_INPUT_FATBINARY,
        _ if file.starts_with(b"!<arch>") => CU_JIT_INPUT_LIBRARY,
        _ => CU_JIT_INPUT_PTX,
    }
}
