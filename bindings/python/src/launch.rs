//! What a user calls: `kernel[counts](name=value)`.

use std::sync::Arc;

use kiln_devices::kernel::{self, Purpose, Ran};
use kiln_devices::{Device, DeviceKind, Value, error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};
use serde_json::json;
use smallvec::SmallVec;

use crate::bind::Binder;
use crate::devices::DeviceName;
use crate::entry::Kernel;
use crate::failure::{Failure, Result};
use crate::grid::Grid;
use crate::helpers::helper;
use crate::measure;
use crate::prepared::Prepared;
use crate::source::Made;

/// A kernel with its size. Call it with a keyword for each resource and parameter, and for any option.
#[pyclass(frozen, module = "kiln")]
pub struct Launch {
    /// Several run together, joined by their pipes.
    pub steps: SmallVec<[(Py<Kernel>, Grid); 1]>,
}

#[pymethods]
impl Launch {
    // With no other parameter, not even `py`, PyO3 hands the keywords on without a copy.
    #[pyo3(signature = (*values, **keywords))]
    fn __call__(
        &self,
        values: &Bound<PyTuple>,
        keywords: Option<&Bound<PyDict>>,
    ) -> Result<Option<Py<PyDict>>> {
        if !values.is_empty() {
            return Err(error::bad_request("a kernel takes its arguments by name, as in `x=array`").into());
        }
        let py = values.py();
        let keywords = keywords.cloned().unwrap_or_else(|| PyDict::new(py));
        let made = self.kernel_for(&keywords)?;
        let prepared = self.prepare(&made, &keywords, self.first().source.get().device)?;
        let Some(obstacle) = made.kernel.obstacle(&prepared.device, &prepared.binder.arguments) else {
            return prepared.queue(py).map(|()| None);
        };
        let Ran { outputs, .. } = prepared.run(py, Purpose::Launch, &obstacle)?;
        if outputs.is_empty() {
            return Ok(None);
        }
        let arrived = PyDict::new(py);
        for (name, value) in outputs {
            let Value::Buffer(ty, bytes) = value else { unreachable!("what a pipe carries") };
            let arguments = (json!(ty).to_string(), PyBytes::new(py, &bytes));
            arrived.set_item(name, helper!(py, "_layout", "from_bytes")?.call1(arguments)?)?;
        }
        Ok(Some(arrived.unbind()))
    }

    /// Both launches as one, in which the kernels run together and their pipes join them.
    fn __or__(&self, py: Python, other: &Launch) -> Result<Launch> {
        let (first, second) = (self.first(), other.first());
        let is_alike = first.variant.defines == second.variant.defines
            && first.variant.differentiation == second.variant.differentiation;
        if !first.source.is(&second.source) || !is_alike {
            return Err(error::bad_request(
                "kernels that run together must be of one module, with the same options",
            )
            .into());
        }
        let steps = self.steps.iter().chain(&other.steps);
        Ok(Launch { steps: steps.map(|(kernel, grid)| (kernel.clone_ref(py), grid.clone_ref(py))).collect() })
    }

    /// Counts by source line the memory traffic, bank conflicts and divergence of the PTX. It needs no GPU, and changes no array.
    #[pyo3(signature = (**keywords))]
    fn profile<'py>(
        &self,
        py: Python<'py>,
        keywords: Option<Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        measure::profile(self, &keywords.unwrap_or_else(|| PyDict::new(py)))
    }

    /// Checks and times the launch under each of the `choices` of options, and ranks them. It changes no array.
    #[pyo3(signature = (choices=None, tolerance=None, /, **keywords))]
    fn tune<'py>(
        &self,
        py: Python<'py>,
        choices: Option<Bound<'py, PyAny>>,
        tolerance: Option<f64>,
        keywords: Option<Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let rows = helper!(py, "_measure", "rows_of")?.call1((choices,))?.extract()?;
        measure::tune(self, rows, tolerance, &keywords.unwrap_or_else(|| PyDict::new(py)))
    }
}

impl Launch {
    pub fn first(&self) -> &Kernel {
        self.steps[0].0.get()
    }

    /// The same launch, with these options set.
    pub fn with(&self, py: Python, options: &Bound<PyDict>, merge: Option<[u32; 3]>) -> PyResult<Launch> {
        let step = |(kernel, grid): &(Py<Kernel>, Grid)| {
            Ok((Py::new(py, kernel.get().with(py, Some(options), merge)?)?, grid.clone_ref(py)))
        };
        Ok(Launch { steps: self.steps.iter().map(step).collect::<PyResult<_>>()? })
    }

    /// The kernel under the options among `keywords`.
    pub fn kernel_for(&self, keywords: &Bound<PyDict>) -> Result<Arc<Made>> {
        let (py, first) = (keywords.py(), self.first());
        let (source, mut variant) = (first.source.get(), None);
        let options = first.option_keywords(py);
        if !options.is_empty() {
            for (name, value) in keywords {
                let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
                if options.contains(name) {
                    source.set(
                        &mut variant.get_or_insert_with(|| first.variant.clone()).defines,
                        name,
                        &value,
                    )?;
                }
            }
        }
        if self.steps.len() > 1 {
            let entries = self.steps.iter().map(|(kernel, _)| kernel.get().name().into());
            variant.get_or_insert_with(|| first.variant.clone()).entries = entries.collect();
        }
        match variant {
            Some(variant) => source.kernel(py, &variant),
            None => first.plain(py).cloned(),
        }
    }

    /// Without a `device`, that of the arrays runs it.
    pub fn prepare<'a>(
        &self,
        Made { kernel, values, .. }: &'a Made,
        keywords: &Bound<PyDict>,
        device: Option<DeviceName>,
    ) -> Result<Prepared<'a>> {
        let (py, first, signature) = (keywords.py(), self.first(), &kernel.signature);
        let mut binder = Binder::new(signature);
        for (name, value) in keywords {
            let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
            let mut parameters = signature.named(name).peekable();
            if parameters.peek().is_none() && !first.option_keywords(py).contains(name) {
                return Err(unknown_name(py, first, name, kernel));
            }
            for parameter in parameters {
                binder.bind(parameter, &value)?;
            }
        }
        binder.finish(py, first.name())?;

        let mut workgroups = SmallVec::new();
        for (position, (step, grid)) in self.steps.iter().enumerate() {
            workgroups.push(grid.workgroups(
                step.get(),
                values,
                kernel.workgroup_size(position),
                keywords,
            )?);
        }
        let device = match device {
            Some(name) => name.open(py)?,
            None => device_of_arrays(py, &binder)?,
        };
        Ok(Prepared { kernel, binder, workgroups, device })
    }
}

fn unknown_name(py: Python, called: &Kernel, name: &str, kernel: &kernel::Kernel) -> Failure {
    let entry = called.name();
    let canonical = kernel.signature.parameters.iter().filter(|parameter| parameter.is_canonical);
    let mut error = error::unknown_name(format!("`{entry}` has no resource, parameter or option `{name}`"))
        .note(format!("it takes {}", error::list(canonical.map(|parameter| &parameter.name))));
    let mut options: Vec<_> = called.option_keywords(py).iter().collect();
    options.sort();
    if !options.is_empty() {
        error = error.note(format!("its options are {}", error::list(options)));
    }
    error.into()
}

/// The one device that has any of the arrays, and else the interpreter.
fn device_of_arrays(py: Python, binder: &Binder) -> Result<Device> {
    let mut placed = binder.arrays.iter().filter_map(|used| Some((used.name, used.array.memory.device()?)));
    let Some((first, device)) = placed.next() else {
        return Ok(DeviceName::of(DeviceKind::Cpu, 0).open(py)?);
    };
    match placed.find(|(_, other)| *other != device) {
        None => Ok(device.clone()),
        Some((second, _)) => {
            let error = error::bad_data(format!("`{first}` and `{second}` are on different devices"));
            Err(error.help("with `device=` on the module, what is elsewhere is copied").into())
        }
    }
}
