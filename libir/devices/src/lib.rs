//! Runs a module on the interpreter or on a device, for `krun` and for Python. Internal to Kiln.
//!
//! A [`Device`] is opened once and then runs any number of modules, each with a [`Job`]:
//!
//! ```text
//! let device = Device::open(DeviceKind::Vulkan, &DeviceOptions::default())?;
//! let job = Job::default().bind("src", &[1, 2][..]).bind("dst", &[0, 0][..]).launch("Main", [1; 3]).result("dst");
//! let outcome = device.run(module, &kiln::Options::default(), &job, &mut |line| println!("{line}"), report)?;
//! assert_eq!(outcome.values[0].words(), [2, 4]);
//! ```
//!
//! `runner` follows the job by the source's names and types. It drives a `machine`: the interpreter, or generated
//! code on a `driver`, which knows only the back end's reflection. A [`Program`] is compiled once for many jobs, and
//! [`kernel`] launches programs on a caller's own memory.

pub mod columns;
pub mod data;
mod device;
mod driver;
pub mod error;
pub mod expectation;
pub mod gradient;
mod interface;
mod job;
pub mod kernel;
mod machine;
mod opengl_inputs;
mod profile;
mod program;
mod runner;
pub mod tune;

pub use data::{Data, Value};
pub use device::{Buffer, Device, DeviceKind, DeviceOptions};
pub use driver::defines::warn_of_missing_overrides;
pub use driver::{Usage, exit_at_once};
pub use job::*;
pub use profile::{KernelCounts, LineCounts};
pub use program::Program;
pub use runner::{Launched, Outcome, Timing};
