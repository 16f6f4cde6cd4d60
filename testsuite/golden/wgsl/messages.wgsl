// One run gives every error, each in the source's words, and none that only echoes another.
// RUN: kparse %s
struct Light { color: vec3f, radius: f32 }
@group(0) @binding(0) var<uniform> light: Light;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var smooth_sampler: sampler;

fn falloff(distance: float) -> f32 { return 1 / distance; }

fn is_near(distance: f32) -> bool {
    if distance < light.raduis { return true; }
}

fn sign_of(x: i32) -> i32 {
    if x < 0 { return -1; }
}

@fragment
fn shade(@location(0) uv: vec2f, @builtin(sample_index) index: u32) -> @location(0) vec4f {
    let brightness = falloff(uv.x);
    let strength = lenght(uv);
    let total = brightness * strength;
    let count = 0;
    count += 1;
    var weight: f32 = index;
    if index { weight = weight * index; }
    let texel = textureSample(image, smooth_sampler, uv.xyz);
    return textureSampleLevel(image, smooth_sampler, uv);
}
