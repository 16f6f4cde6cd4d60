//! Brings variables and workgroup memory back to what they held, for a loop that reads them and is run again.
//!
//! A variable is copied whole. The invocations share out the copy of workgroup memory, and so must all be there. Where
//! they are not, the code gets a [private view](super::private_views) of it.

use kiln_ir::codes::*;
use kiln_ir::{
    Barrier, Body, Builder, Builtin, Diagnostic, Extent, GlobalId, InstId, InstKind, Length, Module, Op,
    RegionId, Scope, Space, Type, TypeKind, Value,
};
use kiln_passes::lower::extent_value;
use kiln_passes::runtime::words::{each_index, when};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Planner;
use super::structure::While;
use crate::analysis::{Cell, setting_of};

/// An invocation's share is copied by a loop if it has more elements.
const UNROLLED_ELEMENTS: u32 = 8;

#[derive(Default)]
pub(super) struct MemoryStates {
    /// The cells that are copied before a loop or a branch, and restored before its backward code.
    pub snapshots: FxHashMap<InstId, Vec<Cell>>,
    shares: FxHashMap<GlobalId, Share>,
}

/// How a workgroup variable is shared out: the invocation `i` has the elements `i`, `i + invocations` and so on.
struct Share {
    /// Of the arrays around the elements, outermost first.
    lengths: Vec<Extent>,
    element: Type,
    /// How many each invocation has.
    count: u32,
}

impl Planner<'_> {
    /// Gives the views that the code must get first.
    pub fn plan_memory_states(&mut self) -> Result<Vec<(InstId, Cell)>, Diagnostic> {
        let (module, code) = (self.overlap.module, self.overlap.code);
        let slices = self.plan.schedules.values().map(|schedule| &schedule.trip).chain([&self.plan.forward]);
        let kept: FxHashSet<InstId> = slices.flat_map(|slice| &slice.insts).copied().collect();
        let kept_stores: FxHashMap<Cell, Vec<InstId>> = (self.overlap.cells.accesses.iter())
            .map(|(&cell, accesses)| {
                (cell, accesses.stores.iter().copied().filter(|it| kept.contains(it)).collect())
            })
            .collect();
        let (mut states, mut views) = (MemoryStates::default(), Vec::new());
        for (&inst, schedule) in code.order.iter().filter_map(|inst| self.plan.schedules.get_key_value(inst))
        {
            for &cell in schedule.trip.outer_cells.keys() {
                let is_carried = schedule.rewind.as_ref().is_some_and(|rewind| rewind.cells.contains(&cell));
                if !is_carried && !self.may_change_from(inst, &kept_stores[&cell]) {
                    continue;
                }
                let is_shared = cell.space(module) == Space::Workgroup;
                let mut around = std::iter::successors(Some(inst), |&inner| code.parent(inner));
                let anchor = around
                    .find(|&it| !is_shared || self.is_run_by_all(code.region_of(it)))
                    .expect("all run the root");
                let is_possible = match (is_carried, anchor == inst) {
                    (true, _) => !is_shared || self.is_run_by_all(code.body[inst].regions()[0]),
                    (false, true) => true,
                    (false, false) => code.within(&kept_stores[&cell], code.extent(anchor)).is_empty(),
                };
                if !is_possible {
                    views.push((anchor, cell));
                    continue;
                }
                self.check_copyable(&mut states, cell, inst)?;
                let cells = states.snapshots.entry(anchor).or_default();
                if !is_carried && !cells.contains(&cell) {
                    cells.push(cell);
                }
            }
        }
        states.snapshots.retain(|_, cells| !cells.is_empty());
        self.plan.memory = states;
        Ok(views)
    }

    /// Whether one of `stores` may run from the start of `inst` to the end of the function, or of the trip that it is in.
    fn may_change_from(&self, inst: InstId, stores: &[InstId]) -> bool {
        let code = self.overlap.code;
        let is_branch = |&outer: &InstId| !matches!(code.body[outer].kind, InstKind::Loop { .. });
        std::iter::successors(Some(inst), |&inner| code.parent(inner).filter(is_branch)).any(|outer| {
            let start = if outer == inst { code.position(inst) } else { code.extent(outer).end };
            !code.within(stores, start..code.extent_of_region(code.region_of(outer)).end).is_empty()
        })
    }

    /// Whether the whole workgroup runs `region` together.
    fn is_run_by_all(&self, region: RegionId) -> bool {
        let code = self.overlap.code;
        let Some(owner) = code.owner(region) else { return true };
        let choice =
            While::of(&code.body, owner).map_or_else(|| code.body[owner].args[0], |shape| shape.condition);
        !code.within(&self.overlap.cells.workgroup_barriers, code.extent_of_region(region)).is_empty()
            || self.uniformity.is_uniform(choice, Scope::Workgroup)
                && self.is_run_by_all(code.region_of(owner))
    }

    fn check_copyable(&self, states: &mut MemoryStates, cell: Cell, inst: InstId) -> Result<(), Diagnostic> {
        let (module, body) = (self.overlap.module, &self.overlap.code.body);
        let is_copyable = match cell {
            Cell::Global(id, _) => {
                let size =
                    module.functions[self.subject.func].entry.as_ref().map(|entry| entry.workgroup_size);
                size.and_then(|size| Share::new(module, id, size))
                    .map(|share| states.shares.insert(id, share))
                    .is_some()
            }
            Cell::Variable(local) => {
                body[local].ty.as_pointer().is_some_and(|(_, ty)| module.types.is_data(ty))
            }
            Cell::Addressed => unreachable!("the host's memory is never restored"),
        };
        if is_copyable { Ok(()) } else { Err(needs_length(module, body, cell, inst)) }
    }
}

pub(super) fn needs_length(module: &Module, body: &Body, cell: Cell, inst: InstId) -> Diagnostic {
    let message =
        format!("the gradient of this loop needs a copy of {}, and so its length", cell.name(module, body));
    let help = "give the override that sizes it with `-D NAME=VALUE`, to `kiln` or `kresolve`";
    Diagnostic::error(E0658, message).at(body[inst].span).help(help)
}

impl Share {
    /// `None` if an override decides how many elements an invocation has.
    fn new(module: &Module, id: GlobalId, workgroup_size: [Extent; 3]) -> Option<Share> {
        let (mut lengths, mut element) = (Vec::new(), module.globals[id].ty);
        while let TypeKind::Array { element: inner, length, .. } = module.types.kind(element) {
            lengths.push(match length {
                Length::Fixed(count) => Extent::Fixed(count),
                Length::Override(id) => Extent::Override(id),
                Length::Runtime => return None,
            });
            element = inner;
        }
        let setting = |id| setting_of(module, id);
        let mut sides = workgroup_size.to_vec();
        let mut elements = 1u32;
        for &length in &lengths {
            let Extent::Override(id) = length else {
                elements = elements.saturating_mul(module.default_extent(length));
                continue;
            };
            // Once the host sets it, the two are equal. Until then each has its own default.
            let side = sides
                .iter()
                .position(|side| matches!(*side, Extent::Override(it) if setting(it) == setting(id)))?;
            let side = module.default_extent(sides.swap_remove(side)).max(1);
            elements = elements.saturating_mul(module.default_extent(length).div_ceil(side).max(1));
        }
        let fewest: u32 =
            sides.iter().map(|side| if let Extent::Fixed(size) = *side { size } else { 1 }).product();
        let element = module.types.plain(element);
        module.types.is_data(element).then_some(Share { lengths, element, count: elements.div_ceil(fewest) })
    }

    /// Visits the invocation's elements, each with its place in the copy.
    fn for_each(
        &self,
        b: &mut Builder,
        global: GlobalId,
        copy: Value,
        visit: impl Fn(&mut Builder, Value, Value),
    ) {
        let product = |b: &mut Builder, extents: &[Extent]| {
            let one = b.u32(1);
            extents.iter().fold(one, |product, &extent| {
                let factor = extent_value(b, extent);
                b.op(Op::Mul, &[product, factor])
            })
        };
        let size = b.module.functions[b.func].entry.as_ref().expect("a kernel").workgroup_size;
        let (invocations, total) = (product(b, &size), product(b, &self.lengths));
        let own = b.builtin(Builtin::LocalInvocationIndex);
        each_index(b, self.count, self.count <= UNROLLED_ELEMENTS, |b, turn| {
            let passed = b.op(Op::Mul, &[turn, invocations]);
            let number = b.op(Op::Add, &[passed, own]);
            let exists = b.op(Op::Lt, &[number, total]);
            when(b, exists, |b| {
                let (mut place, mut rest) = (Value::Global(global), number);
                for depth in 0..self.lengths.len() {
                    let inner = product(b, &self.lengths[depth + 1..]);
                    let index = b.op(Op::Div, &[rest, inner]);
                    (place, rest) = (b.index(place, index), b.op(Op::Rem, &[rest, inner]));
                }
                let held = b.index(copy, turn);
                visit(b, place, held);
            });
        });
    }
}

impl MemoryStates {
    /// A copy reads every element, also those that the kernel never writes.
    pub fn clear_what_is_copied(&self, module: &mut Module) {
        self.shares.keys().for_each(|&id| start_at_zero(module, id));
    }

    /// The type of a copy of `cell`.
    pub fn type_of(&self, module: &mut Module, body: &Body, cell: Cell) -> Type {
        match cell {
            Cell::Variable(local) => module.types.plain(body[local].ty.as_pointer().expect("a variable").1),
            _ => {
                let share = &self.shares[&global_of(cell)];
                module.types.array(share.element, Length::Fixed(share.count))
            }
        }
    }

    /// Copies each cell into the place beside it. A variable is given by its pointer.
    pub fn capture(&self, b: &mut Builder, cells: &[(Value, Value)]) {
        self.transfer(b, cells, |b, place, held| {
            let value = b.load(place);
            b.store(held, value);
        });
    }

    pub fn restore(&self, b: &mut Builder, cells: &[(Value, Value)]) {
        self.transfer(b, cells, |b, place, held| {
            let value = b.load(held);
            b.store(place, value);
        });
    }

    fn transfer(&self, b: &mut Builder, cells: &[(Value, Value)], copy: impl Fn(&mut Builder, Value, Value)) {
        let is_shared = cells.iter().any(|(cell, _)| cell.as_global().is_some());
        let wait = |b: &mut Builder| is_shared.then(|| b.effect(Op::Barrier(Barrier::WORKGROUP), &[]));
        wait(b);
        for &(cell, held) in cells {
            match cell {
                Value::Global(id) => self.shares[&id].for_each(b, id, held, &copy),
                variable => copy(b, variable, held),
            }
        }
        wait(b);
    }
}

pub(super) fn start_at_zero(module: &mut Module, id: GlobalId) {
    let ty = module.types.plain(module.globals[id].ty);
    module.globals[id].init = Some(module.const_zero(ty).into());
}

pub(super) fn global_of(cell: Cell) -> GlobalId {
    let Cell::Global(id, _) = cell else { unreachable!("workgroup memory is a global") };
    id
}
