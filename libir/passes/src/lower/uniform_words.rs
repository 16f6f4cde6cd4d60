//! Reads a uniform buffer that is declared as `array<vec4<u32>, N>`, since the target refuses its true layout.

use kiln_ir::{Builder, Op, Scalar, Type, Value};

/// The scalar of type `ty` at a byte offset.
pub fn load_from_rows(b: &mut Builder, rows: Value, offset: Value, ty: Type) -> Value {
    let (row, column) = (apply(b, Op::Shr, offset, 4), field(b, offset, 2, 3));
    let row = b.index(rows, row);
    let word_at = |b: &mut Builder, column: Value| {
        let word = b.index(row, column);
        b.load(word)
    };
    let word = word_at(b, column);
    match ty {
        Type::BOOL => b.with_number(Op::Ne, word, 0.0),
        Type::F16 => {
            let operands = [b.bitcast(word, Type::vector(Scalar::F16, 2)), field(b, offset, 1, 1)];
            b.op(Op::ExtractDynamic, &operands)
        }
        _ if let Some(narrow) = ty.as_scalar().filter(|scalar| scalar.is_narrow()) => {
            let byte = field(b, offset, 0, 3);
            let operands = [word, apply(b, Op::Shl, byte, 3)];
            let shifted = b.op(Op::Shr, &operands);
            let bits = b.convert(shifted, narrow.unsigned().ty());
            b.bitcast(bits, ty)
        }
        Type::I64 | Type::U64 | Type::F64 | Type::ADDRESS => {
            let column = apply(b, Op::Add, column, 1);
            let high = word_at(b, column);
            let both = b.construct(Type::vector(Scalar::U32, 2), &[word, high]);
            b.bitcast(both, ty)
        }
        _ => b.bitcast(word, ty),
    }
}

fn field(b: &mut Builder, value: Value, shift: u32, mask: u32) -> Value {
    let shifted = apply(b, Op::Shr, value, shift);
    apply(b, Op::And, shifted, mask)
}

/// `op(value, constant)`, folded if it can be.
fn apply(b: &mut Builder, op: Op, value: Value, constant: u32) -> Value {
    let constant = b.module.const_bits(Type::U32, constant.into());
    let folded = value.as_const().and_then(|value| b.module.fold(op, &[value, constant], Type::U32));
    folded.map_or_else(|| b.op(op, &[value, constant.into()]), Value::Const)
}
