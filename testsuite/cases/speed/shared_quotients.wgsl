// Indices that are quotients of one sum with different constants, also where the sum without them has wrapped.
// src: 3 0 -8 6 12 5 7 11 13 17
// dst: 4294935450 14724 72842 58375
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) thread: u32) {
    var sum = 0u;
    var at = src[1u + thread];
    for (var k = 0u; k < src[0]; k++) {
        sum = sum * 3u + src[(at + 8u) / 4u];
        sum = sum * 3u + src[(at + 12u) / 4u];
        sum = sum * 3u + src[(at + 17u) / 4u];
        at += 3u;
    }
    dst[thread] = sum;
}
