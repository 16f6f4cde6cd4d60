// An atomic outside its texture, its layers or its array of textures changes nothing.
// args: --bounds safe --bind row=[0,0] --bind layers=[[[0]],[[0]]] --bind volume=[[[0]],[[0]]] --bind several=[[0]]
// show: row [1,1]
// show: layers [[[1]],[[2]]]
// show: volume [[[1]],[[2]]]
// show: several[0] [[1]]
// show: several[1] [[2]]
@group(0) @binding(0) var row: texture_storage_1d<r32uint, atomic>;
@group(0) @binding(1) var layers: texture_storage_2d_array<r32uint, atomic>;
@group(0) @binding(2) var volume: texture_storage_3d<r32uint, atomic>;
@group(0) @binding(3) var several: binding_array<texture_storage_2d<r32uint, atomic>, 2>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    textureAtomicAdd(row, i32(i) - 1, 1);
    textureAtomicAdd(layers, vec2u(), i, i + 1);
    textureAtomicAdd(layers, vec2u(i + 1, 0), 0, 10);
    textureAtomicAdd(volume, vec3u(0, 0, i), i + 1);
    textureAtomicAdd(several[i], vec2u(), i + 1);
}
