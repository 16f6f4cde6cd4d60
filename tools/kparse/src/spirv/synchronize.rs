//! Atomics, barriers, clocks and helper invocations.

use super::memory::Item;
use kiln_ir::{AtomicOp, Barrier, Builder, Op, Ordering, Scope, TextureOp, Value, Values};
use rspirv::spirv::{MemorySemantics as Semantics, Op as Opcode, Scope as SpirvScope};

use super::arithmetic::{Sign, with_sign};
use super::binary::{Id, Inst};
use super::masks::Mask;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result};

impl Code<'_, '_, '_> {
    /// Converts `inst` and gives true, if it is one of these instructions.
    pub(super) fn synchronize(&mut self, inst: &Inst) -> Result<bool> {
        use Opcode::*;
        match inst.op {
            DemoteToHelperInvocation => self.b.effect(Op::Demote, &[]),
            IsHelperInvocationEXT => {
                let is_helper = self.b.op(Op::IsHelper, &[]);
                self.define(inst, is_helper)?;
            }
            ReadClockKHR => {
                let (scope, ty) = (self.memory_scope(inst.word(0)?)?, self.value_type(inst.ty)?);
                let words = self.b.op(Op::Clock(scope), &[]);
                let count = self.b.reinterpret(words, ty)?;
                self.define(inst, count)?;
            }
            ControlBarrier => {
                let [execution, memory, semantics] = inst.words()?;
                self.barrier(Some(execution), memory, semantics)?;
            }
            MemoryBarrier => self.barrier(None, inst.word(0)?, inst.word(1)?)?,
            AtomicLoad => self.atomic(inst, AtomicOp::Load, Sign::Given)?,
            AtomicStore => self.atomic(inst, AtomicOp::Store, Sign::Given)?,
            AtomicExchange => self.atomic(inst, AtomicOp::Exchange, Sign::Given)?,
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                self.atomic(inst, AtomicOp::CompareExchange, Sign::Given)?
            }
            AtomicIAdd | AtomicIIncrement | AtomicFAddEXT => self.atomic(inst, AtomicOp::Add, Sign::Given)?,
            AtomicISub | AtomicIDecrement => self.atomic(inst, AtomicOp::Sub, Sign::Given)?,
            AtomicSMin | AtomicFMinEXT => self.atomic(inst, AtomicOp::Min, Sign::Signed)?,
            AtomicUMin => self.atomic(inst, AtomicOp::Min, Sign::Unsigned)?,
            AtomicSMax | AtomicFMaxEXT => self.atomic(inst, AtomicOp::Max, Sign::Signed)?,
            AtomicUMax => self.atomic(inst, AtomicOp::Max, Sign::Unsigned)?,
            AtomicAnd => self.atomic(inst, AtomicOp::And, Sign::Given)?,
            AtomicOr => self.atomic(inst, AtomicOp::Or, Sign::Given)?,
            AtomicXor => self.atomic(inst, AtomicOp::Xor, Sign::Given)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn atomic(&mut self, inst: &Inst, op: AtomicOp, sign: Sign) -> Result<()> {
        let place = self.item(inst.word(0)?)?;
        // The IR's atomics reach all who share the memory, and order every kind of it.
        self.memory_scope(inst.word(1)?)?;
        let mut semantics = self.semantics(inst.word(2)?)?;
        if op == AtomicOp::CompareExchange {
            semantics |= self.semantics(inst.word(3)?)?;
        }
        let ty = match place {
            Item::Value(pointer) => self.b.type_of(pointer).as_pointer().map(|(_, ty)| ty),
            Item::Texel(args) => {
                self.b.module.types.as_texture(self.b.type_of(args.texture)).map(|it| it.scalar().ty())
            }
            _ => None,
        };
        let ty = ty
            .filter(|ty| ty.as_scalar().is_some())
            .ok_or_else(|| damaged("an atomic needs a pointer to a scalar"))?;
        let operands = match inst.op {
            Opcode::AtomicIIncrement | Opcode::AtomicIDecrement => {
                Values::from_elem(self.b.number(ty, 1.0), 1)
            }
            _ if op == AtomicOp::CompareExchange => self.all_values(&[inst.word(5)?, inst.word(4)?])?,
            _ => self.all_values(inst.rest(3))?,
        };
        let (ordering, compared) = (ordering(semantics, op), with_sign(ty, sign));
        let old = match (op.combiner(), &operands[..]) {
            // The IR compares by the sign of the place.
            (Some(combiner), &[operand]) if compared != ty => {
                let operand = self.b.reinterpret(operand, compared)?;
                let first = run_atomic(&mut self.b, &place, AtomicOp::Load, Ordering::Relaxed, &[])?
                    .expect("a load gives a value");
                let exchange = |b: &mut Builder, expected| {
                    let old = b.bitcast(expected, compared);
                    let new = b.op(combiner, &[old, operand]);
                    let operands = [expected, b.bitcast(new, ty)];
                    run_atomic(b, &place, AtomicOp::CompareExchange, ordering, &operands)
                };
                let mut outcome = Ok(());
                let old = self.b.retry_exchange(first, |b, expected| {
                    exchange(b, expected)
                        .unwrap_or_else(|error| {
                            outcome = Err(error);
                            None
                        })
                        .unwrap_or(expected)
                });
                outcome.map(|()| Some(old))?
            }
            _ => run_atomic(&mut self.b, &place, op, ordering, &operands)?,
        };
        old.map_or(Ok(()), |old| self.define(inst, old))
    }

    fn barrier(&mut self, execution: Option<Id>, memory: Id, semantics: Id) -> Result<()> {
        let semantics = self.semantics(semantics)?;
        let fence = Barrier {
            scope: self.memory_scope(memory)?,
            waits: false,
            workgroup_memory: semantics.contains(Semantics::WORKGROUP_MEMORY),
            storage: semantics.intersects(Semantics::UNIFORM_MEMORY | Semantics::CROSS_WORKGROUP_MEMORY),
            textures: semantics.contains(Semantics::IMAGE_MEMORY),
        };
        let reaches_out = fence.storage || fence.textures;
        let fence = Barrier {
            scope: if reaches_out { fence.scope } else { fence.scope.min(Scope::Workgroup) },
            ..fence
        };
        let waiting = execution.map(|scope| self.memory_scope(scope)).transpose()?;
        if waiting == Some(Scope::Device) {
            return Err(unsupported("a barrier that waits for other workgroups"));
        }
        let needs_fence =
            (reaches_out || fence.workgroup_memory) && waiting.is_none_or(|scope| scope < fence.scope);
        if needs_fence {
            self.b.effect(Op::Barrier(fence), &[]);
        }
        if let Some(scope) = waiting {
            self.b.effect(Op::Barrier(Barrier { scope, waits: true, ..fence }), &[]);
            // The first fence acquires for all that wait, and this one releases for them.
            if needs_fence {
                self.b.effect(Op::Barrier(fence), &[]);
            }
        }
        Ok(())
    }

    fn semantics(&mut self, id: Id) -> Result<Semantics> {
        // Vulkan takes sequential consistency for acquire and release.
        let orders = Semantics::ACQUIRE
            | Semantics::RELEASE
            | Semantics::ACQUIRE_RELEASE
            | Semantics::SEQUENTIALLY_CONSISTENT;
        let memories = Semantics::UNIFORM_MEMORY
            | Semantics::WORKGROUP_MEMORY
            | Semantics::CROSS_WORKGROUP_MEMORY
            | Semantics::IMAGE_MEMORY;
        // The IR's releases and acquires always do the first two. The third is in the variable's qualifiers.
        let visibility = Semantics::MAKE_AVAILABLE | Semantics::MAKE_VISIBLE | Semantics::VOLATILE;
        let word = self.number(id)?;
        Mask::MemorySemantics.admit(word, (orders | memories | visibility).bits())?;
        Ok(Semantics::from_bits_retain(word))
    }

    /// The narrowest scope of the IR that holds this one.
    pub(super) fn memory_scope(&mut self, id: Id) -> Result<Scope> {
        Ok(match SpirvScope::from_u32(self.number(id)?) {
            Some(SpirvScope::Invocation | SpirvScope::Subgroup) => Scope::Subgroup,
            Some(SpirvScope::Workgroup) => Scope::Workgroup,
            Some(SpirvScope::QueueFamily | SpirvScope::Device) => Scope::Device,
            Some(other) => return Err(unsupported(format!("the scope `{other:?}`"))),
            None => return Err(damaged(format!("%{id} is no scope"))),
        })
    }
}

/// An atomic on a texel is relaxed, so fences give it its ordering.
fn run_atomic(
    b: &mut Builder,
    place: &Item,
    op: AtomicOp,
    ordering: Ordering,
    operands: &[Value],
) -> Result<Option<Value>> {
    let mut args = match *place {
        Item::Texel(args) => args,
        Item::Value(pointer) => {
            return b.run(Op::Atomic(op, ordering), &[&[pointer], operands].concat(), None);
        }
        _ => unreachable!("`atomic` has found its type"),
    };
    let fence = Op::Barrier(Barrier { scope: Scope::Device, waits: false, ..Barrier::SUBGROUP });
    (args.reference, args.texel) =
        (operands.first().copied().filter(|_| operands.len() > 1), operands.last().copied());
    if matches!(ordering, Ordering::Release | Ordering::AcqRel) {
        b.effect(fence, &[]);
    }
    let old = b.run(Op::Texture(TextureOp::Atomic { op }), &args.encode(), None)?;
    if matches!(ordering, Ordering::Acquire | Ordering::AcqRel) {
        b.effect(fence, &[]);
    }
    Ok(old)
}

fn ordering(semantics: Semantics, op: AtomicOp) -> Ordering {
    let both = Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
    let acquires = semantics.intersects(both | Semantics::ACQUIRE) && op != AtomicOp::Store;
    let releases = semantics.intersects(both | Semantics::RELEASE) && op != AtomicOp::Load;
    match (acquires, releases) {
        (false, false) => Ordering::Relaxed,
        (true, false) => Ordering::Acquire,
        (false, true) => Ordering::Release,
        (true, true) => Ordering::AcqRel,
    }
}
