//! Keeps a subgroup op on the way out of a loop inside that loop, on OpenCL and OpenGL.
//!
//! Their compilers give control flow no structure: a block that cannot reach the back edge is after the loop. There the
//! invocations of all trips have met again, so a subgroup op would see too many. A `continue` that never runs,
//! as no compiler can know, keeps the block in the loop. NVIDIA's OpenGL also has them meet at any block that all
//! ways out of the loop pass, so the loop gets another way out.
//!
//! ```text
//! loop {                                          loop { if never { break }
//!   if mine { n = subgroupAdd(1); break } }  →      if mine { n = subgroupAdd(1); if never { continue }; break } }
//! ```

use kiln_ir::{
    Barrier, Body, Builder, Effects, Exit, FuncId, InstId, InstKind, Locals, Module, Op, RegionId, Scope,
    SideTable, Value, Values,
};

/// `unknown` builds a `u32` that no compiler knows, and that is never the greatest.
pub fn keep_exits_in_loops(module: &mut Module, unknown: impl Fn(&mut Builder) -> Value) {
    if !module.has_op(is_subgroup_op) {
        return;
    }
    let mut has_subgroup_op = SideTable::<FuncId, bool>::default();
    for func in module.callees_first(module.functions.ids()) {
        let Some(body) = &module.functions[func].body else { continue };
        let mut search = Search { body, has_subgroup_op: &has_subgroup_op, exits: Vec::new() };
        let found = search.scan(Body::ROOT, None, false);
        let exits = search.exits;
        has_subgroup_op[func] = found;
        module.edit(func, |b| {
            let mut has_second_exit = SideTable::<InstId, bool>::default();
            for (region, id) in exits {
                let InstKind::Loop { body, continuing, .. } = b.body[id].kind else { continue };
                let never = |b: &mut Builder, exit: fn(Values) -> Exit, targets: Locals| {
                    let operands = [unknown(b), b.u32(u32::MAX)];
                    let never = b.op(Op::Eq, &operands);
                    let zeros = targets.into_iter().map(|each| b.zero(b.body[each].ty)).collect();
                    b.if_then(never, |_| exit(zeros));
                };
                b.refill(region, |b, insts, exit| {
                    insts.into_iter().for_each(|id| b.append(id));
                    never(b, Exit::Continue, b.body[continuing].params.clone());
                    exit
                });
                if !std::mem::replace(&mut has_second_exit[id], true) {
                    b.prepend(body, |b| never(b, Exit::Break, b.body[id].results.clone()));
                }
            }
        });
    }
}

fn is_subgroup_op(op: Op) -> bool {
    match op {
        Op::Barrier(Barrier { scope, .. }) => scope == Scope::Subgroup,
        Op::Derivative(..) | Op::Texture(_) => false,
        _ => op.effects() == Effects::CONVERGENT,
    }
}

struct Search<'m> {
    body: &'m Body,
    has_subgroup_op: &'m SideTable<FuncId, bool>,
    /// Each region that leaves a loop after a subgroup op, and that loop.
    exits: Vec<(RegionId, InstId)>,
}

impl Search<'_> {
    /// `follows_op` says whether a subgroup op comes before `region` in the innermost loop. Gives the same for
    /// what comes after it.
    fn scan(&mut self, region: RegionId, innermost: Option<InstId>, mut follows_op: bool) -> bool {
        let body = self.body;
        for &id in &body[region].insts {
            let inst = &body[id];
            match inst.kind {
                InstKind::Op(Op::Call(callee)) => follows_op |= self.has_subgroup_op[callee],
                InstKind::Op(op) => follows_op |= is_subgroup_op(op),
                InstKind::Loop { body, continuing, .. } => {
                    follows_op |= self.scan(body, Some(id), false);
                    follows_op |= self.scan(continuing, None, false);
                }
                InstKind::If { .. } | InstKind::Switch { .. } => {
                    let before = follows_op;
                    for arm in inst.regions() {
                        follows_op |= self.scan(arm, innermost, before);
                    }
                }
            }
        }
        if follows_op && matches!(body[region].exit, Exit::Break(_) | Exit::Return(_)) {
            self.exits.extend(innermost.map(|id| (region, id)));
        }
        follows_op
    }
}
