//! What a kernel takes of a multiprocessor, as the driver tells it.

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
use cudarc::driver::sys::CUfunction_attribute::*;

use super::cuda;
use super::program::Launch;
use crate::driver::Usage;
use crate::error::Result;

const WARP_THREADS: u32 = 32;

pub fn usage(launch: &Launch) -> Result<Usage> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: writes only to `value`.
        unsafe { cuda!(cuFuncGetAttribute(&mut value, attribute, launch.function)) }.map(|()| value as u64)
    };
    let (threads, dynamic_bytes) = (launch.block.iter().product::<u32>(), launch.dynamic_shared_bytes);
    let (mut device, mut most_threads, mut blocks) = (0, 0, 0);
    // SAFETY: each call writes only to the local that it is given.
    unsafe {
        cuda!(cuCtxGetDevice(&mut device))?;
        cuda!(cuDeviceGetAttribute(
            &mut most_threads,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            device
        ))?;
        cuda!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut blocks,
            launch.function,
            threads as i32,
            dynamic_bytes as usize
        ))?;
    }
    let resident_threads = blocks as u32 * threads.next_multiple_of(WARP_THREADS);
    Ok(Usage {
        registers: Some(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?),
        local_bytes: Some(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?),
        shared_bytes: Some(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? + u64::from(dynamic_bytes)),
        occupancy_percent: (100 * u64::from(resident_threads)).checked_div(most_threads as u64),
    })
}
