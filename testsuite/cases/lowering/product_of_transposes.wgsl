// The product is not square, which lavapipe has crashed on.
// src: 1 2 3 5 7 11 13 17 19 23
// dst: 33 86 45 118 65 172
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn column(first: u32) -> vec2f {
    return vec2f(f32(src[first]), f32(src[first + 1]));
}

@compute @workgroup_size(1)
fn main() {
    let square = mat2x2(column(0), column(2));
    let tall = mat2x3(vec3(column(4), f32(src[8])), vec3(column(6), f32(src[9])));
    let product = transpose(square) * transpose(tall);
    for (var index = 0; index < 6; index++) {
        dst[index] = u32(product[index / 2][index % 2]);
    }
}
