//! Gives storage textures that declare no format the one that `--surface-format` names.
//!
//! A surface can be written in whatever format the host has chosen, but is read as raw bytes.

use std::str::FromStr;

use kiln_ir::{
    Body, GlobalId, Module, SideTable, Space, TexelFormat, Texture, TextureClass, Type, TypeKind, Types,
    Value,
};

/// `[NAME=]FORMAT`: the format of the storage texture of this name, or of all whose texels have its scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct SurfaceFormat {
    pub name: Option<String>,
    pub format: TexelFormat,
}

impl FromStr for SurfaceFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<SurfaceFormat, String> {
        let (name, word) =
            text.split_once('=').map_or((None, text), |(name, word)| (Some(name.into()), word));
        match TexelFormat::ALL.iter().find(|format| format.name() == word) {
            Some(&format) => Ok(SurfaceFormat { name, format }),
            None => Err(format!("`{word}` is no format; they have WebGPU's names, such as rgba8unorm")),
        }
    }
}

/// Of the `choices` that fit a texture, the last one counts. Needs: no texture is passed to a function.
pub fn set_surface_formats(module: &mut Module, choices: &[SurfaceFormat]) {
    let (mut formats, mut has_changed) = (SideTable::<GlobalId, Option<TexelFormat>>::default(), false);
    for id in module.globals.ids() {
        let global = &mut module.globals[id];
        if global.space != Space::Handle {
            continue;
        }
        let is_named = |choice: &&SurfaceFormat| choice.name.as_ref().is_none_or(|name| *name == global.name);
        let fitting = choices.iter().rev().filter(is_named).find_map(|choice| {
            with_format(&mut module.types, global.ty, choice.format).map(|ty| (ty, choice.format))
        });
        if let Some((ty, format)) = fitting {
            global.ty = ty;
            formats[id] = Some(format);
            has_changed = true;
        }
    }
    if !has_changed {
        return;
    }
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        let mut results = Vec::new();
        body.walk(Body::ROOT, &mut |_, inst| results.extend(inst.result()));
        for result in results {
            if let Value::Global(id) = body.root(result.into())
                && let Some(format) = formats[id]
                && let Some(ty) = with_format(&mut module.types, body[result].ty, format)
            {
                body[result].ty = ty;
            }
        }
    }
}

/// `ty` with `format` in its texture. `None` if that has a format, or cannot have this one.
fn with_format(types: &mut Types, ty: Type, format: TexelFormat) -> Option<Type> {
    match types.kind(ty) {
        TypeKind::Pointer(space, pointee) => Some(with_format(types, pointee, format)?.pointer(space)),
        TypeKind::Array { element, length, stride } => {
            let element = with_format(types, element, format)?;
            Some(types.intern(TypeKind::Array { element, length, stride }))
        }
        TypeKind::Texture(texture @ Texture { class: TextureClass::Storage(scalar, access, None), .. })
            if scalar == format.scalar() =>
        {
            let class = TextureClass::Storage(scalar, access, Some(format));
            Some(types.intern(TypeKind::Texture(Texture { class, ..texture })))
        }
        _ => None,
    }
}
