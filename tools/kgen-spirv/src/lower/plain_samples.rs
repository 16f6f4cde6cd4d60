//! Spells gathers and texel offsets, which OpenCL lacks, as fetches and plain samples at other coordinates.

use kiln_ir::{Builder, Exit, Module, Op, Rewrite, SampleLevel, Scalar, TextureArgs, TextureOp, Type, Value};

const SAMPLE: TextureOp =
    TextureOp::Sample { level: SampleLevel::Exact, compare: false, offset: false, least_level: false };

pub fn plain_samples(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| match op {
        Op::Texture(op @ (TextureOp::Gather { .. } | TextureOp::Sample { offset: true, .. })) => {
            lower(b, op, args).map_or(Rewrite::Keep, Rewrite::Replace)
        }
        _ => Rewrite::Keep,
    });
}

fn lower(b: &mut Builder, op: TextureOp, args: &[Value]) -> Option<Value> {
    let handle = b.type_of(args[0]);
    let texture = b.module.types.as_texture(handle)?;
    let args = TextureArgs::decode(op, b.module.types.kind(handle), args)?;
    let ty = b.type_of(args.coordinate?);
    let level = texture.has_levels().then(|| b.u32(0));
    let whole = TextureArgs::new(args.texture);
    let extent = b.texture(TextureOp::Size, &TextureArgs { level, ..whole })?;
    let size = b.convert(extent, ty);
    let mut texel = b.op(Op::Mul, &[args.coordinate?, size]);
    if let Some(offset) = args.offset {
        let offset = b.convert(offset, ty);
        texel = b.op(Op::Add, &[texel, offset]);
    }
    let sample_at = |b: &mut Builder, texel| {
        let (coordinate, level) = (Some(normalize(b, texel, size)), Some(b.f32(0.0)));
        b.texture(SAMPLE, &TextureArgs { coordinate, level, gradients: None, offset: None, ..args })
    };
    let TextureOp::Gather { component, .. } = op else { return sample_at(b, texel) };

    let half = b.number(ty, 0.5);
    let raised = b.op(Op::Add, &[texel, half]);
    let corner = b.op(Op::Floor, &[raised]);
    let has_layer = args.layer.and_then(|layer| {
        let count = b.texture(TextureOp::Layers, &whole)?;
        let layer = b.bitcast(layer, Type::U32);
        Some(b.op(Op::Lt, &[layer, count]))
    });
    let mut lanes = Vec::new();
    for step in [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]] {
        let step = step.map(|length| b.f32(length));
        let step = b.construct(Type::vector(Scalar::F32, 2), &step);
        let centre = b.op(Op::Add, &[corner, step]);
        let mut is_inside = is_inside(b, centre, size);
        if let Some(has_layer) = has_layer {
            is_inside = b.op(Op::And, &[is_inside, has_layer]);
        }
        // A linear filter lets a trace of the neighbours in even at a texel's centre. So the sampler is asked only
        // outside the texture, where it alone knows whether to wrap or clamp.
        let fetch = |b: &mut Builder| {
            let coordinate = Some(b.convert(centre, ty.with_scalar(Scalar::I32)));
            let texel =
                b.texture(TextureOp::Fetch, &TextureArgs { coordinate, layer: args.layer, level, ..whole });
            Exit::yielding(texel.as_slice())
        };
        let texel = b.if_else(is_inside, fetch, |b| Exit::yielding(sample_at(b, centre).as_slice()))[0];
        lanes.push(b.extract(texel, component.into()));
    }
    Some(b.construct(Type::vector(texture.scalar(), 4), &lanes))
}

fn is_inside(b: &mut Builder, texel: Value, size: Value) -> Value {
    let zero = b.zero(b.type_of(texel));
    let sides = [b.op(Op::Ge, &[texel, zero]), b.op(Op::Lt, &[texel, size])];
    let axes = b.op(Op::And, &sides);
    b.op(Op::All, &[axes])
}

/// `texel / size`, such that the sampler's product with `size` is not below `texel`. Rounded to the nearest,
/// `1 / 41 * 41` is below 1, which a nearest filter takes for texel 0.
fn normalize(b: &mut Builder, texel: Value, size: Value) -> Value {
    let quotient = b.op(Op::Div, &[texel, size]);
    let product = b.op(Op::Mul, &[quotient, size]);
    let falls_short = b.op(Op::Lt, &[product, texel]);
    let magnitude = b.op(Op::Abs, &[quotient]);
    let epsilon = b.number(b.type_of(texel), f32::EPSILON.into());
    let raised = b.op(Op::Fma, &[magnitude, epsilon, quotient]);
    b.op(Op::Select, &[falls_short, raised, quotient])
}
