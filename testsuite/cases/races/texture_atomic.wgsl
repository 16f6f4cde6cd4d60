// Atomics on a texel do not race with each other, but a plain load does with them.
// args: --bind total=[[0]]
// dst: 0
// fails: race total
@group(0) @binding(0) var total: texture_storage_2d<r32uint, atomic>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    textureAtomicAdd(total, vec2u(), 1);
    workgroupBarrier();
    if i == 0 {
        dst[0] = textureLoad(total, vec2u()).x;
    }
}
