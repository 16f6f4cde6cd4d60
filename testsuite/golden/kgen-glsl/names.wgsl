// Names that GLSL reserves, in any version, give way, and a type gives way to a member.
// RUN: kiln %s -O0 --emit glsl --glsl-version 300es | tee %t/a.frag && glslang %t/a.frag
struct Light { length: f32, sample: f32 }
struct vec3__ { Light: Light, größe: f32, gl_Position: f32, dmat2: f32 }
@group(0) @binding(0) var<uniform> uint: vec3__;
@group(0) @binding(1) var texture: texture_2d<f32>;
@group(0) @binding(2) var sampler2D: sampler;

fn inversesqrt(float: f32, webgl_x: f32) -> f32 { return inverseSqrt(float) + webgl_x; }
fn main(out: f32) -> f32 { return out * out; }

@fragment fn paint(@location(0) flat: vec2f) -> @location(0) vec4f {
    let textureLod = inversesqrt(uint.Light.length + uint.Light.sample, uint.größe);
    let GL_ES = main(uint.gl_Position + uint.dmat2);
    return textureSampleLevel(texture, sampler2D, flat, textureLod) * GL_ES * GL_ES * textureLod;
}
