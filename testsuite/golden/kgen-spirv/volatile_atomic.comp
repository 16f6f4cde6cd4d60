// Only Vulkan's memory model can say that an atomic in workgroup memory is volatile: 0x8000.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE 'OpMemoryModel.*|OpAtomicStore.*'
// RUN: krun %s --device vulkan --bind seen=0 --show seen
#version 450
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 1) in;
layout(binding = 0) buffer Seen { uint seen; };
shared uint flag;

void main() {
    atomicStore(flag, 7u, gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsVolatile);
    seen = flag;
}
