//! `--bounds safe`. WGSL keeps an access inside its variable or buffer, but not inside one array of a buffer.
//!
//! A run-time array needs a guard only if members come before it, which a huge index could wrap round to. WebGPU
//! binds at least one element, so there the index is clamped too:
//!
//! ```text
//! grid.cells[i]     becomes     grid.cells[min(i, arrayLength(&grid.cells) - 1)]
//! ```

use kiln_ir::{Builder, Module, Op, Rewrite, Role, Type, Value};
use kiln_passes::analysis::Ranges;
use kiln_passes::lower::{BoundsGuards, guard_bounds};

pub fn guard_buffers(module: &mut Module) {
    guard_bounds(
        module,
        BoundsGuards {
            outside_buffers: false,
            runtime_arrays: false,
            runtime_array_writes: true,
            texture_reads: false,
            stray_texels: true,
            texture_writes: false,
        },
    );
    if !module.globals.ids().any(|id| has_header(module, id.into())) {
        return;
    }
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let ranges = Ranges::new(module, func, body);
        module.rewrite(func, |b, id| {
            if let (Some(Op::Index), &[array, index]) = (b.body[id].op(), b.body[id].args.as_slice())
                && b.module.types.contents(b.type_of(array)).runtime_array
                && has_header(b.module, b.body.root(array))
                && !ranges.is_in_bounds(id)
            {
                b.body[id].args[1] = clamp(b, array, index);
            }
            Rewrite::Keep
        });
    }
}

/// Kiln's own buffers are only indexed within their bounds.
fn has_header(module: &Module, root: Value) -> bool {
    let Value::Global(id) = root else { return false };
    matches!(module.globals[id].role, Role::Declared | Role::Parameters)
        && module.types.runtime_array(module.globals[id].ty).is_some_and(|(offset, _)| offset > 0)
}

fn clamp(b: &mut Builder, array: Value, index: Value) -> Value {
    let operands = [b.op(Op::ArrayLength, &[array]), b.u32(1)];
    let operands = [b.convert(index, Type::U32), b.op(Op::Sub, &operands)];
    b.op(Op::Min, &operands)
}
