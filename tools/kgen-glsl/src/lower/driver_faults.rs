//! Steers round the faults of OpenGL's compilers. An optimiser would undo these, so they come after the last.

use kiln_ir::{
    Body, Builder, Global, InstId, InstKind, Module, Op, Rewrite, Scalar, Space, Type, TypeKind, Value,
};
use kiln_passes::analysis::{AccessPath, LoopShape};
use kiln_text::lower::helpers::{Helpers, spell};

use crate::declarations::Declarations;

/// Mesa (26.2) crashes on `max(max(x, 1ul), 0ul)`, so the extrema of 64-bit integers are chosen by a comparison.
pub fn compare_wide_extrema(module: &mut Module) {
    let mut helpers = Helpers::default();
    let mut extremum = |b: &mut Builder, op: Op, x: Value, y: Value| {
        let ty = b.type_of(x);
        let name = format!("{}_{}", op.name().to_lowercase(), spell(b, ty));
        helpers.call(b, name, &[("x", x), ("y", y)], ty, |_, b, params| {
            // NVIDIA's driver can get the order of signed ones wrong. With the sign flipped, it is that of the bits.
            let keys = [params[0], params[1]].map(|side| {
                let bits = b.bitcast(side, ty.with_scalar(Scalar::U64));
                let sign = b.bits(b.type_of(bits), 1 << 63);
                if b.type_of(bits) == ty { bits } else { b.op(Op::Xor, &[bits, sign]) }
            });
            let is_first = b.op(if op == Op::Min { Op::Lt } else { Op::Gt }, &keys);
            b.op(Op::Select, &[is_first, params[0], params[1]])
        })
    };
    module.rewrite_ops(|b, op, args, result| match (op, args) {
        _ if !matches!(result.and_then(Type::scalar), Some(Scalar::I64 | Scalar::U64)) => Rewrite::Keep,
        (Op::Min | Op::Max, &[x, y]) => Rewrite::Replace(extremum(b, op, x, y)),
        (Op::Clamp, &[x, low, high]) => {
            let raised = extremum(b, Op::Max, x, low);
            Rewrite::Replace(extremum(b, Op::Min, raised, high))
        }
        _ => Rewrite::Keep,
    });
}

/// NVIDIA's driver (580) fails to compile a conversion from a vector of bools to lanes of 64 bits.
pub fn select_wide_ones(module: &mut Module) {
    module.rewrite_ops(|b, op, args, result| match (op, args, result) {
        (Op::Convert, &[x], Some(ty)) if ty.is_vector() && ty.scalar().is_some_and(|it| it.bits() == 64) => {
            if b.type_of(x).scalar() != Some(Scalar::Bool) {
                return Rewrite::Keep;
            }
            let operands = [x, b.number(ty, 1.0), b.zero(ty)];
            Rewrite::Replace(b.op(Op::Select, &operands))
        }
        _ => Rewrite::Keep,
    });
}

/// NVIDIA's driver (580) can lose a store into part of a variable's matrix, if an index on the way is no constant.
///
/// ```text
/// m[i].y = x     becomes     m = mat2(i == 0 ? vec2(m[0].x, x) : m[0], i == 1 ? vec2(m[1].x, x) : m[1])
/// ```
pub fn store_whole_matrices(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        let (Op::Store, &[pointer, value]) = (op, args) else { return Rewrite::Keep };
        if !matches!(b.type_of(pointer).as_pointer(), Some((Space::Function | Space::Private, _))) {
            return Rewrite::Keep;
        }
        let mut path = AccessPath::new(b.module, &b.body, pointer);
        let matrix =
            path.steps.iter().position(|step| matches!(b.module.types.kind(step.whole), TypeKind::Matrix(_)));
        let Some(matrix) = matrix.filter(|_| path.is_dynamic()) else { return Rewrite::Keep };
        let inner = AccessPath { root: pointer, steps: path.steps.drain(matrix..).collect() };
        let indices: Vec<Value> = inner.indices().map(|(_, index)| index).collect();
        let place = path.follow(b);
        let old = b.load(place);
        let new = with_part(b, old, &indices, value);
        b.store(place, new);
        Rewrite::Remove
    });
}

/// `whole`, with `value` at the end of these indices.
fn with_part(b: &mut Builder, whole: Value, indices: &[Value], value: Value) -> Value {
    let Some((&index, rest)) = indices.split_first() else { return value };
    let mut parts = b.parts(whole);
    for (part, position) in parts.iter_mut().zip(0u32..) {
        match b.module.as_bits(index) {
            Some(fixed) if fixed == u64::from(position) => *part = with_part(b, *part, rest, value),
            Some(_) => {}
            None => {
                let operands =
                    [b.with_number(Op::Eq, index, position.into()), with_part(b, *part, rest, value), *part];
                *part = b.op(Op::Select, &operands);
            }
        }
    }
    b.construct(b.type_of(whole), &parts)
}

/// NVIDIA's driver (580) counts the trips of a loop as if its counter could not wrap. So one that does starts from a
/// value that no compiler knows: its own, plus a uniform that stays zero.
pub fn hide_wrapping_counters(module: &mut Module, declarations: &mut Declarations) {
    let mut zero = None;
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut counters = kiln_ir::SideTable::<InstId, Option<usize>>::default();
        body.walk(Body::ROOT, &mut |id, inst| {
            let counter =
                matches!(inst.kind, InstKind::Loop { .. }).then(|| LoopShape::new(body, id)?.counter());
            if let Some(counter) = counter.flatten().filter(|it| it.recedes(module) || it.overshoots(module))
            {
                counters[id] = Some(counter.variable);
            }
        });
        module.rewrite(func, |b, id| {
            let Some(variable) = counters[id] else { return Rewrite::Keep };
            let zero = *zero.get_or_insert_with(|| {
                b.module.globals.push(Global::new("always_zero", Space::Private, Type::U32))
            });
            declarations[zero].is_unset_uniform = true;
            let (initial, unknown) = (b.body[id].args[variable], b.load(zero.into()));
            let operands = [initial, b.convert(unknown, b.type_of(initial))];
            b.body[id].args[variable] = b.op(Op::Add, &operands);
            Rewrite::Keep
        });
    }
}
