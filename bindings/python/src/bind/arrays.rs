//! Checks arrays against types, and has those copied that a kernel could not read as they are.

use std::sync::Arc;

use kiln_devices::data::layout;
use kiln_devices::error;
use kiln_devices::kernel::{Fit, fit, holds, only_scalar};
use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};
use serde_json::json;

use super::{Binder, Used};
use crate::failure::{Failure, Result};
use crate::helpers::helper;
use crate::view::{Array, Element, View};

impl<'a> Binder<'a> {
    /// `array`, or a copy of it, with exactly the layout of a `ty`.
    pub(super) fn conform(
        &mut self,
        name: &'a str,
        array: Arc<Array>,
        ty: &DataType,
        is_written: bool,
    ) -> Result<Arc<Array>> {
        let fit = match &array.element {
            &Element::Scalar(found) => {
                let scalar = only_scalar(ty).map_or(found, |wanted| array.standing_for(found, wanted));
                fit(ty, scalar, &array.shape).map_err(|problem| Failure::misfit(name, problem))?
            }
            Element::Record => Fit::Unpadded,
            other => {
                let (ty, found) = (layout::display(layout::unwrapped(ty)), element_name(other));
                return Err(Failure::misfit(name, format!("expected {ty}, found an array of {found}")));
            }
        };
        let array = self.stage(name, array, (fit == Fit::Unpadded).then_some(ty), is_written)?;
        let size = array.memory.bytes;
        layout::length_of_bytes(ty, size).map_err(|problem| Failure::misfit(name, problem))?;
        if array.memory.device().is_some() && size < layout::size_with(ty, 0) {
            return Err(Failure::misfit(
                name,
                format!("expected {} bytes for {}, found {size}", ty.size(), layout::display(ty)),
            ));
        }
        Ok(array)
    }

    /// Counts `array` as used. Gives a contiguous copy of it if it is strided, or does not have the `layout`.
    pub(super) fn stage(
        &mut self,
        name: &'a str,
        array: Arc<Array>,
        layout: Option<&DataType>,
        is_written: bool,
    ) -> Result<Arc<Array>> {
        if is_written && (!array.is_writable || array.is_broadcast()) {
            let what = if array.is_writable { "a broadcast" } else { "read-only" };
            let error = kiln_devices::error::cannot_bind(
                name,
                format!("the kernel writes it, and the array is {what}"),
            );
            return Err(error.help("give a copy, or a buffer from `kiln.zeros`, which DLPack shares").into());
        }
        if array.strides.is_some() && array.memory.device().is_some() {
            let error = kiln_devices::error::cannot_bind(
                name,
                "the tensor is strided, and a kernel reads its memory in order",
            );
            return Err(error.help("make it contiguous first").into());
        }
        let (mut bound, mut staged) = (array.clone(), None);
        if array.strides.is_some() || layout.is_some() {
            Python::attach(|py| -> Result<()> {
                let layout = layout.map(|ty| json!(ty).to_string());
                let arguments = (
                    name,
                    View(array.clone()),
                    layout,
                    array.element == Element::Record,
                    array.memory.device().is_none(),
                );
                let copy = helper!(py, "_layout", "stage")?.call1(arguments)?;
                if !copy.is_none() {
                    bound = copy.getattr("view")?.cast::<View>().map_err(PyErr::from)?.get().0.clone();
                    staged = Some(copy.unbind());
                }
                Ok(())
            })?;
        }
        self.arrays.push(Used { name, array, is_written, staged });
        Ok(bound)
    }

    /// An address has no type, so any scalar will do that the kernel reaches through one. So will bytes and records.
    pub(super) fn pointee_scalar(&self, array: &Array) -> Result<Scalar, String> {
        let wanted = &self.signature.addressed_scalars;
        match array.element {
            Element::Record | Element::Scalar(Scalar::U8) => Ok(Scalar::U8),
            Element::Scalar(found)
                if wanted.is_empty() || wanted.iter().any(|&it| holds(array.standing_for(found, it), it)) =>
            {
                Ok(found)
            }
            ref other => {
                let wanted = error::list(wanted.iter().map(|scalar| scalar.name()));
                Err(format!(
                    "the kernel's addresses lead to {wanted}, and this is an array of {}",
                    element_name(other)
                ))
            }
        }
    }

    /// Brings what a launch has written to the user's arrays, and tells their producers.
    pub fn write_back(&self, py: Python) -> PyResult<()> {
        for used in self.arrays.iter().filter(|used| used.is_written) {
            if let Some(staged) = &used.staged {
                staged.call_method0(py, "write_back")?;
            }
            used.array.mark_written(py)?;
        }
        Ok(())
    }
}

pub(super) fn as_array(name: &str, value: &Bound<PyAny>) -> Result<Option<Arc<Array>>> {
    let is_plain = value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyDict>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyList>()
        || value.is_exact_instance_of::<PyFloat>();
    if is_plain {
        return Ok(None);
    }
    Array::of(value).map_err(|failure| match failure {
        Failure::Kiln(error) if error.diagnostics()[0].code != error::bad_data("").code.as_str() => {
            error.into()
        }
        Failure::Kiln(error) => Failure::misfit(name, &error.diagnostics()[0].message),
        Failure::Python(cause) => {
            let error = PyErr::from(Failure::misfit(name, "the array cannot be shared through DLPack"));
            error.set_cause(value.py(), Some(cause));
            error.into()
        }
    })
}

/// Whether `array` is taken for its bytes, and not number by number.
pub(super) fn has_bytes_of(array: &Array, ty: &DataType) -> bool {
    array.element == Element::Record
        || matches!(array.element, Element::Scalar(scalar) if fit(ty, scalar, &array.shape) == Ok(Fit::Exact))
}

pub(super) fn element_name(element: &Element) -> &str {
    match element {
        Element::Scalar(scalar) => scalar.name(),
        Element::Record => "records",
        Element::Other(name) => name,
    }
}
