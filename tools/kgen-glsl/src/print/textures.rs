//! Spells textures, and the ops on them.

use kiln_ir::{
    AtomicOp, Channel, Dimension, SampleLevel, Scalar, TexelFormat, Texture, TextureArgs, TextureClass,
    TextureOp, Type, Value,
};
use kiln_text::print::{Expression, Expressions};

use super::function::FunctionPrinter;
use super::types::prefix;

pub fn texture_type(texture: Texture) -> String {
    let kind = if texture.is_storage() { "image" } else { "sampler" };
    let dimension = ["1D", "2D", "3D", "Cube", "Buffer"][texture.dimension as usize];
    let multisampled = if texture.multisampled { "MS" } else { "" };
    let arrayed = if texture.arrayed { "Array" } else { "" };
    let shadow = if texture.class == TextureClass::Depth { "Shadow" } else { "" };
    [prefix(texture.scalar()), kind, dimension, multisampled, arrayed, shadow].concat()
}

/// OpenGL has no order of channels in a format, only in a transfer. So `bgra8unorm` is `rgba8`.
pub fn format_name(format: TexelFormat) -> String {
    let bits = format.channel_bits();
    let stem = match bits {
        [10, 10, 10, 2] => "rgb10_a2".into(),
        [11, 11, 10] => return "r11f_g11f_b10f".into(),
        _ => format!("{}{}", &"rgba"[..bits.len()], bits[0]),
    };
    stem + match format.channel() {
        Channel::Unorm => "",
        Channel::Snorm => "_snorm",
        Channel::Uint => "ui",
        Channel::Sint => "i",
        Channel::Float => "f",
    }
}

impl FunctionPrinter<'_, '_> {
    pub fn texture(&mut self, op: TextureOp, operands: &[Value], result: Type) -> Expression {
        let (types, ty) = (&self.frame.module.types, self.frame.type_of(operands[0]));
        let args = TextureArgs::decode(op, types.kind(ty), operands).expect("verified");
        let texture = types.as_texture(ty).expect("a texture");
        let (function, others) = match op {
            TextureOp::Sample { level, .. } => self.sample(texture, level, &args),
            TextureOp::Gather { component, .. } => self.gather(texture, component, &args),
            TextureOp::Fetch if texture.is_storage() => ("imageLoad".into(), self.texel(texture, &args)),
            TextureOp::Fetch => ("texelFetch".into(), self.texel(texture, &args)),
            TextureOp::Write => ("imageStore".into(), self.texel(texture, &args)),
            TextureOp::Lod { .. } => ("textureQueryLod".into(), vec![self.point(texture, &args, None)]),
            TextureOp::Atomic { op: AtomicOp::CompareExchange } => {
                ("imageAtomicCompSwap".into(), self.texel(texture, &args))
            }
            TextureOp::Atomic { op } => (format!("imageAtomic{op:?}"), self.texel(texture, &args)),
            TextureOp::Size | TextureOp::Layers if texture.is_storage() => ("imageSize".into(), Vec::new()),
            TextureOp::Size | TextureOp::Layers => {
                let level = args.level.map(|level| self.converted(level, Scalar::I32));
                let level = level.or_else(|| texture.has_levels().then(|| Expression::atom("0")));
                ("textureSize".into(), level.into_iter().collect())
            }
            TextureOp::Levels => ("textureQueryLevels".into(), Vec::new()),
            TextureOp::Samples if texture.is_storage() => ("imageSamples".into(), Vec::new()),
            TextureOp::Samples => ("textureSamples".into(), Vec::new()),
        };
        let call = Expression::call(&function, &[vec![self.value(args.texture)], others].concat());
        match op {
            TextureOp::Lod { clamped } => call.member(if clamped { "x" } else { "y" }),
            TextureOp::Layers => {
                Expression::call("uint", &[call.member(["y", "z"][usize::from(texture.size_lanes()) - 1])])
            }
            // A constructor drops the lanes that it has no room for, here the layers.
            TextureOp::Size | TextureOp::Levels | TextureOp::Samples => {
                Expression::call(&self.ty(result), &[call])
            }
            _ => call,
        }
    }

    fn sample(
        &mut self,
        texture: Texture,
        level: SampleLevel,
        args: &TextureArgs,
    ) -> (String, Vec<Expression>) {
        // The reference is the coordinate's last lane, if there is room.
        let has_room = !(texture.dimension == Dimension::Cube && texture.arrayed);
        let mut arguments = vec![self.point(texture, args, args.reference.filter(|_| has_room))];
        let (bias, exact) = if level == SampleLevel::Bias { (args.level, None) } else { (None, args.level) };
        let rest = args
            .reference
            .filter(|_| !has_room)
            .into_iter()
            .chain(exact)
            .chain(args.gradients.into_iter().flatten());
        arguments.extend(rest.chain(args.offset).chain(bias).map(|value| self.value(value)));
        let kind = match level {
            SampleLevel::Auto | SampleLevel::Bias => "",
            SampleLevel::Exact => "Lod",
            SampleLevel::Gradient => "Grad",
        };
        (["texture", kind, offset_suffix(args)].concat(), arguments)
    }

    fn gather(&mut self, texture: Texture, component: u8, args: &TextureArgs) -> (String, Vec<Expression>) {
        let mut arguments = vec![self.point(texture, args, None)];
        arguments.extend(args.reference.into_iter().chain(args.offset).map(|value| self.value(value)));
        arguments.extend(
            (component > 0 && args.reference.is_none()).then(|| Expression::atom(component.to_string())),
        );
        (["textureGather", offset_suffix(args)].concat(), arguments)
    }

    /// The coordinate, the layer and `reference` as one vector of floats.
    fn point(&mut self, texture: Texture, args: &TextureArgs, reference: Option<Value>) -> Expression {
        let mut parts = vec![self.value(args.coordinate.expect("a sample has one"))];
        parts.extend(args.layer.map(|layer| self.converted(layer, Scalar::F32)));
        if reference.is_some() && texture.dimension == Dimension::D1 && !texture.arrayed {
            parts.push(Expression::atom("0.0"));
        }
        parts.extend(reference.map(|reference| self.value(reference)));
        self.joined(Scalar::F32, texture.coordinate_lanes(), parts)
    }

    /// The arguments of an op on one texel.
    fn texel(&mut self, texture: Texture, args: &TextureArgs) -> Vec<Expression> {
        let coordinate = self.converted(args.coordinate.expect("a texel has one"), Scalar::I32);
        let position = match args.layer.map(|layer| self.converted(layer, Scalar::I32)) {
            // The faces of all the cubes are counted through.
            Some(layer) if texture.dimension == Dimension::Cube => {
                let first_face = Expression::binary(Expression::atom("ivec3(0, 0, 6)"), "*", layer);
                Expression::binary(coordinate, "+", first_face)
            }
            layer => self.joined(
                Scalar::I32,
                texture.coordinate_lanes(),
                [coordinate].into_iter().chain(layer).collect(),
            ),
        };
        let mut arguments = vec![position];
        arguments.extend(args.level.map(|level| self.converted(level, Scalar::I32)));
        arguments.extend(args.reference.into_iter().chain(args.texel).map(|operand| self.value(operand)));
        arguments
    }

    /// A vector of a first part with so many lanes, and scalars.
    fn joined(&mut self, scalar: Scalar, lanes: u8, mut parts: Vec<Expression>) -> Expression {
        match parts.len() {
            1 => parts.remove(0),
            count => self.printer.construct(Type::vector(scalar, lanes + count as u8 - 1), &parts),
        }
    }
}

fn offset_suffix(args: &TextureArgs) -> &'static str {
    if args.offset.is_some() { "Offset" } else { "" }
}
