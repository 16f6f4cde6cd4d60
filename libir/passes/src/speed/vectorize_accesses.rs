//! Makes wide accesses of neighbouring loads, and of neighbouring stores.
//!
//! ```text
//! a = x[4i]; b = x[4i+1]; c = x[4i+2]; d = x[4i+3]    becomes    (a, b, c, d) = LoadWide(x[4i], .., x[4i+3])
//! ```
//!
//! Straight-line code is cut into *runs*, in which no address waits for a load of the same run. The accesses of
//! a run that fall into one aligned chunk form a *batch*. A batch of loads happens where its first load stood,
//! and one of stores where its last store stood; an access that may overlap keeps them from moving past it.
//! A volatile or coherent access joins no batch, and no access of writable memory passes it.
//!
//! Where the alignment holds only if a pitch is a round number, it is tested, and the other arm goes one by one.

use kiln_ir::{Body, Effects, Flags, FuncId, InstId, Local, Module, Op, RegionId, SideTable, Space, Value};
use smallvec::SmallVec;

use super::remarks::{Remarks, Topic};
use super::wide_accesses::{Task, WideAccess, rebuild};
use crate::analysis::{AccessPath, Addresses, Place, WIDEST_ACCESS, is_pinned};

/// How many batches may wait for more members at once. This keeps the planning linear.
const MOST_OPEN: usize = 64;

/// Gives whether anything has changed.
pub(super) fn vectorize_accesses(module: &mut Module, func: FuncId, remarks: &mut Remarks) -> bool {
    let function = &module.functions[func];
    let Some(body) = function.body.as_ref().filter(|body| body.has_op(Body::ROOT, is_access)) else {
        return false;
    };
    let mut planner = Planner {
        module,
        body,
        addresses: Addresses::new(module, func, body),
        has_loose_pointers: function.params.iter().any(|ty| ty.is_pointer()) || module.follows_addresses(),
        waits_in_run: body.locals.side_table(),
        runs: 0,
        remarks,
    };
    let mut plans = Vec::new();
    body.walk_regions(Body::ROOT, &mut |region, _| {
        plans.extend(planner.region(region).map(|tasks| (region, tasks)))
    });
    if plans.is_empty() {
        return false;
    }
    for task in plans.iter().flat_map(|(_, tasks)| tasks) {
        let Task::Wide(wide) = task else { continue };
        remarks.done(Topic::Widening, body[wide.members[0]].span, || {
            let kind = if wide.is_store { "stores" } else { "loads" };
            let condition =
                if wide.is_aligned() { "" } else { ", where their address is a multiple of that" };
            format!("{} {kind} are one of {} bytes{condition}", wide.members.len(), wide.bytes)
        });
    }
    rebuild(module, func, plans);
    true
}

fn is_access(op: Op) -> bool {
    matches!(op, Op::Load | Op::Store)
}

/// Loads, or stores, within one chunk; or a single access of any size.
struct Batch {
    members: SmallVec<[InstId; 4]>,
    is_store: bool,
    is_writable: bool,
    /// Accesses of different owners never overlap. Aliased globals, and all that pointer parameters may reach,
    /// have none.
    owner: Option<Value>,
    family: usize,
    /// The offset of the chunk, in its family.
    start: i64,
    /// A bit for each byte of the chunk that the members touch.
    bytes: u32,
    /// The same for the stores that a later load would have to pass.
    overwritten: u32,
    /// Where in the run it happens.
    position: usize,
}

/// What happens at one position of a run.
#[derive(Clone, Copy)]
enum Slot {
    /// An op that needs nothing from memory in this run.
    Early(InstId),
    Late(InstId),
    Batch(usize),
    /// An access that happens elsewhere, with its batch.
    Moved,
}

#[derive(Default)]
struct Run {
    slots: Vec<Slot>,
    batches: Vec<Batch>,
    /// The batches that can still grow.
    open: Vec<usize>,
}

struct Planner<'a> {
    module: &'a Module,
    body: &'a Body,
    addresses: Addresses<'a>,
    /// Whether any pointer may lead into a global that its root does not name.
    has_loose_pointers: bool,
    /// For each local, the latest run in which it waited for memory.
    waits_in_run: SideTable<Local, u32>,
    runs: u32,
    remarks: &'a mut Remarks,
}

impl Planner<'_> {
    /// `None` if the region stays as it is.
    fn region(&mut self, region: RegionId) -> Option<Vec<Task>> {
        let body = self.body;
        let insts = &body[region].insts;
        insts.iter().filter(|&&id| body[id].op().is_some_and(is_access)).nth(1)?;
        let ends_stretch = |&id: &InstId| body[id].op().is_none_or(|op| op.effects().convergent);
        let mut tasks = Vec::with_capacity(insts.len());
        for stretch in insts.split_inclusive(ends_stretch) {
            // Parameters come first, so that the addresses which need them do not cut the run.
            let (fixed, rest): (Vec<InstId>, Vec<InstId>) =
                stretch.iter().partition(|&&id| self.is_fixed(id));
            self.runs_of(&fixed, &mut tasks);
            self.runs_of(&rest, &mut tasks);
        }
        tasks.iter().any(|task| matches!(task, Task::Wide(_))).then_some(tasks)
    }

    /// Whether `id` is a step to a constant place in a buffer that does not change, or loads from there.
    fn is_fixed(&self, id: InstId) -> bool {
        match (self.body[id].op(), &self.body[id].args[..]) {
            (Some(Op::Load | Op::Member(_)), &[pointer]) | (Some(Op::Index), &[pointer, Value::Const(_)]) => {
                match pointer {
                    Value::Global(id) => {
                        let global = &self.module.globals[id];
                        global.space.is_buffer()
                            && !global.space.is_writable()
                            && !global.qualifiers.is_coherent()
                    }
                    _ => pointer
                        .as_local()
                        .and_then(|it| self.body[it].def)
                        .is_some_and(|def| self.is_fixed(def)),
                }
            }
            _ => false,
        }
    }

    fn runs_of(&mut self, insts: &[InstId], tasks: &mut Vec<Task>) {
        let mut run = Run::default();
        self.runs += 1;
        for &id in insts {
            let inst = &self.body[id];
            let effects = inst.op().map_or(Effects::SYNCHRONIZE, Op::effects);
            let space = inst.op().filter(|&op| is_access(op)).map(|_| self.space_of(inst.args[0]));
            let is_access = space.is_some_and(|space| space != Space::Handle);
            if effects.convergent || is_access && self.waits(inst.args[0]) {
                self.finish(std::mem::take(&mut run), tasks);
                self.runs += 1;
            }
            let is_late = effects != Effects::PURE || inst.args.iter().any(|&arg| self.waits(arg));
            for &result in inst.results.iter().filter(|_| is_late) {
                self.waits_in_run[result] = self.runs;
            }
            let is_pinned = is_access && is_pinned(self.module, self.body, inst.args[0]);
            if effects.reads && (!is_access || is_pinned) {
                run.open.retain(|&batch| !run.batches[batch].is_writable);
            }
            if is_access {
                self.plan_access(id, !is_pinned, &mut run);
            } else {
                run.slots.push(if is_late { Slot::Late(id) } else { Slot::Early(id) });
            }
        }
        self.finish(run, tasks);
    }

    fn waits(&self, value: Value) -> bool {
        value.as_local().is_some_and(|local| self.waits_in_run[local] == self.runs)
    }

    fn is_in_bounds(&self, access: InstId) -> bool {
        let path = AccessPath::new(self.module, self.body, self.body[access].args[0]);
        path.indices().all(|(step, index)| {
            index.as_const().is_some() || self.body[step.inst].flags.contains(Flags::IN_BOUNDS)
        })
    }

    fn space_of(&self, pointer: Value) -> Space {
        self.module.type_of(self.body, pointer).as_pointer().expect("a pointer").0
    }

    fn plan_access(&mut self, id: InstId, may_merge: bool, run: &mut Run) {
        let pointer = self.body[id].args[0];
        let (space, stored) = self.module.type_of(self.body, pointer).as_pointer().expect("a pointer");
        let place = self.addresses.place(pointer);
        let (size, is_store) = (self.module.types.size(stored), self.body[id].op() == Some(Op::Store));
        let width = chunk_width(place);
        let within = place.offset.rem_euclid(width.into());
        let can_be_wide = matches!(space, Space::Storage(_) | Space::Uniform | Space::Workgroup)
            && stored.as_lanes().is_some_and(|(scalar, _)| scalar != kiln_ir::Scalar::Bool);
        let fits = may_merge && can_be_wide && size <= u64::from(width) - within as u64;
        let root = self.body.root(pointer);
        let is_aliased = root.as_global().is_some_and(|id| self.module.globals[id].qualifiers.aliased);
        let mut access = Batch {
            members: SmallVec::from_elem(id, 1),
            is_store,
            is_writable: space.is_writable(),
            owner: (!self.has_loose_pointers && !is_aliased).then_some(root),
            family: place.family,
            start: place.offset - within,
            bytes: if fits { ((1 << size) - 1) << within } else { 0 },
            overwritten: 0,
            position: run.slots.len(),
        };
        let Run { slots, batches, open } = run;
        let is_same_chunk =
            |batch: &Batch| fits && (batch.family, batch.start) == (access.family, access.start);
        let joined = open.iter().copied().find(|&index| {
            let batch = &batches[index];
            let clashes = (batch.bytes | batch.overwritten) & access.bytes != 0;
            batch.is_store == is_store && is_same_chunk(batch) && !clashes
        });
        // The earlier members of a batch of stores come down to here.
        let touched = access.bytes | joined.filter(|_| is_store).map_or(0, |index| batches[index].bytes);
        open.retain(|&index| {
            let batch = &mut batches[index];
            if Some(index) == joined || batch.owner != access.owner || !(is_store || batch.is_store) {
                return true;
            }
            if !fits || batch.family != access.family {
                return false;
            }
            let overlap = if is_same_chunk(batch) { touched } else { 0 };
            if !batch.is_store {
                batch.overwritten |= overlap;
            }
            !batch.is_store || batch.bytes & overlap == 0
        });
        let Some(index) = joined else {
            if fits && size < width.into() {
                open.drain(..(open.len() + 1).saturating_sub(MOST_OPEN));
                open.push(batches.len());
            }
            slots.push(Slot::Batch(batches.len()));
            batches.push(access);
            return;
        };
        let batch = &mut batches[index];
        batch.members.append(&mut access.members);
        batch.bytes |= access.bytes;
        slots.push(Slot::Moved);
        if is_store {
            slots.swap(std::mem::replace(&mut batch.position, access.position), access.position);
        }
    }

    fn finish(&mut self, run: Run, tasks: &mut Vec<Task>) {
        if self.remarks.is_on {
            self.remark_on_neighbours(&run);
        }
        // A batch of loads needs the pointers of all its members.
        let has_moved = run.slots.iter().any(|slot| matches!(slot, Slot::Moved));
        let (early, rest): (Vec<Slot>, Vec<Slot>) =
            run.slots.iter().partition(|slot| has_moved && matches!(slot, Slot::Early(_)));
        let start = tasks.len();
        for slot in early.into_iter().chain(rest) {
            match slot {
                Slot::Early(id) | Slot::Late(id) => tasks.push(Task::Keep(id)),
                Slot::Batch(index) => self.cut(&run.batches[index], tasks),
                Slot::Moved => {}
            }
        }
        self.gather_tested_loads(&mut tasks[start..]);
    }

    /// Says why accesses that lie side by side have stayed single.
    fn remark_on_neighbours(&mut self, run: &Run) {
        let singles = run.batches.iter().filter(|batch| batch.members.len() == 1 && batch.bytes != 0);
        let mut singles: Vec<(&Batch, Place)> =
            singles.map(|batch| (batch, self.addresses.place(self.body[batch.members[0]].args[0]))).collect();
        singles.sort_by_key(|(batch, place)| (batch.is_store, place.family, place.offset));
        for ((batch, place), (next, next_place)) in singles.iter().zip(singles.iter().skip(1)) {
            let size = batch.bytes.count_ones();
            let follows = (next.is_store, next.family, next_place.offset)
                == (batch.is_store, batch.family, place.offset + i64::from(size));
            if follows && size < WIDEST_ACCESS {
                self.remarks.not_done(Topic::Widening, self.body[batch.members[0]].span, || {
                    match batch.start == next.start {
                        true => "an access that may overlap them stands in between".into(),
                        false => format!("their address may be no multiple of {} bytes", 2 * size),
                    }
                });
            }
        }
    }

    /// Brings the loads whose alignment needs a test together, since no load is issued across a branch.
    fn gather_tested_loads(&self, tasks: &mut [Task]) {
        let is_tested = |task: &Task| match task {
            Task::Wide(wide) => {
                !wide.is_aligned() && !self.space_of(self.body[wide.members[0]].args[0]).is_writable()
            }
            Task::Keep(_) => false,
        };
        if let Some(first) = tasks.iter().position(is_tested) {
            tasks[first..].sort_by_key(|task| !is_tested(task));
        }
    }

    /// Covers a batch with as few accesses as its gaps and its alignment allow.
    fn cut(&mut self, batch: &Batch, tasks: &mut Vec<Task>) {
        let (module, body) = (self.module, self.body);
        let mut members: SmallVec<[(InstId, Place); 4]> =
            batch.members.iter().map(|&id| (id, self.addresses.place(body[id].args[0]))).collect();
        members.sort_by_key(|(_, place)| place.offset);
        let size_of = |id: InstId| {
            module
                .type_of(body, body[id].args[0])
                .as_pointer()
                .map_or(0, |(_, stored)| module.types.size(stored))
        };
        let mut rest = &members[..];
        while let [(first, start), ..] = *rest {
            let alignment = start.total_alignment();
            // How many members make up so many bytes without a gap.
            let fill = |bytes: u32| {
                let mut end = start.offset;
                let row = rest.iter().take_while(|&&(id, place)| {
                    let follows = place.offset == end && end < start.offset + i64::from(bytes);
                    end += if follows { size_of(id) as i64 } else { 0 };
                    follows
                });
                let count = row.count();
                let is_whole = count > 1 && end == start.offset + i64::from(bytes);
                // A pair does not repay two branches, one for its alignment and one for its range.
                let is_worth_a_test = count > 2 || self.is_in_bounds(first);
                let aligned = if is_worth_a_test { alignment.speculated } else { alignment.proven };
                (is_whole && bytes.ilog2() <= aligned.into()).then_some((count, bytes))
            };
            let Some((count, bytes)) = [WIDEST_ACCESS, 8, 4].into_iter().find_map(fill) else {
                tasks.push(Task::Keep(first));
                rest = &rest[1..];
                continue;
            };
            tasks.push(Task::Wide(WideAccess {
                members: rest[..count].iter().map(|&(id, _)| id).collect(),
                bytes,
                is_store: batch.is_store,
                doubtful: match bytes.ilog2() <= alignment.proven.into() {
                    true => Vec::new(),
                    false => self.addresses.doubtful_terms(body[first].args[0], bytes),
                },
            }));
            rest = &rest[count..];
        }
    }
}

fn chunk_width(place: Place) -> u32 {
    1 << place.alignment.speculated.min(4)
}
