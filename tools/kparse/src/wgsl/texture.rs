//! The texture built-in functions.

use kiln_ir::{
    Access, Dimension, Op, SampleLevel, Scalar, Texture, TextureArgs, TextureClass, TextureOp, Value,
};
use naga::{Expression, Handle, ImageQuery};

use super::{Code, invalid};
use crate::build::{Checked, Result};

impl Code<'_, '_, '_> {
    pub(super) fn sample(&mut self, expression: &Expression) -> Result<Value> {
        let &Expression::ImageSample {
            image,
            sampler,
            gather,
            coordinate,
            array_index,
            offset,
            level,
            depth_ref,
            clamp_to_edge,
        } = expression
        else {
            unreachable!("only samples come here")
        };
        let mut args = self.locate(image, coordinate, array_index)?;
        args.sampler = Some(self.value(sampler)?);
        args.reference = self.optional(depth_ref)?;
        args.offset = self.optional(offset)?;
        offset.map_or(Ok(()), |offset| self.check_offset(offset))?;
        let (compare, offset) = (args.reference.is_some(), args.offset.is_some());
        if let Some(component) = gather {
            return self.texture_op(TextureOp::Gather { component: component as u8, compare, offset }, &args);
        }
        let shape = self.shape(args.texture)?;
        if shape.scalar() != Scalar::F32 {
            return Err(
                invalid("a texture of integers cannot be sampled", self.b.span).help("use `textureLoad`")
            );
        }
        if clamp_to_edge && (shape.dimension != Dimension::D2 || shape.arrayed) {
            return Err(invalid("`textureSampleBaseClampToEdge` takes a 2D texture", self.b.span));
        }
        let level = match level {
            naga::SampleLevel::Auto => SampleLevel::Auto,
            naga::SampleLevel::Zero => {
                args.level = Some(self.b.f32(0.0));
                SampleLevel::Exact
            }
            naga::SampleLevel::Exact(level) => {
                // A depth texture's is an integer.
                let level = self.value(level)?;
                args.level = Some(self.b.cast(level, Scalar::F32)?);
                SampleLevel::Exact
            }
            naga::SampleLevel::Bias(bias) => {
                args.level = Some(self.value(bias)?);
                SampleLevel::Bias
            }
            naga::SampleLevel::Gradient { x, y } => {
                args.gradients = Some([self.value(x)?, self.value(y)?]);
                SampleLevel::Gradient
            }
        };
        if clamp_to_edge {
            args.coordinate = Some(self.clamp_to_edge(args.texture, coordinate)?);
        }
        self.texture_op(TextureOp::Sample { level, compare, offset }, &args)
    }

    pub(super) fn fetch(
        &mut self,
        image: Handle<Expression>,
        coordinate: Handle<Expression>,
        layer: Option<Handle<Expression>>,
        level_or_sample: Option<Handle<Expression>>,
    ) -> Result<Value> {
        let args =
            TextureArgs { level: self.optional(level_or_sample)?, ..self.locate(image, coordinate, layer)? };
        if matches!(self.shape(args.texture)?.class, TextureClass::Storage(_, Access::Write, _)) {
            return Err(invalid("a texture that is declared `write` cannot be read", self.b.span));
        }
        self.texture_op(TextureOp::Fetch, &args)
    }

    pub(super) fn write_texel(
        &mut self,
        image: Handle<Expression>,
        coordinate: Handle<Expression>,
        layer: Option<Handle<Expression>>,
        texel: Handle<Expression>,
    ) -> Result<()> {
        let args = TextureArgs { texel: Some(self.value(texel)?), ..self.locate(image, coordinate, layer)? };
        self.b.run(Op::Texture(TextureOp::Write), &args.encode(), None).map(drop)
    }

    pub(super) fn query(&mut self, image: Handle<Expression>, query: ImageQuery) -> Result<Value> {
        let texture = self.value(image)?;
        let op = match query {
            ImageQuery::Size { level } => {
                let level = self.optional(level)?;
                return self.size(texture, level);
            }
            ImageQuery::NumLevels => TextureOp::Levels,
            ImageQuery::NumLayers => TextureOp::Layers,
            ImageQuery::NumSamples => TextureOp::Samples,
        };
        self.texture_op(op, &TextureArgs::new(texture))
    }

    fn shape(&self, texture: Value) -> Result<Texture> {
        let shape = self.b.module.types.as_texture(self.b.type_of(texture));
        shape.ok_or_else(|| invalid("expected a texture", self.b.span))
    }

    fn size(&mut self, texture: Value, level: Option<Value>) -> Result<Value> {
        let shape = self.shape(texture)?;
        let level = level.or_else(|| shape.has_levels().then(|| self.b.u32(0)));
        self.texture_op(TextureOp::Size, &TextureArgs { level, ..TextureArgs::new(texture) })
    }

    /// Keeps a coordinate half a texel inside the texture.
    fn clamp_to_edge(&mut self, texture: Value, coordinate: Handle<Expression>) -> Result<Value> {
        let (coordinate, size) = (self.value(coordinate)?, self.size(texture, None)?);
        let size = self.b.cast(size, Scalar::F32)?;
        let [half, one] = [0.5, 1.0].map(|number| self.b.number(self.b.type_of(size), number));
        let low = self.b.op(Op::Div, &[half, size]);
        let high = self.b.op(Op::Sub, &[one, low]);
        self.b.apply(Op::Clamp, &[coordinate, low, high])
    }

    fn locate(
        &mut self,
        image: Handle<Expression>,
        coordinate: Handle<Expression>,
        layer: Option<Handle<Expression>>,
    ) -> Result<TextureArgs> {
        let args = TextureArgs::new(self.value(image)?);
        Ok(TextureArgs { coordinate: Some(self.value(coordinate)?), layer: self.optional(layer)?, ..args })
    }

    fn optional(&mut self, handle: Option<Handle<Expression>>) -> Result<Option<Value>> {
        handle.map(|handle| self.value(handle)).transpose()
    }

    fn texture_op(&mut self, op: TextureOp, args: &TextureArgs) -> Result<Value> {
        self.b.apply(Op::Texture(op), &args.encode())
    }
}
