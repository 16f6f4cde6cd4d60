//! Expansions of the subgroup ops, into shuffles. Each reads only lanes that are active.

use kiln_ir::{Builder, Builtin, Combiner, Exit, Op, Scan, Type, Value, Values};

use super::Expander;
use crate::lower::scalar_of;

/// In place of a lane's index.
const NO_LANE: u32 = u32::MAX;

impl Expander<'_, '_> {
    pub(super) fn on_subgroup(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let lane = match (op, args) {
            (Op::QuadSwapX | Op::QuadSwapY | Op::QuadSwapDiagonal, &[x]) => {
                let mask = self.b.u32(u32::from(op != Op::QuadSwapY) | u32::from(op != Op::QuadSwapX) << 1);
                return Some(self.op(Op::SubgroupShuffleXor, &[x, mask]));
            }
            (Op::SubgroupElect, _) => {
                let own = self.own_lane();
                let first = self.op(Op::SubgroupBroadcastFirst, &[own]);
                return Some(self.op(Op::Eq, &[own, first]));
            }
            (Op::SubgroupCombine(combiner, scan), &[x]) if scan != Scan::All => {
                return Some(self.scan(combiner, scan, x));
            }
            (Op::SubgroupCombineCluster(combiner), &[x, size]) => {
                return Some(self.cluster(combiner, x, size));
            }
            (Op::SubgroupBroadcast, &[_, lane]) => lane,
            (Op::SubgroupShuffleXor | Op::SubgroupShuffleUp | Op::SubgroupShuffleDown, &[_, amount]) => {
                let step = match op {
                    Op::SubgroupShuffleXor => Op::Xor,
                    Op::SubgroupShuffleUp => Op::Sub,
                    _ => Op::Add,
                };
                let own = self.own_lane();
                self.op(step, &[own, amount])
            }
            (Op::QuadBroadcast, &[_, lane]) => {
                let own = self.own_lane();
                let quad = self.with_bits(Op::And, own, !3);
                self.op(Op::Or, &[quad, lane])
            }
            _ => return None,
        };
        Some(self.op(Op::SubgroupShuffle, &[args[0], lane]))
    }

    /// The active lanes form a list, each linked to the one below. A step takes in what the linked lane has gathered,
    /// and then follows that lane's link.
    fn scan(&mut self, combiner: Combiner, scan: Scan, x: Value) -> Value {
        let (own, size) = (self.own_lane(), self.b.builtin(Builtin::SubgroupSize));
        let neighbour = self.active_lane_below(own);
        let follow = |this: &mut Expander, link: Value| {
            let exists = this.with_bits(Op::Ne, link, NO_LANE.into());
            (exists, this.select(exists, link, own))
        };
        let inclusive = self.for_each_distance(size, &[x, neighbour], |this, _, variables| {
            let (total, link) = (variables[0], variables[1]);
            let (exists, source) = follow(this, link);
            let other = this.op(Op::SubgroupShuffle, &[total, source]);
            let both = this.op(combiner.op(), &[other, total]);
            [this.select(exists, both, total), this.op(Op::SubgroupShuffle, &[link, source])][..].into()
        });
        if scan == Scan::Inclusive {
            return inclusive;
        }
        let (exists, source) = follow(self, neighbour);
        let exclusive = self.op(Op::SubgroupShuffle, &[inclusive, source]);
        let identity = self.b.bits(self.ty(x), combiner.identity(scalar_of(self.ty(x))));
        self.select(exists, exclusive, identity)
    }

    /// A butterfly. All active lanes of an aligned group have its total, so any of the other group's will do.
    fn cluster(&mut self, combiner: Combiner, x: Value, size: Value) -> Value {
        let (own, active) = (self.own_lane(), self.active_lanes());
        self.for_each_distance(size, &[x], |this, distance, variables| {
            let (opposite, group) = (this.op(Op::Xor, &[own, distance]), this.with(Op::Sub, distance, 1.0));
            let last = this.op(Op::Or, &[opposite, group]);
            let end = this.with(Op::Add, last, 1.0);
            let highest = this.highest_lane(active, end);
            let depth = this.sub(last, highest);
            let is_some = this.with_bits(Op::Ne, highest, NO_LANE.into());
            let is_within = this.op(Op::Lt, &[depth, distance]);
            let exists = this.op(Op::And, &[is_some, is_within]);
            let source = this.select(exists, highest, own);
            let other = this.op(Op::SubgroupShuffle, &[variables[0], source]);
            let both = this.op(combiner.op(), &[other, variables[0]]);
            Values::from_elem(this.select(exists, both, variables[0]), 1)
        })
    }

    /// Runs `step` on the variables for 1, 2, 4 and so on, below `end`. Gives the first variable.
    fn for_each_distance(
        &mut self,
        end: Value,
        initial: &[Value],
        step: impl FnOnce(&mut Expander, Value, &[Value]) -> Values,
    ) -> Value {
        let (lacks, ty) = (self.lacks, self.ty(initial[0]));
        let initial = [&[self.b.u32(1)], initial].concat();
        self.b.repeat(&initial, &[ty], |b: &mut Builder, variables| {
            let is_done = b.op(Op::Ge, &[variables[0], end]);
            b.if_then(is_done, |_| Exit::Break(variables[1..2].into()));
            let mut next = step(&mut Expander { b, lacks }, variables[0], &variables[1..]);
            next.insert(0, b.op(Op::Add, &[variables[0], variables[0]]));
            Exit::Continue(next)
        })[0]
    }

    fn own_lane(&mut self) -> Value {
        self.b.builtin(Builtin::SubgroupInvocationIndex)
    }

    fn active_lanes(&mut self) -> Value {
        let always = self.b.bool(true);
        self.op(Op::SubgroupBallot, &[always])
    }

    fn active_lane_below(&mut self, lane: Value) -> Value {
        let active = self.active_lanes();
        self.highest_lane(active, lane)
    }

    /// The highest lane below `end` that is in `ballot`, or [`NO_LANE`].
    fn highest_lane(&mut self, ballot: Value, end: Value) -> Value {
        let (mut highest, zero) = (self.b.u32(NO_LANE), self.b.zero(Type::U32));
        for (word, first) in self.b.parts(ballot).into_iter().zip([0.0, 32.0, 64.0, 96.0]) {
            let raised = self.with(Op::Max, end, first);
            let count = self.with(Op::Sub, raised, first);
            let below = self.op(Op::ExtractBits, &[word, zero, count]);
            let (position, is_some) = (self.op(Op::FirstLeadingBit, &[below]), self.with(Op::Ne, below, 0.0));
            let lane = self.with(Op::Add, position, first);
            highest = self.select(is_some, lane, highest);
        }
        highest
    }
}
