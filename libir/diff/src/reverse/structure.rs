//! Leaves control flow that can be run backwards: no jumps, and each loop in the shape of a [`While`].
//!
//! What follows a jump moves into the other arm of its branch, or else under a test of a flag. A loop gets a flag for
//! all exits but its leading test. The same invocations run each instruction together as before.

use kiln_ir::{
    Body, Builder, Effects, Exit, FuncId, FunctionEffects, InstId, InstKind, Local, Module, Op, RegionId,
    SideTable, Type, Unroll, Value, Values,
};
use kiln_passes::analysis::LoopShape;
use kiln_passes::optimize::{Pass, run_on_function, run_passes};
use rustc_hash::{FxHashMap, FxHashSet};

use super::slice::is_path;
use crate::analysis::Code;

/// What follows a jump goes one level deeper, for so many jumps in a row.
const MOST_NESTED_JUMPS: usize = 12;

/// `loop (variables) { head; if !condition { break variables }; trip; continue next }`. The head has no effect.
pub(super) struct While<'c> {
    pub body: RegionId,
    pub variables: &'c [Local],
    pub initial: &'c [Value],
    pub head: &'c [InstId],
    pub test: InstId,
    pub condition: Value,
    pub trip: &'c [InstId],
    pub next: &'c [Value],
    pub unroll: Unroll,
    /// The variable that each result is.
    leaving: &'c [Value],
}

impl<'c> While<'c> {
    pub fn of(code: &'c Body, inst: InstId) -> Option<While<'c>> {
        let InstKind::Loop { body, unroll, .. } = code[inst].kind else { return None };
        let insts = &code[body].insts;
        let at = insts.iter().position(|&id| code[id].op().is_none()).expect("a loop has a test");
        let test = insts[at];
        Some(While {
            body,
            variables: &code[body].params,
            initial: &code[inst].args,
            head: &insts[..at],
            test,
            condition: code[test].args[0],
            trip: &insts[at + 1..],
            next: code[body].exit.args(),
            unroll,
            leaving: code[code[test].regions()[1]].exit.args(),
        })
    }

    pub fn variable_of_result(&self, result: usize) -> usize {
        let is_it = |&variable: &Local| self.leaving[result] == variable.into();
        self.variables.iter().position(is_it).expect("a loop gives its variables")
    }

    /// All but the test.
    pub fn insts(&self) -> Vec<InstId> {
        [self.head, self.trip].concat()
    }
}

/// The body of `func`, with no exit but the tests of its loops and its last.
pub(super) fn structured_body(module: &mut Module, func: FuncId) -> Body {
    let body = module.functions[func].body.take().expect("a body");
    let code = Code::new(module, body);
    let result = module.functions[func].result;
    let mut b = Builder::new(module, func);
    let (returned, result) = (b.var(Type::BOOL, None), result.map(|ty| b.var(ty, None)));
    let mut structurer = Structurer {
        code: &code,
        jumps: SideTable::default(),
        map: SideTable::default(),
        declared_ahead: FxHashSet::default(),
        returned,
        result,
    };
    structurer.find_jumps(Body::ROOT);
    for (position, &param) in code.body.params().iter().enumerate() {
        let value = b.param(position);
        structurer.bind(&mut b, &[param], &[value]);
    }
    let root = &code.body[Body::ROOT];
    structurer.sequence(
        &mut b,
        &root.insts,
        &root.exit,
        &Then::Store(&[]),
        &Level { left: returned, in_loop: None },
    );
    let result = result.map(|variable| b.load(variable));
    b.finish(Exit::Return(result));
    let passes = [Pass::PromoteVariables, Pass::RemoveDeadCode];
    // Only the root can call an import that has an effect.
    if module.functions[func].is_root() {
        run_passes(module, &passes);
    } else {
        run_on_function(module, func, &passes);
    }
    module.functions[func].body.replace(code.body).expect("the new body")
}

/// Which kinds of jump leave an instruction.
#[derive(Clone, Copy, Default)]
struct Jumps {
    returns: bool,
    leaves_trip: bool,
}

struct Structurer<'c> {
    code: &'c Code,
    jumps: SideTable<InstId, Jumps>,
    map: SideTable<Local, Option<Value>>,
    /// The variables that outlive their run of jumps.
    declared_ahead: FxHashSet<Local>,
    /// Variables, as are the values in [`Level`].
    returned: Value,
    result: Option<Value>,
}

/// The function, or a trip of the innermost loop.
struct Level {
    /// Whether a jump has left it.
    left: Value,
    in_loop: Option<LoopVariables>,
}

struct LoopVariables {
    stopped: Value,
    results: Values,
    /// Where `Continue` puts its values.
    passed: Values,
}

/// What becomes of the values that a region yields.
enum Then<'a> {
    Store(&'a [Value]),
    /// They are the results of its branch, after which the code goes on.
    GoOn {
        results: &'a [Local],
        insts: &'a [InstId],
        exit: &'a Exit,
        then: &'a Then<'a>,
    },
}

/// A loop's first branch, if that only decides whether to leave.
struct LeadingTest<'c> {
    head: &'c [InstId],
    condition: Value,
    stays_if: bool,
    leaving: RegionId,
}

impl<'c> Structurer<'c> {
    fn find_jumps(&mut self, region: RegionId) -> Jumps {
        let body = &self.code.body;
        let mut all = match body[region].exit {
            Exit::Yield(_) => Jumps::default(),
            Exit::Return(_) | Exit::Discard => Jumps { returns: true, leaves_trip: true },
            Exit::Break(_) | Exit::Continue(_) | Exit::Unreachable => {
                Jumps { returns: false, leaves_trip: true }
            }
        };
        for &id in &body[region].insts {
            let mut own = Jumps::default();
            for inner in body[id].regions() {
                let inner = self.find_jumps(inner);
                own.returns |= inner.returns;
                own.leaves_trip |=
                    if let InstKind::Loop { .. } = body[id].kind { inner.returns } else { inner.leaves_trip };
            }
            self.jumps[id] = own;
            all = Jumps {
                returns: all.returns || own.returns,
                leaves_trip: all.leaves_trip || own.leaves_trip,
            };
        }
        all
    }

    fn sequence(&mut self, b: &mut Builder, insts: &[InstId], exit: &Exit, then: &Then, level: &Level) {
        let body = &self.code.body;
        let mut jumping = (0..insts.len()).filter(|&at| self.jumps[insts[at]].leaves_trip);
        if jumping.clone().nth(MOST_NESTED_JUMPS).is_some() {
            return self.sequence_in_runs(b, insts, exit, then, level);
        }
        let Some(at) = jumping.next() else {
            insts.iter().for_each(|&id| self.copy(b, id));
            return self.exit(b, exit, then, level);
        };
        insts[..at].iter().for_each(|&id| self.copy(b, id));
        let (inst, rest) = (&body[insts[at]], &insts[at + 1..]);
        if let InstKind::Loop { .. } = inst.kind {
            self.repeat(b, insts[at]);
            let returned = b.load(self.returned);
            let leaving = b.region(|b| {
                stop(b, level);
                Exit::DONE
            });
            let staying = self.region(b, rest, exit, then, level);
            b.push_if(returned, leaving, staying);
            return;
        }
        let passing = inst.regions().iter().filter(|&&arm| matches!(body[arm].exit, Exit::Yield(_))).count();
        // The invocations in one case of a switch need not run together, so nothing moves into one.
        let takes_rest = passing <= usize::from(matches!(inst.kind, InstKind::If { .. }));
        let variables: Values =
            inst.results.iter().filter(|_| !takes_rest).map(|&it| b.var(body[it].ty, None)).collect();
        let after = if takes_rest {
            Then::GoOn { results: &inst.results, insts: rest, exit, then }
        } else {
            Then::Store(&variables)
        };
        let kind =
            inst.kind.map_regions(|arm| self.region(b, &body[arm].insts, &body[arm].exit, &after, level));
        b.span = inst.span;
        b.push(kind, self.values(&inst.args), &[]);
        if !takes_rest {
            let (left, results) = (b.load(level.left), load_all(b, &variables));
            self.bind(b, &inst.results, &results);
            let (leaving, staying) = (b.region(|_| Exit::DONE), self.region(b, rest, exit, then, level));
            b.push_if(left, leaving, staying);
        }
    }

    /// [`Structurer::sequence`] for so many jumps that the code would nest too deeply. Each run of them stands under a
    /// test of its own, and leaves in variables what later code uses.
    fn sequence_in_runs(
        &mut self,
        b: &mut Builder,
        insts: &[InstId],
        exit: &Exit,
        then: &Then,
        level: &Level,
    ) {
        let (code, body) = (self.code, &self.code.body);
        let is_path = |local: Local| is_path(body, local, b.module.types.contents(body[local].ty).handles);
        // For each value, the last of `insts` that needs it.
        let mut last_uses: FxHashMap<Value, usize> =
            exit.args().iter().map(|&value| (value, insts.len())).collect();
        let mut paths = FxHashSet::default();
        for (at, &id) in insts.iter().enumerate().rev() {
            let path = body[id].result().filter(|&result| body[id].op().is_some() && is_path(result));
            let until = path.and_then(|path| last_uses.get(&path.into())).copied().unwrap_or(at);
            paths.extend(path);
            let mut note = |value| {
                _ = last_uses.entry(value).and_modify(|last| *last = until.max(*last)).or_insert(until)
            };
            body[id].args.iter().copied().for_each(&mut note);
            body[id].regions().into_iter().for_each(|inner| body.walk_uses(inner, &mut note));
        }
        let jumping: Vec<usize> = (0..insts.len()).filter(|&at| self.jumps[insts[at]].leaves_trip).collect();
        let mut start = 0;
        for &end in jumping.iter().step_by(MOST_NESTED_JUMPS).skip(1) {
            let results = insts[start..end].iter().flat_map(|&id| &body[id].results).copied();
            let crossing: Vec<Local> =
                results.filter(|&it| last_uses.get(&it.into()).is_some_and(|&last| last >= end)).collect();
            let (mut data, mut variables) = (Vec::new(), Values::new());
            for &local in crossing.iter().filter(|local| !paths.contains(local)) {
                if let Some((_, ty)) = body[local].ty.as_pointer() {
                    self.map[local] = Some(b.var(ty, None));
                    self.declared_ahead.insert(local);
                } else {
                    data.push(local);
                    variables.push(b.var(body[local].ty, None));
                }
            }
            let (goes_on, yields) =
                (is_clear(b, level.left), Exit::Yield(data.iter().map(|&local| local.into()).collect()));
            when(b, Some(goes_on), |b| {
                self.sequence(b, &insts[start..end], &yields, &Then::Store(&variables), level)
            });
            let values = load_all(b, &variables);
            self.bind(b, &data, &values);
            crossing
                .iter()
                .filter(|local| paths.contains(local))
                .flat_map(|&path| code.body[path].def)
                .for_each(|id| self.copy(b, id));
            start = end;
        }
        let goes_on = is_clear(b, level.left);
        when(b, Some(goes_on), |b| self.sequence(b, &insts[start..], exit, then, level));
    }

    fn region(
        &mut self,
        b: &mut Builder,
        insts: &[InstId],
        exit: &Exit,
        then: &Then,
        level: &Level,
    ) -> RegionId {
        b.region(|b| {
            self.sequence(b, insts, exit, then, level);
            Exit::DONE
        })
    }

    fn exit(&mut self, b: &mut Builder, exit: &Exit, then: &Then, level: &Level) {
        let (values, yes) = (self.values(exit.args()), b.bool(true));
        match (exit, then, &level.in_loop) {
            (Exit::Yield(_), Then::Store(variables), _) => store_all(b, variables, &values),
            (Exit::Yield(_), &Then::GoOn { results, insts, exit, then }, _) => {
                self.bind(b, results, &values);
                self.sequence(b, insts, exit, then, level);
            }
            (Exit::Continue(_), _, Some(in_loop)) => {
                store_all(b, &in_loop.passed, &values);
                b.store(level.left, yes);
            }
            (Exit::Break(_), _, Some(in_loop)) => {
                store_all(b, &in_loop.results, &values);
                stop(b, level);
            }
            (Exit::Unreachable, ..) => {}
            _ => {
                store_all(b, self.result.as_slice(), &values);
                b.store(self.returned, yes);
                stop(b, level);
            }
        }
    }

    /// An instruction that no jump leaves.
    fn copy(&mut self, b: &mut Builder, id: InstId) {
        let (body, inst) = (&self.code.body, &self.code.body[id]);
        match inst.kind {
            InstKind::Op(Op::Var) if self.declared_ahead.contains(&inst.results[0]) => {
                store_all(b, &self.values(&[inst.results[0].into()]), &self.values(&inst.args));
            }
            InstKind::Op(_) => b.append_copy_of_inst(Some(body), id, &mut self.map),
            InstKind::Loop { .. } => self.repeat(b, id),
            _ => {
                let kind = inst.kind.map_regions(|arm| {
                    b.region(|b| {
                        body[arm].insts.iter().for_each(|&inner| self.copy(b, inner));
                        Exit::Yield(self.values(body[arm].exit.args()))
                    })
                });
                b.span = inst.span;
                let types: Vec<Type> = inst.results.iter().map(|&result| body[result].ty).collect();
                let results = b.push(kind, self.values(&inst.args), &types);
                self.bind(b, &inst.results, &results);
            }
        }
    }

    fn repeat(&mut self, b: &mut Builder, id: InstId) {
        let (code, body) = (self.code, &self.code.body);
        let shape = LoopShape::new(body, id).expect("a loop");
        let (params, continuing) = (&body[shape.body].params, &body[shape.continuing]);
        let test = self.leading_test(b.module, id, &shape);
        let may_stop = self.jumps[id].returns
            || shape.exits.breaks.len() > usize::from(test.is_some())
            || test.is_none();
        b.span = body[id].span;

        // A counter stays one: it takes its step even after the last trip.
        let counters: Vec<usize> =
            (0..params.len()).filter(|&at| code.induction(params[at]).is_some()).collect();
        let initial = self.values(shape.initial);
        let variables: Values =
            (params.iter().zip(&initial)).map(|(&param, &it)| b.var(body[param].ty, Some(it))).collect();
        let results = self.result_variables(b, id, &shape, &variables);
        let stopped = b.var(Type::BOOL, None);
        let enter = |this: &mut Self, b: &mut Builder, counts: &[Value]| {
            let mut values = load_all(b, &variables);
            counters.iter().zip(counts).for_each(|(&at, &count)| values[at] = count);
            this.bind(b, params, &values);
            test.iter().flat_map(|test| test.head).for_each(|&inst| this.copy(b, inst));
        };
        let starts: Values = counters.iter().map(|&at| initial[at]).collect();
        let types: Vec<Type> = starts.iter().map(|&start| b.type_of(start)).collect();
        let InstKind::Loop { unroll, .. } = body[id].kind else { unreachable!("a loop") };
        let ends = repeat(b, &starts, &types, unroll, |b, counts| {
            enter(self, b, counts);
            b.span = body[id].span;
            let passes = test.as_ref().map(|test| {
                let condition = self.values(&[test.condition])[0];
                if test.stays_if { condition } else { b.op(Op::Not, &[condition]) }
            });
            let is_running = may_stop.then(|| is_clear(b, stopped));
            let goes_on = passes.into_iter().chain(is_running).reduce(|x, y| b.op(Op::And, &[x, y]));
            b.if_else(goes_on.expect("a test or a flag"), |_| Exit::DONE, |_| Exit::Break(counts.into()));

            let mut passed = variables.clone();
            counters.iter().zip(&types).for_each(|(&at, &ty)| passed[at] = b.var(ty, None));
            let in_loop = Some(LoopVariables { stopped, results: results.clone(), passed: passed.clone() });
            let level = Level { left: b.var(Type::BOOL, None), in_loop };
            let trip = &body[shape.body].insts[test.as_ref().map_or(0, |test| test.head.len() + 1)..];
            self.sequence(b, trip, &body[shape.body].exit, &Then::Store(&[]), &level);

            let changes = |(at, &next): (usize, &Value)| {
                !counters.contains(&at) && next != continuing.params[at].into()
            };
            let has_effect = body.has_op(shape.continuing, |op| op.effects() != Effects::PURE);
            if has_effect || continuing.exit.args().iter().enumerate().any(changes) {
                let is_running = may_stop.then(|| is_clear(b, stopped));
                when(b, is_running, |b| {
                    let values = load_all(b, &passed);
                    self.bind(b, &continuing.params, &values);
                    self.sequence(b, &continuing.insts, &continuing.exit, &Then::Store(&passed), &level);
                });
            }
            let steps = counters.iter().zip(counts).map(|(&at, &count)| {
                let induction = code.induction(params[at]).expect("a counter");
                b.op(induction.op, &[count, self.values(&[induction.step])[0]])
            });
            Exit::Continue(steps.collect())
        });

        if let Some(test) = &test {
            let leaving = &body[test.leaving];
            let is_in_place = |(value, result): (&Value, &Value)| {
                params
                    .iter()
                    .zip(&variables)
                    .any(|(&param, variable)| *value == param.into() && variable == result)
            };
            if !leaving.insts.is_empty() || !leaving.exit.args().iter().zip(&results).all(is_in_place) {
                let is_running = may_stop.then(|| is_clear(b, stopped));
                when(b, is_running, |b| {
                    enter(self, b, &ends);
                    leaving.insts.iter().for_each(|&inst| self.copy(b, inst));
                    store_all(b, &results, &self.values(leaving.exit.args()));
                });
            }
        }
        let results = load_all(b, &results);
        self.bind(b, &body[id].results, &results);
    }

    fn leading_test(&self, module: &Module, id: InstId, shape: &LoopShape) -> Option<LeadingTest<'c>> {
        let body = &self.code.body;
        let test = shape.leading_test()?;
        let InstKind::If { then, otherwise } = body[test].kind else { return None };
        let stays_if = body[then].exit == Exit::DONE;
        let (staying, leaving) = if stays_if { (then, otherwise) } else { (otherwise, then) };
        let is_simple = |&inst: &InstId| body[inst].op().is_some_and(|op| !op.effects().convergent);
        if body[staying].exit != Exit::DONE
            || !body[staying].insts.is_empty()
            || !body[leaving].insts.iter().all(is_simple)
        {
            return None;
        }
        // After another exit the head runs once more, where an index may be out of range.
        let has_other_exits = self.jumps[id].returns || shape.exits.breaks.len() > 1;
        let is_harmless = |&inst: &InstId| {
            body[inst].op().is_some_and(|op| {
                let effects = FunctionEffects::default().of_op(module, body, op, &body[inst].args);
                let is_indexed = matches!(op, Op::Load | Op::ExtractDynamic | Op::Texture(_));
                op.callee().is_none() && effects == Effects::PURE && !(has_other_exits && is_indexed)
            })
        };
        let insts = &body[shape.body].insts;
        let head = &insts[..insts.iter().position(|&inst| inst == test)?];
        head.iter().all(is_harmless).then_some(LeadingTest {
            head,
            condition: body[test].args[0],
            stays_if,
            leaving,
        })
    }

    /// Where a result is what a variable had or would get, it shares that variable, so that a sum stays one chain.
    fn result_variables(
        &self,
        b: &mut Builder,
        id: InstId,
        shape: &LoopShape,
        variables: &[Value],
    ) -> Values {
        let body = &self.code.body;
        let mut holders = FxHashMap::default();
        for (at, &param) in
            body[shape.body].params.iter().enumerate().filter(|&(_, &it)| self.code.induction(it).is_none())
        {
            let passed = shape.exits.continues.iter().map(|&region| body[region].exit.args()[at]);
            holders.extend(
                passed
                    .filter(|value| value.as_local().is_some())
                    .chain([param.into()])
                    .map(|value| (value, at)),
            );
        }
        let mut is_taken = vec![false; variables.len()];
        let results = body[id].results.iter().enumerate().map(|(slot, &result)| {
            let mut given =
                shape.exits.breaks.iter().filter_map(|&region| holders.get(&body[region].exit.args()[slot]));
            match given.find(|&&at| !is_taken[at]) {
                Some(&at) => {
                    is_taken[at] = true;
                    variables[at]
                }
                None => b.var(body[result].ty, None),
            }
        });
        results.collect()
    }

    fn values(&self, values: &[Value]) -> Values {
        let mut mapped = Values::from_slice(values);
        self.map.apply(&mut mapped);
        mapped
    }

    fn bind(&mut self, b: &mut Builder, locals: &[Local], values: &[Value]) {
        for (&local, &value) in locals.iter().zip(values) {
            self.code.body[local].name.iter().for_each(|name| _ = b.name(value, name.clone()));
            self.map[local] = Some(value);
        }
    }
}

/// [`Builder::repeat`], with the author's advice.
pub(super) fn repeat(
    b: &mut Builder,
    initial: &[Value],
    results: &[Type],
    advice: Unroll,
    body: impl FnOnce(&mut Builder, &[Value]) -> Exit,
) -> Values {
    let results = b.repeat(initial, results, body);
    if let Some(InstKind::Loop { unroll, .. }) = b.body.insts.values_mut().last().map(|inst| &mut inst.kind) {
        *unroll = advice;
    }
    results
}

/// Builds `then` under `condition`, if there is one.
pub(super) fn when(b: &mut Builder, condition: Option<Value>, then: impl FnOnce(&mut Builder)) {
    match condition {
        Some(condition) => kiln_passes::runtime::words::when(b, condition, then),
        None => then(b),
    }
}

/// Leaves `level`, and its loop.
fn stop(b: &mut Builder, level: &Level) {
    let yes = b.bool(true);
    for flag in [level.left].into_iter().chain(level.in_loop.as_ref().map(|in_loop| in_loop.stopped)) {
        b.store(flag, yes);
    }
}

fn is_clear(b: &mut Builder, flag: Value) -> Value {
    let is_set = b.load(flag);
    b.op(Op::Not, &[is_set])
}

fn load_all(b: &mut Builder, variables: &[Value]) -> Values {
    variables.iter().map(|&variable| b.load(variable)).collect()
}

fn store_all(b: &mut Builder, variables: &[Value], values: &[Value]) {
    for (&variable, &value) in variables.iter().zip(values) {
        b.store(variable, value);
    }
}
