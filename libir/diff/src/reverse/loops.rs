//! Builds the checkpoints of a loop, and its backward code.

use kiln_ir::{
    Builder, Combiner, Exit, Flags, InstId, Local, Op, Scan, SideTable, Type, Unroll, Value, Values,
};

use super::adjoint::Adjoint;
use super::primal::Purpose;
use super::schedule::{Count, Lockstep, Rewind};
use super::slice::Slice;
use super::structure::{While, repeat, when};
use super::sweep::Sweeper;
use super::tape::Layout;
use crate::{lanes, tangent};

/// What a loop's forward code leaves for its backward code.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// A variable with the number of trips.
    count: Option<Value>,
    tape: Option<Tape>,
}

/// An array of each kind for each variable of a checkpoint, and then for each cell.
#[derive(Clone)]
struct Tape {
    layout: Layout,
    near: Vec<Value>,
    far: Vec<Value>,
}

/// A loop's active variables, each with the variable that holds its gradient from trip to trip.
type Carries = Vec<(usize, Value)>;

impl<'a> Sweeper<'a> {
    pub fn record_loop(&mut self, b: &mut Builder, id: InstId, slice: &Slice) {
        let rewind = self.plan.schedules[&id].rewind.as_ref();
        let Some(rewind) = rewind.filter(|rewind| rewind.has_checkpoints() || rewind.count.is_none()) else {
            self.run_loop(b, id, slice, None);
            return;
        };
        let shape = While::of(self.source(), id).expect("a loop");
        let tape = rewind.has_checkpoints().then(|| self.declare_tape(b, &shape, rewind));
        let variables: Vec<Value> = rewind.variables.iter().map(|&at| shape.variables[at].into()).collect();
        let save = |this: &Self, b: &mut Builder, trip| {
            let values = this.primals(b, &variables);
            tape.iter().for_each(|tape| this.save(b, rewind, tape, trip, &values));
        };
        let trips = self.run_loop(b, id, slice, Some(&save)).expect("a count");
        let count =
            rewind.count.is_none().then(|| self.declare(b, self.sweep_frame, Type::U32, None, Flags::NONE));
        count.into_iter().for_each(|count| b.store(count, trips));
        self.records.insert(id, Record { count, tape });
    }

    pub fn reverse_loop(&mut self, b: &mut Builder, id: InstId) {
        let (source, schedule) = (self.source(), &self.plan.schedules[&id]);
        let shape = While::of(source, id).expect("a loop");
        let mut gradients = vec![Adjoint::default(); shape.variables.len()];
        for (slot, &result) in source[id].results.iter().enumerate() {
            let gradient = self.take(b, result);
            gradients[shape.variable_of_result(slot)].add(b, gradient);
        }
        let mut carries = Carries::new();
        for at in
            (0..gradients.len()).filter(|&at| self.subject.activity.is_active(shape.variables[at].into()))
        {
            let ty = tangent::type_of(&mut b.module.types, source[shape.variables[at]].ty);
            let last = gradients[at].value(b, ty);
            let carry = b.var(ty, Some(last));
            carries.push((at, self.name_gradient(b, carry, shape.variables[at])));
        }
        match &schedule.rewind {
            None => {
                _ = self.repeat_as(b, id, &schedule.trip, false, |this, b, _, _| {
                    this.reverse_trip(b, id, &carries)
                })
            }
            Some(rewind) => self.rewind(b, id, rewind, &carries),
        }
        for (at, carry) in carries {
            let first = b.load(carry);
            self.accumulate(b, shape.initial[at], first.into());
        }
    }

    /// Needs the variables that the trip's slice has.
    fn reverse_trip(&mut self, b: &mut Builder, id: InstId, carries: &Carries) {
        let (shape, schedule) = (While::of(self.source(), id).expect("a loop"), &self.plan.schedules[&id]);
        let seeds = carries.iter().map(|&(at, carry)| (shape.next[at], b.load(carry).into())).collect();
        self.sweep(b, shape.body, &shape.insts(), &schedule.trip, seeds, &|this, b| {
            for &(at, carry) in carries {
                let gradient = this.take(b, shape.variables[at]);
                if !schedule.sums.contains(&shape.variables[at]) {
                    let gradient = gradient.value(b, b.pointee(carry));
                    b.store(carry, gradient);
                }
            }
        });
    }

    fn rewind(&mut self, b: &mut Builder, id: InstId, rewind: &Rewind, carries: &Carries) {
        let Record { count, tape } = self.records.remove(&id).unwrap_or_default();
        let count = match &rewind.count {
            Some(count) => self.count_trips(b, count),
            None => b.load(count.expect("the forward code counts")),
        };
        match tape {
            Some(tape) if tape.layout.is_in_registers => self.rewind_by_blocks(b, id, &tape, count, carries),
            tape => self.rewind_by_trips(b, id, tape.as_ref(), count, carries),
        }
    }

    fn rewind_of(&self, id: InstId) -> (While<'a>, &'a Rewind) {
        let rewind = self.plan.schedules[&id].rewind.as_ref();
        (While::of(self.source(), id).expect("a loop"), rewind.expect("a loop that is rewound"))
    }

    fn rewind_by_trips(
        &mut self,
        b: &mut Builder,
        id: InstId,
        tape: Option<&Tape>,
        count: Value,
        carries: &Carries,
    ) {
        let (shape, rewind) = self.rewind_of(id);
        let of_subgroup = |b: &mut Builder| b.op(Op::SubgroupCombine(Combiner::Max, Scan::All), &[count]);
        let most = match rewind.lockstep {
            Lockstep::No => count,
            Lockstep::Required => of_subgroup(b),
            Lockstep::ForSpeed => {
                let are_offered = lanes::are_offered(b);
                b.if_else(are_offered, |b| Exit::yielding(&[of_subgroup(b)]), |_| Exit::yielding(&[count]))[0]
            }
        };
        let has_made =
            |b: &mut Builder, trip| (rewind.lockstep != Lockstep::No).then(|| b.op(Op::Lt, &[trip, count]));
        let reverse_trips = |this: &mut Self, b: &mut Builder, start: Value, end: Value| {
            let (zero, trips, last) =
                (b.u32(0), b.op(Op::Sub, &[end, start]), b.with_number(Op::Sub, end, 1.0));
            counted_loop(b, zero, trips, &[], shape.unroll, |b, done, _| {
                let trip = b.op(Op::Sub, &[last, done]);
                let takes_part = has_made(b, trip);
                when(b, takes_part, |b| this.reverse_saved_trip(b, id, tape, trip, carries));
                Values::new()
            });
        };
        let Some(tape) = tape.filter(|tape| tape.layout.has_far_array()) else {
            let first = b.u32(0);
            return reverse_trips(self, b, first, most);
        };
        each_block_backwards(b, tape.layout, most, |b, [start, end], is_earlier| {
            // The forward code has left the last block in the ring.
            when(b, Some(is_earlier), |b| {
                let (checkpoint, end) = (tape.layout.checkpoint_before(b, end), b.op(Op::Min, &[end, count]));
                let takes_part = has_made(b, checkpoint);
                when(b, takes_part, |b| self.run_again(b, id, tape, checkpoint, end));
            });
            let end = b.op(Op::Min, &[end, most]);
            reverse_trips(self, b, start, end);
        });
    }

    /// Each block is run again into a small array, which is only indexed by constants once the loops are unrolled.
    fn rewind_by_blocks(
        &mut self,
        b: &mut Builder,
        id: InstId,
        tape: &Tape,
        count: Value,
        carries: &Carries,
    ) {
        each_block_backwards(b, tape.layout, count, |b, [start, end], is_earlier| {
            let checkpoint = tape.layout.checkpoint_before(b, end);
            let is_further_back = b.op(Op::Lt, &[checkpoint, start]);
            let is_lost = b.op(Op::And, &[is_earlier, is_further_back]);
            when(b, Some(is_lost), |b| {
                let past_start = b.with_number(Op::Add, start, 1.0);
                self.run_again(b, id, tape, checkpoint, past_start);
            });

            // Only the last block can be short. The copy for the others loses its tests.
            let is_whole = b.op(Op::Le, &[end, count]);
            let short = b.region(|b| {
                self.reverse_block(b, id, tape, carries, start, &|b, trip| {
                    let is_made = b.op(Op::Lt, &[trip, count]);
                    b.op(Op::Or, &[is_whole, is_made])
                });
                Exit::DONE
            });
            let whole = b.region(|b| b.append_copy(None, short, &mut SideTable::default()));
            b.push_if(is_whole, whole, short);
        });
    }

    fn reverse_block(
        &mut self,
        b: &mut Builder,
        id: InstId,
        tape: &Tape,
        carries: &Carries,
        start: Value,
        is_made: &dyn Fn(&mut Builder, Value) -> Value,
    ) {
        let (shape, rewind) = self.rewind_of(id);
        let (zero, size) = (b.u32(0), b.u32(1 << tape.layout.near_bits));
        let slot = tape.layout.far_slot(b, start);
        let initial = self.restore(b, rewind, &tape.far, slot);
        let mut states = Vec::new();
        for &value in &initial {
            let (ty, _) = tape.layout.arrays(b, b.type_of(value));
            states.push(b.var(ty, None));
        }
        counted_loop(b, zero, size, &initial, Unroll::Hint, |b, turn, values| {
            for (&array, &value) in states.iter().zip(values) {
                let place = in_range(b, array, turn);
                b.store(place, value);
            }
            let trip = b.op(Op::Add, &[start, turn]);
            let is_made = is_made(b, trip);
            let advanced = b.region(|b| Exit::Yield(self.advance(b, id, trip, values)));
            let unchanged = b.region(|_| Exit::yielding(values));
            b.push_if(is_made, advanced, unchanged)
        });
        counted_loop(b, zero, size, &[], Unroll::Hint, |b, later, _| {
            let last = b.with_number(Op::Sub, size, 1.0);
            let turn = b.op(Op::Sub, &[last, later]);
            let trip = b.op(Op::Add, &[start, turn]);
            let is_made = is_made(b, trip);
            when(b, Some(is_made), |b| {
                let values = self.restore(b, rewind, &states, turn);
                self.hold_variables(b, &shape, rewind, &values);
                self.reverse_saved_trip(b, id, None, trip, carries);
            });
            Values::new()
        });
    }

    /// Without a tape, what a checkpoint would hold is at hand.
    fn reverse_saved_trip(
        &mut self,
        b: &mut Builder,
        id: InstId,
        tape: Option<&Tape>,
        trip: Value,
        carries: &Carries,
    ) {
        let (shape, rewind) = self.rewind_of(id);
        if let Some(tape) = tape {
            let slot = tape.layout.near_slot(b, trip);
            let values = self.restore(b, rewind, &tape.near, slot);
            self.hold_variables(b, &shape, rewind, &values);
        }
        self.hold_counters(b, &shape, &self.plan.schedules[&id].trip, trip);
        self.reverse_trip(b, id, carries);
    }

    /// Runs the trips from `start`, which the far array has, to before `end`, and leaves their checkpoints.
    fn run_again(&mut self, b: &mut Builder, id: InstId, tape: &Tape, start: Value, end: Value) {
        let (_, rewind) = self.rewind_of(id);
        let slot = tape.layout.far_slot(b, start);
        let initial = self.restore(b, rewind, &tape.far, slot);
        counted_loop(b, start, end, &initial, Unroll::Never, |b, trip, values| {
            self.save(b, rewind, tape, trip, values);
            self.advance(b, id, trip, values)
        });
    }

    /// From the variables of one checkpoint to those of the next.
    fn advance(&mut self, b: &mut Builder, id: InstId, trip: Value, values: &[Value]) -> Values {
        let (shape, rewind) = self.rewind_of(id);
        self.hold_variables(b, &shape, rewind, values);
        self.hold_counters(b, &shape, &rewind.advance, trip);
        self.run(b, &shape.insts(), &rewind.advance, Purpose::Advancing);
        rewind.variables.iter().map(|&at| self.primal(b, shape.next[at])).collect()
    }

    fn declare_tape(&mut self, b: &mut Builder, shape: &While, rewind: &Rewind) -> Tape {
        let source = self.source();
        let mut types: Vec<Type> =
            rewind.variables.iter().map(|&at| source[shape.variables[at]].ty).collect();
        types.extend(rewind.cells.iter().map(|&cell| self.plan.memory.type_of(b.module, source, cell)));
        let leaves = types.iter().map(|&ty| b.module.types.leaves(ty)).sum();
        let mut tape =
            Tape { layout: Layout::new(leaves, rewind, self.taped_loops), near: Vec::new(), far: Vec::new() };
        for ty in types {
            let (near, far) = tape.layout.arrays(b, ty);
            // At the top of the function, where a target that must clear them does so once.
            let mut declare = |ty| {
                let array = self.declare(b, 0, ty, None, Flags::WRITTEN_FIRST);
                b.name(array, "checkpoints")
            };
            tape.near.extend((!tape.layout.is_in_registers).then(|| declare(near)));
            tape.far.extend(far.map(declare));
        }
        tape
    }

    /// `values` are the variables'.
    fn save(&self, b: &mut Builder, rewind: &Rewind, tape: &Tape, trip: Value, values: &[Value]) {
        let store = |b: &mut Builder, arrays: &[Value], slot: Value| {
            let places: Vec<Value> = arrays.iter().map(|&array| in_range(b, array, slot)).collect();
            places.iter().zip(values).for_each(|(&place, &value)| b.store(place, value));
            places
        };
        let mut cells = Vec::new();
        if !tape.layout.is_in_registers {
            let slot = tape.layout.near_slot(b, trip);
            let places = store(b, &tape.near, slot);
            cells = self.beside_cells(b, rewind, &places);
            self.plan.memory.capture(b, &cells);
        }
        let Some(starts_block) = tape.layout.starts_block(b, trip) else { return };
        when(b, Some(starts_block), |b| {
            let slot = tape.layout.far_slot(b, trip);
            for (&far, &(_, near)) in store(b, &tape.far, slot)[values.len()..].iter().zip(&cells) {
                let copy = b.load(near);
                b.store(far, copy);
            }
        });
    }

    /// Brings back the cells, and gives the variables.
    fn restore(&self, b: &mut Builder, rewind: &Rewind, arrays: &[Value], slot: Value) -> Values {
        let places: Vec<Value> = arrays.iter().map(|&array| in_range(b, array, slot)).collect();
        let cells = self.beside_cells(b, rewind, &places);
        self.plan.memory.restore(b, &cells);
        places[..rewind.variables.len()].iter().map(|&place| b.load(place)).collect()
    }

    /// Each cell of a checkpoint, with its one of `places`.
    fn beside_cells(&self, b: &mut Builder, rewind: &Rewind, places: &[Value]) -> Vec<(Value, Value)> {
        let cells = rewind.cells.iter().map(|&cell| self.whole_cell(b, cell));
        cells.zip(places[rewind.variables.len()..].iter().copied()).collect()
    }

    fn hold_variables(&mut self, b: &mut Builder, shape: &While, rewind: &Rewind, values: &[Value]) {
        rewind
            .variables
            .iter()
            .zip(values)
            .for_each(|(&at, &value)| self.hold(b, shape.variables[at], value));
    }

    fn hold_counters(&mut self, b: &mut Builder, shape: &While, slice: &Slice, trip: Value) {
        let is_needed = |variable: &&Local| slice.locals.contains(variable);
        for &variable in shape.variables.iter().filter(is_needed) {
            let Some(induction) = self.subject.code.induction(variable) else { continue };
            let (initial, step) = (self.primal(b, induction.initial), self.primal(b, induction.step));
            let value = induction.after(b, trip, initial, step);
            self.hold(b, variable, value);
        }
    }

    fn count_trips(&self, b: &mut Builder, count: &Count) -> Value {
        let (initial, bound) = (self.primal(b, count.initial), self.primal(b, count.bound));
        let is_entered = b.op(count.comparison, &[initial, bound]);
        let ends =
            if matches!(count.comparison, Op::Lt | Op::Le) { [bound, initial] } else { [initial, bound] };
        let distance = b.op(Op::Sub, &ends);
        let unsigned = b.type_of(distance).as_scalar().expect("a counter").unsigned().ty();
        let distance = b.bitcast(distance, unsigned);
        let (is_strict, step) = (matches!(count.comparison, Op::Lt | Op::Gt), b.bits(unsigned, count.step));
        let to_last = b.with_number(Op::Sub, distance, f64::from(is_strict));
        let later = b.op(Op::Div, &[to_last, step]);
        let later = b.convert(later, Type::U32);
        let (trips, none) = (b.with_number(Op::Add, later, 1.0), b.u32(0));
        b.op(Op::Select, &[is_entered, trips, none])
    }
}

/// Gives `visit` the first trip of each block that holds some of `trips`, that of the next, and whether it is not the last.
fn each_block_backwards(
    b: &mut Builder,
    layout: Layout,
    trips: Value,
    visit: impl FnOnce(&mut Builder, [Value; 2], Value),
) {
    let (zero, size) = (b.u32(0), b.u32(1 << layout.near_bits));
    let rounded_up = b.with_number(Op::Add, trips, f64::from((1u32 << layout.near_bits) - 1));
    let blocks = b.op(Op::Div, &[rounded_up, size]);
    counted_loop(b, zero, blocks, &[], Unroll::Never, |b, done, _| {
        let left = b.op(Op::Sub, &[blocks, done]);
        let end = b.op(Op::Mul, &[left, size]);
        let (start, is_earlier) = (b.op(Op::Sub, &[end, size]), b.op(Op::Ne, &[done, zero]));
        visit(b, [start, end], is_earlier);
        Values::new()
    });
}

fn in_range(b: &mut Builder, array: Value, index: Value) -> Value {
    b.flags = Flags::IN_BOUNDS;
    let place = b.index(array, index);
    b.flags = Flags::NONE;
    place
}

/// `for counter in start..end`, with further variables that `trip` takes and gives.
fn counted_loop(
    b: &mut Builder,
    start: Value,
    end: Value,
    initial: &[Value],
    unroll: Unroll,
    trip: impl FnOnce(&mut Builder, Value, &[Value]) -> Values,
) {
    repeat(b, &[&[start], initial].concat(), &[], unroll, |b, variables| {
        let goes_on = b.op(Op::Lt, &[variables[0], end]);
        b.if_else(goes_on, |_| Exit::DONE, |_| Exit::Break(Values::new()));
        let mut next = trip(b, variables[0], &variables[1..]);
        next.insert(0, b.with_number(Op::Add, variables[0], 1.0));
        Exit::Continue(next)
    });
}
