//! Addresses, loads, stores, atomics and barriers.

use kiln_ir::{
    AtomicOp, Barrier, Extent, Length, MatrixOrder, Op as IrOp, Ordering, Scalar, Space, Type, TypeKind,
    Value,
};
use rspirv::dr::Operand;
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, MemoryAccess, MemorySemantics, Op, Scope, StorageClass,
};

use super::arithmetic::pick;
use super::assembly::{Id, id_operands, operands};
use super::{Writer, is_laid_out};
use crate::access_path::{AccessPath, Step};

pub fn orders_across_workgroups(op: IrOp) -> bool {
    match op {
        IrOp::Atomic(_, ordering) => ordering != Ordering::Relaxed,
        IrOp::Barrier(barrier) => barrier.scope == kiln_ir::Scope::Device,
        _ => false,
    }
}

impl Writer<'_> {
    fn pointee(&self, pointer: Value) -> (Space, Type) {
        self.type_of(pointer).as_pointer().expect("a pointer")
    }

    pub(super) fn path(&self, pointer: Value) -> AccessPath {
        AccessPath::new(self.module, self.body, pointer)
    }

    /// A pointer as one access chain. On OpenCL, a pointer into a buffer points at bytes.
    pub(super) fn address(&mut self, pointer: Value) -> Id {
        let (space, pointee) = self.pointee(pointer);
        self.access_chain(&self.path(pointer), space, pointee)
    }

    pub(super) fn access_chain(&mut self, path: &AccessPath, space: Space, pointee: Type) -> Id {
        if self.env.is_opencl() && space.is_buffer() {
            return self.byte_address(path, pointee.pointer(space));
        }
        let mut ids = vec![self.value(path.root)];
        if space.is_buffer() && self.module.types.as_struct(self.pointee(path.root).1).is_none() {
            ids.push(self.u32(0));
        }
        for &(step, _) in &path.steps {
            ids.push(match step {
                Step::Member(member) => self.u32(member),
                Step::Index(index) => self.value(index),
            });
        }
        if ids.len() == 1 { ids[0] } else { self.op(Op::AccessChain, pointee.pointer(space), &ids) }
    }

    fn byte_address(&mut self, path: &AccessPath, ty: Type) -> Id {
        let (constant, scaled) = path.byte_offset(self.module);
        let mut offset = (constant != 0).then(|| self.bits(Type::U64, constant));
        for (index, stride) in scaled {
            let id = self.value(index);
            let factors =
                [self.convert(id, self.type_of(index), Type::U64), self.bits(Type::U64, stride.into())];
            let bytes = self.op(Op::IMul, Type::U64, &factors);
            offset = Some(offset.map_or(bytes, |offset| self.op(Op::IAdd, Type::U64, &[offset, bytes])));
        }
        let base = self.value(path.root);
        offset.map_or(base, |offset| self.op(Op::PtrAccessChain, ty, &[base, offset]))
    }

    /// A pointer that can be loaded from or stored to.
    fn typed_address(&mut self, pointer: Value) -> Id {
        let ((space, pointee), address) = (self.pointee(pointer), self.address(pointer));
        if !(self.env.is_opencl() && space.is_buffer()) {
            return address;
        }
        let pointee = self.memory_type(space, pointee);
        let ty = self.pointer_type(self.storage_class(space), pointee);
        self.emit(Op::Bitcast, ty, operands![address])
    }

    /// The operands that say how memory is accessed. `publish` makes a coherent access reach other workgroups.
    fn access_operands(&mut self, pointer: Value, publish: MemoryAccess) -> Vec<Operand> {
        let (space, pointee) = self.pointee(pointer);
        if self.env.is_opencl() && space.is_buffer() {
            // A buffer's layout may place a vector wherever its scalar fits.
            return operands![MemoryAccess::ALIGNED, pointee.scalar().map_or(1, Scalar::bytes)];
        }
        if !(self.vulkan_memory_model && space.is_shared()) {
            return Vec::new();
        }
        match self.body.root(pointer) {
            Value::Global(global) if self.module.globals[global].qualifiers.is_coherent() => {
                operands![MemoryAccess::NON_PRIVATE_POINTER | publish, self.u32(self.device_scope() as u32)]
            }
            _ => operands![MemoryAccess::NON_PRIVATE_POINTER],
        }
    }

    /// The type of the bits that memory holds for the value behind `pointer`.
    fn held_type(&self, pointer: Value) -> Type {
        let (space, pointee) = self.pointee(pointer);
        let holds_words = pointee.scalar() == Some(Scalar::Bool)
            && is_laid_out(&self.module.types, self.env, space, pointee);
        if holds_words { pointee.with_scalar(Scalar::U32) } else { self.module.types.plain(pointee) }
    }

    pub(super) fn write_var(&mut self, pointer: Type, initial: Option<Value>) -> Id {
        let (space, stored) = pointer.as_pointer().expect("a pointer");
        let ty = self.memory_type(space, stored);
        let variable = self.variable(ty, None);
        let initial = match initial.map(|initial| self.value(initial)) {
            Some(bools) if ty != self.ty(stored) => {
                self.convert(bools, stored, stored.with_scalar(Scalar::U32))
            }
            Some(initial) => initial,
            None => self.null(ty),
        };
        self.effect(Op::Store, operands![variable, initial]);
        variable
    }

    pub(super) fn write_load(&mut self, pointer: Value, ty: Type) -> Id {
        let (address, held) = (self.typed_address(pointer), self.held_type(pointer));
        let access = self.access_operands(pointer, MemoryAccess::MAKE_POINTER_VISIBLE);
        let value = self.op_with(Op::Load, held, [operands![address], access].concat());
        self.convert(value, held, ty)
    }

    pub(super) fn write_store(&mut self, pointer: Value, value: Value) {
        let (address, id) = (self.typed_address(pointer), self.value(value));
        let id = self.convert(id, self.type_of(value), self.held_type(pointer));
        let access = self.access_operands(pointer, MemoryAccess::MAKE_POINTER_AVAILABLE);
        self.effect(Op::Store, [operands![address, id], access].concat());
    }

    pub(super) fn write_array_length(&mut self, array: Value) -> Id {
        let TypeKind::Array { length, stride, .. } = self.module.types.kind(self.pointee(array).1) else {
            unreachable!("the verifier checks that this is an array")
        };
        let path = self.path(array);
        match (length, &path.steps[..]) {
            (Length::Fixed(count), _) => self.u32(count),
            (Length::Override(id), _) => self.extent(Extent::Override(id)),
            _ if self.env.is_opencl() => self.buffer_elements(&path, stride),
            (_, steps) => {
                let member = if let [(Step::Member(member), _)] = *steps { member } else { 0 };
                let buffer = self.value(path.root);
                self.op_with(Op::ArrayLength, Type::U32, operands![buffer, member])
            }
        }
    }

    /// SPIR-V indexes only vectors by value, so an array or a matrix is read from a variable.
    pub(super) fn write_extract_dynamic(&mut self, whole: Value, index: Value, ty: Type) -> Id {
        let (whole_type, index) = (self.type_of(whole), self.value(index));
        let variable = match whole {
            _ if whole_type.is_vector() => {
                let vector = self.value(whole);
                return self.op(Op::VectorExtractDynamic, ty, &[vector, index]);
            }
            Value::Local(local) => self.current.spilled[local],
            Value::Const(constant) if !self.current.tables.contains_key(&constant) => {
                let (whole_type, initial) = (self.ty(whole_type), self.constant(constant));
                let table = self.variable(whole_type, Some(initial));
                Some(*self.current.tables.entry(constant).or_insert(table))
            }
            Value::Const(constant) => self.current.tables.get(&constant).copied(),
            _ => None,
        };
        let part = self.ty(ty);
        let pointer = self.pointer_type(StorageClass::Function, part);
        let part = self.emit(Op::AccessChain, pointer, operands![variable.expect("a spilled value"), index]);
        self.op(Op::Load, ty, &[part])
    }

    pub(super) fn write_atomic(&mut self, op: AtomicOp, ordering: Ordering, args: &[Value]) -> Id {
        let (space, ty) = self.pointee(args[0]);
        let scalar = ty.as_scalar().expect("a scalar");
        self.require_atomics(op, scalar, space == Space::Workgroup);
        let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcqRel) && op != AtomicOp::Store;
        let releases = matches!(ordering, Ordering::Release | Ordering::AcqRel) && op != AtomicOp::Load;
        let scope = if space == Space::Workgroup { Scope::Workgroup } else { self.device_scope() };
        let memory = self.memory_classes(true, true, false);
        let mut ids = vec![
            self.typed_address(args[0]),
            self.u32(scope as u32),
            self.semantics(acquires, releases, memory),
        ];
        if op == AtomicOp::CompareExchange {
            ids.push(self.semantics(acquires, false, memory));
        }
        // The new value comes before the expected one.
        ids.extend(self.values(&args[1..]).into_iter().rev());
        let pick = |float, signed, unsigned| pick(scalar, float, signed, unsigned);
        let op = match op {
            AtomicOp::Store => {
                self.effect(Op::AtomicStore, id_operands(&ids));
                return Id::default();
            }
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
        };
        self.op(op, ty, &ids)
    }

    fn require_atomics(&mut self, op: AtomicOp, scalar: Scalar, is_workgroup: bool) {
        let [buffer, shared] = match (scalar, op) {
            (Scalar::F32, AtomicOp::Add) => {
                self.out.require(Capability::AtomicFloat32AddEXT);
                self.out.require_extension("SPV_EXT_shader_atomic_float_add");
                ["shaderBufferFloat32AtomicAdd", "shaderSharedFloat32AtomicAdd"]
            }
            (Scalar::F32, _) => ["shaderBufferFloat32Atomics", "shaderSharedFloat32Atomics"],
            (Scalar::I64 | Scalar::U64, _) => {
                self.out.require(Capability::Int64Atomics);
                ["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"]
            }
            _ => return,
        };
        self.require_device_feature(if is_workgroup { shared } else { buffer });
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
        let memory = self.memory_classes(barrier.workgroup_memory, barrier.storage, barrier.textures);
        let orders = !memory.is_empty();
        let (scope, semantics) = (self.u32(scope as u32), self.semantics(orders, orders, memory));
        if barrier.waits {
            self.effect(Op::ControlBarrier, operands![scope, scope, semantics]);
        } else if orders {
            self.effect(Op::MemoryBarrier, operands![scope, semantics]);
        }
    }

    /// In Vulkan's memory model the whole device is a feature of its own, and a queue family is enough.
    pub(super) fn device_scope(&self) -> Scope {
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

    fn semantics(&mut self, acquires: bool, releases: bool, memory: MemorySemantics) -> Id {
        let mut semantics = match (acquires, releases) {
            (false, false) => MemorySemantics::empty(),
            (true, false) => memory | MemorySemantics::ACQUIRE,
            (false, true) => memory | MemorySemantics::RELEASE,
            (true, true) => memory | MemorySemantics::ACQUIRE_RELEASE,
        };
        semantics.set(MemorySemantics::MAKE_VISIBLE, acquires && self.vulkan_memory_model);
        semantics.set(MemorySemantics::MAKE_AVAILABLE, releases && self.vulkan_memory_model);
        self.u32(semantics.bits())
    }

    pub(super) fn write_coop_load(&mut self, order: MatrixOrder, args: &[Value], ty: Type) -> Id {
        let head = operands![self.address(args[0]), self.coop_layout(order), self.value(args[1])];
        let access = self.access_operands(args[0], MemoryAccess::MAKE_POINTER_VISIBLE);
        self.op_with(Op::CooperativeMatrixLoadKHR, ty, [head, access].concat())
    }

    pub(super) fn write_coop_store(&mut self, order: MatrixOrder, args: &[Value]) {
        let head = operands![
            self.address(args[1]),
            self.value(args[0]),
            self.coop_layout(order),
            self.value(args[2])
        ];
        let access = self.access_operands(args[1], MemoryAccess::MAKE_POINTER_AVAILABLE);
        self.effect(Op::CooperativeMatrixStoreKHR, [head, access].concat());
    }

    fn coop_layout(&mut self, order: MatrixOrder) -> Id {
        self.u32(match order {
            MatrixOrder::RowMajor => CooperativeMatrixLayout::RowMajorKHR as u32,
            MatrixOrder::ColumnMajor => CooperativeMatrixLayout::ColumnMajorKHR as u32,
        })
    }
}
