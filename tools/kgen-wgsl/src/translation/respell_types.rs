//! Replaces the types that naga's HLSL gets wrong, wherever they occur.
//!
//! | Type | Becomes | Because |
//! |---|---|---|
//! | a matrix with two rows, if any is in a struct or an array | an array of its columns, and a matrix again for arithmetic | naga splits such a member, and then stores to a copy of its struct |
//! | a storage texture's format | one format for each HLSL type | naga would define a size query twice, and mixes up the signs of `rg32uint` and others |
//!
//! No byte moves. Needs: the reflection is made, and no `Select` chooses between matrices.

use kiln_ir::{
    Body, Builder, Channel, ConstId, ConstantKind, InstId, InstKind, Length, Module, Op, Rewrite, Struct,
    TexelFormat, Texture, TextureClass, Type, TypeKind, Types, Value, Values,
};
use rustc_hash::FxHashMap;

pub fn respell_types(module: &mut Module) {
    let used = used_types(module);
    let mixes_floats = mixes_floats(module);
    let mut respeller = Respeller { splits_matrices: true, mixes_floats, ..Respeller::default() };
    for &ty in &used {
        respeller.ty(&mut module.types, ty);
    }
    if !respeller.has_nested_matrix {
        respeller = Respeller { mixes_floats, ..Respeller::default() };
    }
    if used.iter().all(|&ty| respeller.ty(&mut module.types, ty) == ty) {
        return;
    }
    for id in module.globals.ids() {
        module.globals[id].ty = respeller.ty(&mut module.types, module.globals[id].ty);
        module.globals[id].init = module.globals[id].init.map(|value| respeller.value(module, value));
    }
    for function in module.functions.values_mut() {
        let locals = function.body.iter_mut().flat_map(|body| body.locals.values_mut());
        for ty in
            function.params.iter_mut().chain(&mut function.result).chain(locals.map(|local| &mut local.ty))
        {
            *ty = respeller.ty(&mut module.types, *ty);
        }
    }
    for func in module.functions.ids() {
        module.edit(func, |b| respeller.constants_of(b));
        module.rewrite(func, compute_on_matrices);
    }
}

/// Whether the storage textures have more than one of `float`, `unorm float` and `snorm float`. Not every compiler tells
/// those apart in an overload, so they are then all `float`.
fn mixes_floats(module: &Module) -> bool {
    let formats = module.globals.values().filter_map(|global| module.types.as_texture(global.ty)?.format());
    let mut channels = formats.filter(|format| format.scalar().is_float()).map(TexelFormat::channel);
    channels.next().is_some_and(|first| channels.any(|other| other != first))
}

fn used_types(module: &Module) -> Vec<Type> {
    let mut used: Vec<Type> = module.globals.values().map(|global| global.ty).collect();
    for (id, body) in module.bodies() {
        used.extend(module.functions[id].params.iter().chain(&module.functions[id].result));
        body.walk(Body::ROOT, &mut |_, inst| used.extend(inst.results.iter().map(|&result| body[result].ty)));
        body.walk_uses(Body::ROOT, &mut |value| used.push(module.type_of(body, value)));
    }
    used
}

#[derive(Default)]
struct Respeller {
    splits_matrices: bool,
    mixes_floats: bool,
    /// Whether a matrix that was split is part of a struct or an array.
    has_nested_matrix: bool,
    types: FxHashMap<Type, Type>,
    constants: FxHashMap<ConstId, ConstId>,
}

impl Respeller {
    fn ty(&mut self, types: &mut Types, ty: Type) -> Type {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let new = match types.kind(ty) {
            TypeKind::Matrix(matrix) if matrix.rows == 2 && self.splits_matrices => {
                let length = Length::Fixed(matrix.columns.into());
                types.intern(TypeKind::Array { element: matrix.column(), length, stride: matrix.stride })
            }
            TypeKind::Array { element, length, stride } => {
                let element = self.part(types, element);
                types.intern(TypeKind::Array { element, length, stride })
            }
            TypeKind::Struct(id) => {
                let mut members = types[id].members.clone();
                for member in &mut members {
                    member.ty = self.part(types, member.ty);
                }
                if members == types[id].members {
                    ty
                } else {
                    types.intern_struct(Struct { members, ..types[id].clone() })
                }
            }
            TypeKind::Pointer(space, pointee) => self.ty(types, pointee).pointer(space),
            // Only a texture of scalars takes atomics.
            TypeKind::Texture(
                texture @ Texture {
                    class: TextureClass::Storage(scalar, access, format), atomic: false, ..
                },
            ) => {
                let class = TextureClass::Storage(
                    scalar,
                    access,
                    format.map(|format| four_channels(format, self.mixes_floats)),
                );
                types.intern(TypeKind::Texture(Texture { class, ..texture }))
            }
            _ => ty,
        };
        self.types.insert(ty, new);
        new
    }

    fn part(&mut self, types: &mut Types, ty: Type) -> Type {
        let new = self.ty(types, ty);
        self.has_nested_matrix |= ty.as_matrix().is_some() && new != ty;
        new
    }

    fn value(&mut self, module: &mut Module, value: Value) -> Value {
        value.as_const().map_or(value, |id| self.constant(module, id).into())
    }

    fn constant(&mut self, module: &mut Module, id: ConstId) -> ConstId {
        if let Some(&known) = self.constants.get(&id) {
            return known;
        }
        let ty = self.ty(&mut module.types, module.constants[id].ty);
        let new = match &module.constants[id].kind {
            _ if ty == module.constants[id].ty => id,
            ConstantKind::Parts(parts) => {
                let mut parts = parts.to_vec();
                for part in &mut parts {
                    *part = self.constant(module, *part);
                }
                module.const_parts(ty, &parts)
            }
            _ => module.const_zero(ty),
        };
        self.constants.insert(id, new);
        new
    }

    fn constants_of(&mut self, b: &mut Builder) {
        let operands = b.body.insts.values_mut().flat_map(|inst| inst.args.iter_mut());
        for arg in operands.chain(b.body.regions.values_mut().flat_map(|region| region.exit.args_mut())) {
            *arg = self.value(b.module, *arg);
        }
    }
}

/// The format that stands for all whose HLSL type differs at most in its number of channels.
fn four_channels(format: TexelFormat, mixes_floats: bool) -> TexelFormat {
    match format.channel() {
        Channel::Unorm | Channel::Snorm if mixes_floats => TexelFormat::Rgba32Float,
        Channel::Unorm => TexelFormat::Rgba8Unorm,
        Channel::Snorm => TexelFormat::Rgba8Snorm,
        Channel::Uint => TexelFormat::Rgba32Uint,
        Channel::Sint => TexelFormat::Rgba32Sint,
        Channel::Float => TexelFormat::Rgba32Float,
    }
}

/// Arithmetic takes no arrays, so any among its operands or as its result stands for a matrix.
fn compute_on_matrices(b: &mut Builder, id: InstId) -> Rewrite {
    use Op::*;
    let (Some(op), Some(result)) = (b.body[id].op(), b.body[id].result()) else { return Rewrite::Keep };
    if !matches!(op, Add | Sub | Neg | MatMul | MatScale | Transpose | Determinant | Convert) {
        return Rewrite::Keep;
    }
    let mut args: Values = b.body[id].args.clone();
    for arg in &mut args {
        if let Some(matrix) = matrix_of(&b.module.types, b.type_of(*arg)) {
            let columns = b.parts(*arg);
            *arg = b.construct(matrix, &columns);
        }
    }
    let array = b.body[result].ty;
    let Some(matrix) = matrix_of(&b.module.types, array) else {
        b.body[id].args = args;
        return Rewrite::Keep;
    };
    let computed = b.push(InstKind::Op(op), args, &[matrix])[0];
    let columns = b.parts(computed);
    Rewrite::Replace(b.construct(array, &columns))
}

fn matrix_of(types: &Types, ty: Type) -> Option<Type> {
    let TypeKind::Array { element, length: Length::Fixed(columns), .. } = types.kind(ty) else { return None };
    Some(Type::matrix(element.scalar()?, columns as u8, 2))
}
