// Arrays that cannot be split, which wgpu gets as they are: one is open, and the others run into the next binding.
// args: --bounds safe --bind open[0]=[[1]] --bind open[1]=[[2]] --bind pair[0]=[[0.25]] --bind pair[1]=[[0.5]]
// args: --bind outputs=[[0]]
// dst: 1 2 1 2 1 2 2 2
// show: outputs[0] [[10]]
// show: outputs[1] [[11]]
// devices: cpu vulkan webgpu
// refused: hlsl E0734 it has an unbounded array of textures
// refused: wgsl E0734 only wgpu has unbounded arrays of textures
// refused: ptx E0775 PTX has no open arrays of textures
@group(0) @binding(0) var open: binding_array<texture_2d<u32>>;
@group(0) @binding(1) var pair: binding_array<texture_2d<f32>, 2>;
@group(0) @binding(2) var outputs: binding_array<texture_storage_2d<r32uint, write>, 2>;
@group(1) @binding(0) var<storage, read_write> dst: array<u32>;

fn first_texel(t: texture_2d<u32>) -> u32 {
    return textureLoad(t, vec2u(), 0).x;
}

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    dst[i] = first_texel(open[i % 2]);
    dst[4 + i] = u32(textureLoad(pair[min(i, 1)], vec2u(), 0).x * 4);
    textureStore(outputs[i], vec2u(), vec4u(10 + i));
}
