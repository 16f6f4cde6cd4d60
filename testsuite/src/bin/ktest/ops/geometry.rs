//! The ops on whole vectors and matrices, worked out in `f64` on small numbers.

use kiln_ir::{Op, Scalar, Swizzle, Type};

use super::check::{Check, Row, scalars};
use super::floats::{Accuracy, EXACT, absolute, expect};

const ROWS: usize = 24;
const ROUNDED: Accuracy = absolute(16.0, 4.0);

/// The scalars of each operand, a matrix's column by column, to those of the result.
type Reference = fn(&[Vec<f64>]) -> Vec<f64>;

pub fn checks(scalar: Scalar) -> Vec<Check> {
    let [one, two, three, four] = [1, 2, 3, 4].map(|lanes| Type::vector(scalar, lanes));
    let mut checks = Vec::new();
    let mut add = |op, operands: &[Type], result, accuracy, reference: Reference| {
        checks.push(check(op, operands, result, accuracy, reference));
    };
    add(Op::Construct, &[one, one, one], three, EXACT, |x| x.concat());
    add(Op::Splat, &[one], four, EXACT, |x| x[0].repeat(4));
    add(Op::Extract(2), &[three], one, EXACT, |x| vec![x[0][2]]);
    add(Op::Insert(1), &[three, one], three, EXACT, |x| vec![x[0][0], x[1][0], x[0][2]]);
    add(Op::Swizzle(Swizzle::new(&[3, 0, 3])), &[four], three, EXACT, |x| vec![x[0][3], x[0][0], x[0][3]]);
    add(Op::ExtractDynamic, &[four, Type::U32], one, EXACT, |x| vec![x[0][x[1][0] as usize]]);
    add(Op::Select, &[Type::BOOL, two, two], two, EXACT, select);
    if scalar == Scalar::Bool {
        add(Op::All, &[three], one, EXACT, |x| vec![x[0].iter().product()]);
        add(Op::Any, &[two], one, EXACT, |x| vec![x[0].iter().sum()]);
        return checks;
    }
    for vector in [two, three, four] {
        add(Op::Dot, &[vector, vector], one, EXACT, |x| vec![dot(&x[0], &x[1])]);
    }
    if !scalar.is_float() {
        return checks;
    }
    add(Op::Length, &[four], one, ROUNDED, |x| vec![length(&x[0])]);
    add(Op::Distance, &[two, two], one, ROUNDED, |x| vec![length(&combine(1.0, &x[0], -1.0, &x[1]))]);
    add(Op::Normalize, &[three], three, ROUNDED, |x| scale(length(&x[0]).recip(), &x[0]));
    add(Op::Cross, &[three, three], three, EXACT, |x| {
        [(1, 2), (2, 0), (0, 1)].map(|(i, j)| x[0][i] * x[1][j] - x[0][j] * x[1][i]).into()
    });
    add(Op::Reflect, &[two, two], two, EXACT, |x| combine(1.0, &x[0], -2.0 * dot(&x[0], &x[1]), &x[1]));
    add(Op::Refract, &[two, two, one], two, absolute(16.0, 32.0), |x| {
        let (cosine, ratio) = (dot(&x[0], &x[1]), x[2][0]);
        let k = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
        if k < 0.0 { vec![0.0; 2] } else { combine(ratio, &x[0], -(ratio * cosine + k.sqrt()), &x[1]) }
    });
    add(Op::FaceForward, &[three; 3], three, EXACT, |x| {
        scale(if dot(&x[1], &x[2]) < 0.0 { 1.0 } else { -1.0 }, &x[0])
    });

    let matrix = |columns, rows| Type::matrix(scalar, columns, rows);
    let (wide, tall) = (matrix(3, 2), matrix(2, 3));
    add(Op::Add, &[wide, wide], wide, EXACT, |x| combine(1.0, &x[0], 1.0, &x[1]));
    add(Op::Sub, &[tall, tall], tall, EXACT, |x| combine(1.0, &x[0], -1.0, &x[1]));
    add(Op::Select, &[Type::BOOL, wide, wide], wide, EXACT, select);
    add(Op::ExtractDynamic, &[matrix(4, 2), Type::U32], two, EXACT, |x| {
        x[0][x[1][0] as usize * 2..][..2].into()
    });
    add(Op::MatScale, &[tall, one], tall, EXACT, |x| scale(x[1][0], &x[0]));
    add(Op::MatMul, &[wide, three], two, EXACT, |x| product(&x[0], &x[1], 3));
    add(Op::MatMul, &[two, wide], three, EXACT, |x| product(&x[0], &x[1], 2));
    add(Op::MatMul, &[wide, matrix(4, 3)], matrix(4, 2), EXACT, |x| product(&x[0], &x[1], 3));
    add(Op::Transpose, &[wide], tall, EXACT, |x| [0, 2, 4, 1, 3, 5].map(|cell| x[0][cell]).into());
    for square in [2, 3, 4].map(|size| matrix(size, size)) {
        add(Op::Determinant, &[square], one, absolute(4.0, 32.0), |x| vec![determinant(&x[0])]);
        add(Op::Inverse, &[square], square, ROUNDED, |x| inverse(&x[0]));
    }
    checks
}

fn check(op: Op, operands: &[Type], result: Type, accuracy: Accuracy, reference: Reference) -> Check {
    let mut random = fastrand::Rng::with_seed(2);
    let mut number = |scalar: Scalar| match scalar {
        Scalar::Bool => random.i32(0..=1).into(),
        _ if scalar.is_unsigned() => random.i32(0..=3).into(),
        _ => f64::from(random.i32(-4..=4)) / if scalar.is_float() { 2.0 } else { 1.0 },
    };
    let row = |_| {
        let shapes = operands.iter().map(|&ty| scalars(ty));
        let numbers: Vec<Vec<f64>> =
            shapes.clone().map(|(count, scalar)| (0..count).map(|_| number(scalar)).collect()).collect();
        let inputs = shapes
            .zip(&numbers)
            .flat_map(|((_, scalar), lanes)| lanes.iter().map(move |&x| scalar.encode(x)));
        let outputs = reference(&numbers).into_iter().map(|value| expect(scalars(result).1, value, accuracy));
        Some(Row { inputs: inputs.collect(), outputs: outputs.collect::<Option<_>>()? })
    };
    Check::new(op, operands, result, (0..ROWS).filter_map(row).collect())
}

fn select(x: &[Vec<f64>]) -> Vec<f64> {
    x[if x[0][0] == 1.0 { 1 } else { 2 }].clone()
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn length(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

fn scale(factor: f64, x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| factor * x).collect()
}

/// `a * x + b * y`.
fn combine(a: f64, x: &[f64], b: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| a * x + b * y).collect()
}

/// `left` has `inner` columns, and `right` as many rows.
fn product(left: &[f64], right: &[f64], inner: usize) -> Vec<f64> {
    let rows = left.len() / inner;
    let cell = |column: &[f64], row| (0..inner).map(|k| left[k * rows + row] * column[k]).sum::<f64>();
    right.chunks(inner).flat_map(|column| (0..rows).map(move |row| cell(column, row))).collect()
}

fn cofactor(matrix: &[f64], column: usize, row: usize) -> f64 {
    let size = matrix.len().isqrt();
    let cells = (0..matrix.len()).filter(|cell| cell / size != column && cell % size != row);
    [1.0, -1.0][(column + row) % 2] * determinant(&cells.map(|cell| matrix[cell]).collect::<Vec<_>>())
}

fn determinant(matrix: &[f64]) -> f64 {
    if matrix.is_empty() {
        1.0
    } else {
        (0..matrix.len().isqrt()).map(|row| matrix[row] * cofactor(matrix, 0, row)).sum()
    }
}

fn inverse(matrix: &[f64]) -> Vec<f64> {
    let size = matrix.len().isqrt();
    (0..matrix.len()).map(|cell| cofactor(matrix, cell % size, cell / size) / determinant(matrix)).collect()
}
