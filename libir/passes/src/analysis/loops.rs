//! How a loop ends, and how its variables change from trip to trip.

use kiln_ir::{Body, Exit, InstId, InstKind, Local, Module, Op, RegionId, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The regions whose exits mean one loop, in the order of the text.
#[derive(Clone, Debug, Default)]
pub struct LoopExits {
    pub breaks: SmallVec<[RegionId; 4]>,
    pub continues: SmallVec<[RegionId; 4]>,
}

impl LoopExits {
    /// Does not enter inner loops, so that asking of every loop costs one walk in all.
    pub fn new(body: &Body, loop_body: RegionId) -> LoopExits {
        let mut exits = LoopExits::default();
        exits.collect(body, loop_body);
        exits
    }

    fn collect(&mut self, body: &Body, region: RegionId) {
        for &id in &body[region].insts {
            if matches!(body[id].kind, InstKind::If { .. } | InstKind::Switch { .. }) {
                body[id].regions().into_iter().for_each(|arm| self.collect(body, arm));
            }
        }
        match body[region].exit {
            Exit::Break(_) => self.breaks.push(region),
            Exit::Continue(_) => self.continues.push(region),
            _ => {}
        }
    }
}

/// Each trip ends with `variable = op(variable, operand)`.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub op: Op,
    pub operand: Value,
}

/// An integer variable that the loop tests before any other control flow: it goes on while
/// `comparison(variable, bound)`.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// Its position among the loop's variables.
    pub variable: usize,
    pub initial: Value,
    pub update: Update,
    pub comparison: Op,
    /// May be computed in the loop.
    pub bound: Value,
    /// An `If` with one empty arm.
    pub test: InstId,
    /// Its other arm: ops, then `Break`.
    pub leaving: RegionId,
}

/// How a counter that takes equal steps comes to its bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Direction {
    /// It adds its step, and goes on while it is below the bound. Otherwise it subtracts, and goes on while above.
    pub rises: bool,
    /// It also goes on at the bound itself.
    pub is_inclusive: bool,
}

/// The locals of the regions that `inst` owns, at any depth. All others that it uses are invariant.
pub(crate) fn locals_defined_in(body: &Body, inst: InstId) -> FxHashSet<Local> {
    let mut defined = FxHashSet::default();
    for owned in body[inst].regions() {
        body.walk_regions(owned, &mut |_, region| {
            defined.extend(region.insts.iter().flat_map(|&id| &body[id].results).chain(&region.params));
        });
    }
    defined
}

/// One `Loop` instruction.
pub struct LoopShape<'b> {
    code: &'b Body,
    pub initial: &'b [Value],
    pub body: RegionId,
    pub continuing: RegionId,
    pub exits: LoopExits,
}

impl<'b> LoopShape<'b> {
    pub fn new(code: &'b Body, inst: InstId) -> Option<LoopShape<'b>> {
        let InstKind::Loop { body, continuing, .. } = code[inst].kind else { return None };
        Some(LoopShape {
            code,
            initial: &code[inst].args,
            body,
            continuing,
            exits: LoopExits::new(code, body),
        })
    }

    /// Whether a variable keeps its initial value on every trip.
    pub fn is_invariant(&self, variable: usize) -> bool {
        let keeps =
            |value: Value, region| value == self.param(region, variable) || value == self.initial[variable];
        self.exits.continues.iter().all(|&from| keeps(self.code[from].exit.args()[variable], self.body))
            && self.next_trip(variable).is_none_or(|value| keeps(value, self.continuing))
    }

    /// How a variable changes, if every trip changes it by the same op.
    pub fn update(&self, variable: usize) -> Option<Update> {
        let (current, next) = self.step(variable)?;
        match self.code.def_op(next)? {
            (op, &[left, operand]) if left == current => Some(Update { op, operand }),
            (op, &[operand, right]) if right == current && op.is_commutative() => {
                Some(Update { op, operand })
            }
            _ => None,
        }
    }

    /// A variable's value before and after the one place that changes it.
    pub fn step(&self, variable: usize) -> Option<(Value, Value)> {
        let mut passed = self.exits.continues.iter().map(|&from| self.code[from].exit.args()[variable]);
        let first = passed.next()?;
        if !passed.all(|other| other == first) {
            return None;
        }
        let (in_body, in_continuing) =
            (self.param(self.body, variable), self.param(self.continuing, variable));
        match self.next_trip(variable)? {
            next if first == in_body => Some((in_continuing, next)),
            next if next == in_continuing => Some((in_body, first)),
            _ => None,
        }
    }

    /// The `If` that can end the loop before any other control flow.
    pub fn leading_test(&self) -> Option<InstId> {
        let code = self.code;
        let &test = code[self.body].insts.iter().find(|&&id| code[id].op().is_none())?;
        let InstKind::If { then, otherwise } = code[test].kind else { return None };
        [then, otherwise].iter().any(|arm| self.exits.breaks.contains(arm)).then_some(test)
    }

    pub fn counter(&self) -> Option<Counter> {
        let code = self.code;
        let test = self.leading_test()?;
        let InstKind::If { then, otherwise } = code[test].kind else { return None };
        let (comparison, &[left, right]) = code.def_op(code[test].args[0])? else { return None };
        let (comparison, staying, leaving) = match (&code[then].exit, &code[otherwise].exit) {
            (Exit::Yield(_), Exit::Break(_)) => (comparison, then, otherwise),
            (Exit::Break(_), Exit::Yield(_)) => (negated(comparison)?, otherwise, then),
            _ => return None,
        };
        let only_breaks = code[leaving].insts.iter().all(|&id| code[id].op().is_some());
        if !(only_breaks && code[staying].insts.is_empty() && code[test].results.is_empty()) {
            return None;
        }
        [(left, comparison, right), (right, mirrored(comparison)?, left)].into_iter().find_map(
            |(tested, comparison, bound)| {
                let variable = code[self.body].params.iter().position(|&param| tested == param.into())?;
                code[self.local(variable)].ty.as_scalar().filter(|scalar| scalar.is_integer())?;
                let update = self.update(variable)?;
                Some(Counter {
                    variable,
                    initial: self.initial[variable],
                    update,
                    comparison,
                    bound,
                    test,
                    leaving,
                })
            },
        )
    }

    /// The parameter that stands for a variable in the loop's body.
    pub fn local(&self, variable: usize) -> Local {
        self.code[self.body].params[variable]
    }

    fn param(&self, region: RegionId, variable: usize) -> Value {
        self.code[region].params[variable].into()
    }

    fn next_trip(&self, variable: usize) -> Option<Value> {
        self.code[self.continuing].exit.args().get(variable).copied()
    }
}

impl Counter {
    /// How many times the test lets the loop go on, if constants decide it and that is at most `limit`.
    pub fn trip_count(&self, module: &Module, limit: u32) -> Option<u32> {
        let scalar = module.constants[self.initial.as_const()?].ty.as_scalar()?;
        let (mut counter, bound) = (number(module, self.initial)?, number(module, self.bound)?);
        let operand = number(module, self.update.operand)?;
        for trips in 0..=limit {
            if !holds(self.comparison, counter, bound) {
                return Some(trips);
            }
            let next = match self.update.op {
                Op::Add => counter + operand,
                Op::Sub => counter - operand,
                Op::Mul => counter.wrapping_mul(operand),
                Op::Div => counter.checked_div(operand)?,
                Op::Shl => counter << (operand as u32 % scalar.bits()),
                Op::Shr => counter >> (operand as u32 % scalar.bits()),
                _ => return None,
            };
            counter = scalar.integer(next as u64 & scalar.mask());
        }
        None
    }

    /// `canonicalize_loops` gives most counters one.
    pub(crate) fn direction(&self) -> Option<Direction> {
        let is_inclusive = matches!(self.comparison, Op::Le | Op::Ge);
        match (self.update.op, self.comparison) {
            (Op::Add, Op::Lt | Op::Le) => Some(Direction { rises: true, is_inclusive }),
            (Op::Sub, Op::Gt | Op::Ge) => Some(Direction { rises: false, is_inclusive }),
            _ => None,
        }
    }

    pub fn passes_first_test(&self, module: &Module) -> bool {
        number(module, self.initial)
            .zip(number(module, self.bound))
            .is_some_and(|(initial, bound)| holds(self.comparison, initial, bound))
    }

    /// Whether a constant step leads away from the bound, so that only an overflow ends the loop.
    pub fn recedes(&self, module: &Module) -> bool {
        let rises = match (self.update.op, number(module, self.update.operand)) {
            (Op::Add, Some(step)) => step > 0,
            (Op::Sub, Some(step)) => step < 0,
            _ => return false,
        };
        if rises {
            matches!(self.comparison, Op::Gt | Op::Ge)
        } else {
            matches!(self.comparison, Op::Lt | Op::Le)
        }
    }

    /// Whether constants show that the step which passes the bound passes the end of the type too.
    pub fn overshoots(&self, module: &Module) -> bool {
        let numbers = [self.initial, self.bound, self.update.operand].map(|value| number(module, value));
        let ([Some(initial), Some(bound), Some(step @ 1..)], Some(direction)) = (numbers, self.direction())
        else {
            return false;
        };
        let sign = if direction.rises { 1 } else { -1 };
        let distance = (bound - initial) * sign + i128::from(direction.is_inclusive);
        let last = initial + (distance.max(0) + step - 1) / step * step * sign;
        let scalar = self.initial.as_const().and_then(|id| module.constants[id].ty.as_scalar());
        scalar.is_some_and(|scalar| scalar.fit_integer(last).is_none())
    }

    /// Whether the test fails on some trip, whatever the bound: a step of one meets the end of its type.
    pub fn always_ends(&self, module: &Module) -> bool {
        let by_one = module.as_bits(self.update.operand) == Some(1);
        by_one && matches!((self.update.op, self.comparison), (Op::Add, Op::Lt) | (Op::Sub, Op::Gt))
    }
}

fn number(module: &Module, value: Value) -> Option<i128> {
    let scalar = module.constants[value.as_const()?].ty.as_scalar()?;
    module.as_bits(value).map(|bits| scalar.integer(bits))
}

fn holds(comparison: Op, left: i128, right: i128) -> bool {
    match comparison {
        Op::Eq => left == right,
        Op::Ne => left != right,
        Op::Lt => left < right,
        Op::Le => left <= right,
        Op::Gt => left > right,
        _ => left >= right,
    }
}

/// The comparison of integers that holds when `comparison` does not.
pub fn negated(comparison: Op) -> Option<Op> {
    Some(match comparison {
        Op::Eq => Op::Ne,
        Op::Ne => Op::Eq,
        Op::Lt => Op::Ge,
        Op::Le => Op::Gt,
        Op::Gt => Op::Le,
        Op::Ge => Op::Lt,
        _ => return None,
    })
}

/// The comparison that gives the same with its operands swapped.
pub fn mirrored(comparison: Op) -> Option<Op> {
    Some(match comparison {
        Op::Eq | Op::Ne => comparison,
        Op::Lt => Op::Gt,
        Op::Le => Op::Ge,
        Op::Gt => Op::Lt,
        Op::Ge => Op::Le,
        _ => return None,
    })
}
