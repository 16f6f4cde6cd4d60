//! Changes the types of globals to the [forms](super::layout) that a language has for them, and converts at every access.
//!
//! Needs: no pointer to a global is passed to a function, and `ArrayLength` only measures run-time arrays.
//! Leaves: a place that one atomic uses is an integer that only atomics use.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Body, Builder, Diagnostic, GlobalId, InstId, Local, Module, Op, Ordering, Rewrite, Scalar,
    SideTable, Type, Value, limits,
};
use kiln_passes::lower::load_from_rows;
use kiln_passes::runtime::words::relaxed;

use super::layout::{Form, Shape, Slot, is_empty, is_long_array};

/// Gives each of these globals the type of its form.
pub fn convert_memory(module: &mut Module, forms: Vec<(GlobalId, Rc<Form>)>) -> Result<(), Diagnostic> {
    let mut roots = SideTable::<GlobalId, Option<(Rc<Form>, Type)>>::default();
    let mut is_needed = false;
    for (id, form) in forms.into_iter().filter(|(_, form)| !matches!(form.shape, Shape::Same)) {
        let global = &mut module.globals[id];
        // Only workgroup memory has a value here: zero, which WGSL gives by itself, and for GLSL code has stored.
        global.init = None;
        roots[id] = Some((form.clone(), std::mem::replace(&mut global.ty, form.ty)));
        is_needed = true;
    }
    for func in module.functions.ids().filter(|_| is_needed) {
        let mut places = Places { roots: &roots, derived: SideTable::default(), bug: None };
        module.rewrite(func, |b, id| places.visit(b, id));
        places.bug.map_or(Ok(()), Err)?;
        let function = &module.functions[func];
        if function.body.as_ref().is_some_and(is_too_large) {
            let message = format!(
                "`{}` needs over {} instructions to convert its buffers",
                function.name,
                limits::INSTS
            );
            return Err(Diagnostic::error(E0751, message).at(function.span));
        }
    }
    Ok(())
}

fn is_too_large(body: &Body) -> bool {
    body.insts.len() > limits::INSTS
}

/// Where a part of a global is now.
#[derive(Clone)]
enum Place {
    /// Behind a pointer, as the source has it.
    Direct(Value),
    Converted(Value, Rc<Form>),
    /// Loaded already, which is sound since nothing can write it.
    Loaded(Value),
    /// In a global that is an array of `vec4u`, at a byte offset.
    Bytes(Value, Value),
}

struct Places<'a> {
    roots: &'a SideTable<GlobalId, Option<(Rc<Form>, Type)>>,
    derived: SideTable<Local, Option<Place>>,
    bug: Option<Diagnostic>,
}

impl Places<'_> {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let (Some(op), Some(&pointer)) = (b.body[id].op(), b.body[id].args.first()) else {
            return Rewrite::Keep;
        };
        let Some((place, source)) = self.place_of(b, pointer) else { return Rewrite::Keep };
        let (operands, result) = (b.body[id].args[1..].to_vec(), b.body[id].result());
        match (op, result) {
            (Op::Member(_) | Op::Index, Some(result)) => {
                let index = if let Op::Member(index) = op { b.u32(index) } else { operands[0] };
                self.derived[result] = Some(part(b, &place, source, index).0);
                Rewrite::Remove
            }
            (Op::Load | Op::WorkgroupUniformLoad, _) => Rewrite::Replace(load(b, op, &place, source)),
            (Op::Store, _) => {
                store(b, &place, source, operands[0]);
                Rewrite::Remove
            }
            _ => match (place, op) {
                (Place::Converted(pointer, _), Op::Atomic(op, _)) if source == Type::F32 => {
                    float_atomic(b, op, pointer, operands.first().copied()).into()
                }
                (Place::Direct(pointer) | Place::Converted(pointer, _), _) => {
                    b.body[id].args[0] = pointer;
                    Rewrite::Keep
                }
                (Place::Loaded(_) | Place::Bytes(..), _) => {
                    let message = format!("`{}` uses a buffer that has no pointer", op.name());
                    self.bug = Some(Diagnostic::bug(message).at(b.span));
                    Rewrite::Keep
                }
            },
        }
    }

    /// The place that an old pointer stands for, and the type that it pointed at.
    fn place_of(&self, b: &mut Builder, pointer: Value) -> Option<(Place, Type)> {
        match pointer {
            Value::Global(id) => {
                self.roots[id].as_ref().map(|(form, source)| (enter(b, pointer, form, *source), *source))
            }
            Value::Local(local) => self.derived[local].clone().map(|place| (place, b.pointee(pointer))),
            _ => None,
        }
    }
}

fn enter(b: &mut Builder, pointer: Value, form: &Rc<Form>, source: Type) -> Place {
    match &form.shape {
        Shape::Same => Place::Direct(pointer),
        Shape::Spread(members) => Place::Loaded(gather(b, pointer, source, &mut &members[..])),
        Shape::Words => Place::Bytes(pointer, b.u32(0)),
        _ => Place::Converted(pointer, form.clone()),
    }
}

/// One part of a place, with its stored type. For a struct, `index` is a constant.
fn part(b: &mut Builder, place: &Place, source: Type, index: Value) -> (Place, Type) {
    let types = &b.module.types;
    let member = types.as_struct(source).and(b.module.as_bits(index)).map(|member| member as u32);
    let (ty, bytes) =
        member.map_or(types.element(source), |member| types.part(source, member)).expect("a part");
    let place = match (place, member) {
        (&Place::Direct(pointer), Some(member)) => Place::Direct(b.op(Op::Member(member), &[pointer])),
        (&Place::Direct(pointer), None) => Place::Direct(b.index(pointer, index)),
        (&Place::Loaded(whole), Some(member)) => Place::Loaded(b.extract(whole, member)),
        (&Place::Loaded(whole), None) => Place::Loaded(b.op(Op::ExtractDynamic, &[whole, index])),
        (&Place::Bytes(words, start), _) => {
            let mut offset = b.u32(bytes);
            if member.is_none() {
                let index = b.convert(index, Type::U32);
                offset = b.op(Op::Mul, &[index, offset]);
            }
            Place::Bytes(words, b.op(Op::Add, &[start, offset]))
        }
        (Place::Converted(pointer, form), _) => match (&form.shape, member) {
            (Shape::Members(slots), Some(member)) => match &slots[member as usize] {
                Slot::Member(index, form) => {
                    let pointer = b.op(Op::Member(*index), &[*pointer]);
                    enter(b, pointer, form, ty)
                }
                Slot::Spread(members) => Place::Loaded(gather(b, *pointer, ty, &mut &members[..])),
            },
            (Shape::Elements { element, padded }, _) => {
                let pointer = b.index(*pointer, index);
                let pointer = if *padded { b.op(Op::Member(0), &[pointer]) } else { pointer };
                enter(b, pointer, element, ty)
            }
            _ => Place::Converted(b.index(*pointer, index), form.clone()),
        },
    };
    (place, ty)
}

/// `op` is `Load` or `WorkgroupUniformLoad`.
fn load(b: &mut Builder, op: Op, place: &Place, source: Type) -> Value {
    let plain = b.module.types.plain(source);
    match place {
        &Place::Direct(pointer) => return b.op(op, &[pointer]),
        &Place::Loaded(value) => return value,
        &Place::Bytes(words, offset) if source.as_scalar().is_some() => {
            return load_from_rows(b, words, offset, source);
        }
        Place::Converted(pointer, form) if let Shape::Lanes { atomic } = form.shape => {
            let op = if atomic && op == Op::Load { relaxed(AtomicOp::Load) } else { op };
            let stored = b.op(op, &[*pointer]);
            return recast(b, stored, plain);
        }
        _ if is_too_large(&b.body) => return b.zero(plain),
        _ => {}
    }
    let load_part = |b: &mut Builder, index: Value| {
        let (place, ty) = part(b, place, source, index);
        load(b, op, &place, ty)
    };
    if is_long_array(&b.module.types, source) {
        let copy = b.var(plain, None);
        for_each_part(b, source, |b, index| {
            let (value, element) = (load_part(b, index), b.index(copy, index));
            b.store(element, value);
        });
        return b.load(copy);
    }
    let mut parts = Vec::new();
    for_each_part(b, source, |b, index| parts.push(load_part(b, index)));
    b.construct(plain, &parts)
}

fn store(b: &mut Builder, place: &Place, source: Type, value: Value) {
    match place {
        &Place::Direct(pointer) => b.store(pointer, value),
        Place::Converted(pointer, form) if let Shape::Lanes { atomic } = form.shape => {
            let stored = recast(b, value, b.pointee(*pointer));
            b.effect(if atomic { relaxed(AtomicOp::Store) } else { Op::Store }, &[*pointer, stored]);
        }
        Place::Converted(..) if !is_too_large(&b.body) => for_each_part(b, source, |b, index| {
            let (place, ty) = part(b, place, source, index);
            let value = match b.module.as_bits(index) {
                Some(index) => b.extract(value, index as u32),
                None if b.module.is_zero(value) => b.zero(b.module.types.plain(ty)),
                None => b.op(Op::ExtractDynamic, &[value, index]),
            };
            store(b, &place, ty, value);
        }),
        // Writable memory has no other place than that of something empty.
        _ => {}
    }
}

fn for_each_part(b: &mut Builder, ty: Type, mut visit: impl FnMut(&mut Builder, Value)) {
    let count = b.module.types.part_count(ty).unwrap_or(0);
    if is_long_array(&b.module.types, ty) {
        let [start, end, step] = [0, count, 1].map(|number| b.u32(number));
        return b.for_range(start, end, step, |b, index| {
            b.name(index, "i");
            visit(b, index);
        });
    }
    for index in 0..count {
        let index = b.u32(index);
        visit(b, index);
    }
}

/// Loads a value whose vectors and scalars are the first of these members of a struct, and takes them off the list.
fn gather(b: &mut Builder, holder: Value, source: Type, members: &mut &[u32]) -> Value {
    let plain = b.module.types.plain(source);
    if is_empty(&b.module.types, source) {
        return b.zero(plain);
    }
    let held = b.module.types.part(b.pointee(holder), members[0]).map(|(ty, _)| ty.lanes());
    if source.as_lanes().map(|(_, lanes)| lanes) == held {
        let member = b.op(Op::Member(members[0]), &[holder]);
        *members = &members[1..];
        let stored = b.load(member);
        return recast(b, stored, plain);
    }
    let parts = (0..b.module.types.part_count(source).unwrap_or(0)).map(|index| {
        let (part, _) = b.module.types.part(source, index).expect("a part");
        gather(b, holder, part, members)
    });
    let parts: Vec<Value> = parts.collect();
    b.construct(plain, &parts)
}

/// Between a value and the integer lanes that hold it.
fn recast(b: &mut Builder, value: Value, ty: Type) -> Value {
    let from = b.type_of(value);
    match (from.scalar(), ty.scalar()) {
        _ if from == ty => value,
        (Some(Scalar::Bool), _) => b.convert(value, ty),
        (_, Some(Scalar::Bool)) => {
            let zero = b.zero(from);
            b.op(Op::Ne, &[value, zero])
        }
        _ => b.bitcast(value, ty),
    }
}

/// An atomic on an `f32` that is held as a `u32`.
fn float_atomic(b: &mut Builder, op: AtomicOp, pointer: Value, operand: Option<Value>) -> Option<Value> {
    let old = match (op.combiner(), operand) {
        (Some(combiner), Some(operand)) => b.update_by_exchange(pointer, Ordering::Relaxed, |b, expected| {
            let old = b.bitcast(expected, Type::F32);
            let new = b.op(combiner, &[old, operand]);
            b.bitcast(new, Type::U32)
        }),
        _ => {
            let bits = operand.map(|value| b.bitcast(value, Type::U32));
            b.emit(relaxed(op), &[&[pointer], bits.as_slice()].concat(), None)?
        }
    };
    Some(b.bitcast(old, Type::F32))
}
