// The second loop's trips are a result of the first, and each gets a version without bounds checks.
// src: 6 1 0 1 1 0 1
// dst: 10 11 12 13 0 0
// merge: 2

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var count = 0u;
    let length = src[0];
    for (var i = 0u; i < length; i++) { count += src[i + 1]; }
    for (var i = 0u; i < count; i++) { dst[i] = 10 + i; }
}
