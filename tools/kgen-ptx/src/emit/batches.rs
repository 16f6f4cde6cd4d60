//! Merges neighbouring loads, and neighbouring stores, into instructions of up to 16 bytes.
//!
//! Straight-line code is cut into *runs*, in which no address waits for a load of the same run. The accesses of
//! a run that fall into one aligned chunk form a *batch*. A batch of loads happens where its first load stood,
//! and one of stores where its last store stood; an access that may overlap keeps them from moving past it.
//! A volatile or coherent access joins no batch, and no access of writable memory passes it.
//!
//! A batch may rest on what only shows at run time: that all its elements are in bounds, or that a pitch is a
//! round number. Its run is then written twice, behind one test: with batches, and an access at a time.

use kiln_ir::{Effects, InstId, Local, Op, Space, Value};
use smallvec::SmallVec;

use super::memory::{Address, StateSpace, pieces};
use super::values::{Leaf, Leaves};
use super::{Emitter, Operands};
use crate::analysis::{Place, WIDEST_ACCESS, is_aliased, is_pinned};
use crate::code::Operand;

/// How many batches may wait for more members at once. This keeps the planning linear.
const MOST_OPEN: usize = 32;

/// Loads, or stores, within one chunk; or a single access of any size.
struct Batch {
    members: SmallVec<[InstId; 4]>,
    is_store: bool,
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
enum Task {
    /// An op that needs nothing from memory in this run.
    Early(InstId),
    Late(InstId),
    Batch(usize),
    /// An access that happens elsewhere, with its batch.
    Moved,
}

#[derive(Default)]
struct Run {
    tasks: Vec<Task>,
    batches: Vec<Batch>,
    /// The batches that can still grow.
    open: Vec<usize>,
}

impl Emitter<'_, '_> {
    /// Translates ops that own no regions.
    pub(super) fn straight_line(&mut self, insts: &[InstId]) {
        for stretch in
            insts.split_inclusive(|&id| self.body[id].op().is_some_and(|op| op.effects().convergent))
        {
            // Parameters come first, so that the addresses which need them do not cut the run.
            let (fixed, rest): (Vec<InstId>, _) = stretch.iter().partition(|&&id| self.is_fixed_load(id));
            self.runs_of(&fixed);
            self.runs_of(&rest);
        }
    }

    /// Whether `id` loads from a constant place in a buffer that does not change.
    fn is_fixed_load(&self, id: InstId) -> bool {
        let inst = &self.body[id];
        inst.op() == Some(Op::Load)
            && self
                .type_of(inst.args[0])
                .as_pointer()
                .is_some_and(|(space, _)| space.is_buffer() && !space.is_writable())
            && self.addresses.path(inst.args[0]).steps.is_empty()
            && !is_pinned(self.module, self.body, inst.args[0])
    }

    fn runs_of(&mut self, insts: &[InstId]) {
        let mut run = Run { tasks: Vec::with_capacity(insts.len()), ..Run::default() };
        self.runs += 1;
        for &id in insts {
            let inst = &self.body[id];
            let effects = inst.op().map_or(Effects::PURE, Op::effects);
            let is_access = matches!(inst.op(), Some(Op::Load | Op::Store))
                && !matches!(self.type_of(inst.args[0]).as_pointer(), Some((Space::Handle, _)));
            if effects.convergent || is_access && self.waits(inst.args[0]) {
                self.emit_run(std::mem::take(&mut run));
                self.runs += 1;
            }
            let is_late = effects != Effects::PURE || inst.args.iter().any(|&arg| self.waits(arg));
            if let Some(result) = inst.result().filter(|_| is_late) {
                self.waits_in_run[result] = self.runs;
            }
            let is_pinned = is_access && is_pinned(self.module, self.body, inst.args[0]);
            if effects.reads && (!is_access || is_pinned) {
                let batches = &run.batches;
                let is_constant = |batch: &Batch| !self.space_of(batch.members[0]).is_writable();
                run.open.retain(|&batch| is_constant(&batches[batch]));
            }
            if is_access {
                self.plan_access(id, !is_pinned, &mut run);
                continue;
            }
            run.tasks.push(if is_late { Task::Late(id) } else { Task::Early(id) });
        }
        self.emit_run(run);
    }

    fn waits(&self, value: Value) -> bool {
        value.as_local().is_some_and(|local| self.waits_in_run[local] == self.runs)
    }

    fn space_of(&self, access: InstId) -> Space {
        self.type_of(self.body[access].args[0]).as_pointer().expect("a pointer").0
    }

    fn place_of(&mut self, access: InstId) -> Place {
        self.addresses.place(self.body[access].args[0])
    }

    fn plan_access(&mut self, id: InstId, may_merge: bool, run: &mut Run) {
        let pointer = self.body[id].args[0];
        let (place, space) = (self.place_of(id), self.space_of(id));
        let (size, is_store) =
            (self.module.types.size(self.pointee(pointer)), self.body[id].op() == Some(Op::Store));
        let width = chunk_width(place);
        let within = place.offset.rem_euclid(width.into());
        let fits = may_merge && (1..=u64::from(width) - within as u64).contains(&size);
        let has_parameters = self.function.params.iter().any(|ty| ty.is_pointer());
        let root = self.body.root(pointer);
        let is_owner = (!has_parameters || space == Space::Workgroup) && !is_aliased(self.module, root);
        let mut access = Batch {
            members: SmallVec::from_elem(id, 1),
            is_store,
            owner: is_owner.then_some(root),
            family: place.family,
            start: place.offset - within,
            bytes: if fits { ((1 << size) - 1) << within } else { 0 },
            overwritten: 0,
            position: run.tasks.len(),
        };
        let Run { tasks, batches, open } = run;
        let is_same_chunk =
            |batch: &Batch| fits && (batch.family, batch.start) == (access.family, access.start);
        let joined = open.iter().copied().find(|&index| {
            let batch = &batches[index];
            let clashes = if is_store { batch.bytes } else { batch.overwritten } & access.bytes != 0;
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
            batch.overwritten |= overlap;
            !batch.is_store || batch.bytes & overlap == 0
        });
        let Some(index) = joined else {
            if fits && size < width.into() {
                open.drain(..(open.len() + 1).saturating_sub(MOST_OPEN));
                open.push(batches.len());
            }
            tasks.push(Task::Batch(batches.len()));
            return batches.push(access);
        };
        let batch = &mut batches[index];
        batch.members.append(&mut access.members);
        batch.bytes |= access.bytes;
        tasks.push(Task::Moved);
        if is_store {
            tasks.swap(std::mem::replace(&mut batch.position, access.position), access.position);
        }
    }

    fn emit_run(&mut self, run: Run) {
        let is_doubtful: Vec<bool> = run.batches.iter().map(|batch| self.is_doubtful(batch)).collect();
        let needs_test = |task: &Task| matches!(*task, Task::Batch(index) if is_doubtful[index]);
        let (Some(first), Some(last)) =
            (run.tasks.iter().position(needs_test), run.tasks.iter().rposition(needs_test))
        else {
            return run.tasks.iter().for_each(|&task| self.emit_task(task, &run, Path::Only));
        };
        // Halves that are stored or packed again at once need never be taken apart, if both versions do that.
        let packs = |task: &&Task| match **task {
            Task::Late(id) => matches!(self.body[id].op(), Some(Op::Construct | Op::Bitcast)),
            _ => true,
        };
        let last = last + run.tasks[last + 1..].iter().take_while(packs).count();
        // The test, and an access at a time, need the indices of all the members.
        let (early, rest): (Vec<Task>, Vec<Task>) =
            run.tasks[first..].iter().partition(|task| matches!(task, Task::Early(_)));
        let doubled = run.tasks[first..=last].iter().filter(|task| !matches!(task, Task::Early(_))).count();
        run.tasks[..first].iter().chain(&early).for_each(|&task| self.emit_task(task, &run, Path::Only));
        self.emit_twice(&rest[..doubled], &run);
        rest[doubled..].iter().for_each(|&task| self.emit_task(task, &run, Path::Only));
    }

    fn emit_twice(&mut self, tasks: &[Task], run: &Run) {
        let mut tests = Vec::new();
        let mut results = Vec::<Local>::new();
        for &task in tasks {
            let insts = match &task {
                Task::Batch(index) => {
                    self.add_tests(&run.batches[*index], &mut tests);
                    &run.batches[*index].members[..]
                }
                Task::Early(id) | Task::Late(id) => std::slice::from_ref(id),
                Task::Moved => &[],
            };
            results.extend(insts.iter().filter_map(|&id| self.body[id].result()));
        }
        let passes = self.all(tests).expect("a doubtful batch has a test");
        let merged = self.either(passes, |this, passed| {
            tasks.iter().for_each(|&task| {
                this.emit_task(task, run, if passed { Path::Tested } else { Path::Singly })
            });
            results.iter().flat_map(|&result| this.values[result].clone()).collect()
        });
        let mut merged = merged.into_iter();
        for result in results {
            self.values[result] = merged.by_ref().take(self.values[result].len()).collect();
        }
    }

    /// Whether the batch can only happen as one after a test.
    fn is_doubtful(&mut self, batch: &Batch) -> bool {
        let index_of = |&member: &InstId| self.doubtful_index(self.body[member].args[0]);
        let is_one_element =
            batch.members[1..].iter().all(|member| index_of(member) == index_of(&batch.members[0]));
        !is_one_element || self.unproven_width(batch).is_some()
    }

    /// The alignment that the batch's widest instruction needs, if that is only hoped for.
    fn unproven_width(&mut self, batch: &Batch) -> Option<u32> {
        let place = self.place_of(batch.members[0]);
        if batch.members.len() == 1 || place.alignment.proven >= place.alignment.hoped.min(4) {
            return None;
        }
        let chunk =
            Address { align: chunk_width(place), ..Address::new(StateSpace::Global, Operand::I64(0)) };
        let widest = pieces(chunk, &self.leaves_of_batch(batch)).map(|piece| piece.bytes).max();
        widest.filter(|&bytes| bytes > 1 << place.alignment.proven)
    }

    fn add_tests(&mut self, batch: &Batch, tests: &mut Vec<Operand>) {
        let mut members = batch.members.clone();
        members.sort_by_cached_key(|&member| self.addresses.place(self.body[member].args[0]).offset);
        let pointers: SmallVec<[Value; 4]> = members
            .iter()
            .map(|&member| self.body[member].args[0])
            .filter(|&pointer| self.doubtful_index(pointer).is_some())
            .collect();
        if let (Some(&lowest), Some(&highest)) = (pointers.first(), pointers.last()) {
            // Unless the array starts where a chunk is sure to, index -1 can be the neighbour of index 0.
            let place = self.addresses.place(lowest);
            let is_hoped = 1u64 << place.alignment.proven < chunk_width(place).into();
            let starts_inside = self.doubtful_index(lowest).is_some_and(|(id, _)| {
                let array = self.module.types.runtime_array(self.module.globals[id].ty);
                array.is_some_and(|(offset, _)| !offset.is_multiple_of(WIDEST_ACCESS))
            });
            tests.extend(self.bounds_test(highest));
            tests.extend((starts_inside || is_hoped).then(|| self.bounds_test(lowest)).flatten());
        }
        if let Some(bytes) = self.unproven_width(batch) {
            let chunk = self.chunk_address(batch);
            tests.push(self.alignment_test(chunk, bytes));
        }
    }

    fn emit_task(&mut self, task: Task, run: &Run, path: Path) {
        match task {
            Task::Early(id) | Task::Late(id) => self.op(id),
            Task::Moved => {}
            Task::Batch(index) => {
                let batch = &run.batches[index];
                self.locate(self.body[batch.members[0]].span);
                if batch.members.len() == 1 || path == Path::Singly && self.is_doubtful(batch) {
                    batch.members.iter().for_each(|&member| self.single_access(member, path));
                } else {
                    self.whole_batch(batch, path);
                }
            }
        }
    }

    fn guard_on(&mut self, path: Path, pointer: Value) -> Option<Operand> {
        if path == Path::Tested { None } else { self.bounds_test(pointer) }
    }

    fn single_access(&mut self, id: InstId, path: Path) {
        let inst = &self.body[id];
        let pointer = inst.args[0];
        let (address, guard, stored) =
            (self.address(pointer), self.guard_on(path, pointer), self.pointee(pointer));
        match inst.result() {
            Some(result) => self.values[result] = self.load_value(address, stored, guard),
            None => self.store_value(address, stored, inst.args[1], guard),
        }
    }

    fn whole_batch(&mut self, batch: &Batch, path: Path) {
        let mut chunk = self.chunk_address(batch);
        if path == Path::Tested {
            chunk.align = self.unproven_width(batch).unwrap_or(chunk.align);
        }
        let guard = self.guard_on(path, self.body[batch.members[0]].args[0]);
        let all = self.leaves_of_batch(batch);
        let position = |leaf: &Leaf| all.partition_point(|other| other < leaf);
        if batch.is_store {
            let mut values = Operands::from_elem(Operand::I32(0), all.len());
            for &member in &batch.members {
                let operands = self.operands(self.body[member].args[1]);
                for (leaf, operand) in self.leaves_in_chunk(batch, member).iter().zip(operands) {
                    values[position(leaf)] = operand;
                }
            }
            return self.store_leaves(chunk, &all, &values, guard);
        }
        let values = self.load_leaves(chunk, &all, guard);
        for &member in &batch.members {
            let own = self.leaves_in_chunk(batch, member).iter().map(|leaf| values[position(leaf)]).collect();
            self.values[self.body[member].results[0]] = own;
        }
    }

    fn chunk_address(&mut self, batch: &Batch) -> Address {
        let first = batch.members[0];
        self.address(self.body[first].args[0]).at(batch.start - self.place_of(first).offset)
    }

    fn leaves_in_chunk(&mut self, batch: &Batch, member: InstId) -> Leaves {
        let (start, mut leaves) = ((self.place_of(member).offset - batch.start) as u32, Leaves::new());
        self.unit.shapes.add_leaves(
            &self.module.types,
            self.pointee(self.body[member].args[0]),
            start,
            &mut leaves,
        );
        leaves
    }

    fn leaves_of_batch(&mut self, batch: &Batch) -> Leaves {
        let mut leaves: Leaves =
            batch.members.iter().flat_map(|&member| self.leaves_in_chunk(batch, member)).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }
}

/// Which version of a run is being written.
#[derive(Clone, Copy, PartialEq)]
enum Path {
    Only,
    /// Every access is in bounds, and every hope holds.
    Tested,
    Singly,
}

fn chunk_width(place: Place) -> u32 {
    1 << place.alignment.hoped.min(4)
}
