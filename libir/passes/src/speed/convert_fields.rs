//! Converts a bit field to `f32` by making it the fraction of a float, as dequantisation does for every weight.
//!
//! ```text
//! f32(word >> 4 & 15) - 8.0    becomes    bitcast<f32>(word & 0xf0 ^ bits_of(2^19)) - (2^19 + 8)
//! ```
//!
//! That is exact. It needs no shift and no conversion, which GPUs do at a half to an eighth of their usual rate.

use kiln_ir::{Builder, Flags, FuncId, Module, Op, Rewrite, Scalar, Type, Value};
use rustc_hash::FxHashMap;

const FRACTION_BITS: u32 = 23;
const WIDEST_FIELD: u32 = 16;

/// Some bits of a word of 32, as a number.
#[derive(Clone, Copy)]
struct Field {
    word: Value,
    offset: u32,
    width: u32,
    is_signed: bool,
}

/// A whole number, as `float - bias`.
#[derive(Clone, Copy)]
struct Biased {
    float: Value,
    bias: f64,
}

/// Gives whether anything has changed.
pub(super) fn convert_fields(module: &mut Module, func: FuncId) -> bool {
    let mut known = FxHashMap::<Value, Biased>::default();
    module.rewrite(func, |b, id| {
        let inst = &b.body[id];
        let (Some(op), Some(result), args) = (inst.op(), inst.result(), inst.args.clone()) else {
            return Rewrite::Keep;
        };
        let ty = b.body[result].ty;
        let Some((Scalar::F32, lanes)) = ty.as_lanes() else { return Rewrite::Keep };
        let numbers: Option<Vec<Biased>> = match op {
            Op::Convert => {
                let fields: Option<Vec<Field>> = (0..lanes).map(|lane| field_of(b, args[0], lane)).collect();
                let fields = fields.filter(|fields| fields.iter().all(|field| field.width <= WIDEST_FIELD));
                fields.map(|fields| fields.into_iter().map(|field| as_fraction(b, field)).collect())
            }
            Op::Add | Op::Sub => (0..lanes).map(|lane| moved(b, &known, op, &args, lane)).collect(),
            _ => None,
        };
        let Some(numbers) = numbers else { return Rewrite::Keep };
        // Were the bias merged into a later sum, that would round at its size.
        b.flags = Flags::PRECISE;
        let mut parts = Vec::new();
        for number in numbers {
            parts.push(b.with_number(Op::Sub, number.float, number.bias));
            known.insert(parts[parts.len() - 1], number);
        }
        Rewrite::Replace(b.construct(ty, &parts))
    });
    !known.is_empty()
}

/// A lane of the sum of a converted field and a constant, if the bias can take that in.
fn moved(
    b: &mut Builder,
    known: &FxHashMap<Value, Biased>,
    op: Op,
    args: &[Value],
    lane: u8,
) -> Option<Biased> {
    let (number, constant) = (known.get(&lane_of(b, args[0], lane)?)?, b.module.as_splat_bits(args[1])?);
    let constant = Scalar::F32.decode(constant);
    let bias = if op == Op::Sub { number.bias + constant } else { number.bias - constant };
    let is_exact = constant.fract() == 0.0 && bias.abs() < f64::from(1 << (FRACTION_BITS + 1));
    is_exact.then_some(Biased { bias, ..*number })
}

fn as_fraction(b: &mut Builder, mut field: Field) -> Biased {
    let mut word = b.bitcast(field.word, Type::U32);
    if field.offset + field.width > FRACTION_BITS {
        // The fields of a word's upper half share this shift.
        let shift = field.offset.min(16);
        word = b.with_number(Op::Shr, word, shift.into());
        field.offset -= shift;
    }
    // With its top bit flipped, a signed field counts from its least value.
    let least: u32 = if field.is_signed { 1 << (field.width - 1) } else { 0 };
    let unit = f64::from(1 << (FRACTION_BITS - field.offset));
    let bits = b.with_number(Op::And, word, (((1u32 << field.width) - 1) << field.offset).into());
    let bits =
        b.with_number(Op::Xor, bits, (Scalar::F32.encode(unit) | u64::from(least) << field.offset) as f64);
    Biased { float: b.bitcast(bits, Type::F32), bias: unit + f64::from(least) }
}

/// One lane of `value`, if it is at hand as a scalar.
fn lane_of(b: &Builder, value: Value, lane: u8) -> Option<Value> {
    match b.body.def_op(value) {
        _ if !b.type_of(value).is_vector() => Some(value),
        Some((Op::Construct, lanes)) => Some(lanes[usize::from(lane)]),
        _ => None,
    }
}

/// The field whose value a lane of the integer `value` has. At worst it is a whole word.
fn field_of(b: &Builder, value: Value, lane: u8) -> Option<Field> {
    let scalar = b.type_of(value).scalar().filter(|scalar| scalar.is_integer() && scalar.bits() <= 32)?;
    let constant = |value| b.module.as_splat_bits(value).map(|bits| bits as u32);
    let low_bits = |field: Field, width: u32, is_signed: bool| match width <= field.width {
        true => Some(Field { width, is_signed, ..field }),
        false => (!field.is_signed || is_signed).then_some(field),
    };
    let inner = match b.body.def_op(value) {
        Some((Op::Construct, lanes)) => field_of(b, lanes[usize::from(lane)], 0),
        Some((Op::Extract(index), &[whole])) if b.type_of(whole).is_vector() => {
            field_of(b, whole, index as u8)
        }
        Some((Op::Convert | Op::Bitcast, &[from])) if b.type_of(from).lanes() == b.type_of(value).lanes() => {
            field_of(b, from, lane).and_then(|field| low_bits(field, scalar.bits(), scalar.is_signed()))
        }
        Some((Op::And, &[whole, mask])) => {
            let width =
                constant(mask).filter(|mask| (1..1 << 31).contains(mask) && (mask + 1).is_power_of_two());
            field_of(b, whole, lane)
                .zip(width)
                .and_then(|(field, mask)| low_bits(field, mask.count_ones(), false))
        }
        Some((Op::Shr, &[whole, count])) => {
            field_of(b, whole, lane).zip(constant(count)).and_then(|(field, count)| {
                (count < field.width).then(|| Field {
                    offset: field.offset + count,
                    width: field.width - count,
                    ..field
                })
            })
        }
        _ => None,
    };
    inner.or_else(|| {
        let word = lane_of(b, value, lane).filter(|_| scalar.bits() == 32)?;
        // A narrow scalar that was loaded fills its word with its sign or with zeros.
        let own = match b.body.def_op(word) {
            Some((Op::Convert, &[from])) => {
                b.type_of(from).scalar().filter(|from| from.is_narrow() && from.is_integer())
            }
            _ => None,
        };
        let own = own.filter(|own| own.is_signed() == scalar.is_signed()).unwrap_or(scalar);
        Some(Field { word, offset: 0, width: own.bits(), is_signed: own.is_signed() })
    })
}
