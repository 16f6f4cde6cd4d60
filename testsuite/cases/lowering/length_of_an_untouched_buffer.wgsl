// All that counts of `src` is its length, although it is also accessed.
// src: 1 2 3 4 5 6
// dst: 3
struct Count { n: u32, twice: u32 }
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var<storage, read_write> src: array<Count>;

@compute @workgroup_size(1)
fn main(@builtin(local_invocation_index) me: u32) {
    src[me] = src[me];
    dst[0] = arrayLength(&src);
}
