// Nothing is read from `src` but its length.
// src: 1 2 3 4 5 6
// dst: 3
struct Pair { halves: array<f32, 2> }
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var<storage> src: array<Pair>;

@compute @workgroup_size(1)
fn main() { dst[0] = arrayLength(&src); }
