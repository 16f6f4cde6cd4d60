//! Declares each element of an array of textures or samplers on its own. WGSL has no such arrays, and GLSL has none
//! whose index may differ between invocations.
//!
//! Needs: no pointer to such an array is passed to a function.
//! Leaves: the arrays that are split unused.

use kiln_ir::{
    Binding, Builder, Diagnostic, Global, GlobalId, Module, Op, Rewrite, Role, SideTable, Space, Value,
    Values,
};
use kiln_passes::analysis::AccessPath;
use kiln_passes::lower::choose_handles;

/// WebGPU's limit on binding numbers, and so on the elements of an array that is split. No OpenGL has as many units.
pub const MAX_SPLIT: u64 = 1000;

type Elements = SideTable<GlobalId, Vec<GlobalId>>;

/// Each array comes with how many bindings apart its elements are to be. Gives whether there was any.
pub fn split_arrays(module: &mut Module, arrays: &[(GlobalId, u32)]) -> Result<bool, Diagnostic> {
    if arrays.is_empty() {
        return Ok(false);
    }
    choose_handles(module)?;
    let mut elements = Elements::default();
    for &(id, step) in arrays {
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
    Ok(true)
}

pub fn is_handle_array(module: &Module, id: GlobalId) -> bool {
    module.globals[id].space == Space::Handle && module.types.element(module.globals[id].ty).is_some()
}

pub fn can_split(module: &Module, id: GlobalId) -> bool {
    is_handle_array(module, id) && (1..=MAX_SPLIT).contains(&module.types.leaves(module.globals[id].ty))
}

pub fn element_binding(first: Binding, index: u32, step: u32) -> Binding {
    Binding { binding: first.binding.saturating_add(index.saturating_mul(step)), ..first }
}

fn declare_elements(module: &mut Module, id: GlobalId, step: u32) -> Vec<GlobalId> {
    let array = module.globals[id].clone();
    let ty = module.types.innermost_element(array.ty);
    let elements = (0..module.types.leaves(array.ty) as u32).map(|index| {
        let binding = |first| element_binding(first, index, step);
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
