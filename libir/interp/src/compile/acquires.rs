//! Whether a kernel can acquire anything. If none can, the race checker need not keep what is released.

use kiln_ir::{AtomicOp, Body, FuncId, InstKind, Module, Op, Ordering, RegionId, SideTable, TextureOp};

pub fn may_acquire(module: &Module, entry: FuncId) -> bool {
    let mut of_functions = SideTable::default();
    for func in module.callees_first([entry]) {
        if let Some(body) = &module.functions[func].body {
            of_functions[func] = Stretch::of(body, Body::ROOT, &of_functions);
        }
    }
    of_functions[entry].acquires
}

/// What a stretch of code may do.
#[derive(Clone, Copy, Default)]
struct Stretch {
    reads_atomically: bool,
    fences: bool,
    acquires: bool,
}

impl Stretch {
    fn of(body: &Body, region: RegionId, of_functions: &SideTable<FuncId, Stretch>) -> Stretch {
        let none = Stretch::default();
        let steps = body[region].insts.iter().map(|&id| match body[id].kind {
            InstKind::Op(Op::Call(callee)) => of_functions[callee],
            InstKind::Op(Op::Atomic(AtomicOp::Store, _)) => none,
            InstKind::Op(
                Op::Atomic(_, Ordering::Acquire | Ordering::AcqRel) | Op::PipeRead(_) | Op::PipeTryRead(_),
            ) => Stretch { acquires: true, ..none },
            InstKind::Op(Op::Atomic(..) | Op::Texture(TextureOp::Atomic { .. })) => {
                Stretch { reads_atomically: true, ..none }
            }
            InstKind::Op(Op::Barrier(barrier)) => Stretch { fences: !barrier.waits, ..none },
            ref kind => {
                let regions = body[id].regions().into_iter();
                let once =
                    regions.map(|inner| Stretch::of(body, inner, of_functions)).fold(none, Stretch::then);
                if matches!(kind, InstKind::Loop { .. }) { once.then(once) } else { once }
            }
        });
        steps.fold(none, Stretch::then)
    }

    fn then(self, next: Stretch) -> Stretch {
        Stretch {
            reads_atomically: self.reads_atomically || next.reads_atomically,
            fences: self.fences || next.fences,
            acquires: self.acquires || next.acquires || self.reads_atomically && next.fences,
        }
    }
}
