//! What the lanes of a subgroup do together: subgroup ops and cooperative matrices.

use kiln_ir::eval::Kernel;
use kiln_ir::{Combiner, MatrixOrder, Op, Scalar, Scan};

use super::ordering::By;
use super::{Executed, Executor};
use crate::program::{CoopElement, CoopMove, CoopProduct, Reg};
use crate::state::{Mask, Subgroup, lanes};

impl Executor<'_, '_> {
    pub(super) fn subgroup_op(&mut self, op: Op, scalar: Scalar, out: Reg, value: Reg, selector: Reg) {
        let (first, active) = (self.subgroup.first_active(), self.subgroup.active);
        let (following, registers) = (self.computing() & !active, &mut self.subgroup.registers);
        // What a register held before depends on the batches that this thread has run.
        for reg in out..out + if op == Op::SubgroupBallot { 4 } else { 1 } {
            lanes(following).for_each(|lane| registers.set(reg, lane, 0));
        }
        match op {
            Op::SubgroupElect => {
                lanes(active).for_each(|lane| registers.set(out, lane, (lane == first).into()))
            }
            Op::SubgroupAll => self.combine(Combiner::And, Scan::All, scalar, out, value, active),
            Op::SubgroupAny => self.combine(Combiner::Or, Scan::All, scalar, out, value, active),
            Op::SubgroupCombine(combiner, scan) => self.combine(combiner, scan, scalar, out, value, active),
            Op::SubgroupCombineCluster(combiner) => {
                let size = (registers.get(selector, first) as u32).clamp(1, Mask::BITS);
                for start in (0..Mask::BITS).step_by(size as usize) {
                    let cluster = Mask::MAX >> (Mask::BITS - size) << start;
                    self.combine(combiner, Scan::All, scalar, out, value, active & cluster);
                }
            }
            Op::SubgroupBallot => {
                let ballot = lanes(active)
                    .fold(0, |ballot, lane| ballot | Mask::from(registers.get(value, lane)) << lane);
                (0..4).for_each(|word| self.broadcast(out + word, ((ballot >> (32 * word)) as u32).into()));
            }
            _ => {
                for lane in lanes(active) {
                    let source = source_lane(op, lane, first, registers.get(selector, lane) as usize);
                    let is_active = source < Mask::BITS as usize && active >> source & 1 != 0;
                    registers.set(out, lane, if is_active { registers.get(value, source) } else { 0 });
                }
            }
        }
    }

    /// Combines the lanes of `group`, from the lowest up.
    fn combine(&mut self, combiner: Combiner, scan: Scan, scalar: Scalar, out: Reg, value: Reg, group: Mask) {
        let kernel = Kernel::of(combiner.op(), scalar).expect("a combiner that fits the type");
        let (identity, registers) = (combiner.identity(scalar), &mut self.subgroup.registers);
        let mut total = None;
        for lane in lanes(group) {
            let own = registers.get(value, lane);
            let with_own = total.map_or(own, |total| kernel.call(&[total, own]));
            registers.set(
                out,
                lane,
                if scan == Scan::Exclusive { total.unwrap_or(identity) } else { with_own },
            );
            total = Some(with_own);
        }
        if scan == Scan::All {
            lanes(group).for_each(|lane| registers.set(out, lane, total.unwrap_or(identity)));
        }
    }

    /// The first lane does the work for all.
    pub(super) fn move_coop_matrix(&mut self, transfer: &CoopMove) -> Executed {
        let CoopMove { matrix, first, .. } = *transfer;
        self.check_whole_subgroup(&[first.array.address, first.index, transfer.stride])?;
        let (stride, columns) =
            (self.subgroup.registers.get(transfer.stride, 0) as u32, u32::from(matrix.columns));
        for (&reg, at) in transfer.regs.iter().zip(0..) {
            let (row, column) = (at / columns, at % columns);
            let (major, minor) =
                if transfer.order == MatrixOrder::RowMajor { (row, column) } else { (column, row) };
            // In an array of another type, an element may be part of one there, or span several.
            let (line, start) = (major.wrapping_mul(stride), minor * matrix.scalar.bytes());
            let [head, tail] = [start, start + matrix.scalar.bytes() - 1]
                .map(|byte| self.locate(&first, 0, line.wrapping_add(byte / transfer.element_size)));
            let address = self.usable(if tail.0.is_stray() { tail } else { head }, 0)?;
            let address = address.map(|element| element.plus((start % transfer.element_size).into()));
            if !transfer.is_store {
                let bits = self.read(first.array.space, address, matrix.scalar, By::Subgroup)?;
                self.broadcast(reg, bits);
            } else if let Some(address) = address {
                self.write(
                    first.array.space,
                    address,
                    matrix.scalar,
                    self.subgroup.registers.get(reg, 0),
                    By::Subgroup,
                )?;
            }
        }
        self.steps += 8 * transfer.regs.len() as u64;
        Ok(())
    }

    pub(super) fn multiply_coop_matrices(&mut self, product: &CoopProduct) -> Executed {
        self.check_whole_subgroup(&[])?;
        // A storage float is summed in `f32`, and rounded at the end.
        let sum = product.sum.scalar;
        let scalar = if sum.is_storage_float() { Scalar::F32 } else { sum };
        let widen = [product.a.scalar, product.b.scalar, sum].map(|from| Kernel::convert(from, scalar));
        let [fma, mul, add] = [Op::Fma, Op::Mul, Op::Add].map(|op| Kernel::of(op, scalar));
        let accumulate = |total: u64, (&a, &b): (&u64, &u64)| match (fma, mul, add) {
            (Some(fma), ..) => fma.call(&[a, b, total]),
            (_, Some(mul), Some(add)) => add.call(&[mul.call(&[a, b]), total]),
            _ => unreachable!("a cooperative matrix holds numbers"),
        };
        let factors = |operand: usize| -> Vec<u64> {
            product.args[operand]
                .iter()
                .map(|&reg| widen[operand].call(&[self.subgroup.registers.get(reg, 0)]))
                .collect()
        };
        let (a, b, starts) = (factors(0), factors(1), factors(2));
        let (inner, columns) = (usize::from(product.a.columns), usize::from(product.sum.columns));
        for (at, (&out, start)) in product.out.iter().zip(starts).enumerate() {
            let terms =
                a[at / columns * inner..][..inner].iter().zip(b[at % columns..].iter().step_by(columns));
            self.broadcast(out, Kernel::convert(scalar, sum).call(&[terms.fold(start, accumulate)]));
        }
        self.steps += (product.out.len() * inner) as u64;
        Ok(())
    }

    pub(super) fn access_coop_element(&mut self, access: &CoopElement) {
        for lane in lanes(self.computing()) {
            let registers = &mut self.subgroup.registers;
            let index = registers.get(access.index, lane) as u32 as usize;
            for (at, &out) in access.out.iter().enumerate() {
                let source = match access.new {
                    Some(new) if at == index => new,
                    Some(_) => access.matrix[at],
                    None => *access.matrix.get(index).unwrap_or(&access.matrix[0]),
                };
                registers.set(out, lane, registers.get(source, lane));
            }
        }
    }

    fn check_whole_subgroup(&self, operands: &[Reg]) -> Executed {
        let Subgroup { active, registers, .. } = &*self.subgroup;
        let first = self.subgroup.first_active();
        let differs = |&lane: &usize| {
            active >> lane & 1 == 0
                || operands.iter().any(|&reg| registers.get(reg, lane) != registers.get(reg, first))
        };
        let other = lanes(self.subgroup.all()).find(differs);
        other.map_or(Ok(()), |lane| Err(self.culprit(first).partial_subgroup(self.subgroup.who(lane))))
    }

    fn broadcast(&mut self, out: Reg, bits: u64) {
        lanes(self.subgroup.active).for_each(|lane| self.subgroup.registers.set(out, lane, bits));
    }
}

/// The lane whose value `lane` takes.
fn source_lane(op: Op, lane: usize, first: usize, selector: usize) -> usize {
    match op {
        Op::SubgroupBroadcastFirst => first,
        Op::SubgroupBroadcast | Op::SubgroupShuffle => selector,
        Op::SubgroupShuffleXor => lane ^ selector,
        Op::SubgroupShuffleUp => lane.wrapping_sub(selector),
        Op::SubgroupShuffleDown => lane.saturating_add(selector),
        Op::QuadBroadcast => lane & !3 | selector & 3,
        Op::QuadSwapX => lane ^ 1,
        Op::QuadSwapY => lane ^ 2,
        Op::QuadSwapDiagonal => lane ^ 3,
        _ => unreachable!("`{}` has instructions of its own", op.name()),
    }
}
