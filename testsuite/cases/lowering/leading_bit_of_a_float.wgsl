// Below zero, the leading bit is the highest that is clear: not that of the magnitude, which lavapipe has given.
// src: 0 2 4 6 7 8 9 12
// dst: 2 2 1 0 4294967295 4294967295 0 2
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) thread: u32) {
    dst[thread] = u32(firstLeadingBit(i32(f32(src[thread]) - 8)));
}
