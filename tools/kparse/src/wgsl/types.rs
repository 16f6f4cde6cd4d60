//! Types and address spaces. WGSL's layout is the IR's natural one, and an atomic is its scalar.

use kiln_ir::{
    Access, CoopMatrix, CoopRole, Dimension, Extent, Layout, Length, Member, Module, Scalar, SourceId, Space,
    Span, Struct, TexelFormat, Texture, TextureClass, Type, TypeKind,
};
use naga::{AddressSpace, ArraySize, Handle, ImageClass, ScalarKind, StorageAccess, TypeInner};

use super::{Reader, invalid, unsupported};
use crate::build::{Result, extent};
use crate::tokens::Tokens;

impl Reader<'_> {
    /// `span` is where the type is used.
    #[inline]
    pub(super) fn ty(&mut self, module: &mut Module, handle: Handle<naga::Type>, span: Span) -> Result<Type> {
        if let Some(known) = self.types[handle.index()] {
            return Ok(known);
        }
        let ty = self.convert_type(module, &self.naga.types[handle], span)?;
        self.types[handle.index()] = Some(ty);
        Ok(ty)
    }

    /// A type that memory can hold.
    pub(super) fn stored_type(
        &mut self,
        module: &mut Module,
        ty: Handle<naga::Type>,
        span: Span,
    ) -> Result<Type> {
        let ty = self.ty(module, ty, span)?;
        if ty.is_pointer() { Err(invalid("a pointer cannot be stored", span)) } else { Ok(ty) }
    }

    fn convert_type(&mut self, module: &mut Module, ty: &naga::Type, span: Span) -> Result<Type> {
        Ok(match ty.inner {
            TypeInner::Atomic(naga::Scalar::BOOL) => {
                return Err(invalid("an atomic cannot hold a bool", span));
            }
            TypeInner::Scalar(lane) | TypeInner::Atomic(lane) => scalar(lane, span)?.ty(),
            TypeInner::Vector { size, scalar: lane } => Type::vector(scalar(lane, span)?, size.into()),
            TypeInner::Matrix { columns, rows, scalar: lane } => match scalar(lane, span)? {
                lane if lane.is_float() => Type::matrix(lane, columns.into(), rows.into()),
                _ => return Err(invalid("a matrix holds floats", span)),
            },
            TypeInner::CooperativeMatrix { columns, rows, scalar: lane, role } => {
                module.types.intern(coop_matrix(scalar(lane, span)?, columns, rows, role))
            }
            TypeInner::Pointer { base, space: from } => {
                self.stored_type(module, base, span)?.pointer(space(from, span)?)
            }
            TypeInner::ValuePointer { size, scalar: lane, space: from } => {
                Type::vector(scalar(lane, span)?, size.map_or(1, u8::from)).pointer(space(from, span)?)
            }
            TypeInner::Array { base, size, .. } | TypeInner::BindingArray { base, size } => {
                let element = self.stored_type(module, base, span)?;
                if matches!(ty.inner, TypeInner::BindingArray { .. })
                    && !module.types.contents(element).handles
                {
                    return Err(unsupported("arrays of buffers", span));
                }
                let length = self.length(module, size, span)?;
                module.types.array(element, length)
            }
            TypeInner::Struct { ref members, span: size } => {
                self.structure(module, ty.name.as_deref().unwrap_or("Struct"), members, size, span)?
            }
            TypeInner::Image { dim, arrayed, class } => {
                let dimension = [Dimension::D1, Dimension::D2, Dimension::D3, Dimension::Cube][dim as usize];
                let (multisampled, class) = (class.is_multisampled(), texture_class(class, span)?);
                module.types.intern(TypeKind::Texture(Texture { dimension, class, arrayed, multisampled }))
            }
            TypeInner::Sampler { comparison } => module.types.intern(TypeKind::Sampler { comparison }),
            TypeInner::AccelerationStructure { .. } | TypeInner::RayQuery { .. } | TypeInner::HitObject => {
                return Err(unsupported("ray queries", span));
            }
        })
    }

    pub(super) fn length(&self, module: &Module, size: ArraySize, span: Span) -> Result<Length> {
        Ok(match size {
            ArraySize::Constant(count) => Length::Fixed(count.get()),
            ArraySize::Dynamic => Length::Runtime,
            ArraySize::Pending(size) => {
                match self.overrides.get(size.index()).and_then(|&size| extent(module, size)) {
                    Some(Extent::Fixed(count)) => Length::Fixed(count),
                    Some(Extent::Override(id)) => Length::Override(id),
                    None => return Err(invalid("an array's length must be a positive integer", span)),
                }
            }
        })
    }

    fn structure(
        &mut self,
        module: &mut Module,
        name: &str,
        declared: &[naga::StructMember],
        mut size: u32,
        span: Span,
    ) -> Result<Type> {
        let mut members = Vec::with_capacity(declared.len());
        for member in declared {
            let ty = self.stored_type(module, member.ty, span)?;
            members.push(Member {
                offset: member.offset,
                ..Member::new(member.name.as_deref().unwrap_or(""), ty)
            });
        }
        let types = &mut module.types;
        // No host sees these, and naga's offsets in them are not meant to be right.
        if name.starts_with("__") || members.iter().any(|member| types.contents(member.ty).has(Scalar::Bool))
        {
            return Ok(types.lay_out_struct(
                name.trim_start_matches("__").into(),
                members,
                Layout::Std430,
                None,
            ));
        }
        if let Some(last) = members.last().filter(|last| types.contents(last.ty).runtime_array) {
            size = last.offset;
        }
        let align = members.iter().map(|member| types.align(member.ty, Layout::Std430)).max().unwrap_or(1);
        Ok(types.intern_struct(Struct { name: name.into(), members, size, align, tag: None }))
    }
}

pub(super) fn refuse_short_integers(source: SourceId, text: &str) -> Result<()> {
    const EXTENSION: &str = "wgpu_int16";
    let mut header = Tokens::nesting_comments(text).take_while(|&(_, token)| token != "{");
    match header.find(|&(_, token)| token == EXTENSION) {
        Some((start, _)) => {
            Err(unsupported("16-bit integers", Span::new(source, start..start + EXTENSION.len())))
        }
        None => Ok(()),
    }
}

pub(super) fn scalar(scalar: naga::Scalar, span: Span) -> Result<Scalar> {
    Ok(match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        // With its extension refused, the only `i16` is naga's type for the exponent of an `f16`.
        (ScalarKind::Sint, 2 | 4) | (ScalarKind::AbstractInt, _) => Scalar::I32,
        (ScalarKind::Uint, 4) => Scalar::U32,
        (ScalarKind::Sint, 8) => Scalar::I64,
        (ScalarKind::Uint, 8) => Scalar::U64,
        (ScalarKind::Float, 2) => Scalar::F16,
        (ScalarKind::Float, 4) | (ScalarKind::AbstractFloat, _) => Scalar::F32,
        (ScalarKind::Float, 8) => Scalar::F64,
        (_, width) => return Err(unsupported(&format!("{}-bit integers", width * 8), span)),
    })
}

pub(super) fn space(space: AddressSpace, span: Span) -> Result<Space> {
    Ok(match space {
        AddressSpace::Function => Space::Function,
        AddressSpace::Private => Space::Private,
        AddressSpace::WorkGroup => Space::Workgroup,
        AddressSpace::Uniform => Space::Uniform,
        AddressSpace::Storage { access: allowed } => Space::Storage(access(allowed)),
        AddressSpace::Handle => Space::Handle,
        AddressSpace::Immediate => Space::PushConstant,
        AddressSpace::TaskPayload => return Err(unsupported("task payloads", span)),
        AddressSpace::RayPayload | AddressSpace::IncomingRayPayload => {
            return Err(unsupported("ray payloads", span));
        }
    })
}

pub(super) fn coop_matrix(
    scalar: Scalar,
    columns: naga::CooperativeSize,
    rows: naga::CooperativeSize,
    role: naga::CooperativeRole,
) -> TypeKind {
    let role = [CoopRole::A, CoopRole::B, CoopRole::Accumulator][role as usize];
    TypeKind::CoopMatrix(CoopMatrix { scalar, rows: rows as u16, columns: columns as u16, role })
}

fn access(allowed: StorageAccess) -> Access {
    match (allowed.contains(StorageAccess::LOAD), allowed.contains(StorageAccess::STORE)) {
        (true, false) => Access::Read,
        (false, true) => Access::Write,
        _ => Access::ReadWrite,
    }
}

fn texture_class(class: ImageClass, span: Span) -> Result<TextureClass> {
    Ok(match class {
        ImageClass::Sampled { kind, .. } => {
            TextureClass::Sampled(scalar(naga::Scalar { kind, width: 4 }, span)?)
        }
        ImageClass::Depth { .. } => TextureClass::Depth,
        ImageClass::External => TextureClass::External,
        ImageClass::Storage { format, access: allowed } => {
            let name = format!("{format:?}").to_lowercase();
            let Some(&format) = TexelFormat::ALL.iter().find(|format| format.name() == name) else {
                return Err(unsupported(&format!("the texel format `{name}`"), span));
            };
            TextureClass::Storage(format.scalar(), access(allowed), Some(format))
        }
    })
}
