//! Lets a host say how many bytes at a buffer's end are only padding.
//!
//! WebGPU binds whole words, so an odd number of `f16` would seem one longer. Each such buffer gets an override:
//!
//! ```text
//! arrayLength(&halves)     becomes     arrayLength(&halves) - kiln_padding_0_1 / 2
//! ```

use kiln_ir::{Binding, GlobalId, Module, Op, Override, OverrideKind, Rewrite, SideTable, Type, Value};
use kiln_passes::runtime::words::with_constant;
use kiln_text::lower::words::may_end_within_a_word;

/// The name of the override that counts the bytes of padding in the buffer at `binding`.
pub fn padding_override(binding: Binding) -> String {
    format!("kiln_padding_{}_{}", binding.set, binding.binding)
}

/// The override for the buffer `id`, if it ends in an array whose elements need not fill words.
pub(super) fn padding_of(module: &mut Module, id: GlobalId) -> Option<Value> {
    let global = &module.globals[id];
    if !may_end_within_a_word(&module.types, global.ty) {
        return None;
    }
    let (name, span) = (padding_override(global.binding?), global.span);
    let known = module.overrides.iter().find(|(_, item)| item.name == name).map(|(id, _)| id);
    Some(Value::Override(known.unwrap_or_else(|| {
        let kind = OverrideKind::Settable { id: None, default: Some(module.const_zero(Type::U32).into()) };
        module.overrides.push(Override { name: name.into(), ty: Type::U32, kind, span })
    })))
}

/// For the buffers that keep their type. Needs: the bounds guards are in place, since they too must see the true length.
pub(super) fn subtract_padding(module: &mut Module) {
    let mut paddings = SideTable::<GlobalId, Option<Value>>::default();
    for id in module.globals.ids() {
        paddings[id] = padding_of(module, id);
    }
    if module.globals.ids().all(|id| paddings[id].is_none()) {
        return;
    }
    module.rewrite_ops(|b, op, args, _| {
        if op != Op::ArrayLength || !b.module.types.contents(b.type_of(args[0])).runtime_array {
            return Rewrite::Keep;
        }
        let Some(padding) = b.body.root(args[0]).as_global().and_then(|id| paddings[id]) else {
            return Rewrite::Keep;
        };
        let (_, stride) = b.module.types.element(b.pointee(args[0])).expect("an array");
        let operands = [b.op(op, args), with_constant(b, Op::Div, padding, stride)];
        Rewrite::Replace(b.op(Op::Sub, &operands))
    });
}
