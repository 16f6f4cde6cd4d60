//! Gives bindings to the resources of OpenGL's GLSL, from their declarations alone.
//!
//! The reader does this for one stage, and the linker again for all. Resources of one kind and name get one binding.

use std::collections::BTreeMap;

use kiln_ir::{Binding, Global, Module, Name, Placement, Space, Stage, Type, TypeKind, Types};

use crate::Slots;

/// Where a vertex stage by itself starts. A fragment stage that is compiled apart starts at 0, so whatever the two
/// declare, they want no binding for two things.
const FIRST_VERTEX_BINDING: u32 = 50;

/// In the order in which they are placed. OpenGL numbers each kind apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    DefaultBlock,
    UniformBlock,
    StorageBlock,
    Texture,
    Image,
}

/// What the stages ask for one resource.
#[derive(Default)]
struct Request {
    stated: Option<u32>,
    count: u32,
}

/// Binds each resource of `modules` whose placement is not fixed, in set 0.
pub fn assign_bindings(modules: &mut [Module]) {
    let mut requests = BTreeMap::<(Kind, Name), Request>::new();
    let mut slots = Slots::default();
    for module in modules.iter() {
        for global in module.globals.values() {
            let count = binding_count(&module.types, global.ty);
            let stated = global.binding.filter(|at| at.set == 0).map(|at| at.binding);
            if global.placement == Placement::Fixed {
                stated.inspect(|&binding| slots.reserve(binding, count));
                continue;
            }
            let request = requests.entry(key(&module.types, global)).or_default();
            request.count = request.count.max(count);
            if global.placement == Placement::PerKind {
                request.stated = request.stated.or(stated);
            }
        }
    }

    let mut bindings = keep_stated(&requests, &mut slots);
    let stages: Vec<Stage> =
        modules.iter().flat_map(Module::entry_points).map(|(_, _, entry)| entry.stage).collect();
    let is_vertex_alone = !stages.is_empty() && stages.iter().all(|&stage| stage == Stage::Vertex);
    let lowest = if is_vertex_alone { FIRST_VERTEX_BINDING } else { 0 };
    // The default block has its binding even if there is none, since whether there is can depend on the code.
    let default_block = slots.take(lowest, 1);
    for (key, request) in requests {
        let is_default_block = key.0 == Kind::DefaultBlock;
        let assign = || if is_default_block { default_block } else { slots.take(lowest, request.count) };
        bindings.entry(key).or_insert_with(assign);
    }

    for module in modules {
        for global in module.globals.values_mut().filter(|global| global.placement != Placement::Fixed) {
            let binding = Some(Binding { set: 0, binding: bindings[&key(&module.types, global)] });
            if global.placement == Placement::PerKind && global.binding != binding {
                global.placement = Placement::Assigned;
            }
            global.binding = binding;
        }
    }
}

/// The stated bindings that no earlier kind has. Within a kind, two resources may share one on purpose.
fn keep_stated(requests: &BTreeMap<(Kind, Name), Request>, slots: &mut Slots) -> BTreeMap<(Kind, Name), u32> {
    let mut bindings = BTreeMap::new();
    for kind in [Kind::UniformBlock, Kind::StorageBlock, Kind::Texture, Kind::Image] {
        let mut kept = Vec::new();
        for (key, request) in requests.iter().filter(|(key, _)| key.0 == kind) {
            if let Some(binding) = request.stated.filter(|&binding| slots.are_free(binding, request.count)) {
                bindings.insert(key.clone(), binding);
                kept.push((binding, request.count));
            }
        }
        for (binding, count) in kept {
            slots.reserve(binding, count);
        }
    }
    bindings
}

/// The name by which OpenGL matches a resource between stages: for a block, that of its type.
pub fn linking_name<'m>(types: &'m Types, global: &'m Global) -> &'m Name {
    types.as_struct(global.ty).map_or(&global.name, |block| &block.name)
}

fn key(types: &Types, global: &Global) -> (Kind, Name) {
    let is_image = types.as_texture(types.innermost_element(global.ty)).is_some_and(|it| it.is_storage());
    let kind = match global.space {
        _ if global.placement == Placement::DefaultBlock => Kind::DefaultBlock,
        Space::Storage(_) => Kind::StorageBlock,
        Space::Handle if is_image => Kind::Image,
        Space::Handle => Kind::Texture,
        _ => Kind::UniformBlock,
    };
    (kind, linking_name(types, global).clone())
}

/// Each texture of an array has a binding of its own in WGSL, as it has a unit in OpenGL.
fn binding_count(types: &Types, ty: Type) -> u32 {
    match types.kind(ty) {
        TypeKind::Array { element, .. } if types.contents(element).handles => {
            types.part_count(ty).unwrap_or(1).saturating_mul(binding_count(types, element))
        }
        _ => 1,
    }
}
