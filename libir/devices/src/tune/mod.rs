//! What every search for the fastest options needs: a check of each trial, and the boxes that are worth a try.

mod boxes;

use std::time::Duration;

use kiln_ir::{Diagnostic, Report, Severity};

pub use self::boxes::{BOXED_ROWS, full_box, takes_boxes, try_boxes};
use crate::error::{self, Result};
use crate::expectation::{Expectation, Wanted};
use crate::{DeviceKind, Launched, Outcome, Repetitions, Usage, Value};

/// One run with one set of options.
pub struct Trial {
    /// `None` unless it ran and was right.
    pub measured: Option<Measured>,
    pub report: Report,
}

#[derive(Clone)]
pub struct Measured {
    /// The sum of the medians of its kernels.
    pub time: Duration,
    pub kernels: Vec<Launched>,
}

impl Trial {
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.report.iter().map(|(diagnostic, _)| diagnostic)
    }

    /// Whether it ran, and gave other values or failed an assert.
    pub fn is_wrong(&self) -> bool {
        let first = self.diagnostics().find(|diagnostic| diagnostic.severity >= Severity::Error);
        first.is_some_and(|error| {
            [error::mismatch("").code, error::failed_assert("").code].contains(&error.code)
        })
    }
}

impl Measured {
    /// Of several kernels, the worst in each respect.
    pub fn usage(&self) -> Usage {
        let all = |field: fn(&Usage) -> Option<u64>| {
            self.kernels.iter().filter_map(move |kernel| field(&kernel.usage))
        };
        Usage {
            registers: all(|usage| usage.registers).max(),
            local_bytes: all(|usage| usage.local_bytes).max(),
            shared_bytes: all(|usage| usage.shared_bytes).max(),
            occupancy_percent: all(|usage| usage.occupancy_percent).min(),
        }
    }
}

impl Repetitions {
    /// The interpreter is slow, and has no clocks or caches to warm.
    pub fn for_tuning(device: DeviceKind) -> Repetitions {
        if device == DeviceKind::Cpu {
            Repetitions { warmup: 0, runs: 1 }
        } else {
            Repetitions { warmup: 3, runs: 11 }
        }
    }
}

/// Holds each trial to the values that are expected or, without any, to those of the first trial that runs.
pub struct Judge {
    pub expectations: Vec<Expectation>,
    pub tolerance: Option<f64>,
}

impl Judge {
    /// `results` are what the trial gave, with their names.
    pub fn judge(&mut self, outcome: Outcome, results: Vec<(String, Value)>) -> Result<Measured> {
        outcome.check_asserts()?;
        if results.is_empty() {
            return Err(error::bad_request("the job writes nothing by which a row could be checked"));
        }
        if self.expectations.is_empty() {
            let expect = |(name, value)| Expectation { name, wanted: Wanted::Value(value) };
            self.expectations.extend(results.into_iter().map(expect));
        } else {
            for expectation in &self.expectations {
                let name = &expectation.name;
                let found = results.iter().find(|(other, _)| other == name);
                let (_, value) = found.ok_or_else(|| error::mismatch(format!("nothing writes `{name}`")))?;
                expectation.check(value, self.tolerance)?;
            }
        }
        let time = outcome.timings.iter().map(|timing| timing.median).sum();
        Ok(Measured { time, kernels: outcome.kernels })
    }
}
