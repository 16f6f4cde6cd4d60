// NVIDIA's OpenGL unrolls loops whose start it cannot know, and still takes the counter never to wrap.
// src: 3 1 2 3 4
// dst: 4321 4321 4321 4321
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let start = src[0];
    var digits = vec4u();
    for (var i = start; i <= 3; i--) { digits.x = digits.x * 10 + i + 1; }
    for (var i = 3u; i <= 3; i--) { digits.y = digits.y * 10 + src[i + 1]; }
    for (var i = start; i <= 3; i--) { digits.z = digits.z * 10 + u32(sqrt(f32((i + 1) * src[i + 1])) + 0.5); }
    for (var i = start; i < 4; i--) { digits.w = digits.w * 10 + min(i + 1, start + 1); }
    for (var i = 0; i < 4; i++) { dst[i] = digits[i]; }
}
