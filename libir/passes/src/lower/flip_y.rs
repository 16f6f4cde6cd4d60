//! Negates the y of the position that each vertex stage returns.

use kiln_ir::{Exit, Module, Op, Output};

pub fn flip_y(module: &mut Module) {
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
                let y = b.extract(position, 1);
                let y = b.op(Op::Neg, &[y]);
                let position = b.op(Op::Insert(1), &[position, y]);
                Exit::Return(Some(b.op(Op::Insert(member), &[outputs, position])))
            });
        });
    }
}
