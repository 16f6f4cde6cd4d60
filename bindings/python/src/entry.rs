//! `kiln.Kernel`: an entry point, with some options set.

use std::sync::{Arc, OnceLock};

use kiln_devices::error;
use kiln_devices::kernel::{self, Target};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use rustc_hash::FxHashSet;
use serde_json::json;
use smallvec::smallvec;

use crate::derivative::{self, Differentiation};
use crate::failure::Result;
use crate::grid::Grid;
use crate::helpers::helper;
use crate::launch::Launch;
use crate::source::{Made, Source, Variant};

/// A compute entry point of a module. `kernel[x, y, z]` and `kernel.over(x, y, z)` give a `Launch`.
#[pyclass(frozen, module = "kiln")]
pub struct Kernel {
    pub source: Py<Source>,
    pub variant: Variant,
    /// The options of `variant`, as Python gave them.
    #[pyo3(get, name = "_options")]
    pub options: Py<PyDict>,
    /// What runs unless a launch sets options.
    plain: OnceLock<Arc<Made>>,
    /// The options that a keyword can set: the source's and those that have been set, less the parameters' namesakes.
    keywords: OnceLock<FxHashSet<String>>,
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
        let defines = source.get().defines(options)?;
        Kernel::of(source, Variant { entries: vec![entry], defines, merge, differentiation: None }, options)
    }

    /// The entry point's name.
    #[getter]
    pub fn name(&self) -> &str {
        &self.variant.entries[0]
    }

    /// Invocations in a workgroup, along x, y and z.
    #[getter]
    fn workgroup_size(&self, py: Python) -> Result<(u32, u32, u32)> {
        Ok(self.plain(py)?.kernel.workgroup_size(0).into())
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

    /// The kernel as a differentiable function of PyTorch's tensors.
    #[pyo3(signature = (**named))]
    fn as_torch_function<'py>(
        kernel: Bound<'py, Kernel>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        helper!(kernel.py(), "_autograd", "TorchFunction")?.call((&kernel,), named)
    }

    /// The kernel's derivative with respect to these buffers or parameters.
    #[pyo3(signature = (*wrt, mode="reverse"))]
    fn derivative(&self, py: Python, wrt: Vec<String>, mode: &str) -> Result<Kernel> {
        if self.variant.differentiation.is_some() {
            return Err(error::bad_request(format!("`{}` is a derivative already", self.name())).into());
        }
        let differentiation = Differentiation::new(self.name(), wrt, mode)?;
        let entries = vec![differentiation.entry()];
        let variant = Variant { entries, differentiation: Some(differentiation), ..self.variant.clone() };
        Ok(Kernel::of(self.source.clone_ref(py), variant, self.options.bind(py))?)
    }

    /// The parameters that give each resource once, as JSON.
    fn _parameters(&self, py: Python) -> Result<String> {
        let Made { kernel, derivative, .. } = &**self.plain(py)?;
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
            json!({
                "name": parameter.name,
                "type": parameter.ty,
                "kind": kind,
                "is_written": parameter.is_written,
                "wrt": derivative::wrt_of(parameter, &kernel.signature),
            })
        };
        let canonical = kernel.signature.parameters.iter().filter(|parameter| parameter.is_canonical);
        let parameters: Vec<_> = canonical.map(describe).collect();
        let described = json!({
            "parameters": parameters,
            "writes_by_address": kernel.signature.writes_by_address,
            "gradients": derivative.as_ref().map(derivative::gradient_names),
        });
        Ok(described.to_string())
    }

    fn __repr__(&self, py: Python) -> String {
        let options: String =
            self.options.bind(py).iter().map(|(name, value)| format!(", {name}={value}")).collect();
        format!("<kiln.Kernel {}{options}>", self.name())
    }
}

impl Kernel {
    fn of(source: Py<Source>, variant: Variant, options: &Bound<PyDict>) -> PyResult<Kernel> {
        let options = options.copy()?.unbind();
        Ok(Kernel { source, variant, options, plain: OnceLock::new(), keywords: OnceLock::new() })
    }

    pub fn with(
        &self,
        py: Python,
        options: Option<&Bound<PyDict>>,
        merge: Option<[u32; 3]>,
    ) -> PyResult<Kernel> {
        let all = self.options.bind(py).copy()?;
        options.map(|options| all.update(options.as_mapping())).transpose()?;
        let variant = Variant { defines: self.source.get().defines(&all)?, merge, ..self.variant.clone() };
        Kernel::of(self.source.clone_ref(py), variant, &all)
    }

    pub fn option_keywords(&self, py: Python) -> &FxHashSet<String> {
        if self.keywords.get().is_none() {
            let signature = self.plain(py).ok().map(|made| &made.kernel.signature);
            let is_free = |name: &&String| {
                signature.is_none_or(|it| it.named(name).all(|it| it.target == Target::Unused))
            };
            let set = self.variant.defines.iter().map(|(name, _)| name);
            _ = self
                .keywords
                .set(self.source.get().option_types.keys().chain(set).filter(is_free).cloned().collect());
        }
        self.keywords.get().expect("it has just been set")
    }

    pub fn plain(&self, py: Python) -> Result<&Arc<Made>> {
        if self.plain.get().is_none() {
            _ = self.plain.set(self.source.get().kernel(py, &self.variant)?);
        }
        Ok(self.plain.get().expect("it has just been set"))
    }
}
