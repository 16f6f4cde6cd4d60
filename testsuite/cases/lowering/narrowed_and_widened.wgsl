// A conversion to f16 rounds, though the next one undoes it. 2049.25 is nearest to 2050, and 4097 to 4096.
// src: 1157633024 4097
// dst: 2050 4096 2050 2050 3
// refused: glsl E0766 f16
enable f16;

struct Source { float: f32, integer: i32 }
@group(0) @binding(0) var<storage, read> src: Source;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn widen(x: f16) -> f32 { return f32(x); }

@compute @workgroup_size(1)
fn main() {
    dst[0] = u32(f32(f16(src.float)));
    dst[1] = u32(f32(f16(src.integer)));
    dst[2] = u32(f32(vec2h(vec2(1.0, src.float + 0.25)).y));
    dst[3] = u32(widen(f16(src.float + 0.5)));
    dst[4] = u32(4.0 * (f32(f16(src.float)) - src.float));
}
