//! Makes plain loads and stores of wide ones, for a target that has none.
//!
//! Needs: nothing. Leaves: no `LoadWide` or `StoreWide`.

use kiln_ir::{Builder, Module, Op, Rewrite, Type, Value, Values};

pub fn split_wide_accesses(module: &mut Module) {
    if !module.has_op(|op| matches!(op, Op::LoadWide | Op::StoreWide)) {
        return;
    }
    module.rewrite_ops(|b, op, args, ty| match op {
        Op::LoadWide | Op::StoreWide => {
            part_by_part(b, args, ty, |b, op, operands| b.emit(op, operands, None)).into()
        }
        _ => Rewrite::Keep,
    });
}

/// Does the work of a wide access with these operands and this result. `access` appends each load or store.
pub(super) fn part_by_part(
    b: &mut Builder,
    args: &[Value],
    result: Option<Type>,
    mut access: impl FnMut(&mut Builder, Op, &[Value]) -> Option<Value>,
) -> Option<Value> {
    if let Some(ty) = result {
        let parts: Values = args.iter().filter_map(|&pointer| access(b, Op::Load, &[pointer])).collect();
        return Some(b.construct(ty, &parts));
    }
    let (&whole, pointers) = args.split_last()?;
    for (&pointer, part) in pointers.iter().zip(b.parts(whole)) {
        access(b, Op::Store, &[pointer, part]);
    }
    None
}
