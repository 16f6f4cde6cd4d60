// A barrier for buffers does not order a texture.
// args: --bind image=[[0,0]]
// dst: 0 0
// fails: E0884 image[1,

@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var image: texture_storage_2d<r32uint, read_write>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) thread: u32) {
    textureStore(image, vec2(thread, 0), vec4(thread + 5));
    storageBarrier();
    dst[thread] = textureLoad(image, vec2(1 - thread, 0)).x;
}
