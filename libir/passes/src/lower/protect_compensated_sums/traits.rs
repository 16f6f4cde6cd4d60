//! What each value of a module may be, found quickly, since lanes, elements and calls are not told apart.
//!
//! Each value and each variable has a slot of traits, and each op is a rule that adds to one slot from others.

use kiln_ir::{Body, ConstantKind, FuncId, Id, Inst, Module, Op, SideTable, Type, Value};

use crate::analysis::{Flow, Step, walk_flows};

/// After so many rounds over the rules, every slot is taken to have every trait.
const MOST_ROUNDS: usize = 32;

/// What a value, or a part of it, may be.
pub type Traits = u8;
pub const SUM: Traits = 1;
/// Negated or negative, or a sum with such a term.
pub const TAKES_OFF: Traits = 2;
/// 1 or -1, as a constant.
const UNIT: Traits = 4;
/// Has the bits of halves.
pub const PACKED: Traits = 8;

type Slot = u32;
/// The slot without traits. Those of the constants follow, then the globals', then each function's result and locals.
const PLAIN: Slot = 0;

#[derive(Clone, Copy)]
struct Rule {
    kind: Kind,
    to: Slot,
    from: [Slot; 3],
}

/// What an op does to the traits of its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Move,
    Add,
    Subtract,
    Negate,
    Multiply,
    MultiplyAndAdd,
    Pack,
}

impl Kind {
    /// Those traits of the operands that stay terms.
    #[inline]
    pub fn terms(self, [a, b, c]: [Traits; 3]) -> Traits {
        match self {
            Kind::Move | Kind::Add => a | b | c,
            Kind::Subtract | Kind::Negate => a | b | TAKES_OFF,
            // Only a factor of 1 or -1 leaves a term what it was.
            Kind::Multiply | Kind::MultiplyAndAdd => c | if (a | b) & UNIT != 0 { a | b } else { 0 },
            Kind::Pack => 0,
        }
    }

    #[inline]
    fn result(self, operands: [Traits; 3]) -> Traits {
        let terms = self.terms(operands);
        match self {
            Kind::Move => terms,
            Kind::Negate | Kind::Multiply => terms & !UNIT,
            Kind::Add | Kind::Subtract | Kind::MultiplyAndAdd => terms & !UNIT | SUM,
            Kind::Pack => PACKED,
        }
    }
}

pub struct Table {
    traits: Vec<Traits>,
    first_global: Slot,
    results: SideTable<FuncId, Slot>,
}

impl Table {
    pub fn of(&self, func: FuncId, value: Value) -> Traits {
        self.traits[self.slot(func, value) as usize]
    }

    #[inline]
    fn slot(&self, func: FuncId, value: Value) -> Slot {
        match value {
            Value::Local(local) => self.results[func] + 1 + local.index() as Slot,
            Value::Global(global) => self.first_global + global.index() as Slot,
            Value::Const(constant) => 1 + constant.index() as Slot,
            Value::Override(_) => PLAIN,
        }
    }
}

pub struct Survey<'m, F> {
    module: &'m Module,
    /// Whether values of a type are followed through ops and memory.
    follows: F,
    table: Table,
    rules: Vec<Rule>,
}

impl<'m, F: Fn(Type) -> bool> Survey<'m, F> {
    pub fn new(module: &'m Module, follows: F) -> Self {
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
        Survey { module, follows, table: Table { traits, first_global, results }, rules: Vec::new() }
    }

    /// `classify` is asked about each op with a result that is followed. Where it has no answer, an op that moves
    /// values moves their traits.
    pub fn run(mut self, mut classify: impl FnMut(Step, &Body, Op, &Inst) -> Option<Kind>) -> Table {
        for (func, body) in self.module.bodies() {
            self.function(func, body, &mut classify);
        }
        let Survey { mut table, rules, .. } = self;
        let traits = &mut table.traits;
        let mut round = || {
            rules.iter().fold(false, |has_news, rule| {
                let (old, new) =
                    (traits[rule.to as usize], rule.kind.result(rule.from.map(|slot| traits[slot as usize])));
                traits[rule.to as usize] = old | new;
                has_news | (new & !old != 0)
            })
        };
        if (0..MOST_ROUNDS).all(|_| round()) {
            traits.fill(Traits::MAX);
        }
        table
    }

    fn function(
        &mut self,
        func: FuncId,
        body: &Body,
        classify: &mut impl FnMut(Step, &Body, Op, &Inst) -> Option<Kind>,
    ) {
        walk_flows(body, &mut |flow| match flow {
            Flow::Into(local, value) => self.pass((func, value), (func, local.into())),
            Flow::Return(value) => self.add_move(self.table.slot(func, value), self.table.results[func]),
            Flow::Op(_, Op::Member(_) | Op::Index, _) => {}
            Flow::Op(_, Op::Call(callee), inst) => self.call(func, body, inst, callee),
            Flow::Op(_, Op::Store, inst) => {
                if (self.follows)(self.module.type_of(body, inst.args[1])) {
                    self.pass((func, inst.args[1]), (func, body.root(inst.args[0])));
                }
            }
            Flow::Op(id, op, inst) => {
                // Bits may be cast back to what they were.
                let Some(made) =
                    inst.result().filter(|&made| op == Op::Bitcast || (self.follows)(body[made].ty))
                else {
                    return;
                };
                if op == Op::Load {
                    return self.pass((func, body.root(inst.args[0])), (func, made.into()));
                }
                let moves = || (op == Op::Var || op.row().moves).then_some(Kind::Move);
                let Some(kind) = classify((func, id), body, op, inst).or_else(moves) else { return };
                for args in inst.args.chunks(3) {
                    let from = [0, 1, 2]
                        .map(|index| args.get(index).map_or(PLAIN, |&arg| self.table.slot(func, arg)));
                    self.rules.push(Rule { kind, to: self.table.slot(func, made.into()), from });
                }
            }
        });
    }

    fn call(&mut self, func: FuncId, body: &Body, inst: &Inst, callee: FuncId) {
        let Some(code) = &self.module.functions[callee].body else { return };
        for (&param, &arg) in code.params().iter().zip(&inst.args) {
            let inner = (callee, param.into());
            if code[param].ty.is_pointer() {
                self.pass((func, body.root(arg)), inner);
                self.pass(inner, (func, body.root(arg)));
            } else {
                self.pass((func, arg), inner);
            }
        }
        if let Some(made) = inst.result() {
            self.add_move(self.table.results[callee], self.table.slot(func, made.into()));
        }
    }

    #[inline]
    fn pass(&mut self, from: (FuncId, Value), to: (FuncId, Value)) {
        self.add_move(self.table.slot(from.0, from.1), self.table.slot(to.0, to.1));
    }

    #[inline]
    fn add_move(&mut self, from: Slot, to: Slot) {
        self.rules.push(Rule { kind: Kind::Move, to, from: [from, PLAIN, PLAIN] });
    }
}
