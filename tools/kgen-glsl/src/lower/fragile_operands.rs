//! Names the operands that a driver gets wrong inside a larger expression. The printer declares a named value first.

use kiln_ir::{Body, Builder, Module, Op, Rewrite, Type, Value};

use super::driver_faults::whole_of;

pub fn name_fragile_operands(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        match (op, args) {
            (Op::Store, &[place, value]) => name_indices_of_copy(b, place, value),
            (Op::Index, &[_, index]) => name_converted_index(b, index),
            (Op::ExtractDynamic, &[vector, _]) => name_indexed_swizzle(b, vector),
            (Op::Call(_), _) => args.iter().for_each(|&argument| name_qualified_argument(b, argument)),
            _ => {}
        }
        Rewrite::Keep
    });
}

/// NVIDIA's driver (580) copies an aggregate part by part, and works out its indices anew for each.
///
/// ```text
/// node = nodes[node.next]     becomes     index = node.next; node = nodes[index]
/// ```
fn name_indices_of_copy(b: &mut Builder, place: Value, value: Value) {
    if b.type_of(value).as_lanes().is_some() {
        return;
    }
    for index in [place, value].map(|side| indices_on_the_way(&b.body, side)).concat() {
        // A whole variable of one integer is no part of the copy.
        if !matches!(b.body.def_op(index), Some((Op::Load, &[source])) if b.body.root(source) == source) {
            b.name(index, "index");
        }
    }
}

/// The indices in an expression such as `a[i].b[j]`, which is a pointer or a value.
fn indices_on_the_way(body: &Body, mut step: Value) -> Vec<Value> {
    let mut indices = Vec::new();
    loop {
        match body.def_op(step) {
            Some((Op::Load | Op::Member(_) | Op::Extract(_), &[whole])) => step = whole,
            Some((Op::Index | Op::ExtractDynamic, &[whole, index])) => {
                indices.push(index);
                step = whole;
            }
            _ => return indices,
        }
    }
}

/// NVIDIA's driver (580) stores to the wrong element for `a[int(x > y)] = z`.
fn name_converted_index(b: &mut Builder, index: Value) {
    if matches!(b.body.def_op(index), Some((Op::Convert, &[from])) if b.type_of(from) == Type::BOOL) {
        b.name(index, "index");
    }
}

/// Mesa (26.2) crashes on `uvec2(buffer.x)[i]`.
fn name_indexed_swizzle(b: &mut Builder, vector: Value) {
    if matches!(b.body.def_op(vector), Some((Op::Splat | Op::Swizzle(_) | Op::Construct, _))) {
        b.name(vector, "choices");
    }
}

/// NVIDIA's driver (580) refuses a part of a `coherent` or `volatile` buffer as the aggregate argument of a call.
fn name_qualified_argument(b: &mut Builder, argument: Value) {
    let Some((Op::Load, &[place])) = b.body.def_op(whole_of(&b.body, argument)) else { return };
    if b.module.qualifiers_of(&b.body, place).is_coherent() && b.type_of(argument).as_lanes().is_none() {
        b.name(argument, "copy");
    }
}
