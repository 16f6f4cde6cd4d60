//! One integer op applied to the result of another. An optimiser that takes overflow for impossible, as one
//! written for C may, gets each op right alone and fails here.

use kiln_ir::{Op, Scalar, Signature};

use super::check::Partner::{self, Constant, Nothing, Operand};
use super::check::{Check, Expected, Row};
use super::floats::{absolute, expect};
use super::integers::{on_scalars, reference};

/// The ops whose result can wrap, or has a range that invites a guess.
const FIRST: &[Op] = &[
    Op::Neg,
    Op::Abs,
    Op::Not,
    Op::Add,
    Op::Sub,
    Op::Mul,
    Op::MulHigh,
    Op::Div,
    Op::Rem,
    Op::Mod,
    Op::Shl,
    Op::Shr,
    Op::Max,
    Op::FirstLeadingBit,
    Op::FirstTrailingBit,
];
/// A first op with two operands is also tried with each of these, where it is an edge value, as a constant.
const CONSTANTS: [i64; 3] = [1, 7, -1];

/// The ops that would be cheaper if the sign or the size of their operand were known.
const SECOND: &[(Op, Partner)] = &[
    (Op::Lt, Constant(0)),
    (Op::Gt, Constant(0)),
    (Op::Lt, Operand(0)),
    (Op::Gt, Operand(0)),
    (Op::Max, Constant(0)),
    (Op::Abs, Nothing),
    (Op::Div, Constant(7)),
    (Op::Rem, Constant(4)),
    (Op::Shr, Constant(1)),
];

/// The checks of each kernel. Drivers are slow to compile a long one.
pub fn checks(scalar: Scalar) -> Vec<Vec<Check>> {
    let kernel = |&op: &Op| {
        let check = on_scalars(op, scalar, reference(op));
        let mut firsts = if check.operands.len() == 2 { check.with_constants() } else { Vec::new() };
        firsts.retain(|first| CONSTANTS.iter().any(|&n| n as u64 & scalar.mask() == first.rows[0].inputs[1]));
        firsts.push(check);
        firsts.iter().flat_map(|first| followers(first, scalar)).collect()
    };
    FIRST.iter().map(kernel).collect()
}

fn followers(first: &Check, scalar: Scalar) -> Vec<Check> {
    let computed = SECOND.iter().map(|&(op, partner)| {
        let result = if matches!(op.signature(), Signature::Test(..)) { Scalar::Bool } else { scalar };
        chain(first, (op, partner), result, |number, row| {
            let partner = match partner {
                Nothing => 0,
                Operand(index) => scalar.integer(row.inputs[index]),
                Constant(number) => number.into(),
            };
            Expected::Bits(reference(op)(&[number, partner], scalar.bits()) as u64 & result.mask())
        })
    });
    let widened =
        chain(first, (Op::Convert, Nothing), Scalar::I64, |number, _| Expected::Bits(number as u64));
    let float = chain(first, (Op::Convert, Nothing), Scalar::F32, |number, _| {
        expect(Scalar::F32, number as f64, absolute(1.0, 0.0)).expect("a float as great as any integer")
    });
    computed.chain([widened, float]).collect()
}

/// `second` is given the result of `first` in each row.
fn chain(
    first: &Check,
    then: (Op, Partner),
    result: Scalar,
    second: impl Fn(i128, &Row) -> Expected,
) -> Check {
    let scalar = first.result.scalar().expect("an integer");
    let row = |row: &Row| {
        let Expected::Bits(bits) = row.outputs[0] else { unreachable!("integers are exact") };
        Row { inputs: row.inputs.clone(), outputs: vec![second(scalar.integer(bits), row)] }
    };
    Check {
        has_constant: first.has_constant,
        then: Some(then),
        ..Check::new(first.op, &first.operands, result.ty(), first.rows.iter().map(row).collect())
    }
}
