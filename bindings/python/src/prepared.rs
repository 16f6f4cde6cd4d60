//! Runs a launch whose arguments have been checked.

use kiln_devices::kernel::{self, Purpose, Ran, Stream};
use kiln_devices::{Device, error};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::bind::Binder;
use crate::devices::forget_if_broken;
use crate::failure::{self, Failure, Result, detached};
use crate::streams::streams_of;
use crate::view::Producer;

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

    /// Launches and waits. What it prints goes to Python, even if it then fails.
    pub fn run(&self, py: Python, purpose: Purpose, obstacle: &str) -> Result<Ran> {
        self.wait_for_streams(py, obstacle)?;
        let (kernel, arguments, device, workgroups) =
            (self.kernel, &self.binder.arguments, &self.device, &self.workgroups);
        let mut lines = Vec::new();
        let ran = detached(py, |report| {
            kernel.run((device, purpose), workgroups, arguments, &mut |line| lines.push(line.clone()), report)
        });
        failure::show(py, &lines)?;
        if let Err(Failure::Kiln(error)) = &ran {
            forget_if_broken(device, error);
        }
        let ran = ran?;
        if purpose == Purpose::Launch {
            self.binder.write_back(py)?;
        }
        ran.outcome.check_asserts().map_err(|summary| failure::failed_asserts(py, &lines, &summary))?;
        Ok(ran)
    }
}
