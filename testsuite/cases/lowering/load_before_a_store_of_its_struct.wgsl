// A member keeps the value that was loaded when its struct is overwritten, though only another member is indexed.
// args: --bounds unchecked
// src: 5
// dst: 5 5 0 6
struct Pair { first: u32, second: u32 }

@group(0) @binding(0) var<storage> src: array<u32, 1>;
@group(0) @binding(1) var<storage, read_write> dst: array<Pair>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let old = dst[0].first;
    dst[0] = Pair(src[0], src[0]);
    dst[id.x + 1].second = 6;
    if src[0] > 0 { dst[1].first = old; }
}
