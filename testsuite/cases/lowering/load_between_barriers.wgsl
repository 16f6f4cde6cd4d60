// A value read between two barriers is kept, though another subgroup overwrites its place right after the second.
// src: 7 0 0 0 0 0 0 0
// dst: 1792
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
var<workgroup> tile: array<u32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 1 { tile[2] = src[0]; }
    workgroupBarrier();
    let kept = tile[2];
    workgroupBarrier();
    if thread >= 32 {
        // Dependent loads hold these invocations back, so that the first subgroup stores before they use the value.
        if src[src[kept] + kept] == 0 { atomicAdd(&dst[0], kept); }
    } else {
        atomicAdd(&dst[0], kept);
    }
    tile[thread] = 0;
    workgroupBarrier();
    atomicAdd(&dst[0], tile[255 - thread]);
}
