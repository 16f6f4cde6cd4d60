// Every built-in, varying and texture op of the graphics stages is valid in each version of Vulkan.
// RUN: for env in 1.1 1.2 1.3; do kparse %s | kgen-spirv --env vulkan$env -g --flip-y --validate -o %t/$env.spv; done
// RUN: kparse %s | kgen-spirv --env vulkan1.1 --asm | grep -E 'Op(Capability|Extension|ExecutionMode)|Flat|Centroid|NoPersp|Invariant|Index 1'

enable dual_source_blending;
enable clip_distances;

struct Varyings {
    @builtin(position) @invariant position: vec4f,
    @location(0) @interpolate(linear, centroid) uv: vec2f,
    @location(1) @interpolate(flat) layer: u32,
}
struct Clipped { @builtin(position) @invariant position: vec4f, @builtin(clip_distances) planes: array<f32, 2> }
struct Pixel {
    @location(0) @blend_src(0) color: vec4f,
    @location(0) @blend_src(1) weight: vec4f,
    @builtin(frag_depth) depth: f32,
    @builtin(sample_mask) mask: u32,
}

@group(0) @binding(0) var layers: texture_2d_array<f32>;
@group(0) @binding(1) var shadow: texture_depth_cube_array;
@group(0) @binding(2) var samples: texture_multisampled_2d<i32>;
@group(0) @binding(3) var line: texture_1d<u32>;
@group(0) @binding(4) var smooth_sampler: sampler;
@group(0) @binding(5) var comparer: sampler_comparison;
@group(0) @binding(6) var canvas: texture_storage_3d<rg32float, write>;

@vertex
fn vertex_main(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32, @location(0) at: vec4f) -> Clipped {
    return Clipped(at, array(f32(vertex), f32(instance)));
}

fn shade(texture: texture_2d_array<f32>, chosen: sampler, in: Varyings) -> vec4f {
    return textureSample(texture, chosen, in.uv, in.layer, vec2i(1, -1)) + textureSampleBias(texture, chosen, in.uv, 0, 1.0)
        + textureSampleGrad(texture, chosen, in.uv, 1, dpdxFine(in.uv), dpdyCoarse(in.uv))
        + textureSampleLevel(texture, chosen, in.uv, 2, fwidth(in.uv.x)) + textureGather(2, texture, chosen, in.uv, in.layer);
}

@fragment
fn fragment_main(in: Varyings, @builtin(front_facing) is_front: bool, @builtin(sample_index) sample: u32, @builtin(sample_mask) mask: u32) -> Pixel {
    if !is_front { discard; }
    let direction = in.position.xyz;
    let lit = textureSampleCompare(shadow, comparer, direction, 0, 0.5) + textureSampleCompareLevel(shadow, comparer, direction, 1, 0.5)
        + textureSample(shadow, smooth_sampler, direction, 2) + textureGatherCompare(shadow, comparer, direction, 3, 0.5).x;
    let counts = textureNumLayers(layers) + textureNumLevels(shadow) + textureNumSamples(samples) + textureDimensions(layers, 1).y
        + textureLoad(line, in.layer, 0).x + u32(textureLoad(samples, vec2i(in.uv), sample).x);
    textureStore(canvas, vec3u(direction), textureLoad(layers, vec2u(in.uv), in.layer, sample));
    return Pixel(shade(layers, smooth_sampler, in), vec4f(lit), lit, mask & counts);
}
