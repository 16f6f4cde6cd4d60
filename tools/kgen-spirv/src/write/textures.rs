//! Image types, and the ops on textures. An OpenCL image has one level.

use kiln_ir::{
    Access, Dimension, SampleLevel, Scalar, Space, TexelFormat, Texture, TextureArgs, TextureClass,
    TextureOp, Type, TypeKind, Value,
};
use kiln_passes::analysis::{AccessPath, Uniformity};
use rspirv::dr::Operand;
use rspirv::spirv::{
    AccessQualifier, Capability, Decoration, Dim, ImageFormat, ImageOperands, Op, StorageClass,
};

use super::Writer;
use super::assembly::{Id, id_operands, operands};

/// A loaded texture, sampler or combined sampler.
#[derive(Clone, Copy)]
pub struct Handle {
    pub id: Id,
    /// On OpenCL a combined sampler is two values, and `id` is its image.
    sampler: Option<Id>,
    /// Whether invocations that run together may have chosen different elements of an array.
    is_non_uniform: bool,
}

/// Image operands, which must be added in the order of their bits.
struct Extras(ImageOperands, Vec<Id>);

impl Extras {
    fn add(&mut self, flag: ImageOperands, ids: &[Id]) {
        self.0 |= flag;
        self.1.extend(ids);
    }

    fn after(self, ids: &[Id]) -> Vec<Operand> {
        let flags = (!self.0.is_empty()).then_some(self.0.into());
        id_operands(ids).into_iter().chain(flags).chain(id_operands(&self.1)).collect()
    }
}

impl Writer<'_> {
    pub(super) fn sampler_type(&mut self) -> Id {
        self.out.intern(Op::TypeSampler, None, Vec::new())
    }

    pub(super) fn sampled_image_type(&mut self, texture: Texture) -> Id {
        let image = self.image_type(texture);
        self.out.intern(Op::TypeSampledImage, None, operands![image])
    }

    pub(super) fn image_type(&mut self, texture: Texture) -> Id {
        let is_subpass_input = texture.attachment.is_some() && !self.env.is_opencl();
        let dim = match texture.dimension {
            _ if is_subpass_input => Dim::DimSubpassData,
            Dimension::Buffer => Dim::DimBuffer,
            Dimension::D1 => Dim::Dim1D,
            Dimension::D2 => Dim::Dim2D,
            Dimension::D3 => Dim::Dim3D,
            Dimension::Cube => Dim::DimCube,
        };
        let [depth, arrayed, multisampled] =
            [texture.class == TextureClass::Depth, texture.arrayed, texture.multisampled].map(u32::from);
        let (access, format) = match texture.class {
            TextureClass::Storage(_, access, format) => (access, format),
            _ => (Access::Read, None),
        };
        if self.env.is_opencl() {
            let (qualifier, capability) = match access {
                Access::Read => (AccessQualifier::ReadOnly, None),
                Access::Write => (AccessQualifier::WriteOnly, None),
                Access::ReadWrite => (AccessQualifier::ReadWrite, Some(Capability::ImageReadWrite)),
            };
            let is_line = texture.dimension == Dimension::D1;
            let needs = [Some(Capability::ImageBasic), capability, is_line.then_some(Capability::Sampled1D)];
            needs.into_iter().flatten().for_each(|capability| self.out.require(capability));
            let operands =
                operands![self.void_type(), dim, depth, arrayed, 0u32, 0u32, ImageFormat::Unknown, qualifier];
            return self.out.intern(Op::TypeImage, None, operands);
        }
        let (format, is_extended) = image_format(format);
        let is_storage = texture.is_storage();
        let is_cube_array = texture.dimension == Dimension::Cube && texture.arrayed;
        if matches!(format, ImageFormat::R64ui | ImageFormat::R64i) {
            self.out.require(Capability::Int64ImageEXT);
            self.out.require_extension("SPV_EXT_shader_image_int64");
        }
        let needs = [
            (Capability::StorageImageExtendedFormats, is_extended),
            (
                if is_storage { Capability::Image1D } else { Capability::Sampled1D },
                texture.dimension == Dimension::D1,
            ),
            (
                if is_storage { Capability::ImageCubeArray } else { Capability::SampledCubeArray },
                is_cube_array,
            ),
            (
                if is_storage { Capability::ImageBuffer } else { Capability::SampledBuffer },
                texture.dimension == Dimension::Buffer,
            ),
            (Capability::InputAttachment, is_subpass_input),
            (Capability::StorageImageMultisample, is_storage && texture.multisampled),
            (Capability::ImageMSArray, is_storage && texture.multisampled && texture.arrayed),
        ];
        needs
            .into_iter()
            .filter(|&(_, holds)| holds)
            .for_each(|(capability, _)| self.out.require(capability));
        let operands = operands![
            self.ty(texture.scalar().ty()),
            dim,
            depth,
            arrayed,
            multisampled,
            1 + u32::from(is_storage || is_subpass_input),
            format
        ];
        self.out.intern(Op::TypeImage, None, operands)
    }

    pub(super) fn handle(&mut self, handle: Value) -> Handle {
        let (path, ty) = (self.path(handle), self.type_of(handle));
        let Value::Global(global) = path.root else {
            return Handle { id: self.value(path.root), sampler: None, is_non_uniform: false };
        };
        if self.env.is_opencl() {
            let ids = self.carried_handle(global, &path);
            return Handle { id: ids[0], sampler: ids.get(1).copied(), is_non_uniform: false };
        }
        let (pointer, is_non_uniform) = self.handle_pointer(&path, ty);
        let id = self.op(Op::Load, ty, &[pointer]);
        if is_non_uniform {
            self.out.decorate(id, Decoration::NonUniform, &[]);
        }
        Handle { id, sampler: None, is_non_uniform }
    }

    /// The pointer to a handle of type `ty`, and whether invocations that run together may have different ones.
    fn handle_pointer(&mut self, path: &AccessPath, ty: Type) -> (Id, bool) {
        let (dynamic, non_uniform) = indexing_capabilities(self.module.types.as_texture(ty));
        let mut is_non_uniform = false;
        for (_, index) in path.indices().filter(|(_, index)| index.as_local().is_some()) {
            self.out.require(dynamic);
            if !matches!(
                dynamic,
                Capability::StorageImageArrayDynamicIndexing | Capability::SampledImageArrayDynamicIndexing
            ) {
                self.require_extension_before(5, "SPV_EXT_descriptor_indexing");
            }
            // A uniform index may choose a texture on any Vulkan device; any other needs a feature.
            is_non_uniform |= !self.is_uniform(index);
        }
        let pointer = self.access_chain(path, Space::Handle, ty);
        if is_non_uniform {
            self.mark_non_uniform(pointer, non_uniform);
        }
        (pointer, is_non_uniform)
    }

    /// Whether `index` is the same throughout a launch or a draw.
    pub(super) fn is_uniform(&mut self, index: Value) -> bool {
        let uniformity =
            self.current.uniformity.get_or_insert_with(|| Uniformity::new(self.module, self.body));
        uniformity.is_uniform(index, kiln_ir::Scope::Device)
    }

    /// `pointer` leads into an array of resources, for which any index needs the capability `indexing`.
    pub(super) fn mark_non_uniform(&mut self, pointer: Id, indexing: Capability) {
        self.out.require(Capability::ShaderNonUniform);
        self.out.require(indexing);
        self.require_extension_before(5, "SPV_EXT_descriptor_indexing");
        self.out.decorate(pointer, Decoration::NonUniform, &[]);
        self.non_uniform.insert(pointer);
    }

    /// An op that makes one kind of handle from others.
    fn derive_handle(&mut self, op: Op, ty: Id, parts: &[Id], is_non_uniform: bool) -> Id {
        let id = self.emit(op, ty, id_operands(parts));
        if is_non_uniform {
            self.out.decorate(id, Decoration::NonUniform, &[]);
        }
        id
    }

    /// Gives the result, if there is one.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn write_texture(&mut self, op: TextureOp, args: &[Value], ty: Type) -> Option<Id> {
        let kind = self.module.types.kind(self.type_of(args[0]));
        let (TypeKind::Texture(texture) | TypeKind::CombinedSampler(texture), Some(args)) =
            (kind, TextureArgs::decode(op, kind, args))
        else {
            unreachable!("the verifier checks the operands")
        };
        if let TextureOp::Atomic { op } = op {
            let texel = self.texel_pointer(texture, &args);
            return self.write_texel_atomic(op, texture.scalar(), texel, &args);
        }
        let handle = self.handle(args.texture);
        let image = |this: &mut Self| {
            if !matches!(kind, TypeKind::CombinedSampler(_)) || handle.sampler.is_some() {
                return handle.id;
            }
            let image_type = this.image_type(texture);
            this.derive_handle(Op::Image, image_type, &[handle.id], handle.is_non_uniform)
        };
        Some(match op {
            TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Lod { .. } => {
                self.sample(op, texture, handle, &args, ty)
            }
            TextureOp::Fetch | TextureOp::Write => {
                let image = image(self);
                self.access_texel(texture, image, &args)?
            }
            TextureOp::Atomic { .. } => unreachable!("it takes no loaded image"),
            TextureOp::Size => {
                let (image, lanes) = (image(self), usize::from(texture.size_lanes()));
                let size = self.query_size(texture, image, args.level);
                if texture.arrayed { self.shuffle(size, &[0, 1, 2][..lanes], ty) } else { size }
            }
            TextureOp::Layers => {
                let image = image(self);
                let size = self.query_size(texture, image, None);
                self.extract(size, texture.size_lanes().into(), ty)
            }
            TextureOp::Levels if self.env.is_opencl() => self.u32(1),
            TextureOp::Levels | TextureOp::Samples => {
                self.out.require(Capability::ImageQuery);
                let image = image(self);
                self.op(
                    if op == TextureOp::Levels { Op::ImageQueryLevels } else { Op::ImageQuerySamples },
                    ty,
                    &[image],
                )
            }
        })
    }

    fn sample(
        &mut self,
        op: TextureOp,
        texture: Texture,
        handle: Handle,
        args: &TextureArgs,
        ty: Type,
    ) -> Id {
        let coordinate = self.value(args.coordinate.expect("a coordinate"));
        let mut extras = Extras(ImageOperands::NONE, Vec::new());
        let is_implicit =
            matches!(op, TextureOp::Sample { level: SampleLevel::Auto | SampleLevel::Bias, .. });
        let position = Type::vector(Scalar::F32, texture.coordinate_lanes());
        if self.env.is_opencl() {
            extras.add(ImageOperands::LOD, &[self.bits(Type::F32, 0)]);
        } else {
            let level = if is_implicit { ImageOperands::BIAS } else { ImageOperands::LOD };
            let given = [
                (level, args.level.as_slice()),
                (ImageOperands::GRAD, args.gradients.as_ref().map_or(&[][..], |both| both)),
                (ImageOperands::CONST_OFFSET, args.offset.as_slice()),
                (ImageOperands::MIN_LOD, args.least_level.as_slice()),
            ];
            if args.least_level.is_some() {
                self.out.require(Capability::MinLod);
            }
            for (flag, values) in given.into_iter().filter(|(_, values)| !values.is_empty()) {
                extras.add(flag, &self.values(values));
            }
        }
        let coordinate = self.with_layer(coordinate, position, args.layer);
        let sampler = args.sampler.map(|sampler| self.handle(sampler));
        let is_non_uniform = handle.is_non_uniform || sampler.is_some_and(|sampler| sampler.is_non_uniform);
        let joined = sampler.map(|sampler| sampler.id).or(handle.sampler).map_or(handle.id, |sampler| {
            let ty = self.sampled_image_type(texture);
            self.derive_handle(Op::SampledImage, ty, &[handle.id, sampler], is_non_uniform)
        });
        if let TextureOp::Lod { clamped } = op {
            self.out.require(Capability::ImageQuery);
            let both = self.op(Op::ImageQueryLod, Type::vector(Scalar::F32, 2), &[joined, coordinate]);
            return self.extract(both, u32::from(!clamped), ty);
        }
        let reference = args.reference.map(|reference| self.value(reference));
        let (instruction, third) = match (op, reference) {
            (TextureOp::Gather { .. }, Some(_)) => (Op::ImageDrefGather, reference),
            (TextureOp::Gather { component, .. }, None) => {
                (Op::ImageGather, Some(self.u32(component.into())))
            }
            (_, Some(_)) if is_implicit => (Op::ImageSampleDrefImplicitLod, reference),
            (_, Some(_)) => (Op::ImageSampleDrefExplicitLod, reference),
            _ if is_implicit => (Op::ImageSampleImplicitLod, None),
            _ => (Op::ImageSampleExplicitLod, None),
        };
        let ids: Vec<Id> = [joined, coordinate].into_iter().chain(third).collect();
        if third.is_some() {
            self.op_with(instruction, ty, extras.after(&ids))
        } else {
            self.read_texel(instruction, texture, extras.after(&ids))
        }
    }

    /// Vulkan gives four lanes even of a depth texture.
    fn read_texel(&mut self, op: Op, texture: Texture, operands: Vec<Operand>) -> Id {
        if texture.texel().is_vector() || self.env.is_opencl() && op == Op::ImageRead {
            return self.op_with(op, texture.texel(), operands);
        }
        let lanes = self.op_with(op, Type::vector(Scalar::F32, 4), operands);
        self.extract(lanes, 0, Type::F32)
    }

    /// The coordinate as SPIR-V wants it: with the layer last and, on OpenCL, never of three lanes.
    fn with_layer(&mut self, coordinate: Id, ty: Type, layer: Option<Value>) -> Id {
        let scalar = ty.scalar().expect("lanes");
        let mut parts = vec![coordinate];
        if let Some(layer) = layer {
            let id = self.value(layer);
            parts.push(self.convert(id, self.type_of(layer), scalar.ty()));
        }
        if self.env.is_opencl() && ty.lanes() + u8::from(layer.is_some()) == 3 {
            parts.push(self.bits(scalar.ty(), 0));
        }
        if parts.len() == 1 {
            return coordinate;
        }
        let whole = Type::vector(scalar, ty.lanes() + parts.len() as u8 - 1);
        if self.env.is_opencl() && ty.is_vector() {
            let lanes: Vec<Id> =
                (0..ty.lanes().into()).map(|lane| self.extract(coordinate, lane, scalar.ty())).collect();
            parts.splice(..1, lanes);
        }
        self.op(Op::CompositeConstruct, whole, &parts)
    }

    fn texel_coordinate(&mut self, texture: Texture, args: &TextureArgs) -> Id {
        let coordinate = args.coordinate.expect("a coordinate");
        let (ty, coordinate) = (self.type_of(coordinate), self.value(coordinate));
        match args.layer {
            Some(layer) if texture.dimension == Dimension::Cube => {
                self.with_cube_layer(coordinate, ty, layer)
            }
            layer => self.with_layer(coordinate, ty, layer),
        }
    }

    /// It starts from the texture's variable, which is at hand since no function takes a texture any more.
    fn texel_pointer(&mut self, texture: Texture, args: &TextureArgs) -> Id {
        let (image, is_non_uniform) =
            self.handle_pointer(&self.path(args.texture), self.type_of(args.texture));
        let scalar = self.ty(texture.scalar().ty());
        let ty = self.pointer_type(StorageClass::Image, scalar);
        let sample = args.level.map(|sample| self.value(sample));
        let parts = [image, self.texel_coordinate(texture, args), sample.unwrap_or_else(|| self.u32(0))];
        self.derive_handle(Op::ImageTexelPointer, ty, &parts, is_non_uniform)
    }

    /// `Fetch`, or with a texel `Write`.
    fn access_texel(&mut self, texture: Texture, image: Id, args: &TextureArgs) -> Option<Id> {
        // It counts from the pixel.
        let is_subpass_input = texture.attachment.is_some() && !self.env.is_opencl();
        let coordinate = if is_subpass_input {
            self.bits(Type::vector(Scalar::I32, 2), 0)
        } else {
            self.texel_coordinate(texture, args)
        };
        let mut extras = Extras(ImageOperands::NONE, Vec::new());
        if let Some(level) = args.level.filter(|_| !self.env.is_opencl()) {
            let flag = if texture.multisampled { ImageOperands::SAMPLE } else { ImageOperands::LOD };
            extras.add(flag, &[self.value(level)]);
        }
        if let (TextureClass::Storage(_, access, format), false) = (texture.class, self.env.is_opencl()) {
            if image_format(format).0 == ImageFormat::Unknown {
                self.out.require(match args.texel {
                    Some(_) => Capability::StorageImageWriteWithoutFormat,
                    None => Capability::StorageImageReadWithoutFormat,
                });
            }
            if self.vulkan_memory_model {
                self.add_memory_operands(&mut extras, access, args);
            }
        }
        let Some(texel) = args.texel.map(|texel| self.value(texel)) else {
            let op = if texture.is_storage() || is_subpass_input || self.env.is_opencl() {
                Op::ImageRead
            } else {
                Op::ImageFetch
            };
            return Some(self.read_texel(op, texture, extras.after(&[image, coordinate])));
        };
        self.effect(Op::ImageWrite, extras.after(&[image, coordinate, texel]));
        if self.env.is_opencl() && matches!(texture.class, TextureClass::Storage(_, Access::ReadWrite, _)) {
            self.write_own_image_fence();
        }
        None
    }

    /// In Vulkan's memory model, each access to a storage texture says who must see it.
    fn add_memory_operands(&mut self, extras: &mut Extras, access: Access, args: &TextureArgs) {
        let qualifiers = self.qualifiers_of(args.texture);
        if qualifiers.is_coherent() {
            let publish = match args.texel {
                Some(_) => ImageOperands::MAKE_TEXEL_AVAILABLE,
                None => ImageOperands::MAKE_TEXEL_VISIBLE,
            };
            extras.add(publish, &[self.u32(self.scope_of(Space::Handle) as u32)]);
        }
        if access != Access::Read || qualifiers.is_coherent() || qualifiers.aliased {
            extras.add(ImageOperands::NON_PRIVATE_TEXEL, &[]);
        }
        if qualifiers.volatile {
            extras.add(ImageOperands::VOLATILE_TEXEL, &[]);
        }
    }

    /// The third lane counts faces through all the layers.
    fn with_cube_layer(&mut self, coordinate: Id, ty: Type, layer: Value) -> Id {
        let (lane, id) = (ty.scalar().expect("lanes").ty(), self.value(layer));
        let factors = [self.convert(id, self.type_of(layer), lane), self.bits(lane, 6)];
        let terms = [self.op(Op::IMul, lane, &factors), self.extract(coordinate, 2, lane)];
        let face = self.op(Op::IAdd, lane, &terms);
        self.op_with(Op::CompositeInsert, ty, operands![face, coordinate, 2u32])
    }

    /// The size of a level, and then the number of layers if it has any.
    fn query_size(&mut self, texture: Texture, image: Id, level: Option<Value>) -> Id {
        let is_opencl = self.env.is_opencl();
        let ty = Type::vector(Scalar::U32, texture.size_lanes() + u8::from(texture.arrayed));
        if !is_opencl {
            self.out.require(Capability::ImageQuery);
            if !texture.can_be_filtered() {
                return self.op(Op::ImageQuerySize, ty, &[image]);
            }
        }
        let level = match level {
            Some(level) if !is_opencl => self.value(level),
            _ => self.u32(0),
        };
        self.op(Op::ImageQuerySizeLod, ty, &[image, level])
    }
}

/// What an array of such textures, or of samplers, needs for a uniform index and for any.
fn indexing_capabilities(texture: Option<Texture>) -> (Capability, Capability) {
    use Capability::*;
    let is_buffer = texture.is_some_and(|texture| texture.dimension == Dimension::Buffer);
    match (texture.is_some_and(Texture::is_storage), is_buffer) {
        _ if texture.is_some_and(|texture| texture.attachment.is_some()) => {
            (InputAttachmentArrayDynamicIndexing, InputAttachmentArrayNonUniformIndexing)
        }
        (true, true) => (StorageTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayNonUniformIndexing),
        (false, true) => (UniformTexelBufferArrayDynamicIndexing, UniformTexelBufferArrayNonUniformIndexing),
        (true, false) => (StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing),
        (false, false) => (SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing),
    }
}

/// SPIR-V's name for a format, and whether it is one of the extended ones.
fn image_format(format: Option<TexelFormat>) -> (ImageFormat, bool) {
    use {ImageFormat as Image, TexelFormat::*};
    match format {
        None | Some(Bgra8Unorm) => (Image::Unknown, false),
        Some(Rgba8Unorm) => (Image::Rgba8, false),
        Some(Rgba8Snorm) => (Image::Rgba8Snorm, false),
        Some(Rgba8Uint) => (Image::Rgba8ui, false),
        Some(Rgba8Sint) => (Image::Rgba8i, false),
        Some(Rgba16Uint) => (Image::Rgba16ui, false),
        Some(Rgba16Sint) => (Image::Rgba16i, false),
        Some(Rgba16Float) => (Image::Rgba16f, false),
        Some(R32Uint) => (Image::R32ui, false),
        Some(R32Sint) => (Image::R32i, false),
        Some(R32Float) => (Image::R32f, false),
        Some(Rgba32Uint) => (Image::Rgba32ui, false),
        Some(Rgba32Sint) => (Image::Rgba32i, false),
        Some(Rgba32Float) => (Image::Rgba32f, false),
        Some(R64Uint) => (Image::R64ui, false),
        Some(R64Sint) => (Image::R64i, false),
        Some(R8Unorm) => (Image::R8, true),
        Some(Rg8Unorm) => (Image::Rg8, true),
        Some(R8Snorm) => (Image::R8Snorm, true),
        Some(Rg8Snorm) => (Image::Rg8Snorm, true),
        Some(R8Uint) => (Image::R8ui, true),
        Some(Rg8Uint) => (Image::Rg8ui, true),
        Some(R8Sint) => (Image::R8i, true),
        Some(Rg8Sint) => (Image::Rg8i, true),
        Some(R16Unorm) => (Image::R16, true),
        Some(Rg16Unorm) => (Image::Rg16, true),
        Some(Rgba16Unorm) => (Image::Rgba16, true),
        Some(R16Snorm) => (Image::R16Snorm, true),
        Some(Rg16Snorm) => (Image::Rg16Snorm, true),
        Some(Rgba16Snorm) => (Image::Rgba16Snorm, true),
        Some(R16Uint) => (Image::R16ui, true),
        Some(Rg16Uint) => (Image::Rg16ui, true),
        Some(R16Sint) => (Image::R16i, true),
        Some(Rg16Sint) => (Image::Rg16i, true),
        Some(R16Float) => (Image::R16f, true),
        Some(Rg16Float) => (Image::Rg16f, true),
        Some(Rg32Uint) => (Image::Rg32ui, true),
        Some(Rg32Sint) => (Image::Rg32i, true),
        Some(Rg32Float) => (Image::Rg32f, true),
        Some(Rgb10a2Unorm) => (Image::Rgb10A2, true),
        Some(Rgb10a2Uint) => (Image::Rgb10a2ui, true),
        Some(Rg11b10Ufloat) => (Image::R11fG11fB10f, true),
    }
}
