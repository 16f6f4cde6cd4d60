// HLSL and MSL have no external textures.
// RUN: for language in msl hlsl; do kiln %s --emit $language --message-format short; done
@group(0) @binding(0) var video: texture_external;
@group(0) @binding(1) var linear: sampler;

@fragment
fn main(@location(0) uv: vec2f) -> @location(0) vec4f {
    return textureSampleBaseClampToEdge(video, linear, uv);
}
