//! Checks that a custom derivative is linear in its tangents, so that both modes give the same.

use kiln_ir::codes::*;
use kiln_ir::{Body, Diagnostic, FuncId, InstId, Module, Op, Value};
use rustc_hash::FxHashSet;

use crate::buffers::Buffers;
use crate::derivatives::{Derivatives, Subject, Variant};
use crate::function::check_effects;
use crate::{Mode, tangent};

/// Checks those that `root` reaches.
pub(crate) fn check_custom_derivatives(module: &Module, root: FuncId) -> Result<(), Diagnostic> {
    let mut pending = Vec::new();
    for body in
        module.callees_first([root]).into_iter().filter_map(|func| module.functions[func].body.as_ref())
    {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::CustomDerivative(func)) = inst.op() {
                let wrt = (inst.args.len() - 1..module.functions[func].params.len()).collect();
                pending.push(Variant { func, wrt, may_be_unused: false });
            }
        });
    }
    let buffers = Buffers::default();
    let (derivatives, mut seen) =
        (Derivatives::new(module, root, Mode::Forward, &buffers), FxHashSet::default());
    while let Some(variant) = pending.pop() {
        let function = &module.functions[variant.func];
        let Some(body) = function.body.clone().filter(|_| seen.insert(variant.clone())) else { continue };
        check_effects(module, variant.func)?;
        let subject = derivatives.analyse(module, &variant, body)?;
        let (code, is_active) = (&subject.code, |value| subject.activity.is_active(value));
        let mut lacks_tangent = false;
        code.body.walk_regions(Body::ROOT, &mut |_, region| {
            let returned = if let kiln_ir::Exit::Return(value) = region.exit { value } else { None };
            lacks_tangent |= returned.is_some_and(|it| !is_active(it) && !tangent::is_zero(module, it));
        });
        let active = code.order.iter().copied().filter(|&id| subject.has_active_result(id));
        let culprit =
            active.clone().find(|&id| !is_linear(module, &subject, id)).map(|id| code.body[id].span);
        if let Some(span) = culprit.or(lacks_tangent.then_some(function.span)) {
            let message = format!("the derivative `{}` is not linear in its tangents", function.name);
            return Err(Diagnostic::error(E0659, message)
                .at(span)
                .help("give a sum of the tangents, each times its slope"));
        }
        for inst in active.map(|id| &code.body[id]) {
            if let Some(Op::Call(func)) = inst.op() {
                pending.push(Variant { func, wrt: subject.active_among(&inst.args), may_be_unused: false });
            }
        }
    }
    Ok(())
}

fn is_linear(module: &Module, subject: &Subject, id: InstId) -> bool {
    use Op::*;
    let inst = &subject.code.body[id];
    let is_active = |value: &Value| subject.activity.is_active(*value);
    let is_term = |value: &Value| is_active(value) || tangent::is_zero(module, *value);
    let has_one_factor = |factors: &[Value]| factors.iter().filter(|factor| is_active(factor)).count() == 1;
    match (inst.op(), &inst.args[..]) {
        (Some(Add | Sub), terms) => terms.iter().all(is_term),
        (Some(Mul | Dot | Cross | MatMul | MatScale), factors) => has_one_factor(factors),
        (Some(Div | Ldexp), [_, divisor]) => !is_active(divisor),
        (Some(Fma), [x, y, addend]) => has_one_factor(&[*x, *y]) && is_term(addend),
        (Some(Mix), [from, to, share]) => !is_active(share) && is_term(from) && is_term(to),
        (Some(Neg | Convert | Radians | Degrees | QuantizeToF16), _) | (None, _) => true,
        (Some(op), _) => !op.is_arithmetic() && !matches!(op, Texture(_)),
    }
}
