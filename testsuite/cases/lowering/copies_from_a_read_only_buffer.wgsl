// A member is copied, overwritten by some, and copied again with its struct. A loaded value fills a vector that is indexed.
// src: 5 7  1 3
// dst: 5 7  5 7  5 7  3 3
struct Pair { a: u32, b: u32 }
@group(0) @binding(0) var<storage> src: array<Pair, 2>;
@group(0) @binding(1) var<storage, read_write> dst: array<Pair, 4>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) me: u32) {
    dst[me].b = src[0].b;
    if me <= 1 { dst[me].b = 9; }
    dst[me] = src[0];
    if me == 0 {
        let lane = vec2(src[1].b)[src[1].a];
        dst[3] = Pair(lane, lane);
    }
}
