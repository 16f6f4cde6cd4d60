// The size of a level that is not there is that of the last.
// src: 2
// dst: 8 4
// args: --bind image=zeros:8x4
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: vec2u;
@group(0) @binding(2) var image: texture_2d<f32>;

@compute @workgroup_size(1)
fn main() { dst = textureDimensions(image, src[0]); }
