//! The derivative of a kernel, and the names that tie it to the kernel's parameters.

use kdiff::{Derivative, Mode};
use kiln_devices::error;
use kiln_devices::kernel::{Parameter, Signature, Target};
use kiln_ir::reflect::DataType;
use kiln_ir::{Failed, Module, Report, Role};
use serde_json::{Value, json};

/// What `Kernel.derivative` was asked for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Differentiation {
    kernel: String,
    wrt: Vec<String>,
    is_forward: bool,
}

impl Differentiation {
    pub fn new(kernel: &str, wrt: Vec<String>, mode: &str) -> error::Result<Differentiation> {
        if wrt.is_empty() {
            return Err(error::bad_request("a derivative needs the names of buffers or parameters")
                .help(format!("call `{kernel}.derivative(\"weights\", \"bias\")`")));
        }
        if !matches!(mode, "reverse" | "forward") {
            return Err(error::bad_request(format!("the mode is `reverse` or `forward`, not `{mode}`")));
        }
        Ok(Differentiation { kernel: kernel.into(), wrt, is_forward: mode == "forward" })
    }

    /// The name of the entry point that it adds.
    pub fn entry(&self) -> String {
        format!("{}{}", self.kernel, kdiff::suffix(self.mode()))
    }

    pub fn apply(
        &self,
        module: &mut Module,
        options: &kiln::Options,
        report: &mut Report,
    ) -> Result<Option<Derivative>, Failed> {
        let mut options = options.clone();
        options.differentiate.kernel = Some(self.kernel.clone());
        options.differentiate.wrt.clone_from(&self.wrt);
        options.differentiate.mode = self.mode();
        options.differentiate(module, report)
    }

    fn mode(&self) -> Mode {
        if self.is_forward { Mode::Forward } else { Mode::Reverse }
    }
}

/// The name that `--wrt` takes for `parameter`, and its offset in what that names. It may be all of a block.
pub fn wrt_of(parameter: &Parameter, signature: &Signature) -> Value {
    let (resource, member) = match parameter.target {
        Target::Buffer(resource) => (resource, None),
        Target::Member { resource, member } => (resource, Some(member)),
        _ => return json!({ "name": parameter.name, "offset": 0 }),
    };
    let resource = &signature.resources[resource].resource;
    match (&resource.ty, member) {
        _ if resource.role == Role::Parameters => json!({ "name": parameter.name, "offset": 0 }),
        (DataType::Struct { members, .. }, Some(member)) => {
            json!({ "name": resource.name, "offset": members[member].offset })
        }
        _ => json!({ "name": resource.name, "offset": 0 }),
    }
}

/// The name of each gradient, by that of its buffer or parameter.
pub fn gradient_names(derivative: &Derivative) -> Value {
    let gradients = derivative.inputs.iter().chain(&derivative.outputs);
    gradients.map(|gradient| (gradient.of.as_str(), gradient.name.as_str())).collect()
}
