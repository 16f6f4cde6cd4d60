// Mesa has counted 64 ones in the sign of a negative number that every invocation shares.
// src: 4294967289 0 5
// dst: 32 0 1
// launch: main:3
@group(0) @binding(0) var<storage> src: array<i32, 3>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u) {
    let ones = vec3(countOneBits(sign(src[0])), countOneBits(sign(src[1])), countOneBits(sign(src[2])));
    dst[group.x] = ones[group.x];
}
