//! Atomics and barriers.

use kiln_ir::{AtomicOp, Barrier, Combiner, Inst, Op, Ordering, Scalar, Scope, Value};

use super::Emitter;
use super::memory::{Address, StateSpace};
use super::ops::{type_name, unsigned};
use super::subgroups::FULL_WARP;
use crate::analysis::Dependence;
use crate::code::Class::{B32, Pred};
use crate::code::{Class, Guard, Operand, compute, emit};

/// The words of an instruction that changes memory and gives nothing back.
#[derive(Clone, Copy)]
struct Reduction<'a> {
    qualifiers: &'a str,
    address: Address,
    combiner: Combiner,
    scalar: Scalar,
}

impl Emitter<'_, '_> {
    pub(super) fn atomic(&mut self, inst: &Inst, op: AtomicOp, ordering: Ordering) -> Option<Operand> {
        let pointer = inst.args[0];
        let scalar = self.pointee(pointer).as_scalar().expect("atomics are on scalars");
        let (address, guard, class) = (self.address(pointer), self.bounds_test(pointer), Class::of(scalar));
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
            self.use_counts[result] == 0 && matches!(ordering, Ordering::Relaxed | Ordering::Release);
        if let Some(combiner) = combiner(op).filter(|_| only_writes) {
            let reduction = Reduction { qualifiers, address, combiner, scalar };
            // To sum floats among the lanes first would round as no order of the atomics could.
            let may_combine = ordering == Ordering::Relaxed && scalar.is_integer() && !address.is_volatile;
            if may_combine && self.is_one_place_for_all_lanes(pointer) {
                self.when(guard, |this| this.reduce_together(reduction, values[0]));
            } else {
                self.reduce(reduction, values[0], guard);
            }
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

    fn reduce(&mut self, reduction: Reduction, value: Operand, guard: Option<Operand>) {
        let Reduction { qualifiers, address, combiner, scalar } = reduction;
        emit!(self, "{}red{qualifiers}.{} {address}, {value}", Guard(guard), operation(combiner, scalar));
    }

    /// Whether any lanes that happen to run this access together have the same address. In a loop, lanes may
    /// meet on different trips.
    fn is_one_place_for_all_lanes(&mut self, pointer: Value) -> bool {
        let steps = self.addresses.path(pointer).steps;
        if steps.iter().all(|step| step.index.as_const().is_some()) {
            return true;
        }
        let runs_once = self.function.entry.is_some() && !self.is_in_loop();
        runs_once
            && !self.varying.get_or_insert_with(|| Dependence::on_lane(self.module, self.body)).has(pointer)
    }

    /// Combines the values of the lanes that are here, so that one atomic does for all.
    fn reduce_together(&mut self, reduction: Reduction, value: Operand) {
        let Reduction { combiner, scalar, .. } = reduction;
        let here = self.code.register(B32);
        emit!(self, "activemask.b32 {here}");
        let around = std::mem::replace(&mut self.lanes, here);
        if self.has_reduction_instruction(combiner, scalar) {
            let (total, is_first) = (self.combine_all(combiner, scalar, value), self.is_first_lane());
            self.reduce(reduction, total, Some(is_first));
        } else {
            let is_full = compute!(self, Pred, "setp.eq.b32 {here}, -1");
            self.lanes = FULL_WARP;
            self.either(is_full, |this, is_full| {
                let total = if is_full { this.combine_all(combiner, scalar, value) } else { value };
                let is_first = is_full.then(|| this.is_first_lane());
                this.reduce(reduction, total, is_first);
                super::Operands::new()
            });
        }
        self.lanes = around;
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
