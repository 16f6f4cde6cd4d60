// `texture_atomic.wgsl`, with a barrier that orders textures.
// args: --bind total=[[0]]
// dst: 64
@group(0) @binding(0) var total: texture_storage_2d<r32uint, atomic>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    textureAtomicAdd(total, vec2u(), 1);
    textureBarrier();
    if i == 0 {
        dst[0] = textureLoad(total, vec2u()).x;
    }
}
