// A loop carries bools whose first and later values are all known before it. NVIDIA's Vulkan driver has crashed on that.
// src: 0 0 0 0 1 2 3 1
// dst: 2 0 1 5 4 7 0 1
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) thread: u32) {
    let trips = src[thread];
    var flag = thread > 1;
    var pair = vec2(thread == 0, thread > 2);
    for (var trip = 0u; trip < trips; trip++) {
        flag = (thread & 1) == 1;
        pair = vec2(thread == 5, thread < 6);
    }
    dst[thread] = u32(flag) + dot(vec2u(pair), vec2(2, 4));
}
