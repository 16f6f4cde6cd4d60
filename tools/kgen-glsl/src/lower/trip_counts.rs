//! Keeps NVIDIA's driver (580) from counting the trips of the loops that it miscounts.
//!
//! It takes a counter never to wrap, and drops the minus sign from the bound of `while (i >= -n) i--`.

use kiln_ir::{Body, InstId, Module, Op, Rewrite, Scalar, SideTable, Value};
use kiln_passes::analysis::{Counter, LoopShape};

use super::driver_faults::hide;

/// Adds `unknown_zero`, which is [`add_unknown_zero`](super::add_unknown_zero)'s, to the step or the bound of such loops.
pub fn hide_trip_counts(module: &mut Module, unknown_zero: Value) {
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut hidden_operands = SideTable::<InstId, Option<usize>>::default();
        body.walk(Body::ROOT, &mut |id, _| {
            let Some(shape) = LoopShape::new(body, id) else { return };
            let counter = shape.counter();
            let step = counter.and_then(|counter| wrapping_step(module, body, &shape, &counter));
            if let Some((inst, operand)) = step.or_else(|| falling_bound(body, &shape, counter.as_ref())) {
                hidden_operands[inst] = Some(operand);
            }
        });
        module.rewrite(func, |b, id| {
            let Some(operand) = hidden_operands[id] else { return Rewrite::Keep };
            b.body[id].args[operand] = hide(b, b.body[id].args[operand], unknown_zero);
            Rewrite::Keep
        });
    }
}

/// The instruction that steps a counter which must wrap, and the position of the step among its operands.
fn wrapping_step(
    module: &Module,
    body: &Body,
    shape: &LoopShape,
    counter: &Counter,
) -> Option<(InstId, usize)> {
    if !counter.recedes(module) && !counter.overshoots(module) {
        return None;
    }
    let (_, next) = shape.step(counter.variable)?;
    let inst = body[next.as_local()?].def?;
    Some((inst, body[inst].args.iter().position(|&operand| operand == counter.update.operand)?))
}

/// The comparison that ends a loop which may count down to a negation, and the position of the operand to hide.
///
/// Any bound but a constant can turn out to be a negation, and the driver finds counters where we have none, as in the lane of a
/// vector. Hiding either side is enough.
fn falling_bound(body: &Body, shape: &LoopShape, counter: Option<&Counter>) -> Option<(InstId, usize)> {
    if counter.is_some_and(|counter| matches!(counter.comparison, Op::Lt | Op::Le)) {
        return None;
    }
    let condition = body[shape.leading_test()?].args[0];
    let (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, &[Value::Local(left), Value::Local(right)]) =
        body.def_op(condition)?
    else {
        return None;
    };
    let both_vary = [left, right].iter().all(|side| body[shape.body].params.contains(side));
    if both_vary || !body[left].ty.as_scalar().is_some_and(Scalar::is_integer) {
        return None;
    }
    let bound_is_left = counter.is_some_and(|counter| counter.bound == left.into());
    Some((body[condition.as_local()?].def?, usize::from(!bound_is_left)))
}
