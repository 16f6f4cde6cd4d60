// The elements of a run-time array keep their padding where a loop over them is unrolled.
// args: --bounds unchecked
// src: 1 0 2 3 4 5  6 0 7 8 9 10  11 0 12 13 14 15
// dst: 30
struct Body { kind: u32, place: vec2u, links: array<u32, 2> }

@group(0) @binding(0) var<storage> src: array<Body>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0u;
    for (var i = 0u; i < 3; i++) { sum += src[i].links[id.x + 1]; }
    dst[0] = sum;
}
