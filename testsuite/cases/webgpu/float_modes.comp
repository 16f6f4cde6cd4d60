// `SignedZeroInfNanPreserve`, `RoundingModeRTE`, and the minimum and maximum that avoid NaN.
// src: 2139095040 2143289344 2147483648 1073741824 1065357312 1065365504 1199566848 868220928
// dst: 1 1 0 1 0 2 2 2 1065353216 1065369600 2139095040 872415232
// devices: cpu webgpu
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
spirv_execution_mode(capabilities = [4466], 4461, 32);
spirv_execution_mode(capabilities = [4467], 4462, 16);
spirv_instruction(set = "GLSL.std.450", id = 79) float nmin(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };

void main() {
    float infinity = src[0], nan = src[1], minus_zero = src[2], two = src[3];
    dst[0] = uint(isnan(infinity * 0.0));
    dst[1] = uint(isnan(infinity - infinity));
    dst[2] = floatBitsToUint(minus_zero + 0.0);
    dst[3] = uint(!(nan < two));
    dst[4] = uint(nan == nan);
    dst[5] = uint(nmin(nan, two));
    dst[6] = uint(nmax(two, nan));
    dst[7] = uint(nclamp(nan, two, 5.0));
    // Down to even, up to even, up to infinity, and up to an even subnormal.
    for (int i = 0; i < 4; i++)
        dst[8 + i] = floatBitsToUint(float(float16_t(src[4 + i])));
}
