//! Replaces each alias that has its override's default by that override, since the two can never differ.

use kiln_ir::{Module, Op, OverrideId, OverrideKind, Scalar, Value};

pub fn merge_aliases(module: &mut Module) {
    if module.overrides.ids().all(|id| equal_override(module, id).is_none()) {
        return;
    }
    *module = module.rewrite_overrides(|transfer, id| {
        let copy = transfer.copy_override(id);
        let Some(of) = equal_override(module, id) else { return transfer.target.add_override(copy) };
        let value = transfer.value(Value::Override(of));
        if module.overrides[of].ty == copy.ty {
            return value;
        }
        transfer.target.derive(&copy, Op::Convert, copy.ty, &[value])
    });
}

/// The override of an alias, if both have the same bits whatever the host does.
fn equal_override(module: &Module, alias: OverrideId) -> Option<OverrideId> {
    let OverrideKind::Alias { of, default } = module.overrides[alias].kind else { return None };
    let types = [alias, of].map(|id| module.overrides[id].ty);
    let are_integers = types.iter().all(|ty| ty.as_scalar().is_some_and(Scalar::is_integer));
    let same_default = module.as_bits(default) == module.as_bits(module.overrides[of].kind.operands()[0]);
    ((types[0] == types[1] || are_integers) && same_default).then_some(of)
}
