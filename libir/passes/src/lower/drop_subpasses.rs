//! Makes each subpass input a sampled texture, for a target without subpasses.

use kiln_ir::{Module, Op, Rewrite, Texture, TextureOp, Type, TypeKind, Types, Values};

pub fn drop_subpasses(module: &mut Module) {
    let is_input =
        |types: &Types, ty| types.as_texture(ty).is_some_and(|texture| texture.attachment.is_some());
    if !module.types.interned().any(|ty| is_input(&module.types, ty)) {
        return;
    }
    module.functions.ids().for_each(|func| {
        module.rewrite(func, |b, id| {
            // A sampled texture has levels, unless it has samples.
            if let (Some(Op::Texture(TextureOp::Fetch)), &[texture, pixel]) =
                (b.body[id].op(), &b.body[id].args[..])
                && is_input(&b.module.types, b.type_of(texture))
            {
                b.body[id].args = Values::from_slice(&[texture, pixel, b.i32(0)]);
            }
            Rewrite::Keep
        })
    });
    let types = &mut module.types;
    module.globals.values_mut().for_each(|global| global.ty = as_sampled(types, global.ty));
    for function in module.functions.values_mut() {
        let locals =
            function.body.iter_mut().flat_map(|body| body.locals.values_mut()).map(|local| &mut local.ty);
        function.params.iter_mut().chain(locals).for_each(|ty| *ty = as_sampled(types, *ty));
    }
}

fn as_sampled(types: &mut Types, ty: Type) -> Type {
    let kind = match types.kind(ty) {
        _ if !types.contents(ty).handles => return ty,
        TypeKind::Pointer(space, pointee) => TypeKind::Pointer(space, as_sampled(types, pointee)),
        TypeKind::Array { element, length, stride } => {
            TypeKind::Array { element: as_sampled(types, element), length, stride }
        }
        TypeKind::Texture(texture) => TypeKind::Texture(Texture { attachment: None, ..texture }),
        kind => kind,
    };
    types.intern(kind)
}
