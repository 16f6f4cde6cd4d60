//! Finds halves that are packed into a word and unpacked again, as in `unpack2x16float(pack2x16float(x))`.
//!
//! A driver may take that for `x`, whatever masks, shifts and memory the word has passed through.

use kiln_ir::{Body, Inst, Module, Op, Scalar, Value};

use super::traits::{Kind, PACKED, Survey};
use crate::analysis::Step;

/// If the module has such a round trip, all its ops that round to halves.
pub fn find(module: &Module) -> Vec<Step> {
    let has = |is_wanted: fn(&Module, &Body, &Inst) -> bool| {
        module.bodies().any(|(_, body)| body.insts.values().any(|inst| is_wanted(module, body, inst)))
    };
    if !has(packs) || !has(unpacks) {
        return Vec::new();
    }
    let (mut unpacked, mut narrowings) = (Vec::new(), Vec::new());
    let traits = Survey::new(module, |_| true).run(|step, body, op, inst| {
        let is_narrowing = op == Op::Convert && is_half(module, body, inst.results[0].into());
        narrowings.extend((is_narrowing || op == Op::Pack2x16Float).then_some(step));
        unpacked.extend(unpacks(module, body, inst).then(|| (step.0, inst.args[0])));
        let is_integer = || body[inst.results[0]].ty.scalar().is_some_and(Scalar::is_integer);
        match op {
            _ if packs(module, body, inst) => Some(Kind::Pack),
            _ => is_integer().then_some(Kind::Move),
        }
    });
    let is_undone = unpacked.into_iter().any(|(func, word)| traits.of(func, word) & PACKED != 0);
    if is_undone { narrowings } else { Vec::new() }
}

fn packs(module: &Module, body: &Body, inst: &Inst) -> bool {
    match inst.op() {
        Some(Op::Bitcast) => is_half(module, body, inst.args[0]),
        op => op == Some(Op::Pack2x16Float),
    }
}

fn unpacks(module: &Module, body: &Body, inst: &Inst) -> bool {
    match inst.op() {
        Some(Op::Bitcast) => is_half(module, body, inst.results[0].into()),
        op => op == Some(Op::Unpack2x16Float),
    }
}

fn is_half(module: &Module, body: &Body, value: Value) -> bool {
    module.type_of(body, value).scalar() == Some(Scalar::F16)
}
