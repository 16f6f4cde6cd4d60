//! Automatic differentiation, of kernels and of functions. Internal to Kiln.
//!
//! The work is done in a copy of the module, which `prepare` simplifies. `analysis` finds what lies on a path from an
//! input to an output. `forward` or `reverse` builds the derivative from the same `rules`, and `install` moves it back.

mod accumulate;
mod analysis;
mod buffers;
mod combine;
mod custom;
mod derivatives;
mod forward;
mod function;
mod install;
mod kernel;
mod lanes;
mod prepare;
mod reverse;
mod rules;
mod shadows;
mod tangent;

use kiln_ir::{GlobalId, Name};

pub use self::function::differentiate_function;
pub use self::kernel::differentiate_kernel;

/// What is added to a buffer's binding for that of its gradient, unless the user says otherwise.
pub const GRADIENT_BINDING_OFFSET: u32 = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Adds `E_backward`, which reads the gradients of the outputs, and adds into those of the inputs.
    #[default]
    Reverse,
    /// Adds `E_forward`, which does all that `E` does, reads the inputs' tangents, and writes the outputs'.
    Forward,
}

/// Which derivative of which kernel to add.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// May be left out if the module has one kernel.
    pub entry: Option<&'a str>,
    /// Buffers or parameters, as the host names them.
    pub wrt: &'a [String],
    pub mode: Mode,
    pub binding_offset: u32,
}

/// What [`differentiate_kernel`] has added.
#[derive(Clone, Debug)]
pub struct Derivative {
    /// The kernel that was differentiated.
    pub primal: Name,
    pub entry: Name,
    /// One for each name in [`Request::wrt`].
    pub inputs: Vec<Gradient>,
    /// One for each buffer of floats that the kernel writes.
    pub outputs: Vec<Gradient>,
}

/// A buffer or a parameter, and the storage buffer that holds its gradient, as the host names them.
#[derive(Clone, Debug)]
pub struct Gradient {
    pub of: Name,
    pub name: Name,
    pub global: GlobalId,
}
