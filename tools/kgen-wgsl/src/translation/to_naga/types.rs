//! Types. A struct in a buffer has the IR's offsets; any other has WGSL's, and so no padding to speak of.

use kiln_ir::{Access, Length, Module, Scalar, Space, Struct, Type, TypeKind};
use kiln_text::places::AtomicPaths;
use naga::{AddressSpace, ArraySize, Handle, StorageAccess, StructMember, TypeInner, VectorSize};
use rustc_hash::FxHashSet;

use super::{ModuleBuilder, NOWHERE, textures};

/// A type of naga's, with its layout there. A run-time array counts as one element.
#[derive(Clone, Copy)]
pub struct Declared {
    pub handle: Handle<naga::Type>,
    size: u32,
    align: u32,
}

/// A member of a struct that is yet to be placed.
pub struct Field<'a> {
    pub name: &'a str,
    pub ty: Declared,
    pub binding: Option<naga::Binding>,
    /// `None` for the first offset that suits it.
    pub offset: Option<u32>,
}

impl ModuleBuilder<'_> {
    pub fn ty(&mut self, ty: Type) -> Handle<naga::Type> {
        self.stored_type(ty, None).handle
    }

    /// The scalars that `atomics` leads to are atomic.
    pub fn stored_type(&mut self, ty: Type, atomics: Option<&AtomicPaths>) -> Declared {
        let key = (ty, atomics.cloned());
        if let Some(&known) = self.types.get(&key) {
            return known;
        }
        let declared = self.declare_type(ty, atomics);
        self.types.insert(key, declared);
        declared
    }

    fn declare_type(&mut self, ty: Type, atomics: Option<&AtomicPaths>) -> Declared {
        let (inner, size, align) = match self.module.types.kind(ty) {
            TypeKind::Scalar(own) => {
                let inner = if atomics.is_some() { TypeInner::Atomic } else { TypeInner::Scalar };
                (inner(scalar(own)), width(own), width(own))
            }
            TypeKind::Vector(own, lanes) => {
                let inner = TypeInner::Vector { size: vector_size(lanes), scalar: scalar(own) };
                (inner, width(own) * u32::from(lanes), vector_align(own, lanes))
            }
            TypeKind::Matrix(matrix) => {
                let (columns, rows) = (vector_size(matrix.columns), vector_size(matrix.rows));
                let stride = vector_align(matrix.scalar, matrix.rows);
                let inner = TypeInner::Matrix { columns, rows, scalar: scalar(matrix.scalar) };
                (inner, stride * u32::from(matrix.columns), stride)
            }
            TypeKind::Array { element, length, .. } => {
                let element = self.stored_type(element, atomics_in(atomics, 0));
                let stride = element.size.next_multiple_of(element.align);
                let count =
                    if let Length::Fixed(count) = length { std::num::NonZero::new(count) } else { None };
                let size = count.map_or(ArraySize::Dynamic, ArraySize::Constant);
                let bytes = stride.saturating_mul(count.map_or(1, u32::from));
                (TypeInner::Array { base: element.handle, size, stride }, bytes, element.align)
            }
            TypeKind::Struct(id) => return self.declare_members(ty, &self.module.types[id], atomics),
            TypeKind::Pointer(space, pointee) => {
                (TypeInner::Pointer { base: self.ty(pointee), space: address_space(space) }, 0, 1)
            }
            TypeKind::Texture(texture) => (textures::image_type(texture), 0, 1),
            TypeKind::Sampler { comparison } => (TypeInner::Sampler { comparison }, 0, 1),
            TypeKind::CombinedSampler(_) | TypeKind::CoopMatrix(_) => unreachable!("lowered or refused"),
        };
        Declared { handle: self.naga.types.insert(naga::Type { name: None, inner }, NOWHERE), size, align }
    }

    fn declare_members(&mut self, ty: Type, definition: &Struct, atomics: Option<&AtomicPaths>) -> Declared {
        let is_laid_out = self.source.laid_out.contains(&ty);
        let mut fields = Vec::new();
        for (member, index) in definition.members.iter().zip(0..) {
            let ty = self.stored_type(member.ty, atomics_in(atomics, index));
            let offset = is_laid_out.then_some(member.offset);
            fields.push(Field { name: &member.name, ty, binding: None, offset });
        }
        if fields.is_empty() {
            fields.push(Field {
                name: "unused",
                ty: self.stored_type(Type::U32, None),
                binding: None,
                offset: None,
            });
        }
        self.declare_struct(&definition.name, fields, if is_laid_out { definition.size } else { 0 })
    }

    /// A struct of at least `least_size` bytes.
    pub fn declare_struct(&mut self, name: &str, fields: Vec<Field>, least_size: u32) -> Declared {
        let (mut members, mut end, mut align) = (Vec::new(), 0u32, 1);
        for Field { name, ty, binding, offset } in fields {
            let offset = offset.unwrap_or(end.next_multiple_of(ty.align));
            members.push(StructMember { name: Some(name.into()), ty: ty.handle, binding, offset });
            end = offset + ty.size;
            align = align.max(ty.align);
        }
        let size = end.max(least_size).next_multiple_of(align);
        let ty = naga::Type { name: Some(name.into()), inner: TypeInner::Struct { members, span: size } };
        Declared { handle: self.naga.types.insert(ty, NOWHERE), size, align }
    }
}

pub fn structs_in_buffers(module: &Module) -> FxHashSet<Type> {
    let buffers = module.globals.values().filter(|global| global.space.is_buffer());
    let mut pending: Vec<Type> = buffers.map(|global| global.ty).collect();
    let mut found = FxHashSet::default();
    while let Some(ty) = pending.pop() {
        let ty = module.types.innermost_element(ty);
        if let Some(definition) = module.types.as_struct(ty).filter(|_| found.insert(ty)) {
            pending.extend(definition.members.iter().map(|member| member.ty));
        }
    }
    found
}

fn atomics_in(whole: Option<&AtomicPaths>, part: u32) -> Option<&AtomicPaths> {
    whole?.0.get(&part)
}

pub fn scalar(scalar: Scalar) -> naga::Scalar {
    match scalar {
        Scalar::Bool => naga::Scalar::BOOL,
        Scalar::I32 => naga::Scalar::I32,
        Scalar::U32 => naga::Scalar::U32,
        Scalar::I64 => naga::Scalar::I64,
        Scalar::U64 => naga::Scalar::U64,
        Scalar::F16 => naga::Scalar::F16,
        Scalar::F32 => naga::Scalar::F32,
        Scalar::F64 => naga::Scalar::F64,
        _ => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    }
}

fn width(own: Scalar) -> u32 {
    scalar(own).width.into()
}

fn vector_align(scalar: Scalar, lanes: u8) -> u32 {
    width(scalar) * u32::from(lanes.next_power_of_two())
}

pub fn vector_size(lanes: u8) -> VectorSize {
    [VectorSize::Bi, VectorSize::Tri, VectorSize::Quad][usize::from(lanes) - 2]
}

pub fn address_space(space: Space) -> AddressSpace {
    match space {
        Space::Function => AddressSpace::Function,
        Space::Private => AddressSpace::Private,
        Space::Workgroup => AddressSpace::WorkGroup,
        Space::Uniform => AddressSpace::Uniform,
        Space::Storage(Access::Read) => AddressSpace::Storage { access: StorageAccess::LOAD },
        Space::Storage(_) => AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE },
        Space::Handle => AddressSpace::Handle,
        Space::Addressed => unreachable!("refused"),
        Space::PushConstant => AddressSpace::Immediate,
    }
}
