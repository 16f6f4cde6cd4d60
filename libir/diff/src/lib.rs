//! Automatic differentiation, of kernels and of functions. Internal to Kiln.

use kiln_ir::{Diagnostic, FuncId, GlobalId, Module, Name};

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

/// Adds the derivative of a kernel, and the buffers for its gradients. All else keeps its id. After an error the module
/// is as it was.
pub fn differentiate_kernel(_module: &mut Module, _request: &Request) -> Result<Derivative, Diagnostic> {
    Err(Diagnostic::bug("not written yet"))
}

/// Adds the derivative of `func` with respect to its parameters at the positions `wrt`. All else keeps its id.
///
/// | Mode | It takes the parameters of `func`, and then | It gives |
/// |---|---|---|
/// | `Forward` | a tangent for each of `wrt` | the tangent of the result |
/// | `Reverse` | the gradient of the result | the gradient of the one in `wrt`, or a struct of those of several |
///
/// Each has the type of its value. `func` has a result and a body, and takes no pointers. The derivative writes no memory.
pub fn differentiate_function(
    _module: &mut Module,
    _func: FuncId,
    _wrt: &[usize],
    _mode: Mode,
) -> Result<FuncId, Diagnostic> {
    Err(Diagnostic::bug("not written yet"))
}
