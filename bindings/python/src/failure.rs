//! From Kiln's diagnostics to Python's exceptions and warnings.

use kiln_devices::error::cannot_bind;
use kiln_ir::reflect::Line;
use kiln_ir::{Diagnostic, Failed, Report};
use pyo3::prelude::*;
use serde_json::json;

use crate::helpers::helper;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub enum Failure {
    Kiln(kiln::Error),
    Python(PyErr),
}

impl Failure {
    /// A wrong value of the parameter `name`.
    pub fn misfit(name: &str, problem: impl std::fmt::Display) -> Failure {
        cannot_bind(name, problem).into()
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure::Python(error)
    }
}

impl From<kiln::Error> for Failure {
    fn from(error: kiln::Error) -> Failure {
        Failure::Kiln(error)
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Failure {
        let mut report = Report::default();
        report.fail_with(error);
        kiln::Error::from_report(&report).into()
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        match failure {
            Failure::Python(error) => error,
            Failure::Kiln(error) => Python::attach(|py| {
                let diagnostics = json!(error.diagnostics()).to_string();
                raise(
                    helper!(py, "_errors", "error_for")
                        .and_then(|make| make.call1((error.to_string(), diagnostics))),
                )
            }),
        }
    }
}

fn raise(exception: PyResult<Bound<PyAny>>) -> PyErr {
    exception.map_or_else(|error| error, PyErr::from_value)
}

/// Runs `work` without the interpreter's lock, on a deep stack, and with any panic as an error. Its warnings become Python's.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce(&mut Report) -> Result<T, Failed> + Send,
) -> Result<T> {
    let (value, report) = py.detach(|| kiln::guarded(work))?;
    warn(py, &report)?;
    Ok(value)
}

pub fn warn(py: Python, report: &Report) -> PyResult<()> {
    for (diagnostic, sources) in report.iter() {
        let mut one = Report::default();
        one.add(sources, diagnostic.clone());
        let text = kiln_filter::render(&one, kiln_filter::MessageFormat::Human, false);
        helper!(py, "_errors", "warn")?.call1((text, json!(kiln::diagnostics_of(&one)).to_string()))?;
    }
    Ok(())
}

/// Sends what a launch has printed to `sys.stdout`.
pub fn show(py: Python, lines: &[Line]) -> PyResult<()> {
    let text: String = lines.iter().filter(|line| !line.is_assert).map(|line| format!("{line}\n")).collect();
    if !text.is_empty() {
        helper!(py, "_errors", "show")?.call1((text,))?;
    }
    Ok(())
}

/// The exception for a launch whose asserts have failed. `summary` counts them.
pub fn failed_asserts(py: Python, lines: &[Line], summary: &Diagnostic) -> Failure {
    let describe = |line: &Line| {
        let place = line.position.as_ref().map(|at| (at.file.clone(), at.line, at.column));
        (Line { position: None, ..line.clone() }.to_string(), place)
    };
    let asserts: Vec<_> = lines.iter().filter(|line| line.is_assert).map(describe).collect();
    let arguments = (summary.code.as_str(), &summary.message, asserts);
    raise(helper!(py, "_errors", "assert_error").and_then(|make| make.call1(arguments))).into()
}
