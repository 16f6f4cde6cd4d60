// An atomic on a buffer releases an image.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(binding = 0, r32ui) coherent uniform uimage2D img;
layout(binding = 1) buffer F { uint done; } f;
void main() {
    imageStore(img, ivec2(0), uvec4(5));
    atomicStore(f.done, 1u, gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsRelease);
}
