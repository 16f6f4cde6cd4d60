//! Changes the position that each vertex stage returns.

use kiln_ir::{Builder, Exit, Module, Op, Output, Value};

/// Negates its y.
pub fn flip_y(module: &mut Module) {
    rewrite_positions(module, |b, position| {
        let y = b.extract(position, 1);
        let y = b.op(Op::Neg, &[y]);
        b.op(Op::Insert(1), &[position, y])
    });
}

/// Replaces it by what `change` builds from it.
pub fn rewrite_positions(module: &mut Module, change: impl Fn(&mut Builder, Value) -> Value) {
    let positions: Vec<_> = module
        .entry_points()
        .filter_map(|(func, _, entry)| {
            let member = entry.outputs.iter().position(|output| matches!(output, Output::Position { .. }))?;
            Some((func, member as u32))
        })
        .collect();
    for (func, member) in positions {
        module.edit(func, |b| {
            b.rewrite_exits(|b, exit| {
                let Exit::Return(Some(outputs)) = exit else { return exit };
                let position = b.extract(outputs, member);
                let position = change(b, position);
                Exit::Return(Some(b.op(Op::Insert(member), &[outputs, position])))
            });
        });
    }
}
