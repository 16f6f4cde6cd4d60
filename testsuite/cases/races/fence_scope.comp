// A fence for the workgroup releases nothing to another.
// launch: main:2
// refused: wgsl E0747 no fence without a barrier
// dst: 0 0 0
// fails: E0884 dst[1]

#version 450
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Dst { uint dst[]; };
#define SCOPE gl_ScopeWorkgroup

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
