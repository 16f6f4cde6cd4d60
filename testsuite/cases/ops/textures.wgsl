// Fetches, queries, samples, gathers and writes, on float, signed and unsigned texels, in and out of range.
// args: --bounds safe --bind flat=[[[1,0,0,1],[2,0,0,1]],[[3,0,0,1],[4,0,0,1]]] --sampler wrap=linear,repeat
// args: --bind stack=[[[[-1,0,0,0],[-2,0,0,0]]],[[[-3,0,0,0],[-4,0,0,0]]],[[[-5,0,0,0],[-6,0,0,0]]]]
// args: --bind volume=[[[[7,0,0,4000000000]]],[[[8,0,0,4000000001]]]] --bind canvas=zeros:2x1
// src: 1 1000000
// dst: 3 4294967292 4000000001 2 2 3 2 1 25 20 3421 4312 1 1
// show: canvas [[[0,0,0,0],[5,6,7,4000000000]]]

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var flat: texture_2d<f32>;
@group(0) @binding(3) var stack: texture_2d_array<i32>;
@group(0) @binding(4) var volume: texture_3d<u32>;
@group(0) @binding(5) var wrap: sampler;
@group(0) @binding(6) var canvas: texture_storage_2d<rgba32uint, write>;

fn digits(lanes: vec4f) -> u32 {
    return u32(round(dot(lanes, vec4f(1000.0, 100.0, 10.0, 1.0))));
}

@compute @workgroup_size(1)
fn main() {
    let one = src[0];
    let stray = src[1];
    dst[0] = u32(textureLoad(flat, vec2u(0u, one), 0).x);
    dst[1] = u32(textureLoad(stack, vec2i(1, 0), one, 0).x);
    dst[2] = textureLoad(volume, vec3u(0u, 0u, one), 0).w;
    dst[3] = textureDimensions(flat).y;
    dst[4] = textureDimensions(stack).x;
    dst[5] = textureNumLayers(stack);
    dst[6] = textureDimensions(volume).z;
    dst[7] = textureNumLevels(flat);

    dst[8] = u32(round(10.0 * textureSampleLevel(flat, wrap, vec2f(0.5), 0.0).x));
    dst[9] = u32(round(10.0 * textureSampleLevel(flat, wrap, vec2f(0.25), 0.0, vec2i(-1, 2)).x));
    dst[10] = digits(textureGather(0, flat, wrap, vec2f(0.5)));
    dst[11] = digits(textureGather(0, flat, wrap, vec2f(0.9, 0.6)));

    dst[12] = u32(textureLoad(flat, vec2u(stray, 0u), stray).x <= 4.0);
    dst[13] = u32(textureLoad(stack, vec2i(-1, 0), stray, 0).x >= -6);
    textureStore(canvas, vec2u(one, 0u), vec4u(5u, 6u, 7u, 4000000000u));
    textureStore(canvas, vec2u(stray, 0u), vec4u(9u));
    textureStore(canvas, vec2i(-1, 0), vec4u(9u));
}
