//! Ops across the lanes of vectors and matrices.

use smallvec::smallvec;

use super::{Machine, Math, Words};
use crate::{Op, Type};

impl<M: Machine> Math<'_, M> {
    pub(super) fn geometry(&mut self, op: Op, operands: &[(Type, &[M::Word])]) -> Option<Words<M::Word>> {
        Some(match (op, operands) {
            (Op::Dot, &[(_, a), (_, b)]) => smallvec![self.dot(a, b)],
            (Op::Length, &[(_, a)]) => smallvec![self.length(a)],
            (Op::Distance, &[(_, a), (_, b)]) => {
                let between = self.difference(a, b);
                smallvec![self.length(&between)]
            }
            (Op::Normalize, &[(_, a)]) => {
                let length = self.length(a);
                self.each(Op::Div, a, length)
            }
            (Op::Cross, &[(_, a), (_, b)]) => [(1, 2), (2, 0), (0, 1)]
                .into_iter()
                .map(|(i, j)| self.determinant(&[a[i], a[j], b[i], b[j]]))
                .collect(),
            (Op::Reflect, &[(_, incident), (_, normal)]) => {
                let along = self.dot(normal, incident);
                let twice = self.op(Op::Add, &[along, along]);
                let step = self.each(Op::Mul, normal, twice);
                self.difference(incident, &step)
            }
            (Op::Refract, &[(_, incident), (_, normal), (_, &[ratio])]) => {
                self.refract(incident, normal, ratio)
            }
            (Op::FaceForward, &[(_, n), (_, incident), (_, reference)]) => {
                let (along, zero) = (self.dot(reference, incident), self.number(0.0));
                let faces = self.op(Op::Lt, &[along, zero]);
                n.iter()
                    .map(|&lane| {
                        let flipped = self.op(Op::Neg, &[lane]);
                        self.machine.choose(faces, lane, flipped)
                    })
                    .collect()
            }
            (Op::MatMul, &[(ty, left), (_, right)]) => {
                let rows = ty.as_matrix().map_or(1, |matrix| matrix.rows.into());
                let (by_rows, inner) = (transpose(left, rows), left.len() / rows);
                let pairs = right
                    .chunks(inner)
                    .flat_map(|column| by_rows.chunks(inner).map(move |row| (row, column)));
                pairs.map(|(row, column)| self.dot(row, column)).collect()
            }
            (Op::Transpose, &[(ty, matrix)]) => transpose(matrix, ty.as_matrix()?.rows.into()),
            (Op::Determinant, &[(_, matrix)]) => smallvec![self.determinant(matrix)],
            (Op::Inverse, &[(_, matrix)]) => {
                let size = matrix.len().isqrt();
                let adjugate: Words<_> =
                    (0..matrix.len()).map(|at| self.cofactor(matrix, at % size, at / size)).collect();
                let determinant = self.determinant(matrix);
                self.each(Op::Div, &adjugate, determinant)
            }
            _ => return None,
        })
    }

    fn each(&mut self, op: Op, words: &[M::Word], other: M::Word) -> Words<M::Word> {
        words.iter().map(|&word| self.op(op, &[word, other])).collect()
    }

    fn difference(&mut self, a: &[M::Word], b: &[M::Word]) -> Words<M::Word> {
        a.iter().zip(b).map(|(&a, &b)| self.sub(a, b)).collect()
    }

    fn length(&mut self, vector: &[M::Word]) -> M::Word {
        let square = self.dot(vector, vector);
        self.op(Op::Sqrt, &[square])
    }

    fn refract(&mut self, incident: &[M::Word], normal: &[M::Word], ratio: M::Word) -> Words<M::Word> {
        let (zero, one) = (self.number(0.0), self.number(1.0));
        let cosine = self.dot(normal, incident);
        let (cosine_squared, ratio_squared) = (self.mul(cosine, cosine), self.mul(ratio, ratio));
        let sine_squared = self.sub(one, cosine_squared);
        let bent = self.mul(ratio_squared, sine_squared);
        let k = self.sub(one, bent);
        let (scaled, root) = (self.mul(ratio, cosine), self.op(Op::Sqrt, &[k]));
        let back = self.op(Op::Add, &[scaled, root]);
        let (forward, back) = (self.each(Op::Mul, incident, ratio), self.each(Op::Mul, normal, back));
        let is_reflected = self.op(Op::Lt, &[k, zero]);
        let refracted = self.difference(&forward, &back);
        refracted.iter().map(|&lane| self.machine.choose(is_reflected, zero, lane)).collect()
    }

    fn determinant(&mut self, matrix: &[M::Word]) -> M::Word {
        if let [only] = *matrix {
            return only;
        }
        let size = matrix.len().isqrt();
        let cofactors: Words<_> = (0..size).map(|row| self.cofactor(matrix, 0, row)).collect();
        self.dot(&matrix[..size], &cofactors)
    }

    fn cofactor(&mut self, matrix: &[M::Word], column: usize, row: usize) -> M::Word {
        let size = matrix.len().isqrt();
        let kept = (0..matrix.len()).filter(|at| at / size != column && at % size != row);
        let minor = self.determinant(&kept.map(|at| matrix[at]).collect::<Words<_>>());
        if (column + row).is_multiple_of(2) { minor } else { self.op(Op::Neg, &[minor]) }
    }
}

fn transpose<W: Copy>(matrix: &[W], rows: usize) -> Words<W> {
    (0..rows).flat_map(|row| matrix[row..].iter().step_by(rows).copied()).collect()
}
