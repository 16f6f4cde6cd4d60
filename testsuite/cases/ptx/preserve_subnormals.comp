// With DenormPreserve, the approximate instructions and the atomics keep subnormals too. The words are 2^-140,
// 2^127 and -140; the results, as powers of two, are -70, 70, -140, -127 and -140.
// src: 512 2130706432 3272343552
// dst: -70 70 -140 -127 -140
// args: --bind total=0
// show: total 2.2959e-41
// devices: cpu cuda
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_atomic_float : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4464], 4459, 32);
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer Src { float src[]; };
layout(std430, binding = 1) buffer Dst { int dst[]; };
layout(std430, binding = 2) buffer Total { float total; };

int power(float x) { return int(round(log2(x))); }

void main() {
    atomicAdd(total, src[0]);
    if (gl_LocalInvocationIndex == 0) {
        dst[0] = power(sqrt(src[0]));
        dst[1] = power(inversesqrt(src[0]));
        dst[2] = power(src[0]);
        dst[3] = power(1.0 / src[1]);
        dst[4] = power(exp2(src[2]));
    }
}
