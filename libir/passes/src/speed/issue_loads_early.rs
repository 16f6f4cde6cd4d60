//! Orders a row of instructions so that its loads from buffers are all on their way before anything waits for one.
//!
//! ```text
//! j = c[i]; s += x[j]; k = c[i + 1]; s += x[k]    becomes    j = c[i]; k = c[i + 1]; u = x[j]; v = x[k]; s += u; s += v
//! ```

use kiln_ir::{Body, Effects, Exit, FunctionEffects, InstId, InstKind, Module, Op, Space, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Memory, Places, is_pinned};

/// The most bytes that a thread has on their way from memory, since each four take a register.
pub(super) const MOST_BYTES_AHEAD: u64 = 128;

/// What moving an instruction, or moving past it, has to respect. It includes the regions that it owns.
#[derive(Default)]
struct Footprint {
    operands: SmallVec<[Value; 4]>,
    reads: Places,
    writes: Places,
    /// From buffers.
    bytes_loaded: u64,
    /// It does more than compute and load.
    is_fixed: bool,
    /// It may not end, or leave the region, or other invocations wait in it: nothing moves above it.
    is_fence: bool,
}

/// Gives `insts` in their new order. Of the loads that can move, the first [`MOST_BYTES_AHEAD`] do.
pub(super) fn issue_loads_early(
    module: &Module,
    body: &Body,
    effects: &FunctionEffects,
    insts: &[InstId],
) -> Vec<InstId> {
    let footprints: Vec<Footprint> =
        insts.iter().map(|&id| Footprint::new(module, body, effects, id)).collect();
    let (mut ordered, mut start) = (Vec::with_capacity(insts.len()), 0);
    for stretch in footprints.split_inclusive(|footprint| footprint.is_fence) {
        ordered.extend(order(body, &insts[start..][..stretch.len()], stretch));
        start += stretch.len();
    }
    ordered
}

fn order(body: &Body, insts: &[InstId], footprints: &[Footprint]) -> Vec<InstId> {
    let positions: FxHashMap<InstId, usize> = insts.iter().copied().zip(0..).collect();
    let sources = |position: usize| {
        let defs = footprints[position].operands.iter().filter_map(|operand| body[operand.as_local()?].def);
        defs.filter_map(|def| positions.get(&def).copied())
    };
    // How many loads each instruction waits for in a chain, or `None` if it stays where it is.
    let mut depths: Vec<Option<u32>> = Vec::with_capacity(insts.len());
    let (mut written, mut bytes) = (Places::NONE, 0);
    for (position, footprint) in footprints.iter().enumerate() {
        let is_free = !footprint.is_fixed
            && !written.meets(footprint.reads)
            && (footprint.bytes_loaded == 0 || bytes + footprint.bytes_loaded <= MOST_BYTES_AHEAD);
        let after = |source: usize| Some(depths[source]? + u32::from(footprints[source].bytes_loaded > 0));
        let depth = sources(position).try_fold(0, |deepest, source| Some(after(source)?.max(deepest)));
        depths.push(depth.filter(|_| is_free));
        bytes += depths[position].map_or(0, |_| footprint.bytes_loaded);
        written = written.union(footprint.writes);
    }
    let mut moves = vec![false; insts.len()];
    for position in (0..insts.len()).rev() {
        moves[position] |= depths[position].is_some() && footprints[position].bytes_loaded > 0;
        if moves[position] {
            sources(position).for_each(|source| moves[source] = true);
        }
    }
    let mut order: Vec<usize> = (0..insts.len()).collect();
    order.sort_by_key(|&position| depths[position].filter(|_| moves[position]).unwrap_or(u32::MAX));
    order.into_iter().map(|position| insts[position]).collect()
}

impl Footprint {
    fn new(module: &Module, body: &Body, effects: &FunctionEffects, id: InstId) -> Footprint {
        let mut footprint = Footprint::default();
        footprint.add(module, body, effects, id);
        footprint.is_fixed |= footprint.is_fence;
        footprint
    }

    fn add(&mut self, module: &Module, body: &Body, effects: &FunctionEffects, id: InstId) {
        let inst = &body[id];
        self.operands.extend_from_slice(&inst.args);
        // A function's own variables are never read early, so they need no places of their own.
        let memory = Memory::default();
        match inst.kind {
            InstKind::Loop { .. } => self.is_fence = true,
            InstKind::Op(Op::Load) => match module.type_of(body, inst.args[0]).as_pointer() {
                _ if is_pinned(module, body, inst.args[0]) => self.is_fence = true,
                Some((space @ (Space::Storage(_) | Space::Uniform), stored)) => {
                    self.bytes_loaded += module.types.size(stored);
                    if space.is_writable() {
                        self.reads = self.reads.union(memory.place(module, body, inst.args[0]));
                    }
                }
                pointer => self.is_fixed |= pointer.is_some_and(|(space, _)| space.is_writable()),
            },
            InstKind::Op(op) => {
                let own = effects.of_op(module, body, op, &inst.args);
                self.is_fixed |= own != Effects::PURE;
                self.is_fence |= own.convergent;
                self.writes = self.writes.union(memory.changed_by_op(module, body, effects, inst));
            }
            InstKind::If { .. } | InstKind::Switch { .. } => {
                for arm in inst.regions() {
                    self.is_fence |= !matches!(body[arm].exit, Exit::Yield(_));
                    self.operands.extend_from_slice(body[arm].exit.args());
                    for &inner in &body[arm].insts {
                        self.add(module, body, effects, inner);
                    }
                }
            }
        }
    }
}
