//! The linear steps that derivatives are made of, and their transposes.

use kiln_ir::{Builder, Op, Type, Value};
use smallvec::SmallVec;

use super::subgroups::Exchange;
use super::zero_where;
use crate::tangent;

#[derive(Clone, Copy)]
pub(super) enum Linear {
    Negate,
    /// Lane by lane.
    Times(Value),
    /// Zero where the condition does not hold.
    Keep(Value),
    /// Zero where it holds.
    Drop(Value),
    /// From the first type to the second.
    Convert(Type, Type),
    /// Sums the lanes of this vector type.
    Sum(Type),
    /// Repeats a scalar to fill this vector type.
    Spread(Type),
    /// Takes a lane of this vector type.
    Lane(Type, u32),
    /// Makes a vector of this type that is zero but for one lane.
    IntoLane(Type, u32),
    /// The cross product with this vector on the right.
    Cross(Value),
    /// The matrix product with this on the left.
    LeftProduct(Value),
    RightProduct(Value),
    Transpose,
    /// A matrix times this scalar.
    ScaleBy(Value),
    /// A scalar times this matrix.
    Scale(Value),
    Exchange(Exchange),
}

/// A chain of steps, from an operand to the result.
pub(crate) struct Term {
    steps: SmallVec<[Linear; 3]>,
    /// A factor can be infinite where the operands are not.
    is_steep: bool,
}

impl Term {
    pub(super) fn new(steps: impl IntoIterator<Item = Linear>) -> Term {
        Term { steps: steps.into_iter().collect(), is_steep: false }
    }

    pub(super) fn steep(factor: Value) -> Term {
        Term { is_steep: factor.as_const().is_none(), ..Term::new([Linear::Times(factor)]) }
    }

    /// What the operand's tangent adds to the result's.
    pub fn push_forward(&self, b: &mut Builder, tangent: Value) -> Value {
        let value = self.steps.iter().fold(tangent, |value, step| step.apply(b, value));
        match self.steps[..] {
            // As in `1 / exp(x)`, once that has overflowed.
            [Linear::Times(factor)] if self.is_steep => {
                let [is_idle, is_level] = [tangent, factor].map(|it| b.with_number(Op::Eq, it, 0.0));
                let is_zero = b.op(Op::Or, &[is_idle, is_level]);
                zero_where(b, is_zero, value)
            }
            _ => value,
        }
    }

    /// What the result's gradient adds to the operand's. If the result `may_be_unused`, its operands may be infinite
    /// or NaN though no output is.
    pub fn pull_back(&self, b: &mut Builder, gradient: Value, may_be_unused: bool) -> Value {
        let value = self.steps.iter().rev().fold(gradient, |value, step| step.apply_transpose(b, value));
        let multiplies =
            self.steps.iter().any(|step| step.factor().is_some_and(|it| it.as_const().is_none()));
        let crosses_invocations = self.steps.iter().any(|step| matches!(step, Linear::Exchange(_)));
        if !(self.is_steep || may_be_unused && multiplies) || crosses_invocations {
            return value;
        }
        let is_lanewise = self.steps.iter().all(Linear::is_lanewise);
        let is_zero =
            if is_lanewise { b.with_number(Op::Eq, gradient, 0.0) } else { is_all_zero(b, gradient) };
        zero_where(b, is_zero, value)
    }
}

impl Linear {
    fn is_lanewise(&self) -> bool {
        matches!(
            self,
            Linear::Negate | Linear::Times(_) | Linear::Keep(_) | Linear::Drop(_) | Linear::Convert(..)
        )
    }

    fn factor(&self) -> Option<Value> {
        use Linear::*;
        match *self {
            Times(it) | Cross(it) | LeftProduct(it) | RightProduct(it) | ScaleBy(it) | Scale(it) => Some(it),
            _ => None,
        }
    }

    fn apply(self, b: &mut Builder, value: Value) -> Value {
        match self {
            Linear::Negate => match b.type_of(value).as_matrix() {
                Some(matrix) => {
                    let minus_one = b.number(matrix.scalar.ty(), -1.0);
                    b.op(Op::MatScale, &[value, minus_one])
                }
                None => b.op(Op::Neg, &[value]),
            },
            Linear::Times(factor) => b.op(Op::Mul, &[value, factor]),
            Linear::Keep(condition) => {
                let zero = b.zero(b.type_of(value));
                b.op(Op::Select, &[condition, value, zero])
            }
            Linear::Drop(condition) => zero_where(b, condition, value),
            Linear::Convert(_, to) => b.convert(value, to),
            Linear::Sum(_) => {
                let lanes = b.parts(value);
                sum(b, lanes)
            }
            Linear::Spread(ty) => b.splat(value, ty),
            Linear::Lane(_, lane) => b.extract(value, lane),
            Linear::IntoLane(ty, lane) => {
                let zero = tangent::zero(b, b.type_of(value));
                let lanes: Vec<Value> =
                    (0..ty.lanes().into()).map(|at: u32| if at == lane { value } else { zero }).collect();
                b.construct(ty, &lanes)
            }
            Linear::Cross(right) => b.op(Op::Cross, &[value, right]),
            Linear::LeftProduct(left) => b.op(Op::MatMul, &[left, value]),
            Linear::RightProduct(right) => b.op(Op::MatMul, &[value, right]),
            Linear::Transpose => b.op(Op::Transpose, &[value]),
            Linear::ScaleBy(scalar) => b.op(Op::MatScale, &[value, scalar]),
            Linear::Scale(matrix) => b.op(Op::MatScale, &[matrix, value]),
            Linear::Exchange(exchange) => exchange.apply(b, value),
        }
    }

    fn apply_transpose(self, b: &mut Builder, value: Value) -> Value {
        let is_vector = |b: &Builder, value: Value| b.type_of(value).is_vector();
        let transpose = match self {
            Linear::Negate
            | Linear::Times(_)
            | Linear::Keep(_)
            | Linear::Drop(_)
            | Linear::Transpose
            | Linear::ScaleBy(_) => self,
            Linear::Convert(from, to) => Linear::Convert(to, from),
            Linear::Sum(ty) => Linear::Spread(ty),
            Linear::Spread(ty) => Linear::Sum(ty),
            Linear::Lane(ty, lane) => Linear::IntoLane(ty, lane),
            Linear::IntoLane(ty, lane) => Linear::Lane(ty, lane),
            Linear::Cross(right) => return b.op(Op::Cross, &[right, value]),
            Linear::LeftProduct(row) if is_vector(b, row) => return outer_product(b, row, value),
            Linear::RightProduct(column) if is_vector(b, column) => return outer_product(b, value, column),
            Linear::LeftProduct(matrix) if is_vector(b, value) => Linear::RightProduct(matrix),
            Linear::RightProduct(matrix) if is_vector(b, value) => Linear::LeftProduct(matrix),
            Linear::LeftProduct(matrix) => Linear::LeftProduct(b.op(Op::Transpose, &[matrix])),
            Linear::RightProduct(matrix) => Linear::RightProduct(b.op(Op::Transpose, &[matrix])),
            Linear::Scale(matrix) => {
                let columns = b.parts(matrix).into_iter().zip(b.parts(value));
                let products = columns.map(|(x, y)| b.op(Op::Dot, &[x, y])).collect();
                return sum(b, products);
            }
            Linear::Exchange(exchange) => return exchange.apply_transpose(b, value),
        };
        transpose.apply(b, value)
    }
}

fn sum(b: &mut Builder, values: Vec<Value>) -> Value {
    values.into_iter().reduce(|total, value| b.op(Op::Add, &[total, value])).expect("a value to sum")
}

fn outer_product(b: &mut Builder, column: Value, row: Value) -> Value {
    let column_type = b.type_of(column);
    let mut columns = b.parts(row);
    for factor in &mut columns {
        let spread = b.splat(*factor, column_type);
        *factor = b.op(Op::Mul, &[column, spread]);
    }
    let scalar = column_type.scalar().expect("a vector");
    b.construct(Type::matrix(scalar, columns.len() as u8, column_type.lanes()), &columns)
}

/// For a scalar, a vector or a matrix.
fn is_all_zero(b: &mut Builder, value: Value) -> Value {
    if b.type_of(value).as_scalar().is_some() {
        return b.with_number(Op::Eq, value, 0.0);
    }
    let tests: Vec<Value> = b.parts(value).into_iter().map(|part| is_all_zero(b, part)).collect();
    tests.into_iter().reduce(|all, test| b.op(Op::And, &[all, test])).expect("a part")
}
