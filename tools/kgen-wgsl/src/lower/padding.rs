//! Lets a host say that a buffer's last element is only padding.
//!
//! WebGPU binds whole words, so an odd number of `f16` would seem one longer. Each such length gets an override:
//!
//! ```text
//! arrayLength(&halves)     becomes     arrayLength(&halves) - kiln_padding_0_1
//! ```

use kiln_ir::{Binding, GlobalId, Module, Op, Override, OverrideKind, Rewrite, SideTable, Type, Value};

/// The name of the override that counts the elements of padding in the buffer at `binding`.
pub fn padding_override(binding: Binding) -> String {
    format!("kiln_padding_{}_{}", binding.set, binding.binding)
}

/// Needs: the bounds guards are in place, since they too must see the true length.
pub fn subtract_padding(module: &mut Module) {
    let mut overrides = rustc_hash::FxHashMap::default();
    let mut padded = SideTable::<GlobalId, Option<Binding>>::default();
    for (id, global) in module.globals.iter() {
        // Two more bytes make no longer element whole.
        let element =
            module.types.runtime_array(global.ty).and_then(|(_, array)| module.types.element(array));
        padded[id] = global.binding.filter(|_| matches!(element, Some((_, 2))));
    }
    if module.globals.ids().all(|id| padded[id].is_none()) {
        return;
    }
    module.rewrite_ops(|b, op, args, _| {
        if op != Op::ArrayLength || !b.module.types.contents(b.type_of(args[0])).runtime_array {
            return Rewrite::Keep;
        }
        let Some(binding) = b.body.root(args[0]).as_global().and_then(|id| padded[id]) else {
            return Rewrite::Keep;
        };
        let padding = *overrides.entry(binding).or_insert_with(|| {
            let kind = OverrideKind::Settable { id: None, default: Some(b.u32(0)) };
            b.module.overrides.push(Override {
                name: padding_override(binding).into(),
                ty: Type::U32,
                kind,
                span: b.span,
            })
        });
        let length = b.op(op, args);
        Rewrite::Replace(b.op(Op::Sub, &[length, Value::Override(padding)]))
    });
}
