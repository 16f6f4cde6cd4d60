//! Turns function variables into SSA values, which take the variables' names.
//!
//! A variable qualifies if it is only loaded and stored: whole, or a vector's lanes. Branches yield the
//! variables that they change, and loops carry them; `remove_dead_code` drops those that nothing reads.
//!
//! ```text
//! var x = 1; if c { x = 2 }; use x    =>    x = if c { yield 2 } else { yield 1 }; use x
//! ```

use kiln_ir::{Body, Builder, Exit, InstId, InstKind, Local, Module, Op, RegionId, SideTable, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{LoopShape, constant_part};

/// Each exit passes every variable that its branch or loop changes, which can be quadratic. Past this many
/// values in all, such variables stay in memory.
const PASSED_PER_FUNCTION: usize = 100_000;
const PASSED_PER_INST: usize = 16;

/// True if no variable is left.
pub(super) fn promote_variables(b: &mut Builder) -> bool {
    if !b.body.may_have_op(|op| matches!(op, Op::Var)) {
        return true;
    }
    let pointers = b.body.locals.side_table();
    let mut survey = Survey { pointers, allowance: PASSED_PER_FUNCTION, ..Survey::default() };
    survey.region(b.module, &b.body, Body::ROOT);
    let promotes_all = survey.variables.iter().all(|variable| variable.qualifies);
    if survey.variables.iter().any(|variable| variable.qualifies) {
        let mut promoter =
            Promoter { survey, declared: 0, trail: Vec::new(), replaced: b.body.locals.side_table() };
        promoter.region(b, Body::ROOT, &[]);
    }
    promotes_all
}

/// Variables are numbered in the order of the text, so those from outside a region have the lower numbers.
type Number = u32;
type Numbers = SmallVec<[Number; 8]>;

struct Variable {
    pointer: Local,
    ty: Type,
    qualifies: bool,
    /// What it holds at the instruction being rewritten.
    current: Value,
}

#[derive(Default)]
struct Survey {
    variables: Vec<Variable>,
    /// The variable that each pointer points at, or into.
    pointers: SideTable<Local, Option<Number>>,
    /// The variables stored so far.
    stored: Vec<Number>,
    /// The variables from outside each loop that it stores.
    carried: FxHashMap<InstId, Numbers>,
    /// How many more values the exits may pass.
    allowance: usize,
}

impl Survey {
    fn region(&mut self, module: &Module, body: &Body, region: RegionId) {
        self.allowance += PASSED_PER_INST * body[region].insts.len();
        for &id in &body[region].insts {
            match body[id].kind {
                InstKind::Op(op) => self.op(module, body, id, op),
                _ => self.control(module, body, id),
            }
        }
    }

    fn control(&mut self, module: &Module, body: &Body, id: InstId) {
        let (outside, mark, regions) =
            (self.variables.len() as Number, self.stored.len(), body[id].regions());
        regions.iter().for_each(|&inner| self.region(module, body, inner));
        let mut changed: Numbers = self.stored.drain(mark..).filter(|&number| number < outside).collect();
        if changed.is_empty() {
            return;
        }
        changed.sort_unstable();
        changed.dedup();
        let exits =
            LoopShape::new(body, id).map(|shape| shape.exits.breaks.len() + shape.exits.continues.len());
        match self.allowance.checked_sub(changed.len() * (regions.len() + exits.unwrap_or(0))) {
            Some(left) => self.allowance = left,
            None => changed.drain(..).for_each(|number| self.variables[number as usize].qualifies = false),
        }
        self.stored.extend(&changed);
        self.carried.extend(exits.map(|_| (id, changed)));
    }

    fn op(&mut self, module: &Module, body: &Body, id: InstId, op: Op) {
        let (args, result) = (&body[id].args, body[id].result());
        let number = args.first().and_then(|&pointer| self.number_of(pointer));
        match (op, number, result) {
            (Op::Var, _, Some(pointer)) => {
                let Some((_, stored)) = body[pointer].ty.as_pointer() else { return };
                self.pointers[pointer] = Some(self.variables.len() as Number);
                let (ty, qualifies) = (module.types.plain(stored), module.types.is_data(stored));
                self.variables.push(Variable { pointer, ty, qualifies, current: pointer.into() });
            }
            (Op::Load, ..) => {}
            (Op::Store, Some(number), _) => {
                self.stored.push(number);
                if let Some((Op::Index, &[vector, index])) = body.def_op(args[0]) {
                    self.variables[number as usize].qualifies &=
                        constant_part(module, body, vector, index).is_some();
                }
            }
            (Op::Index, Some(number), Some(lane)) if self.variables[number as usize].ty.is_vector() => {
                self.pointers[lane] = Some(number);
            }
            _ => {
                for &arg in args {
                    self.number_of(arg)
                        .into_iter()
                        .for_each(|number| self.variables[number as usize].qualifies = false);
                }
            }
        }
    }

    fn number_of(&self, pointer: Value) -> Option<Number> {
        self.pointers[pointer.as_local()?]
    }
}

/// The variables that an arm has changed, in order, with their last values.
type Changes = SmallVec<[(Number, Value); 4]>;

struct Promoter {
    survey: Survey,
    /// How many variables the walk has passed.
    declared: Number,
    /// Each variable's value before each change, to undo what a region did.
    trail: Vec<(Number, Value)>,
    replaced: SideTable<Local, Option<Value>>,
}

impl Promoter {
    /// `carried`: the variables of the innermost loop.
    fn region(&mut self, b: &mut Builder, region: RegionId, carried: &[Number]) {
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                self.replaced.apply(&mut b.body[id].args);
                match b.body[id].kind {
                    InstKind::Op(op) => {
                        if self.op(b, id, op) {
                            continue;
                        }
                    }
                    InstKind::Loop { body, continuing, .. } => self.repeat(b, id, body, continuing),
                    _ => self.branch(b, id, carried),
                }
                b.append(id);
            }
            self.replaced.apply(exit.args_mut());
            if let Exit::Break(values) | Exit::Continue(values) = &mut exit {
                values.extend(carried.iter().map(|&number| self.current(number)));
            }
            exit
        });
    }

    /// True if the op was on a promoted variable, and is gone.
    fn op(&mut self, b: &mut Builder, id: InstId, op: Op) -> bool {
        let inst = &b.body[id];
        let is_var = matches!(op, Op::Var);
        self.declared += Number::from(is_var);
        let pointer = if is_var { inst.result().map(Value::from) } else { inst.args.first().copied() };
        let Some((pointer, number)) =
            pointer.and_then(|pointer| Some((pointer, self.survey.number_of(pointer)?)))
        else {
            return false;
        };
        let Variable { ty, qualifies: true, current, .. } = self.survey.variables[number as usize] else {
            return false;
        };
        let (given, lane) =
            (inst.args.last().copied(), b.body.def_op(pointer).and_then(|(_, args)| args.get(1).copied()));
        let constant_lane = lane.and_then(|index| constant_part(b.module, &b.body, current, index));
        b.stand_in_for(id);
        let stored = match (op, given, constant_lane) {
            (Op::Load, ..) => {
                let value = match (constant_lane, lane) {
                    (Some(lane), _) => b.extract(current, lane),
                    (None, Some(index)) => b.op(Op::ExtractDynamic, &[current, index]),
                    (None, None) => current,
                };
                b.replace_results(id, &[value], &mut self.replaced);
                return true;
            }
            (Op::Var, None, _) => b.zero(ty),
            (Op::Store, Some(part), Some(lane)) => b.op(Op::Insert(lane), &[current, part]),
            (Op::Var | Op::Store, Some(value), _) => value,
            _ => return true,
        };
        self.assign(b, number, stored);
        true
    }

    fn branch(&mut self, b: &mut Builder, id: InstId, carried: &[Number]) {
        let (outside, mark) = (self.declared, self.trail.len());
        let mut yielding = SmallVec::<[(RegionId, Changes); 2]>::new();
        for arm in b.body[id].regions() {
            self.region(b, arm, carried);
            if matches!(b.body[arm].exit, Exit::Yield(_)) {
                let changed = self.trail[mark..].iter().filter(|&&(number, _)| number < outside);
                let mut changes: Changes =
                    changed.map(|&(number, _)| (number, self.current(number))).collect();
                changes.sort_unstable_by_key(|&(number, _)| number);
                changes.dedup();
                yielding.push((arm, changes));
            }
            self.undo(mark);
        }
        let mut changed: Numbers =
            yielding.iter().flat_map(|(_, changes)| changes).map(|&(number, _)| number).collect();
        changed.sort_unstable();
        changed.dedup();
        for (arm, changes) in &yielding {
            let Exit::Yield(values) = &mut b.body[*arm].exit else { continue };
            let mut changes = changes.iter().peekable();
            values.extend(changed.iter().map(|&number| {
                changes
                    .next_if(|&&(own, _)| own == number)
                    .map_or_else(|| self.current(number), |&(_, value)| value)
            }));
        }
        self.add_results(b, id, &changed);
    }

    fn repeat(&mut self, b: &mut Builder, id: InstId, body: RegionId, continuing: RegionId) {
        let mut carried = self.survey.carried.remove(&id).unwrap_or_default();
        carried.retain(|number| self.survey.variables[*number as usize].qualifies);
        b.body[id].args.extend(carried.iter().map(|&number| self.current(number)));
        let mark = self.trail.len();
        for region in [body, continuing] {
            for &number in &carried {
                let param = self.redefine(b, number, None);
                b.body[region].params.push(param);
            }
            self.region(b, region, &carried);
            if let Exit::Yield(values) = &mut b.body[region].exit {
                values.extend(carried.iter().map(|&number| self.current(number)));
            }
            self.undo(mark);
        }
        self.add_results(b, id, &carried);
    }

    fn add_results(&mut self, b: &mut Builder, id: InstId, numbers: &[Number]) {
        for &number in numbers {
            let result = self.redefine(b, number, Some(id));
            b.body[id].results.push(result);
        }
    }

    /// A new local that the variable holds from here on.
    fn redefine(&mut self, b: &mut Builder, number: Number, def: Option<InstId>) -> Local {
        let local = b.new_local(self.survey.variables[number as usize].ty, def);
        self.assign(b, number, local.into());
        local
    }

    fn assign(&mut self, b: &mut Builder, number: Number, value: Value) {
        let variable = &mut self.survey.variables[number as usize];
        self.trail.push((number, std::mem::replace(&mut variable.current, value)));
        if let Some(name) = b.body[variable.pointer].name.clone() {
            b.name(value, name);
        }
    }

    fn undo(&mut self, mark: usize) {
        for (number, earlier) in self.trail.drain(mark..).rev() {
            self.survey.variables[number as usize].current = earlier;
        }
    }

    fn current(&self, number: Number) -> Value {
        self.survey.variables[number as usize].current
    }
}
