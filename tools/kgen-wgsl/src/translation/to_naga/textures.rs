//! Textures, and the ops on them.

use kiln_ir::{
    Access, Dimension, SampleLevel, TexelFormat, Texture, TextureArgs, TextureClass, TextureOp, Value,
};
use naga::{
    Expression, ImageClass, ImageDimension, ImageQuery, Statement, StorageAccess, StorageFormat,
    SwizzleComponent, TypeInner,
};

use super::function::FunctionBuilder;
use super::ops::atomic_function;
use super::types::scalar;

impl FunctionBuilder<'_, '_> {
    /// `None` for an op that is a statement, which is then appended.
    pub fn texture(&mut self, op: TextureOp, operands: &[Value]) -> Option<Expression> {
        let ty = self.type_of(operands[0]);
        let args = TextureArgs::decode(op, self.module.types.kind(ty), operands).expect("verified");
        let texture = self.module.types.as_texture(ty).expect("a texture");
        let image = self.value(args.texture);
        let query = |query| Expression::ImageQuery { image, query };
        Some(match op {
            TextureOp::Sample { level, compare, .. } => {
                let level = self.level(texture, level, compare, &args);
                self.sample(&args, level, None)
            }
            TextureOp::Gather { component, .. } => {
                let is_colour = matches!(texture.class, TextureClass::Sampled(_));
                let component = SwizzleComponent::XYZW[if is_colour { component.into() } else { 0 }];
                self.sample(&args, naga::SampleLevel::Zero, Some(component))
            }
            TextureOp::Fetch => {
                let (coordinate, array_index) = (self.required(args.coordinate), self.optional(args.layer));
                let index = self.optional(args.level);
                let (sample, level) = if texture.multisampled { (index, None) } else { (None, index) };
                Expression::ImageLoad { image, coordinate, array_index, sample, level }
            }
            TextureOp::Write | TextureOp::Atomic { .. } => {
                let (coordinate, array_index) = (self.required(args.coordinate), self.optional(args.layer));
                let value = self.required(args.texel);
                self.push(match op {
                    TextureOp::Atomic { op } => Statement::ImageAtomic {
                        image,
                        coordinate,
                        array_index,
                        fun: atomic_function(op),
                        value,
                    },
                    _ => Statement::ImageStore { image, coordinate, array_index, value },
                });
                return None;
            }
            TextureOp::Size => {
                let level = args.level.filter(|&level| !self.module.is_zero(level));
                query(ImageQuery::Size { level: self.optional(level) })
            }
            TextureOp::Lod { .. } => unreachable!("lowered or refused"),
            TextureOp::Layers => query(ImageQuery::NumLayers),
            TextureOp::Levels => query(ImageQuery::NumLevels),
            TextureOp::Samples => query(ImageQuery::NumSamples),
        })
    }

    fn level(
        &mut self,
        texture: Texture,
        level: SampleLevel,
        compare: bool,
        args: &TextureArgs,
    ) -> naga::SampleLevel {
        match level {
            SampleLevel::Auto => naga::SampleLevel::Auto,
            // A comparison at any other level is refused.
            _ if compare => naga::SampleLevel::Zero,
            SampleLevel::Bias => naga::SampleLevel::Bias(self.required(args.level)),
            // A depth texture's level is an integer; a lowering has rounded it.
            SampleLevel::Exact if texture.class == TextureClass::Depth => {
                let expr = self.required(args.level);
                naga::SampleLevel::Exact(self.append(Expression::As { expr, target: naga::Scalar::I32 }))
            }
            SampleLevel::Exact => naga::SampleLevel::Exact(self.required(args.level)),
            SampleLevel::Gradient => {
                let [x, y] = args.gradients.expect("verified").map(|gradient| self.value(gradient));
                naga::SampleLevel::Gradient { x, y }
            }
        }
    }

    fn sample(
        &mut self,
        args: &TextureArgs,
        level: naga::SampleLevel,
        gather: Option<SwizzleComponent>,
    ) -> Expression {
        Expression::ImageSample {
            image: self.value(args.texture),
            sampler: self.required(args.sampler),
            gather,
            coordinate: self.required(args.coordinate),
            array_index: self.optional(args.layer),
            offset: self.optional(args.offset),
            level,
            depth_ref: self.optional(args.reference),
            clamp_to_edge: false,
        }
    }

    fn optional(&mut self, operand: Option<Value>) -> Option<naga::Handle<Expression>> {
        operand.map(|value| self.value(value))
    }

    fn required(&mut self, operand: Option<Value>) -> naga::Handle<Expression> {
        self.value(operand.expect("verified"))
    }
}

pub fn image_type(texture: Texture) -> TypeInner {
    let dim = match texture.dimension {
        Dimension::D1 => ImageDimension::D1,
        Dimension::D2 => ImageDimension::D2,
        Dimension::D3 => ImageDimension::D3,
        Dimension::Cube => ImageDimension::Cube,
        Dimension::Buffer => unreachable!("a storage buffer holds it"),
    };
    let multi = texture.multisampled;
    let class = match texture.class {
        TextureClass::Sampled(own) => ImageClass::Sampled { kind: scalar(own).kind, multi },
        TextureClass::Depth => ImageClass::Depth { multi },
        TextureClass::Storage(_, access, format) => {
            let access = match access {
                _ if texture.atomic => StorageAccess::all(),
                Access::Read => StorageAccess::LOAD,
                Access::Write => StorageAccess::STORE,
                Access::ReadWrite => StorageAccess::LOAD | StorageAccess::STORE,
            };
            ImageClass::Storage { format: storage_format(format.expect("a lowering picks one")), access }
        }
        TextureClass::External => unreachable!("refused"),
    };
    TypeInner::Image { dim, arrayed: texture.arrayed, class }
}

fn storage_format(format: TexelFormat) -> StorageFormat {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match format {
                $(TexelFormat::$name => StorageFormat::$name,)*
                TexelFormat::R64Sint => unreachable!("a storage buffer holds it"),
            }
        };
    }
    same_names! {
        R8Unorm Rg8Unorm Rgba8Unorm Bgra8Unorm R8Snorm Rg8Snorm Rgba8Snorm
        R8Uint Rg8Uint Rgba8Uint R8Sint Rg8Sint Rgba8Sint
        R16Unorm Rg16Unorm Rgba16Unorm R16Snorm Rg16Snorm Rgba16Snorm
        R16Uint Rg16Uint Rgba16Uint R16Sint Rg16Sint Rgba16Sint R16Float Rg16Float Rgba16Float
        R32Uint Rg32Uint Rgba32Uint R32Sint Rg32Sint Rgba32Sint R32Float Rg32Float Rgba32Float
        Rgb10a2Unorm Rgb10a2Uint Rg11b10Ufloat R64Uint
    }
}
