//! Memory that a caller owns.

#![allow(unsafe_code)]

use std::ptr::with_exposed_provenance_mut;

use crate::error::Result;
use crate::{Buffer, Device};

/// A run of bytes, wherever they are.
#[derive(Clone)]
pub struct Memory {
    location: Location,
    pub(super) address: u64,
    pub bytes: u64,
}

#[derive(Clone, PartialEq)]
enum Location {
    Host,
    Cuda(Device),
    /// All of a buffer that has no address.
    Buffer(Buffer),
}

impl Memory {
    /// # Safety
    /// While this value or a clone lives, the bytes can be read and, if they go to a parameter that is written, written.
    pub unsafe fn host(address: usize, bytes: u64) -> Memory {
        Memory { location: Location::Host, address: address as u64, bytes }
    }

    /// # Safety
    /// As for [`Memory::host`], and until a kernel that was queued on it has ended.
    pub unsafe fn cuda(device: Device, address: u64, bytes: u64) -> Memory {
        Memory { location: Location::Cuda(device), address, bytes }
    }

    /// # Safety
    /// As for [`Memory::cuda`].
    pub unsafe fn of(buffer: &Buffer) -> Memory {
        let location = match buffer.cuda_address() {
            Some(_) => Location::Cuda(buffer.device().clone()),
            None => Location::Buffer(buffer.clone()),
        };
        Memory { location, address: buffer.cuda_address().unwrap_or(0), bytes: buffer.size() }
    }

    /// `None` for the host.
    pub fn device(&self) -> Option<&Device> {
        match &self.location {
            Location::Host => None,
            Location::Cuda(device) => Some(device),
            Location::Buffer(buffer) => Some(buffer.device()),
        }
    }

    /// Whether kernels on `device` reach it by its address.
    pub(super) fn is_addressed_on(&self, device: &Device) -> bool {
        matches!(&self.location, Location::Cuda(own) if own == device)
    }

    pub(super) fn overlaps(&self, other: &Memory) -> bool {
        self.address.max(other.address) < self.end().min(other.end()) && self.location == other.location
    }

    pub(super) fn end(&self) -> u64 {
        self.address + self.bytes
    }

    /// All of two runs that overlap.
    pub(super) fn joined(&self, other: &Memory) -> Memory {
        assert!(self.overlaps(other));
        let address = self.address.min(other.address);
        Memory { location: self.location.clone(), address, bytes: self.end().max(other.end()) - address }
    }

    /// As a buffer of its device that starts `before` bytes earlier, which only one with an address can.
    pub(super) fn as_buffer(&self, before: u64) -> Result<Option<Buffer>> {
        match &self.location {
            Location::Host => Ok(None),
            Location::Cuda(device) => {
                Buffer::foreign(device, self.address - before, self.bytes + before).map(Some)
            }
            Location::Buffer(buffer) => Ok(Some(buffer.clone())),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes as usize];
        match self.as_buffer(0)? {
            Some(buffer) => buffer.read(&mut bytes)?,
            // SAFETY: its maker has promised it.
            None => unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(self.pointer(), bytes.len()) },
        }
        Ok(bytes)
    }

    /// Replaces it with the first of `bytes`. It must be a value of a parameter that is written.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let bytes = &bytes[..self.bytes as usize];
        match self.as_buffer(0)? {
            Some(buffer) => buffer.write(bytes)?,
            // SAFETY: its maker has promised it.
            None => unsafe { self.pointer().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
        }
        Ok(())
    }

    fn pointer(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.address as usize)
    }
}
