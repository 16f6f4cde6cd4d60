//! Questions about the lanes of a subgroup that run together.

use kiln_ir::{Builder, Builtin, Op, Value};

/// Whether subgroup ops may be used for speed alone.
pub(crate) fn are_offered(b: &mut Builder) -> Value {
    let offered = b.builtin(Builtin::OptionalSubgroups);
    b.with_number(Op::Ne, offered, 0.0)
}

/// Whether all lanes of the subgroup are here.
pub(crate) fn are_all_here(b: &mut Builder) -> Value {
    let here = b.bool(true);
    let ballot = b.op(Op::SubgroupBallot, &[here]);
    let counts = b.op(Op::CountOnes, &[ballot]);
    let count = b.parts(counts).into_iter().reduce(|sum, count| b.op(Op::Add, &[sum, count]));
    let size = b.builtin(Builtin::SubgroupSize);
    b.op(Op::Eq, &[count.expect("four words"), size])
}

/// The lowest lane in a ballot that is not empty.
pub(crate) fn first(b: &mut Builder, ballot: Value) -> Value {
    let mut lowest = None;
    for (position, word) in b.parts(ballot).into_iter().enumerate().rev() {
        let bit = b.op(Op::CountTrailingZeros, &[word]);
        let (lane, is_empty) =
            (b.with_number(Op::Add, bit, 32.0 * position as f64), b.with_number(Op::Eq, word, 0.0));
        lowest = Some(lowest.map_or(lane, |higher| b.op(Op::Select, &[is_empty, higher, lane])));
    }
    lowest.expect("four words")
}

/// `lane` may be any number.
pub(crate) fn is_in(b: &mut Builder, ballot: Value, lane: Value) -> Value {
    let position = b.with_number(Op::Shr, lane, 5.0);
    let mut chosen = b.u32(0);
    for (own, word) in (0..).zip(b.parts(ballot)) {
        let is_this = b.with_number(Op::Eq, position, f64::from(own));
        chosen = b.op(Op::Select, &[is_this, word, chosen]);
    }
    let bit = b.op(Op::Shr, &[chosen, lane]);
    let bit = b.with_number(Op::And, bit, 1.0);
    b.with_number(Op::Ne, bit, 0.0)
}
