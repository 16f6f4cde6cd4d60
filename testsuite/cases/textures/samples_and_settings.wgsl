// What only the graphics APIs have: multisampled textures, any comparison, and a sampler's settings one by one.
// args: --bind colors=[[[1,2,3,4],[5,6,7,8]]] --bind depths=[[[0.125,0.25,0.5,0.75]]] --bind shadow=[[0.5]]
// args: --bind plane=[[0,1],[2,3]] --sampler behind=greater --sampler mixed=mag:nearest,u:repeat,v:clamp
// args: --bind seen=zeros:2
// show: seen [[2.0,8.0,0.5,4.0],[1.0,0.0,2.0,1.0]]
// devices: cpu vulkan webgpu

@group(0) @binding(0) var colors: texture_multisampled_2d<f32>;
@group(0) @binding(1) var depths: texture_depth_multisampled_2d;
@group(0) @binding(2) var shadow: texture_depth_2d;
@group(0) @binding(3) var plane: texture_2d<f32>;
@group(0) @binding(4) var behind: sampler_comparison;
@group(0) @binding(5) var mixed: sampler;
@group(0) @binding(6) var<storage, read_write> seen: array<vec4f>;

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(
        textureLoad(colors, vec2(0, 0), 1).x,
        textureLoad(colors, vec2(1, 0), 3).x,
        textureLoad(depths, vec2(0, 0), 2),
        f32(textureNumSamples(colors)),
    );
    seen[1] = vec4(
        textureSampleCompareLevel(shadow, behind, vec2(0.5), 0.75),
        textureSampleCompareLevel(shadow, behind, vec2(0.5), 0.5),
        textureSampleLevel(plane, mixed, vec2(1.4, 1.4), 0).x,
        textureSampleLevel(plane, mixed, vec2(-0.4, -0.4), 0).x,
    );
}
