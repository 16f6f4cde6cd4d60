//! Subgroup ops, on the lanes in `Emitter::lanes`.

use kiln_ir::{Combiner, Op, Scalar, Scan, Value};
use smallvec::smallvec;

use super::atomics::operation;
use super::{Emitter, Operands, WARP_SIZE};
use crate::code::Class::{B16, B32, Pred};
use crate::code::{Operand, compute, emit};

pub const FULL_WARP: Operand = Operand::I32(-1);

/// How `shfl` picks the lane to read.
#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Index,
    Xor,
    Up,
    Down,
}

/// The powers of two below `size`.
fn distances(size: u32) -> impl DoubleEndedIterator<Item = Operand> {
    (0..size.ilog2()).map(|step| Operand::I32(1 << step))
}

impl Emitter<'_, '_> {
    pub(super) fn subgroup_op(&mut self, op: Op, args: &[Value]) -> Operands {
        let Some(&first) = args.first() else { return smallvec![self.is_first_lane()] };
        let (values, scalar) =
            (self.operands(first), self.type_of(first).scalar().expect("a scalar or a vector"));
        let pick = match op {
            Op::SubgroupAll | Op::SubgroupAny => {
                let (verdict, mode) =
                    (self.code.register(Pred), if op == Op::SubgroupAll { "all" } else { "any" });
                emit!(self, "vote.sync.{mode}.pred {verdict}, {}, {}", values[0], self.lanes);
                return smallvec![verdict];
            }
            Op::SubgroupBallot => {
                return smallvec![self.ballot(values[0]), Operand::I32(0), Operand::I32(0), Operand::I32(0)];
            }
            Op::SubgroupCombine(combiner, scan) => {
                return values
                    .iter()
                    .map(|&value| self.combine(combiner, scan, WARP_SIZE, scalar, value))
                    .collect();
            }
            Op::SubgroupCombineCluster(combiner) => {
                let size = self.module.as_bits(args[1]).map_or(WARP_SIZE, |size| WARP_SIZE.min(size as u32));
                return values
                    .iter()
                    .map(|&value| self.combine(combiner, Scan::All, size, scalar, value))
                    .collect();
            }
            Op::SubgroupBroadcastFirst | Op::SubgroupBroadcast | Op::SubgroupShuffle => Pick::Index,
            Op::SubgroupShuffleXor => Pick::Xor,
            Op::SubgroupShuffleUp => Pick::Up,
            Op::SubgroupShuffleDown => Pick::Down,
            _ => return self.unspellable_value(op, self.type_of(first)),
        };
        let source = match args.get(1) {
            Some(&source) => self.operand(source),
            None => self.first_lane(),
        };
        values.iter().map(|&value| self.shuffle(pick, value, source)).collect()
    }

    /// The lanes, of those that are here, for which `condition` holds.
    pub(super) fn ballot(&mut self, condition: Operand) -> Operand {
        compute!(self, B32, "vote.sync.ballot.b32 {condition}, {}", self.lanes)
    }

    fn first_lane(&mut self) -> Operand {
        match self.lanes {
            Operand::I32(lanes) => Operand::I32(lanes.trailing_zeros() as i32),
            lanes => self.integer_op(Op::CountTrailingZeros, Scalar::U32, &[lanes]),
        }
    }

    fn is_first_lane(&mut self) -> Operand {
        let (own, first) = (self.lane_index(), self.first_lane());
        compute!(self, Pred, "setp.eq.u32 {own}, {first}")
    }

    fn shuffle(&mut self, pick: Pick, value: Operand, source: Operand) -> Operand {
        let (mode, limit) = [("idx", 31), ("bfly", 31), ("up", 0), ("down", 31)][pick as usize];
        let class = value.class();
        let words =
            if class == B16 { self.regroup(&[value, value], B32) } else { self.regroup(&[value], B32) };
        let mut moved = Operands::new();
        for word in words {
            moved.push(self.code.register(B32));
            emit!(
                self,
                "shfl.sync.{mode}.b32 {}, {word}, {source}, {limit}, {}",
                moved[moved.len() - 1],
                self.lanes
            );
        }
        self.regroup(&moved, class)[0]
    }

    fn has_reduction_instruction(&self, combiner: Combiner, scalar: Scalar) -> bool {
        // Where `ptxas` turns a branch that the whole warp takes into predicates, it gives `redux` the wrong one.
        let may_be_predicated = self.lanes == FULL_WARP && !self.frames.is_empty();
        self.unit.settings.arch.has_ampere_instructions()
            && !may_be_predicated
            && matches!(scalar, Scalar::I32 | Scalar::U32)
            && combiner != Combiner::Mul
    }

    /// Within clusters of `size` lanes.
    fn combine(
        &mut self,
        combiner: Combiner,
        scan: Scan,
        size: u32,
        scalar: Scalar,
        value: Operand,
    ) -> Operand {
        if scan == Scan::All && size == WARP_SIZE && self.has_reduction_instruction(combiner, scalar) {
            let total = self.code.register(B32);
            emit!(self, "redux.sync.{} {total}, {value}, {}", operation(combiner, scalar), self.lanes);
            return total;
        }
        // `min` and `max` of `f16` need sm_80, and in `f32` they give the same.
        if scalar == Scalar::F16 && matches!(combiner, Combiner::Min | Combiner::Max) {
            let wide = self.convert(value, scalar, Scalar::F32);
            let extreme = self.combine(combiner, scan, size, Scalar::F32, wide);
            return self.convert(extreme, Scalar::F32, scalar);
        }
        let value = self.code.in_register(value);
        match self.lanes {
            FULL_WARP => self.combine_full_warp(combiner, scan, size, scalar, value),
            Operand::I32(_) => self.combine_some_lanes(combiner, scan, size, scalar, value),
            lanes => {
                let is_full = compute!(self, Pred, "setp.eq.b32 {lanes}, -1");
                self.either(is_full, |this, is_full| {
                    this.lanes = if is_full { FULL_WARP } else { lanes };
                    let combine = if is_full { Self::combine_full_warp } else { Self::combine_some_lanes };
                    smallvec![combine(this, combiner, scan, size, scalar, value)]
                })[0]
            }
        }
    }

    /// A rounded step, so that every lane of a butterfly gets the same bits.
    pub(super) fn combine_two(
        &mut self,
        combiner: Combiner,
        scalar: Scalar,
        x: Operand,
        y: Operand,
    ) -> Operand {
        match combiner {
            Combiner::Add if scalar.is_float() => {
                compute!(self, x.class(), "add.rn.{} {x}, {y}", scalar.name())
            }
            _ => self.scalar_op(combiner.op(), scalar, &[x, y]),
        }
    }

    fn identity(&mut self, combiner: Combiner, scalar: Scalar) -> Operand {
        self.literal(scalar, combiner.identity(scalar))
    }

    fn combine_full_warp(
        &mut self,
        combiner: Combiner,
        scan: Scan,
        size: u32,
        scalar: Scalar,
        value: Operand,
    ) -> Operand {
        if scan == Scan::All {
            return distances(size).rev().fold(value, |total, distance| {
                let other = self.shuffle(Pick::Xor, total, distance);
                self.combine_two(combiner, scalar, total, other)
            });
        }
        let lane = self.lane_index();
        let below = |this: &mut Self, total, distance| {
            (compute!(this, Pred, "setp.ge.u32 {lane}, {distance}"), this.shuffle(Pick::Up, total, distance))
        };
        let inclusive = distances(size).fold(value, |total, distance| {
            let (exists, other) = below(self, total, distance);
            let both = self.combine_two(combiner, scalar, other, total);
            self.select(exists, both, total)
        });
        if scan == Scan::Inclusive {
            return inclusive;
        }
        let ((exists, exclusive), identity) =
            (below(self, inclusive, Operand::I32(1)), self.identity(combiner, scalar));
        self.select(exists, exclusive, identity)
    }

    /// The lanes form a list, each linked to the one below it. Each step takes in what the linked lane has
    /// gathered, and then follows its link too.
    fn combine_some_lanes(
        &mut self,
        combiner: Combiner,
        scan: Scan,
        size: u32,
        scalar: Scalar,
        value: Operand,
    ) -> Operand {
        let (own, mut lanes) = (self.lane_index(), self.lanes);
        if size < WARP_SIZE {
            let first = compute!(self, B32, "and.b32 {own}, {}", WARP_SIZE - size);
            let cluster = compute!(self, B32, "shl.b32 {}, {first}", (1u32 << size) - 1);
            lanes = compute!(self, B32, "and.b32 {cluster}, {lanes}");
        }
        let lower = compute!(self, B32, "mov.u32 %lanemask_lt");
        let lower = compute!(self, B32, "and.b32 {lower}, {lanes}");
        let neighbour = compute!(self, B32, "bfind.u32 {lower}");
        let follow = |this: &mut Self, link: Operand| {
            let exists = compute!(this, Pred, "setp.ge.s32 {link}, 0");
            (exists, this.select(exists, link, own))
        };
        let (inclusive, _) = distances(size).fold((value, neighbour), |(total, link), _| {
            let (exists, source) = follow(self, link);
            let other = self.shuffle(Pick::Index, total, source);
            let both = self.combine_two(combiner, scalar, other, total);
            (self.select(exists, both, total), self.shuffle(Pick::Index, link, source))
        });
        match scan {
            Scan::Inclusive => inclusive,
            Scan::All => {
                let highest = compute!(self, B32, "bfind.u32 {lanes}");
                self.shuffle(Pick::Index, inclusive, highest)
            }
            Scan::Exclusive => {
                let (exists, source) = follow(self, neighbour);
                let (exclusive, identity) =
                    (self.shuffle(Pick::Index, inclusive, source), self.identity(combiner, scalar));
                self.select(exists, exclusive, identity)
            }
        }
    }
}
