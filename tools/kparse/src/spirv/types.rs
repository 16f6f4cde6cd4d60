//! Types. One that the IR lacks is kept as an error, for whatever uses it.

use super::left_out;
use kiln_ir::codes::*;
use kiln_ir::{
    Access, Class, Diagnostic, Dimension, Extent, Length, Op, OverrideId, OverrideKind, Scalar, TexelFormat,
    Texture, TextureClass, Type, TypeKind, Value, limits,
};
use rspirv::spirv::{Decoration, Dim, FPEncoding, ImageFormat, Op as Opcode};

use super::binary::{Id, Inst};
use super::{Code, Reader, UNSUPPORTED, damaged, unsupported};
use kiln_build::{Result, extent};

impl Reader<'_> {
    /// The type as memory holds it.
    pub(super) fn stored_type(&self, id: Id) -> Result<Type> {
        self.types.get(&id).cloned().unwrap_or_else(|| {
            // Only a buffer address is named before it is declared.
            let missing = || damaged(format!("%{id} is no type that is declared here"));
            self.outline.is_address(id).then_some(Type::ADDRESS).ok_or_else(missing)
        })
    }

    /// The type of a value.
    pub(super) fn value_type(&self, types: &kiln_ir::Types, id: Id) -> Result<Type> {
        let ty = types.plain(self.stored_type(id)?);
        if !types.is_data(ty) {
            return Err(unsupported(format!("{} as a value here", types.display(ty))));
        }
        if types.leaves(ty) > limits::CONSTANT_ELEMENTS {
            let message = format!("a value is past the limit of {} elements", limits::CONSTANT_ELEMENTS);
            return Err(Diagnostic::error(E0902, message));
        }
        Ok(ty)
    }

    /// `None` for void.
    pub(super) fn result_type(&self, types: &kiln_ir::Types, id: Id) -> Result<Option<Type>> {
        let is_void = self.outline.definition(id)?.op == Opcode::TypeVoid;
        (!is_void).then(|| self.value_type(types, id)).transpose()
    }
}

impl Code<'_, '_, '_> {
    pub(super) fn value_type(&self, id: Id) -> Result<Type> {
        if self.decoded.is_some() && self.reader.outline.is_address(id) {
            return Ok(self.address_type());
        }
        self.reader.value_type(&self.b.module.types, id)
    }

    pub(super) fn declare_type(&mut self, inst: &Inst) -> Result<Type> {
        match self.convert_type(inst) {
            Ok(ty) if self.b.module.types.depth(ty) as usize > limits::NESTING => Err(Diagnostic::error(
                E0901,
                format!("a type is nested past the limit of {} levels", limits::NESTING),
            )),
            Err(error)
                if error.code != UNSUPPORTED
                    && !matches!(inst.op, Opcode::TypeVoid | Opcode::TypeFunction | Opcode::TypePointer) =>
            {
                Err(inst.blame(error))
            }
            other => other,
        }
    }

    fn convert_type(&mut self, inst: &Inst) -> Result<Type> {
        Ok(match inst.op {
            Opcode::TypeBool => Type::BOOL,
            Opcode::TypeInt => {
                let [width, sign] = inst.words()?;
                Scalar::integer_of(width, sign != 0)
                    .ok_or_else(|| unsupported(format!("{width}-bit integers")))?
                    .ty()
            }
            Opcode::TypeFloat => float(inst)?.ty(),
            Opcode::TypeVector => {
                match (self.reader.stored_type(inst.word(0)?)?.as_scalar(), inst.word(1)?) {
                    (Some(scalar), lanes @ 2..=4) => Type::vector(scalar, lanes as u8),
                    (Some(_), lanes) => return Err(unsupported(format!("vectors of {lanes} lanes"))),
                    (None, _) => return Err(damaged("a vector must hold scalars")),
                }
            }
            Opcode::TypeMatrix => match (self.reader.stored_type(inst.word(0)?)?.as_lanes(), inst.word(1)?) {
                (Some((scalar, rows @ 2..)), columns @ 2..=4) if Class::Float.admits(scalar) => {
                    Type::matrix(scalar, columns as u8, rows)
                }
                _ => return Err(damaged("a matrix must have 2 to 4 columns that are vectors of floats")),
            },
            Opcode::TypeArray | Opcode::TypeRuntimeArray => self.array_type(inst)?,
            Opcode::TypeStruct => self.struct_type(inst)?,
            Opcode::TypeImage => {
                let texture = self.texture(inst)?;
                self.b.module.types.intern(TypeKind::Texture(texture))
            }
            Opcode::TypeSampler => self.b.module.types.intern(TypeKind::Sampler { comparison: false }),
            Opcode::TypeSampledImage => {
                let texture = self.b.module.types.as_texture(self.reader.stored_type(inst.word(0)?)?);
                let texture = texture.ok_or_else(|| damaged("a sampled image must hold an image"))?;
                // A texel buffer has no use for a sampler.
                let kind = if texture.dimension == Dimension::Buffer {
                    TypeKind::Texture
                } else {
                    TypeKind::CombinedSampler
                };
                self.b.module.types.intern(kind(texture))
            }
            Opcode::TypeCooperativeMatrixKHR => self.coop_type(inst)?,
            Opcode::TypeTensorLayoutNV | Opcode::TypeTensorViewNV => self.tensor_type(inst)?,
            Opcode::TypePointer if self.reader.outline.is_address(inst.id) => Type::ADDRESS,
            Opcode::TypePointer if self.reader.usage.selection.holds(self.reader.outline, inst.id) => {
                self.reader.usage.selection.pointer_type(&mut self.b.module.types)
            }
            Opcode::TypePointer => {
                return Err(damaged("only a pointer into a buffer or workgroup memory can be a value"));
            }
            Opcode::TypeVoid | Opcode::TypeFunction => {
                return Err(damaged(format!("%{} is no data type", inst.id)));
            }
            op => return Err(left_out::instruction(op)),
        })
    }

    fn array_type(&mut self, inst: &Inst) -> Result<Type> {
        let element = self.reader.stored_type(inst.word(0)?)?;
        let length = match inst.op {
            Opcode::TypeRuntimeArray => Length::Runtime,
            _ => match self.value(inst.word(1)?).map(|length| extent(self.b.module, length))? {
                Some(Extent::Fixed(count)) => Length::Fixed(count),
                Some(Extent::Override(id)) => Length::Override(self.at_least_one(id)),
                None => return Err(damaged("an array's length must be a positive integer")),
            },
        };
        let types = &mut self.b.module.types;
        let stride = self.reader.outline.number(inst.id, Decoration::ArrayStride);
        // Slang gives local arrays the strides of its own layout, and their elements no offsets.
        let is_abstract = types.contents(element).has(Scalar::Bool)
            || !self.reader.has_offsets(self.reader.outline.innermost_element(inst.id)?);
        Ok(match stride.filter(|&stride| !is_abstract || u64::from(stride) >= types.size(element)) {
            Some(stride) => types.intern(TypeKind::Array { element, length, stride }),
            None => types.array(element, length),
        })
    }

    /// Defaults may leave an array empty that only other settings use. It then gets one element, which no code may touch.
    fn at_least_one(&mut self, length: OverrideId) -> OverrideId {
        let module = &mut *self.b.module;
        let origin = module.overrides[length].clone();
        if !matches!(origin.kind, OverrideKind::Derived(..))
            || module.default_extent(Extent::Override(length)) > 0
        {
            return length;
        }
        *self.reader.nonzero_lengths.entry(length).or_insert_with(|| {
            let operands = [Value::Override(length), module.const_bits(origin.ty, 1).into()];
            module.derive(&origin, Op::Max, origin.ty, &operands).as_override().expect("it depends on one")
        })
    }

    /// Its uses decide in the end whether it holds depth, and its variable how it is accessed.
    fn texture(&self, inst: &Inst) -> Result<Texture> {
        let [texel, _, depth, arrayed, multisampled, sampled, _] = inst.words()?;
        let dimension = match inst.known(1, Dim::from_u32)? {
            Dim::Dim1D => Dimension::D1,
            Dim::Dim2D => Dimension::D2,
            Dim::Dim3D => Dimension::D3,
            Dim::DimCube => Dimension::Cube,
            Dim::DimRect => return Err(unsupported("rectangle textures")),
            Dim::DimBuffer => Dimension::Buffer,
            Dim::DimSubpassData => Dimension::D2,
            Dim::DimTileImageDataEXT => return Err(unsupported("tile images")),
        };
        let is_subpass_input = inst.word(1)? == Dim::DimSubpassData as u32;
        let format = texel_format(inst.known(6, ImageFormat::from_u32)?);
        let scalar = match self.reader.stored_type(texel)?.as_scalar() {
            Some(scalar @ (Scalar::I64 | Scalar::U64)) if sampled == 2 && format.is_some() => scalar,
            Some(scalar @ (Scalar::F32 | Scalar::I32 | Scalar::U32)) => scalar,
            Some(scalar) => return Err(unsupported(format!("textures of {}", scalar.name()))),
            None => return Err(damaged("an image must hold scalars")),
        };
        let class = match (sampled, depth) {
            _ if is_subpass_input => TextureClass::Sampled(scalar),
            (2, _) => TextureClass::Storage(scalar, Access::ReadWrite, format),
            (_, 1) if scalar == Scalar::F32 && dimension != Dimension::Buffer => TextureClass::Depth,
            _ => TextureClass::Sampled(scalar),
        };
        Ok(Texture {
            dimension,
            class,
            arrayed: arrayed != 0,
            multisampled: multisampled != 0,
            atomic: false,
            attachment: is_subpass_input.then_some(0),
        })
    }
}

fn float(inst: &Inst) -> Result<Scalar> {
    let encoding = inst.operands.get(1).map(|&word| FPEncoding::from_u32(word).ok_or(word));
    Ok(match (inst.word(0)?, encoding) {
        (16, None) => Scalar::F16,
        (32, None) => Scalar::F32,
        (64, None) => Scalar::F64,
        (16, Some(Ok(FPEncoding::BFloat16KHR))) => Scalar::BF16,
        (8, Some(Ok(FPEncoding::Float8E4M3EXT))) => Scalar::F8E4M3,
        (8, Some(Ok(FPEncoding::Float8E5M2EXT))) => Scalar::F8E5M2,
        (width, None) => return Err(unsupported(format!("{width}-bit floats"))),
        (width, Some(_)) => {
            return Err(unsupported(format!("{width}-bit floats with the encoding {}", inst.word(1)?)));
        }
    })
}

fn texel_format(format: ImageFormat) -> Option<TexelFormat> {
    macro_rules! formats {
        ($($spirv:ident $ours:ident,)*) => {
            match format {
                ImageFormat::Unknown => None,
                $(ImageFormat::$spirv => Some(TexelFormat::$ours),)*
            }
        };
    }
    formats! {
        R8 R8Unorm, Rg8 Rg8Unorm, Rgba8 Rgba8Unorm, R8Snorm R8Snorm, Rg8Snorm Rg8Snorm, Rgba8Snorm Rgba8Snorm,
        R8ui R8Uint, Rg8ui Rg8Uint, Rgba8ui Rgba8Uint, R8i R8Sint, Rg8i Rg8Sint, Rgba8i Rgba8Sint,
        R16 R16Unorm, Rg16 Rg16Unorm, Rgba16 Rgba16Unorm, R16Snorm R16Snorm, Rg16Snorm Rg16Snorm,
        Rgba16Snorm Rgba16Snorm, R16ui R16Uint, Rg16ui Rg16Uint, Rgba16ui Rgba16Uint, R16i R16Sint,
        Rg16i Rg16Sint, Rgba16i Rgba16Sint, R16f R16Float, Rg16f Rg16Float, Rgba16f Rgba16Float,
        R32ui R32Uint, Rg32ui Rg32Uint, Rgba32ui Rgba32Uint, R32i R32Sint, Rg32i Rg32Sint, Rgba32i Rgba32Sint,
        R32f R32Float, Rg32f Rg32Float, Rgba32f Rgba32Float,
        Rgb10A2 Rgb10a2Unorm, Rgb10a2ui Rgb10a2Uint, R11fG11fB10f Rg11b10Ufloat, R64ui R64Uint, R64i R64Sint,
    }
}
