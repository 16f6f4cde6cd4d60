// Built-in functions give constants that can size an array, label a case and stand in an assertion.
// src: 6 3212836863
// dst: 3 77 1 8664 8664 2 9 1

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

const count = pack4xU8(vec4(3, 0, 0, 0));
const label = u32(determinant(transpose(mat2x2(2, 0, 0, 3))));
const_assert (label == 6) && modf(2.25).fract == 0.25;
const_assert quantizeToF16(2049.0) == 2048.0;
// The ray is reflected, so the product that would overflow is not part of the result.
const_assert all(refract(vec2(-3e38f, 0), vec2(0, -8), 10) == vec2());
const none = 0;

@compute @workgroup_size(1)
fn main() {
    var slots: array<u32, count>;
    dst[0] = count + slots[2];
    switch src[0] {
        case label { dst[1] = 77; }
        default {}
    }
    dst[2] = u32(vec4f(vec2f(), 1, 2).z);
    // Just above -1, where a careless formula loses every digit.
    dst[3] = u32(-1000 * atanh(-0.99999994f));
    dst[4] = u32(-1000 * atanh(bitcast<f32>(src[1])));
    dst[5] = u32(mat2x2f(vec2(1, 2), vec2f())[0].y);
    // The right side is checked, and not evaluated.
    dst[6] = select(9u, 0u, none != 0 && 10 / none > 1);
    dst[7] = u32(none == 0 || array(true)[1 - none]);
}
