//! The values that hold derivatives: tangents in forward mode, and gradients in reverse mode.
//!
//! One has the type of its value, but that floats of under 32 bits are `f32`: their range and their digits would not
//! last through a sum. What it holds besides floats means nothing.

use kiln_ir::{Builder, Layout, Length, Member, Module, Op, Scalar, Type, TypeKind, Types, Value};

/// An array with more elements is walked by a loop.
const UNROLLED_ELEMENTS: u32 = 16;

pub(crate) fn has_floats(module: &Module, ty: Type) -> bool {
    !ty.is_pointer() && module.types.contents(ty).has_floats()
}

pub(crate) fn is_narrow_float(scalar: Scalar) -> bool {
    scalar.is_float() && scalar.bits() < 32
}

pub(crate) fn type_of(types: &mut Types, ty: Type) -> Type {
    if !types.contents(ty).scalars().any(is_narrow_float) {
        return ty;
    }
    match types.kind(ty) {
        TypeKind::Matrix(matrix) => Type::matrix(Scalar::F32, matrix.columns, matrix.rows),
        TypeKind::Array { element, length, .. } => {
            let element = type_of(types, element);
            types.array(element, length)
        }
        TypeKind::Struct(id) => {
            let original = types[id].clone();
            let members = original
                .members
                .iter()
                .map(|it| Member::new(it.name.clone(), type_of(types, it.ty)))
                .collect();
            types.lay_out_struct(format!("{}_wide", original.name).into(), members, Layout::Std430, None)
        }
        _ => ty.with_scalar(Scalar::F32),
    }
}

/// `value`, in the type of its tangent.
pub(crate) fn widen(b: &mut Builder, value: Value) -> Value {
    let ty = b.type_of(value);
    let wide = type_of(&mut b.module.types, ty);
    convert(b, value, wide)
}

/// Between a type and that of its tangent.
pub(crate) fn convert(b: &mut Builder, value: Value, ty: Type) -> Value {
    let from = b.type_of(value);
    if from == ty || ty.as_lanes().is_some() {
        return b.convert(value, ty);
    }
    let (source, target) = (b.var(from, Some(value)), b.var(ty, None));
    for_each_leaf(b, [source, target], &mut |b, [source, target]| {
        let leaf = b.load(source);
        let leaf = b.convert(leaf, b.pointee(target));
        b.store(target, leaf);
    });
    b.load(target)
}

/// What a sum starts from. It is -0, since the optimiser can drop only an addition of that.
pub(crate) fn zero(b: &mut Builder, ty: Type) -> Value {
    if ty.as_lanes().is_some_and(|(scalar, _)| scalar.is_float()) {
        return b.number(ty, -0.0);
    }
    let count =
        b.module.types.part_count(ty).filter(|_| b.module.types.leaves(ty) <= 64 && has_floats(b.module, ty));
    let Some(count) = count else { return b.zero(ty) };
    let mut parts = Vec::new();
    for index in 0..count {
        let (part, _) = b.module.types.part(ty, index).expect("a part in range");
        parts.extend(zero(b, b.module.types.plain(part)).as_const());
    }
    b.module.const_parts(ty, &parts).into()
}

/// Whether `value` is a constant that adds nothing.
pub(crate) fn is_zero(module: &Module, value: Value) -> bool {
    let scalar = value.as_const().and_then(|id| module.constants[id].ty.scalar());
    module.is_zero(value)
        || scalar.zip(module.as_splat_bits(value)).is_some_and(|(it, bits)| it.decode(bits) == 0.0)
}

/// Visits the scalars and vectors of floats in places of one shape, side by side.
pub(crate) fn for_each_leaf<const N: usize>(
    b: &mut Builder,
    pointers: [Value; N],
    visit: &mut dyn FnMut(&mut Builder, [Value; N]),
) {
    let ty = b.pointee(pointers[0]);
    if !has_floats(b.module, ty) {
        return;
    }
    match b.module.types.kind(ty) {
        TypeKind::Scalar(_) | TypeKind::Vector(..) => visit(b, pointers),
        TypeKind::Array { length: Length::Fixed(count), .. } if count > UNROLLED_ELEMENTS => {
            let [start, end, step] = [0, count, 1].map(|number| b.u32(number));
            b.for_range(start, end, step, |b, index| {
                let elements = pointers.map(|pointer| b.op(Op::Index, &[pointer, index]));
                for_each_leaf(b, elements, visit);
            });
        }
        _ => {
            for index in 0..b.module.types.part_count(ty).expect("data has parts") {
                let parts = pointers.map(|pointer| b.part_pointer(pointer, index));
                for_each_leaf(b, parts, visit);
            }
        }
    }
}
