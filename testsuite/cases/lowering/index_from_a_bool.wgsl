// NVIDIA's OpenGL has stored to the wrong element where the index is a converted bool.
// src: 1
// dst: 1 20 1 20  2 20 2 20  10 3 10 3  10 4 10 4
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<vec4u>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) thread: u32) {
    var elements = array(10u, 20u);
    var lanes = vec2(10u, 20u);
    elements[i32(thread > src[0])] = thread + 1;
    lanes[i32(thread >= 2 * src[0])] = thread + 1;
    dst[thread] = vec4(elements[0], elements[1], lanes);
}
