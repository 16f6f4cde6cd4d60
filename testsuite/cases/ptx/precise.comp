// `precise` arithmetic rounds each operation, in every width: with a = 1 + e, a * a - (1 + 2e) is 0 unless it is
// fused. Division is rounded correctly: of 4,096 quotients of each kind, none differs from the f64 result.
// src: 1065355264 1065357312 1065484288 1065615360 838860800
// dst: 0 0 0 0 0 0 0
// devices: cpu cuda
// refused: wgsl E0731 it has f64
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Src { float src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };

void main() {
    precise float single = src[0] * src[0] - src[1];
    precise float16_t narrow = float16_t(src[2]) * float16_t(src[2]) - float16_t(src[3]);
    precise f16vec2 pair = f16vec2(src[2]) * f16vec2(src[2], -src[2]) + f16vec2(-src[3], src[3]);
    precise double near = 1.0lf + double(src[4]);
    precise double wide = near * near - (near + double(src[4]));
    atomicAdd(dst[0], uint(single != 0.0));
    atomicAdd(dst[1], uint(float(narrow) != 0.0));
    atomicAdd(dst[2], uint(vec2(pair) != vec2(0.0)));
    atomicAdd(dst[3], uint(wide != 0.0lf));
    for (uint i = gl_LocalInvocationIndex; i < 4096; i += 64) {
        float x = uintBitsToFloat(0x3f000000u + i * 2654435761u % 0x2000000u);
        float y = uintBitsToFloat(0x3f000000u + i * 2246822519u % 0x2000000u);
        precise float quotient = x / y;
        precise float reciprocal = 1.0 / y;
        precise float third = x / 3.0;
        atomicAdd(dst[4], uint(quotient != float(double(x) / double(y))));
        atomicAdd(dst[5], uint(reciprocal != float(1.0lf / double(y))));
        atomicAdd(dst[6], uint(third != float(double(x) / 3.0lf)));
    }
}
