//! Folds constants, applies exact algebra, merges common subexpressions and straightens control flow, all
//! in one forward walk, so that each feeds the others.
//!
//! Floats are never reassociated. A convergent op merges only with a twin that the same invocations run.
//! What falls out of use is left for `remove_dead_code`.

mod algebra;
mod composites;
mod computed;
mod control;

use kiln_ir::{
    Body, Builder, ConstId, Effects, Exit, Flags, FunctionEffects, Id, InstId, InstKind, Local, Op, RegionId,
    SideTable, Type, Value, portable_hash, values_of,
};
use smallvec::SmallVec;

use self::computed::{Computed, ComputedOps};
use super::speculation::touches_coop_matrix;

/// With `keeps_branches`, only the branches that stand for `&&` and `||` become ops.
pub(super) fn simplify(b: &mut Builder, effects: &FunctionEffects, keeps_branches: bool) {
    let mut simplifier = Simplifier {
        effects,
        keeps_branches,
        replaced: b.body.locals.side_table(),
        computed: ComputedOps::new(&b.body),
        truths: SideTable::default(),
        is_open: Vec::new(),
        scope: 0,
        stretch: 1,
    };
    simplifier.region(b, Body::ROOT, None);
}

/// One visit to a region. What is learnt there holds while it is open.
type Scope = u32;

/// An op, its result's type and its flags.
#[derive(Clone, Copy, Hash)]
struct Kind {
    op: Op,
    ty: Type,
    flags: Flags,
    /// For a convergent op, the stretch of code that it is in.
    stretch: u32,
}

struct Simplifier<'a> {
    effects: &'a FunctionEffects,
    keeps_branches: bool,
    replaced: SideTable<Local, Option<Value>>,
    computed: ComputedOps,
    /// What the branches that lead here say of each condition.
    truths: SideTable<Local, Option<(bool, Scope)>>,
    is_open: Vec<bool>,
    scope: Scope,
    /// Changes wherever the set of running invocations may.
    stretch: u32,
}

impl Simplifier<'_> {
    fn region(&mut self, b: &mut Builder, region: RegionId, assumption: Option<(Value, bool)>) {
        let outer = std::mem::replace(&mut self.scope, self.is_open.len() as Scope);
        self.is_open.push(true);
        self.stretch += 1;
        if let Some((condition, holds)) = assumption {
            self.assume(condition, holds);
        }
        b.refill(region, |b, insts, exit| self.fill(b, insts, exit));
        self.is_open[self.scope as usize] = false;
        self.scope = outer;
        self.stretch += 1;
    }

    /// Appends what becomes of `insts` to the open region, and gives the exit that they reach.
    fn fill(&mut self, b: &mut Builder, insts: Vec<InstId>, mut exit: Exit) -> Exit {
        for id in insts {
            self.replaced.apply(&mut b.body[id].args);
            b.stand_in_for(id);
            let ending = match b.body[id].kind {
                InstKind::Op(op) => {
                    self.op(b, id, op);
                    None
                }
                InstKind::If { then, otherwise } => self.branch(b, id, then, otherwise),
                InstKind::Switch { .. } => self.switch(b, id),
                InstKind::Loop { body, continuing, .. } => self.repeat(b, id, body, continuing),
            };
            if let Some(ending) = ending {
                return ending;
            }
        }
        self.replaced.apply(exit.args_mut());
        exit
    }

    fn op(&mut self, b: &mut Builder, id: InstId, op: Op) {
        let inst = &b.body[id];
        let effects = self.effects.of_op(b.module, &b.body, op, &inst.args);
        let stretch = match (effects, op) {
            (Effects::PURE, _) if !touches_coop_matrix(b.module, &b.body, inst) => 0,
            (Effects::PURE | Effects::CONVERGENT, _) if !matches!(op, Op::Call(_)) => self.stretch,
            (_, Op::Assert(_)) if self.truth(b, inst.args[0]) == Some(true) => return,
            _ => {
                self.stretch += u32::from(matches!(op, Op::Demote | Op::Call(_)));
                return b.append(id);
            }
        };
        let Some(result) = inst.result() else { return b.append(id) };
        let kind = Kind { op, ty: b.body[result].ty, flags: inst.flags, stretch };
        let mut args = values_of(&inst.args);
        match self.reduce(b, kind, &mut args).or_else(|| self.share(b, kind, &args, result)) {
            Some(value) => b.replace_results(id, &[value], &mut self.replaced),
            None => {
                b.body[id].args = args;
                b.append(id);
            }
        }
    }

    /// The value of a new pure op, which is simplified like any other.
    fn emit(&mut self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
        let kind = Kind { op, ty, flags: b.flags.applicable(op, Some(ty)), stretch: 0 };
        let mut args = values_of(args);
        let found = self
            .reduce(b, kind, &mut args)
            .or_else(|| self.share(b, kind, &args, Local::from_index(b.body.locals.len())));
        found.unwrap_or_else(|| b.push(InstKind::Op(op), args, &[ty])[0])
    }

    /// Something simpler for an op; failing that, puts its constant integer last.
    fn reduce(&mut self, b: &mut Builder, Kind { op, ty, .. }: Kind, args: &mut [Value]) -> Option<Value> {
        let can_fold = || op.effects() == Effects::PURE || matches!(op, Op::CustomDerivative(_));
        if args.iter().all(|arg| arg.as_const().is_some()) && can_fold() {
            let constants: SmallVec<[ConstId; 4]> = args.iter().filter_map(|arg| arg.as_const()).collect();
            if let Some(folded) = b.module.fold(op, &constants, ty) {
                return Some(folded.into());
            }
        }
        if op.is_commutative() && args[0].as_const().is_some() && !ty.scalar().is_some_and(|s| s.is_float()) {
            args.swap(0, 1);
        }
        self.composites(b, op, ty, args).or_else(|| self.algebra(b, op, ty, args))
    }

    /// An earlier twin of an op. If there is none, `result` will serve the later ones.
    fn share(&mut self, b: &Builder, kind: Kind, args: &[Value], result: Local) -> Option<Value> {
        let swapped = kind.op.is_commutative().then(|| [args[1], args[0]]);
        let least = swapped.as_ref().map_or(args, |swapped| args.min(swapped));
        let swapped = swapped.as_ref().map_or(args, |swapped| swapped);
        let new = Computed { result, scope: self.scope, stretch: kind.stretch };
        let earlier = self.computed.find_or_add(portable_hash((kind, least)), args, new)?;
        let is_twin = self.is_open[earlier.scope as usize]
            && (earlier.stretch, b.body[earlier.result].ty) == (kind.stretch, kind.ty)
            && b.body.def(earlier.result.into()).is_some_and(|twin| {
                (twin.op(), twin.flags) == (Some(kind.op), kind.flags)
                    && (twin.args[..] == *args || twin.args[..] == *swapped)
            });
        if !is_twin {
            *earlier = new;
        }
        is_twin.then(|| earlier.result.into())
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        if let Value::Local(local) = condition {
            self.truths[local] = Some((holds, self.scope));
        }
    }

    /// The value of a bool, if it is a constant or a branch has decided it.
    fn truth(&self, b: &Builder, condition: Value) -> Option<bool> {
        match condition {
            Value::Local(local) => {
                self.truths[local].filter(|&(_, scope)| self.is_open[scope as usize]).map(|(holds, _)| holds)
            }
            _ => b.module.as_splat_bits(condition).map(|bits| bits != 0),
        }
    }
}
