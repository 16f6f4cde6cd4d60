//! Expansions of the ops on whole vectors and matrices.

use kiln_ir::{Matrix, Op, Type, Value};

use super::{Expander, is_precise};

impl Expander<'_, '_> {
    pub(super) fn on_geometry(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        if let Some(matrix) = ty.as_matrix() {
            return self.on_matrix(op, args, matrix);
        }
        Some(match (op, args) {
            (Op::Dot, &[x, y]) => {
                let (x, y) = (self.b.parts(x), self.b.parts(y));
                self.sum_of_products(&x, &y)
            }
            (Op::Length, &[x]) => {
                let square = self.op(Op::Dot, &[x, x]);
                self.op(Op::Sqrt, &[square])
            }
            (Op::Distance, &[x, y]) => {
                let difference = self.sub(x, y);
                self.op(Op::Length, &[difference])
            }
            (Op::Normalize, &[x]) if is_precise(self.b, ty) => {
                let length = self.op(Op::Length, &[x]);
                let length = self.b.splat(length, ty);
                self.op(Op::Div, &[x, length])
            }
            (Op::Normalize, &[x]) => {
                let square = self.op(Op::Dot, &[x, x]);
                let factor = self.op(Op::Rsqrt, &[square]);
                self.scale(x, factor)
            }
            (Op::Cross, &[x, y]) => {
                let terms = [([1, 2, 0], [2, 0, 1]), ([2, 0, 1], [1, 2, 0])].map(|(of_x, of_y)| {
                    let factors = [self.b.swizzle(x, &of_x), self.b.swizzle(y, &of_y)];
                    self.op(Op::Mul, &factors)
                });
                self.op(Op::Sub, &terms)
            }
            (Op::Reflect, &[incident, normal]) => {
                let cosine = self.op(Op::Dot, &[normal, incident]);
                let twice = self.add(cosine, cosine);
                let change = self.scale(normal, twice);
                self.sub(incident, change)
            }
            (Op::Refract, &[incident, normal, ratio]) => self.refract(incident, normal, ratio),
            (Op::FaceForward, &[normal, incident, reference]) => {
                let cosine = self.op(Op::Dot, &[reference, incident]);
                let (faces, flipped) = (self.with(Op::Lt, cosine, 0.0), self.op(Op::Neg, &[normal]));
                self.select(faces, normal, flipped)
            }
            (Op::MatMul, &[row, matrix]) => {
                let lanes = self.map_parts(matrix, |this, column| this.op(Op::Dot, &[row, column]));
                self.vector(&lanes)
            }
            _ => return None,
        })
    }

    fn on_matrix(&mut self, op: Op, args: &[Value], matrix: Matrix) -> Option<Value> {
        let columns = match (op, args) {
            (Op::Add | Op::Sub, &[left, right]) => {
                let (left, right) = (self.b.parts(left), self.b.parts(right));
                left.into_iter().zip(right).map(|(left, right)| self.op(op, &[left, right])).collect()
            }
            (Op::MatScale, &[x, factor]) => self.map_parts(x, |this, column| this.scale(column, factor)),
            (Op::MatMul, &[x, vector]) if self.ty(vector).is_vector() => {
                let columns = self.b.parts(x);
                let weights = self.map_parts(vector, |this, lane| this.b.splat(lane, matrix.column()));
                return Some(self.sum_of_products(&columns, &weights));
            }
            (Op::MatMul, &[left, right]) => {
                self.map_parts(right, |this, column| this.op(op, &[left, column]))
            }
            (Op::Transpose, &[x]) => {
                let cells = self.map_parts(x, |this, column| this.b.parts(column));
                (0..matrix.rows.into())
                    .map(|row: usize| {
                        self.vector(&cells.iter().map(|column| column[row]).collect::<Vec<_>>())
                    })
                    .collect()
            }
            (Op::Determinant, &[x]) => {
                let mut minors = Minors::new(self, x);
                return Some(minors.of(self, minors.all, minors.all));
            }
            (Op::Inverse, &[x]) => self.inverse(x),
            _ => return None,
        };
        let ty = Type::matrix(matrix.scalar, columns.len() as u8, self.ty(columns[0]).lanes());
        Some(self.b.construct(ty, &columns))
    }

    fn refract(&mut self, incident: Value, normal: Value, ratio: Value) -> Value {
        let one_less_product = |this: &mut Self, factors: &[Value]| {
            let product = this.fold(Op::Mul, factors);
            this.onto(Op::Sub, 1.0, product)
        };
        let cosine = self.op(Op::Dot, &[normal, incident]);
        let sine_squared = one_less_product(self, &[cosine, cosine]);
        let bent_squared = one_less_product(self, &[ratio, ratio, sine_squared]);
        let bent = self.op(Op::Sqrt, &[bent_squared]);
        let along_normal = self.multiply_add(ratio, cosine, bent);
        let terms = [self.scale(incident, ratio), self.scale(normal, along_normal)];
        let operands =
            [self.with(Op::Lt, bent_squared, 0.0), self.like(normal, 0.0), self.op(Op::Sub, &terms)];
        self.op(Op::Select, &operands)
    }

    /// The columns of the adjugate over the determinant.
    fn inverse(&mut self, x: Value) -> Vec<Value> {
        let mut minors = Minors::new(self, x);
        let (all, size) = (minors.all, minors.cells.len());
        let determinant = minors.of(self, all, all);
        let (step, factor) = match is_precise(self.b, self.ty(x)) {
            true => (Op::Div, determinant),
            false => (Op::Mul, self.onto(Op::Div, 1.0, determinant)),
        };
        let factors = [factor, self.op(Op::Neg, &[factor])];
        let column = |column: usize| {
            let cell = |row: usize| {
                let minor = minors.of(self, all & !(1 << row), all & !(1 << column));
                self.op(step, &[minor, factors[(row + column) % 2]])
            };
            let cells: Vec<Value> = (0..size).map(cell).collect();
            self.vector(&cells)
        };
        (0..size).map(column).collect()
    }

    fn sum_of_products(&mut self, left: &[Value], right: &[Value]) -> Value {
        let first = self.mul(left[0], right[0]);
        left.iter().zip(right).skip(1).fold(first, |sum, (&x, &y)| self.multiply_add(x, y, sum))
    }

    fn scale(&mut self, vector: Value, factor: Value) -> Value {
        let factor = self.b.splat(factor, self.ty(vector));
        self.mul(vector, factor)
    }

    fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = Type::vector(crate::lower::scalar_of(self.ty(lanes[0])), lanes.len() as u8);
        self.b.construct(ty, lanes)
    }

    fn map_parts<T>(&mut self, whole: Value, mut map: impl FnMut(&mut Self, Value) -> T) -> Vec<T> {
        self.b.parts(whole).into_iter().map(|part| map(self, part)).collect()
    }
}

/// The determinants of a square matrix's submatrices, each worked out once. Sets of columns and rows are masks.
struct Minors {
    cells: Vec<Vec<Value>>,
    all: usize,
    known: [[Option<Value>; 16]; 16],
}

impl Minors {
    fn new(expander: &mut Expander, matrix: Value) -> Minors {
        let cells = expander.map_parts(matrix, |this, column| this.b.parts(column));
        Minors { all: (1 << cells.len()) - 1, cells, known: [[None; 16]; 16] }
    }

    /// Expands along the first of `columns`.
    fn of(&mut self, expander: &mut Expander, columns: usize, rows: usize) -> Value {
        let column = columns.trailing_zeros() as usize;
        if columns.is_power_of_two() {
            return self.cells[column][rows.trailing_zeros() as usize];
        }
        if let Some(known) = self.known[columns][rows] {
            return known;
        }
        let mut sum = None;
        for (position, row) in (0..4).filter(|row| rows >> row & 1 != 0).enumerate() {
            let minor = self.of(expander, columns & !(1 << column), rows & !(1 << row));
            let term = expander.mul(self.cells[column][row], minor);
            sum = Some(sum.map_or(term, |sum| expander.op([Op::Add, Op::Sub][position % 2], &[sum, term])));
        }
        *self.known[columns][rows].insert(sum.expect("as many rows as columns"))
    }
}
