//! Finds data that invocations hand to each other through a flag, which only fences can order.
//!
//! ```text
//! release:   data[i] = x;  fence;  atomicAdd(flag, 1)
//! acquire:   if atomicLoad(flag) == n { fence;  y = data[j] }
//! ```
//!
//! WGSL's atomics are relaxed, and its only fences are the workgroup's barriers. A fence beside a barrier is
//! how any source orders a workgroup's own accesses: the barrier takes it over, and the data is made coherent. A
//! handoff that counts on a fence with no barrier is refused. All other fences order nothing that a barrier does not.
//!
//! The search follows the text of an entry point, into calls and twice round loops, and ignores conditions.
//!
//! Needs: no pointer to a global is passed to a function.

use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::{
    Barrier, Body, Diagnostic, FuncId, GlobalId, Inst, InstKind, Local, Module, Op, RegionId, Scope,
    SideTable, Space, Span, Value,
};
use rustc_hash::FxHashMap;

use super::qualifiers::check_coherent;
use kiln_text::places::{Place, loads_handle, overlap};

pub fn check_handoffs(module: &mut Module) -> Result<(), Diagnostic> {
    let is_fence = |op| matches!(op, Op::Barrier(barrier) if !barrier.waits);
    if !module.has_op(is_fence) {
        return Ok(());
    }
    let mut coherent = BTreeSet::<GlobalId>::new();
    for (entry, ..) in module.entry_points() {
        let across = Search::run(module, entry, Scope::Device);
        let bare_release = across.handed(&across.released_bare, &across.acquired).next();
        let bare_acquire = across.handed(&across.released, &across.acquired_bare).next();
        if let Some(place) = bare_release.or(bare_acquire) {
            return Err(across
                .refusal(place, "between workgroups")
                .help("launch once to write it, and again to read it"));
        }
        for place in across.handed(&across.released, &across.acquired) {
            check_coherent(module, place)?;
            coherent.insert(place.global);
        }

        let within = Search::run(module, entry, Scope::Workgroup);
        if let Some(place) = within.handed(&within.released_bare, &within.acquired_bare).next() {
            return Err(within
                .refusal(place, "without a barrier")
                .help("put a workgroup barrier after the fence"));
        }
    }
    for id in coherent {
        module.globals[id].qualifiers.coherent = true;
    }
    Ok(())
}

/// "Bare" means with no workgroup barrier since the fence.
struct Search<'m> {
    module: &'m Module,
    /// Among whom the data is handed.
    scope: Scope,
    /// The `bare_fence` and `is_acquire_bare` that each function has left, by the state in which it was entered.
    outcomes: FxHashMap<(FuncId, Progress), (Option<Span>, bool)>,
    uses: SideTable<FuncId, Option<SideTable<Local, u32>>>,
    is_in_loop: bool,

    written: BTreeSet<Place>,
    /// Written, and then fenced.
    fenced: BTreeSet<Place>,
    /// Fenced, and then a flag was set.
    released: BTreeSet<Place>,
    released_bare: BTreeSet<Place>,
    flags_set: BTreeSet<Place>,

    flags_read: BTreeSet<Place>,
    /// Whether a fence has followed the read of a flag.
    has_acquired: bool,
    /// Read after that.
    acquired: BTreeSet<Place>,
    acquired_bare: BTreeSet<Place>,
    /// What is read or written other than as a flag.
    plain: BTreeSet<Place>,

    bare_fence: Option<Span>,
    is_acquire_bare: bool,
    /// The first bare fence that was part of a release or an acquire.
    culprit: Option<Span>,
}

/// Tells one state of the search from another. Its sets only grow, so their sizes are enough.
type Progress = (usize, [bool; 4]);

impl<'m> Search<'m> {
    fn run(module: &'m Module, entry: FuncId, scope: Scope) -> Search<'m> {
        let mut search = Search {
            module,
            scope,
            outcomes: FxHashMap::default(),
            uses: SideTable::default(),
            is_in_loop: false,
            written: BTreeSet::new(),
            fenced: BTreeSet::new(),
            released: BTreeSet::new(),
            released_bare: BTreeSet::new(),
            flags_set: BTreeSet::new(),
            flags_read: BTreeSet::new(),
            has_acquired: false,
            acquired: BTreeSet::new(),
            acquired_bare: BTreeSet::new(),
            plain: BTreeSet::new(),
            bare_fence: None,
            is_acquire_bare: false,
            culprit: None,
        };
        search.function(entry);
        search
    }

    /// The places in both sets that a flag guards. One atomic needs no fence to be in order with itself.
    fn handed<'a>(
        &'a self,
        released: &'a BTreeSet<Place>,
        acquired: &'a BTreeSet<Place>,
    ) -> impl Iterator<Item = &'a Place> {
        overlap(released, acquired).filter(|&place| {
            let mut flags = self.flags_set.intersection(&self.flags_read);
            flags.any(|flag| flag != place || self.plain.contains(place))
        })
    }

    fn refusal(&self, place: &Place, how: &str) -> Diagnostic {
        let global = &self.module.globals[place.global];
        Diagnostic::error(E0747, format!("WGSL has no fence that orders memory {how}"))
            .at(self.culprit.unwrap_or(Span::NONE))
            .note_at(
                global.span,
                format!("`{}` is written before a flag is set, and read once it is seen", global.name),
            )
    }

    fn function(&mut self, func: FuncId) {
        let Some(body) = &self.module.functions[func].body else { return };
        let key = (func, self.progress());
        if let Some(&outcome) = self.outcomes.get(&key) {
            (self.bare_fence, self.is_acquire_bare) = outcome;
            return;
        }
        self.uses[func].get_or_insert_with(|| body.use_counts());
        self.region(func, body, Body::ROOT);
        self.outcomes.insert(key, (self.bare_fence, self.is_acquire_bare));
    }

    fn progress(&self) -> Progress {
        let releasing = [&self.written, &self.fenced, &self.released, &self.released_bare, &self.flags_set];
        let acquiring = [&self.flags_read, &self.acquired, &self.acquired_bare, &self.plain];
        let size = releasing.into_iter().chain(acquiring).map(BTreeSet::len).sum();
        (size, [self.is_in_loop, self.has_acquired, self.bare_fence.is_some(), self.is_acquire_bare])
    }

    fn region(&mut self, func: FuncId, body: &Body, region: RegionId) {
        let mut follows_barrier = false;
        for inst in body[region].insts.iter().map(|&id| &body[id]) {
            let is_barrier =
                matches!(inst.op(), Some(Op::Barrier(Barrier { waits: true, scope: Scope::Workgroup, .. })));
            let is_part_of_barrier = std::mem::replace(&mut follows_barrier, is_barrier)
                && matches!(inst.op(), Some(Op::Barrier(fence)) if !fence.waits);
            if let InstKind::Op(op) = inst.kind {
                self.op(func, body, op, inst);
                if is_part_of_barrier {
                    self.pass_barrier();
                }
                continue;
            }
            // Going twice round the outermost loop also goes twice through those inside it.
            let is_outermost = !self.is_in_loop && matches!(inst.kind, InstKind::Loop { .. });
            self.is_in_loop |= is_outermost;
            for _ in 0..=u8::from(is_outermost) {
                for inner in inst.regions() {
                    self.region(func, body, inner);
                }
            }
            self.is_in_loop &= !is_outermost;
        }
    }

    fn op(&mut self, func: FuncId, body: &Body, op: Op, inst: &Inst) {
        match op {
            Op::Call(callee) => return self.function(callee),
            Op::Barrier(barrier) if !barrier.waits => return self.fence(barrier, inst.span),
            Op::Barrier(Barrier { scope: Scope::Workgroup, .. }) | Op::WorkgroupUniformLoad => {
                return self.pass_barrier();
            }
            _ if loads_handle(self.module, body, inst) => return,
            _ => {}
        }
        let Some(pointer) = op.row().writes.or(op.row().reads).map(|operand| inst.args[operand]) else {
            return;
        };
        let Some(place) = Place::of(body, pointer).filter(|place| self.is_shared(place)) else { return };
        let is_coherent = self.module.globals[place.global].qualifiers.is_coherent();
        let is_flag =
            matches!(op, Op::Atomic(..)) || is_coherent && is_fixed_scalar(self.module, body, pointer);
        if !is_flag {
            self.plain.insert(place.clone());
        }
        let uses = self.uses[func].as_ref();
        if inst.result().is_some_and(|result| uses.is_some_and(|uses| uses[result] > 0)) {
            self.read(&place, is_flag, is_coherent);
        }
        if op.row().writes.is_some() {
            self.write(place, is_flag);
        }
    }

    fn pass_barrier(&mut self) {
        self.bare_fence = None;
        self.is_acquire_bare = false;
    }

    fn is_shared(&self, place: &Place) -> bool {
        match self.module.globals[place.global].space {
            Space::Workgroup => self.scope == Scope::Workgroup,
            Space::Handle => true,
            space => space.is_shared(),
        }
    }

    fn fence(&mut self, fence: Barrier, span: Span) {
        let reaches_out = fence.scope == Scope::Device && (fence.storage || fence.textures);
        if self.scope == Scope::Device && !reaches_out {
            return;
        }
        self.fenced.clone_from(&self.written);
        self.bare_fence = Some(span);
        self.has_acquired = !self.flags_read.is_empty();
        self.is_acquire_bare = self.has_acquired;
    }

    fn read(&mut self, place: &Place, is_flag: bool, is_coherent: bool) {
        // GLSL code often leaves out the reader's fence, and counts on `coherent`.
        if self.has_acquired || is_coherent && !self.flags_read.is_empty() {
            self.acquired.insert(place.clone());
        }
        if self.is_acquire_bare {
            self.acquired_bare.insert(place.clone());
            self.culprit = self.culprit.or(self.bare_fence);
        }
        if is_flag {
            self.flags_read.insert(place.clone());
        }
    }

    fn write(&mut self, place: Place, is_flag: bool) {
        if is_flag && !self.fenced.is_empty() {
            self.flags_set.insert(place.clone());
            self.released.extend(self.fenced.iter().cloned());
            if self.bare_fence.is_some() {
                self.released_bare.extend(self.fenced.iter().cloned());
                self.culprit = self.culprit.or(self.bare_fence);
            }
        }
        self.written.insert(place);
    }
}

/// Whether `pointer` leads every invocation to one scalar.
fn is_fixed_scalar(module: &Module, body: &Body, mut pointer: Value) -> bool {
    let is_scalar =
        module.type_of(body, pointer).as_pointer().is_some_and(|(_, ty)| ty.as_scalar().is_some());
    while let Some((Op::Member(_) | Op::Index, &[base] | &[base, Value::Const(_)])) = body.def_op(pointer) {
        pointer = base;
    }
    is_scalar && pointer.as_global().is_some()
}
