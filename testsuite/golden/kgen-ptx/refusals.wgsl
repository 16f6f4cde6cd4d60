// Each pair of a texture and a sampler is a parameter, and two names may come out the same in ASCII.
// RUN: kparse %s | kopt --entry pick | kgen-ptx --message-format short
// RUN: kparse %s | kgen-ptx --message-format short
enable wgpu_binding_array;

@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var samplers: binding_array<sampler, 2>;
@group(0) @binding(2) var<storage, read_write> color: vec4f;

@compute @workgroup_size(1)
fn pick() {
    color = textureSampleLevel(image, samplers[1], color.xy, 0.0);
}

@compute @workgroup_size(1)
fn café() {}

@compute @workgroup_size(1)
fn caf_u00e9() {}
