// naga has a lane's index only in a workgroup of one dimension, so the others are laid out in a row.
// dst: 0 1 10 11 100 101 110 111 20 21 30 31 120 121 130 131 0 1 2 10 11 12
// launch: fixed:1,2 settable:1
// devices: cpu vulkan webgpu
enable subgroups;
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
override width = 3;

fn digits(id: vec3u, lane: u32) -> u32 {
    return id.x + 10 * id.y + 100 * id.z + u32(lane >= 128);
}

@compute @workgroup_size(2, 2, 2)
fn fixed(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    dst[8 * group.y + index] = digits(id, lane);
}

@compute @workgroup_size(width, 2)
fn settable(
    @builtin(local_invocation_id) id: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    dst[16 + index] = digits(id, lane);
}
