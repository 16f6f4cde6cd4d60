//! A card's context, on whichever thread calls.

use std::ptr::{null_mut, with_exposed_provenance_mut};

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use cudarc::driver::sys::{self as cu, CUstreamCaptureMode};

use super::cuda;
use crate::error::Result;

/// A handle that is good while its device is open.
#[derive(Clone, Copy, PartialEq)]
pub struct Context(usize);

/// To drop it gives the thread back the context that it had.
pub struct Entered {
    /// What the thread may do while a stream is captured, if that has been changed.
    capture_mode: Option<CUstreamCaptureMode>,
}

impl Context {
    pub(super) fn new(handle: cu::CUcontext) -> Context {
        Context(handle.expose_provenance())
    }

    /// Makes this the thread's context, for work that is no part of any graph that is being captured meanwhile.
    pub(super) fn enter(self) -> Result<Entered> {
        let mut entered = self.push()?;
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: writes only to `mode`.
        unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&mut mode))? };
        entered.capture_mode = Some(mode);
        Ok(entered)
    }

    /// Makes this the thread's context, at no cost if it is already.
    pub(super) fn make_current(self) -> Result<Option<Entered>> {
        let mut current = null_mut();
        // SAFETY: writes only to `current`.
        unsafe { cuda!(cuCtxGetCurrent(&mut current))? };
        (current.addr() != self.0).then(|| self.push()).transpose()
    }

    fn push(self) -> Result<Entered> {
        // SAFETY: the context is alive.
        unsafe { cuda!(cuCtxPushCurrent_v2(with_exposed_provenance_mut(self.0)))? };
        Ok(Entered { capture_mode: None })
    }

    /// Whether what is queued on `stream` goes into a graph.
    ///
    /// # Safety
    /// `stream` must be a stream of this context.
    pub unsafe fn is_capturing(self, stream: usize) -> Result<bool> {
        let (_entered, mut status) = (self.make_current()?, CU_STREAM_CAPTURE_STATUS_NONE);
        // SAFETY: writes only to `status`.
        unsafe { cuda!(cuStreamIsCapturing(with_exposed_provenance_mut(stream), &mut status))? };
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Waits for all that is queued on `stream`.
    ///
    /// # Safety
    /// `stream` must be a stream of this context.
    pub unsafe fn wait_for(self, stream: usize) -> Result<()> {
        let _entered = self.make_current()?;
        // SAFETY: the caller has promised it.
        unsafe { cuda!(cuStreamSynchronize(with_exposed_provenance_mut(stream))) }
    }

    /// Waits for every stream.
    pub fn wait(self) -> Result<()> {
        let _entered = self.make_current()?;
        // SAFETY: takes no arguments.
        unsafe { cuda!(cuCtxSynchronize()) }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: each call writes only to what it is given.
        unsafe {
            if let Some(mode) = &mut self.capture_mode {
                cu::cuThreadExchangeStreamCaptureMode(mode);
            }
            cu::cuCtxPopCurrent_v2(&mut null_mut());
        }
    }
}
