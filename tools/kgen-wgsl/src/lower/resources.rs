//! Moves resources to the address spaces in which WGSL allows them.
//!
//! Needs: no pointer to a global is passed to a function.

use kiln_ir::{
    Access, Body, FuncId, Global, GlobalId, InstKind, Module, Op, Qualifiers, Role, SideTable, Space, Stage,
    Struct, Texture, TextureClass, Type, TypeKind, Value,
};
use kiln_passes::lower::update_pointers;
use rustc_hash::FxHashSet;

use super::storage_textures::is_chosen;
use super::textures::{texture_in, with_texture};
use crate::Dialect;

/// A vertex stage may only name storage that is declared read-only. A buffer or a texture that another stage of
/// the module writes is declared a second time, on the same binding.
/// wgpu has a feature for writable storage there, so in its dialect the print buffer stays writable, and a texture of
/// WGSL source keeps its access.
pub fn make_vertex_storage_read_only(module: &mut Module, dialect: Dialect) {
    let entries = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Vertex);
    let entries: Vec<FuncId> = entries.map(|(id, ..)| id).collect();
    make_read_only(module, &entries, |module, id| {
        let global = &module.globals[id];
        let keeps_access = dialect == Dialect::Wgpu && global.space == Space::Handle && is_chosen(module, id);
        global.role != Role::PrintBuffer && !keeps_access
    });
}

/// Gives `entries` a read-only form of each writable resource that they use and that `is_wanted` picks.
pub fn make_read_only(
    module: &mut Module,
    entries: &[FuncId],
    is_wanted: impl Fn(&Module, GlobalId) -> bool,
) {
    let reached = module.callees_first(entries.iter().copied());
    let mut used = std::collections::BTreeSet::new();
    for function in reached.iter().map(|&id| &module.functions[id]) {
        used.extend(function.entry.iter().flat_map(|entry| &entry.static_uses));
        if let Some(body) = &function.body {
            body.walk_uses(Body::ROOT, &mut |value| used.extend(value.as_global()));
        }
    }
    used.retain(|&id| is_wanted(module, id));
    let narrowed: Vec<_> = used.into_iter().filter_map(|id| Some((id, as_read_only(module, id)?))).collect();
    if narrowed.is_empty() {
        return;
    }
    let written = kiln_passes::analysis::written_globals(module.bodies().map(|(_, body)| body));
    let mut twins = SideTable::<GlobalId, Option<GlobalId>>::default();
    for (id, read_only) in narrowed {
        if written[id] {
            twins[id] = Some(module.globals.push(read_only));
        } else {
            module.globals[id] = read_only;
        }
    }
    redirect(module, &reached, &twins);
    update_pointers(module);
}

/// Gives a writable buffer a struct of its own where a read-only one has the same. naga makes a struct that ends
/// in a run-time array one SPIR-V block for both, and NVIDIA's driver then takes both to be read-only.
pub fn separate_writable_structs(module: &mut Module) {
    let read_only = module.globals.values().filter(|global| global.space == Space::Storage(Access::Read));
    let shared: FxHashSet<Type> = read_only.map(|global| module.types.one_buffer(global.ty)).collect();
    let mut has_renamed_block = false;
    for global in module.globals.values_mut().filter(|global| global.space.is_shared()) {
        let types = &mut module.types;
        let block = types.one_buffer(global.ty);
        let is_at_risk = shared.contains(&block) && types.contents(block).runtime_array;
        let Some(definition) = types.as_struct(block).filter(|_| is_at_risk) else { continue };
        let name = format!("{}_writable", definition.name).into();
        let own = types.intern_struct(Struct { name, ..definition.clone() });
        global.ty = match types.kind(global.ty) {
            TypeKind::Array { length, .. } => types.buffer_array(own, length),
            _ => own,
        };
        has_renamed_block |= global.ty != own;
    }
    if has_renamed_block {
        update_pointers(module);
    }
}

/// The read-only form of writable storage.
fn as_read_only(module: &mut Module, id: GlobalId) -> Option<Global> {
    let global = Global { qualifiers: Qualifiers::default(), ..module.globals[id].clone() };
    match texture_in(&module.types, global.ty) {
        Some(texture @ Texture { class: TextureClass::Storage(scalar, access, format), .. })
            if access != Access::Read =>
        {
            let class = TextureClass::Storage(scalar, Access::Read, format);
            Some(Global {
                ty: with_texture(&mut module.types, global.ty, Texture { class, atomic: false, ..texture }),
                ..global
            })
        }
        _ => global.space.is_shared().then_some(Global { space: Space::Storage(Access::Read), ..global }),
    }
}

/// Makes `functions`, given callees first, use the twins. One that other stages may call is copied.
fn redirect(module: &mut Module, functions: &[FuncId], twins: &SideTable<GlobalId, Option<GlobalId>>) {
    let mut copies = SideTable::<FuncId, Option<FuncId>>::default();
    for &id in functions {
        let mut copy = module.functions[id].clone();
        for inst in copy.body.iter_mut().flat_map(|body| body.insts.values_mut()) {
            if let Some(Op::Call(callee)) = inst.op() {
                inst.kind = InstKind::Op(Op::Call(copies[callee].unwrap_or(callee)));
            }
            if let Some(Value::Global(global)) = inst.args.first_mut() {
                *global = twins[*global].unwrap_or(*global);
            }
        }
        if let Some(entry) = &mut copy.entry {
            entry.static_uses.iter_mut().for_each(|global| *global = twins[*global].unwrap_or(*global));
            module.functions[id] = copy;
        } else if copy != module.functions[id] {
            copies[id] = Some(module.functions.push(copy));
        }
    }
}
