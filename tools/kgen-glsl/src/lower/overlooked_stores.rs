//! Keeps NVIDIA's driver (580) from overlooking a store through an index into a variable.
//!
//! In straight code it gives `z` the value of `x` in `x = a[1].m; a[i].m = y; z = a[1].m`, for any array but one of scalars or
//! vectors. A branch around the store ends the straight code, and unlike a hidden address it lets the variable be in registers.

use kiln_ir::{Body, Inst, InstId, InstKind, Module, Op, RegionId, Rewrite, Space, Value, Values};
use kiln_passes::analysis::AccessPath;
use rustc_hash::{FxHashMap, FxHashSet};

use super::driver_faults::isolate;
use super::knowledge::{Knowledge, Known, Loops, array_indices, loop_at};

/// `unknown_zero` is [`add_unknown_zero`](super::add_unknown_zero)'s.
pub fn isolate_overlooked_stores(module: &mut Module, unknown_zero: Value) {
    let knowledge = Knowledge::of_module(module);
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut search = Search {
            module,
            body,
            known: &knowledge[func],
            loops: Vec::new(),
            reads: FxHashMap::default(),
            stores: FxHashSet::default(),
        };
        search.region(Body::ROOT, None);
        let stores = search.stores;
        module.rewrite(
            func,
            |b, id| if stores.contains(&id) { isolate(b, id, unknown_zero) } else { Rewrite::Keep },
        );
    }
}

/// What a region reads of variables, at addresses that may be constant.
#[derive(Default)]
struct Reads {
    has_calls: bool,
    /// For each variable, the loops whose counters are in all those addresses.
    counters: FxHashMap<Value, Loops>,
}

struct Search<'a> {
    module: &'a Module,
    body: &'a Body,
    known: &'a Knowledge,
    /// Those around the instruction in hand, the outermost first.
    loops: Vec<InstId>,
    reads: FxHashMap<RegionId, Reads>,
    stores: FxHashSet<InstId>,
}

impl Search<'_> {
    /// `arm` is the innermost branch around `region` that the driver cannot remove.
    fn region(&mut self, region: RegionId, arm: Option<RegionId>) {
        for &id in &self.body[region].insts {
            let inst = &self.body[id];
            match inst.kind {
                InstKind::Op(op) => {
                    if op == Op::Store && self.may_be_overlooked(inst, arm) {
                        self.stores.insert(id);
                    }
                }
                InstKind::If { .. } | InstKind::Switch { .. } => {
                    let stays = self.known.of(inst.args[0]) == Known::Never;
                    for inner in inst.regions() {
                        self.region(inner, if stays { Some(inner) } else { arm });
                    }
                }
                InstKind::Loop { .. } => {
                    self.loops.push(id);
                    inst.regions().into_iter().for_each(|inner| self.region(inner, arm));
                    self.loops.pop();
                }
            }
        }
    }

    fn may_be_overlooked(&mut self, store: &Inst, arm: Option<RegionId>) -> bool {
        let (root, indices) = (self.body.root(store.args[0]), self.indices(store.args[0]));
        let Some((space @ (Space::Function | Space::Private), ty)) =
            self.module.type_of(self.body, root).as_pointer()
        else {
            return false;
        };
        let is_flat = self.module.types.element(ty).is_some_and(|(element, _)| element.as_lanes().is_some());
        if is_flat || indices.iter().all(|index| index.as_const().is_some()) {
            return false;
        }
        // Whether the region may read the variable at a constant address, unless one of `rolled` stays a loop.
        let reads_constant = |search: &mut Self, region: RegionId, rolled: Loops| {
            let reads = search.reads_in(region);
            reads.counters.get(&root).is_some_and(|counters| counters & rolled == 0)
                || reads.has_calls && space == Space::Private
        };
        if arm.is_some_and(|arm| !reads_constant(self, arm, 0)) {
            return false;
        }
        // The store's address is a constant too, unless one of these loops stays. Then the straight code is inside it.
        let Known::Unrolled(counters) = self.known.of_all(&indices) else { return true };
        (0..self.loops.len()).filter(|&depth| counters & loop_at(depth) != 0).any(|depth| {
            let regions = self.body[self.loops[depth]].regions();
            regions.into_iter().any(|region| reads_constant(self, region, loop_at(depth)))
        })
    }

    fn reads_in(&mut self, region: RegionId) -> &Reads {
        if !self.reads.contains_key(&region) {
            let mut reads = Reads::default();
            self.body.walk(region, &mut |_, inst| {
                let Some(op @ (Op::Load | Op::Call(_))) = inst.op() else { return };
                reads.has_calls |= op != Op::Load;
                for &operand in &inst.args {
                    let indices = self.indices(operand);
                    let counters = match self.known.of_all(&indices) {
                        _ if !self.known.may_be_constant(&indices) => continue,
                        Known::Unrolled(counters) => counters,
                        _ => 0,
                    };
                    *reads.counters.entry(self.body.root(operand)).or_insert(counters) &= counters;
                }
            });
            self.reads.insert(region, reads);
        }
        &self.reads[&region]
    }

    fn indices(&self, pointer: Value) -> Values {
        array_indices(self.module, &AccessPath::new(self.module, self.body, pointer))
    }
}
