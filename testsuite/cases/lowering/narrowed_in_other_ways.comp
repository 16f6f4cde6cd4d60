// Each way to narrow a float rounds, though the next step undoes it. 2049.25 is nearest to the f16 2050. The double
// is 2049 + 2^-30, and is 2049 as an f32.
// src: 2048 1084228096 1157633024 1075838976
// dst: 2050 2050 2049 0 2050 2050 3 1 2 2050 2050 2050
// refused: wgsl E0731 it has no f64
// refused: glsl E0766 f16
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { double wide; float single; float half_way; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

shared float16_t kept;

void main() {
    dst[0] = uint(double(float16_t(src.wide + 0.5lf)));
    dst[1] = uint(float(float16_t(src.wide + 0.25lf)));
    dst[2] = uint(float(src.wide));
    dst[3] = uint((double(float(src.wide)) - 2049.0lf) * 1073741824.0lf);
    dst[4] = uint(unpackHalf2x16(packHalf2x16(vec2(src.single, 0.0))).x);
    kept = float16_t(src.single + 0.25);
    dst[5] = uint(float(kept));

    // 2.5 rounds to 2, and no later constant may be folded into the two that round it.
    float whole = (src.half_way + 12582912.0) - 12582912.0;
    dst[6] = uint(-whole + 5.125);
    dst[7] = uint(whole / 4.0 * 3.0 + 0.125 + 0.25);
    dst[8] = uint(fma(whole, 1.25, 0.125));

    dst[9] = packHalf2x16(vec2(0.0, src.single + 0.5));
    dst[9] = uint(unpackHalf2x16(dst[9] >> 16).x);
    dst[10] = uint(unpackHalf2x16(packFloat2x16(f16vec2(src.single + 0.125))).y);
    dst[11] = uint(float(unpackFloat2x16(packHalf2x16(vec2(src.single + 0.375))).x));
}
