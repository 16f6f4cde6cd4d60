//! Samples integer textures, which WGSL can only gather from and load from.
//!
//! No device filters integers, so a sample is the nearest texel of the nearest level. A gather obeys the sampler's
//! address modes, but reads only level 0. A load reads any level, but knows no sampler. So past level 0, a gather at
//! the same place shows which address modes the sampler has, and a load applies them.

use kiln_ir::{Builder, Exit, Op, Scalar, TextureArgs, TextureOp, Type, Value};
use smallvec::smallvec;

use super::textures::size_of;
use kiln_text::lower::helpers::{Helpers, spell};

const TEXEL: Type = Type::vector(Scalar::I32, 2);
/// Clamp, repeat and mirror.
const ADDRESS_MODES: f64 = 3.0;

/// `level` is a whole `f32`; `None` for level 0.
pub fn sample_integers(
    helpers: &mut Helpers,
    b: &mut Builder,
    args: TextureArgs,
    level: Option<Value>,
) -> Value {
    let Some(level) = level else {
        let size = size_of(b, args.texture, None);
        let texel = texel_at(b, &args, size);
        return gather_texel(b, &args, texel, size);
    };
    let result = b.module.types.as_texture(b.type_of(args.texture)).expect("a texture").texel();
    let mut named = vec![
        ("image", args.texture),
        ("addressing", args.sampler.expect("a separate sampler")),
        ("coordinate", args.coordinate.expect("a coordinate")),
        ("wanted_level", level),
        ("offset", args.offset.unwrap_or_else(|| b.zero(TEXEL))),
    ];
    named.extend(args.layer.map(|layer| ("layer", layer)));
    let name = format!("sample_{}", spell(b, result));
    helpers.call(b, name, &named, result, |helpers, b, params| {
        let args = TextureArgs {
            sampler: Some(params[1]),
            coordinate: Some(params[2]),
            offset: Some(params[4]),
            layer: params.get(5).copied(),
            ..TextureArgs::new(params[0])
        };
        sample_level(helpers, b, args, params[3])
    })
}

fn sample_level(helpers: &mut Helpers, b: &mut Builder, mut args: TextureArgs, level: Value) -> Value {
    let level = clamp_to_count(b, args.texture, TextureOp::Levels, level);
    b.name(level, "level");
    args.layer = args.layer.map(|layer| clamp_to_count(b, args.texture, TextureOp::Layers, layer));
    let (size, base_size) = (size_of(b, args.texture, Some(level)), size_of(b, args.texture, None));
    let texel = texel_at(b, &args, size);

    // The texel of level 0 under this one's centre is past the same edges.
    let operands = [b.with_number(Op::Add, texel, 0.5), b.op(Op::Div, &[base_size, size])];
    let centre = b.op(Op::Mul, &operands);
    let base_texel = b.op(Op::Floor, &[centre]);
    let gathered = gather_texel(b, &args, base_texel, base_size);
    for (value, name) in [
        (size, "size"),
        (base_size, "base_size"),
        (texel, "texel"),
        (base_texel, "base_texel"),
        (gathered, "gathered"),
    ] {
        b.name(value, name);
    }

    let zero = b.i32(0);
    let is_base = b.op(Op::Eq, &[level, zero]);
    b.if_then(is_base, |_| Exit::Return(Some(gathered)));
    let modes = b.repeat(&[zero], &[Type::I32], |b, variables| {
        let modes = b.name(variables[0], "modes");
        let loaded = load_wrapped(helpers, b, &args, [base_texel, base_size, modes], zero);
        let lanes_match = b.op(Op::Eq, &[loaded, gathered]);
        let is_last = b.with_number(Op::Eq, modes, ADDRESS_MODES * ADDRESS_MODES - 1.0);
        let operands = [b.op(Op::All, &[lanes_match]), is_last];
        let is_found = b.op(Op::Or, &operands);
        b.if_then(is_found, |_| Exit::Break(smallvec![modes]));
        Exit::Continue(smallvec![b.with_number(Op::Add, modes, 1.0)])
    });
    load_wrapped(helpers, b, &args, [texel, size, modes[0]], level)
}

/// `index` as an `i32` below the count that `query` gives.
fn clamp_to_count(b: &mut Builder, texture: Value, query: TextureOp, index: Value) -> Value {
    let count = b.texture(query, &TextureArgs::new(texture)).expect("a count");
    let count = b.convert(count, Type::I32);
    let operands = [b.convert(index, Type::I32), b.i32(0), b.with_number(Op::Sub, count, 1.0)];
    b.op(Op::Clamp, &operands)
}

/// The texel that holds the coordinate, in floats, before the address modes apply.
fn texel_at(b: &mut Builder, args: &TextureArgs, size: Value) -> Value {
    let position = b.op(Op::Mul, &[args.coordinate.expect("a coordinate"), size]);
    let texel = b.op(Op::Floor, &[position]);
    let Some(offset) = args.offset else { return texel };
    let offset = b.convert(offset, b.type_of(texel));
    b.op(Op::Add, &[texel, offset])
}

/// A gather that is aimed at a texel's far corner has that texel last.
fn gather_texel(b: &mut Builder, args: &TextureArgs, texel: Value, size: Value) -> Value {
    let corner = b.with_number(Op::Add, texel, 1.0);
    let coordinate = Some(b.op(Op::Div, &[corner, size]));
    let args = TextureArgs { coordinate, level: None, gradients: None, offset: None, ..*args };
    let lanes = [0, 1, 2, 3].map(|component| {
        let gather = TextureOp::Gather { component, compare: false, offset: false };
        let four = b.texture(gather, &args).expect("four texels");
        b.extract(four, 3)
    });
    b.construct(Type::vector(b.type_of(lanes[0]).scalar().expect("a scalar"), 4), &lanes)
}

fn load_wrapped(
    helpers: &mut Helpers,
    b: &mut Builder,
    args: &TextureArgs,
    [texel, size, modes]: [Value; 3],
    level: Value,
) -> Value {
    let named = [("texel", b.convert(texel, TEXEL)), ("size", b.convert(size, TEXEL)), ("modes", modes)];
    let wrapped = helpers
        .call(b, "wrap_texel".into(), &named, TEXEL, |_, b, params| wrap(b, params[0], params[1], params[2]));
    let load = TextureArgs {
        coordinate: Some(wrapped),
        layer: args.layer,
        level: Some(level),
        ..TextureArgs::new(args.texture)
    };
    b.texture(TextureOp::Fetch, &load).expect("a texel")
}

/// `modes` has a digit in base 3 for each axis: 0 clamps, 1 repeats and 2 mirrors.
fn wrap(b: &mut Builder, texel: Value, size: Value, modes: Value) -> Value {
    let digits = [Op::Rem, Op::Div].map(|op| b.with_number(op, modes, ADDRESS_MODES));
    let mode = b.construct(TEXEL, &digits);
    b.name(mode, "mode");

    let operands = [texel, b.zero(TEXEL), b.with_number(Op::Sub, size, 1.0)];
    let clamped = b.op(Op::Clamp, &operands);
    let repeated = b.op(Op::Mod, &[texel, size]);
    let period = b.op(Op::Add, &[size, size]);
    let reflection = b.op(Op::Not, &[texel]);
    let both_ways = [texel, reflection].map(|position| b.op(Op::Mod, &[position, period]));
    let mirrored = b.op(Op::Min, &both_ways);

    let repeats = b.with_number(Op::Eq, mode, 1.0);
    let mirrors = b.with_number(Op::Eq, mode, 2.0);
    let unmirrored = b.op(Op::Select, &[repeats, repeated, clamped]);
    b.op(Op::Select, &[mirrors, mirrored, unmirrored])
}
