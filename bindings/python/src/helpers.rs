//! Calls into the part of the package that is written in Python.

/// The function or the class `name` of the module `kiln.MODULE`, which is looked up once.
macro_rules! helper {
    ($py:expr, $module:literal, $name:literal) => {{
        static HELPER: pyo3::sync::PyOnceLock<pyo3::Py<pyo3::PyAny>> = pyo3::sync::PyOnceLock::new();
        HELPER.import($py, concat!("kiln.", $module), $name)
    }};
}
pub(crate) use helper;
