//! Decides which gradients are added with plain stores, and which outputs' gradients are only read.

use kiln_ir::{AtomicOp, InstId, Op, SideTable, Space};
use rustc_hash::FxHashSet;

use crate::accumulate::Sharing;
use crate::analysis::{Cell, Overlap};
use crate::derivatives::{Derivatives, Subject};

/// How many stores on each side of a load are compared with it.
const NEARBY_STORES: usize = 8;

#[derive(Default)]
pub(super) struct SharingPlan {
    is_private: SideTable<InstId, bool>,
    /// The outputs of which a store must clear the gradient, for something before it that has the same place.
    consumed: FxHashSet<Cell>,
    /// The outputs whose gradient is written.
    pub changed: Vec<Cell>,
    /// The axes along which workgroups may all do the same, since the kernel cannot tell them apart and only adds to
    /// its outputs. The first of them then adds the gradient of all to the places of `is_added_once`.
    pub blind_axes: [bool; 3],
    pub is_added_once: SideTable<InstId, bool>,
}

impl SharingPlan {
    pub fn new(overlap: Overlap, subject: &Subject, derivatives: &Derivatives) -> SharingPlan {
        let Overlap { module, code, cells, indices } = overlap;
        let buffers = derivatives.buffers;
        let is_op = |inst: InstId, op: Op| code.body[inst].op() == Some(op);
        let output_stores = buffers.outputs.iter().flat_map(|&cell| cells.stores(cell)).copied();
        let adds_to_output =
            output_stores.clone().any(|it| matches!(code.body[it].op(), Some(Op::Atomic(AtomicOp::Add, _))));
        let mut plain_stores: Vec<InstId> = output_stores.filter(|&store| is_op(store, Op::Store)).collect();
        plain_stores.sort_by_key(|&store| code.position(store));
        let is_own_launch =
            module.functions[subject.func].entry.as_ref().is_some_and(|entry| entry.merged().is_none());
        let calls_readers = code
            .order
            .iter()
            .any(|&inst| code.body[inst].callee().is_some_and(|it| derivatives.reads_input(it)));

        let mut plan = SharingPlan {
            blind_axes: indices.reads_workgroup_id.map(|reads| !reads && adds_to_output),
            ..Default::default()
        };
        for (&cell, accesses) in
            cells.accesses.iter().filter(|&(&cell, _)| subject.activity.is_active_cell(cell))
        {
            let loads: Vec<InstId> =
                accesses.loads.iter().copied().filter(|&load| subject.has_active_result(load)).collect();
            let space = cell.space(module);
            if space.is_buffer() && buffers.outputs.binary_search(&cell).is_ok() {
                let overwrites = accesses
                    .stores
                    .iter()
                    .any(|&store| !matches!(code.body[store].op(), Some(Op::Atomic(AtomicOp::Add, _))));
                let stores_atomically = accesses
                    .stores
                    .iter()
                    .any(|&store| matches!(code.body[store].op(), Some(Op::Atomic(AtomicOp::Store, _))));
                let is_consumed = overwrites
                    && (buffers.is_input(cell)
                        || stores_atomically
                        || !loads.is_empty()
                        || overlap.may_revisit(&accesses.stores));
                plan.consumed.extend(is_consumed.then_some(cell));
                plan.changed.extend((is_consumed || !loads.is_empty()).then_some(cell));
            }
            let are_plain = loads.iter().all(|&load| is_op(load, Op::Load));
            let is_all_here = is_own_launch && are_plain && !(calls_readers && buffers.is_input(cell));
            let (are_private, is_by_position) = match space {
                Space::Function => (true, false),
                _ if !is_all_here => (false, false),
                Space::Workgroup => (overlap.are_private(&loads, None), false),
                _ if mirrors_a_store(overlap, &loads, &plain_stores) => (true, false),
                _ => (overlap.are_private(&loads, Some(indices.reads_workgroup_id)), true),
            };
            for &load in &loads {
                plan.is_private[load] =
                    are_private || is_op(load, Op::Load) && is_stored_too(overlap, load, &accesses.stores);
                plan.is_added_once[load] = are_private && is_by_position && plan.blind_axes != [false; 3];
            }
        }
        plan
    }

    pub fn of(&self, load: InstId) -> Sharing {
        if self.is_private[load] { Sharing::Private } else { Sharing::Shared }
    }

    pub fn is_consumed(&self, output: Cell) -> bool {
        self.consumed.contains(&output)
    }
}

fn nearby<'s>(overlap: Overlap, stores: &'s [InstId], load: InstId) -> &'s [InstId] {
    let at = overlap.code.within(stores, 0..overlap.code.position(load)).len();
    &stores[at.saturating_sub(NEARBY_STORES)..stores.len().min(at + NEARBY_STORES)]
}

/// Whether all of `loads` have the index of a plain store that runs whenever they do. Two invocations with one index
/// would race there, as in `out[f(id)] = g(x[f(id)])`.
fn mirrors_a_store(overlap: Overlap, loads: &[InstId], stores: &[InstId]) -> bool {
    let Some(&first) = loads.first().filter(|_| !overlap.cells.orders_buffers) else { return false };
    nearby(overlap, stores, first).iter().any(|&store| {
        let stored = overlap.address(store);
        let mut varying = stored.indices().filter(|index| index.as_constant().is_none());
        let (Some(index), None) = (varying.next(), varying.next()) else { return false };
        let place = |load: InstId| {
            let address = overlap.address(load);
            let depth = address.indices().position(|own| own == index);
            depth
                .filter(|_| overlap.code.is_under(load, overlap.code.region_of(store)))
                .map(|depth| (address.root(), depth))
        };
        place(first).is_some() && loads.iter().all(|&load| place(load) == place(first))
    })
}

/// Whether the invocation also stores to the place of `load`, with no barrier between. No other can then load it.
fn is_stored_too(overlap: Overlap, load: InstId, stores: &[InstId]) -> bool {
    let Overlap { code, cells, .. } = overlap;
    nearby(overlap, stores, load).iter().any(|&store| {
        let mut around = std::iter::successors(Some(load), |&inner| code.parent(inner));
        let Some(sibling) = around.find(|&inst| code.region_of(inst) == code.region_of(store)) else {
            return false;
        };
        let (extent, at) = (code.extent(sibling), code.position(store));
        code.body[store].op() == Some(Op::Store)
            && code.within(&cells.barriers, extent.start.min(at)..extent.end.max(at)).is_empty()
            && overlap.address(store) == overlap.address(load)
    })
}
