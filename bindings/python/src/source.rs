//! A program that has been read, and the kernels that have been made of it.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use clap::ValueEnum;
use kdiff::Derivative;
use kiln::{Compiler, Emit, Library, Program};
use kiln_devices::kernel::{self, Settings};
use kiln_devices::{DeviceKind, Job, error};
use kiln_ir::reflect::{Pipe, Reflection};
use kiln_ir::{Failed, Module, Report};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rustc_hash::FxHashMap;
use serde_json::json;

use crate::derivative::Differentiation;
use crate::devices::DeviceName;
use crate::failure::{Result, detached};
use crate::helpers::helper;
use crate::options::{self, Defines};

/// What `kiln.load` was given, once Python has made flags of its keywords.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request {
    paths: Vec<PathBuf>,
    texts: Vec<(String, Vec<u8>)>,
    modules: Vec<PathBuf>,
    sources: Vec<(String, Vec<u8>)>,
    flags: Vec<std::ffi::OsString>,
    device: Option<String>,
    /// Whether these were asked for, since their defaults depend on the device.
    has_level: bool,
    has_safe_bounds: bool,
    has_arch: bool,
    timeout: Option<f64>,
    subgroup_size: Option<u32>,
    step_budget: Option<u64>,
    ignore_races: bool,
    print_buffer: Option<u64>,
    capacities: Vec<(String, u32)>,
}

/// What tells one kernel of a source from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    pub entries: Vec<String>,
    pub defines: Defines,
    pub merge: Option<[u32; 3]>,
    /// What adds the entry, if the source does not have it.
    pub differentiation: Option<Differentiation>,
}

/// The program under one set of defines.
struct Resolved {
    module: Module,
    /// What each option and override has come to, as JSON.
    values: Arc<str>,
    /// What `--wrt` among the flags has added.
    derivative: Option<Derivative>,
}

/// A kernel, with the [values](Resolved::values) of its options.
pub struct Made {
    pub kernel: kernel::Kernel,
    pub values: Arc<str>,
    /// The one that its module has been given.
    pub derivative: Option<Derivative>,
}

#[pyclass(frozen, module = "kiln._native")]
pub struct Source {
    compiler: Compiler,
    programs: Vec<Program>,
    pub settings: Settings,
    pub device: Option<DeviceName>,
    /// The type of each option; `None` for a macro.
    pub option_types: FxHashMap<String, Option<String>>,
    /// The options, as JSON.
    #[pyo3(get)]
    options: String,
    modules: RwLock<FxHashMap<Defines, Arc<Resolved>>>,
    kernels: RwLock<FxHashMap<Variant, Arc<Made>>>,
}

#[pymethods]
impl Source {
    #[new]
    fn new(py: Python, request: Request) -> Result<Source> {
        let library = request.modules.iter().fold(Library::new(), Library::path);
        let library =
            request.sources.iter().fold(library, |library, (name, text)| library.source(name, text.clone()));
        let compiler =
            kiln_filter::with_deep_stack(|| Compiler::new().library(library).flags(&request.flags));
        let (options, programs, listed) = py.detach(|| {
            let files = request.paths.iter().map(|path| compiler.parse(path));
            let texts = request.texts.iter().map(|(name, text)| compiler.parse_source(name, text.clone()));
            let programs: Vec<Program> = files.chain(texts).collect::<Result<_, kiln::Error>>()?;
            let listed =
                programs.iter().map(|program| compiler.options_of(program)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, kiln::Error>((compiler.settings()?, programs, listed.concat()))
        })?;
        let settings = request.settings(options)?;
        let mut device = request.device.as_deref().map(DeviceName::parse).transpose()?;
        if let Some(DeviceName { kind: DeviceKind::Vulkan, options }) = &mut device {
            options.fit(&settings.options);
        }
        Ok(Source {
            option_types: listed.iter().map(|option| (option.name.to_string(), option.ty.clone())).collect(),
            options: json!(listed).to_string(),
            compiler,
            programs,
            settings,
            device,
            modules: RwLock::default(),
            kernels: RwLock::default(),
        })
    }

    /// The interface under these options, as JSON.
    fn reflect(&self, py: Python, options: &Bound<PyDict>) -> Result<String> {
        let defines = self.defines(options)?;
        detached(py, |report| {
            let module = &self.resolve(&defines, report)?.module;
            let reflection = Reflection { pipes: Pipe::list(module), ..Reflection::new(module) };
            kiln_filter::reflection_json(&reflection).map_err(|error| report.fail_with(error))
        })
    }

    /// The code and its reflection.
    fn generate<'py>(
        &self,
        py: Python<'py>,
        options: &Bound<PyDict>,
        target: &str,
    ) -> Result<(Bound<'py, PyBytes>, String)> {
        let emit = Emit::from_str(target, false).map_err(|_| {
            let names = Emit::value_variants()
                .iter()
                .filter_map(|emit| Some(emit.to_possible_value()?.get_name().to_owned()));
            error::bad_request(format!("there is no target `{target}`"))
                .note(format!("the targets are {}", error::list(names)))
        })?;
        let compiler = self.compiler_for(&self.defines(options)?);
        let output = py.detach(|| compiler.build_linked(&self.programs, emit))?;
        if !output.warnings.is_empty() {
            helper!(py, "_errors", "warn")?
                .call1((&output.warnings, json!(output.diagnostics).to_string()))?;
        }
        Ok((PyBytes::new(py, &output.code), output.reflection))
    }
}

impl Request {
    fn settings(&self, options: kiln::Options) -> Result<Settings> {
        let (defaults, job) = (kiln::Options::default(), Job::default());
        let timeout = self.timeout.map(Duration::try_from_secs_f64).transpose();
        let timeout = timeout.map_err(|_| error::bad_request("`timeout` must be a number of seconds"))?;
        Ok(Settings {
            optimizes_everywhere: self.has_level || options.optimize != defaults.optimize,
            job: Job {
                keep_arch: self.has_arch || options.ptx.arch != defaults.ptx.arch,
                safe_bounds: self.has_safe_bounds,
                timeout: timeout.unwrap_or(job.timeout),
                subgroup_size: self.subgroup_size,
                step_budget: self.step_budget,
                ignore_races: self.ignore_races,
                print_buffer_bytes: self.print_buffer.unwrap_or(job.print_buffer_bytes),
                grows_print_buffer: self.print_buffer.is_none(),
                capacities: self.capacities.clone(),
                ..job
            },
            options,
            gradients: Vec::new(),
        })
    }
}

impl Source {
    pub fn defines(&self, options: &Bound<PyDict>) -> PyResult<Defines> {
        let mut defines = Defines::new();
        for (name, value) in options {
            self.set(&mut defines, name.extract()?, &value)?;
        }
        Ok(defines)
    }

    pub fn set(&self, defines: &mut Defines, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
        options::set(defines, name, self.option_types.get(name).and_then(Option::as_deref), value)
    }

    fn compiler_for(&self, defines: &Defines) -> Compiler {
        let set = defines.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        set.fold(self.compiler.clone(), |compiler, (name, value)| compiler.define(name, value))
    }

    fn resolve(&self, defines: &Defines, report: &mut Report) -> Result<Arc<Resolved>, Failed> {
        if let Some(known) = self.modules.read().unwrap_or_else(PoisonError::into_inner).get(defines) {
            return Ok(known.clone());
        }
        let loaded = self.compiler_for(defines).load(&self.programs, report)?;
        let values = options::values(&loaded).into();
        let resolved = Arc::new(Resolved { values, module: loaded.module, derivative: loaded.derivative });
        self.modules
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(defines.clone(), resolved.clone());
        Ok(resolved)
    }

    /// The kernel, if it has been made.
    fn known_kernel(&self, variant: &Variant) -> Option<Arc<Made>> {
        self.kernels.read().unwrap_or_else(PoisonError::into_inner).get(variant).cloned()
    }

    pub fn kernel(&self, py: Python, variant: &Variant) -> Result<Arc<Made>> {
        if let Some(kernel) = self.known_kernel(variant) {
            return Ok(kernel);
        }
        let kernel = detached(py, |report| {
            let (resolved, mut settings) = (self.resolve(&variant.defines, report)?, self.settings.clone());
            if let Some(copies) = variant.merge {
                settings.options.force_box(copies);
            }
            let mut module = resolved.module.clone();
            let derivative = match &variant.differentiation {
                Some(asked) => asked.apply(&mut module, &settings.options, report)?,
                None => resolved.derivative.clone(),
            };
            if let Some(Derivative { inputs, outputs, .. }) = &derivative {
                settings.gradients = inputs.iter().chain(outputs).map(|it| it.name.clone()).collect();
                // `--entry` has named the kernel to differentiate, and must not drop the one that is launched.
                settings.options.optimize.entry.clear();
            }
            let entries: Vec<&str> = variant.entries.iter().map(String::as_str).collect();
            let kernel = kernel::Kernel::new(module, &entries, settings);
            let kernel = kernel.map_err(|error| report.fail(&resolved.module.sources, error))?;
            Ok(Made { kernel, values: resolved.values.clone(), derivative })
        })?;
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        Ok(kernels.entry(variant.clone()).or_insert_with(|| Arc::new(kernel)).clone())
    }
}
