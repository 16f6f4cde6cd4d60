// naga gives the exponent the width of the float.
// refused: wgsl E0731 it has an f64
// src: 12
// dst: 75 4 4294967294 40000 44 75
// refused: glsl E0766 f16
enable f16;
enable wgpu_f64;

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let twelve = f16(src[0]);
    let narrow = frexp(vec2(twelve, twelve / 64));
    dst[0] = u32(narrow.fract.x * 100);
    dst[1] = u32(narrow.exp.x);
    dst[2] = u32(i32(narrow.exp.y));
    dst[3] = u32(frexp(twelve).exp * 10000);
    let wide = frexp(f64(src[0]) * 1099511627776);
    dst[4] = u32(wide.exp);
    dst[5] = u32(wide.fract * 100);
}
