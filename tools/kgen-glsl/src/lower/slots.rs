//! Numbers the resources, and joins each texture to its samplers.
//!
//! OpenGL numbers uniform blocks, storage blocks, texture units and image units apart, for a whole program. So the
//! resources of all the module's stages fill them from 0, in binding order. A unit holds a texture and one sampler, and
//! either compares or does not. A texture that is used in several ways takes further units, after all the others.
//!
//! Needs: each handle is loaded from a whole global. Leaves: texture ops take combined samplers or storage textures,
//! and only a sampler that compares has a depth texture.

use std::collections::BTreeSet;

use kiln_ir::{
    Body, Dimension, Global, GlobalId, Module, Op, Rewrite, Scalar, SideTable, Space, Texture, TextureArgs,
    TextureClass, TextureOp, TypeKind, Value,
};

use crate::declarations::{Binding, Declarations, SlotClass};

/// A way to use a texture.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Way {
    /// `None` also for a combined sampler's own.
    sampler: Option<GlobalId>,
    compares: bool,
}

/// The ways of each texture, with the combined sampler that stands for each.
type Units = SideTable<GlobalId, Vec<(Way, GlobalId)>>;

pub fn assign_slots(module: &mut Module, declarations: &mut Declarations) {
    let resources: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
    let position = |id: GlobalId| resources.binary_search(&id).expect("a resource");
    let mut order = resources.clone();
    order.sort_by_key(|&id| module.globals[id].binding);
    let mut counts = [0; 4];
    let mut next_slot = |class: SlotClass, id: GlobalId| {
        counts[class as usize] += 1;
        Binding { class, index: counts[class as usize] - 1, resource: position(id), sampler: None }
    };
    for &id in &order {
        declarations[id].slot = class_of(module, id).map(|class| next_slot(class, id));
    }

    let (ways, mut units) = (find_ways(module), Units::default());
    for id in order {
        for (index, &way) in ways[id].iter().enumerate() {
            let first = declarations[id].slot.filter(|_| index == 0);
            let slot = first.unwrap_or_else(|| next_slot(SlotClass::TextureUnit, id));
            let unit = declare_unit(module, id, way, ways[id].len() > 1);
            declarations[unit].slot = Some(Binding { sampler: way.sampler.map(position), ..slot });
            units[id].push((way, unit));
        }
    }
    use_units(module, &units);
}

/// A sampler has none: it is part of its texture's unit.
fn class_of(module: &Module, id: GlobalId) -> Option<SlotClass> {
    let global = &module.globals[id];
    Some(match global.space {
        Space::Storage(_) => SlotClass::StorageBlock,
        Space::Handle if module.types.as_texture(global.ty)?.is_storage() => SlotClass::ImageUnit,
        Space::Handle => SlotClass::TextureUnit,
        _ => SlotClass::UniformBlock,
    })
}

/// The texture of an op that needs a unit, and its operands.
fn sampled_texture(
    module: &Module,
    body: &Body,
    op: TextureOp,
    args: &[Value],
) -> Option<(GlobalId, TextureArgs)> {
    let id = body.root(args[0]).as_global()?;
    let ty = module.globals[id].ty;
    module.types.as_texture(ty).filter(|texture| !texture.is_storage())?;
    Some((id, TextureArgs::decode(op, module.types.kind(ty), args)?))
}

/// The one way that suits an op that filters.
fn way_of(module: &Module, body: &Body, op: TextureOp, args: &TextureArgs) -> Option<Way> {
    let compare = match op {
        TextureOp::Sample { compare, .. } | TextureOp::Gather { compare, .. } => compare,
        TextureOp::Lod { .. } => {
            match module.types.kind(module.type_of(body, args.sampler.unwrap_or(args.texture))) {
                TypeKind::Sampler { comparison } => comparison,
                TypeKind::CombinedSampler(texture) => texture.class == TextureClass::Depth,
                _ => false,
            }
        }
        _ => return None,
    };
    Some(Way { sampler: args.sampler.and_then(|sampler| body.root(sampler).as_global()), compares: compare })
}

/// Any way will do for a query, and any that does not compare for a fetch.
fn suits(way: Way, op: TextureOp) -> bool {
    op != TextureOp::Fetch || !way.compares
}

fn find_ways(module: &Module) -> SideTable<GlobalId, BTreeSet<Way>> {
    let (mut ways, mut others) = (SideTable::<GlobalId, BTreeSet<Way>>::default(), Vec::new());
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let Some(Op::Texture(op)) = inst.op() else { return };
            let Some((id, args)) = sampled_texture(module, body, op, &inst.args) else { return };
            match way_of(module, body, op, &args) {
                Some(way) => _ = ways[id].insert(way),
                None => others.push((id, op)),
            }
        });
    }
    for (id, op) in others {
        if !ways[id].iter().any(|&way| suits(way, op)) {
            ways[id].insert(Way { sampler: None, compares: false });
        }
    }
    ways
}

fn declare_unit(module: &mut Module, id: GlobalId, way: Way, has_others: bool) -> GlobalId {
    let global = module.globals[id].clone();
    let texture = module.types.as_texture(global.ty).expect("a texture");
    let class = match texture.class {
        TextureClass::Depth | TextureClass::External if !way.compares => TextureClass::Sampled(Scalar::F32),
        class => class,
    };
    let unit =
        if texture.dimension == Dimension::Buffer { TypeKind::Texture } else { TypeKind::CombinedSampler };
    let ty = module.types.intern(unit(Texture { class, ..texture }));
    let name = match way.sampler.filter(|_| has_others) {
        Some(sampler) => format!("{}_{}", global.name, module.globals[sampler].name).into(),
        None => global.name.clone(),
    };
    // The verifier lets an entry point use one global on a binding, and the slot now says all that the binding did.
    let binding = Some(kiln_ir::Binding { set: u32::MAX, binding: module.globals.len() as u32 });
    module.globals.push(Global { name, ty, binding, ..global })
}

fn use_units(module: &mut Module, units: &Units) {
    module.rewrite_ops(|b, op, args, result| {
        let Op::Texture(op) = op else { return Rewrite::Keep };
        let Some((id, mut args)) = sampled_texture(b.module, &b.body, op, args) else { return Rewrite::Keep };
        let needed = way_of(b.module, &b.body, op, &args);
        let fits = |way: Way| needed.map_or(suits(way, op), |needed| way == needed);
        let &(_, unit) = units[id].iter().find(|&&(way, _)| fits(way)).expect("a unit for each use");
        let is_external = b
            .module
            .types
            .as_texture(b.module.globals[id].ty)
            .is_some_and(|it| it.class == TextureClass::External);
        if is_external && matches!(op, TextureOp::Fetch | TextureOp::Size) {
            args.level = Some(b.u32(0));
        }
        (args.texture, args.sampler) = (b.load(unit.into()), None);
        let value = b.texture(op, &args).expect("a result");
        // A depth is the first channel of what the unit gives.
        Rewrite::Replace(if result == Some(b.type_of(value)) { value } else { b.extract(value, 0) })
    });
}
