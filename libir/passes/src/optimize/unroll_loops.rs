//! Replaces a loop whose trips constants decide by that many copies of its body, inner loops first.
//!
//! It pays for short loops, and for those whose counter indexes a function's own array, which can then
//! live in registers. Drivers of SPIR-V and WGSL do the latter themselves, so long ones are unrolled only on
//! request. Needs `promote_variables` and `simplify`.

use kiln_ir::{
    Body, Builder, Effects, Exit, InstId, InstKind, Local, Op, Region, RegionId, SideTable, Space, Unroll,
    Value, Values,
};
use rustc_hash::FxHashSet;

use super::join_exits::{ExitKind, join_exits};
use super::split_aggregates::PARTS;
use crate::analysis::{Counter, LoopShape};

/// The most trips, and the most instructions in all the copies.
#[derive(Clone, Copy)]
struct Allowance {
    trips: u32,
    size: usize,
}

const SHORT: Allowance = Allowance { trips: 4, size: 64 };
const SHORT_INDEXING: Allowance = Allowance { trips: 16, size: 160 };
const INDEXING: Allowance = Allowance { trips: 128, size: 8192 };
/// For a loop around one that was unrolled for its indices.
const AROUND_INDEXING: Allowance = Allowance { trips: 8, size: 8192 };
const ASKED: Allowance = Allowance { trips: 1024, size: 65_536 };
/// Copies of a trip this long save next to nothing, and past `CACHED_INSTS` they push each other out of the cache.
const LONG_TRIP: usize = 512;
const CACHED_INSTS: usize = 4096;

/// `budget`: how many instructions may still be added to the module. True if a loop was unrolled.
pub(super) fn unroll_loops(b: &mut Builder, for_registers: bool, budget: &mut usize) -> bool {
    let mut unroller = Unroller {
        for_registers,
        budget,
        replaced: SideTable::default(),
        copies: SideTable::default(),
        changed: false,
    };
    unroller.region(b, Body::ROOT);
    unroller.changed
}

/// What a region holds, after unrolling.
#[derive(Clone, Copy, Default)]
struct Summary {
    size: usize,
    has_unrolled_indexing: bool,
}

impl Summary {
    fn and(self, other: Summary) -> Summary {
        Summary {
            size: self.size + other.size,
            has_unrolled_indexing: self.has_unrolled_indexing || other.has_unrolled_indexing,
        }
    }
}

struct Unroller<'a> {
    for_registers: bool,
    budget: &'a mut usize,
    replaced: SideTable<Local, Option<Value>>,
    /// What stands for a loop's locals in the latest copy.
    copies: SideTable<Local, Option<Value>>,
    changed: bool,
}

impl Unroller<'_> {
    fn region(&mut self, b: &mut Builder, region: RegionId) -> Summary {
        let mut all = Summary::default();
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                self.replaced.apply(&mut b.body[id].args);
                let own = Summary { size: 1, ..Summary::default() };
                let own =
                    b.body[id].regions().into_iter().fold(own, |own, inner| own.and(self.region(b, inner)));
                all = all.and(self.try_unroll(b, id, own).unwrap_or_else(|| {
                    b.append(id);
                    own
                }));
            }
            self.replaced.apply(exit.args_mut());
            exit
        });
        all
    }

    fn try_unroll(&mut self, b: &mut Builder, id: InstId, inside: Summary) -> Option<Summary> {
        let InstKind::Loop { body, continuing, unroll: advice @ (Unroll::Auto | Unroll::Hint) } =
            b.body[id].kind
        else {
            return None;
        };
        let shape = LoopShape::new(&b.body, id)?;
        let counter = shape.counter()?;
        let trips =
            counter.trip_count(b.module, if advice == Unroll::Hint { ASKED } else { INDEXING }.trips)?;
        let size = inside.size * trips as usize;
        let fits = |allowance: Allowance| trips <= allowance.trips && size <= allowance.size;
        let indexes = || indexes_own_array(b, body, shape.local(counter.variable));
        let is_indexing = fits(if self.for_registers { INDEXING } else { SHORT_INDEXING }) && indexes();
        let is_bulky = inside.size >= LONG_TRIP && size > CACHED_INSTS;
        let pays = trips <= 1
            || is_indexing
            || fits(SHORT)
            || self.for_registers && inside.has_unrolled_indexing && fits(AROUND_INDEXING)
            || advice == Unroll::Hint && fits(ASKED) && (!is_bulky || indexes());
        let has_one_end =
            shape.exits.breaks[..] == [counter.leaving] && matches!(b.body[continuing].exit, Exit::Yield(_));
        if !(pays && has_one_end && size <= *self.budget && join_exits(b, body, ExitKind::Continue)) {
            return None;
        }
        *self.budget -= size;
        self.changed = true;
        b.body.insts.reserve(size);
        b.body.locals.reserve(size);
        let results = self.copy_trips(b, id, [body, continuing], counter, trips);
        b.replace_results(id, &results, &mut self.replaced);
        Some(Summary {
            size: size + inside.size,
            has_unrolled_indexing: is_indexing || inside.has_unrolled_indexing,
        })
    }

    /// Appends the trips, and then the last test's way out. Gives the loop's results.
    fn copy_trips(
        &mut self,
        b: &mut Builder,
        id: InstId,
        [body, continuing]: [RegionId; 2],
        counter: Counter,
        trips: u32,
    ) -> Values {
        let head = b.body[body].insts.iter().take_while(|&&inst| inst != counter.test);
        let insts = head.chain(&b.body[counter.leaving].insts).copied().collect();
        let last =
            Region { params: b.body[body].params.clone(), insts, exit: b.body[counter.leaving].exit.clone() };
        let last = b.body.regions.push(last);
        b.body[body].insts.retain(|&inst| inst != counter.test);
        let mut values = b.body[id].args.clone();
        for region in (0..trips).flat_map(|_| [body, continuing]).chain([last]) {
            b.body[region]
                .params
                .iter()
                .zip(values)
                .for_each(|(&param, value)| self.copies[param] = Some(value));
            for position in 0..b.body[region].insts.len() {
                self.copy_or_fold(b, b.body[region].insts[position]);
            }
            values = Values::from_slice(b.body[region].exit.args());
            self.copies.apply(&mut values);
        }
        values
    }

    /// What follows from the counter alone is folded at once, so that no outer loop has to copy it.
    fn copy_or_fold(&mut self, b: &mut Builder, id: InstId) {
        let inst = &b.body[id];
        let constant =
            |value: Value| value.as_local().and_then(|local| self.copies[local]).unwrap_or(value).as_const();
        if let (Some(op), &[x, y], Some(result)) = (inst.op(), &inst.args[..], inst.result())
            && let (Some(x), Some(y), Effects::PURE) = (constant(x), constant(y), op.effects())
            && let Some(folded) = b.module.fold(op, &[x, y], b.body[result].ty)
        {
            self.copies[result] = Some(folded.into());
        } else {
            b.append_copy_of_inst(None, id, &mut self.copies);
        }
    }
}

/// Whether an index that follows from `counter` picks from a computed value, or from a variable that can be split.
fn indexes_own_array(b: &Builder, body: RegionId, counter: Local) -> bool {
    let (mut derived, mut found) = (FxHashSet::from_iter([Value::from(counter)]), false);
    b.body.walk(body, &mut |_, inst| match (inst.op(), &inst.args[..]) {
        (Some(Op::ExtractDynamic), [Value::Local(_), index]) => found |= derived.contains(index),
        (Some(Op::Index), [whole, index]) if derived.contains(index) => {
            found |= matches!(
                b.type_of(b.body.root(*whole)).as_pointer(),
                Some((Space::Function, ty)) if b.module.types.leaves(ty) <= PARTS as u64 || b.module.types.contents(ty).coop_matrices
            );
        }
        (Some(op), args) if op != Op::Load && args.iter().any(|arg| derived.contains(arg)) => {
            derived.extend(inst.result().map(Value::from));
        }
        _ => {}
    });
    found
}
