// Rows of unequal lengths, whose last trips run under masks; and loads that a branch keeps in range.
// src: 0 0 3 20 21 56 63 1 6 4 2 0 5 3 1 6 4 2 0 5 3 1 6 4 2 0 5 3 1 6 4 2 0 5 3 1 6 4 2 0 5 3 1 6 4 2 0 5
// src: 3 1 6 4 2 0 5 3 1 6 4 2 0 5 3 1 6 4 2 0 5 3
// dst: 0 1 210 63 441475031 200 20 407 470489495 672 17279 630
// launch: main:3
// merge: 2 3
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(2)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0u;
    for (var edge = src[id.x]; edge < src[id.x + 1u]; edge++) { sum = sum * 3u + src[src[7u + edge]]; }
    var filtered = 0u;
    let now = 5u * id.x;
    for (var k = 0u; k < src[3]; k++) {
        if now >= k { filtered += (k + 1u) * src[7u + now - k]; }
    }
    dst[2u * id.x] = sum;
    dst[2u * id.x + 1u] = filtered;
}
