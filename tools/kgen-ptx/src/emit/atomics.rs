//! Atomics and barriers.

use kiln_ir::{AtomicOp, Barrier, Combiner, Inst, Op, Ordering, Scalar, Scope};

use super::Emitter;
use super::memory::{Address, StateSpace};
use super::ops::{type_name, unsigned};
use crate::code::Class::{B32, Pred};
use crate::code::{Class, Guard, Operand, compute, emit};

impl Emitter<'_, '_> {
    pub(super) fn atomic(
        &mut self,
        inst: &Inst,
        op: AtomicOp,
        ordering: Ordering,
        address: Address,
        guard: Option<Operand>,
    ) -> Option<Operand> {
        let pointer = inst.args[0];
        let scalar = self.pointee(pointer).as_scalar().expect("atomics are on scalars");
        let class = Class::of(scalar);
        let qualifiers = &qualifiers(op, ordering, address);
        let mut values: super::Operands = inst.args[1..].iter().map(|&value| self.operand(value)).collect();
        if op == AtomicOp::Sub {
            values[0] = self.integer_op(Op::Neg, scalar, &values);
        }
        let Some(result) = inst.result() else {
            emit!(self, "{}st{qualifiers}.{class} {address}, {}", Guard(guard), values[0]);
            return None;
        };
        // `atom` and `red` flush in global memory.
        if (op, scalar) == (AtomicOp::Add, Scalar::F32) && self.keeps_subnormals() {
            return Some(self.add_by_exchange(qualifiers, address, values[0], guard));
        }
        let only_writes =
            !self.demand.has(result) && matches!(ordering, Ordering::Relaxed | Ordering::Release);
        if let Some(combiner) = combiner(op).filter(|_| only_writes) {
            emit!(
                self,
                "{}red{qualifiers}.{} {address}, {}",
                Guard(guard),
                operation(combiner, scalar),
                values[0]
            );
            return None;
        }
        let old = if guard.is_some() { self.literal(scalar, 0) } else { self.code.register(class) };
        let (old, guard) = (self.code.in_register(old), Guard(guard));
        match (combiner(op), &values[..]) {
            (Some(combiner), [value]) => {
                emit!(
                    self,
                    "{guard}atom{qualifiers}.{} {old}, {address}, {value}",
                    operation(combiner, scalar)
                );
            }
            (_, [value]) => emit!(self, "{guard}atom{qualifiers}.exch.{class} {old}, {address}, {value}"),
            (_, [expected, new]) => {
                emit!(self, "{guard}atom{qualifiers}.cas.{class} {old}, {address}, {expected}, {new}")
            }
            _ => emit!(self, "{guard}ld{qualifiers}.{class} {old}, {address}"),
        }
        Some(old)
    }

    /// Adds an `f32` in a loop of compare-and-swap, and gives what was there.
    fn add_by_exchange(
        &mut self,
        qualifiers: &str,
        address: Address,
        value: Operand,
        guard: Option<Operand>,
    ) -> Operand {
        let old = self.code.copy(Operand::I32(0));
        self.when(guard, |this| {
            let again = this.code.label();
            this.code.place(again);
            let expected = this.code.copy(old);
            let sum = compute!(this, B32, "add.rn.f32 {expected}, {value}");
            emit!(this, "atom{qualifiers}.cas.b32 {old}, {address}, {expected}, {sum}");
            let has_failed = compute!(this, Pred, "setp.ne.b32 {old}, {expected}");
            this.code.jump_if(has_failed, true, again);
        });
        old
    }

    /// `bar` orders all memory among the threads that it joins.
    pub(super) fn barrier(&mut self, barrier: Barrier) {
        // `ptxas` moves a `suld` past any weaker fence.
        let has_textures = barrier.textures && !self.unit.inputs[self.func].textures.is_empty();
        let order = if has_textures { "sc" } else { "acq_rel" };
        match (barrier.waits, barrier.scope) {
            (true, Scope::Subgroup) => emit!(self, "bar.warp.sync {}", self.lanes),
            (true, _) => emit!(self, "bar.sync 0"),
            (false, Scope::Device) if barrier.storage || barrier.textures => emit!(self, "fence.{order}.gpu"),
            (false, _) => emit!(self, "fence.{order}.cta"),
        }
    }
}

/// The ordering, the scope and the state space.
fn qualifiers(op: AtomicOp, ordering: Ordering, address: Address) -> String {
    let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcqRel) && op != AtomicOp::Store;
    let releases = matches!(ordering, Ordering::Release | Ordering::AcqRel) && op != AtomicOp::Load;
    let order =
        ["relaxed", "acquire", "release", "acq_rel"][usize::from(acquires) + 2 * usize::from(releases)];
    let scope = match address.space {
        StateSpace::Shared => "cta",
        // A bus carries loads and stores to the host, but not always anything that does both.
        StateSpace::Coherent { with_host: true } if matches!(op, AtomicOp::Load | AtomicOp::Store) => "sys",
        _ => "gpu",
    };
    format!(".{order}.{scope}{}", address.space_name())
}

fn combiner(op: AtomicOp) -> Option<Combiner> {
    Some(match op {
        AtomicOp::Add | AtomicOp::Sub => Combiner::Add,
        AtomicOp::Min => Combiner::Min,
        AtomicOp::Max => Combiner::Max,
        AtomicOp::And => Combiner::And,
        AtomicOp::Or => Combiner::Or,
        AtomicOp::Xor => Combiner::Xor,
        AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange => return None,
    })
}

/// The last words of an `atom`, a `red` or a `redux`.
pub fn operation(combiner: Combiner, scalar: Scalar) -> String {
    let name = combiner.op().name().to_lowercase();
    match combiner {
        Combiner::And | Combiner::Or | Combiner::Xor => format!("{name}.{}", Class::of(scalar)),
        Combiner::Add if scalar.is_integer() => format!("{name}.{}", type_name(unsigned(scalar))),
        _ => format!("{name}.{}", type_name(scalar)),
    }
}
