// 1 + 2^-11 + 2^-40 is just above a tie of two f16, by a bit in its low word.
// src: 4096 1072693760
// dst: 1025
// devices: cpu cuda vulkan webgpu
// refused: wgsl E0731 it has f64
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { double value; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

void main() { dst[0] = uint(1024.0 * float(float16_t(src.value))); }
