//! Adds the derivative of a kernel to a module, with `kiln_diff`. Internal to Kiln.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
pub use kiln_diff::{Derivative, Gradient, Mode};
use kiln_diff::{GRADIENT_BINDING_OFFSET, Request, differentiate_kernel};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report};

#[derive(Clone, Debug, PartialEq, clap::Args)]
#[group(id = "kdiff")]
pub struct Options {
    /// Add a kernel's derivative with respect to these buffers or parameters; the gradient of NAME is NAME_grad
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', value_parser = parse_name)]
    pub wrt: Vec<String>,
    /// Which derivative to add
    #[arg(long, value_parser = mode_parser(), default_value = "reverse")]
    pub mode: Mode,
    /// What is added to a buffer's binding for that of its gradient
    #[arg(long, value_name = "N", default_value_t = GRADIENT_BINDING_OFFSET)]
    pub grad_binding: u32,
    /// The name of the kernel, or of the derivative that it is to get. `kiln` shares `--entry` with the optimiser.
    #[arg(skip)]
    pub kernel: Option<String>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            wrt: Vec::new(),
            mode: Mode::default(),
            grad_binding: GRADIENT_BINDING_OFFSET,
            kernel: None,
        }
    }
}

/// Without `--wrt` it adds nothing, and gives `None`.
pub fn differentiate(
    module: &mut Module,
    options: &Options,
    report: &mut Report,
) -> Result<Option<Derivative>, Failed> {
    if options.wrt.is_empty() {
        return refuse_idle_flags(options).map(|()| None).map_err(|error| report.fail_with(error));
    }
    let entry = options.kernel.as_deref().map(|name| primal_name(module, name, options.mode));
    let entry = entry.transpose().map_err(|error| report.fail_with(error))?;
    let request =
        Request { entry, wrt: &options.wrt, mode: options.mode, binding_offset: options.grad_binding };
    differentiate_kernel(module, &request).map(Some).map_err(|error| report.fail(&module.sources, error))
}

/// What ends the name of a kernel's derivative.
pub fn suffix(mode: Mode) -> &'static str {
    match mode {
        Mode::Reverse => "_backward",
        Mode::Forward => "_forward",
    }
}

fn refuse_idle_flags(options: &Options) -> Result<(), Diagnostic> {
    let flag = if options.mode != Mode::default() {
        "--mode"
    } else if options.grad_binding != GRADIENT_BINDING_OFFSET {
        "--grad-binding"
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(E0015, format!("`{flag}` needs `--wrt`"))
        .help("name the buffers or parameters to differentiate with respect to, as in `--wrt weights`"))
}

/// `Loss` for `Loss_backward`, unless the module has an entry point of the longer name.
fn primal_name<'a>(module: &Module, name: &'a str, mode: Mode) -> Result<&'a str, Diagnostic> {
    let exists = |name: &str| module.entry_points().any(|(_, function, _)| function.name == name);
    if exists(name) {
        return Ok(name);
    }
    for (word, named_mode, _) in MODES {
        let Some(primal) = name.strip_suffix(suffix(named_mode)).filter(|primal| exists(primal)) else {
            continue;
        };
        if named_mode == mode {
            return Ok(primal);
        }
        return Err(Diagnostic::error(E0611, format!("there is no entry point `{name}`"))
            .help(format!("this mode adds `{primal}{}`; `--mode {word}` adds `{name}`", suffix(mode))));
    }
    Ok(name)
}

const MODES: [(&str, Mode, &str); 2] = [
    (
        "reverse",
        Mode::Reverse,
        "ENTRY_backward, which reads the outputs' gradients and adds into the inputs'",
    ),
    ("forward", Mode::Forward, "ENTRY_forward, which also takes the inputs' tangents to the outputs'"),
];

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(MODES.map(|(word, _, help)| PossibleValue::new(word).help(help)))
        .map(|given| MODES.iter().find(|(word, ..)| *word == given).expect("clap takes only these words").1)
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected names with commas between them, such as weights,bias"),
        name => Ok(name.into()),
    }
}
