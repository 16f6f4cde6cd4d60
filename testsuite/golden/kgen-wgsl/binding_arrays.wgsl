// The wgpu dialect splits arrays of textures while it can. If one cannot be split, it keeps them all, at every level.
// RUN: kiln %s --entry splits --emit wgsl --dialect wgpu --validate | grep '^enable\|^@group'
// RUN: for level in 0 2; do kiln -O$level %s --entry names_open --emit wgsl --dialect wgpu --validate | grep 'binding_array\|\['; done
// RUN: kiln %s --entry collides --dialect wgpu --validate -o %t/a.wgsl --reflect %t/a.json && grep 'binding_array\|\[' %t/a.wgsl && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --entry collides --emit wgsl --dialect wgpu --array-binding-step 4 | grep '^enable\|^@group'
// RUN: kiln %s --entry collides --emit wgsl --message-format short
// RUN: kiln %s --entry collides --emit hlsl --message-format short
// RUN: kiln %s --entry uses_open --emit wgsl --message-format short
// RUN: kiln %s --entry uses_open --emit msl --message-format short
@group(0) @binding(0) var pair: binding_array<texture_2d<f32>, 2>;
@group(0) @binding(1) var outputs: binding_array<texture_storage_2d<rgba8unorm, write>, 2>;
@group(1) @binding(0) var open: binding_array<texture_2d<f32>>;
@group(2) @binding(0) var<storage, read_write> texel: vec4f;

@compute @workgroup_size(4)
fn splits(@builtin(local_invocation_index) i: u32) {
    texel = textureLoad(pair[i], vec2u(), 0);
}

@compute @workgroup_size(4)
fn names_open(@builtin(local_invocation_index) i: u32) {
    texel.x = f32(textureNumLevels(pair[i]));
    if false {
        texel = textureLoad(open[i], vec2u(), 0);
    }
}

@compute @workgroup_size(4)
fn uses_open(@builtin(local_invocation_index) i: u32) {
    texel = textureLoad(open[i], vec2u(), 0);
}

@compute @workgroup_size(4)
fn collides(@builtin(local_invocation_index) i: u32) {
    textureStore(outputs[i], vec2u(), vec4f(f32(textureNumLevels(pair[1]))));
}
