// While an override sets the width, only `krun` can tell that the device's matrices would run in part of a subgroup.
// A barrier after a fence acquires what the fence named: 0x6148 has buffers as well as workgroup memory.
// RUN: krun %s --device vulkan --bind sums=zeros:1
// RUN: krun %s --device vulkan -D constant_0=4 --bind sums=zeros:1 --show sums | grep -o '[0-9.]\+' | uniq -c
// RUN: kiln %s --emit spirv --coop-shape 8x8x8:f32:f32 --validate --asm | grep -o 'OpControlBarrier.*'
#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
layout(local_size_x = 4, local_size_x_id = 0) in;
layout(binding = 0) buffer Sums { float sums[64]; };

void main() {
    coopMatStore(coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(3.0), sums, 0, 8, 0);
    memoryBarrierBuffer();
    barrier();
}
