// A store to the first element of a run-time array does not cover one through an index.
// args: --bounds unchecked
// dst: 709 58
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    dst[id.x + 1] = 58;
    dst[0] = id.x + 709;
}
