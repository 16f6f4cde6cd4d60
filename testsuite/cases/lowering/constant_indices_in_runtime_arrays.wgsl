// A constant index says nothing of a run-time array's length.
// args: --bounds unchecked
// src: 1 20 300
// dst: 341
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var sum = src[1];
    for (var i = 0u; i < 3; i++) { sum += src[i]; }
    dst[0] = sum;
}
