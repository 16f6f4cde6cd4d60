//! What a user calls: `kernel[counts](name=value)`.

use std::sync::{Arc, OnceLock};

use kiln_devices::kernel::{self, Purpose, Ran, Stream, Target};
use kiln_devices::{Device, DeviceKind, Value, error};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};
use serde_json::json;
use smallvec::{SmallVec, smallvec};

use crate::bind::Binder;
use crate::devices::{DeviceName, forget_if_broken};
use crate::failure::{self, Failure, Result, detached};
use crate::helpers::helper;
use crate::measure;
use crate::source::{Source, Variant};
use crate::view::{Producer, current_stream};

/// A compute entry point of a module. `kernel[x, y, z]` and `kernel.over(x, y, z)` give a `Launch`.
#[pyclass(frozen, module = "kiln")]
pub struct Kernel {
    pub source: Py<Source>,
    pub variant: Variant,
    /// The options of `variant`, as Python gave them.
    #[pyo3(get, name = "_options")]
    options: Py<PyDict>,
    /// What runs unless a launch sets options.
    plain: OnceLock<Arc<kernel::Kernel>>,
    /// The options that a keyword cannot set, since a parameter has their name.
    hidden: OnceLock<Vec<String>>,
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (source, entry, options, merge=None))]
    fn new(
        source: Py<Source>,
        entry: String,
        options: &Bound<PyDict>,
        merge: Option<[u32; 3]>,
    ) -> PyResult<Kernel> {
        let variant = Variant { entries: vec![entry], defines: source.get().defines(options)?, merge };
        Ok(Kernel {
            source,
            variant,
            options: options.copy()?.unbind(),
            plain: OnceLock::new(),
            hidden: OnceLock::new(),
        })
    }

    /// The entry point's name.
    #[getter]
    fn name(&self) -> &str {
        &self.variant.entries[0]
    }

    /// Invocations in a workgroup, along x, y and z.
    #[getter]
    fn workgroup_size(&self, py: Python) -> Result<(u32, u32, u32)> {
        Ok(self.plain(py)?.workgroup_size(0).into())
    }

    /// A launch of so many workgroups.
    fn __getitem__(kernel: Py<Kernel>, counts: &Bound<PyAny>) -> Result<Launch> {
        Ok(Launch { steps: smallvec![(kernel, Grid::new(counts, false)?)] })
    }

    /// A launch of enough workgroups for so many invocations.
    #[pyo3(signature = (*counts))]
    fn over(kernel: Py<Kernel>, counts: &Bound<PyTuple>) -> Result<Launch> {
        let counts = if counts.len() == 1 { counts.get_item(0)? } else { counts.clone().into_any() };
        Ok(Launch { steps: smallvec![(kernel, Grid::new(&counts, true)?)] })
    }

    #[pyo3(signature = (*_values, **_named))]
    fn __call__(&self, _values: &Bound<PyTuple>, _named: Option<&Bound<PyDict>>) -> Result<()> {
        let name = self.name();
        let error = error::bad_request(format!("a launch of `{name}` needs a size"));
        Err(error.help(format!("call `{name}[workgroups](..)` or `{name}.over(invocations)(..)`")).into())
    }

    /// The same kernel, with these options set.
    #[pyo3(signature = (**options))]
    fn specialize(&self, py: Python, options: Option<&Bound<PyDict>>) -> PyResult<Kernel> {
        self.with(py, options, self.variant.merge)
    }

    /// Registers the kernel as a PyTorch operator, and gives that.
    #[pyo3(signature = (*values, **named))]
    fn as_torch_op<'py>(
        kernel: Bound<'py, Kernel>,
        values: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let values: Vec<_> = [kernel.as_any().clone()].into_iter().chain(values).collect();
        helper!(kernel.py(), "_torch", "register")?.call(PyTuple::new(kernel.py(), values)?, named)
    }

    /// The parameters that give each resource once, as JSON.
    fn _parameters(&self, py: Python) -> Result<String> {
        let kernel = self.plain(py)?;
        let describe = |parameter: &kernel::Parameter| {
            let kind = match parameter.target {
                Target::Buffer(resource) | Target::Member { resource, .. }
                    if kernel.signature.resources[resource].resource.space.is_storage() =>
                {
                    "array"
                }
                Target::Buffer(_) | Target::Member { .. } => "value",
                Target::Handle(_) => "handle",
                Target::Buffers(_) | Target::Pipe | Target::Unused => "other",
            };
            json!({ "name": parameter.name, "type": parameter.ty, "kind": kind, "is_written": parameter.is_written })
        };
        let canonical = kernel.signature.parameters.iter().filter(|parameter| parameter.is_canonical);
        let parameters: Vec<_> = canonical.map(describe).collect();
        Ok(json!({ "parameters": parameters, "writes_by_address": kernel.signature.writes_by_address })
            .to_string())
    }

    fn __repr__(&self, py: Python) -> String {
        let options: String =
            self.options.bind(py).iter().map(|(name, value)| format!(", {name}={value}")).collect();
        format!("<kiln.Kernel {}{options}>", self.name())
    }
}

impl Kernel {
    pub fn with(
        &self,
        py: Python,
        options: Option<&Bound<PyDict>>,
        merge: Option<[u32; 3]>,
    ) -> PyResult<Kernel> {
        let all = self.options.bind(py).copy()?;
        options.map(|options| all.update(options.as_mapping())).transpose()?;
        Kernel::new(self.source.clone_ref(py), self.name().into(), &all, merge)
    }

    fn hides(&self, py: Python, option: &str) -> bool {
        if self.hidden.get().is_none() {
            let signature = self.plain(py).ok().map(|kernel| &kernel.signature);
            let is_used = |name: &&String| {
                signature.is_some_and(|it| it.named(name).any(|it| it.target != Target::Unused))
            };
            _ = self.hidden.set(self.source.get().option_types.keys().filter(is_used).cloned().collect());
        }
        self.hidden.get().into_iter().flatten().any(|name| name == option)
    }

    fn plain(&self, py: Python) -> Result<&Arc<kernel::Kernel>> {
        if self.plain.get().is_none() {
            _ = self.plain.set(self.source.get().kernel(py, &self.variant)?);
        }
        Ok(self.plain.get().expect("it has just been set"))
    }
}

/// The size of a launch.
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
    fn new(counts: &Bound<PyAny>, counts_invocations: bool) -> Result<Grid> {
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

    fn workgroups(&self, kernel: &Kernel, size: [u32; 3], keywords: &Bound<PyDict>) -> Result<[u64; 3]> {
        let py = keywords.py();
        let counts = match &self.counts {
            Counts::Fixed(counts) => *counts,
            Counts::Computed(function) => axes(&helper!(py, "_options", "call_grid")?.call1((
                function,
                &kernel.source,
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

/// A kernel with its size. Call it with a keyword for each resource and parameter, and for any option.
#[pyclass(frozen, module = "kiln")]
pub struct Launch {
    /// Several run together, joined by their pipes.
    pub steps: SmallVec<[(Py<Kernel>, Grid); 1]>,
}

/// A launch whose arguments have been checked.
pub struct Prepared<'a> {
    pub kernel: &'a kernel::Kernel,
    pub binder: Binder<'a>,
    pub workgroups: SmallVec<[[u64; 3]; 1]>,
    pub device: Device,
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
        let kernel = self.kernel_for(&keywords)?;
        let prepared = self.prepare(&kernel, &keywords, self.first().source.get().device)?;
        let Some(obstacle) = kernel.obstacle(&prepared.device, &prepared.binder.arguments) else {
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
        if !first.source.is(&second.source) || first.variant.defines != second.variant.defines {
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
    pub fn kernel_for(&self, keywords: &Bound<PyDict>) -> Result<Arc<kernel::Kernel>> {
        let (py, first) = (keywords.py(), self.first());
        let (source, mut variant) = (first.source.get(), None);
        if !source.option_types.is_empty() {
            for (name, value) in keywords {
                let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
                if source.option_types.contains_key(name) && !first.hides(py, name) {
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
        kernel: &'a kernel::Kernel,
        keywords: &Bound<PyDict>,
        device: Option<DeviceName>,
    ) -> Result<Prepared<'a>> {
        let (py, first, signature) = (keywords.py(), self.first(), &kernel.signature);
        let (source, mut binder) = (first.source.get(), Binder::new(signature));
        for (name, value) in keywords {
            let name = name.cast::<PyString>().map_err(PyErr::from)?.to_str()?;
            let mut parameters = signature.named(name).peekable();
            if parameters.peek().is_none() && !source.option_types.contains_key(name) {
                return Err(unknown_name(first.name(), name, kernel, source));
            }
            for parameter in parameters {
                binder.bind(parameter, &value)?;
            }
        }
        binder.finish(py, first.name())?;

        let mut workgroups = SmallVec::new();
        for (position, (step, grid)) in self.steps.iter().enumerate() {
            workgroups.push(grid.workgroups(step.get(), kernel.workgroup_size(position), keywords)?);
        }
        let device = match device {
            Some(name) => name.open(py)?,
            None => device_of_arrays(py, &binder)?,
        };
        Ok(Prepared { kernel, binder, workgroups, device })
    }
}

fn unknown_name(entry: &str, name: &str, kernel: &kernel::Kernel, source: &Source) -> Failure {
    let canonical = kernel.signature.parameters.iter().filter(|parameter| parameter.is_canonical);
    let mut error = error::unknown_name(format!("`{entry}` has no resource, parameter or option `{name}`"))
        .note(format!("it takes {}", error::list(canonical.map(|parameter| &parameter.name))));
    let mut options: Vec<_> = source.option_types.keys().collect();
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

impl Prepared<'_> {
    fn streams(&self) -> impl Iterator<Item = Stream> {
        self.binder.arrays.iter().filter_map(|used| used.array.stream)
    }

    /// Launches on the stream of the first tensor. It waits only if another tensor's producer would not.
    fn queue(&self, py: Python) -> Result<()> {
        let stream = match self.streams().next() {
            Some(stream) => stream,
            None => current_stream(py, &self.device)?.expect("a CUDA device"),
        };
        let is_foreign = self
            .binder
            .arrays
            .iter()
            .any(|used| used.array.producer == Producer::Foreign && used.array.stream.is_some());
        let others: Vec<Stream> = self.streams().filter(|other| *other != stream).collect();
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
        for stream in self.streams().chain(current_stream(py, &self.device)?) {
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
