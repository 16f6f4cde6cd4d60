//! Addresses, loads and stores.

use kiln_ir::{Extent, Length, Op as IrOp, Qualifiers, Scalar, Space, Type, TypeKind, Value};
use kiln_passes::analysis::{AccessPath, Selector, is_addressed};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, MemoryAccess, Op, StorageClass};
use smallvec::{SmallVec, smallvec};

use super::assembly::{Id, operands};
use super::halves::Place;
use super::types::Form;
use super::{Writer, is_laid_out};

impl Writer<'_> {
    pub(super) fn pointee(&self, pointer: Value) -> (Space, Type) {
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
        if space == Space::Addressed {
            return self.follow_address(path, pointee);
        }
        if self.env.is_opencl() && space.is_buffer() {
            let (base, offset) = (self.value(path.root), self.byte_offset(path));
            return offset
                .map_or(base, |offset| self.op(Op::PtrAccessChain, pointee.pointer(space), &[base, offset]));
        }
        let mut ids: SmallVec<[Id; 8]> = smallvec![self.value(path.root)];
        let types = &self.module.types;
        if space.is_buffer() && types.as_struct(types.one_buffer(self.pointee(path.root).1)).is_none() {
            ids.push(self.u32(0));
        }
        for step in &path.steps {
            ids.push(match step.selector {
                Selector::Member(member) => self.u32(member),
                Selector::Index(index) => self.value(index),
            });
        }
        if ids.len() == 1 {
            return ids[0];
        }
        let pointer = self.op(Op::AccessChain, pointee.pointer(space), &ids);
        if let Some(index) = self.buffer_index(path) {
            self.allow_buffer_index(pointer, space, index);
        }
        pointer
    }

    /// The index that picks a buffer, if `path` leads into an array of them.
    fn buffer_index(&self, path: &AccessPath) -> Option<Value> {
        let (step, index) = path.indices().next()?;
        self.module.types.contents(step.whole).buffer_array.then_some(index)
    }

    /// Asks for what Vulkan needs of a `pointer` into the buffer that `index` picks.
    fn allow_buffer_index(&mut self, pointer: Id, space: Space, index: Value) {
        use Capability::*;
        let (dynamic, non_uniform) = match space {
            Space::Uniform => (UniformBufferArrayDynamicIndexing, UniformBufferArrayNonUniformIndexing),
            _ => (StorageBufferArrayDynamicIndexing, StorageBufferArrayNonUniformIndexing),
        };
        if index.as_local().is_some() {
            self.out.require(dynamic);
        }
        if !self.is_uniform(index) {
            self.mark_non_uniform(pointer, non_uniform);
        }
    }

    /// A pointer to the whole of the buffer that `path` leads into.
    fn block_pointer(&mut self, path: &AccessPath) -> Id {
        let root = self.value(path.root);
        let (Some(index), Value::Global(array)) = (self.buffer_index(path), path.root) else { return root };
        let space = self.module.globals[array].space;
        let ty = self.pointer_type(self.storage_class(space), self.blocks[array].expect("it is declared"));
        let operands = operands![root, self.value(index)];
        let pointer = self.emit(Op::AccessChain, ty, operands);
        self.allow_buffer_index(pointer, space, index);
        pointer
    }

    /// The pointer is made last, of the whole sum, so that no struct needs a type in that storage class.
    fn follow_address(&mut self, path: &AccessPath, pointee: Type) -> Id {
        let (_, args) = self.body.def_op(path.root).expect("a `Dereference`");
        let (base, offset) = (self.value(args[0]), self.byte_offset(path));
        let address = offset.map_or(base, |offset| self.op(Op::IAdd, Type::U64, &[base, offset]));
        if !self.env.is_opencl() {
            self.require_small_storage(Space::Addressed, pointee);
        }
        self.op(Op::ConvertUToPtr, pointee.pointer(Space::Addressed), &[address])
    }

    /// What the address behind `pointer` is known to be a multiple of.
    fn alignment_of(&self, pointer: Value) -> u32 {
        let path = self.path(pointer);
        let least = self.pointee(pointer).1.scalar().map_or(1, Scalar::bytes);
        let Some((IrOp::Dereference(referent), _)) = self.body.def_op(path.root) else { return least };
        let (constant, scaled) = path.byte_offset(self.module);
        let all =
            scaled.iter().fold(constant as u32 | u32::from(referent.align), |all, &(_, stride)| all | stride);
        least.max(1 << all.trailing_zeros())
    }

    fn byte_offset(&mut self, path: &AccessPath) -> Option<Id> {
        let (constant, scaled) = path.byte_offset(self.module);
        let mut offset = (constant != 0).then(|| self.bits(Type::U64, constant));
        for (index, stride) in scaled {
            let id = self.value(index);
            let factors =
                [self.convert(id, self.type_of(index), Type::U64), self.bits(Type::U64, stride.into())];
            let bytes = self.op(Op::IMul, Type::U64, &factors);
            offset = Some(offset.map_or(bytes, |offset| self.op(Op::IAdd, Type::U64, &[offset, bytes])));
        }
        offset
    }

    /// A pointer that can be loaded from or stored to.
    pub(super) fn typed_address(&mut self, pointer: Value) -> Id {
        let ((space, pointee), address) = (self.pointee(pointer), self.address(pointer));
        if !(self.env.is_opencl() && space.is_buffer()) {
            return address;
        }
        let pointee = self.memory_type(space, pointee);
        let ty = self.pointer_type(self.storage_class(space), pointee);
        self.emit(Op::Bitcast, ty, operands![address])
    }

    /// Those of the global that a pointer or a texture leads to.
    pub(super) fn qualifiers_of(&self, access: Value) -> Qualifiers {
        if !self.has_qualifiers && !self.synchronization.follows_addresses {
            return Qualifiers::default();
        }
        let mut qualifiers = self.module.qualifiers_of(self.body, access);
        // There is no variable to decorate.
        qualifiers.coherent |=
            is_addressed(self.module, self.body, access) && self.synchronization.orders_addressed_memory();
        qualifiers
    }

    /// The operands that say how memory is accessed. `publish` makes a coherent access reach other workgroups.
    pub(super) fn access_operands(&mut self, pointer: Value, publish: MemoryAccess) -> Vec<Operand> {
        let (space, _) = self.pointee(pointer);
        let qualifiers = self.qualifiers_of(pointer);
        let mut access = MemoryAccess::NONE;
        let mut parameters = Vec::new();
        access.set(MemoryAccess::VOLATILE, qualifiers.volatile);
        if self.env.is_opencl() && space.is_buffer() || space == Space::Addressed {
            // There is no other way to keep a plain access out of registers and caches.
            if !self.vulkan_memory_model {
                access.set(MemoryAccess::VOLATILE, qualifiers.is_coherent());
            }
            // A buffer's layout may place a vector wherever its scalar fits.
            access |= MemoryAccess::ALIGNED;
            parameters.push(Operand::from(self.alignment_of(pointer)));
        }
        if self.vulkan_memory_model && (space == Space::Workgroup || space.is_storage()) {
            access.set(MemoryAccess::NON_PRIVATE_POINTER, space.is_shared() || qualifiers.is_coherent());
            if qualifiers.is_coherent() {
                access |= publish;
                parameters.push(self.u32(self.scope_of(space) as u32).into());
            }
        }
        if !access.is_empty() {
            parameters.insert(0, access.into());
        }
        parameters
    }

    /// The place behind `pointer`, if it holds real halves for a widened value.
    fn place_of_halves<'a>(&self, pointer: Value, address: Id, access: &'a [Operand]) -> Option<Place<'a>> {
        let (space, ty) = self.pointee(pointer);
        let place =
            Place { pointer: address, class: self.storage_class(space), form: Form::LaidOut, ty, access };
        (space.is_buffer() && self.is_widened(ty)).then_some(place)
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

    pub(super) fn write_unset_var(&mut self, pointer: Type) -> Id {
        let (space, stored) = pointer.as_pointer().expect("a pointer");
        let ty = self.memory_type(space, stored);
        self.variable(ty, None)
    }

    pub(super) fn write_load(&mut self, pointer: Value, ty: Type) -> Id {
        let (address, held) = (self.typed_address(pointer), self.held_type(pointer));
        let access = self.access_operands(pointer, MemoryAccess::MAKE_POINTER_VISIBLE);
        if let Some(place) = self.place_of_halves(pointer, address, &access) {
            return self.load_from(place);
        }
        let value = match access[..] {
            [] => self.op(Op::Load, held, &[address]),
            _ => self.op_with(Op::Load, held, [operands![address], access].concat()),
        };
        self.convert(value, held, ty)
    }

    pub(super) fn write_store(&mut self, pointer: Value, value: Value) {
        let (address, id) = (self.typed_address(pointer), self.value(value));
        let id = self.convert(id, self.type_of(value), self.held_type(pointer));
        let access = self.access_operands(pointer, MemoryAccess::MAKE_POINTER_AVAILABLE);
        match self.place_of_halves(pointer, address, &access) {
            Some(place) => self.store_to(place, id),
            None => self.effect(Op::Store, [operands![address, id], access].concat()),
        }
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
                let member = match steps.last().map(|step| step.selector) {
                    Some(Selector::Member(member)) => member,
                    _ => 0,
                };
                let buffer = self.block_pointer(&path);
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
                let (whole_type, initial) = (self.ty(whole_type), self.constant_value(constant));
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
}
