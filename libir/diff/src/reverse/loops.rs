//! Builds the checkpoints of a loop, and its backward code.

use kiln_ir::{Builder, Combiner, Exit, Flags, InstId, Local, Op, Scan, Type, Unroll, Value, Values};

use super::adjoint::Adjoint;
use super::primal::Purpose;
use super::schedule::{Count, Rewind};
use super::slice::Slice;
use super::structure::{While, repeat, when};
use super::sweep::Sweeper;
use super::tape::Layout;
use crate::tangent;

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

impl Sweeper<'_> {
    pub fn record_loop(&mut self, b: &mut Builder, id: InstId, slice: &Slice) {
        let rewind = self.plan.schedules[&id].rewind.as_ref();
        let Some(rewind) = rewind.filter(|rewind| rewind.has_checkpoints() || rewind.count.is_none()) else {
            self.run_loop(b, id, slice, None);
            return;
        };
        let shape = While::of(self.source(), id).expect("a loop");
        let tape = rewind.has_checkpoints().then(|| self.declare_tape(b, &shape, rewind));
        let save = |this: &Self, b: &mut Builder, trip| {
            tape.iter().for_each(|tape| this.save(b, &shape, rewind, tape, trip))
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
        let shape = While::of(self.source(), id).expect("a loop");
        let Record { count, tape } = self.records.remove(&id).unwrap_or_default();
        let count = match &rewind.count {
            Some(count) => self.count_trips(b, count),
            None => b.load(count.expect("the forward code counts")),
        };
        let most = if rewind.is_in_step {
            b.op(Op::SubgroupCombine(Combiner::Max, Scan::All), &[count])
        } else {
            count
        };
        let (zero, last) = (b.u32(0), b.with_number(Op::Sub, most, 1.0));
        counted_loop(b, zero, most, &[], shape.unroll, |b, done, _| {
            let trip = b.op(Op::Sub, &[last, done]);
            if let Some(tape) = &tape {
                let following = b.with_number(Op::Add, trip, 1.0);
                if let Some(ends_block) = tape.layout.starts_block(b, following) {
                    // The forward code has left the last block in the ring.
                    let is_earlier = b.op(Op::Ne, &[done, zero]);
                    let is_due = b.op(Op::And, &[ends_block, is_earlier]);
                    when(b, Some(is_due), |b| self.refill(b, &shape, rewind, tape, following, count));
                }
            }
            let takes_part = rewind.is_in_step.then(|| b.op(Op::Lt, &[trip, count]));
            when(b, takes_part, |b| {
                if let Some(tape) = &tape {
                    let slot = tape.layout.near_slot(b, trip);
                    let values = self.restore(b, rewind, &tape.near, slot);
                    self.hold_variables(b, &shape, rewind, &values);
                }
                self.hold_counters(b, &shape, &self.plan.schedules[&id].trip, trip);
                self.reverse_trip(b, id, carries);
            });
            Values::new()
        });
    }

    /// Runs the trips before `end` again, from the latest checkpoint, as far as this invocation made them.
    fn refill(
        &mut self,
        b: &mut Builder,
        shape: &While,
        rewind: &Rewind,
        tape: &Tape,
        end: Value,
        count: Value,
    ) {
        let start = tape.layout.checkpoint_before(b, end);
        let end = if rewind.is_in_step { b.op(Op::Min, &[end, count]) } else { end };
        let takes_part = rewind.is_in_step.then(|| b.op(Op::Lt, &[start, count]));
        when(b, takes_part, |b| {
            let slot = tape.layout.far_slot(b, start);
            let initial = self.restore(b, rewind, &tape.far, slot);
            counted_loop(b, start, end, &initial, Unroll::Auto, |b, trip, values| {
                self.hold_variables(b, shape, rewind, values);
                self.hold_counters(b, shape, &rewind.advance, trip);
                self.save(b, shape, rewind, tape, trip);
                self.run(b, &shape.insts(), &rewind.advance, Purpose::Advancing);
                rewind.variables.iter().map(|&at| self.primal(b, shape.next[at])).collect()
            });
        });
    }

    fn declare_tape(&mut self, b: &mut Builder, shape: &While, rewind: &Rewind) -> Tape {
        let source = self.source();
        let mut types: Vec<Type> =
            rewind.variables.iter().map(|&at| source[shape.variables[at]].ty).collect();
        types.extend(rewind.cells.iter().map(|&cell| self.plan.memory.type_of(b.module, source, cell)));
        let leaves = types.iter().map(|&ty| b.module.types.leaves(ty)).sum();
        let mut tape = Tape {
            layout: Layout::new(leaves, rewind.most_trips, self.taped_loops),
            near: Vec::new(),
            far: Vec::new(),
        };
        for ty in types {
            let (near, far) = tape.layout.arrays(b, ty);
            // At the top of the function, where a target that must clear them does so once.
            let mut declare = |ty| {
                let array = self.declare(b, 0, ty, None, Flags::WRITTEN_FIRST);
                b.name(array, "checkpoints")
            };
            tape.near.push(declare(near));
            tape.far.extend(far.map(declare));
        }
        tape
    }

    fn save(&self, b: &mut Builder, shape: &While, rewind: &Rewind, tape: &Tape, trip: Value) {
        let slot = tape.layout.near_slot(b, trip);
        let places: Vec<Value> = tape.near.iter().map(|&array| in_range(b, array, slot)).collect();
        for (&at, &place) in rewind.variables.iter().zip(&places) {
            let value = self.primal(b, shape.variables[at].into());
            b.store(place, value);
        }
        let cells = self.beside_cells(b, rewind, &places);
        self.plan.memory.capture(b, &cells);
        let Some(starts_block) = tape.layout.starts_block(b, trip) else { return };
        when(b, Some(starts_block), |b| {
            let slot = tape.layout.far_slot(b, trip);
            for (&near, &far) in places.iter().zip(&tape.far) {
                let (value, place) = (b.load(near), in_range(b, far, slot));
                b.store(place, value);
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
            let (trip, step) = (b.convert(trip, self.source()[variable].ty), self.primal(b, induction.step));
            let (initial, moved) = (self.primal(b, induction.initial), b.op(Op::Mul, &[trip, step]));
            let value = b.op(induction.op, &[initial, moved]);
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
