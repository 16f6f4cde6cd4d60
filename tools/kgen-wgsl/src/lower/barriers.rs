//! WGSL has no fence that does not wait, and standard WGSL has no subgroup barrier.
//!
//! A fence orders memory only together with a barrier, so the barrier takes over its work: the next one, if plain
//! code leads straight to it, or else every barrier of the module. [`handoffs`](super::handoffs) has refused the
//! fences that order memory through atomics.

use kiln_ir::codes::*;
use kiln_ir::{
    Barrier, Body, Diagnostic, Inst, InstKind, Module, Op, RegionId, Rewrite, Scope, Span, Stage, Texture,
};

use kiln_text::places::bodies_reached_by;

/// Makes each subgroup barrier a workgroup barrier, and gives their places. Fails where there is no workgroup.
pub fn widen_subgroup_barriers(module: &mut Module) -> Result<Vec<Span>, Diagnostic> {
    let is_narrow = |barrier: &Barrier| barrier.waits && barrier.scope == Scope::Subgroup;
    if !barriers(module).any(|(barrier, _)| is_narrow(barrier)) {
        return Ok(Vec::new());
    }
    for (id, function, entry) in module.entry_points().filter(|(.., entry)| entry.stage != Stage::Compute) {
        let has_one =
            |body: &Body| body.has_op(Body::ROOT, |op| matches!(op, Op::Barrier(own) if is_narrow(&own)));
        if bodies_reached_by(module, id).any(has_one) {
            let message = format!("WGSL has no subgroup barrier in a {} stage", entry.stage.name());
            return Err(Diagnostic::error(E0745, message).at(function.span));
        }
    }
    let mut textures = module.globals.values().filter_map(|global| {
        std::iter::successors(Some(global.ty), |&ty| Some(module.types.element(ty)?.0))
            .find_map(|ty| module.types.as_texture(ty))
    });
    let has_storage_texture = textures.any(Texture::is_storage);
    let mut widened = Vec::new();
    for (barrier, span) in barriers(module).filter(|(barrier, _)| is_narrow(barrier)) {
        barrier.scope = Scope::Workgroup;
        barrier.textures &= has_storage_texture;
        widened.push(span);
    }
    Ok(widened)
}

pub fn merge_fences(module: &mut Module) {
    if barriers(module).all(|(barrier, _)| barrier.waits) {
        return;
    }
    let mut unpaired = Vec::new();
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        let mut regions = Vec::new();
        body.walk_regions(Body::ROOT, &mut |id, _| regions.push(id));
        regions.into_iter().for_each(|region| take_fences(body, region, &mut unpaired));
    }
    if unpaired.is_empty() {
        return;
    }
    let mut all = Barrier { workgroup_memory: false, ..Barrier::WORKGROUP };
    unpaired.iter().for_each(|&fence| strengthen(&mut all, fence));
    barriers(module).for_each(|(barrier, _)| strengthen(barrier, all));
    // The barriers that this op implies order only workgroup memory.
    module.rewrite_ops(|b, op, _, _| {
        if op == Op::WorkgroupUniformLoad && (all.storage || all.textures) {
            b.effect(Op::Barrier(all), &[]);
        }
        Rewrite::Keep
    });
}

/// Removes a region's fences. Each goes into the next barrier, or else into `unpaired`.
fn take_fences(body: &mut Body, region: RegionId, unpaired: &mut Vec<Barrier>) {
    let (insts, mut fences) = (&mut body.insts, Vec::new());
    body.regions[region].insts.retain(|&id| {
        let inst = &mut insts[id];
        if may_synchronize(inst) {
            unpaired.append(&mut fences);
        }
        let InstKind::Op(Op::Barrier(barrier)) = &mut inst.kind else { return true };
        if !barrier.waits {
            fences.push(*barrier);
        } else if barrier.scope == Scope::Workgroup {
            fences.drain(..).for_each(|fence| strengthen(barrier, fence));
        }
        barrier.waits
    });
    unpaired.append(&mut fences);
}

/// Whether a fence before `inst` may be meant for it, or for a barrier or an atomic inside it.
fn may_synchronize(inst: &Inst) -> bool {
    matches!(inst.op(), None | Some(Op::Call(_) | Op::Atomic(..) | Op::WorkgroupUniformLoad))
}

fn barriers(module: &mut Module) -> impl Iterator<Item = (&mut Barrier, Span)> {
    let bodies = module.functions.values_mut().filter_map(|function| function.body.as_mut());
    bodies.flat_map(|body| body.insts.values_mut()).filter_map(|inst| match &mut inst.kind {
        InstKind::Op(Op::Barrier(barrier)) => Some((barrier, inst.span)),
        _ => None,
    })
}

fn strengthen(barrier: &mut Barrier, fence: Barrier) {
    barrier.workgroup_memory |= fence.workgroup_memory;
    barrier.storage |= fence.storage;
    barrier.textures |= fence.textures;
}
