// NVIDIA's OpenGL has dropped the minus sign from the bound of a loop that counts down.
// src: 2 3
// dst: 54321 543 54321 5432 54321
@group(0) @binding(0) var<storage> src: array<i32>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;

fn around(centre: i32, radius: i32) -> i32 {
    var digits = 0;
    for (var i = centre + radius; i >= centre - radius; i--) { digits = digits * 10 + i - centre + 3; }
    return digits;
}

@compute @workgroup_size(1)
fn main() {
    let radius = src[0];
    let further = src[1];
    var digits = array<i32, 4>();
    for (var i = radius; i >= -radius; i--) { digits[0] = digits[0] * 10 + i + 3; }
    for (var i = 3; -further < i; i -= 2) { digits[1] = digits[1] * 10 + (i + 7) / 2; }
    for (var p = vec2(radius); p.y > -further; p -= vec2(1)) { digits[2] = digits[2] * 10 + p.y + 3; }
    for (var i = radius; i != -radius; i--) { digits[3] = digits[3] * 10 + i + 3; }
    for (var i = 0; i < 4; i++) { dst[i] = digits[i]; }
    dst[4] = around(0, radius);
}
