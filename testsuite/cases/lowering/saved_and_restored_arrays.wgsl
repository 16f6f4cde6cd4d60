// An array that is saved, changed and restored has its old elements again.
// src: 1 2 7
// dst: 7 7 7
@group(0) @binding(0) var<storage> src: array<u32, 3>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32, 3>;

@compute @workgroup_size(1)
fn main() {
    let one = src[0];
    var turns: array<mat2x2f, 3>;
    if one < 2 { turns[one % 3] = mat2x2f(0, 0, 0, f32(src[2])); }
    let saved_turns = turns;
    if one == 1 { turns[src[1] % 3] = mat2x2f(1, 2, 3, 4); }
    turns = saved_turns;
    dst[0] = u32(turns[1][1].y + turns[2][1].y);

    var cells: array<vec4u, 3>;
    cells[one % 3][one & 3] = src[2];
    let saved_cells = cells;
    for (var step = 0u; step < src[1]; step++) { cells[one % 3][step & 3] = 9; }
    cells = saved_cells;
    dst[1] = cells[one % 3].y;

    var poses: array<mat2x2f, 3>;
    poses[one % 3] = mat2x2f(0, 0, 0, f32(src[2]));
    let saved_pose = poses[1];
    poses = array(mat2x2f(), mat2x2f(1, 2, 3, f32(one)), mat2x2f());
    if one == 1 { dst[2] = u32(saved_pose[1].y); }
    poses[1] = saved_pose;
}
