//! What makes a type sound, and where each may stand.

use super::{Verdict, Verifier, require};
use crate::codes::*;
use crate::{
    Access, Diagnostic, Dimension, Length, Scalar, Space, Struct, TexelFormat, Texture, TextureClass, Type,
    TypeKind, limits,
};

impl Verifier<'_> {
    /// A type that can be built, yielded and returned.
    #[inline]
    pub(super) fn check_value_type(&mut self, ty: Type) -> Verdict {
        if ty.is_builtin() { Ok(()) } else { self.check_compound_value_type(ty) }
    }

    fn check_compound_value_type(&mut self, ty: Type) -> Verdict {
        let types = &self.module.types;
        require(types.is_data(ty) && types.plain(ty) == ty, E0517, || {
            format!("{} cannot be a value here; it is no plain data", types.display(ty))
        })?;
        self.check_type(ty)?;
        require(types.leaves(ty) <= limits::CONSTANT_ELEMENTS, E0902, || {
            format!(
                "a value of {} is past the limit of {} elements",
                types.display(ty),
                limits::CONSTANT_ELEMENTS
            )
        })
    }

    /// A value, a pointer or a handle.
    pub(super) fn check_operand_type(&mut self, ty: Type) -> Verdict {
        if ty.is_builtin() {
            return Ok(());
        }
        match self.module.types.kind(ty) {
            TypeKind::Pointer(space, pointee) => self.check_pointee(space, pointee),
            TypeKind::Texture(_) | TypeKind::CombinedSampler(_) | TypeKind::Sampler { .. } => {
                self.check_type(ty)
            }
            _ => self.check_value_type(ty),
        }
    }

    /// Only a global can be an array of buffers, so no other pointer leads to one.
    pub(super) fn check_global_type(&mut self, space: Space, ty: Type) -> Verdict {
        let types = &self.module.types;
        let Some(block) = types.buffer_array_block(ty) else { return self.check_pointee(space, ty) };
        let fits = matches!(space, Space::Uniform | Space::Storage(_))
            && !types.contents(ty).override_array
            && types.part_count(ty) != Some(0);
        require(fits, E0517, || format!("{space:?} memory cannot hold {}", types.display(ty)))?;
        self.check_pointee(space, block)
    }

    fn check_pointee(&mut self, space: Space, ty: Type) -> Verdict {
        self.check_type(ty)?;
        let contents = self.module.types.contents(ty);
        let is_own = matches!(space, Space::Function | Space::Private);
        let fits = contents.handles == (space == Space::Handle)
            && (!contents.runtime_array || space.is_storage() || space == Space::Handle)
            && (!contents.coop_matrices || is_own)
            && !contents.buffer_array;
        require(fits, E0517, || format!("{space:?} memory cannot hold {}", self.module.types.display(ty)))
    }

    fn check_type(&mut self, ty: Type) -> Verdict {
        if ty.is_builtin() || !self.sound_types.insert(ty) {
            return Ok(());
        }
        let types = &self.module.types;
        require(types.depth(ty) as usize <= limits::NESTING, E0901, || {
            format!("a type is nested past the limit of {} levels", limits::NESTING)
        })?;
        let flaw = match types.kind(ty) {
            TypeKind::Scalar(_) | TypeKind::Vector(..) | TypeKind::Sampler { .. } => None,
            TypeKind::Pointer(..) => Some("a pointer cannot be stored"),
            TypeKind::Matrix(matrix) => self.flaw_in_stride(matrix.column(), matrix.stride),
            TypeKind::Array { element, length, stride } => {
                self.check_type(element)?;
                self.flaw_in_array(element, length, stride)
            }
            TypeKind::Struct(id) => {
                types[id].members.iter().try_for_each(|member| self.check_type(member.ty))?;
                self.flaw_in_struct(&types[id])
            }
            TypeKind::Texture(texture) => flaw_in_texture(texture),
            TypeKind::CombinedSampler(texture)
                if texture.is_storage()
                    || texture.dimension == Dimension::Buffer
                    || texture.attachment.is_some() =>
            {
                Some("such a texture has no sampler")
            }
            TypeKind::CombinedSampler(texture) => flaw_in_texture(texture),
            TypeKind::CoopMatrix(_) if !types.sizing_overrides(ty).all(|id| self.is_size(id)) => {
                Some("a size of it is no i32 or u32")
            }
            TypeKind::CoopMatrix(matrix) if matrix.is_tile() && matrix.scalar.bytes() > 4 => {
                Some("a tile holds numbers of at most 32 bits")
            }
            TypeKind::CoopMatrix(matrix) => (!(matrix.scalar.is_float() || matrix.scalar.is_integer())
                || matrix.rows.min(matrix.columns) == 0)
                .then_some("it needs numbers, in at least one row and column"),
        };
        require(types.size(ty).max(types.leaves(ty)) <= limits::TYPE_BYTES, E0903, || {
            format!("{} is past the limit of {} bytes in a type", types.display(ty), limits::TYPE_BYTES)
        })?;
        flaw.map_or(Ok(()), |flaw| {
            Err(Diagnostic::error(E0518, format!("{} is no valid type: {flaw}", types.display(ty))))
        })
    }

    fn flaw_in_array(&self, element: Type, length: Length, stride: u32) -> Option<&'static str> {
        let contents = self.module.types.contents(element);
        match length {
            _ if contents.runtime_array => Some("its elements have no fixed size"),
            Length::Fixed(0) => Some("it is empty"),
            Length::Runtime if stride == 0 && !contents.handles => Some("its elements are empty"),
            Length::Override(id) if !self.is_size(id) => Some("its length is no i32 or u32"),
            _ => self.flaw_in_stride(element, stride),
        }
    }

    fn flaw_in_stride(&self, element: Type, stride: u32) -> Option<&'static str> {
        if u64::from(stride) < self.module.types.size(element) {
            return Some("its stride is less than the size of an element");
        }
        (!stride.is_multiple_of(self.widest_scalar(element))).then_some("its stride misaligns the scalars")
    }

    fn flaw_in_struct(&self, definition: &Struct) -> Option<&'static str> {
        let types = &self.module.types;
        let mut end = 0;
        for (index, member) in definition.members.iter().enumerate() {
            let contents = types.contents(member.ty);
            let may_be_open = index + 1 == definition.members.len() && types.as_struct(member.ty).is_none();
            if contents.handles {
                return Some("it holds a texture or a sampler");
            } else if contents.runtime_array && !may_be_open {
                return Some("only its last member can be a run-time array");
            } else if u64::from(member.offset) < end {
                return Some("its members overlap");
            } else if !member.offset.is_multiple_of(self.widest_scalar(member.ty)) {
                return Some("a member's offset misaligns the scalars");
            }
            end = u64::from(member.offset) + types.unpadded_size(member.ty);
        }
        if end > definition.size.into() {
            return Some("its members end past its size");
        }
        (!definition.align.is_power_of_two()).then_some("its alignment is no power of two")
    }

    fn widest_scalar(&self, ty: Type) -> u32 {
        self.module.types.contents(ty).scalars().map(Scalar::bytes).max().unwrap_or(1)
    }
}

fn flaw_in_texture(texture: Texture) -> Option<&'static str> {
    let is_wide = texture.format().is_some_and(TexelFormat::is_wide);
    match texture.class {
        _ if !is_wide && !matches!(texture.scalar(), Scalar::F32 | Scalar::I32 | Scalar::U32) => {
            Some("texels are f32, i32 or u32")
        }
        _ if texture.atomic
            && !matches!(texture.class, TextureClass::Storage(_, Access::ReadWrite, Some(_))) =>
        {
            Some("only a read-write storage texture with a format can be atomic")
        }
        _ if texture.multisampled && texture.dimension != Dimension::D2 => {
            Some("only a 2D texture can be multisampled")
        }
        TextureClass::Depth | TextureClass::External if texture.dimension == Dimension::Buffer => {
            Some("a texel buffer holds colours")
        }
        _ if texture.arrayed && texture.dimension == Dimension::Buffer => {
            Some("a texel buffer has no layers")
        }
        class
            if texture.attachment.is_some()
                && (texture.dimension != Dimension::D2
                    || texture.arrayed
                    || !matches!(class, TextureClass::Sampled(_))) =>
        {
            Some("a subpass input is a sampled 2D texture")
        }
        _ if texture.arrayed && texture.dimension == Dimension::D3 => Some("a 3D texture has no layers"),
        TextureClass::Storage(scalar, _, Some(format)) if format.scalar() != scalar => {
            Some("its format holds another scalar")
        }
        _ => None,
    }
}
