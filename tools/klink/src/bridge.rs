//! Lets a call pass structs between languages. Each language gives a struct its own layout, which makes it
//! a type of its own; as a value, though, a struct is only its members. So the import becomes a function
//! that rebuilds each such value, and calls the export.

use kiln_ir::{Builder, Convention, Exit, FuncId, Inline, Module, Op, Space, Type, TypeKind, Types, Value};

/// The most scalars in a type that is rebuilt, which bounds the time that comparing two may take.
pub(crate) const LEAVES: u64 = 1 << 16;

/// Whether the types are one, or differ only in layouts and in the names of structs.
pub(crate) fn can_bridge(types: &Types, one: Type, other: Type) -> bool {
    if one == other {
        return true;
    }
    match (types.kind(one), types.kind(other)) {
        _ if types.leaves(one) > LEAVES => false,
        (TypeKind::Pointer(Space::Function, one), TypeKind::Pointer(Space::Function, other)) => {
            types.is_data(one) && can_bridge(types, one, other)
        }
        (
            TypeKind::Array { element: one, length, .. },
            TypeKind::Array { element: other, length: same, .. },
        ) => length == same && can_bridge(types, one, other),
        (TypeKind::Struct(one), TypeKind::Struct(other)) => {
            let (one, other) = (&types[one].members, &types[other].members);
            one.len() == other.len()
                && one
                    .iter()
                    .zip(other)
                    .all(|(one, other)| one.name == other.name && can_bridge(types, one.ty, other.ty))
        }
        _ => types.plain(one) == types.plain(other),
    }
}

/// Makes `import` a private function that calls `target`.
pub(crate) fn bridge(module: &mut Module, import: FuncId, target: FuncId) {
    let function = &mut module.functions[import];
    (function.link_name, function.convention, function.inline) = (None, Convention::Kiln, Inline::Always);
    let (result, params) = (function.result, module.functions[target].params.clone());
    let mut b = Builder::new(module, import);
    let mut copied_in = Vec::new();
    let mut args = Vec::new();
    for (position, ty) in params.into_iter().enumerate() {
        let given = b.param(position);
        args.push(match ty.as_pointer() {
            Some((_, pointee)) if b.type_of(given) != ty => {
                let copy = b.var(pointee, None);
                assign(&mut b, copy, given);
                copied_in.push((given, copy));
                copy
            }
            _ => rebuild(&mut b, given, ty),
        });
    }
    let returned = b.call(target, &args);
    copied_in.into_iter().for_each(|(original, copy)| assign(&mut b, original, copy));
    let returned = returned.zip(result).map(|(value, ty)| rebuild(&mut b, value, ty));
    b.finish(Exit::Return(returned));
}

fn assign(b: &mut Builder, to: Value, from: Value) {
    let value = b.load(from);
    let value = rebuild(b, value, b.module.types.plain(b.pointee(to)));
    b.store(to, value);
}

/// `value` as a type that [`can_bridge`] to its own.
pub(crate) fn rebuild(b: &mut Builder, value: Value, ty: Type) -> Value {
    if b.type_of(value) == ty {
        return value;
    }
    let mut parts = b.parts(value);
    for (part, index) in parts.iter_mut().zip(0..) {
        if let Some((stored, _)) = b.module.types.part(ty, index) {
            *part = rebuild(b, *part, b.module.types.plain(stored));
        }
    }
    b.typed(Op::Construct, ty, &parts)
}
