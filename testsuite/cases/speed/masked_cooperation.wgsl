// Subgroup ops and barriers in branches on which the invocations of a thread disagree.
// src: 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11
// src: 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18
// src: 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7
// src: 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0
// dst: 0 17 0 17 0 0 0 0 517 417 2000 717 1117 917 117 1017 16 0 16 16 0 0 0 0 1018 1300 1018 100 900 1100
// dst: 700 2018 16 0 16 16 16 16 16 16
// launch: main:5
// merge: 2 3 4
// devices: cpu cuda
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

var<workgroup> tile: array<u32, 32>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let t = id.x % 32u;
    var result = 0u;
    if src[id.x] % 2u == 0u { result = subgroupAdd(1u); }
    if group.x % 2u == 1u {
        tile[t] = src[id.x];
        workgroupBarrier();
        result += 100u * tile[31u - t];
    }
    if t % 4u == 0u { dst[id.x / 4u] = result; }
}
