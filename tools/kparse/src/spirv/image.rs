//! The image instructions. SPIR-V packs the layer and the projection into the coordinate; the IR does not.

use kiln_ir::{
    Builtin, Dimension, Op, SampleLevel, Scalar, Texture, TextureArgs, TextureOp, Type, TypeKind, Value,
    Values,
};
use rspirv::spirv::{ImageOperands, Op as Opcode};

use super::arithmetic::Sign;
use super::binary::{Id, Inst};
use super::masks::Mask;
use super::memory::Item;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result};

/// The optional operands that follow an instruction's mask.
#[derive(Default)]
struct Extras {
    bias: Option<Value>,
    level: Option<Value>,
    gradients: Option<[Value; 2]>,
    offset: Option<Value>,
    /// An array of four, one for each texel of a gather.
    offsets: Option<Value>,
    sample: Option<Value>,
    least_level: Option<Value>,
}

const OFFSET: ImageOperands = ImageOperands::CONST_OFFSET.union(ImageOperands::OFFSET);
const OFFSETS: ImageOperands = ImageOperands::CONST_OFFSETS.union(ImageOperands::OFFSETS);
/// What these ask for is already in the variable's qualifiers.
const VISIBILITY: ImageOperands = ImageOperands::MAKE_TEXEL_AVAILABLE
    .union(ImageOperands::MAKE_TEXEL_VISIBLE)
    .union(ImageOperands::VOLATILE_TEXEL);

impl Code<'_, '_, '_> {
    /// Converts `inst` and gives true, if it is one of these instructions.
    pub(super) fn image(&mut self, inst: &Inst) -> Result<bool> {
        use Opcode::*;
        let value = match inst.op {
            SampledImage => {
                let [texture, sampler] = self.values(inst)?;
                if let TypeKind::CombinedSampler(_) = self.b.module.types.kind(self.b.type_of(texture)) {
                    return Err(unsupported(
                        "pairing the texture of a combined sampler with another sampler",
                    ));
                }
                self.bind(inst.id, Item::Paired { texture, sampler });
                return Ok(true);
            }
            Image => {
                let (args, _) = self.texture_args(inst.word(0)?)?;
                self.bind(inst.id, Item::Value(args.texture));
                return Ok(true);
            }
            ImageTexelPointer => {
                let texel = self.texel_pointer(inst)?;
                self.bind(inst.id, Item::Texel(texel));
                return Ok(true);
            }
            ImageQueryLod => {
                let (args, ..) = self.locate(inst)?;
                let both = [
                    self.texture_op(TextureOp::Lod { clamped: true }, &args)?,
                    self.texture_op(TextureOp::Lod { clamped: false }, &args)?,
                ];
                self.b.compose(Type::vector(Scalar::F32, 2), &both)?
            }
            ImageWrite => return self.write_texel(inst).map(|()| true),
            ImageSampleImplicitLod | ImageSampleExplicitLod => self.sample(inst, false, false)?,
            ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod => self.sample(inst, true, false)?,
            ImageSampleProjImplicitLod | ImageSampleProjExplicitLod => self.sample(inst, false, true)?,
            ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod => {
                self.sample(inst, true, true)?
            }
            ImageGather | ImageDrefGather => self.gather_texels(inst)?,
            ImageFetch | ImageRead => self.fetch(inst)?,
            ImageQuerySize | ImageQuerySizeLod => self.size(inst)?,
            ImageQueryLevels | ImageQuerySamples => {
                let (args, _) = self.texture_args(inst.word(0)?)?;
                self.texture_op(
                    if inst.op == ImageQueryLevels { TextureOp::Levels } else { TextureOp::Samples },
                    &args,
                )?
            }
            _ => return Ok(false),
        };
        self.define(inst, value).map(|()| true)
    }

    fn sample(&mut self, inst: &Inst, compare: bool, is_projective: bool) -> Result<Value> {
        let (mut args, texture) = self.locate_sample(inst, compare)?;
        let carried =
            ImageOperands::BIAS | ImageOperands::LOD | ImageOperands::GRAD | ImageOperands::MIN_LOD | OFFSET;
        let extras = self.extras(inst.rest(2 + usize::from(compare)), texture, carried)?;
        if is_projective {
            let coordinate = self.value(inst.word(1)?)?;
            let divisor = self.b.pick(coordinate, &[texture.coordinate_lanes()])?;
            for value in [&mut args.coordinate, &mut args.reference].into_iter().flatten() {
                let divisor = self.b.spread(divisor, self.b.type_of(*value).lanes());
                *value = self.b.apply(Op::Div, &[*value, divisor])?;
            }
        }
        let level = match extras {
            Extras { bias: Some(_), .. } => SampleLevel::Bias,
            Extras { level: Some(_), .. } => SampleLevel::Exact,
            Extras { gradients: Some(_), .. } => SampleLevel::Gradient,
            _ => SampleLevel::Auto,
        };
        if extras.offset.is_some_and(|offset| offset.as_const().is_none()) {
            return Err(unsupported("a sample whose offset is not constant"));
        }
        (args.level, args.gradients, args.offset) =
            (extras.bias.or(extras.level), extras.gradients, extras.offset);
        args.least_level = extras.least_level;
        let (offset, least_level) = (args.offset.is_some(), args.least_level.is_some());
        let texel = self.texture_op(TextureOp::Sample { level, compare, offset, least_level }, &args)?;
        self.fit_texel(texel, inst.ty)
    }

    fn gather_texels(&mut self, inst: &Inst) -> Result<Value> {
        let compare = inst.op == Opcode::ImageDrefGather;
        let (args, texture) = self.locate_sample(inst, compare)?;
        let component = if compare { 0 } else { self.number(inst.word(2)?)?.try_into().unwrap_or(u8::MAX) };
        let extras = self.extras(inst.rest(3), texture, OFFSET | OFFSETS)?;
        let gather = |code: &mut Self, offset: Option<Value>| {
            let mut args = TextureArgs { offset, ..args };
            if let (Some(coordinate), Some(offset)) =
                (args.coordinate, args.offset.take_if(|it| it.as_const().is_none()))
            {
                args.coordinate = Some(code.shift_coordinate(args.texture, texture, coordinate, offset)?);
            }
            code.texture_op(TextureOp::Gather { component, compare, offset: args.offset.is_some() }, &args)
        };
        let Some(offsets) = extras.offsets else { return gather(self, extras.offset) };
        let mut lanes = Values::new();
        for index in 0..4 {
            let offset = self.b.part(offsets, index)?;
            let texels = gather(self, Some(offset))?;
            // The last lane of a gather is the texel that the offset names.
            lanes.push(self.b.part(texels, 3)?);
        }
        self.b.compose(Type::vector(texture.scalar(), 4), &lanes)
    }

    /// Moves a coordinate by whole texels of the first level.
    fn shift_coordinate(
        &mut self,
        handle: Value,
        texture: Texture,
        coordinate: Value,
        offset: Value,
    ) -> Result<Value> {
        let level = texture.has_levels().then(|| self.b.u32(0));
        let size = self.texture_op(TextureOp::Size, &TextureArgs { level, ..TextureArgs::new(handle) })?;
        let texels = [self.b.cast(offset, Scalar::F32)?, self.b.cast(size, Scalar::F32)?];
        let shift = self.b.apply(Op::Div, &texels)?;
        self.b.apply(Op::Add, &[coordinate, shift])
    }

    fn fetch(&mut self, inst: &Inst) -> Result<Value> {
        let (mut args, texture) = self.locate_texel(inst)?;
        let mut carried = OFFSET | VISIBILITY | ImageOperands::SAMPLE;
        carried.set(ImageOperands::LOD, texture.has_levels());
        let extras = self.extras(inst.rest(2), texture, carried)?;
        args.level = extras.level.or(extras.sample).or_else(|| texture.has_levels().then(|| self.b.i32(0)));
        if texture.attachment.is_some() {
            let position = self.b.builtin(Builtin::FragCoord);
            let position = self.b.pick(position, &[0, 1])?;
            args.coordinate = Some(self.b.cast(position, Scalar::I32)?);
        }
        self.offset_texel(&mut args, extras.offset)?;
        let texel = self.texture_op(TextureOp::Fetch, &args)?;
        self.fit_texel(texel, inst.ty)
    }

    fn offset_texel(&mut self, args: &mut TextureArgs, offset: Option<Value>) -> Result<()> {
        if let (Some(coordinate), Some(offset)) = (args.coordinate, offset) {
            let offset = self.b.reinterpret(offset, self.b.type_of(coordinate))?;
            args.coordinate = Some(self.b.apply(Op::Add, &[coordinate, offset])?);
        }
        Ok(())
    }

    fn write_texel(&mut self, inst: &Inst) -> Result<()> {
        let (mut args, texture) = self.locate_texel(inst)?;
        let extras = self.extras(inst.rest(3), texture, OFFSET | VISIBILITY | ImageOperands::SAMPLE)?;
        args.level = extras.sample;
        self.offset_texel(&mut args, extras.offset)?;
        let texel = self.value(inst.word(2)?)?;
        let texel = self.resize_texel(texel, 4)?;
        let texel = Some(self.b.reinterpret(texel, texture.texel())?);
        self.b.run(Op::Texture(TextureOp::Write), &TextureArgs { texel, ..args }.encode(), None).map(drop)
    }

    fn texel_pointer(&mut self, inst: &Inst) -> Result<TextureArgs> {
        let [image, _, sample] = inst.words()?;
        let (pointer, ty) = (self.item(image)?, self.reader.outline.pointee(self.type_id(image)?)?);
        let loaded = self.load(pointer, ty)?;
        let texture = self
            .b
            .module
            .types
            .as_texture(self.b.type_of(loaded))
            .ok_or_else(|| damaged(format!("%{image} is no image")))?;
        let level = texture.multisampled.then(|| self.index(sample)).transpose()?;
        let packed = self.value(inst.word(1)?)?;
        self.place_texel(TextureArgs { level, ..TextureArgs::new(loaded) }, texture, packed)
    }

    fn size(&mut self, inst: &Inst) -> Result<Value> {
        let (args, texture) = self.texture_args(inst.word(0)?)?;
        let level = inst.operands.get(1).map(|&level| self.index(level)).transpose()?;
        let level = texture.has_levels().then(|| level.unwrap_or_else(|| self.b.u32(0)));
        let size = self.texture_op(TextureOp::Size, &TextureArgs { level, ..args })?;
        if !texture.arrayed {
            return Ok(size);
        }
        let layers = self.texture_op(TextureOp::Layers, &args)?;
        self.b.compose(Type::vector(Scalar::U32, texture.size_lanes() + 1), &[size, layers])
    }

    fn texture_args(&mut self, id: Id) -> Result<(TextureArgs, Texture)> {
        let args = match self.item(id)? {
            Item::Paired { texture, sampler } => {
                TextureArgs { sampler: Some(sampler), ..TextureArgs::new(texture) }
            }
            _ => TextureArgs::new(self.value(id)?),
        };
        let texture = self.b.module.types.as_texture(self.b.type_of(args.texture));
        Ok((args, texture.ok_or_else(|| damaged(format!("%{id} is no image")))?))
    }

    /// The texture, and the coordinate with its layer apart.
    fn locate(&mut self, inst: &Inst) -> Result<(TextureArgs, Texture, Value)> {
        let ((mut args, texture), packed) = (self.texture_args(inst.word(0)?)?, self.value(inst.word(1)?)?);
        args.coordinate = Some(self.b.pick(packed, &[0, 1, 2][..texture.coordinate_lanes().into()])?);
        Ok((args, texture, packed))
    }

    fn locate_sample(&mut self, inst: &Inst, compare: bool) -> Result<(TextureArgs, Texture)> {
        let (mut args, texture, packed) = self.locate(inst)?;
        if texture.arrayed {
            let layer = self.b.pick(packed, &[texture.coordinate_lanes()])?;
            let layer = self.b.apply(Op::Round, &[layer])?;
            args.layer = Some(self.b.cast(layer, Scalar::I32)?);
        }
        args.reference = compare.then(|| self.value(inst.word(2)?)).transpose()?;
        Ok((args, texture))
    }

    fn locate_texel(&mut self, inst: &Inst) -> Result<(TextureArgs, Texture)> {
        let ((args, texture), packed) = (self.texture_args(inst.word(0)?)?, self.value(inst.word(1)?)?);
        Ok((self.place_texel(args, texture, packed)?, texture))
    }

    fn place_texel(&mut self, mut args: TextureArgs, texture: Texture, packed: Value) -> Result<TextureArgs> {
        args.coordinate = Some(self.b.pick(packed, &[0, 1, 2][..texture.coordinate_lanes().into()])?);
        if texture.arrayed && texture.dimension == Dimension::Cube {
            // The third lane counts the faces of all layers.
            let (plane, faces) = (self.b.pick(packed, &[0, 1])?, self.b.pick(packed, &[2])?);
            let six = self.b.number(self.b.type_of(faces), 6.0);
            let face = self.b.apply(Op::Rem, &[faces, six])?;
            args.coordinate =
                Some(self.b.compose(Type::vector(self.b.lanes_of(face)?.0, 3), &[plane, face])?);
            args.layer = Some(self.b.apply(Op::Div, &[faces, six])?);
        } else if texture.arrayed {
            args.layer = Some(self.b.pick(packed, &[texture.coordinate_lanes()])?);
        }
        Ok(args)
    }

    /// `carried` are the operands that this instruction can keep.
    fn extras(&mut self, words: &[u32], texture: Texture, carried: ImageOperands) -> Result<Extras> {
        let (mut extras, mut ids) = (Extras::default(), words.iter().copied());
        let mask = ImageOperands::from_bits_retain(ids.next().unwrap_or(0));

        // In the IR a texel extends by the sign of its texture, and barriers order every access.
        let extension = match texture.scalar() {
            Scalar::I32 | Scalar::I64 => ImageOperands::SIGN_EXTEND,
            Scalar::U32 | Scalar::U64 => ImageOperands::ZERO_EXTEND,
            _ => ImageOperands::NONE,
        };
        Mask::ImageOperands
            .admit(mask.bits(), (carried | extension | ImageOperands::NON_PRIVATE_TEXEL).bits())?;
        let mut next_id = || ids.next().ok_or_else(|| damaged("an image operand is missing"));
        for flag in mask.iter() {
            let mut next = |sign| self.signed_values(&[next_id()?], sign).map(|values| values[0]);
            match flag {
                ImageOperands::BIAS => extras.bias = Some(next(Sign::Given)?),
                ImageOperands::LOD => extras.level = Some(next(Sign::Given)?),
                ImageOperands::GRAD => extras.gradients = Some([next(Sign::Given)?, next(Sign::Given)?]),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    extras.offset = Some(next(Sign::Signed)?)
                }
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS => {
                    extras.offsets = Some(next(Sign::Given)?)
                }
                ImageOperands::MIN_LOD => extras.least_level = Some(next(Sign::Given)?),
                ImageOperands::SAMPLE => extras.sample = Some(next(Sign::Given)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    self.memory_scope(next_id()?)?;
                }
                // The others that were admitted have no operand.
                _ => {}
            }
        }
        Ok(extras)
    }

    /// A texel with as many lanes as the SPIR-V type `ty`.
    fn fit_texel(&mut self, texel: Value, ty: Id) -> Result<Value> {
        self.resize_texel(texel, self.value_type(ty)?.lanes())
    }

    /// Missing channels are zero, and a missing alpha is one.
    fn resize_texel(&mut self, texel: Value, lanes: u8) -> Result<Value> {
        let (scalar, present) = self.b.lanes_of(texel)?;
        if lanes <= present {
            return self.b.pick(texel, &[0, 1, 2, 3][..lanes.into()]);
        }
        let mut parts = Values::from_elem(texel, 1);
        parts.extend(
            (present..lanes).map(|lane| self.b.number(scalar.ty(), if lane == 3 { 1.0 } else { 0.0 })),
        );
        self.b.compose(Type::vector(scalar, lanes), &parts)
    }

    fn texture_op(&mut self, op: TextureOp, args: &TextureArgs) -> Result<Value> {
        self.b.apply(Op::Texture(op), &args.encode())
    }
}
