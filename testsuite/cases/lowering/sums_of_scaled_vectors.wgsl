// Two products share a constant factor, and the first lane of their sum is not used. NVIDIA's OpenGL has lost the factor.
// src: 1 2 3 4 10 20 30 40
// dst: 88 99 176 -88 8
@group(0) @binding(0) var<storage> src: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;

// Each sum gets operands of its own, so that none is computed from another.
fn pair(salt: u32) -> mat2x4f {
    return mat2x4f(vec4f(src[0] + vec4(salt, 0, 0, 0)), vec4f(src[1] + vec4(salt, 0, 0, 0)));
}

@compute @workgroup_size(1)
fn main() {
    dst[0] = i32((pair(1)[0] * 4 + pair(1)[1] * 4).y);
    dst[1] = i32((pair(2) * vec2f(3)).z);
    dst[2] = i32((pair(3) * 4)[0].w + (pair(3) * 4)[1].w);
    dst[3] = i32((pair(4)[0] * -2 + pair(4)[1] * -2).w);
    dst[4] = i32((log(pair(5)[0]) + log(pair(5)[1] * 50)).y + 0.5);
}
