//! Declares each element of an array of textures or samplers on its own, since WGSL has no such arrays.
//!
//! Element `i` of an array at binding `n` is at `n + i * step`.
//!
//! Needs: `choose_handles`; no pointer to such an array is passed to a function, and each in use has a fixed length.
//! Leaves: the arrays themselves unused.

use kiln_ir::{
    Binding, Builder, Global, GlobalId, Module, Op, Rewrite, Role, SideTable, Space, Value, Values,
};
use kiln_passes::analysis::AccessPath;

/// WebGPU's limit on binding numbers, and so on the elements of an array.
pub const MAX_ELEMENTS: u64 = 1000;

type Elements = SideTable<GlobalId, Vec<GlobalId>>;

/// Whether there was any such array.
pub fn split_handle_arrays(module: &mut Module, step: Option<u32>) -> bool {
    let arrays: Vec<GlobalId> =
        module.globals.ids().filter(|&id| is_handle_array(module, id) && can_split(module, id)).collect();
    if arrays.is_empty() {
        return false;
    }
    let mut elements = Elements::default();
    for id in arrays {
        let step = step.unwrap_or_else(|| natural_step(module, id));
        elements[id] = declare_elements(module, id, step);
    }
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        let parts: Vec<GlobalId> = entry.static_uses.iter().flat_map(|&id| &elements[id]).copied().collect();
        entry.static_uses.retain(|&id| elements[id].is_empty());
        entry.static_uses.extend(parts);
    }
    module.rewrite_ops(|b, op, args, _| match (op, args) {
        (Op::ArrayLength, &[array]) if let Some(count) = b.module.types.part_count(b.pointee(array)) => {
            Rewrite::Replace(b.u32(count))
        }
        _ if args.iter().any(|&arg| element_of(b, &elements, arg).is_some()) => {
            let single =
                |&arg: &Value| element_of(b, &elements, arg).map_or(arg, |element| b.load(element.into()));
            let args: Values = args.iter().map(single).collect();
            b.emit(op, &args, None).into()
        }
        _ => Rewrite::Keep,
    });
    true
}

pub fn is_handle_array(module: &Module, id: GlobalId) -> bool {
    module.globals[id].space == Space::Handle && module.types.element(module.globals[id].ty).is_some()
}

pub fn can_split(module: &Module, id: GlobalId) -> bool {
    (1..=MAX_ELEMENTS).contains(&module.types.leaves(module.globals[id].ty))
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

fn declare_elements(module: &mut Module, id: GlobalId, step: u32) -> Vec<GlobalId> {
    let array = module.globals[id].clone();
    let mut ty = array.ty;
    while let Some((element, _)) = module.types.element(ty) {
        ty = element;
    }
    let elements = (0..module.types.leaves(array.ty) as u32).map(|index| {
        let binding =
            |at: Binding| Binding { binding: at.binding.saturating_add(index.saturating_mul(step)), ..at };
        let role = match &array.role {
            Role::SamplerOf(texture) => Role::SamplerOf(format!("{texture}_{index}").into()),
            _ => Role::ElementOf(array.name.clone(), index),
        };
        let name = format!("{}_{index}", array.name).into();
        module.globals.push(Global { name, ty, binding: array.binding.map(binding), role, ..array.clone() })
    });
    elements.collect()
}

/// For a handle that was loaded from an array.
fn element_of(b: &Builder, elements: &Elements, handle: Value) -> Option<GlobalId> {
    let (Op::Load, &[pointer]) = b.body.def_op(handle)? else { return None };
    let elements = Some(&elements[b.body.root(pointer).as_global()?]).filter(|it| !it.is_empty())?;
    let mut element = 0;
    for (step, index) in AccessPath::new(b.module, &b.body, pointer).indices() {
        let length = b.module.types.part_count(step.whole)?;
        element = element * length + (b.module.as_bits(index)? as u32).min(length - 1);
    }
    Some(elements[element as usize])
}
