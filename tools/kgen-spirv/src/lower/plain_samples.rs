//! Spells gathers and texel offsets, which OpenCL lacks, as plain samples at other coordinates.

use kiln_ir::{Builder, Module, Op, Rewrite, SampleLevel, Scalar, TextureArgs, TextureOp, Type, Value};

const SAMPLE: TextureOp = TextureOp::Sample { level: SampleLevel::Exact, compare: false, offset: false };

/// Needs: no comparison and no cube.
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
    let size = b.texture(TextureOp::Size, &TextureArgs { level, ..TextureArgs::new(args.texture) })?;
    let size = b.convert(size, ty);
    let mut texel = b.op(Op::Mul, &[args.coordinate?, size]);
    if let Some(offset) = args.offset {
        let offset = b.convert(offset, ty);
        texel = b.op(Op::Add, &[texel, offset]);
    }
    let sample_at = |b: &mut Builder, texel| {
        let (coordinate, level) = (Some(b.op(Op::Div, &[texel, size])), Some(b.f32(0.0)));
        b.texture(SAMPLE, &TextureArgs { coordinate, level, gradients: None, offset: None, ..args })
    };
    let TextureOp::Gather { component, .. } = op else { return sample_at(b, texel) };

    // At a texel's centre any filter gives that texel, and the sampler still wraps or clamps.
    let half = b.number(ty, 0.5);
    let raised = b.op(Op::Add, &[texel, half]);
    let corner = b.op(Op::Floor, &[raised]);
    let mut lanes = Vec::new();
    for step in [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]] {
        let step = step.map(|length| b.f32(length));
        let step = b.construct(Type::vector(Scalar::F32, 2), &step);
        let centre = b.op(Op::Add, &[corner, step]);
        let sampled = sample_at(b, centre)?;
        lanes.push(b.extract(sampled, component.into()));
    }
    Some(b.construct(Type::vector(texture.scalar(), 4), &lanes))
}
