// A sample whose constant offset has equal lanes. Texel (x, y) holds 2y + x.
// src: 0
// dst: 3
// args: --bind image=[[0.0,1.0],[2.0,3.0]]
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2) uniform sampler2D image;
void main() { dst[0] = src[0] + uint(textureLodOffset(image, vec2(0.25), 0.0, ivec2(1, 1)).x); }
