//! Takes barriers out of control flow that nothing can prove uniform, such as a branch on the result of a vote.
//!
//! Every invocation runs every barrier, and a flag says whether it takes part in the code between them:
//!
//! ```text
//! if c { f(); barrier(); g(); }     becomes     if c { f(); } barrier(); if c { g(); }
//! ```
//!
//! A loop with a barrier runs while any invocation is still in it. So the result is right whether or not the
//! invocations agree.
//!
//! Needs: no function that is called has a barrier.

use kiln_ir::{
    AtomicOp, Barrier, Body, Builder, Builtin, Effects, Exit, FuncId, Global, InstId, InstKind, Local,
    Module, Op, RegionId, Scope, SideTable, Space, Type, Value, Values,
};
use kiln_passes::runtime::words::{relaxed, when};

pub fn predicate_barriers(module: &mut Module, entry: FuncId) {
    module.edit(entry, |b| {
        let old = b.body.clone();
        b.refill(Body::ROOT, |b, _, _| {
            let always = b.bool(true);
            let active = b.var(Type::BOOL, Some(always));
            b.name(active, "is_active");
            let mut predicator =
                Predicator { old: &old, map: SideTable::default(), active, loops: Vec::new(), votes: None };
            predicator.region(b, Body::ROOT, &[]);
            Exit::Return(None)
        });
    });
}

struct Predicator<'a> {
    old: &'a Body,
    /// What stands for each local of the old body.
    map: SideTable<Local, Option<Value>>,
    /// A variable: whether this invocation would be here.
    active: Value,
    /// The targets of `Break` and of `Continue` in each loop around.
    loops: Vec<[Target; 2]>,
    /// The workgroup variable in which invocations say that they are still in a loop.
    votes: Option<Value>,
}

/// Variables for where a jump lands.
#[derive(Clone)]
struct Target {
    is_reached: Value,
    values: Values,
}

impl Predicator<'_> {
    /// `results` are the variables for what the region yields.
    fn region(&mut self, b: &mut Builder, region: RegionId, results: &[Value]) {
        for &id in &self.old[region].insts {
            self.inst(b, id);
        }
        let exit = &self.old[region].exit;
        let values = self.mapped(exit.args());
        let target = match exit {
            Exit::Yield(_) => return self.store_if_active(b, results, &values),
            Exit::Break(_) => self.loops.last().map(|[after, _]| after.clone()),
            Exit::Continue(_) => self.loops.last().map(|[_, next]| next.clone()),
            Exit::Return(_) | Exit::Discard | Exit::Unreachable => None,
        };
        if let Some(Target { is_reached, values: variables }) = target {
            let always = b.bool(true);
            self.store_if_active(
                b,
                &[&variables[..], &[is_reached]].concat(),
                &[&values[..], &[always]].concat(),
            );
        }
        let never = b.bool(false);
        b.store(self.active, never);
    }

    fn inst(&mut self, b: &mut Builder, id: InstId) {
        let inst = &self.old[id];
        b.span = inst.span;
        let results = match inst.kind {
            InstKind::Op(Op::WorkgroupUniformLoad) => {
                b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                let value = b.load(self.mapped(&inst.args)[0]);
                b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                Values::from_elem(value, 1)
            }
            // These do no harm where the invocation would not be, and the pointers among them cannot be yielded.
            InstKind::Op(op)
                if is_barrier(op) || op.effects() == Effects::PURE || self.gives_reference(b, id) =>
            {
                return b.append_copy_of_inst(Some(self.old), id, &mut self.map);
            }
            InstKind::Loop { body, continuing, .. } if self.must_open(id) => {
                self.repeat(b, id, body, continuing)
            }
            InstKind::If { .. } | InstKind::Switch { .. } if self.must_open(id) => self.branch(b, id),
            _ => self.guarded(b, id),
        };
        inst.results.iter().zip(results).for_each(|(&result, value)| self.map[result] = Some(value));
    }

    fn guarded(&mut self, b: &mut Builder, id: InstId) -> Values {
        let (old, is_active) = (self.old, b.load(self.active));
        let zeros: Values = old[id].results.iter().map(|&result| b.zero(old[result].ty)).collect();
        let run = |b: &mut Builder| {
            b.append_copy_of_inst(Some(old), id, &mut self.map);
            Exit::Yield(old[id].results.iter().filter_map(|&result| self.map[result]).collect())
        };
        b.if_else(is_active, run, |_| Exit::Yield(zeros))
    }

    /// Runs the arms one after another, each for those who would take it.
    fn branch(&mut self, b: &mut Builder, id: InstId) -> Values {
        let inst = &self.old[id];
        let (selector, results) = (self.mapped(&inst.args)[0], self.variables_for(b, &inst.results));
        let mut conditions = vec![selector];
        if let InstKind::Switch { cases, .. } = &inst.kind {
            conditions = cases.iter().map(|case| is_any_of(b, selector, &case.values)).collect();
        }
        conditions.push(b.bool(true));
        let (mut waits, mut has_passed) = (b.load(self.active), b.bool(false));
        for (arm, condition) in inst.regions().into_iter().zip(conditions) {
            let (enters, stays_out) = (b.op(Op::And, &[waits, condition]), b.op(Op::Not, &[condition]));
            waits = b.op(Op::And, &[waits, stays_out]);
            b.store(self.active, enters);
            self.region(b, arm, &results);
            let is_through = b.load(self.active);
            has_passed = b.op(Op::Or, &[has_passed, is_through]);
        }
        b.store(self.active, has_passed);
        results.iter().map(|&result| b.load(result)).collect()
    }

    fn repeat(&mut self, b: &mut Builder, id: InstId, body: RegionId, continuing: RegionId) -> Values {
        let (inst, has_barrier) = (&self.old[id], self.has_barrier(id));
        let variables = self.variables_for(b, &self.old[body].params);
        variables.iter().zip(self.mapped(&inst.args)).for_each(|(&variable, value)| b.store(variable, value));
        let after =
            Target { is_reached: b.var(Type::BOOL, None), values: self.variables_for(b, &inst.results) };
        b.repeat(&[], &[], |b, _| {
            let is_active = b.load(self.active);
            let goes_on = if has_barrier { self.holds_for_any(b, is_active) } else { is_active };
            b.if_else(goes_on, |_| Exit::DONE, |_| Exit::Break(Values::new()));

            let next = Target { is_reached: b.var(Type::BOOL, None), values: variables.clone() };
            self.loops.push([after.clone(), next.clone()]);
            self.enter(b, body, &variables);
            self.loops.pop();
            let has_continued = b.load(next.is_reached);
            b.store(self.active, has_continued);
            self.enter(b, continuing, &variables);
            Exit::Continue(Values::new())
        });
        let has_left = b.load(after.is_reached);
        b.store(self.active, has_left);
        after.values.iter().map(|&result| b.load(result)).collect()
    }

    /// One of a loop's two regions.
    fn enter(&mut self, b: &mut Builder, region: RegionId, variables: &[Value]) {
        for (&param, &variable) in self.old[region].params.iter().zip(variables) {
            self.map[param] = Some(b.load(variable));
        }
        self.region(b, region, variables);
    }

    /// Whether `condition` holds in any invocation of the workgroup, as a value that WGSL knows to be uniform.
    fn holds_for_any(&mut self, b: &mut Builder, condition: Value) -> Value {
        let votes = *self.votes.get_or_insert_with(|| {
            b.module.globals.push(Global::new("votes", Space::Workgroup, Type::U32)).into()
        });
        let (index, zero, one) = (b.builtin(Builtin::LocalInvocationIndex), b.u32(0), b.u32(1));
        let is_first = b.op(Op::Eq, &[index, zero]);
        when(b, is_first, |b| b.effect(relaxed(AtomicOp::Store), &[votes, zero]));
        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
        when(b, condition, |b| b.effect(relaxed(AtomicOp::Store), &[votes, one]));
        let verdict = b.op(Op::WorkgroupUniformLoad, &[votes]);
        b.op(Op::Ne, &[verdict, zero])
    }

    fn store_if_active(&self, b: &mut Builder, variables: &[Value], values: &[Value]) {
        if !variables.is_empty() {
            let is_active = b.load(self.active);
            when(b, is_active, |b| {
                variables.iter().zip(values).for_each(|(&variable, &value)| b.store(variable, value))
            });
        }
    }

    fn variables_for(&self, b: &mut Builder, locals: &[Local]) -> Values {
        locals.iter().map(|&local| b.var(self.old[local].ty, None)).collect()
    }

    fn mapped(&self, values: &[Value]) -> Values {
        let mut values = Values::from_slice(values);
        self.map.apply(&mut values);
        values
    }

    fn gives_reference(&self, b: &Builder, id: InstId) -> bool {
        self.old[id].result().is_some_and(|result| !b.module.types.is_data(self.old[result].ty))
    }

    /// Whether a branch or a loop holds a barrier, or a jump past what follows it.
    fn must_open(&self, id: InstId) -> bool {
        self.has_barrier(id) || self.escapes(id, false)
    }

    fn has_barrier(&self, id: InstId) -> bool {
        self.old[id].regions().into_iter().any(|region| self.old.has_op(region, is_barrier))
    }

    fn escapes(&self, id: InstId, is_in_own_loop: bool) -> bool {
        let is_in_own_loop = is_in_own_loop || matches!(self.old[id].kind, InstKind::Loop { .. });
        self.old[id].regions().into_iter().map(|region| &self.old[region]).any(|region| match region.exit {
            Exit::Return(_) => true,
            Exit::Break(_) | Exit::Continue(_) if !is_in_own_loop => true,
            _ => region.insts.iter().any(|&inner| self.escapes(inner, is_in_own_loop)),
        })
    }
}

fn is_barrier(op: Op) -> bool {
    matches!(op, Op::WorkgroupUniformLoad | Op::Barrier(Barrier { scope: Scope::Workgroup, .. }))
}

fn is_any_of(b: &mut Builder, selector: Value, values: &[u32]) -> Value {
    values.iter().fold(b.bool(false), |is_any, &value| {
        let value = b.bits(b.type_of(selector), value.into());
        let is_this = b.op(Op::Eq, &[selector, value]);
        b.op(Op::Or, &[is_any, is_this])
    })
}
