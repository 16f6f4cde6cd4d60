//! Puts the values that branches and loops yield into variables, as few as it can.
//!
//! ```text
//! let b = if c { yield a + 1 } else { yield a }     becomes     if c { a += 1; }
//! ```
//!
//! Leaves: no loop has parameters or results, and each `If` with a result can be written as `&&` or `||`:
//! one arm only yields a constant, and the other is one expression.

use kiln_ir::{
    Body, Builder, Effects, Exit, InstId, InstKind, Local, Locals, Module, Op, RegionId, SideTable, Type,
    Value,
};

use super::coalesce::{Assignment, VariableId};

/// The most instructions on the right of `&&` or `||`.
const MAX_OPERAND_SIZE: usize = 32;

/// `is_lazy` picks the ops whose spelling may skip an operand, as `c ? a : b` does.
pub fn leave_ssa(module: &mut Module, is_lazy: fn(Op) -> bool) {
    for func in module.functions.ids() {
        module.edit(func, |b| {
            if b.body.regions.len() > 1 {
                let short_circuits = find_short_circuits(b, is_lazy);
                let assignment = Assignment::new(&b.body, &short_circuits);
                let mut writer = Writer { assignment, pointers: SideTable::default(), short_circuits };
                writer.region(b, Body::ROOT, &Targets::default());
            }
        });
    }
}

fn find_short_circuits(b: &mut Builder, is_lazy: fn(Op) -> bool) -> SideTable<InstId, bool> {
    let mut branches = Vec::new();
    b.body.walk(Body::ROOT, &mut |id, inst| {
        if let (InstKind::If { then, otherwise }, &[result]) = (&inst.kind, inst.results.as_slice()) {
            branches.extend((b.body[result].ty == Type::BOOL).then_some((
                id,
                inst.args[0],
                [*otherwise, *then],
            )));
        }
    });
    let (uses, mut found) = (b.body.use_counts(), SideTable::default());
    for (id, condition, arms) in branches.into_iter().rev() {
        for (arm, holds) in arms.into_iter().zip([false, true]) {
            if b.body[arm].exit == Exit::yielding(&[condition]) {
                b.body[arm].exit = Exit::yielding(&[b.bool(holds)]);
            }
        }
        let body = &b.body;
        let is_constant =
            |arm: RegionId| body[arm].insts.is_empty() && matches!(body[arm].exit.args(), [Value::Const(_)]);
        let is_expression =
            |arm: RegionId| is_one_expression(body, arm, &uses, &found, &mut { MAX_OPERAND_SIZE });
        // All of an arm is written in place, also what a lazy op would then skip.
        let may_skip_effect = |arm: RegionId| body.has_op(arm, is_lazy) && body.has_op(arm, is_noticed);
        found[id] = arms.into_iter().any(is_constant)
            && arms.into_iter().all(is_expression)
            && !arms.into_iter().any(may_skip_effect);
    }
    found
}

fn is_one_expression(
    body: &Body,
    arm: RegionId,
    uses: &SideTable<Local, u32>,
    short_circuits: &SideTable<InstId, bool>,
    budget: &mut usize,
) -> bool {
    let Some(left) = budget.checked_sub(body[arm].insts.len()) else { return false };
    *budget = left;
    let insts = &body[arm].insts;
    let is_pure = |id: InstId| body[id].op().is_some_and(|op| op.effects() == Effects::PURE);
    // Operands have no order, so what may write either takes all the others or is alone in touching memory.
    let may_write = |position: usize, result: Local| {
        let is_plain = |&id: &InstId| is_pure(id) && uses[body[id].results[0]] == 1;
        body[arm].exit.args() == [result.into()] && position + 1 == insts.len()
            || insts[..position].iter().chain(&insts[position + 1..]).all(is_plain)
    };
    matches!(body[arm].exit, Exit::Yield(_))
        && insts.iter().enumerate().all(|(position, &id)| {
            let Some(result) = body[id].result() else { return false };
            match body[id].op() {
                Some(Op::Extract(_) | Op::Swizzle(_) | Op::Member(_) | Op::Builtin(_)) => true,
                _ if uses[result] != 1 => false,
                Some(Op::Call(_)) => may_write(position, result),
                Some(op) => !op.effects().writes,
                None => {
                    let arms = body[id].regions();
                    short_circuits[id]
                        && (may_write(position, result) || !arms.iter().any(|&inner| has_call(body, inner)))
                        && arms
                            .iter()
                            .all(|&inner| is_one_expression(body, inner, uses, short_circuits, budget))
                }
            }
        })
}

/// Whether anything could tell if `op` were skipped.
fn is_noticed(op: Op) -> bool {
    op.effects().writes || op.effects().convergent
}

fn has_call(body: &Body, region: RegionId) -> bool {
    body.has_op(region, |op| matches!(op, Op::Call(_)))
}

/// The locals that receive the values of each kind of exit.
#[derive(Clone, Copy, Default)]
struct Targets<'a> {
    of_yield: &'a [Local],
    of_break: &'a [Local],
    of_continue: &'a [Local],
}

struct Writer {
    assignment: Assignment,
    pointers: SideTable<VariableId, Option<Value>>,
    short_circuits: SideTable<InstId, bool>,
}

impl Writer {
    fn region(&mut self, b: &mut Builder, region: RegionId, targets: &Targets) {
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                b.stand_in_for(id);
                self.inst(b, id, targets);
            }
            let (values, locals) = match &mut exit {
                Exit::Yield(values) if !targets.of_yield.is_empty() => (values, targets.of_yield),
                Exit::Break(values) => (values, targets.of_break),
                Exit::Continue(values) => (values, targets.of_continue),
                other => {
                    other.args_mut().iter_mut().for_each(|arg| *arg = self.read(b, *arg));
                    return exit;
                }
            };
            let mut copies: Vec<(Local, Value)> =
                locals.iter().copied().zip(std::mem::take(values)).collect();
            copies.retain(|&(local, _)| self.assignment.set_ahead_from[local] != Some(region));
            self.copy(b, copies);
            exit
        });
    }

    fn inst(&mut self, b: &mut Builder, id: InstId, targets: &Targets) {
        if b.body[id].op().is_some() || self.short_circuits[id] {
            self.read_operands(b, id);
            for arm in b.body[id].regions() {
                self.region(b, arm, &Targets::default());
            }
            b.append(id);
            if let Some(result) =
                b.body[id].result().filter(|&result| self.assignment.variables[result].is_some())
            {
                b.body[result].name = None;
                self.write(b, result, Some(result.into()));
            }
            return;
        }
        let results = std::mem::take(&mut b.body[id].results);
        if let InstKind::Loop { body, continuing, .. } = b.body[id].kind {
            return self.repeat(b, id, body, continuing, &results);
        }
        for (index, &result) in results.iter().enumerate() {
            let initial = self.assignment.set_ahead_from[result].map(|arm| b.body[arm].exit.args()[index]);
            let initial = initial.map(|value| self.read(b, value));
            self.write(b, result, initial);
        }
        self.read_operands(b, id);
        for arm in b.body[id].regions() {
            self.region(b, arm, &Targets { of_yield: &results, ..*targets });
        }
        b.append(id);
    }

    fn repeat(
        &mut self,
        b: &mut Builder,
        id: InstId,
        body: RegionId,
        continuing: RegionId,
        results: &[Local],
    ) {
        let params: Locals = std::mem::take(&mut b.body[body].params);
        let next = std::mem::take(&mut b.body[continuing].params);
        for &result in results {
            let variables = &self.assignment.variables;
            if params.iter().all(|&param| variables[param] != variables[result]) {
                self.write(b, result, None);
            }
        }
        // A counter is declared last, from where it can move into the header of a `for`.
        let mut initial: Vec<_> =
            params.iter().copied().zip(std::mem::take(&mut b.body[id].args)).enumerate().collect();
        initial.sort_by_key(|&(index, _)| {
            b.body[continuing].exit.args().get(index) != Some(&next[index].into())
        });
        for (_, (param, value)) in initial {
            if !self.is_in_place(param, value) {
                let value = self.read(b, value);
                self.write(b, param, Some(value));
            }
        }
        self.region(b, body, &Targets { of_yield: &[], of_break: results, of_continue: &params });
        self.region(b, continuing, &Targets { of_yield: &params, ..Targets::default() });
        b.append(id);
    }

    /// Assigns all at once: every value is read before any is written.
    fn copy(&mut self, b: &mut Builder, mut copies: Vec<(Local, Value)>) {
        copies.retain(|&(local, value)| !self.is_in_place(local, value));
        copies.sort_by_key(|&(_, value)| self.assignment.position_of(value));
        copies.iter_mut().for_each(|(_, value)| *value = self.read(b, *value));
        copies.into_iter().for_each(|(local, value)| self.write(b, local, Some(value)));
    }

    fn is_in_place(&self, local: Local, value: Value) -> bool {
        value
            .as_local()
            .is_some_and(|source| self.assignment.variables[source] == self.assignment.variables[local])
    }

    fn read_operands(&mut self, b: &mut Builder, id: InstId) {
        for index in 0..b.body[id].args.len() {
            b.body[id].args[index] = self.read(b, b.body[id].args[index]);
        }
    }

    fn read(&mut self, b: &mut Builder, value: Value) -> Value {
        let variable = value.as_local().and_then(|local| self.assignment.variables[local]);
        variable.map_or(value, |variable| b.load(self.pointers[variable].expect("declared before its uses")))
    }

    /// Gives the variable of `local` a value, or without one only makes sure that it is declared.
    fn write(&mut self, b: &mut Builder, local: Local, value: Option<Value>) {
        let variable = self.assignment.variables[local].expect("assigned");
        match (self.pointers[variable], value) {
            (Some(pointer), Some(value)) => b.store(pointer, value),
            (Some(_), None) => {}
            (None, _) => {
                let pointer = b.var(b.body[local].ty, value);
                let name = self.assignment.names[variable].clone();
                self.pointers[variable] = Some(name.map_or(pointer, |name| b.name(pointer, name)));
            }
        }
    }
}
