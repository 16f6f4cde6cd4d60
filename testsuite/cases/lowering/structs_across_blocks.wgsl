// Structs and arrays that differ between invocations pass through branches, a loop that swaps them, and calls.
// Intel's OpenCL vectoriser crashes if they become phis.
// src: 0 1 2 3
// dst: 13 31 31 22

struct Pair { count: u32, parts: array<u32, 2> }

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> pairs: array<Pair, 4>;

fn larger(a: Pair, b: Pair) -> Pair {
    if a.count > b.count { return a; }
    return b;
}

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) thread: u32) {
    pairs[thread] = Pair(thread + 1u, array(thread, 9u));
    workgroupBarrier();
    var own = pairs[thread];
    var other = pairs[3u - thread];
    for (var i = 0u; i < src[thread]; i++) {
        let kept = own;
        own = other;
        other = kept;
    }
    let most = larger(own, other);
    dst[thread] = 10u * own.count + other.parts[0] + most.parts[1] * u32(thread == 3u);
}
