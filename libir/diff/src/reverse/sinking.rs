//! Moves the derivative of what only one arm of a branch passes on into that arm. There it is only taken where it
//! counts, and needs no guard against a NaN.
//!
//! ```text
//! a = f(x); if a > 0 { y = a }    becomes    a = f(x); if a > 0 { y = f(x) }
//! r = min(f(x), c)                becomes    a = f(x); r = if min(a, c) == a { f(x) } else { c }
//! ```
//!
//! The first `f` is then not active. What is added is a *stand-in*: it has a derivative, but its value is
//! that of its original, so it is never run.

use kiln_ir::{
    Body, Builder, Effects, Exit, FunctionEffects, InstId, InstKind, Local, Module, Op, RegionId, Rewrite,
};
use kiln_ir::{SideTable, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::structure::While;
use crate::analysis::Code;
use crate::derivatives::Subject;

pub(super) type Originals = FxHashMap<Local, Value>;

/// `value`, unless it is a stand-in.
pub(super) fn original(originals: &Originals, value: Value) -> Value {
    value.as_local().and_then(|local| originals.get(&local)).copied().unwrap_or(value)
}

/// Makes branches of the ops that pick one scalar, where an operand is computed for the op alone. `None` if there are none.
pub(super) fn branch_on_picks(
    module: &mut Module,
    subject: &Subject,
    originals: &mut Originals,
) -> Option<Body> {
    let (body, uses) = (&subject.code.body, subject.code.body.use_counts());
    let is_own_product = |&operand: &Value| {
        let is_computed = body
            .def_op(operand)
            .is_some_and(|(op, _)| op.is_arithmetic() && !matches!(op, Op::Min | Op::Max));
        is_computed
            && subject.activity.is_active(operand)
            && operand.as_local().is_some_and(|local| uses[local] == 1)
    };
    // The first branch of a loop is its test.
    let loops = subject.code.order.iter().filter_map(|&id| While::of(body, id));
    let in_heads: FxHashSet<InstId> = loops.flat_map(|shape| shape.head).copied().collect();
    let is_wanted = |id: InstId| {
        matches!(body[id].op(), Some(Op::Min | Op::Max | Op::Saturate | Op::Select))
            && body[body[id].results[0]].ty.as_scalar().is_some()
            && subject.has_active_result(id)
            && !in_heads.contains(&id)
            && body[id].args.iter().any(is_own_product)
    };
    subject.code.order.iter().any(|&id| is_wanted(id)).then(|| {
        edit_copy(module, subject, |module| {
            module.rewrite(subject.func, |b, id| {
                let (Some(op), args) = (b.body[id].op().filter(|_| is_wanted(id)), b.body[id].args.clone())
                else {
                    return Rewrite::Keep;
                };
                let picked = b.op(op, &args);
                let (condition, first, second) = match args[..] {
                    [condition, first, second] => (condition, first, second),
                    [first, second] => (b.op(Op::Eq, &[first, picked]), first, second),
                    _ => (b.op(Op::Eq, &[args[0], picked]), args[0], b.zero(b.type_of(picked))),
                };
                let stand_in =
                    b.if_else(condition, |_| Exit::yielding(&[first]), |_| Exit::yielding(&[second]))[0];
                originals.extend(stand_in.as_local().map(|local| (local, picked)));
                Rewrite::Replace(stand_in)
            });
        })
    })
}

/// `None` if there is nothing to copy.
pub(super) fn sink_into_arms(
    module: &mut Module,
    subject: &Subject,
    originals: &mut Originals,
) -> Option<Body> {
    let mut sinker =
        Sinker { module, subject, users: SideTable::default(), sunk: SideTable::default(), has_sunk: false };
    sinker.find(Body::ROOT);
    let Sinker { sunk, has_sunk: true, .. } = sinker else { return None };
    Some(edit_copy(module, subject, |module| {
        module.edit(subject.func, |b| copy(b, Body::ROOT, &sunk, &mut SideTable::default(), originals));
    }))
}

/// The subject's body, after `edit` has changed it as the body of its function. Its values keep their ids.
pub(super) fn edit_copy(module: &mut Module, subject: &Subject, edit: impl FnOnce(&mut Module)) -> Body {
    let original = module.functions[subject.func].body.replace(subject.code.body.clone());
    edit(module);
    std::mem::replace(&mut module.functions[subject.func].body, original).expect("the new body")
}

struct Sinker<'a> {
    module: &'a Module,
    subject: &'a Subject,
    /// For each value, the innermost region around all that pass its derivative on.
    users: SideTable<Local, Option<RegionId>>,
    /// What is copied to the start of each region, last first.
    sunk: SideTable<RegionId, Vec<InstId>>,
    has_sunk: bool,
}

impl Sinker<'_> {
    fn find(&mut self, region: RegionId) {
        let body = &self.subject.code.body;
        body[region].exit.args().iter().for_each(|&value| self.note_use(value, region));
        for &id in body[region].insts.iter().rev() {
            let inst = &body[id];
            inst.regions().into_iter().for_each(|inner| self.find(inner));
            let is_active = self.subject.has_active_result(id);
            if !is_active && inst.op().is_some_and(|op| op != Op::Var && op.row().writes.is_none()) {
                continue;
            }
            let users = inst.result().and_then(|result| self.users[result]).filter(|_| self.can_be_moved(id));
            let place = users.map_or(region, |users| outside_loops(&self.subject.code, users, region));
            if place != region {
                self.sunk[place].push(id);
                self.has_sunk = true;
            }
            inst.args.iter().for_each(|&arg| self.note_use(arg, place));
        }
    }

    fn can_be_moved(&self, id: InstId) -> bool {
        let Subject { code, cells, .. } = self.subject;
        match code.body[id].op() {
            Some(Op::Load) => {
                cells.of(id).is_some_and(|cell| cell.is_hosts(self.module) && cells.stores(cell).is_empty())
            }
            Some(op) if op.callee().is_none() => {
                FunctionEffects::default().of_op(self.module, &code.body, op, &code.body[id].args)
                    == Effects::PURE
            }
            _ => false,
        }
    }

    fn note_use(&mut self, value: Value, mut region: RegionId) {
        let (code, Value::Local(local)) = (&self.subject.code, value) else { return };
        let holds = |outer: RegionId, inner: RegionId| {
            outer == inner || code.owner(inner).is_some_and(|it| code.is_under(it, outer))
        };
        while self.users[local].is_some_and(|others| !holds(region, others)) {
            region = code.region_of(code.owner(region).expect("the root holds all"));
        }
        self.users[local] = Some(region);
    }
}

/// The innermost region around `inner`, under `outer`, that is in no loop there.
fn outside_loops(code: &Code, inner: RegionId, outer: RegionId) -> RegionId {
    let (mut found, mut region) = (inner, inner);
    while region != outer {
        let owner = code.owner(region).expect("uses are under their definition");
        region = code.region_of(owner);
        if let InstKind::Loop { .. } = code.body[owner].kind {
            found = region;
        }
    }
    found
}

fn copy(
    b: &mut Builder,
    region: RegionId,
    sunk: &SideTable<RegionId, Vec<InstId>>,
    copies: &mut SideTable<Local, Option<Value>>,
    originals: &mut Originals,
) {
    b.refill(region, |b, insts, mut exit| {
        for &id in sunk[region].iter().rev() {
            let copied = b.body[id].results[0];
            let original = original(originals, copied.into());
            b.append_copy_of_inst(None, id, copies);
            originals.extend(copies[copied].and_then(Value::as_local).map(|copy| (copy, original)));
        }
        for id in insts {
            copies.apply(&mut b.body[id].args);
            b.body[id].regions().into_iter().for_each(|inner| copy(b, inner, sunk, copies, originals));
            b.append(id);
        }
        copies.apply(exit.args_mut());
        exit
    });
    sunk[region].iter().for_each(|&id| copies[b.body[id].results[0]] = None);
}
