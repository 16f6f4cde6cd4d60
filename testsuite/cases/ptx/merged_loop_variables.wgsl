// A variable differs between invocations as the loop starts, but no longer once a trip has passed it on.
// src: 3 10 20 30
// dst: 60 61 62 63
// args: --merge=2,1,1
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var last = id.x;
    var sum = 0u;
    for (var i = 0u; i < src[0]; i++) {
        sum += last;
        last = src[i + 1u];
    }
    dst[id.x] = sum + last;
}
