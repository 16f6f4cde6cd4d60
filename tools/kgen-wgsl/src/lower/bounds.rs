//! `--bounds safe`. WGSL may let a stray write land anywhere in its variable or buffer, and a stray texel may be any
//! other, so those are all tested.
//!
//! A stray read stays in its variable or buffer, but not in one array of a buffer. So there an index is clamped; in
//! a run-time array, only if members come before it, which a huge index could wrap round to. WebGPU binds at least
//! one element:
//!
//! ```text
//! grid.cells[i]     becomes     grid.cells[min(i, arrayLength(&grid.cells) - 1)]
//! ```

use kiln_ir::{Body, Builder, Local, Module, Op, Rewrite, Role, SideTable, Type, Value};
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
            texture_writes: true,
        },
    );
    if !module.globals.ids().any(|id| has_header(module, id.into())) {
        return;
    }
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let ranges = Ranges::new(module, func, body);
        let is_read = read_pointers(body);
        module.rewrite(func, |b, id| {
            if let (Some(Op::Index), &[array, index]) = (b.body[id].op(), b.body[id].args.as_slice())
                && b.module.types.contents(b.type_of(array)).runtime_array
                && has_header(b.module, b.body.root(array))
                && is_read[b.body[id].results[0]]
                && !ranges.is_in_bounds(id)
            {
                b.body[id].args[1] = clamp(b, array, index);
            }
            Rewrite::Keep
        });
    }
}

/// The pointers that are read through without a test, themselves or in part.
fn read_pointers(body: &Body) -> SideTable<Local, bool> {
    let mut is_read = SideTable::default();
    body.walk(Body::ROOT, &mut |_, inst| {
        let row = inst.op().map(Op::row);
        let Some(operand) = row.and_then(|row| row.reads.filter(|_| row.reads != row.writes)) else { return };
        let mut pointer = inst.args[operand];
        while let (Value::Local(local), Some((Op::Member(_) | Op::Index, &[base, ..]))) =
            (pointer, body.def_op(pointer))
        {
            is_read[local] = true;
            pointer = base;
        }
    });
    is_read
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
