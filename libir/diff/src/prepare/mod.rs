//! Makes a module of its own for the function to differentiate, with code that has few cases.
//!
//! Leaves: no cooperative matrices, and no op that others can express. All accesses to memory that changes are in the
//! root, so the calls that remain only take and give values. Globals, overrides and pipes keep their ids.

mod by_value;
mod calls;
mod forward_stores;
mod mirrors;
mod private_globals;
mod sign_bits;
mod speculate;

use kiln_ir::{Builder, Diagnostic, FuncId, Module, Op, Rewrite, Role, Type, Value};
use kiln_passes::lower::{expand_ops, split_wide_accesses};
use kiln_passes::optimize::{Pass, Step, keep_reachable_functions, run_keeping_branches, run_passes};
use kiln_passes::runtime::{MatrixTarget, lower_async_copies, lower_coop_matrices};
use kiln_passes::speed::Speed;
use kiln_passes::tiles::{TileTarget, lower_tiles};

use crate::custom::check_custom_derivatives;
use crate::{Mode, tangent};

/// The gradients of staged factors take up to twice their room again, and every device has 16 KiB.
const TILES: TileTarget = TileTarget { cores: None, workgroup_bytes: 4 << 10, keeps_floats: true };

/// Gives the module, and `root` in it.
pub(crate) fn prepare(original: &Module, root: FuncId, mode: Mode) -> Result<(Module, FuncId), Diagnostic> {
    use Pass::*;
    let is_kernel = original.functions[root].entry.is_some();
    let mut module = isolate(original, root);

    let keeps_prints = is_kernel && mode == Mode::Forward;
    lower(&mut module, keeps_prints)?;

    run_passes(&mut module, &[SplitAggregates, PromoteVariables, InlineCalls]);
    calls::inline_those_that_share_memory(&mut module)?;
    drop_uncalled(&mut module);
    calls::inline_those_with_effects(&mut module)?;
    let root = drop_uncalled(&mut module);
    private_globals::localize(&mut module, root);
    by_value::pass_by_value(&mut module, root);
    // A branch shows that what it leaves out has no gradient.
    let passes =
        [FoldTables, SplitAggregates, PromoteVariables, Simplify, RemoveDeadCode, ScalarizeIndices, Simplify];
    run_keeping_branches(&mut module, &passes.map(Step::Run));
    run_passes(&mut module, &[ForwardLoads, HoistInvariants]);
    sign_bits::respell_sign_changes(&mut module);
    if mode == Mode::Reverse {
        forward_stores::forward_stores(&mut module, root);
    }
    // What is unrolled needs no checkpoints, and what is hoisted has its gradient summed in a register.
    let mut steps = vec![Step::Then(UnrollLoops, &[Simplify, SplitAggregates, PromoteVariables])];
    steps.extend(
        [PromoteVariables, ForwardLoads, FoldRanges, Simplify, HoistInvariants, RemoveDeadCode]
            .map(Step::Run),
    );
    run_keeping_branches(&mut module, &steps);
    if mode == Mode::Reverse {
        speculate::hoist_from_branches(&mut module);
    }
    module.compact();
    check_custom_derivatives(&module, root)?;
    Ok((module, root))
}

/// A copy in which nothing but `root` is run from outside.
fn isolate(original: &Module, root: FuncId) -> Module {
    let mut module = original.clone();
    for (id, function) in original.functions.ids().zip(module.functions.values_mut()) {
        if id == root {
            function.link_name = function.entry.is_none().then(|| function.name.clone());
        } else if function.body.is_some() {
            (function.entry, function.link_name) = (None, None);
        }
    }
    drop_uncalled(&mut module);
    module
}

/// Gives the root.
fn drop_uncalled(module: &mut Module) -> FuncId {
    let roots: Vec<FuncId> = module.roots().collect();
    keep_reachable_functions(module, roots);
    module.roots().next().expect("the root stays")
}

fn lower(module: &mut Module, keeps_prints: bool) -> Result<(), Diagnostic> {
    split_wide_accesses(module);
    lower_tiles(module, &TILES, &mut Speed::default())?;
    lower_coop_matrices(module, MatrixTarget::PLAIN, &mut Speed::default())?;
    lower_async_copies(module);
    expand_ops(module, |op, ty| match op {
        Op::WorkgroupUniformLoad => true,
        Op::Reflect | Op::Refract | Op::FaceForward | Op::Determinant | Op::SmoothStep => true,
        Op::QuadBroadcast | Op::QuadSwapX | Op::QuadSwapY | Op::QuadSwapDiagonal => {
            ty.scalar().is_some_and(|it| it.is_float())
        }
        _ => false,
    });
    module.rewrite_ops(|b, op, args, ty| match op {
        Op::Print(_) | Op::Assert(_) if !keeps_prints => Rewrite::Remove,
        Op::Load | Op::Store => split_block_access(b, args, ty),
        _ => Rewrite::Keep,
    });
    Ok(())
}

/// The members of a block without a name have gradients of their own, so each is loaded and stored by itself.
fn split_block_access(b: &mut Builder, args: &[Value], loaded: Option<Type>) -> Rewrite {
    let Some(block) = args[0].as_global().map(|id| &b.module.globals[id]) else { return Rewrite::Keep };
    if block.role != Role::Parameters || !tangent::has_floats(b.module, block.ty) {
        return Rewrite::Keep;
    }
    let count = b.module.types.part_count(block.ty).unwrap_or(0);
    let members: Vec<Value> = (0..count).map(|member| b.op(Op::Member(member), &[args[0]])).collect();
    if let Some(ty) = loaded {
        let parts: Vec<Value> = members.into_iter().map(|member| b.load(member)).collect();
        return Rewrite::Replace(b.construct(ty, &parts));
    }
    for (member, part) in members.into_iter().zip(b.parts(args[1])) {
        b.store(member, part);
    }
    Rewrite::Remove
}
