//! Types.

use kiln_ir::{Length, Member, Scalar, Space, Struct, Type, TypeKind, Types};
use rspirv::spirv::{Capability, Decoration, Op, StorageClass};

use super::Writer;
use super::assembly::{Id, id_operands, operands};
use crate::Env;

const MAX_MEMBERS: usize = 16383;
const MAX_DEPTH: usize = 255;

/// Which of the SPIR-V types that stand for one IR type is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Value,
    /// With `u32` for bool and, on Vulkan, with offsets and strides.
    LaidOut,
    /// An input or an output: as a value, but its halves are never widened.
    Varying,
    /// The struct that a whole Vulkan buffer must be.
    Block,
}

/// Whether memory of this type has another SPIR-V type than its values. On OpenCL that goes for any bool,
/// since a vector of them is packed into bits that have no address.
pub fn is_laid_out(types: &Types, env: Env, space: Space, ty: Type) -> bool {
    space.is_buffer() || env.is_opencl() && types.contents(ty).has(Scalar::Bool)
}

impl Writer<'_> {
    /// The type of a value, or of a pointer parameter.
    pub(super) fn ty(&mut self, ty: Type) -> Id {
        self.type_in(ty, Form::Value)
    }

    /// The type of what a pointer into `space` points at.
    pub(super) fn memory_type(&mut self, space: Space, ty: Type) -> Id {
        let is_laid_out = is_laid_out(&self.module.types, self.env, space, ty);
        self.type_in(ty, if is_laid_out { Form::LaidOut } else { Form::Value })
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.out.intern(Op::TypePointer, None, operands![class, pointee])
    }

    pub(super) fn void_type(&mut self) -> Id {
        self.out.intern(Op::TypeVoid, None, Vec::new())
    }

    pub(super) fn byte_type(&mut self) -> Id {
        self.out.require(Capability::Int8);
        self.out.intern(Op::TypeInt, None, operands![8u32, 0u32])
    }

    pub(super) fn array_type(&mut self, element: Id, length: u32) -> Id {
        let length = self.u32(length);
        self.out.intern(Op::TypeArray, None, operands![element, length])
    }

    pub(super) fn storage_class(&self, space: Space) -> StorageClass {
        match (space, self.env.is_opencl()) {
            (Space::Function, _) | (Space::Private | Space::PushConstant, true) => StorageClass::Function,
            (Space::Uniform | Space::Storage(_) | Space::Addressed, true) => StorageClass::CrossWorkgroup,
            (Space::Addressed, false) => StorageClass::PhysicalStorageBuffer,
            (Space::Private, _) => StorageClass::Private,
            (Space::Workgroup, _) => StorageClass::Workgroup,
            (Space::Uniform, _) => StorageClass::Uniform,
            (Space::Storage(_), _) => StorageClass::StorageBuffer,
            (Space::PushConstant, _) => StorageClass::PushConstant,
            (Space::Handle, _) => StorageClass::UniformConstant,
        }
    }

    /// Each buffer has a struct of its own: where two share one, NVIDIA's driver takes `NonWritable` on either
    /// for both, and reuses loads across stores.
    pub(super) fn block_type(&mut self, ty: Type) -> Id {
        self.declare_type(ty, Form::Block)
    }

    pub(super) fn type_in(&mut self, ty: Type, form: Form) -> Id {
        let form = if form == Form::Varying && !self.is_widened(ty) { Form::Value } else { form };
        let ty = if matches!(form, Form::Value | Form::Varying) { self.module.types.plain(ty) } else { ty };
        if let Some(&id) = self.types.get(&(ty, form)) {
            return id;
        }
        let id = self.declare_type(ty, form);
        self.types.insert((ty, form), id);
        id
    }

    fn declare_type(&mut self, ty: Type, form: Form) -> Id {
        let types = &self.module.types;
        match types.kind(ty) {
            TypeKind::Struct(id) => {
                self.out.limit(types.depth(ty) as usize, MAX_DEPTH, "levels in a struct");
                self.declare_struct(&types[id], form)
            }
            _ if form == Form::Block => {
                let members = vec![Member::new("value", ty)];
                self.declare_struct(
                    &Struct { name: "Buffer".into(), members, size: 0, align: 1, tag: None },
                    form,
                )
            }
            TypeKind::Scalar(Scalar::Bool) if form == Form::LaidOut => self.ty(Type::U32),
            TypeKind::Scalar(Scalar::F16) if form == Form::Value && self.widens_halves => self.ty(Type::F32),
            TypeKind::Scalar(scalar) => self.declare_scalar(scalar),
            TypeKind::Vector(scalar, lanes) => {
                let lane = self.type_in(scalar.ty(), form);
                self.out.intern(Op::TypeVector, None, operands![lane, u32::from(lanes)])
            }
            TypeKind::Matrix(matrix) => {
                let column = self.type_in(matrix.column(), form);
                if self.env.is_opencl() {
                    return self.array_type(column, matrix.columns.into());
                }
                self.out.intern(Op::TypeMatrix, None, operands![column, u32::from(matrix.columns)])
            }
            TypeKind::Array { element, length, stride } => self.declare_array(element, length, stride, form),
            TypeKind::Pointer(space, pointee) => {
                let is_bytes = self.env.is_opencl() && space.is_buffer();
                let pointee = if is_bytes { self.byte_type() } else { self.memory_type(space, pointee) };
                self.pointer_type(self.storage_class(space), pointee)
            }
            TypeKind::Texture(texture) => self.image_type(texture),
            TypeKind::CombinedSampler(texture) => self.sampled_image_type(texture),
            TypeKind::Sampler { .. } => self.sampler_type(),
            TypeKind::CoopMatrix(matrix) => self.declare_coop_matrix(matrix),
        }
    }

    fn declare_scalar(&mut self, scalar: Scalar) -> Id {
        match scalar {
            Scalar::F16 => return self.half_type(),
            Scalar::F64 => self.out.require(Capability::Float64),
            _ if scalar.is_storage_float() || scalar == Scalar::Address => {
                return self.ty(scalar.unsigned().ty());
            }
            Scalar::I8 | Scalar::U8 => self.out.require(Capability::Int8),
            Scalar::I16 | Scalar::U16 => self.out.require(Capability::Int16),
            Scalar::I64 | Scalar::U64 => self.out.require(Capability::Int64),
            _ => {}
        }
        // OpenCL's integer types have no sign; the instructions do.
        let is_signed = scalar.is_signed() && !self.env.is_opencl();
        match scalar {
            Scalar::Bool => self.out.intern(Op::TypeBool, None, Vec::new()),
            _ if scalar.is_float() => self.out.intern(Op::TypeFloat, None, operands![scalar.bits()]),
            _ => self.out.intern(Op::TypeInt, None, operands![scalar.bits(), u32::from(is_signed)]),
        }
    }

    fn has_offsets(&self, form: Form) -> bool {
        matches!(form, Form::LaidOut | Form::Block) && !self.env.is_opencl()
    }

    /// The form of an aggregate's part. On OpenCL one without a bool is the same in memory as in a value.
    fn part_type(&mut self, part: Type, form: Form) -> Id {
        match form {
            Form::Value | Form::Varying => self.type_in(part, form),
            _ if self.env.is_opencl() => self.memory_type(Space::Function, part),
            _ => self.type_in(part, Form::LaidOut),
        }
    }

    fn declare_array(&mut self, element: Type, length: Length, stride: u32, form: Form) -> Id {
        let element = self.part_type(element, form);
        let length = match length {
            Length::Fixed(count) => Some(self.u32(count)),
            Length::Override(id) => Some(self.override_constant(id)),
            Length::Runtime => None,
        };
        let op = if length.is_some() { Op::TypeArray } else { Op::TypeRuntimeArray };
        let id = self.out.declare(op, None, [element].into_iter().chain(length).map(Into::into).collect());
        if self.has_offsets(form) {
            self.out.decorate(id, Decoration::ArrayStride, &[stride.into()]);
        }
        id
    }

    fn declare_struct(&mut self, definition: &Struct, form: Form) -> Id {
        self.out.limit(definition.members.len(), MAX_MEMBERS, "members in a struct");
        let members: Vec<Id> =
            definition.members.iter().map(|member| self.part_type(member.ty, form)).collect();
        let id = self.out.declare(Op::TypeStruct, None, id_operands(&members));
        self.out.name(id, &definition.name);
        if form == Form::Block {
            self.out.decorate(id, Decoration::Block, &[]);
        }
        for (member, index) in definition.members.iter().zip(0..) {
            self.out.name_member(id, index, &member.name);
            if !self.has_offsets(form) {
                continue;
            }
            self.out.decorate_member(id, index, Decoration::Offset, &[member.offset.into()]);
            if let TypeKind::Matrix(matrix) =
                self.module.types.kind(self.module.types.innermost_element(member.ty))
            {
                self.out.decorate_member(id, index, Decoration::ColMajor, &[]);
                self.out.decorate_member(id, index, Decoration::MatrixStride, &[matrix.stride.into()]);
            }
        }
        id
    }
}
