//! Rewrites the textures and the texture ops that a version of GLSL lacks as ones that it has.

use std::collections::BTreeSet;

use kiln_ir::{
    Axis, Builder, Diagnostic, Dimension, FuncId, Global, GlobalId, Module, Op, Precision, Rewrite,
    SampleLevel, Scalar, SideTable, Space, Symbol, TexelFormat, Texture, TextureArgs, TextureOp, Type, Value,
};
use kiln_passes::optimize::clean_up_keeping_branches;
use kiln_passes::{AuxBuffer, TargetOptions};
use kiln_text::lower::handle_arrays::{MAX_SPLIT, can_split, element_binding, is_handle_array, split_arrays};
use kiln_text::lower::interface::entry_ids;
use kiln_text::places::{Accesses, Place};

use crate::declarations::{Binding, Declarations, SlotClass};
use crate::version::{Feature, Version};

/// Declares each element of an array of textures or samplers on its own, and drops the arrays that are then unused.
///
/// Element `i` has the array's binding plus `i`. An array that would then run into another resource moves past them all.
pub fn split_handle_arrays(module: &mut Module, target: &TargetOptions) -> Result<(), Diagnostic> {
    let arrays: Vec<(GlobalId, u32)> =
        module.globals.ids().filter(|&id| can_split(module, id)).map(|id| (id, 1)).collect();
    let declared = module.globals.values().filter_map(|global| global.binding);
    let taken: BTreeSet<_> = declared.chain([target.binding_of(AuxBuffer::PushConstants)]).collect();
    let mut free = taken.iter().map(|at| at.binding).max().unwrap_or(0).saturating_add(MAX_SPLIT as u32);
    for &(id, _) in &arrays {
        let count = module.types.leaves(module.globals[id].ty) as u32;
        let first = module.globals[id].binding.as_mut().expect("a resource");
        if (1..count).any(|index| taken.contains(&element_binding(*first, index, 1))) {
            first.binding = free;
            free = free.saturating_add(count);
        }
    }
    if split_arrays(module, &arrays)? {
        clean_up_keeping_branches(module);
    }
    let mut is_idle = SideTable::<GlobalId, bool>::default();
    for (id, global) in module.globals.iter() {
        is_idle[id] = is_handle_array(module, id) || module.types.contents(global.ty).buffer_array;
    }
    if module.globals.ids().any(|id| is_idle[id]) {
        entry_ids(module)
            .into_iter()
            .flat_map(|entry| module.globals_used_by(entry))
            .for_each(|id| is_idle[id] = false);
        module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if is_idle[id]));
    }
    Ok(())
}

/// Whether `texture` must be held in a buffer. No version has atomics on floats.
pub fn lacks_texture(version: Version, texture: Texture) -> bool {
    texture.format().is_some_and(TexelFormat::is_wide)
        || texture.atomic && (texture.scalar().is_float() || !version.has(Feature::ImageAtomics))
        || texture.dimension == Dimension::Buffer && !version.has(Feature::TexelBuffers)
}

/// Comparisons with a 2D array or a cube have no form for a level, and with an array none for a bias or a plain offset.
/// Gradients pick the same level.
pub fn lower_shadow_samples(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        let Op::Texture(op @ TextureOp::Sample { level, compare: true, offset, least_level }) = op else {
            return Rewrite::Keep;
        };
        let ty = b.type_of(args[0]);
        let texture = b.module.types.as_texture(ty).expect("a texture");
        let mut args = TextureArgs::decode(op, b.module.types.kind(ty), args).expect("verified");
        let coordinate = args.coordinate.expect("a sample has one");
        let is_level_zero =
            level == SampleLevel::Exact && args.level.is_some_and(|level| b.module.is_zero(level));
        let gradients = match (texture.dimension, texture.arrayed, level) {
            (Dimension::D2, true, _) | (Dimension::Cube, false, _) if is_level_zero => {
                [b.zero(b.type_of(coordinate)); 2]
            }
            (Dimension::D2, true, SampleLevel::Exact) => texel_steps(b, args.texture),
            (Dimension::D2, true, SampleLevel::Auto | SampleLevel::Bias)
                if offset || args.level.is_some() =>
            {
                [Axis::X, Axis::Y].map(|axis| b.op(Op::Derivative(axis, Precision::Any), &[coordinate]))
            }
            _ => return Rewrite::Keep,
        };
        let scale = args.level.take().filter(|_| !is_level_zero).map(|level| {
            let scale = b.op(Op::Exp2, &[level]);
            b.splat(scale, b.type_of(coordinate))
        });
        args.gradients =
            Some(gradients.map(|step| scale.map_or(step, |scale| b.op(Op::Mul, &[step, scale]))));
        b.texture(
            TextureOp::Sample { level: SampleLevel::Gradient, compare: true, offset, least_level },
            &args,
        )
        .into()
    });
}

/// The gradients that pick level 0 of a 2D texture: one texel along each axis.
fn texel_steps(b: &mut Builder, texture: Value) -> [Value; 2] {
    let query = TextureArgs { level: Some(b.u32(0)), ..TextureArgs::new(texture) };
    let size = b.texture(TextureOp::Size, &query).expect("a size");
    let ty = Type::vector(Scalar::F32, 2);
    let size = b.convert(size, ty);
    [[1.0, 0.0], [0.0, 1.0]].map(|axis| {
        let lanes = axis.map(|lane| b.f32(lane));
        let step = b.construct(ty, &lanes);
        b.op(Op::Div, &[step, size])
    })
}

/// Reads a texture's count of levels or samples from a uniform, where the version has no query for it.
pub fn pass_texture_counts(module: &mut Module, version: Version, declarations: &mut Declarations) {
    let mut counts = SideTable::<GlobalId, Option<GlobalId>>::default();
    module.rewrite_ops(|b, op, args, _| {
        let (class, noun) = match op {
            Op::Texture(TextureOp::Levels) if !version.has(Feature::LevelCount) => {
                (SlotClass::LevelCount, "levels")
            }
            Op::Texture(TextureOp::Samples) if !version.has(Feature::SampleCount) => {
                (SlotClass::SampleCount, "samples")
            }
            _ => return Rewrite::Keep,
        };
        let texture = b.body.root(args[0]).as_global().expect("no handle is passed");
        let count = *counts[texture].get_or_insert_with(|| {
            let name = format!("{}_{noun}", b.module.globals[texture].name);
            let id = b.module.globals.push(Global::new(name, Space::Private, Type::U32));
            declarations[id].slot =
                declarations[texture].slot.map(|slot| Binding { class, index: 0, sampler: None, ..slot });
            id
        });
        Rewrite::Replace(b.load(count.into()))
    });
}

/// What an entry point does with each storage texture. That, not the declaration, gives `readonly` and `writeonly`,
/// since most formats have only those in OpenGL ES.
#[derive(Default)]
pub struct ImageUses(Accesses);

impl ImageUses {
    pub fn new(module: &Module, entry: FuncId) -> ImageUses {
        ImageUses(Accesses::new(module, entry, |id| module.globals[id].space == Space::Handle))
    }

    pub fn is_read(&self, global: GlobalId) -> bool {
        self.0.reads.contains(&Place { global, path: Default::default() })
    }

    pub fn is_written(&self, global: GlobalId) -> bool {
        self.0.writes.contains(&Place { global, path: Default::default() })
    }
}
