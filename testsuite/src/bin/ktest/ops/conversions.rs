//! `Convert`, `Bitcast` and the packing ops.

use kiln_ir::{Op, Scalar, Signature, Type};

use super::check::{Check, Expected, Row, combinations, scalars};
use super::floats::{EXACT, TAME, absolute, expect, operand};
use super::integers;

/// A pair of types is checked with the later of the two, so that the kernel of a common type needs no rarer one.
const BY_RARITY: [Scalar; 15] = {
    use Scalar::*;
    [Bool, U32, I32, F32, F16, U64, I64, F64, U16, I16, U8, I8, BF16, F8E4M3, F8E5M2]
};

const FLOAT_EDGES: &[f64] = &[
    0.0,
    -0.0,
    0.99,
    -0.99,
    1.5,
    -2.5,
    127.5,
    -129.0,
    255.9,
    32768.0,
    -32769.0,
    65504.0,
    -65504.0,
    2_147_483_520.0,
    2_147_483_647.0,
    2_147_483_648.0,
    -2_147_483_648.0,
    -2_147_483_904.0,
    4_294_967_040.0,
    4_294_967_296.0,
    9.3e18,
    -9.3e18,
    1e19,
    2e19,
    -1e30,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

pub fn checks(scalar: Scalar) -> Vec<Check> {
    let mut checks = if scalar == Scalar::F32 { packing() } else { Vec::new() };
    for other in BY_RARITY.into_iter().take_while(|&other| other != scalar) {
        for (from, to) in [(scalar, other), (other, scalar)] {
            if !scalar.is_storage_float() {
                checks.extend(convert(from, to).and_on_vectors(0));
            }
            checks.extend((other != Scalar::Bool).then(|| bitcast(from, to)).flatten());
        }
    }
    checks
}

fn edges(scalar: Scalar) -> Vec<u64> {
    if scalar.is_float() {
        FLOAT_EDGES.iter().filter_map(|&x| operand(scalar, x)).collect()
    } else {
        integers::edges(scalar)
    }
}

fn convert(from: Scalar, to: Scalar) -> Check {
    let row = |bits: u64| {
        let number = from.decode(bits);
        let expected = match to {
            Scalar::Bool => Expected::Bits((number != 0.0).into()),
            _ if to.is_float() => expect(to, number, absolute(1.0, 0.0))?,
            _ if from.is_float() => Expected::Bits(clamp_and_truncate(number, from, to) as u64 & to.mask()),
            _ => Expected::Bits(from.integer(bits) as u64 & to.mask()),
        };
        Some(Row { inputs: vec![bits], outputs: vec![expected] })
    };
    Check::new(Op::Convert, &[from.ty()], to.ty(), edges(from).into_iter().filter_map(row).collect())
}

/// WGSL: the nearest integer towards zero that both types hold.
fn clamp_and_truncate(number: f64, from: Scalar, to: Scalar) -> i128 {
    let greatest = i128::from(to.mask() >> u32::from(to.is_signed()));
    let mut integer = (number as i128).clamp(if to.is_signed() { -greatest - 1 } else { 0 }, greatest);
    let mut bits = from.encode(integer as f64);
    // Rounding may have gone away from zero, even to infinity.
    if (from.decode(bits) as i128).unsigned_abs() > integer.unsigned_abs() {
        bits -= 1;
        integer = from.decode(bits) as i128;
    }
    integer
}

/// `None` if no vector of one is as wide as the other.
fn bitcast(from: Scalar, to: Scalar) -> Option<Check> {
    // Each 16 bits of these are the top of a normal float of any width.
    let patterns: [u64; 2] = [0x4049_bc01_3f80_c2f7, 0xc123_4567_b9ab_4def];
    let width = 64.min(4 * from.bits().min(to.bits()));
    let [from, to] = [from, to]
        .map(|scalar| (scalar.bits() <= width).then(|| Type::vector(scalar, (width / scalar.bits()) as u8)));
    let (from, to) = (from?, to?);
    let lanes = |ty: Type, pattern: u64| {
        let (count, scalar) = scalars(ty);
        (0..count as u32).map(move |lane| pattern >> (lane * scalar.bits()) & scalar.mask())
    };
    let row = |pattern| Row {
        inputs: lanes(from, pattern).collect(),
        outputs: lanes(to, pattern).map(Expected::Bits).collect(),
    };
    Some(Check::new(Op::Bitcast, &[from], to, patterns.map(row).into()))
}

/// How a field of a packed word stands for a number.
#[derive(Clone, Copy)]
enum Field {
    Integer { is_signed: bool },
    Normalized { is_signed: bool },
    Half,
}

const PACKINGS: [(Op, Op, Field); 7] = [
    (Op::Pack4xI8, Op::Unpack4xI8, Field::Integer { is_signed: true }),
    (Op::Pack4xU8, Op::Unpack4xU8, Field::Integer { is_signed: false }),
    (Op::Pack4x8Snorm, Op::Unpack4x8Snorm, Field::Normalized { is_signed: true }),
    (Op::Pack4x8Unorm, Op::Unpack4x8Unorm, Field::Normalized { is_signed: false }),
    (Op::Pack2x16Snorm, Op::Unpack2x16Snorm, Field::Normalized { is_signed: true }),
    (Op::Pack2x16Unorm, Op::Unpack2x16Unorm, Field::Normalized { is_signed: false }),
    (Op::Pack2x16Float, Op::Unpack2x16Float, Field::Half),
];
const WORDS: &[u64] = &[0, 0x8000_7bff, 0x8081_7f80, 0x3c00_c0fe, 0x0403_fbff, 0xffff_ffff];

impl Field {
    fn pack(self, x: f64, width: u32) -> u64 {
        let bits = match self {
            Field::Integer { .. } => x as i64 as u64,
            Field::Normalized { is_signed } => {
                let greatest = f64::from((1 << (width - u32::from(is_signed))) - 1);
                (0.5 + greatest * x.clamp(-f64::from(is_signed), 1.0)).floor() as i64 as u64
            }
            Field::Half => Scalar::F16.encode(x),
        };
        bits & ((1 << width) - 1)
    }

    fn unpack(self, word: u64, lane: u32, width: u32) -> f64 {
        let bits = word >> (lane * width) & ((1 << width) - 1);
        match self {
            Field::Integer { is_signed } if is_signed && bits >> (width - 1) == 1 => {
                bits as f64 - f64::from(1 << width)
            }
            Field::Integer { .. } => bits as f64,
            Field::Normalized { is_signed } => {
                let greatest = f64::from((1 << (width - u32::from(is_signed))) - 1);
                (Field::Integer { is_signed }.unpack(word, lane, width) / greatest).max(-1.0)
            }
            Field::Half => Scalar::F16.decode(bits),
        }
    }
}

fn packing() -> Vec<Check> {
    let mut checks = Vec::new();
    for (pack, unpack, field) in PACKINGS {
        let Signature::Fixed(&[vector], _) = pack.signature() else { unreachable!("it takes one vector") };
        let (count, scalar) = scalars(vector);
        let width = 32 / count as u32;
        // No tie: a device may round one either way.
        let numbers: &[f64] = match field {
            Field::Integer { is_signed: true } => &[0.0, -1.0, -128.0, 127.0, 300.0],
            Field::Integer { .. } => &[0.0, 1.0, 255.0, 256.0, 1000.0],
            Field::Normalized { .. } => &[0.0, 1.0, -1.0, 0.25, -0.75, 2.0, -7.0],
            Field::Half => TAME,
        };
        let packed = |lanes: Vec<f64>| Row {
            inputs: lanes.iter().map(|&x| scalar.encode(x)).collect(),
            outputs: vec![Expected::Bits(
                lanes.iter().rev().fold(0, |high, &x| high << width | field.pack(x, width)),
            )],
        };
        checks.push(Check::new(
            pack,
            &[vector],
            Type::U32,
            combinations(&vec![numbers; count]).into_iter().map(packed).collect(),
        ));
        let unpacked = |&word: &u64| {
            let accuracy = if matches!(field, Field::Normalized { .. }) { absolute(3.0, 0.0) } else { EXACT };
            let lanes =
                (0..count as u32).map(|lane| expect(scalar, field.unpack(word, lane, width), accuracy));
            Some(Row { inputs: vec![word], outputs: lanes.collect::<Option<_>>()? })
        };
        checks.push(Check::new(unpack, &[Type::U32], vector, WORDS.iter().filter_map(unpacked).collect()));
    }
    let dots = [
        (Op::Dot4I8Packed, Scalar::I32, [true, true]),
        (Op::Dot4U8Packed, Scalar::U32, [false, false]),
        (Op::Dot4I8U8Packed, Scalar::I32, [true, false]),
    ];
    for (op, result, signs) in dots {
        let row = |inputs: Vec<u64>| {
            let byte =
                |side: usize, lane| Field::Integer { is_signed: signs[side] }.unpack(inputs[side], lane, 8);
            let sum = (0..4).map(|lane| byte(0, lane) * byte(1, lane)).sum();
            Row { inputs, outputs: vec![Expected::Bits(result.encode(sum))] }
        };
        checks.push(Check::new(
            op,
            &[Type::U32; 2],
            result.ty(),
            combinations(&[WORDS; 2]).into_iter().map(row).collect(),
        ));
    }
    checks
}
