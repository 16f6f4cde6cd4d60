//! Makes one resource of two that share a name and a binding, and describe the same bytes in other words.
//!
//! Languages name and pad their structs in different ways, and one module may only read what another writes.
//! The code of each then goes through the one declaration, and rebuilds the structs that it loads and stores.

use kiln_ir::{
    Access, Body, Builder, Global, GlobalId, InstId, Module, Op, Rewrite, SideTable, Space, Symbol, Type,
    TypeKind, Types, Value,
};
use rustc_hash::FxHashMap;

use crate::bridge::{LEAVES, rebuild};

pub(crate) fn unify_resources(module: &mut Module) {
    let (mut firsts, mut pairs) = (FxHashMap::default(), Vec::new());
    for (id, global) in module.globals.iter().filter(|(_, global)| global.space.is_buffer()) {
        let first = *firsts.entry((&global.name, global.binding)).or_insert(id);
        if first != id && are_alike(&module.types, &module.globals[first], global) {
            pairs.push((first, id));
        }
    }
    if pairs.is_empty() {
        return;
    }
    let is_lent = lent_to_calls(module);
    let mut unified = SideTable::<GlobalId, Option<GlobalId>>::default();
    for (first, later) in pairs.into_iter().filter(|&(first, later)| !is_lent[first] && !is_lent[later]) {
        let Global { space, ty, qualifiers, .. } = module.globals[later];
        let global = &mut module.globals[first];
        global.qualifiers = global.qualifiers.join(qualifiers);
        if global.space != space {
            global.space = Space::Storage(Access::ReadWrite);
        }
        if module.types.size(ty) > module.types.size(global.ty) {
            global.ty = ty;
        }
        (unified[first], unified[later]) = (Some(first), Some(first));
    }
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| retype(b, id, &unified));
    }
    module.retain(
        |symbol| !matches!(symbol, Symbol::Global(id) if unified[id].is_some_and(|first| first != id)),
    );
}

fn are_alike(types: &Types, one: &Global, other: &Global) -> bool {
    let same_kind = std::mem::discriminant(&one.space) == std::mem::discriminant(&other.space);
    same_kind && one.role == other.role && same_bytes(types, one.ty, other.ty)
}

/// Whether each scalar has the same place and name in both.
pub(crate) fn same_bytes(types: &Types, one: Type, other: Type) -> bool {
    match (types.kind(one), types.kind(other)) {
        _ if one == other => true,
        (
            TypeKind::Array { element: one, length, stride },
            TypeKind::Array { element: other, length: count, stride: step },
        ) => (length, stride) == (count, step) && same_bytes(types, one, other),
        (TypeKind::Struct(first), TypeKind::Struct(second)) if types.leaves(one) <= LEAVES => {
            let (one, other) = (&types[first].members, &types[second].members);
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| {
                    (&one.name, one.offset) == (&other.name, other.offset)
                        && same_bytes(types, one.ty, other.ty)
                })
        }
        _ => false,
    }
}

/// The globals whose pointers a call takes, and so must keep their types.
fn lent_to_calls(module: &Module) -> SideTable<GlobalId, bool> {
    let mut is_lent = SideTable::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            for &arg in inst.args.iter().filter(|_| matches!(inst.op(), Some(Op::Call(_)))) {
                if let (true, Value::Global(id)) = (module.type_of(body, arg).is_pointer(), body.root(arg)) {
                    is_lent[id] = true;
                }
            }
        });
    }
    is_lent
}

fn retype(b: &mut Builder, id: InstId, unified: &SideTable<GlobalId, Option<GlobalId>>) -> Rewrite {
    for arg in &mut b.body[id].args {
        if let Value::Global(global) = arg {
            *global = unified[*global].unwrap_or(*global);
        }
    }
    let (inst, args) = (&b.body[id], b.body[id].args.clone());
    let is_unified = |&pointer: &Value| {
        b.type_of(pointer).is_pointer()
            && matches!(b.body.root(pointer), Value::Global(global) if unified[global].is_some())
    };
    match (inst.op().filter(|_| args.first().is_some_and(is_unified)), inst.result()) {
        (Some(op @ (Op::Member(_) | Op::Index)), _) => Rewrite::Replace(b.op(op, &args)),
        (Some(Op::Load), Some(result)) => {
            let value = b.load(args[0]);
            Rewrite::Replace(rebuild(b, value, b.body[result].ty))
        }
        (Some(Op::Store), _) => {
            b.body[id].args[1] = rebuild(b, args[1], b.module.types.plain(b.pointee(args[0])));
            Rewrite::Keep
        }
        _ => Rewrite::Keep,
    }
}
