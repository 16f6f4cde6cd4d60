// Folding leaves a zero in one lane of a divisor, and 40 in one of a shift count. naga refuses both as literals.
// src: 7 2
// dst: 7 3 1792 28
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var zero = 0u;
    var large = 40u;
    let quotient = vec2(src[0]) / vec2(zero, src[1]);
    let shifted = vec2(src[0]) << vec2(large, src[1]);
    dst[0] = quotient.x;
    dst[1] = quotient.y;
    dst[2] = shifted.x;
    dst[3] = shifted.y;
}
