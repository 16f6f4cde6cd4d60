// Storage textures of each shape and kind of channel: rounding, clamping, reading back, and a write out of range.
// args: --bind bytes=zeros:2x1 --bind signed=zeros:1x1 --bind halves=zeros:1x1x2 --bind volume=zeros:1x2x2
// args: --bind counts=[[1,2],[3,4]] --bind source=[[[0.2,0.4,0.6,1]]] --bind row=zeros:3
// launch: main main
// show: bytes [[[0.0,1.0,0.2,1.0],[0.2,0.4,0.6,1.0]]]
// show: signed [[[-1.0,1.0,0.0,-0.503937]]]
// show: halves [[[[0.0,0.0,0.0,0.0]]],[[[1.5,-2.0,1024.0,0.25]]]]
// show: volume [[[[0,0,0,0]],[[0,0,0,0]]],[[[0,0,0,0]],[[-5,32767,1,2]]]]
// show: counts [[1,2],[27,4]]
// show: row [0.0,3.0,2.0]
// tolerance: 0.0001

@group(0) @binding(0) var bytes: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var signed: texture_storage_2d<rgba8snorm, write>;
@group(0) @binding(2) var halves: texture_storage_2d_array<rgba16float, write>;
@group(0) @binding(3) var volume: texture_storage_3d<rgba16sint, write>;
@group(0) @binding(4) var counts: texture_storage_2d<r32uint, read_write>;
@group(0) @binding(5) var source: texture_storage_2d<rgba8unorm, read>;
@group(0) @binding(6) var row: texture_storage_1d<r32float, write>;

@compute @workgroup_size(1)
fn main() {
    textureStore(bytes, vec2(0, 0), vec4(-1, 2, 0.201, 1));
    textureStore(bytes, vec2(1, 0), textureLoad(source, vec2(0, 0)));
    textureStore(bytes, textureDimensions(bytes), vec4(0.5));
    textureStore(signed, vec2(0, 0), vec4(-3, 3, 0, -0.503));
    textureStore(halves, vec2(0, 0), 1, vec4(1.5, -2, 1024, 0.25));
    textureStore(volume, vec3(0, 1, 1), vec4(-5, 32767, 1, 2));
    textureStore(counts, vec2(0, 1), textureLoad(counts, vec2(0, 1)) * 3);
    textureStore(row, 1, vec4(f32(textureDimensions(row))));
    textureStore(row, 2, vec4(f32(textureNumLayers(halves))));
}
