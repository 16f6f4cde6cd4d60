//! WGSL has no fence that does not wait, and standard WGSL has no subgroup barrier.
//!
//! A fence orders memory only together with a barrier, so the barrier takes over its work: the next one, if plain
//! code leads straight to it, or else every barrier of the module.

use kiln_ir::{Barrier, Body, Diagnostic, Inst, InstKind, Module, Op, RegionId, Rewrite, Scope, Span};

/// Makes each subgroup barrier a workgroup barrier, and gives their places.
pub fn widen_subgroup_barriers(module: &mut Module) -> Vec<Span> {
    let mut widened = Vec::new();
    for (barrier, span) in barriers(module) {
        if barrier.waits && barrier.scope == Scope::Subgroup {
            *barrier = Barrier { scope: Scope::Workgroup, textures: false, ..*barrier };
            widened.push(span);
        }
    }
    widened
}

/// Gives a warning for each fence that may have been meant for other workgroups.
pub fn merge_fences(module: &mut Module) -> Vec<Diagnostic> {
    if barriers(module).all(|(barrier, _)| barrier.waits) {
        return Vec::new();
    }
    let mut unpaired = Vec::new();
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        let mut regions = Vec::new();
        body.walk_regions(Body::ROOT, &mut |id, _| regions.push(id));
        regions.into_iter().for_each(|region| take_fences(body, region, &mut unpaired));
    }
    if unpaired.is_empty() {
        return Vec::new();
    }
    let mut all = Barrier { workgroup_memory: false, ..Barrier::WORKGROUP };
    unpaired.iter().for_each(|&(fence, _)| strengthen(&mut all, fence));
    barriers(module).for_each(|(barrier, _)| strengthen(barrier, all));
    // The barriers that this op implies order only workgroup memory.
    module.rewrite_ops(|b, op, _, _| {
        if op == Op::WorkgroupUniformLoad && (all.storage || all.textures) {
            b.effect(Op::Barrier(all), &[]);
        }
        Rewrite::Keep
    });
    unpaired.retain(|(fence, _)| fence.scope == Scope::Device && (fence.storage || fence.textures));
    let warning = Diagnostic::warning("W0731", "on WGSL this fence orders memory only within a workgroup")
        .note("it takes effect at the workgroup's next barrier");
    unpaired.into_iter().map(|(_, span)| warning.clone().at(span)).collect()
}

/// Removes a region's fences. Each goes into the next barrier, or else into `unpaired`.
fn take_fences(body: &mut Body, region: RegionId, unpaired: &mut Vec<(Barrier, Span)>) {
    let (insts, mut fences) = (&mut body.insts, Vec::new());
    body.regions[region].insts.retain(|&id| {
        let inst = &mut insts[id];
        if may_synchronize(inst) {
            unpaired.append(&mut fences);
        }
        let InstKind::Op(Op::Barrier(barrier)) = &mut inst.kind else { return true };
        if !barrier.waits {
            fences.push((*barrier, inst.span));
        } else if barrier.scope == Scope::Workgroup {
            fences.drain(..).for_each(|(fence, _)| strengthen(barrier, fence));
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
