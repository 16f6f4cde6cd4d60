//! The derivatives of the subgroup ops. The same lanes run each as ran the op.

use kiln_ir::{Builder, Builtin, Combiner, Exit, Op, Scan, Value};
use smallvec::smallvec;

use super::{Linear, Site, Term, one_term, onto, zero_where};
use crate::lanes;

/// A linear map across the lanes of a subgroup.
#[derive(Clone, Copy)]
pub(super) enum Exchange {
    Sum(Group),
    /// `SubgroupBroadcastFirst`.
    First,
    /// A shuffle or a broadcast, and its second operand.
    Shuffle {
        op: Op,
        lane: Value,
        is_uniform: bool,
    },
}

/// Whose values a lane combines.
#[derive(Clone, Copy)]
pub(super) enum Group {
    Scan(Scan),
    /// The size is a constant or an override.
    Cluster(Value),
}

impl Group {
    fn combine(self, b: &mut Builder, combiner: Combiner, value: Value) -> Value {
        match self {
            Group::Scan(scan) => b.op(Op::SubgroupCombine(combiner, scan), &[value]),
            Group::Cluster(size) => b.op(Op::SubgroupCombineCluster(combiner), &[value, size]),
        }
    }
}

pub(super) fn terms(site: &mut Site, b: &mut Builder, op: Op) -> Vec<Term> {
    let (combiner, group) = match op {
        Op::SubgroupCombine(combiner, scan) => (combiner, Group::Scan(scan)),
        Op::SubgroupCombineCluster(combiner) => (combiner, Group::Cluster(site.raw(b, 1))),
        Op::SubgroupBroadcastFirst => return one_term([Linear::Exchange(Exchange::First)]),
        _ => {
            let shuffle = Exchange::Shuffle { op, lane: site.raw(b, 1), is_uniform: site.has_uniform_lane };
            return one_term([Linear::Exchange(shuffle)]);
        }
    };
    let sum = Linear::Exchange(Exchange::Sum(group));
    if combiner == Combiner::Add {
        return one_term([sum]);
    }
    let x = site.arg(b, 0);
    let ty = b.type_of(x);
    match (combiner, group) {
        // The product of the others is the whole over one's own factor, but for factors that are zero.
        (Combiner::Mul, _) => {
            let (is_zero, one) = (b.with_number(Op::Eq, x, 0.0), b.number(ty, 1.0));
            let factor = b.op(Op::Select, &[is_zero, one, x]);
            let product = group.combine(b, Combiner::Mul, factor);
            let zeros = b.convert(is_zero, ty);
            let zeros = group.combine(b, Combiner::Add, zeros);
            let [has_none, has_one] = [0.0, 1.0].map(|count| b.with_number(Op::Eq, zeros, count));
            vec![
                Term::new([
                    Linear::Times(onto(b, Op::Div, 1.0, factor)),
                    sum,
                    Linear::Times(product),
                    Linear::Keep(has_none),
                ]),
                Term::new([Linear::Keep(is_zero), sum, Linear::Times(product), Linear::Keep(has_one)]),
            ]
        }
        (_, Group::Scan(scan @ (Scan::Inclusive | Scan::Exclusive))) => running_extreme(b, combiner, scan, x),
        _ => {
            let extreme = group.combine(b, combiner, x);
            let is_extreme = b.op(Op::Eq, &[x, extreme]);
            let ties = b.convert(is_extreme, ty);
            let ties = group.combine(b, Combiner::Add, ties);
            one_term([Linear::Keep(is_extreme), sum, Linear::Times(onto(b, Op::Div, 1.0, ties))])
        }
    }
}

/// Each lane's result is the value of the last lane, up to it, that has set a record.
fn running_extreme(b: &mut Builder, combiner: Combiner, scan: Scan, x: Value) -> Vec<Term> {
    let ty = b.type_of(x);
    let own = b.builtin(Builtin::SubgroupInvocationIndex);
    let (counted_from_one, zero) = (b.with_number(Op::Add, own, 1.0), b.u32(0));
    let mut terms = Vec::new();
    for (component, x) in (0..).zip(b.parts(x)) {
        let record = b.op(Op::SubgroupCombine(combiner, Scan::Inclusive), &[x]);
        let holds_record = b.op(Op::Eq, &[x, record]);
        let claim = b.op(Op::Select, &[holds_record, counted_from_one, zero]);
        let holder = b.op(Op::SubgroupCombine(Combiner::Max, scan), &[claim]);
        let exists = b.op(Op::Ne, &[holder, zero]);
        let holder = b.with_number(Op::Sub, holder, 1.0);
        let lane = b.op(Op::Select, &[exists, holder, own]);
        let shuffle =
            Linear::Exchange(Exchange::Shuffle { op: Op::SubgroupShuffle, lane, is_uniform: false });
        terms.push(Term::new([
            Linear::Lane(ty, component),
            shuffle,
            Linear::Keep(exists),
            Linear::IntoLane(ty, component),
        ]));
    }
    terms
}

impl Exchange {
    pub fn apply(self, b: &mut Builder, value: Value) -> Value {
        match self {
            Exchange::Sum(group) => group.combine(b, Combiner::Add, value),
            Exchange::First => b.op(Op::SubgroupBroadcastFirst, &[value]),
            Exchange::Shuffle { op, lane, .. } => b.op(op, &[value, lane]),
        }
    }

    pub fn apply_transpose(self, b: &mut Builder, value: Value) -> Value {
        match self {
            Exchange::Sum(Group::Scan(Scan::All) | Group::Cluster(_)) => self.apply(b, value),
            Exchange::Sum(Group::Scan(scan)) => sum_from_above(b, value, scan),
            Exchange::First => {
                let is_first = b.op(Op::SubgroupElect, &[]);
                sum_where(b, value, is_first)
            }
            Exchange::Shuffle { op, lane, is_uniform } => {
                let own = b.builtin(Builtin::SubgroupInvocationIndex);
                let (there, back) = match op {
                    Op::SubgroupShuffleXor => (Op::Xor, Op::Xor),
                    Op::SubgroupShuffleUp => (Op::Sub, Op::Add),
                    Op::SubgroupShuffleDown => (Op::Add, Op::Sub),
                    _ if is_uniform || op == Op::SubgroupBroadcast => {
                        let is_source = b.op(Op::Eq, &[own, lane]);
                        return sum_where(b, value, is_source);
                    }
                    _ => return scatter(b, value, own, lane),
                };
                if is_uniform {
                    let reader = b.op(back, &[own, lane]);
                    let here = b.bool(true);
                    let all = b.op(Op::SubgroupBallot, &[here]);
                    return receive(b, value, own, reader, all);
                }
                let source = b.op(there, &[own, lane]);
                scatter(b, value, own, source)
            }
        }
    }
}

/// The subgroup's sum where `receives`, and zero in the other lanes.
fn sum_where(b: &mut Builder, value: Value, receives: Value) -> Value {
    let total = b.op(Op::SubgroupCombine(Combiner::Add, Scan::All), &[value]);
    let zero = b.zero(b.type_of(value));
    b.op(Op::Select, &[receives, total, zero])
}

/// The value of the lane `sender`, or zero if that is not among `senders`.
fn receive(b: &mut Builder, value: Value, own: Value, sender: Value, senders: Value) -> Value {
    let is_sent = lanes::is_in(b, senders, sender);
    let lane = b.op(Op::Select, &[is_sent, sender, own]);
    let (moved, zero) = (b.op(Op::SubgroupShuffle, &[value, lane]), b.zero(b.type_of(value)));
    b.op(Op::Select, &[is_sent, moved, zero])
}

/// The sum of the lanes above, and with `Scan::Inclusive` its own. The total less a scan from below would lose the digits
/// of a small sum beside a large one.
fn sum_from_above(b: &mut Builder, value: Value, scan: Scan) -> Value {
    let (own, ty) = (b.builtin(Builtin::SubgroupInvocationIndex), b.type_of(value));
    let are_all_here = lanes::are_all_here(b);
    let mirrored = b.region(|b| {
        let size = b.builtin(Builtin::SubgroupSize);
        let last = b.with_number(Op::Sub, size, 1.0);
        let mirror = b.op(Op::Sub, &[last, own]);
        let turned = b.op(Op::SubgroupShuffle, &[value, mirror]);
        let sums = b.op(Op::SubgroupCombine(Combiner::Add, scan), &[turned]);
        Exit::yielding(&[b.op(Op::SubgroupShuffle, &[sums, mirror])])
    });
    let lane_by_lane = b.region(|b| {
        let initial = [b.bool(true), b.zero(ty)];
        Exit::yielding(&[while_any_waits(b, initial, |b, waits, first, total| {
            let theirs = b.op(Op::SubgroupShuffle, &[value, first]);
            let counts = b.op(if scan == Scan::Inclusive { Op::Ge } else { Op::Gt }, &[first, own]);
            let (more, is_later) = (b.op(Op::Add, &[total, theirs]), b.op(Op::Gt, &[own, first]));
            [b.op(Op::And, &[waits, is_later]), b.op(Op::Select, &[counts, more, total])]
        })])
    });
    b.push_if(are_all_here, mirrored, lane_by_lane)[0]
}

/// In each lane, the sum of those whose `target` it is. All that send equally far do so in one round.
fn scatter(b: &mut Builder, value: Value, own: Value, target: Value) -> Value {
    let (distance, sends) = (b.op(Op::Sub, &[target, own]), b.op(Op::Ne, &[target, own]));
    let kept = zero_where(b, sends, value);
    while_any_waits(b, [sends, kept], |b, waits, first, total| {
        let this_far = b.op(Op::SubgroupShuffle, &[distance, first]);
        let is_due = b.op(Op::Eq, &[distance, this_far]);
        let sends = b.op(Op::And, &[waits, is_due]);
        let (senders, sender) = (b.op(Op::SubgroupBallot, &[sends]), b.op(Op::Sub, &[own, this_far]));
        let received = receive(b, value, own, sender, senders);
        [b.op(Op::Xor, &[waits, sends]), b.op(Op::Add, &[total, received])]
    })
}

/// Repeats `round` in all lanes, which is given whether this one waits, the first that does, and the total. Gives the
/// total once none waits.
fn while_any_waits(
    b: &mut Builder,
    initial: [Value; 2],
    round: impl FnOnce(&mut Builder, Value, Value, Value) -> [Value; 2],
) -> Value {
    b.repeat(&initial, &[b.type_of(initial[1])], |b, variables| {
        let (waits, total) = (variables[0], variables[1]);
        let any_waits = b.op(Op::SubgroupAny, &[waits]);
        b.if_else(any_waits, |_| Exit::DONE, |_| Exit::Break(smallvec![total]));
        let waiting = b.op(Op::SubgroupBallot, &[waits]);
        let first = lanes::first(b, waiting);
        Exit::Continue(round(b, waits, first, total)[..].into())
    })[0]
}
