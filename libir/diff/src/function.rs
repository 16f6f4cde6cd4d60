//! The derivative of a function, for ordinary code to call.

use kiln_ir::codes::*;
use kiln_ir::{Body, Builder, Diagnostic, Exit, FuncId, Function, Layout, Member, Module, Op, Type, Value};

use crate::analysis::Cell;
use crate::buffers::Buffers;
use crate::derivatives::{Derivatives, Variant};
use crate::{Mode, install, prepare, tangent};

/// Adds the derivative of `func` with respect to its parameters at the positions `wrt`. All else keeps its id.
///
/// | Mode | It takes the parameters of `func`, and then | It gives |
/// |---|---|---|
/// | `Forward` | a tangent for each of `wrt` | the tangent of the result |
/// | `Reverse` | the gradient of the result | the gradient of the one in `wrt`, or a struct of those of several |
///
/// Each has the type of its value. `func` has a result and a body, and takes no pointers. The derivative writes no memory.
pub fn differentiate_function(
    module: &mut Module,
    func: FuncId,
    wrt: &[usize],
    mode: Mode,
) -> Result<FuncId, Diagnostic> {
    let (mut scratch, root) = prepare::prepare(module, func, mode)?;
    check_effects(&scratch, root)?;
    let buffers = Buffers::default();
    let mut derivatives = Derivatives::new(&scratch, root, mode, &buffers);
    let (inner, _) =
        derivatives.of(&mut scratch, Variant { func: root, wrt: wrt.to_vec(), may_be_unused: false })?;
    let outer = wrap(&mut scratch, root, inner, wrt, mode);
    let outer = install::clean_up(&mut scratch, outer)?;
    Ok(install::install(module, &scratch, outer, &[]).0)
}

/// A derivative runs the function's code again, or only part of it.
pub(crate) fn check_effects(module: &Module, func: FuncId) -> Result<(), Diagnostic> {
    let function = &module.functions[func];
    let body = function.body.as_ref().expect("a body");
    let mut effect = None;
    body.walk_regions(Body::ROOT, &mut |_, region| {
        for inst in region.insts.iter().map(|&id| &body[id]) {
            let written = inst
                .op()
                .and_then(|op| op.row().writes)
                .map(|operand| Cell::of(module, body, inst.args[operand]));
            let what = match (written, inst.op()) {
                (Some(cell @ (Cell::Global(..) | Cell::Addressed)), _) => {
                    format!("writes to {}", cell.name(module, body))
                }
                (_, Some(Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_))) => {
                    "uses a pipe".into()
                }
                (_, Some(Op::Demote)) => "discards".into(),
                _ => continue,
            };
            effect.get_or_insert((what, inst.span));
        }
        if region.exit == Exit::Discard {
            effect.get_or_insert(("discards".into(), function.span));
        }
    });
    let Some((what, span)) = effect else { return Ok(()) };
    let message = format!("`{}` {what}, so it has no derivative of its own", function.name);
    Err(Diagnostic::error(E0659, message).at(span).help("give the value back, and let the caller do that"))
}

/// Calls `inner`, with the types that the user sees.
fn wrap(module: &mut Module, original: FuncId, inner: FuncId, wrt: &[usize], mode: Mode) -> FuncId {
    let Function { name, params, result, span, .. } = module.functions[original].clone();
    let (varying, result): (Vec<Type>, _) =
        (wrt.iter().map(|&at| params[at]).collect(), result.expect("a result"));
    let (added, given) = match (mode, &varying[..]) {
        (Mode::Forward, _) => (varying.clone(), result),
        (Mode::Reverse, &[only]) => (vec![result], only),
        (Mode::Reverse, _) => {
            let members = (0..).zip(&varying).map(|(at, &ty)| Member::new(format!("d{at}"), ty)).collect();
            (
                vec![result],
                module.types.lay_out_struct(
                    format!("{name}_gradients").into(),
                    members,
                    Layout::Std430,
                    None,
                ),
            )
        }
    };
    let name = format!("{name}_{}", if mode == Mode::Forward { "derivative" } else { "gradient" });
    let func = module
        .functions
        .push(Function { span, ..Function::new(name, &[&params[..], &added].concat(), Some(given)) });
    let mut b = Builder::new(module, func);
    let mut args: Vec<Value> = (0..params.len() + added.len()).map(|position| b.param(position)).collect();
    args[params.len()..].iter_mut().for_each(|arg| *arg = tangent::widen(&mut b, *arg));
    let results = b.call(inner, &args).expect("a struct");
    let wanted = match mode {
        Mode::Forward => b.extract(results, 1),
        Mode::Reverse if wrt.len() == 1 => b.extract(results, 0),
        Mode::Reverse => results,
    };
    let wanted = tangent::convert(&mut b, wanted, given);
    b.finish(Exit::Return(Some(wanted)));
    func
}
