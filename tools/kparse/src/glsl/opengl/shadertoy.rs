//! What Shadertoy puts around a `mainImage`.

use kiln_ir::{Builder, Dimension, Module, Op, Rewrite, Scalar, TextureArgs, TextureOp, Type, Value};

use super::conventions::mirror_y;
use super::respell::PREFIX;
use kiln_build::SHADERTOY_TAG;

const CHANNELS: [&str; 4] = ["iChannel0", "iChannel1", "iChannel2", "iChannel3"];

/// Each with its type.
const INPUTS: [(&str, &str); 10] = [
    ("iResolution", "vec3"),
    ("iTime", "float"),
    ("iTimeDelta", "float"),
    ("iFrameRate", "float"),
    ("iFrame", "int"),
    ("iChannelTime", "float[4]"),
    ("iChannelResolution", "vec3[4]"),
    ("iMouse", "vec4"),
    ("iDate", "vec4"),
    ("iSampleRate", "float"),
];

/// What goes before the source. The macro `iChannel0Type` and its like choose a channel's kind of texture.
pub fn declarations() -> String {
    let mut text = String::from("#ifndef HW_PERFORMANCE\n#define HW_PERFORMANCE 1\n#endif\n");
    for ty in ["float", "int", "sampler2D", "sampler3D", "samplerCube"] {
        text += &format!("precision highp {ty};\n");
    }
    for (name, ty) in INPUTS {
        text += &format!("uniform {ty} {name};\n");
    }
    for name in CHANNELS {
        text += &format!(
            "#ifndef {name}Type\n#define {name}Type sampler2D\n#endif\nuniform {name}Type {name};\n"
        );
    }
    text
}

/// What goes after the source. It has no short word, which a macro there might have taken.
pub fn entry_point() -> String {
    format!(
        "\n\nout vec4 {PREFIX}fragColor;\nvoid main() {{ vec4 {PREFIX}color = vec4(0.0); \
         mainImage({PREFIX}color, vec2(gl_FragCoord)); {PREFIX}fragColor = vec4(vec3({PREFIX}color), 1.0); }}\n"
    )
}

/// Tags the site's uniforms for the host, and gives `iResolution`.
pub fn tag_inputs(module: &mut Module) -> Option<Value> {
    for global in module.globals.values_mut().filter(|global| global.is_resource()) {
        if CHANNELS.contains(&&*global.name) || INPUTS.iter().any(|(name, _)| *name == global.name) {
            global.tag = Some(SHADERTOY_TAG.into());
        }
    }
    module.globals.iter().find(|(_, global)| global.name == "iResolution").map(|(id, _)| id.into())
}

/// The site has the bottom of a picture at v = 0. Here a channel has its top in row 0, as a target has, so a host
/// binds a picture or an earlier pass as it is.
pub fn flip_channels(module: &mut Module) {
    module.rewrite_ops(|b, op, operands, _| {
        let Op::Texture(op @ (TextureOp::Sample { .. } | TextureOp::Fetch)) = op else {
            return Rewrite::Keep;
        };
        let ty = b.type_of(operands[0]);
        if b.module.types.as_texture(ty).is_none_or(|texture| texture.dimension != Dimension::D2) {
            return Rewrite::Keep;
        }
        let Some(mut args) = TextureArgs::decode(op, b.module.types.kind(ty), operands) else {
            return Rewrite::Keep;
        };
        let extent = if op == TextureOp::Fetch { last_row(b, &args) } else { b.f32(1.0) };
        args.coordinate = args.coordinate.map(|coordinate| mirror_y(b, coordinate, extent));
        args.offset = args.offset.map(|offset| negate_y(b, offset));
        b.texture(op, &args).into()
    });
}

/// Of the level that `fetch` reads, as an `i32`.
fn last_row(b: &mut Builder, fetch: &TextureArgs) -> Value {
    let args = TextureArgs { level: fetch.level, ..TextureArgs::new(fetch.texture) };
    let size = b.texture(TextureOp::Size, &args).expect("a size is a value");
    let height = b.extract(size, 1);
    let height = b.bitcast(height, Type::I32);
    b.with_number(Op::Sub, height, 1.0)
}

/// An offset must stay a constant.
fn negate_y(b: &mut Builder, offset: Value) -> Value {
    let [x, y] = [0, 1].map(|lane| {
        let lane = b.extract(offset, lane);
        b.module.as_bits(lane).expect("an offset is a constant") as i32
    });
    let lanes = [x, y.wrapping_neg()].map(|lane| b.module.const_number(Type::I32, lane.into()));
    b.module.const_parts(Type::vector(Scalar::I32, 2), &lanes).into()
}
