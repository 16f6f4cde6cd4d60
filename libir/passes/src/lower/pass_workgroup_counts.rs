//! Has merged kernels read the count of workgroups from a uniform buffer, since the device knows only their blocks.
//!
//! Needs: nothing. Leaves: no `WorkgroupCount` in what a merged kernel runs.

use kiln_ir::{Builtin, Diagnostic, Global, Layout, Member, Module, Op, Rewrite, Role, Space};

use crate::runtime::add_aux_buffer;
use crate::{AuxBuffer, TargetOptions};

pub fn pass_workgroup_counts(module: &mut Module, target: &TargetOptions) -> Result<(), Diagnostic> {
    const COUNTS: Op = Op::Builtin(Builtin::WorkgroupCount);
    // A merged kernel calls nothing.
    let merged = module.entry_points().filter(|(_, function, entry)| {
        let reads_counts = |body: &kiln_ir::Body| body.has_op(kiln_ir::Body::ROOT, |op| op == COUNTS);
        entry.merged().is_some() && function.body.as_ref().is_some_and(reads_counts)
    });
    let merged: Vec<_> = merged.map(|(func, ..)| func).collect();
    if merged.is_empty() {
        return Ok(());
    }
    let members = vec![Member::new("counts", Builtin::WorkgroupCount.ty())];
    let ty = module.types.lay_out_struct("WorkgroupCounts".into(), members, Layout::Std140, None);
    let buffer =
        Global { role: Role::WorkgroupCounts, ..Global::new("kiln_workgroup_counts", Space::Uniform, ty) };
    let buffer = add_aux_buffer(module, buffer, target.binding_of(AuxBuffer::WorkgroupCounts))?;
    for func in merged {
        module.rewrite(func, |b, id| {
            if b.body[id].op() != Some(COUNTS) {
                return Rewrite::Keep;
            }
            let counts = b.op(Op::Member(0), &[buffer.into()]);
            Rewrite::Replace(b.load(counts))
        });
    }
    Ok(())
}
