//! Keeps a demoted invocation running for its neighbours' derivatives. GLSL's `discard` may end it at once.
//!
//! ```text
//! demote; c = sample(..); count += 1       becomes       discarded = true; c = sample(..)
//!                                                        if !discarded { count += 1 }
//!                                                        if discarded { discard }
//! ```
//!
//! Needs: no pointer to a global is passed to a function. Leaves: a `Demote` may end the invocation.

use kiln_ir::{
    AtomicOp, Body, Builder, Exit, FuncId, Global, InstId, InstKind, Module, Op, RegionId, Rewrite,
    SideTable, Space, Stage, TextureOp, Type, Value,
};
use kiln_passes::analysis::written_global;

pub fn defer_discards(module: &mut Module) {
    if !module.has_op(|op| op == Op::Demote) {
        return;
    }
    let fragments = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Fragment);
    let fragments: Vec<FuncId> = fragments.map(|(id, ..)| id).collect();
    let reached = module.callees_first(fragments.iter().copied());
    let mut summaries = SideTable::<FuncId, Summary>::default();
    for &id in &reached {
        if let Some(body) = &module.functions[id].body {
            summaries[id] = Summary::of(body, Body::ROOT, &summaries);
        }
    }
    if !fragments.iter().any(|&id| summaries[id].needs_demoted) {
        return;
    }

    let flag: Value = module.globals.push(Global::new("discarded", Space::Private, Type::BOOL)).into();
    for id in reached {
        module.rewrite(id, |b, inst| visit(b, inst, flag));
    }
    for id in fragments.into_iter().filter(|&id| summaries[id].demotes) {
        module.edit(id, |b| {
            b.rewrite_exits(|b, exit| {
                if let Exit::Return(_) = exit {
                    let is_discarded = b.load(flag);
                    b.if_then(is_discarded, |_| Exit::Discard);
                }
                exit
            });
        });
    }
}

/// What a stretch of code may do.
#[derive(Clone, Copy, Default)]
struct Summary {
    demotes: bool,
    converges: bool,
    /// It may do the second after the first.
    needs_demoted: bool,
}

impl Summary {
    fn of(body: &Body, region: RegionId, callees: &SideTable<FuncId, Summary>) -> Summary {
        let of_inst = |&id: &InstId| {
            let inner = body[id].regions().into_iter().map(|inner| Summary::of(body, inner, callees));
            let inner = inner.fold(Summary::default(), Summary::then);
            match body[id].kind {
                InstKind::Op(Op::Call(callee)) => callees[callee],
                InstKind::Op(op) => Summary {
                    demotes: op == Op::Demote,
                    converges: op.effects().convergent || op == Op::IsHelper,
                    ..inner
                },
                InstKind::Loop { .. } => inner.then(inner),
                InstKind::If { .. } | InstKind::Switch { .. } => inner,
            }
        };
        body[region].insts.iter().map(of_inst).fold(Summary::default(), Summary::then)
    }

    fn then(self, later: Summary) -> Summary {
        Summary {
            demotes: self.demotes || later.demotes,
            converges: self.converges || later.converges,
            needs_demoted: self.needs_demoted || later.needs_demoted || self.demotes && later.converges,
        }
    }
}

fn visit(b: &mut Builder, id: InstId, flag: Value) -> Rewrite {
    let inst = b.body[id].clone();
    let Some(op) = inst.op() else { return Rewrite::Keep };
    if op == Op::Demote {
        let yes = b.bool(true);
        b.store(flag, yes);
        return Rewrite::Remove;
    }
    if op == Op::IsHelper {
        let reasons = [b.op(op, &[]), b.load(flag)];
        return Rewrite::Replace(b.op(Op::Or, &reasons));
    }
    if !written_global(&b.body, &inst).is_some_and(|global| b.module.globals[global].is_resource()) {
        return Rewrite::Keep;
    }
    let instead = match op {
        // It seems to succeed, so that a loop that tries again comes to an end.
        Op::Atomic(AtomicOp::CompareExchange, _) => Some(inst.args[1]),
        Op::Texture(TextureOp::Atomic { op: AtomicOp::CompareExchange }) => {
            Some(inst.args[inst.args.len() - 2])
        }
        _ => inst.result().map(|result| b.zero(b.body[result].ty)),
    };
    let is_discarded = b.load(flag);
    let write = |b: &mut Builder| Exit::yielding(b.emit(op, &inst.args, None).as_slice());
    Rewrite::ReplaceAll(b.if_else(is_discarded, |_| Exit::yielding(instead.as_slice()), write))
}
