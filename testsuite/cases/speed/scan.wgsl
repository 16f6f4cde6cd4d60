// Each workgroup has its own memory and barriers, also where a block runs several, and the last block too few.
// src: 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11
// src: 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18
// src: 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7
// src: 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1
// src: 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1
// src: 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7
// src: 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18
// src: 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9
// dst: 598001 530096 426179 386219 303323 208391 178438 83548 588000 475051 423164 371216 258268 207381
// dst: 157432 47482 553004 470051 430119 326223 258263 211346 101441 51471 562013 515096 447136 343240
// dst: 303308 220355 125465 95515 592004 541117 428169 376221 324334 211385 160435 110545
// launch: main:5
// merge: 2 3 4
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

var<workgroup> sums: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    sums[t] += src[id.x];
    for (var step = 1u; step < 64u; step *= 2u) {
        workgroupBarrier();
        var before = 0u;
        if t >= step { before = sums[t - step]; }
        workgroupBarrier();
        sums[t] += before;
    }
    workgroupBarrier();
    if t % 8u == 0u { dst[id.x / 8u] = sums[t] + 1000u * sums[63u - t]; }
}
