// Data that workgroups hand to each other must be atomic in WGSL, and an f16 cannot be.
// dst: 4 6
// launch: main:4
// args: --bind parts=zeros:4
// skip: webgpu it is refused
// refused: wgsl E0748 an f16 is handed between workgroups
// refused: hlsl E0748 an f16 is handed between workgroups
// refused: glsl E0766 f16
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(std430, binding = 0) coherent buffer Parts { float16_t parts[]; };
layout(std430, binding = 1) coherent buffer Dst { uint dst[]; };

void main() {
    parts[gl_WorkGroupID.x] = float16_t(gl_WorkGroupID.x);
    memoryBarrierBuffer();
    barrier();
    bool is_last = atomicAdd(dst[0], 1u) == gl_NumWorkGroups.x - 1;
    memoryBarrierBuffer();
    barrier();
    if (is_last) {
        for (uint group = 0; group < gl_NumWorkGroups.x; group++) dst[1] += uint(parts[group]);
    }
}
