//! Keeps NVIDIA's driver (580) from taking memory at a constant address for a variable of its own.
//!
//! It then moves a load past a barrier, or past a store through an index; uses an earlier load in place of a later one;
//! and drops a store that only another invocation reads. It does none of that if the address is unknown, or if the
//! access has a branch to itself.
//!
//! It also takes a run-time array to end at the greatest constant index. It then crashes or fails to link if an unrolled loop
//! goes further, and drops a store through an index if later ones seem to cover the array. And for an unrolled loop's
//! index in such an array, it leaves the padding of a struct out of the stride.

use std::collections::BTreeSet;

use kiln_ir::{
    Body, Builder, Global, GlobalId, Inst, InstId, InstKind, Module, Op, RegionId, Rewrite, Space, Type,
    TypeKind, Value, Values,
};
use kiln_passes::analysis::{AccessPath, Selector};
use kiln_text::places::Place;
use rustc_hash::{FxHashMap, FxHashSet};

use super::driver_faults::isolate;
use super::knowledge::{Knowledge, Known, Loops, loop_at};

/// `unknown_zero` is [`add_unknown_zero`](super::add_unknown_zero)'s.
///
/// ```text
/// kept = tile[2]      becomes     kept = tile[2 + always_zero]
/// kept = total        becomes     if (always_zero == 0) kept = total
/// local[i].x = y      becomes     if (always_zero == 0) local[i].x = y
/// ```
pub fn hide_constant_addresses(module: &mut Module, unknown_zero: Value) {
    let (knowledge, indexed) = (Knowledge::of_module(module), Indexed::new(module));
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut search = Search {
            module,
            body,
            known: &knowledge[func],
            indexed: &indexed,
            loops: Vec::new(),
            reads: FxHashMap::default(),
            to_hide: FxHashSet::default(),
            to_isolate: FxHashSet::default(),
        };
        search.region(Body::ROOT, None);
        let Search { to_hide, to_isolate, .. } = search;
        module.rewrite(func, |b, id| {
            if to_hide.contains(&id) {
                hide_address(b, id, unknown_zero)
            } else if to_isolate.contains(&id) {
                isolate(b, id, unknown_zero)
            } else {
                Rewrite::Keep
            }
        });
    }
}

/// The parts of globals that are reached through an index that is no constant.
#[derive(Default)]
struct Indexed {
    written: BTreeSet<Place>,
    /// Where that index is the run-time array's own.
    runtime_arrays: FxHashSet<GlobalId>,
}

impl Indexed {
    fn new(module: &Module) -> Indexed {
        let mut indexed = Indexed::default();
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                let Some(op @ (Op::Load | Op::Store | Op::Atomic(..))) = inst.op() else { return };
                let Some(place) = Place::of(body, inst.args[0]) else { return };
                let path = AccessPath::new(module, body, inst.args[0]);
                if runtime_index(module, &path).is_some_and(|(_, index)| index.as_const().is_none()) {
                    indexed.runtime_arrays.insert(place.global);
                }
                if op != Op::Load && path.is_dynamic() {
                    indexed.written.insert(place);
                }
            });
        }
        indexed
    }
}

/// The run-time array on a path, and the index in it, which comes before any other.
fn runtime_index(module: &Module, path: &AccessPath) -> Option<(Type, Value)> {
    let (step, index) = path.indices().next()?;
    module.types.contents(step.whole).runtime_array.then_some((step.whole, index))
}

/// Whether a step from `whole` takes an element. An index of a lane or a column becomes a choice among constant addresses.
fn is_array(module: &Module, whole: Type) -> bool {
    matches!(module.types.kind(whole), TypeKind::Array { .. })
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
    indexed: &'a Indexed,
    /// Those around the instruction in hand, the outermost first.
    loops: Vec<InstId>,
    reads: FxHashMap<RegionId, Reads>,
    to_hide: FxHashSet<InstId>,
    to_isolate: FxHashSet<InstId>,
}

impl Search<'_> {
    /// `arm` is the innermost branch around `region` that the driver cannot remove.
    fn region(&mut self, region: RegionId, arm: Option<RegionId>) {
        for &id in &self.body[region].insts {
            let inst = &self.body[id];
            match inst.kind {
                InstKind::Op(op @ (Op::Load | Op::Store | Op::Atomic(..)))
                    if self.is_exposed(op, inst.args[0]) =>
                {
                    _ = self.to_hide.insert(id)
                }
                InstKind::Op(Op::Store) if self.may_be_overlooked(inst, arm) => {
                    _ = self.to_isolate.insert(id)
                }
                InstKind::Op(_) => {}
                InstKind::If { .. } | InstKind::Switch { .. }
                    if self.known.of(inst.args[0]) == Known::Never =>
                {
                    inst.regions().into_iter().for_each(|inner| self.region(inner, Some(inner)));
                }
                InstKind::Loop { .. } => {
                    self.loops.push(id);
                    inst.regions().into_iter().for_each(|inner| self.region(inner, arm));
                    self.loops.pop();
                }
                _ => inst.regions().into_iter().for_each(|inner| self.region(inner, arm)),
            }
        }
    }

    /// Whether this is an access to a buffer or to workgroup memory whose address can mislead the driver.
    fn is_exposed(&self, op: Op, pointer: Value) -> bool {
        let Some(place) = Place::of(self.body, pointer) else { return false };
        let element = runtime_index(self.module, &AccessPath::new(self.module, self.body, pointer));
        if element.is_some_and(|(array, index)| self.misleads_about_layout(place.global, array, index)) {
            return true;
        }
        let Global { space, qualifiers, .. } = self.module.globals[place.global];
        let is_at_risk = match (op, space) {
            (Op::Atomic(..), _) => false,
            (Op::Load, Space::Workgroup) => true,
            (_, Space::Storage(_)) if qualifiers.is_coherent() || qualifiers.aliased => true,
            (_, Space::Storage(_)) => {
                (op == Op::Load || element.is_some()) && place.overlaps(&self.indexed.written)
            }
            _ => false,
        };
        is_at_risk && self.may_be_constant(&self.indices(pointer))
    }

    /// Whether this index in the run-time array of `buffer` can give it the wrong length or stride.
    fn misleads_about_layout(&self, buffer: GlobalId, array: Type, index: Value) -> bool {
        let types = &self.module.types;
        match self.module.as_bits(index) {
            Some(constant) => constant > 0 && self.indexed.runtime_arrays.contains(&buffer),
            None => {
                self.may_be_constant(&[index]) && types.as_struct(types.innermost_element(array)).is_some()
            }
        }
    }

    /// Whether the driver may use a load of a variable from before this store in place of one after it. It does that in
    /// straight code, for any array but one of scalars or vectors.
    ///
    /// Here the store is isolated, since to hide the loads' addresses would keep the variable out of registers.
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
                        _ if !self.may_be_constant(&indices) => continue,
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

    /// Those of arrays.
    fn indices(&self, pointer: Value) -> Values {
        let path = AccessPath::new(self.module, self.body, pointer);
        path.indices().filter(|(step, _)| is_array(self.module, step.whole)).map(|(_, index)| index).collect()
    }

    fn may_be_constant(&self, indices: &[Value]) -> bool {
        indices.iter().all(|&index| self.known.of(index) != Known::Never)
    }
}

fn hide_address(b: &mut Builder, access: InstId, unknown_zero: Value) -> Rewrite {
    let mut path = AccessPath::new(b.module, &b.body, b.body[access].args[0]);
    let element = path.steps.iter_mut().find(|step| is_array(b.module, step.whole));
    let Some(Selector::Index(index)) = element.map(|step| &mut step.selector) else {
        return isolate(b, access, unknown_zero);
    };
    let zero = b.load(unknown_zero);
    let zero = b.convert(zero, b.type_of(*index));
    *index = if b.module.as_bits(*index) == Some(0) { zero } else { b.op(Op::Add, &[*index, zero]) };
    b.body[access].args[0] = path.follow(b);
    Rewrite::Keep
}
