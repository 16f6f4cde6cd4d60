//! Runs a launch whose arguments have been checked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use kiln_devices::kernel::{self, Purpose, Ran, Run, Stream};
use kiln_devices::{Device, DeviceKind, error};
use kiln_ir::reflect::Line;
use kiln_ir::{Failed, Report};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::bind::Binder;
use crate::devices::forget_if_broken;
use crate::failure::{self, Result, detached};
use crate::streams::streams_of;
use crate::view::Producer;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Prepared<'a> {
    pub kernel: &'a kernel::Kernel,
    pub binder: Binder<'a>,
    pub workgroups: SmallVec<[[u64; 3]; 1]>,
    pub device: Device,
}

impl Prepared<'_> {
    fn streams(&self, py: Python) -> PyResult<SmallVec<[Stream; 2]>> {
        streams_of(py, self.binder.arrays.iter().map(|used| &*used.array), &self.device)
    }

    /// Launches on the stream of the first tensor. It waits only if another tensor's producer would not.
    pub fn queue(&self, py: Python) -> Result<()> {
        let streams = self.streams(py)?;
        let (&stream, others) = streams.split_first().expect("a CUDA device has a stream");
        let is_foreign = self
            .binder
            .arrays
            .iter()
            .any(|used| used.array.producer == Producer::Foreign && used.array.memory.device().is_some());
        let (kernel, arguments, device, workgroups) =
            (self.kernel, &self.binder.arguments, &self.device, self.workgroups[0]);
        let queued = match kernel.find_queued(device, arguments)? {
            Some(queued) => queued,
            None => detached(py, |report| kernel.queued(device, arguments, report))?,
        };
        py.detach(|| {
            others.iter().try_for_each(|other| other.wait())?;
            queued.launch(kernel, (device, stream), workgroups, arguments)?;
            if is_foreign || !others.is_empty() { stream.wait() } else { Ok(()) }
        })?;
        Ok(self.binder.write_back(py)?)
    }

    /// Waits for the work that is queued on the arguments. `obstacle` says why.
    pub fn wait_for_streams(&self, py: Python, obstacle: &str) -> Result<()> {
        for stream in self.streams(py)? {
            if stream.is_capturing()? {
                let error =
                    error::bad_request(format!("a CUDA graph cannot capture this launch, since {obstacle}"));
                return Err(error.note("such a launch has to be waited for").into());
            }
            py.detach(|| stream.wait())?;
        }
        Ok(())
    }

    /// Runs the job without the interpreter's lock. The outer error is one that a signal's handler has raised.
    pub fn run_job(
        &self,
        py: Python,
        purpose: Purpose,
        lines: &mut Vec<Line>,
        report: &mut Report,
    ) -> Result<Result<Ran, Failed>> {
        let (kernel, arguments, workgroups) = (self.kernel, &self.binder.arguments, &self.workgroups);
        let interrupt = &Arc::new(AtomicBool::new(false));
        let run = Run { device: &self.device, purpose, interrupt };
        let mut work = || {
            let mut print = |line: &Line| lines.push(line.clone());
            kiln::guarded(|_| Ok(kernel.run(run, workgroups, arguments, &mut print, report)))
                .map(|(ran, _)| ran)
        };
        let ran = match self.device.kind() {
            DeviceKind::Cpu => py.detach(|| watching_signals(work, interrupt))??,
            _ => py.detach(&mut work)?,
        };
        if ran.is_err() {
            forget_if_broken(&self.device, report);
        }
        Ok(ran)
    }

    /// Launches and waits. What it prints goes to Python, even if it then fails.
    pub fn run(&self, py: Python, purpose: Purpose, obstacle: &str) -> Result<Ran> {
        self.wait_for_streams(py, obstacle)?;
        let (mut lines, mut report) = (Vec::new(), Report::default());
        let ran = self.run_job(py, purpose, &mut lines, &mut report)?;
        failure::show(py, &lines)?;
        let ran = ran.map_err(|Failed| kiln::Error::from_report(&report))?;
        failure::warn(py, &report)?;
        if purpose == Purpose::Launch {
            self.binder.write_back(py)?;
        }
        ran.outcome.check_asserts().map_err(|summary| failure::failed_asserts(py, &lines, &summary))?;
        Ok(ran)
    }
}

/// Runs `work` on another thread, since only this one may be Python's main thread, which handles Ctrl-C.
fn watching_signals<T: Send>(work: impl FnOnce() -> T + Send, interrupt: &AtomicBool) -> PyResult<T> {
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn_scoped(scope, move || _ = sender.send(work()))?;
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return Ok(outcome.expect("the work catches its panics")),
            }
            Python::attach(|py| py.check_signals())
                .inspect_err(|_| interrupt.store(true, Ordering::Relaxed))?;
        }
    })
}
