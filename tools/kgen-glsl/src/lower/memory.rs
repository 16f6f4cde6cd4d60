//! Gives each buffer a block whose bytes are the source's, and each variable its first value.

use std::rc::Rc;

use kiln_ir::{Body, Diagnostic, Layout, Module, Op, Rewrite, Space, Type, TypeKind, Types};
use kiln_text::lower::interface::entry_ids;
use kiln_text::lower::layout::{Form, Rules, Shape, Slot, form_of_global};
use kiln_text::lower::memory::convert_memory;
use kiln_text::places::find_atomics;

use crate::declarations::{Declaration, Declarations};

/// Also makes a `u32` of each `f32` that an atomic uses.
pub fn lay_out_memory(module: &mut Module, declarations: &mut Declarations) -> Result<(), Diagnostic> {
    let atomics = find_atomics(module, |ty| ty == Type::F32);
    let mut used = kiln_ir::SideTable::<_, bool>::default();
    entry_ids(module)
        .into_iter()
        .flat_map(|entry| module.globals_used_by(entry))
        .for_each(|id| used[id] = true);
    let mut forms = Vec::new();
    for (id, global) in module.globals.iter().filter(|&(id, _)| used[id]) {
        if !global.space.is_buffer() && atomics[id].is_none() {
            continue;
        }
        // Uniform blocks have only `std140`. A storage block takes it where that keeps the source's members as they are.
        let layouts: &[Layout] = match global.space {
            Space::Uniform => &[Layout::Std140],
            Space::Workgroup => &[Layout::Std430],
            _ => &[Layout::Std430, Layout::Std140],
        };
        let mut candidates: Vec<(Layout, Rc<Form>)> = Vec::new();
        for &layout in layouts {
            let rules = Rules::Glsl(layout);
            let form =
                form_of_global(&mut module.types, global.ty, global.space, rules, atomics[id].as_ref());
            candidates.extend(form.map(|form| (layout, form)));
        }
        let faithful = candidates.iter().position(|(_, form)| keeps_members(&module.types, global.ty, form));
        let (layout, form) = candidates.swap_remove(faithful.unwrap_or(0));
        declarations[id].layout = global.space.is_buffer().then_some(layout);
        forms.push((id, form));
    }
    convert_memory(module, forms)
}

/// Whether OpenGL would report each part of `source` under its own name.
fn keeps_members(types: &Types, source: Type, form: &Form) -> bool {
    match (&form.shape, types.kind(source)) {
        (Shape::Same | Shape::Lanes { .. }, _) => true,
        (Shape::Elements { element, padded: false }, TypeKind::Array { element: part, .. }) => {
            keeps_members(types, part, element)
        }
        (Shape::Members(slots), TypeKind::Struct(id)) => {
            slots.iter().zip(&types[id].members).all(|(slot, member)| match slot {
                Slot::Member(_, form) => keeps_members(types, member.ty, form),
                Slot::Spread(members) => members.is_empty(),
            })
        }
        _ => false,
    }
}

/// Stores each private variable's first value at the start of `main`. GLSL gives none unasked, and OpenGL ES takes only
/// constant expressions in a declaration.
pub fn initialize_globals(module: &mut Module, declarations: &Declarations) {
    for func in entry_ids(module) {
        let mut variables = module.globals_used_by(func);
        variables.retain(|&id| {
            module.globals[id].space == Space::Private && declarations[id] == Declaration::default()
        });
        module.edit(func, |b| {
            b.prepend(Body::ROOT, |b| {
                for id in variables {
                    let ty = b.module.types.plain(b.module.globals[id].ty);
                    let initial = b.module.globals[id].init.unwrap_or_else(|| b.zero(ty));
                    b.store(id.into(), initial);
                }
            });
        });
    }
}

/// GLSL refuses a constant index out of range, even where it never runs. Either a guard stands before such an index, or
/// `--bounds unchecked` lets anything happen, so any other will do.
pub fn limit_constant_indices(module: &mut Module) {
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            if let (Some(Op::Index | Op::ExtractDynamic), &[whole, index]) =
                (b.body[id].op(), &b.body[id].args[..])
                && let Some(index) = b.module.as_bits(index)
            {
                let whole = b.type_of(whole);
                let whole = whole.as_pointer().map_or(whole, |(_, pointee)| pointee);
                let stride = b.module.types.element(whole).map_or(1, |(_, stride)| stride.max(1));
                // No buffer has 2^31 bytes, as far as GLSL's signed offsets go.
                let length = b.module.types.part_count(whole).unwrap_or(i32::MAX as u32 / stride);
                if index >= length.into() {
                    b.body[id].args[1] = b.u32(0);
                }
            }
            Rewrite::Keep
        });
    }
}
