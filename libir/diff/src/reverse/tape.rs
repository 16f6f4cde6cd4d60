//! Checkpoints for any number of trips, in arrays of a fixed size.
//!
//! The *near* array is a ring with the state before each trip of the latest block of trips. The *far* array has the
//! state before some of the blocks. A block's number is written in digits of a few bits, and its place there follows
//! from its lowest digit that is not zero. With decimal digits, in the block 324 it holds those of
//!
//! ```text
//! 0    100 200 300    310 320    321 322 323 324
//! ```
//!
//! To go back from 320 to 319, the trips from 310 on are run again, which fills in 311 to 319. So each digit that the
//! number of trips has costs one more run of the loop. Beyond the highest digit, the run starts again from block 0.

use kiln_ir::{Builder, Length, Op, Type, Value};

use super::schedule::Rewind;

/// How many scalars the arrays of one loop, and of all a function's loops, should hold.
const LEAVES_OF_ONE: u64 = 1024;
const LEAVES_OF_ALL: u64 = 4096;
/// A large state gets this many checkpoints all the same, unless they would hold more than so many scalars.
const FEWEST_SLOTS: u64 = 24;
const MOST_LEAVES: u64 = 8192;
const MOST_NEAR_BITS: u32 = 8;
/// A block in registers holds at most so many scalars and trips, and is not worth it for a loop this short.
const REGISTER_LEAVES: u64 = 48;
const MOST_REGISTER_BITS: u32 = 3;
const SHORT_TRIP_BITS: u32 = 5;
const MOST_DIGIT_BITS: u32 = 6;
/// Digits are provided for this many trips, if there is room.
const USUAL_TRIP_BITS: u32 = 23;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// A block has two to this power trips.
    pub near_bits: u32,
    /// `None` if there is only one block.
    far: Option<Digits>,
    /// Whether the near array is filled anew for each block, in code that is unrolled.
    pub is_in_registers: bool,
}

#[derive(Clone, Copy)]
struct Digits {
    bits: u32,
    count: u32,
}

impl Digits {
    /// One for each value but zero of each digit, one for block 0, and one for the latest beyond the highest digit.
    fn slots(self) -> u32 {
        self.count * ((1 << self.bits) - 1) + 2
    }
}

impl Layout {
    /// For a state of so many scalars, in a function with so many loops that have checkpoints.
    pub fn new(leaves: u64, rewind: &Rewind, loops: usize) -> Layout {
        let (leaves, allowance) = (leaves.max(1), LEAVES_OF_ONE.min(LEAVES_OF_ALL / loops as u64));
        let slots = (allowance / leaves).max(FEWEST_SLOTS.min(MOST_LEAVES / leaves)).max(3) as u32;
        let trip_bits =
            rewind.most_trips.map_or(USUAL_TRIP_BITS, |trips| u64::from(trips).next_power_of_two().ilog2());
        let is_in_registers = rewind.is_light && trip_bits > SHORT_TRIP_BITS;
        if rewind.most_trips.is_some() && trip_bits <= slots.ilog2() && !is_in_registers {
            return Layout { near_bits: trip_bits, far: None, is_in_registers };
        }
        let with_blocks_of = |near_bits: u32| {
            let room = if is_in_registers { slots } else { slots - (1 << near_bits) };
            let block_bits = trip_bits - near_bits;
            let widths = (1..=MOST_DIGIT_BITS.min(block_bits)).rev();
            let covering = widths
                .map(|bits| Digits { bits, count: block_bits.div_ceil(bits) })
                .find(|it| it.slots() <= room);
            // Too few digits cost time with the square of the trips, but only once there are that many.
            let far = Some(covering.unwrap_or(Digits { bits: 1, count: room - 2 }));
            (Layout { near_bits, far, is_in_registers }, covering.is_some())
        };
        if is_in_registers {
            return with_blocks_of((REGISTER_LEAVES / leaves).ilog2().min(MOST_REGISTER_BITS)).0;
        }
        let mut by_falling_size = (0..=(slots / 2).ilog2().min(MOST_NEAR_BITS)).rev().map(with_blocks_of);
        by_falling_size
            .find(|&(layout, covers)| covers || layout.near_bits <= 1)
            .expect("the least size is taken")
            .0
    }

    /// The types of the near and the far array for one part of the state.
    pub fn arrays(self, b: &mut Builder, ty: Type) -> (Type, Option<Type>) {
        let mut array = |slots: u32| b.module.types.array(ty, Length::Fixed(slots));
        (array(1 << self.near_bits), self.far.map(|digits| array(digits.slots())))
    }

    pub fn has_far_array(self) -> bool {
        self.far.is_some()
    }

    pub fn near_slot(self, b: &mut Builder, trip: Value) -> Value {
        b.with_number(Op::And, trip, f64::from((1u32 << self.near_bits) - 1))
    }

    /// Whether `trip` is the first of a block. `None` if there is only one block.
    pub fn starts_block(self, b: &mut Builder, trip: Value) -> Option<Value> {
        self.far?;
        let slot = self.near_slot(b, trip);
        Some(b.with_number(Op::Eq, slot, 0.0))
    }

    /// For the first trip of a block.
    pub fn far_slot(self, b: &mut Builder, trip: Value) -> Value {
        let digits = self.far.expect("a far array");
        let (level, shift) = self.lowest_digit(b, trip);
        let digit = b.op(Op::Shr, &[trip, shift]);
        let most = f64::from((1u32 << digits.bits) - 1);
        let (digit, below) = (b.with_number(Op::And, digit, most), b.with_number(Op::Mul, level, most));
        let slot = b.op(Op::Add, &[below, digit]);
        let is_within = b.with_number(Op::Lt, level, digits.count.into());
        let [zero, last] = [0, digits.slots() - 1].map(|slot| b.u32(slot));
        let slot = b.op(Op::Select, &[is_within, slot, last]);
        let is_first = b.op(Op::Eq, &[trip, zero]);
        b.op(Op::Select, &[is_first, zero, slot])
    }

    /// The latest trip before `trip`, which starts a block, that the far array has.
    pub fn checkpoint_before(self, b: &mut Builder, trip: Value) -> Value {
        let (level, shift) = self.lowest_digit(b, trip);
        let [zero, one] = [0, 1].map(|number| b.u32(number));
        let unit = b.op(Op::Shl, &[one, shift]);
        let earlier = b.op(Op::Sub, &[trip, unit]);
        let is_within = b.with_number(Op::Lt, level, self.far.expect("a far array").count.into());
        b.op(Op::Select, &[is_within, earlier, zero])
    }

    /// Which digit of the block's number is the lowest but zeros, and the bit of `trip` at which it starts.
    fn lowest_digit(self, b: &mut Builder, trip: Value) -> (Value, Value) {
        let bits = f64::from(self.far.expect("a far array").bits);
        let zeros = b.op(Op::CountTrailingZeros, &[trip]);
        let zeros = b.with_number(Op::Sub, zeros, self.near_bits.into());
        let level = b.with_number(Op::Div, zeros, bits);
        let shift = b.with_number(Op::Mul, level, bits);
        (level, b.with_number(Op::Add, shift, self.near_bits.into()))
    }
}
