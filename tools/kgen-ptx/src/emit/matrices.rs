//! Cooperative matrices on the tensor cores.
//!
//! A matrix is a grid of 8 x 8 tiles, taken column by column. Of each tile, lane `4g + t` holds two elements:
//! those at `2t` and `2t + 1` in row `g`, or for a `B` matrix in column `g`. Two of 16 bits share one register.

use kiln_ir::{CoopMatrix, CoopRole, MatrixOrder, Op, Scalar, Type, TypeKind, Value};
use kiln_passes::analysis::{Alignment, WIDEST_ACCESS};
use smallvec::smallvec;

use super::memory::{Address, StateSpace};
use super::values::Leaf;
use super::{Emitter, Operands};
use crate::arch::Version;
use crate::code::Class::{B32, Pred};
use crate::code::{List, Operand, compute, emit};

const TILE: u32 = 8;
/// Larger matrices would not stay in registers.
const MOST_TILES: u32 = 64;

/// Whether `mma.sync` can work on this type.
pub fn is_native(matrix: CoopMatrix) -> bool {
    let (rows, columns) = (u32::from(matrix.rows), u32::from(matrix.columns));
    let is_sum = matrix.role == CoopRole::Accumulator;
    let scalar_fits =
        matches!((matrix.scalar, is_sum), (Scalar::F16, _) | (Scalar::BF16, false) | (Scalar::F32, true));
    let width = if matrix.role == CoopRole::A { 2 * TILE } else { TILE };
    scalar_fits
        && rows % (2 * TILE) == 0
        && columns % width == 0
        && rows * columns <= MOST_TILES * TILE * TILE
}

/// The type and the number of the registers in which one lane holds its part.
pub fn fragment(matrix: CoopMatrix) -> (Scalar, u32) {
    let tiles = u32::from(matrix.rows) * u32::from(matrix.columns) / (TILE * TILE);
    if matrix.scalar.bytes() == 2 { (Scalar::U32, tiles) } else { (matrix.scalar, 2 * tiles) }
}

/// A matrix in memory. A *line* is a row or a column, whichever has its elements side by side.
#[derive(Clone, Copy)]
struct Placement {
    matrix: CoopMatrix,
    order: MatrixOrder,
    start: Address,
    /// The bytes from one element to the next in a line.
    size: u32,
    /// In elements.
    stride: Operand,
    /// In bytes, of the start of every line.
    alignment: Alignment,
}

impl Placement {
    /// Whether the two elements that a lane holds of a tile are in one line.
    fn has_adjacent_pairs(self) -> bool {
        (self.matrix.role == CoopRole::B) == (self.order == MatrixOrder::ColumnMajor)
    }

    /// A row and a column, as a line and a position in it.
    fn along_lines<T>(self, row: T, column: T) -> (T, T) {
        if self.order == MatrixOrder::RowMajor { (row, column) } else { (column, row) }
    }

    /// Where each tile starts.
    fn tiles(self) -> impl Iterator<Item = (u32, u32)> {
        let [rows, columns] =
            [self.matrix.rows, self.matrix.columns].map(|count| (0..count.into()).step_by(TILE as usize));
        columns.flat_map(move |column| rows.clone().map(move |row| self.along_lines(row, column)))
    }
}

impl Emitter<'_, '_> {
    /// An op that gives a `matrix`.
    pub(super) fn matrix_op(&mut self, op: Op, args: &[Value], matrix: CoopMatrix) -> Operands {
        let (scalar, count) = (matrix.scalar, fragment(matrix).1 as usize);

        let everywhere = |this: &mut Self, value| {
            let element = this.operand(value);
            Operands::from_elem(this.regroup(&[element, element], B32)[0], count)
        };
        let (op, left, right) = match op {
            Op::CoopLoad(order) => return self.load_matrix(matrix, order, args),
            Op::CoopMultiplyAdd => return self.multiply_add(args, matrix),
            Op::Splat => return everywhere(self, args[0]),
            Op::CoopInsert => {
                let (mut elements, index, new) =
                    (self.elements(args[0]), self.operand(args[1]), self.operand(args[2]));
                for (element, position) in elements.iter_mut().zip(0..) {
                    *element = self.select_at(index, position, new, *element);
                }
                return self.regroup(&elements, B32);
            }
            Op::Convert => {
                let from = self.matrix_type(args[0]).scalar;
                let elements = self.elements(args[0]);
                let converted: Operands =
                    elements.iter().map(|&element| self.convert(element, from, scalar)).collect();
                return self.regroup(&converted, B32);
            }
            Op::MatScale => (Op::Mul, self.registers_of(args[0]), everywhere(self, args[1])),
            _ => (op, self.registers_of(args[0]), self.registers_of(args[1])),
        };
        left.iter().zip(right).map(|(&x, y)| self.float_op(op, scalar, &[x, y])).collect()
    }

    pub(super) fn matrix_element(&mut self, matrix: Value, index: Value) -> Operands {
        let (elements, index) = (self.elements(matrix), self.operand(index));
        let others = elements.iter().zip(0..).skip(1);
        smallvec![others.fold(elements[0], |chosen, (&element, position)| {
            self.select_at(index, position, element, chosen)
        })]
    }

    /// `yes` if `index` is `position`, and else `no`.
    fn select_at(&mut self, index: Operand, position: i32, yes: Operand, no: Operand) -> Operand {
        if let Operand::I32(index) = index {
            return if index == position { yes } else { no };
        }
        let is_this = compute!(self, Pred, "setp.eq.u32 {index}, {position}");
        self.select(is_this, yes, no)
    }

    fn matrix_type(&self, value: Value) -> CoopMatrix {
        match self.module.types.kind(self.type_of(value)) {
            TypeKind::CoopMatrix(matrix) => matrix,
            _ => unreachable!("the verifier checks that this is a cooperative matrix"),
        }
    }

    fn registers_of(&mut self, value: Value) -> Operands {
        self.operands(value).into_iter().map(|operand| self.code.in_register(operand)).collect()
    }

    fn elements(&mut self, value: Value) -> Operands {
        let registers = self.registers_of(value);
        self.regroup(&registers, crate::code::Class::of(self.matrix_type(value).scalar))
    }

    fn multiply_add(&mut self, args: &[Value], matrix: CoopMatrix) -> Operands {
        let [a, b, mut sum] = [0, 1, 2].map(|position| self.registers_of(args[position]));
        let tiles = |count: u16| usize::from(count) / TILE as usize;
        let (rows, depth) = (tiles(matrix.rows), tiles(self.matrix_type(args[0]).columns));
        let step = if self.unit.settings.arch.has_ampere_instructions() { 2 } else { 1 };
        let (ty, per_tile) = (matrix.scalar.name(), matrix.scalar.bytes() as usize / 2);
        let factor = self.matrix_type(args[0]).scalar.name();
        self.unit.require(Version(6, 5));
        for k in (0..depth).step_by(step) {
            for (pair, old) in sum.chunks_mut(2 * per_tile).enumerate() {
                let (row, column) = (2 * pair % rows, 2 * pair / rows);
                let left: Operands =
                    (k..k + step).flat_map(|k| [a[k * rows + row], a[k * rows + row + 1]]).collect();
                let right = &b[column * depth + k..][..step];
                let new: Operands = old.iter().map(|_| self.code.register(B32)).collect();
                let operands =
                    format_args!("{}, {}, {}, {}", List(&new), List(&left), List(right), List(old));
                emit!(
                    self,
                    "mma.sync.aligned.m16n8k{}.row.col.{ty}.{factor}.{factor}.{ty} {operands}",
                    8 * step
                );
                old.copy_from_slice(&new);
            }
        }
        sum
    }

    fn placement(
        &mut self,
        matrix: CoopMatrix,
        order: MatrixOrder,
        pointer: Value,
        stride: Value,
    ) -> Placement {
        let pitch = self.addresses().alignment(stride).times(Alignment::of(self.element_stride(pointer)));
        let alignment = self.addresses().place(pointer).total_alignment().plus(pitch);
        let (mut size, mut stride) = (self.element_stride(pointer), self.operand(stride));
        if self.pointee(pointer) != matrix.scalar.ty() {
            let count = size / matrix.scalar.bytes();
            size = matrix.scalar.bytes();
            stride = match stride {
                Operand::I32(stride) => Operand::I32(stride.wrapping_mul(count as i32)),
                _ => compute!(self, B32, "mul.lo.u32 {stride}, {count}"),
            };
        }
        Placement { matrix, order, start: self.address(pointer), size, stride, alignment }
    }

    /// The type of the array that `element` was taken from.
    pub(super) fn array_around(&self, element: Value) -> Type {
        self.pointee(self.body.def_op(element).expect("the verifier checks that this is an `Index`").1[0])
    }

    pub(super) fn element_stride(&self, element: Value) -> u32 {
        self.module.types.element(self.array_around(element)).expect("an array").1
    }

    /// Writes `access` for lines that start at multiples of `bytes`, for lines that do not, or for both.
    fn by_alignment(
        &mut self,
        placement: Placement,
        bytes: u32,
        mut access: impl FnMut(&mut Self, bool) -> Operands,
    ) -> Operands {
        if 1 << placement.alignment.proven.min(4) >= bytes {
            return access(self, true);
        }
        let start_fits = self.alignment_test(placement.start, bytes);
        let odd = compute!(
            self,
            B32,
            "and.b32 {}, {}",
            placement.stride,
            bytes / placement.matrix.scalar.bytes() - 1
        );
        let stride_fits = compute!(self, Pred, "setp.eq.b32 {odd}, 0");
        let both_fit = compute!(self, Pred, "and.pred {start_fits}, {stride_fits}");
        self.either(both_fit, access)
    }

    /// The address of the element `lines` further down and `positions` further along, `size` bytes apart.
    fn element_address(
        &mut self,
        from: Address,
        stride: Operand,
        size: u32,
        (lines, positions): (u32, u32),
    ) -> Address {
        match stride {
            Operand::I32(stride) => from.at(i64::from(stride as u32) * i64::from(lines) * i64::from(size)),
            _ if lines == 0 => from,
            _ => self.advance(from, stride, lines * size),
        }
        .at((positions * size).into())
    }

    fn lane_address(
        &mut self,
        placement: Placement,
        size: u32,
        (line, position): (Operand, Operand),
    ) -> Address {
        let index = compute!(self, B32, "mad.lo.u32 {line}, {}, {position}", placement.stride);
        self.advance(placement.start, index, size)
    }

    fn load_matrix(&mut self, matrix: CoopMatrix, order: MatrixOrder, args: &[Value]) -> Operands {
        let placement = self.placement(matrix, order, args[0], args[1]);
        let by_pairs = |this: &mut Self| {
            this.for_each_pair(placement, |this, address, leaves, _| this.load_leaves(address, leaves, None))
        };
        let Address { space, is_volatile, .. } = placement.start;
        if space != StateSpace::Shared || is_volatile || placement.size != 2 {
            return by_pairs(self);
        }
        self.by_alignment(placement, WIDEST_ACCESS, |this, is_aligned| {
            if is_aligned { this.load_with_ldmatrix(placement) } else { by_pairs(this) }
        })
    }

    /// Each eight lanes give the lines of one tile, in a block of two tiles by two.
    fn load_with_ldmatrix(&mut self, placement: Placement) -> Operands {
        let (rows, columns) = (u32::from(placement.matrix.rows), u32::from(placement.matrix.columns));
        let width = if columns % (2 * TILE) == 0 { 2 } else { 1 };
        let lane = self.lane_index();
        let row = compute!(self, B32, "and.b32 {lane}, 8");
        let half = compute!(self, B32, "shr.u32 {lane}, 1");
        let column = compute!(self, B32, "and.b32 {half}, {}", TILE * (width - 1));
        let (line, position) = placement.along_lines(row, column);
        let within = compute!(self, B32, "and.b32 {lane}, 7");
        let line = compute!(self, B32, "add.u32 {line}, {within}");
        let own = self.lane_address(placement, 2, (line, position));
        let tiles: Operands = placement.tiles().map(|_| self.code.register(B32)).collect();
        let transposed = if placement.has_adjacent_pairs() { "" } else { ".trans" };
        self.unit.require(Version(6, 5));
        for column in (0..columns).step_by((width * TILE) as usize) {
            for row in (0..rows).step_by(2 * TILE as usize) {
                let tile = |part: u32| {
                    tiles[((column / TILE + part / 2) * rows / TILE + row / TILE + part % 2) as usize]
                };
                let block: Operands = (0..2 * width).map(tile).collect();
                let address =
                    self.element_address(own, placement.stride, 2, placement.along_lines(row, column));
                emit!(
                    self,
                    "ldmatrix.sync.aligned.m8n8.x{}{transposed}.shared.b16 {}, {address}",
                    2 * width,
                    List(&block)
                );
            }
        }
        tiles
    }

    pub(super) fn store_matrix(&mut self, args: &[Value], order: MatrixOrder) {
        let placement = self.placement(self.matrix_type(args[0]), order, args[1], args[2]);
        let elements = self.elements(args[0]);
        self.for_each_pair(placement, |this, address, leaves, first| {
            this.store_leaves(address, leaves, &elements[first..], None);
            Operands::new()
        });
    }

    /// Offers `access` this lane's elements, two at a time where they are neighbours, with the number of the
    /// first. Gives what it gives, as the registers of a matrix.
    fn for_each_pair(
        &mut self,
        placement: Placement,
        mut access: impl FnMut(&mut Self, Address, &[Leaf], usize) -> Operands,
    ) -> Operands {
        let (scalar, size, lane) = (placement.matrix.scalar, placement.size, self.lane_index());
        let group = compute!(self, B32, "shr.u32 {lane}, 2");
        let pair = compute!(self, B32, "and.b32 {lane}, 3");
        let pair = compute!(self, B32, "shl.b32 {pair}, 1");
        let is_adjacent = placement.has_adjacent_pairs();
        let own = self.lane_address(placement, size, if is_adjacent { (group, pair) } else { (pair, group) });
        let leaves = [0, size].map(|offset| Leaf { offset, scalar });
        let mut all = |this: &mut Self, is_aligned: bool| {
            let own = Address { align: if is_aligned { 2 * size } else { 1 }, phase: 0, ..own };
            let mut elements = Operands::new();
            for (tile, (line, position)) in placement.tiles().enumerate() {
                let parts: smallvec::SmallVec<[(u32, &[Leaf]); 2]> = if is_adjacent {
                    smallvec![(0, &leaves[..])]
                } else {
                    smallvec![(0, &leaves[..1]), (1, &leaves[..1])]
                };
                for (next, leaves) in parts {
                    let address = this.element_address(own, placement.stride, size, (line + next, position));
                    elements.extend(access(
                        this,
                        Address { align: own.align, phase: 0, ..address },
                        leaves,
                        2 * tile + next as usize,
                    ));
                }
            }
            this.regroup(&elements, B32)
        };
        if is_adjacent && size == scalar.bytes() {
            self.by_alignment(placement, 2 * size, all)
        } else {
            all(self, false)
        }
    }
}
