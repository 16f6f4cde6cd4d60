//! The derivative of a kernel.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, GlobalId, Id, Module, Stage};
use kiln_passes::optimize::{Pass, run_passes};

use crate::buffers::Buffers;
use crate::derivatives::{Derivatives, Variant};
use crate::{Derivative, Mode, Request, combine, install, prepare};

/// Adds the derivative of a kernel, and the buffers for its gradients. All else keeps its id. After an error the module
/// is as it was.
pub fn differentiate_kernel(module: &mut Module, request: &Request) -> Result<Derivative, Diagnostic> {
    let kernel = find_kernel(module, request.entry)?;
    let primal = module.functions[kernel].name.clone();
    let entry = format!("{primal}_{}", if request.mode == Mode::Reverse { "backward" } else { "forward" });
    if let Some((_, function, _)) = module.entry_points().find(|(_, function, _)| function.name == entry) {
        let message = format!("`{entry}` is the name of the derivative, but the module has it already");
        return Err(Diagnostic::error(E0657, message).at(function.span));
    }

    let (mut scratch, root) = prepare::prepare(module, kernel, request.mode)?;
    let first_added = scratch.globals.len();
    let buffers = Buffers::new(&mut scratch, root, request)?;
    let mut derivatives = Derivatives::new(&scratch, root, request.mode, &buffers);
    let (func, _) =
        derivatives.of(&mut scratch, Variant { func: root, wrt: Vec::new(), may_be_unused: false })?;
    let gradients = buffers.globals();
    let static_uses = &mut scratch.functions[func].entry.as_mut().expect("a kernel").static_uses;
    if request.mode == Mode::Reverse {
        static_uses.clear();
    }
    // So that the host may bind them, whatever the optimiser finds.
    static_uses.extend(&gradients);
    static_uses.sort_unstable();
    static_uses.dedup();

    let func = install::clean_up(&mut scratch, func)?;
    if request.mode == Mode::Reverse {
        let is_gradient = |id: GlobalId| id.index() >= first_added || gradients.contains(&id);
        combine::combine_atomics(&mut scratch, &is_gradient);
        run_passes(&mut scratch, &[Pass::Simplify, Pass::RemoveDeadCode]);
    }
    let [mut inputs, mut outputs] = buffers.describe(&scratch);
    let (func, placed) = install::install(module, &scratch, func, &gradients);
    for gradient in inputs.iter_mut().chain(&mut outputs) {
        gradient.global = placed[gradients.binary_search(&gradient.global).expect("one of the gradients")];
    }
    Ok(Derivative { primal, entry: module.functions[func].name.clone(), inputs, outputs })
}

fn find_kernel(module: &Module, name: Option<&str>) -> Result<FuncId, Diagnostic> {
    let kernels: Vec<FuncId> = module
        .entry_points()
        .filter(|(.., entry)| entry.stage == Stage::Compute)
        .map(|(id, ..)| id)
        .collect();
    let names: Vec<String> = kernels.iter().map(|&id| format!("`{}`", module.functions[id].name)).collect();
    let note = if names.is_empty() {
        "the module has no kernel".into()
    } else {
        format!("the module's kernels are {}", names.join(", "))
    };
    let error = match (name, &kernels[..]) {
        (None, &[only]) => return Ok(only),
        (None, []) => Diagnostic::error(E0656, "there is no kernel to differentiate"),
        (None, _) => Diagnostic::error(E0656, "there are several kernels to differentiate")
            .help("choose one with `--entry`"),
        (Some(name), _)
            if let Some(&kernel) = kernels.iter().find(|&&id| module.functions[id].name == name) =>
        {
            return Ok(kernel);
        }
        (Some(name), _) => match module.entry_points().find(|(_, function, _)| function.name == name) {
            Some((_, function, entry)) => {
                let message =
                    format!("`{name}` is a {} stage, and only a kernel has a gradient", entry.stage.name());
                Diagnostic::error(E0656, message).at(function.span)
            }
            None => Diagnostic::error(E0611, format!("there is no entry point `{name}`")),
        },
    };
    Err(error.note(note))
}
