//! Kernels that run together, each on a stream of its own.

use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;

use cudarc::driver::sys::{self as cu, CUfunction_attribute::*};

use super::program::{Launch, Program};
use super::{Buffer, Cuda, Memory, Owned, create_stream, cuda, is_idle};
use crate::driver::{Call, Streams};
use crate::error::{self, Result};

impl Streams<Cuda> for Cuda {
    fn create_mapped_buffer(&self, size: u64) -> Result<Buffer> {
        let (mut handle, mut address) = (null_mut(), 0);
        // SAFETY: the allocation has `size` bytes, and nothing else knows of it yet.
        unsafe {
            cuda!(cuMemHostAlloc(&mut handle, size as usize, cu::CU_MEMHOSTALLOC_DEVICEMAP))?;
            let allocation = Owned { handle, destroy: cu::cuMemFreeHost };
            handle.cast::<u8>().write_bytes(0, size as usize);
            cuda!(cuMemHostGetDevicePointer_v2(&mut address, handle, 0))?;
            Ok(Buffer { address, memory: Memory::Mapped { allocation, words: size as usize / 4 } })
        }
    }

    fn mapped_words<'a>(&self, buffer: &'a Buffer) -> Option<&'a [AtomicU32]> {
        let Memory::Mapped { allocation, words } = &buffer.memory else { return None };
        // SAFETY: the memory is aligned, zeroed and lives as long as the buffer; atomics allow the device's writes.
        Some(unsafe { std::slice::from_raw_parts(allocation.handle.cast(), *words) })
    }

    fn run_together(
        &self,
        program: &mut Program,
        calls: &[(Call<Cuda>, [u32; 3])],
        watch: &mut dyn FnMut(&[bool]) -> Result<()>,
    ) -> Result<()> {
        // Loading a function may wait for the running kernels, so all are loaded before the first starts.
        let launches: Vec<Launch> = calls
            .iter()
            .map(|(call, workgroups)| program.prepare(call, *workgroups))
            .collect::<Result<_>>()?;
        let streams: Vec<_> = launches.iter().map(|_| create_stream()).collect::<Result<_>>()?;
        share_multiprocessors(&launches)?;
        self.check_fit(calls, &launches)?;

        let mut run = || {
            for (launch, stream) in launches.iter().zip(&streams) {
                // SAFETY: the launches are dropped only when every stream is idle.
                unsafe { launch.start(stream.handle)? };
            }
            let mut running = vec![true; streams.len()];
            while running.contains(&true) {
                watch(&running)?;
                for (running, stream) in running.iter_mut().zip(&streams) {
                    *running = *running && !is_idle(stream)?;
                }
            }
            // SAFETY: takes no arguments. It sends what native print has buffered to stdout.
            unsafe { cuda!(cuCtxSynchronize()) }
        };
        run().inspect_err(|_| std::mem::forget((launches, streams)))
    }
}

fn attribute(launch: &Launch, attribute: cu::CUfunction_attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the function's module is alive.
    unsafe { cuda!(cuFuncGetAttribute(&mut value, attribute, launch.function))? };
    Ok(value as usize)
}

/// The driver waits for an idle card to grow local memory, and a multiprocessor must be idle to change its split
/// of cache and shared memory. So both are settled, for all the kernels, beforehand.
fn share_multiprocessors(launches: &[Launch]) -> Result<()> {
    let (mut stack, mut shares) = (0, false);
    for launch in launches {
        stack = stack.max(attribute(launch, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?);
        shares |=
            launch.dynamic_shared_bytes > 0 || attribute(launch, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? > 0;
    }
    // SAFETY: the functions' module is alive, and the only pointer is to a local.
    unsafe {
        let mut limit = 0;
        cuda!(cuCtxGetLimit(&mut limit, cu::CUlimit::CU_LIMIT_STACK_SIZE))?;
        cuda!(cuCtxSetLimit(cu::CUlimit::CU_LIMIT_STACK_SIZE, limit.max(stack)))?;
        for launch in launches {
            let percent = if shares { 100 } else { 25 };
            cuda!(cuFuncSetAttribute(
                launch.function,
                CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                percent
            ))?;
        }
    }
    Ok(())
}

impl Cuda {
    /// A block that waits on a pipe keeps its place, so every block must have one, wherever the others land.
    fn check_fit(&self, calls: &[(Call<Cuda>, [u32; 3])], launches: &[Launch]) -> Result<()> {
        let mut demands = Vec::new();
        for launch in launches {
            let (threads, shared) =
                (launch.block.iter().product::<u32>() as i32, launch.dynamic_shared_bytes as usize);
            let mut resident = 0;
            // SAFETY: the function's module is alive.
            unsafe {
                cuda!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut resident,
                    launch.function,
                    threads,
                    shared
                ))?
            };
            demands.push((launch.grid.map(f64::from).iter().product::<f64>(), f64::from(resident)));
        }
        let multiprocessors = f64::from(self.multiprocessors);
        let blocks: f64 = demands.iter().map(|(blocks, _)| blocks).sum();
        let load: f64 = demands.iter().map(|(blocks, resident)| blocks / resident).sum();
        let fewest = demands.iter().map(|&(_, resident)| resident).fold(f64::MAX, f64::min);
        // Either all would fit if each were of the largest kind, or the load leaves room for the largest somewhere.
        if blocks <= multiprocessors * fewest || load <= multiprocessors * (1.0 - 1.0 / fewest) {
            return Ok(());
        }
        let error = error::past_limit("the kernels do not all fit on the card at once");
        let with_demands = calls.iter().zip(demands).fold(error, |error, ((call, _), (blocks, resident))| {
            let (name, most) = (&call.entries[0].name, resident * multiprocessors);
            error.note(format!(
                "`{name}` has {blocks} blocks, and the card holds {most} of them if it runs alone"
            ))
        });
        Err(with_demands.help("launch fewer workgroups, and let each invocation loop"))
    }
}
