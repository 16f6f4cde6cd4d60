//! A kernel's parameters, as `cuLaunchKernel` takes them.

use std::ffi::c_void;

use kiln_ir::Diagnostic;
use kiln_ir::reflect::{Kernel, Parameter};
use smallvec::SmallVec;

use super::tensor_map;
use crate::error::Result;

/// What a launch passes for the buffers of the reflection, by their indices there.
pub trait Buffers {
    /// The address and the size.
    fn memory(&self, resource: usize) -> Result<(u64, u64)>;

    /// The push constants. Any bytes that they lack are zero.
    fn value(&self, resource: usize) -> Result<&[u8]>;
}

pub struct Parameters {
    bytes: SmallVec<[u8; 256]>,
    starts: SmallVec<[usize; 16]>,
}

impl Parameters {
    /// `handle` gives the bits of a texture or a comparison.
    pub fn new(
        kernel: &Kernel,
        workgroups: [u32; 3],
        buffers: &impl Buffers,
        mut handle: impl FnMut(Parameter) -> Result<u64>,
    ) -> Result<Parameters> {
        let (mut bytes, mut starts) = (SmallVec::new(), SmallVec::new());
        for &parameter in &kernel.parameters {
            let start = bytes.len();
            starts.push(start);
            match parameter {
                Parameter::Pointer { resource } => {
                    bytes.extend_from_slice(&buffers.memory(resource)?.0.to_le_bytes())
                }
                Parameter::ByteLength { resource } => {
                    bytes.extend_from_slice(&buffers.memory(resource)?.1.to_le_bytes())
                }
                Parameter::Value { resource, size } => {
                    bytes.extend_from_slice(buffers.value(resource)?);
                    bytes.resize(start + size as usize, 0);
                }
                Parameter::WorkgroupCount { axis } => {
                    bytes.extend_from_slice(&workgroups[usize::from(axis)].to_le_bytes())
                }
                Parameter::Texture { .. } | Parameter::Comparison { .. } => {
                    bytes.extend_from_slice(&handle(parameter)?.to_le_bytes())
                }
                Parameter::TensorMap { resource, map } => {
                    let values = kernel.parameters.iter().find_map(|parameter| match *parameter {
                        Parameter::Value { resource, .. } => Some(buffers.value(resource)),
                        _ => None,
                    });
                    let (address, size) = buffers.memory(resource)?;
                    let values = values.transpose()?.unwrap_or_default();
                    bytes.extend_from_slice(&tensor_map::encode(
                        &kernel.tensor_maps[map],
                        address,
                        size,
                        values,
                    )?);
                }
                Parameter::Sampler { .. } => return Err(Diagnostic::bug("a CUDA kernel takes no sampler")),
            }
        }
        Ok(Parameters { bytes, starts })
    }

    /// One for each parameter. The driver only reads through them.
    pub fn pointers(&self) -> SmallVec<[*mut c_void; 16]> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr().cast_mut().cast()).collect()
    }
}
