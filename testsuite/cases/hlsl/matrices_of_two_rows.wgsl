// Stores to a matrix with two rows that is part of a struct or an array, whole and in part.
// src: 1
// dst: 5 9 7 4 23 34 8 3
struct Holder { tag: f32, m: mat2x2f, list: array<mat3x2f, 2> }

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> kept = Holder(1, mat2x2f(1, 2, 3, 4), array<mat3x2f, 2>());
var<workgroup> shared_holder: Holder;

fn fill(holder: ptr<function, Holder>, i: u32) {
    holder.m = mat2x2f(5, 6, 7, 8);
    holder.list[i][i][i] = 9;
}

@compute @workgroup_size(1)
fn main() {
    let i = src[0];
    var own: Holder;
    fill(&own, i);
    kept.list[i][i + 1] = own.m[i];
    shared_holder = own;
    shared_holder.m[i][i] += shared_holder.tag;
    let product = own.m * kept.m[i - 1] + vec2f(4, 12);
    let seen = array(
        own.m[0].x, own.list[1][1].y, kept.list[1][2].x, kept.m[i][i], product.x, product.y,
        shared_holder.m[1].y, transpose(kept.m)[i - 1].y,
    );
    for (var k = 0; k < 8; k++) {
        dst[k] = u32(seen[k]);
    }
}
