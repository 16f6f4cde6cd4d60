//! The ops on integers and bools, worked out in `i128`.

use kiln_ir::{Op, Scalar, Signature, Type};

use super::check::{Check, Expected, Row, combinations};

/// The operands, and the width of their type.
type Reference = fn(&[i128], u32) -> i128;

const ON_BOOLS_TOO: &[(Op, Reference)] = &[
    (Op::And, |x, _| x[0] & x[1]),
    (Op::Or, |x, _| x[0] | x[1]),
    (Op::Xor, |x, _| x[0] ^ x[1]),
    (Op::Not, |x, _| !x[0]),
    (Op::Eq, |x, _| (x[0] == x[1]).into()),
    (Op::Ne, |x, _| (x[0] != x[1]).into()),
    (Op::Select, |x, _| if x[0] == 1 { x[1] } else { x[2] }),
];

const ON_INTEGERS: &[(Op, Reference)] = &[
    (Op::Add, |x, _| x[0] + x[1]),
    (Op::Sub, |x, _| x[0] - x[1]),
    (Op::Mul, |x, _| x[0].wrapping_mul(x[1])),
    (Op::MulHigh, |x, width| x[0].wrapping_mul(x[1]) >> width),
    (Op::Div, |x, _| x[0].checked_div(x[1]).unwrap_or(x[0])),
    (Op::Rem, |x, _| x[0].checked_rem(x[1]).unwrap_or(0)),
    (Op::Mod, |x, _| x[0].checked_rem(x[1]).map_or(0, |remainder| (remainder + x[1]) % x[1])),
    (Op::Neg, |x, _| -x[0]),
    (Op::Abs, |x, _| x[0].abs()),
    (Op::Sign, |x, _| x[0].signum()),
    (Op::Min, |x, _| x[0].min(x[1])),
    (Op::Max, |x, _| x[0].max(x[1])),
    (Op::Clamp, |x, _| x[0].max(x[1]).min(x[2])),
    (Op::Lt, |x, _| (x[0] < x[1]).into()),
    (Op::Le, |x, _| (x[0] <= x[1]).into()),
    (Op::Gt, |x, _| (x[0] > x[1]).into()),
    (Op::Ge, |x, _| (x[0] >= x[1]).into()),
    (Op::Shl, |x, width| x[0] << (x[1] as u32 % width)),
    (Op::Shr, |x, width| x[0] >> (x[1] as u32 % width)),
    (Op::CountOnes, |x, width| (0..width).filter(|bit| x[0] >> bit & 1 == 1).count() as i128),
    (Op::CountLeadingZeros, |x, width| {
        (0..width).rev().take_while(|bit| x[0] >> bit & 1 == 0).count() as i128
    }),
    (Op::CountTrailingZeros, |x, width| x[0].trailing_zeros().min(width).into()),
    (Op::FirstLeadingBit, |x, _| x[0].max(!x[0]).checked_ilog2().map_or(-1, i128::from)),
    (Op::FirstTrailingBit, |x, _| if x[0] == 0 { -1 } else { x[0].trailing_zeros().into() }),
    (Op::ReverseBits, |x, width| x[0].reverse_bits() >> (128 - width)),
    (Op::InsertBits, |x, width| {
        let (offset, count) = field(x[2], x[3], width);
        let mask = ((1 << count) - 1) << offset;
        x[0] & !mask | x[1] << offset & mask
    }),
];

fn field(offset: i128, count: i128, width: u32) -> (i128, i128) {
    let offset = offset.min(width.into());
    (offset, count.min(i128::from(width) - offset))
}

fn extract_unsigned(x: &[i128], width: u32) -> i128 {
    let (offset, count) = field(x[1], x[2], width);
    x[0] >> offset & ((1 << count) - 1)
}

fn extract_signed(x: &[i128], width: u32) -> i128 {
    let (bits, count) = (extract_unsigned(x, width), field(x[1], x[2], width).1);
    if (2 * bits) >> count == 1 { bits - (1 << count) } else { bits }
}

/// The values at which an op on this integer, or bool, is most likely to go wrong.
pub fn edges(scalar: Scalar) -> Vec<u64> {
    let (top, half) = (1u64 << (scalar.bits() - 1), 1 << (scalar.bits() / 2));
    let all = [0, 1, 2, 7, 8, half, 0x9e37_79b9_7f4a_7c15, top - 1, top, top + 1, !7, !2, !0];
    let count = if scalar == Scalar::Bool { 2 } else { all.len() };
    all[..count].iter().map(|bits| bits & scalar.mask()).collect()
}

/// What `op` gives, before it is cut to the width of its type.
pub fn reference(op: Op) -> Reference {
    ON_BOOLS_TOO.iter().chain(ON_INTEGERS).find(|(listed, _)| *listed == op).expect("an op of the tables").1
}

pub fn checks(scalar: Scalar) -> Vec<Check> {
    let extract: Reference = if scalar.is_signed() { extract_signed } else { extract_unsigned };
    let on_integers = ON_INTEGERS.iter().copied().chain([(Op::ExtractBits, extract)]);
    let mut checks = Vec::new();
    for (op, reference) in ON_BOOLS_TOO.iter().copied().chain(on_integers.filter(|_| scalar != Scalar::Bool))
    {
        let check = on_scalars(op, scalar, reference);
        // Each of these has a guard, or a cheaper form, that depends on a constant.
        if matches!(op, Op::Div | Op::Rem | Op::Mod | Op::Shl | Op::Shr | Op::ExtractBits | Op::InsertBits) {
            checks.extend(check.with_constants());
        }
        checks.extend(check.and_on_vectors(if matches!(op, Op::ExtractBits | Op::InsertBits) {
            2
        } else {
            0
        }));
    }
    checks
}

pub fn on_scalars(op: Op, scalar: Scalar, reference: Reference) -> Check {
    let width = u64::from(scalar.bits());
    let (edges, counts) = (edges(scalar), [0, 1, 5, width - 1, width, width + 1, u32::MAX.into()]);
    let (own, count) = ((scalar, &edges[..]), (Scalar::U32, &counts[..]));
    let (operands, result) = match (op, op.signature()) {
        (_, Signature::Lanes(operands, _)) => (vec![own; operands], scalar),
        (_, Signature::Test(operands, _)) => (vec![own; operands], Scalar::Bool),
        (Op::Select, _) => (vec![(Scalar::Bool, &[0, 1][..]), own, own], scalar),
        (Op::ExtractBits, _) => (vec![own, count, count], scalar),
        (Op::InsertBits, _) => (vec![own, own, count, count], scalar),
        _ => (vec![own, count], scalar),
    };
    let (kinds, values): (Vec<Scalar>, Vec<&[u64]>) = operands.into_iter().unzip();
    let row = |inputs: Vec<u64>| {
        let numbers: Vec<i128> = kinds.iter().zip(&inputs).map(|(kind, &bits)| kind.integer(bits)).collect();
        Row {
            inputs,
            outputs: vec![Expected::Bits(reference(&numbers, scalar.bits()) as u64 & result.mask())],
        }
    };
    let types: Vec<Type> = kinds.iter().map(|kind| kind.ty()).collect();
    Check::new(op, &types, result.ty(), combinations(&values).into_iter().map(row).collect())
}
