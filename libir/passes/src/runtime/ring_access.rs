//! The device's side of a ring. An access takes a ticket from its end's counter, and the ticket names a slot.
//!
//! Where the ends run one after the other, the far counter stands still. One atomic add then decides everything,
//! and a ticket past the limit is handed back. The counter stays at or past the limit meanwhile, so no other
//! access is misled.
//!
//! Where they may run at once, each slot has a mark that says whose turn it is. An access that waits takes its
//! ticket whatever the state of the pipe. One that only tries takes it by compare-and-swap, and then waits at
//! most for an access that is under way.

use kiln_ir::reflect::End;
use kiln_ir::{
    AtomicOp, Builder, Builtin, Exit, FuncId, GlobalId, Inline, Layout, Member, Module, Op, Ordering, Scalar,
    Type, Value, Values,
};
use smallvec::smallvec;

use super::ring::{ABORT, CAPACITY, HEADER, PATIENCE, STUCK};
use super::words::{arithmetic, choose, from_words, relaxed, to_words, when, with_constant};
use super::{PipeTarget, add_function};

/// How many polls pass between looks at the rest of the ring. A power of two.
const POLLS_PER_CHECK: u32 = 64;

/// One kind of access to one pipe.
pub struct Accessor {
    pub ring: GlobalId,
    pub element: Type,
    pub end: End,
    pub waits: bool,
    pub has_marks: bool,
    /// The private flag to set on giving up. A ring with marks always has one.
    pub gave_up: Option<GlobalId>,
    pub target: PipeTarget,
}

/// The invocations that access a pipe together.
#[derive(Clone, Copy)]
struct Party {
    size: Value,
    /// This invocation's place among them.
    rank: Value,
}

impl Accessor {
    /// Adds `fn(site, element) -> done` for a write, or `fn(site) -> (element, done)` for a read.
    pub fn add_to(&self, module: &mut Module, pipe: &str) -> FuncId {
        let name = format!(
            "{pipe}_{}{}",
            if self.waits { "" } else { "try_" },
            ["write", "read"][self.end as usize]
        );
        let func = if self.end == End::Write {
            add_function(module, name, &[("site", Type::U32), ("element", self.element)], Type::BOOL, |b| {
                self.access(b, b.param(1))
            })
        } else {
            let members = vec![Member::new("element", self.element), Member::new("done", Type::BOOL)];
            let outcome =
                module.types.lay_out_struct(format!("{pipe}Read").into(), members, Layout::Std430, None);
            add_function(module, name, &[("site", Type::U32)], outcome, |b| {
                let place = b.var(self.element, None);
                b.name(place, "element");
                let done = self.access(b, place);
                let element = b.load(place);
                b.construct(outcome, &[element, done])
            })
        };
        module.functions[func].inline = Inline::Always;
        func
    }

    /// `element` is the value to write, or the variable to read into. Gives whether that was done.
    fn access(&self, b: &mut Builder, element: Value) -> Value {
        let capacity = self.header(b, CAPACITY);
        let capacity = b.load(capacity);
        b.name(capacity, "capacity");
        let Some(gave_up) = self.gave_up.filter(|_| self.has_marks) else {
            return self.access_alone(b, element, capacity);
        };
        // Were it to pass its zeros on, other kernels would go on too, and the report would miss their waits.
        let gave_up = b.load(gave_up.into());
        let (goes_on, no) = (b.op(Op::Not, &[gave_up]), b.bool(false));
        choose(b, goes_on, |b| self.access_together(b, element, capacity), no)
    }

    fn access_together(&self, b: &mut Builder, element: Value, capacity: Value) -> Value {
        if self.waits {
            let ticket = self.take_ticket(b, AtomicOp::Add);
            return self.take_turn(b, element, capacity, ticket);
        }
        let (ticket, has_ticket) = self.try_for_ticket(b, capacity);
        let refuse = |b: &mut Builder| {
            // The caller may be trying in a loop, which must end too.
            let is_aborted = self.is_aborted(b);
            when(b, is_aborted, |b| self.give_up(b));
            Exit::yielding(&[b.bool(false)])
        };
        b.if_else(has_ticket, |b| Exit::yielding(&[self.take_turn(b, element, capacity, ticket)]), refuse)[0]
    }

    fn access_alone(&self, b: &mut Builder, element: Value, capacity: Value) -> Value {
        let far = self.far_counter(b);
        let far = b.load(far);
        let ticket = self.take_ticket(b, AtomicOp::Add);
        let (room, none) = (self.room(b, far, capacity, ticket), b.i32(0));
        let done = b.op(Op::Gt, &[room, none]);
        let transfer = |b: &mut Builder| {
            let (slots, index) = (self.header(b, HEADER.len()), slot_index(b, ticket, capacity));
            let slot = b.index(slots, index);
            let (to, value) = if self.end == End::Write { (slot, element) } else { (element, b.load(slot)) };
            b.store(to, value);
            Exit::DONE
        };
        b.if_else(done, transfer, |b| {
            self.take_ticket(b, AtomicOp::Sub);
            if self.waits {
                self.give_up(b);
            }
            Exit::DONE
        });
        done
    }

    /// Moves this end's counter by one for each invocation, and gives this one's ticket.
    fn take_ticket(&self, b: &mut Builder, op: AtomicOp) -> Value {
        let party = self.party(b);
        let first = self.once_per_party(b, Type::U32, |b| {
            let counter = self.header(b, self.end as usize);
            b.op(relaxed(op), &[counter, party.size])
        });
        let ticket = arithmetic(b, Op::Add, first, party.rank);
        b.name(ticket, "ticket")
    }

    /// Gives a ticket, and whether it is this invocation's: only if the pipe has room, or an element, for it.
    fn try_for_ticket(&self, b: &mut Builder, capacity: Value) -> (Value, Value) {
        const GRANT: Type = Type::vector(Scalar::U32, 2);
        let party = self.party(b);
        let grant = self.once_per_party(b, GRANT, |b| {
            b.repeat(&[], &[GRANT], |b, _| {
                // In this order, a pipe that looks full or empty was so at the second load.
                let (counter, far) = (self.header(b, self.end as usize), self.far_counter(b));
                let first = b.op(self.ordered(AtomicOp::Load, Ordering::Acquire), &[counter]);
                let far = b.op(relaxed(AtomicOp::Load), &[far]);
                let (room, none) = (self.room(b, far, capacity, first), b.i32(0));
                let is_refused = b.op(Op::Le, &[room, none]);
                b.if_then(is_refused, |b| Exit::Break(smallvec![b.zero(GRANT)]));
                let room = b.bitcast(room, Type::U32);
                let count = b.op(Op::Min, &[room, party.size]);
                let next = b.op(Op::Add, &[first, count]);
                let found = b.op(relaxed(AtomicOp::CompareExchange), &[counter, first, next]);
                let has_won = b.op(Op::Eq, &[found, first]);
                b.if_then(has_won, |b| Exit::Break(smallvec![b.construct(GRANT, &[first, count])]));
                Exit::Continue(Values::new())
            })[0]
        });
        let (first, count) = (b.extract(grant, 0), b.extract(grant, 1));
        (arithmetic(b, Op::Add, first, party.rank), b.op(Op::Lt, &[party.rank, count]))
    }

    /// Waits until the slot's mark shows that it is `ticket`'s turn, moves the element, and passes the turn on.
    fn take_turn(&self, b: &mut Builder, element: Value, capacity: Value, ticket: Value) -> Value {
        let word_count = b.module.types.natural_stride(self.element).max(1).div_ceil(4);
        let (slots, index) = (self.header(b, HEADER.len()), slot_index(b, ticket, capacity));
        let first_word = with_constant(b, Op::Mul, index, word_count + 1);
        let mut words: Vec<Value> = (0..=word_count)
            .map(|word| {
                let index = with_constant(b, Op::Add, first_word, word);
                b.index(slots, index)
            })
            .collect();
        let mark = words.pop().expect("the last word");
        let lap = b.op(Op::Sub, &[ticket, index]);
        let (turn, next_turn) = if self.end == End::Write {
            let empty = with_constant(b, Op::Shl, lap, 1);
            (empty, with_constant(b, Op::Add, empty, 1))
        } else {
            let (empty, next_lap) = (with_constant(b, Op::Shl, lap, 1), b.op(Op::Add, &[lap, capacity]));
            (with_constant(b, Op::Add, empty, 1), with_constant(b, Op::Shl, next_lap, 1))
        };

        let done = b.var(Type::BOOL, None);
        b.name(done, "done");
        let zero = b.u32(0);
        // The move is inside the loop: lanes in lockstep would else hold their slots until all had one.
        b.repeat(&[zero, zero], &[], |b, variables| {
            let is_done = b.load(done);
            let is_pending = b.op(Op::Not, &[is_done]);
            when(b, is_pending, |b| {
                let found = b.op(self.ordered(AtomicOp::Load, Ordering::Acquire), &[mark]);
                let is_turn = b.op(Op::Eq, &[found, turn]);
                when(b, is_turn, |b| {
                    let seen = self.move_words(b, element, &words);
                    let next_turn = after(b, next_turn, &seen, capacity);
                    b.effect(self.ordered(AtomicOp::Store, Ordering::Release), &[mark, next_turn]);
                    b.store(done, is_turn);
                });
            });
            let mut is_done = b.load(done);
            if self.target.subgroup_lanes.is_some() {
                is_done = b.op(Op::SubgroupAll, &[is_done]);
            }
            b.if_then(is_done, |_| Exit::Break(Values::new()));
            Exit::Continue(self.count_poll(b, variables[0], variables[1]))
        });
        let done = b.load(done);
        let has_failed = b.op(Op::Not, &[done]);
        when(b, has_failed, |b| self.give_up(b));
        done
    }

    /// Gives the new count of polls since the far counter last moved, and that counter. Leaves the loop if the
    /// wait is hopeless.
    fn count_poll(&self, b: &mut Builder, polls: Value, last_seen: Value) -> Values {
        let (polls, zero) = (with_constant(b, Op::Add, polls, 1), b.u32(0));
        let phase = with_constant(b, Op::And, polls, POLLS_PER_CHECK - 1);
        let is_due = b.op(Op::Eq, &[phase, zero]);
        let check = |b: &mut Builder| {
            let (far, patience) = (self.far_counter(b), self.header(b, PATIENCE));
            let (far, patience) = (b.op(relaxed(AtomicOp::Load), &[far]), b.load(patience));
            let stands_still = b.op(Op::Eq, &[far, last_seen]);
            let polls = b.op(Op::Select, &[stands_still, polls, zero]);
            let reasons = [b.op(Op::Gt, &[polls, patience]), self.is_aborted(b)];
            let is_hopeless = b.op(Op::Or, &reasons);
            b.if_then(is_hopeless, |_| Exit::Break(Values::new()));
            Exit::yielding(&[polls, far])
        };
        b.if_else(is_due, check, |_| Exit::yielding(&[polls, last_seen]))
    }

    /// Moves the element by atomics, which no cache holds back. Gives what they returned, if the mark's store has
    /// no other way to come after them.
    fn move_words(&self, b: &mut Builder, element: Value, words: &[Value]) -> Vec<Value> {
        let seen: Vec<Value> = if self.end == End::Write {
            let mut packed = vec![b.u32(0); words.len()];
            pack(b, element, self.element, 0, &mut packed);
            let op = relaxed(if self.target.ordered_atomics { AtomicOp::Store } else { AtomicOp::Exchange });
            words.iter().zip(packed).filter_map(|(&word, bits)| b.emit(op, &[word, bits], None)).collect()
        } else {
            let loaded: Vec<Value> =
                words.iter().map(|&word| b.op(relaxed(AtomicOp::Load), &[word])).collect();
            let value = unpack(b, self.element, 0, &loaded);
            b.store(element, value);
            loaded
        };
        if self.target.ordered_atomics { Vec::new() } else { seen }
    }

    fn give_up(&self, b: &mut Builder) {
        let (stuck, mark) =
            (self.header(b, STUCK + self.end as usize), with_constant(b, Op::Add, b.param(0), 1));
        b.effect(relaxed(AtomicOp::Store), &[stuck, mark]);
        if self.has_marks {
            let abort = self.header(b, ABORT);
            b.effect(relaxed(AtomicOp::Store), &[abort, mark]);
        }
        if let Some(flag) = self.gave_up {
            let yes = b.bool(true);
            b.store(flag.into(), yes);
        }
    }

    fn is_aborted(&self, b: &mut Builder) -> Value {
        let (abort, zero) = (self.header(b, ABORT), b.u32(0));
        let abort = b.op(relaxed(AtomicOp::Load), &[abort]);
        b.op(Op::Ne, &[abort, zero])
    }

    /// How many tickets from `ticket` on need not wait, as an `i32`.
    fn room(&self, b: &mut Builder, far: Value, capacity: Value, ticket: Value) -> Value {
        let limit = if self.end == End::Write { b.op(Op::Add, &[far, capacity]) } else { far };
        let room = b.op(Op::Sub, &[limit, ticket]);
        b.bitcast(room, Type::I32)
    }

    fn party(&self, b: &mut Builder) -> Party {
        let mut party = Party { size: b.u32(1), rank: b.u32(0) };
        let Some(lanes) = self.target.subgroup_lanes else { return party };
        let (present, lane) = (b.bool(true), b.builtin(Builtin::SubgroupInvocationIndex));
        let ballot = b.op(Op::SubgroupBallot, &[present]);
        let (own_bit, own_word) = (b.op(Op::Shl, &[party.size, lane]), with_constant(b, Op::Shr, lane, 5));
        let lower_bits = with_constant(b, Op::Sub, own_bit, 1);
        party.size = party.rank;
        for index in 0..lanes.div_ceil(32).min(4) {
            let word = b.extract(ballot, index);
            let mut lower = b.op(Op::And, &[word, lower_bits]);
            if lanes > 32 {
                let (index, none) = (b.u32(index), b.u32(0));
                let (is_own, is_lower) = (b.op(Op::Eq, &[index, own_word]), b.op(Op::Lt, &[index, own_word]));
                let other = b.op(Op::Select, &[is_lower, word, none]);
                lower = b.op(Op::Select, &[is_own, lower, other]);
            }
            let counts = [word, lower].map(|bits| b.op(Op::CountOnes, &[bits]));
            party = Party {
                size: arithmetic(b, Op::Add, party.size, counts[0]),
                rank: arithmetic(b, Op::Add, party.rank, counts[1]),
            };
        }
        party
    }

    /// Has one of the party work out a value for all.
    fn once_per_party(&self, b: &mut Builder, ty: Type, work: impl FnOnce(&mut Builder) -> Value) -> Value {
        if self.target.subgroup_lanes.is_none() {
            return work(b);
        }
        let (is_first, nothing) = (b.op(Op::SubgroupElect, &[]), b.zero(ty));
        let value = choose(b, is_first, work, nothing);
        b.op(Op::SubgroupBroadcastFirst, &[value])
    }

    fn ordered(&self, op: AtomicOp, ordering: Ordering) -> Op {
        Op::Atomic(op, if self.target.ordered_atomics { ordering } else { Ordering::Relaxed })
    }

    fn far_counter(&self, b: &mut Builder) -> Value {
        self.header(b, 1 - self.end as usize)
    }

    fn header(&self, b: &mut Builder, member: usize) -> Value {
        b.part_pointer(self.ring.into(), member as u32)
    }
}

fn slot_index(b: &mut Builder, ticket: Value, capacity: Value) -> Value {
    let mask = with_constant(b, Op::Sub, capacity, 1);
    b.op(Op::And, &[ticket, mask])
}

/// `value`, but not before `earlier` are known: they are masked with a zero that no compiler can see, since only
/// the host knows that the capacity is a power of two.
fn after(b: &mut Builder, value: Value, earlier: &[Value], capacity: Value) -> Value {
    let Some(all) = earlier.iter().copied().reduce(|all, word| b.op(Op::Or, &[all, word])) else {
        return value;
    };
    let zero = slot_index(b, capacity, capacity);
    let nothing = b.op(Op::And, &[all, zero]);
    b.op(Op::Or, &[value, nothing])
}

/// Adds to `words` the bits that storing `value` as a `stored`, `offset` bytes in, would give them.
fn pack(b: &mut Builder, value: Value, stored: Type, offset: u32, words: &mut [Value]) {
    if stored.as_scalar().is_none() {
        for (part, index) in b.parts(value).into_iter().zip(0..) {
            let (stored, within) = b.module.types.part(stored, index).expect("a part");
            pack(b, part, stored, offset + within, words);
        }
        return;
    }
    for (bits, word) in to_words(b, value).into_iter().zip(&mut words[offset as usize / 4..]) {
        let bits = with_constant(b, Op::Shl, bits, offset % 4 * 8);
        *word = arithmetic(b, Op::Or, *word, bits);
    }
}

fn unpack(b: &mut Builder, stored: Type, offset: u32, words: &[Value]) -> Value {
    if let Some(scalar) = stored.as_scalar() {
        return from_words(b, scalar, words, offset);
    }
    let parts: Vec<Value> = (0..b.module.types.part_count(stored).unwrap_or(0))
        .map(|index| {
            let (part, within) = b.module.types.part(stored, index).expect("a part");
            unpack(b, part, offset + within, words)
        })
        .collect();
    b.construct(b.module.types.plain(stored), &parts)
}
