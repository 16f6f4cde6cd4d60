//! Decides which arrays of textures or samplers are split into their elements, since WGSL has no such arrays.
//!
//! Element `i` of an array at binding `n` is at `n + i * step`. wgpu has `binding_array`, which needs device features,
//! so its dialect turns to that only for a module in which the split fails: see [`choose_arrays`].
//!
//! Needs: no pointer to such an array is passed to a function, and each in use is split or kept.
//! Leaves: the arrays that are split unused.

use kiln_ir::{
    Binding, Diagnostic, Global, GlobalId, Length, Module, Role, SideTable, Space, Stage, TextureClass,
    TypeKind,
};
use kiln_passes::optimize::{Level, optimize};
use kiln_passes::{AuxBuffer, TargetOptions};

use kiln_text::lower::handle_arrays::{can_split, element_binding, is_handle_array, split_arrays};
use kiln_text::lower::resources::reads_draw_parameters;

use crate::{Dialect, Options, PushConstants};

/// What becomes of a module's arrays of textures and samplers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrays {
    #[default]
    Split,
    /// Each is a `binding_array`, if wgpu has one of its type.
    Kept,
}

/// Keeps the arrays if the output is for wgpu, and one of them cannot be split. An array of buffers never is.
///
/// The answer is the same before and after `kopt`, so it rests on the declarations that `kopt` leaves: those that WGSL
/// source names in an entry point, and those that optimised code uses.
pub fn choose_arrays(module: &Module, options: &Options, target: &TargetOptions) -> Arrays {
    let is_for_wgpu = options.dialect == Dialect::Wgpu && options.translation.is_none();
    if !is_for_wgpu || !module.globals.ids().any(|id| is_binding_array(module, id)) {
        return Arrays::Split;
    }
    let fails = |module: &Module, counted| split_fails(module, counted, options, target);
    let optimized = || {
        let mut copy = module.clone();
        optimize(&mut copy, Level::O2);
        copy
    };
    if fails(module, Counted::StaticUses) || fails(module, Counted::All) && fails(&optimized(), Counted::All)
    {
        Arrays::Kept
    } else {
        Arrays::Split
    }
}

/// Whether any array was split.
pub fn split_handle_arrays(module: &mut Module, how: Arrays, step: Option<u32>) -> Result<bool, Diagnostic> {
    let is_split = |&id: &GlobalId| can_split(module, id) && !is_kept(module, how, id);
    let arrays: Vec<GlobalId> = module.globals.ids().filter(is_split).collect();
    let step_of = |id| step.unwrap_or_else(|| natural_step(module, id));
    let arrays: Vec<_> = arrays.into_iter().map(|id| (id, step_of(id))).collect();
    split_arrays(module, &arrays)
}

/// Moves each buffer that was split from an array to a binding of its own. Gives whether there is any.
pub fn spread_buffers(module: &mut Module, step: Option<u32>) -> bool {
    let mut has_any = false;
    for global in module.globals.values_mut().filter(|global| global.space.is_buffer()) {
        if let (Role::ElementOf(_, index), Some(at)) = (&global.role, &mut global.binding) {
            (*at, has_any) = (element_binding(*at, *index, step.unwrap_or(1)), true);
        }
    }
    has_any
}

/// Whether `id` is an array that stays one in the output.
pub fn is_kept(module: &Module, how: Arrays, id: GlobalId) -> bool {
    how == Arrays::Kept && is_binding_array(module, id)
}

/// Whether `id` has the type of a `binding_array`. wgpu has none of arrays, and none of external textures.
pub fn is_binding_array(module: &Module, id: GlobalId) -> bool {
    let types = &module.types;
    let TypeKind::Array { element, length, .. } = types.kind(module.globals[id].ty) else { return false };
    let is_of_resources = is_handle_array(module, id) || types.contents(module.globals[id].ty).buffer_array;
    is_of_resources
        && !matches!(length, Length::Override(_))
        && types.element(element).is_none()
        && types.as_texture(element).is_none_or(|texture| texture.class != TextureClass::External)
}

/// Which resources of an entry point count.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    /// Those that WGSL source names, which no pass drops.
    StaticUses,
    All,
}

/// Whether an array cannot be split, or one of its elements would be on the binding of another resource of its pipeline.
fn split_fails(module: &Module, counted: Counted, options: &Options, target: &TargetOptions) -> bool {
    let is_unsplittable = |id: GlobalId| is_binding_array(module, id) && !can_split(module, id);
    if module.entry_points().next().is_none() {
        // `kopt` keeps what the exports of a library use.
        let mut used = module.roots().flat_map(|root| module.globals_used_by(root));
        return counted == Counted::All && used.any(is_unsplittable);
    }
    let mut entries = Vec::new();
    for (id, _, entry) in module.entry_points() {
        let mut used = if counted == Counted::All { module.globals_used_by(id) } else { Vec::new() };
        used.extend(&entry.static_uses);
        if used.iter().copied().any(is_unsplittable) {
            return true;
        }
        entries.push((entry.stage, used));
    }

    // The bindings that each global takes once it is split.
    let mut bindings = SideTable::<GlobalId, Vec<Binding>>::default();
    for (id, global) in module.globals.iter() {
        if global.space == Space::PushConstant && options.push_constants == PushConstants::Uniform {
            bindings[id].push(target.binding_of(AuxBuffer::PushConstants));
        } else if let Some(first) = global.binding.filter(|_| can_split(module, id)) {
            let step = options.array_binding_step.unwrap_or_else(|| natural_step(module, id));
            let count = module.types.leaves(global.ty) as u32;
            bindings[id].extend((0..count).map(|index| element_binding(first, index, step)));
        } else {
            bindings[id].extend(global.binding);
        }
    }
    let draw_parameters = (counted == Counted::All && reads_draw_parameters(module))
        .then(|| target.binding_of(AuxBuffer::DrawParameters));
    entries.iter().any(|(stage, own)| {
        // Any vertex stage may share a pipeline with any fragment stage.
        let partners =
            entries.iter().filter(|(other, _)| other != stage && ![*stage, *other].contains(&Stage::Compute));
        let pipeline = own.iter().chain(partners.flat_map(|(_, used)| used));
        own.iter().filter(|&&id| is_binding_array(module, id)).any(|&array| {
            // Each stage may have a declaration of its own for one array.
            let others =
                pipeline.clone().filter(|&&id| module.globals[id].binding != module.globals[array].binding);
            let mut taken = others.flat_map(|&id| &bindings[id]).chain(&draw_parameters);
            taken.any(|at| bindings[array][1..].binary_search(at).is_ok())
        })
    })
}

/// 2 where each texture has its sampler on the next binding, so that the two arrays interleave; otherwise 1.
fn natural_step(module: &Module, id: GlobalId) -> u32 {
    let follows = |sampler: &Global, texture: &Global| {
        let next = texture.binding.map(|at| Binding { binding: at.binding.saturating_add(1), ..at });
        matches!(&sampler.role, Role::SamplerOf(name) if *name == texture.name) && sampler.binding == next
    };
    let array = &module.globals[id];
    1 + u32::from(module.globals.values().any(|other| follows(array, other) || follows(other, array)))
}
