//! Memory on a device that outlasts a job.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::{Device, Held};
use crate::data;
use crate::driver::{Driver, cuda};
use crate::error::{self, Result};

/// Its clones are the same memory.
#[derive(Clone)]
pub struct Buffer {
    /// An `Rc` of the driver's buffer.
    held: Arc<Held>,
    size: u64,
    cuda_address: Option<u64>,
}

impl Buffer {
    /// `size` bytes, which start with `bytes` and have zeros after them.
    pub fn new(device: &Device, size: u64, bytes: &[u8]) -> Result<Buffer> {
        let limit = device.properties().buffer_bytes;
        if size > limit {
            return Err(error::past_limit(format!(
                "cannot make a buffer: {}",
                data::past_limit(size, limit)
            )));
        }
        // A target may see a block with padding after it.
        let room = size.next_multiple_of(16);
        let (held, cuda_address) = Held::new(device, |driver| {
            let buffer = driver.create_buffer(room, bytes)?;
            let address = buffer.downcast_ref::<Rc<cuda::Buffer>>().map(|buffer| buffer.address);
            Ok((buffer, address))
        })?;
        Ok(Buffer { held: Arc::new(held), size, cuda_address })
    }

    /// Stands for memory of a CUDA device that someone else owns. The driver checks each copy of it.
    pub fn foreign(device: &Device, address: u64, size: u64) -> Result<Buffer> {
        let (held, ()) = Held::new(device, |_| Ok((Box::new(Rc::new(cuda::Buffer::foreign(address))), ())))?;
        Ok(Buffer { held: Arc::new(held), size, cuda_address: Some(address) })
    }

    pub fn device(&self) -> &Device {
        &self.held.device
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn cuda_address(&self) -> Option<u64> {
        self.cuda_address
    }

    /// Fills `bytes` from the buffer's start, once all the device's work is done.
    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.size);
        self.held.with(|driver, buffer| driver.read_buffer(buffer, bytes))
    }

    /// Replaces the contents, once all the device's work is done.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.size);
        self.held.with(|driver, buffer| driver.write_buffer(buffer, bytes))
    }

    /// For a job that is running on `driver`.
    pub(crate) fn on<D: Driver>(&self, driver: &D) -> Result<Rc<D::Buffer>> {
        let own = self.held.peek(driver).and_then(|buffer| buffer.downcast_ref().cloned());
        own.ok_or_else(|| error::bad_data("the buffer belongs to another device, or to one that was lost"))
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Buffer) -> bool {
        Arc::ptr_eq(&self.held, &other.held)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on {}", self.size, self.device().kind().name())
    }
}
