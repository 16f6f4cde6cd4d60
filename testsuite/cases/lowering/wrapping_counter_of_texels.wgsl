// NVIDIA's OpenGL unrolls this loop in part, even from a start that it cannot know, as if the counter could not wrap.
// args: --bind volume=[[[1,1,1,1]],[[1,2,2,2]],[[3,3,3,3]],[[4,4,4,4]]]
// src: 0
// dst: 4321 4321 4321 4321 4321 4321 4321 4321
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var volume: texture_3d<f32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) thread: u32) {
    var digits = 0u;
    let row = i32(thread * src[0]);
    for (var i = src[0] + 3; i <= 3; i--) {
        digits = digits * 10 + u32(i32(textureLoad(volume, vec3(i32(i), row, i32(i)), 0).x));
    }
    dst[thread] = digits;
}
