//! The kinds of resource that only some targets have, and where a module first uses each.

use kiln_ir::{Body, Inst, Module, Op, Span, TexelFormat, TextureOp};

/// Something that a target has in full, or refuses by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    TextureAtomics,
    WideTexels,
    BufferArrays,
}

impl Feature {
    /// As it follows "has no" in a message.
    pub fn name(self) -> &'static str {
        match self {
            Feature::TextureAtomics => "atomics on textures",
            Feature::WideTexels => "textures of r64uint",
            Feature::BufferArrays => "arrays of buffers",
        }
    }

    fn of(module: &Module, body: &Body, inst: &Inst) -> Option<Feature> {
        if inst.args.iter().any(|&arg| module.types.contents(module.type_of(body, arg)).buffer_array) {
            return Some(Feature::BufferArrays);
        }
        let Some(Op::Texture(op)) = inst.op() else { return None };
        let texture = module.types.as_texture(module.type_of(body, inst.args[0]))?;
        match op {
            TextureOp::Atomic { .. } => Some(Feature::TextureAtomics),
            _ => (texture.format() == Some(TexelFormat::R64Uint)).then_some(Feature::WideTexels),
        }
    }
}

/// Each feature that the code uses, with the first instruction that does.
pub fn first_uses(module: &Module) -> Vec<(Feature, Span)> {
    let types = &module.types;
    let may_need_one = |ty| {
        types
            .as_texture(ty)
            .is_some_and(|texture| texture.atomic || texture.format() == Some(TexelFormat::R64Uint))
    };
    let mut uses = Vec::new();
    if !module.has_buffer_arrays() && !types.interned().any(may_need_one) {
        return uses;
    }
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(feature) = Feature::of(module, body, inst)
                && uses.iter().all(|&(known, _)| known != feature)
            {
                uses.push((feature, inst.span.or(module.functions[func].span)));
            }
        });
    }
    uses
}
