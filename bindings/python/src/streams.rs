//! The CUDA streams on which a launch's arrays have work queued.

#![allow(unsafe_code)]

use kiln_devices::Device;
use kiln_devices::kernel::Stream;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::helpers::helper;
use crate::view::{Array, Queue};

/// Each once, in the order of the arrays. Without any, it is the one that the caller is working on, if `device` is CUDA's.
pub fn streams_of<'a>(
    py: Python,
    arrays: impl Iterator<Item = &'a Array>,
    device: &Device,
) -> PyResult<SmallVec<[Stream; 2]>> {
    let (mut streams, mut asked) = (SmallVec::<[Stream; 2]>::new(), None);
    // SAFETY: the library that named a stream keeps it, and a device stays open.
    let stream = |device, handle| unsafe { Stream::new(device, handle) };
    for array in arrays {
        let Some((own, ordinal)) = array.memory.device().and_then(|own| Some((own, own.cuda_ordinal()?)))
        else {
            continue;
        };
        let handle = match array.queue {
            Queue::Stream(handle) => handle,
            Queue::Current(exchange) if asked.replace(ordinal) != Some(ordinal) => {
                exchange.current_stream(py, ordinal)?
            }
            Queue::Current(_) | Queue::Unknown => continue,
        };
        let new = stream(own, handle).filter(|new| !streams.contains(new));
        streams.extend(new);
    }
    if let Some(ordinal) = device.cuda_ordinal().filter(|_| streams.is_empty()) {
        streams
            .extend(stream(device, helper!(py, "_arrays", "current_stream")?.call1((ordinal,))?.extract()?));
    }
    Ok(streams)
}
