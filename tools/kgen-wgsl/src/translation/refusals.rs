//! What the language or naga's writer cannot express, though WGSL can. [`check`](crate::check) has the types.

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Body, Diagnostic, EntryPoint, Extent, Inst, Module, Op, Output, Scalar, Span, Type, TypeKind,
    Types,
};
use rustc_hash::FxHashSet;

use super::CLIP_LOCATIONS;
use crate::{Language, is_subgroup_op};

/// Of Direct3D and of Metal.
const MAX_INVOCATIONS: u64 = 1024;
/// Of Direct3D, along z.
const MAX_DEPTH: u64 = 64;
/// naga numbers entry points with 16 bits.
const MAX_ENTRY_POINTS: usize = 1 << 16;
/// naga's HLSL has a member for every four bytes of a gap.
const MAX_GAP: u64 = 1 << 20;

/// The error for a feature that `language` lacks, as Kiln writes it.
pub fn refuse(language: Language, feature: &str) -> Diagnostic {
    Diagnostic::error(E0766, format!("Kiln's {} has no {feature}", language.name()))
}

/// Each names its first use. Needs: memory is laid out, so that every access to an atomic place is an atomic.
pub fn refusals(module: &Module, language: Language) -> Vec<Diagnostic> {
    let (mut errors, mut seen) = (Vec::new(), FxHashSet::default());
    let mut note = |feature: Option<&'static str>, span: Span| {
        if let Some(feature) = feature.filter(|&feature| seen.insert(feature)) {
            errors.push(refuse(language, feature).at(span));
        }
    };
    for (index, (_, function, entry)) in module.entry_points().enumerate() {
        note(unfit_entry(language, entry), function.span);
        note((index >= MAX_ENTRY_POINTS).then_some("more than 65,536 entry points"), function.span);
    }
    let mut visited = FxHashSet::default();
    for global in module.globals.values().filter(|_| language == Language::Hlsl) {
        let is_sparse = has_long_gap(&module.types, global.ty, &mut visited);
        note(is_sparse.then_some("gaps of more than 1 MiB in a struct"), global.span);
    }
    for (id, body) in module.bodies().filter(|_| language == Language::Msl) {
        let uses = body.use_counts();
        body.walk(Body::ROOT, &mut |_, inst| {
            let is_used = inst.result().is_some_and(|result| uses[result] > 0);
            note(unfit_for_metal(module, body, inst, is_used), inst.span.or(module.functions[id].span));
        });
    }
    errors
}

fn unfit_entry(language: Language, entry: &EntryPoint) -> Option<&'static str> {
    let size =
        entry.workgroup_size.map(|extent| if let Extent::Fixed(size) = extent { size.into() } else { 1 });
    if size.into_iter().fold(1, u64::saturating_mul) > MAX_INVOCATIONS {
        return Some("workgroups of more than 1,024 invocations");
    }
    if language == Language::Hlsl && size[2] > MAX_DEPTH {
        return Some("workgroups of more than 64 invocations along z");
    }
    let outputs = entry.outputs.iter().filter_map(|output| match output {
        Output::Location(location) => Some(location),
        _ => None,
    });
    let is_too_high = entry.inputs.iter().chain(outputs).any(|it| it.location >= CLIP_LOCATIONS[0]);
    is_too_high.then_some("locations past 65,533")
}

fn has_long_gap(types: &Types, ty: Type, visited: &mut FxHashSet<Type>) -> bool {
    let ty = types.innermost_element(ty);
    let TypeKind::Struct(id) = types.kind(ty) else { return false };
    if !visited.insert(ty) {
        return false;
    }
    let definition = &types[id];
    let filled: u64 = definition.members.iter().map(|member| types.size(member.ty)).sum();
    // naga declares no struct that ends in a run-time array.
    !types.contents(ty).runtime_array && u64::from(definition.size) > filled + MAX_GAP
        || definition.members.iter().any(|member| has_long_gap(types, member.ty, visited))
}

fn unfit_for_metal(module: &Module, body: &Body, inst: &Inst, is_used: bool) -> Option<&'static str> {
    let operand = module.type_of(body, *inst.args.first()?);
    let is_wide = |ty: Type| ty.scalar().is_some_and(|scalar| scalar.bits() == 64);
    match inst.op()? {
        Op::Atomic(op, _) => {
            let (space, ty) = operand.as_pointer()?;
            let is_extremum = matches!(op, AtomicOp::Min | AtomicOp::Max);
            let is_offered = is_extremum && !is_used && space.is_buffer() && ty.scalar() == Some(Scalar::U64);
            (is_wide(ty) && !is_offered).then_some(
                "64-bit atomics, but for a `min` or `max` of a buffer's `u64` whose result is unused",
            )
        }
        op => (is_subgroup_op(op) && is_wide(operand)).then_some("subgroup functions on 64-bit values"),
    }
}
