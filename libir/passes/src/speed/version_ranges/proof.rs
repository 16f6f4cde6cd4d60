//! Walks a kernel or a loop, and gathers what one test at its start can prove.

use std::cell::OnceCell;

use kiln_ir::{
    Body, EntryPoint, Exit, Flags, FuncId, Inst, InstId, InstKind, Local, Module, Op, RegionId, Type, Value,
};
use rustc_hash::FxHashSet;

use super::edges::{Candidate, Edges, all_less, is_near_edge};
use super::intervals::{Extent, Interval, Intervals, View};
use super::requirements::{Premise, Quantity, Requirements};
use crate::analysis::{
    AccessPath, Counter, LoopShape, Polynomial, Ranges, Uniformity, is_index, locals_defined_in, mirrored,
    negated,
};

/// A longer test would cost more than it saves.
const MOST_REQUIREMENTS: usize = 48;
const CHECKS_A_DIVISION: usize = 10;
const LIKELY_TRIPS: usize = 64;
/// How deep a condition's `And`, `Or` and `Not` are followed.
const CONDITION_DEPTH: u32 = 8;

/// What is known of a function.
pub(super) struct Facts<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub ranges: Ranges,
    pub workgroup_size: Option<[u32; 3]>,
    uniformity: OnceCell<Uniformity>,
}

impl<'a> Facts<'a> {
    pub fn new(module: &'a Module, func: FuncId, body: &'a Body, ranges: Ranges) -> Facts<'a> {
        let workgroup_size = module.functions[func].entry.as_ref().and_then(EntryPoint::fixed_workgroup_size);
        Facts { module, body, ranges, workgroup_size, uniformity: OnceCell::new() }
    }

    pub fn uniformity(&self) -> &Uniformity {
        self.uniformity.get_or_init(|| Uniformity::new(self.module, self.body))
    }
}

/// What an op gives once the test has passed.
#[derive(Clone, Copy)]
pub(super) enum Fold {
    Answer(bool),
    Operand(usize),
    /// Its first operand less its second.
    Difference,
}

/// A test, and what follows from it.
pub(super) struct Proof {
    pub requirements: Requirements,
    /// Each is an `Index`.
    pub in_bounds: Vec<InstId>,
    /// How many of them are in no loop, in one, and in more.
    pub by_depth: [usize; 3],
    pub folds: Vec<(InstId, Fold)>,
    /// What they save, in bounds checks.
    pub worth_of_folds: usize,
}

impl Proof {
    pub fn of_kernel(facts: &Facts, varies: &dyn Fn(Value) -> bool) -> Proof {
        let mut prover = Prover::new(facts, Extent::Kernel);
        prover.edges = Some((Edges::new(facts), varies));
        prover.region(Body::ROOT, None);
        prover.finish()
    }

    pub fn of_loop(facts: &Facts, repeat: InstId) -> Proof {
        let body = facts.body;
        let is_convergent = |op: Op| op.effects().convergent;
        let cooperates = body[repeat].regions().into_iter().any(|region| body.has_op(region, is_convergent));
        let mut prover =
            Prover::new(facts, Extent::Loop { inner: locals_defined_in(body, repeat), cooperates });
        prover.repeat(repeat);
        prover.finish()
    }
}

struct Prover<'a> {
    facts: &'a Facts<'a>,
    intervals: Intervals<'a>,
    /// In a kernel: its edges, and which values differ between the invocations of a thread.
    edges: Option<(Edges, &'a dyn Fn(Value) -> bool)>,
    /// The innermost condition around the walk that the test can compute.
    premise: Option<Premise>,
    /// The loops around the walk, innermost last.
    loops: Vec<(InstId, Option<Counter>)>,
    /// What positions have been compared with.
    far_edges: Vec<Polynomial>,
    in_bounds: Vec<InstId>,
    by_depth: [usize; 3],
    /// The `Index` instructions with a use that is not proven.
    unproven: FxHashSet<InstId>,
    folds: Vec<(InstId, Fold)>,
    worth_of_folds: usize,
    folded: FxHashSet<Local>,
}

impl<'a> Prover<'a> {
    fn new(facts: &'a Facts<'a>, extent: Extent) -> Prover<'a> {
        Prover {
            facts,
            intervals: Intervals::new(facts, extent),
            edges: None,
            premise: None,
            loops: Vec::new(),
            far_edges: Vec::new(),
            in_bounds: Vec::new(),
            by_depth: [0; 3],
            unproven: FxHashSet::default(),
            folds: Vec::new(),
            worth_of_folds: 0,
            folded: FxHashSet::default(),
        }
    }

    fn finish(mut self) -> Proof {
        self.in_bounds.retain(|&id| self.unproven.insert(id));
        Proof {
            requirements: self.intervals.requirements,
            in_bounds: self.in_bounds,
            by_depth: self.by_depth,
            folds: self.folds,
            worth_of_folds: self.worth_of_folds,
        }
    }

    fn region(&mut self, region: RegionId, condition: Option<(Value, bool)>) {
        let body = self.facts.body;
        let (mark, premise) = (self.intervals.mark(), self.premise);
        if let Some((condition, holds)) = condition {
            self.enter(condition, holds);
        }
        for &id in &body[region].insts {
            let inst = &body[id];
            match inst.kind {
                InstKind::Op(op) => self.op(id, op, inst),
                InstKind::If { then, otherwise } => self.branch(id, then, otherwise),
                InstKind::Switch { .. } => inst.regions().into_iter().for_each(|arm| self.region(arm, None)),
                InstKind::Loop { .. } => self.repeat(id),
            }
        }
        self.intervals.forget_since(mark);
        self.premise = premise;
    }

    fn repeat(&mut self, id: InstId) {
        let Some(shape) = LoopShape::new(self.facts.body, id) else { return };
        self.loops.push((id, shape.counter()));
        self.region(shape.body, None);
        self.region(shape.continuing, None);
        self.loops.pop();
    }

    fn branch(&mut self, id: InstId, then: RegionId, otherwise: RegionId) {
        let body = self.facts.body;
        let condition = body[id].args[0];
        self.region(then, Some((condition, true)));
        self.region(otherwise, Some((condition, false)));
        let yields = [then, otherwise].map(|arm| matches!(body[arm].exit, Exit::Yield(_)));
        match self.loops.last() {
            Some(&(repeat, Some(counter))) if counter.test == id && counter.direction().is_some() => {
                self.intervals.enter_trip(repeat, counter);
            }
            _ if yields[0] != yields[1] => self.enter(condition, yields[0]),
            _ => {}
        }
    }

    /// The walk goes on where `condition` is `holds`.
    fn enter(&mut self, condition: Value, holds: bool) {
        if self.intervals.is_available(condition) {
            self.premise = Some((condition, holds));
        } else {
            self.assume(condition, holds, CONDITION_DEPTH);
        }
    }

    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        let is_folded = condition.as_local().is_some_and(|local| self.folded.contains(&local));
        let Some((op, args)) = self.facts.body.def_op(condition).filter(|_| depth > 0 && !is_folded) else {
            return;
        };
        match (op, args) {
            (Op::Not, &[inner]) => self.assume(inner, !holds, depth - 1),
            (Op::And | Op::Or, &[left, right]) if holds == (op == Op::And) => {
                self.assume(left, holds, depth - 1);
                self.assume(right, holds, depth - 1);
            }
            (_, &[left, right]) if is_index(self.type_of(left)) => {
                match negated(op).map(|opposite| if holds { op } else { opposite }) {
                    Some(op @ (Op::Lt | Op::Le)) => self.intervals.assume_less(left, right, op == Op::Le),
                    Some(op @ (Op::Gt | Op::Ge)) => self.intervals.assume_less(right, left, op == Op::Ge),
                    Some(Op::Ne) if self.facts.module.is_zero(right) && self.type_of(left) == Type::U32 => {
                        self.intervals.assume_less(right, left, false);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.facts.module.type_of(self.facts.body, value)
    }

    fn op(&mut self, id: InstId, op: Op, inst: &Inst) {
        if let Some(result) = inst.result()
            && let Some(candidate) = self.edges.as_ref().and_then(|(edges, _)| edges.candidates[result])
            && let Some(fold) = self.fold(op, inst, result, candidate)
        {
            self.folds.push((id, fold));
            self.folded.insert(result);
            let each = if matches!(op, Op::Rem | Op::Mod) { CHECKS_A_DIVISION } else { 1 };
            self.worth_of_folds += if self.loops.is_empty() { each } else { each * LIKELY_TRIPS };
        }
        if matches!(op, Op::Member(_) | Op::Index | Op::ArrayLength) {
            return;
        }
        // The others reach past their pointer.
        let is_access = matches!(op, Op::Load | Op::Store | Op::Atomic(..) | Op::LoadWide | Op::StoreWide);
        for &arg in &inst.args {
            if !self.type_of(arg).is_pointer() {
                continue;
            }
            let path = AccessPath::new(self.facts.module, self.facts.body, arg);
            for (step, index) in path.indices() {
                if is_access && self.prove_index(path.root, step.inst, step.whole, index).is_some() {
                    self.in_bounds.push(step.inst);
                    self.by_depth[self.loops.len().min(2)] += 1;
                } else {
                    self.unproven.insert(step.inst);
                }
            }
        }
    }

    fn prove_index(&mut self, root: Value, id: InstId, array: Type, index: Value) -> Option<()> {
        let (module, inst) = (self.facts.module, &self.facts.body[id]);
        let buffer = root.as_global().filter(|&id| module.globals[id].space.is_buffer())?;
        let is_open = !inst.flags.contains(Flags::IN_BOUNDS) && !self.unproven.contains(&id);
        if !is_open || !self.intervals.is_inner(inst.results[0]) {
            return None;
        }
        let length = match module.types.part_count(array) {
            Some(_) if index.as_const().is_some() => return None,
            Some(count) => Polynomial::constant(count),
            None if module.types.contents(array).runtime_array => {
                self.intervals.requirements.atom(Quantity::Length(buffer))
            }
            None => return None,
        };
        let views = [View::Guarded, View::Unguarded];
        let proven =
            views.into_iter().find_map(|view| self.intervals.of(index, view)?.below(length.clone()))?;
        // A division in the test costs as much as many checks.
        let divides =
            |quantity: &Quantity| matches!(quantity, Quantity::Quotient(_, by) if by.as_constant().is_none());
        if self.loops.is_empty() && self.intervals.requirements.involves(&proven.low, &divides) {
            return None;
        }
        self.require(&proven)
    }

    fn require(&mut self, interval: &Interval) -> Option<()> {
        let requirements = &mut self.intervals.requirements;
        (requirements.len() < MOST_REQUIREMENTS).then(|| {
            interval.needs.iter().for_each(|need| requirements.add(self.premise, need.clone()));
        })
    }

    /// What an op that compares a position with an edge does in the interior.
    fn fold(&mut self, op: Op, inst: &Inst, result: Local, candidate: Candidate) -> Option<Fold> {
        let (edges, varies) = self.edges.as_ref()?;
        let pays = edges.are_many || !self.loops.is_empty() || varies(result.into());
        let operands = [0, 1].map(|side| self.intervals.of(inst.args[side], View::Unguarded));
        let [Some(left), Some(right)] = operands else { return None };
        let side = match [&left, &right].map(|operand| self.intervals.is_position(operand)) {
            [true, false] => 0,
            [false, true] => 1,
            _ => return None,
        };
        let (position, edge) = if side == 0 { (left, right) } else { (right, left) };
        if position.is_point() {
            return None;
        }
        if negated(op).is_some() && !self.far_edges.contains(&edge.low) {
            self.far_edges.push(edge.low.clone());
        }
        let (fold, proven) = match op {
            _ if !pays => return None,
            Op::Min if is_near_edge(&edge) => return None,
            Op::Min => (Fold::Operand(side), all_less(position.clone(), edge, true)?),
            Op::Max => (Fold::Operand(side), all_less(edge, position.clone(), true)?),
            // Only a kernel that keeps its positions below the divisor takes them round by a remainder.
            Op::Rem | Op::Mod if side == 0 && edge.is_point() && self.far_edges.contains(&edge.low) => {
                let has_turn = !edge.low.terms.is_empty()
                    && edge.low.terms.iter().all(|term| position.low.terms.contains(term));
                let has_turn = has_turn
                    || edge.as_constant().is_some_and(|turn| position.low.constant as i32 > turn / 2);
                let rest = if has_turn { position.clone().minus(edge.clone())? } else { position.clone() };
                let proven = all_less(rest.clone(), edge, false)?.needing(&position.natural()?.needs)?;
                self.require(&proven)?;
                self.define(result, rest);
                return Some(if has_turn { Fold::Difference } else { Fold::Operand(0) });
            }
            Op::Rem | Op::Mod => return None,
            _ => compare(if side == 0 { op } else { mirrored(op)? }, position.clone(), edge, candidate)?,
        };
        self.require(&proven)?;
        if let Fold::Operand(_) = fold {
            self.define(result, position);
        }
        Some(fold)
    }

    fn define(&mut self, local: Local, interval: Interval) {
        self.intervals.define(local, View::Guarded, interval.clone());
        self.intervals.define(local, View::Unguarded, interval);
    }
}

/// The answer of `comparison(position, edge)` in the interior, and what that needs.
fn compare(
    comparison: Op,
    position: Interval,
    edge: Interval,
    candidate: Candidate,
) -> Option<(Fold, Interval)> {
    let is_true_before = matches!(comparison, Op::Lt | Op::Le);
    let is_before = match (comparison, candidate.expected) {
        _ if is_near_edge(&edge) => false,
        (Op::Eq | Op::Ne, _) | (_, None) => true,
        (_, Some(answer)) => answer == is_true_before,
    };
    let answer = match comparison {
        Op::Eq | Op::Ne => comparison == Op::Ne,
        _ => is_before == is_true_before,
    };
    // Whether a position on the edge itself gives that answer too.
    let or_equal = matches!((comparison, is_before), (Op::Le | Op::Gt, true) | (Op::Lt | Op::Ge, false));
    let proven =
        if is_before { all_less(position, edge, or_equal) } else { all_less(edge, position, or_equal) };
    Some((Fold::Answer(answer), proven?))
}
