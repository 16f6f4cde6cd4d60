// One id sets the workgroup size and a named constant, so both are 4.
// src: 10
// dst: 4 4 10 11 12 13
// args: -D Width=4
#version 450
layout(local_size_x_id = 0) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(constant_id = 0) const uint Width = 1;
void main() {
    if (gl_LocalInvocationIndex == 0) { dst[0] = Width; dst[1] = gl_WorkGroupSize.x; }
    dst[2 + gl_LocalInvocationIndex] = src[0] + gl_LocalInvocationIndex;
}
