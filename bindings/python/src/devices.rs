//! The devices that this process has opened. Each is opened once, and stays open.

use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::ValueEnum;
use kiln_devices::{Device, DeviceKind, DeviceOptions, error};
use kiln_ir::{Diagnostic, Report};
use pyo3::prelude::*;

use crate::failure::Result;

static OPEN: Mutex<Vec<(DeviceName, Device)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub struct DeviceName {
    pub kind: DeviceKind,
    pub options: DeviceOptions,
}

impl DeviceName {
    pub fn of(kind: DeviceKind, ordinal: u32) -> DeviceName {
        // Only Vulkan has a layer to validate with, and to ask for that takes time.
        let options = if kind == DeviceKind::Vulkan {
            DeviceOptions::default()
        } else {
            DeviceOptions { validate: false, native_print: false, robust_buffers: false, ordinal }
        };
        DeviceName { kind, options }
    }

    /// From `vulkan`, or `cuda:1`.
    pub fn parse(text: &str) -> Result<DeviceName, Diagnostic> {
        let (kind, ordinal) = text.split_once(':').unwrap_or((text, "0"));
        match (DeviceKind::from_str(kind, false), ordinal.parse()) {
            (Ok(kind), Ok(ordinal)) if ordinal == 0 || kind == DeviceKind::Cuda => {
                Ok(DeviceName::of(kind, ordinal))
            }
            _ => {
                let names = error::list(DeviceKind::value_variants().iter().map(|kind| kind.name()));
                Err(error::bad_request(format!("there is no device `{text}`"))
                    .note(format!("the devices are {names}, and `cuda:1` is the second card")))
            }
        }
    }

    pub fn open(self, py: Python) -> Result<Device, Diagnostic> {
        let find = |open: &[(DeviceName, Device)]| {
            open.iter().find(|(name, _)| *name == self).map(|(_, it)| it.clone())
        };
        if let Some(device) = find(&open_devices()) {
            return Ok(device);
        }
        // Not under the lock, which every launch takes. If two threads open one device, the first counts.
        let device = py.detach(|| Device::open(self.kind, &self.options))?;
        let mut open = open_devices();
        let first = find(&open);
        open.extend(first.is_none().then(|| (self, device.clone())));
        Ok(first.unwrap_or(device))
    }
}

fn open_devices() -> MutexGuard<'static, Vec<(DeviceName, Device)>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the next launch open the device anew, if the failure in `report` may have broken it. CUDA gives a process no
/// second try.
pub fn forget_if_broken(device: &Device, report: &Report) {
    if device.kind() != DeviceKind::Cuda && report.iter().any(|(cause, _)| error::may_break_device(cause)) {
        open_devices().retain(|(_, open)| open != device);
    }
}

/// The devices that this machine has, each with its description.
#[pyfunction]
pub fn devices(py: Python) -> Vec<(&'static str, String)> {
    let describe =
        |&kind: &DeviceKind| Some((kind.name(), DeviceName::of(kind, 0).open(py).ok()?.description().into()));
    DeviceKind::value_variants().iter().filter_map(describe).collect()
}

/// Waits for the launches that are queued on CUDA streams, and raises `DeviceError` if one has failed.
#[pyfunction]
pub fn synchronize(py: Python) -> Result<()> {
    let open: Vec<Device> = open_devices().iter().map(|(_, device)| device.clone()).collect();
    Ok(py.detach(|| open.iter().try_for_each(Device::synchronize))?)
}
