// With DenormFlushToZero, subnormal operands and results are zeros of the same sign, and copies keep their bits.
// The words are 2^-140, 2^-100, -2^-40 and 2^100.
// src: 512 226492416 2877292544 1904214016
// dst: 0 0x80000000 1 512 0 0 0x3f800000
// devices: cuda
// refused: wgsl E0731 it has f64
#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4465], 4460, 32);
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };

void main() {
    dst[0] = floatBitsToUint(src[0] * src[3]);
    dst[1] = floatBitsToUint(src[1] * src[2]);
    dst[2] = uint(src[0] == 0.0);
    dst[3] = floatBitsToUint(src[0]);
    dst[4] = floatBitsToUint(float(double(src[1]) * -double(src[2])));
    dst[5] = floatBitsToUint(max(src[0], src[2]));
    dst[6] = floatBitsToUint(src[1] * src[3]);
}
