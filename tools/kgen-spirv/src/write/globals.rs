//! The module's variables.

use kiln_ir::{Access, Global, GlobalId, Length, OverrideKind, Space, Texture, TextureClass, Type, TypeKind};
use rspirv::spirv::{Capability, Decoration, Op, StorageClass};

use super::Writer;
use super::assembly::Id;
use crate::lower::layout;

impl Writer<'_> {
    /// Declares all that a Vulkan host may set or bind, used or not, in the order of the source.
    pub(super) fn declare_interface(&mut self) {
        if self.env.is_opencl() {
            return;
        }
        for (id, value) in self.module.overrides.iter() {
            if matches!(value.kind, OverrideKind::Settable { .. }) {
                self.override_constant(id);
            }
        }
        for (id, _) in self.module.globals.iter().filter(|(_, global)| global.is_resource()) {
            self.global(id);
        }
    }

    /// A pointer to the global, for the current function.
    pub(super) fn use_global(&mut self, global: GlobalId) -> Id {
        if let Some(carried) = self.current.carried.get(&global) {
            return carried[0];
        }
        let (id, func) = (self.global(global), self.func());
        self.functions[func].variables.insert((id, false));
        id
    }

    pub(super) fn declare_variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let pointer = self.pointer_type(class, ty);
        let operands = [class.into()].into_iter().chain(initial.map(Into::into)).collect();
        self.out.declare(Op::Variable, Some(pointer), operands)
    }

    fn global(&mut self, which: GlobalId) -> Id {
        if let Some(id) = self.globals[which] {
            return id;
        }
        let global = &self.module.globals[which];
        self.out.span = global.span.or(self.out.span);
        let ty = match global.space {
            _ if let Some(block) = self.module.types.buffer_array_block(global.ty) => {
                let block = self.block_type(block);
                self.blocks[which] = Some(block);
                match self.module.types.part_count(global.ty) {
                    Some(count) => self.array_type(block, count),
                    None => self.out.intern(Op::TypeRuntimeArray, None, vec![block.into()]),
                }
            }
            space if space.is_buffer() => self.block_type(global.ty),
            space => self.memory_type(space, global.ty),
        };
        let initial = match global.init {
            _ if global.space != Space::Private => None,
            Some(initial) => Some(self.value(initial)),
            None => Some(self.null(ty)),
        };
        let id = self.declare_variable(self.storage_class(global.space), ty, initial);
        self.out.name(id, &global.name);
        if let Some(binding) = global.binding {
            self.out.decorate(id, Decoration::DescriptorSet, &[binding.set.into()]);
            self.out.decorate(id, Decoration::Binding, &[binding.binding.into()]);
        }
        if let Some(Texture { attachment: Some(index), .. }) =
            self.module.types.as_texture(self.module.types.innermost_element(global.ty))
        {
            self.out.decorate(id, Decoration::InputAttachmentIndex, &[u32::from(index).into()]);
        }
        self.decorate_access(id, which);
        self.require_storage(global);
        *self.globals[which].insert(id)
    }

    /// What the code may do to a storage buffer or a storage texture.
    pub(super) fn access_of(&self, global: &Global) -> Option<Access> {
        let texture = self.module.types.as_texture(self.module.types.innermost_element(global.ty));
        match (global.space, texture.map(|texture| texture.class)) {
            (Space::Storage(_), _) if global.qualifiers.read_only => Some(Access::Read),
            // The IR lets a buffer that is declared write-only be read.
            (Space::Storage(Access::Write), _) => Some(Access::ReadWrite),
            (Space::Storage(access), _) | (_, Some(TextureClass::Storage(_, access, _))) => Some(access),
            _ => None,
        }
    }

    /// Whether another resource or an address may lead to the same memory.
    pub(super) fn may_overlap(&self, global: &Global) -> bool {
        global.qualifiers.aliased
            || self.synchronization.follows_addresses
                && global.space.is_storage()
                && global.space.is_writable()
    }

    fn decorate_access(&mut self, id: Id, which: GlobalId) {
        let global = &self.module.globals[which];
        let access = self.access_of(global);
        // Vulkan's memory model says these at each access.
        let is_glsl_storage = access.is_some() && !self.vulkan_memory_model;
        let decorations = [
            (Decoration::NonWritable, access == Some(Access::Read)),
            (Decoration::NonReadable, access == Some(Access::Write)),
            (Decoration::Aliased, self.may_overlap(global) && global.is_resource()),
            (Decoration::Volatile, is_glsl_storage && global.qualifiers.volatile),
            (
                Decoration::Coherent,
                is_glsl_storage && (global.qualifiers.is_coherent() || self.communicates[which]),
            ),
        ];
        for (decoration, _) in decorations.into_iter().filter(|&(_, holds)| holds) {
            self.out.decorate(id, decoration, &[]);
        }
    }

    /// Asks for what Vulkan needs to have scalars of 8 or 16 bits in a buffer.
    pub(super) fn require_small_storage(&mut self, space: Space, ty: Type) {
        use Capability::*;
        let [for_bytes, for_pairs] = match space {
            Space::Storage(_) | Space::Addressed => [StorageBuffer8BitAccess, StorageBuffer16BitAccess],
            Space::Uniform => [UniformAndStorageBuffer8BitAccess, UniformAndStorageBuffer16BitAccess],
            Space::PushConstant => [StoragePushConstant8, StoragePushConstant16],
            _ => return,
        };
        for scalar in self.module.types.contents(ty).scalars() {
            match scalar.bytes() {
                1 => {
                    self.out.require(for_bytes);
                    self.require_extension_before(5, "SPV_KHR_8bit_storage");
                }
                2 => self.out.require(for_pairs),
                _ => {}
            }
        }
    }

    fn require_storage(&mut self, global: &Global) {
        let types = &self.module.types;
        if global.space.is_buffer() && !layout::is_standard(types, global.space, types.one_buffer(global.ty))
        {
            self.require_device_feature("scalarBlockLayout");
        }
        let contents = types.contents(global.ty);
        let is_open = matches!(types.kind(global.ty), TypeKind::Array { length: Length::Runtime, .. });
        if is_open && (contents.handles || contents.buffer_array) {
            self.out.require(Capability::RuntimeDescriptorArray);
            self.require_extension_before(5, "SPV_EXT_descriptor_indexing");
        }
        self.require_small_storage(global.space, global.ty);
    }
}
