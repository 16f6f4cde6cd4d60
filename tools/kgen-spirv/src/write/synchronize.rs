//! Atomics, barriers and fences.

use kiln_ir::{AtomicOp, Barrier, Op as IrOp, Ordering, Scalar, Space, TextureArgs, Type, Value};
use rspirv::spirv::{Capability, MemorySemantics, Op, Scope};

use super::Writer;
use super::assembly::{Id, id_operands, operands};
use super::spelling::pick;
use kiln_passes::analysis::communication::Memory;

impl Writer<'_> {
    /// Gives the value that was there, but for a store.
    pub(super) fn write_atomic(&mut self, op: AtomicOp, ordering: Ordering, args: &[Value]) -> Option<Id> {
        let (space, ty) = self.pointee(args[0]);
        let scalar = ty.as_scalar().expect("a scalar");
        self.require_atomics(op, scalar, if space == Space::Workgroup { "Shared" } else { "Buffer" });
        let row = IrOp::Atomic(op, ordering).row();
        let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcqRel) && row.reads.is_some();
        let releases = matches!(ordering, Ordering::Release | Ordering::AcqRel) && row.writes.is_some();
        // OpenCL orders images by fences alone.
        let memory = self.memory_classes(true, true, !self.env.is_opencl());
        let volatile = self.volatility(args[0]);
        let mut ids = vec![
            self.typed_address(args[0]),
            self.u32(self.scope_of(space) as u32),
            self.u32((self.semantics(acquires, releases, memory) | volatile).bits()),
        ];
        if op == AtomicOp::CompareExchange {
            ids.push(self.u32((self.semantics(acquires, false, memory) | volatile).bits()));
        }
        // The new value comes before the expected one.
        ids.extend(self.values(&args[1..]).into_iter().rev());
        self.atomic_instruction(op, scalar, &ids)
    }

    /// `texel` points at the texel that `args` name.
    pub(super) fn write_texel_atomic(
        &mut self,
        op: AtomicOp,
        scalar: Scalar,
        texel: Id,
        args: &TextureArgs,
    ) -> Option<Id> {
        self.require_atomics(op, scalar, "Image");
        let (scope, semantics) = (self.device_scope() as u32, self.volatility(args.texture).bits());
        let mut ids = vec![texel, self.u32(scope), self.u32(semantics)];
        ids.extend(args.reference.map(|_| ids[2]));
        ids.extend(args.texel.into_iter().chain(args.reference).map(|operand| self.value(operand)));
        self.atomic_instruction(op, scalar, &ids)
    }

    fn atomic_instruction(&mut self, op: AtomicOp, scalar: Scalar, ids: &[Id]) -> Option<Id> {
        if op == AtomicOp::Store {
            self.effect(Op::AtomicStore, id_operands(ids));
            return None;
        }
        Some(self.op(opcode_of(op, scalar), scalar.ty(), ids))
    }

    /// In GLSL's memory model the variable's decoration says this.
    fn volatility(&self, access: Value) -> MemorySemantics {
        let is_volatile = self.vulkan_memory_model && self.qualifiers_of(access).volatile;
        if is_volatile { MemorySemantics::VOLATILE } else { MemorySemantics::empty() }
    }

    fn require_atomics(&mut self, op: AtomicOp, scalar: Scalar, memory: &str) {
        use Capability::*;
        let width = scalar.bytes().ilog2() as usize - 1;
        let kind = match op {
            _ if scalar.is_integer() && scalar.bits() == 32 => return,
            _ if scalar.is_integer() => {
                self.out.require(Int64Atomics);
                "Atomics"
            }
            AtomicOp::Add => {
                self.out.require([AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT][width]);
                self.out.require_extension("SPV_EXT_shader_atomic_float_add");
                if scalar == Scalar::F16 {
                    self.out.require_extension("SPV_EXT_shader_atomic_float16_add");
                }
                "AtomicAdd"
            }
            AtomicOp::Min | AtomicOp::Max => {
                self.out
                    .require([AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT][width]);
                self.out.require_extension("SPV_EXT_shader_atomic_float_min_max");
                "AtomicMinMax"
            }
            _ => "Atomics",
        };
        let family = if scalar.is_float() { "Float" } else { "Int" };
        self.require_device_feature(&format!("shader{memory}{family}{}{kind}", scalar.bits()));
    }

    pub(super) fn write_barrier(&mut self, barrier: Barrier) {
        let scope = match barrier.scope {
            kiln_ir::Scope::Subgroup => {
                self.out.require(Capability::GroupNonUniform);
                Scope::Subgroup
            }
            kiln_ir::Scope::Workgroup => Scope::Workgroup,
            kiln_ir::Scope::Device => self.device_scope(),
        };
        // A fence and then a barrier order what both name. Vulkan's model wants the barrier to acquire that too.
        let is_fenced =
            |memory| self.vulkan_memory_model && barrier.waits && self.synchronization.has_fence(memory);
        let storage = barrier.storage || is_fenced(Memory::Buffers);
        let textures = barrier.textures || is_fenced(Memory::Textures);
        let memory = self.memory_classes(barrier.workgroup_memory, storage, textures);
        let orders = !memory.is_empty();
        let (scope, semantics) =
            (self.u32(scope as u32), self.u32(self.semantics(orders, orders, memory).bits()));
        if barrier.waits {
            self.effect(Op::ControlBarrier, operands![scope, scope, semantics]);
        } else if orders {
            self.effect(Op::MemoryBarrier, operands![scope, semantics]);
        }
    }

    pub(super) fn write_clock(&mut self, scope: kiln_ir::Scope, ty: Type) -> Id {
        let scope = if scope == kiln_ir::Scope::Subgroup { Scope::Subgroup } else { Scope::Device };
        self.out.require(Capability::ShaderClockKHR);
        self.out.require_extension("SPV_KHR_shader_clock");
        self.require_device_feature(&format!("shader{scope:?}Clock"));
        let scope = self.u32(scope as u32);
        self.op(Op::ReadClockKHR, ty, &[scope])
    }

    /// OpenCL shows an invocation its own writes to an image only after this.
    pub(super) fn write_own_image_fence(&mut self) {
        let semantics = self.semantics(true, true, MemorySemantics::IMAGE_MEMORY);
        let operands = operands![self.u32(Scope::Invocation as u32), self.u32(semantics.bits())];
        self.effect(Op::MemoryBarrier, operands);
    }

    /// The invocations that share memory in `space`.
    pub(super) fn scope_of(&self, space: Space) -> Scope {
        if space == Space::Workgroup { Scope::Workgroup } else { self.device_scope() }
    }

    /// In Vulkan's memory model the whole device is a feature of its own, and a queue family is enough.
    fn device_scope(&self) -> Scope {
        if self.vulkan_memory_model { Scope::QueueFamily } else { Scope::Device }
    }

    fn memory_classes(&self, workgroup: bool, storage: bool, textures: bool) -> MemorySemantics {
        let buffers = if self.env.is_opencl() {
            MemorySemantics::CROSS_WORKGROUP_MEMORY
        } else {
            MemorySemantics::UNIFORM_MEMORY
        };
        let mut classes = MemorySemantics::empty();
        classes.set(MemorySemantics::WORKGROUP_MEMORY, workgroup);
        classes.set(buffers, storage);
        classes.set(MemorySemantics::IMAGE_MEMORY, textures);
        classes
    }

    fn semantics(&self, acquires: bool, releases: bool, memory: MemorySemantics) -> MemorySemantics {
        let mut semantics = match (acquires, releases) {
            (false, false) => MemorySemantics::empty(),
            (true, false) => memory | MemorySemantics::ACQUIRE,
            (false, true) => memory | MemorySemantics::RELEASE,
            (true, true) => memory | MemorySemantics::ACQUIRE_RELEASE,
        };
        semantics.set(MemorySemantics::MAKE_VISIBLE, acquires && self.vulkan_memory_model);
        semantics.set(MemorySemantics::MAKE_AVAILABLE, releases && self.vulkan_memory_model);
        semantics
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
fn opcode_of(op: AtomicOp, scalar: Scalar) -> Op {
    let pick = |float, signed, unsigned| pick(scalar, float, signed, unsigned);
    match op {
        AtomicOp::Store => Op::AtomicStore,
        AtomicOp::Load => Op::AtomicLoad,
        AtomicOp::Exchange => Op::AtomicExchange,
        AtomicOp::CompareExchange => Op::AtomicCompareExchange,
        AtomicOp::Add => pick(Op::AtomicFAddEXT, Op::AtomicIAdd, Op::AtomicIAdd),
        AtomicOp::Sub => Op::AtomicISub,
        AtomicOp::Min => pick(Op::AtomicFMinEXT, Op::AtomicSMin, Op::AtomicUMin),
        AtomicOp::Max => pick(Op::AtomicFMaxEXT, Op::AtomicSMax, Op::AtomicUMax),
        AtomicOp::And => Op::AtomicAnd,
        AtomicOp::Or => Op::AtomicOr,
        AtomicOp::Xor => Op::AtomicXor,
    }
}
