//! A quick first look, which spares the search all the ops in which nothing can cancel.
//!
//! It tells neither lanes nor elements nor calls apart. Each value and each variable has a slot of traits, and each op
//! is a rule that adds to one slot from others.

use kiln_ir::{Body, ConstantKind, FuncId, Id, Inst, Module, Op, Scalar, SideTable, Value};
use rustc_hash::FxHashSet;

use super::sums::may_add;
use crate::analysis::{Flow, Step, walk_flows};

/// After so many rounds over the rules, every slot is taken to have every trait.
const MOST_ROUNDS: usize = 32;

/// What a value, or a part of it, may be.
type Traits = u8;
const SUM: Traits = 1;
/// Negated or negative, or a sum with such a term.
const TAKES_OFF: Traits = 2;
/// 1 or -1, as a constant.
const UNIT: Traits = 4;

type Slot = u32;
/// The slot without traits. Those of the constants follow, then the globals', then each function's result and locals.
const PLAIN: Slot = 0;

#[derive(Clone, Copy)]
struct Rule {
    kind: Kind,
    to: Slot,
    from: [Slot; 3],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Move,
    Add,
    Subtract,
    Negate,
    Multiply,
    MultiplyAndAdd,
}

impl Rule {
    /// Those of its operands that stay terms.
    #[inline]
    fn terms(self, traits: &[Traits]) -> Traits {
        let [a, b, c] = self.from.map(|slot| traits[slot as usize]);
        match self.kind {
            Kind::Move | Kind::Add => a | b | c,
            Kind::Subtract | Kind::Negate => a | b | TAKES_OFF,
            // Only a factor of 1 or -1 leaves a term what it was.
            Kind::Multiply | Kind::MultiplyAndAdd => c | if (a | b) & UNIT != 0 { a | b } else { 0 },
        }
    }

    #[inline]
    fn result(self, traits: &[Traits]) -> Traits {
        match self.kind {
            Kind::Move => self.terms(traits),
            Kind::Negate | Kind::Multiply => self.terms(traits) & !UNIT,
            Kind::Add | Kind::Subtract | Kind::MultiplyAndAdd => self.terms(traits) & !UNIT | SUM,
        }
    }
}

/// The sums that take something off and have another among their terms, and the conversions that widen a float.
pub fn find(module: &Module) -> FxHashSet<Step> {
    let has_floats =
        |body: &Body| body.locals.values().any(|local| local.ty.scalar().is_some_and(Scalar::is_float));
    if !module.bodies().any(|(_, body)| has_floats(body)) && !module.types.has_coop_matrices() {
        return FxHashSet::default();
    }
    let mut survey = Survey::new(module);
    module.bodies().for_each(|(func, body)| survey.function(func, body));
    let Survey { mut traits, rules, sums, mut suspects, .. } = survey;
    let mut round = || {
        rules.iter().fold(false, |has_news, rule| {
            let (old, new) = (traits[rule.to as usize], rule.result(&traits));
            traits[rule.to as usize] = old | new;
            has_news | (new & !old != 0)
        })
    };
    if (0..MOST_ROUNDS).all(|_| round()) {
        traits.fill(Traits::MAX);
    }
    let may_cancel = |rule: Rule| {
        let terms = rule.terms(&traits);
        terms & TAKES_OFF != 0 && (terms & SUM != 0 || rule.kind == Kind::MultiplyAndAdd)
    };
    suspects.extend(sums.into_iter().filter(|&(_, rule)| may_cancel(rules[rule])).map(|(step, _)| step));
    suspects
}

struct Survey<'m> {
    module: &'m Module,
    traits: Vec<Traits>,
    first_global: Slot,
    results: SideTable<FuncId, Slot>,
    rules: Vec<Rule>,
    /// Each with the position of its rule.
    sums: Vec<(Step, usize)>,
    suspects: FxHashSet<Step>,
}

impl<'m> Survey<'m> {
    fn new(module: &'m Module) -> Survey<'m> {
        let mut traits = vec![0];
        for constant in module.constants.ids().map(|id| &module.constants[id]) {
            traits.push(match (&constant.kind, constant.ty.scalar()) {
                (&ConstantKind::Scalar(bits), Some(scalar)) if scalar.is_float() => {
                    let number = scalar.decode(bits);
                    (if number < 0.0 { TAKES_OFF } else { 0 }) | if number.abs() == 1.0 { UNIT } else { 0 }
                }
                (ConstantKind::Parts(parts), _) => {
                    parts.iter().fold(0, |all, part| all | traits[1 + part.index()])
                }
                _ => 0,
            });
        }
        let (first_global, mut results) = (traits.len() as Slot, SideTable::default());
        let mut count = traits.len() + module.globals.len();
        for (func, body) in module.bodies() {
            results[func] = count as Slot;
            count += 1 + body.locals.len();
        }
        traits.resize(count, 0);
        let (rules, sums, suspects) = Default::default();
        Survey { module, traits, first_global, results, rules, sums, suspects }
    }

    fn function(&mut self, func: FuncId, body: &Body) {
        let (module, result) = (self.module, self.results[func]);
        let first_global = self.first_global;
        let slot = |value| slot_of(value, result, first_global);
        let has_floats = |value| module.types.contents(module.type_of(body, value)).has_floats();
        walk_flows(body, &mut |flow| {
            let (id, op, inst) = match flow {
                Flow::Into(local, value) => return self.pass(slot(value), slot(local.into())),
                Flow::Return(value) => return self.pass(slot(value), result),
                Flow::Op(_, Op::Member(_) | Op::Index, _) => return,
                Flow::Op(_, Op::Store, inst) if !has_floats(inst.args[1]) => return,
                Flow::Op(_, Op::Call(callee), inst) => return self.call(body, inst, callee, slot),
                Flow::Op(_, Op::Store, inst) => {
                    return self.pass(slot(inst.args[1]), slot(body.root(inst.args[0])));
                }
                Flow::Op(id, op, inst) => (id, op, inst),
            };
            // Bits may be cast back to the float that they were.
            let Some(made) =
                inst.result().map(Value::from).filter(|&made| op == Op::Bitcast || has_floats(made))
            else {
                return;
            };
            let kind = match op {
                Op::Load => return self.pass(slot(body.root(inst.args[0])), slot(made)),
                Op::Convert => {
                    let [narrow, wide] =
                        [inst.args[0], made].map(|value| module.type_of(body, value).scalar());
                    if narrow.is_some_and(Scalar::is_float)
                        && narrow.map(Scalar::bits) < wide.map(Scalar::bits)
                    {
                        self.suspects.insert((func, id));
                    }
                    return;
                }
                Op::Add => Kind::Add,
                Op::Sub => Kind::Subtract,
                Op::Neg => Kind::Negate,
                Op::Mul | Op::Div | Op::MatScale => Kind::Multiply,
                _ if may_add(op) => Kind::MultiplyAndAdd,
                _ if op == Op::Var || op.row().moves => Kind::Move,
                _ => return,
            };
            if may_add(op) {
                self.sums.push(((func, id), self.rules.len()));
            }
            for args in inst.args.chunks(3) {
                let from = [0, 1, 2].map(|index| args.get(index).map_or(PLAIN, |&arg| slot(arg)));
                self.rules.push(Rule { kind, to: slot(made), from });
            }
        });
    }

    fn call(&mut self, body: &Body, inst: &Inst, callee: FuncId, slot: impl Fn(Value) -> Slot) {
        let Some(code) = &self.module.functions[callee].body else { return };
        let result = self.results[callee];
        for (&param, &arg) in code.params().iter().zip(&inst.args) {
            let inner = slot_of(param.into(), result, self.first_global);
            if code[param].ty.is_pointer() {
                self.pass(slot(body.root(arg)), inner);
                self.pass(inner, slot(body.root(arg)));
            } else {
                self.pass(slot(arg), inner);
            }
        }
        inst.result().into_iter().for_each(|made| self.pass(result, slot(made.into())));
    }

    #[inline]
    fn pass(&mut self, from: Slot, to: Slot) {
        self.rules.push(Rule { kind: Kind::Move, to, from: [from, PLAIN, PLAIN] });
    }
}

/// `result` is the slot of the result of the function that `value` is in.
#[inline]
fn slot_of(value: Value, result: Slot, first_global: Slot) -> Slot {
    match value {
        Value::Local(local) => result + 1 + local.index() as Slot,
        Value::Global(global) => first_global + global.index() as Slot,
        Value::Const(constant) => 1 + constant.index() as Slot,
        Value::Override(_) => PLAIN,
    }
}
