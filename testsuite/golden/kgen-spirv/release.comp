// A release orders buffers, workgroup memory and textures: 0x944.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE '%[a-z]+ Coherent|OpAtomicStore.*' | sed -E 's/(Store) %[0-9]+/\1/'
#version 450
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(binding = 0, r32ui) writeonly uniform uimage2D picture;
layout(binding = 1) buffer Flag { uint done; } flag;

void main() {
    imageStore(picture, ivec2(0), uvec4(5));
    atomicStore(flag.done, 1u, gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsRelease);
}
