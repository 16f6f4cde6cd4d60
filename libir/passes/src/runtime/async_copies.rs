//! Makes asynchronous copies plain ones.
//!
//! Needs: nothing. Leaves: no `CopyAsync`, `CopyCommit` or `CopyWait`.

use kiln_ir::{Module, Op, Rewrite};

use super::words::{arithmetic, array_and_index, each_index};

const UNROLLED_ELEMENTS: u32 = 16;

pub fn lower_async_copies(module: &mut Module) {
    if !module.has_op(|op| matches!(op, Op::CopyAsync(_) | Op::CopyCommit | Op::CopyWait(_))) {
        return;
    }
    module.rewrite_ops(|b, op, args, _| match op {
        Op::CopyAsync(count) => {
            let ends = [args[0], args[1]].map(|pointer| array_and_index(b, pointer));
            each_index(b, count, count <= UNROLLED_ELEMENTS, |b, step| {
                let [to, from] = ends.map(|(array, first)| {
                    let index = arithmetic(b, Op::Add, first, step);
                    b.index(array, index)
                });
                let value = b.load(from);
                b.store(to, value);
            });
            Rewrite::Remove
        }
        Op::CopyCommit | Op::CopyWait(_) => Rewrite::Remove,
        _ => Rewrite::Keep,
    });
}
