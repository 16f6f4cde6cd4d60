// Abstract numbers keep 64 bits through operators, built-in functions and composites, until a place gives them a type.
// src: 1
// dst: 1 4294967295 1024 48 3 4000000000 20 7 1 5 4294967295

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

const past_f32 = smoothstep(0.0, 1.0, 1.0) * 33554433.0 - 33554432.0;
const shifted_out = -9 >> 70;
const large = (1 << 40) / (1 << 30);
const parts = frexp(6.0);
const table = array(array(10, 20), array(30, 40));

@compute @workgroup_size(1)
fn main() {
    dst[0] = u32(past_f32);
    dst[1] = bitcast<u32>(i32(shifted_out));
    dst[2] = large;
    dst[3] = parts.exp << 4;
    dst[4] = u32(ldexp(3, 0));
    dst[5] = bitcast<u32>(4000000000);
    dst[6] = u32(table[0][src[0]]);
    let chosen: u32 = select(vec2(6, 7), vec2(8, 9), vec2(true, false)).y;
    dst[7] = chosen;
    // A count that is known only at run time makes the left side an i32.
    dst[8] = u32((1 << (src[0] + 30)) < 0);
    dst[9] = u32(length(vec2(3, 4)));
    dst[10] = u32(1e20);
}
