// NMin, NMax and NClamp give the other operand for a NaN, on either side. The words are NaN, 1.0 and 2.0.
// src: 2143289344 1065353216 1073741824
// dst: 1065353216 1065353216 1073741824 1073741824 1065353216
#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(set = "GLSL.std.450", id = 79) float nmin(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };

void main() {
    float nan = uintBitsToFloat(src[0]), one = uintBitsToFloat(src[1]), two = uintBitsToFloat(src[2]);
    dst[0] = floatBitsToUint(nmin(nan, one));
    dst[1] = floatBitsToUint(nmin(one, nan));
    dst[2] = floatBitsToUint(nmax(nan, two));
    dst[3] = floatBitsToUint(nmax(two, nan));
    dst[4] = floatBitsToUint(nclamp(nan, one, two));
}
