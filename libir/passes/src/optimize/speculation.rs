//! Which ops may run where the source would not have run them.

use kiln_ir::{Body, Effects, Inst, Module, Op, Space, Value};

use crate::analysis::constant_part;

/// Whether running `inst` in vain can change nothing and cause no fault, on the interpreter or a device.
pub(crate) fn can_speculate(module: &Module, body: &Body, inst: &Inst) -> bool {
    let Some(op) = inst.op() else { return false };
    match (op, &inst.args[..]) {
        // The host need not bind a buffer of an array that the source never reaches.
        (Op::Load | Op::ArrayLength, &[pointer]) if module.buffer_array_of(body, pointer).is_some() => false,
        (Op::Load, &[pointer]) => is_fixed_constant_place(module, body, pointer),
        // A back end drops the guard of a division that a condition protects.
        (Op::Div | Op::Rem | Op::Mod, &[_, divisor]) => match module.type_of(body, divisor).scalar() {
            Some(scalar) if scalar.is_integer() => {
                module.as_splat_bits(divisor).is_some_and(|bits| scalar.integer(bits) > 0)
            }
            _ => true,
        },
        (Op::ExtractDynamic | Op::Texture(_), _) => false,
        // The whole subgroup must work on a cooperative matrix together.
        _ => op.effects() == Effects::PURE && !touches_coop_matrix(module, body, inst),
    }
}

#[inline(always)]
pub(super) fn touches_coop_matrix(module: &Module, body: &Body, inst: &Inst) -> bool {
    let holds_one = |value| module.types.contents(module.type_of(body, value)).coop_matrices;
    module.types.has_coop_matrices()
        && inst.args.iter().copied().chain(inst.results.iter().map(|&result| result.into())).any(holds_one)
}

/// Whether `pointer` is certainly inside a buffer that nothing writes.
fn is_fixed_constant_place(module: &Module, body: &Body, mut pointer: Value) -> bool {
    loop {
        pointer = match (pointer, body.def_op(pointer)) {
            (Value::Global(id), _) => {
                let space = module.globals[id].space;
                return !space.is_writable() && space != Space::Handle;
            }
            (_, Some((Op::Member(_), &[base]))) => base,
            (_, Some((Op::Index, &[base, index]))) if constant_part(module, body, base, index).is_some() => {
                base
            }
            _ => return false,
        };
    }
}
