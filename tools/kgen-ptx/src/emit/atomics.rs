//! Atomics and barriers.

use kiln_ir::{AtomicOp, Barrier, Combiner, Inst, Op, Ordering, Scalar, Scope};

use super::Emitter;
use super::memory::{Address, StateSpace};
use super::ops::type_name;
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
        let qualifiers = &qualifiers(op, ordering, address);
        let mut values: super::Operands = inst.args[1..].iter().map(|&value| self.operand(value)).collect();
        if op == AtomicOp::Sub {
            values[0] = self.integer_op(Op::Neg, scalar.widened(), &values);
        }
        let class = Class::with_bytes(scalar.bytes());
        if scalar.is_narrow() {
            values.iter_mut().for_each(|value| *value = self.resize(*value, class));
        }
        let Some(result) = inst.result() else {
            emit!(self, "{}st{qualifiers}.{class} {address}, {}", Guard(guard), values[0]);
            return None;
        };
        let is_lacking = match op {
            AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange => false,
            // `atom` and `red` flush in global memory.
            AtomicOp::Add if scalar.is_float() => scalar == Scalar::F32 && self.keeps_subnormals(),
            AtomicOp::Min | AtomicOp::Max if scalar.is_float() => true,
            _ => scalar.bytes() == 2,
        };
        if is_lacking {
            let old = self.update_by_exchange(qualifiers, address, guard, class, |this, old| {
                combiner(op)
                    .map_or(values[0], |combiner| this.combine_held(combiner, scalar, [old, values[0]]))
            });
            return Some(self.unpack_held(old, scalar));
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
        let old = self.code.register(class);
        if guard.is_some() {
            self.code.assign(old, Operand::I32(0));
        }
        let guard = Guard(guard);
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
        Some(self.unpack_held(old, scalar))
    }

    /// The value of a `scalar` in a register of its size in memory.
    fn unpack_held(&mut self, held: Operand, scalar: Scalar) -> Operand {
        match scalar.is_narrow() {
            true => compute!(self, B32, "cvt.{}.{} {held}", type_name(scalar.widened()), type_name(scalar)),
            false => held,
        }
    }

    /// Combines two of those.
    fn combine_held(&mut self, combiner: Combiner, scalar: Scalar, held: [Operand; 2]) -> Operand {
        let wide = if scalar == Scalar::F16 { Scalar::F32 } else { scalar.widened() };
        let [x, y] = held.map(|held| {
            let value = self.unpack_held(held, scalar);
            self.convert(value, scalar, wide)
        });
        let both = self.combine_two(combiner, wide, x, y);
        if scalar.is_narrow() { self.resize(both, held[0].class()) } else { self.convert(both, wide, scalar) }
    }

    /// Stores what `update` makes of the value there, in a loop of compare-and-swap, and gives that value.
    fn update_by_exchange(
        &mut self,
        qualifiers: &str,
        address: Address,
        guard: Option<Operand>,
        class: Class,
        update: impl FnOnce(&mut Self, Operand) -> Operand,
    ) -> Operand {
        let old = self.code.register(class);
        self.code.assign(old, Operand::I32(0));
        self.when(guard, |this| {
            let again = this.code.label();
            this.code.place(again);
            let expected = this.code.copy(old);
            let new = update(this, expected);
            emit!(this, "atom{qualifiers}.cas.{class} {old}, {address}, {expected}, {new}");
            let has_failed = compute!(this, Pred, "setp.ne.{class} {old}, {expected}");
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
        Combiner::Add if scalar.is_integer() => format!("{name}.{}", type_name(scalar.unsigned())),
        Combiner::Add if scalar == Scalar::F16 => "add.noftz.f16".into(),
        _ => format!("{name}.{}", type_name(scalar)),
    }
}
