//! Makes a uniform block of each storage buffer that nothing writes, for a version that has no storage buffers.
//!
//! A block has a fixed size. So a run-time array gets as many elements as fit, and the host pads its data with zeros:
//!
//! ```text
//! lights[i]           becomes     lights[min(i, 340)]
//! length(lights)      becomes     lights_length, a uniform that the host sets
//! ```
//!
//! Needs: no pointer to a global is passed to a function, and reads of run-time arrays have no guards.

use kiln_ir::codes::*;
use kiln_ir::{
    Diagnostic, Global, GlobalId, Length, Module, Op, Qualifiers, Rewrite, SideTable, Space, Struct, Type,
    TypeKind, Types,
};
use kiln_passes::Bounds;
use kiln_passes::analysis::written_globals;
use kiln_passes::lower::update_pointers;

use crate::declarations::{Binding, Declarations, SlotClass};

/// `room` is how many bytes a block with a run-time array takes. Gives the buffers that it has changed.
pub fn storage_as_uniforms(
    module: &mut Module,
    room: u32,
    bounds: Bounds,
    declarations: &mut Declarations,
) -> Vec<GlobalId> {
    let written = written_globals(module.bodies().map(|(_, body)| body));
    let resources: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
    let mut capacities = SideTable::<GlobalId, Option<(u32, usize)>>::default();
    let mut moved = Vec::new();
    for (position, &id) in resources.iter().enumerate() {
        let Global { space, ty, .. } = module.globals[id];
        if matches!(space, Space::Storage(_)) && !written[id] && !module.types.contents(ty).buffer_array {
            capacities[id] = capacity(&module.types, ty, room).map(|count| (count, position));
            moved.push(id);
        }
    }

    let mut lengths = SideTable::<GlobalId, Option<GlobalId>>::default();
    module.rewrite_ops(|b, op, args, _| {
        let (Op::Index | Op::ArrayLength, Some(&array)) = (op, args.first()) else { return Rewrite::Keep };
        let is_open =
            matches!(b.module.types.kind(b.pointee(array)), TypeKind::Array { length: Length::Runtime, .. });
        let Some(buffer) = b.body.root(array).as_global().filter(|_| is_open) else { return Rewrite::Keep };
        let Some((capacity, resource)) = capacities[buffer] else { return Rewrite::Keep };
        if op == Op::ArrayLength {
            let length = *lengths[buffer].get_or_insert_with(|| {
                let name = format!("{}_length", b.module.globals[buffer].name);
                let id = b.module.globals.push(Global::new(name, Space::Private, Type::U32));
                declarations[id].slot =
                    Some(Binding { class: SlotClass::ElementCount, index: 0, resource, sampler: None });
                id
            });
            return Rewrite::Replace(b.load(length.into()));
        }
        if bounds == Bounds::Unchecked {
            return Rewrite::Keep;
        }
        let operands = [b.bitcast(args[1], Type::U32), b.u32(capacity - 1)];
        let index = b.op(Op::Min, &operands);
        Rewrite::Replace(b.index(array, index))
    });

    for &id in &moved {
        let global = &mut module.globals[id];
        (global.space, global.qualifiers) = (Space::Uniform, Qualifiers::default());
        if let Some((capacity, _)) = capacities[id] {
            global.ty = with_length(&mut module.types, global.ty, capacity);
            declarations[id].room = Some(module.types.size(global.ty) as u32);
        }
    }
    update_pointers(module);
    moved
}

/// How many elements the run-time array of a buffer gets, if it has one.
fn capacity(types: &Types, buffer: Type, room: u32) -> Option<u32> {
    let (offset, array) = types.runtime_array(buffer)?;
    let (_, stride) = types.element(array)?;
    Some(((room / 16 * 16).saturating_sub(offset) / stride.max(1)).max(1))
}

fn with_length(types: &mut Types, ty: Type, count: u32) -> Type {
    if let TypeKind::Array { element, stride, .. } = types.kind(ty) {
        return types.intern(TypeKind::Array { element, length: Length::Fixed(count), stride });
    }
    let mut definition: Struct = types.as_struct(ty).expect("a struct that ends in an array").clone();
    let last = definition.members.last_mut().expect("the array");
    last.ty = with_length(types, last.ty, count);
    definition.size = (last.offset + types.size(last.ty) as u32).next_multiple_of(definition.align);
    types.intern_struct(definition)
}

/// Fails if the code uses a buffer that has become a uniform block larger than `room`.
pub fn check_room(module: &Module, moved: &[GlobalId], room: u32) -> Result<(), Diagnostic> {
    let used = module.entry_points().flat_map(|(entry, ..)| module.globals_used_by(entry));
    let mut sizes = used
        .filter(|id| moved.contains(id))
        .map(|id| (&module.globals[id], module.types.size(module.globals[id].ty)));
    let Some((global, size)) = sizes.find(|&(_, size)| size > room.into()) else { return Ok(()) };
    let message = format!("`{}` takes {size} bytes, and a uniform block may have {room}", global.name);
    Err(Diagnostic::error(E0768, message)
        .at(global.span)
        .note("this version has no storage buffers, so a uniform block stands for it")
        .help("if the device takes more, give `--uniform-block-bytes`"))
}
