// A store into part of a variable's matrix, at run-time indices, changes that part alone.
// src: 1 7
// dst: 7 7 7 9  1 2 3 4  5 7 7 9  9 10 7 12  0 9 0 0
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<vec4u>;
var<private> kept: mat2x2f;

fn fill(place: ptr<function, mat2x2f>, i: u32, x: f32) {
    *place = mat2x2f(vec2f(x), vec2f(x));
    (*place)[i].y = 9;
}

@compute @workgroup_size(1)
fn main() {
    let i = src[0];
    let x = f32(src[1]);
    var small: mat2x2f;
    fill(&small, i, x);
    dst[0] = vec4u(vec4f(small[0], small[1]));

    let one = mat3x4f(1, 2, 3, 4, 5, x, 7, 8, 9, 10, x, 12);
    var both = array(one, one);
    both[i][1].w = 9;
    for (var column = 0; column < 3; column++) {
        dst[1 + column] = vec4u(both[1][column]);
    }

    kept[i - 1][i] = 9;
    dst[4] = vec4u(vec4f(kept[0], kept[1]));
}
