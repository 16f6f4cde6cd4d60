// Fences for the device order two workgroups.
// devices: cpu
// launch: main:2
// refused: wgsl E0747 no fence without a barrier
// dst: 1 7 7

#version 450
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Dst { uint dst[]; };
#define SCOPE gl_ScopeDevice

void main() {
    if (gl_WorkGroupID.x == 0) {
        dst[1] = 7;
        memoryBarrier(SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
        atomicExchange(dst[0], 1);
    } else if (atomicAdd(dst[0], 0) == 1) {
        memoryBarrierBuffer();
        dst[2] = dst[1];
    }
}
