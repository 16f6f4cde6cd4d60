// `ptxas` mistakes the predicate of a `redux` in a branch that the whole warp takes alike, as in a merged edge block.
// src: 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11
// src: 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18
// src: 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4
// dst: 1488 12 22 23 15 21 18 29 31 24 31 29 18 21 15 23 22 12 16 11 20 20 11 16 12 22 23 15 21 18 29 31 24
// dst: 31 29 18 21 15 23 22 12 16 11 20 20 11 16 12 22 23 15 21 18 29 31 24 31 29 18 21 15 23 22 12 16 11
// dst: 20 20 11 16 12 22 23 15 21 18 29 31 24 31 29 18 21 15 23 22 12 16 11 20 20 11 16 12 22 23 15
// launch: main:3
// merge: 4
// devices: cpu cuda
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(global_invocation_id) id: vec3u) {
    let word = src[id.x] + src[src[0] % 3u];
    let sum = subgroupAdd(lane);
    if subgroupBroadcastFirst(id.x) == id.x { atomicAdd(&dst[0], sum); }
    atomicStore(&dst[1u + id.x], word);
}
