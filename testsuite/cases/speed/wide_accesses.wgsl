// Neighbouring loads at a round pitch and at an odd one, and loads that must not pass a store.
// src: 12 9 0 0 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10
// src: 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20
// src: 13 20 18 7 10 4 12 11 1 5 0 9 9
// dst: 167 133 230 90 288 111 167 209 76 343 90 168 101 101 102 203 105 105 106 211 109 109 110 219
// launch: rows:3,2 in_place:3
// merge: 2 2,2
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(2)
fn rows(@builtin(global_invocation_id) id: vec3u) {
    let pitch = select(src[0], src[1], id.y == 1u);
    var sum = 0u;
    for (var k = 0u; k < 6u; k++) { sum += src[4u + id.x * pitch + k] * (k + 1u); }
    dst[id.y * 6u + id.x] = sum;
}

@compute @workgroup_size(1)
fn in_place(@builtin(global_invocation_id) id: vec3u) {
    let start = 12u + 4u * id.x;
    for (var k = 0u; k < 4u; k++) { dst[start + k] = 100u + 4u * id.x + k; }
    // The compiler cannot tell that this is `start`.
    dst[start + src[2]] = dst[start + 1u];
    dst[start + 3u] = dst[start] + dst[start + 2u];
}
