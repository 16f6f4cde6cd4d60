// NMin, NMax and NClamp give the other operand for a NaN, in every width and where the bounds are 0 and 1.
// src: 0x7fc00000 0x40000000
// dst: 2 2 1 0 2 2
// devices: cpu cuda
// refused: wgsl E0731 it has f64
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
spirv_instruction(set = "GLSL.std.450", id = 79) float nmin(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float16_t nmax(float16_t a, float16_t b);
spirv_instruction(set = "GLSL.std.450", id = 79) double nmin(double a, double b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float nan; float two; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

void main() {
    dst[0] = uint(nmin(src.nan, src.two));
    dst[1] = uint(nmax(src.two, src.nan));
    dst[2] = uint(nmax(nmin(src.nan, 1.0), 0.0));
    dst[3] = floatBitsToUint(nclamp(src.nan, 0.0, 1.0));
    dst[4] = uint(nmax(float16_t(src.nan), float16_t(src.two)));
    dst[5] = uint(nmin(double(src.two), double(src.nan)));
}
