// Each value stands at the very end of the range that a test gives it, where the next test is still open.
// src: 7 4294967289
// dst: 1 1 1 1 1 1 1 1 7 0
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let x = src[0];
    if x <= 7 { dst[0] = u32(x >= 7); }
    if x < 8 { dst[1] = u32(x > 6); }
    if x >= 7 { dst[2] = u32(x <= 7); }
    if x > 6 { dst[3] = u32(x < 8); }

    let negative = i32(src[1]);
    if negative <= -7 { dst[4] = u32(negative > -8); }
    if negative >= -7 { dst[5] = u32(negative < -6); }
    if negative > -7 { dst[6] = 2; } else { dst[6] = u32(negative == -7); }
    if negative < -7 { dst[7] = 2; } else { dst[7] = u32(negative == -7); }

    if x <= 7 { dst[8] = min(x, 7); }
    if x <= 7 { dst[9] = x % 7; }
}
