//! Declares each buffer of an array on its own, for a target that has no such arrays. A run-time index becomes a switch.
//!
//! ```text
//! x = meshes[i].points[j]     becomes     x = switch i { case 0 { `meshes[0]`.points[j] } default { `meshes[1]`.points[j] } }
//! ```
//!
//! Leaves: only the arrays that have no fixed length of at most [`MOST_SPLIT_BUFFERS`].

use kiln_ir::codes::*;
use kiln_ir::{
    Builder, Case, Diagnostic, Exit, Global, GlobalId, Module, Op, Rewrite, Role, SideTable, Space, Symbol,
    Type, Value, Values, limits,
};

use super::specialize_pointer_parameters;
use crate::analysis::{AccessPath, Selector};

pub const MOST_SPLIT_BUFFERS: u32 = 1000;

/// For each array that is split.
type Elements = SideTable<GlobalId, Vec<GlobalId>>;

/// The buffers of an array share its binding.
pub fn split_buffer_arrays(module: &mut Module) -> Result<(), Diagnostic> {
    let can_split = |module: &Module, id: GlobalId| {
        let ty = module.globals[id].ty;
        module.types.contents(ty).buffer_array
            && module.types.part_count(ty).is_some_and(|count| count <= MOST_SPLIT_BUFFERS)
    };
    if !module.globals.ids().any(|id| can_split(module, id)) {
        return Ok(());
    }
    specialize_pointer_parameters(module, |space, _| !matches!(space, Space::Storage(_) | Space::Uniform))?;
    let mut elements = Elements::default();
    for id in module.globals.ids().filter(|&id| can_split(module, id)).collect::<Vec<_>>() {
        elements[id] = declare_elements(module, id);
    }
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        let parts = |&id: &GlobalId| if elements[id].is_empty() { vec![id] } else { elements[id].clone() };
        entry.static_uses = entry.static_uses.iter().flat_map(parts).collect();
    }
    let is_split = |b: &Builder, arg: Value| {
        b.module
            .buffer_array_of(&b.body, arg)
            .is_some_and(|id| !elements[id].is_empty() && b.type_of(arg).is_pointer())
    };
    let mut too_long = None;
    module.rewrite_ops(|b, op, args, ty| {
        let operand = args.iter().position(|&arg| is_split(b, arg));
        let Some(operand) = operand.filter(|_| !matches!(op, Op::Member(_) | Op::Index)) else {
            return Rewrite::Keep;
        };
        if b.body.insts.len() > limits::INSTS {
            too_long.get_or_insert(b.span);
            return Rewrite::Keep;
        }
        Rewrite::ReplaceAll(choose(b, &elements, op, args, operand, ty))
    });
    if let Some(span) = too_long {
        let message = format!("choosing buffers takes the program past {} instructions", limits::INSTS);
        let error = Diagnostic::error(E0714, message).at(span);
        return Err(
            error.note("this target has no arrays of them, so each use becomes a switch over the elements")
        );
    }
    module.rewrite_ops(|b, _, args, _| {
        if args.iter().any(|&arg| is_split(b, arg)) { Rewrite::Remove } else { Rewrite::Keep }
    });
    module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if !elements[id].is_empty()));
    Ok(())
}

fn declare_elements(module: &mut Module, id: GlobalId) -> Vec<GlobalId> {
    let array = module.globals[id].clone();
    let (ty, count) = (module.types.one_buffer(array.ty), module.types.part_count(array.ty).unwrap_or(0));
    let element = |index: u32| {
        module.globals.push(Global {
            name: format!("{}[{index}]", array.name).into(),
            ty,

            role: Role::ElementOf(array.name.clone(), index),
            ..array.clone()
        })
    };
    (0..count).map(element).collect()
}

/// With a stray index nothing is done, and the result is zero.
fn choose(
    b: &mut Builder,
    elements: &Elements,
    op: Op,
    args: &[Value],
    operand: usize,
    ty: Option<Type>,
) -> Values {
    let mut path = AccessPath::new(b.module, &b.body, args[operand]);
    let buffers = &elements[path.root.as_global().expect("an array of buffers")];
    let Selector::Index(index) = path.steps.remove(0).selector else {
        unreachable!("an array has no members")
    };
    let mut access = |b: &mut Builder, buffer: Option<&GlobalId>| -> Values {
        let Some(&buffer) = buffer else { return ty.map(|ty| b.zero(ty)).into_iter().collect() };
        path.root = buffer.into();
        let mut args = Values::from(args);
        args[operand] = path.follow(b);
        b.emit(op, &args, ty).into_iter().collect()
    };
    if let Some(bits) = b.module.as_bits(index) {
        return access(b, buffers.get(bits as usize));
    }
    let mut arm = |buffer| b.region(|b| Exit::Yield(access(b, buffer)));
    let cases = (0..)
        .zip(buffers)
        .map(|(value, buffer)| Case { values: vec![value], region: arm(Some(buffer)) })
        .collect();
    let stray = arm(None);
    b.push_switch(index, cases, stray)
}
