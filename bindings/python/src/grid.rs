//! The size of a launch.

use kiln_devices::error;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt};

use crate::entry::Kernel;
use crate::failure::Result;
use crate::helpers::helper;

pub struct Grid {
    counts: Counts,
    /// Whether it counts invocations, and not workgroups.
    counts_invocations: bool,
}

enum Counts {
    Fixed([u64; 3]),
    /// A function of the options and the arguments.
    Computed(Py<PyAny>),
}

impl Grid {
    pub fn new(counts: &Bound<PyAny>, counts_invocations: bool) -> Result<Grid> {
        let counts = if counts.is_callable() {
            Counts::Computed(counts.clone().unbind())
        } else {
            Counts::Fixed(axes(counts)?)
        };
        Ok(Grid { counts, counts_invocations })
    }

    pub fn clone_ref(&self, py: Python) -> Grid {
        let counts = match &self.counts {
            Counts::Fixed(counts) => Counts::Fixed(*counts),
            Counts::Computed(function) => Counts::Computed(function.clone_ref(py)),
        };
        Grid { counts, ..*self }
    }

    /// `values` are those of the options, as JSON.
    pub fn workgroups(
        &self,
        kernel: &Kernel,
        values: &str,
        size: [u32; 3],
        keywords: &Bound<PyDict>,
    ) -> Result<[u64; 3]> {
        let py = keywords.py();
        let counts = match &self.counts {
            Counts::Fixed(counts) => *counts,
            Counts::Computed(function) => axes(&helper!(py, "_options", "call_grid")?.call1((
                function,
                values,
                &kernel.options,
                keywords,
            ))?)?,
        };
        Ok(if self.counts_invocations {
            [0, 1, 2].map(|axis| counts[axis].div_ceil(size[axis].into()))
        } else {
            counts
        })
    }
}

/// An integer, or up to three.
fn axes(counts: &Bound<PyAny>) -> Result<[u64; 3]> {
    let listed = if counts.is_instance_of::<PyInt>() { None } else { counts.extract::<Vec<u64>>().ok() };
    match listed.as_deref().ok_or_else(|| counts.extract::<u64>()) {
        Err(Ok(x)) | Ok(&[x]) => Ok([x, 1, 1]),
        Ok(&[x, y]) => Ok([x, y, 1]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => {
            let message =
                format!("a launch has one to three counts, none negative, but was given {}", counts.repr()?);
            Err(error::bad_request(message).into())
        }
    }
}
