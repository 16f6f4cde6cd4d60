// A clock does not run backwards.
// dst: 1
// devices: cpu vulkan cuda
// skip: hlsl HLSL has no clock
// refused: wgsl E0739 WGSL has no clock
#version 460
#extension GL_ARB_shader_clock : require
layout(binding = 0) buffer Results { uint dst[]; };

void main() {
    uvec2 before = clock2x32ARB();
    uvec2 after = clock2x32ARB();
    dst[0] = uint(after.y > before.y || after.y == before.y && after.x >= before.x);
}
