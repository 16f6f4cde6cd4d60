// A texel outside its texture reads as zero in every channel, whichever operand strays, and a write is dropped.
// args: --bounds safe --bind image=[[[1.0,2.0,3.0,4.0],[5.0,6.0,7.0,8.0]]] --bind layers=[[[1.0]],[[2.0]]] --bind canvas=[[1,2]]
// src: 1 2 4294967295
// dst: 26 0 0 0 0 2 0 0
// show: canvas [[1,9]]

@group(0) @binding(0) var<storage, read> src: array<i32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var image: texture_2d<f32>;
@group(0) @binding(3) var layers: texture_2d_array<f32>;
@group(0) @binding(4) var canvas: texture_storage_2d<r32uint, write>;

fn total(texel: vec4f) -> u32 {
    return u32(dot(texel, vec4f(1)));
}

@compute @workgroup_size(1)
fn main() {
    let inside = src[0];
    let past = src[1];
    let before = src[2];
    dst[0] = total(textureLoad(image, vec2(inside, 0), 0));
    dst[1] = total(textureLoad(image, vec2(past, 0), 0));
    dst[2] = total(textureLoad(image, vec2(before, 0), 0));
    dst[3] = total(textureLoad(image, vec2(0, inside), 0));
    dst[4] = total(textureLoad(image, vec2(0, 0), inside));
    dst[5] = u32(textureLoad(layers, vec2(0, 0), inside, 0).x);
    dst[6] = total(textureLoad(layers, vec2(0, 0), past, 0));
    dst[7] = total(textureLoad(layers, vec2(0, 0), before, 0));
    textureStore(canvas, vec2(inside, 0), vec4(9));
    textureStore(canvas, vec2(past, 0), vec4(7));
    textureStore(canvas, vec2(before, 0), vec4(7));
    textureStore(canvas, vec2(0, inside), vec4(7));
}
