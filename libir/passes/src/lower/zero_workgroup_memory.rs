//! Makes each compute entry point clear the workgroup memory that must start at zero.
//!
//! The invocations share the work, an array element each, and then meet at a barrier.
//! Leaves: no workgroup global has an initial value.

use kiln_ir::{
    Barrier, Body, Builder, Builtin, Exit, Extent, GlobalId, Length, Module, Op, Space, Type, TypeKind, Value,
};

use super::extent_value;

/// One invocation clears this much with one store.
const WHOLE_BYTES: u64 = 64;
/// Past this many pieces of one global, the rest are stored whole, so that the code stays small.
const MAX_PIECES: usize = 64;

pub fn zero_workgroup_memory(module: &mut Module) {
    let starts_at_zero = |module: &Module, id: GlobalId| {
        module.globals[id].space == Space::Workgroup && module.globals[id].init.is_some()
    };
    if !module.globals.ids().any(|id| starts_at_zero(module, id)) {
        return;
    }
    let entries: Vec<_> =
        module.entry_points().map(|(func, _, entry)| (func, entry.workgroup_size)).collect();
    for (func, size) in entries {
        let mut globals = module.globals_used_by(func);
        globals.retain(|&id| starts_at_zero(module, id));
        if !globals.is_empty() {
            module.edit(func, |b| b.prepend(Body::ROOT, |b| clear(b, &globals, &size)));
        }
    }
    for global in module.globals.values_mut().filter(|global| global.space == Space::Workgroup) {
        global.init = None;
    }
}

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    Elements(Extent),
}

fn clear(b: &mut Builder, globals: &[GlobalId], workgroup_size: &[Extent]) {
    let first = b.builtin(Builtin::LocalInvocationIndex);
    let invocations = product(b, workgroup_size.iter().copied());
    for &global in globals {
        let mut pieces = Vec::new();
        split(b.module, b.module.globals[global].ty, &mut Vec::new(), &mut pieces);
        for path in pieces {
            let lengths = path.iter().filter_map(|step| match *step {
                Step::Elements(length) => Some(length),
                Step::Member(_) => None,
            });
            let count = product(b, lengths);
            match b.module.as_bits(count).zip(b.module.as_bits(invocations)) {
                Some((count, invocations)) if count == invocations => store_zero(b, global, &path, first),
                Some((pieces, invocations)) if pieces < invocations => {
                    let has_one = b.op(Op::Lt, &[first, count]);
                    b.if_then(has_one, |b| {
                        store_zero(b, global, &path, first);
                        Exit::DONE
                    });
                }
                _ => b.for_range(first, count, invocations, |b, number| store_zero(b, global, &path, number)),
            }
        }
    }
    b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
}

/// Lists the paths to the pieces of `ty` that are each stored whole.
fn split(module: &Module, ty: Type, path: &mut Vec<Step>, pieces: &mut Vec<Vec<Step>>) {
    let types = &module.types;
    let is_small = types.size(ty) <= WHOLE_BYTES || pieces.len() >= MAX_PIECES;
    let parts = match types.kind(ty) {
        _ if is_small && types.is_data(ty) => Vec::new(),
        TypeKind::Array { element, length: Length::Fixed(count), .. } => {
            vec![(Step::Elements(Extent::Fixed(count)), element)]
        }
        TypeKind::Array { element, length: Length::Override(id), .. } => {
            vec![(Step::Elements(Extent::Override(id)), element)]
        }
        TypeKind::Struct(id) => types[id]
            .members
            .iter()
            .zip(0..)
            .map(|(member, index)| (Step::Member(index), member.ty))
            .collect(),
        _ => Vec::new(),
    };
    if parts.is_empty() {
        pieces.push(path.clone());
    }
    for (step, part) in parts {
        path.push(step);
        split(module, part, path, pieces);
        path.pop();
    }
}

/// Clears the piece of this number, counting along the innermost array first.
fn store_zero(b: &mut Builder, global: GlobalId, path: &[Step], mut number: Value) {
    let outermost = path.iter().position(|step| matches!(step, Step::Elements(_)));
    let mut indices = vec![number; path.len()];
    for (depth, &step) in path.iter().enumerate().rev() {
        indices[depth] = number;
        if let Step::Elements(length) = step
            && Some(depth) != outermost
        {
            let length = extent_value(b, length);
            indices[depth] = b.op(Op::Rem, &[number, length]);
            number = b.op(Op::Div, &[number, length]);
        }
    }
    let pointer = path.iter().zip(indices).fold(global.into(), |pointer, (step, index)| match *step {
        Step::Member(member) => b.op(Op::Member(member), &[pointer]),
        Step::Elements(_) => b.index(pointer, index),
    });
    let zero = b.zero(b.module.types.plain(b.pointee(pointer)));
    b.store(pointer, zero);
}

fn product(b: &mut Builder, extents: impl Iterator<Item = Extent>) -> Value {
    let one = b.u32(1);
    extents.fold(one, |product, extent| {
        let factor = extent_value(b, extent);
        match (b.module.as_bits(product), b.module.as_bits(factor)) {
            (Some(left), Some(right)) => b.bits(Type::U32, left * right),
            (Some(1), _) => factor,
            (_, Some(1)) => product,
            _ => b.op(Op::Mul, &[product, factor]),
        }
    })
}
