// A fence counts however often its function has been called before.
// dst: 4 6
// launch: main:4
// args: --bind parts=zeros:4
// skip: webgpu it is refused
// refused: wgsl E0747 it has a fence without a barrier
// refused: hlsl E0747 it has a fence without a barrier
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) coherent buffer Parts { uint parts[]; };
layout(std430, binding = 1) coherent buffer Dst { uint dst[]; };

void fence() { memoryBarrierBuffer(); }
void fence_4() { fence(); fence(); fence(); fence(); }
void fence_20() { fence_4(); fence_4(); fence_4(); fence_4(); fence_4(); }

void main() {
    fence_20();
    parts[gl_WorkGroupID.x] = gl_WorkGroupID.x;
    fence();
    if (atomicAdd(dst[0], 1u) == gl_NumWorkGroups.x - 1) {
        fence();
        for (uint group = 0; group < gl_NumWorkGroups.x; group++) dst[1] += parts[group];
    }
}
