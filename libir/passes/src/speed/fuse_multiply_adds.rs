//! Makes one `Fma` of a float product and the sum that uses it, if nothing but such sums uses the product.
//!
//! ```text
//! a * b + c    becomes    fma(a, b, c)
//! c - a * b    becomes    fma(-a, b, c)
//! ```
//!
//! A precise op takes no part. Needs: `protect_compensated_sums`.

use kiln_ir::{Body, Flags, FuncId, Inst, Local, Module, Op, Rewrite, SideTable};

/// Gives whether anything has changed.
pub(super) fn fuse_multiply_adds(module: &mut Module, func: FuncId) -> bool {
    let Some(body) = &module.functions[func].body else { return false };
    let mut sums: SideTable<Local, u32> = body.locals.side_table();
    body.walk(Body::ROOT, &mut |_, inst| {
        if may_fuse(body, inst, &[Op::Add, Op::Sub]) {
            inst.args.iter().filter_map(|arg| arg.as_local()).for_each(|local| sums[local] += 1);
        }
    });
    let uses = body.use_counts();
    let mut has_changed = false;
    module.rewrite(func, |b, id| {
        let (code, sum) = (&b.body, &b.body[id]);
        if !may_fuse(code, sum, &[Op::Add, Op::Sub]) {
            return Rewrite::Keep;
        }
        let product = |side: usize| {
            let (local, product) = (sum.args[side].as_local()?, code.def(sum.args[side])?);
            (may_fuse(code, product, &[Op::Mul]) && uses[local] == sums[local]).then_some((
                uses[local],
                side,
                product,
            ))
        };
        // Of two products, the one with fewer uses; `x*x + y*y` and `x*x - y*y` then agree on which.
        let Some((_, side, product)) = [1, 0].into_iter().filter_map(product).min_by_key(|&(uses, ..)| uses)
        else {
            return Rewrite::Keep;
        };
        let mut operands = [product.args[0], product.args[1], sum.args[1 - side]];
        if sum.op() == Some(Op::Sub) {
            let subtracted = if side == 0 { 2 } else { 0 };
            operands[subtracted] = b.op(Op::Neg, &[operands[subtracted]]);
        }
        b.body[id].kind = kiln_ir::InstKind::Op(Op::Fma);
        b.body[id].args = operands.into();
        has_changed = true;
        Rewrite::Keep
    });
    has_changed
}

fn may_fuse(body: &Body, inst: &Inst, ops: &[Op]) -> bool {
    inst.op().is_some_and(|op| ops.contains(&op))
        && !inst.flags.contains(Flags::PRECISE)
        && body[inst.results[0]].ty.as_lanes().is_some_and(|(scalar, _)| scalar.is_float())
}
