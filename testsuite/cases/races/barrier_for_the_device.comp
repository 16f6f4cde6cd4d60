// A barrier whose memory scope is the device releases and acquires for the whole workgroup.
// dst: 4 120
// launch: main:4
// args: --bind parts=zeros:16
#version 450
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 4) in;
layout(std430, binding = 0) coherent buffer Parts { uint parts[]; };
layout(std430, binding = 1) coherent buffer Dst { uint dst[]; };
shared uint ticket;

void device_barrier() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeDevice, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
        gl_SemanticsAcquireRelease);
}

void main() {
    parts[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x;
    device_barrier();
    if (gl_LocalInvocationIndex == 0) ticket = atomicAdd(dst[0], 1u);
    device_barrier();
    if (ticket == gl_NumWorkGroups.x - 1) {
        for (uint group = 0; group < gl_NumWorkGroups.x; group++) {
            atomicAdd(dst[1], parts[4 * group + gl_LocalInvocationIndex]);
        }
    }
}
