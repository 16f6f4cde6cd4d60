//! `kiln._native`: the part of the Python package that compiles, and that lies on the path of a launch.
//!
//! `source` holds a program and its variants, and `entry` and `launch` the objects that a user calls. `bind` checks keyword
//! arguments against a signature, with `view` for arrays and `pack` for plain values. What needs NumPy, and all that is
//! off the fast path, is in Python, and `helpers` calls it.

mod bind;
mod derivative;
mod devices;
mod dlpack;
mod entry;
mod failure;
mod grid;
mod helpers;
mod launch;
mod measure;
mod options;
mod pack;
mod prepared;
mod source;
mod streams;
mod view;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::devices::{devices, synchronize};
    #[pymodule_export]
    use crate::entry::Kernel;
    #[pymodule_export]
    use crate::launch::Launch;
    #[pymodule_export]
    use crate::source::Source;
    #[pymodule_export]
    use crate::view::View;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyo3::pyfunction]
    fn explain(code: &str) -> Option<&'static str> {
        kiln::explain(code)
    }
}
