//! Steers round the faults of OpenGL's compilers. An optimiser would undo these, so they come after the last.

use kiln_ir::{
    Body, Builder, Exit, FuncId, Global, GlobalId, InstId, Module, Op, Rewrite, Role, Scalar, Space, Type,
    TypeKind, Value,
};
use kiln_passes::analysis::AccessPath;
use kiln_text::lower::helpers::{Helpers, spell};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::declarations::Declarations;

/// A `u32` that holds zero, as no compiler can know: a uniform that the host never sets.
pub fn add_unknown_zero(module: &mut Module, declarations: &mut Declarations) -> GlobalId {
    let id = module.globals.push(Global::new("always_zero", Space::Private, Type::U32));
    declarations[id].is_unset_uniform = true;
    id
}

/// The integer `known`, as no compiler can know it.
pub(super) fn hide(b: &mut Builder, known: Value, unknown_zero: Value) -> Value {
    let zero = b.load(unknown_zero);
    let zero = b.convert(zero, b.type_of(known));
    if b.module.as_bits(known) == Some(0) { zero } else { b.op(Op::Add, &[known, zero]) }
}

/// The root of a pointer, told apart from other functions' locals.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Variable(Option<FuncId>, Value);

impl Variable {
    pub(super) fn new(func: FuncId, root: Value) -> Variable {
        Variable(root.as_local().map(|_| func), root)
    }
}

/// Puts a load or a store in a branch that is always taken.
pub(super) fn isolate(b: &mut Builder, access: InstId, unknown_zero: Value) -> Rewrite {
    let zero = b.load(unknown_zero);
    let always = b.with_number(Op::Eq, zero, 0.0);
    let pointer = b.body[access].args[0];
    let Some(result) = b.body[access].result() else {
        let value = b.body[access].args[1];
        b.if_then(always, |b| {
            b.store(pointer, value);
            Exit::DONE
        });
        return Rewrite::Remove;
    };
    let unused = b.zero(b.body[result].ty);
    let loaded = b.if_else(always, |b| Exit::yielding(&[b.load(pointer)]), |_| Exit::yielding(&[unused]));
    Rewrite::Replace(loaded[0])
}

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

/// NVIDIA's driver (580) fails to compile a conversion from a vector of bools to lanes of 64 bits, and takes an `f32` to
/// a 64-bit integer by way of a 32-bit one.
pub fn respell_wide_conversions(module: &mut Module) {
    module.rewrite_ops(|b, op, args, result| {
        let (Op::Convert, &[x], Some(ty)) = (op, args, result) else { return Rewrite::Keep };
        match (b.type_of(x).scalar(), ty.scalar()) {
            (Some(Scalar::Bool), Some(wide)) if wide.bits() == 64 && ty.is_vector() => {
                let operands = [x, b.number(ty, 1.0), b.zero(ty)];
                Rewrite::Replace(b.op(Op::Select, &operands))
            }
            (Some(Scalar::F32), Some(Scalar::I64 | Scalar::U64)) => {
                let double = b.convert(x, ty.with_scalar(Scalar::F64));
                Rewrite::Replace(b.convert(double, ty))
            }
            _ => Rewrite::Keep,
        }
    });
}

/// NVIDIA's driver (580) can lose a store into part of a variable's matrix: if an index on the way is no constant, or if
/// the matrix then goes to a buffer. It can also overlook a store into a lane of an array's vector, if the lane is no constant.
///
/// ```text
/// m[i].y = x     becomes     m = mat2(i == 0 ? vec2(m[0].x, x) : m[0], i == 1 ? vec2(m[1].x, x) : m[1])
/// ```
pub fn widen_partial_stores(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        let (Op::Store, &[pointer, value]) = (op, args) else { return Rewrite::Keep };
        if !matches!(b.type_of(pointer).as_pointer(), Some((Space::Function | Space::Private, _))) {
            return Rewrite::Keep;
        }
        let mut path = AccessPath::new(b.module, &b.body, pointer);
        let is_matrix = |whole: Type| matches!(b.module.types.kind(whole), TypeKind::Matrix(_));
        let matrix = path.steps.iter().position(|step| is_matrix(step.whole));
        let Some(whole) = matrix.or_else(|| indexed_vector(&path)) else { return Rewrite::Keep };
        let inner = AccessPath { root: pointer, steps: path.steps.drain(whole..).collect() };
        let indices: Vec<Value> = inner.indices().map(|(_, index)| index).collect();
        let place = path.follow(b);
        let old = b.load(place);
        let new = with_part(b, old, &indices, value);
        b.store(place, new);
        Rewrite::Remove
    });
}

/// The position of the last step, if that takes a lane that is no constant from a vector in an array.
fn indexed_vector(path: &AccessPath) -> Option<usize> {
    let (step, lane) = path.indices().skip(1).last()?;
    (step.whole.is_vector() && lane.as_const().is_none()).then_some(path.steps.len() - 1)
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

/// The buffers whose length the source asks for. A guard's question is another matter: it counts only if the access does.
pub fn measured_buffers(module: &Module) -> FxHashSet<GlobalId> {
    let mut buffers = FxHashSet::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if inst.op() == Some(Op::ArrayLength)
                && let Value::Global(buffer) = body.root(inst.args[0])
                && matches!(module.globals[buffer].role, Role::Declared | Role::Parameters)
            {
                buffers.insert(buffer);
            }
        });
    }
    buffers
}

/// NVIDIA's driver (580) binds no buffer whose accesses it has all optimised away, and then gives it no length. So the
/// length of each of [`measured_buffers`] comes from a function with a load that never runs.
pub fn touch_measured_buffers(module: &mut Module, buffers: &FxHashSet<GlobalId>, unknown_zero: Value) {
    // Two buffers may have one name.
    let mut helpers = FxHashMap::<GlobalId, Helpers>::default();
    module.rewrite_ops(|b, op, args, _| {
        let (Op::ArrayLength, &[array]) = (op, args) else { return Rewrite::Keep };
        let path = AccessPath::new(b.module, &b.body, array);
        let Value::Global(buffer) = path.root else { return Rewrite::Keep };
        if !buffers.contains(&buffer) {
            return Rewrite::Keep;
        }
        let name = format!("length_of_{}", b.module.globals[buffer].name);
        Rewrite::Replace(helpers.entry(buffer).or_default().call(b, name, &[], Type::U32, |_, b, _| {
            let unknown = b.load(unknown_zero);
            let never = b.with_number(Op::Ne, unknown, 0.0);
            b.if_then(never, |b| {
                let mut place = path.follow(b);
                while b.pointee(place).as_scalar().is_none() {
                    place = b.part_pointer(place, 0);
                }
                let scalar = b.load(place);
                Exit::Return(Some(b.convert(scalar, Type::U32)))
            });
            let array = path.follow(b);
            b.op(Op::ArrayLength, &[array])
        }))
    });
}

/// Mesa (26.2) loses the last store of `d = s; if (c) { d = x; } d = s;` if `s` is in a `readonly` buffer. So a buffer from
/// which two loads are copied to memory is not declared so.
pub fn unmark_copied_buffers(module: &Module, declarations: &mut Declarations) {
    let mut first_loads = FxHashMap::default();
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let (Some(Op::Store), &[place, value]) = (inst.op(), &inst.args[..]) else { return };
            let is_shared =
                matches!(body.root(place), Value::Global(id) if module.globals[id].space.is_shared());
            let loaded = whole_of(body, value);
            if let Some((Op::Load, &[source])) = body.def_op(loaded).filter(|_| is_shared)
                && let Value::Global(buffer) = body.root(source)
                && matches!(module.globals[buffer].space, Space::Storage(_))
                && *first_loads.entry(buffer).or_insert((func, loaded)) != (func, loaded)
            {
                declarations[buffer].seems_writable = true;
            }
        });
    }
}

/// Mesa (26.2) can go on optimising `saved = a; ..; a = saved` for ever, where `a` holds an array or a matrix. So a copy from a
/// variable is [`isolate`]d if that variable also takes one.
pub fn break_copy_cycles(module: &mut Module, unknown_zero: Value) {
    let mut destinations = FxHashSet::default();
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let (Some(Op::Store), &[place, value @ Value::Local(_)]) = (inst.op(), &inst.args[..])
                && is_copied_by_elements(module, body, place)
                && may_be_a_copy(body, value)
            {
                destinations.insert(Variable::new(func, body.root(place)));
            }
        });
    }
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| match (b.body[id].op(), &b.body[id].args[..]) {
            (Some(Op::Load), &[place])
                if destinations.contains(&Variable::new(func, b.body.root(place)))
                    && is_copied_by_elements(b.module, &b.body, place) =>
            {
                isolate(b, id, unknown_zero)
            }
            _ => Rewrite::Keep,
        });
    }
}

fn may_be_a_copy(body: &Body, value: Value) -> bool {
    matches!(body.def_op(whole_of(body, value)), None | Some((Op::Load | Op::Select | Op::Call(_), _)))
}

/// Whether `place` is an invocation's own, and holds an array or a matrix.
fn is_copied_by_elements(module: &Module, body: &Body, place: Value) -> bool {
    let pointer = module.type_of(body, place).as_pointer();
    matches!(pointer, Some((Space::Function | Space::Private, ty)) if module.types.contents(ty).array_or_matrix)
}

/// What `part` was extracted from, or else `part` itself.
pub(super) fn whole_of(body: &Body, mut part: Value) -> Value {
    while let Some((Op::Extract(_) | Op::ExtractDynamic, operands)) = body.def_op(part) {
        part = operands[0];
    }
    part
}
