// One sum in every spelling of its loop, in an order that matters, and with trips that differ within a box.
// src: 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11
// src: 1 5 0 9 9
// dst: 0 1 0 0 1 0 0 0 54 166 142 54 54 14 0 54 4611 13853 15883 4611 4611 451 7 4611 3368065 10104199
// dst: 8155897 3368065 3368065 111775 1063 3368065 623058406 1869175218 4105221478 623058406 623058406
// dst: 9053990 86484 623058406 286005016 858015061 3793822096 286005016 286005016 2621211964 7005499
// dst: 286005016
// launch: main:3
// merge: 2 3 4
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn add(sum: ptr<function, u32>, index: u32) {
    *sum = *sum * 3u + src[index];
}

@compute @workgroup_size(2)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let n = select(id.x * id.x + id.x + 1u, 0u, id.x == 0u);
    var sums: array<u32, 8>;
    var s = 0u;
    for (var i = 0u; i < n; i++) { add(&s, i); }
    sums[0] = s; s = 0u;
    for (var i = 0u; i <= n; i++) { add(&s, i); }
    sums[1] = s; s = 0u;
    for (var i = i32(n) - 1; i >= 0; i--) { add(&s, u32(i)); }
    sums[2] = s; s = 0u;
    for (var i = 0u; i != n; i++) { add(&s, i); }
    sums[3] = s; s = 0u;
    var j = 0u;
    loop {
        add(&s, j);
        continuing { j++; break if j >= n; }
    }
    sums[4] = s; s = 0u;
    for (var i = 0u; i < n; i++) {
        if src[i] % 3u == 0u { continue; }
        add(&s, i);
    }
    sums[5] = s; s = 0u;
    for (var i = 0u; i + 3u < n; i += 4u) { add(&s, i); add(&s, i + 3u); }
    sums[6] = s; s = 0u;
    for (var i = 0u; i < n && src[i] != 22u; i++) { add(&s, i); }
    sums[7] = s;
    for (var k = 0u; k < 8u; k++) { dst[id.x * 8u + k] = sums[k]; }
}
