//! Between the bits of a texel and the four lanes that a shader sees.

use kiln_ir::{Builder, Channel, Op, Scalar, TexelFormat, Type, Value};

use crate::runtime::words::with_constant;

const HALF_BITS: u32 = 16;

/// A channel of 32 bits or more is a lane of its own type. Smaller ones are fields of one or two integers.
pub fn stored_type(format: TexelFormat) -> Type {
    match (format.channel_bits(), format.bytes()) {
        (channels @ [32 | 64, ..], _) => Type::vector(format.scalar(), channels.len() as u8),
        (_, 1) => Scalar::U8.ty(),
        (_, 2) => Scalar::U16.ty(),
        (_, bytes) => Type::vector(Scalar::U32, bytes as u8 / 4),
    }
}

/// For each channel of a format with fields: the lane that it is for, its word, its lowest bit and its width.
fn fields(format: TexelFormat) -> impl Iterator<Item = (usize, usize, u32, u32)> {
    let lanes = if format == TexelFormat::Bgra8Unorm { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
    format.channel_bits().iter().zip(lanes).scan(0, |next, (&width, lane)| {
        let start = std::mem::replace(next, *next + width);
        Some((lane, start as usize / 32, start % 32, width))
    })
}

fn greatest(width: u32) -> f64 {
    f64::from((1u32 << width) - 1)
}

pub fn decode(b: &mut Builder, format: TexelFormat, stored: Value) -> Value {
    let (scalar, parts) = (format.scalar().ty(), b.parts(stored));
    let mut lanes = [0.0, 0.0, 0.0, 1.0].map(|missing| b.number(scalar, missing));
    if format.channel_bits()[0] >= 32 {
        lanes[..parts.len()].copy_from_slice(&parts);
    } else {
        for (lane, word, start, width) in fields(format) {
            lanes[lane] = decode_field(b, format.channel(), parts[word], start, width);
        }
    }
    b.construct(Type::vector(format.scalar(), 4), &lanes)
}

fn decode_field(b: &mut Builder, channel: Channel, word: Value, start: u32, width: u32) -> Value {
    let is_signed = matches!(channel, Channel::Sint | Channel::Snorm);
    let operands =
        [b.convert(word, if is_signed { Type::I32 } else { Type::U32 }), b.u32(start), b.u32(width)];
    let field = b.op(Op::ExtractBits, &operands);
    match channel {
        Channel::Uint | Channel::Sint => field,
        Channel::Unorm | Channel::Snorm => {
            let number = b.convert(field, Type::F32);
            let fraction = b.with_number(Op::Div, number, greatest(width - u32::from(is_signed)));
            if is_signed { b.with_number(Op::Max, fraction, -1.0) } else { fraction }
        }
        // One of 10 or 11 bits is an `f16` without its sign and its lowest digits.
        Channel::Float => {
            let half = with_constant(b, Op::Shl, field, (HALF_BITS - 1).saturating_sub(width));
            let pair = b.op(Op::Unpack2x16Float, &[half]);
            b.extract(pair, 0)
        }
    }
}

/// Numbers that the format cannot hold clamp.
pub fn encode(b: &mut Builder, format: TexelFormat, texel: Value) -> Value {
    let (ty, lanes) = (stored_type(format), b.parts(texel));
    if format.channel_bits()[0] >= 32 {
        return b.construct(ty, &lanes[..ty.lanes().into()]);
    }
    let mut words = vec![b.u32(0); ty.lanes().into()];
    for (lane, word, start, width) in fields(format) {
        let operands =
            [words[word], encode_field(b, format.channel(), lanes[lane], width), b.u32(start), b.u32(width)];
        words[word] = b.op(Op::InsertBits, &operands);
    }
    let whole = b.construct(ty.with_scalar(Scalar::U32), &words);
    b.convert(whole, ty)
}

fn encode_field(b: &mut Builder, channel: Channel, lane: Value, width: u32) -> Value {
    let clamp = |b: &mut Builder, low, high| {
        let raised = b.with_number(Op::Max, lane, low);
        b.with_number(Op::Min, raised, high)
    };
    let field = match channel {
        Channel::Uint => b.with_number(Op::Min, lane, greatest(width)),
        Channel::Sint => clamp(b, -greatest(width - 1) - 1.0, greatest(width - 1)),
        Channel::Unorm | Channel::Snorm => {
            let is_signed = channel == Channel::Snorm;
            let fraction = clamp(b, if is_signed { -1.0 } else { 0.0 }, 1.0);
            let scaled = b.with_number(Op::Mul, fraction, greatest(width - u32::from(is_signed)));
            let rounded = b.op(Op::Round, &[scaled]);
            b.convert(rounded, Type::I32)
        }
        Channel::Float if width == HALF_BITS => pack_half(b, lane),
        // These truncate, so the `f16` on the way must not round up.
        Channel::Float => {
            let positive = b.with_number(Op::Max, lane, 0.0);
            let half = pack_half(b, positive);
            let pair = b.op(Op::Unpack2x16Float, &[half]);
            let operands = [b.extract(pair, 0), positive];
            let has_risen = b.op(Op::Gt, &operands);
            let operands = [half, b.convert(has_risen, Type::U32)];
            let below = b.op(Op::Sub, &operands);
            with_constant(b, Op::Shr, below, HALF_BITS - 1 - width)
        }
    };
    b.bitcast(field, Type::U32)
}

fn pack_half(b: &mut Builder, number: Value) -> Value {
    let lanes = [number, b.f32(0.0)];
    let pair = b.construct(Type::vector(Scalar::F32, 2), &lanes);
    b.op(Op::Pack2x16Float, &[pair])
}
