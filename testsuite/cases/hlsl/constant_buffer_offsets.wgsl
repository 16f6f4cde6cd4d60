// Each member follows something whose last row of 16 bytes is not full, or has a gap before it.
// args: --bind u={"a":1,"b":2,"two":[[3,4],[5,6],[7,8]],"c":9,"three":[[10,11,12],[13,14,15],[16,17,18]],"d":19,"points":[[20,21,22],[23,24,25]],"e":26,"inner":{"x":27},"f":28,"pairs":[[[29,30],[31,32]],[[33,34],[35,36]]],"g":37}
// src: 1
// dst: 1 2 6 9 14 19 25 26 27 28 36 37 20
struct Inner { x: f32 }
struct Uniforms {
    a: f32,
    @align(16) b: f32,
    two: mat3x2f,
    c: f32,
    three: mat3x3f,
    d: f32,
    points: array<vec3f, 2>,
    e: f32,
    @align(16) inner: Inner,
    @align(16) f: f32,
    @align(16) pairs: array<mat2x2f, 2>,
    g: f32,
}

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var<uniform> u: Uniforms;

@compute @workgroup_size(1)
fn main() {
    let i = src[0];
    let whole = u;
    let seen = array(
        u.a, u.b, u.two[i].y, u.c, u.three[i].y, u.d, u.points[i].z, u.e, u.inner.x, u.f, u.pairs[i][i][i], u.g,
        whole.points[i - 1].x,
    );
    for (var k = 0; k < 13; k++) {
        dst[k] = u32(seen[k]);
    }
}
