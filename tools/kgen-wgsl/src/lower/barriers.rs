//! WGSL has no fence that does not wait, and standard WGSL has no subgroup barrier.
//!
//! A fence orders memory only together with a barrier, so the barrier takes over its work: the next one in
//! the same region, or else every barrier of the module.

use kiln_ir::{Barrier, Body, Diagnostic, InstKind, Module, Op, Scope};

use crate::Dialect;

/// Gives a warning for each fence that may have been meant for other workgroups.
pub fn merge_fences(module: &mut Module, dialect: Dialect) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let mut unpaired = Vec::new();
    for body in module.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        let mut regions = Vec::new();
        body.walk_regions(Body::ROOT, &mut |id, _| regions.push(id));
        for region in regions {
            let mut fences = Vec::new();
            let insts = &mut body.insts;
            body.regions[region].insts.retain(|&id| {
                let span = insts[id].span;
                let InstKind::Op(Op::Barrier(barrier)) = &mut insts[id].kind else { return true };
                if !barrier.waits {
                    fences.push((*barrier, span));
                } else if barrier.scope == Scope::Workgroup {
                    fences.drain(..).for_each(|(fence, _)| strengthen(barrier, fence));
                } else if dialect == Dialect::Standard {
                    *barrier = Barrier { scope: Scope::Workgroup, textures: false, ..*barrier };
                }
                barrier.waits
            });
            unpaired.append(&mut fences);
        }
    }
    let Some(&(mut all, _)) = unpaired.first() else { return warnings };
    for (fence, span) in unpaired {
        strengthen(&mut all, fence);
        if fence.scope == Scope::Device && (fence.storage || fence.textures) {
            let warning =
                Diagnostic::warning("W0731", "on WGSL this fence orders memory only within a workgroup");
            warnings.push(warning.at(span).note("it takes effect at the workgroup's next barrier"));
        }
    }
    let bodies = module.functions.values_mut().filter_map(|function| function.body.as_mut());
    for inst in bodies.flat_map(|body| body.insts.values_mut()) {
        if let InstKind::Op(Op::Barrier(barrier)) = &mut inst.kind {
            strengthen(barrier, all);
        }
    }
    warnings
}

fn strengthen(barrier: &mut Barrier, fence: Barrier) {
    barrier.workgroup_memory |= fence.workgroup_memory;
    barrier.storage |= fence.storage;
    barrier.textures |= fence.textures;
}
