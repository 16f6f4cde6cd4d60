// The layer count of a storage image array.
// src: 0
// dst: 3
// args: --bind layers=zeros:1x1x3
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2, rgba8) writeonly uniform image2DArray layers;
void main() { dst[0] = src[0] + imageSize(layers).z; }
