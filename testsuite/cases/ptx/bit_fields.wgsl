// Each lane takes its own field of a word that all share. `ptxas` has mistaken the result of `bfe` for shared too.
// src: 2271560481
// dst: 1 2 3 4 5 6 7 8 2271560495 2271560689 2271563553 2271605537 2272215841 2280997665 2405778209 4150608673
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> word: u32;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) lane: u32) {
    if lane == 0u {
        word = src[0];
    }
    workgroupBarrier();
    dst[lane] = extractBits(word, lane * 4u, 4u);
    dst[lane + 8u] = insertBits(word, 15u, lane * 4u, 4u);
}
